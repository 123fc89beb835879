"""Ways to take one idea out of the model, to measure what it earns."""

from unittest.mock import patch

import numpy as np

from skcrowd._machine import _default
from skcrowd._model import NEVER, LatentClassModel
from skcrowd.active import _checks
from skcrowd.hybrid import _value

# Parts of the worker model, as arguments to ``WorkerModel(priors=...)``.
PRIORS = {
    "pull": dict.fromkeys(["pull", "looks_slope", "score_pull"], (0, 0)),
    "difficulty": {"difficulty": NEVER},
    "shared": {"shared": NEVER},
    "truth_slope": {"truth_slope": (0, 0)},
    "group": {"group": NEVER},
    "contamination": {"contamination": NEVER},
}
# Parts of the machine and of the run.
PATCHES = {
    "posterior draws": lambda: patch.object(LatentClassModel, "draw", lambda model, number: model),
    "random checks": lambda: patch.object(_checks, "CHECK_SHARE", 0.0),
    "exploration bonus": lambda: patch.object(_value, "EXPLORATION", 0.0),
    "pool's mean as an example": lambda: patch.multiple(
        _default, POOL_WEIGHT_ALONE=1e-3, POOL_WEIGHT_AMONG_OTHERS=1e-3
    ),
    "balanced classes": lambda: patch.object(
        _default, "balancing_weights", lambda labels: np.ones(len(labels.rows))
    ),
}
