"""Votes in a spreadsheet of the user's own making, or from a survey tool."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import warn
from skcrowd.io._sheet import Sheet, beside, starred
from skcrowd.io.platforms._labels import meaning
from skcrowd.io.platforms._long import WORKERS, VoteFile, as_one_question, shown_text, stacked
from skcrowd.votes import fold, read_scores

# The headings that are understood without being named. A long table's "id" often numbers its rows.
HEADINGS = {
    "item": ("item", "item_id", "task", "task_id"),
    "predicate": ("predicate",),
    "worker": WORKERS,
    "label": ("label",),
    "gold": ("gold",),
    "reason": (),
    "score": (),
}
TIMES = ("time", "timestamp", "updated_at", "submitted_at", "created_at")
_ADVICE = (
    "Name the {0} column (--{0}-column) or, if each worker has a column, name the voters "
    "(--voter). If each item has one, name those (--votes-on). A platform's export needs --format."
)
# Why a response of Qualtrics does not count, by its status in words or in numbers, or its channel.
_NOT_RESPONSES = {
    **dict.fromkeys(["survey preview", "offline survey preview", "1", "17", "preview"], "preview"),
    **dict.fromkeys(["survey test", "2", "test"], "test"),
    **dict.fromkeys(["spam", "survey preview spam", "imported spam", "8", "9", "12"], "spam"),
}
# What SurveyMonkey writes under a question that has no parts.
_WHOLE_QUESTION = ("", "response", "open-ended response")
# What Google Forms and Microsoft Forms record about a response.
_BOOKKEEPING = """id timestamp username name email email_address start_time completion_time
    last_modified_time""".split()  # noqa: SIM905


def own_table(file: VoteFile) -> pd.DataFrame:
    """Read a table with a row per vote, or with a column per question, worker or item."""
    given, file.options = file.options, {}
    voters, votes_on = given.get("voters", []), given.get("votes_on", [])
    headings = _headings(given)
    expected = [name for names in headings.values() for name in names]
    expected += [*voters, *votes_on, *file.answers]
    expected += [name.rpartition(".")[0] for name in file.answers]
    sheet = _without_subheadings(file.table(expected))
    columns = {
        role: sheet.column(*names)
        for role, names in headings.items()
        if role in given or sheet.find(*names)
    }
    if "item" not in columns and voters:
        numbers = map(str, range(1, len(sheet.cells) + 1))
        columns["item"] = pd.Series(numbers, sheet.cells.index, dtype=object, name="row number")
    elif "item" not in columns and not votes_on:
        sheet.column("item", advice=_ADVICE.format("item"))
    file.item_column = "the headings" if votes_on else columns["item"].name
    details = {"answer": sheet.sole("answer_id"), "time": sheet.sole(*TIMES)}
    if "reason" not in given and sheet.sole("reason").name:
        details["reason"] = sheet.column("reason")
    rows = pd.DataFrame({"worker": "", "gold": ""} | columns | details, sheet.cells.index)
    rows["text"] = shown_text(sheet)
    if "score" in given:
        rows["score"], is_bad = read_scores(columns["score"])
        problem = "the score is {}; expected a probability of yes, from 0 to 1."
        sheet.refuse(pd.Series(is_bad, rows.index), problem, columns["score"])
    if "predicate" not in given and "predicate" in rows and not any(rows["predicate"]):
        del rows["predicate"]

    taken = [column.name for column in columns.values()]
    has_questions = file.answers and "predicate" not in rows and "label" not in given
    if voters or votes_on or (has_questions and len(file.answers) > 1):
        if "score" in given or "reason" in given:
            raise ValueError(
                f"{file.path}: one column of scores or reasons cannot serve several votes in a "
                "row. Read one voter or question at a time, or give each vote a row of its own."
            )
        rows = rows.drop(columns="reason", errors="ignore")
    if voters:
        table = _filled(pd.concat(rows.assign(label=sheet.column(v), worker=v) for v in voters))
    elif votes_on:
        taken += [*TIMES, "answer_id"]
        table = _filled(pd.concat(_votes_by_item(sheet, rows, votes_on, taken)))
    elif has_questions:
        table = _filled(stacked(rows, sheet, file.answers, gold=Sheet(file.path, rows[[]])))
    else:
        if "label" not in rows and "score" not in rows:
            sheet.column("label", advice=_ADVICE.format("label"))
        taken += ["text", details["reason"].name] if "reason" in details else ["text"]
        rest = sheet.cells.drop(columns=taken, errors="ignore")
        rest = rest.rename(columns={sheet.find("request"): "request"})
        table = beside(rows.assign(label=rows.get("label", ""), file="", line=0), rest)
    problem = "the label {} marks parts of a text; expected a class."
    sheet.refuse_like(r'\[(\[\d+, ?\d+,|\{")', problem, table["label"])
    table = file.without(table, _not_responses(sheet).reindex(table.index, fill_value=""))
    return as_one_question(file, table, given.get("label", "label"), "label")


def _headings(given: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    """Return the headings to look for in each role that the table's layout has a column for."""
    usual = dict(HEADINGS)
    if "voters" in given:
        if given.keys() & {"worker", "label", "votes_on"}:
            raise ValueError(
                "The voters' columns (--voter) hold the workers and the labels, so name no worker "
                "or label column beside them, and no --votes-on."
            )
        usual |= {"item": (*HEADINGS["item"], "id"), "worker": (), "label": ()}
    if "votes_on" in given:
        if given.keys() & {"item", "label", "gold"}:
            raise ValueError(
                "The items' columns (--votes-on) hold the items and the labels, so name no item, "
                "label or gold column beside them."
            )
        usual |= {"item": (), "label": (), "gold": ()}
    return {role: (given[role],) if role in given else usual[role] for role in usual}


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the blank cells among the votes of several columns."""
    scored = table["score"].notna() if "score" in table else False
    return table[(table["label"] != "") | (table["gold"] != "") | scored]


def _without_subheadings(sheet: Sheet) -> Sheet:
    """Remove the rows of headings that Qualtrics and SurveyMonkey put under the header."""
    cells = sheet.cells
    is_marked = cells[:2].map(_is_import_id).any().to_numpy()
    is_heading = cells.loc[:, is_marked].map(_is_import_id).any(axis=1)
    # The questions' wording may be in any language, but a response's id always starts with R_.
    has_wording = is_heading.iloc[1:2].any() or _is_response(sheet).tolist()[:2] == [False, True]
    respondents = sheet.sole("Respondent ID", "RespondentID")
    collectors = sheet.sole("Collector ID", "CollectorID")
    has_parts = respondents.name and collectors.name and not respondents.iloc[0]
    if has_wording or has_parts:
        is_heading |= (cells == cells.iloc[0].to_numpy()).all(axis=1)  # in each pasted file
    if has_parts:
        cells = cells.set_axis(_with_parts(cells.iloc[0]), axis=1)
    return Sheet(sheet.path, cells[~is_heading])


def _is_import_id(cell: str) -> bool:
    return cell.startswith('{"ImportId"')


def _with_parts(parts: pd.Series) -> list[str]:
    """Head each column ``question [part]``. Only a question's first column has its wording."""
    headings = []
    question = ""
    for name, part in parts.items():
        if not re.fullmatch(r"column \d+", name):  # as a blank heading is read
            question = name
        headings.append(name if fold(part) in _WHOLE_QUESTION else f"{question} [{part}]")
    return headings


