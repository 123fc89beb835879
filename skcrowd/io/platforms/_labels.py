"""Give the votes' labels one spelling and one meaning, and put the votes in order of time."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from skcrowd._utils import preview
from skcrowd.io._files import AND, warn, where
from skcrowd.io._sheet import match
from skcrowd.votes import EACH, fold, spell_choices, split_choices

MAX_OPTIONS = 1000  # with more, what looks like a list of choices is free text
_AFTER_VALUE = re.compile(r"^(-?\d+)[.,]0$|(?<=\w)\.$")
# Reasons that were found among notes. They count only where they are mapped.
NOTED = "noted_reason"


def harmonise(table: pd.DataFrame, labels: Mapping[Any, Any] | None) -> pd.DataFrame:
    """Spell each predicate, worker and label in one way, and make every blank None."""
    texts = table.select_dtypes(exclude=["number", "datetimetz"])
    columns = {
        name: [cell if cell and isinstance(cell, str) else None for cell in cells.tolist()]
        for name, cells in texts.items()
    }
    _warn_of_lookalikes(columns["item"])
    for names in (["predicate"], ["worker"], ["label", "gold"]):
        counts = Counter(cell for name in names for cell in columns.get(name, ()) if cell)
        if "label" in names and labels is not None:
            spelling = _mapped(table, counts, labels)
        else:
            spelling = _commonest(counts, names[0])
        for name in columns.keys() & names:
            columns[name] = list(map(spelling.get, columns[name]))
    cells = pd.DataFrame(columns, table.index, dtype=object)
    table = pd.concat([cells, table.drop(columns=texts.columns)], axis=1)[table.columns]
    if labels is None:
        _warn_of_combinations(table)
    return table


def meaning(value: Any) -> str:
    """Fold a cell, ignoring a full stop after it. Whole numbers are often saved as 1.0 and 0.0."""
    if isinstance(value, str) and value.isascii() and value.isalnum():  # as most ids are
        return value.lower()
    return _AFTER_VALUE.sub(lambda found: found[1] or "", fold(value))


def _choices(label: Any) -> str:
    """Fold a label that may list several choices, in any order and with any separator."""
    text = meaning(label)
    if re.fullmatch(r"[-\d]+,\d+|[\[(][-\d., ]+[])]", text):  # a decimal or an interval
        return text
    parts = re.split(r"(?<=\S) ?[#;,|] ?(?=\S)", re.sub(r"^\[(?=['\"])|(?<=['\"])\]$", "", text))
    return AND.join(sorted(part.strip("'\" ") for part in parts))


def _warn_of_combinations(table: pd.DataFrame) -> None:
    for name, rows in table.groupby("predicate") if "predicate" in table else [("label", table)]:
        labels = rows["label"].dropna().unique()
        choices = combined_choices(labels)
        if choices and len(choices) <= MAX_OPTIONS:
            each = f"{name}.{EACH}"
            warn(
                f"{rows['file'].iloc[0]}: some answers to {name!r} list several of "
                f"{preview(choices)}, and each combination counts as a class. For a question per "
                f"choice, give answers={each!r} (--answer {each!r})."
            )


def _warn_of_lookalikes(items: Iterable[str | None]) -> None:
    """Ids may well differ only in case, so unlike labels they are never merged."""
    first: dict[str, str | None] = {}
    for item in dict.fromkeys(items):
        if (other := first.setdefault(meaning(item), item)) != item:
            return warn(
                f"The items {other!r}, {item!r} look alike but are kept apart. If they are one "
                "item, spell its id in one way."
            )


def _commonest(counts: Counter[str], what: str) -> dict[Any, Any]:
    first: dict[str, str] = {}
    key = _choices if what == "label" else meaning
    spelling = {value: first.setdefault(key(value), value) for value, _ in counts.most_common()}
    if changed := [f"{old!r} as {new!r}" for old, new in spelling.items() if old != new]:
        more = f" and {len(changed) - 5} more" if len(changed) > 5 else ""
        warn(f"Read the {what} {', '.join(changed[:5])}{more}.")
    return spelling


def _mapped(table: pd.DataFrame, found: Counter[str], labels: Mapping[Any, Any]) -> dict[Any, Any]:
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


def combined_choices(labels: Iterable[str]) -> list[str]:
    """Return the choices that a question's labels combine; none if each label is one choice."""
    choices = split_choices(labels).values()
    if all(len(some) <= 1 for some in choices):
        return []
    return sorted({choice for some in choices for choice in some})


