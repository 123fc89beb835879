"""A corrected outcome for each item, to average or to regress with any statistics library."""

from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, preview
from skcrowd.metrics._inputs import grade_values, groups_of
from skcrowd.metrics._prediction_powered import corrected
from skcrowd.metrics._question import Question
from skcrowd.votes import MISSING, Votes, in_class_order, in_order_of
from skcrowd.votes.targets import check_one_predicate

# An item's correction is learned from the other gold labels, so there must be another.
FEWEST_GOLD = 2


def corrected_outcomes(
    votes: Votes, values: Any = None, *, by: Any = None
) -> pd.DataFrame | pd.Series:
    """Return an outcome for each item, whose mean over any subset of the items is unbiased.

    It is ``guess + (truth - guess) / p`` on an item with a gold label, and ``guess`` on any other.
    The guess comes from the votes, and `p` is the share of the items that have gold labels. Those
    must be a simple random sample. Use it as the dependent variable of a linear regression, with
    heteroscedasticity-robust standard errors.

    One item's outcome is no probability and no label: it may lie far outside the scale. A subset
    must not be chosen by the gold labels or by these outcomes.

    Parameters
    ----------
    votes : Votes
        On one predicate, with a row for each item of the pool.
    values : mapping or array-like of shape (n_classes,) or (n_items, n_classes), optional
        What the outcome is if an item is truly of each class, such as ``{"spam": 1, "ham": 0}`` or
        grades. Columns follow ``votes.classes``, unless they are named for the classes. By default
        there is an outcome for each class, which is 1 on its items and 0 on the others.
    by : array-like, Series, mapping or DataFrame, optional
        Each item's stratum, if the strata were sampled at different rates. Each is corrected by its
        own gold labels.

    Returns
    -------
    Series, or a DataFrame with a column per class if there are no `values`
        Indexed by item.

    See Also
    --------
    class_shares, evaluate, mean_grade : Means of such outcomes, with intervals for small samples.

    References
    ----------
    N. Egami, M. Hinck, B. Stewart and H. Wei, "Using Imperfect Surrogates for Downstream Inference:
    Design-based Supervised Learning for Social Science Applications of Large Language Models",
    NeurIPS, 2023.

    Examples
    --------
    >>> from skcrowd import Votes
    >>> from skcrowd.metrics import corrected_outcomes
    >>> said = ["spam"] * 400 + ["ham"] * 600
    >>> gold = {item: "spam" if item < 300 else "ham" for item in range(0, 1000, 5)}
    >>> is_spam = corrected_outcomes(Votes.from_wide({"model": said}, gold=gold))["spam"]
    >>> print(f"{is_spam.mean():.2f} {is_spam[:300].mean():.2f}")
    0.30 1.00
    """
    votes = check_one_predicate(votes)
    _, strata = groups_of(by, votes)
    for key, rows in strata.items():
        if (n_gold := np.sum(votes.gold_codes[rows] != MISSING)) < FEWEST_GOLD:
            raise ValueError(
                f"A correction needs gold labels on a random sample of at least {FEWEST_GOLD} "
                f"items, and better 50 or more; {preview(key) or 'the pool'} has {n_gold}."
            )
    tables = np.eye(len(votes.classes)) if values is None else [_values(values, votes)]
    question, outcomes = Question.of(votes), np.empty((len(votes), len(tables)))
    for column, table in enumerate(tables):
        low, span = table.min(), np.ptp(table) or 1
        for rows in strata.values():
            scaled = ((table if table.ndim == 1 else table[rows]) - low) / span
            outcomes[rows, column] = low + span * corrected(*question[rows].outcome(scaled))[0]
    index = pd.Index(votes.items, name="item", tupleize_cols=False)
    if values is None:
        return pd.DataFrame(outcomes, index, pd.Index(votes.classes, name="class"))
    return pd.Series(outcomes[:, 0], index, name="outcome")


def _values(values: Any, votes: Votes) -> Array:
    if np.ndim(values) < 2:
        return grade_values(values, votes.classes)
    table = np.asarray(in_class_order(in_order_of(votes, values, "values"), votes.classes), float)
    if table.shape != (len(votes), len(votes.classes)) or not np.isfinite(table).all():
        raise ValueError(
            f"values needs a number for each of {len(votes)} items and {len(votes.classes)} "
            f"classes; got the shape {table.shape}, or missing values."
        )
    return table
