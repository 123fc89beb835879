"""Read a CSV, TSV or .xlsx table as people save it: every cell as text, every row with its line."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import (
    PathLike,
    clean,
    join_choices,
    kind_of,
    parse_json,
    read_text,
    read_workbook,
    warn,
    where,
)
from skcrowd.votes import fold, json_cell

Row: TypeAlias = tuple[int, list[str]]

SEPARATORS = ",;\t|"
JSON_LINES = (".jsonl", ".ndjson")
HEADER_WITHIN = 50  # rows of titles and notes that may come first
MAX_LINE = 10_000_000  # characters in a line or a cell: a long book
MAX_COLUMNS = 2**14  # as in Excel
_AS_TABLE = "Save it as CSV or .xlsx."
_AS_RIS = "Export references as RIS, and anything else as CSV or .xlsx."
# The formats that are not read: by their suffixes, and by how their text begins.
FOREIGN = {
    **dict.fromkeys(
        [".xls", ".xlsb", ".ods", ".numbers"], f"another kind of workbook. {_AS_TABLE}"
    ),
    **dict.fromkeys([".zip", ".7z", ".tar", ".bz2", ".xz"], "an archive. Unpack it."),
    **dict.fromkeys([".doc", ".docx", ".rtf", ".pdf"], f"a document. {_AS_RIS}"),
    **dict.fromkeys([".parquet", ".feather", ".sav", ".dta", ".rds"], f"binary. {_AS_TABLE}"),
    **dict.fromkeys([".enl", ".enlx"], f"an EndNote library. {_AS_RIS}"),
}
_OPENINGS = {
    r"<(\?xml|!doctype|html|xml|records)\b": f"XML or HTML. {_AS_RIS}",
    r"%0 \w": f"in EndNote's tagged format. {_AS_RIS}",
    r"@\w+\s*\{": "BibTeX, which is read only as a pool of items and under a name in .bib.",
    r'(\[\s*)?\{\s*"': "JSON. If it is Label Studio's, give the format 'label_studio'; "
    "otherwise save it as CSV, or with one object per line as .jsonl.",
}


class _Header(NamedTuple):
    n_wanted: int = 0
    width: int = 0
    line: int = 1
    has_rival: bool = False  # the row right above it is as wide
    n_above: int = 0  # rows above it with several cells


class NoRowsError(ValueError):
    """A table has a header and nothing else."""


def match(name: str, names: Iterable[str]) -> list[str]:
    """Return the names that are spelled like `name`, or else those that differ only in form."""
    names = list(names)
    folded = fold(name)
    return [n for n in names if n == name] or [n for n in names if fold(n) == folded]


def starred(pattern: str, name: str) -> str | None:
    """Return the part of a name that the pattern's ``*`` stands for, or None if it does not fit."""
    before, star, after = map(re.escape, pattern.partition("*"))
    found = star and re.fullmatch(f"{before}(.*){after}", name, re.IGNORECASE | re.DOTALL)
    return found[1].strip() if found else None


@dataclass
class Sheet:
    """The trimmed cells of a file, indexed by line. A blank cell is an empty string.

    `doubtful` is the header's line, if the row above it could be the header just as well.
    """

    path: Path
    cells: pd.DataFrame
    doubtful: int | None = None

    def find(self, *names: str) -> str | None:
        """Return the heading of the first of these columns that exists."""
        for name in names:
            found = match(name, self.cells.columns)
            if len(found) > 1:
                raise ValueError(f"{self.path} has {len(found)} columns {name!r}; rename one.")
            if found:
                return found[0]
        return None

    def column(self, *names: str, advice: str = "") -> pd.Series:
        """Return the first of these columns that exists; one must."""
        if (found := self.find(*names)) is None:
            raise ValueError(
                f"{self.path}: No column {names[0]!r} among {preview(self.cells.columns, 40)}. "
                f"{advice}".strip()
            )
        return self.cells[found]

    def get(self, *names: str) -> pd.Series:
        """Return the first of these columns that exists, or blanks."""
        found = self.find(*names)
        return self.cells[found] if found else pd.Series("", self.cells.index, dtype=object)

    def sole(self, *names: str) -> pd.Series:
        """Return the first of these columns that exists just once, or blanks."""
        return self.get(*(name for name in names if len(match(name, self.cells.columns)) == 1))

    def prefixed(self, prefix: str) -> pd.DataFrame:
        """Return the columns whose headings start with `prefix`, under the rest of the heading."""
        names = [name for name in self.cells if fold(name[: len(prefix)]) == fold(prefix)]
        columns = {name[len(prefix) :].strip(): self.column(name) for name in names}
        return pd.DataFrame(columns, self.cells.index, dtype=object)

    def refuse(self, bad: pd.Series, problem: str, values: pd.Series | None = None) -> None:
        """Raise for the first bad row, if any. Its value takes the place of ``{}`` in `problem`."""
        if bad.any():
            first = bad.to_numpy().argmax()
            if values is not None:
                problem = problem.replace("{}", repr(values.iloc[first][:80]), 1)
            raise ValueError(f"{where(self.path, bad.index[first])}: {problem}")

    def refuse_like(self, pattern: str, problem: str, values: pd.Series) -> None:
        """Raise for the first of some values that starts with a match of `pattern`."""
        found = list(filter(re.compile(pattern).match, values.unique()))
        self.refuse(values.isin(found), problem, values)


