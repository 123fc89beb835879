"""The model against the manual's formulas, and its log-posterior against its own gradient."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit, softmax

from skcrowd import CrowdLogisticRegression, HybridValueOfInformation, VoteAggregator, Votes
from skcrowd._model import Sample, _consensus, _emission
from skcrowd._model._consensus import Objective, picks_likelihood
from skcrowd._model._optimize import Derivatives, Normal, find_mode
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.workers import WorkerModel, build_model, model_of

FIXTURES = Path(__file__).parents[1] / "fixtures"


def rate(terms, z, level, voter, label):
    """Return ``P(label | class, level, voter)`` as docs/models.md gives it."""
    clarity, n = [0.1, 0.4, 1][level], len(terms["confusion"])
    skill = np.exp(terms["log_skill"]) + terms["worker_skill"][voter]
    centred = np.eye(n) - 1 / n
    crowd = terms["confusion"] - np.sum(terms["confusion"] * centred) / (n - 1) * centred
    logits = skill * (clarity + 0.3 * np.log(n - 1)) * np.eye(n)[z] + terms["worker_bias"][:, voter]
    return softmax(logits + clarity * (crowd + terms["worker_confusion"][..., voter])[z])[label]


def joint(terms, p, votes):
    """Return ``P(class, votes)``. Each vote is a voter, a label and a weight."""
    margins = np.exp(terms["log_ambiguity"]) * np.array([0, 1, 3.5, np.inf])
    result = np.zeros(len(p))
    for z, level in np.ndindex(len(p), 3):
        prior = expit(logit(p[z]) - margins[level]) - expit(logit(p[z]) - margins[level + 1])
        result[z] += prior * np.prod([rate(terms, z, level, w, k) ** n for w, k, n in votes])
    return result


def consensus(terms, p, votes, shared_error):
    def given(votes):
        return joint(terms, p, votes) / joint(terms, p, votes).sum()

    weights = [weight for _, _, weight in votes]
    of_one = np.average([given([(0, label, 1)]) for _, label, _ in votes], 0, weights)
    return (1 - shared_error) * given(votes) + shared_error * of_one


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_posterior_equals_brute_force(n_classes):
    """There are two single voters, and a group of two."""
    rng = np.random.default_rng(0)
    labels, given = rng.integers(n_classes, size=(30, 4)), rng.dirichlet(np.ones(n_classes), 30)
    votes = Votes.from_wide(labels, groups={2: "llm", 3: "llm"})
    model = VoteAggregator().fit(votes, prior=given)
    terms = model_of(model.worker_model_).parameters
    slope = 0.1 * np.logaddexp(0, terms["slope"] / 0.1)
    in_group = 1 / (1 + model.worker_model_.group_correlation_["llm"])
    proba = model.predict_proba(votes, prior=given)
    for row in range(5):
        p = softmax(terms["intercept"] + slope * np.log(given[row] + 0.02 / n_classes))
        said = list(zip([1, 2, 3, 4], labels[row], [1, 1, in_group, in_group], strict=True))
        assert_allclose(proba[row], consensus(terms, p, said, 0.15), rtol=1e-4)
        marginal = joint(terms, p, [(voter, label, 1) for voter, label, _ in said]).sum()
        score = model.score(votes[row], prior=given[[row]])
        assert score == pytest.approx(np.log(marginal) / 4, rel=1e-4)


def test_the_documented_formula_gives_the_consensus_of_a_model_file():
    row = pd.read_csv(FIXTURES / "model_v2.csv", index_col="tag").loc["id6"]
    p = row.filter(like="prediction_").to_numpy(float)
    with np.load(FIXTURES / "model_v2.npz") as file:
        buckets = pd.util.hash_array(np.array(["w15", "w10", "w8"], object)) % 64
        voters = [1 + file["buckets"].tolist().index(each) for each in buckets.tolist()]
        said = list(zip(voters, [0, 1, 1], [1, 1, 1], strict=True))
        q = consensus(file, p, said, file["shared_error"])
        logits = np.log(q) + file["truth_intercept"] + file["truth_machine"] * np.log(p)
        logits += file["truth_evidence"] * np.log(q / p)
        logits += sum(
            file["truth_votes"][label, voter] * np.eye(3)[label] for voter, label, _ in said
        )
    assert_allclose(row.filter(like="consensus_").to_numpy(float), softmax(logits), rtol=1e-3)


def problem(kind, n_classes, n_scores=40):
    """Everything at once: names, gold, weights, a stated accuracy and scores."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.integers([40, 6, n_classes], size=(150, 3)), columns=["item", "worker", "label"]
    ).drop_duplicates(["item", "worker"])
    votes = Votes.from_long(table, items=range(40), classes=range(n_classes), gold={3: 1, 8: 0})
    guess = np.full(n_classes, 1 / n_classes)
    model = build_model(WorkerModel(kind), guess, source={}, stated={0: 0.8})
    model.enrol(votes)
    terms = {name: rng.normal(x, 0.3) + np.zeros(()) for name, x in model.parameters.items()}
    scores = rng.normal(size=(n_classes, n_scores)).round(1)
    sample = Sample(model.voters.design(votes), rng.uniform(0.5, 2, 40), scores)
    return model.structure, sample, terms


