"""Screening problems that need no download: a real one, and generated ones of any size."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import load_digits
from sklearn.utils import Bunch, check_random_state, check_scalar

from skcrowd._utils import Array, Matrix, Seed, per_predicate

# A sparse item is a short text: this many words of filler, and a few cues for each predicate.
FILLER_WORDS = 20
CUES_PER_PREDICATE = 10


def load_digits_screening() -> Bunch:
    """Load scikit-learn's handwritten digits as a search for those that are even and above six.

    Returns
    -------
    Bunch
        `data`, 1,797 images of 64 pixels between 0 and 1, and `target`, a 0/1 DataFrame with the
        predicates ``even`` and ``above_six``.

    See Also
    --------
    make_screening : Pools of any size and difficulty.

    Examples
    --------
    >>> from skcrowd.datasets import load_digits_screening
    >>> pool = load_digits_screening()
    >>> pool.data.shape, int(pool.target.all(axis=1).sum())
    ((1797, 64), 174)
    """
    pixels, digit = load_digits(return_X_y=True)
    target = pd.DataFrame({"even": digit % 2 == 0, "above_six": digit > 6}, dtype=int)
    return Bunch(data=pixels / pixels.max(), target=target)


def make_screening(
    n_items: int = 1000,
    *,
    n_predicates: int = 2,
    selectivity: Any = 0.3,
    n_features: int = 50,
    signal: Any = 2.0,
    sparse: bool = False,
    random_state: Seed = None,
) -> tuple[Matrix, Array]:
    """Generate a pool whose features hint at independent yes/no predicates.

    Parameters
    ----------
    n_items : int, default=1000
        The size of the pool.
    n_predicates : int, default=2
        The number of yes/no questions.
    selectivity : float, or a list with one per predicate, default=0.3
        The probability that a predicate holds.
    n_features : int, default=50
        The number of columns, which must exceed `n_predicates`.
    signal : float, or a list with one per predicate, default=2.0
        The distance between a predicate's two classes, in standard deviations of the noise. The
        best possible ROC AUC is 0.5 at 0, 0.76 at 1, 0.92 at 2 and 0.98 at 3; roughly so if sparse.
    sparse : bool, default=False
        Generate word counts instead of Gaussian features. Memory then grows with `n_items` alone.
    random_state : int, RandomState or None, default=None
        Pass an int to get the same pool at every call.

    Returns
    -------
    X : {ndarray, sparse array} of shape (n_items, n_features)
    truth : ndarray of shape (n_items, n_predicates)
        1 where a predicate holds, else 0. An item is relevant if all do.

    See Also
    --------
    load_digits_screening : A real pool that needs no download.

    Examples
    --------
    >>> from skcrowd.datasets import make_screening
    >>> X, truth = make_screening(5000, selectivity=[0.1, 0.6], random_state=0)
    >>> X.shape, truth.mean(axis=0).round(1).tolist()
    ((5000, 50), [0.1, 0.6])
    """
    check_scalar(n_items, "n_items", Integral, min_val=1)
    check_scalar(n_predicates, "n_predicates", Integral, min_val=1)
    check_scalar(n_features, "n_features", Integral, min_val=n_predicates + 1)
    predicates = np.arange(n_predicates)
    shares = np.array(per_predicate(selectivity, predicates, "selectivity"), dtype=float)
    distances = np.array(per_predicate(signal, predicates, "signal"), dtype=float)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"selectivity must be between 0 and 1; got {selectivity}.")
    if not (np.isfinite(distances) & (distances >= 0)).all():
        raise ValueError(f"signal must be finite and not negative; got {signal}.")

    rng = check_random_state(random_state)
    truth = (rng.random_sample((n_items, n_predicates)) < shares).astype(int)
    features = _word_counts if sparse else _gaussian_features
    return features(truth * distances, n_features, rng), truth


def _gaussian_features(shift: Array, n_features: int, rng: np.random.RandomState) -> Array:
    """Move unit noise by `shift` along one of a set of orthogonal directions per predicate."""
    directions, _ = np.linalg.qr(rng.normal(size=(n_features, shift.shape[1])))
    return rng.normal(size=(len(shift), n_features)) + shift @ directions.T


def _word_counts(shift: Array, n_features: int, rng: np.random.RandomState) -> sp.csr_array:
    """Draw Poisson counts of cue words, for which ``2 sqrt(count)`` has about unit variance."""
    n_items, n_predicates = shift.shape
    n_cues = min(CUES_PER_PREDICATE, (n_features - 1) // n_predicates)
    cues = rng.poisson((1 + shift / 2) ** 2)
    # Each item draws from one range of words per predicate, and then from the filler.
    counts = np.column_stack([cues, np.full(n_items, FILLER_WORDS)])
    edges = np.append(np.arange(n_predicates + 1) * n_cues, n_features).astype(np.int32)
    low, high = (np.repeat(np.tile(e, n_items), counts.ravel()) for e in (edges[:-1], edges[1:]))
    words = rng.randint(low, high, dtype=np.int32)
    indptr = np.append(0, np.cumsum(counts.sum(axis=1))).astype(np.int32)
    X = sp.csr_array((np.ones(len(words), np.float32), words, indptr), (n_items, n_features))
    X.sum_duplicates()
    return X
