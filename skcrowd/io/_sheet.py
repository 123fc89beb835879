"""Read a CSV, TSV or .xlsx table as people save it: every cell as text, every row with its line."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._cells import clean
from skcrowd.io._excel import read_workbook
from skcrowd.io._files import PathLike, kind_of, read_text, where

Row: TypeAlias = tuple[int, list[str]]

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows of titles and notes that may come first
MAX_LINE = 10_000_000  # characters in a line or a cell: a long book
MAX_COLUMNS = 2**14  # as in Excel


class NoRowsError(ValueError):
    """A table has a header and nothing else."""


def fold(name: object) -> str:
    """Reduce a name to what matters when a person types it: not its case or its spacing."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name)).strip().casefold())


def match(name: str, names: Iterable[str]) -> list[str]:
    """Return the names that are spelled like `name`, or else those that differ only in form."""
    names = list(names)
    return [n for n in names if n == name] or [n for n in names if fold(n) == fold(name)]


@dataclass
class Sheet:
    """The trimmed cells of a file, indexed by line. A blank cell is an empty string."""

    path: Path
    cells: pd.DataFrame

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


def read_sheet(
    path: PathLike,
    headings: Iterable[str | None],
    *,
    encoding: str = "utf-8",
    sheet: str | None = None,
    optional_tail: Sequence[str] = (),
) -> Sheet:
    """Read the table whose header has the most of `headings`.

    Looking for known headings settles the separator, the worksheet and the rows of titles to skip,
    with no guess from the data. Rows may leave out the last columns only if `optional_tail` names
    them.
    """
    path, wanted = Path(path), {fold(name) for name in headings if name}
    if path.suffix.lower() == ".xlsx":
        rows = _worksheet_rows(path, wanted, sheet)
    elif path.suffix.lower() in (".xls", ".ods", ".numbers", ".zip"):
        raise ValueError(f"{path}: expected CSV, TSV or .xlsx. Unpack it, or save it as one.")
    else:
        rows = _text_rows(path, read_text(path, encoding), wanted)
    return Sheet(path, _frame(path, rows, optional_tail))


def _header(rows: Iterable[Row], wanted: set[str]) -> tuple[int, int, int]:
    """Return the likeliest header's number of wanted headings, its width and its line."""
    filled = ((line, [*filter(None, map(clean, row))]) for line, row in rows)
    scores = [
        (len(wanted.intersection(map(fold, row))), len(row), line)
        for line, row in islice((pair for pair in filled if pair[1]), HEADER_WITHIN)
    ]
    # With nothing to go by, the first row that is more than a title makes the best error message.
    return max(scores, key=lambda score: (score[0], score[1] > 1), default=(0, 0, 1))


def _worksheet_rows(path: Path, wanted: set[str], name: str | None) -> Iterator[Row]:
    sheets = read_workbook(path)
    names = list(sheets) if name is None else match(name, sheets)
    if not names:
        raise ValueError(f"{path}: No worksheet {name!r} among {preview(sheets, 20)}.")
    headers = {title: _header(sheets[title], wanted) for title in names}
    best = max(names, key=lambda title: headers[title][0])
    n_found, _, start = headers[best]
    if n_found and len(tied := [t for t in names if headers[t][0] == n_found]) > 1:
        raise ValueError(f"{path} has such a table in {preview(tied)}; choose the sheet to read.")
    rows = sheets[best][start - 1 :]
    width = max((len(row) for _, row in rows), default=0)
    return ((line, row + [""] * (width - len(row))) for line, row in rows)


def _text_rows(path: Path, text: str, wanted: set[str]) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            raise ValueError(f"{path}, line {number}: over the limit of {MAX_LINE:,} characters.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    separators = sorted(SEPARATORS, key=lambda s: (s == "\t") != (kind_of(path) == ".tsv"))
    headers = {s: _header(_split(path, lines, s, strict=False), wanted) for s in separators}
    separator = max(separators, key=lambda s: headers[s][:2])
    return _split(path, lines, separator, start=headers[separator][2])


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


def _frame(path: Path, rows: Iterator[Row], optional_tail: Sequence[str]) -> pd.DataFrame:
    filled = ((line, cells) for line, row in rows if any(cells := [*map(clean, row)]))
    _, header = next(filled, (0, []))
    if not header:
        raise ValueError(f"{path} is empty; expected a header and rows.")
    if (width := len(header)) > MAX_COLUMNS:
        raise ValueError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    optional = {"", *map(fold, optional_tail)}
    needed = max((i for i, name in enumerate(header, 1) if fold(name) not in optional), default=0)
    body: dict[int, list[str]] = {}
    for line, cells in filled:
        if len(cells) < needed or any(cells[width:]):
            raise ValueError(
                f"{where(path, line)}: {len(cells)} cells, but the header ({preview(header, 3)}) "
                f"has {width}. Give every row as many, and quote text that holds the separator."
            )
        # Files that were joined repeat the header, and some people underline it.
        if cells != header and (body or width == 1 or "".join(cells).strip("-=")):
            body[line] = cells[:width] + [""] * (width - len(cells))
    if not body:
        raise NoRowsError(f"{path} has no rows under its header ({preview(header)}).")
    names = [name or f"column {number}" for number, name in enumerate(header, 1)]
    frame = pd.DataFrame(list(body.values()), list(body), names, dtype=object)
    return frame.loc[:, [bool(name) or any(frame.iloc[:, i]) for i, name in enumerate(header)]]


def beside(table: pd.DataFrame, rest: pd.DataFrame) -> pd.DataFrame:
    """Append columns. As in pandas, a name that is taken gets ``.1``."""
    names = list(table.columns)
    for name in rest.columns:
        while name in names:
            name += ".1"
        names.append(name)
    return pd.concat([table, rest], axis=1).set_axis(names, axis=1)
