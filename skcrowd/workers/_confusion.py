"""Confusion matrices as a sum of effects: the crowd's, and each worker's departures from it.

``confusion[w, c] = softmax(crowd[c] + (skill + worker_skill[w]) [c = l] + bias[w] + quirk[w, c])``

On an ordered scale, ``-(precision + worker_precision[w]) |c - l|`` is added. Voter 0 stands for
everybody anonymous or unseen, and has no effects of their own. Only the *columns* that have been
used, each a voter and a label, are ever laid out.
"""

from functools import cache

import numpy as np
import scipy.sparse as sp

from skcrowd._parameters import Normal, Parameters, Slope, contrasts, total
from skcrowd._utils import LOG_FLOOR, Array, last_sum, softmax

# With more classes, workers have a skill and a bias, but no matrix of their own.
MAX_CLASSES_IN_FULL = 30

# Priors, in log-odds. The crowd is right about 14 times in 15 on an easy item, and likes common
# labels. Its skill is log-normal, so it beats chance, which rules out swapping the classes.
SKILL, LOG_SKILL_DEVIATION = 2.5, 0.55
LIKING_FOR_COMMON_LABELS = 0.1
# The deviation of each effect, by kind of model.
DEVIATIONS = {
    "majority": {},
    "one_coin": {"worker_skill": 2.0},
    "dawid_skene": {"crowd": 2.0, "worker_skill": 2.0, "bias": 2.0, "quirk": 2.0},
    "nominal": {"crowd": 0.3, "worker_skill": 0.7, "bias": 0.4, "quirk": 0.3},
    "ordinal": {"crowd": 0.3, "worker_skill": 0.8, "bias": 0.4, "quirk": 0.2}
    | {"precision": 1.0, "worker_precision": 0.4},
}


def effect_priors(
    deviations: dict[str, float], n_voters: int, label_shares: Array
) -> dict[str, Normal]:
    """Return the prior of each effect. Those missing from `deviations` are zero."""
    n_classes, named = len(label_shares), np.arange(n_voters) > 0
    liking = LIKING_FOR_COMMON_LABELS * np.log(label_shares) * ("crowd" in deviations)
    priors = {"crowd": contrasts(np.tile(liking, (n_classes, 1)), deviations.get("crowd", 0))}
    priors["precision"] = Normal(0, deviations.get("precision", 0))
    priors["log_skill"] = Normal(np.log(SKILL + np.log(max(n_classes - 1, 1))), LOG_SKILL_DEVIATION)
    shapes = {"worker_skill": (), "bias": (n_classes,)}
    if n_classes <= MAX_CLASSES_IN_FULL:
        shapes |= {"quirk": (n_classes, n_classes), "worker_precision": ()}
    for name, shape in shapes.items():
        priors[name] = Normal(0, deviations.get(name, 0) * np.multiply.outer(named, np.ones(shape)))
    return priors


@cache
def distances(n_classes: int) -> Array:
    """Return ``|c - l|``."""
    return np.abs(np.subtract.outer(np.arange(n_classes), np.arange(n_classes)))


@cache
def diagonal_contrast(n_classes: int) -> Array:
    """Return the weights that take a matrix's mean off the diagonal from its mean on it."""
    return np.where(np.eye(n_classes), 1, -1 / max(n_classes - 1, 1)) / n_classes


def crowd_logits(effects: Parameters) -> Array:
    """Return the logits of voter 0. The crowd's matrix gives them a shape, and adds no skill."""
    crowd, distance = effects["crowd"], distances(len(effects["crowd"]))
    skill = np.exp(effects["log_skill"]) - np.vdot(crowd, diagonal_contrast(len(crowd)))
    return crowd + skill * (distance == 0) - effects["precision"] * distance


def crowd_slope(effects: Parameters, surprise: Array, variance: Array) -> Slope:
    """Carry the gradient and the information of `crowd_logits` on to its effects."""
    distance, skill = distances(len(surprise)), np.exp(effects["log_skill"])
    gradient = {
        "crowd": surprise - np.trace(surprise) * diagonal_contrast(len(surprise)),
        "log_skill": skill * np.trace(surprise),
        "precision": np.vdot(surprise, -distance),
    }
    information = {
        "crowd": variance,
        "log_skill": skill**2 * np.trace(variance),
        "precision": np.vdot(variance, distance**2),
    }
    return Slope(0.0, gradient, information)


class FullConfusion:
    """A matrix per voter."""

    def __init__(self, matrices: Array) -> None:
        self.matrices = matrices

    @classmethod
    def of(cls, effects: Parameters) -> "FullConfusion":
        """Add the effects up."""
        distance = distances(len(effects["crowd"]))
        logits = crowd_logits(effects) + effects["bias"][:, None] + effects["quirk"]
        logits += np.multiply.outer(effects["worker_skill"], distance == 0)
        logits -= np.multiply.outer(effects["worker_precision"], distance)
        return cls(softmax(logits)[0] + np.exp(LOG_FLOOR / 4))

    def columns(self, voter: Array, label: Array) -> Array:
        """Return ``P(label | voter, class)``, with a row per column and an entry per class."""
        return self.matrices[voter, :, label]

    def slope(self, effects: Parameters, voter: Array, label: Array, counts: Array) -> Slope:
        """Differentiate ``sum(counts * log(columns))``."""
        cells = np.zeros_like(self.matrices)
        cells[voter, :, label] = counts
        expected = last_sum(cells) * self.matrices
        surprise, variance = cells - expected, expected * (1 - self.matrices)
        distance = distances(cells.shape[1])
        of_workers = Slope(
            0.0, self._totals(surprise, -distance), self._totals(variance, distance**2)
        )
        return total([of_workers, crowd_slope(effects, surprise.sum(axis=0), variance.sum(axis=0))])

    @staticmethod
    def _totals(cells: Array, distance: Array) -> Parameters:
        return {
            "worker_skill": np.einsum("wcc->w", cells),
            "worker_precision": cells.reshape(len(cells), -1) @ distance.ravel(),
            "bias": np.einsum("wcl->wl", cells),
            "quirk": cells,
        }


class FactoredConfusion:
    """The same without quirks, where products of small matrices stand in for a matrix per voter."""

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

    def slope(self, effects: Parameters, voter: Array, label: Array, counts: Array) -> Slope:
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
        of_crowd = crowd_slope(effects, cells, errors + np.diag(variance.sum(axis=0)))
        return total([Slope(0.0, gradient, information), of_crowd])


Confusion = FullConfusion | FactoredConfusion


def confusion_of(effects: Parameters) -> Confusion:
    """Return the matrices that the effects describe."""
    return FullConfusion.of(effects) if "quirk" in effects else FactoredConfusion(effects)


def sum_by(group: Array, rows: Array, n_groups: int) -> Array:
    """Add up the rows of each group."""
    ends = np.arange(len(group) + 1)
    return sp.csc_array((np.ones(len(group)), group, ends), (n_groups, len(group))) @ rows
