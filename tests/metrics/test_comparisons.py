"""Shares by group, paired differences, mean grades, and the corrected outcomes behind them all."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score

from skcrowd import Votes
from skcrowd.metrics import class_shares, corrected_outcomes, evaluate, gold_size, mean_grade
from skcrowd.metrics._prediction_powered import corrected

N = 1000
RNG = np.random.default_rng(0)
GROUP = RNG.choice(["long", "short"], N)
TRUTH = (RNG.random(N) < np.where(GROUP == "long", 0.2, 0.5)).astype(int)
# The judge favours long answers, so much that the groups look alike.
SAID = np.where((GROUP == "long") & (RNG.random(N) < 0.35), 1, TRUTH ^ (RNG.random(N) < 0.03))
NEW = TRUTH ^ (RNG.random(N) < 0.2)
OLD = np.where(RNG.random(N) < 0.09, 1 - TRUTH, NEW)
GRADES = RNG.integers(1, 6, N)
BETTER = (GRADES + (RNG.random(N) < 0.25)).clip(1, 5)
METRICS = [accuracy_score, precision_score, recall_score, f1_score]


def judged(said, truth, n_gold=200, seed=0, **options):
    rows = np.random.default_rng(seed).choice(len(truth), n_gold, replace=False)
    return Votes.from_wide({"judge": said}, gold=pd.Series(truth[rows], rows), **options)


def lenient(grades, share, seed=0):
    return (grades + (np.random.default_rng(seed).random(N) < share)).clip(1, 5)


def held(tables, values):
    ends = np.array([table[["lower", "upper"]] for table in tables])
    return np.mean((ends[..., 0] - 1e-12 <= values) & (values <= ends[..., 1] + 1e-12), axis=0)


def width(table):
    return (table["upper"] - table["lower"]).to_numpy()


VOTES = judged(SAID, TRUTH)
SAMPLES = [judged(SAID, TRUTH, seed=seed) for seed in range(60)]


def test_each_items_outcome_averages_to_its_truth_over_all_samples():
    truth, guesses = np.array([1, 0, 0, 1, 1, 0, 0, 0, 1, 0]), np.linspace(0, 1, 10)[:, None]
    samples = [np.isin(range(10), rows) for rows in combinations(range(10), 5)]
    outcomes = [corrected(guesses, is_sampled, truth)[0] for is_sampled in samples]
    assert_allclose(np.mean(outcomes, axis=0), truth, atol=1e-9)


def test_a_subset_that_the_correction_knows_nothing_of_is_unbiased():
    is_long = GROUP == "long"
    means = [corrected_outcomes(votes)[1][is_long].mean() for votes in SAMPLES]
    assert np.mean(means) == pytest.approx(TRUTH[is_long].mean(), abs=0.012)
    assert SAID[is_long].mean() > TRUTH[is_long].mean() + 0.2


def test_a_regression_on_the_outcomes_covers_its_coefficient():
    covered = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        x = rng.random(600)
        truth = (rng.random(600) < 0.2 + 0.4 * x).astype(int)
        said = np.where(rng.random(600) < 0.5 * (1 - x), 1, truth)
        for y in corrected_outcomes(judged(said, truth, 120, seed), {0: 0, 1: 1}), said:
            fit = sm.OLS(np.asarray(y), sm.add_constant(x)).fit(cov_type="HC3")
            lower, upper = fit.conf_int(alpha=0.1)[1]
            covered.append(lower <= 0.4 <= upper)
    of_outcomes, of_votes = np.reshape(covered, (-1, 2)).mean(axis=0)
    assert 0.83 < of_outcomes < 0.97
    assert of_votes < 0.1


def test_the_figures_are_means_of_the_outcomes():
    shares = class_shares(VOTES, by=GROUP)["estimate"].unstack()
    assert_allclose(corrected_outcomes(VOTES, by=GROUP).groupby(GROUP).mean(), shares)
    votes, guessed = judged(lenient(GRADES, 0.5), GRADES), lenient(GRADES, 0.3, seed=1)
    mean = mean_grade(votes).loc["mean", "estimate"]
    assert corrected_outcomes(votes, votes.classes).mean() == pytest.approx(mean)
    accuracy = evaluate(votes, guessed).loc["accuracy", "estimate"]
    is_right = pd.get_dummies(guessed).reindex(columns=[5, 4, 3, 2, 1], fill_value=0)
    assert corrected_outcomes(votes, is_right).mean() == pytest.approx(accuracy)


def test_strata_may_be_sampled_at_different_rates():
    rows = np.flatnonzero((GROUP == "long") | (np.arange(N) % 10 == 0))
    votes = Votes.from_wide({"judge": SAID}, gold=pd.Series(TRUTH[rows], rows))
    outcomes = corrected_outcomes(votes, by=GROUP)[1]
    assert_allclose(outcomes[GROUP == "long"], TRUTH[GROUP == "long"], atol=1e-12)
    assert outcomes.mean() == pytest.approx(TRUTH.mean(), abs=0.02)


def test_shares_hold_in_each_group_where_the_judge_is_biased_in_one():
    true = pd.crosstab(GROUP, TRUTH, normalize="index").stack()
    tables = [class_shares(votes, by=GROUP) for votes in SAMPLES]
    assert tables[0].index.tolist() == true.index.tolist()
    assert held(tables, true.to_numpy()).min() >= 0.82
    assert held([class_shares(each, 0.5, by=GROUP) for each in SAMPLES], true.values).max() < 0.8


def test_groups_are_matched_by_id_and_may_have_several_columns():
    by = pd.DataFrame({"length": GROUP, "half": np.arange(N) // 500})
    expected = class_shares(VOTES, by=GROUP).rename_axis(["length", "class"])
    assert_frame_equal(class_shares(VOTES, by=by["length"][::-1]), expected)
    crossed = class_shares(VOTES, by=by)
    assert crossed.index.names == ["length", "half", "class"]
    assert len(crossed) == 8


def test_a_group_without_gold_labels_could_be_anything():
    by = np.where(VOTES.gold_codes[:, 0] < 0, "unchecked", "checked")
    table = class_shares(VOTES, by=by)
    assert_allclose(width(table), [0, 0, 1, 1], atol=1e-12)


def test_paired_differences_hold_and_find_a_gap_that_separate_intervals_miss():
    gains = np.array([metric(TRUTH, NEW) - metric(TRUTH, OLD) for metric in METRICS])
    tables = [evaluate(votes, NEW, baseline=OLD) for votes in SAMPLES]
    assert held(tables, gains).min() >= 0.82
    power = np.mean([table.loc["accuracy", "lower"] > 0 for table in tables])
    apart = [[evaluate(votes, each).loc["accuracy"] for each in (NEW, OLD)] for votes in SAMPLES]
    assert power > np.mean([new["lower"] > old["upper"] for new, old in apart]) + 0.2


@pytest.mark.parametrize("n_differ", [3, 15])
def test_a_difference_holds_where_the_systems_seldom_differ(n_differ):
    other = NEW ^ (np.arange(N) < n_differ)
    gains = np.array([metric(TRUTH, NEW) - metric(TRUTH, other) for metric in METRICS])
    tables = [evaluate(votes, NEW, baseline=other) for votes in SAMPLES[:30]]
    assert held(tables, gains).min() >= 0.85
    assert max(width(table)[0] for table in tables) <= 2 * n_differ / N + 1e-12


def test_differences_are_exact_when_nothing_is_unknown():
    exact = evaluate(judged(SAID, TRUTH, N), NEW, baseline=OLD, by=GROUP).loc["long"]
    truth, new, old = (each[GROUP == "long"] for each in (TRUTH, NEW, OLD))
    assert_allclose(exact.T, [[metric(truth, new) - metric(truth, old) for metric in METRICS]] * 3)
    assert_allclose(evaluate(VOTES, NEW, baseline=NEW), 0, atol=1e-12)


@pytest.mark.parametrize("n_gold", [0, 200])
def test_swapping_the_systems_mirrors_the_difference(n_gold):
    votes, one, other = judged(lenient(GRADES, 0.3), GRADES, n_gold), BETTER, lenient(GRADES, 0.6)
    there = evaluate(votes, one, baseline=other, pos_label=5)
    back = evaluate(votes, other, baseline=one, pos_label=5)
    assert_allclose(there, -back[["estimate", "upper", "lower"]], atol=2e-3)


def test_mean_grades_and_their_difference_hold_with_a_judge_who_favours_one_system():
    means, gains = [], []
    for seed in range(50):
        old = judged(lenient(GRADES, 0.6), GRADES, 150, seed)
        new = judged(lenient(BETTER, 0.1), BETTER, 150, seed)
        means.append(mean_grade(old))
        gains.append(mean_grade(new, baseline=old))
    assert 0.82 <= held(means, GRADES.mean())[0] < 1
    assert held(gains, BETTER.mean() - GRADES.mean())[0] >= 0.82
    assert min(table.loc["mean", "lower"] for table in gains) > 0
    assert lenient(BETTER, 0.1).mean() < lenient(GRADES, 0.6).mean()


def test_a_baseline_is_matched_by_id_and_is_best_sampled_alike():
    old, new = judged(np.ones(N, int), GRADES), judged(np.ones(N, int), BETTER)
    paired = mean_grade(new, baseline=old)
    assert_frame_equal(mean_grade(new, baseline=old[::-1]), paired)
    with pytest.warns(UserWarning, match="not paired"):
        unpaired = mean_grade(new, baseline=judged(np.ones(N, int), GRADES, seed=1))
    assert width(paired) < width(unpaired) / 2


@pytest.mark.parametrize(
    ("names", "grades", "expected"),
    [
        (["1 star", "2 stars", "10 stars"], None, 3.5),
        ([-1.5, 0, 0.5], None, -0.625),
        (["-.5", "0,25", "2.0E+01"], None, 4.8125),
        (["No", "No", "yes"], None, 0.25),
        (["poor", "fair", "good"], {"poor": 0, "fair": 1, "good": 3, "unused": 9}, 1),
    ],
)
def test_what_a_grade_is_worth(names, grades, expected):
    labels = np.array(names)[[0, 0, 1, 2]]
    assert_allclose(mean_grade(Votes.from_wide(labels, gold=labels), grades=grades), expected)


def test_a_grade_that_nobody_gave_is_still_possible():
    high = GRADES.clip(4)
    stated = mean_grade(judged(high, high, 20), grades={n: n for n in range(1, 6)})
    assert_frame_equal(stated, mean_grade(judged(high, high, 20, classes=range(1, 6))))
    assert width(stated) > 1.5 * width(mean_grade(judged(high, high, 20)))


def test_the_planned_gold_labels_give_about_the_wanted_width_in_a_group():
    n_gold = gold_size(VOTES, 0.08, by=GROUP)["long", 1]
    widths = [width(class_shares(judged(SAID, TRUTH, n_gold, s), by=GROUP))[1] for s in range(6)]
    assert np.mean(widths) == pytest.approx(0.08, rel=0.2)


SORTED = Votes.from_long({"item": ["b", "a"], "label": [0, 1]})


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: class_shares(SORTED, by=["x", "y"]), "items="),
        (lambda: class_shares(VOTES, by=GROUP[1:]), "by has 999 rows"),
        (lambda: class_shares(VOTES, by=[None, *GROUP[1:]]), "Item 0 has no group"),
        (lambda: class_shares(VOTES, by="length"), "got the text 'length'"),
        (lambda: class_shares(Votes.from_wide([0] * 10_001), by=range(10_001)), "10,001 groups"),
        (lambda: evaluate(VOTES, NEW, baseline=OLD[1:]), "baseline has the shape"),
        (lambda: gold_size(VOTES, 0.1, baseline=OLD), "no y_pred"),
        (lambda: mean_grade(Votes.from_wide(["poor", "good"])), "needs a number"),
        (lambda: mean_grade(Votes.from_wide(["1,000", "2"])), "needs a number"),
        (lambda: mean_grade(Votes.from_wide(["#DIV/0!", "2"])), "needs a number"),
        (lambda: mean_grade(VOTES, grades=[0, 1]), "must be a dict"),
        (lambda: mean_grade(Votes.from_wide([3, 3])), "only one grade"),
        (lambda: mean_grade(VOTES, baseline=VOTES[1:]), "Item 0 is not in both"),
        (lambda: corrected_outcomes(judged(SAID, TRUTH, 1)), "the pool has 1"),
        (lambda: corrected_outcomes(VOTES, np.ones((N, 3))), "got the shape"),
    ],
)
def test_bad_input_is_explained(use, message):
    with pytest.raises((TypeError, ValueError), match=message):
        use()


@pytest.mark.parametrize(("n_gold", "share_fixed"), [(30, 0.9), (100, 0.5)])
def test_a_gain_holds_where_the_new_system_only_mends_errors_of_the_judge(n_gold, share_fixed):
    rng, truth = np.random.default_rng(0), (np.arange(N) < 100).astype(int)
    said = truth ^ (rng.random(N) < 0.1)
    old = said ^ (rng.random(N) < 0.1)
    new = np.where(rng.random(N) < share_fixed, truth, old)
    gains = np.array([metric(truth, new) - metric(truth, old) for metric in METRICS])
    tables = [evaluate(judged(said, truth, n_gold, s), new, baseline=old) for s in range(60)]
    assert held(tables, gains).min() >= 0.85
