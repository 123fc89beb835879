import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcrowd import ActiveHybridClassifier
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.policies import AlwaysLearn

TRUTH = pd.DataFrame(np.random.RandomState(0).randint(2, size=(3000, 2)), columns=["p", "q"])


def marked(crowd, n_votes=5):
    table = crowd.sample(TRUTH, n_votes, random_state=0).to_long()
    truth = TRUTH.to_numpy()[table["item"], TRUTH.columns.get_indexer(table["predicate"])]
    return table.assign(truth=truth, right=table["label"] == truth)


@pytest.mark.parametrize(
    ("crowd", "by", "expected"),
    [
        (SimulatedCrowd([0.9, 0.6]), "predicate", [0.9, 0.6]),
        (SimulatedCrowd({"q": 0.9, "p": 0.6}), "predicate", [0.6, 0.9]),
        (SimulatedCrowd(accuracy_range=(0.6, 1)), "predicate", [0.8, 0.8]),
        (SimulatedCrowd(0.95, sensitivity=0.7), "truth", [0.95, 0.7]),
        (SimulatedCrowd(1.0, spammer_share=0.4), "truth", [0.8, 0.8]),
        (SimulatedCrowd(0.9, n_workers=5, spammer_share=0.4), "worker", [0.5, 0.5, 0.9, 0.9, 0.9]),
    ],
)
def test_accuracy_is_as_stated(crowd, by, expected):
    assert_allclose(marked(crowd).groupby(by)["right"].mean(), expected, atol=0.02)


def test_named_workers_keep_their_own_accuracy():
    table = marked(SimulatedCrowd(accuracy_range=(0.6, 1), n_workers=20))
    accuracy = table.groupby("worker")["right"].mean()
    assert accuracy.between(0.56, 1).all()
    assert accuracy.std() > 0.07


def test_voters_err_together_on_hard_pairs():
    table = marked(SimulatedCrowd(1.0, hard_share=0.2, hard_accuracy=0))
    by_pair = table.groupby(["item", "predicate"])["right"].mean()
    assert set(by_pair) == {0, 1}
    assert by_pair.mean() == pytest.approx(0.8, abs=0.02)


def test_each_worker_answers_a_pair_once():
    votes = SimulatedCrowd(n_workers=6).sample(TRUTH[:50], n_votes=9, random_state=0)
    assert (votes.counts().sum(axis=2) == 6).all()


@pytest.mark.parametrize("n_workers", [None, 8])
def test_recorded_votes_are_replayed_without_replacement(n_workers):
    X, truth = make_screening(40, random_state=0)
    recorded = SimulatedCrowd(0.7, n_workers=n_workers).sample(truth, n_votes=2, random_state=0)
    model = ActiveHybridClassifier(
        policy=AlwaysLearn(), learning_votes=3, budget_per_item=10, max_rounds=10, random_state=0
    )
    assert_array_equal(model.fit(X, recorded).votes_.counts(), recorded.counts())
    assert model.n_votes_ == recorded.n_votes


@pytest.mark.parametrize(
    ("crowd", "n_votes", "message"),
    [
        (SimulatedCrowd(1.2), 3, "between 0 and 1"),
        (SimulatedCrowd(accuracy_range=(0.5, 2)), 3, "between 0 and 1"),
        (SimulatedCrowd(accuracy_range=0.8), 3, "accuracy_range must be a pair"),
        (SimulatedCrowd([0.9]), 3, "1 entries for 2 predicates"),
        (SimulatedCrowd(n_workers=0), 3, "n_workers"),
        (SimulatedCrowd(spammer_share=np.nan), 3, "spammer_share"),
        (SimulatedCrowd(), -1, "n_votes"),
    ],
)
def test_bad_parameters(crowd, n_votes, message):
    with pytest.raises(ValueError, match=message):
        crowd.sample(TRUTH, n_votes)


def test_a_crowd_cannot_answer_from_votes_without_truth():
    votes = SimulatedCrowd().sample(TRUTH[:5], random_state=0)
    with pytest.raises(ValueError, match="true label for every pair"):
        SimulatedCrowd().sample(votes)


def test_a_simulated_crowd_spreads_its_errors_over_the_classes():
    y = np.array(list("abc"))[np.arange(3000) % 3]
    table = SimulatedCrowd(0.7).sample(y, 1, random_state=0).to_long()
    shares = pd.crosstab(y, table["label"], normalize="index")
    assert_allclose(shares, 0.15 + 0.55 * np.eye(3), atol=0.04)
    assert_array_equal(shares.columns, list("abc"))
