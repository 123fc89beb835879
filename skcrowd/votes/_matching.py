"""Line votes up with the rows of something else, such as features or predictions.

Where both sides have ids, they are matched by id. Where only the votes have, they are matched by
position, unless `Votes` chose its own order, which the other side cannot be known to follow.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, as_pandas, preview
from skcrowd.votes._encoding import as_index, as_series, by_item, is_long, lookup, melt

if TYPE_CHECKING:
    from skcrowd.votes._container import Votes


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


def check_positional(votes: Votes, name: str) -> None:
    """Insist that rows without ids can be taken to follow the votes' order."""
    if not votes.items_given and not votes.items_numbered:
        raise ValueError(_unordered(name, votes.items))


def _unordered(name: str, items: Array) -> str:
    """Say that something cannot be matched with items that were sorted."""
    return (
        f"{name} has no item ids to match with the votes, whose rows are their items sorted: "
        f"{preview(items, 3)}. Build the votes with items=, the ids in the order of the rows of "
        f"{name}, as in Votes.from_long(table, items=X.index)."
    )


def places_among(index: pd.Index, votes: Votes) -> Array | None:
    """Return where each of the votes' rows is in the index of ``X``, or None to go by position."""
    ids = index.to_flat_index().to_numpy()
    if np.array_equal(ids, votes.items):
        return None
    is_shared = as_index(votes.items).isin(ids)
    if _holds_ids(index, votes) and (is_shared.any() or not votes.items_numbered):
        if not is_shared.all():
            raise ValueError(
                "X is matched to the votes by its index, which lacks item "
                f"{preview(votes.items[~is_shared])}. Build the votes with items=X.index, and "
                "only then split the two, as a search does. If that index holds no ids, drop it."
            )
        if not index.is_unique or not as_index(votes.items).is_unique:
            raise ValueError(
                "X and the votes are in different orders, and repeat some ids. Put them in "
                "the same order, or build the votes with items= before any item is repeated."
            )
        return lookup(votes.items, ids)
    check_positional(votes, "X")
    if is_shared.all() and len(ids) == len(votes) and pd.Index(ids).is_unique:
        raise ValueError(_ambiguous("X", ids, votes.items))
    return None


def in_order_of(votes: Votes, values: Any, name: str) -> Any:
    """Put what has an entry for each of the votes' items, such as predictions, in their order.

    A mapping, or a pandas object, may have other items too.
    """
    if not has_ids(values, votes.items):
        check_positional(votes, name)
        return as_pandas(values)
    if isinstance(values, Mapping):
        values = by_item(values).rename_axis("item")
    ids = values.index.to_flat_index().to_numpy()
    if np.array_equal(ids, votes.items):
        return values
    is_shared = as_index(votes.items).isin(ids)
    # Row numbers are ids for certain only if these items were drawn from among them.
    is_drawn = len(ids) > len(votes) and (votes.items_numbered or not votes.items_given)
    if is_default(values.index) and is_shared.all() and not is_drawn:
        raise ValueError(_ambiguous(name, ids, votes.items))
    if not values.index.is_unique:
        repeated = values.index[values.index.duplicated()].unique()
        raise ValueError(
            f"{name} has several rows for item {preview(repeated)}; keep one for each."
        )
    if not is_shared.all():
        raise ValueError(
            f"{name} is matched to the votes by its index, which lacks item "
            f"{preview(votes.items[~is_shared])}. If its rows are in the order of the votes' "
            f"items=, pass {name}.to_numpy()."
        )
    return values.iloc[lookup(votes.items, ids)]


def gold_table(gold: Any, items: Array, predicates: Array, items_given: bool) -> pd.DataFrame:
    """Lay out trusted labels, in any accepted form, as a long table."""
    is_keyed, gold = has_ids(gold, items), as_pandas(gold)
    if is_long(gold):
        return gold
    if isinstance(gold, Mapping):
        gold = by_item(gold)
    elif is_keyed:
        is_shuffle = len(gold) == len(items) and gold.index.isin(items).all()
        if is_default(gold.index) and is_shuffle and not are_row_numbers(items):
            raise ValueError(_ambiguous("gold", gold.index.to_numpy(), items))
    elif not items_given and not are_row_numbers(items):
        raise ValueError(_unordered("gold", items))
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


def _holds_ids(index: pd.Index, votes: Votes) -> bool:
    """Say whether an index holds item ids, and not the row numbers of some earlier table."""
    if not pd.api.types.is_numeric_dtype(index):
        return True
    if is_default(index):
        return False
    return not votes.items_given or (index.name is not None and not votes.items_numbered)


def _ambiguous(name: str, ids: Array, items: Array) -> str:
    row = np.argmax(ids[: len(items)] != items)
    return (
        f"{name} is indexed by the same numbers as the items, but in another order: its row {row} "
        f"is {preview([ids[row]])}, and the item is {preview([items[row]])}. These may be ids or "
        f"row numbers. If they are ids, put the rows in the items' order with {name}.loc[ids]. If "
        f"the rows line up as they are, give them those ids with {name}.set_axis(ids)."
    )


def in_class_order(table: Any, classes: Array) -> Any:
    """Order a frame's columns as the classes, if it names them, as they are or as text."""
    columns = {str(name): name for name in getattr(table, "columns", [])}
    names = [str(name) for name in classes.tolist()]
    return table[[columns[name] for name in names]] if set(columns) == set(names) else table
