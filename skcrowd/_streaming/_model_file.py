"""The model file: the arrays that predictions need, and nothing of how they were learned.

Every release reads every earlier version. docs/streaming.md defines the arrays.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from skcrowd._machine import class_logits
from skcrowd._model import Design, Lean, WorkerEncoder, class_softmax
from skcrowd._utils import LOG_FLOOR, MAX_BITS, Array, Matrix, log_softmax, softmax
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.votes import MISSING, Votes
from skcrowd.workers import model_of

FORMAT, VERSION = "skcrowd-model", 1


@dataclass(frozen=True)
class Predictor:
    """What predictions need of a model that was trained on hashed features and workers."""

    classes: Array
    coef: Array
    intercept: Array
    encoder: WorkerEncoder
    state_prior: Array  # P(state | true class)
    perception: Array  # P(perceived class | state)
    confusion: Array  # P(label | voter, perceived class)
    composed: bool = True  # whether the features' names were put into NFC

    @classmethod
    def of(cls, model: CrowdLogisticRegression) -> Self:
        """Take the arrays of a fitted estimator, with every worker's matrix laid out."""
        latent, n_classes = model_of(model.worker_model_), len(model.classes_)
        emission, encoder = latent.emission, latent.annotators.encoder
        alone = emission.lean(MISSING, class_softmax(latent.typical.looks))

        def matrix(lean: Lean) -> Array:
            return (1 - lean.rate) * np.eye(n_classes) + lean.rate * lean.looks.T

        state_prior = matrix(latent.typical.appearance)[:, None] * emission.difficulty
        columns = emission.labels(*np.divmod(np.arange(len(encoder) * n_classes), n_classes))
        return cls(
            model.classes_,
            model.coef_,
            model.intercept_,
            encoder,
            state_prior.reshape(n_classes, -1),
            matrix(alone).reshape(-1, n_classes),
            columns.reshape(n_classes, -1, n_classes).swapaxes(0, 1),
        )

    @property
    def crowd_confusion(self) -> Array:
        """An unseen worker's ``P(label | true class)``."""
        return self.state_prior @ self.perception @ self.confusion[0]

    def log_prior(self, X: Matrix) -> Array:
        """Return the log-probability of each class, from the features alone."""
        return log_softmax(class_logits(X @ self.coef.T + self.intercept))

    def posterior(self, log_prior: Array, votes: Votes) -> tuple[Array, Array]:
        """Return the probability of each class given the votes too, and their log-probability."""
        design = Design.of(votes, self.encoder, np.zeros(len(self.encoder), bool), scored=False)
        rates = self.confusion[design.columns.voter, :, design.columns.label] @ self.perception.T
        states, log_scale = softmax(design.matrix @ np.log(rates))
        log_joint = np.log(states.clip(np.exp(LOG_FLOOR / 4)) @ self.state_prior.T) + log_prior
        gold = design.gold[:, None]
        log_joint[(gold != MISSING) & (gold != np.arange(len(self.classes)))] = -np.inf
        proba, log_marginal = softmax(log_joint)
        return proba, log_marginal + log_scale


def write_model(model: Predictor, file: IO[bytes]) -> None:
    """Store a model."""
    arrays: dict[str, Any] = {
        "classes": model.classes.astype(str),
        "coef": model.coef,
        "intercept": model.intercept,
        "n_buckets": model.encoder.n_buckets,
        "buckets": model.encoder.ids.astype(np.int64),
        "state_prior": model.state_prior,
        "perception": model.perception,
        "confusion": model.confusion,
        "composed": model.composed,
    }
    np.savez_compressed(file, format=FORMAT, version=VERSION, **arrays)


def read_model(path: Path) -> Predictor:
    """Return a model that predicts exactly as the stored one did."""
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as stored:
            if str(stored["format"]) != FORMAT:
                raise ValueError(f"its format is {str(stored['format'])!r}")
            if (version := int(stored["version"])) == VERSION:
                return _rebuild(dict(stored))
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error) as error:
        raise ValueError(
            f"{path} is damaged or is not a model ({error}); "
            "expected a file written by 'skcrowd train --save'."
        ) from error
    raise ValueError(
        f"{path} has model format version {version}, and this skcrowd reads version {VERSION}. "
        "Upgrade skcrowd to use it."
    )


def _rebuild(arrays: dict[str, Array]) -> Predictor:
    _check(arrays)
    buckets = arrays["buckets"]
    encoder = WorkerEncoder(int(arrays["n_buckets"]), buckets, np.full(len(buckets) + 1, MISSING))
    return Predictor(
        arrays["classes"].astype(object),
        arrays["coef"],
        arrays["intercept"],
        encoder,
        arrays["state_prior"],
        arrays["perception"],
        arrays["confusion"],
        composed=bool(arrays.get("composed", False)),
    )


def _check(arrays: dict[str, Array]) -> None:
    """Insist that the arrays fit together."""
    n_classes, n_states = len(arrays["classes"]), len(arrays["perception"])
    n_logits = 1 if n_classes == 2 else n_classes
    shapes: dict[str, list[tuple[int, ...]]] = {
        "coef": [(n_logits, 2**bits) for bits in range(1, MAX_BITS + 1)],
        "intercept": [(n_logits,)],
        "state_prior": [(n_classes, n_states)],
        "perception": [(n_states, n_classes)],
        "confusion": [(len(np.unique(arrays["buckets"])) + 1, n_classes, n_classes)],
    }
    if int(arrays["n_buckets"]) < 1:
        raise ValueError("it has no buckets for workers")
    for name, allowed in shapes.items():
        if arrays[name].shape not in allowed or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} has the wrong shape, or a value that is not finite")
