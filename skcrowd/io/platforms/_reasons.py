"""Turn the reasons that screeners give in their own words into the names of predicates."""

from collections.abc import Mapping
from typing import TypeAlias

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._cells import AND
from skcrowd.io._files import where
from skcrowd.io.platforms._long import meaning

Reasons: TypeAlias = Mapping[str, str | None] | None


def map_reasons(table: pd.DataFrame, reasons: Reasons) -> pd.DataFrame:
    """Replace each reason by its predicate; of several, by the one that is mapped first."""
    if reasons is None or "reason" not in table:
        return table
    known = {meaning(new): new for new in reasons.values() if new} | {
        meaning(old): new for old, new in reasons.items()
    }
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
