"""Find the records of a pool that describe one work."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

import pandas as pd

from skcrowd._utils.text import overlap
from skcrowd.io.citations._fields import bare_doi, bare_pmid
from skcrowd.io.citations._records import Likeness, Record, parse_title, reduce_doi, reduce_records

MAX_COMPARED = 20  # earlier works with one key; a large search has hundreds of "Editorial"
RECURRING = 3  # works with one short title, which show that it is the heading of a column
KEY_LETTERS = 30  # at each end of a title, so that a typo leaves one end as it was

SAME_ABSTRACT = 0.8  # the share of words that survives a database's headings and notices
FEWEST_WORDS = 10  # two things without a title may well have the same shorter text
PRINT_DELAY = 1  # years from online to print


def _worth_comparing(a: Record, b: Record) -> bool:
    """Tell quickly whether two records have enough in common for the rules to matter."""
    if _agree(a.pmid, b.pmid) or _agree(a.doi, b.doi):
        return True
    if a.title.is_short and _agree(a.venue.volume, b.venue.volume) is False:
        return False
    if a.venue.is_past_first_page and a.venue.same_start(b.venue):
        return True
    return a.title.may_be_like(b.title)


class Pair:
    """Two records, and what they agree on. None means that one of them does not say."""

    def __init__(self, a: Record, b: Record) -> None:
        self.a = a
        self.b = b
        self.titles = a.title.likeness(b.title)
        self.has_short_title = a.title.is_short or b.title.is_short
        self.same_pmid = _agree(a.pmid, b.pmid)
        self.same_doi = _agree(a.doi, b.doi)
        self.same_authors = a.same_authors(b)
        self.years_apart = abs(a.year - b.year) if a.year and b.year else None
        self.close_years = None if self.years_apart is None else self.years_apart <= PRINT_DELAY
        self.same_journal = a.venue.same_journal(b.venue)
        self.same_volume = _agree(a.venue.volume, b.venue.volume)
        self.same_issue = a.venue.same_issue(b.venue)
        self.same_start = a.venue.same_start(b.venue)
        self.same_article_pages = self._same_article_pages()
        self.same_place = bool(self.same_start and (self.same_volume or self.same_journal))
        self.same_origin = bool(self.same_authors and self.close_years)

    def is_identified(self, by_title_alone: bool) -> bool:
        """Return whether enough agrees for a merge, provided that there is no `conflict`."""
        if self.same_pmid:
            return True
        if self.same_doi:
            return self._doi_is_backed()
        if self.titles == Likeness.SAME:
            return by_title_alone or self._title_is_backed()
        if not self.same_authors:
            return self.titles == Likeness.MISSPELT and self.same_article_pages
        if self.titles == Likeness.MISSPELT and not self.has_short_title:
            same_time = self.same_volume or self.close_years
            return self.same_place or bool(self.same_journal and same_time)
        if self.titles == Likeness.SHORTENED and not self.has_short_title:
            return self.same_place or bool(self.same_journal and self._same_abstract())
        may_be_one_title = self.titles >= Likeness.REWORDED or self._may_be_translated()
        return self.same_article_pages and may_be_one_title

    def conflict(self) -> str:
        """Say what shows that these are two works, if anything does."""
        if _agree(self.a.free_text, self.b.free_text) is False:  # a sign may decide its class
            return "their texts differ"
        if self.same_pmid is not None:
            return "" if self.same_pmid else "their PubMed ids differ"
        if why := self._register_conflict():
            return why
        if self.same_doi is False and not self._may_have_two_dois():
            return "their DOIs differ"
        if self.titles != Likeness.SAME and (why := self.a.title.conflict(self.b.title)):
            return why
        if self.same_article_pages:
            return ""
        if self.same_authors is False:  # letters on one paper share a title, a page and a DOI
            return "their authors differ"
        if self.same_doi and self.titles >= Likeness.MISSPELT and not self.has_short_title:
            return ""
        if why := self._venue_conflict():
            return why
        if self.close_years is False and not (self.same_place and self.same_volume):
            return "their years differ"
        if not self.same_place and self._same_abstract() is False:
            return "their abstracts differ"
        return ""

    def doubt(self) -> str:
        """Say why two records that stay apart may still be one work, if they may."""
        if self.a.is_untitled or self.b.is_untitled:
            return ""
        conflict = self.conflict()
        if self.titles < Likeness.SIMILAR:
            if self.same_authors and (self.same_article_pages or self.same_doi):
                return "they have the same authors and pages or DOI, but their titles differ"
            return ""
        # A column that recurs, and a team's next paper, are plainly other works.
        is_weak_title = self.has_short_title or self.titles < Likeness.MISSPELT
        if is_weak_title and not self.same_doi and self._venue_conflict():
            return ""
        is_backed = self.same_doi or self.same_origin or self.same_place or self._same_abstract()
        if conflict:
            return f"they are alike, but {conflict}" if is_backed else ""
        if is_backed and self.titles == Likeness.SAME:
            return "they are alike, but too little else can be compared"
        if is_backed:
            return "they are alike, but their titles differ"
        return "only their titles can be compared" if self.titles >= Likeness.MISSPELT else ""

    def _doi_is_backed(self) -> bool:
        """Ask for more than a DOI, which a book's chapters and a meeting's abstracts may share."""
        if self.titles >= Likeness.SHORTENED or not self.a.title.words or not self.b.title.words:
            return True
        if self.same_authors and self.same_article_pages:
            return True
        return bool(self.a.abstract) and self.a.abstract == self.b.abstract

    def _may_have_two_dois(self) -> bool:
        """Allow for a mistyped DOI, and for one from an archive or a journal's next publisher."""
        if self.titles < Likeness.SHORTENED:  # abstracts may all cite the pages of their session
            return False
        has_two_registrants = self.a.doi.split()[:2] != self.b.doi.split()[:2]
        is_one_paper = self.same_authors and self.same_place and self.titles == Likeness.SAME
        return self.same_article_pages or bool(has_two_registrants and is_one_paper)

    def _may_be_translated(self) -> bool:
        """Ask for one first author outside a supplement, where abstracts share a range of pages."""
        is_supplement = self.a.venue.pages and self.a.venue.pages.series
        has_one_lead = self.a.names[0] == self.b.names[0]
        return has_one_lead and not is_supplement and self._same_abstract() is not False

    def _title_is_backed(self) -> bool:
        if self.a.is_untitled and len(self.a.title.words) >= FEWEST_WORDS:
            return True
        if self._same_abstract() or _agree(self.a.registration, self.b.registration):
            return True
        if not self.has_short_title:
            same_issue = self.same_journal and self.same_volume and self.same_issue
            return self.same_origin or self.same_place or bool(same_issue)
        if self.same_place:  # every journal has an editorial on page 1
            return bool(self.same_authors or (self.same_journal and self.same_volume))
        if self.a.venue.volume or self.b.venue.volume:
            return bool(self.same_origin and self.same_volume and self.same_issue)
        return self.same_origin

    def _register_conflict(self) -> str:
        """Keep apart a sponsor's trials, which share their wording, and a trial from its paper."""
        if _agree(self.a.registration, self.b.registration) is False:
            return "their registration numbers differ"
        for entry, paper in ((self.a, self.b), (self.b, self.a)):
            if entry.registration and not entry.is_published and paper.is_published:
                return "one is an entry in a register"
        return ""

    def _venue_conflict(self) -> str:
        """Name a difference in where the two were published that no database's habits explain."""
        # Databases name a journal and number its issues in many ways, so these yield to the page.
        is_located = self.same_place and not self.has_short_title and not self.years_apart
        has_one_journal = (self.same_volume and self.same_start) or self._same_range_and_year()
        if self.same_journal is False and not has_one_journal:
            return "their journals differ"
        if self.same_volume is False and not (is_located and self._same_range_and_year()):
            return "their volumes differ"
        if self.same_issue is False and not (is_located and self.a.venue.is_past_first_page):
            return "their issues differ"
        a, b = self.a.venue.pages, self.b.venue.pages
        has_wrong_page = a and b and a.overlaps(b) and not self.has_short_title
        if self.same_start is False and not has_wrong_page:
            return "their pages differ"
        # Without volumes, only the year tells a meeting or a review from the next one.
        has_volume = self.a.venue.volume or self.b.venue.volume
        if self.same_journal and self.years_apart and not has_volume:
            return "their years differ"
        return ""

    def _same_article_pages(self) -> bool:
        """Return whether the two fill the same pages of a volume, which only one work can."""
        a, b = self.a.venue.pages, self.b.venue.pages
        if a is None or b is None or False in (self.same_issue, self.same_volume):
            return False
        return a.are_one_article(b) and bool(self.same_volume or self.same_journal)

    def _same_range_and_year(self) -> bool:
        pages = self.a.venue.pages
        if pages is None or pages != self.b.venue.pages or self.years_apart != 0:
            return False
        return pages.is_article_number or 1 < pages.first < pages.last

    def _same_abstract(self) -> bool | None:
        if not self.a.abstract or not self.b.abstract:
            return None
        return overlap(self.a.abstract, self.b.abstract) >= SAME_ABSTRACT


