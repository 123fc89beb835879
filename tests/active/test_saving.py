"""What docs/saving.md promises."""

import io
import pickle
from dataclasses import fields

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier

from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    CrowdClassifier,
    CrowdLogisticRegression,
    VoteAggregator,
    Votes,
)
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.policies import Exp3
from skcrowd.workers import Worker

X, TRUTH = make_screening(150, random_state=0)


def screening():
    table = pd.DataFrame(
        [
            ("007", "q", "gpt", None, 0.875, None),
            ("007", "*", "ann", "no", None, "q"),
            ("NA", "p", "mob", "yes", None, None),
            ("NA", "p", "mob", "yes", None, None),
            ("NA", "p", None, "no", None, None),
        ],
        columns=["item", "predicate", "worker", "label", "p", "reason"],
    )
    return Votes.from_long(
        table,
        items=["unvoted", "NA", "gold only", "007"],
        predicates=["q", "unasked", "p", "*"],
        classes=["yes", "no"],
        gold=pd.DataFrame({"p": {"gold only": "no", "NA": "yes"}}),
        groups={"gpt": "models"},
        crowds=["mob"],
        score="p",
    )


def numbered(labels, **options):
    table = pd.DataFrame({"item": [3, 3, 1], "worker": [10, None, 20], "label": labels})
    return Votes.from_long(table, items=[3, 2, 1], gold={2: labels[0]}, **options)


VOTES = {
    "screening": screening(),
    "grades": numbered(["low", "high", "low"], classes=["low", "mid", "high"]),
    "numbers": numbered([1, 2, 3], groups={10: 5}),
    "numbers in an order": numbered([1, 2, 3], classes=[3, 4, 2, 1]),
    "booleans": numbered([True, False, True]),
    "digits as text": numbered(["01", "2", "2"]),
    "wide": Votes.from_wide([[0, 1], [1, 1]]),
    "choices": Votes.from_multilabel(
        {"item": [1, 2], "label": ["b|a", None]}, items=[1, 2], choices=["b", "a"]
    ),
}


def read(table, **options):
    return Votes.from_long(
        table,
        items=table["item"].unique(),
        predicates=table["predicate"].unique() if "predicate" in table else None,
        gold="gold",
        groups="group",
        crowds="crowd",
        score="score",
        **options,
    )


def through_json(votes, **options):
    text = votes.to_long(full=True).to_json(orient="table", index=False, double_precision=15)
    return read(pd.read_json(io.StringIO(text), orient="table"), **options)


def assert_same(found, expected):
    for field in fields(Votes):
        values = (np.asarray(getattr(each, field.name)).tolist() for each in (found, expected))
        assert repr(next(values)) == repr(next(values)), field.name


@pytest.mark.parametrize("name", VOTES)
def test_votes_come_back_whole(name):
    votes = VOTES[name]
    assert_same(read(votes.to_long(full=True)), votes)
    assert_same(through_json(votes), votes)
    assert_same(pickle.loads(pickle.dumps(votes)), votes)


def test_json_makes_no_false_of_a_missing_boolean():
    votes = numbered([True, False, True], classes=[True, False])
    assert_same(through_json(votes, classes=[True, False]), votes)


def test_votes_come_back_from_csv():
    text = io.StringIO(screening().to_long(full=True).to_csv(index=False))
    table = pd.read_csv(text, dtype={"item": str}, keep_default_na=False, na_values="")
    assert_same(read(table, classes=["yes", "no"]), screening())


def test_a_crowds_name_without_its_list_is_refused():
    with pytest.raises(ValueError, match="No column 'mob'"):
        Votes.from_long(screening().to_long(), crowds="mob")


def reloaded(model, tmp_path):
    joblib.dump(model, tmp_path / "model.joblib")
    return joblib.load(tmp_path / "model.joblib")


@pytest.mark.parametrize(
    "model",
    [
        VoteAggregator(window_size=100),
        CrowdLogisticRegression(),
        CrowdClassifier(RandomForestClassifier(3), random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_loaded_estimator_predicts_and_goes_on_exactly(model, tmp_path):
    votes = SimulatedCrowd(0.8, n_workers=5).sample(TRUTH[:, 0], 3, random_state=0)

    def data(rows):
        return (votes[rows],) if isinstance(model, VoteAggregator) else (X[rows], votes[rows])

    first, second = data(slice(100)), data(slice(100, None))
    loaded = reloaded(model.fit(*first), tmp_path)
    assert_array_equal(loaded.predict_proba(*first), model.predict_proba(*first))
    if hasattr(model, "partial_fit"):
        found, expected = (
            each.partial_fit(*second).predict_proba(*first) for each in (loaded, model)
        )
        assert_array_equal(found, expected)
    assert_frame_equal(loaded.worker_report(), model.worker_report())


def answer(run, asked):
    truth = TRUTH[asked["item"], asked.get("predicate", 0)]
    run.tell(asked.assign(label=truth ^ (asked["item"].to_numpy() % 7 == 0)))


TEAM = {"crowd": Worker(price=1, many=True), "lead": Worker(price=4, accuracy=1)}
RUNS = [
    (ActiveHybridClassifier, {"predicates": [0, 1]}),
    (ActiveHybridClassifier, {"predicates": [0, 1], "policy": Exp3(), "workers": TEAM}),
    (ActiveCrowdClassifier, {"classes": [0, 1]}),
]


@pytest.mark.parametrize(("kind", "settings"), RUNS)
def test_a_loaded_run_goes_on_as_the_original(kind, settings, tmp_path):
    np.random.seed(0)  # the run has no seed of its own, and must not go on drawing from this
    run = kind(budget_per_item=0.8, max_rounds=3, **settings).fit(X)
    answer(run, run.ask())
    answer(run, run.ask()[::2])
    loaded = reloaded(run, tmp_path)
    assert len(loaded.pending_)
    assert_frame_equal(loaded.pending_, run.pending_)
    for each in (run, loaded):
        answer(each, each.pending_)
        while len(asked := each.ask()):
            answer(each, asked)
    assert_same(loaded.votes_, run.votes_)
    assert_array_equal(loaded.label_distributions_, run.label_distributions_)
    assert_frame_equal(loaded.history_, run.history_)


@pytest.mark.parametrize(("kind", "settings"), RUNS)
def test_a_new_run_from_the_saved_votes_decides_alike(kind, settings):
    run = kind(budget_per_item=0.8, max_rounds=4, random_state=0, **settings).fit(X)
    for _ in range(2):
        answer(run, run.ask())
    pending = run.ask()
    moved = kind(budget_per_item=0.5, random_state=0, **settings).fit(
        X, votes=through_json(run.votes_)
    )
    assert_array_equal(moved.transduction_, run.transduction_)
    assert_array_equal(moved.label_distributions_, run.label_distributions_)
    assert moved.spent_ == 0
    assert_frame_equal(moved.reserve(pending).pending_, run.pending_)
