"""The one log-posterior: its gradient, its maximum, and the draws around it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import gamma

from skcrowd import CrowdLogisticRegression, HybridValueOfInformation, VoteAggregator, Votes
from skcrowd._model import N_DRAWS, _confusion, _objective
from skcrowd._model._calibration import ScoreDistribution
from skcrowd._model._optimize import (
    Derivatives,
    LogGamma,
    Normal,
    PosteriorBootstrap,
    Prior,
    fit_map,
)
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.workers import WorkerModel, build_model


def objective(kind, n_classes, rng, n_scores=40):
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
    model = build_model(WorkerModel(kind), shares, source={}, stated={0: 0.8})
    scores, other = rng.normal(size=(2, 40, n_classes))
    model.fit(votes, scores, max_iter=1)
    selected = np.arange(40) < 2 if n_scores > 1 else None
    design, weight = model.annotators.design(votes), rng.uniform(0.5, 2, 40)
    sample = _objective.Sample(design, weight, scores[:n_scores], selected, other)
    pool = ScoreDistribution.of(scores)
    return model.prior(), _objective.Objective.of(model.annotators, pool, sample)


@pytest.mark.parametrize("n_scores", [1, 40])
@pytest.mark.parametrize("kind", ["nominal", "ordinal", "dawid_skene"])
@pytest.mark.parametrize("n_classes", [2, 4, 31])
def test_the_gradient_matches_finite_differences(kind, n_classes, n_scores):
    rng = np.random.default_rng(0)
    prior, likelihood = objective(kind, n_classes, rng, n_scores)
    here = prior.unflatten(prior.mean + 0.3 * rng.normal(size=len(prior.mean)))
    gradient = likelihood(here).gradient
    for name, normal in prior.normals.items():
        step = 1e-5 * rng.normal(size=normal.mean.shape) * (normal.std > 0)
        above, below = (likelihood(here | {name: here[name] + s}).value for s in (step, -step))
        slope = np.sum(gradient.get(name, 0) * step)
        assert slope == pytest.approx((above - below) / 2, abs=1e-9), name


def test_votes_alone_leave_the_shared_error_at_its_prior_and_gold_labels_do_not():
    X, truth = make_screening(1500, n_predicates=1, random_state=0)
    table = SimulatedCrowd(0.8, n_workers=8).sample(truth[:, 0], 5, random_state=0).to_long()
    spreads = []
    for gold in (None, truth[:, 0]):
        model = CrowdLogisticRegression().fit(X, Votes.from_long(table, gold=gold))._models["label"]
        spreads.append(np.std([np.exp(model.draw(k).parameters["shared"]) for k in range(N_DRAWS)]))
    prior = model.prior().normals["shared"]
    assert spreads[0] == pytest.approx(np.exp(prior.mean[0]) * prior.std[0], rel=0.15)
    assert spreads[1] < spreads[0] / 10


def test_merging_items_that_are_alike_changes_nothing():
    votes = SimulatedCrowd(0.8, n_workers=3).sample(np.arange(500) % 2, 2, random_state=0)
    model = VoteAggregator().fit(votes)
    latent = model._models["label"]
    latent.fit(votes)  # an aggregator does not keep its objective
    assert len(latent.objective.chunks[0].design) <= 12
    assert latent.objective(latent.parameters).value == pytest.approx(1000 * model.score(votes))


def test_chunks_change_nothing(monkeypatch):
    prior, whole = objective("nominal", 2, np.random.default_rng(0))
    expected = whole(prior.start({}))
    monkeypatch.setattr(_objective, "CHUNK_STATES", 1)
    _, parts = objective("nominal", 2, np.random.default_rng(0))
    assert len(parts.chunks) > 1
    found = parts(prior.start({}))
    assert found.value == pytest.approx(expected.value)
    assert_allclose(prior.flatten(found.gradient), prior.flatten(expected.gradient))


def test_factored_matrices_equal_full_ones_without_interactions():
    rng = np.random.default_rng(0)
    votes = Votes.from_wide(rng.integers(5, size=(20, 3)))
    parameters = VoteAggregator().fit(votes)._models["label"].parameters
    effects = {name: rng.normal(size=values.shape) for name, values in parameters.items()}
    effects |= {name: 0 * effects[name] for name in ("interaction", "worker_precision")}
    columns = np.divmod(np.arange(20), 5)
    assert_allclose(
        _confusion.FactoredConfusion(effects).columns(*columns),
        _confusion.FullConfusion(effects).columns(*columns),
    )


def test_every_estimator_raises_the_log_posterior():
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


@dataclass
class Gaussian:
    """A linear model with unit noise, whose bootstrap draws the noise afresh."""

    X: np.ndarray
    y: np.ndarray

    def __call__(self, parameters):
        residual = self.y - self.X @ parameters["x"]
        information = (self.X**2).sum(axis=0)
        return Derivatives(-residual @ residual / 2, {"x": self.X.T @ residual}, {"x": information})

    def reweighted(self, rng):
        return replace(self, y=self.y + rng.normal(size=len(self.y)))


@dataclass
class Poisson:
    n_events: float
    exposure: float

    def __call__(self, parameters):
        expected = self.exposure * np.exp(parameters["x"])
        value = self.n_events * parameters["x"] - expected
        return Derivatives(value.sum(), {"x": self.n_events - expected}, {"x": expected})

    def reweighted(self, rng):
        return replace(self, n_events=rng.gamma(self.n_events))


def mode_and_draws(likelihood, prior):
    mode = fit_map(likelihood, prior, prior.start({}), max_iter=50, tol=1e-12).parameters
    bootstraps = [PosteriorBootstrap(likelihood, prior, mode, stream) for stream in range(40)]
    return mode["x"], np.array([each[k]["x"] for each in bootstraps for k in range(N_DRAWS)])


def test_mode_and_draws_are_exact_for_a_gaussian_likelihood():
    X, y = np.array([[2.0, 1.5], [0.0, 1.7]]), np.array([-1.0, -3.0])
    covariance = np.linalg.inv(X.T @ X + np.eye(2) / 4)
    mode, draws = mode_and_draws(Gaussian(X, y), Prior({"x": Normal(np.zeros(2), 2.0)}))
    assert_allclose(mode, covariance @ X.T @ y, atol=1e-5)
    assert_allclose(np.cov(draws.T), covariance, rtol=0.1)


@pytest.mark.parametrize("n_events", [0, 3])
def test_a_rate_has_its_conjugate_posterior_even_if_nothing_was_seen(n_events):
    prior = Prior({"x": LogGamma(np.log([0.1]), 2.0)})
    exact = gamma(0.25 + n_events, scale=1 / (2.5 + 50))
    mode, draws = mode_and_draws(Poisson(n_events, 50), prior)
    assert np.exp(mode[0]) == pytest.approx(exact.mean(), rel=1e-4)
    assert np.quantile(np.exp(draws), 0.9) == pytest.approx(exact.ppf(0.9), rel=0.1)


def test_a_failed_line_search_is_not_convergence():
    def lying(parameters):
        return Derivatives(-np.sum(parameters["x"] ** 2), {"x": np.full(2, 9.0)}, {"x": np.ones(2)})

    prior = Prior({"x": Normal(np.zeros(2), 1.0)})
    assert not fit_map(lying, prior, prior.start({}), max_iter=50, tol=1e-6).converged


def test_a_wild_step_does_not_overflow():
    prior = Prior({"x": Normal(np.zeros(1), 10.0)})
    with np.errstate(over="raise"):
        fit = fit_map(Poisson(5000, 1), prior, prior.start({}), max_iter=100, tol=1e-9)
    assert np.exp(fit.parameters["x"][0]) == pytest.approx(5000, rel=1e-3)


@pytest.mark.parametrize(("misled", "low", "high"), [(0.0, 0, 0.03), (0.06, 0.2, 0.45)])
def test_gold_labels_teach_how_far_errors_are_shared(misled, low, high):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    votes = SimulatedCrowd(0.8).sample(y ^ (rng.random(3000) < misled), 7, random_state=0)
    with_gold = Votes.from_long(votes.to_long(), gold=y)
    shared = VoteAggregator().fit(with_gold).worker_model_.shared_error_
    assert low <= shared.min() <= shared.max() <= high
