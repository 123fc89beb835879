"""Write tables and results."""

import csv
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._utils import as_pandas, preview
from skcrowd.io._cells import escape
from skcrowd.io._excel import write_workbook
from skcrowd.io._files import PathLike, replacing
from skcrowd.io.citations._ris import format_ris

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table as CSV, TSV or .xlsx, completely or not at all.

    Text stays text in a spreadsheet. In CSV and TSV, a cell that could start a formula gets an
    apostrophe before it, which skcrowd's readers remove.

    Parameters
    ----------
    table : DataFrame
        Its index is not written.
    path : path-like
        Its suffix chooses the format.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> from skcrowd.io import write_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "table.csv")
    ...     write_table(pd.DataFrame({"item": ["007", "-5", "=SUM(A1)"]}), path)
    ...     path.read_text().split()
    ['item', '007', '-5', "'=SUM(A1)"]
    """
    path = Path(path)
    suffix = check_suffix(path, *TABLE_SUFFIXES)
    with replacing(path) as scratch:
        dump_table(as_pandas(table), scratch, suffix)


def write_results(results: pd.DataFrame, path: PathLike) -> None:
    """Write a screening's results as CSV, TSV, .xlsx or RIS.

    Parameters
    ----------
    results : DataFrame
        One row per item. RIS needs `item`, and `title` or `text`. It takes the bibliographic
        columns of :func:`read_items` as fields, and puts the other columns in a note.
    path : path-like
        Its suffix chooses the format.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> from skcrowd.io import write_results
    >>> results = pd.DataFrame({"item": ["007"], "title": ["On falls"], "included": [True]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "results.ris")
    ...     write_results(results, path)
    ...     print(path.read_text())
    TY  - JOUR
    ID  - 007
    TI  - On falls
    N1  - included: True
    ER  -
    """
    path, results = Path(path), as_pandas(results)
    if check_suffix(path, *TABLE_SUFFIXES, ".ris") != ".ris":
        return write_table(results, path)
    if "item" not in results or not {"title", "text"} & set(results.columns):
        raise ValueError(
            f"RIS needs the columns 'item' and 'title' or 'text'; got {preview(results, 20)}. "
            "Merge the results with the items."
        )
    text = format_ris(as_text(results))
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Return every cell as a string, a missing one as a blank."""
    return table.astype(object).where(table.notna(), "").map(str)


def check_suffix(path: Path, *suffixes: str) -> str:
    """Return the suffix of a file to write, which must be one of these."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    return path.suffix.lower()


def dump_table(
    table: pd.DataFrame, file: Path, suffix: str, choices: dict[str, list[str]] | None = None
) -> None:
    """Write to `file` in the format of `suffix`. A workbook offers the `choices` of each column."""
    if suffix == ".xlsx":
        return write_workbook(table, file, choices or {})
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(
            stream, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n"
        )
        rows = table.astype(object).where(table.notna(), None).to_numpy()
        writer.writerows(map(_safe, row) for row in [table.columns, *rows])


def _safe(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # The csv module would leave a lone CR unquoted, and it would end the row.
    return escape(cell.replace("\r\n", "\n").replace("\r", "\n").replace("\0", " "))
