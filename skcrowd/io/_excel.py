"""Read and write the cells of an .xlsx workbook."""

import re
import warnings
import zipfile
from collections.abc import Callable, Mapping
from datetime import datetime, time
from numbers import Integral
from pathlib import Path
from typing import Any

from skcrowd._utils.optional import require
from skcrowd.io._files import check_size, escape

# Excel's own limits.
MAX_ROWS = 2**20
MAX_CHARACTERS = 2**15 - 1
MAX_NUMBER = 10**15  # it keeps 15 digits
# Beyond these columns, those that are empty throughout are skipped, so a stray cell costs nothing.
NEAR_COLUMNS = 256
_ESCAPED = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # text that Excel would take for a character's code
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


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
