"""Reduce records to what can be compared between databases."""

import html
import re
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from skcrowd.io.citations._fields import Cells, citation_fields, unless_absent
from skcrowd.io.citations._titles import Title, parse_title, plain_words
from skcrowd.io.citations._venues import Venue, parse_venue

# What programs write for an empty cell, on which any two records would agree.
_PLACEHOLDER = re.compile(
    r"\W*+(n/?a|nan|null|none|unknown|anon(ymous)?|no authors? (name available|listed))?\W*",
    re.IGNORECASE,
)
# Words in a list of authors that name nobody in particular.
_NOT_NAMES = {"and", "et", "al", "others", "jr", "van", "von", "der", "den", "de", "del", "da"}
_INITIALS = re.compile(r"(?<=[a-z]),? ?[A-Z]{1,3}\b(?!')")  # Li JK, or LiJ.K.
# A pool is reduced to merge it, and again to list the doubts. Whole texts are too long to keep.
_remembered = lru_cache(maxsize=2**15)
_known_title = _remembered(parse_title)
_known_venue = _remembered(parse_venue)


class Record(NamedTuple):
    """The fields of a record that tell works apart."""

    doi: str
    pmid: str
    registration: str
    title: Title  # or the text, if it `is_untitled`
    is_untitled: bool
    free_text: str  # the text, if it is no citation's, as one to label
    abstract: str
    names: tuple[str, ...]  # the words of the authors' names, in order
    year: int | None
    venue: Venue

    @property
    def is_published(self) -> bool:
        """Whether it is a publication, which may well cite a number in a register."""
        return bool(self.pmid or self.venue.volume or self.venue.pages or self.venue.journal)


def reduce_records(items: pd.DataFrame) -> list[Record]:
    """Return a record for each row."""
    records = []
    cells = Cells(items)
    fields = citation_fields(items).assign(registration=cells.registrations())
    for text, row in zip(cells.under(["text"]), fields.itertuples(), strict=True):
        # A text that is more than the title holds the abstract.
        rest = text.removeprefix(row.title).strip() if row.title else ""
        # Cochrane's CENTRAL gives the link to a register as the journal.
        journal = "" if row.journal.startswith("http") else _unless_placeholder(row.journal)
        record = Record(
            doi=reduce_doi(row.doi),
            pmid=row.pmid,
            registration=_unless_placeholder(row.registration),
            title=_known_title(row.title) if row.title else parse_title(text),
            is_untitled=not row.title,
            free_text="" if _is_citation(text, row) else text,
            abstract=_unless_placeholder(row.abstract or unless_absent(rest)),
            names=_names(_unless_placeholder(row.authors)),
            year=int(row.year) if row.year else None,
            venue=_known_venue(journal, row.volume, row.issue, row.pages, row.year),
        )
        records.append(record)
    return records


def reduce_doi(doi: str) -> str:
    """Return a DOI's parts without the signs between them, which exports escape or double."""
    return " ".join(re.findall(r"[^\W_]+", html.unescape(doi).lower()))


def _is_citation(text: str, fields: Any) -> bool:
    """Tell the text of a work from a post with a heading, or a sentence out of a paper."""
    if not text.replace(fields.abstract, "").replace(fields.title, "").strip():
        return True
    is_cited = fields.abstract or fields.journal or fields.doi or fields.pmid or fields.registration
    return bool(is_cited and fields.title and fields.title in text)


def _unless_placeholder(cell: str) -> str:
    return "" if _PLACEHOLDER.fullmatch(cell) else cell


@_remembered
def _names(authors: str) -> tuple[str, ...]:
    """Return the words of some names without initials, and the first surname as one word."""
    authors = _INITIALS.sub(",", authors).replace(";", ",")
    surname = "".join(filter(str.isalpha, authors.partition(",")[0]))  # De Wit is also Dewit
    parts = re.findall(r"[^\W\d]{2,}", f"{authors} {surname}")
    return tuple(word for word in plain_words(" ".join(parts)) if word not in _NOT_NAMES)