@dataclass
class Source:
    """A file to read, which is opened only once and so may be a pipe.

    `encoding` applies if it is text, and `sheet` names the worksheet if it is a workbook.
    """

    path: Path
    encoding: str = "utf-8"
    sheet: str | None = None

    @property
    def is_json(self) -> bool:
        """Whether it is named as JSON or JSON Lines."""
        return kind_of(self.path) in (".json", *JSON_LINES)

    @cached_property
    def text(self) -> str:
        """Its text, of which a workbook has none."""
        if what := FOREIGN.get(kind_of(self.path)):
            raise ValueError(f"{self.path}: expected CSV, TSV or .xlsx, but it is {what}")
        return "" if is_workbook(self.path) else read_text(self.path, self.encoding)

    @cached_property
    def records(self) -> dict[int, dict[str, Any]]:
        """The objects of a list in JSON by their positions, or of JSON Lines by their lines."""
        path, text = self.path, self.text
        has_lines = re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text)  # whatever the suffix says
        if has_lines or (kind_of(path) in JSON_LINES and not text.lstrip().startswith("[")):
            lines = enumerate(text.split("\n"), 1)
            records = {n: parse_json(line, where(path, n)) for n, line in lines if line.strip()}
        else:
            whole = parse_json(text, str(path))
            records = dict(enumerate(whole if isinstance(whole, list) else [whole], 1))
        for number, record in records.items():
            if not isinstance(record, dict):
                raise ValueError(f"{where(path, number)}: expected an object in JSON.")
            records[number] = {key.strip(): value for key, value in record.items()}
        if not any(records.values()):
            raise ValueError(f"{path} is empty; expected one or more objects in JSON.")
        return records

    @cached_property
    def _worksheets(self) -> dict[str, list[Row]]:
        return read_workbook(self.path)

    def table(self, headings: Iterable[str | None], optional_tail: Sequence[str] = ()) -> Sheet:
        """Read the table whose header has the most of `headings`.

        Looking for known headings settles the separator, the worksheet and the rows of titles to
        skip, with no guess from the data. Rows may leave out the last columns only if
        `optional_tail` names them.
        """
        if kind_of(self.path) in JSON_LINES:
            return Sheet(self.path, records_frame(self.records.values(), self.records, _cell))
        header, body = self._rows(headings)
        cells = _frame(self.path, body, optional_tail, header.n_wanted > 0)
        if header.n_wanted and header.n_above > 1:
            warn(
                f"{where(self.path, header.line)} was taken for the header, and the "
                f"{header.n_above} rows above it for notes. If they are data, put the header "
                "first."
            )
        is_weak = header.n_wanted == 1 or any(name.isdecimal() for name in cells.columns)
        return Sheet(self.path, cells, header.line if is_weak and header.has_rival else None)

    def header(self, headings: Iterable[str]) -> list[str]:
        """Return the header that `table` would take, or the keys of the records in JSON."""
        if self.is_json:
            return list({key: None for record in self.records.values() for key in record})
        _, rows = self._rows(headings)
        return next(([*map(clean, row)] for _, row in rows if any(map(clean, row))), [])

    def _rows(self, headings: Iterable[str | None]) -> tuple[_Header, Iterator[Row]]:
        wanted = {fold(name) for name in headings if name}
        path = self.path
        if not is_workbook(path):
            return _text_rows(path, self.text, wanted)
        sheets = self._worksheets
        names = list(sheets) if self.sheet is None else match(self.sheet, sheets)
        if not names:
            raise ValueError(f"{path}: No worksheet {self.sheet!r} among {preview(sheets, 20)}.")
        headers = {name: _header(sheets[name], wanted) for name in names}
        most = max(header.n_wanted for header in headers.values())
        best = [name for name in names if headers[name].n_wanted == most]
        if most and len(best) > 1:
            raise ValueError(
                f"{path} has such a table in {preview(best)}; choose the sheet to read (--sheet)."
            )
        header = headers[best[0]]
        return header, (row for row in sheets[best[0]] if row[0] >= header.line)


