"""Reduce records to what databases agree on, and compare their titles and their venues."""

import html
import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple, Self

import pandas as pd
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, Indel

from skcrowd._utils.text import words
from skcrowd.io.citations._fields import Cells, citation_fields, plain_text, unless_absent

SHORT_TITLE = 3  # words in a title that a journal may print in every issue: "Notes and news"
SIMILAR = 0.75  # the share of words that two titles need for a person to mistake them
REWORDED = 0.5  # the share of words that two translations of one title have in common
SHORTEST_TYPO = 5  # letters in a word; among shorter ones, one letter makes another word
LONGEST = 1000  # letters to look for typos in, since that takes time by the square
SHORTEST_CUT = 50  # letters that are left where a database cuts a title off within a word
SAME_START = 2  # letters, which tell "micro" from "macro" and "typical" from "atypical"

_OPTIONAL_WORDS = {"the", "and"}  # not "a", which is also the name of a vitamin
_GREEK = {code: unicodedata.name(chr(code)).split()[-1].lower() for code in range(0x3B1, 0x3C9 + 1)}
_GREEK_NAME = re.compile("alpha|beta|gamma|delta|epsilon|kappa|lambda|sigma|omega")
_ROMAN = "i ii iii iv v vi vii viii ix x"
_SPELLED = "one two three four five six seven eight nine ten"
_DIGITS = {word: str(n) for row in (_ROMAN, _SPELLED) for n, word in enumerate(row.split(), 1)}
_SHORT_FORMS = _DIGITS | {"versus": "vs"}
_LANGUAGES = (
    "arabic|bulgarian|chinese|croatian|czech|danish|dutch|english|finnish|french|german|greek"
    "|hebrew|hungarian|icelandic|italian|japanese|korean|lithuanian|norwegian|persian|polish"
    "|portuguese|romanian|russian|serbian|slovak|slovene|spanish|swedish|turkish|ukrainian"
)
_NOTES = (
    r"review|\d+ refs?|references|letter|editorial|abstract|see comments?|corrected|author's transl"
    r"|(structured|provisional) abstract|brief record|epub ahead of print|with consumer summary"
    rf"|(article )?(in )?({_LANGUAGES})(, ({_LANGUAGES}))*"
)
# What a database adds to a title. Any other bracket may matter, and counts as a subtitle.
_NOTE = re.compile(rf"[\[(]({_NOTES})[\])][\s.]*", re.IGNORECASE)
_LATER_NOTICE = re.compile(
    r"[\[(](?<=..)(retracted article|(published )?"
    r"(erratum|correction|comment|retraction|republished) (appears? )?in)\b",
    re.IGNORECASE,
)
# An erratum repeats its paper's title, after a heading or before the paper's citation.
_ERRATUM = re.compile(r"^(erratum|corrigendum|correction)( to| for)? ?:", re.IGNORECASE)
# As Web of Science has it, or as Embase and Scopus do.
_PAPERS_CITATION = re.compile(r"\(([Vv]ol\.? \d+, [^(),]+, \d{4}\)|[^()]+\(\d{4}\) \d).*")
# These words make another publication out of the title of a paper.
_FOLLOW_UP = re.compile(
    r"\b(errat(um|a)|corrigend(um|a)|correction(?! of)|addendum|retraction|repl(y|ies)|responds?"
    r"|rejoinder|comment(s|ary)?|discussion|protocol|^re|^response to|response$|vol \d+ pg)\b"
)
# A hyphen is a minus sign only where it ends a name such as HER2 or ER, or starts a number.
_SIGN = re.compile(
    r"[+<>\u2264\u2265]|[-\u2013\u2212](?<=[A-Z\d].)(?=[\s/,)]|$)"
    r"|[-\u2212](?:(?<=\(.)(?=\))|(?<![^\s(].)(?=\d))"
)
_PLAIN_SIGNS = str.maketrans("\u2264\u2265\u2013\u2212", "<>--")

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

