"""When each answer was given, and which rows are one answer."""

import re
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format


def read_times(cells: pd.Series, format: str = "ISO8601") -> pd.Series:
    """Return UTC times, and NaT for anything else. A time without a zone is taken as UTC."""
    cells = cells.astype(object).str.replace(r"\s+", " ", regex=True)
    if format == "ISO8601":  # or a duration of 2024 would be a year
        cells = cells.where(cells.str.match(r"\d{4}-\d\d-\d\d"), None)
    return pd.to_datetime(cells, format=format, utc=True, errors="coerce")


def all_times(cells: pd.Series, format: str = "ISO8601") -> pd.Series | None:
    """Read every filled cell as a time, in `format` or as a spreadsheet saved it again; or none."""
    is_filled = cells != ""
    if (times := read_times(cells, format)).notna().equals(is_filled):
        return times
    first = cells[is_filled].iloc[0]
    if not (re.search(r"\b\d{4}\b", first) and re.search(r"\d:\d\d", first)):
        return None
    with warnings.catch_warnings(action="ignore"):  # that the cell fits only one of the orders
        orders = [False] if first[:4].isdecimal() else [False, True]
        formats = {guess_datetime_format(first, dayfirst) for dayfirst in orders} - {None}
    readings = [read_times(cells, format) for format in formats]
    whole = [times for times in readings if times.notna().equals(is_filled)]
    # Two readings differ if the day and the month could be swapped.
    return whole[0] if whole and whole[0].equals(whole[-1]) else None


def with_times(table: pd.DataFrame, format: str) -> pd.DataFrame:
    """Turn the column `time` into times. If some cannot be read, the rows' order has to do."""
    if (times := all_times(table["time"], format)) is not None:
        return table.assign(time=times)
    if table[table["worker"] != ""].filter(["item", "predicate", "worker"]).duplicated().any():
        unread = table[read_times(table["time"], format).isna() & (table["time"] != "")].iloc[0]
        warnings.warn(
            f"{unread['file']}: {unread['time'][:40]!r} is not a time like 2024-01-31T09:00, so "
            "a worker's lower row counts as the later answer.",
            stacklevel=2,
        )
    return table.drop(columns="time")


def in_order(table: pd.DataFrame, dropped: Counter[str]) -> pd.DataFrame:
    """Put the oldest row first, and keep the latest of those that share an answer's id."""
    if "time" in table:
        order = np.arange(len(table))
        timed = table["time"].notna().to_numpy()  # a row without a time keeps its place
        order[timed] = order[timed][table["time"][timed].argsort(kind="stable").to_numpy()]
        table = table.iloc[order]
    if "answer" in table:
        key = [name for name in ("item", "predicate", "answer") if name in table]
        repeated = table["answer"].notna() & table.duplicated([*key, "worker"], keep="last")
        dropped["repeated"] += int(repeated.sum())
        table = table[~repeated].copy()
        # Two systems can hand out the same number.
        shared = table.duplicated(key, keep=False) & table[["answer", "worker"]].notna().all(axis=1)
        table.loc[shared, "answer"] = table["worker"][shared] + ":" + table["answer"][shared]
    return table.reset_index(drop=True)
