"""When each answer was given, and which rows are one answer."""

import re
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from skcrowd.io._cells import ROUNDED

_ZONES = {" PDT ": " -0700 ", " PST ": " -0800 ", " (GMT|UTC) ": " +0000 "}  # MTurk's


def read_times(cells: pd.Series, format: str = "ISO8601") -> pd.Series:
    """Return UTC times, and NaT for anything else. A time without a zone is taken as UTC."""
    cells = cells.astype(object).str.replace(r"\s+", " ", regex=True)
    for name, offset in _ZONES.items() if "%z" in format else ():
        cells = cells.str.replace(name, offset, regex=True)
    if format == "ISO8601":  # or a duration of 2024 would be a year
        cells = cells.where(cells.str.match(r"\d{4}-\d\d-\d\d"), None)
    return pd.to_datetime(cells, format=format, utc=True, errors="coerce")


def _resaved_times(cells: pd.Series) -> pd.Series | None:
    """Read times as a spreadsheet writes them, unless the day and the month could be swapped."""
    first = cells[cells != ""].iloc[0]
    if not (re.search(r"\b\d{4}\b", first) and re.search(r"\d:\d\d", first)):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the first cell fits only one of the orders
        orders = [False] if first[:4].isdecimal() else [False, True]
        formats = {guess_datetime_format(first, dayfirst) for dayfirst in orders} - {None}
    readings = [read_times(cells, format) for format in formats]
    whole = [times for times in readings if (times.notna() == (cells != "")).all()]
    return whole[0] if whole and whole[0].equals(whole[-1]) else None


def with_times(table: pd.DataFrame, format: str) -> pd.DataFrame:
    """Turn the column `time` into times. If some cannot be read, the rows' order has to do."""
    times = read_times(table["time"], format)
    unread = table[times.isna() & (table["time"] != "")]
    if unread.empty and times.notna().any():
        return table.assign(time=times)
    if len(unread) and (resaved := _resaved_times(table["time"])) is not None:
        return table.assign(time=resaved)
    named = table[table["worker"] != ""].filter(["item", "predicate", "worker"])
    if len(unread) and named.duplicated().any():
        warnings.warn(
            f"{unread['file'].iloc[0]}: {unread['time'].iloc[0][:40]!r} is not a time like "
            "2024-01-31T09:00, so a worker's lower row counts as the later answer.",
            stacklevel=2,
        )
    return table.drop(columns="time")


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Put the oldest row first, and keep the latest of those that share an answer's id."""
    attrs = table.attrs
    if "time" in table:
        order, timed = np.arange(len(table)), table["time"].notna().to_numpy()
        # A row without a time keeps its place.
        order[timed] = order[timed][table["time"][timed].argsort(kind="stable").to_numpy()]
        table = table.iloc[order]
    if "answer" in table:
        # A file that was saved again has 12.0 for 12, and may have lost a long number's digits.
        ids = table["answer"].str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        table = table.assign(answer=ids.where(ids.str.fullmatch(ROUNDED).eq(False), None))
        key = [name for name in ("item", "predicate", "answer") if name in table]
        repeated = table["answer"].notna() & table.duplicated([*key, "worker"], keep="last")
        dropped = Counter(attrs["dropped"]) + Counter(repeated=int(repeated.sum()))
        table, attrs = table[~repeated], attrs | {"dropped": dict(dropped)}
        # Two systems can hand out the same number.
        table = with_own_ids(table, table.duplicated(key, keep=False))
    table = table.reset_index(drop=True)
    table.attrs = attrs
    return table


def with_own_ids(table: pd.DataFrame, rows: pd.Series | bool = True) -> pd.DataFrame:
    """Put the worker's name before ids that are unique only among that worker's answers."""
    if "answer" not in table:
        return table
    rows = table["answer"].notna() & table["worker"].notna() & rows
    table = table.copy()
    table.loc[rows, "answer"] = table["worker"][rows] + ":" + table["answer"][rows]
    return table
