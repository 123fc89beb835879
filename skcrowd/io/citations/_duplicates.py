"""Find the records of a pool that describe one work."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple
from urllib.parse import unquote

import pandas as pd

from skcrowd._text import overlap, words
from skcrowd.io.citations._parsing import ABSENT

SAME_ABSTRACT = 0.8  # the share of words that survives a database's headings and notices
SIMILAR_TITLE = 0.75  # the share of words that survives a slip of the keys, or "[in French]"
FEWEST_WORDS = 10  # two things without a title may well have the same shorter text
MAX_COMPARED = 20  # earlier works with one key; a large search has hundreds of "Editorial"

# Scopus puts the PubMed id in the RIS tag C2, and others only in a link.
_HEADINGS = {
    "pmid": ("pmid", "pubmed id", "pubmed_id", "pm", "ris_c2"),
    "url": ("url", "link"),
    "authors": ("authors", "author", "au"),
    "year": ("year", "publication year", "py"),
}
_PUBMED_LINK = re.compile(r"(?:pubmed\.ncbi\.nlm\.nih\.gov|/pubmed)/(\d+)")


class _Record(NamedTuple):
    doi: str
    pmid: str
    title: list[str]  # its words, or those of the text if it `is_untitled`
    is_untitled: bool
    abstract: str
    authors: frozenset[str]
    first_author: frozenset[str]
    year: str

    def keys(self) -> list[Hashable]:
        """Return what this has in common with any record that is worth comparing."""
        keys = [("doi", self.doi), ("pmid", self.pmid), ("title", "".join(self.title))]
        keys += [(name, self.year) for name in sorted(self.first_author)]
        return [key for key in keys if key[1]]


def find_duplicates(
    items: pd.DataFrame, settled: Mapping[int, int] | None = None, by_title_alone: bool = False
) -> tuple[list[int], list[tuple[int, int, str]]]:
    """Return the first row of the work that each row describes, and the pairs that are in doubt.

    A record joins an earlier work if something identifies it and nothing contradicts that, unless
    its first row is `settled`. A pair in doubt is a row, an earlier one, and the reason.
    """
    records, settled = _records(items), settled or {}
    by_key: dict[Hashable, list[int]] = defaultdict(list)
    works: dict[int, list[_Record]] = defaultdict(list)
    firsts, doubts = [], []
    for row, record in enumerate(records):
        earlier = dict.fromkeys(first for key in record.keys() for first in by_key[key])  # noqa: SIM118
        near = [first for first in earlier if any(_resemble(record, b) for b in works[first])]
        same = (first for first in near if _belongs(record, works[first], by_title_alone))
        first = settled[row] if row in settled else next(same, row)
        if first == row:
            whys = ((other, _doubt(record, b)) for other in near for b in works[other])
            doubts += [(row, other, why) for other, why in whys if why][:1]
        firsts.append(first)
        if len(works[first]) < MAX_COMPARED:
            works[first].append(record)
        for key in record.keys():  # noqa: SIM118
            if len(by_key[key]) < MAX_COMPARED and first not in by_key[key]:
                by_key[key].append(first)
    return firsts, doubts


def find_records(items: pd.DataFrame, names: Iterable[str]) -> list[list[int]]:
    """Return the rows that have each name as their id, DOI, PubMed id or title."""
    rows = defaultdict(list)
    for row, (item, record) in enumerate(zip(items["item"], _records(items), strict=True)):
        for key in {str(item), record.doi, record.pmid, "".join(record.title)} - {""}:
            rows[key].append(row)
    return [rows[name] or rows[_doi(name) or "".join(_plain_words(name))] for name in names]


def _records(items: pd.DataFrame) -> list[_Record]:
    def column(name: str) -> list[str]:
        """Return the first filled cell of each row, whichever database's heading it has."""
        wanted = _HEADINGS.get(name, (name,))
        cells = items[[heading for heading in items if str(heading).casefold() in wanted]]
        rows = cells.astype(object).where(cells.notna(), "").to_numpy()
        return [str(next(filter(None, row), "")) for row in rows]

    records = []
    names = "text", "title", "abstract", "doi", "pmid", "url", "authors", "year"
    for text, title, abstract, doi, pmid, url, authors, year in zip(
        *map(column, names), strict=True
    ):
        shown = title or text
        record = _Record(
            _doi(doi),
            pmid if pmid.isdecimal() else _first(_PUBMED_LINK, url),
            [] if ABSENT.fullmatch(shown) else _plain_words(shown),
            not title,
            abstract or ("" if text == shown else text.removeprefix(title)),
            _names(authors),
            _names(re.split("[;,]", authors)[0]),
            _first(r"\d{4}", year),
        )
        records.append(record)
    return records


