"""Mineiro's online procedure, in minibatches.

For each example: take the classifier's output as the prior, join it with the votes, step the
classifier toward that posterior, and update the workers.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from skcrowd._machine import Solution, class_logits
from skcrowd._model import Sample, Window, go_online, online_step
from skcrowd._utils import Array, Matrix, last_sum, normalize, softmax
from skcrowd.linear_model._joint import JointModel
from skcrowd.votes import MISSING, Votes

# Rows per update of the workers and per step of the classifier, as (share of the rows seen so
# far, fewest, most). Early on, small batches learn quickly; later, large ones run quickly.
CHUNK, BATCH = (0.25, 64, 16384), (0.01, 16, 1024)
# The recalibration is fitted to the latest rows with a gold label, up to this many labels in all.
CHECKED_LABELS = 5000


@dataclass(frozen=True)
class Schedule:
    """The step size and the penalty."""

    learning_rate: float
    initial_t: float
    power_t: float
    C: float
    fit_intercept: bool

    def rate(self, n_seen: float) -> float:
        """Return ``learning_rate * (1 + t / initial_t) ** -power_t``."""
        return self.learning_rate * (1 + n_seen / self.initial_t) ** -self.power_t


def online_pass(
    model: JointModel, X: Matrix, votes: Votes, weight: Array, schedule: Schedule
) -> Array:
    """Learn from each labelled row once.

    Returns totals measured on each row before it was learned from: the log-likelihood of the
    votes, their number, the classifier's cross-entropy to the posterior, and the number of rows.
    """
    if not (used := votes.labelled & (weight > 0)).all():
        X, votes, weight = X[used], votes[used], weight[used]
    if model.squared_gradients is None:
        model.squared_gradients = np.zeros((X.shape[1] + 1, model.solution.intercept.size))
    latent = model.latent
    if latent.machine is not None:
        go_online(latent)
    latent.enrol(votes)
    everything = latent.voters.design(votes)

    totals, start = np.zeros(4), 0
    while start < len(weight):
        rows, before = slice(start, start + _size(CHUNK, model.n_seen)), model.n_seen
        design = everything[rows]
        log_likelihood = latent.teaching(design)
        log_prior = _descend(model, X[rows], log_likelihood, weight[rows], schedule)
        scores = log_prior - last_sum(log_prior) / log_prior.shape[1]
        if len(checked := np.flatnonzero((design.trusted != MISSING) & (design.n_votes > 0))):
            _keep_checked(model, votes[start + checked], scores[checked])
        # What was learned under a younger, worse model fades.
        sample, memory = Sample(design, weight[rows], scores.T), np.sqrt(before / model.n_seen)
        log_marginal = online_step(latent, sample, model.checked, memory)
        n_labels = weight[rows] @ (design.n_votes + (votes.gold_codes[rows, 0] != MISSING))
        cross_entropy = -float(np.vdot(softmax(log_prior + log_likelihood), log_prior))
        totals += log_marginal, n_labels, cross_entropy, len(design)
        start = rows.stop
    return totals


def _keep_checked(model: JointModel, votes: Votes, scores: Array) -> None:
    """Add rows to those that the recalibration is fitted to. Each counts as a new item."""
    new = Window(replace(votes, items=int(model.n_seen) - np.arange(len(votes))[::-1]), scores)
    model.checked = (new if model.checked is None else model.checked.joined(new)).latest(
        CHECKED_LABELS
    )


def _descend(
    model: JointModel, X: Matrix, log_likelihood: Array, weight: Array, schedule: Schedule
) -> Array:
    """Take AdaGrad steps on the cross-entropy; return each row's log-prior from before its step."""
    assert model.squared_gradients is not None
    X, columns, unit = _active_columns(X, schedule.fit_intercept)
    all_weights = model.solution.coef[:, 0].astype(float, copy=False)
    weights = np.vstack([all_weights[columns], model.solution.intercept])
    with_intercept = np.append(columns, -1)
    squared = model.squared_gradients[with_intercept]
    penalised = np.append(np.ones(len(columns)), 0)[:, None] / schedule.C
    n_logits, class_weight = weights.shape[1], model.class_weight.clip(1e-12)
    # Broadcasting along a short last axis is several times slower than whole arrays.
    unit, penalised = np.repeat(unit, n_logits, axis=1), np.repeat(penalised, n_logits, axis=1)
    step = np.empty_like(weights)

    likelihood = softmax(log_likelihood)
    prior, start = np.empty_like(likelihood), 0
    while start < len(weight):
        rows = slice(start, start + _size(BATCH, model.n_seen))
        batch = X[rows]
        proba = softmax(class_logits(batch @ weights))
        prior[rows] = proba / class_weight + 1e-300
        target = normalize(prior[rows] * likelihood[rows]) * model.class_weight
        residual = (proba * last_sum(target) - target) * weight[rows, None]
        gradient = batch.T @ residual[:, -n_logits:]
        model.n_seen += batch.shape[0]
        squared += np.square(gradient, out=step)
        np.sqrt(np.add(squared, 1e-12, out=step), out=step)
        np.divide(unit, step, out=step)
        step *= schedule.rate(model.n_seen)
        weights -= np.multiply(step, gradient, out=gradient)
        # The batch's share of the penalty, taken implicitly so that it can never overshoot.
        step *= penalised
        step *= batch.shape[0] / model.n_seen
        weights /= np.add(step, 1, out=step)
        start = rows.stop

    all_weights[columns], model.squared_gradients[with_intercept] = weights[:-1], squared
    model.solution = Solution(all_weights[:, None], weights[-1:])
    return np.log(normalize(prior))


def _active_columns(X: Matrix, fit_intercept: bool) -> tuple[Matrix, Array, Array]:
    """Keep the columns in use and append the intercept's.

    Also returns the step per column that moves a typical row's logit by about one, whatever the
    scale and the number of features (Ross, Mineiro and Langford, 2013).
    """
    constant = np.full((X.shape[0], 1), float(fit_intercept))
    if sp.issparse(X):
        largest = np.zeros(X.shape[1])
        np.maximum.at(largest, X.indices, np.abs(X.data, dtype=float))
        columns = np.flatnonzero(largest > 0)
        X = X[:, columns]
        size = np.sum((X.data / largest[columns][X.indices]) ** 2)
        X = sp.hstack([X, sp.csr_array(constant)], format="csr")
    else:
        largest = np.abs(X).max(axis=0)
        columns = np.flatnonzero(largest)
        size = np.sum((X[:, columns] / largest[columns]) ** 2)
        X = np.hstack([X[:, columns], constant])
    unit = 1 / (np.append(largest[columns], 1) * np.sqrt(size / X.shape[0] + 1))
    return X, columns, unit[:, None]


def _size(rule: tuple[float, int, int], n_seen: float) -> int:
    share, fewest, most = rule
    return min(max(int(share * n_seen), fewest), most)
