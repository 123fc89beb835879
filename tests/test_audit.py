from itertools import combinations, product
from math import comb

import numpy as np
import pytest
from scipy.stats import binom, hypergeom

from skcrowd import ActiveHybridClassifier
from skcrowd.audit import _hypergeometric_cdf, audit_size, draw_audit, recall_bound
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening


@pytest.mark.parametrize(
    ("N", "K", "n"), [(9, 0, 4), (9, 9, 4), (9, 7, 5), (9, 3, 9), (9, 3, 0), (10**4, 3000, 500)]
)
def test_the_hypergeometric_distribution_is_scipys(N, K, n):
    expected = hypergeom.cdf(np.arange(n + 1), N, K, n)
    np.testing.assert_allclose(_hypergeometric_cdf(N, K, n), expected, atol=1e-9)


def test_bound_matches_a_case_worked_by_hand():
    # All 40 inclusions are read and 30 are relevant. None of 50 of the 100 exclusions is. Missing
    # 4 has the chance C(96, 50) / C(100, 50) = 0.059, and missing 5 has 0.028.
    included = np.arange(140) < 40
    bound = recall_bound(included, range(90), np.arange(90) < 30)
    assert comb(96, 50) / comb(100, 50) > 0.05 > comb(95, 50) / comb(100, 50)
    assert (bound.min_found, bound.max_missed, bound.n_misses) == (30, 4, 0)
    assert bound.lower == pytest.approx(30 / 34)
    assert bound.estimate == 1


@pytest.mark.parametrize(("found", "missed"), [(1, 1), (2, 3), (3, 2), (4, 1), (5, 3)])
def test_bound_holds_over_every_possible_sample(found, missed):
    included = np.arange(11) < 5
    relevant = np.r_[np.arange(5) < found, np.arange(6) < missed]
    samples = [
        [*a, *b] for a, b in product(combinations(range(5), 3), combinations(range(5, 11), 4))
    ]
    lower = np.array([recall_bound(included, rows, relevant[rows], 0.7).lower for rows in samples])
    assert np.mean(lower <= found / (found + missed) + 1e-12) >= 0.7


def test_irrelevant_inclusions_do_not_prop_up_the_bound():
    included = np.arange(3000) < 1000
    relevant = np.isin(np.arange(3000), np.r_[:50, 1000:1050])  # recall 0.5, precision 0.05
    rows = draw_audit(included, (600, 100), random_state=0)
    assert 0 < recall_bound(included, rows, relevant[rows]).lower < 0.5


def test_bound_holds_when_screeners_err_together():
    X, truth = make_screening(1500, random_state=0)
    relevant = truth.all(axis=1)
    # Sensitivity is 0.9 * 0.95 + 0.1 * 0.15 = 0.87.
    crowd = SimulatedCrowd(0.95, hard_share=0.1, hard_accuracy=0.15)
    model = ActiveHybridClassifier(crowd=crowd, max_rounds=4, random_state=0).fit(X, truth)
    included = model.transduction_ == 1
    recall, size = included[relevant].mean(), audit_size(included, 0.9)
    samples = (draw_audit(included, size, seed) for seed in range(200))
    lower = np.array([recall_bound(included, rows, relevant[rows]).lower for rows in samples])
    assert recall < 0.95
    assert np.sum(lower > recall) <= binom.ppf(0.999, 200, 0.05)
    assert np.median(lower) > recall - 0.3


def test_unanswered_items_count_against_the_recall():
    included = np.arange(8) < 4
    bound = recall_bound(included, range(8), [1, 1, 1, None, 0, 0, 0, np.nan])
    assert (bound.lower, bound.n_unanswered, bound.n_misses) == (0.75, 2, 0)


@pytest.mark.parametrize("n_misses", [0, 3])
def test_planned_size_is_just_enough(n_misses):
    included = np.arange(10_000) < 800
    size = audit_size(included, 0.9, precision=1, n_misses=n_misses)

    def lower(n_excluded):
        rows = np.r_[: size.included, 800 : 800 + n_excluded]
        return recall_bound(included, rows, rows < 800 + n_misses).lower

    assert lower(size.excluded) >= 0.9 > lower(size.excluded - 1)


def test_plan_reads_everything_when_nothing_less_would_do():
    assert audit_size(np.zeros(50)) == (50, 0)
    assert audit_size(np.arange(50) < 2, 0.99, n_misses=1) == (48, 2)


def test_every_exclusion_is_equally_likely_to_be_drawn():
    included = np.arange(12) < 2
    counts = np.bincount(np.ravel([draw_audit(included, (3, 1), seed) for seed in range(1000)]))
    np.testing.assert_allclose(counts / 1000, [0.5] * 2 + [0.3] * 10, atol=0.06)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: audit_size(["spam", "ham"]), "true or false"),
        (lambda: audit_size([0.2, 0.9]), "true or false"),
        (lambda: audit_size([0, 1], 90), "target_recall"),
        (lambda: draw_audit([0, 1], (2, 1)), "excluded items"),
        (lambda: recall_bound([0, 1], [0, 0], [1, 1]), "distinct"),
        (lambda: recall_bound([0, 1], [False, True], [1, 1]), "row numbers"),
        (lambda: recall_bound([0, 1], [0, 1], [1]), "one each"),
        (lambda: recall_bound([0, 1], [0, 1], ["no", "yes"]), "true or false"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("precision", [0.02, 0.3, 0.95])
@pytest.mark.parametrize(("n_items", "n_included"), [(200, 30), (400, 230), (3000, 60)])
def test_a_suggested_audit_gives_a_bound_even_if_the_guess_was_too_high(
    n_items, n_included, precision
):
    included = np.arange(n_items) < n_included
    relevant = (np.arange(n_items) % 2 == 0) & (np.arange(n_items) < n_included + 20)
    size = audit_size(included, 0.8, precision=precision)
    for seed in range(5):
        rows = draw_audit(included, size, random_state=seed)
        assert recall_bound(included, rows, relevant[rows]).lower > 0
