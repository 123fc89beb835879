"""Get text into files, workbooks and cells and out again: within limits, and never as a formula."""

import errno
import gzip
import json
import os
import re
import uuid
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, time
from inspect import currentframe
from numbers import Integral
from pathlib import Path
from traceback import walk_stack
from typing import Any, TypeAlias

from skcrowd._utils.optional import require

PathLike: TypeAlias = str | os.PathLike[str]

# Files are read whole. This is several times the size of 100,000 abstracts.
MAX_BYTES = 2**30
# In JSON: an escaped backslash, a pair of surrogates, or half a pair, as left of a cut emoji.
_SURROGATES = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
AND = " | "  # between the choices of one answer
# A long number, as a spreadsheet saves it after dropping its last digits.
ROUNDED = r"\d[.,]\d+E\+[1-9]\d$"
WAS_ROUNDED = "a spreadsheet has rounded the id {}. Use the original file, or keep ids as text."
# Apostrophes ahead of a formula get one more too, which is what makes the escape reversible.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*\s*[-+=@]")

# Excel's own limits.
MAX_ROWS = 2**20
MAX_CHARACTERS = 2**15 - 1
MAX_NUMBER = 10**15  # it keeps 15 digits
# Beyond these columns, those that are empty throughout are skipped, so a stray cell costs nothing.
NEAR_COLUMNS = 256
_ESCAPED = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # text that Excel would take for a character's code
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def kind_of(path: PathLike) -> str:
    """Return the suffix that names a file's format, looking past ``.gz``."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


def where(path: PathLike, line: int) -> str:
    """Name a place in a file, in the word that its owner would use."""
    unit = {".xlsx": "row", ".json": "task"}.get(kind_of(path), "line")
    return f"{path}, {unit} {line}"


def warn(message: str) -> None:
    """Warn at the line that called the reader, however deep inside it the cause was found."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe())]
    depth = max(i for i, name in enumerate(modules, 1) if name.startswith("skcrowd.io"))
    warnings.warn(message, stacklevel=depth + 1)


def check_size(path: Path, n_bytes: int) -> None:
    """Refuse a file that is too large to read whole."""
    if n_bytes > MAX_BYTES:
        raise ValueError(f"{path} holds more than the limit of {MAX_BYTES:,} bytes; split it.")


def read_text(path: Path, encoding: str) -> str:
    """Return a file's text, without byte-order marks and with plain line ends."""
    check_size(path, path.stat().st_size)
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = bytearray()
            while len(data) <= MAX_BYTES and (chunk := file.read(2**20)):
                data += chunk
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}); copy it again.") from None
    check_size(path, len(data))  # a pipe or a packed file has no size until it is read
    advice = (
        "Save it as UTF-8 or .xlsx, or give its encoding (--encoding), such as cp1252 or utf-16."
    )
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"Unknown encoding {encoding!r}; expected one such as cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: this is not {encoding} text. {advice}") from None
    if "\0" in text:
        raise ValueError(f"{path} is not {encoding} text: it has null bytes. {advice}")
    # Text that has passed through Windows twice ends its lines in CR CR LF.
    text = re.sub(r"\r(?:\r?\n)?", "\n", text)
    return re.sub("\ufeff(?<![^\n\ufeff].)", "", text)  # each of several joined files has a mark


