"""What databases and reference managers call the fields of a record."""

import re
from functools import lru_cache

from skcrowd.votes import fold

TAGGED = "ris_"  # starts the heading of a RIS tag that has no name, with a line for each value

# Each field's headings, the most trusted first. Those of two letters are Web of Science's.
HEADINGS = {
    "type": (
        "type",
        "document type",
        "item type",
        "content type",
        "reference type",
        "entrytype",
        "DT",
    ),
    "title": (
        "title",
        "primary title",
        "title primary",
        "article title",
        "document title",
        "item title",
        "TI",
        "T1",
        "study title",
        "public title",
        "brief title",
        "title of the trial",
        "scientific title",
        "official title",
    ),
    "abstract": ("abstract", "abstract note", "notes abstract", "AB", "N2", "brief summary"),
    "authors": (
        "authors",
        "author",
        "author names",
        "authors primary",
        "primary authors",
        "first authors",
        "author(s)",
        "AU",
        "author full names",
        "AF",
    ),
    "year": (
        "year",
        "publication year",
        "published year",
        "pub year",
        "year of publication",
        "PY",
        "YR",
        "publication date",
        "date of publication",
        "pub date",
    ),
    "journal": (
        "journal",
        "source title",
        "publication title",
        "journal/book",
        "journal title",
        "journal name",
        "periodical full",
        "secondary title",
        "pub title",
        "JN",
        "SO",
        "book title",
        "periodical abbrev",
        "abbreviated source title",
        "journal abbreviation",
        "ris_JA",
        "ris_J2",
    ),
    "volume": ("volume", "journal volume", "vol", "VL"),
    "issue": ("issue", "journal issue", "issue number", "IS", "number"),
    "pages": ("pages", "page start", "start page", "first page", "pagination", "BP"),
    "last_page": ("last page", "page end", "end page", "other pages", "EP"),
    "article_number": ("article number", "art no", "AR", "ris_C7"),
    "doi": ("doi", "item doi", "DI", "doi link"),
    "pmid": ("pmid", "pubmed id", "medline pmid", "PM", "ris_PM"),
    "accession": ("accession", "accession number", "eid", "UT", "UT (unique WOS ID)", "pui"),
    "database": ("database", "name of database", "database provider", "ris_DB", "ris_DP"),
    "url": ("url", "link", "links", "study url", "web address"),
    "keywords": ("keywords", "author keywords", "manual tags", "DE"),
    "publisher": ("publisher", "PU"),
    "place": ("place", "place of publication", "place published"),
    "issn": ("issn", "isbn", "issn/isbn", "SN"),
    "language": ("language", "language of original document", "article language", "LA"),
    "notes": ("notes",),
}
# What registers of trials call their own number for a study.
REGISTRATION = ("nct number", "nct id", "trialid", "trial id", "main id", "trial number")


@lru_cache(maxsize=1024)  # a page looks the same headings up for each record
def squeezed(heading: str) -> str:
    """Drop what parts the words of a heading: R puts dots there, and other programs nothing."""
    return re.sub(r"[ .,/-]", "", fold(heading))


def spellings(field: str) -> list[str]:
    """Return a field's headings in each way that programs join their words."""
    joined = (name.replace(" ", gap) for name in HEADINGS[field] for gap in (" ", ".", "-", ""))
    return list(dict.fromkeys(joined))
