"""Ways to take one idea out of the model, for the benchmarks to measure what it earns."""

from unittest.mock import patch

import numpy as np

from skcrowd._decision import _value as _gains
from skcrowd._inference import _calibration, _default, _machines, _model
from skcrowd.active import _state
from skcrowd.hybrid import _building, _value
from skcrowd.workers._states import Dependence

ABLATIONS = {
    "pool-mean": lambda: patch.multiple(
        _default, POOL_WEIGHT_ALONE=1e-3, POOL_WEIGHT_AMONG_OTHERS=1e-3
    ),
    "balance": lambda: patch.object(
        _default, "balancing_weights", lambda lesson: np.ones(len(lesson.rows))
    ),
    "compression": lambda: patch.object(_machines, "SCORE_KNEE", 1e3),
    "blind-share": lambda: patch.object(_calibration, "BLIND", 1e-9),
    "dependence": lambda: patch.object(_building, "OF_SCREENERS", Dependence(1e-6, 1e-6)),
    "doubt": lambda: patch.object(
        _model.LatentClassModel, "_average", lambda model, draws: setattr(model, "draws", draws)
    ),
    "teaching": lambda: patch.object(_value, "TEACHING", 0.0),
    "look-ahead": lambda: patch.object(
        _value, "screening_gains", lambda *a, **k: _gains.screening_gains(*a, **k | {"longest": 1})
    ),
    "restarts": lambda: patch.object(_state, "RESTART_GROWTH", 1e9),
}
