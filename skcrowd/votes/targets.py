"""Read what estimators are given as ``y`` and ``votes``."""

import re
import warnings
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skcrowd._utils import Array, as_pandas, preview
from skcrowd.votes import (
    MISSING,
    UNNAMED,
    VoteRow,
    Votes,
    answer_codes,
    check_positional,
    code_dtype,
    combine,
    distinct,
    encode,
    is_called_by,
    lookup,
    places_among,
)

NO_YES = np.array([0, 1])
_NUMBER = re.compile(r"((?<!\w)[-+])?(\d+([.,]\d+)?|(?<![\w.])\.\d+)([eE][-+]?\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def find_votes(y: Any) -> Votes | None:
    """Return `y` as votes if it holds votes, even after a trip through ``np.asarray``."""
    if isinstance(y, Votes):
        return y
    if not isinstance(y, np.ndarray | list | tuple | pd.Series) or getattr(y, "ndim", 1) != 1:
        return None
    if not isinstance(next(iter(y), None), VoteRow):
        return None
    runs = groupby(y, key=lambda row: row.source)
    return Votes.concat([source[[row.row for row in rows]] for source, rows in runs])


def check_votes(votes: Any, n_rows: int | None = None) -> Votes:
    """Insist on `Votes`, with one row per row of ``X``."""
    found = find_votes(votes)
    if found is None:
        raise TypeError(
            f"Expected Votes, got {type(votes).__name__}. "
            "Build them with Votes.from_long(table, items=...) or Votes.from_wide(table)."
        )
    if n_rows is not None and len(found) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, the votes {len(found)}. "
            "Pass items= to Votes.from_long to get one row per item, voted or not."
        )
    return found


def check_one_predicate(votes: Any) -> Votes:
    """Insist on `Votes` that answer a single question."""
    votes = check_votes(votes)
    if len(votes.predicates) > 1:
        raise ValueError(
            f"Expected votes on one question; got {preview(votes.predicates)}. "
            "Pass votes.select(predicate)."
        )
    return votes


def check_labelled(votes: Votes, purpose: str) -> None:
    """Insist on at least one vote or gold label."""
    if not votes.labelled.any():
        raise ValueError(
            f"There are no votes to {purpose}: none of the {len(votes)} items has a vote or a gold "
            "label. Check that the labels are not all blank."
        )


def check_same_classes(classes: Any, earlier: Array) -> None:
    """Insist that a later call of ``partial_fit`` names no classes, or those of the first."""
    if classes is not None and set(classes) != set(earlier.tolist()):
        raise ValueError(
            f"classes={classes!r} differs from the earlier {earlier!r}. "
            "Leave it out after the first call, or start afresh with fit."
        )


def matched(X: Any, target: Any) -> Any:
    """Return votes in the order of the rows of `X`, and any other target as it is."""
    votes = find_votes(target)
    if votes is None:
        return target
    if not isinstance(X, pd.DataFrame | pd.Series):
        check_positional(votes, "X")
    elif (places := places_among(X.index, votes)) is not None:
        votes = combine([votes], places, X.index.to_flat_index().to_numpy(copy=True))
    return votes if votes.items_given else replace(votes, items_given=np.True_)


def training_votes(y: Any, votes: Any, n_rows: int) -> Votes:
    """Return what to learn from: `votes` if given, else `y`, whose plain labels count as gold.

    Beside `votes`, `y` is only there for tools that need real labels, and is never learned from.
    """
    if votes is not None or find_votes(y) is not None:
        return check_votes(y if votes is None else votes, n_rows)
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = as_pandas(y)
    labels = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    if len(labels) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, y {len(labels)}."
        )
    predicates: Any
    if labels.ndim == 1 or labels.shape[1] == 1:
        labels, predicates = column_or_1d(labels, warn=not hasattr(y, "columns")), [UNNAMED]
    else:
        predicates = list(range(labels.shape[1]))
    if labels.dtype == object:
        encode(labels.ravel(), "label")  # names a mix of 1 and "1" better than scikit-learn does
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    gold = codes.reshape(n_rows, -1).astype(code_dtype(len(classes)))
    predicates = getattr(y, "columns", predicates)
    rows = no_votes(n_rows, predicates)
    return replace(rows, classes=classes, classes_given=np.False_, gold_codes=gold)


def binary_target(y: Any, votes: Any, n_rows: int, classes: Any = None) -> tuple[Votes, Array]:
    """Read a target for screening; return it as 0/1 votes, and the two classes to predict.

    Votes must say yes or no. A single column of plain labels may hold any two classes, of which
    the greater is the positive one, as everywhere in scikit-learn.
    """
    target = training_votes(y, votes, n_rows)
    if target.n_votes or len(target.predicates) > 1 or not target.labelled.any():
        return yes_no(target), NO_YES if classes is None else np.unique(classes)
    classes = target.classes if classes is None else np.unique(classes)
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported: labels must be yes or no, "
            f"got {preview(classes)}."
        )
    if len(classes) == 2:
        return replace(with_classes(target, classes), classes=NO_YES.copy()), classes
    if answer_codes(classes)[0] == MISSING:
        raise ValueError(
            f"y has one class, {preview(classes)}, which is neither yes nor no. "
            "Give labels of both classes, or write them as 1/0 or 'yes'/'no'."
        )
    return yes_no(target), NO_YES


def warn_of_plain_scorer(y_has_columns: bool) -> None:
    """Say why a scorer is about to fail, since a search would only report NaN."""
    if y_has_columns and is_called_by("sklearn.metrics"):
        warnings.warn(
            "y has a column per predicate, but there is one decision per item, so scikit-learn's "
            "own scorers fail and a search scores NaN. Leave scoring unset; or, for an active "
            "classifier, use skcrowd.metrics.pool_fbeta with cv=PoolRepeats().",
            stacklevel=3,
        )


