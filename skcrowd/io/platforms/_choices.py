"""Find the choices in labels that list several, whatever separates them."""

import re
import warnings
from collections.abc import Iterable

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._cells import json_cell, unpack
from skcrowd.io._sheet import fold

EACH = "*"  # in the place of an option, asks for a question per choice
# What tools put between choices, apart from a bar.
_MARKS = (r"\n", r"\t", ";", "#", ",(?! )")
# What people put there, but just as well inside one choice, as in "Yes, a lot" or "n/a".
_COMMA = ", "
_JOINERS = (_COMMA, "/", r"\+", "&", " and ", " ")


def split_choices(labels: Iterable[str], option: str | None = None) -> dict[str, list[str]]:
    """Return the choices in each of a question's labels.

    A bar or a list always holds choices. Another separator does if the other labels bear it out,
    or if it has to for the `option` that was asked for.
    """
    choices = {label: _listed(label) for label in labels}
    for separator in (*_MARKS, *_JOINERS):
        parts = {part for some in choices.values() for part in some}
        pieces = {part: _split(part, separator) for part in parts}
        is_split = any(len(some) > 1 for some in choices.values())
        if _is_borne_out(pieces, separator) or (
            option and not is_split and _is_needed(pieces, separator, option)
        ):
            # An option may have the separator in its own name.
            pieces |= {part: [part] for part in parts if fold(part) == fold(option or "")}
            choices = {
                label: [piece for part in some for piece in pieces[part]]
                for label, some in choices.items()
            }
    return choices


def combined_choices(labels: Iterable[str]) -> list[str]:
    """Return the choices that a question's labels combine; none if each label is one choice."""
    choices = split_choices(labels).values()
    if all(len(some) <= 1 for some in choices):
        return []
    return sorted({choice for some in choices for choice in some})


def options_of(labels: pd.Series, option: str) -> list[str]:
    """Return every choice that somebody made, in one spelling each."""
    found: dict[str, str] = {}
    for some in split_choices(labels.unique(), option).values():
        for choice in some:
            found.setdefault(fold(choice), choice)
    return sorted(found.values())


def ticked(labels: pd.Series, option: str, among: pd.Series) -> pd.Series:
    """Say whether each label has `option`. `among` are the question's other labels."""
    choices = split_choices({*labels, *among}, option)
    has_it = {label: fold(option) in map(fold, some) for label, some in choices.items()}
    doubtful = [
        label
        for label in labels.unique()
        if not has_it[label] and fold(option) in map(fold, _split(label, _COMMA))
    ]
    if doubtful:
        warnings.warn(
            f"Read {preview(doubtful)} as one choice, and not as {option!r} with others. If it "
            "lists several, put '|' between them.",
            stacklevel=2,
        )
    return labels.map(has_it).map({True: "true", False: "false"}).astype(object)


def _listed(label: str) -> list[str]:
    value = unpack(label)
    if isinstance(value, dict):  # as Label Studio writes it
        value = value.get("choices")
    is_interval = re.fullmatch(r"\[[-\d.]+, ?[-\d.]+\]", label) and "." in label
    if isinstance(value, list) and not is_interval:
        return [json_cell(choice) for choice in value]
    return _split(label, r"\|")


def _split(text: str, separator: str) -> list[str]:
    pieces = [piece.strip() for piece in re.split(separator, text) if piece.strip()]
    return pieces if len(pieces) > 1 or not text else [text]  # "C#" is not "C"


def _is_borne_out(pieces: dict[str, list[str]], separator: str) -> bool:
    """Say whether most labels with the separator are made of what others show to be choices."""
    lists = [[*map(fold, some)] for some in pieces.values() if len(some) > 1]
    known = {fold(some[0]) for some in pieces.values() if len(some) == 1}
    if separator in (*_MARKS, _COMMA):
        # A phrase keeps its words in their places, whereas a choice may come first or later.
        known |= {some[0] for some in lists} & {piece for some in lists for piece in some[1:]}
        n_fitting = sum(len(known.intersection(some)) > 1 for some in lists)
    else:
        n_fitting = sum(known.issuperset(some) for some in lists)
    return n_fitting > 0 and n_fitting >= len(lists) / 2


def _is_needed(pieces: dict[str, list[str]], separator: str, option: str) -> bool:
    if separator in _MARKS:
        return True
    is_whole = fold(option) in map(fold, pieces)
    is_piece = any(fold(option) in map(fold, some) for some in pieces.values())
    return separator == _COMMA and is_piece and not is_whole
