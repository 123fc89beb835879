"""What every campaign command does before and after its own work."""

import logging
import sys
from argparse import Namespace
from pkgutil import resolve_name

from skcrowd.campaign import Campaign
from skcrowd.cli._formats import warnings_as_notes


def run(args: Namespace) -> None:
    """Carry out a command, and pass what the library says on as notes."""
    waits = logging.StreamHandler()
    waits.setFormatter(logging.Formatter("skcrowd: note: %(message)s"))
    logging.getLogger("skcrowd").addHandler(waits)
    try:
        with warnings_as_notes():
            resolve_name(args.action)(args)
    finally:
        logging.getLogger("skcrowd").removeHandler(waits)


def open_campaign(args: Namespace) -> Campaign:
    """Open the campaign, and make sure that it is not also the output."""
    campaign, output = Campaign(args.campaign), getattr(args, "output", None)
    if output is not None and output.exists() and output.samefile(campaign.path):
        raise ValueError(f"{output} is the campaign itself; choose another name for the output.")
    return campaign


def announce() -> None:
    """Say that the models are being fitted, which takes a while."""
    if sys.stderr.isatty():
        print("Learning from the votes so far...", file=sys.stderr)
