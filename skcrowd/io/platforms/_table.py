"""Votes in a spreadsheet of the user's own making."""

from typing import Any

import pandas as pd

from skcrowd.io._sheet import Sheet, beside
from skcrowd.io.platforms._long import WORKERS, VoteFile, as_one_question, shown_text, stacked
from skcrowd.io.platforms._surveys import not_responses, votes_by_item, without_subheadings
from skcrowd.votes import read_scores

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


def read(file: VoteFile) -> pd.DataFrame:
    """Read a table with a row per vote, or with a column per question, worker or item."""
    given, file.options = file.options, {}
    voters, votes_on = given.get("voters", []), given.get("votes_on", [])
    headings = _headings(given)
    expected = [name for names in headings.values() for name in names]
    expected += [*voters, *votes_on, *file.answers]
    expected += [name.rpartition(".")[0] for name in file.answers]
    sheet = without_subheadings(file.table(expected))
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
        table = _filled(pd.concat(votes_by_item(sheet, rows, votes_on, taken)))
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
    table = file.without(table, not_responses(sheet).reindex(table.index, fill_value=""))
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
