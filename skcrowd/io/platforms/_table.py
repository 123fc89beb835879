"""Votes in a spreadsheet of the user's own making."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd.io._files import PathLike
from skcrowd.io._sheet import Sheet, check_file_options, read_sheet
from skcrowd.io.platforms._exports import PLATFORMS, read_export
from skcrowd.io.platforms._long import (
    OTHERS,
    WORKERS,
    Answers,
    Labels,
    finish,
    named,
    pick_predicates,
    picked,
    picks,
    question_in,
    shown_text,
)
from skcrowd.io.platforms._reasons import Reasons, map_reasons
from skcrowd.io.platforms._signatures import by_headings, recognise
from skcrowd.io.platforms._surveys import not_responses, votes_by_item, without_subheadings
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
# A heading that hints at a platform's export, in a file that lacks the rest of its signature.
_HINTS = {
    "AssignmentId": "mturk",
    "annotation_id": "label_studio",
    "ASSIGNMENT:worker_id": "toloka",
    "_unit_id": "appen",
    "article_id": "rayyan",
}


def read_table(
    path: PathLike,
    *,
    item: str | None = None,
    answers: Answers = None,
    labels: Labels = None,
    predicate: str | None = None,
    worker: str | None = None,
    label: str | None = None,
    gold: str | None = None,
    score: str | None = None,
    reason: str | None = None,
    reasons: Reasons = None,
    voters: Sequence[str] | None = None,
    votes_on: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read votes from a CSV, TSV, .xlsx or JSON Lines table.

    The table has one row per vote, or a column per question (`answers`), per worker (`voters`) or
    per item (`votes_on`). Headings match in any letter case, and titles above them are skipped.
    A platform's export is recognised and read as :func:`read_votes` reads it, with a warning.

    Parameters
    ----------
    path : path-like
    item, predicate, worker, label, gold, reason : str, optional
        The headings of these columns, where they differ. Only the item and the label must exist.
        With `voters` and no item column, the items are numbered from 1.
    score : str, optional
        The column with the voter's own probability of yes. The label may then be missing.
    answers : str, list or dict, optional
        The questions to read: values of the predicate column or, if there is none, the columns
        that hold the answers. A dict also renames them.
    labels, reasons : dict, optional
        As for :func:`read_votes`.
    voters : list of str, optional
        The columns that each hold one worker's votes.
    votes_on : str or list of str, optional
        The columns that each hold the votes on one item, where a row is one worker's. The heading
        is the item's id. A ``*`` stands for the id in several headings, as in ``"An owl? [*]"``;
        several such names are several questions.
    sheet : str, optional
        The worksheet, if several have such a table.
    encoding : str, default="utf-8"

    Returns
    -------
    DataFrame
        As for :func:`read_votes`. A table with one row per vote also keeps its other columns, and
        its rows with a blank label.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "votes.csv")
    ...     _ = path.write_text("Round one\nID;Ann;Bo\n007;yes;no\n008;;no\n")
    ...     read_table(path, voters=["Ann", "Bo"])[["item", "worker", "label", "line"]]
      item worker label  line
    0  007    Ann   yes     3
    1  007     Bo    no     3
    2  008     Bo    no     4
    """
    check_file_options([path], sheet, encoding)
    voters = list(named(voters))
    votes_on = list(named(votes_on))
    given = {"item": item, "predicate": predicate, "worker": worker, "label": label, "gold": gold}
    given |= {"score": score, "reason": reason}
    as_table = partial(_read_plain, path, given, answers, labels, voters, votes_on, sheet, encoding)
    expected = [*filter(None, given.values()), *voters, *votes_on, *named(answers)]
    expected += ["item", "worker", "label"]
    format, headings = recognise(Path(path), expected, encoding, sheet)
    if format is None:
        return map_reasons(as_table(), reasons)
    every = {**given, "answers": answers, "labels": labels, "voters": voters, "sheet": sheet}
    every["votes_on"] = votes_on
    options: dict[str, Any] = {name: value for name, value in every.items() if value}
    options["encoding"] = encoding
    return map_reasons(read_export(Path(path), format, headings, options, as_table), reasons)