def is_workbook(path: Path) -> bool:
    """Say whether a file is named as a workbook that can be read."""
    return path.suffix.lower() in (".xlsx", ".xlsm")


def file_options(paths: Iterable[PathLike], sheet: str | None, encoding: str) -> dict[str, Any]:
    """Return the options that apply to these files: `sheet` to workbooks, `encoding` to text."""
    kinds = {is_workbook(Path(path)) for path in paths}
    return {
        "sheet": sheet if True in kinds else None,
        "encoding": encoding if False in kinds else "utf-8",
    }


def check_file_options(paths: Sequence[PathLike], sheet: str | None, encoding: str) -> None:
    """Refuse an option that applies to none of these files."""
    used = file_options(paths, sheet, encoding)
    files = preview([str(path) for path in paths]) if paths else "no file"
    for name, given, kind in (
        ("sheet", sheet, "an .xlsx workbook"),
        ("encoding", encoding, "text files"),
    ):
        if used[name] != given:
            raise ValueError(
                f"The {name} {given!r} (--{name}) is for {kind}, but got {files}; leave it out."
            )


def _header(rows: Iterable[Row], wanted: set[str]) -> _Header:
    """Return the likeliest header."""
    headers, above = list[_Header](), (0, 0)
    patterns = [name for name in wanted if "*" in name and name != "*"]
    for line, row in rows:
        if cells := [*filter(None, map(clean, row))]:
            names = set(map(fold, cells))
            n_wanted = len(wanted & names)
            n_wanted += sum(any(starred(p, name) for name in names) for p in patterns)
            has_rival = above[0] == line and above[1] >= len(cells)
            n_above = sum(header.width > 1 for header in headers)
            headers.append(_Header(n_wanted, len(cells), line, has_rival, n_above))
            above = (line + 1 + "".join(row).count("\n"), len(cells))
        if len(headers) == HEADER_WITHIN:
            break
    # With nothing to go by, the first row that is more than a title makes the best error message.
    return max(headers, key=lambda h: (h.n_wanted, h.width > 1), default=_Header())


def _text_rows(path: Path, text: str, wanted: set[str]) -> tuple[_Header, Iterator[Row]]:
    for opening, what in _OPENINGS.items():
        if re.match(rf"\s*{opening}", text, re.IGNORECASE):
            raise ValueError(f"{path}: expected a table, but it is {what}")
    lines = io.StringIO(text).readlines()
    if len(longest := max(lines, key=len, default="")) > MAX_LINE:
        raise ValueError(
            f"{path}, line {lines.index(longest) + 1}: over the limit of {MAX_LINE:,} characters; "
            "expected one row on each line."
        )
    if re.match(r"PT(\t[A-Z]\w)+\s*\n", text):  # Web of Science quotes nothing
        return _Header(), enumerate((line.split("\t") for line in lines), 1)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    separators = sorted(SEPARATORS, key=lambda s: (s == "\t") != (kind_of(path) == ".tsv"))
    headers = {s: _header(_split(path, lines, s, strict=False), wanted) for s in separators}
    separator = max(separators, key=lambda s: headers[s][:2])
    return headers[separator], _split(path, lines, separator, start=headers[separator].line)


def _cell(value: Any) -> str:
    """Write a value from JSON as a cell. A list of words is the choices of one answer."""
    is_words = isinstance(value, list) and all(isinstance(part, str) for part in value)
    return join_choices(value) if is_words else json_cell(value)


