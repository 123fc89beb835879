"""Tell item ids from row numbers, and lay out trusted labels by either."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, as_pandas, preview
from skcrowd.votes._encoding import as_index, as_series, by_item, is_long, melt


def are_row_numbers(ids: Array | pd.Index) -> bool:
    """Say whether ids are 0, 1, 2 and so on, in that order."""
    return ids.dtype.kind in "iu" and np.array_equal(ids, np.arange(len(ids)))


def is_default(index: pd.Index) -> bool:
    """Say whether an index is the one that pandas gives to rows that have no ids."""
    return index.name is None and are_row_numbers(index)


def has_ids(values: Any, items: Array) -> bool:
    """Say whether values are keyed by id, and are not just a row for each of some other ids."""
    if not isinstance(values, pd.Series | pd.DataFrame):
        return isinstance(values, Mapping)
    if not is_default(values.index) or len(values) != len(items):
        return True
    known = as_index(items)
    return bool(known.isin(values.index).all() or known.isin(values.index.astype(str)).all())


def unordered(name: str, items: Array) -> str:
    """Say that something cannot be matched with items that were sorted."""
    return (
        f"{name} has no item ids to match with the votes, whose rows are their items sorted: "
        f"{preview(items, 3)}. Build the votes with items=, the ids in the order of the rows of "
        f"{name}, as in Votes.from_long(table, items=X.index)."
    )


def ambiguous(name: str, ids: Array, items: Array) -> str:
    """Say that an index could hold ids or row numbers, and what to do in each case."""
    row = np.argmax(ids[: len(items)] != items)
    return (
        f"{name} is indexed by the same numbers as the items, but in another order: its row {row} "
        f"is {preview([ids[row]])}, and the item is {preview([items[row]])}. These may be ids or "
        f"row numbers. If they are ids, put the rows in the items' order with {name}.loc[ids]. If "
        f"the rows line up as they are, give them those ids with {name}.set_axis(ids)."
    )


def check_unambiguous(index: pd.Index, items: Array, name: str) -> None:
    """Refuse a default index that has all the items in another order, and so may hold no ids."""
    is_other_order = is_default(index) and not np.array_equal(index, items)
    if is_other_order and as_index(items).isin(index).all():
        raise ValueError(ambiguous(name, index.to_numpy(), items))


def gold_table(gold: Any, items: Array, predicates: Array, items_given: bool) -> pd.DataFrame:
    """Lay out trusted labels, in any accepted form, as a long table."""
    is_keyed, gold = has_ids(gold, items), as_pandas(gold)
    if is_long(gold):
        return gold
    if isinstance(gold, Mapping):
        gold = by_item(gold)
    elif is_keyed:
        if len(gold) == len(items):
            check_unambiguous(gold.index, items, "gold")
    elif not items_given and not are_row_numbers(items):
        raise ValueError(unordered("gold", items))
    else:
        columns = getattr(gold, "columns", None)
        gold = np.asarray(gold, dtype=object)
        if len(gold) != len(items):
            raise ValueError(
                f"gold has {len(gold)} rows, but there are {len(items)} items. "
                "For only some of the items, give a dict or a Series by item id."
            )
        gold = pd.DataFrame(gold, as_index(items), columns)
        if columns is None and gold.shape[1] == len(predicates):
            gold.columns = as_index(predicates)
    if gold.ndim == 1 or (gold.shape[1] == 1 and len(predicates) == 1):
        return pd.DataFrame({"item": as_series(gold.index), "label": gold.to_numpy().ravel()})
    return melt(gold, "predicate")
