"""Intervals and verdicts, with voters who err as real ones do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    CrowdClassifier,
    CrowdLogisticRegression,
    HybridValueOfInformation,
    Votes,
)
from skcrowd.active._search import inclusion_probabilities
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.workers import Worker

LEAD = {"lead": Worker(accuracy=1.0)}
TARGET = {"target_recall": 0.95, "confidence": 0.9}


def pool(seed=0, n_items=1000, selectivity=0.12):
    """Return features, the truth, and how relevant each item looks."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_items) < selectivity).astype(int)
    X = rng.normal(size=(n_items, 5))
    X[:, 0] += 2.2 * y
    return X, y, X[:, 0] - 1.5


def verdicts(y, looks, seed=0):
    """A language model that goes by an item's looks more than by its truth."""
    noise = np.random.default_rng(seed + 100).normal(size=len(y))
    p = expit(2.5 * looks + 2 * y + noise)
    return pd.DataFrame({"item": range(len(y)), "worker": "llm", "p": p})


def answer(model, y):
    while len(asked := model.ask()):
        model.tell(asked.assign(label=y[asked["item"]]))
    return model


@pytest.mark.xfail(strict=True, reason="Without a lead, their consensus is taken for the truth")
def test_claims_are_true_of_screeners_who_include_what_looks_relevant():
    for seed in range(3):
        X, y, looks = pool(seed)
        yes = expit(1.2 * looks + 3 * y - 1)[:, None]
        votes = Votes.from_wide((np.random.default_rng(seed).random((1000, 4)) < yes).astype(int))
        model = ActiveHybridClassifier().fit(X, votes=votes)
        quality, included = model.expected_quality(), model.transduction_ == 1
        for name, true in (("precision", y[included].mean()), ("recall", included[y == 1].mean())):
            assert true - 0.45 < quality.loc[name, "lower"] <= true


def test_agreement_does_not_narrow_an_interval_and_a_lead_does():
    X, y, _ = pool()
    table = SimulatedCrowd(0.85).sample(y, 15, random_state=0).to_long()
    lowest = []
    for gold in (None, pd.Series(y[:700])):
        model = ActiveHybridClassifier().fit(X, votes=Votes.from_long(table, gold=gold))
        lowest.append(model.expected_quality().loc["recall", "lower"])
    assert lowest[0] < 0.9
    assert lowest[1] > 0.95


def test_no_target_is_reached_on_a_models_verdicts_alone():
    X, y, _ = pool(n_items=300)
    votes = Votes.from_long({"item": range(300), "worker": "llm", "p": 0.01 + 0.98 * y}, score="p")
    model = ActiveHybridClassifier(
        workers=LEAD, target_recall=0.5, confidence=0.6, max_rounds=16, random_state=0
    )
    assert not model.fit(X, votes=votes).target_reached_
    assert "more readings by the lead" in model.shortfall_
    assert answer(model, y).target_reached_
    assert model.shortfall_ is None


def test_a_run_that_ends_short_of_its_target_says_what_it_would_take():
    X, y, looks = pool()
    model = ActiveHybridClassifier(
        workers=LEAD, budget_per_item=0.05, max_rounds=2, random_state=0, **TARGET
    ).fit(X, votes=Votes.from_long(verdicts(y, looks), score="p"))
    with pytest.warns(UserWarning, match=r"not assured. It would take about \d+ more readings"):
        answer(model, y)
    n_readings = int(model.shortfall_.split("about ")[1].split()[0])
    assert answer(model.set_params(budget_per_item=1, max_rounds=12), y).target_reached_
    assert n_readings / 2.5 < model.n_votes_ - 50 < 2.5 * n_readings
    assert model.transduction_[y == 1].mean() >= 0.95


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_a_recall_target_does_not_include_what_everybody_rejected(confidence):
    X, _, _ = pool(n_items=400, selectivity=0)
    votes = Votes.from_wide(np.zeros((400, 2), int), classes=[0, 1])
    model = ActiveHybridClassifier(target_recall=0.95, confidence=confidence).fit(X, votes=votes)
    assert not model.transduction_.any()
    assert "not assured" in model.shortfall_


