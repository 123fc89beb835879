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
from scipy.special import log_softmax, logsumexp

from skcrowd._machine import class_logits
from skcrowd._model import LatentClassModel, Recalibration, Voters, WorkerEncoder, go_online
from skcrowd._utils import LOG_FLOOR, MAX_BITS, Array, Matrix, last_sum, softmax
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.votes import MISSING, Votes
from skcrowd.workers import WorkerModel, build_model, model_of

FORMAT, VERSION = "skcrowd-model", 2
# The recalibration's weights are stored under this prefix.
TRUTH = "truth_"


@dataclass(frozen=True)
class Tables:
    """The workers of a file of version 1."""

    voters: Voters
    state_prior: Array  # P(state | true class)
    perception: Array  # P(perceived class | state)
    confusion: Array  # P(label | voter, perceived class)

    def posterior(self, log_prior: Array, votes: Votes) -> tuple[Array, Array]:
        """Return the probability of each class given the votes too, and their log-probability."""
        voter = self.voters.encoder.voters(votes)
        by_state = np.zeros((len(votes), len(self.perception)))
        rates = self.confusion[voter, :, votes.label_codes] @ self.perception.T
        np.add.at(by_state, votes.rows, np.log(rates))
        states, log_scale = softmax(by_state), logsumexp(by_state, axis=1)
        log_joint = np.log(states.clip(np.exp(LOG_FLOOR / 4)) @ self.state_prior.T) + log_prior
        gold = votes.gold_codes
        log_joint[(gold != MISSING) & (gold != np.arange(len(votes.classes)))] = -np.inf
        return softmax(log_joint), logsumexp(log_joint, axis=1) + log_scale


@dataclass(frozen=True)
class Predictor:
    """What predictions need of a model that was trained on hashed features and workers."""

    classes: Array
    coef: Array
    intercept: Array
    workers: LatentClassModel | Tables
    crowd_confusion: Array  # an unseen worker's P(label | true class)
    composed: bool = True  # whether the features' names were put into NFC

    @classmethod
    def of(cls, model: CrowdLogisticRegression) -> Self:
        """Take the arrays of an estimator that has learned online."""
        workers = model.worker_model_
        return cls(
            model.classes_,
            model.coef_,
            model.intercept_,
            model_of(workers),
            workers.crowd_confusion_,
        )

    def log_prior(self, X: Matrix) -> Array:
        """Return the log-probability of each class, from the features alone."""
        return log_softmax(class_logits(X @ self.coef.T + self.intercept), axis=1)

    def posterior(self, log_prior: Array, votes: Votes) -> tuple[Array, Array]:
        """Return the probability of each class given the votes too, and their log-probability."""
        if isinstance(self.workers, Tables):
            return self.workers.posterior(log_prior, votes)
        posterior = self.workers.posterior(
            votes, log_prior - last_sum(log_prior) / len(self.classes)
        )
        proba = np.where(votes.labelled[:, None], posterior.proba, np.exp(log_prior))
        return proba, posterior.log_marginal()


def write_model(model: Predictor, file: IO[bytes]) -> None:
    """Store a model that has just been trained."""
    latent = model.workers
    assert isinstance(latent, LatentClassModel)
    arrays: dict[str, Any] = {
        "classes": model.classes.astype(str),
        "coef": model.coef,
        "intercept": model.intercept,
        "n_buckets": latent.voters.encoder.n_buckets,
        "buckets": latent.voters.encoder.ids.astype(np.int64),
        "crowd_confusion": model.crowd_confusion,
        "shared_error": latent.structure.shared_error,
        "composed": model.composed,
    }
    arrays |= {name: latent.parameters[name] for name in _learned(latent)}
    arrays |= {TRUTH + name: weights for name, weights in latent.recalibration.weights.items()}
    np.savez_compressed(file, format=FORMAT, version=VERSION, **arrays)


def read_model(path: Path) -> Predictor:
    """Return a model that predicts exactly as the stored one did."""
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as stored:
            if str(stored["format"]) != FORMAT:
                raise ValueError(f"its format is {str(stored['format'])!r}")
            if (version := int(stored["version"])) in (1, VERSION):
                return _rebuild(dict(stored), version)
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error) as error:
        raise ValueError(
            f"{path} is damaged or is not a model ({error}); "
            "expected a file written by 'skcrowd train --save'."
        ) from error
    raise ValueError(
        f"{path} has model format version {version}, and this skcrowd reads up to {VERSION}. "
        "Upgrade skcrowd to use it."
    )


def _learned(latent: LatentClassModel) -> list[str]:
    """Name the parameters that a stream learns. The classifier stands in for the others."""
    return [name for name in latent.parameters if name not in ("intercept", "slope")]


def _rebuild(arrays: dict[str, Array], version: int) -> Predictor:
    classes, buckets = arrays["classes"].astype(object), arrays["buckets"]
    n_logits = 1 if len(classes) == 2 else len(classes)
    coef = _checked(arrays, "coef", *[(n_logits, 2**bits) for bits in range(1, MAX_BITS + 1)])
    if int(arrays["n_buckets"]) < 1 or len(np.unique(buckets)) < len(buckets):
        raise ValueError("it has no buckets for workers, or has one twice")
    groups = np.full(len(buckets) + 1, MISSING)
    voters = Voters(WorkerEncoder(int(arrays["n_buckets"]), buckets, groups))
    workers, crowd = (_tables if version == 1 else _latent)(arrays, len(classes), voters)
    intercept, composed = _checked(arrays, "intercept", (n_logits,)), arrays.get("composed", False)
    return Predictor(classes, coef, intercept, workers, crowd, bool(composed))


def _tables(arrays: dict[str, Array], n_classes: int, voters: Voters) -> tuple[Any, Array]:
    n_states = len(arrays["perception"])
    state_prior = _checked(arrays, "state_prior", (n_classes, n_states))
    perception = _checked(arrays, "perception", (n_states, n_classes))
    confusion = _checked(arrays, "confusion", (len(voters), n_classes, n_classes))
    crowd = state_prior @ perception @ confusion[0]
    return Tables(voters, state_prior, perception, confusion), crowd


def _latent(arrays: dict[str, Array], n_classes: int, voters: Voters) -> tuple[Any, Array]:
    settings = WorkerModel(shared_error=float(_checked(arrays, "shared_error", ())))
    latent = build_model(settings, np.full(n_classes, 1 / n_classes))
    go_online(latent)
    latent.voters = voters
    shapes = {name: prior.mean.shape for name, prior in latent.priors().items()}
    stored = {name: _checked(arrays, name, shapes[name]) for name in _learned(latent)}
    latent.set_parameters(latent.parameters | stored)
    if TRUTH + "votes" in arrays:
        n_voters = min(arrays[TRUTH + "votes"].shape[-1], len(voters))  # later ones have no weight
        shapes = {"intercept": (n_classes,), "machine": (), "evidence": ()}
        shapes["votes"] = n_classes, n_voters
        weights = {name: _checked(arrays, TRUTH + name, shape) for name, shape in shapes.items()}
        latent.recalibration = Recalibration(weights)
    return latent, _checked(arrays, "crowd_confusion", (n_classes, n_classes))


def _checked(arrays: dict[str, Array], name: str, *shapes: tuple[int, ...]) -> Array:
    if arrays[name].shape not in shapes or not np.isfinite(arrays[name]).all():
        raise ValueError(f"{name} has the wrong shape, or a value that is not finite")
    return arrays[name]
