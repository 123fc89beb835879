"""What the commands share: the parser, and the types of their arguments."""

import argparse
import math
import re
import sys
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"


class Parser(argparse.ArgumentParser):
    """A parser that keeps the layout of examples, and reports a mistake in one line."""

    def __init__(self, **kwargs: Any) -> None:
        # Without abbreviations, or an option that a command lacks would be taken for a longer one.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **kwargs)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Parse, taking the likes of ``-1,1`` and ``-1=no`` for values and not for options."""
        joined: list[str] = []
        for word in sys.argv[1:] if args is None else args:
            if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-\d.*[,=]", word):
                joined[-1] += f"={word}"
            else:
                joined.append(word)
        return super().parse_known_args(joined, namespace)

    def error(self, message: str) -> NoReturn:
        """Exit with the message, and a pointer instead of the whole usage."""
        self.exit(2, f"skcrowd: error: {message} (see '{self.prog} --help')\n")


def add_options(parser: argparse._ActionsContainer, options: dict[str, str]) -> None:
    """Add options from their usage and their help, as in ``{"-o --output FILE": "..."}``.

    A value that is called ``FILE`` is read as a path, ``N`` as a count, and any other as text.
    An option can be repeated if ``...`` follows, as in ``"--by COLUMN ..."``.
    """
    for usage, purpose in options.items():
        *flags, value = usage.removesuffix(" ...").split()
        parser.add_argument(
            *flags,
            action="append" if usage.endswith(" ...") else "store",
            type={"FILE": Path, "N": count}.get(value, str),
            metavar=value,
            help=purpose,
        )


def count(text: str) -> int:
    """Parse a whole number above zero."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, got {text}")
    return int(text)


def number(text: str) -> float:
    """Parse a number, and say how one is written if it has a comma, a unit or a per cent sign."""
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a plain number such as 2000 or 0.95, got {text!r}"
        ) from None


def positive(text: str) -> float:
    """Parse a finite number above zero."""
    if not 0 < number(text) < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number above 0, got {text}")
    return float(text)


def probability(text: str) -> float:
    """Parse a number from zero to one."""
    if not 0 <= number(text) <= 1:
        raise argparse.ArgumentTypeError(
            f"expected a number from 0 to 1, as 0.9 for 90%, got {text}"
        )
    return float(text)
