"""ASReview's exports: a table or RIS, with each record's label."""

import re
import warnings
from collections.abc import Iterable

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import parse_json, where
from skcrowd.io._sheet import Sheet, match
from skcrowd.io.citations._items import IDS
from skcrowd.io.citations._parsing import read_records
from skcrowd.io.platforms._labels import meaning
from skcrowd.io.platforms._long import WORKERS, VoteFile, as_one_question, submissions
from skcrowd.io.platforms._order import all_times
from skcrowd.votes import NO, YES, fold, json_cell

# The headings that version 1 takes for labels. It writes its own over the last such column.
_OLD_HEADINGS = """included final_included label label_included included_label included_final
    included_flag include""".split()  # noqa: SIM905
NOTE = r"\bASReview_(relevant|irrelevant|not_seen)\b"
_UNSEEN = ("", "-1", "na", "nan")  # the last two where R or pandas has saved the file again
_NOTED = {"relevant": "1", "irrelevant": "0", "not_seen": ""}
_FIELD = r'\b(asreview_(?:time|user_name|user_email)): ("(?:[^"\\]|\\.)*")'


def read(file: VoteFile) -> pd.DataFrame:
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
        warnings.warn(
            f"{path}: read the labels in {newest!r}, where ASReview 1 writes them, and not those "
            f"in {preview(stale)}. To read another column, name it (--label-column).",
            stacklevel=2,
        )
    meanings = typed.map(meaning)
    label = meanings.where(meanings.isin(["1", "0"]), typed).mask(meanings.isin(_UNSEEN), "")
    if not file.maps_labels:
        is_known = meanings.isin([*YES, *NO, "maybe", *_UNSEEN])
        problem = "ASReview's label is {}; expected 1, 0 or a blank. Mend it, or map the labels."
        sheet.refuse(~is_known, problem, typed)
    times = sheet.get("asreview_time")
    if all_times(times[label != ""]) is None:
        warnings.warn(
            f"{path}: left out the times, as they are not all like 2024-01-31 09:00:00; the first "
            f"is {times[times != ''].iloc[0][:40]!r}. Use the file as ASReview wrote it.",
            stacklevel=2,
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
