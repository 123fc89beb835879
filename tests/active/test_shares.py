"""The class shares of a run's pool."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from skcrowd import ActiveCrowdClassifier, ActiveHybridClassifier, Votes
from skcrowd.datasets import make_screening
from skcrowd.workers import Worker, WorkerModel

EXPERT = {"expert": Worker(accuracy=1.0)}
each_kind = pytest.mark.parametrize("kind", [ActiveCrowdClassifier, ActiveHybridClassifier])


def pool(seed=0, n_items=600, hidden=0.0):
    """Return features, the truth, and a model's verdicts. `hidden` positives look like no other."""
    rng = np.random.default_rng(seed)
    looks = rng.random(n_items) < 0.2
    X = rng.normal(size=(n_items, 3)) + 2 * looks[:, None] * [1, 0, 0]
    said = (X[:, 0] + looks + rng.normal(size=n_items) / 2 > 1.2).astype(int)
    return X, (looks | (rng.random(n_items) < hidden)).astype(int), pd.DataFrame({"llm": said})


def run(kind, X, y, votes, n_answers, seed=0):
    model = kind(workers=EXPERT, budget_per_item=n_answers / len(y), max_rounds=3)
    model.set_params(random_state=seed).fit(X, votes=votes)
    while len(asked := model.ask()):
        model.tell(asked.assign(label=y[asked["item"]]))
    return model


def width(model):
    _, lower, upper = model.class_shares().iloc[1]
    return upper - lower


@each_kind
def test_the_interval_holds_though_the_expert_reads_the_doubtful_items(kind):
    held = []
    for seed in range(6):
        X, y, said = pool(seed)
        shares = run(kind, X, y, Votes.from_wide(said), 150, seed).class_shares()
        assert shares["estimate"].sum() == pytest.approx(1)
        held.append(shares.loc[1, "lower"] <= y.mean() <= shares.loc[1, "upper"])
    assert sum(held) >= 5


def test_enough_checks_overrule_a_model_that_is_sure_and_wrong():
    X, y, said = pool(n_items=5000, hidden=0.25)
    model = ActiveCrowdClassifier(None, workers=EXPERT, worker_model=WorkerModel(accuracy=0.99))
    asked = model.set_params(random_state=0).fit(X, votes=Votes.from_wide(said)).ask(1000)
    _, lower, upper = model.tell(asked.assign(label=y[asked["item"]])).class_shares().loc[1]
    assert model.label_distributions_[:, 1].mean() < y.mean() - 0.1
    assert lower <= y.mean() <= upper < lower + 0.25


@each_kind
def test_answers_narrow_it_and_picked_examples_do_not(kind):
    X, y, said = pool()
    before = kind(workers=EXPERT).fit(X, votes=Votes.from_wide(said))
    unasked = width(before)
    before.ask(100)
    assert width(before.cancel()) == unasked
    assert width(run(kind, X, y, Votes.from_wide(said), 100)) < unasked / 2

    favourites = dict.fromkeys(np.flatnonzero(y)[:30], 1)
    given = kind(workers=EXPERT).fit(X, votes=Votes.from_wide(said, gold=favourites))
    assert width(given) > 0.7 * unasked
    assert given.class_shares().loc[1, "lower"] <= y.mean()


@each_kind
def test_a_pool_that_the_expert_has_read_is_counted_exactly(kind):
    X, y, said = pool(n_items=80)
    model = kind(workers=EXPERT).fit(X, votes=Votes.from_wide(said))
    model.tell({"item": range(80), "worker": "expert", "label": y})
    assert_allclose(model.class_shares().loc[1], y.mean())


def test_a_screening_counts_the_items_for_which_the_rule_holds():
    X, truth = make_screening(300, selectivity=0.5, signal=3, random_state=0)
    model = ActiveHybridClassifier(workers=EXPERT, budget_per_item=0.6, max_rounds=4)
    _, lower, upper = model.set_params(random_state=0).fit(X, truth).class_shares().loc[1]
    assert lower <= truth.all(axis=1).mean() <= upper < lower + 0.15
    nothing = {"item": [], "label": []}
    model.fit(X, votes=Votes.from_long(nothing, items=range(300), predicates=[0, 1], gold=truth))
    assert_allclose(model.class_shares().loc[1], truth.all(axis=1).mean())


def test_before_any_vote_little_is_claimed():
    model = ActiveCrowdClassifier(classes=["b", "a", "c"])
    with pytest.raises(NotFittedError):
        model.class_shares()
    shares = model.fit(pool()[0]).class_shares()
    assert shares.index.tolist() == ["b", "a", "c"]
    assert (shares["upper"] - shares["lower"] > 0.6).all()
    with pytest.raises(ValueError, match="confidence"):
        model.class_shares(90)


@each_kind
def test_earlier_answers_do_not_vouch_for_added_items(kind):
    X, y, said = pool(n_items=1200)
    model = run(kind, X[:600], y[:600], Votes.from_wide(said[:600]), 100)
    before = width(model)
    assert width(model.add(X[600:], votes=Votes.from_wide(said[600:]))) > 1.15 * before
    while len(asked := model.ask()):
        model.tell(asked.assign(label=y[asked["item"]]))
    assert width(model) < 1.3 * before


def test_errors_from_before_the_model_had_learned_do_not_drag_its_shares():
    """A voter is sure and wrong on a quarter of the pool, where this seed's first checks fall."""
    kind = np.arange(1000) % 4
    truth, score = 1 - kind % 2, np.array([0.936, 0.946, 0.477, 0.975])[kind]
    table = pd.DataFrame({"item": range(1000), "worker": "model", "score": score})
    votes = Votes.from_long(table.assign(label=(score > 0.5).astype(int)), score="score")
    model = ActiveCrowdClassifier(
        workers={"expert": Worker(accuracy=1.0)}, budget_per_item=0.2, price=0, random_state=0
    ).fit(np.eye(4)[kind], votes=votes)
    while len(asked := model.ask(25)):
        model.tell(asked.assign(label=truth[asked["item"]]))
    _, lower, upper = model.class_shares().loc[1]
    assert 0.4 < lower <= 0.5 <= upper < 0.6