def _not_responses(sheet: Sheet) -> pd.Series:
    """Return the reason not to count each row of Qualtrics. The other rows are missing."""
    channel = sheet.sole("DistributionChannel", "Distribution Channel")
    # In any other table, a status of 1 may well mean "done".
    if not channel.name and not _is_response(sheet).any():
        return pd.Series(dtype=object)
    marks = pd.concat([sheet.sole("Status", "Response Type"), channel])
    reasons = marks.map(meaning).map(_NOT_RESPONSES).dropna()
    return reasons[~reasons.index.duplicated()]


def _is_response(sheet: Sheet) -> pd.Series:
    ids = sheet.sole("ResponseId", "Response ID", "V1")
    return ids.str.startswith("R_") if ids.name else pd.Series(False, ids.index)


def _votes_by_item(
    sheet: Sheet, rows: pd.DataFrame, names: list[str], taken: Collection[str]
) -> Iterator[pd.DataFrame]:
    """Yield the votes in each item's column. Several names with a ``*`` are several questions.

    `rows` has what is known of each respondent, from the columns `taken`.
    """
    is_anonymous = rows["worker"].map(fold).isin(["", "anonymous"])
    n_anonymous = is_anonymous.drop(_not_responses(sheet).index).sum()
    if n_anonymous:
        warn(
            f"{sheet.path}: {n_anonymous} rows name no worker, so each counts as another "
            "person. If a column says who answered, name it (--worker-column)."
        )
    numbered = [f"{sheet.path}:{line}" for line in rows.index]
    rows = rows.assign(worker=rows["worker"].mask(is_anonymous, numbered), text="")
    n_patterns = sum("*" in name and not sheet.find(name) for name in names)
    for name in names:
        if n_patterns > 1:
            rows = rows.assign(predicate=name.replace("*", "").strip(" []_-:."))
        for heading, item in _items(sheet, name, taken).items():
            yield rows.assign(item=item, label=sheet.column(heading))


def _items(sheet: Sheet, name: str, taken: Collection[str]) -> dict[str, str]:
    """Return the headings that a name stands for, each with its item's id."""
    if sheet.find(name):
        return {name: name}
    skipped = {*map(fold, taken), *map(fold, _BOOKKEEPING)}
    ids = {
        heading: starred(name, heading) for heading in sheet.cells if fold(heading) not in skipped
    }
    items = {heading: id or heading for heading, id in ids.items() if id is not None}
    if not items:
        sheet.column(name, advice="Name an item's column, or write * in the place of the id.")
    if name == "*":
        warn(f"{sheet.path}: read the columns {preview(items, 20)} as items.")
    return items
