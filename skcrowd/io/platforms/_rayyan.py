"""Rayyan's exports: the articles, and the log of what each reviewer did."""

import re
import warnings

import pandas as pd

from skcrowd.io._files import join_choices
from skcrowd.io._sheet import Sheet
from skcrowd.io.citations._parsing import read_records
from skcrowd.io.platforms._labels import meaning
from skcrowd.io.platforms._long import VoteFile, as_one_question, shown_text
from skcrowd.io.platforms._order import read_times

# The decisions are a Ruby hash: {"Ann"=>"Included", "Bo "=>"Maybe"}.
_STRING = r'"((?:[^"\\]|\\.)*)"'
_PAIR = re.compile(rf"{_STRING}\s*=>\s*{_STRING}")
_DECISIONS = re.compile(rf"RAYYAN-INCLUSION:\s*\{{(?:\s*{_PAIR.pattern}\s*+,?)*\s*\}}")
_POOLED = r"RAYYAN-EXCLUSION-REASONS:(.*?)(?:\| (?:RAYYAN|USER)-|$)"
_REASON = r'^"?__EXR__(.*?)"?$'
# In the log 0 is not a no, so it must not be passed on as a number.
_LOGGED = {"1": "Included", "-1": "Excluded", "0": "Maybe", "deleted": ""}


def read(file: VoteFile) -> pd.DataFrame:
    """Read each reviewer's latest decision on each article."""
    file.accept("label", "notes|value")
    file.accept("worker", "user email")
    item = file.options.pop("item", None)
    sheet = read_records(file, ["key", "notes", "article_id", "value", item])
    if sheet.find("article_id") and sheet.find("value"):
        ids = sheet.column(item) if item else "rayyan-" + sheet.column("article_id")
        table = _from_log(file, sheet, ids)
    else:
        ids = sheet.column(item) if item else sheet.column("key", "accession", "id")
        table = _from_notes(file, sheet, ids)
    file.item_column = ids.name
    return as_one_question(file, table.assign(gold=""), "decision")


def _from_notes(file: VoteFile, sheet: Sheet, ids: pd.Series) -> pd.DataFrame:
    notes = sheet.column("notes", advice="Export the articles with their decisions.")
    # Records that were exported and imported again keep the old decisions ahead of the new.
    n_decisions = notes.map(lambda note: len(_PAIR.findall(_hashes(note))))
    notes = notes.map(_latest_round)
    hashes = notes.map(_hashes)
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
    file.dropped["undecided"] += len(ids) - pairs.index.nunique()
    file.dropped["replaced"] += n_decisions.sum() - len(pairs)
    return table


def _latest_round(note: str) -> str:
    earlier, mark, latest = note.rpartition("RAYYAN-INCLUSION:")
    return mark + latest if mark in earlier else note


def _hashes(note: str) -> str:
    return "".join(found[0] for found in _DECISIONS.finditer(note))


def _from_log(file: VoteFile, sheet: Sheet, ids: pd.Series) -> pd.DataFrame:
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
    file.dropped["replaced"] += decides.sum() - len(latest)
    return file.without(latest, (latest["label"] == "").map({True: "withdrawn", False: ""}))
