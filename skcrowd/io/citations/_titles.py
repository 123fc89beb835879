"""Compare two titles, through what databases add to them and the slips of whoever typed them."""

import re
import unicodedata
from enum import IntEnum
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, Indel

from skcrowd._utils.text import words
from skcrowd.io.citations._fields import unless_absent
from skcrowd.io.citations._markup import plain_text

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


def compare_titles(a: Title, b: Title) -> Likeness:
    """Grade how alike two titles are."""
    if not a.letters or not b.letters:
        return Likeness.UNRELATED
    if a.letters == b.letters:
        is_same = a.signs == b.signs and not _numbers_differ(a, b)
        return Likeness.SAME if is_same else Likeness.MISSPELT
    if _are_spellings(a.words, b.words):
        return Likeness.MISSPELT
    shorter, longer = sorted((a.words, b.words), key=len)
    parts = (longer[: len(shorter)], longer[-len(shorter) :])
    if _is_cut_off(a, b) or any(_are_spellings(shorter, part) for part in parts):
        return Likeness.SHORTENED
    shared = len(set(shorter) & set(longer)) / len(set(longer))
    if shared >= SIMILAR:
        return Likeness.SIMILAR
    return Likeness.REWORDED if shared >= REWORDED else Likeness.UNRELATED


def may_be_alike(a: Title, b: Title) -> bool:
    """Tell quickly whether two titles are worth comparing."""
    if a.letters in b.letters or b.letters in a.letters:
        return bool(a.letters and b.letters)
    return fuzz.ratio(a.letters[:LONGEST], b.letters[:LONGEST]) >= 100 * SIMILAR


def title_conflict(a: Title, b: Title) -> str:
    """Name the small difference that gives two titles different meanings, if there is one."""
    if not a.letters or not b.letters:
        return ""
    if a.follow_up != b.follow_up:
        return "one may be a reply, a correction or a protocol"
    if not a.signs.startswith(b.signs) and not b.signs.startswith(a.signs):
        return "their titles differ in a sign"
    return "their titles differ in a number" if _numbers_differ(a, b) else ""


def _without_notes(title: str) -> str:
    title = _LATER_NOTICE.split(title)[0]
    end = len(title)
    for note in reversed(list(_NOTE.finditer(title, 1))):
        if note.end() == end:
            end = note.start()
    return title[:end]


def _numbers_differ(a: Title, b: Title) -> bool:
    """Return whether each title has a number that the other lacks."""
    first, second = (set(re.findall(r"\d+", " ".join(_short(title.words)))) for title in (a, b))
    return bool(first - second and second - first)


def _short(found: list[str]) -> list[str]:
    return [_SHORT_FORMS.get(word, word) for word in found]


def _is_cut_off(a: Title, b: Title) -> bool:
    shorter, longer = sorted((a.letters, b.letters), key=len)
    return len(shorter) >= SHORTEST_CUT and longer.startswith(shorter)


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
