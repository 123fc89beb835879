"""Find the records of a pool that describe one work."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

import pandas as pd

from skcrowd.io.citations._fields import bare_doi, bare_pmid
from skcrowd.io.citations._matching import Pair, worth_comparing
from skcrowd.io.citations._records import Record, reduce_doi, reduce_records
from skcrowd.io.citations._titles import parse_title

MAX_COMPARED = 20  # earlier works with one key; a large search has hundreds of "Editorial"
RECURRING = 3  # works with one short title, which show that it is the heading of a column
KEY_LETTERS = 30  # at each end of a title, so that a typo leaves one end as it was


def find_duplicates(
    items: pd.DataFrame, settled: Mapping[int, int] | None = None, by_title_alone: bool = False
) -> tuple[list[int], list[tuple[int, int, str]]]:
    """Return the first row of the work that each row describes, and the pairs that are in doubt.

    A record joins an earlier work if something identifies it and nothing contradicts that, unless
    its first row is `settled`. A pair in doubt is a row, an earlier one, and the reason.
    """
    settled = settled or {}
    works = _Works()
    firsts = []
    doubts = []
    for row, record in enumerate(reduce_records(items)):
        keys = _keys(record)
        first = settled.get(row, row)
        if first == row:
            candidates = works.compare(record, keys)
            if row not in settled:
                first = _matching_work(candidates, by_title_alone, default=row)
            doubt = _closest_doubt(record, candidates) if first == row else None
            if doubt:
                doubts.append((row, *doubt))
        firsts.append(first)
        works.add(first, record, keys)
    return firsts, doubts


def find_records(items: pd.DataFrame, names: Iterable[str]) -> list[list[int]]:
    """Return the rows that have each name as their id, DOI, PubMed id or title.

    A DOI or a PubMed id may be bare, labelled as in ``PMID: 123``, or a link.
    """
    rows: dict[Hashable, list[int]] = defaultdict(list)
    for row, (item, record) in enumerate(zip(items["item"], reduce_records(items), strict=True)):
        rows["id", str(item)].append(row)
        rows["doi", record.doi].append(row)
        rows["pmid", record.pmid].append(row)
        rows["title", record.title.letters + record.title.signs].append(row)

    def named(name: str) -> list[int]:
        title = parse_title(name)
        doi = reduce_doi(bare_doi(name))
        # A bare number may be one record's id and another's PubMed id, and then it names both.
        keys = [("id", name), ("pmid", bare_pmid(name.strip())), ("doi", doi)]
        found = {row for kind, key in keys if key for row in rows[kind, key]}
        if not found and title.letters:
            return rows["title", title.letters + title.signs]
        return sorted(found)

    return [named(name) for name in names]


class _Works:
    """The works so far, each under its first row, indexed so that few need comparing."""

    def __init__(self) -> None:
        self._records: dict[int, list[Record]] = defaultdict(list)
        self._by_key: dict[Hashable, list[int]] = defaultdict(list)

    def add(self, first: int, record: Record, keys: list[Hashable]) -> None:
        if len(self._records[first]) < MAX_COMPARED:
            self._records[first].append(record)
        for key in keys:
            firsts = self._by_key[key]
            if len(firsts) < MAX_COMPARED and first not in firsts:
                firsts.append(first)

    def compare(self, record: Record, keys: list[Hashable]) -> dict[int, list[Pair]]:
        """Pair a record with those of each work that it resembles, the likeliest work first."""
        firsts = [first for key in keys for first in self._by_key.get(key, ())]
        candidates = {}
        for first in dict.fromkeys(firsts):
            others = self._records[first]
            if any(worth_comparing(record, other) for other in others):
                candidates[first] = [Pair(record, other) for other in others]
        return candidates


def _keys(record: Record) -> list[Hashable]:
    """Return what a record may share with its duplicates, the most telling first."""
    title, venue = record.title.letters, record.venue
    page = venue.pages.first if venue.pages else None
    author = record.names[0] if record.names else None
    keys: list[tuple[Hashable, ...]] = [
        ("pmid", record.pmid),
        ("doi", record.doi),
        ("registration", record.registration),
        ("title and doi", title, record.doi),
        ("title and page", title, venue.volume, page),
        ("title and issue", title, venue.volume, venue.issues),
        ("title and author", title, author, record.year),
        ("title", title),
    ]
    if not record.is_untitled:
        keys += [
            ("page", venue.volume, page, record.year),
            ("page and author", page, author),
            ("start", title[:KEY_LETTERS]),
            ("end", title[-KEY_LETTERS:]),
            ("author and year", author, record.year),
            ("author and last word", author, "".join(record.title.words[-1:])),
        ]
    return [key for key in keys if all(key)]


def _matching_work(candidates: dict[int, list[Pair]], by_title_alone: bool, default: int) -> int:
    """Return the first work with a record that identifies the new one, and none that conflicts."""
    for first, pairs in candidates.items():
        is_identified = any(pair.is_identified(by_title_alone) for pair in pairs)
        if is_identified and not any(pair.conflict() for pair in pairs):
            return first
    return default


def _closest_doubt(record: Record, candidates: dict[int, list[Pair]]) -> tuple[int, str] | None:
    """Return one work and reason at most, which keeps the list short enough to review."""
    if record.title.is_short and len(candidates) >= RECURRING:
        return None
    for first, pairs in candidates.items():
        # A record that conflicts explains best why the work was not joined.
        for pair in sorted(pairs, key=lambda pair: not pair.conflict()):
            if why := pair.doubt():
                return first, why
    return None
