"""Write a table of records as RIS, whichever database's headings it has."""

import re

import pandas as pd

from skcrowd.io.citations._fields import (
    HEADINGS,
    TAGGED,
    bare_doi,
    bare_pmid,
    citation_fields,
    page_range,
    squeezed,
    year_in,
)
from skcrowd.io.citations._items import RIS, Tags

_TAGS = {field: tags[0] for field, tags in RIS.items()} | {
    "article_number": "C7",
    "database": "DB",
    "publisher": "PB",
    "place": "CY",
    "issn": "SN",
    "language": "LA",
}
_RIS_TYPES = """ABST ADVS AGGR ANCIENT ART BILL BLOG BOOK CASE CHAP CHART CLSWK COMP CONF CPAPER
    CTLG DATA DBASE DICT EBOOK ECHAP EDBOOK EJOUR ELEC ENCYC EQUA FIGURE GEN GOVDOC GRANT HEAR
    ICOMM INPR JFULL JOUR LEGAL MANSCPT MAP MGZN MPCT MULTI MUSIC NEWS PAMP PAT PCOMM RPRT SER
    SLIDE SOUND STAND STAT THES UNPB VIDEO""".split()  # noqa: SIM905
# The words that other formats have for the commonest of them.
_TYPES = {
    "CHAP": "chapter|section|incollection|inbook",
    "CPAPER": "conference|proceedings",
    "THES": "thesis|dissertation",
    "RPRT": "report",
    "BOOK": "^book$",
    "JOUR": "article|^review$",
}
_INITIALS = r"[ .-][A-Z]{1,3}\.?"


def format_ris(table: pd.DataFrame) -> str:
    """Write cells that are text. Those that RIS has no tag for go into a note."""
    table = table.rename(columns=str)
    fields = _fields(list(table.columns))
    rows = zip(table.to_dict("records"), citation_fields(table).to_dict("records"), strict=True)
    return "\n".join(_as_lines(_record(row, cited, fields)) for row, cited in rows)


def _fields(columns: list[str]) -> dict[str, str]:
    """Return the field of each column that has one, the most trusted columns first."""
    fields = {}
    for field, headings in HEADINGS.items():
        for heading in headings:
            for column in columns:
                if squeezed(column) == squeezed(heading) and not _own_tag(column):
                    fields[column] = field
    return fields


def _own_tag(column: str) -> str:
    """Return the tag that a column came in under, if it has no other name."""
    found = re.fullmatch(rf"{TAGGED}(?!ER|TY)([A-Z][A-Z\d])", column)
    return found[1] if found else ""


def _record(row: dict[str, str], cited: dict[str, str], fields: dict[str, str]) -> Tags:
    """Return the lines under each tag. Every filled cell ends up in a tag or in the note."""
    row = {column: cell.strip() for column, cell in row.items() if cell.strip()}
    tags = {"ID": [row.pop("item", "")]}
    text = row.pop("text", "")
    if row.get("id") == tags["ID"][0]:
        del row["id"]
    for column, field in fields.items():
        if column not in row:
            continue
        if field == "pmid":
            is_kept = bool(cited["pmid"]) and bare_pmid(row[column]) == cited["pmid"]
        else:
            is_kept = _put(tags, _as_tags(field, row[column]))
        if is_kept:
            del row[column]
    for column in list(filter(_own_tag, row)):
        if _put(tags, {_own_tag(column): row[column].split("\n")}):
            del row[column]

    if "TI" not in tags and "AB" not in tags:
        title, _, abstract = text.partition("\n")
        tags |= {"TI": [title], "AB": [abstract]}
    tags.setdefault("TY", ["JOUR"])
    tags.setdefault("T2", [cited["journal"]])
    tags.setdefault("DO", [cited["doi"]])
    if cited["pmid"]:
        _add_pmid(tags, cited["pmid"])
    notes = [f"{column}: {cell}" for column, cell in row.items()]
    tags["N1"] = [" | ".join(notes + tags.get("N1", []))]
    return tags


def _put(tags: Tags, new: Tags) -> bool:
    """Add tags, unless one is taken by another value. Return whether the record now has them."""
    if not new or any(tags.get(tag, values) != values for tag, values in new.items()):
        return False
    tags.update(new)
    return True


def _as_tags(field: str, cell: str) -> Tags:
    """Return the tags that say what a cell says, or none if it does not fit them."""
    values = [cell]
    if field == "pages":
        ends = re.fullmatch(r"([^\W\d]*\d\w*)-([^\W\d]*\d\w*)", page_range(cell))
        if ends:
            return {"SP": [ends[1]], "EP": [ends[2]]}
    elif field == "type" and cell not in _RIS_TYPES:
        values = [kind for kind, words in _TYPES.items() if re.search(words, cell, re.I)][:1]
    elif field == "year":
        values = [year_in(cell)]
    elif field == "doi":
        values = [bare_doi(cell)]
    elif field == "authors":
        values = _split_authors(cell)
    elif field in ("keywords", "url"):
        values = cell.split("; ")
    return {_TAGS[field]: values} if any(values) else {}


def _split_authors(cell: str) -> list[str]:
    """Split at semicolons, else at BibTeX's "and", else at the commas that follow initials."""
    if ";" in cell:
        return cell.split(";")
    names = cell.split(" and ")
    # A single "and" may be part of one name, such as the Food and Drug Administration's.
    are_people = all(re.search(rf",|{_INITIALS}$", name) for name in names)
    if len(names) > 2 or (len(names) == 2 and are_people):
        return names
    return re.sub(rf"({_INITIALS}), (?![JS]r\b)", r"\1;", cell).split(";")


def _add_pmid(tags: Tags, pmid: str) -> None:
    """Give a PubMed id as a link, because RIS has no tag for it and `AN` may be taken."""
    tags.setdefault("AN", [pmid])
    links = tags.get("UR", [])
    if bare_pmid(" ".join(links)) != pmid:
        tags["UR"] = [f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/", *links]


def _as_lines(tags: Tags) -> str:
    """Put the usual tags first, and each value on one line, lest a break in it start a tag."""
    usual = [names[0] for names in RIS.values()]
    lines = [
        f"{tag}  - {' '.join(value.split())}\n"
        for tag in dict.fromkeys([*usual, *tags])
        for value in tags.get(tag, [])
        if value.strip()
    ]
    return "".join(lines) + "ER  - \n"
