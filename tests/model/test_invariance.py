"""What must not matter: the order of columns, classes, predicates or requests; idle workers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.datasets import make_blobs

from skcrowd import ActiveHybridClassifier, CrowdLogisticRegression, VoteAggregator, Votes
from skcrowd._decision.allocation import Requests
from skcrowd.crowds import SimulatedCrowd, Simulation
from skcrowd.datasets import make_screening
from skcrowd.workers import Worker

X, TRUTH = make_screening(400, selectivity=0.4, n_features=8, random_state=0)
TABLE = SimulatedCrowd(0.85, n_workers=6).sample(TRUTH[:250], 2, random_state=0).to_long()


def screened(features=X, table=TABLE, predicates=(0, 1), **settings):
    votes = Votes.from_long(table, items=range(400), predicates=predicates)
    model = ActiveHybridClassifier(random_state=0, **settings).fit(features, votes=votes)
    return model.label_distributions_


@pytest.mark.parametrize(
    "change",
    [
        {"features": X[:, ::-1]},
        {"features": 100 * X + 7},
        {"table": TABLE[::-1]},
        {"table": TABLE.assign(worker=[f"w{9 - w}" for w in TABLE["worker"]])},
        {"predicates": (1, 0)},
        {"workers": {f"idle{k}": Worker() for k in range(30)}},
        {"workers": {"lead": Worker(accuracy=1.0)}},
    ],
    ids=["columns", "units", "votes", "names", "predicates", "idle workers", "an idle lead"],
)
def test_a_screening(change):
    assert_allclose(screened(**change), screened(), atol=0.01)


@pytest.mark.parametrize("kind", [VoteAggregator, CrowdLogisticRegression])
def test_the_order_of_classes(kind):
    features, y = make_blobs(300, centers=3, cluster_std=3, random_state=0)
    table = SimulatedCrowd(0.75, n_workers=6).sample(y, 3, random_state=0).to_long()
    proba = []
    for labels in (table["label"], 2 - table["label"]):
        votes = Votes.from_long(table.assign(label=labels), items=range(300))
        data = [votes] if kind is VoteAggregator else [features, votes]
        proba.append(kind().fit(*data).predict_proba(*data))
    assert_allclose(proba[0], proba[1][:, ::-1], atol=0.01)


@pytest.mark.parametrize("n_workers", [None, 5])
def test_a_simulated_answer_does_not_depend_on_the_order_of_requests(n_workers):
    key = Votes.from_long(
        {"item": [], "label": []}, items=range(400), predicates=[0, 1], gold=TRUTH
    )
    told = []
    for batches in ([np.arange(400)], [np.arange(399, 99, -1), np.arange(100)]):
        voters = Simulation(SimulatedCrowd(0.7, n_workers=n_workers), key, np.random.RandomState(0))
        answers = [voters.answer(Requests(i, i % 2, 0 * i, 0.0 * i)) for i in 2 * batches]
        told.append(pd.concat(answers).sort_values("item", kind="stable", ignore_index=True))
    assert_frame_equal(*told)
    assert (told[0].groupby("item")["label"].nunique() == 2).mean() > 0.3  # a repeat is a new draw


def test_scores_do_not_turn_a_models_verdicts_into_one_class():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.1
    score = np.where(y ^ (rng.random(2000) < 0.03), 0.9, 0.05) + rng.uniform(-0.04, 0.08, 2000)
    table = pd.DataFrame({"item": range(2000), "worker": "llm", "score": score})
    votes = Votes.from_long(table, score="score")
    assert_allclose(VoteAggregator().fit(votes).predict(votes), score > 0.5)
