"""Read the cells of a user's table, and say where a bad one is."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, preview
from skcrowd.campaign.storage._settings import MAYBE
from skcrowd.io import where
from skcrowd.votes import MISSING, NO, YES, lookup

BLANK, UNKNOWN = -2, -3
_SPELLINGS = {1: YES, 0: NO, MAYBE: ("maybe", "unsure", "?"), BLANK: ("",)}
LABELS = {word: code for code, words in _SPELLINGS.items() for word in words}
_DECIMALS = re.compile(r"(?<=\d)[.,]0+$")


def as_text(values: Any) -> pd.Series:
    """Spell cells alike whatever their type: 7, 7.0 and " 7" are "7", and a missing one is ""."""

    def spell(value: Any) -> str:
        return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()

    codes, distinct = pd.factorize(pd.Series(values))
    return pd.Series(np.array([*map(spell, distinct), ""], dtype=object)[codes], dtype=object)


def column(table: pd.DataFrame, name: str, required: bool = False) -> Array:
    """Return a column as text. An optional one that is absent is blank."""
    if name in table:
        return as_text(table[name]).to_numpy(copy=True)
    if required:
        raise ValueError(f"Expected a column {name!r}; got {preview(table.columns, 20)}.")
    return np.full(len(table), "", dtype=object)


def codes_of(
    table: pd.DataFrame, name: str, typed: Array, known: Mapping[str, int], expected: str
) -> Array:
    """Look up what was `typed` in a column, whatever its case, and refuse an unknown word."""
    codes = np.array([known.get(cell.casefold(), UNKNOWN) for cell in typed], dtype=int)
    refuse(table, codes == UNKNOWN, "has the {} {!r}; expected {}.", name, typed, expected)
    return codes


def without_decimals(cells: Array) -> Array:
    """Turn "7.0" into "7". A column with a gap in it is often saved as decimals."""
    return np.array([_DECIMALS.sub("", cell) for cell in cells], dtype=object)


def refuse(table: pd.DataFrame, bad: Any, problem: str, *parts: Array | str) -> None:
    """Refuse the whole table for its first bad row. Texts, or its cells, fill in the `problem`."""
    if not len(positions := np.flatnonzero(bad)):
        return
    first = positions[0]
    place = f"Row {table.index[first]}"
    if {"file", "line"} <= set(table.columns):
        place = where(table["file"].iloc[first], table["line"].iloc[first])
    others = f" {len(positions)} rows have this fault." if len(positions) > 1 else ""
    problem = problem.format(*(part if isinstance(part, str) else part[first] for part in parts))
    raise ValueError(f"{place} {problem}{others} Nothing was stored.")


def labels_of(
    table: pd.DataFrame, name: str = "label", classes: Sequence[Any] = (), required: bool = True
) -> Array:
    """Return the number of each class, or else 1 for yes and 0 for no; or `MAYBE` or `BLANK`."""
    typed, known = column(table, name, required), LABELS
    if classes:
        known = {word: code for word, code in LABELS.items() if code < 0}
        known |= {f"{label}.0": code for code, label in enumerate(classes)}
        known |= {str(label).casefold(): code for code, label in enumerate(classes)}
    expected = preview(classes, 20) if classes else "yes, no"
    return codes_of(table, name, typed, known, f"{expected}, maybe or a blank")


def word_for_maybe(classes: Sequence[Any]) -> str:
    """Return a way to say "maybe" that is no class, or else a blank."""
    taken = {str(label).casefold() for label in classes}
    return next((word for word in _SPELLINGS[MAYBE] if word not in taken), "")


def rows_of(table: pd.DataFrame, ids: Array, meant: Any = MISSING) -> Array:
    """Return the position among the ids of each row's item.

    A spreadsheet saves 007 as 7. That is mended where a request shows which item was `meant`.
    """
    typed, known = column(table, "item", required=True), as_text(ids).to_numpy()
    rows, whole = lookup(typed, known), without_decimals(typed)
    rows[rows == MISSING] = lookup(whole[rows == MISSING], known)
    for i in np.flatnonzero((meant != MISSING) & (meant != rows)):
        if re.sub(r"^0+(?=\d)", "", known[meant[i]]) == whole[i]:
            rows[i] = meant[i]
    if (is_unknown := rows == MISSING).any():
        first = typed[is_unknown][0]
        advice = f"expected an id of the pool, such as {known[0]!r}"
        if alike := [each for each in known if first and each.lstrip("0") == first.lstrip("0")]:
            advice = f"if that is {alike[0]!r}, format the column as text, or use .xlsx"
        refuse(table, is_unknown, "has the item {!r}; {}.", first, advice)
    return rows