def _read_plain(
    path: PathLike,
    given: dict[str, str | None],
    answers: Answers,
    labels: Labels,
    voters: list[str],
    votes_on: list[str],
    sheet: str | None,
    encoding: str,
) -> pd.DataFrame:
    """Read a table as it stands. `given` has the heading that was named for each role."""
    score, reason = given["score"], given["reason"]
    headings = _headings(given, voters, votes_on)
    expected = [name for names in headings.values() for name in names]
    expected += [*voters, *votes_on, *named(answers)]
    expected += [name.rpartition(".")[0] for name in named(answers)]
    source = without_subheadings(read_sheet(path, expected, encoding=encoding, sheet=sheet))
    if not source.path.is_file() and (format := by_headings(source.cells)):
        raise ValueError(
            f"{path} is {PLATFORMS[format].name}'s export, but a pipe cannot be read twice; "
            f"give its format, {format!r}, or save it as a file."
        )
    columns = {
        role: source.column(*names)
        for role, names in headings.items()
        if given[role] or source.find(*names)
    }
    if "item" not in columns and voters:
        numbers = map(str, range(1, len(source.cells) + 1))
        columns["item"] = pd.Series(numbers, source.cells.index, dtype=object, name="row number")
    elif "item" not in columns and not votes_on:
        source.column("item", advice=_advice(source, "item"))
    table = pd.DataFrame({"worker": "", "gold": ""} | columns, source.cells.index)
    table = table.assign(answer=source.sole("answer_id"), time=source.sole(*TIMES))
    if not reason and (given_reasons := source.sole("reason")).name:
        table["reason"] = columns["reason"] = given_reasons
    table["text"], rest = shown_text(source), None
    if score:
        table["score"], is_bad = read_scores(columns["score"])
        problem = "the score is {}; expected a probability of yes, from 0 to 1."
        source.refuse(pd.Series(is_bad, table.index), problem, columns["score"])
    if not given["predicate"] and "predicate" in table and not any(table["predicate"]):
        del table["predicate"]

    if voters or votes_on or (len(named(answers)) > 1 and "predicate" not in table):
        if score or reason:
            raise ValueError(
                f"{path}: one column of scores or reasons cannot serve several votes in a row. "
                "Read one voter or question at a time, or give each vote a row of its own."
            )
        table = table.drop(columns="reason", errors="ignore")
    if voters or votes_on:
        if voters:
            table = _filled(table.assign(label=source.column(name), worker=name) for name in voters)
        else:
            taken = [column.name for column in columns.values()] + [*TIMES, "answer_id"]
            table = _filled(votes_by_item(source, table, votes_on, taken))
        names_label = (votes_on and answers) or _asks_for_options(source, table, answers)
        if "predicate" not in table and names_label:
            table["predicate"] = "label"
    elif answers and "predicate" not in table:
        table = _stack_questions(source, table, answers, "gold" in columns, given["label"])
        answers = None
    else:
        if "label" not in table and not score:
            source.column("label", advice=_advice(source, "label"))
        table["label"] = table.get("label", "")
        rest = source.cells.drop(columns=[column.name for column in columns.values()])
        rest = rest.rename(columns={source.find("request"): "request"})
        if "text" in rest and any(rest["text"]):
            del rest["text"]
    if answers and "predicate" not in table:
        raise ValueError(
            f"{path}: give voters or answers (--voter or --answer), but not both, unless the "
            "table has a column 'predicate'."
        )
    spans = table["label"].astype(object).str.match(r'\[(\[\d+, ?\d+,|\{")')
    source.refuse(spans, "the label {} marks parts of a text; expected a class.", table["label"])
    why_not = not_responses(source).reindex(table.index)
    table, n_others = pick_predicates(source, table[why_not.isna().to_numpy()], answers)
    dropped = Counter(why_not.dropna()) + Counter({OTHERS: n_others})
    item = "the headings" if votes_on else columns["item"].name
    return finish(source, table, labels, dropped, item, rest=rest)


def _headings(
    given: dict[str, str | None], voters: list[str], votes_on: list[str]
) -> dict[str, tuple[str, ...]]:
    """Return the headings to look for in each role that the table's layout has a column for."""
    usual = dict(HEADINGS)
    if voters:
        if given["worker"] or given["label"] or votes_on:
            raise ValueError(
                "The voters' columns (--voter) hold the workers and the labels, so name no worker "
                "or label column beside them, and no --votes-on."
            )
        usual |= {"item": (*HEADINGS["item"], "id"), "worker": (), "label": ()}
    if votes_on:
        if given["item"] or given["label"] or given["gold"]:
            raise ValueError(
                "The items' columns (--votes-on) hold the items and the labels, so name no item, "
                "label or gold column beside them."
            )
        usual |= {"item": (), "label": (), "gold": ()}
    return {role: (name,) if name else usual[role] for role, name in given.items()}


def _asks_for_options(source: Sheet, table: pd.DataFrame, answers: Answers) -> bool:
    questions = Sheet(source.path, table[["label"]])
    return any(question_in(questions, name)[0] for name in named(answers))


def _stack_questions(
    source: Sheet, table: pd.DataFrame, answers: Answers, has_gold: bool, label: str | None
) -> pd.DataFrame:
    """Make a vote of each filled cell in the columns that hold the answers."""
    questions = source
    if "label" in table:  # whatever its heading, as it is called in the advice on choices
        questions = Sheet(source.path, source.cells.assign(label=table["label"]))
    for name in named(answers):
        if not question_in(questions, name)[0]:
            questions.column(name)
    wanted = picks(questions, answers)
    if label and not {"label", fold(label)} & {fold(pick.question) for pick in wanted}:
        raise ValueError(
            f"{source.path}: the answers (--answer) name other columns than the label column "
            f"{label!r} (--label-column). Give only one of the two."
        )
    if has_gold and len({pick.question for pick in wanted}) > 1:
        raise ValueError(
            f"{source.path}: one gold column cannot serve several answers. Read one question at "
            "a time (--answer)."
        )
    return _filled(
        picked(table.assign(label=questions.column(pick.question)), pick) for pick in wanted
    )


def _filled(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Join the votes of several columns, without the blank cells."""
    table = pd.concat(parts)
    scored = table["score"].notna() if "score" in table else False
    return table[(table["label"] != "") | (table["gold"] != "") | scored]


def _advice(source: Sheet, role: str) -> str:
    for heading, platform in _HINTS.items():
        if heading in source.cells:
            return f"If it is a platform's export, give its format, {platform!r}."
    return (
        f"Name the {role} column (--{role}-column) or, if each worker has a column, name the "
        "voters (--voter). If each item has one, name those (--votes-on)."
    )