def records_frame(
    records: Iterable[dict[str, Any]], lines: Iterable[int], cell: Callable[[Any], str] = json_cell
) -> pd.DataFrame:
    """Lay records out as a sheet's cells, with blanks for the keys that some lack."""
    rows = [{key: cell(value) for key, value in record.items()} for record in records]
    frame = pd.DataFrame(rows, list(lines), dtype=object)
    return frame.where(frame.notna(), "").set_axis(frame.columns.astype(object), axis=1)


def _split(
    path: Path, lines: list[str], separator: str, start: int = 1, strict: bool = True
) -> Iterator[Row]:
    reader = csv.reader(
        islice(lines, start - 1, None), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = start
    try:
        for row in reader:
            yield line, row
            line = start + reader.line_num
    except csv.Error as error:
        if strict:
            raise ValueError(
                f"{path}, line {line}: a quoted cell does not end properly ({error}). "
                "Close its quotes, and double any quote inside it."
            ) from None


def _frame(
    path: Path, rows: Iterator[Row], optional_tail: Sequence[str], is_sure: bool
) -> pd.DataFrame:
    """Lay out the rows under the first. `is_sure` says that it is known to be a header."""
    cleaned = cache(clean)  # most cells repeat, and equal ones then share their memory
    filled = ((line, tuple(map(cleaned, row))) for line, row in rows)
    body = {line: cells for line, cells in filled if any(cells)}
    if not body:
        raise ValueError(f"{path} is empty; expected a header and rows.")
    header = body.pop(min(body))
    if (width := len(header)) > MAX_COLUMNS:
        raise ValueError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    optional = {"", *map(fold, optional_tail)}
    needed = max((i for i, name in enumerate(header, 1) if fold(name) not in optional), default=0)
    for line in [line for line, cells in body.items() if len(cells) != width]:
        cells = body[line]
        if len(cells) < needed or any(cells[width:]):
            raise ValueError(
                f"{where(path, line)}: {len(cells)} cells, but the header ({preview(header, 3)}) "
                f"has {width}. Give every row as many, and quote text that holds the separator."
            )
        body[line] = cells[:width] + ("",) * (width - len(cells))
    for line in list(_further_headers(path, header, body, is_sure)):
        del body[line]
    if not body:
        raise NoRowsError(f"{path} has no rows under its header ({preview(header)}).")
    names = [name or f"column {number}" for number, name in enumerate(header, 1)]
    frame = pd.DataFrame(list(body.values()), np.fromiter(body, int), names, dtype=object)
    return frame.loc[:, [bool(name) or any(frame.iloc[:, i]) for i, name in enumerate(header)]]


def _further_headers(
    path: Path, header: Sequence[str], body: Mapping[int, Sequence[str]], is_sure: bool
) -> Iterator[int]:
    """Yield the lines that repeat the header, as in joined files, or reword or underline it."""
    headings = list(map(_bare, header))
    first = next(filter(None, headings), "")
    longest = 2 * max(map(len, header))  # which spares the work of respelling whole texts
    distinct = set(chain.from_iterable(body.values()))
    openers = {cell for cell in distinct if len(cell) <= longest and _bare(cell) == first}
    is_under_header = True
    for line, cells in body.items():
        if not is_under_header and openers.isdisjoint(cells):
            continue
        words = list(map(_bare, cells))
        # One heading is not enough, since a tick box may hold its own.
        is_heading = is_sure and first in words and len({*words} & {*headings} - {""}) > 1
        is_underline = len(header) > 1 and not "".join(cells).strip("-=")
        is_under_header = words == headings or (is_under_header and (is_heading or is_underline))
        if is_under_header:
            yield line
        elif is_heading:
            raise ValueError(
                f"{where(path, line)}: a second header ({preview(cells)}) differs from the first "
                f"({preview(header)}). Save each table as a file of its own."
            )


def _bare(cell: str) -> str:
    """Spell a cell without case and spacing, much faster than `fold` would."""
    return cell.lower().replace(" ", "").replace("_", "")


def beside(table: pd.DataFrame, rest: pd.DataFrame) -> pd.DataFrame:
    """Append columns. As in pandas, a name that is taken gets ``.1``."""
    names = list(table.columns)
    for name in rest.columns:
        while name in names:
            name += ".1"
        names.append(name)
    return pd.concat([table, rest], axis=1).set_axis(names, axis=1)
