"""Rayyan's exports: the articles, and the log of what each reviewer did."""

import re
import warnings
from pathlib import Path

import pandas as pd

from skcrowd.io._cells import join_choices
from skcrowd.io._files import PathLike
from skcrowd.io._sheet import Sheet, check_file_options
from skcrowd.io.citations._parsing import read_records
from skcrowd.io.platforms._long import (
    Answers,
    Labels,
    finish,
    meaning,
    pick_predicates,
    shown_text,
)
from skcrowd.io.platforms._order import read_times
from skcrowd.io.platforms._reasons import Reasons, map_reasons

# The decisions are a Ruby hash: {"Ann"=>"Included", "Bo "=>"Maybe"}.
_STRING = r'"((?:[^"\\]|\\.)*)"'
_PAIR = re.compile(rf"{_STRING}\s*=>\s*{_STRING}")
_DECISIONS = re.compile(rf"RAYYAN-INCLUSION:\s*\{{(?:\s*{_PAIR.pattern}\s*+,?)*\s*\}}")
_POOLED = r"RAYYAN-EXCLUSION-REASONS:(.*?)(?:\| (?:RAYYAN|USER)-|$)"
_REASON = r'^"?__EXR__(.*?)"?$'
# In the log 0 is not a no, so it must not be passed on as a number.
_LOGGED = {"1": "Included", "-1": "Excluded", "0": "Maybe", "deleted": ""}


def read_rayyan(
    path: PathLike,
    *,
    item: str | None = None,
    answers: Answers = None,
    labels: Labels = None,
    reasons: Reasons = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read each reviewer's latest decision from Rayyan.

    Parameters
    ----------
    path : path-like
        The articles as CSV or RIS, or ``customizations_log.csv``.
    item : str, optional
        The column that holds your id, such as ``doi``; by default Rayyan's key.
    answers, labels, reasons, sheet, encoding
        As for :func:`read_votes`. There is one question, ``decision``, and the table has no
        predicate column unless `answers` names it.

    Returns
    -------
    DataFrame
        As for :func:`read_votes`. The labels are ``Included``, ``Excluded`` and ``Maybe``. An
        exclusion has its reviewer's `reason`. The articles pool the reasons of all reviewers, so
        from them only a sole exclusion gets one.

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
    check_file_options([path], sheet, encoding)
    headings = ["key", "notes", "article_id", "value", item]
    source = read_records(Path(path), headings, encoding=encoding, sheet=sheet)
    if source.find("article_id") and source.find("value"):
        ids = source.column(item) if item else "rayyan-" + source.column("article_id")
        table, dropped = _from_log(source, ids)
    else:
        ids = source.column(item) if item else source.column("key", "accession", "id")
        table, dropped = _from_notes(source, ids)
    if answers:
        table, _ = pick_predicates(source, table.assign(predicate="decision"), answers)
    dropped = {reason: int(count) for reason, count in dropped.items() if count}
    return map_reasons(finish(source, table.assign(gold=""), labels, dropped, ids.name), reasons)


def _from_notes(sheet: Sheet, ids: pd.Series) -> tuple[pd.DataFrame, dict[str, int]]:
    notes = sheet.column("notes", advice="Export the articles with their decisions.")
    # Records that were exported and imported again keep the old decisions ahead of the new.
    n_decisions = notes.map(lambda note: sum(len(_PAIR.findall(h)) for h in _hashes(note)))
    notes = notes.map(_latest_round)
    hashes = notes.map(lambda note: "".join(_hashes(note)))
    broken = notes.str.contains("RAYYAN-INCLUSION", case=False) & (hashes == "")
    sheet.refuse(broken, "the decisions after RAYYAN-INCLUSION are damaged. Export them again.")
    pairs = hashes.map(_PAIR.findall).explode().dropna()
    votes = [[re.sub(r"\\(.)", r"\1", part).strip() for part in pair] for pair in pairs]
    table = pd.DataFrame(votes, pairs.index, ["worker", "label"], dtype=object)
    table = table.assign(item=ids, text=shown_text(sheet)).iloc[: len(pairs)]
    pooled = notes.str.extract(_POOLED, flags=re.MULTILINE)[0].fillna("").loc[pairs.index]
    excludes = table["label"].map(meaning) == "excluded"
    alone = excludes.groupby(level=0).transform("sum") == 1
    table["reason"] = pooled.where(excludes & alone, "").map(lambda r: join_choices(r.split(",")))
    if n_shared := table.index[excludes & ~alone & (pooled != "")].nunique():
        warnings.warn(
            f"{sheet.path}: left out the reasons of {n_shared} articles that several reviewers "
            "excluded. customizations_log.csv says who gave which.",
            stacklevel=3,
        )
    n_undecided = len(ids) - pairs.index.nunique()
    return table, {"undecided": n_undecided, "replaced": n_decisions.sum() - len(pairs)}


def _latest_round(note: str) -> str:
    earlier, mark, latest = note.rpartition("RAYYAN-INCLUSION:")
    return mark + latest if mark in earlier else note


def _hashes(note: str) -> list[str]:
    return [found[0] for found in _DECISIONS.finditer(note)]


def _from_log(sheet: Sheet, ids: pd.Series) -> tuple[pd.DataFrame, dict[str, int]]:
    decides, value = sheet.column("key").map(meaning) == "included", sheet.column("value")
    label = value.map(meaning).map(_LOGGED)
    sheet.refuse(decides & label.isna(), "the decision is {}; expected 1, 0 or -1.", value)
    created = sheet.column("created_at")
    time = read_times(created)
    sheet.refuse(decides & time.isna(), "the time is {}, not like 2024-01-31T09:00:00Z.", created)
    worker = sheet.column("user_email", "user_id")
    events = pd.DataFrame({"item": ids, "worker": worker, "label": label, "time": created})
    events["reason"] = sheet.column("key").str.extract(_REASON)[0]
    events = events.loc[time.sort_values(kind="stable").index]
    given = events.dropna(subset="reason").drop_duplicates(
        ["item", "worker", "reason"], keep="last"
    )
    reasons = given[given["label"] == _LOGGED["1"]].groupby(["item", "worker"])["reason"]
    by_voter = {voter: join_choices(some) for voter, some in reasons}
    latest = events[decides[events.index]].drop_duplicates(["item", "worker"], keep="last")
    rows = latest[["item", "worker", "label"]].to_numpy()
    latest = latest.assign(
        reason=[by_voter.get((i, w), "") if said == "Excluded" else "" for i, w, said in rows]
    )
    withdrawn = latest["label"] == ""
    dropped = {"replaced": decides.sum() - len(latest), "withdrawn": withdrawn.sum()}
    return latest[~withdrawn], dropped
