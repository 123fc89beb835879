"""Line votes up with the rows of something else, such as features or predictions.

Where both sides have ids, they are matched by id. Where only the votes have, they are matched by
position, unless `Votes` chose its own order, which the other side cannot be known to follow.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, as_pandas, preview
from skcrowd.votes._container import Votes
from skcrowd.votes._encoding import MISSING, as_index, by_item, lookup
from skcrowd.votes._ids import ambiguous, check_unambiguous, has_ids, is_default, unordered


def check_positional(votes: Votes, name: str) -> None:
    """Insist that rows without ids can be taken to follow the votes' order."""
    if not votes.items_given and not votes.items_numbered:
        raise ValueError(unordered(name, votes.items))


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
        raise ValueError(ambiguous("X", ids, votes.items))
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
    # Row numbers are ids for certain only if these items were drawn from among them.
    is_drawn = len(ids) > len(votes) and (votes.items_numbered or not votes.items_given)
    if not is_drawn:
        check_unambiguous(values.index, votes.items, name)
    if not values.index.is_unique:
        repeated = values.index[values.index.duplicated()].unique()
        raise ValueError(
            f"{name} has several rows for item {preview(repeated)}; keep one for each."
        )
    rows = lookup(votes.items, ids)
    if (rows == MISSING).any():
        raise ValueError(
            f"{name} is matched to the votes by its index, which lacks item "
            f"{preview(votes.items[rows == MISSING])}. If its rows are in the order of the votes' "
            f"items=, pass {name}.to_numpy()."
        )
    return values.iloc[rows]


def _holds_ids(index: pd.Index, votes: Votes) -> bool:
    """Say whether an index holds item ids, and not the row numbers of some earlier table."""
    if not pd.api.types.is_numeric_dtype(index):
        return True
    if is_default(index):
        return False
    return not votes.items_given or (index.name is not None and not votes.items_numbered)


def in_class_order(table: Any, classes: Array) -> Any:
    """Order a frame's columns as the classes, if it names them, as they are or as text."""
    columns = {str(name): name for name in getattr(table, "columns", [])}
    names = [str(name) for name in classes.tolist()]
    return table[[columns[name] for name in names]] if set(columns) == set(names) else table
