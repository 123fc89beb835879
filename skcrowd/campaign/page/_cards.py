"""What a page shows of a record: its text, year, journal and DOI, and no other column."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from skcrowd.campaign.storage._database import Database, decoding, transaction
from skcrowd.io import citation_fields, plain_text

LONGEST_HEADING = 400  # characters of a text that has no title, but is set as one
LONGEST_NAME = 90  # characters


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
