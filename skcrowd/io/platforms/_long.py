"""What the vote readers share: from one row per submission to one row per vote."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from skcrowd._utils import Array, preview
from skcrowd.io._cells import AND, ROUNDED, WAS_ROUNDED
from skcrowd.io._files import where
from skcrowd.io._sheet import Sheet, beside, match
from skcrowd.io.platforms._choices import combined_choices, options_of, ticked
from skcrowd.io.platforms._order import in_order, with_times
from skcrowd.votes import EACH, fold

Answers: TypeAlias = str | Sequence[str] | Mapping[str, str] | None
Labels: TypeAlias = Mapping[Any, Any] | None

OTHERS = "to other questions"
NOT_A_CHOICE = "not a choice"
WORKERS = ("worker", "worker_id", "annotator", "screener", "reviewer", "rater", "voter")
MAX_OPTIONS = 1000  # with more, what looks like a list of choices is free text
OPTIONAL = ["answer", "time", "text"]  # left out where no vote has one


def named(answers: Answers) -> dict[str, str | None]:
    """Return the questions that were asked for, each with its new name if it has one."""
    if isinstance(answers, Mapping):
        return dict(answers)
    return dict.fromkeys([answers] if isinstance(answers, str) else answers or ())


class Pick(NamedTuple):
    """A question to read, or one `option` of it, and the predicate that it becomes."""

    predicate: str
    question: str
    option: str | None = None

    def read(self, said: pd.Series, right: pd.Series) -> tuple[pd.Series, pd.Series]:
        """Return the labels and the gold, given those of the whole question."""
        if self.option is None:
            return said, right
        gold = ticked(right, self.option, among=said).where(right != "", "")
        return ticked(said, self.option, among=right), gold


def picks(questions: Sheet, answers: Answers) -> list[Pick]:
    """Look up names such as ``topic``, ``topic.cat`` and ``topic.*`` among columns of labels."""
    found = []
    for name, new_name in named(answers).items():
        if question := questions.find(name):
            found.append(Pick(new_name or name, question))
        else:
            found += _option_picks(questions, name, new_name)
    return found


def question_in(questions: Sheet, name: str) -> tuple[str | None, str]:
    """Split ``question.option`` at the first dot that follows one of the questions."""
    for dot in re.finditer(r"\.", name):
        if question := questions.find(name[: dot.start()]):
            return question, name[dot.end() :]
    return None, ""


def _option_picks(questions: Sheet, name: str, new_name: str | None) -> list[Pick]:
    question, option = question_in(questions, name)
    if question is None:
        known = preview(questions.cells.columns, 40)
        raise ValueError(f"{questions.path}: No question {name!r} among {known}.")
    options = options_of(questions.column(question), option)
    if option == EACH and options:
        return [Pick(f"{new_name or question}.{each}", question, each) for each in options]
    if not match(option, options):
        raise ValueError(
            f"{questions.path}: nobody chose {option!r} for {question!r}; "
            f"found {preview(options, 20)}."
        )
    return [Pick(new_name or name, question, option)]


@dataclass
class Export:
    """A platform's file, described by columns that have one row per submission.

    `questions` are read by default, and `others` only by name. `inputs` is what the workers were
    shown, and `task` is the platform's id for it. `dropped` gives the reason not to count a row.
    `answer` is the platform's id for the submission, and `time` is written in `time_format`.
    `left_out` counts the answers that are in none of these columns, by reason. Where a row answers
    only one question, `asked` says which.
    """

    sheet: Sheet
    task: pd.Series
    worker: pd.Series
    inputs: pd.DataFrame
    questions: pd.DataFrame
    dropped: pd.Series
    gold: pd.DataFrame = field(default_factory=pd.DataFrame)
    others: pd.DataFrame = field(default_factory=pd.DataFrame)
    answer: pd.Series | str = ""
    time: pd.Series | str = ""
    time_format: str = "ISO8601"
    left_out: Counter[str] = field(default_factory=Counter)
    asked: pd.Series | None = None

    def votes(self, item: str | None, answers: Answers, labels: Labels) -> pd.DataFrame:
        """Return the long table."""
        inputs = Sheet(self.sheet.path, self.inputs)
        ours = is_batch(inputs)
        if item is None:
            ids = inputs.column("item", "item_id") if ours else self.task
            if not any(ids):
                raise ValueError(
                    f"{self.sheet.path} has no task ids; name the item column (--item-column), "
                    f"among {preview(self.inputs.columns, 40)}."
                )
        else:
            ids = (inputs if inputs.find(item) else self.sheet).column(item)
        base = pd.DataFrame({"item": ids, "worker": self.worker})
        base = base.assign(answer=self.answer, time=self.time, text=shown_text(inputs))
        kept = (self.dropped == "").to_numpy()
        if ours:
            base["predicate"] = inputs.column("predicate")
            (pick,) = picks(self._fields(), self._batch_question())
            base["label"], base["gold"] = self._answer(pick)
            if inputs.find("request"):
                base["request"] = inputs.column("request")
            if self._fields().find("reason"):
                base["reason"] = self._fields().column("reason")
            table, n_others = pick_predicates(self.sheet, base[kept], answers)
            n_others += self._n_answers_beside([self._batch_question(), "reason"])
        else:
            parts, wanted = [], picks(self._fields(), answers or list(self.questions))
            for pick in wanted:
                label, gold = self._answer(pick)
                rows = base.assign(predicate=pick.predicate, label=label, gold=gold)
                parts.append(rows[kept & self._is_asked(pick.question)])
            if not parts and not self.left_out and self.asked is None:
                raise ValueError(
                    f"{self.sheet.path}: found no answers. If there are some, name their columns "
                    f"as the answers (--answer); it has {preview(self.sheet.cells.columns, 40)}."
                )
            table = pd.concat(parts or [base.assign(label="", gold="")[:0]])
            n_others = self._n_answers_beside(pick.question for pick in wanted)
        blank = (table["label"] == "") & (table["gold"] == "")
        dropped = Counter(self.dropped[~kept]) + self.left_out
        dropped += Counter({"blank": int(blank.sum()), OTHERS: n_others})
        return finish(self.sheet, table[~blank], labels, dropped, ids.name, self.time_format)

    def _is_asked(self, question: str) -> Array | bool:
        return True if self.asked is None else (self.asked == question).to_numpy()

    def _n_answers_beside(self, names: Iterable[str]) -> int:
        read = [f".{fold(name)}." for name in names]  # a name may add a prefix or an option
        others = [q for q in self.questions if not any(f".{fold(q)}." in name for name in read)]
        return int((self.questions[others] != "").to_numpy()[self.dropped == ""].sum())

    def _batch_question(self) -> str:
        names = [name for name in self.questions if fold(name) != "reason"]
        return names[0] if len(names) == 1 else "label"

    def _fields(self) -> Sheet:
        fields = pd.concat([self.questions, self.others], axis=1)
        return Sheet(self.sheet.path, fields.loc[:, ~fields.columns.duplicated()])

    def _answer(self, pick: Pick) -> tuple[pd.Series, pd.Series]:
        """Return the labels and the gold of a question, or of one option of a question."""
        gold = Sheet(self.sheet.path, self.gold if self.gold.size else self.inputs[[]])
        said, right = self._fields().column(pick.question), gold.get(pick.question)
        if pick.option is None and not said.str.contains(AND, regex=False).any():
            right = right.mask(right.str.contains(AND, regex=False), "")  # it lists what would pass
        return pick.read(said, right)


def shown_text(sheet: Sheet) -> pd.Series:
    """Return each row's text, or else its title and abstract, or blanks."""
    text = sheet.sole("text")
    if any(text):
        return text
    return (sheet.sole("title") + "\n" + sheet.sole("abstract")).astype(object).str.strip()


