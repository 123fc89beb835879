"""The lead's pages, on which she runs the whole review."""

from skcrowd.campaign.page.lead import _audit, _downloads, _people, _records, _review, _sources
from skcrowd.campaign.page.lead._frame import pages
