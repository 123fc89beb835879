"""Read the cells of a user's table, and say where a bad one is."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, preview
from skcrowd.io._files import where

MAYBE, BLANK, UNREADABLE = -1, -2, -3
_SPELLINGS = {
    1: ("1", "1.0", "yes", "y", "true", "include", "included"),
    0: ("0", "0.0", "no", "n", "false", "exclude", "excluded"),
    MAYBE: ("maybe", "unsure", "?"),
    BLANK: ("",),
}
_LABELS = {word: code for code, words in _SPELLINGS.items() for word in words}


def as_text(values: Any) -> pd.Series:
    """Spell cells alike whatever their type: 7, 7.0 and " 7" are "7", and a missing one is ""."""

    def spell(value: Any) -> str:
        return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()

    codes, distinct = pd.factorize(pd.Series(values))
    return pd.Series(np.array([*map(spell, distinct), ""], dtype=object)[codes], dtype=object)


def column(table: pd.DataFrame, name: str, required: bool = False) -> pd.Series:
    """Return a column as text. An optional one that is absent is blank."""
    if name in table:
        return as_text(table[name])
    if required:
        raise ValueError(f"Expected a column {name!r}; got {preview(table.columns, 20)}.")
    return pd.Series("", index=range(len(table)), dtype=object)


def refuse(table: pd.DataFrame, bad: Any, problem: Callable[[int], str]) -> None:
    """Refuse the whole table for its first bad row."""
    if not len(positions := np.flatnonzero(bad)):
        return
    first = positions[0]
    place = f"Row {table.index[first]}"
    if {"file", "line"} <= set(table.columns):
        place = where(table["file"].iloc[first], table["line"].iloc[first])
    others = f" {len(positions)} rows have this fault." if len(positions) > 1 else ""
    raise ValueError(f"{place} {problem(first)}{others} Nothing was stored.")


def labels_of(table: pd.DataFrame, name: str = "label") -> Array:
    """Return 1 for yes, 0 for no, `MAYBE` or `BLANK`."""
    typed = column(table, name, required=name == "label")
    labels = typed.str.lower().map(_LABELS).fillna(UNREADABLE).to_numpy(dtype=int)
    refuse(
        table,
        labels == UNREADABLE,
        lambda i: f"has the {name} {typed[i]!r}; expected yes, no, maybe or a blank.",
    )
    return labels


def rows_of(table: pd.DataFrame, ids: Array) -> Array:
    """Return the position in the pool of each row's item."""
    typed = column(table, "item", required=True)
    known = as_text(ids)
    rows = pd.Index(known).get_indexer(typed)

    def problem(i: int) -> str:
        alike = known[known.str.lstrip("0") == typed[i].lstrip("0")]
        if typed[i] and len(alike):
            advice = "format the column as text, or use .xlsx"
            return f"has the item {typed[i]!r}; if that is {alike.iloc[0]!r}, {advice}."
        return f"has the item {typed[i]!r}; expected an id of the pool, such as {known[0]!r}."

    refuse(table, rows < 0, problem)
    return rows


def predicates_of(table: pd.DataFrame, predicates: list[str]) -> Array:
    """Return the number of each row's predicate. A sole predicate need not be named."""
    typed = column(table, "predicate", required=len(predicates) > 1)
    numbers = {name.casefold(): number for number, name in enumerate(predicates)}
    if len(predicates) == 1:
        numbers[""] = 0
    found = typed.str.casefold().map(numbers)
    refuse(
        table,
        found.isna(),
        lambda i: f"has the predicate {typed[i]!r}; expected one of {preview(predicates, 20)}.",
    )
    return found.to_numpy(dtype=int)
