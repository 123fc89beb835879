"""Rayyan's exports: the articles, and the log of what each reviewer did."""

import re
from pathlib import Path

import pandas as pd

from skcrowd.io._citations import read_records
from skcrowd.io._files import PathLike
from skcrowd.io._long import Answers, Labels, finish, meaning, pick_predicates
from skcrowd.io._sheet import Sheet

# The decisions are a Ruby hash: {"Ann"=>"Included", "Bo "=>"Maybe"}.
_STRING = r'"((?:[^"\\]|\\.)*)"'
_PAIR = re.compile(rf"{_STRING}\s*=>\s*{_STRING}")
_DECISIONS = re.compile(rf"RAYYAN-INCLUSION:\s*\{{(?:\s*{_PAIR.pattern}\s*,?)*\s*\}}")
# In the log 0 is not a no, so it must not be passed on as a number.
_LOGGED = {"1": "Included", "-1": "Excluded", "0": "Maybe", "deleted": ""}


def read_rayyan(
    path: PathLike,
    *,
    item: str | None = None,
    answers: Answers = None,
    labels: Labels = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read each reviewer's latest decision from Rayyan.

    Parameters
    ----------
    path : path-like
        The articles as CSV or RIS, or ``customizations_log.csv``.
    item : str, optional
        The column that holds your id, such as ``doi``; by default Rayyan's key.
    answers, labels, encoding
        As for :func:`read_votes`. There is one question, ``decision``, and the table has no
        predicate column unless `answers` names it.

    Returns
    -------
    DataFrame
        As for :func:`read_votes`. The labels are ``Included``, ``Excluded`` and ``Maybe``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_rayyan
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "articles.csv")
    ...     _ = path.write_text('key,notes\nrayyan-1,RAYYAN-INCLUSION: {"Ann "=>"Maybe"}\n')
    ...     read_rayyan(path).iloc[0, :3].tolist()
    ['rayyan-1', 'Ann', 'Maybe']
    """
    headings = ["key", "notes", "article_id", "value", item]
    sheet = read_records(Path(path), headings, encoding=encoding)
    if sheet.find("article_id") and sheet.find("value"):
        ids = sheet.column(item) if item else "rayyan-" + sheet.column("article_id")
        table, dropped = _from_log(sheet, ids)
    else:
        ids = sheet.column(item) if item else sheet.column("key", "accession", "id")
        table, dropped = _from_notes(sheet, ids)
    if answers:
        table = pick_predicates(sheet, table.assign(predicate="decision"), answers)
    dropped = {reason: int(count) for reason, count in dropped.items() if count}
    return finish(sheet, table.assign(gold=""), labels, dropped, ids.name)


def _from_notes(sheet: Sheet, ids: pd.Series) -> tuple[pd.DataFrame, dict[str, int]]:
    notes = sheet.column("notes", advice="Export the articles with their decisions.")
    hashes = notes.map(lambda note: found[0] if (found := _DECISIONS.search(note)) else "")
    broken = notes.str.contains("RAYYAN-INCLUSION", case=False) & (hashes == "")
    sheet.refuse(broken, "the decisions after RAYYAN-INCLUSION are damaged. Export them again.")
    pairs = hashes.map(_PAIR.findall).explode().dropna()
    votes = [[re.sub(r"\\(.)", r"\1", part).strip() for part in pair] for pair in pairs]
    table = pd.DataFrame(votes, pairs.index, ["worker", "label"], dtype=object)
    return table.assign(item=ids.loc[pairs.index]), {"undecided": len(ids) - pairs.index.nunique()}


def _from_log(sheet: Sheet, ids: pd.Series) -> tuple[pd.DataFrame, dict[str, int]]:
    decides, value = sheet.column("key").map(meaning) == "included", sheet.column("value")
    label = value.map(meaning).map(_LOGGED)
    sheet.refuse(decides & label.isna(), "the decision is {}; expected 1, 0 or -1.", value)
    created = sheet.column("created_at")
    time = pd.to_datetime(created, format="ISO8601", utc=True, errors="coerce")
    sheet.refuse(decides & time.isna(), "the time is {}, not like 2024-01-31T09:00:00Z.", created)
    worker = sheet.column("user_email", "user_id")
    events = pd.DataFrame({"item": ids, "worker": worker, "label": label})
    events = events.loc[time[decides].sort_values(kind="stable").index]
    latest = events.drop_duplicates(["item", "worker"], keep="last")
    withdrawn = latest["label"] == ""
    return latest[~withdrawn], {"replaced": len(events) - len(latest), "withdrawn": withdrawn.sum()}