def question_in(name: str, questions: Collection[str]) -> str:
    """Return the start of ``topic``, ``topic.cat`` or ``topic.*`` that is a question, if any."""
    starts = [name, *(name[: dot.start()] for dot in re.finditer(r"\.", name))]
    return next((start for start in starts if match(start, questions)), "")


def per_choice(
    path: Path, rows: pd.DataFrame, name: str, new_name: str | None, question: str, abstains: bool
) -> Iterator[pd.DataFrame]:
    """Yield the votes on the choice that ``question.choice`` names, or on each for a ``*``.

    A blank label ticks no choice, unless it `abstains`.
    """
    said, right = rows["label"], rows["gold"]
    option = name[len(question) + 1 :]
    counts = said.value_counts()
    choices = split_choices(counts.index, option)
    options = sorted(spell_choices([choices[label] for label in counts.index], counts).values())
    if option == EACH and options:
        stem = new_name or rows["predicate"].iloc[0]
        predicates = {each: f"{stem}.{each}" for each in options}
    elif match(option, options):
        predicates = {option: new_name or name}
    else:
        raise ValueError(
            f"{path}: nobody chose {option!r} for {question!r}; found {preview(options, 20)}."
        )
    for choice, predicate in predicates.items():
        label = _ticked(said, choice, among=right).mask((said == "") & abstains, "")
        gold = _ticked(right, choice, among=said).mask(right == "", "")
        yield rows.assign(predicate=predicate, label=label, gold=gold)


def _ticked(labels: pd.Series, option: str, among: pd.Series) -> pd.Series:
    """Say whether each label has `option`. `among` are the question's other labels."""
    choices = split_choices({*labels, *among}, option)
    has_it = {label: fold(option) in map(fold, some) for label, some in choices.items()}
    doubtful = [
        label
        for label in labels.unique()
        if not has_it[label] and fold(option) in map(fold, label.split(", "))
    ]
    if doubtful:
        warn(
            f"Read {preview(doubtful)} as one choice, and not as {option!r} with others. If it "
            "lists several, put '|' between them."
        )
    return labels.map({label: str(has).lower() for label, has in has_it.items()}).astype(object)


def map_reasons(table: pd.DataFrame, reasons: Mapping[str, str | None]) -> pd.DataFrame:
    """Replace each reason by its predicate; of several, by the one that is mapped first."""
    known = {meaning(new): new for new in reasons.values() if new} | {
        meaning(old): new for old, new in reasons.items()
    }
    if NOTED in table:
        table = _with_noted(table, known)
    if "reason" not in table:
        raise ValueError(
            "Reasons were mapped (--reason), but the votes come with none. Leave that out or, if "
            "a table has one reason for each vote, name that column (--reason-column)."
        )
    if table["reason"].isna().all():
        warn("No vote has a reason, so none was mapped.")
    parts = {
        cell: [cell] if meaning(cell) in known else cell.split(AND)
        for cell in table["reason"].dropna().unique()
    }
    unknown = {p: cell for cell, some in parts.items() for p in some if meaning(p) not in known}
    if unknown:
        row = table[table["reason"] == next(iter(unknown.values()))].iloc[0]
        raise ValueError(
            f"{where(row['file'], row['line'])}: the mapping of reasons has no entry for "
            f"{preview(unknown, 40)}. Map each to a predicate, or to nothing "
            "(--reason TEXT=PREDICATE, or --reason TEXT=)."
        )
    predicates = {}
    for cell, some in parts.items():
        named = {known[meaning(part)] for part in some}
        predicates[cell] = next((new for new in reasons.values() if new and new in named), None)
    table["reason"] = pd.Series(map(predicates.get, table["reason"]), table.index, object)
    return table


