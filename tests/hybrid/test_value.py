import warnings
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import fbeta_score, recall_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from skcrowd import (
    ActiveHybridClassifier,
    CrowdLogisticRegression,
    HybridShortestRun,
    HybridValueOfInformation,
    Votes,
)
from skcrowd._decision import value as _value
from skcrowd._decision.goal import Goal
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.workers import Worker


def screen(X, key, crowd=None, seed=0, **settings):
    settings = {"max_rounds": 4, "crowd": crowd or SimulatedCrowd(0.85)} | settings
    return ActiveHybridClassifier(random_state=seed, **settings).fit(X, key)


def f3(model, truth):
    return fbeta_score(truth.all(axis=1), model.transduction_, beta=3)


@pytest.mark.parametrize("seed", range(3))
def test_ranking_agrees_with_brute_force_expected_loss(seed):
    accuracy, selectivity = np.array([0.85, 0.7]), np.array([0.5, 0.3])
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        rng.integers([6, 2, 2], size=(14, 3)), columns=["item", "predicate", "label"]
    )
    votes, X = Votes.from_long(table, items=range(6), predicates=[0, 1]), np.zeros((6, 1))
    hybrid = HybridValueOfInformation(None, price=1e-9, accuracy=accuracy, selectivity=selectivity)
    ranked = hybrid.fit(X, votes).rank_pairs(X, votes, beta=2).set_index("item")

    truths = np.array(list(product([0, 1], repeat=2)))  # the last one is "in"
    yes_rate = np.where(truths, accuracy, 1 - accuracy)
    no, yes = np.moveaxis(votes.counts(), 2, 0)[:, :, None]
    joint = np.where(truths, selectivity, 1 - selectivity) * yes_rate**yes * (1 - yes_rate) ** no
    posterior = joint.prod(axis=2) / joint.prod(axis=2).sum(axis=1, keepdims=True)
    p = posterior[:, -1]
    best_f2 = max(5 * p @ s / (4 * p.sum() + sum(s)) for s in product([0, 1], repeat=6))

    def loss(weights):
        return np.minimum((5 / best_f2 - 1) * weights[..., -1], weights[..., :-1].sum(axis=-1))

    def gain_per_vote(item, predicate, n):
        runs, rate = np.array(list(product([0, 1], repeat=n)))[:, :, None], yes_rate[:, predicate]
        chance = np.where(runs, rate, 1 - rate).prod(axis=1)
        return (loss(posterior[item]) - loss(posterior[item] * chance).sum()) / n

    value = np.array(
        [[max(gain_per_vote(i, j, n) for n in _value.HORIZONS) for j in range(2)] for i in range(6)]
    )
    assert_allclose(ranked["score"], np.sort(value.max(axis=1))[::-1], rtol=1e-3)
    assert_allclose(ranked["score"], value[ranked.index, ranked["predicate"]], rtol=1e-3)


@pytest.mark.parametrize("beta", [0.5, 1, 3])
def test_the_cut_is_the_best_of_all_subsets(beta):
    proba, goal = np.random.default_rng(0).random(10) ** 3, Goal(beta)
    best = max(goal.expected(proba, np.array(s))[2] for s in product([False, True], repeat=10))
    assert goal.expected(proba, proba >= goal.threshold(proba))[2] == pytest.approx(best)


def test_it_beats_shortest_run_on_the_same_budget():
    X, truth = make_screening(2000, random_state=0)
    value, shortest = (
        f3(screen(X, truth, hybrid=hybrid, budget_per_item=1), truth)
        for hybrid in (None, HybridShortestRun())
    )
    assert value > shortest + 0.02


def test_expected_recall_is_honest_even_for_a_machine_that_memorises():
    optimism = []
    for seed in range(3):
        X, truth = make_screening(1500, n_features=500, sparse=True, random_state=seed)
        hybrid = HybridValueOfInformation(CrowdLogisticRegression(C=100))
        model = screen(X, truth, seed=seed, hybrid=hybrid, max_rounds=8)
        estimate = model.expected_quality().loc["recall", "estimate"]
        optimism.append(estimate - recall_score(truth.all(axis=1), model.transduction_))
    assert np.mean(optimism) < 0.03


def test_a_crowd_that_misses_much_is_slow_to_rule_out_what_the_machine_is_sure_of():
    X, truth = make_screening(3000, n_predicates=1, random_state=0)
    surest = X[[HybridValueOfInformation().fit(X, truth[:, 0]).predict_proba(X)[:, 1].argmax()]]
    proba = []
    for sensitivity in (0.55, 0.95):
        votes = SimulatedCrowd(0.95, sensitivity=sensitivity).sample(truth[:, 0], 5, random_state=0)
        hybrid = HybridValueOfInformation(random_state=0).fit(X, votes)
        proba.append(hybrid.predict_proba(surest, Votes.from_wide([[0] * 5]))[0, 1])
    assert proba[0] > 0.1 > proba[1]


def test_a_hybrid_is_scored_on_votes_or_on_the_conjunction():
    X, truth = make_screening(1000, random_state=0)
    votes = SimulatedCrowd(0.9).sample(truth, random_state=0)
    machine, none = (HybridValueOfInformation(m).fit(X[:600], votes[:600]) for m in ("auto", None))
    assert -np.log(2) < none.score(X[600:], votes[600:]) < machine.score(X[600:], votes[600:])
    assert machine.score(X, truth) == np.mean(machine.predict(X) == truth.all(axis=1))


