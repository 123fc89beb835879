"""Runs that must not go wrong in silence: rare items, bad workers, targets and stopping."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import fbeta_score

from skcrowd import (
    ActiveHybridClassifier,
    Campaign,
    CrowdLogisticRegression,
    HybridValueOfInformation,
    Votes,
)
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.policies import AlwaysExploit
from skcrowd.workers import Worker, WorkerModel


def recall(model, truth):
    return model.transduction_[truth.all(axis=1)].mean()


def pool(n_items, selectivity, seed=0, signal=4):
    options = {"n_predicates": 1, "n_features": 20, "signal": signal, "random_state": seed}
    X, truth = make_screening(n_items, selectivity=selectivity, **options)
    return X, truth[:, 0]


def same_votes(n, label):
    return Votes.from_long(pd.DataFrame({"item": 0, "label": [label] * n}), classes=[0, 1])


@pytest.mark.parametrize(("n_items", "selectivity"), [(5000, 0.002), (1000, 0.03), (1000, 0.6)])
def test_one_set_of_defaults_serves_every_prevalence(n_items, selectivity):
    X, y = pool(n_items, selectivity)
    settings = {"budget_per_item": 0.6, "max_rounds": 20, "random_state": 0}
    model = ActiveHybridClassifier(crowd=SimulatedCrowd(0.92), **settings).fit(X, y)
    assert fbeta_score(y, model.transduction_, beta=3) > 0.8
    assert model.label_distributions_[:, 1].sum() == pytest.approx(y.sum(), rel=0.35)


def test_known_relevant_items_teach_the_machine_and_do_not_inflate_the_prevalence():
    X, y = pool(2000, 0.03)
    known = dict.fromkeys(np.flatnonzero(y)[:30], 1)
    table = SimulatedCrowd(0.95).sample(y[:150], 2, random_state=0).to_long()
    model = ActiveHybridClassifier(random_state=0).fit(X).tell(table[~table["item"].isin(known)])
    model.tell(table[:0], gold=known)
    assert model.label_distributions_[:, 1].sum() < 1.6 * y.sum()
    assert model.transduction_[y == 1].mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_workers_who_always_say_no_cannot_flip_a_predicate(seed):
    X, truth = make_screening(1000, random_state=seed)
    rng = np.random.default_rng(seed)
    model = ActiveHybridClassifier(predicates=[0, 1], max_rounds=20, random_state=seed).fit(X)
    while len(asked := model.ask()):
        worker = rng.integers(20, size=len(asked))
        right = truth[asked["item"], asked["predicate"]] ^ (rng.random(len(asked)) < 0.1)
        model.tell(asked.assign(worker=worker, label=right * (worker >= 6))).cancel()
    assert recall(model, truth) > 0.85


def test_many_predicates_on_a_small_budget_keep_the_relevant_items():
    X, truth = make_screening(400, n_predicates=20, selectivity=0.9, random_state=0)
    model = ActiveHybridClassifier(crowd=SimulatedCrowd(0.9), max_rounds=4, random_state=0)
    assert recall(model.fit(X, truth), truth) > 0.6


def test_a_recall_target_never_drops_what_is_likely_in():
    X, y = pool(300, 0.3)
    votes = Votes.from_wide(np.column_stack([y] * 3))
    model = ActiveHybridClassifier(target_recall=0.8).fit(X, votes=votes)
    assert (model.transduction_ == y).all()


def test_voters_who_are_stated_independent_can_settle_an_item():
    X, y = pool(1000, 0.3, signal=0)
    votes = SimulatedCrowd(0.97, sensitivity=0.65).sample(y, 5, random_state=0)
    independent = WorkerModel(difficulty=False, shared_error=0)
    hybrid = HybridValueOfInformation(None, worker_model=independent).fit(X, votes)
    assert hybrid.predict_proba(X[:1], same_votes(60, 0))[0, 1] < 1e-6


def test_gold_labels_can_show_that_agreement_means_certainty():
    y, X = np.arange(2000) % 2, np.zeros((2000, 1))
    table = SimulatedCrowd(0.8).sample(y, 9, random_state=0).to_long()
    unsure, sure = (
        CrowdLogisticRegression().fit(X, Votes.from_long(table, gold=gold)) for gold in (None, y)
    )
    assert unsure.predict_proba(X[:1], same_votes(9, 1))[0, 1] < 0.99
    assert sure.predict_proba(X[:1], same_votes(9, 1))[0, 1] > 0.995


def test_one_vote_at_a_time_asks_every_predicate():
    X, truth = make_screening(500, random_state=1)
    model = ActiveHybridClassifier(predicates=[0, 1], random_state=0).fit(X)
    for _ in range(60):
        asked = model.ask(1)
        model.tell(asked.assign(label=truth[asked["item"], asked["predicate"]]))
    assert model.votes_.counts().sum(axis=(0, 2)).min() >= 12


@pytest.mark.parametrize("model", [CrowdLogisticRegression(), HybridValueOfInformation()], ids=str)
def test_rounding_the_features_moves_no_probability(model):
    X, y = pool(400, 0.3, signal=1)
    votes = SimulatedCrowd(0.75, n_workers=10).sample(y, 1, random_state=0)
    rounded = X.astype(np.float32).round(5)
    expected = model.fit(X, votes).predict_proba(X, votes)
    assert_allclose(model.predict_proba(rounded, votes), expected, atol=1e-3)


def test_a_run_stops_by_itself_at_its_target():
    recalls, read = [], []
    for seed in range(4):
        X, y = pool(1000, 0.05, seed)
        hybrid = HybridValueOfInformation(accuracy=1.0)
        goal = {"target_recall": 0.9, "confidence": 0.9, "budget_per_item": 1, "max_rounds": 20}
        model = ActiveHybridClassifier(hybrid, **goal, random_state=seed).fit(X, y)
        assert (model.stop_reason_, model.target_reached_) == ("target_recall", True)
        assert (model.transduction_ & ~model.votes_.labelled).sum() <= 3
        recalls.append(model.transduction_[y == 1].mean())
        read.append(model.n_votes_)
    assert np.mean(recalls) >= 0.9  # how often one run falls short is in test_coverage.py
    assert np.mean(read) < 600


def test_with_useless_features_it_does_not_stop_early():
    X, y = pool(400, 0.1, signal=0)
    goal = {"target_recall": 0.9, "confidence": 0.9, "budget_per_item": 1, "max_rounds": 15}
    model = ActiveHybridClassifier(
        HybridValueOfInformation(accuracy=1.0), **goal, random_state=0
    ).fit(X, y)
    assert model.n_votes_ > 320


def test_a_run_that_found_nothing_warns():
    X, y = pool(300, 0.0)
    with pytest.warns(UserWarning, match="decisions are guesses"):
        ActiveHybridClassifier(budget_per_item=0.1, random_state=0).fit(X, y)


def test_confidence_needs_a_target():
    with pytest.raises(ValueError, match="give that too"):
        ActiveHybridClassifier(confidence=0.9).fit(np.eye(4))


def test_a_campaign_says_whether_to_go_on(tmp_path):
    texts = [f"a {'trial of seniors' if i % 8 == 0 else 'letter'} {i % 7}" for i in range(160)]
    items = pd.DataFrame({"item": range(160), "text": texts})
    goal = {"target_recall": 0.8, "confidence": 0.8}
    campaign = Campaign.create(tmp_path / "c.db", items, budget=400, **goal)
    assert campaign.status().advice.startswith("Go on")
    while len(batch := campaign.ask(25)):
        campaign.tell(batch.assign(label=batch["text"].str.contains("trial")))
    status = campaign.status()
    assert status.reached
    assert str(status).startswith("You can stop: the model is 80% sure that recall is at least 0.8")
    assert status.spent < 300


def test_a_strategy_is_used_or_else_the_run_says_so():
    X, y = pool(300, 0.3)
    calls = []

    def first_rows(classifier, X, n_instances):
        calls.append(n_instances)
        return np.arange(n_instances)

    model = ActiveHybridClassifier(query_strategy=first_rows, max_rounds=5).fit(X, y)
    assert sum(calls) == 120
    with pytest.warns(UserWarning, match="query_strategy was never used"):
        model.set_params(policy=AlwaysExploit()).fit(X, y)


@pytest.mark.parametrize(
    ("strategy", "n_votes"), [(None, 0), ("random", 120), ("uncertainty", 120)]
)
def test_every_strategy_gets_the_same_share_of_the_budget(strategy, n_votes):
    model = ActiveHybridClassifier(query_strategy=strategy, max_rounds=5, random_state=0)
    history = model.fit(*pool(300, 0.3)).history_
    assert history.query("arm == 'learn'")["n_votes"].sum() == n_votes


def test_a_logistic_machine_keeps_its_settings():
    X, y = pool(300, 0.3)
    votes = SimulatedCrowd(0.8, n_workers=5).sample(y, random_state=0)

    def fitted(**settings):
        return HybridValueOfInformation(CrowdLogisticRegression(**settings)).fit(X + 1, votes)

    usual = fitted().predict_proba(X)
    for setting in ({"C": 1e-3}, {"fit_intercept": False}, {"max_iter": 1}, {"tol": 0.05}):
        assert np.abs(fitted(**setting).predict_proba(X) - usual).max() > 1e-3
    assert fitted(worker_model="one_coin").worker_model_.kind == "one_coin"
    with pytest.warns(UserWarning, match="'learning_rate' will have no effect"):
        fitted(learning_rate=9)


def test_a_team_is_told_whose_inclusions_its_recall_is_relative_to(tmp_path):
    texts = [f"a {'trial of seniors' if i % 8 == 0 else 'letter'} {i % 7}" for i in range(160)]
    items, team = pd.DataFrame({"item": range(160), "text": texts}), ["ann", "bo"]
    goal = {"target_recall": 0.8, "confidence": 0.8}
    campaign = Campaign.create(tmp_path / "c.db", items, budget=320, screeners=team, **goal)
    while len(batch := campaign.ask(25)):
        campaign.tell(batch.assign(label=batch["text"].str.contains("trial")))
    status = campaign.status()
    assert (status.reached, status.reference) == (True, "two screeners")
    assert "at least 0.8 of what two screeners would find by reading everything" in status.advice
    assert "that two screeners would include by reading them all" in campaign.prisma().methods
    assert status.spent < 250


def test_a_target_that_was_reached_does_not_cover_items_that_come_later():
    y = np.arange(330) % 10 == 0
    X = np.column_stack([y, np.arange(330) >= 300]).astype(float)
    X[300:, 0] = 0  # the later ones look irrelevant
    goal = {"target_recall": 0.95, "confidence": 0.8, "budget_per_item": 1, "random_state": 0}
    model = ActiveHybridClassifier(workers={"lead": Worker(accuracy=1)}, **goal).fit(X[:300])
    for rows in (None, X[300:]):
        assert not (model if rows is None else model.add(rows)).target_reached_
        while len(asked := model.ask()):
            model.tell(asked.assign(label=y[asked["item"]]))
        assert model.target_reached_
    assert (model.transduction_ == y).all()
    assert model.n_votes_ < 300
