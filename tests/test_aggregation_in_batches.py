"""`VoteAggregator.partial_fit`, against one fit to all the votes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skcrowd import VoteAggregator, Votes
from skcrowd._model._consensus import Summary
from skcrowd.crowds import SimulatedCrowd
from skcrowd.workers import WorkerModel

pytestmark = pytest.mark.filterwarnings("error")

Y = np.random.default_rng(0).choice(3, 1500, p=[0.5, 0.3, 0.2])
CROWD = SimulatedCrowd(0.8, n_workers=20, spammer_share=0.2)


@pytest.fixture(scope="module")
def votes():
    return CROWD.sample(Y, 4, random_state=0)


def batches(n_rows, n_batches=10):
    return np.array_split(np.arange(n_rows), n_batches)


def assert_close_to_one_fit(model, votes, **prior):
    whole = VoteAggregator(model.worker_model).fit(votes, **prior)
    gap = model.predict_proba(votes, **prior) - whole.predict_proba(votes, **prior)
    assert np.abs(gap).mean() < 0.01
    report, expected = (each.worker_report().sort_index() for each in (model, whole))
    assert_array_equal(report["n_votes"], expected["n_votes"])
    assert report["accuracy"].between(expected["accuracy_lower"], expected["accuracy_upper"]).all()


def test_the_first_call_is_a_fit(votes):
    first = VoteAggregator().partial_fit(votes).predict_proba(votes)
    assert_array_equal(first, VoteAggregator().fit(votes).predict_proba(votes))


@pytest.mark.parametrize("window_size", [None, 600])
@pytest.mark.parametrize("kind", ["nominal", "ordinal", "majority", "one_coin", "dawid_skene"])
def test_new_items_in_batches(votes, kind, window_size):
    model = VoteAggregator(kind, window_size=window_size)
    for rows in batches(len(votes), 5):
        model.partial_fit(votes[rows])
    assert_close_to_one_fit(model, votes)


@pytest.mark.parametrize("by_worker", [False, True])
def test_later_votes_join_their_items(votes, by_worker):
    table = votes.to_long().sample(frac=1, random_state=0)
    table = table.sort_values("worker") if by_worker else table
    model = VoteAggregator()
    for rows in batches(len(table)):
        model.partial_fit(Votes.from_long(table.iloc[rows]))
    assert_close_to_one_fit(model, votes)


def test_a_fit_beyond_the_window_still_counts_when_new_workers_come(votes):
    table = votes.to_long()
    table["worker"] += 100 * (table["item"] >= 1000)
    votes = Votes.from_long(table)
    model = VoteAggregator(window_size=1000).fit(votes[:1000])
    model.partial_fit(votes[1000:1250]).partial_fit(votes[1250:])
    assert_close_to_one_fit(model, votes)


@pytest.mark.parametrize("window_size", [None, 1000])
def test_with_a_prior_and_gold(votes, window_size):
    noise = np.random.default_rng(1).normal(size=(len(Y), 3))
    prior = np.exp(np.eye(3)[Y] + noise)
    prior /= prior.sum(axis=1, keepdims=True)
    votes = Votes.from_long(votes.to_long(), gold=pd.Series(Y)[::10])
    model = VoteAggregator(window_size=window_size)
    for rows in batches(len(votes)):
        model.partial_fit(votes[rows], prior=prior[rows])
    assert_close_to_one_fit(model, votes, prior=prior)


def test_a_named_workers_later_vote_replaces_and_an_anonymous_one_adds():
    table = pd.DataFrame({"item": list("aab"), "worker": ["ann", "mob", "ann"], "label": [0, 1, 1]})
    model = VoteAggregator().fit(Votes.from_long(table, crowds=["mob"]))
    model.partial_fit(Votes.from_long(table, crowds=["mob"]))
    assert model.worker_report()["n_votes"].to_dict() == {"ann": 2, "mob": 2}


def test_memory_is_bounded_with_endless_items_and_workers(votes):
    model, sizes = VoteAggregator(WorkerModel(n_buckets=8), window_size=400), []
    for batch in range(12):
        table = votes[:200].to_long()
        table[["item", "worker"]] += 1000 * (batch + 1)
        sizes.append(len(pickle.dumps(model.partial_fit(Votes.from_long(table)))))
    assert sizes[-1] == pytest.approx(sizes[3], rel=0.01)
    assert model.worker_report()["n_votes"].sum() == 12 * 800


def test_classes_and_predicates_may_be_named_ahead():
    def said(predicate, label, **options):
        row = {"item": [label], "predicate": predicate, "worker": "ann", "label": label}
        return Votes.from_long(pd.DataFrame(row), **options)

    model, grades = VoteAggregator("ordinal"), ["low", "mid", "high"]
    model.partial_fit(said("p", "mid", predicates=["p", "q"]), classes=grades)
    model.partial_fit(said("q", "high")).partial_fit(said("q", "low"), classes=grades)
    model.partial_fit(said("q", "low")[:0])
    assert model.classes_.tolist() == grades
    assert model.worker_report()["n_votes"].to_dict() == {("p", "ann"): 1, ("q", "ann"): 2}


def test_scores_and_groups_may_come_late():
    votes = CROWD.sample(Y % 2, 3, random_state=0)
    table = pd.DataFrame(
        {"item": range(1000, 1500), "worker": "model", "p": 0.1 + 0.8 * (Y % 2)[1000:]}
    )
    model = VoteAggregator(window_size=2000).fit(votes)
    model.partial_fit(Votes.from_long(table, score="p")).partial_fit(votes[1400:])
    assert model.worker_report()["accuracy"].idxmax() == "model"


def test_a_refused_batch_changes_nothing(votes):
    model = VoteAggregator().fit(votes[:100])
    before = pickle.dumps(model)
    for batch, options, message in [
        (Votes.from_wide([[7]]), {}, "classes= in the first call"),
        (votes, {"classes": [0, 1]}, "differs from the earlier"),
        (votes, {"prior": np.full((len(Y), 3), 1 / 3)}, "exactly when"),
        (Votes.from_wide(pd.DataFrame({0: {"7": 1}})), {}, "mix 7 with the text"),
        (Votes.from_long(votes.to_long().assign(predicate=Y.repeat(4))), {}, "3 predicates"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(batch, **options)
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="window_size"):
        VoteAggregator(window_size=0).partial_fit(votes)


def test_batches_that_each_count_from_zero_are_pointed_out():
    model = VoteAggregator().fit(CROWD.sample(Y[:200], 3, random_state=0))
    model.partial_fit(CROWD.sample(Y[:200], 1, random_state=1))
    with pytest.warns(UserWarning, match="ids of their own"):
        model.partial_fit(CROWD.sample(Y[200:400], 3, random_state=2))


def test_the_summary_is_a_parabola_that_ignores_new_workers():
    summary = Summary(*({"skill": np.array([value])} for value in (1.0, 3.0, 4.0)))
    found = summary({"skill": np.array([3.0, 9.0])})
    assert found.value == 3 * 2 - 4 * 2**2 / 2
    assert found.gradient["skill"].tolist() == [3 - 4 * 2, 0]