def _first(pattern: str | re.Pattern[str], text: str) -> str:
    return next(iter(re.findall(pattern, text)), "")


def _doi(text: str) -> str:
    return _first(r"10\.\d+/\S+", unquote(text).lower()).rstrip(".")


def _plain_words(text: str) -> list[str]:
    """Split a text into words, without the tags and accents that only some databases keep."""
    text = unicodedata.normalize("NFKD", re.sub(r"</?(i|b|em|su[bp]|inf)>", "", text))
    return words(re.sub("[\u0300-\u036f]", "", text))


def _names(authors: str) -> frozenset[str]:
    """Return the words of some names, without initials such as the J of "Li J" or "Li JK"."""
    parts = re.findall(r"\w{2,}", re.sub(r"(?<=[a-z,] )[A-Z]{2}\b", "", authors))
    return frozenset(_plain_words(" ".join(parts))) - {"and", "et", "al"}


def _same_title(a: _Record, b: _Record) -> bool:
    return bool(a.title) and "".join(a.title) == "".join(b.title)


def _extends_title(a: _Record, b: _Record) -> bool:
    """Return whether one title is the other with a subtitle, which is often left out."""
    shorter, longer = sorted((a.title, b.title), key=len)
    return bool(shorter) and longer[: len(shorter)] == shorter


def _similar_title(a: _Record, b: _Record) -> bool:
    n_shared, most = len({*a.title} & {*b.title}), max(len({*a.title}), len({*b.title}), 1)
    return n_shared >= SIMILAR_TITLE * most or _same_title(a, b) or _extends_title(a, b)


def _same_id(a: _Record, b: _Record) -> bool:
    return bool(a.doi and a.doi == b.doi) or bool(a.pmid and a.pmid == b.pmid)


def _same_abstract(a: _Record, b: _Record) -> bool:
    return bool(a.abstract and b.abstract) and overlap(a.abstract, b.abstract) >= SAME_ABSTRACT


def _same_origin(a: _Record, b: _Record) -> bool:
    """Return whether two records share an author and, from online to print, a year."""
    return bool(a.authors & b.authors and a.year and b.year) and abs(int(a.year) - int(b.year)) <= 1


def _resemble(a: _Record, b: _Record) -> bool:
    return _same_id(a, b) or _similar_title(a, b)


def _belongs(record: _Record, work: list[_Record], by_title_alone: bool) -> bool:
    def identifies(other: _Record) -> bool:
        is_long_text = record.is_untitled and len(record.title) >= FEWEST_WORDS
        is_enough = by_title_alone or is_long_text or _same_origin(record, other)
        return _same_id(record, other) or (
            _same_title(record, other) and (is_enough or _same_abstract(record, other))
        )

    return any(map(identifies, work)) and not any(_difference(record, other) for other in work)


def _difference(a: _Record, b: _Record) -> str:
    """Name the field that says that two records are different works, if any does."""
    if (a.pmid and a.pmid == b.pmid) or (a.doi and a.doi == b.doi and _same_title(a, b)):
        return ""
    if a.doi and b.doi and a.doi != b.doi:
        return "DOIs"
    if a.pmid and b.pmid:
        return "PubMed ids"
    if a.abstract and b.abstract and not _same_abstract(a, b):
        return "abstracts"
    if a.title and b.title and not _same_title(a, b):
        return "" if _extends_title(a, b) or (a.abstract and a.abstract == b.abstract) else "titles"
    if a.year and b.year and abs(int(a.year) - int(b.year)) > 1:
        return "years"
    return "authors" if a.authors and b.authors and not a.authors & b.authors else ""


def _doubt(a: _Record, b: _Record) -> str:
    """Say why two records that stay apart may still be one work, if they may."""
    if a.is_untitled or not _similar_title(a, b):
        return ""
    is_backed = _same_id(a, b) or _same_origin(a, b) or _same_abstract(a, b)
    if difference := _difference(a, b):
        return f"they are alike, but their {difference} differ" * is_backed
    return "they are alike" if is_backed else "only their titles can be compared"