def test_target_recall_takes_the_fewest_inclusions_that_reach_it():
    X, truth = make_screening(2000, random_state=0)
    model = screen(X, truth, target_recall=0.9, budget_per_item=0.5, max_rounds=8)
    proba, included = model.label_distributions_[:, 1], model.transduction_ == 1
    ranked = np.sort(proba)[::-1]
    needed = proba >= ranked[np.searchsorted(ranked.cumsum(), 0.9 * proba.sum())]
    is_rejected = proba < model.predict_proba(X)[:, 1] - 1e-6
    assert needed[included].all()
    assert included[needed & (~is_rejected | (proba > 0.1))].all()
    assert (model.shortfall_ is None) == (included == needed).all()
    assert included[truth.all(axis=1)].mean() > 0.85


def test_it_stops_when_no_vote_is_worth_its_price():
    X, truth = make_screening(500, random_state=0)
    cheap, dear = (
        screen(
            X,
            truth,
            hybrid=HybridValueOfInformation(price=price),
            budget_per_item=20,
            max_rounds=80,
        )
        for price in (0.002, 0.2)
    )
    assert cheap.stop_reason_ == dear.stop_reason_ == "no_useful_vote"
    assert dear.n_votes_ < cheap.n_votes_ < 20 * 500
    assert f3(cheap, truth) > 0.97


def test_few_rounds_still_spend_the_budget():
    X, truth = make_screening(1000, random_state=0)
    model = screen(X, truth, max_rounds=8)
    assert len(model.history_) == 8
    assert model.n_votes_ == 2000


def test_named_votes_beat_anonymous_ones_among_spammers():
    X, truth = make_screening(2000, random_state=0)
    crowd = SimulatedCrowd(0.9, n_workers=15, spammer_share=1 / 3)
    named = crowd.sample(truth, n_votes=12, random_state=0)
    anonymous = Votes.from_long(named.to_long().drop(columns="worker"))
    model = screen(X, named)
    assert f3(model, truth) > f3(screen(X, anonymous), truth) + 0.02
    accuracy = model.worker_report()["accuracy"].groupby("worker").mean()
    assert set(accuracy.nsmallest(5).index) == set(range(5))


def test_useless_features_do_little_harm():
    _, truth = make_screening(1500, random_state=0)
    X = np.random.default_rng(0).normal(size=(1500, 50))
    with_machine, crowd_only = (
        np.mean([f3(screen(X, truth, seed=seed, hybrid=hybrid), truth) for seed in range(5)])
        for hybrid in (None, HybridValueOfInformation(None))
    )
    assert with_machine > crowd_only - 0.03


@pytest.mark.parametrize("n_workers", [None, 20])
def test_a_coin_flip_crowd_gets_a_warning_and_no_confidence(n_workers):
    X, truth = make_screening(1000, n_predicates=1, random_state=0)
    with pytest.warns(UserWarning, match="coin flips"):
        model = screen(X, truth[:, 0], SimulatedCrowd(0.5, n_workers=n_workers))
    assert model.undecided_.mean() > 0.95
    assert model.expected_quality().loc["recall", "lower"] == 0


def test_an_idle_lead_does_not_vouch_for_coin_flips():
    X, _ = make_screening(500, n_predicates=1, random_state=0)
    votes = Votes.from_wide(np.random.default_rng(0).integers(2, size=(500, 3)))
    model = ActiveHybridClassifier(workers={"lead": Worker(accuracy=1.0)}).fit(X, votes=votes)
    with pytest.warns(UserWarning, match="coin flips"):
        assert model.expected_quality()["estimate"].isna().all()


def test_a_fair_crowd_on_an_even_split_gets_no_warning():
    X, truth = make_screening(1000, n_predicates=1, selectivity=0.5, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert (
            screen(X, truth[:, 0], SimulatedCrowd(0.8)).expected_quality().loc["recall", "lower"]
            > 0.8
        )


@cache
def f3_with(machine):
    X, truth = make_screening(1500, random_state=0)
    return f3(screen(X, truth, hybrid=HybridValueOfInformation(machine), budget_per_item=1), truth)


@pytest.mark.parametrize("machine", [LinearSVC(), GaussianNB(), KNeighborsClassifier(25)])
def test_any_classifier_helps(machine):
    assert f3_with(machine) > f3_with(None) + 0.03


@pytest.mark.parametrize("kind", ["nominal", "majority", "one_coin", "dawid_skene"])
def test_any_worker_model_screens(kind):
    X, truth = make_screening(400, random_state=0)
    hybrid = HybridValueOfInformation(worker_model=kind)
    assert f3(screen(X, truth, SimulatedCrowd(0.9, n_workers=6), hybrid=hybrid), truth) > 0.85


def test_twenty_predicates():
    X, truth = make_screening(300, n_predicates=20, selectivity=0.92, n_features=40, random_state=0)
    model = screen(X, truth, SimulatedCrowd(0.97), budget_per_item=25, max_rounds=12)
    assert f3(model, truth) > 0.85
