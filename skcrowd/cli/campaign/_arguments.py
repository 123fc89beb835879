"""Add the campaign commands to the parser, and carry them out."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

from skcrowd.campaign import Campaign
from skcrowd.cli._inputs import warnings_as_notes
from skcrowd.cli._parsing import Command, Commands, positional
from skcrowd.cli.campaign import _running, _setting_up

COMMANDS = {
    name: each
    for module in (_setting_up, _running)
    for name, each in vars(module).items()
    if isinstance(each, Command)
}
_CAMPAIGN = positional("campaign", "the campaign's file, such as review.db", type=Path)


def register(commands: Commands) -> None:
    """Add the commands to the parser."""
    for command in COMMANDS.values():
        command.add_to(commands, _CAMPAIGN).set_defaults(run=run, command=command, output=None)


def run(args: Namespace) -> None:
    """Carry out a command, and pass what the library says on as notes."""
    waits = logging.StreamHandler()
    waits.setFormatter(logging.Formatter("skcrowd: note: %(message)s"))
    logging.getLogger("skcrowd").addHandler(waits)
    try:
        with warnings_as_notes():
            campaign = args.campaign if args.command is _setting_up.start else _open(args)
            args.command.function(campaign, args)
    finally:
        logging.getLogger("skcrowd").removeHandler(waits)


def _open(args: Namespace) -> Campaign:
    campaign, output = Campaign(args.campaign), args.output
    if output is not None and output.exists() and output.samefile(campaign.path):
        raise ValueError(f"{output} is the campaign itself; choose another name for the output.")
    if args.command.fits and sys.stderr.isatty():
        print("Learning from the votes so far...", file=sys.stderr)
    return campaign
