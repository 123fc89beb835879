"""The answers that a question offers, each with its key."""

from typing import NamedTuple

from skcrowd.campaign import MAYBE, Settings

N_DIGITS = 9


class Choice(NamedTuple):
    """One button."""

    text: str
    key: str
    label: int
    reason: int | None = None


def is_whole_rule(settings: Settings, question: int) -> bool:
    """Return whether a question asks to include or exclude, and not for a yes or a no."""
    return question == len(settings.predicates) or settings.questions == ["include"]


def choices(settings: Settings, question: int) -> list[Choice]:
    """List the answers to a question, with "maybe" last."""
    if settings.classes:
        offered = [Choice(str(name), _digit(i), i) for i, name in enumerate(settings.classes)]
    elif not is_whole_rule(settings, question):
        offered = [Choice("Yes", "y", 1), Choice("No", "n", 0)]
    else:
        reasons = settings.reasons if question else []
        offered = [Choice("Include", "i", 1), Choice("Exclude", "e", 0)]
        offered += [Choice(text, _digit(i), 0, i) for i, text in enumerate(reasons)]
    return [*offered, Choice("Maybe", "m", MAYBE)]


def _digit(position: int) -> str:
    return str(position + 1) if position < N_DIGITS else ""
