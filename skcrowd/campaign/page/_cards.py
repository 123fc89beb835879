"""Records as the pages show them: their citations, the keywords in them, and the answers on offer.

A screener sees a record's text, year, journal and DOI, and no other column.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from skcrowd._utils import Array
from skcrowd.campaign import MAYBE, Settings
from skcrowd.campaign.answers._tables import as_text
from skcrowd.campaign.storage._database import decoding, transaction
from skcrowd.campaign.storage._state import Pool, as_given
from skcrowd.io import bare_doi, bare_pmid, citation_fields, plain_text, without_accents

LONGEST_HEADING = 400  # characters of a text that has no title, but is set as one
LONGEST_TITLE = 200  # characters of a text that stands in for one
LONGEST_NAME = 90  # characters
# Thai, Japanese and Chinese put no space between words, so their letters continue none.
LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
GAP = r"[\s\-\u2010-\u2013]+"  # between the words of a phrase: spaces or a hyphen
MARK = Markup('<mark class="{}" title="{}">{}</mark>')
DIGITS = "123456789"  # the keys of reasons and of classes


class Card:
    """A record as its readers see it. All of it is plain text, which templates escape."""

    def __init__(self, path: Path, record: int) -> None:
        query = "SELECT text, record FROM items WHERE item = ?"
        with transaction(path) as db, decoding("items"):
            text, stored = db.execute(query, [int(record)]).fetchone()
            columns = json.loads(stored)
        fields = citation_fields(pd.DataFrame([columns], dtype=object)).iloc[0]
        self.year, self.doi = fields["year"], fields["doi"]
        self.link = "https://doi.org/" + quote(self.doi)
        self.journal = plain_text(fields["journal"])
        self.authors = plain_text(fields["authors"])  # for the lead alone

        is_citation = bool(fields["title"] or fields["doi"])
        if is_citation or fields["abstract"]:
            self.title, self.body = _split(plain_text(str(text)), plain_text(fields["title"]))
        else:  # in any other text, such as one to label, markup is a part of what is said
            text = str(text).strip()
            is_heading = "\n" not in text and len(text) < LONGEST_HEADING
            self.title, self.body = (text, "") if is_heading else ("", text)
        has_abstract = self.body or plain_text(fields["abstract"]).strip()
        self.lacks_abstract = bool(self.title and is_citation and not has_abstract)

    @property
    def name(self) -> str:
        """A line that tells this record from others."""
        line = " ".join((self.title or self.body).split()) or "A record with no text"
        return line if len(line) <= LONGEST_NAME else line[:LONGEST_NAME].rstrip() + "…"


def _split(text: str, title: str) -> tuple[str, str]:
    """Return the title and the rest of a text. A title that `--text` left out stays unseen."""
    words = r"\s+".join(map(re.escape, title.split()))
    # It is one of the text's parts, or else the text's first sentence.
    found = re.search(rf"(?m)^{words}[ \r]*$|\A{words}(\.|(?<=[.?!]))\s", text) if words else None
    if found is None:
        return "", text
    rest = text[: found.start()] + text[found.end() :].lstrip()
    return " ".join(title.split()), rest.strip()


class Catalogue:
    """The citations of all records, by number."""

    def __init__(self, pool: Pool) -> None:
        texts, cited = pool.records["text"], citation_fields(as_given(pool.records))
        titles = (
            cited["title"].map(plain_text).where(cited["title"] != "", texts.str[:LONGEST_TITLE])
        )
        self.citations = cited.drop(columns="abstract").assign(title=titles)
        self._ids = as_text(pool.records["id"])
        fields = texts, cited["title"], cited["authors"], cited["journal"], cited["year"]
        self._texts = [
            without_accents(plain_text(" ".join(row))) for row in zip(*fields, strict=True)
        ]

    def find(self, query: str) -> Array:
        """Return the records that a query names or, if it names none, that have all its words."""
        query, cited = query.strip(), self.citations
        if (is_named := query.casefold() == "record " + self._ids.str.casefold()).any():
            return np.flatnonzero(is_named)  # as the lists print an id
        doi, pmid = bare_doi(query).lower(), bare_pmid(query)
        is_named = self._ids == query
        is_named |= (cited["doi"].str.lower() == doi) & bool(doi)
        is_named |= (cited["pmid"] == pmid) & bool(pmid)
        if is_named.any() or doi:
            return np.flatnonzero(is_named)
        wanted = re.findall(r"\w+", re.sub(r"\bet al\b", "", without_accents(query))) or [query]
        return np.flatnonzero([all(word in text for word in wanted) for text in self._texts])


def highlight(text: str, keywords: Sequence[str]) -> Markup:
    """Return a text as HTML, with a `mark` of class "for" or "against" around each keyword.

    >>> print(highlight("Randomly <5", ["random*"]))
    <mark class="for" title="A keyword">Randomly</mark> &lt;5
    """
    found = [
        (match.start(), match.end(), keyword.startswith("-"))
        for keyword in keywords
        if re.search(r"\w", keyword)
        for match in _pattern(keyword).finditer(text)
    ]
    found.sort(key=lambda each: (each[0], -each[1], not each[2]))  # at one place, the longest first
    parts, done = [], 0
    for start, end, is_against in found:
        if start >= done:
            kind = ("against", "Speaks against") if is_against else ("for", "A keyword")
            parts += [escape(text[done:start]), MARK.format(*kind, text[start:end])]
            done = end
    return Markup().join([*parts, text[done:]])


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
        offered += [Choice(text, DIGITS[i : i + 1], 0, i) for i, text in enumerate(reasons)]
    return [*offered, Choice("Maybe", "?" if is_searched(settings) else "m", MAYBE)]


def is_searched(settings: Settings) -> bool:
    """Return whether a class is chosen by typing its name, so that no letter can be a key."""
    return bool(settings.classes) and not _class_keys(list(map(str, settings.classes)))


def _class_keys(names: list[str]) -> list[str]:
    """Return a digit for every class, or for none if one could be taken for another class's."""
    numbers = [re.findall("[0-9]+", name) for name in names]
    own = [found[0] for found in numbers if len(found) == 1 and len(found[0]) == 1]
    if len(set(own)) == len(names):  # as in "0" to "3", or "grade 1" and "grade 2"
        return own
    has_digit = any(len(number) == 1 for found in numbers for number in found)
    if has_digit or any(name[0].isdigit() for name in names) or len(names) > len(DIGITS):
        return []
    return list(DIGITS[: len(names)])