REMEMBERED = 2**15  # reduced fields; a pool is reduced to merge it, and again to list the doubts
LAST_LATIN = "\u024f"  # other scripts come later in Unicode
# What programs write for an empty cell, on which any two records would agree.
_PLACEHOLDER = re.compile(
    r"\W*+(n/?a|nan|null|none|unknown|anon(ymous)?|no authors? (name available|listed))?\W*",
    re.IGNORECASE,
)
# Words in a list of authors that name nobody in particular.
_NOT_NAMES = {"and", "et", "al", "others", "jr", "van", "von", "der", "den", "de", "del", "da"}
_INITIALS = re.compile(r"(?<=[a-z]),? ?[A-Z]{1,3}\b(?!')")  # Li JK, or LiJ.K.


class Likeness(IntEnum):
    """How alike two titles are."""

    UNRELATED = 0
    REWORDED = 1
    SIMILAR = 2
    SHORTENED = 3  # one lacks the other's subtitle, its section heading or its end
    MISSPELT = 4  # or written in another way, or without its signs
    SAME = 5


class Title(NamedTuple):
    """A title, reduced to what all databases agree on."""

    words: list[str]
    letters: str
    signs: str
    follow_up: frozenset[str]  # its words such as "erratum" and "reply"

    @property
    def is_short(self) -> bool:
        """Whether many works may have this title."""
        return len(self.words) <= SHORT_TITLE

    def likeness(self, other: Self) -> Likeness:
        """Grade how alike two titles are."""
        if not self.letters or not other.letters:
            return Likeness.UNRELATED
        if self.letters == other.letters:
            is_same = self.signs == other.signs and not self._numbers_differ(other)
            return Likeness.SAME if is_same else Likeness.MISSPELT
        if _are_spellings(self.words, other.words):
            return Likeness.MISSPELT
        shorter, longer = sorted((self.words, other.words), key=len)
        parts = (longer[: len(shorter)], longer[-len(shorter) :])
        if self._is_cut_off(other) or any(_are_spellings(shorter, part) for part in parts):
            return Likeness.SHORTENED
        shared = len(set(shorter) & set(longer)) / len(set(longer))
        if shared >= SIMILAR:
            return Likeness.SIMILAR
        return Likeness.REWORDED if shared >= REWORDED else Likeness.UNRELATED

    def may_be_like(self, other: Self) -> bool:
        """Tell quickly whether two titles are worth comparing."""
        if self.letters in other.letters or other.letters in self.letters:
            return bool(self.letters and other.letters)
        return fuzz.ratio(self.letters[:LONGEST], other.letters[:LONGEST]) >= 100 * SIMILAR

    def conflict(self, other: Self) -> str:
        """Name the small difference that gives two titles different meanings, if there is one."""
        if not self.letters or not other.letters:
            return ""
        if self.follow_up != other.follow_up:
            return "one may be a reply, a correction or a protocol"
        if not self.signs.startswith(other.signs) and not other.signs.startswith(self.signs):
            return "their titles differ in a sign"
        return "their titles differ in a number" if self._numbers_differ(other) else ""

    def _numbers_differ(self, other: Self) -> bool:
        """Return whether each title has a number that the other lacks."""
        first, second = (
            set(re.findall(r"\d+", " ".join(_short(title.words)))) for title in (self, other)
        )
        return bool(first - second and second - first)

    def _is_cut_off(self, other: Self) -> bool:
        shorter, longer = sorted((self.letters, other.letters), key=len)
        return len(shorter) >= SHORTEST_CUT and longer.startswith(shorter)


