"""What a page shows of a record: its citation, the keywords in it, and the answers on offer."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd
from markupsafe import Markup, escape

from skcrowd.campaign import MAYBE, Settings
from skcrowd.campaign.storage._database import Database, decoding, transaction
from skcrowd.io import citation_fields, plain_text

LONGEST_HEADING = 400  # characters of a text that has no title, but is set as one
LONGEST_NAME = 90  # characters
# Thai, Japanese and Chinese put no space between words, so their letters continue none.
LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
GAP = r"[\s\-\u2010-\u2013]+"  # between the words of a phrase: spaces or a hyphen
MARK = Markup('<mark class="{}" title="{}">{}</mark>')
N_DIGITS = 9


@dataclass(frozen=True)
class Card:
    """A record as its readers see it. All of it is plain text, which templates escape."""

    title: str
    body: str
    lacks_abstract: bool
    year: str
    journal: str
    doi: str
    authors: str  # for the lead alone

    @property
    def name(self) -> str:
        """A line that tells this record from others."""
        line = " ".join((self.title or self.body).split()) or "A record with no text"
        return line if len(line) <= LONGEST_NAME else line[:LONGEST_NAME].rstrip() + "…"

    @property
    def link(self) -> str:
        """The DOI's address."""
        return "https://doi.org/" + quote(self.doi)


def read_card(db: Database, item: int) -> Card:
    """Return the card of a row of `items`."""
    query = "SELECT text, record FROM items WHERE item = ?"
    with decoding("items"):
        text, record = db.execute(query, [int(item)]).fetchone()
        columns = json.loads(record)
    fields = citation_fields(pd.DataFrame([columns], dtype=object)).iloc[0]
    is_citation = bool(fields["title"] or fields["doi"])
    # In any other text, such as one to label, markup is a part of what is said.
    shown = plain_text(str(text)) if is_citation or fields["abstract"] else str(text).strip()
    title, body = _split(shown, plain_text(fields["title"]))
    if not is_citation and not fields["abstract"] and _is_one_short_line(body):
        title, body = body, ""
    has_abstract = bool(body or plain_text(fields["abstract"]).strip())
    return Card(
        title=title,
        body=body,
        lacks_abstract=bool(title) and is_citation and not has_abstract,
        year=fields["year"],
        journal=plain_text(fields["journal"]),
        doi=fields["doi"],
        authors=plain_text(fields["authors"]),
    )


def card_of(path: Path, item: int) -> Card:
    """Open a campaign for one card."""
    with transaction(path) as db:
        return read_card(db, item)


def _split(text: str, title: str) -> tuple[str, str]:
    """Return the title and the rest of a text. A title that `--text` left out stays unseen."""
    words = r"\s+".join(map(re.escape, title.split()))
    # It is one of the text's parts, or else the text's first sentence.
    found = re.search(rf"(?m)^{words}[ \r]*$|\A{words}(\.|(?<=[.?!]))\s", text) if words else None
    if found is None:
        return "", text
    rest = text[: found.start()] + text[found.end() :].lstrip()
    return " ".join(title.split()), rest.strip()


def _is_one_short_line(text: str) -> bool:
    return "\n" not in text and len(text) < LONGEST_HEADING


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


class Choice(NamedTuple):
    """One button."""

    text: str
    key: str
    label: int
    reason: int | None = None

    @property
    def value(self) -> str:
        """What the form sends."""
        return f"{self.label}" if self.reason is None else f"{self.label} {self.reason}"


def choices(settings: Settings, question: int) -> list[Choice]:
    """List the answers to a question, with "maybe" last."""
    if settings.classes:
        names = list(map(str, settings.classes))
        keys = _class_keys(names) or [""] * len(names)
        offered = [Choice(name, keys[i], i) for i, name in enumerate(names)]
    elif not settings.is_whole_rule(question):
        offered = [Choice("Yes", "y", 1), Choice("No", "n", 0)]
    else:
        reasons = settings.reasons if question else []
        offered = [Choice("Include", "i", 1), Choice("Exclude", "e", 0)]
        offered += [Choice(text, _digit(i), 0, i) for i, text in enumerate(reasons)]
    return [*offered, Choice("Maybe", "?" if is_searched(settings) else "m", MAYBE)]


def is_searched(settings: Settings) -> bool:
    """Return whether a class is chosen by typing its name, so that no letter can be a key."""
    return bool(settings.classes) and not _class_keys(list(map(str, settings.classes)))


def _class_keys(names: list[str]) -> list[str]:
    """Return a digit for every class, or for none if one could be taken for another class's."""
    if len(names) > N_DIGITS + 1:
        return []
    numbers = [re.findall("[0-9]+", name) for name in names]
    own = [found[0] for found in numbers if len(found) == 1 and len(found[0]) == 1]
    if len(set(own)) == len(names):  # as in "0" to "3", or "grade 1" and "grade 2"
        return own
    has_digit = any(len(number) == 1 for found in numbers for number in found)
    if has_digit or any(name[0].isdigit() for name in names) or len(names) > N_DIGITS:
        return []
    return [_digit(position) for position in range(len(names))]


def _digit(position: int) -> str:
    return str(position + 1) if position < N_DIGITS else ""
