"""Compare where two records were published. Each answer is yes, no, or None for unknown."""

import re
from functools import lru_cache
from typing import NamedTuple

from skcrowd.io.citations._markup import plain_text
from skcrowd.io.citations._titles import LONGEST, plain_words

ARTICLE_LENGTHS = range(4, 100)  # in pages; letters and meeting abstracts share shorter ranges
USUAL_ISSUES = 12  # in a volume; a lower issue may equal a page or a volume by chance
LONG_NAME = 3  # words that identify a journal, even inside a longer name

_FILLERS = {"the", "of", "and", "for", "in", "on", "de", "la", "et", "fur", "und", "der"}
_MEETING_WORDS = re.compile(r"\d+(st|nd|rd|th)?|proc|proceedings|annual|acm|ieee")
# What follows a journal's name: its subtitle, its translation, its place or a meeting.
_AFTER_NAME = re.compile(r"\s?[:;=(\[]|\s[-/]\s|\. ?Conference\b")
_PAGES = re.compile(r"([a-z]{0,2})\.?(\d{1,9})([a-z]?)(?:\.?e\d+)?(?:-[a-z]{0,2}(\d{1,9}))?(?!\d)")
_ROMAN_PAGE = re.compile(r"[ivxl]+(?=-[ivxl]|$)")
# Such as CD001234 or the BMJ's c1804, but not A1234 or e15012, which number meeting abstracts.
_ARTICLE_NUMBER = re.compile(r"\d{5,}|[a-zA-Z]+\d{6,}|[a-df-n]\d{3,4}")


class Pages(NamedTuple):
    """A range of pages, or the number of an article."""

    series: str  # such as the S of a supplement's pages
    first: int
    last: int
    is_article_number: bool = False


class Venue(NamedTuple):
    """Where a record was published."""

    journal: tuple[str, ...]
    volume: str
    issues: frozenset[str]
    pages: Pages | None


def parse_venue(journal: str, volume: str, issue: str, pages: str, year: str) -> Venue:
    """Reduce the fields to what all databases agree on."""
    volume = next(iter(_numbers(volume)), "")
    if volume == year:  # some databases put the year for a missing volume
        volume = ""
    return Venue(_journal_words(journal), volume, frozenset(_numbers(issue)), _parse_pages(pages))


def same_journal(a: Venue, b: Venue) -> bool | None:
    """Compare journals, of which either may be abbreviated."""
    if not a.journal or not b.journal:
        return None
    shorter, longer = sorted((a.journal, b.journal), key=len)
    if shorter == ("".join(word[0] for word in longer),):  # BMJ
        return True
    if len(shorter) < min(len(longer), LONG_NAME):  # Diabetes is not Diabetes Care
        return False
    remaining = iter(longer)  # each search goes on from the last match, which keeps the order
    return all(any(_abbreviates(word, other) for other in remaining) for word in shorter)


def same_volume(a: Venue, b: Venue) -> bool | None:
    """Compare volumes."""
    return a.volume == b.volume if a.volume and b.volume else None


def same_issue(a: Venue, b: Venue) -> bool | None:
    """Compare issues, of which either may be double."""
    if not a.issues or not b.issues:
        return None
    if a.issues & b.issues:
        return True
    return None if _has_other_number(a, b) or _has_other_number(b, a) else False


def same_start(a: Venue, b: Venue) -> bool | None:
    """Compare first pages, unless the two records count pages in different ways."""
    if a.pages is None or b.pages is None:
        return None
    if a.pages.first == b.pages.first:
        # A database may drop the letter of a series, but then the range is still the same.
        return a.pages.series == b.pages.series or a.pages.last == b.pages.last
    if a.pages.is_article_number != b.pages.is_article_number:
        return None
    if _counts_own_pages(a, b) or _counts_own_pages(b, a):
        return None
    return False


def pages_overlap(a: Venue, b: Venue) -> bool:
    """Return whether two ranges share a page, as when a database has the first one wrong."""
    if a.pages is None or b.pages is None or a.pages.series != b.pages.series:
        return False
    return a.pages.first <= b.pages.last and b.pages.first <= a.pages.last


def same_article_pages(a: Venue, b: Venue) -> bool:
    """Return whether two records fill the same pages of a volume, which only one work can."""
    if a.pages is None or b.pages is None or a.pages.first == 1:
        return False
    if (a.pages.series, a.pages.first) != (b.pages.series, b.pages.first):
        return False
    if same_issue(a, b) is False or same_volume(a, b) is False:
        return False
    # Databases differ on whether an article ends with its discussion and its appendix.
    are_long = all(pages.last - pages.first + 1 in ARTICLE_LENGTHS for pages in (a.pages, b.pages))
    return are_long and bool(same_volume(a, b) or same_journal(a, b))


def _has_other_number(a: Venue, b: Venue) -> bool:
    """Return whether the issue of `a` is what `b` gives as the article's number or the volume."""
    numbers = {b.volume, str(b.pages.first) if b.pages else ""}
    return any(int(issue) > USUAL_ISSUES for issue in a.issues & numbers)


def _counts_own_pages(a: Venue, b: Venue) -> bool:
    """Return whether `a` may run from page 1 only because it is online, and `b` says otherwise."""
    if a.pages is None or b.pages is None or a.pages.first != 1 or a.pages.series:
        return False
    is_ahead_of_print = not a.volume
    may_be_numbered = b.pages.first == b.pages.last and b.pages.series in ("", "e")
    return is_ahead_of_print or may_be_numbered


@lru_cache(maxsize=2**10)
def _numbers(text: str) -> tuple[str, ...]:
    """Return the numbers in a text, without the 0 that some databases put for none."""
    numbers = [int(digits) for digits in re.findall(r"\d{1,9}", text)]
    return tuple(str(number) for number in numbers if number)


@lru_cache(maxsize=2**14)  # a search has far fewer journals than records
def _journal_words(journal: str) -> tuple[str, ...]:
    name = _AFTER_NAME.split(plain_text(journal))[0][:LONGEST]
    found = [word for word in plain_words(name) if word not in _FILLERS]
    return tuple(word for word in found if not _MEETING_WORDS.fullmatch(word))


def _abbreviates(a: str, b: str) -> bool:
    """Return whether one word is the other without some letters, as Natl is for National."""
    shorter, longer = sorted((a, b), key=len)
    remaining = iter(longer)
    return shorter[0] == longer[0] and all(letter in remaining for letter in shorter)


def _parse_pages(text: str) -> Pages | None:
    is_article_number = bool(_ARTICLE_NUMBER.fullmatch(text))
    text = re.sub(r"^pp?\.? ", "", text.lower())
    if roman := _ROMAN_PAGE.match(text):
        return Pages(roman[0], 0, 0)
    found = _PAGES.match(text)
    if not found or re.fullmatch(r"\d+-[a-z]{3}", text):  # a spreadsheet makes 11-Sep of 11-9
        return None
    prefix, first, suffix, last = found.groups(default="")
    last = first[: max(len(first) - len(last), 0)] + last  # 140-9 ends at 149
    return Pages(prefix + suffix, int(first), max(int(first), int(last)), is_article_number)
