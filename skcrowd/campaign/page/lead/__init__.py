"""The lead's pages, on which she runs the whole review."""

from skcrowd.campaign.page.lead import _records, _review
from skcrowd.campaign.page.lead._frame import pages
