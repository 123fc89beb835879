"""Keep text from turning into a formula when a spreadsheet opens it."""

import re

# Apostrophes ahead of a formula get one more too, which is what makes the escape reversible.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*\s*[-+=@]")


def escape(cell: str) -> str:
    """Put an apostrophe before anything that could start a formula, except a negative number."""
    return "'" + cell if _FORMULA.match(cell) else cell


def clean(cell: str) -> str:
    """Trim a cell that was read, and undo `escape`."""
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
