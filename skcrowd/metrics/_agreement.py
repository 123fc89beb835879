"""Agreement between workers, corrected for chance. No table of items by workers is formed."""

from typing import Literal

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
    pairs = _label_pairs(votes)
    pair = ["worker", "other"]
    n_items = pairs.groupby(pair)["n"].sum()
    agreed = pairs[pairs["label"] == pairs["other_label"]].groupby(pair)["n"].sum()
    agreement = agreed.reindex(n_items.index, fill_value=0) / n_items
    own = pairs.groupby([*pair, "label"])["n"].sum()
    others = pairs.groupby([*pair, "other_label"])["n"].sum().rename_axis(own.index.names)
    chance = (own * others).groupby(pair).sum() / n_items**2
    kappa = (agreement - chance) / (1 - chance).where(chance < 1)
    table = pd.DataFrame({"n_items": n_items, "agreement": agreement, "kappa": kappa}).reset_index()
    return table.assign(worker=votes.workers[table["worker"]], other=votes.workers[table["other"]])


def _label_pairs(votes: Votes) -> pd.DataFrame:
    """Count the items on which two workers gave two labels: each pair's table, in long form."""
    n_classes = max(len(votes.classes), 1)
    is_person = ~np.append(votes.worker_is_crowd, True)[votes.worker_codes]
    answer = votes.worker_codes.astype(np.int64) * n_classes + votes.label_codes
    shape = len(votes), len(votes.workers) * n_classes
    gave = _count(votes.rows[is_person], answer[is_person], shape)
    both = sparse.triu(gave.T @ gave, k=1)
    worker, label = np.divmod(both.row, n_classes)
    other, other_label = np.divmod(both.col, n_classes)
    columns = {"worker": worker, "label": label, "other": other, "other_label": other_label}
    return pd.DataFrame(columns).assign(n=both.data.astype(int))


def _count(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)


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
