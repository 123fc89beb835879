"""The ``skcrowd`` command. It parses arguments and prints; the library does the work."""

import gc
import sys
from collections.abc import Sequence

from skcrowd import __version__
from skcrowd.cli._analysis import aggregate, evaluate, grades, shares
from skcrowd.cli._parsing import Parser
from skcrowd.cli._simulate import simulate
from skcrowd.cli._terminal import escaped_output
from skcrowd.cli._vote import vote
from skcrowd.cli.campaign._arguments import register
from skcrowd.cli.train._command import train as train_command  # `train` is the package

__all__ = ["main"]

_WHERE_TO_START = """\
where to start:
  skcrowd simulate            to see what it does; this needs no file
  skcrowd aggregate --help    if you have a table of votes, and want labels
  skcrowd vote --help         if you have texts and a language model
  skcrowd start --help        if you lead a review, or want people to label items

The commands from 'start' on work on a campaign: one file, such as review.db,
that holds the items, the budget and every vote. Each command has a --help."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status.

    Parameters
    ----------
    argv : sequence of str, optional
        By default the arguments of the process.

    Returns
    -------
    int
        0 on success, 1 for input that cannot be used, 130 if interrupted. Arguments that cannot be
        parsed exit with 2.

    Examples
    --------
    >>> from skcrowd.cli import main
    >>> main([])
    usage: skcrowd ...
    0
    """
    # By default, the collector walks through all of a large pool's records again and again.
    gc.set_threshold(10_000)
    parser = Parser(
        prog="skcrowd",
        description="Classify with people and machines together.",
        epilog=_WHERE_TO_START,
    )
    parser.add_argument("--version", action="version", version=f"skcrowd {__version__}")
    parser.set_defaults(run=None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in (simulate, aggregate, shares, evaluate, grades, train_command, vote):
        command.add_to(commands)
    register(commands)
    with escaped_output():
        args = parser.parse_args(argv)
        if args.run is None:
            parser.print_help()
            return 0
        try:
            args.run(args)
        except (ImportError, OSError, ValueError) as error:
            print("skcrowd: error:", *str(error).split(), file=sys.stderr)
            return 1
        except MemoryError:
            print("skcrowd: error: out of memory; use a smaller file or model.", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
    return 0