def is_batch(inputs: Sheet) -> bool:
    """Say whether the tasks came from `write_batch`, which puts the predicate in each task."""
    return bool(inputs.find("item", "item_id") and inputs.find("predicate"))


def infer_questions(
    sheet: Sheet, columns: pd.DataFrame, task: pd.Series, known: Iterable[str], answers: Answers
) -> pd.DataFrame:
    """Tell answers from inputs where headings do not: an input is the same throughout its task."""
    meanings = columns.apply(lambda cells: cells.map({c: meaning(c) for c in cells.unique()}))
    varies = meanings.groupby(task.to_numpy()).nunique().max() > 1
    questions = columns.loc[:, varies.to_numpy() | columns.columns.isin(list(known))]
    if not answers and 0 < questions.shape[1] < columns.shape[1]:
        warnings.warn(
            f"{sheet.path} does not mark its answers, so {preview(questions.columns, 20)} were "
            "read. A question that nobody disagrees on can be missed; name the answers to be sure.",
            stacklevel=3,
        )
    return questions


def pick_predicates(
    sheet: Sheet, table: pd.DataFrame, answers: Answers
) -> tuple[pd.DataFrame, int]:
    """Keep the rows of a long table that answer these questions, and count the other answers."""
    if not named(answers):
        return table, 0
    table = table.assign(gold=table.get("gold", ""))
    keys = table["predicate"].map(fold).to_numpy()
    spelled = dict(zip(keys, table["predicate"], strict=True))
    parts, is_read = [], np.zeros(len(table), dtype=bool)
    labels = {
        name: pd.Series(table["label"][keys == key].unique()) for key, name in spelled.items()
    }
    questions = pd.DataFrame(labels, dtype=object)
    for pick in picks(Sheet(sheet.path, questions.where(questions.notna(), "")), answers):
        is_asked = keys == fold(pick.question)
        parts.append(picked(table[is_asked], pick))
        is_read |= is_asked
    return pd.concat(parts), int((table["label"][~is_read] != "").sum())


