"""What the vote readers share: from one row per submission to one row per vote."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import warn
from skcrowd.io._sheet import Sheet, Source
from skcrowd.io.platforms._labels import meaning, per_choice, question_in
from skcrowd.votes import fold

OTHERS = "to other questions"
NOT_A_CHOICE = "not a choice"
WORKERS = ("worker", "worker_id", "annotator", "screener", "reviewer", "rater", "voter")


@dataclass
class VoteFile(Source):
    """A file of votes, what the user asks of it, and what its reader notes on the way.

    A reader takes one of these, and returns a table of strings with a row per vote, indexed by
    line. It removes each of the `options` that it uses, so that the others can be refused.
    """

    options: dict[str, Any] = field(default_factory=dict)  # those that name columns, such as `item`
    answers: dict[str, str | None] = field(default_factory=dict)  # questions, and their new names
    maps_labels: bool = False
    format: str = "table"
    item_column: str = ""
    time_format: str = "ISO8601"
    dropped: Counter[str] = field(default_factory=Counter)

    def accept(self, option: str, pattern: str) -> None:
        """Use up an option whose folded heading fits `pattern`: it is what is read anyway."""
        if option in self.options and re.fullmatch(pattern, fold(self.options[option])):
            del self.options[option]

    def without(self, table: pd.DataFrame, reasons: pd.Series) -> pd.DataFrame:
        """Leave out, and count, the rows that have a reason not to be votes."""
        self.dropped.update(reasons[reasons != ""])
        return table[(reasons == "").to_numpy()]


def submissions(
    file: VoteFile, sheet: Sheet, inputs: pd.DataFrame, task: pd.Series, **columns: Any
) -> pd.DataFrame:
    """Describe each row of an export by its item, its text and these `columns`.

    `inputs` is what the workers were shown, and `task` is the platform's id for it. Any column
    that the user names takes the place of the platform's.
    """
    shown = Sheet(file.path, inputs)
    found = {"item": task, "worker": "", "gold": ""} | columns | {"text": shown_text(shown)}
    if is_batch(shown):
        found |= {"item": shown.column("item", "item_id"), "predicate": shown.column("predicate")}
        if shown.find("request"):
            found["request"] = shown.column("request")
    elif "item" not in file.options and not any(task):
        raise ValueError(
            f"{file.path} has no task ids; name the item column (--item-column), among "
            f"{preview(inputs.columns, 40)}."
        )
    for role in ("item", "predicate", "worker", "gold", "reason"):
        if name := file.options.pop(role, None):
            found[role] = (shown if shown.find(name) else sheet).column(name)
    file.item_column = found["item"].name
    return pd.DataFrame(found)


def by_question(
    file: VoteFile,
    rows: pd.DataFrame,
    dropped: pd.Series,
    questions: pd.DataFrame,
    others: pd.DataFrame | None = None,
    gold: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return the votes of `submissions` whose answers have a column per question.

    `questions` are read by default, and `others` only by name. `gold` has the right answers.
    """
    every = pd.concat([questions, others], axis=1)
    is_kept = (dropped == "").to_numpy()
    fields = Sheet(file.path, every.loc[is_kept, ~every.columns.duplicated()])
    has_unread = any(file.dropped.values())  # answers such as spans, which the reader has counted
    rows = file.without(rows, dropped)
    right = Sheet(file.path, rows[[]] if gold is None else gold[is_kept])
    label = file.options.pop("label", None)
    if "predicate" in rows:  # each row asks a question of its own, under the same heading
        names = [name for name in questions if fold(name) != "reason"]
        label = label or (names[0] if len(names) == 1 else "label")
        if fields.find("reason"):
            rows = rows.assign(reason=fields.column("reason"))
    if label:
        read = [label, "reason"] if "reason" in rows else [label]
        table = as_one_question(file, _answers(rows, fields, right, label), label, "label")
    else:
        read = list(file.answers or questions)
        table = stacked(rows, fields, read, right)
        if not read and len(rows) and not has_unread:
            raise ValueError(
                f"{file.path}: found no answers. If there are some, name their columns as the "
                f"answers (--answer); it has {preview(every.columns, 40)}."
            )
    dotted = [f".{fold(name)}." for name in read]  # a name may add a prefix or an option
    unread = [q for q in questions if not any(f".{fold(q)}." in name for name in dotted)]
    file.dropped[OTHERS] += int((fields.cells[unread] != "").to_numpy().sum())
    return table


