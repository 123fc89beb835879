"""The model file: the arrays that predictions need, and nothing of how they were learned.

Every release reads every earlier version. docs/streaming.md defines the arrays.
"""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Self, cast
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from skcrowd._inference import class_logits
from skcrowd._utils import MAX_BITS, Array, Matrix, log_softmax
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.votes import Votes
from skcrowd.workers import Ballots, FullConfusion, Rates, Roster, rates_and_roster

FORMAT, VERSION = "skcrowd-model", 1


@dataclass(frozen=True)
class Predictor:
    """What predictions need of a model that was trained on hashed features and workers."""

    classes: Array
    coef: Array
    intercept: Array
    roster: Roster
    rates: Rates
    composed: bool = True  # whether the features' names were put into NFC

    @classmethod
    def of(cls, model: CrowdLogisticRegression) -> Self:
        """Take the arrays of a fitted estimator, with every worker's matrix laid out."""
        rates, roster = rates_and_roster(model.worker_model_)
        n_classes = len(model.classes_)
        voter, label = np.divmod(np.arange(len(roster) * n_classes), n_classes)
        columns = rates.confusion.columns(voter, label).reshape(-1, n_classes, n_classes)
        perception = np.eye(n_classes) if rates.perception is None else rates.perception
        rates = replace(
            rates, perception=perception, confusion=FullConfusion(columns.swapaxes(1, 2))
        )
        return cls(model.classes_, model.coef_, model.intercept_, roster, rates)

    def log_prior(self, X: Matrix) -> Array:
        """Return the log-probability of each class, from the features alone."""
        return log_softmax(class_logits(X @ self.coef.T + self.intercept))

    def posterior(self, log_prior: Array, votes: Votes) -> tuple[Array, Array]:
        """Return the probability of each class given the votes too, and their log-probability."""
        ballots = Ballots.of(
            votes, self.roster.voters(votes), len(self.roster), np.ones(votes.n_votes)
        )
        return self.rates.evidence(ballots).posterior(log_prior)


def write_model(model: Predictor, file: IO[bytes]) -> None:
    """Store a model."""
    arrays: dict[str, Any] = {
        "classes": model.classes.astype(str),
        "coef": model.coef,
        "intercept": model.intercept,
        "n_buckets": model.roster.n_buckets,
        "buckets": model.roster.ids.astype(np.int64),
        "state_prior": model.rates.state_prior,
        "perception": model.rates.perception,
        "confusion": cast(FullConfusion, model.rates.confusion).matrices,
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
    roster = Roster(int(arrays["n_buckets"]), ids=buckets)
    rates = Rates(
        arrays["state_prior"],
        arrays["perception"],
        FullConfusion(arrays["confusion"]),
        stated=np.full(len(buckets) + 1, np.nan),
    )
    classes = arrays["classes"].astype(object)
    composed = bool(arrays.get("composed", False))
    return Predictor(classes, arrays["coef"], arrays["intercept"], roster, rates, composed)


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
