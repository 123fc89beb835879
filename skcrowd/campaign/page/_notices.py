"""What a screener is told after an answer or an undo. Each notice names its record."""

from pathlib import Path

from skcrowd.campaign import Settings, read_terms
from skcrowd.campaign.answers._desk import Entry, Said
from skcrowd.campaign.page._cards import card_of
from skcrowd.campaign.page._choices import choices

NOTHING_TO_UNDO = "You have no answer to take back."
UNDONE_ALREADY = "That undo was done already, and nothing more was taken back."


def after_answer(path: Path, entry: Entry) -> str:
    """Say that an answer has replaced another. A first answer needs no notice."""
    if entry.earlier in (None, entry.said):
        return ""
    settings = read_terms(path)
    return (
        f"You had answered {_about(path, settings, entry)} already. "
        f"{_wording(settings, entry, entry.said)} replaces your earlier answer."
    )


def after_undo(path: Path, entry: Entry, is_open: bool) -> str:
    """Say which answer was taken back, and what stands in its place."""
    settings = read_terms(path)
    said = _wording(settings, entry, entry.said)
    notice = f"Your answer {said} on {_about(path, settings, entry)} is taken back."
    if entry.earlier is not None:
        earlier = _wording(settings, entry, entry.earlier)
        return f"{notice} Your earlier answer, {earlier}, stands again."
    return notice if is_open else f"{notice} The budget has no room to ask you again."


def _about(path: Path, settings: Settings, entry: Entry) -> str:
    name = f"“{card_of(path, entry.asked.item).name}”"
    if settings.classes or settings.is_whole_rule(entry.asked.question):
        return name
    return f"{name} ({settings.predicates[entry.asked.question]})"


def _wording(settings: Settings, entry: Entry, said: Said) -> str:
    """Return an answer in the words of its button."""
    offered = choices(settings, entry.asked.question)
    texts = {(choice.label, choice.reason): choice.text for choice in offered}
    reason = settings.predicates.index(said.reason) if said.reason in settings.predicates else None
    return f"“{texts.get((said.label, reason), texts[said.label, None])}”"
