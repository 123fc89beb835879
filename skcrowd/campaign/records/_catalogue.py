"""Find records by their words, their id, their DOI or their PubMed id."""

import re

import numpy as np

from skcrowd._utils import Array
from skcrowd.campaign.answers._parsing import as_text
from skcrowd.campaign.storage._pool import Pool, as_given
from skcrowd.io import bare_doi, bare_pmid, citation_fields, plain_text, without_accents

LONGEST_TITLE = 200  # characters of a text that stands in for one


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
