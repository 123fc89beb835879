"""The ``skcrowd`` command. It parses arguments and prints; the library does the work."""

import sys
from collections.abc import Sequence

from skcrowd import __version__
from skcrowd.cli import _aggregate, _campaign, _simulate, _train
from skcrowd.cli._parsing import Parser

__all__ = ["main"]

# Each module adds its commands in register(commands), and sets `run` to the function for each.
_FAMILIES = (_simulate, _campaign, _aggregate, _train)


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
    parser = Parser(
        prog="skcrowd",
        description="Classify with people and machines together.",
        epilog="Start with 'skcrowd simulate'. Every command explains itself with --help.",
    )
    parser.add_argument("--version", action="version", version=f"skcrowd {__version__}")
    parser.set_defaults(run=lambda args: parser.print_help())
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for family in _FAMILIES:
        family.register(commands)
    args = parser.parse_args(argv)
    try:
        args.run(args)
    except (ImportError, OSError, ValueError) as error:
        print("skcrowd: error:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
