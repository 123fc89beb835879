"""Honest priors: score each row with a model that never saw its votes, then calibrate on votes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skcrowd._utils import Array, Matrix, softmax

N_FOLDS = 5
_CHUNK = 2**16  # rows hashed at a time, to bound the temporary copy


def fingerprint(X: Matrix) -> Array:
    """Hash each row's values, at single precision, alike for dense and sparse input."""
    multiplier = pd.util.hash_array(np.arange(1, X.shape[1] + 1)) | np.uint64(1)

    def bits(values: Array) -> Array:
        # Adding zero turns -0.0 into 0.0.
        return (values.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)

    def of_chunk(rows: Matrix) -> Array:
        if sp.issparse(rows):
            return (
                sp.csr_array((bits(rows.data), rows.indices, rows.indptr), rows.shape) @ multiplier
            )
        return bits(rows) @ multiplier

    with np.errstate(over="ignore"):
        return np.concatenate([of_chunk(X[i : i + _CHUNK]) for i in range(0, X.shape[0], _CHUNK)])


def deal_folds(fingerprints: Array, items: Array) -> Array:
    """Deal rows into equal folds by their hashes, so that row order does not matter.

    The copies of an item that resampling makes stay together: one in another fold would show the
    classifier the very votes that it is tested on. Distinct items with equal features have votes
    of their own, and are dealt apart.
    """
    keys = fingerprints + pd.factorize(items)[0].astype(np.uint64)
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    folds = np.empty(len(first), dtype=np.intp)
    folds[np.argsort(fingerprints[first], kind="stable")] = np.arange(len(first)) % N_FOLDS
    return folds[copy_of]


@dataclass(frozen=True)
class HeldOutScores:
    """The out-of-fold scores of training rows, to be recalled when those rows come back.

    A model's own score for a training row already reflects that row's votes, and combining the
    two would count them twice.
    """

    fingerprints: Array  # sorted and distinct
    scores: Array

    @classmethod
    def of(cls, fingerprints: Array, scores: Array) -> "HeldOutScores":
        """Store scores by row; identical rows share their mean."""
        distinct, which, count = np.unique(fingerprints, return_inverse=True, return_counts=True)
        total = np.zeros((len(distinct), *scores.shape[1:]))
        np.add.at(total, which, scores)
        return cls(distinct, (total.T / count).T)

    def recall(self, fingerprints: Array, scores: Array) -> Array:
        """Return `scores`, with those of known rows replaced."""
        position = pd.Index(self.fingerprints).get_indexer(fingerprints)
        scores = scores.copy()
        scores[position >= 0] = self.scores[position[position >= 0]]
        return scores


@dataclass(frozen=True)
class Calibration:
    """Class logits as a linear function of scores, ``scores @ slopes + intercepts``.

    The parameters are the slopes followed by the intercepts, under independent Gaussian priors.
    """

    parameters: Array
    prior_mean: Array
    prior_precision: Array
    covariance: Array

    @classmethod
    def prior(cls, mean: Array, deviation: Array) -> "Calibration":
        """Start at the prior."""
        return cls(mean, mean, deviation**-2.0, np.diag(deviation**2.0))

    def logits(self, scores: Array, parameters: Array | None = None) -> Array:
        """Map scores of shape (n_rows, n_classes, n_slopes) to logits."""
        parameters = self.parameters if parameters is None else parameters
        n_rows, n_classes, n_slopes = scores.shape
        flat = scores.reshape(n_rows * n_classes, n_slopes) @ parameters[:n_slopes]
        return flat.reshape(n_rows, n_classes) + parameters[n_slopes:]

    def step(self, scores: Array, log_likelihood: Array, weight: Array) -> "Calibration":
        """Take a Fisher-scoring step on ``sum_i log sum_z P(z | scores_i) P(votes_i | z)``."""

        def evaluate(parameters: Array) -> tuple[float, Array]:
            logits = self.logits(scores, parameters)
            prior, log_total = softmax(logits)
            posterior, log_joint = softmax(logits + log_likelihood)
            penalty = self.prior_precision @ (parameters - self.prior_mean) ** 2 / 2
            return weight @ (log_joint - log_total) - penalty, posterior - prior

        value, surprise = evaluate(self.parameters)
        by_row = np.hstack([np.einsum("nk,nkj->nj", surprise, scores), surprise])
        gradient = weight @ by_row - self.prior_precision * (self.parameters - self.prior_mean)
        covariance = np.linalg.inv((by_row.T * weight) @ by_row + np.diag(self.prior_precision))
        step = covariance @ gradient
        for _ in range(10):
            if evaluate(self.parameters + step)[0] >= value - 1e-9:
                break
            step /= 2
        return Calibration(
            self.parameters + step, self.prior_mean, self.prior_precision, covariance
        )
