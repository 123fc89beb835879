"""The decisions in the exports of Rayyan, ASReview and Covidence, which screen references."""

import re
from collections.abc import Iterable

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import join_choices, parse_json, warn, where
from skcrowd.io._sheet import Sheet, match
from skcrowd.io.citations._items import IDS, read_records
from skcrowd.io.platforms._labels import NOTED, all_times, meaning, read_times
from skcrowd.io.platforms._long import WORKERS, VoteFile, as_one_question, shown_text, submissions
from skcrowd.votes import NO, YES, fold, json_cell

# The decisions are a Ruby hash: {"Ann"=>"Included", "Bo "=>"Maybe"}.
_STRING = r'"((?:[^"\\]|\\.)*)"'
_PAIR = re.compile(rf"{_STRING}\s*=>\s*{_STRING}")
_DECISIONS = re.compile(rf"RAYYAN-INCLUSION:\s*\{{(?:\s*{_PAIR.pattern}\s*+,?)*\s*\}}")
_POOLED = r"RAYYAN-EXCLUSION-REASONS:(.*?)(?:\| (?:RAYYAN|USER)-|$)"
_LOGGED_REASON = r'^"?__EXR__(.*?)"?$'
# In the log 0 is not a no, so it must not be passed on as a number.
_LOGGED = {"1": "Included", "-1": "Excluded", "0": "Maybe", "deleted": ""}

# The headings that version 1 takes for labels. It writes its own over the last such column.
_OLD_HEADINGS = """included final_included label label_included included_label included_final
    included_flag include""".split()  # noqa: SIM905
NOTE = r"\bASReview_(relevant|irrelevant|not_seen)\b"
_UNSEEN = ("", "-1", "na", "nan")  # the last two where R or pandas has saved the file again
_NOTED = {"relevant": "1", "irrelevant": "0", "not_seen": ""}
_FIELD = r'\b(asreview_(?:time|user_name|user_email)): ("(?:[^"\\]|\\.)*")'

NUMBER = "Covidence #"
# By the word that Covidence puts in a file's name, as in review_1_select_csv_20240131.csv.
# A study in "excluded" passed on its abstract, so whether it is a yes or a no is for the user.
_LISTS = {
    "irrelevant": "Excluded",
    "select": "Included",
    "included": "Included",
    "excluded": "Excluded on full text",
}
_NOTED_REASON = r"(?i)Exclusion reason:([^;\n]*)"
_DOUBTS = {"not", "non", "no", "screen"}


