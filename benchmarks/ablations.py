"""Ways to take one idea out of the model, to measure what it earns."""

from unittest.mock import patch

import numpy as np

from skcrowd._decision import bands as _bands
from skcrowd._machine import _default
from skcrowd._model import LatentClassModel
from skcrowd.active import _arms
from skcrowd.hybrid import _value

# Parts of the worker model, as arguments to `WorkerModel`.
SETTINGS = {"difficulty": {"difficulty": False}, "shared error": {"shared_error": 0}}
# Parts of the fit, the machine and the run.
PATCHES = {
    "recalibration": lambda: patch.object(LatentClassModel, "recalibrate", lambda *_: None),
    "hidden items": lambda: patch.object(_bands, "HIDDEN", 0.0),
    "random checks": lambda: patch.object(_arms, "CHECK_SHARE", 0.0),
    "exploration bonus": lambda: patch.object(_value, "EXPLORATION", 0.0),
    "pool's mean as an example": lambda: patch.multiple(
        _default, POOL_WEIGHT_ALONE=1e-3, POOL_WEIGHT_AMONG_OTHERS=1e-3
    ),
    "balanced classes": lambda: patch.object(
        _default, "balancing_weights", lambda labels: np.ones(len(labels.rows))
    ),
}
