"""A labelling budget among any number of classes."""

import numpy as np
import pandas as pd
import pytest
from modAL.uncertainty import margin_sampling
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

from skcrowd import (
    ActiveCrowdClassifier,
    CrowdClassifier,
    Votes,
)
from skcrowd._decision.value import labelling_gains
from skcrowd.crowds import SimulatedCrowd
from skcrowd.workers import Worker, WorkerModel

X, Y = make_blobs(600, n_features=4, centers=4, cluster_std=3.5, random_state=0)
VOTES = SimulatedCrowd(0.7, n_workers=10).sample(Y, 2, random_state=0)


def test_the_value_of_a_vote_equals_brute_force():
    costs = np.random.default_rng(0).uniform(1, 3, (4, 4)) * (1 - np.eye(4))
    independent = ActiveCrowdClassifier(worker_model=WorkerModel(shared_error=0))
    state = independent.fit(X, votes=VOTES)._state
    (posterior,), (scores,) = state.beliefs.posteriors, state.scores
    rows, rates = np.arange(5), np.exp(posterior.model.emission.log_rates()[..., 0])
    gains = labelling_gains(posterior, rows, 0, rates, costs, 0.5)

    def loss(p):
        return (p @ costs).min() + 0.5 * p @ costs @ p

    for row in rows:
        before, expected = posterior.model.posterior(VOTES[row], scores[[row]]), 0
        for label in range(4):
            more = Votes.from_long({"item": [0], "label": [label]}, classes=range(4))
            after = posterior.model.posterior(VOTES[row].add(more), scores[[row]])
            chance = np.exp(after.log_marginal() - before.log_marginal())[0]
            expected += chance * loss(after.proba[0])
        assert gains[row] == pytest.approx(loss(before.proba[0]) - expected, abs=1e-5)


def rehearse(y=Y, seed=0, **params):
    params = {"crowd": SimulatedCrowd(0.8), "budget_per_item": 1, "max_rounds": 10} | params
    return ActiveCrowdClassifier(random_state=seed, **params).fit(X, y)


def test_it_beats_spreading_the_votes_evenly_and_knows_how_well_it_did():
    model, even = rehearse(), SimulatedCrowd(0.8).sample(Y, 1, random_state=0)
    accuracy = np.mean(model.transduction_ == Y)
    spread = CrowdClassifier(LogisticRegression()).fit(X, even).predict(X, even)
    assert accuracy > np.mean(spread == Y) + 0.02
    said = model.expected_quality(0.99).loc["accuracy"]
    assert said["lower"] < accuracy < said["upper"] < said["lower"] + 0.3
    assert model.n_votes_ == model.history_["n_votes"].sum() <= 600


def test_a_policy_is_told_the_cost_of_the_open_items_in_votes():
    """Each of 590 unvoted items holds a bit, and a vote that is 89% right reveals half a bit."""
    contexts = []
    model = ActiveCrowdClassifier(
        None,
        lambda context: contexts.append(context) or 0.0,
        classes=[0, 1],
        worker_model=WorkerModel(accuracy=0.89),
    ).fit(X)
    model.tell(model.ask(10).assign(label=[0, 1] * 5)).ask(10)
    assert contexts[-1].history[0].expected_cost == pytest.approx(590 * 2 + 10, rel=0.01)


def test_a_live_run_speaks_in_the_users_labels():
    names = np.array(["bug", "billing", "other", "spam"])
    model = ActiveCrowdClassifier(classes=names, budget_per_item=0.4, max_rounds=6).fit(X)
    while len(asked := model.ask()):
        assert asked.columns.tolist() == ["item"]
        model.tell(asked[1:].assign(label=names[Y[asked["item"][1:]]])).cancel(
            asked[:1], retry=False
        )
    assert np.mean(model.transduction_ == names[Y]) > 0.9
    with pytest.raises(ValueError, match="Unknown label 'bugs'"):
        model.tell({"item": [0], "label": ["bugs"]})


def test_costs_protect_a_class():
    costs = 1 - np.eye(4)
    costs[0] *= 20
    settings = {"budget_per_item": 0.3, "max_rounds": 4}
    plain, careful = (
        np.array([rehearse(seed=s, costs=c, **settings).transduction_ for s in range(4)])
        for c in (None, costs)
    )
    assert np.mean(careful[:, Y == 0] == 0) > np.mean(plain[:, Y == 0] == 0) + 0.05


def test_it_stops_when_no_vote_is_worth_its_price():
    model = rehearse(crowd=SimulatedCrowd(0.95), price=0.1, budget_per_item=5, max_rounds=40)
    assert model.stop_reason_ == "no_useful_vote"
    assert model.n_votes_ < 1200


def test_workers_get_the_classes_that_they_know():
    rng, knows = np.random.default_rng(0), {"ann": [0, 1], "bo": [2, 3]}
    model = ActiveCrowdClassifier(classes=range(4), workers=dict.fromkeys(knows, Worker())).fit(X)

    def answer(asked):
        y = Y[asked["item"]]
        sure = [k in knows[name] for k, name in zip(y, asked["worker"], strict=True)]
        return asked.assign(label=np.where(sure, y, y // 2 * 2 + rng.integers(2, size=len(y))))

    trial = pd.DataFrame({"item": np.repeat(range(150), 2), "worker": ["ann", "bo"] * 150})
    asked = model.tell(answer(trial), gold=pd.Series(Y[:150])).ask(60)
    assert np.mean((asked["worker"] == "ann") == (Y[asked["item"]] < 2)) > 0.65


def test_ordered_classes_and_modal_strategies():
    model = rehearse(worker_model=WorkerModel("ordinal"), query_strategy=margin_sampling)
    assert model.history_["arm"].tolist()[:3] == ["learn", "learn", "exploit"]
    assert np.mean(model.transduction_ == Y) > 0.88


def test_recorded_votes_are_replayed_once():
    model = rehearse(VOTES, budget_per_item=5)
    assert model.n_votes_ <= VOTES.n_votes
    assert len(model.votes_.to_long().merge(VOTES.to_long())) == model.n_votes_ > 300


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({}, "Name the labels"),
        ({"classes": ["a"]}, "one class"),
        ({"classes": [0, 1], "costs": np.ones((3, 3))}, "each true class"),
        ({"classes": [0, 1], "workers": {"ann": Worker(reads=True)}}, "no rule to read"),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        ActiveCrowdClassifier(**params).fit(X)