def picked(rows: pd.DataFrame, pick: Pick) -> pd.DataFrame:
    """Read a long table's answers to one question. There a blank label is an abstention."""
    label, gold = pick.read(rows["label"], rows["gold"])
    label = label.where(rows["label"] != "", "")
    return rows.assign(predicate=pick.predicate, label=label, gold=gold)


def finish(
    sheet: Sheet,
    table: pd.DataFrame,
    labels: Labels,
    dropped: Mapping[str, int],
    item: str,
    time_format: str = "ISO8601",
    rest: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Check votes that are indexed by line, and give them the form that every reader returns.

    `rest` has other columns to keep, by line.
    """
    if table.empty and not dropped:
        raise ValueError(f"{sheet.path} has no votes in it; expected at least one.")
    table = table.sort_index(kind="stable")
    if len(table) and meaning(last := table["item"].iloc[-1]) in ("total", "totals", "sum"):
        place = where(sheet.path, table.index[-1])
        warnings.warn(f"{place}: read {last!r} as an item. If it is not, delete it.", stacklevel=2)
    for name in ("item", "predicate"):
        if name in table:
            sheet.refuse(table[name] == "", f"the {name} is blank. Fill it in, or delete the row.")
    if "request" not in table and "request" not in (() if rest is None else rest):
        sheet.refuse(
            table["item"].astype(object).str.fullmatch(ROUNDED), WAS_ROUNDED, table["item"]
        )
    table = table.assign(file=str(sheet.path), line=table.index)
    first = [name for name in ("item", "predicate", "worker", "label", "gold") if name in table]
    table = table[first + [name for name in table if name not in first]]
    table = table.drop(columns=[n for n in table.filter(OPTIONAL) if not any(table[n])])
    if "time" in table:
        table = with_times(table, time_format)
    if rest is not None:  # whose `answer` and `time` would pass for ours
        rest = rest.rename(columns={"answer": "answer.1", "time": "time.1"})
        table = beside(table, rest.loc[table.index])
    table = table.reset_index(drop=True)
    table = harmonise(table.mask(table == ""), labels)
    if labels is None:
        _warn_of_combinations(sheet, table)
    table.attrs = {"dropped": dict(dropped), "item_column": item}
    return in_order(table)


def harmonise(table: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """Spell each predicate, worker and label in one way, and make every missing value None."""
    table = table.copy()
    _warn_of_lookalikes(table["item"])
    for names in (["predicate"], ["worker"], ["label", "gold"]):
        if names[0] in table:
            counts = pd.concat([table[name] for name in names]).value_counts(sort=False)
            if names[0] == "label" and labels is not None:
                spelling = _mapped(table, counts.index, labels)
            else:
                spelling = _commonest(counts, names[0])
            for name in names:
                table[name] = table[name].map(pd.Series(spelling, dtype=object)).astype(object)
    for name in table.select_dtypes(exclude=["number", "datetimetz"]):
        table[name] = table[name].astype(object).where(table[name].notna(), None)
    return table


def meaning(value: Any) -> str:
    """Fold a cell, ignoring a full stop after it. Whole numbers are often saved as 1.0 and 0.0."""
    return re.sub(r"^(-?\d+)[.,]0$|(?<=\w)\.$", r"\1", fold(value))


def _choices(label: Any) -> str:
    """Fold a label that may list several choices, in any order and with any separator."""
    text = meaning(label)
    if re.fullmatch(r"[-\d]+,\d+|[\[(][-\d., ]+[])]", text):  # a decimal or an interval
        return text
    parts = re.split(r"(?<=\S) ?[#;,|] ?(?=\S)", re.sub(r"^\[(?=['\"])|(?<=['\"])\]$", "", text))
    return AND.join(sorted(part.strip("'\" ") for part in parts))


def _warn_of_combinations(sheet: Sheet, table: pd.DataFrame) -> None:
    for name, rows in table.groupby("predicate") if "predicate" in table else [("label", table)]:
        labels = rows["label"].dropna().unique()
        choices = combined_choices(labels)
        if choices and len(choices) <= MAX_OPTIONS:
            each = f"{name}.{EACH}"
            warnings.warn(
                f"{sheet.path}: some answers to {name!r} list several of {preview(choices)}, and "
                f"each combination counts as a class. For a question per choice, give "
                f"answers={each!r} (--answer {each!r}).",
                stacklevel=2,
            )


def _warn_of_lookalikes(items: pd.Series) -> None:
    """Ids may well differ only in case, so unlike labels they are never merged."""
    ids = pd.Series(items.unique())
    keys = ids.map(meaning)
    if len(clashes := keys[keys.duplicated()]):
        warnings.warn(
            f"The items {preview(ids[keys == clashes.iloc[0]])} look alike but are kept apart. "
            "If they are one item, spell its id in one way.",
            stacklevel=2,
        )


def _commonest(counts: pd.Series, what: str) -> dict[str, str]:
    first: dict[str, str] = {}
    ranked = counts.sort_values(ascending=False, kind="stable").index
    key = _choices if what == "label" else meaning
    spelling = {value: first.setdefault(key(value), value) for value in ranked}
    if changed := [f"{old!r} as {new!r}" for old, new in spelling.items() if old != new]:
        more = f" and {len(changed) - 5} more" if len(changed) > 5 else ""
        warnings.warn(f"Read the {what} {', '.join(changed[:5])}{more}.", stacklevel=2)
    return spelling


def _mapped(table: pd.DataFrame, found: pd.Index, labels: Mapping[Any, Any]) -> dict[str, Any]:
    exact = {str(old): new for old, new in labels.items()}
    # A label that is already spelled as one of the results needs no entry of its own.
    loose = {_choices(new): new for new in labels.values() if new is not None}
    loose |= {_choices(old): new for old, new in labels.items()}
    if unknown := [label for label in found if _choices(label) not in loose]:
        row = table[table[["label", "gold"]].isin(unknown).any(axis=1)].iloc[0]
        raise ValueError(
            f"{where(row['file'], row['line'])}: the label mapping has no entry for "
            f"{preview(unknown, 20)}. Found {preview(found, 20)}; map each of them "
            "(--map LABEL=NEW)."
        )
    return {label: exact.get(str(label), loose[_choices(label)]) for label in found}