def has_columns(y: Any) -> bool:
    """Say whether `y` holds plain labels on several predicates."""
    return find_votes(y) is None and np.asarray(y).shape[1:] > (1,)


def check_weights(sample_weight: Any, n_items: int) -> Array:
    """Validate ``sample_weight``."""
    if sample_weight is None:
        return np.ones(n_items)
    if find_votes(sample_weight) is not None:
        raise TypeError("Got Votes as sample_weight. Pass them as y, or by name: votes=votes.")
    weight = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weight.shape != (n_items,) or (weight < 0).any():
        raise ValueError(f"sample_weight needs {n_items} non-negative values; got {weight!r}.")
    if not weight.any():
        raise ValueError("sample_weight is all zero; at least one weight must be non-zero.")
    return weight


def no_votes(n_rows: int, predicates: Any) -> Votes:
    """Return rows on which nobody has voted yet."""
    table = pd.DataFrame(columns=["item", "label"])
    return Votes.from_long(table, items=np.arange(n_rows), predicates=predicates, classes=NO_YES)


def numbered(votes: Votes) -> Votes:
    """Replace the items' ids by their row numbers."""
    items = np.arange(len(votes))
    return replace(votes, items=items, items_given=np.True_, items_numbered=np.True_)


def with_classes(votes: Votes, classes: Array) -> Votes:
    """Renumber the labels to follow `classes`, which must include every label in use."""
    if np.array_equal(votes.classes, classes):
        return votes
    position = lookup(votes.classes, classes)
    used = np.union1d(votes.label_codes, votes.gold_codes[votes.gold_codes != MISSING])
    if len(unknown := used[position[used] == MISSING]):
        raise ValueError(
            f"Unknown label {preview(votes.classes[unknown])}; expected one of {preview(classes)}."
        )
    return _relabel(votes, position, classes)


def as_grades(votes: Votes, y: Any = None) -> Votes:
    """Put the classes into their order as grades, or refuse if nothing says what that is.

    An order comes with the votes, from a `y` that is an ordered Categorical, or from the number
    that each class holds. Two classes need none.
    """
    if votes.classes_given:
        return votes
    y = as_pandas(y)
    (dtype, *_) = y.dtypes if isinstance(y, pd.DataFrame) else [getattr(y, "dtype", None)]
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return with_classes(votes, distinct(dtype.categories, "label"))
    classes = votes.classes.tolist()
    if len(classes) < 3 or not any(isinstance(name, str) for name in classes):
        return votes
    grades = numbers_in(votes.classes)
    if np.isnan(grades).any() or len(set(grades)) < len(classes):
        raise ValueError(
            f"Grades need an order, and none was given for {preview(classes, 10)}. List them from "
            "lowest to highest as classes= when you build the Votes, or make the labels an "
            "ordered pandas Categorical."
        )
    return with_classes(votes, votes.classes[np.argsort(grades)])


def numbers_in(classes: Array, must_lead: bool = False) -> Array:
    """Return the first number in each label, or the one that it starts with, or else NaN."""
    if classes.dtype.kind in "biuf":
        return classes.astype(float)
    numbers = np.full(len(classes), np.nan)
    for place, name in enumerate(classes):
        found = (_NUMBER.match if must_lead else _NUMBER.search)(str(name).strip())
        if found and not _THOUSANDS_OR_DECIMALS.fullmatch(found[0]):
            numbers[place] = float(found[0].replace(",", "."))
    return numbers


def with_predicates(votes: Votes, predicates: Any) -> Votes:
    """Renumber the predicates to follow `predicates`; nameless ones are matched by position."""
    names = votes.predicates.tolist()
    if getattr(predicates, "dtype", None) == votes.predicates.dtype and list(predicates) == names:
        return votes
    predicates = distinct(predicates, "predicate")
    nameless = names in ([UNNAMED], list(range(len(names)))) or predicates.tolist() == [UNNAMED]
    if nameless and set(names) != set(predicates.tolist()):
        if len(names) == len(predicates):
            return replace(votes, predicates=predicates)
        if not votes.labelled.any():
            gold = np.full((len(votes), len(predicates)), MISSING, dtype=np.int8)
            return replace(votes, predicates=predicates, gold_codes=gold)
        if not set(names) < set(predicates.tolist()):
            raise ValueError(
                f"Got labels for {len(names)} predicates, {preview(names, 20)}, but expected "
                f"{preview(predicates, 20)}. Name the predicates alike in both."
            )
    position, _ = encode(votes.predicates, "predicate", predicates)
    gold = np.full((len(votes), len(predicates)), MISSING, dtype=votes.gold_codes.dtype)
    gold[:, position] = votes.gold_codes
    codes = position[votes.predicate_codes]
    return replace(votes, predicates=predicates, predicate_codes=codes, gold_codes=gold)


def yes_no(votes: Votes) -> Votes:
    """Renumber the labels as 0 for no and 1 for yes."""
    if votes.classes.dtype == NO_YES.dtype and np.array_equal(votes.classes, NO_YES):
        return votes
    position = answer_codes(votes.classes)
    if (position == MISSING).any():
        raise ValueError(
            f"Labels must be yes or no (1/0, True/False or 'yes'/'no'), "
            f"got {preview(votes.classes[position == MISSING])}."
        )
    return _relabel(votes, position, NO_YES)


def _relabel(votes: Votes, position: Array, classes: Array) -> Votes:
    recode = np.append(position, MISSING).astype(code_dtype(len(classes)))
    return replace(
        votes,
        classes=classes.copy(),
        label_codes=recode[votes.label_codes],
        gold_codes=recode[votes.gold_codes],
    )
