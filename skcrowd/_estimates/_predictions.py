"""Read a classifier's predictions beside votes."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, preview
from skcrowd.votes import MISSING, Votes, answer_codes, encode, in_order_of, lookup


def prediction_codes(y_pred: Any, votes: Votes, name: str = "y_pred") -> Array:
    """Return the place in the classes of each item's prediction (rows) for each predicate."""
    y_pred = in_order_of(votes, y_pred, name)
    if isinstance(y_pred, pd.DataFrame) and len(votes.predicates) > 1:
        if lacking := [each for each in votes.predicates.tolist() if each not in y_pred]:
            raise ValueError(f"{name} needs a column per predicate, and lacks {preview(lacking)}.")
        y_pred = y_pred[votes.predicates.tolist()]
    labels = np.asarray(y_pred, dtype=object)
    shape = len(votes), len(votes.predicates)
    if labels.shape != shape and (*labels.shape, 1) != shape:
        expected = shape[:1] if shape[1] == 1 else shape
        raise ValueError(
            f"{name} has the shape {labels.shape}; expected {expected}, a label for each item and "
            "predicate of the votes. Pass items= to Votes.from_long to get a row per item, voted "
            "or not."
        )
    codes, found = encode(labels.ravel(), "prediction")
    if (is_blank := (codes == MISSING).reshape(shape).any(axis=1)).any():
        raise ValueError(
            f"There is no prediction for item {preview(votes.items[is_blank])}. "
            f"Give {name} a label for every item."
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
