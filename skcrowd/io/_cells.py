"""How a value is written in a cell, so that it is neither a formula nor read in two ways."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from typing import Any

AND = " | "  # between the choices of one answer
# A long number, as a spreadsheet saves it after dropping its last digits.
ROUNDED = r"\d[.,]\d+E\+[1-9]\d"
WAS_ROUNDED = "a spreadsheet has rounded the id {}. Use the original file, or keep ids as text."
# Apostrophes ahead of a formula get one more too, which is what makes the escape reversible.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*\s*[-+=@]")
# A value in a list, and the gap after it if NumPy has printed no comma there.
_LISTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.]+|[]}])(\s+(?=['"\[{\w-]))?""")


def join_choices(choices: Iterable[Any]) -> str:
    """Write the choices of one answer as one label, whatever their order."""
    return AND.join(sorted(filter(None, (str(choice).strip() for choice in choices))))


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


def escape(cell: str) -> str:
    """Put an apostrophe before anything that could start a formula, except a negative number."""
    return "'" + cell if _FORMULA.match(cell) else cell


def clean(cell: str) -> str:
    """Trim a cell that was read, and undo `escape`."""
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
