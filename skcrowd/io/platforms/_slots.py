"""Pair answers with items where one task shows several, as ``photo_1`` and ``photo_2``."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import pandas as pd

from skcrowd.io._sheet import Sheet
from skcrowd.io.platforms._long import Export
from skcrowd.votes import fold

MAX_NUMBERS = 10  # in one heading; each costs a copy of it


class _Pattern(NamedTuple):
    """What stands before and after the number in a name."""

    before: str
    after: str

    @property
    def stem(self) -> str:
        return (self.before + self.after).strip("_-. ")


def one_item_per_row(export: Export, item: str, wanted: Collection[str]) -> Export:
    """Give each item its own answers, and count those that are about something else."""
    inputs = {pattern.stem: names for pattern, names in _numbered(export.inputs).items()}
    if exact := Sheet(export.sheet.path, export.inputs).find(item):
        own = next((stem for stem, names in inputs.items() if exact in names.values()), None)
        if own is None or wanted:
            return export
        groups = _paired(export.questions, inputs, own, ())
        others = [name for g in groups.values() for n, name in g.items() if inputs[own][n] != exact]
        return _without(export, others, f"about another {own}")
    own = next((stem for stem in inputs if fold(stem) == fold(item.removeprefix("Input."))), None)
    if own is None:
        return export
    groups = _paired(export.questions, inputs, own, wanted)
    paired = [name for names in groups.values() for name in names.values()]
    export = _without(export, export.questions.columns.drop(paired), f"not about one {own}")

    def stacked(table: pd.DataFrame, columns: dict[str, dict[int, str]]) -> pd.DataFrame:
        parts = [
            pd.DataFrame(
                {stem: table[names[n]] if n in names else "" for stem, names in columns.items()},
                table.index,
            )
            for n in inputs[own]
        ]
        return pd.concat(parts)

    shown = stacked(export.inputs, inputs)
    filled = (shown[own] != "").to_numpy()  # the last task of a batch may have fewer items
    questions, lines = stacked(export.questions, groups), shown.index[filled]
    n_stray = int((questions[~filled] != "").to_numpy().sum())
    by_line = {
        name: getattr(export, name) for name in ("task", "worker", "dropped", "answer", "time")
    }
    return replace(
        export,
        inputs=shown[filled].rename(columns={own: item}),
        questions=questions[filled],
        others=shown[filled][[]],
        left_out=export.left_out + Counter({f"without a {own}": n_stray}),
        **{name: cells[lines] for name, cells in by_line.items()},
    )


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


def _without(export: Export, names: Iterable[str], reason: str) -> Export:
    names = list(names)
    n_answers = int((export.questions[names][export.dropped == ""] != "").to_numpy().sum())
    left_out = export.left_out + Counter({reason: n_answers})
    return replace(export, questions=export.questions.drop(columns=names), left_out=left_out)
