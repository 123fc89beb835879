"""Agreement between workers, corrected for chance. No table of items by workers is formed."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from skcrowd._utils import Array
from skcrowd.votes import Votes
from skcrowd.votes.targets import as_grades, check_one_predicate


def krippendorff_alpha(votes: Votes, level: Literal["nominal", "ordinal"] = "nominal") -> float:
    """Return Krippendorff's alpha: 1 for perfect agreement, 0 for that of chance.

    It is ``1 - observed / expected``, the mean disagreement between two votes on one item over
    that between any two votes. Items with fewer than two votes, and gold labels, are left out.

    Parameters
    ----------
    votes : Votes
        On one predicate. Items may have any number of votes, named or anonymous.
    level : {"nominal", "ordinal"}, default="nominal"
        Whether all disagreements weigh the same, or grow with the distance between grades.
        Grades that hold no numbers need their order as ``classes=`` when the votes are built.

    Returns
    -------
    float
        NaN if no item has two votes, or if those that do all got one and the same label.

    See Also
    --------
    fleiss_kappa, cohen_kappa : Agreement with all items weighted alike, and by pair of workers.

    References
    ----------
    K. Krippendorff, "Computing Krippendorff's Alpha-Reliability", 2011.

    Examples
    --------
    >>> from skcrowd import Votes
    >>> from skcrowd.metrics import krippendorff_alpha
    >>> votes = Votes.from_wide([[1, 1, None], [2, 3, 3], [3, 3, 3], [1, None, 2]])
    >>> round(krippendorff_alpha(votes), 2), round(krippendorff_alpha(votes, "ordinal"), 2)
    (0.42, 0.76)
    """
    if level not in ("nominal", "ordinal"):
        raise ValueError(f"level must be 'nominal' or 'ordinal'; got {level!r}.")
    votes = check_one_predicate(votes)
    counts = _pairable_counts(as_grades(votes) if level == "ordinal" else votes)
    totals = counts.sum(axis=0)
    if np.count_nonzero(totals) < 2:
        return np.nan
    pooled = sparse.csr_array(totals[np.newaxis])
    if level == "nominal":
        within, overall = _unequal_pairs(counts), _unequal_pairs(pooled)
    else:
        midranks = np.cumsum(totals) - totals / 2 - totals.sum() / 2
        within, overall = _squared_gaps(counts, midranks), _squared_gaps(pooled, midranks)
    observed = np.sum(within / (counts.sum(axis=1) - 1))
    expected = overall[0] / (totals.sum() - 1)
    return float(1 - observed / expected)


def fleiss_kappa(votes: Votes) -> float:
    """Return Fleiss' kappa: 1 for perfect agreement, 0 for that of chance.

    Items with fewer than two votes, and gold labels, are left out. The other items weigh the same
    however many votes they have, both in the agreement observed and in the shares of the classes.

    Parameters
    ----------
    votes : Votes
        On one predicate. Items may have any number of votes, named or anonymous.

    Returns
    -------
    float
        NaN if no item has two votes, or if those that do all got one and the same label.

    References
    ----------
    J. L. Fleiss, "Measuring Nominal Scale Agreement Among Many Raters", 1971.

    Examples
    --------
    >>> from skcrowd import Votes
    >>> from skcrowd.metrics import fleiss_kappa
    >>> round(fleiss_kappa(Votes.from_wide([[0, 0, 0], [1, 1, 1], [0, 1, 1], [0, 0, 1]])), 2)
    0.33
    """
    counts = _pairable_counts(check_one_predicate(votes))
    if np.count_nonzero(counts.sum(axis=0)) < 2:
        return np.nan
    sizes = counts.sum(axis=1)
    observed = np.mean(_unequal_pairs(counts) / (sizes * (sizes - 1)))
    shares = counts.T @ (1 / sizes) / len(sizes)
    return float(1 - observed / (1 - shares @ shares))


def cohen_kappa(votes: Votes) -> pd.DataFrame:
    """Return Cohen's kappa for each pair of workers, on the items that both voted on.

    Parameters
    ----------
    votes : Votes
        On one predicate. Anonymous votes, and names that stand for a crowd, are left out.

    Returns
    -------
    DataFrame
        A row for each pair that shares an item: `worker`, `other`, `n_items` (how many they
        share), `agreement` (the share of those with equal labels) and `kappa`, which is NaN if
        both gave one and the same label throughout.

    Examples
    --------
    >>> from skcrowd import Votes
    >>> from skcrowd.metrics import cohen_kappa
    >>> sheet = {"ann": [1, 1, 0, 0], "bo": [1, 0, 0, 0], "cy": [None, 1, 0, None]}
    >>> cohen_kappa(Votes.from_wide(sheet))
      worker other  n_items  agreement  kappa
    0    ann    bo        4       0.75    0.5
    1    ann    cy        2       1.00    1.0
    2     bo    cy        2       0.50    0.0
    """
    votes = check_one_predicate(votes)
    n_workers, n_classes = len(votes.workers), max(len(votes.classes), 1)
    is_person = ~np.append(votes.worker_is_crowd, True)[votes.worker_codes]
    answer = votes.worker_codes.astype(np.int64) * n_classes + votes.label_codes
    gave = _count(votes.rows[is_person], answer[is_person], (len(votes), n_workers * n_classes))

    # The cells of every pair's table: on how many items they gave these two labels.
    cells = sparse.triu(gave.T @ gave, k=1)
    worker, label = np.divmod(cells.row.astype(np.int64), n_classes)
    other, other_label = np.divmod(cells.col, n_classes)
    pairs, pair = np.unique(worker * n_workers + other, return_inverse=True)
    own = _count(pair, label, (len(pairs), n_classes), cells.data)
    others = _count(pair, other_label, (len(pairs), n_classes), cells.data)

    n_items = np.bincount(pair, cells.data)
    agreement = np.bincount(pair, cells.data * (label == other_label)) / n_items
    chance = (own * others).sum(axis=1) / n_items**2
    return pd.DataFrame(
        {
            "worker": votes.workers[pairs // n_workers],
            "other": votes.workers[pairs % n_workers],
            "n_items": n_items.astype(int),
            "agreement": agreement,
            "kappa": (agreement - chance) / np.where(chance < 1, 1 - chance, np.nan),
        }
    )


def _count(
    rows: Array, columns: Array, shape: tuple[int, int], weight: Any = 1
) -> sparse.csr_array:
    return sparse.csr_array((weight * np.ones(len(rows)), (rows, columns)), shape=shape)


def _pairable_counts(votes: Votes) -> sparse.csr_array:
    """Count the votes for each class, on the items that have two or more."""
    counts = _count(votes.rows, votes.label_codes, (len(votes), len(votes.classes)))
    return counts[np.flatnonzero(np.diff(votes.indptr) > 1)]


def _unequal_pairs(counts: sparse.csr_array) -> Array:
    """Count each row's ordered pairs of votes that differ: ``n^2 - sum_k n_k^2``."""
    return counts.sum(axis=1) ** 2 - counts.power(2).sum(axis=1)


def _squared_gaps(counts: sparse.csr_array, values: Array) -> Array:
    """Sum ``(v_j - v_k)^2`` over each row's ordered pairs of votes."""
    return 2 * (counts.sum(axis=1) * (counts @ values**2) - (counts @ values) ** 2)
