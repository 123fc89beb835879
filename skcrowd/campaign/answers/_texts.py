"""Check a join by id against the texts, since two systems may number their items differently."""

import html

import numpy as np
import pandas as pd

from skcrowd._text import overlap, words
from skcrowd._utils import Array
from skcrowd.campaign.answers._cells import column, refuse
from skcrowd.campaign.storage._database import Database, read_texts

# An export may show an item's text cut short or with more around it, but this share of the words
# of the shorter of the two is then in the other.
SHARED_WORDS = 0.5


def _gist(text: str) -> tuple[str, ...]:
    """Reduce a text to what survives a trip through a platform or a spreadsheet."""
    return tuple(words(html.unescape(text.replace("<br>", " "))))


def check_texts(db: Database, table: pd.DataFrame, ids: Array, rows: Array, asked: Array) -> None:
    """Refuse answers whose text is another item's or, unless a request vouches for it, nobody's."""
    if "text" not in table:
        return
    shown, own = column(table, "text").tolist(), read_texts(db, rows)
    differ = [
        (i, found)
        for i, texts in enumerate(zip(shown, own, strict=True))
        if texts[0] != texts[1]
        and (found := _gist(texts[0]))
        and (expected := _gist(texts[1]))
        and found != expected[: len(found)]
    ]
    if not differ:
        return
    repeats = db.execute("SELECT item, text FROM duplicates")
    variants = {(row, _gist(text)) for row, text in repeats}
    owners = {_gist(text): row for row, text in db.execute("SELECT item, text FROM items")}
    whose = {}
    for i, found in differ:
        if (rows[i], found) in variants:
            continue
        if found in owners:
            whose[i] = f"that of the item {ids[[owners[found]]].tolist()[0]!r}"
        elif not asked[i] and overlap(shown[i], own[i]) < SHARED_WORDS:
            whose[i] = f"not its own, {own[i][:60]!r}"
    refuse(
        table,
        np.isin(np.arange(len(table)), list(whose)),
        lambda i: (
            f"has the item {ids[[rows[i]]].tolist()[0]!r}, but its text {shown[i][:60]!r} is "
            f"{whose[i]}. Name the column that holds the pool's ids with --item-column or, if the "
            "ids are right, give --ignore-text (in Python, drop the column 'text')."
        ),
    )
