"""Pair answers with items where one task shows several, as ``photo_1`` and ``photo_2``."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from typing import NamedTuple

import pandas as pd

from skcrowd.io._sheet import Sheet
from skcrowd.io.platforms._long import VoteFile
from skcrowd.votes import fold

MAX_NUMBERS = 10  # in one heading; each costs a copy of it


class _Pattern(NamedTuple):
    """What stands before and after the number in a name."""

    before: str
    after: str

    @property
    def stem(self) -> str:
        return (self.before + self.after).strip("_-. ")


def one_item_per_row(
    file: VoteFile,
    shown: pd.DataFrame,
    questions: pd.DataFrame,
    others: pd.DataFrame,
    is_kept: pd.Series,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Give each item its own inputs and answers, and count the answers about something else."""
    item = file.options["item"]
    inputs = {pattern.stem: names for pattern, names in _numbered(shown).items()}
    is_answered = questions[is_kept] != ""
    if exact := Sheet(file.path, shown).find(item):
        own = next((stem for stem, names in inputs.items() if exact in names.values()), None)
        if own is None or file.answers:
            return shown, questions, others
        groups = _paired(questions, inputs, own, ())
        rest = [name for g in groups.values() for n, name in g.items() if inputs[own][n] != exact]
        file.dropped[f"about another {own}"] += int(is_answered[rest].to_numpy().sum())
        return shown, questions.drop(columns=rest), others
    own = next((stem for stem in inputs if fold(stem) == fold(item.removeprefix("Input."))), None)
    if own is None:
        return shown, questions, others
    groups = _paired(questions, inputs, own, file.answers)
    paired = [name for names in groups.values() for name in names.values()]
    file.dropped[f"not about one {own}"] += int(is_answered.drop(columns=paired).to_numpy().sum())

    def stacked(table: pd.DataFrame, columns: dict[str, dict[int, str]]) -> pd.DataFrame:
        slots = (
            {stem: table.get(names.get(n), "") for stem, names in columns.items()}
            for n in inputs[own]
        )
        return pd.concat(pd.DataFrame(slot, table.index) for slot in slots)

    shown, questions = stacked(shown, inputs), stacked(questions, groups)
    filled = (shown[own] != "").to_numpy()  # the last task of a batch may have fewer items
    file.dropped[f"without a {own}"] += int((questions[~filled] != "").to_numpy().sum())
    return shown[filled].rename(columns={own: item}), questions[filled], shown[filled][[]]


def _numbered(names: Iterable[str]) -> dict[_Pattern, dict[int, str]]:
    """Group names that differ only in one number. A name with two numbers is in two groups."""
    groups: dict[_Pattern, dict[int, str]] = defaultdict(dict)
    for name in names:
        for number in islice(re.finditer(r"[-_ ]?(\d{1,9})", name), MAX_NUMBERS):
            groups[_Pattern(name[: number.start()], name[number.end() :])][int(number[1])] = name
    return groups


def _paired(
    questions: Iterable[str], inputs: dict[str, dict[int, str]], own: str, wanted: Collection[str]
) -> dict[str, dict[int, str]]:
    """Return the questions that are asked about each of the inputs `own`, by number."""
    groups, slots = _numbered(questions), inputs[own].keys()
    named = {pattern for pattern in groups if fold(pattern.before).endswith(fold(own))}
    rivals = {fold(stem) for stem in inputs} - {fold(own)}
    n_rivals = len(rivals & {fold(pattern.before) for pattern in groups})
    paired: dict[str, dict[int, str]] = {}
    taken: set[str] = set()
    for pattern in sorted(groups, key=lambda pattern: (pattern not in named, len(pattern.after))):
        names = groups[pattern]
        # An answer that is named after another input is about that one, unless no other is asked.
        is_rivals = fold(pattern.before) in rivals and (bool(named) or n_rivals > 1)
        fits = names.keys() == slots and not is_rivals
        is_asked = fold(pattern.stem) in map(fold, wanted)
        if (fits or (is_asked and names.keys() <= slots)) and taken.isdisjoint(names.values()):
            paired.setdefault(pattern.stem or "label", names)
            taken.update(names.values())
    return paired
