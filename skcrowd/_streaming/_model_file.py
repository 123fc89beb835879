"""The model file: the arrays that predictions need, and nothing of how they were learned.

Every release reads every earlier version. docs/streaming.md defines the arrays.
"""

import zlib
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from skcrowd._streaming._hashing import MAX_BITS
from skcrowd._utils import Array
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.linear_model._joint import JointModel
from skcrowd.linear_model._solver import Solution
from skcrowd.votes._container import UNNAMED
from skcrowd.workers import WorkerModel

FORMAT, VERSION = "skcrowd-model", 1


def write_model(model: CrowdLogisticRegression, file: IO[bytes]) -> None:
    """Store a model that was trained on hashed features and hashed workers."""
    workers = model.worker_model_
    assert workers.n_buckets is not None
    np.savez_compressed(
        file,
        format=FORMAT,
        version=VERSION,
        classes=model.classes_.astype(str),
        coef=model.coef_,
        intercept=model.intercept_,
        n_buckets=workers.n_buckets,
        buckets=workers.workers_.astype(np.int64),
        state_prior=workers._state_prior(),
        perception=workers._perceived,
        confusion=workers._confusion,
    )


def read_model(path: Path) -> CrowdLogisticRegression:
    """Rebuild a model that predicts exactly as the stored one did. It cannot learn further."""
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


class _StoredWorkers(WorkerModel):
    """Workers whose states come from the file, whatever this release would assume about them."""

    state_prior: Array

    def _state_prior(self, shared: bool = True) -> Array:
        return self.state_prior


def _rebuild(arrays: dict[str, Array]) -> CrowdLogisticRegression:
    _check(arrays)
    classes, coef = arrays["classes"].astype(object), arrays["coef"]
    workers = _StoredWorkers(n_buckets=int(arrays["n_buckets"]))._start(classes)
    workers._enrol(arrays["buckets"], np.full(len(arrays["buckets"]), None))
    workers.state_prior = arrays["state_prior"]
    workers._perceived, workers._confusion = arrays["perception"], arrays["confusion"]
    solution = Solution(np.ascontiguousarray(coef.T)[:, None], arrays["intercept"][None])

    model = CrowdLogisticRegression()
    model.classes_, model.predicates_ = classes, np.array([UNNAMED], dtype=object)
    model.n_features_in_, model.worker_models_ = coef.shape[1], {UNNAMED: workers}
    model._models = {UNNAMED: JointModel(workers, solution, np.ones(len(classes)))}
    return model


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
    for name, allowed in shapes.items():
        if arrays[name].shape not in allowed or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} has the wrong shape, or a value that is not finite")
