"""Read what is written in a cell: a name as somebody typed it, or a list."""

import ast
import json
import re
import unicodedata
import warnings
from typing import Any

# A value in a list, and the gap after it if NumPy has printed no comma there. An unclosed quote
# matches too, or the search would start over at each quote inside it.
_LISTED = re.compile(r"""('(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?|[\w.]+|[]}])(\s+(?=['"\[{\w-]))?""")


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