def stacked(rows: pd.DataFrame, fields: Sheet, names: Iterable[str], gold: Sheet) -> pd.DataFrame:
    """Return a row for each answer to the questions that `names` refer to."""
    questions = {}
    for name in names:
        question = question_in(name, fields.cells.columns) or name
        questions[fields.column(question).name] = question
    if len(questions) > 1 and any(rows["gold"]):
        raise ValueError(
            f"{fields.path}: one gold column cannot serve several answers. Read one question at "
            "a time (--answer)."
        )
    parts = [_answers(rows, fields, gold, q).assign(predicate=q) for q in questions.values()]
    return pd.concat(parts or [rows.assign(label="")[:0]])


def _answers(rows: pd.DataFrame, fields: Sheet, gold: Sheet, question: str) -> pd.DataFrame:
    right = rows["gold"] if any(rows["gold"]) else gold.get(question)
    return rows.assign(label=fields.column(question), gold=right)


def as_one_question(file: VoteFile, table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Give a single column of labels a predicate only if the user asks for one of its `names`."""
    if not file.answers or "predicate" in table:
        return table
    asked = [question_in(name, names) for name in file.answers]
    if not all(asked):
        raise ValueError(
            f"{file.path} is read as the one question {names[0]!r}, but the answers (--answer) "
            f"are {preview(file.answers)}. Leave them out, or else any --label-column or --voter."
        )
    return table.assign(predicate=asked[0])


def picked(file: VoteFile, table: pd.DataFrame) -> pd.DataFrame:
    """Keep the answers to the questions that were asked for, and count the others."""
    if not file.answers:
        return table
    questions = table["predicate"].unique()
    keys = table["predicate"].map({question: fold(question) for question in questions})
    parts = []
    is_unread = table["label"] != ""
    for name, new_name in file.answers.items():
        if not (question := question_in(name, questions)) and len(table):
            raise ValueError(f"{file.path}: No question {name!r} among {preview(questions, 40)}.")
        rows = table[keys == fold(question)]
        is_unread &= keys != fold(question)
        if question == name or rows.empty:
            parts.append(rows.assign(predicate=new_name or name))
        else:  # in a table, an answer with nothing ticked is an abstention
            parts += per_choice(file.path, rows, name, new_name, question, file.format == "table")
    file.dropped[OTHERS] += int(is_unread.sum())
    return pd.concat(parts)


def shown_text(sheet: Sheet) -> pd.Series:
    """Return each row's text, or else its title and abstract, or blanks."""
    text = sheet.sole("text")
    if any(text) or not sheet.sole("title", "abstract").name:
        return text
    parts = zip(sheet.sole("title"), sheet.sole("abstract"), strict=True)
    return pd.Series(["\n".join(both).strip() for both in parts], text.index, dtype=object)


def is_batch(inputs: Sheet) -> bool:
    """Say whether the tasks came from `write_batch`, which puts the predicate in each task."""
    return bool(inputs.find("item", "item_id") and inputs.find("predicate"))


def infer_questions(
    file: VoteFile, columns: pd.DataFrame, task: pd.Series, known: Collection[str]
) -> pd.DataFrame:
    """Tell answers from inputs where headings do not: an input is the same throughout its task."""

    def varies(cells: pd.Series) -> bool:
        meanings = {cell: meaning(cell) for cell in set(cells)}
        return len(set(zip(task, map(meanings.get, cells), strict=True))) > task.nunique()

    questions = columns.loc[:, [name in known or varies(cells) for name, cells in columns.items()]]
    is_named = file.answers or "label" in file.options
    if not is_named and 0 < questions.shape[1] < columns.shape[1]:
        warn(
            f"{file.path} does not mark its answers, so {preview(questions.columns, 20)} were "
            "read. A question that nobody disagrees on can be missed; name the answers to be sure."
        )
    return questions
