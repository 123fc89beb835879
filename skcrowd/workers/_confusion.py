"""Estimate confusion matrices from expected counts: the M-step.

Counts have shape (n_voters, n_classes, n_classes). Voter 0 stands for all anonymous voters.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammaln

from skcrowd._utils import Array, last_sum, normalize

# Before votes can be compared, voters are taken to make this share of the errors that always
# giving the commonest label would make, with the weight of this many votes.
PRIOR_ERROR, PRIOR_VOTES = 0.4, 4.0
# Each row of the crowd's matrix leans toward one accuracy for all classes, by this many votes.
SYMMETRY_VOTES = 10.0
# A worker's own matrix takes over from its prior mean after about this many votes per cell.
TYPICAL_CONCENTRATION = 5.0
# A worker's liking for a label is shrunk toward the crowd's by this many votes.
TASTE_VOTES = 3.0
# Keeps the classic estimates off zero, where one vote could rule a class out for good.
SMOOTHING = 0.01


def one_coin(accuracy: Array | float, n_classes: int) -> Array:
    """Return confusion matrices with `accuracy` on the diagonal and errors spread evenly."""
    right = np.asarray(accuracy)[..., None, None]
    return np.where(np.eye(n_classes, dtype=bool), right, (1 - right) / max(n_classes - 1, 1))


def prior_accuracy(label_shares: Array) -> float:
    """Guess the accuracy from how often each label is given.

    A fixed guess would explain a rare label away as error, and lose the class.
    """
    return float(1 - PRIOR_ERROR * (1 - label_shares.max()))


def pooled_accuracy(counts: Array, prior: float) -> Array:
    """Return the share of right votes in each matrix of counts, under a weak prior."""
    right = np.trace(counts, axis1=-2, axis2=-1) + PRIOR_VOTES * prior
    return right / (counts.sum(axis=(-2, -1)) + PRIOR_VOTES)


def classic_confusion(kind: str, counts: Array, prior: float) -> Array:
    """Estimate one accuracy for all, one for each, or a free matrix for each voter."""
    n_classes, total = counts.shape[1], counts.sum(axis=0)
    if kind == "majority":
        # Above chance, or the minority would win.
        accuracy = max(float(pooled_accuracy(total, prior)), 1.01 / n_classes)
        return one_coin(np.full(len(counts), accuracy), n_classes)
    if kind == "one_coin":
        confusion, crowd = (one_coin(pooled_accuracy(n, prior), n_classes) for n in (counts, total))
    else:
        crowd = normalize(total + SMOOTHING * n_classes * one_coin(prior, n_classes))
        confusion = normalize(counts + SMOOTHING * n_classes * crowd)
    confusion[0] = crowd
    return confusion


@dataclass
class Hierarchy:
    """Workers drawn around the crowd, under priors whose strengths are learned.

    ``confusion[w, c] ~ Dirichlet(concentration * mean[w, c])``, where
    ``mean[w, c, l]`` is proportional to ``crowd[c, l] exp(traits[w] . shapes[c, l]) taste[w, l]``
    and the traits are Gaussian around zero.
    """

    n_classes: int
    ordinal: bool
    shapes: Array = field(init=False)  # (n_traits, n_classes, n_classes)
    traits: Array = field(init=False)  # (n_workers, n_traits)
    trait_variance: Array = field(init=False)
    offset: Array = field(init=False)  # (n_classes, n_classes)
    concentration: float = field(init=False)

    def __post_init__(self) -> None:
        # Every worker has a skill. On an ordered scale a worker also has a precision, which makes
        # near misses likelier than far ones.
        n_classes, n_traits, grade = self.n_classes, 1 + self.ordinal, np.arange(self.n_classes)
        self.shapes = np.stack([np.eye(n_classes), -((grade - grade[:, None]) ** 2) / 2])[:n_traits]
        self.traits = np.zeros((0, n_traits))
        self.trait_variance, self.offset = np.ones(n_traits), np.ones((n_classes, n_classes))
        self.concentration = TYPICAL_CONCENTRATION * n_classes

    def step(self, counts: Array, prior: float, pull: float) -> Array:
        """Move every level one step toward its optimum, and return the confusion matrices.

        The crowd's mean is drawn toward the accuracy `prior` with `pull` times the data's weight.
        """
        named, seen = counts[1:], last_sum(counts[1:])
        if new := len(named) - len(self.traits):
            self.traits = np.pad(self.traits, ((0, new), (0, 0)))

        # One worker's votes share that worker's quirks, so they say less and less about the mean.
        worth = ((self.concentration + 1) / (self.concentration + seen)).clip(max=1)
        effective = worth * named
        pooled = counts[0] + effective.sum(axis=0)
        crowd = crowd_mean(pooled + pull * last_sum(pooled) * one_coin(prior, len(pooled)), prior)
        if self.ordinal:
            crowd = ordered(crowd, last_sum(pooled) + 1)
        if not len(named):
            return crowd[None]

        mean = normalize(crowd * self.offset * np.exp(np.tensordot(self.traits, self.shapes, 1)))
        for j in range(len(self.shapes)):
            mean = self._step_trait(j, mean, effective)
        mean = with_taste(mean, effective)
        # Tilting rows in log space shifts their average; the offset brings it back to the crowd's.
        average = np.einsum("wcl->cl", last_sum(effective) * mean) + SYMMETRY_VOTES * normalize(
            crowd * self.offset
        )
        self.offset = normalize(self.offset * crowd / normalize(average))
        self.concentration = next_concentration(named, mean, self.concentration)
        return np.concatenate([crowd[None], normalize(named + self.concentration * mean)])

    def _step_trait(self, j: int, mean: Array, counts: Array) -> Array:
        shape, seen = self.shapes[j], last_sum(counts)
        centred = shape - last_sum(mean * shape)
        gradient = np.einsum("wcl,wcl->w", counts, centred)
        information = np.einsum("wcl,wcl->w", seen * mean, centred**2)
        step, self.trait_variance[j] = random_effect_step(
            self.traits[:, j], gradient, information, self.trait_variance[j]
        )
        self.traits[:, j] += step
        return normalize(mean * np.exp(step[:, None, None] * shape))


def with_taste(mean: Array, counts: Array) -> Array:
    """Tilt each worker's matrix toward the labels that they give more often than it predicts."""
    expected = np.einsum("wcl->wl", last_sum(counts) * mean)
    taste = (np.einsum("wcl->wl", counts) + TASTE_VOTES) / (expected + TASTE_VOTES)
    return normalize(mean * taste[:, None])


