"""The one log-posterior: its gradient, its climb, and the doubt around its mode."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from skcrowd import CrowdLogisticRegression, HybridValueOfInformation, VoteAggregator, Votes
from skcrowd._inference import Calibration, LatentClassModel, _posterior, sketch
from skcrowd._inference._folds import deal_folds
from skcrowd._parameters import Normal, Prior, Slope, climb, laplace_draws
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.workers import WorkerModel, _confusion, new_panel


def objective(kind, n_classes, rng):
    """Everything at once: names, gold, weights, a group, a stated accuracy, picks and scores."""
    table = pd.DataFrame(
        rng.integers([40, 6, n_classes], size=(150, 3)), columns=["item", "worker", "label"]
    )
    table["p"] = rng.choice([np.nan, 0.1, 0.7, 1.0], 150)
    votes = Votes.from_long(
        table,
        items=range(40),
        classes=range(n_classes),
        gold={0: 1, 1: 0},
        groups={1: "llm", 2: "llm"},
        score="p" if n_classes == 2 else None,
    )
    shares = rng.dirichlet(np.full(n_classes, 5))
    panel = new_panel(WorkerModel(kind), shares, {0: 0.8}).enrolled(votes)
    prior = LatentClassModel(panel, Calibration.of_deviations(shares)).prior(any_picked=True)
    scores, other = rng.normal(size=(2, 40, n_classes))
    weight, picked = rng.uniform(0.5, 2, 40), np.arange(40) < 2
    sample = _posterior.Sample(panel.ballots(votes), scores, weight, picked, other)
    if votes.scores is not None:
        sample = sample.tempered(~np.isnan(votes.scores))
    return prior, partial(_posterior.log_likelihood, panel=panel, sample=sample)


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "dawid_skene"])
@pytest.mark.parametrize("n_classes", [2, 4, 31])
def test_the_gradient_matches_finite_differences(kind, n_classes):
    rng = np.random.default_rng(0)
    prior, likelihood = objective(kind, n_classes, rng)
    here = prior.unflatten(prior.mean + 0.3 * rng.normal(size=len(prior.mean)))
    gradient = likelihood(here).gradient
    for name, normal in prior.normals.items():
        step = 1e-5 * rng.normal(size=normal.mean.shape) * normal.free
        above, below = (likelihood(here | {name: here[name] + s}).value for s in (step, -step))
        assert np.sum(gradient[name] * step) == pytest.approx((above - below) / 2, abs=1e-9), name


def test_tempering_discounts_the_models_votes_on_checked_and_unchecked_items_alike():
    rng = np.random.default_rng(0)
    model = pd.DataFrame({"item": range(100), "worker": "llm", "p": rng.random(100)})
    person = pd.DataFrame({"item": range(90, 110), "worker": "ann", "label": [0, 1] * 10})
    both = Votes.from_long(pd.concat([model, person]), items=range(110), gold={0: 1}, score="p")
    alone = Votes.from_long(model, items=range(110), score="p")
    shares, scores = np.array([0.7, 0.3]), rng.normal(size=(110, 2))
    panel = new_panel(WorkerModel(), shares).enrolled(both)
    at = LatentClassModel(panel, Calibration.of_deviations(shares)).prior(False).start({})
    whole, part = (
        _posterior.Sample(panel.ballots(votes), scores, np.ones(110), np.zeros(110, bool), None)
        for votes in (both, alone)
    )
    tempered, of_whole, of_part = (
        _posterior.log_likelihood(at, panel, sample).value
        for sample in (whole.tempered(~np.isnan(both.scores)), whole, part)
    )
    assert tempered == pytest.approx(of_whole - of_part + _posterior.MODEL_ITEMS / 100 * of_part)


def test_chunks_change_nothing(monkeypatch):
    prior, whole = objective("nominal", 2, np.random.default_rng(0))
    expected = whole(prior.start({}))
    monkeypatch.setattr(_posterior, "CHUNK_STATES", 1)
    _, parts = objective("nominal", 2, np.random.default_rng(0))
    assert len(parts.keywords["sample"].chunks) > 2
    found = parts(prior.start({}))
    assert found.value == pytest.approx(expected.value)
    assert_allclose(prior.flatten(found.gradient), prior.flatten(expected.gradient))


def test_factored_matrices_equal_full_ones_without_quirks():
    rng = np.random.default_rng(0)
    priors = _confusion.effect_priors(_confusion.DEVIATIONS["nominal"], 4, np.full(5, 0.2))
    effects = {name: rng.normal(size=prior.mean.shape) for name, prior in priors.items()}
    effects |= {name: 0 * effects[name] for name in ("quirk", "worker_precision")}
    columns = np.divmod(np.arange(20), 5)
    assert_allclose(
        _confusion.FactoredConfusion(effects).columns(*columns),
        _confusion.FullConfusion.of(effects).columns(*columns),
    )


def test_every_estimator_climbs_the_log_posterior():
    X, truth = make_screening(500, n_predicates=1, random_state=0)
    crowd = SimulatedCrowd(accuracy_range=(0.55, 0.95), n_workers=8, hard_share=0.2)
    votes = crowd.sample(truth[:, 0], random_state=0)
    models = [
        VoteAggregator().fit(votes)._models["label"],
        CrowdLogisticRegression().fit(X, votes)._models["label"],
        HybridValueOfInformation().fit(X, votes)._screener.models[0],
    ]
    for model in models:
        assert model.paths[0][-1] > model.paths[0][0] + 5
        assert all((np.diff(path) >= 0).all() for path in model.paths)


def test_mode_and_draws_are_exact_for_a_gaussian_likelihood():
    curvature, best = np.array([[4.0, 3.0], [3.0, 5.0]]), np.array([1.0, -2.0])

    def likelihood(parameters):
        gap = parameters["x"] - best
        return Slope(-gap @ curvature @ gap / 2, {"x": -curvature @ gap}, {"x": np.diag(curvature)})

    prior = Prior({"x": Normal(np.zeros(2), 2.0)})
    covariance = np.linalg.inv(curvature + np.eye(2) / 4)
    mode = climb(likelihood, prior, prior.start({}), max_iter=50, tol=1e-12)
    assert_allclose(mode.parameters["x"], covariance @ curvature @ best, atol=1e-5)
    draws = laplace_draws(likelihood, prior, mode, 40_000, seed=0)["x"]
    assert_allclose(np.cov(draws.T), covariance, atol=0.01)


def test_folds_are_equal_follow_the_rows_and_keep_copies_together():
    rng = np.random.default_rng(0)
    sketches, ids = rng.normal(size=(100, 3)), np.arange(100)
    folds = deal_folds(sketches, ids, 5)
    assert (
        np.bincount(folds).tolist()
        == np.bincount(deal_folds(0 * sketches, ids, 5)).tolist()
        == [20] * 5
    )
    shuffled = rng.permutation(np.tile(ids, 2))
    assert (deal_folds(sketches[shuffled], -shuffled, 5) == folds[shuffled]).all()


def test_sketches_are_alike_for_every_container():
    X = np.random.default_rng(0).normal(size=(5, 4))
    for container in (sp.csr_array, pd.DataFrame):
        assert_allclose(sketch(container(X)), sketch(X))
    first, second, again = sketch(np.array(["a b", "a c", "a b"], dtype=object))
    assert (first == again).all()
    assert (first != second).all()


def test_the_default_machine_learns_from_one_relevant_item():
    X, truth = make_screening(
        2000, n_predicates=1, selectivity=0.02, n_features=500, signal=5, random_state=0
    )
    known = Votes.from_wide(np.empty((2000, 0)), gold={truth.argmax(): 1}, classes=[0, 1])
    proba = HybridValueOfInformation().fit(X, known).predict_proba(X)[:, 1]
    assert roc_auc_score(truth[:, 0], proba) > 0.7


@pytest.mark.parametrize(("misled", "low", "high"), [(0.0, 0, 0.03), (0.06, 0.2, 0.45)])
def test_gold_labels_teach_how_far_errors_are_shared(misled, low, high):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    votes = SimulatedCrowd(0.8).sample(y ^ (rng.random(3000) < misled), 7, random_state=0)
    with_gold = Votes.from_long(votes.to_long(), gold=y)
    shared = VoteAggregator().fit(with_gold).worker_model_.shared_error_
    assert low <= shared.min() <= shared.max() <= high
