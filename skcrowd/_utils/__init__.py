"""Type aliases, limits and helpers that every layer uses."""

from typing import Any, TypeAlias

import numpy as np

from skcrowd._utils._arrays import Array, last_max, last_sum, normalize, softmax
from skcrowd._utils._checks import (
    check_confidence,
    check_costs,
    check_whole,
    per_predicate,
    preview,
)
from skcrowd._utils._frames import as_frame, as_pandas, stack_rows, take_rows

Matrix: TypeAlias = Any  # a dense array or a SciPy sparse matrix
Seed: TypeAlias = int | np.random.RandomState | None

# exp(LOG_FLOOR) and its square are still positive doubles, so ratios of likelihoods stay finite.
LOG_FLOOR = -300.0
# Hashed tables have up to 2**MAX_BITS entries, which is half a gigabyte per class.
MAX_BITS = 26
MAX_CLASSES = 1000  # the crowd's confusion matrix has their square
# Language models, and any voters who give scores, form this group unless they are put in another.
MODELS = "models"
