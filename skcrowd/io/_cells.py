"""How a value is written in a cell, so that it is neither a formula nor read in two ways."""

import re
from collections.abc import Iterable
from typing import Any

AND = " | "  # between the choices of one answer
# A long number, as a spreadsheet saves it after dropping its last digits.
ROUNDED = r"\d[.,]\d+E\+[1-9]\d$"
WAS_ROUNDED = "a spreadsheet has rounded the id {}. Use the original file, or keep ids as text."
# Apostrophes ahead of a formula get one more too, which is what makes the escape reversible.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*\s*[-+=@]")


def join_choices(choices: Iterable[Any]) -> str:
    """Write the choices of one answer as one label, whatever their order."""
    return AND.join(sorted(filter(None, (str(choice).strip() for choice in choices))))


def escape(cell: str) -> str:
    """Put an apostrophe before anything that could start a formula, except a negative number."""
    return "'" + cell if _FORMULA.match(cell) else cell


def clean(cell: str) -> str:
    """Trim a cell that was read, and undo `escape`."""
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