def without_accents(text: str) -> str:
    """Drop the case and the accents, which databases and people write in many ways."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())


def plain_words(text: str) -> list[str]:
    """Split a text into words, without the accents and Greek letters that only some files keep."""
    if not text.isascii():
        text = re.sub(r"(?<![a-z])ß", "beta", text)  # no word starts so, but it looks like one
        text = without_accents(text).translate(_GREEK)
    return words(text)


def parse_title(text: str) -> Title:
    """Reduce a title."""
    text = unless_absent(_without_notes(unicodedata.normalize("NFKC", plain_text(text))))
    corrected = _PAPERS_CITATION.sub("", _ERRATUM.sub("", text))
    if corrected != text and len(corrected.split()) > SHORT_TITLE:
        text = f"Erratum {corrected}"
    text = re.sub(r"([<>]) ?/?(or)? ?=", r"\1 ", text)  # "> or =" is how MEDLINE writes one sign
    text = re.sub(r"[, ](?<=\d.)(?=\d{3}\b)", "", text)  # 10,000
    found = plain_words(text)
    kept = [word for word in found if word not in _OPTIONAL_WORDS] or found
    signs = "".join(_SIGN.findall(text)).translate(_PLAIN_SIGNS)
    follow_up = frozenset(word[0] for word in _FOLLOW_UP.finditer(" ".join(found)))
    return Title(kept, "".join(kept), signs, follow_up)


_known_title = lru_cache(maxsize=REMEMBERED)(parse_title)  # whole texts are too long to keep


def _without_notes(title: str) -> str:
    title = _LATER_NOTICE.split(title)[0]
    end = len(title)
    for note in reversed(list(_NOTE.finditer(title, 1))):
        if note.end() == end:
            end = note.start()
    return title[:end]


def _short(found: list[str]) -> list[str]:
    return [_SHORT_FORMS.get(word, word) for word in found]


def _are_spellings(first: list[str], second: list[str]) -> bool:
    """Line two titles up, and return whether each stretch that differs still says the same."""
    if sum(map(len, first + second)) > 2 * LONGEST:
        return first == second
    i = j = 0
    for same in Indel.opcodes(first, second).as_matching_blocks():
        if not _say_the_same(first[i : same.a], second[j : same.b]):
            return False
        i, j = same.a + same.size, same.b + same.size
    return True


def _say_the_same(first: list[str], second: list[str]) -> bool:
    a, b = "".join(first), "".join(second)
    if sorted(a, key=str.isdigit) == sorted(b, key=str.isdigit):  # Web of Science has F-18 for 18F
        return True
    if _short(first) == _short(second) or {a, b} in ({"a", ""}, {"an", ""}):
        return True
    # A file without Greek letters has a Latin one in their place, or nothing.
    for greek, other in ((a, b), (b, a)):
        if other in (_GREEK_NAME.sub(lambda name: name[0][0], greek), _GREEK_NAME.sub("", greek)):
            return True
    if len(first) == len(second) > 1:
        return all(_say_the_same([x], [y]) for x, y in zip(first, second, strict=True))
    return _is_typo(a, b)


def _is_typo(a: str, b: str) -> bool:
    if not (a + b).isalpha() or max(len(a), len(b)) < SHORTEST_TYPO:
        return False
    if re.sub("[ao]e", "e", a) == re.sub("[ao]e", "e", b):  # British and American spelling
        return True
    return a[:SAME_START] == b[:SAME_START] and OSA.distance(a, b) == 1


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


@lru_cache(maxsize=REMEMBERED)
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

    def same_authors(self, other: Self) -> bool | None:
        """Return whether the records share a name, or first authors that are a letter apart."""
        if not self.names or not other.names:
            return None
        if not set(self.names).isdisjoint(other.names):
            return True
        first, second = self.names[0][:LONGEST], other.names[0][:LONGEST]
        if (min(first) > LAST_LATIN) != (min(second) > LAST_LATIN):  # one may be transliterated
            return None
        # Some databases drop a letter that has an accent.
        return min(len(first), len(second)) >= SHORTEST_TYPO and OSA.distance(first, second) == 1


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
            venue=parse_venue(journal, row.volume, row.issue, row.pages, row.year),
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


@lru_cache(maxsize=REMEMBERED)
def _names(authors: str) -> tuple[str, ...]:
    """Return the words of some names without initials, and the first surname as one word."""
    authors = _INITIALS.sub(",", authors).replace(";", ",")
    surname = "".join(filter(str.isalpha, authors.partition(",")[0]))  # De Wit is also Dewit
    parts = re.findall(r"[^\W\d]{2,}", f"{authors} {surname}")
    return tuple(word for word in plain_words(" ".join(parts)) if word not in _NOT_NAMES)
