"""Mark the lead's keywords in a text."""

import re
from collections.abc import Sequence
from functools import lru_cache

from markupsafe import Markup, escape

# Thai, Japanese and Chinese put no space between words, so their letters continue none.
LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
GAP = r"[\s\-\u2010-\u2013]+"  # between the words of a phrase: spaces or a hyphen
MARK = Markup('<mark class="{}" title="{}">{}</mark>')


def highlight(text: str, keywords: Sequence[str]) -> Markup:
    """Return a text as HTML, with a `mark` of class "for" or "against" around each keyword.

    >>> print(highlight("Randomly <5", ["random*"]))
    <mark class="for" title="A keyword">Randomly</mark> &lt;5
    """
    parts, done = [], 0
    for start, end, is_against in _matches(text, keywords):
        if start >= done:
            kind = ("against", "Speaks against") if is_against else ("for", "A keyword")
            parts += [escape(text[done:start]), MARK.format(*kind, text[start:end])]
            done = end
    return Markup().join([*parts, text[done:]])


def _matches(text: str, keywords: Sequence[str]) -> list[tuple[int, int, bool]]:
    """List where keywords occur: in order, and at one place the longest first."""
    found = [
        (match.start(), match.end(), keyword.startswith("-"))
        for keyword in keywords
        if re.search(r"\w", keyword)
        for match in _pattern(keyword).finditer(text)
    ]
    return sorted(found, key=lambda each: (each[0], -each[1], not each[2]))


@lru_cache(maxsize=4096)
def _pattern(keyword: str) -> re.Pattern[str]:
    words = filter(None, re.split(GAP, keyword))  # which drops a leading minus too
    phrase = GAP.join(f"{LETTER}*".join(map(re.escape, re.split(r"\*+", word))) for word in words)
    inside_a_word = f"(?<={LETTER}){LETTER}"
    return re.compile(f"(?!{inside_a_word}){phrase}(?!{inside_a_word})", re.IGNORECASE)
