"""The fields of a citation, under any database's headings and without publishers' markup."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from html.entities import html5
from typing import Any
from urllib.parse import unquote

import pandas as pd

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
# What databases put in the place of a title or an abstract.
_ABSENT = re.compile(
    r"\[?(no (abstract|title)( is)?( available)?|(abstract )?(not |un)available)\.?\]?\.?|",
    re.IGNORECASE,
)
# Exports join a DOI to a link or to a second DOI without a space.
_DOI = re.compile(r"(10(?:\.\d{1,9}){1,5}/(?:(?!https?:|[;,]10\.\d{4}|\[doi\])\S)+)")
_DOI_LINK = re.compile(r"\b(doi\.org/\S+)")  # publishers' links add a path of their own
_YEAR = re.compile(r"(?<!\d)(1[5-9]\d\d|20\d\d)(?=\D|$|[01]\d[0-3]\d$)")  # or as in 20200403
# Ovid follows the number with a link in brackets, and a table of floats with ".0".
_PMID = re.compile(r"(?:(?:pmid|pubmed|medline|nlm)\W*)?([0-9]+)(?:\.0?| \[.*)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"(?<=\d)[,.\s](?=\d{3}\b)")  # as a spreadsheet may show a number
_PUBMED_LINK = re.compile(
    r"(?:pubmed\.ncbi\.nlm\.nih\.gov/|/pubmed/|pubmed\.gov/)(?:\?term=)?([0-9]+)\b(?![./]\w)",
    re.IGNORECASE,
)
_LABELLED_PMID = re.compile(r"^(?:PMID|MEDLINE): *([0-9]+)\b", re.MULTILINE)
_IS_MEDLINE = re.compile(r"medline|pubmed|\bnlm\b", re.IGNORECASE)
# The number of a study in one of the registers of trials or reviews, alone or in a link.
_REGISTERS = (
    "NCT|ISRCTN|ACTRN|ChiCTR|CTRI|DRKS|EUCTR|CTIS|IRCT|jRCT|UMIN|KCT|NTR|NL-OMON|PACTR|RBR|RPCEC"
    "|SLCTR|TCTR|LBCTR|ITMCTR|CRD"
)
_REGISTRATION = re.compile(
    r"(?:(http)\S{1,99}?[/=])?(?:JPRN-)?"
    rf"(?P<number>(?:{_REGISTERS})[A-Za-z/-]{{0,9}}\d[\w-]*+(?:/\d+)*+|20\d\d-\d{{6}}-[\d-]++)"
    r"(?(1)|\W*$)"
)

# Only known tags are markup, because abstracts are full of other angle brackets.
_BOLD = "b|strong|bold"
_INLINE = (
    f"{_BOLD}|i|u|em|sub|sup|inf|scp|sc|small|span|italic|underline|monospace|ext-link|xref"
    r"|named-content|styled-content|inline-formula|mml:\w+"
)
_BLOCKS = (
    "p|br|div|h[1-6]|sec|section|title|section-title|abstract|abstracttext|para|simple-para"
    "|ul|ol|li|list|list-item"
)
_PREFIX = r"(?:jats:|ce:|ns\d:)?"
_TAG = re.compile(
    rf"<(?P<closes>/)?{_PREFIX}(?P<name>(?P<block>{_BLOCKS})|{_INLINE})"
    r"""(?P<attributes>(?:\s+[\w:-]+=(?:"[^"<>]*"|'[^'<>]*'))*)\s*/?>""",
    re.IGNORECASE,
)
_LABEL = re.compile(r'\slabel="([^"]+)"', re.IGNORECASE)  # PubMed's heading of a section
_SUPERSCRIPT = re.compile(rf"<{_PREFIX}sup>(.{{1,80}}?)</{_PREFIX}sup>", re.IGNORECASE)
_MATHML = re.compile(  # the start of a power or a fraction of a number
    r"<mml:(msup|mfrac)>(<mml:mrow>)?<mml:mn>(?P<number>[^<]+)</mml:mn>(?(2)</mml:mrow>)"
)
_RAISED = str.maketrans("0123456789+-\u2212\u2013", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
# A text that passed through two databases is often escaped twice.
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w+);")


@lru_cache(maxsize=1024)  # a page looks the same headings up for each record
def squeezed(heading: str) -> str:
    """Drop what parts the words of a heading: R puts dots there, and other programs nothing."""
    return re.sub(r"[ .,/-]", "", fold(heading))


def spellings(field: str) -> list[str]:
    """Return a field's headings in each way that programs join their words."""
    joined = (name.replace(" ", gap) for name in HEADINGS[field] for gap in (" ", ".", "-", ""))
    return list(dict.fromkeys(joined))


def citation_fields(items: pd.DataFrame) -> pd.DataFrame:
    """Return the fields that cite each record, whichever database's headings the table has.

    `items` is a table from `read_items`, or several that were concatenated. The result has its
    index, and the strings `title`, `abstract`, `authors`, `year`, `journal`, `volume`, `issue`,
    `pages`, `doi` and `pmid`, which are empty where unknown.

    Examples
    --------
    >>> items = pd.DataFrame({"Published Year": [2004], "DOI": ["https://doi.org/10.1/X"]})
    >>> citation_fields(items).loc[0, ["year", "doi", "pmid"]].tolist()
    ['2004', '10.1/X', '']
    """
    cells = Cells(items)
    first_pages, last_pages = cells.field("pages"), cells.field("last_page")
    pages = list(map(page_range, first_pages, last_pages))
    linked_dois = cells.field("url", lambda links: bare_doi(_found(_DOI_LINK, links)))
    fields = {
        "title": cells.field("title"),
        "abstract": cells.field("abstract", unless_absent),
        "authors": cells.field("authors"),
        "year": cells.field("year", year_in),
        "journal": cells.field("journal"),
        "volume": cells.field("volume"),
        "issue": cells.field("issue"),
        "pages": _first_filled(pages, cells.field("article_number")),
        "doi": _first_filled(cells.field("doi", bare_doi), linked_dois),
        "pmid": _pmids(cells),
    }
    return pd.DataFrame(fields, index=items.index, dtype=object)


class Cells:
    """A table's cells as text, looked up by heading."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._values = table.to_numpy(dtype=object)
        self._positions = defaultdict(list)
        for position, heading in enumerate(table.columns):
            self._positions[squeezed(str(heading))].append(position)

    def field(self, name: str, extract: Callable[[str], str] = str) -> list[str]:
        """Return each row's value under the first of a field's headings that has one."""
        return self.under(HEADINGS[name], extract)

    def under(self, headings: Iterable[str], extract: Callable[[str], str] = str) -> list[str]:
        """Return what `extract` finds in each row, under the first heading where it finds any."""
        found = [""] * len(self._values)
        for heading in headings:
            for position in self._positions[squeezed(heading)]:
                column = [extract(_as_text(cell)) for cell in self._values[:, position]]
                found = _first_filled(found, column)
        return found

    def registrations(self) -> list[str]:
        """Return each row's number in a register of trials, which exports put in any column."""
        named = self.under(REGISTRATION, lambda cell: _registration([cell]) or cell)
        return _first_filled(named, list(map(_registration, self._values.tolist())))


def unless_absent(text: str) -> str:
    """Return a title or an abstract, or nothing if it is only markup or says that there is none."""
    shown = plain_text(text) if text.startswith(("<", "&")) else text
    return "" if _ABSENT.fullmatch(shown) else text


def bare_doi(text: str) -> str:
    """Return the DOI in a text such as a link, or nothing."""
    return _found(_DOI, unquote(text)).rstrip(".,;")


def bare_pmid(text: str) -> str:
    """Return the PubMed id that a text is, labels or links to, or nothing."""
    found = _PMID.fullmatch(_THOUSANDS.sub("", text))
    if found and found[1].strip("0"):  # some exports put 0 for none
        return found[1]
    return _found(_PUBMED_LINK, text)


def year_in(text: str) -> str:
    """Return the year in a text such as a date, or nothing."""
    return _found(_YEAR, unicodedata.normalize("NFKC", text))


def page_range(first: str, last: str = "") -> str:
    """Join pages with a plain hyphen. The first may be the whole range already."""
    first = "-".join(filter(None, map(str.strip, re.split(r"[-\u2010-\u2015]", first))))
    if first and last and "-" not in first:
        return f"{first}-{last}"
    return first


def _pmids(cells: Cells) -> list[str]:
    """Look for PubMed ids wherever databases put them, in the surest places first."""
    databases = cells.field("database")

    def if_from(pattern: re.Pattern[str] | str, pmids: list[str]) -> list[str]:
        pairs = zip(databases, pmids, strict=True)
        return [pmid if pmid and re.search(pattern, name) else "" for name, pmid in pairs]

    return _first_filled(
        cells.field("pmid", bare_pmid),
        cells.field("url", partial(_found, _PUBMED_LINK)),
        cells.field("accession", partial(_found, _LABELLED_PMID)),
        cells.under(["extra"], partial(_found, _LABELLED_PMID)),  # Zotero
        if_from(_IS_MEDLINE, cells.field("accession", bare_pmid)),
        # Reference managers use these two tags for other numbers, such as PubMed Central's.
        if_from("(?i)^$|scopus", cells.under(["ris_C2"], bare_pmid)),
        if_from("(?i)embase|medline", cells.under(["ris_C5"], bare_pmid)),
    )


def _registration(cells: list[Any]) -> str:
    found = next(filter(None, map(_REGISTRATION.match, map(str, cells))), None)
    return found["number"] if found else ""


def _as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if pd.api.types.is_list_like(cell):
        return "; ".join(filter(None, map(_as_text, cell)))
    if pd.isna(cell):
        return ""
    if pd.api.types.is_float(cell) and float(cell).is_integer():  # a column of numbers with gaps
        return str(int(cell))
    return str(cell)


def _first_filled(*columns: list[str]) -> list[str]:
    found = columns[0]
    for column in columns[1:]:
        found = [old or new for old, new in zip(found, column, strict=True)]
    return found


def _found(pattern: re.Pattern[str], text: str) -> str:
    """Return a pattern's first group, or nothing."""
    found = pattern.search(text)
    return found[1] if found else ""


def plain_text(text: str) -> str:
    r"""Return a title or an abstract without publishers' tags and entities.

    Headings and paragraphs get lines of their own, and superscripts are raised or follow ``^``.
    A tag that is never closed stays, like anything else that only looks like markup, so the result
    still needs escaping in HTML.

    Examples
    --------
    >>> plain_text("<h4>Aim</h4><i>E. coli</i> &amp; age <65, at 10<sup>6</sup>/ml")
    'Aim\nE. coli & age <65, at 10⁶/ml'
    >>> plain_text("10<sup>5.5</sup> uses of the <div> tag")
    '10^5.5 uses of the <div> tag'
    """
    if "&" in text:
        text = _ENTITY.sub(_character, text)
    if "<" in text:
        text = _SUPERSCRIPT.sub(_raised, text)
        text = _MATHML.sub(lambda m: m["number"] + ("^" if m[1] == "msup" else "/"), text)
        text = _without_tags(text)
    return text.strip()


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    if name.startswith("#"):
        return html.unescape(f"&{name};")
    return html5.get(f"{name};", entity[0].replace("&amp;", "&"))


def _raised(superscript: re.Match[str]) -> str:
    text = _TAG.sub("", superscript[1]).strip()
    if all(ord(character) in _RAISED for character in text):
        return text.translate(_RAISED)
    if re.fullmatch(r"\W+|st|nd|rd|th", text):  # these mean the same on the line
        return text
    following = superscript.string[superscript.end() : superscript.end() + 1]
    is_clear = re.fullmatch(r"\W?[\w.]+", text) and not following.isalnum()
    return f"^{text}" if is_clear else f"^({text})"


def _without_tags(text: str) -> str:
    """Drop the tags, except one that is never closed or opened: the text may be about it."""
    tags = list(_TAG.finditer(text))
    opened = {tag["name"].lower() for tag in tags if not tag["closes"]}
    closed = {tag["name"].lower() for tag in tags if tag["closes"]}
    names = (opened & closed) | {"br"}
    markup = [tag for tag in tags if tag["name"].lower() in names or _is_xml(tag)]
    if not markup:
        return text
    pieces = [text[: markup[0].start()]]
    ends = [tag.start() for tag in markup[1:]] + [len(text)]
    for tag, end in zip(markup, ends, strict=True):
        following = text[tag.end() : end]
        if piece := _gap(pieces[-1], tag, following) + following:
            pieces.append(piece)
    lines = map(str.strip, "".join(pieces).split("\n"))
    return "\n".join(filter(None, lines))


def _is_xml(tag: re.Match[str]) -> bool:
    return tag[0].endswith("/>") or ":" in tag[0].split()[0]


def _gap(before: str, tag: re.Match[str], after: str) -> str:
    """Return what takes the place of a tag between two pieces of text."""
    if tag["block"]:
        label = _LABEL.search(tag["attributes"])
        return f"\n{label[1]}\n" if label else "\n"
    if before[-1:].isdecimal() and after[:1].isdecimal():
        return " "
    # A heading in bold often touches the sentences around it.
    is_bold = tag["name"].lower() in _BOLD.split("|")
    has_ended = before.endswith((".", ":")) or (tag["closes"] and len(before) > 1)
    return " " if is_bold and has_ended and after[:1].isupper() else ""
