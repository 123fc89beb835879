"""The pool of items to screen."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from skcrowd.io._citations import read_records
from skcrowd.io._files import PathLike, kind_of
from skcrowd.io._sheet import Sheet, beside

IDS = ("item", "id", "item_id", "key", "pmid", "record_id", "accession")
# The headings that Zotero, Web of Science, EndNote and others give to the same fields.
FIELDS = {
    "title": ("title", "primary_title", "article title", "document title", "TI", "T1"),
    "abstract": ("abstract", "abstract note", "notes_abstract", "AB", "N2"),
    "doi": ("doi", "DI"),
}
_NO_ABSTRACT = r"\[?no abstract(?: is)?(?: available)?\.?\]?"  # as Scopus writes it, for one


def read_items(
    path: PathLike,
    *,
    id: str | None = None,
    text: str | Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read a pool from CSV, TSV, .xlsx, RIS or PubMed's MEDLINE format.

    Parameters
    ----------
    path : path-like
    id : str, optional
        The column of ids. By default the first of ``item``, ``id``, ``item_id``, ``key``,
        ``pmid``, ``record_id`` and ``accession`` that has a different value for every record;
        without one, the records are numbered from 1.
    text : str or list of str, optional
        The columns to show and to learn from. By default ``text``, or the title and the abstract.
    sheet : str, optional
        The worksheet, if several have such a table.
    encoding : str, default="utf-8"

    Returns
    -------
    DataFrame
        One row per record: `item`, `text` and the file's other columns, all as strings. In
        ``attrs``, ``"missing_abstracts"`` counts the records without one (without text, in a
        table that has no abstracts). ``"duplicates"`` maps each record that repeats a DOI or a
        title (the text, if there are no titles) to the first such record. None is removed.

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
    >>> items.attrs
    {'duplicates': {'008': '007'}, 'missing_abstracts': 1}
    """
    texts = [text] if isinstance(text, str) else list(text or ())
    headings = [id, *texts, *IDS, "text", *FIELDS["title"], *FIELDS["abstract"]]
    source = read_records(Path(path), headings, encoding=encoding, sheet=sheet)
    fields = {name: found for name, names in FIELDS.items() if (found := source.find(*names))}
    if "abstract" in fields:
        abstract = source.cells[fields["abstract"]]
        absent = abstract.str.fullmatch(_NO_ABSTRACT, case=False)
        source.cells = source.cells.assign(**{fields["abstract"]: abstract.mask(absent, "")})
    if not texts and not source.find("text"):
        texts = [fields[name] for name in ("title", "abstract") if name in fields]
    parts = [source.column(name, advice="Name the text column.") for name in texts or ["text"]]
    joined = ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)]
    ids = _ids(source, id)
    items = pd.DataFrame({"item": ids, "text": joined}, source.cells.index, dtype=object)

    copied = [("item", ids.name), ("text", parts[0].name if len(parts) == 1 else None)]
    rest = source.cells.drop(columns=[old for new, old in copied if old and old.lower() == new])
    items = beside(items, rest.rename(columns={old: new for new, old in fields.items()}))
    items = items.reset_index(drop=True)
    items.attrs = {
        "duplicates": _duplicates(items),
        "missing_abstracts": int((items.get("abstract", items["text"]) == "").sum()),
    }
    return items


def _ids(source: Sheet, name: str | None) -> pd.Series:
    # A table's own item or id column is meant as the id, so its faults are errors.
    if name is None and kind_of(source.path) in (".csv", ".tsv", ".xlsx"):
        name = source.find("item", "id")
    if name is not None:
        ids = source.column(name)
        advice = "Give each item an id of its own, or name another id column."
        source.refuse(ids == "", f"{ids.name!r} is blank. {advice}")
        source.refuse(ids.duplicated(), f"the id {{}} is repeated. {advice}", ids)
        return ids
    for ids in map(source.get, IDS):
        if all(ids) and ids.is_unique:
            return ids
    return pd.Series(map(str, range(1, len(source.cells) + 1)), source.cells.index, dtype=object)


def _duplicates(items: pd.DataFrame) -> dict[str, str]:
    keys = [items.get("title", items["text"]).str.casefold().str.replace(r"\W+", "", regex=True)]
    if "doi" in items:
        keys.append(items["doi"].map(unquote).str.lower().str.extract(r"(10\.\d+/\S+)")[0])
    rows = pd.Series(range(len(items)))
    first = rows
    while True:  # until a record that matches one by DOI and another by title has linked them
        before = first
        for key in keys:
            first = first.groupby(key.mask(key == "")).transform("min").fillna(first).astype(int)
        if first.equals(before):
            break
    ids, repeats = items["item"].to_numpy(), (first != rows).to_numpy()
    return dict(zip(ids[repeats], ids[first[repeats]], strict=True))
