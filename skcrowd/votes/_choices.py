"""Read cells as people and tools write them: names, lists, and answers with several choices."""

import ast
import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Set
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, preview
from skcrowd.votes._encoding import as_series, distinct, encode, is_blank

# A value in a list, and the gap after it if NumPy has printed no comma there. An unclosed quote
# matches too, or the search would start over at each quote inside it.
_LISTED = re.compile(r"""('(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?|[\w.]+|[]}])(\s+(?=['"\[{\w-]))?""")
EACH = "*"  # in the place of an option, asks for a question per choice
# What tools put between choices, apart from a bar.
_MARKS = (r"\n", r"\t", ";", "#", ",(?! )")
# What people put there, but just as well inside one choice, as in "Yes, a lot" or "n/a".
_COMMA = ", "
_JOINERS = (_COMMA, "/", r"\+", "&", " and ", " ")


def fold(name: object) -> str:
    """Reduce a name to what matters when a person types it: not its case or its spacing."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name)).strip().casefold())


def json_cell(value: Any) -> str:
    """Write a value from JSON as a table would hold it."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.strip() if isinstance(value, str) else "" if value is None else json.dumps(value)


def unpack(value: Any) -> Any:
    """Return the list or dict that JSON, Python or NumPy wrote in a cell; or else the cell."""
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        with_commas = _LISTED.sub(lambda found: found[1] + (", " if found[2] else ""), value)
    try:
        with warnings.catch_warnings(action="ignore"):  # about odd escapes
            # By way of JSON, so that there are only its types.
            return json.loads(json.dumps(ast.literal_eval(with_commas)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return value


def read_choices(cells: Any, known: Any, separator: str | None) -> tuple[Array, Array, Array]:
    """Find the distinct answers, and what each one ticks.

    Returns the number of each cell's answer or `MISSING`, a table of booleans with a row per answer
    and a column per choice, and the choices: those `known`, or else those found, sorted.
    """
    codes, answers = pd.factorize(as_series(map(_hashable, as_series(cells))))
    lists = _as_lists(answers.tolist(), known, separator)
    counts = np.bincount(codes + 1, minlength=len(lists) + 1)[1:]
    if known is None:
        spelling = spell_choices(lists, counts)
        _warn_of_spellings(lists, spelling)
    else:
        known = distinct(known, "choice")
        spelling = {_key(choice): choice for choice in known.tolist()}
        if len(spelling) < len(known):
            raise ValueError(f"Choices must differ in more than case or spacing: {preview(known)}.")

    ticked = [spelling.get(_key(choice), choice) for some in lists for choice in some]
    column, choices = encode(ticked, "choice", known)
    if not len(choices):
        raise ValueError("No answer has a choice in it; name them with choices=.")
    ticks = np.zeros((len(lists), len(choices)), dtype=bool)
    ticks[np.repeat(np.arange(len(lists)), [len(some) for some in lists]), column] = True
    return codes, ticks, choices


def spell_choices(lists: Iterable[list[Any]], counts: Iterable[int]) -> dict[str, Any]:
    """Return the commonest spelling of each choice, in answers that occur `counts` times."""
    uses: Counter[Any] = Counter()
    for some, count in zip(lists, counts, strict=True):
        uses.update(dict.fromkeys(some, count))
    rarest_first = sorted(uses, key=lambda choice: (uses[choice], repr(choice)))
    return {_key(choice): choice for choice in rarest_first}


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


def _key(choice: Any) -> str:
    return fold(json_cell(choice) if isinstance(choice, float) else choice)


def _hashable(cell: Any) -> str | tuple[Any, ...] | None:
    """Return an answer as its text, as a tuple of choices, or as None if there is none."""
    if isinstance(cell, str):
        return cell.strip() or None
    if not isinstance(cell, list | tuple | Set | np.ndarray):
        if pd.api.types.is_scalar(cell) and pd.isna(cell):
            return None
        cell = [cell]
    if not all(map(pd.api.types.is_scalar, cell)):
        raise ValueError(f"An answer must be a list of choices, or their text; got {list(cell)}.")
    return tuple(cell)


def _as_lists(answers: list[Any], known: Any, separator: str | None) -> list[list[Any]]:
    """Return the choices of each answer. Those that came in a list are not split further."""
    texts = [answer for answer in answers if isinstance(answer, str)]
    if separator is not None:
        split = {text: text.split(separator) for text in texts}
    elif known is None:
        split = split_choices(texts, EACH)
    else:
        names = [name for name in distinct(known, "choice").tolist() if isinstance(name, str)]
        split = split_choices({*texts, *names}, EACH) | {name: [name] for name in names}
    lists = [
        [_trimmed(choice) for choice in split.get(answer, answer) if not is_blank(choice)]
        for answer in answers
    ]
    keys = [[*map(_key, some)] for some in lists]
    repeats = [some for some in keys if len(set(some)) < len(some)]
    if repeats and set().union(*keys) <= {"0", "1", "false", "true"}:
        raise ValueError(
            f"An answer lists the choices that were ticked, but [{', '.join(repeats[0])}] has a "
            "yes or no for each. Give the positions or the names of the yeses."
        )
    return lists


def _trimmed(choice: Any) -> Any:
    return choice.strip() if isinstance(choice, str) else choice


def _warn_of_spellings(lists: list[list[Any]], spelling: dict[str, Any]) -> None:
    found = dict.fromkeys(choice for some in lists for choice in some)
    if changed := [choice for choice in found if choice != spelling[_key(choice)]]:
        usual = [spelling[_key(choice)] for choice in changed]
        warnings.warn(f"Read the choices {preview(changed)} as {preview(usual)}.", stacklevel=4)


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