def _with_noted(table: pd.DataFrame, known: Container[str]) -> pd.DataFrame:
    noted = table[NOTED].dropna()
    is_mapped = noted.map(lambda reason: meaning(reason) in known).astype(bool)
    if is_mapped.any() and not is_mapped.all():
        warn(
            f"Left out the reasons {preview(noted[~is_mapped].unique(), 40)}, which are not "
            "mapped (--reason TEXT=PREDICATE)."
        )
        noted = noted[is_mapped]
    table["reason"] = noted.combine_first(table["reason"]) if "reason" in table else noted
    return table


def read_times(cells: pd.Series, format: str = "ISO8601") -> pd.Series:
    """Return UTC times, and NaT for anything else. A time without a zone is taken as UTC."""
    cells = cells.astype(object).str.replace(r"\s+", " ", regex=True)
    if format == "ISO8601":  # or a duration of 2024 would be a year
        cells = cells.where(cells.str.match(r"\d{4}-\d\d-\d\d"), None)
    return pd.to_datetime(cells, format=format, utc=True, errors="coerce")


def all_times(cells: pd.Series, format: str = "ISO8601") -> pd.Series | None:
    """Read every filled cell as a time, in `format` or as a spreadsheet saved it again; or none."""
    is_filled = cells != ""
    if (times := read_times(cells, format)).notna().equals(is_filled):
        return times
    first = cells[is_filled].iloc[0]
    if not (re.search(r"\b\d{4}\b", first) and re.search(r"\d:\d\d", first)):
        return None
    with warnings.catch_warnings(action="ignore"):  # that the cell fits only one of the orders
        orders = [False] if first[:4].isdecimal() else [False, True]
        formats = {guess_datetime_format(first, dayfirst) for dayfirst in orders} - {None}
    readings = [read_times(cells, format) for format in formats]
    whole = [times for times in readings if times.notna().equals(is_filled)]
    # Two readings differ if the day and the month could be swapped.
    return whole[0] if whole and whole[0].equals(whole[-1]) else None


def with_times(table: pd.DataFrame, format: str) -> pd.DataFrame:
    """Turn the column `time` into times. If some cannot be read, the rows' order has to do."""
    if (times := all_times(table["time"], format)) is not None:
        return table.assign(time=times)
    if table[table["worker"] != ""].filter(["item", "predicate", "worker"]).duplicated().any():
        unread = table[read_times(table["time"], format).isna() & (table["time"] != "")].iloc[0]
        warn(
            f"{unread['file']}: {unread['time'][:40]!r} is not a time like 2024-01-31T09:00, so "
            "a worker's lower row counts as the later answer."
        )
    return table.drop(columns="time")


def in_order(table: pd.DataFrame, dropped: Counter[str]) -> pd.DataFrame:
    """Put the oldest row first, and keep the latest of those that share an answer's id."""
    if "time" in table:
        order = np.arange(len(table))
        timed = table["time"].notna().to_numpy()  # a row without a time keeps its place
        order[timed] = order[timed][table["time"][timed].argsort(kind="stable").to_numpy()]
        table = table.iloc[order]
    if "answer" in table:
        key = [name for name in ("item", "predicate", "answer") if name in table]
        repeated = table["answer"].notna() & table.duplicated([*key, "worker"], keep="last")
        dropped["repeated"] += int(repeated.sum())
        table = table[~repeated].copy()
        # Two systems can hand out the same number.
        shared = table.duplicated(key, keep=False) & table[["answer", "worker"]].notna().all(axis=1)
        table.loc[shared, "answer"] = table["worker"][shared] + ":" + table["answer"][shared]
    return table.reset_index(drop=True)
