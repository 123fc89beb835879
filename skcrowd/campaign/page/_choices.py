"""The answers that a question offers, each with its key."""

import re
from typing import NamedTuple

from skcrowd.campaign import MAYBE, Settings

N_DIGITS = 9


class Choice(NamedTuple):
    """One button."""

    text: str
    key: str
    label: int
    reason: int | None = None

    @property
    def value(self) -> str:
        """What the form sends."""
        return f"{self.label}" if self.reason is None else f"{self.label} {self.reason}"


def choices(settings: Settings, question: int) -> list[Choice]:
    """List the answers to a question, with "maybe" last."""
    if settings.classes:
        names = list(map(str, settings.classes))
        keys = _class_keys(names) or [""] * len(names)
        offered = [Choice(name, keys[i], i) for i, name in enumerate(names)]
    elif not settings.is_whole_rule(question):
        offered = [Choice("Yes", "y", 1), Choice("No", "n", 0)]
    else:
        reasons = settings.reasons if question else []
        offered = [Choice("Include", "i", 1), Choice("Exclude", "e", 0)]
        offered += [Choice(text, _digit(i), 0, i) for i, text in enumerate(reasons)]
    return [*offered, Choice("Maybe", "?" if is_searched(settings) else "m", MAYBE)]


def is_searched(settings: Settings) -> bool:
    """Return whether a class is chosen by typing its name, so that no letter can be a key."""
    return bool(settings.classes) and not _class_keys(list(map(str, settings.classes)))


def _class_keys(names: list[str]) -> list[str]:
    """Return a digit for every class, or for none if one could be taken for another class's."""
    if len(names) > N_DIGITS + 1:
        return []
    numbers = [re.findall("[0-9]+", name) for name in names]
    own = [found[0] for found in numbers if len(found) == 1 and len(found[0]) == 1]
    if len(set(own)) == len(names):  # as in "0" to "3", or "grade 1" and "grade 2"
        return own
    has_digit = any(len(number) == 1 for found in numbers for number in found)
    if has_digit or any(name[0].isdigit() for name in names) or len(names) > N_DIGITS:
        return []
    return [_digit(position) for position in range(len(names))]


def _digit(position: int) -> str:
    return str(position + 1) if position < N_DIGITS else ""