def parse_json(text: str, place: str) -> Any:
    """Parse JSON, or say what is wrong with it at `place`."""
    try:
        return json.loads(_SURROGATES.sub(lambda found: found[1] or "\ufffd", text))
    except RecursionError:
        raise ValueError(f"{place}: the JSON is nested too deeply to be an export.") from None
    except ValueError as error:
        raise ValueError(f"{place}: not valid JSON ({error}). Export it again.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only once it is complete."""
    target = path.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise OSError(errno.EACCES, "Not a file that can be overwritten")
        scratch.touch(mode=target.stat().st_mode if target.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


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


def read_workbook(path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """Return the numbered rows of each worksheet, as text and equally long."""
    openpyxl = require("openpyxl", "formats")
    unescape = require("openpyxl.utils.escape", "formats").unescape
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
        try:
            check_size(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            sheets = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs store wrong ones
                sheets[sheet.title] = _rows(sheet, unescape)
        except Exception as error:  # damage surfaces as whatever zlib, XML or openpyxl trips over
            raise ValueError(
                f"Cannot read {path} as an .xlsx workbook ({error}). Save it again, or as CSV."
            ) from error
    return sheets


def _rows(sheet: Any, unescape: Callable[[str], str]) -> list[tuple[int, list[str]]]:
    filled = {
        number: {cell.column: _text(cell, unescape) for cell in row if cell.value is not None}
        for number, row in enumerate(sheet.rows, 1)
        if row
    }
    used = {column for cells in filled.values() for column in cells}
    near = max((column for column in used if column <= NEAR_COLUMNS), default=0)
    columns = sorted(used.union(range(1, near)))
    return [(n, [cells.get(c, "") for c in columns]) for n, cells in filled.items() if cells]


def _text(cell: Any, unescape: Callable[[str], str]) -> str:
    value = cell.value
    if isinstance(value, str):
        return re.sub(r"\r\n?", "\n", unescape(value))
    if isinstance(value, float) and abs(value) >= MAX_NUMBER:
        return f"{value:.14E}"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        padded = set(cell.number_format) == {"0"}  # the format 000 shows 7 as 007
        return str(int(value)).zfill(len(cell.number_format) if padded else 0)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)


def write_workbook(rows: list[Any], path: Path, choices: Mapping[str, list[str]]) -> None:
    """Write a header and its rows. Every string is a text cell, and `choices` make dropdowns."""
    openpyxl = require("openpyxl", "formats")
    if len(rows) > MAX_ROWS:
        raise ValueError(f"A worksheet holds {MAX_ROWS:,} rows, not {len(rows):,}; write CSV.")
    for number, row in enumerate(rows, 1):
        if any(isinstance(value, str) and len(value) > MAX_CHARACTERS for value in row):
            raise ValueError(
                f"Row {number} has a text over Excel's {MAX_CHARACTERS:,} characters; write CSV."
            )
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.freeze_panes = "A2"
    wrapped = openpyxl.styles.Alignment(wrap_text=True, vertical="top")

    def cell(value: Any, sheet: Any = sheet) -> Any:
        if isinstance(value, Integral) and abs(int(value)) >= MAX_NUMBER:
            value = str(value)
        if not isinstance(value, str):
            return value
        # A text cell needs no escape, unless reading it back would take it for one.
        text = _NOT_IN_XML.sub(" ", escape(value) if value[:1] == "'" else value)
        result = openpyxl.cell.WriteOnlyCell(sheet, _ESCAPED.sub("_x005F_", text))
        result.data_type, result.quotePrefix, result.alignment = "s", True, wrapped
        return result

    for number, name in enumerate(rows[0], 1):
        letter = openpyxl.utils.get_column_letter(number)
        sheet.column_dimensions[letter].width = 90 if name in ("text", "abstract") else 16
        if name not in choices:
            continue
        # A list within the rule itself could have no commas, and only 255 characters.
        offered = workbook.create_sheet(f"{name}s")
        offered.sheet_state = "hidden"
        for choice in choices[name]:
            offered.append([cell(choice, offered)])
        source = f"{offered.title}!$A$1:$A${len(choices[name])}"
        dropdown = openpyxl.worksheet.datavalidation.DataValidation(
            "list", source, allow_blank=True, sqref=f"{letter}2:{letter}{len(rows) + 1}"
        )
        sheet.data_validations.append(dropdown)
    for row in rows:
        sheet.append([cell(value) for value in row])
    workbook.save(path)
