"""Ways to take one idea out of the model, for the benchmarks to measure what it earns."""

from unittest.mock import patch

import numpy as np

from skcrowd._machine import _default
from skcrowd._model import NEVER, LatentClassModel
from skcrowd.active import _checks
from skcrowd.hybrid import _value

# Parts of the worker model, as arguments to ``WorkerModel(priors=...)``.
PRIORS = {
    "shared": {"shared": NEVER},
    "truth-slope": {"truth_slope": (0, 0)},
    "pull": dict.fromkeys(["pull", "looks_slope", "score_pull"], (0, 0)),
    "group": {"group": NEVER},
    "single-leans": {"difficulty": NEVER},
    "contamination": {"contamination": NEVER},
}
# Parts of the machine and of the run.
ABLATIONS = {
    "draws": lambda: patch.object(LatentClassModel, "draw", lambda model, number: model),
    "checks": lambda: patch.object(_checks, "CHECK_SHARE", 0.0),
    "exploration": lambda: patch.object(_value, "EXPLORATION", 0.0),
    "pool-mean": lambda: patch.multiple(
        _default, POOL_WEIGHT_ALONE=1e-3, POOL_WEIGHT_AMONG_OTHERS=1e-3
    ),
    "balance": lambda: patch.object(
        _default, "balancing_weights", lambda labels: np.ones(len(labels.rows))
    ),
}
