"""Read what comes beside the votes: predictions, groups of items, and grades."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, preview
from skcrowd.votes import MISSING, Votes, answer_codes, encode, in_order_of, lookup
from skcrowd.votes.targets import numbers_in

MAX_GROUPS = 10_000


def prediction_codes(y_pred: Any, votes: Votes, name: str) -> Array:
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


def groups_of(by: Any, votes: Votes) -> tuple[list[Any], dict[tuple[Any, ...], Array | slice]]:
    """Return the names of what the items are grouped by, and the rows of each group."""
    if by is None:
        return [], {(): slice(None)}
    if isinstance(by, str):
        raise TypeError(f"by must hold each item's group, such as a column; got the text {by!r}.")
    table = pd.DataFrame(in_order_of(votes, by, "by")).reset_index(drop=True)
    if len(table) != len(votes):
        raise ValueError(f"by has {len(table)} rows, but there are {len(votes)} items.")
    if (is_blank := table.isna().any(axis=1).to_numpy()).any():
        raise ValueError(
            f"Item {preview(votes.items[is_blank])} has no group. Give such items one of their "
            "own, such as 'unknown'."
        )
    groups = table.groupby(list(table.columns), observed=True)
    if groups.ngroups > MAX_GROUPS:
        raise ValueError(f"by has {groups.ngroups:,} groups; expected at most {MAX_GROUPS:,}.")
    names = ["group"] if table.columns.tolist() == [0] else table.columns.tolist()
    return names, {key: part.index.to_numpy() for key, part in groups}


def grade_values(grades: Any, classes: Array) -> Array:
    """Return the number that each class stands for: as given, as it starts with, or 1 for yes."""
    if grades is None:
        answers = answer_codes(classes)
        grades = numbers_in(classes, must_lead=True) if (answers == MISSING).any() else answers
    elif isinstance(grades, Mapping | pd.Series):
        grades = [grades.get(name, np.nan) for name in classes.tolist()]
    values = np.asarray(grades, dtype=float)
    if values.shape != classes.shape or not np.isfinite(values).all():
        raise ValueError(
            f"Each of the labels {preview(classes, 10)} needs a number. Give them as a dict, such "
            "as {'poor': 1, 'fair': 2, 'good': 3}, or on the command line with --map poor=1."
        )
    if not np.ptp(values):
        raise ValueError(
            f"The labels {preview(classes)} show only one grade, so the scale is unknown. List all "
            "its grades as classes= of the Votes, or on the command line with --classes."
        )
    return values
