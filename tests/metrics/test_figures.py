"""Class shares and scores with intervals, from votes and a random sample of gold labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.stats import binomtest
from sklearn import config_context
from sklearn.datasets import make_moons
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from skcrowd import CrowdClassifier, Votes
from skcrowd.metrics import class_shares, evaluate, gold_size, make_vote_scorer
from skcrowd.metrics._formulas import combined
from skcrowd.metrics._prediction_powered import Count

N = 1000
RNG = np.random.default_rng(0)
TRUTH = (RNG.random(N) < 0.3).astype(int)
# The voters share a habit of saying yes, which their agreement cannot reveal.
LOOKS = TRUTH | (RNG.random(N) < 0.1)
WIDE = pd.DataFrame({name: LOOKS ^ (RNG.random(N) < 0.03) for name in "abc"})
PREDICTED = TRUTH ^ (RNG.random(N) < 0.1)
METRICS = [accuracy_score, precision_score, recall_score, f1_score]
SCORES = [metric(TRUTH, PREDICTED) for metric in METRICS]


def sample(n_gold, seed=0, truth=TRUTH):
    rows = np.random.default_rng(seed).choice(len(truth), n_gold, replace=False)
    return dict(zip(rows, truth[rows], strict=True))


def holds(table, values):
    return ((table["lower"] - 1e-12 <= values) & (values <= table["upper"] + 1e-12)).to_numpy()


def width(table):
    return table["upper"] - table["lower"]


VOTES = Votes.from_wide(WIDE, gold=sample(200))


def test_intervals_hold_with_biased_voters_and_beat_the_gold_labels_alone():
    held = []
    for seed in range(40):
        votes = Votes.from_wide(WIDE, gold=sample(150, seed))
        shares = class_shares(votes)
        held.append([*holds(shares[1:], TRUTH.mean()), *holds(evaluate(votes, PREDICTED), SCORES)])
    assert np.mean(held) >= 0.87
    assert np.mean(held, axis=0).min() >= 0.8
    alone = class_shares(Votes.from_wide(WIDE[[]], gold=sample(150, seed)))
    assert width(shares)[1] < 0.7 * width(alone)[1]


@pytest.mark.parametrize("n_gold", [3, 30, 200])
@pytest.mark.parametrize(
    ("share", "missed", "invented"),
    [(0.005, 0, 0), (0.01, 1, 0), (0.02, 0.3, 0.005), (0.5, 0.01, 0), (0.3, 0.5, 0.5), (0.3, 1, 1)],
)
def test_counts_hold_when_the_sample_has_few_errors_or_none(share, missed, invented, n_gold):
    rng, truth = np.random.default_rng(0), np.arange(2000) < 2000 * share
    guesses = np.where(truth, rng.random(2000) >= missed, rng.random(2000) < invented)[:, None]
    samples = (rng.permutation(2000) < n_gold for _ in range(200))
    _, lower, upper = np.transpose(
        [Count.of(1.0 * guesses, rows, truth).interval(0.9) for rows in samples]
    )
    assert np.mean((lower <= truth.sum()) & (truth.sum() <= upper)) >= 0.85
    assert (lower < upper).all()


@pytest.mark.parametrize("n_found", [0, 1, 5, 50])
def test_without_guesses_the_interval_is_about_wilsons(n_found):
    rows = np.arange(10**5)
    found = Count.of(np.zeros((len(rows), 1)), rows < 100, rows < n_found).interval(0.9) / len(rows)
    wilson = binomtest(n_found, 100).proportion_ci(0.9, method="wilson")
    assert_allclose(found, [n_found / 100, *wilson], atol=0.003)


def test_a_fraction_with_one_exact_count_takes_the_ends_of_the_other():
    def fraction(part, rest):
        return combined(
            lambda part, rest: part / (part + rest), np.array([part, rest]), np.zeros((2, 2), bool)
        )

    assert_allclose(fraction([30, 10, 40], [10, 10, 10]), [0.75, 0.5, 0.8])
    assert_allclose(fraction([10, 10, 10], [5, 0, 10]), [2 / 3, 0.5, 1])


def test_independent_errors_add_in_squares_on_each_side():
    intervals = np.array([[10, 7, 15], [20, 8, 24]])
    assert_allclose(combined(np.subtract, intervals, np.zeros((2, 2), bool)), [-10, -15, 3])
    assert_allclose(
        combined(np.subtract, intervals, np.array([[True, False], [False, False]])), [-10, -17, 3]
    )


def test_with_every_item_gold_the_figures_are_exact():
    votes = Votes.from_wide(WIDE, gold=TRUTH)
    assert_allclose(class_shares(votes).loc[1], TRUTH.mean())
    assert_allclose(evaluate(votes, PREDICTED).T, [SCORES] * 3)


def test_no_guess_sees_a_gold_label():
    """Gold labels that have nothing to do with the votes leave the interval of gold alone."""
    gold = sample(200, truth=np.random.default_rng(1).permutation(TRUTH))
    aided, alone = (class_shares(Votes.from_wide(each, gold=gold)) for each in (WIDE, WIDE[[]]))
    assert_allclose(aided, alone, atol=0.005)


@pytest.mark.parametrize("n_gold", [0, 1, 2, 5, 60, 299])
def test_shares_of_several_classes_add_up_and_lie_in_their_intervals(n_gold):
    rng = np.random.default_rng(n_gold)
    truth = rng.choice(["cat", "dog", "emu"], 300, p=[0.6, 0.39, 0.01])
    said = pd.Series(np.where(rng.random(300) < 0.2, rng.permutation(truth), truth))
    wide, classes = pd.DataFrame({"ann": said.mask(said.index < 50)}), ["dog", "cat", "emu", "yak"]
    votes = Votes.from_wide(wide, gold=sample(n_gold, truth=truth), classes=classes)
    shares = class_shares(votes)
    assert shares.index.tolist() == classes
    assert shares["estimate"].sum() == pytest.approx(1)
    assert (width(shares) > 0).all()
    for table in (shares, evaluate(votes, said), evaluate(votes, said, pos_label="dog")):
        assert holds(table, table["estimate"]).all()
        assert table.stack().between(0, 1).all()
    assert evaluate(votes, said).index.tolist() == ["accuracy"]


def test_without_gold_the_intervals_are_wide_enough_for_a_shared_error():
    votes = Votes.from_wide(WIDE)
    assert holds(class_shares(votes)[1:], TRUTH.mean()).all()
    assert width(class_shares(votes))[1] > 2 * width(class_shares(VOTES))[1]
    assert holds(evaluate(votes, PREDICTED), SCORES).all()


def test_more_confidence_takes_more_width():
    for votes in (VOTES, Votes.from_wide(WIDE)):
        assert width(class_shares(votes, 0.5))[1] < width(class_shares(votes, 0.99))[1] / 2


def test_scores_narrow_what_their_labels_alone_cannot():
    score = 0.05 + 0.3 * TRUTH  # always a no
    table = pd.DataFrame({"item": range(N), "worker": "llm", "label": "no", "p": score})
    gold = sample(200, truth=np.array(["no", "yes"])[TRUTH])
    scored, plain = (Votes.from_long(table, gold=gold, score=name) for name in ("p", None))
    assert width(class_shares(scored))["yes"] < width(class_shares(plain))["yes"] / 2


def test_each_predicate_is_estimated_on_its_own():
    long = VOTES.to_long()
    both = pd.concat([long.assign(predicate="p"), long.assign(predicate="q", label=1 - long.label)])
    votes = Votes.from_long(both, gold=pd.DataFrame({"p": sample(200)}))
    assert_frame_equal(class_shares(votes).loc["p"], class_shares(VOTES))
    scores = evaluate(votes, pd.DataFrame({"q": 1 - PREDICTED, "p": PREDICTED}))
    assert_frame_equal(scores.loc["p"], evaluate(VOTES, PREDICTED))
    assert_frame_equal(scores, evaluate(votes, np.column_stack([PREDICTED, 1 - PREDICTED])))
    with pytest.raises(ValueError, match="lacks 'q'"):
        evaluate(votes, pd.DataFrame({"p": PREDICTED}))


def test_predictions_are_matched_by_item():
    expected, series = evaluate(VOTES, PREDICTED), pd.Series(PREDICTED)
    for y_pred in (series[::-1], series[::-1].to_dict(), series.to_frame(), PREDICTED == 1):
        assert_frame_equal(evaluate(VOTES, y_pred), expected)
    named = Votes.from_wide(WIDE.rename(str), gold=pd.Series(sample(200)).rename(str))
    with pytest.raises(ValueError, match="matched to the votes by its index"):
        evaluate(named, series)  # ids that are text are sorted otherwise than its rows
    assert_frame_equal(evaluate(named, series.rename(str)[::-1]), expected)


@pytest.mark.parametrize(
    ("y_pred", "message"),
    [
        (PREDICTED[1:], r"shape \(999,\); expected \(1000,\)"),
        (pd.Series(PREDICTED, range(1, N + 1)), "lacks item 0"),
        (pd.Series(0, [*range(N), 7]), "several rows for item 7"),
        (PREDICTED * 2, "Unknown predicted label 2"),
        (PREDICTED.astype(str), "Unknown predicted label '0', '1'; expected one of 0, 1"),
        ([None, *PREDICTED[1:]], "no prediction for item 0"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(y_pred, message):
    with pytest.raises(ValueError, match=message):
        evaluate(VOTES, y_pred)


def test_the_positive_class_is_the_one_named_or_the_one_that_says_yes():
    def recall(names, **options):
        names = np.array(names)
        votes = Votes.from_wide(names[WIDE], gold=names[TRUTH], classes=names[::-1])
        return evaluate(votes, names[PREDICTED], **options).loc["recall", "estimate"]

    of_zero = recall_score(TRUTH, PREDICTED, pos_label=0)
    assert recall(["No", "Yes"]) == recall(["exclude", "keep"]) == pytest.approx(SCORES[2])
    assert recall(["no", "yes"], pos_label="no") == pytest.approx(of_zero)
    with pytest.warns(UserWarning, match="Name it with pos_label"):
        assert recall(["ham", "spam"]) == pytest.approx(of_zero)
    with pytest.raises(ValueError, match="Unknown pos_label 'eggs'"):
        recall(["ham", "spam"], pos_label="eggs")


@pytest.mark.parametrize("votes", [VOTES, Votes.from_wide(WIDE)])
def test_a_classifier_that_never_says_yes_has_no_precision(votes):
    scores = evaluate(votes, np.zeros(N, dtype=int))
    assert scores.loc["precision"].isna().all()
    assert_array_equal(scores.loc[["recall", "f1"]], 0)


def test_positive_predictions_that_the_sample_missed_could_all_be_wrong():
    unsampled = np.flatnonzero((VOTES.gold_codes[:, 0] < 0) & (TRUTH == 1))[:5]
    precision = evaluate(VOTES, np.isin(range(N), unsampled)).loc["precision"]
    assert precision["estimate"] > 0.8
    assert precision[1:].tolist() == [0, 1]


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="Expected Votes"):
        class_shares(WIDE)
    with pytest.raises(ValueError, match="confidence must be between 0 and 1; got 90"):
        class_shares(VOTES, 90)
    with pytest.raises(ValueError, match="neither votes nor gold labels"):
        class_shares(Votes.from_wide(WIDE[[]], classes=[0, 1]))
    with pytest.raises(ValueError, match="width must be"):
        gold_size(VOTES, 5)


def test_the_planned_gold_labels_give_about_the_wanted_width():
    def mean_width(figure, n_gold):
        samples = (Votes.from_wide(WIDE, gold=sample(n_gold, seed)) for seed in range(1, 7))
        return np.mean([width(figure(votes)) for votes in samples])

    n_gold = gold_size(VOTES, 0.04)[1]
    assert mean_width(lambda votes: class_shares(votes)[1:], n_gold) == pytest.approx(0.04, rel=0.2)
    n_gold = gold_size(VOTES, 0.06, y_pred=PREDICTED)["f1"]
    of_f1 = mean_width(lambda votes: evaluate(votes, PREDICTED).loc["f1"], n_gold)
    assert of_f1 == pytest.approx(0.06, rel=0.2)
    assert gold_size(VOTES, 1e-9).tolist() == [N, N]


def test_without_a_pilot_the_plan_is_the_textbook_one():
    halves = Votes.from_wide(np.tile([[0], [1]], (5000, 1)))
    infinite = (1.96 / 0.1) ** 2
    assert gold_size(halves, 0.1, 0.95)[1] == pytest.approx(infinite / (1 + infinite / 1e4), abs=5)


def moons():
    X, y = make_moons(600, noise=0.1, random_state=0)
    said = y | (np.random.default_rng(0).random(600) < 0.25)
    return X, y, said, Votes.from_wide({"ann": said}, gold=sample(300, truth=y))


def test_a_search_learns_from_votes_and_is_scored_on_the_truth():
    X, _, _, votes = moons()
    model = CrowdClassifier(DecisionTreeClassifier(min_samples_leaf=5), random_state=0)
    scorer = pickle.loads(pickle.dumps(make_vote_scorer()))
    search = GridSearchCV(model, {"estimator__max_depth": [1, 6]}, scoring=scorer, cv=2)
    assert search.fit(X, votes).best_params_ == {"estimator__max_depth": 6}
    assert search.best_score_ > 0.9


def test_a_plain_classifier_is_scored_by_routed_votes():
    X, y, said, votes = moons()
    tree = DecisionTreeClassifier(min_samples_leaf=15, random_state=0)
    with config_context(enable_metadata_routing=True):
        scorer = make_vote_scorer("f1")
        scores = cross_val_score(tree, X, said, scoring=scorer, params={"votes": votes}, cv=2)
    predicted = cross_val_predict(tree, X, said, cv=2)
    assert scores.mean() == pytest.approx(f1_score(y, predicted), abs=0.025)
    assert f1_score(said, predicted) < f1_score(y, predicted) - 0.05
    with pytest.raises(TypeError, match="This scorer needs Votes"):
        make_vote_scorer()(tree.fit(X, said), X, said)
    with pytest.raises(ValueError, match="metric must be one of"):
        make_vote_scorer("roc_auc")
