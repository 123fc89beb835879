"""``P(label | class, level, voter)``: how an item's class and difficulty become a vote.

The label's logit is::

    (exp(log_skill) + worker_skill[w]) (clarity[d] + 0.3 log(K - 1)) closeness[z, l]
    + clarity[d] (confusion[z, l] + worker_confusion[z, l, w]) + worker_bias[l, w]

The crowd's `confusion` loses any part that is proportional to `closeness`, so that it adds no skill
and the crowd always beats chance. A worker's terms are added to the crowd's skill. If they
multiplied it, a fit would inflate that skill to escape their prior.

Voter 0 stands for everybody anonymous or unseen, and has no terms of her own. Arrays have the axes
class, level, label and voter, in that order.
"""

from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from skcrowd._model._design import Design
from skcrowd._model._optimize import Derivatives, Parameters
from skcrowd._utils import Array

# The share of a worker's skill that is left on a hard, a middling and an easy item.
CLARITY = np.array([0.1, 0.4, 1.0])
# Among K classes, the right label must outweigh K - 1 others, which takes a logit of log(K - 1).
# This times the prior's skill, exp(1.2), is about 1.
PER_RIVAL = 0.3
# With more classes, all items are easy and workers have no matrix of their own.
MAX_CLASSES_IN_FULL = 30
# Likelihoods this far below the greatest, in nats, are still positive in single precision.
LEAST_LOG = -60.0


def closeness(n_classes: int, is_ordinal: bool) -> Array:
    """Return how far each label counts as right for each class. Near grades partly do."""
    distance = np.abs(np.subtract.outer(np.arange(n_classes), np.arange(n_classes)))
    return 1 - distance / max(n_classes - 1, 1) if is_ordinal else 1.0 * (distance == 0)


class Emission:
    """The labels' probabilities under fixed parameters, with a matrix per voter."""

    def __init__(
        self, parameters: Parameters, closeness: Array, n_levels: int, dtype: type = np.float32
    ) -> None:
        self.parameters, self.dtype = parameters, dtype
        self.closeness, self.clarity = closeness, CLARITY[-n_levels:]
        self.unit = self.clarity + PER_RIVAL * np.log(max(len(closeness) - 1, 1))
        self.skill = np.exp(parameters["log_skill"].clip(max=5))
        self.confusion = self.without_skill(parameters["confusion"])

    def without_skill(self, matrix: Array) -> Array:
        """Take from a matrix of logits the part that more skill would add. It is a projection."""
        centred = self.closeness - self.closeness.mean(axis=1, keepdims=True)
        return matrix - np.vdot(matrix, centred) / max(np.vdot(centred, centred), 1e-9) * centred

    def log_rates(self, voters: Array | slice = slice(None)) -> Array:
        """Return ``log P(label | class, level, voter)``."""
        logits = self._logits(voters)
        logits -= logits.max(axis=2, keepdims=True)
        np.maximum(logits, LEAST_LOG, out=logits)
        logits -= np.log(np.exp(logits).sum(axis=2, keepdims=True))
        return logits

    def right_answers(self) -> Array:
        """Return ``P(label = class | class, level, voter)``."""
        return np.exp(np.einsum("zdzw->zdw", self._log_table))

    def log_likelihood(self, design: Design) -> Array:
        """Return ``log P(votes | class, level)``, with the items last."""
        by_item = design.matrix @ self._by_column
        return np.ascontiguousarray(by_item.T).reshape(len(self.closeness), len(self.clarity), -1)

    def counts(self, design: Design, states: Array) -> Parameters:
        """Return the expected sufficient statistics, from each item's count of each state."""
        by_item = np.ascontiguousarray(states.reshape(-1, len(design)).T)
        return {"by_column": design.matrix.T @ by_item}

    def derivatives(self, counts: Parameters) -> Derivatives:
        """Differentiate the log-likelihood by Fisher's identity. Its value is left at 0."""
        cells = np.ascontiguousarray(counts["by_column"].T).reshape(self._log_table.shape)
        rates = np.exp(self._log_table)
        expected = cells.sum(axis=2, keepdims=True) * rates
        closeness: Array = self.closeness.astype(self.dtype)

        def by_term(of_cells: Array, of_skill: Array, power: int) -> Parameters:
            of_matrix = np.einsum("zdlw,d->zlw", of_cells, self.clarity.astype(self.dtype) ** power)
            return {
                "log_skill": (self.skill * self.unit) ** power @ of_skill.sum(axis=1),
                "confusion": of_matrix.sum(axis=2),
                "worker_skill": self.unit**power @ of_skill,
                "worker_bias": of_cells.sum(axis=(0, 1)),
                "worker_confusion": of_matrix,
            }

        def information() -> Parameters:
            mean = np.einsum("zdlw,zl->zdw", rates, closeness)
            of_skill = np.einsum("zdlw,zl->dw", expected, closeness**2)
            of_skill -= (expected.sum(axis=2) * mean**2).sum(axis=0)
            return by_term(expected * (1 - rates), of_skill.clip(0), power=2)

        cells -= expected
        gradient = by_term(cells, np.einsum("zdlw,zl->dw", cells, closeness), power=1)
        gradient["confusion"] = self.without_skill(gradient["confusion"])
        return Derivatives(0.0, gradient, information)

    def _logits(self, voters: Array | slice) -> Array:
        terms = self.parameters
        matrix = self.confusion[..., None] + terms["worker_confusion"][..., voters]
        skill = np.outer(self.unit, self.skill + terms["worker_skill"][voters])
        cast = partial(np.array, dtype=self.dtype)
        logits = cast(self.clarity)[:, None, None] * cast(matrix)[:, None]
        logits += cast(skill)[:, None] * cast(self.closeness)[:, None, :, None]
        logits += cast(terms["worker_bias"][:, voters])
        return logits

    @cached_property
    def _log_table(self) -> Array:
        return self.log_rates()

    @cached_property
    def _by_column(self) -> Array:
        n_states = len(self.closeness) * len(self.clarity)
        return np.ascontiguousarray(self._log_table.reshape(n_states, -1).T)


