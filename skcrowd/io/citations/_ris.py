"""Write a table of records as RIS, whichever database's headings it has."""

import re

import pandas as pd

from skcrowd._optional import require
from skcrowd.io._sheet import fold
from skcrowd.io.citations._headings import TAGGED
from skcrowd.io.citations._parsing import LISTS, RIS

# What Scopus, Web of Science, PubMed, Zotero and Springer call the fields in their tables.
_HEADINGS = {
    "TY": ("document type", "item type", "content type", "DT"),
    "AN": ("pmid", "pubmed id", "pubmed_id", "eid", "UT"),
    "AU": ("author", "AU"),
    "PY": ("publication year", "PY"),
    "T2": ("source title", "publication title", "journal/book", "SO"),
    "VL": ("journal volume", "VL"),
    "IS": ("journal issue", "IS"),
    "SP": ("page start", "start page", "BP"),
    "EP": ("page end", "end page", "EP"),
    "UR": ("link",),
    "KW": ("author keywords", "manual tags", "DE"),
    "PB": ("publisher", "PU"),
    "CY": ("place",),
    "SN": ("issn", "isbn", "SN"),
    "LA": ("language", "language of original document", "LA"),
}
_TAGS = {fold(name): tag for tag, names in _HEADINGS.items() for name in names}
_TAGS |= {fold(name): tags[0] for name, tags in RIS.items()}
_TYPES = {
    "CHAP": "chapter|section|incollection|inbook",
    "CPAPER": "conference|proceedings",
    "THES": "thesis|dissertation",
    "RPRT": "report",
    "BOOK": "^book$",
    "JOUR": "article|^review$",
}
_REPEATED = [RIS[name][0] for name in LISTS]


def format_ris(table: pd.DataFrame) -> str:
    """Write cells that are text. Those that RIS has no tag for go into a note."""
    tags = {name: _tag(str(name)) for name in table.columns.drop(["item", "text"], errors="ignore")}
    records = [_record(row, tags) for row in table.to_dict("records")]
    used = {tag for record in records for tag in record}
    rispy = require("rispy", "formats")

    class Writer(rispy.RisWriter):  # type: ignore[name-defined]
        def set_header(self, count: int) -> str:
            return ""  # rispy numbers the records, which not every reference manager accepts

    names = {tag: tag.lower() for tag in used} | {"TY": Writer.REFERENCE_TYPE_KEY}
    return rispy.dumps(
        [{names[t]: v[0] if t == "TY" else v for t, v in record.items()} for record in records],
        implementation=Writer,
        mapping=names,
        list_tags=list(used),
        delimiter_tags_mapping={},
    )


def _tag(heading: str) -> str | None:
    if re.fullmatch(rf"{TAGGED}(?!ER|TY)[A-Z]\w", heading):
        return heading.removeprefix(TAGGED)
    return _TAGS.get(fold(heading.replace(".", " ")))


def _record(row: dict[str, str], tags: dict[str, str | None]) -> dict[str, list[str]]:
    fields, notes = {"ID": [row["item"]]}, []
    for name, tag in tags.items():
        if not (cell := row[name]) or (tag == "ID" and cell == row["item"]):
            continue
        if tag == "TY" and not re.fullmatch("[A-Z]+", cell):
            kinds = [kind for kind, words in _TYPES.items() if re.search(words, cell, re.I)]
            tag, cell = (tag, kinds[0]) if kinds else (None, cell)
        if tag is None or tag in fields:
            notes.append(f"{name}: {cell}")
        elif str(name).startswith(TAGGED):
            fields[tag] = cell.split("\n")
        else:
            fields[tag] = cell.split("; ") if tag in _REPEATED else [cell]
    if "TI" not in fields and "AB" not in fields:
        title, _, abstract = row.get("text", "").partition("\n")
        fields |= {"TI": [title], "AB": [abstract]}
    fields["N1"] = [" | ".join(notes + fields.get("N1", []))]
    fields.setdefault("TY", ["JOUR"])
    order = dict.fromkeys([*(tags[0] for tags in RIS.values()), *fields])
    # A line break inside a value could start a tag of its own.
    lines = {tag: [" ".join(v.split()) for v in fields.get(tag, []) if v.strip()] for tag in order}
    return {tag: values for tag, values in lines.items() if values}
