"""Turn the reasons that screeners give in their own words into the names of predicates."""

import warnings
from collections.abc import Container, Mapping

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._cells import AND
from skcrowd.io._files import where
from skcrowd.io.platforms._long import meaning

# Reasons that were found among notes. They count only where they are mapped.
NOTED = "noted_reason"


def map_reasons(table: pd.DataFrame, reasons: Mapping[str, str | None]) -> pd.DataFrame:
    """Replace each reason by its predicate; of several, by the one that is mapped first."""
    known = {meaning(new): new for new in reasons.values() if new} | {
        meaning(old): new for old, new in reasons.items()
    }
    if NOTED in table:
        table = _with_noted(table, known)
    if "reason" not in table:
        raise ValueError(
            "Reasons were mapped (--reason), but the votes come with none. Leave that out or, if "
            "a table has one reason for each vote, name that column (--reason-column)."
        )
    if table["reason"].isna().all():
        warnings.warn("No vote has a reason, so none was mapped.", stacklevel=2)
    parts = {
        cell: [cell] if meaning(cell) in known else cell.split(AND)
        for cell in table["reason"].dropna().unique()
    }
    unknown = {p: cell for cell, some in parts.items() for p in some if meaning(p) not in known}
    if unknown:
        row = table[table["reason"] == next(iter(unknown.values()))].iloc[0]
        raise ValueError(
            f"{where(row['file'], row['line'])}: the mapping of reasons has no entry for "
            f"{preview(unknown, 40)}. Map each to a predicate, or to nothing "
            "(--reason TEXT=PREDICATE, or --reason TEXT=)."
        )
    predicates = {}
    for cell, some in parts.items():
        named = {known[meaning(part)] for part in some}
        predicates[cell] = next((new for new in reasons.values() if new and new in named), None)
    table["reason"] = pd.Series(map(predicates.get, table["reason"]), table.index, object)
    return table


def _with_noted(table: pd.DataFrame, known: Container[str]) -> pd.DataFrame:
    noted = table[NOTED].dropna()
    is_mapped = noted.map(lambda reason: meaning(reason) in known).astype(bool)
    if is_mapped.any() and not is_mapped.all():
        warnings.warn(
            f"Left out the reasons {preview(noted[~is_mapped].unique(), 40)}, which are not "
            "mapped (--reason TEXT=PREDICATE).",
            stacklevel=3,
        )
        noted = noted[is_mapped]
    table["reason"] = noted.combine_first(table["reason"]) if "reason" in table else noted
    return table