class FactoredEmission(Emission):
    """The same for many classes, by products of small matrices in place of one for each voter.

    There is one level and no `worker_confusion`, and `worker_skill` bears on the diagonal alone.
    """

    def __init__(
        self, parameters: Parameters, closeness: Array, n_levels: int, dtype: type = np.float32
    ) -> None:
        super().__init__(parameters, closeness, n_levels, dtype)
        crowd = self.skill * self.unit * closeness + self.confusion
        self.crowd = (crowd - crowd.max(axis=1, keepdims=True)).clip(LEAST_LOG)
        self.own_skill = (self.unit * parameters["worker_skill"]).clip(LEAST_LOG, -LEAST_LOG)
        self.bias = np.exp(parameters["worker_bias"])
        self.errors = np.exp(self.crowd) * (1 - np.eye(len(crowd)))
        self.right = np.exp(self.crowd.diagonal()[:, None] + self.own_skill) * self.bias
        self.normaliser = self.right + self.errors @ self.bias

    def right_answers(self) -> Array:
        """Return ``P(label = class | class, level, voter)``."""
        return (self.right / self.normaliser)[:, None]

    def log_likelihood(self, design: Design) -> Array:
        """Return ``log P(votes | class, level)``, with the items last."""
        by_label, by_voter = self._margins(design)
        total = (by_label @ self.crowd.T - by_voter @ np.log(self.normaliser).T).T
        total += design.by_label(np.broadcast_to(self.own_skill, self.bias.shape))
        total += design.matrix @ self.parameters["worker_bias"].ravel()
        return total[:, None].astype(self.dtype, order="C")

    def counts(self, design: Design, states: Array) -> Parameters:
        """Return the expected sufficient statistics, from each item's count of each state."""
        (by_label, by_voter), classes = self._margins(design), states[:, 0]
        by_item = np.ascontiguousarray(classes.T)
        return {
            "cells": (by_label.T @ by_item).T,
            "seen": (by_voter.T @ by_item).T,
            "given": (design.matrix.T @ classes.sum(axis=0)).reshape(self.bias.shape),
            "right": design.by_column(classes).sum(axis=0),
        }

    def derivatives(self, counts: Parameters) -> Derivatives:
        """Differentiate the log-likelihood by Fisher's identity. Its value is left at 0."""
        share = counts["seen"] / self.normaliser
        right, errors = share * self.right, self.errors * (share @ self.bias.T)
        wrong_labels = self.bias * (self.errors.T @ share)
        of_cells = counts["cells"] - errors - np.diag(right.sum(axis=1))
        of_skill = counts["right"] - right.sum(axis=0)
        (learned,) = self.skill * self.unit
        gradient = {
            "log_skill": learned * np.vdot(of_cells, self.closeness),
            "confusion": self.without_skill(of_cells),
            "worker_skill": self.unit * of_skill,
            "worker_bias": counts["given"] - right - wrong_labels,
        }
        variance = right * (1 - self.right / self.normaliser)
        information = {
            "log_skill": learned**2 * variance.sum(),
            "confusion": errors + np.diag(variance.sum(axis=1)),
            "worker_skill": self.unit**2 * variance.sum(axis=0),
            "worker_bias": variance + wrong_labels,
        }
        return Derivatives(0.0, gradient, lambda: information)

    def _logits(self, voters: Array | slice) -> Array:
        own = np.eye(len(self.crowd))[..., None] * self.own_skill[voters]
        return (self.crowd[..., None] + own + self.parameters["worker_bias"][:, voters])[:, None]

    @staticmethod
    def _margins(design: Design) -> tuple[sp.csr_array, sp.csr_array]:
        """Return the votes by item and label, and by item and voter."""
        data, indptr = design.matrix.data, design.matrix.indptr
        return (
            sp.csr_array((data, design.label, indptr), (len(design), design.n_classes)),
            sp.csr_array((data, design.voter, indptr), (len(design), design.n_voters)),
        )


def emission_of(
    parameters: Parameters, closeness: Array, n_levels: int, dtype: type = np.float32
) -> Emission:
    """Return the probabilities that some parameters imply."""
    kind = Emission if "worker_confusion" in parameters else FactoredEmission
    return kind(parameters, closeness, n_levels, dtype)
