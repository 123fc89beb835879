"""The templates of what a campaign reports. In HTML, everything that a user wrote is escaped."""

from math import isnan

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from skcrowd import __version__
from skcrowd.campaign.decisions._auditing import rounded_down
from skcrowd.campaign.reports import _charts
from skcrowd.campaign.storage._settings import amount


def counted(n: int, noun: str, plural: str = "") -> str:
    """Write "1 record" or "2,000 records"."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def figure(value: float) -> str:
    """Write a measure with two decimals."""
    return "undefined" if isnan(value) else f"{value:.2f}"


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(amount=amount, counted=counted, figure=figure, rounded_down=rounded_down)
TEMPLATES.globals.update(interval=_charts.interval, version=__version__)
