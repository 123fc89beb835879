"""Beyond one machine: searches through joblib's Dask backend, and votes in partitions."""

import os
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from dask import compute, delayed
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.tree import DecisionTreeClassifier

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
from skcrowd.metrics import pool_accuracy, pool_fbeta, pool_votes_per_item, vote_log_likelihood
from skcrowd.model_selection import PoolRepeats

X, TRUTH = make_screening(200, n_features=5, random_state=0)
CROWD = SimulatedCrowd(0.85, n_workers=6)
VOTES = CROWD.sample(TRUTH, n_votes=3, random_state=0)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A worker process that listens on the loopback interface only."""
    with (
        LocalCluster(
            n_workers=1,
            threads_per_worker=2,  # with one, joblib would not use it
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # the scheduler's health page, on any free port
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as local,
        Client(local, timeout=120) as client,
    ):
        yield client


def serial_and_distributed(cluster, run, scoring, column):
    """Return the results of both runs, having seen that the second ran on the worker."""
    scoring = scoring | {"process": lambda *_: os.getpid()}
    serial = run(scoring=scoring, n_jobs=1)
    with joblib.parallel_config(backend="dask"):
        distributed = run(scoring=scoring, n_jobs=-1)
    assert set(distributed[column]) <= set(cluster.run(os.getpid).values()) - {os.getpid()}
    return serial, distributed


def search(estimator, grid, cv, y, **options):
    grid_search = GridSearchCV(estimator, grid, cv=cv, refit=False, error_score="raise", **options)
    return grid_search.fit(X, y).cv_results_


def test_a_search_on_votes_equals_the_serial_one(cluster):
    run = partial(search, CrowdLogisticRegression(), {"C": [1e-3, 1.0]}, 2, VOTES)
    serial, distributed = serial_and_distributed(
        cluster, run, {"votes": vote_log_likelihood}, "split0_test_process"
    )
    assert_array_equal(distributed["mean_test_votes"], serial["mean_test_votes"])
    assert np.ptp(serial["mean_test_votes"]) > 1e-3


def test_a_search_of_switch_points_equals_the_serial_one(cluster):
    model = ActiveHybridClassifier(crowd=CROWD, max_rounds=3, random_state=0)
    grid, cv = {"policy__switch_point": [0.1, 0.9]}, PoolRepeats(2, random_state=0)
    serial, distributed = serial_and_distributed(
        cluster, partial(search, model, grid, cv, TRUTH), {"f": pool_fbeta}, "split0_test_process"
    )
    for column in ("split0_test_f", "split1_test_f"):
        assert_array_equal(distributed[column], serial[column])
    assert serial["mean_test_f"][0] != serial["mean_test_f"][1]


def test_repeated_replays_equal_the_serial_ones_vote_for_vote(cluster):
    model = ActiveHybridClassifier(max_rounds=2, random_state=0)
    run = partial(cross_validate, model, X, VOTES, cv=PoolRepeats(2), return_estimator=True)
    serial, distributed = serial_and_distributed(
        cluster, run, {"cost": pool_votes_per_item}, "test_process"
    )
    assert (serial["test_cost"] > 0).all()
    for here, there in zip(serial["estimator"], distributed["estimator"], strict=True):
        assert there.votes_.to_long().equals(here.votes_.to_long())
        assert_array_equal(there.label_distributions_, here.label_distributions_)


def test_a_search_over_any_classifier_equals_the_serial_one(cluster):
    model = CrowdClassifier(DecisionTreeClassifier(max_features=2), random_state=0)
    run = partial(search, model, {"estimator__max_depth": [1, 3]}, 2, VOTES.select(0))
    serial, distributed = serial_and_distributed(
        cluster, run, {"votes": vote_log_likelihood}, "split0_test_process"
    )
    assert_array_equal(distributed["mean_test_votes"], serial["mean_test_votes"])


def test_a_search_of_labelling_budgets_equals_the_serial_one(cluster):
    model = ActiveCrowdClassifier(crowd=CROWD, max_rounds=2, random_state=0)
    grid, cv = {"budget_per_item": [0.2, 2]}, PoolRepeats(1, random_state=0)
    run = partial(search, model, grid, cv, TRUTH.sum(axis=1))
    serial, distributed = serial_and_distributed(
        cluster, run, {"right": pool_accuracy}, "split0_test_process"
    )
    assert_array_equal(distributed["mean_test_right"], serial["mean_test_right"])
    assert serial["mean_test_right"][1] > serial["mean_test_right"][0]


@pytest.mark.parametrize(("n_learned_from", "least_alike"), [(6, 0.99), (2, 0.97)])
def test_partitions_are_labelled_as_by_one_fit(cluster, tmp_path, n_learned_from, least_alike):
    truth = np.random.RandomState(0).choice(3, 6000, p=[0.6, 0.3, 0.1])
    crowd = SimulatedCrowd(accuracy_range=(0.5, 0.95), n_workers=20, spammer_share=0.2)
    votes = crowd.sample(truth, n_votes=4, random_state=0)
    table = votes.to_long()
    for number, part in table.groupby(table["item"] % 6):
        part.to_csv(tmp_path / f"{number}.csv", index=False)
    partitions = [delayed(pd.read_csv)(tmp_path / f"{number}.csv") for number in range(6)]

    @delayed
    def label(model, partition):
        return model.item_report(Votes.from_long(partition)).assign(process=os.getpid())

    model = VoteAggregator(window_size=2000)  # half a partition, so that most votes are forgotten
    for partition in partitions[:n_learned_from]:
        model.partial_fit(Votes.from_long(partition.compute()), classes=[0, 1, 2])
    shared = cluster.scatter(model, broadcast=True)
    report = pd.concat(compute(*(label(shared, each) for each in partitions))).sort_index()

    assert os.getpid() not in set(report["process"])
    at_once = VoteAggregator().fit(votes).predict(votes)
    majority = votes.counts()[:, 0].argmax(axis=1)
    assert np.mean(report["label"] == at_once) > least_alike > np.mean(majority == at_once)
    assert np.mean(report["label"] == truth) == pytest.approx(np.mean(at_once == truth), abs=0.005)
