"""Compare where two records were published."""

import re
from functools import lru_cache
from typing import NamedTuple, Self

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

    def overlaps(self, other: Self) -> bool:
        """Return whether two ranges share a page, as when a database has the first one wrong."""
        return self.series == other.series and self.first <= other.last and other.first <= self.last

    def are_one_article(self, other: Self) -> bool:
        """Return whether two long ranges start alike. An appendix may move the end of one."""
        are_long = all(pages.last - pages.first + 1 in ARTICLE_LENGTHS for pages in (self, other))
        return are_long and self.series == other.series and self.first == other.first != 1


class Venue(NamedTuple):
    """Where a record was published. A comparison gives None if one of the two does not say."""

    journal: tuple[str, ...]
    volume: str
    issues: frozenset[str]
    pages: Pages | None

    @property
    def is_past_first_page(self) -> bool:
        """Whether the page says anything, where each issue may start again from 1."""
        return self.pages is not None and self.pages.first > 1

    def same_journal(self, other: Self) -> bool | None:
        """Compare journals, of which either may be abbreviated."""
        if not self.journal or not other.journal:
            return None
        shorter, longer = sorted((self.journal, other.journal), key=len)
        if shorter == ("".join(word[0] for word in longer),):  # BMJ
            return True
        if len(shorter) < min(len(longer), LONG_NAME):  # Diabetes is not Diabetes Care
            return False
        remaining = iter(longer)  # each search goes on from the last match, which keeps the order
        return all(any(_abbreviates(word, later) for later in remaining) for word in shorter)

    def same_issue(self, other: Self) -> bool | None:
        """Compare issues, of which either may be double."""
        if not self.issues or not other.issues:
            return None
        if self.issues & other.issues:
            return True
        return None if self._has_other_number(other) or other._has_other_number(self) else False

    def same_start(self, other: Self) -> bool | None:
        """Compare first pages, unless the two records count pages in different ways."""
        a, b = self.pages, other.pages
        if a is None or b is None:
            return None
        if a.first == b.first:
            # A database may drop the letter of a series, but then the range is still the same.
            return a.series == b.series or a.last == b.last
        if a.is_article_number != b.is_article_number:
            return None
        is_online = _counts_own_pages(a, self.volume, b) or _counts_own_pages(b, other.volume, a)
        return None if is_online else False

    def _has_other_number(self, other: Self) -> bool:
        """Return whether the issue is what the other gives as the article's number or volume."""
        numbers = {other.volume, str(other.pages.first) if other.pages else ""}
        return any(int(issue) > USUAL_ISSUES for issue in self.issues & numbers)


def parse_venue(journal: str, volume: str, issue: str, pages: str, year: str) -> Venue:
    """Reduce the fields to what all databases agree on."""
    volume = next(iter(_numbers(volume)), "")
    if volume == year:  # some databases put the year for a missing volume
        volume = ""
    return Venue(_journal_words(journal), volume, frozenset(_numbers(issue)), _parse_pages(pages))


def _counts_own_pages(pages: Pages, volume: str, other: Pages) -> bool:
    """Return whether `pages` may run from 1 only because the article is online."""
    is_ahead_of_print = not volume
    may_be_numbered = other.first == other.last and other.series in ("", "e")
    return pages.first == 1 and not pages.series and (is_ahead_of_print or may_be_numbered)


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
