"""The pool of items to screen."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from skcrowd.io._files import ROUNDED, WAS_ROUNDED, PathLike, kind_of, where
from skcrowd.io._sheet import Sheet, Source, beside, check_file_options
from skcrowd.io.citations._duplicates import find_duplicates
from skcrowd.io.citations._fields import REGISTRATION, spellings, unless_absent
from skcrowd.io.citations._parsing import read_records
from skcrowd.votes import fold

IDS = ("item", "id", "item_id", "key", "pmid", "record_id", "accession")
# The fields that get the same heading in every pool.
FIELDS = {field: spellings(field) for field in ("title", "abstract", "doi")}


def read_items(
    path: PathLike,
    *,
    id: str | None = None,
    text: str | Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    duplicates: bool = True,
) -> pd.DataFrame:
    r"""Read a pool from a table, RIS, BibTeX, or an export of PubMed or Web of Science.

    Parameters
    ----------
    path : path-like
        The file. Its suffix and its content say which format it has.
    id : str, optional
        The column of ids. By default the first of ``item``, ``id``, ``item_id``, ``key``,
        ``pmid``, ``record_id``, ``accession`` and a register's number, such as ``NCT Number``,
        that has a different value for every record; without one, the records are numbered from 1.
    text : str or list of str, optional
        The columns to show and to learn from. By default ``text``, or the title and the abstract.
    sheet : str, optional
        The worksheet, if several have such a table.
    encoding : str, default="utf-8"
        The encoding of a file that is text.
    duplicates : bool, default=True
        Whether to list the duplicates, which takes most of the time. A campaign needs no list.

    Returns
    -------
    DataFrame
        One row per record: `item`, `text` and the file's other columns, all as strings. In
        ``attrs``, ``"missing_abstracts"`` counts the records without one (without text, in a
        table that has no abstracts). ``"duplicates"`` maps each record that repeats a DOI, a
        PubMed id or a title to the first such record, unless another field contradicts that. A
        text that is no citation must repeat exactly. None is removed. ``"text_columns"`` lists
        where the text came from, and ``"source"`` is the file's name. ``"invented_ids"`` is there,
        and True, if the records were numbered.

    See Also
    --------
    read_votes : Read the votes on these items.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_items
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pool.csv")
    ...     _ = path.write_text("ID,Title,Abstract\n007,On falls,A trial\n008,On Falls.,\n")
    ...     items = read_items(path)
    >>> items["text"].tolist()
    ['On falls\nA trial', 'On Falls.']
    >>> items.attrs["duplicates"], items.attrs["missing_abstracts"]
    ({'008': '007'}, 1)
    """
    check_file_options([path], sheet, encoding)
    texts = [text] if isinstance(text, str) else list(text or ())
    usual = ["text", *FIELDS["title"], *FIELDS["abstract"]]
    headings = [id, *IDS, *REGISTRATION, *(texts or usual)]
    source = read_records(Source(Path(path), encoding, sheet), headings)
    if source.doubtful and not texts:
        doubt = f"{where(path, source.doubtful)} may be the header, or a row under one."
        if source.cells.shape[1] > 1:
            raise ValueError(f"{doubt} Name the text column (--text).")
        warnings.warn(f"{doubt} Read it as the header.", stacklevel=2)
    fields = {name: found for name in FIELDS if (found := _find_field(source, name))}
    # The first line of a text is taken for its title.
    for name, tidy in (("title", _on_one_line), ("abstract", unless_absent)):
        if name in fields:
            tidied = source.cells[fields[name]].map(tidy).astype(object)
            source.cells = source.cells.assign(**{fields[name]: tidied})
    if not texts and not source.find("text"):
        texts = [fields[name] for name in ("title", "abstract") if name in fields]
    advice = "Name the text column (--text)."
    parts = [source.column(name, advice=advice) for name in texts or ["text"]]
    joined = ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)]
    ids = _ids(source, id)
    items = pd.DataFrame({"item": ids, "text": joined}, source.cells.index, dtype=object)

    copied = [("item", ids.name), ("text", parts[0].name if len(parts) == 1 else None)]
    rest = source.cells.drop(columns=[old for new, old in copied if old and old.lower() == new])
    items = beside(items, rest.rename(columns={old: new for new, old in fields.items()}))
    items = items.reset_index(drop=True)
    items.attrs = {
        "source": Path(path).name,
        "duplicates": _duplicates(items) if duplicates else None,
        "text_columns": [part.name for part in parts],
        "missing_abstracts": int((items.get("abstract", items["text"]) == "").sum()),
    }
    if ids.name is None:
        items.attrs["invented_ids"] = True
    return items


def _on_one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, re.split(r"[\r\n]", text))))


def _duplicates(items: pd.DataFrame) -> dict[str, str]:
    ids = items["item"].tolist()
    firsts, _ = find_duplicates(items, by_title_alone=True)
    return {ids[row]: ids[first] for row, first in enumerate(firsts) if row != first}


def _find_field(source: Sheet, field: str) -> str | None:
    """Return a usual heading, or else the only one like ``Abstract (English)``."""
    if (found := source.find(*FIELDS[field])) or field == "doi":
        return found
    pattern = rf"{field}s?(\W*(text|en|english)\W*| ?\(.*\))?"
    similar = [name for name in source.cells if re.fullmatch(pattern, fold(name))]
    return similar[0] if len(similar) == 1 else None


def _ids(source: Sheet, name: str | None) -> pd.Series:
    # A table's own item or id column is meant as the id, so its faults are errors.
    if name is None and kind_of(source.path) in (".csv", ".tsv", ".xlsx"):
        name = source.find("item", "id")
    if name is not None:
        ids = source.column(name)
        advice = "Give each item an id of its own, or name another id column (--id)."
        source.refuse(ids == "", f"{ids.name!r} is blank. {advice}")
        source.refuse_like(ROUNDED, WAS_ROUNDED, ids)
        source.refuse(ids.duplicated(), f"the id {{}} is repeated. {advice}", ids)
        return ids
    for ids in map(source.get, IDS + REGISTRATION):
        if all(ids) and ids.is_unique:
            return ids
    return pd.Series(map(str, range(1, len(source.cells) + 1)), source.cells.index, dtype=object)
