"""The one recipe that turns texts into words, and what it says of two texts."""

import html
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import TypeVar

Item = TypeVar("Item")

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# An export may show an item's text cut short or with more around it, but more than this share of
# the words of the shorter of the two is then in the other.
SHARED_WORDS = 0.5

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, which put no spaces between words.
_UNSPACED = re.compile(
    r"[\u0e01-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc"
    r"\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]+"
)
# Vowel signs are part of a word, though \w does not match them.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x1E00)) if unicodedata.category(c)[0] == "M")
_WORD = re.compile(rf"[\w{_MARKS}]+")
_ASCII = "".join(c.lower() if _WORD.match(c) else " " for c in map(chr, range(128)))


def words(text: str) -> list[str]:
    """Split a text into lower-case words, or else into characters and their pairs."""
    if text.isascii():  # the same words, several times faster
        return text.translate(_ASCII).split()
    # An accent stored apart from its letter, or a ligature, would make another word.
    return _WORD.findall(_UNSPACED.sub(_pieces, unicodedata.normalize("NFKC", text).lower()))


def _pieces(run: re.Match[str]) -> str:
    """Return each character of a run, followed by the pair that it starts."""
    text = run[0]
    pairs = map(str.__add__, text, text[1:])
    return f" {' '.join(map(' '.join, zip(text, pairs, strict=False)))} {text[-1]} "


def overlap(text: str, other: str) -> float:
    """Return the share of the shorter text's words that the other has too; 1 if it has none."""
    fewer, more = sorted((set(words(text)), set(words(other))), key=len)
    return len(fewer & more) / len(fewer) if fewer else 1.0


def gist(text: str) -> str:
    """Reduce a text to what survives a trip through a platform or a spreadsheet."""
    return " ".join(words(html.unescape(text.replace("<br>", " "))))


def whose_text(
    shown: str, item: Item, texts: Iterable[str], owners: Mapping[str, Item]
) -> Item | None:
    """Return the item whose text a voter was shown: `item` itself, another, or None for nobody's.

    `texts` are all that may stand for `item`, such as its title or the texts of its duplicates.
    `owners` gives the item for the `gist` of each text in the pool. A text without words
    contradicts nothing.
    """
    seen = gist(shown)
    own = [text for text in map(gist, texts) if text]
    if not seen or not own:
        return item
    if any(f"{text} ".startswith(f"{seen} ") for text in own):
        return item
    if seen in owners:
        return owners[seen]
    if any(overlap(seen, text) > SHARED_WORDS for text in own):
        return item
    return None
