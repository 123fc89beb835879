"""What the vote readers share: from one row per submission to one row per vote."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import where
from skcrowd.io._sheet import Sheet, fold, match

Answers: TypeAlias = str | Sequence[str] | Mapping[str, str] | None
Labels: TypeAlias = Mapping[Any, Any] | None

AND = " | "  # between the choices of one answer


def join_choices(choices: Iterable[Any]) -> str:
    """Write the choices of one answer as one label, whatever their order."""
    return AND.join(sorted(filter(None, (str(choice).strip() for choice in choices))))


def named(answers: Answers) -> dict[str, str | None]:
    """Return the questions that were asked for, each with its new name if it has one."""
    if isinstance(answers, Mapping):
        return dict(answers)
    return dict.fromkeys([answers] if isinstance(answers, str) else answers or ())


@dataclass
class Export:
    """A platform's file, described by columns that have one row per submission.

    `questions` are read by default, and `others` only by name. `inputs` is what the workers were
    shown, and `task` is the platform's id for it. `dropped` gives the reason not to count a row.
    """

    sheet: Sheet
    task: pd.Series
    worker: pd.Series
    inputs: pd.DataFrame
    questions: pd.DataFrame
    dropped: pd.Series
    gold: pd.DataFrame = field(default_factory=pd.DataFrame)
    others: pd.DataFrame = field(default_factory=pd.DataFrame)

    def votes(self, item: str | None, answers: Answers, labels: Labels) -> pd.DataFrame:
        """Return the long table."""
        inputs = Sheet(self.sheet.path, self.inputs)
        ours = is_batch(inputs)
        if item is None:
            ids = inputs.column("item", "item_id") if ours else self.task
            if not any(ids):
                raise ValueError(
                    f"{self.sheet.path} has no task ids; name the item column, "
                    f"among {preview(self.inputs.columns, 40)}."
                )
        else:
            ids = (inputs if inputs.find(item) else self.sheet).column(item)
        base = pd.DataFrame({"item": ids, "worker": self.worker})
        kept = (self.dropped == "").to_numpy()
        if ours:
            base["predicate"] = inputs.column("predicate")
            base["label"], base["gold"] = self._answer(self._batch_question())
            if inputs.find("request"):
                base["request"] = inputs.column("request")
            table = pick_predicates(self.sheet, base[kept], answers)
        else:
            parts = []
            for name, new_name in (named(answers) or dict.fromkeys(self.questions)).items():
                label, gold = self._answer(name)
                parts.append(base.assign(predicate=new_name or name, label=label, gold=gold)[kept])
            if not parts:
                raise ValueError(
                    f"{self.sheet.path}: found no answers. If there are some, name their columns "
                    f"as the answers; it has {preview(self.sheet.cells.columns, 40)}."
                )
            table = pd.concat(parts)
        blank = (table["label"] == "") & (table["gold"] == "")
        dropped = Counter(self.dropped[~kept]) + Counter(blank=int(blank.sum()))
        return finish(self.sheet, table[~blank], labels, dropped, ids.name)

    def _batch_question(self) -> str:
        return self.questions.columns[0] if self.questions.shape[1] == 1 else "label"

    def _answer(self, name: str) -> tuple[pd.Series, pd.Series]:
        """Return the labels and the gold of a question, or of one option of a question."""
        every = Sheet(self.sheet.path, pd.concat([self.questions, self.others], axis=1))
        every.cells = every.cells.loc[:, ~every.cells.columns.duplicated()]
        gold = Sheet(self.sheet.path, self.gold if self.gold.size else self.inputs[[]])
        if found := every.find(name):
            said, right = every.column(found), gold.get(found)
            if not said.str.contains(AND, regex=False).any():  # then gold lists what would pass
                right = right.mask(right.str.contains(AND, regex=False), "")
            return said, right
        for dot in re.finditer(r"\.", name):
            if found := every.find(name[: dot.start()]):
                said, right, option = every.column(found), gold.get(found), name[dot.end() :]
                options = sorted({part for cell in said.unique() for part in cell.split(AND)})
                if not match(option, options):
                    raise ValueError(
                        f"{self.sheet.path}: nobody chose {option!r} for {found!r}; "
                        f"found {preview(filter(None, options), 20)}."
                    )
                return _ticked(said, option), _ticked(right, option).where(right != "", "")
        raise ValueError(
            f"{self.sheet.path}: No question {name!r} among {preview(every.cells.columns, 40)}."
        )


def _ticked(answers: pd.Series, option: str) -> pd.Series:
    return answers.map(lambda cell: str(fold(option) in map(fold, cell.split(AND))).lower())


def is_batch(inputs: Sheet) -> bool:
    """Say whether the tasks came from `write_batch`, which puts the predicate in each task."""
    return bool(inputs.find("item", "item_id") and inputs.find("predicate"))


def infer_questions(
    sheet: Sheet, columns: pd.DataFrame, task: pd.Series, known: Iterable[str]
) -> pd.DataFrame:
    """Tell answers from inputs where headings do not: an input is the same throughout its task."""
    meanings = columns.apply(lambda cells: cells.map({c: meaning(c) for c in cells.unique()}))
    varies = meanings.groupby(task.to_numpy()).nunique().max() > 1
    questions = columns.loc[:, varies.to_numpy() | columns.columns.isin(list(known))]
    if 0 < questions.shape[1] < columns.shape[1]:
        warnings.warn(
            f"{sheet.path} does not mark its answers, so {preview(questions.columns, 20)} were "
            "read. A question that nobody disagrees on can be missed; name the answers to be sure.",
            stacklevel=3,
        )
    return questions


def pick_predicates(sheet: Sheet, table: pd.DataFrame, answers: Answers) -> pd.DataFrame:
    """Keep the rows of a long table that answer these questions."""
    if not (wanted := named(answers)):
        return table
    found = table["predicate"].unique()
    new_names: dict[str, str] = {}
    for name, new_name in wanted.items():
        if not (spellings := [other for other in found if fold(other) == fold(name)]):
            raise ValueError(f"{sheet.path}: No question {name!r} among {preview(found, 40)}.")
        new_names |= dict.fromkeys(spellings, new_name or name)
    table = table[table["predicate"].isin(new_names)]
    return table.assign(predicate=table["predicate"].map(new_names))


def finish(
    sheet: Sheet, table: pd.DataFrame, labels: Labels, dropped: Mapping[str, int], item: str
) -> pd.DataFrame:
    """Check votes that are indexed by line, and give them the form that every reader returns."""
    if table.empty and not dropped:
        raise ValueError(f"{sheet.path} has no votes in it; expected at least one.")
    table = table.sort_index(kind="stable")
    if len(table) and meaning(last := table["item"].iloc[-1]) in ("total", "totals", "sum"):
        place = where(sheet.path, table.index[-1])
        warnings.warn(f"{place}: read {last!r} as an item. If it is not, delete it.", stacklevel=2)
    for name in ("item", "predicate"):
        if name in table:
            sheet.refuse(table[name] == "", f"the {name} is blank. Fill it in, or delete the row.")
    table = table.assign(file=str(sheet.path), line=table.index).reset_index(drop=True)
    first = [name for name in ("item", "predicate", "worker", "label", "gold") if name in table]
    table = table[first + [name for name in table if name not in first]]
    table = harmonise(table.mask(table == ""), labels)
    table.attrs = {"dropped": dict(dropped), "item_column": item}
    return table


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
                table[name] = table[name].map(pd.Series(spelling, dtype=object))
    text = table.drop(columns="line").astype(object)
    return text.where(text.notna(), None).assign(line=table["line"])


def meaning(value: Any) -> str:
    """Fold a cell, ignoring a full stop after it. Whole numbers are often saved as 1.0 and 0.0."""
    return re.sub(r"^(-?\d+)[.,]0$|(?<=\w)\.$", r"\1", fold(value))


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
    spelling = {value: first.setdefault(meaning(value), value) for value in ranked}
    if changed := [f"{old!r} as {new!r}" for old, new in spelling.items() if old != new]:
        more = f" and {len(changed) - 5} more" if len(changed) > 5 else ""
        warnings.warn(f"Read the {what} {', '.join(changed[:5])}{more}.", stacklevel=2)
    return spelling


def _mapped(table: pd.DataFrame, found: pd.Index, labels: Mapping[Any, Any]) -> dict[str, Any]:
    exact = {str(old): new for old, new in labels.items()}
    # A label that is already spelled as one of the results needs no entry of its own.
    loose = {meaning(new): new for new in labels.values() if new is not None}
    loose |= {meaning(old): new for old, new in labels.items()}
    if unknown := [label for label in found if meaning(label) not in loose]:
        row = table[table[["label", "gold"]].isin(unknown).any(axis=1)].iloc[0]
        raise ValueError(
            f"{where(row['file'], row['line'])}: the label mapping has no entry for "
            f"{preview(unknown, 20)}. Found {preview(found, 20)}; map each of them."
        )
    return {label: exact.get(str(label), loose[meaning(label)]) for label in found}
