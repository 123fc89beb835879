"""Turn ids and labels of any hashable type into small integer codes."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, preview

MISSING = -1
# The ways to say yes and no, in lower case and in pairs.
YES = ("1", "1.0", "yes", "y", "true", "include", "included")
NO = ("0", "0.0", "no", "n", "false", "exclude", "excluded")
_ANSWERS = dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0)


def as_series(values: Any) -> pd.Series:
    """Wrap values without coercing mixed types or unpacking tuples."""
    if isinstance(values, pd.MultiIndex):
        values = values.to_flat_index()
    if isinstance(values, pd.Series | pd.Index | np.ndarray):
        return pd.Series(
            values.array if isinstance(values, pd.Series) else values,
            dtype=values.dtype if values.dtype.kind != "U" else object,
            copy=False,
        )
    is_arrow = hasattr(values, "to_pylist")
    return pd.Series(values.to_pylist() if is_arrow else list(values), dtype=object)


def as_index(values: Array) -> pd.Index:
    """Index distinct ids for look-up."""
    return pd.Index(values, dtype=values.dtype, tupleize_cols=False)


def encode(values: Any, what: str, known: Any = None) -> tuple[Array, Array]:
    """Return a code per value, and the distinct values that the codes point into.

    The distinct values are `known`, or else sorted, so that row order changes nothing. None, NaN,
    NA and blank strings get the code `MISSING`.
    """
    codes, found, present = _factorized(values, what)
    _refuse_lookalikes(found, what)
    vocabulary = _sorted(found) if known is None else distinct(known, what)
    is_same = found.dtype.kind == "i" and np.array_equal(found, vocabulary)
    position = np.arange(len(found)) if is_same else lookup(found, vocabulary)
    if (position == MISSING).any():
        raise ValueError(
            f"Unknown {what} {preview(found[position == MISSING])}; "
            f"expected one of {preview(vocabulary)}."
        )
    recode = np.full(len(present) + 1, MISSING, dtype=code_dtype(len(vocabulary)))
    recode[:-1][present] = position
    return recode[codes], vocabulary


def _factorized(values: Any, what: str) -> tuple[Array, Array, Array]:
    """Return codes, the values that are not blank, and which of the codes stand for those."""
    if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind == "i":
        numbers = np.asarray(values)
        # Small whole numbers are their own codes, which is several times faster than hashing.
        if len(numbers) and numbers.min() >= 0 and numbers.max() < max(len(numbers), 2**16):
            present = np.zeros(int(numbers.max()) + 1, dtype=bool)
            present[numbers] = True
            return numbers, np.flatnonzero(present).astype(numbers.dtype), present
    try:
        codes, found = pd.factorize(as_series(values))
    except TypeError:
        cell = next(value for value in values if not pd.api.types.is_hashable(value))
        message = f"Each {what} must be a single value; got {cell!r}."
        if what == "label":
            message += " For answers with several choices, use Votes.from_multilabel."
        raise TypeError(message) from None
    if found.dtype.kind in "biuf":
        return codes, _natural_dtype(found), np.ones(len(found), dtype=bool)
    present = np.array([not is_blank(value) for value in found], dtype=bool)
    return codes, _natural_dtype(found if present.all() else found[present]), present


def is_blank(value: Any) -> bool:
    """Say whether a value is None, NaN, NA or nothing but spaces."""
    if isinstance(value, str):
        return not value.strip()
    return pd.isna(value) is True


def lookup(values: Array, vocabulary: Array) -> Array:
    """Return the position of each value in `vocabulary`, or `MISSING`."""
    # A dictionary is quicker for a few ids, and unlike pandas it takes True for 1.
    if len(values) + len(vocabulary) < 500 or (values.dtype == bool) != (vocabulary.dtype == bool):
        position = {value: i for i, value in enumerate(vocabulary.tolist())}
        return np.array([position.get(value, MISSING) for value in values.tolist()], dtype=np.intp)
    return as_index(vocabulary).get_indexer(as_index(values))


def distinct(values: Any, what: str) -> Array:
    """Validate a list of ids that the user gave, keeping its order."""
    if isinstance(values, str):
        raise ValueError(f"Expected a list of {what}s, got the text {values!r}; put it in a list.")
    if (
        isinstance(values, np.ndarray)
        and values.dtype.kind == "i"
        and values.ndim == 1
        and (np.diff(values) > 0).all()
    ):
        return values.copy()  # row numbers, on every round of a screening
    series = as_series(values)
    if series.isna().any():
        raise ValueError(f"The list of {what}s has a missing value; give each one an id.")
    if not series.is_unique:
        repeated = series[series.duplicated()].unique()
        raise ValueError(f"The list of {what}s repeats {preview(repeated)}; name each one once.")
    ids = _natural_dtype(series)
    _refuse_lookalikes(ids, what)
    return ids


def warn_of_missing_as_text(values: Array, what: str) -> None:
    """Point out what ``astype(str)`` makes of missing values."""
    if values.dtype == object and (found := {"nan", "NaN", "None", "<NA>"}.intersection(values)):
        warnings.warn(
            f"The text {preview(sorted(found))} counts as a {what}. If it stands for a missing "
            "value, replace it with a blank.",
            stacklevel=3,
        )


def decode(codes: Array, vocabulary: Array) -> Array:
    """Invert `encode`; missing values come back as None."""
    if (codes == MISSING).any():
        vocabulary = np.append(vocabulary.astype(object), np.array([None]))
    return vocabulary[codes]


def code_dtype(n_values: int) -> np.dtype:
    """Return the smallest signed integer type that can number `n_values` things."""
    return np.min_scalar_type(-n_values - 1)


def by_item(values: Mapping[Any, Any]) -> pd.Series:
    """Index the values of a mapping by its keys, without coercing either."""
    return as_series(values.values()).set_axis(pd.Index(as_series(values), tupleize_cols=False))


def is_long(table: Any) -> bool:
    """Say whether this is a long table."""
    return isinstance(table, pd.DataFrame) and {"item", "label"} <= set(table.columns)


def melt(wide: pd.DataFrame, columns_are: str) -> pd.DataFrame:
    """Return the filled cells of a table that has one row per item, as a long table."""
    cells = wide.to_numpy(dtype=None if wide.dtypes.nunique() == 1 else object)
    row, column = np.nonzero(~pd.isna(cells))
    return pd.DataFrame(
        {
            "item": as_series(wide.index).to_numpy()[row],
            columns_are: as_series(wide.columns).to_numpy()[column],
            "label": cells[row, column],
        }
    )


def answer_codes(labels: Array) -> Array:
    """Return 1 for each label that means yes, 0 for no, and `MISSING` for anything else."""
    words = (str(label).strip().lower() for label in labels.tolist())
    return np.array([_ANSWERS.get(word, MISSING) for word in words], dtype=int)


def no_and_yes(word: str) -> tuple[str, str]:
    """Pair a word for no or for yes with its opposite: "0" with "1", or "true" with "false"."""
    folded = word.strip().lower()
    return (NO[YES.index(folded)], word) if folded in YES else (word, YES[NO.index(folded)])


def read_scores(cells: pd.Series) -> tuple[Array, Array]:
    """Return probabilities, with NaN for blanks, and which cells hold anything else.

    Being at most 1, they have no comma but a decimal one.
    """
    scores = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
    is_text = np.isnan(scores) & cells.notna().to_numpy()
    typed = cells[is_text].astype(str).str.strip()
    numbers = typed.str.removesuffix("%").str.strip().str.replace(",", ".")
    scale = np.where(typed.str.endswith("%"), 100, 1)
    scores[is_text] = pd.to_numeric(numbers, errors="coerce") / scale
    is_filled = ~np.isnan(scores)
    is_filled[is_text] = typed != ""
    return scores, is_filled & ~((scores >= 0) & (scores <= 1))


def labels_from_scores(labels: pd.Series | None, scores: Array) -> Array:
    """Fill missing labels in from the scores, spelled as the other labels are."""
    codes, found = encode([None] * len(scores) if labels is None else labels, "label")
    unlabelled = (codes == MISSING) & ~np.isnan(scores)
    filled = decode(codes, found).astype(object)
    if unlabelled.any():
        spelling = dict(zip(answer_codes(found), found.tolist(), strict=True))
        if MISSING in spelling:
            raise ValueError(f"Scores need labels that say yes or no; got {preview(found)}.")
        no_yes = np.array([spelling.get(0, 0), spelling.get(1, 1)], dtype=object)
        if len(found) == 1 and isinstance(found[0], str):
            no_yes[:] = no_and_yes(found[0])
        filled[unlabelled] = no_yes[(scores[unlabelled] >= 0.5).astype(int)]
    return filled


def read_reasons(cells: pd.Series) -> Array | None:
    """Return the reasons with None for blanks, or None if all are blank."""
    codes, found = encode(cells, "reason")
    return decode(codes, found).astype(object) if len(found) else None


def _natural_dtype(values: Any) -> Array:
    """Undo pandas' widening of integers to floats, or to objects, around missing values."""
    ids = np.array(values.to_numpy() if values.dtype != "category" else values.astype(object))
    if ids.dtype == object and pd.api.types.infer_dtype(ids) != "string":
        ids = np.array(pd.Series(ids, dtype=object).infer_objects())
    if ids.dtype.kind == "f" and (np.abs(ids) < 2**53).all() and (ids == np.round(ids)).all():
        return ids.astype(np.int64)
    return ids


def _refuse_lookalikes(ids: Array, what: str) -> None:
    if ids.dtype != object or pd.api.types.infer_dtype(ids) == "string":
        return
    texts = {v.strip() for v in ids if isinstance(v, str)}
    for value in ids:
        whole = int(value) if isinstance(value, float) and value.is_integer() else value
        if not isinstance(value, str) and {str(value), str(whole)} & texts:
            raise ValueError(
                f"The {what}s mix {whole} with the text '{whole}'; convert them to one type."
            )


def _sorted(ids: Array) -> Array:
    try:
        return np.sort(ids)
    except TypeError:  # ids of several types
        return ids[np.argsort([f"{type(v).__name__} {v!r}" for v in ids])]
