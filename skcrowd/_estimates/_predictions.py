"""Read a classifier's predictions beside votes."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, preview
from skcrowd.votes import MISSING, Votes, answer_codes, encode, lookup


def prediction_codes(y_pred: Any, votes: Votes) -> Array:
    """Return the place in the classes of each item's prediction (rows) for each predicate."""
    if isinstance(y_pred, Mapping):
        y_pred = pd.Series(y_pred)
    if isinstance(y_pred, pd.Series | pd.DataFrame):
        y_pred = _aligned(pd.DataFrame(y_pred), votes)
    labels = np.asarray(y_pred, dtype=object)
    shape = len(votes), len(votes.predicates)
    if labels.shape != shape and (*labels.shape, 1) != shape:
        expected = shape[:1] if shape[1] == 1 else shape
        raise ValueError(
            f"y_pred has the shape {labels.shape}; expected {expected}, a label for each item and "
            "predicate of the votes. Pass items= to Votes.from_long to get a row per item, voted "
            "or not."
        )
    codes, found = encode(labels.ravel(), "prediction")
    if (is_blank := (codes == MISSING).reshape(shape).any(axis=1)).any():
        raise ValueError(
            f"There is no prediction for item {preview(votes.items[is_blank])}. "
            "Give y_pred a label for every item."
        )
    position = lookup(found, votes.classes)
    if (position == MISSING).any():
        raise ValueError(
            f"Unknown predicted label {preview(found[position == MISSING])}; expected one of "
            f"{preview(votes.classes)}. If it is a class that nobody voted for, list it in "
            "classes= of the Votes."
        )
    return position[codes].reshape(shape)


def positive_code(classes: Array, pos_label: Any) -> int | None:
    """Return the place of the positive class: the one named or, of two, the one that says yes."""
    if pos_label is not None:
        return int(encode([pos_label], "pos_label", classes)[0][0])
    if len(classes) != 2:
        return None
    answers = answer_codes(classes)
    if answers[0] == answers[1]:
        warnings.warn(
            f"Neither of {preview(classes)} says yes, so the second is taken as the positive "
            "class. Name it with pos_label.",
            stacklevel=4,
        )
        return 1
    return int(np.where(answers == MISSING, 0.5, answers).argmax())


def _aligned(table: pd.DataFrame, votes: Votes) -> pd.DataFrame:
    """Order the rows as the items, and several columns as the predicates."""
    if len(votes.predicates) > 1:
        if lacking := [name for name in votes.predicates.tolist() if name not in table]:
            raise ValueError(f"y_pred needs a column per predicate, and lacks {preview(lacking)}.")
        table = table[votes.predicates.tolist()]
    items = pd.Index(votes.items, tupleize_cols=False)
    if table.index.equals(items):
        return table
    if not table.index.is_unique:
        repeated = table.index[table.index.duplicated()].unique()
        raise ValueError(
            f"There are several predictions for item {preview(repeated)}; keep one per item."
        )
    if len(absent := items[~items.isin(table.index)]):
        raise ValueError(
            f"y_pred is matched to the votes by its index, which lacks item {preview(absent)}. "
            "If its rows are in the order of votes.items, pass y_pred.to_numpy()."
        )
    return table.loc[items]