def test_checks_reach_the_whole_pool_with_the_probabilities_that_they_state():
    X, y, looks = pool(n_items=300)
    votes = Votes.from_long(verdicts(y, looks), score="p")
    is_unlikely, totals = looks < np.median(looks), []
    model = ActiveHybridClassifier(workers=LEAD, random_state=0).fit(X, votes=votes)
    for _ in range(20):
        n_earlier = len(model.cancel().checks_)
        asked, checks = model.ask(200), model.checks_[n_earlier:]
        assert len(checks) == 30
        assert set(checks["item"]) <= set(asked["item"])
        totals.append(np.sum(is_unlikely[checks["item"]] / checks["probability"]))
    assert np.mean(totals) == pytest.approx(150, rel=0.1)


def test_no_item_is_drawn_more_than_once():
    assert_allclose(inclusion_probabilities(np.array([10.0, 1, 1, 0]), 2), [1, 0.5, 0.5, 0])
    assert_allclose(inclusion_probabilities(np.array([10.0, 1, 0]), 5), [1, 1, 0])


def test_an_affordable_expert_is_asked_however_cheap_a_model_is():
    X, y, looks = pool()
    said = (verdicts(y, looks)["p"] > 0.5).to_numpy(int)
    workers = {"llm": Worker(0.002), "expert": Worker(1, accuracy=1.0)}
    model = ActiveCrowdClassifier(
        classes=[0, 1], workers=workers, budget_per_item=0.15, max_rounds=10, random_state=0
    ).fit(X)
    while len(asked := model.ask()):
        label = np.where(asked["worker"] == "llm", said[asked["item"]], y[asked["item"]])
        model.tell(asked.assign(label=label))
    accuracy = np.mean(model.transduction_ == y)
    assert model.spending_.loc["expert", "n_votes"] > 100
    assert accuracy > np.mean(said == y) + 0.03
    assert accuracy >= model.expected_quality().loc["accuracy", "lower"]


def test_gold_labels_beside_a_models_scores_improve_the_classifier():
    (X, y, looks), (X_new, y_new, _) = pool(), pool(seed=1)
    table = verdicts(y, looks + 0.7)
    before, after = (
        CrowdLogisticRegression().fit(X, Votes.from_long(table, score="p", gold=gold))
        for gold in (None, pd.Series(y[:300]))
    )
    assert after.score(X_new, y_new) > before.score(X_new, y_new) + 0.05
    assert f1_score(y_new, after.predict(X_new)) > 0.5


@pytest.mark.parametrize("kind", [ActiveHybridClassifier, ActiveCrowdClassifier])
def test_a_rebuild_from_the_same_votes_decides_and_claims_the_same(kind):
    X, y, _ = pool(n_items=200)
    crowd = SimulatedCrowd(0.85, n_workers=6)
    run = kind(crowd=crowd, budget_per_item=1, max_rounds=4, random_state=0).fit(X, y)
    rebuilt = kind(random_state=0).fit(X, votes=run.votes_)
    assert_array_equal(rebuilt.label_distributions_, run.label_distributions_)
    assert_array_equal(rebuilt.transduction_, run.transduction_)
    assert_frame_equal(rebuilt.expected_quality(), run.expected_quality())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_fair_voters_on_a_small_budget_are_not_called_coin_flips(seed):
    X, truth = make_screening(3000, selectivity=0.4, signal=1, random_state=seed)
    model = ActiveHybridClassifier(crowd=SimulatedCrowd(0.8), budget_per_item=1, max_rounds=6)
    quality = model.set_params(random_state=seed).fit(X, truth).expected_quality()
    assert quality.loc["recall", "lower"] > 0


@pytest.mark.parametrize("names", [str, int])
@pytest.mark.parametrize(
    "model",
    [
        CrowdLogisticRegression(),
        CrowdClassifier(LogisticRegression()),
        HybridValueOfInformation(),
        ActiveHybridClassifier(),
        ActiveCrowdClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_frame_of_the_votes_items_in_another_order_is_matched_by_id(model, names):
    X, y, _ = pool(n_items=100, selectivity=0.5)
    frame = pd.DataFrame(X, index=list(map(names, np.random.default_rng(0).permutation(100))))
    votes = Votes.from_long({"item": frame.index, "label": y})
    assert np.mean(model.fit(frame, votes=votes).predict_proba(frame).argmax(axis=1) == y) > 0.75
