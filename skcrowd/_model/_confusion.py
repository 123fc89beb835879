"""Confusion matrices as a sum of effects: the crowd's, and each worker's departures from it.

``logit[w, c, l] = baseline[c, l] + (skill + worker_skill[w]) [c = l] + bias[w, l]
+ interaction[w, c, l]``, and ``confusion[w, c] = softmax(logit[w, c])``

On an ordered scale, ``-(precision + worker_precision[w]) |c - l|`` is added. Voter 0 stands for
everybody anonymous or unseen, and has no effects of their own. Only the *columns* that have been
used, each a voter and a label, are ever laid out.
"""

from functools import cache

import numpy as np
import scipy.sparse as sp

from skcrowd._model._optimize import Derivatives, Parameters, total
from skcrowd._utils import LOG_FLOOR, Array, last_sum, softmax

# With more classes, workers have a skill and a bias, but no matrix of their own.
MAX_CLASSES_IN_FULL = 30


@cache
def distances(n_classes: int) -> Array:
    """Return ``|c - l|``."""
    return np.abs(np.subtract.outer(np.arange(n_classes), np.arange(n_classes)))


@cache
def diagonal_contrast(n_classes: int) -> Array:
    """Return the weights that take a matrix's mean off the diagonal from its mean on it."""
    return np.where(np.eye(n_classes), 1, -1 / max(n_classes - 1, 1)) / n_classes


def crowd_logits(effects: Parameters) -> Array:
    """Return the logits of voter 0. The baseline gives them a shape, and adds no skill."""
    crowd, distance = effects["baseline"], distances(len(effects["baseline"]))
    skill = np.exp(effects["log_skill"]) - np.vdot(crowd, diagonal_contrast(len(crowd)))
    return crowd + skill * (distance == 0) - effects["precision"] * distance


def crowd_derivatives(effects: Parameters, residual: Array, variance: Array) -> Derivatives:
    """Carry the gradient and the information of `crowd_logits` on to its effects."""
    distance, skill = distances(len(residual)), np.exp(effects["log_skill"])
    gradient = {
        "baseline": residual - np.trace(residual) * diagonal_contrast(len(residual)),
        "log_skill": skill * np.trace(residual),
        "precision": np.vdot(residual, -distance),
    }
    information = {
        "baseline": variance,
        "log_skill": skill**2 * np.trace(variance),
        "precision": np.vdot(variance, distance**2),
    }
    return Derivatives(0.0, gradient, information)


class FullConfusion:
    """A matrix per voter."""

    def __init__(self, effects: Parameters) -> None:
        distance = distances(len(effects["baseline"]))
        logits = crowd_logits(effects) + effects["bias"][:, None] + effects["interaction"]
        logits += np.multiply.outer(effects["worker_skill"], distance == 0)
        logits -= np.multiply.outer(effects["worker_precision"], distance)
        self.matrices = softmax(logits)[0] + np.exp(LOG_FLOOR / 4)

    def columns(self, voter: Array, label: Array) -> Array:
        """Return ``P(label | voter, class)``, with a row per column and an entry per class."""
        return self.matrices[voter, :, label]

    def derivatives(
        self, effects: Parameters, voter: Array, label: Array, counts: Array
    ) -> Derivatives:
        """Differentiate ``sum(counts * log(columns))``."""
        n_classes = self.matrices.shape[1]
        cell = ((voter * n_classes**2 + label)[:, None] + n_classes * np.arange(n_classes)).ravel()
        cells = np.bincount(cell, counts.ravel(), self.matrices.size).reshape(self.matrices.shape)
        expected = last_sum(cells) * self.matrices
        residual, variance = cells - expected, expected * (1 - self.matrices)
        distance = distances(n_classes)
        of_workers = Derivatives(
            0.0, self._totals(residual, -distance), self._totals(variance, distance**2)
        )
        return total(
            [of_workers, crowd_derivatives(effects, residual.sum(axis=0), variance.sum(axis=0))]
        )

    @staticmethod
    def _totals(cells: Array, distance: Array) -> Parameters:
        return {
            "worker_skill": np.einsum("wcc->w", cells),
            "worker_precision": cells.reshape(len(cells), -1) @ distance.ravel(),
            "bias": np.einsum("wcl->wl", cells),
            "interaction": cells,
        }


class FactoredConfusion:
    """The same without interactions, where products of small matrices stand in for large ones."""

    def __init__(self, effects: Parameters) -> None:
        self.bias = softmax(effects["bias"])[0]
        crowd = softmax(crowd_logits(effects))[0]
        self.errors = crowd * (1 - np.eye(len(crowd)))
        right = np.exp(effects["worker_skill"])[:, None] * crowd.diagonal() * self.bias
        self.normaliser = right + self.bias @ self.errors.T
        self.accuracy = right / self.normaliser

    def columns(self, voter: Array, label: Array) -> Array:
        """Return ``P(label | voter, class)``, with a row per column and an entry per class."""
        rates = np.ascontiguousarray(self.errors.T)[label]
        rates *= self.bias[voter, label, None]
        rates /= self.normaliser[voter]
        rates[np.arange(len(label)), label] = self.accuracy[voter, label]
        return rates

    def derivatives(
        self, effects: Parameters, voter: Array, label: Array, counts: Array
    ) -> Derivatives:
        """Differentiate ``sum(counts * log(columns))``."""
        n_voters, n_classes = self.bias.shape
        seen = sum_by(voter, counts, n_voters)
        given = np.zeros_like(seen)
        given[voter, label] = counts.sum(axis=1)

        right, share = seen * self.accuracy, seen / self.normaliser
        errors = self.errors * (share.T @ self.bias)
        wrong_labels = self.bias * (share @ self.errors)
        cells = sum_by(label, counts, n_classes).T - errors - np.diag(right.sum(axis=0))
        n_right = np.bincount(voter, counts[np.arange(len(label)), label], n_voters)
        gradient = {
            "worker_skill": n_right - right.sum(axis=1),
            "bias": given - right - wrong_labels,
        }
        variance = right * (1 - self.accuracy)
        information = {"worker_skill": variance.sum(axis=1), "bias": variance + wrong_labels}
        of_crowd = crowd_derivatives(effects, cells, errors + np.diag(variance.sum(axis=0)))
        return total([Derivatives(0.0, gradient, information), of_crowd])


Confusion = FullConfusion | FactoredConfusion


def confusion_of(effects: Parameters) -> Confusion:
    """Return the matrices that the effects describe."""
    return FullConfusion(effects) if "interaction" in effects else FactoredConfusion(effects)


def sum_by(group: Array, rows: Array, n_groups: int) -> Array:
    """Add up the rows of each group."""
    ends = np.arange(len(group) + 1)
    return sp.csc_array((np.ones(len(group)), group, ends), (n_groups, len(group))) @ rows
