"""Turn a file's labels that list several choices into a question per choice."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._sheet import match
from skcrowd.votes import EACH, fold, spell_choices, split_choices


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
        warnings.warn(
            f"Read {preview(doubtful)} as one choice, and not as {option!r} with others. If it "
            "lists several, put '|' between them.",
            stacklevel=2,
        )
    return labels.map({label: str(has).lower() for label, has in has_it.items()}).astype(object)