def objective(structure, sample):
    return Objective(sample, structure.closeness, structure.n_levels, np.float64)


def assert_is_gradient(function, terms):
    rng = np.random.default_rng(1)
    for name, gradient in function(terms).gradient.items():
        step = 1e-5 * rng.normal(size=np.shape(terms[name]))
        up, down = (function(terms | {name: terms[name] + sign * step}).value for sign in (1, -1))
        assert np.vdot(gradient, step) == pytest.approx((up - down) / 2, rel=1e-3, abs=1e-9), name


@pytest.mark.parametrize("n_scores", [1, 40])
@pytest.mark.parametrize(
    ("kind", "n_classes"),
    [("nominal", 2), ("nominal", 3), ("ordinal", 4), ("dawid_skene", 3), ("nominal", 31)],
)
def test_the_gradient_matches_finite_differences(kind, n_classes, n_scores):
    structure, sample, terms = problem(kind, n_classes, n_scores)
    assert_is_gradient(objective(structure, sample), terms)


def test_so_does_that_of_picked_items():
    _, sample, terms = problem("nominal", 3)
    assert_is_gradient(lambda x: picks_likelihood(x, np.array([4, 0, 1]), sample.scores), terms)


def assert_same(first, second):
    assert first.value == pytest.approx(second.value)
    for name in first.gradient:
        assert_allclose(first.gradient[name], second.gradient[name], atol=1e-6)


def test_merging_items_that_are_alike_changes_nothing():
    structure, sample, terms = problem("nominal", 3)
    twice = sample[np.tile(np.arange(40), 2)]
    assert len(twice.merged().design) == 40
    doubled = Sample(sample.design, 2 * sample.weight, sample.scores)
    assert_same(objective(structure, twice)(terms), objective(structure, doubled)(terms))


def test_chunks_change_nothing(monkeypatch):
    structure, sample, terms = problem("nominal", 3)
    whole = objective(structure, sample)(terms)
    monkeypatch.setattr(_consensus, "CHUNK_STATES", 100)
    chunked = objective(structure, sample)
    assert len(chunked.chunks) > 2
    assert_same(whole, chunked(terms))


def test_factored_rates_equal_full_ones_if_workers_have_no_matrix():
    structure, sample, terms = problem("dawid_skene", 4)
    full = objective(structure, sample)(terms | {"worker_confusion": 0 * terms["worker_confusion"]})
    del terms["worker_confusion"]
    assert type(_emission.emission_of(terms, structure.closeness, 1)) is _emission.FactoredEmission
    assert_same(objective(structure, sample)(terms), full)


def test_every_estimator_raises_the_log_posterior_until_it_converges():
    X, truth = make_screening(500, n_predicates=1, random_state=0)
    crowd = SimulatedCrowd(accuracy_range=(0.55, 0.95), n_workers=8, hard_share=0.2)
    votes = crowd.sample(truth[:, 0], random_state=0)
    aggregator, classifier = VoteAggregator().fit(votes), CrowdLogisticRegression().fit(X, votes)
    hybrid = HybridValueOfInformation().fit(X, votes)
    assert aggregator.converged_ & classifier.converged_ & hybrid.converged_
    for each in (
        aggregator.worker_model_,
        classifier.worker_model_,
        *hybrid.worker_models_.values(),
    ):
        paths = model_of(each).paths
        assert paths[0][-1] > paths[0][0] + 5
        assert all((np.diff(path) >= 0).all() for path in paths)


def mode(likelihood, std, n_terms):
    start = {"x": np.zeros(n_terms)}
    return find_mode(lambda p: likelihood(p["x"]), {"x": Normal(start["x"], std)}, start, 100, 1e-9)


def test_the_mode_of_a_gaussian_likelihood_is_exact():
    X, y = np.array([[2.0, 1.5], [0.0, 1.7]]), np.array([-1.0, -3.0])

    def gaussian(x):
        residual = y - X @ x
        information = {"x": (X**2).sum(axis=0)}
        return Derivatives(-residual @ residual / 2, {"x": X.T @ residual}, information.copy)

    exact = np.linalg.solve(X.T @ X + np.eye(2) / 4, X.T @ y)
    assert_allclose(mode(gaussian, 2.0, 2).parameters["x"], exact, atol=1e-4)


def test_a_failed_line_search_is_not_convergence():
    def lying(x):
        return Derivatives(-np.sum(x**2), {"x": np.full(2, 9.0)}, {"x": np.ones(2)}.copy)

    assert not mode(lying, 1.0, 2).converged


def test_a_wild_step_does_not_overflow():
    def poisson(x):
        rate = np.exp(x)
        return Derivatives(np.sum(5000 * x - rate), {"x": 5000 - rate}, {"x": rate}.copy)

    with np.errstate(over="raise"):
        assert np.exp(mode(poisson, 10.0, 1).parameters["x"]) == pytest.approx(5000, rel=1e-3)
