"""Intervals and stopping over many seeds: they fail about as seldom as they say, on either side."""

import numpy as np
import pytest
from scipy.special import expit

from skcrowd import ActiveHybridClassifier
from skcrowd._decision.bands import count_draws
from skcrowd._decision.urn import p_value
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.workers import Worker


def count_interval(believed, truth, is_checked):
    after = np.where(is_checked, 700 * (2 * truth - 1), believed)
    nowhere = np.zeros(len(truth), dtype=int)
    return np.quantile(
        count_draws(believed, after, is_checked, nowhere, nowhere, False)[0], [0.05, 0.95]
    )


@pytest.mark.parametrize("share_checked", [0, 0.3])
def test_bands_hold_a_count_whose_log_odds_are_off(share_checked):
    sides, widths = [], []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        believed = rng.normal(-1.5, 2, 1000)
        truth = rng.random(1000) < expit(believed + rng.normal(0, 0.5))
        interval = count_interval(believed, truth, rng.random(1000) < share_checked)
        widths.append(np.ptp(interval) / 1000)
        sides.append(np.searchsorted(interval, truth.sum()))
    assert np.bincount(sides, minlength=3)[[0, 2]].max() <= 10
    assert np.mean(widths) < (0.15 if share_checked else 0.35)


def test_checks_narrow_only_their_own_band():
    believed = np.repeat([-2.0, 0.0], 500)
    truth = np.random.default_rng(0).random(1000) < expit(believed)
    is_checked = np.arange(1000) >= 500
    unchecked = count_interval(believed[:500], truth[:500], is_checked[:500])
    with_checks = count_interval(believed, truth, is_checked)
    assert np.ptp(with_checks) == pytest.approx(np.ptp(unchecked), rel=0.15)


def test_a_runs_intervals_hold_on_both_sides():
    crowd = SimulatedCrowd(0.85, n_workers=8, hard_share=0.15)
    n_below, n_above, widths = np.zeros((3, 2))
    for seed in range(30):
        X, truth = make_screening(500, n_predicates=1, selectivity=0.2, random_state=seed)
        model = ActiveHybridClassifier(crowd=crowd, budget_per_item=1, max_rounds=3)
        y = truth[:, 0]
        included = model.set_params(random_state=seed).fit(X, y).transduction_
        true = (included @ y) / np.array([included.sum(), y.sum()])
        _, lower, upper = model.expected_quality(0.9).loc[["precision", "recall"]].to_numpy().T
        n_below += true < lower
        n_above += true > upper
        widths += upper - lower
    assert max(*n_below, *n_above) <= 4
    assert (widths / 30 < 0.5).all()


def test_the_urn_seldom_stops_short_of_the_target():
    """The readings get poorer as they go, as they do when a machine orders them."""
    recalls, work = [], []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        truth = np.arange(1000) < 100
        is_hit = truth[np.argsort(-2 * truth - rng.normal(size=1000))]
        n_read = next(
            n
            for n in range(20, 1001, 20)
            if p_value(is_hit[:n], is_hit[:n].sum(), 1000 - n, 0.95) < 0.1
        )
        recalls.append(is_hit[:n_read].sum() / 100)
        work.append(n_read / 1000)
    assert np.mean(np.array(recalls) < 0.95) <= 0.1
    assert np.mean(work) < 0.75


@pytest.mark.parametrize(
    ("workers", "reference"),
    [
        ({"ann": Worker(), "bo": Worker(), "lead": Worker(accuracy=1.0)}, "two screeners"),
        ({"ann": Worker()}, "one screener"),
        ({"crowd": Worker(many=True), "lead": Worker(accuracy=1.0)}, "the lead"),
    ],
)
def test_a_run_on_two_predicates_stops_relative_to_its_reference(workers, reference):
    X, truth = make_screening(600, selectivity=0.35, signal=3, random_state=0)
    model = ActiveHybridClassifier(
        workers=workers, predicates=[0, 1], budget_per_item=4, max_rounds=60, random_state=0
    )
    model.set_params(target_recall=0.9, confidence=0.9).fit(X)
    while len(asked := model.ask()):
        model.tell(asked.assign(label=truth[asked["item"], asked["predicate"]]))
    assert (model.reference_, model.stop_reason_) == (reference, "target_recall")
    assert model.transduction_[truth.all(axis=1)].mean() >= 0.9
    assert not model.votes_.labelled.all()