def rayyan(file: VoteFile) -> pd.DataFrame:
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
        warn(
            f"{sheet.path}: left out the reasons of {n_shared} articles that several reviewers "
            "excluded. customizations_log.csv says who gave which."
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
    events["reason"] = sheet.column("key").str.extract(_LOGGED_REASON)[0]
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


def asreview(file: VoteFile) -> pd.DataFrame:
    """Read each record's label, ``1`` or ``0``. One that nobody has seen is left out.

    The item is by default the column that :func:`read_items` takes for the id.
    """
    path, item = file.path, file.options.get("item")
    headings = [item, *IDS, *_OLD_HEADINGS, "asreview_label", "asreview_ranking"]
    sheet = read_records(file, headings)
    if not label_columns(sheet.cells) and any(sheet.get("notes").map(re.compile(NOTE).search)):
        sheet = _with_notes_as_columns(sheet)
    advice = "Expected ASReview's labels; export the records from it again."
    *stale, newest = label_columns(sheet.cells) or ["asreview_label"]
    typed = sheet.column(newest, advice=advice)
    file.accept("label", f"notes|{fold(newest)}")
    if stale:
        warn(
            f"{path}: read the labels in {newest!r}, where ASReview 1 writes them, and not those "
            f"in {preview(stale)}. To read another column, name it (--label-column)."
        )
    meanings = typed.map(meaning)
    label = meanings.where(meanings.isin(["1", "0"]), typed).mask(meanings.isin(_UNSEEN), "")
    if not file.maps_labels:
        is_known = meanings.isin([*YES, *NO, "maybe", *_UNSEEN])
        problem = "ASReview's label is {}; expected 1, 0 or a blank. Mend it, or map the labels."
        sheet.refuse(~is_known, problem, typed)
    times = sheet.get("asreview_time")
    if all_times(times[label != ""]) is None:
        warn(
            f"{path}: left out the times, as they are not all like 2024-01-31 09:00:00; the first "
            f"is {times[times != ''].iloc[0][:40]!r}. Use the file as ASReview wrote it."
        )
    ids = sheet.column(item) if item else _ids(sheet)
    worker = _screeners(sheet)
    if list(map(fold, file.options.get("voters", ()))) == [fold(newest)]:
        (worker,) = file.options.pop("voters")
    rows = submissions(file, sheet, sheet.cells, ids, worker=worker, label=label, time=times)
    rows = file.without(rows, (label == "").map({True: "undecided", False: ""}))
    return as_one_question(file, rows, "decision", newest)


def label_columns(headings: Iterable[str]) -> list[str]:
    """Return the headings that ASReview takes for labels. Its own decisions are under the last."""
    old = set(map(fold, _OLD_HEADINGS))
    return match("asreview_label", headings) or [name for name in headings if fold(name) in old]


def _with_notes_as_columns(sheet: Sheet) -> Sheet:
    notes = sheet.column("notes")
    found = notes.map(lambda note: set(re.findall(NOTE, note)))
    problem = "the notes have several of ASReview's labels; delete all but one."
    sheet.refuse(found.map(len) > 1, problem)
    cells = sheet.cells.assign(asreview_label=[_NOTED[min(some or {"not_seen"})] for some in found])
    for line, note in notes.items():
        for name, quoted in re.findall(_FIELD, note):
            if name not in cells:
                cells[name] = ""
            cells.loc[line, name] = json_cell(parse_json(quoted, where(sheet.path, line)))
    return Sheet(sheet.path, cells)


def _screeners(sheet: Sheet) -> pd.Series:
    """Return the names, or the addresses where a name is missing or is several people's."""
    names = sheet.get("asreview_user_name", *WORKERS)
    emails = sheet.get("asreview_user_email")
    is_shared = emails.mask(emails == "").groupby(names).transform("nunique") > 1
    return names.mask((names == "") | is_shared, emails)


def _ids(sheet: Sheet) -> pd.Series:
    filled = [ids for ids in map(sheet.get, IDS) if all(ids)]
    unique = [ids for ids in filled if ids.is_unique]
    if filled:  # none is unique where several people's exports were joined
        return (unique or filled)[0]
    # The rows' numbers would not do: ASReview sorts its export by label and rank.
    raise ValueError(
        f"{sheet.path} is ASReview's export, but no id is filled in for every record. Name the "
        f"item column (--item-column), among {preview(sheet.cells.columns, 40)}."
    )


def covidence(file: VoteFile) -> pd.DataFrame:
    """Read one list as the decisions of the worker ``Covidence``. Its name says which list."""
    path, item = file.path, file.options.get("item", NUMBER)
    sheet = file.table([NUMBER, "Title", item])
    ids = sheet.column(item, advice="Export a list from Covidence as CSV.")
    words = set(re.findall(r"[a-z]+", path.name.lower()))
    lists = words & _LISTS.keys()
    if len(lists) != 1 or words & _DOUBTS:
        raise ValueError(
            f"{path} is a list from Covidence, which holds no votes, and its name does not say "
            "which list. Name it irrelevant.csv, select.csv (for full-text review), excluded.csv "
            "or included.csv. Or add a column 'label' with yes or no in each row, and name the "
            f"item column, such as {NUMBER!r}."
        )
    (name,) = lists
    warn(
        f"{path}: Covidence exports no screener's vote. As the file's name has {name!r}, each "
        f"study in it is one decision of the team, {_LISTS[name]!r}."
    )
    columns = {"worker": "Covidence", "label": _LISTS[name]}
    if name == "excluded" and sheet.find("Notes"):
        columns[NOTED] = sheet.column("Notes").str.extract(_NOTED_REASON)[0].fillna("").str.strip()
    rows = submissions(file, sheet, sheet.cells, ids, **columns)
    return as_one_question(file, rows, "decision")
