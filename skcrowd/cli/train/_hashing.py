"""Give each feature a column without keeping a vocabulary. Saved models depend on this rule."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import murmurhash3_32

from skcrowd._utils import Array

# An odd multiplier tells feature a in namespace b from feature b in namespace a.
NAMESPACE_MULTIPLIER = 1_000_003
MAX_WEIGHTS = 2**28  # of all classes together: 2 GiB, and training needs several such tables


def check_size(n_classes: int, bits: int) -> None:
    """Refuse a model that is too large, before any of it is allocated."""
    if n_classes * 2**bits > MAX_WEIGHTS:
        raise ValueError(
            f"{n_classes} classes with 2^{bits} weights each are over the limit of "
            f"{MAX_WEIGHTS:,} weights; use --feature-bits "
            f"{(MAX_WEIGHTS // n_classes).bit_length() - 1} or fewer."
        )


def hash_names(names: Sequence[str]) -> Array:
    """Return the unsigned 32-bit MurmurHash3 of each name's UTF-8 bytes, with seed 0."""
    return np.array([murmurhash3_32(name, 0, True) for name in names], dtype=np.int64)


def feature_columns(namespace_hash: Array, name_hash: Array, bits: int) -> Array:
    """Return ``(1000003 * namespace_hash + name_hash) mod 2**bits``."""
    return ((NAMESPACE_MULTIPLIER * namespace_hash + name_hash) % 2**bits).astype(np.int32)