def ordered(confusion: Array, seen: Array) -> Array:
    """Fit ``confusion[c, l]`` proportional to ``closeness[|c - l|] * liking[l]``, by scaling."""
    grade = np.arange(len(confusion))
    distance = np.abs(grade - grade[:, None]).ravel()
    counts, fit = seen * confusion, normalize(np.ones_like(confusion))
    for _ in range(10):
        ratio = np.bincount(distance, counts.ravel()) / np.bincount(distance, (seen * fit).ravel())
        fit = normalize(fit * ratio[distance].reshape(fit.shape))
        fit = normalize(fit * counts.sum(axis=0) / (seen * fit).sum(axis=0))
    return fit


def crowd_mean(counts: Array, prior: float) -> Array:
    """Estimate the crowd's confusion matrix, shrunk toward a single accuracy."""
    return normalize(
        counts + SYMMETRY_VOTES * one_coin(pooled_accuracy(counts, prior), len(counts))
    )


def random_effect_step(
    effect: Array, gradient: Array, information: Array, variance: float
) -> tuple[Array, float]:
    """Return a Newton step for effects drawn from ``N(0, variance)``, and a new variance.

    The variance is MacKay's evidence update, ``sum(effect**2)`` over the number of effects that
    the data determine, with one imaginary effect of size one.
    """
    precision = information + 1 / variance
    step = ((gradient - effect / variance) / precision).clip(-1, 1)
    return step, float((np.sum((effect + step) ** 2) + 1) / (np.sum(information / precision) + 1))


def next_concentration(counts: Array, mean: Array, current: float) -> float:
    """Climb the Dirichlet-multinomial evidence, under a log-normal prior, by one bounded step."""
    width = 0.35
    seen, typical = last_sum(counts), TYPICAL_CONCENTRATION * counts.shape[1]

    def log_posterior(strength: float) -> float:
        cells = gammaln(counts + strength * mean) - gammaln(strength * mean)
        rows = gammaln(strength) - gammaln(strength + seen)
        return cells.sum() + rows.sum() - np.log(strength / typical) ** 2 / 2

    below, here, above = (log_posterior(current * np.exp(h)) for h in (-width, 0, width))
    curvature = max(2 * here - below - above, 1e-9)
    return current * np.exp(width * np.clip((above - below) / (2 * curvature), -1, 1))