def _agree(a: str, b: str) -> bool | None:
    return a == b if a and b else None


def find_duplicates(
    items: pd.DataFrame, settled: Mapping[int, int] | None = None, by_title_alone: bool = False
) -> tuple[list[int], list[tuple[int, int, str]]]:
    """Return the first row of the work that each row describes, and the pairs that are in doubt.

    A record joins an earlier work if something identifies it and nothing contradicts that, unless
    its first row is `settled`. A pair in doubt is a row, an earlier one, and the reason.
    """
    settled = settled or {}
    works: dict[int, list[Record]] = defaultdict(list)  # the records of each, by its first row
    index: dict[Hashable, list[int]] = defaultdict(list)  # the works with each key
    firsts = []
    doubts = []
    for row, record in enumerate(reduce_records(items)):
        keys = _keys(record)
        first = settled.get(row, row)
        if first == row:
            sharing = dict.fromkeys(work for key in keys for work in index[key])
            candidates = {
                work: [Pair(record, other) for other in works[work]]
                for work in sharing
                if any(_worth_comparing(record, other) for other in works[work])
            }
            if row not in settled:
                first = _matching_work(candidates, by_title_alone, default=row)
            doubt = _closest_doubt(record, candidates) if first == row else None
            if doubt:
                doubts.append((row, *doubt))
        firsts.append(first)
        if len(works[first]) < MAX_COMPARED:
            works[first].append(record)
        for key in keys:
            if len(index[key]) < MAX_COMPARED and first not in index[key]:
                index[key].append(first)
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
