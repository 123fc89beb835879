"""How a command is declared: its options above it, and its help as its docstring."""

import argparse
import inspect
import math
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
# Adds arguments to a parser, or to one of its groups.
Option: TypeAlias = Callable[[Any], Any]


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


class Command(NamedTuple):
    """A function of the parsed arguments, and first of the campaign if it works on one.

    Its docstring has a summary, a description, and examples as its last paragraph. It imports
    scikit-learn only when it runs, so that the other commands start quickly.
    """

    function: Callable[..., None]
    options: tuple[Option, ...]
    fits: bool  # a campaign's models, which takes a while

    def add_to(self, commands: Commands, *first: Option) -> Parser:
        """Add the command under its function's name, with any options that come `first`."""
        summary, _, rest = (inspect.getdoc(self.function) or "").partition(".\n\n")
        description, _, examples = rest.rpartition("\n\n")
        parser = commands.add_parser(
            self.function.__name__,
            help=summary[:1].lower() + summary[1:],
            description=description,
            epilog=f"examples:\n{examples}",
        )
        parser.set_defaults(run=self.function)
        add_all((*first, *self.options), parser)
        return parser


def command(*options: Option, fits: bool = False) -> Callable[[Callable[..., None]], Command]:
    """Make a function the command of its name."""
    return partial(Command, options=options, fits=fits)


def option(usage: str, help: str, **terms: Any) -> Option:
    """Declare an option as the help shows it, such as "--batch N". Without a value it is a switch.

    The `terms` are those of ``add_argument``.
    """
    flags = [word for word in usage.split() if word.startswith("-")]
    values = usage.split()[len(flags) :]
    if not values:
        terms.setdefault("action", "store_true")
    elif len(values) == 1:
        terms["metavar"] = values[0]
    else:
        terms |= {"metavar": tuple(values), "nargs": len(values)}
    if "default" in terms:
        help += " (default: %(default)s)"
    return lambda parser: parser.add_argument(*flags, help=help, **terms)


def repeated(usage: str, help: str, **terms: Any) -> Option:
    """Declare an option that gathers a list."""
    return option(usage, f"{help}; repeat for each", action="append", **terms)


def positional(name: str, help: str, **terms: Any) -> Option:
    """Declare an argument that is known by its place."""
    return lambda parser: parser.add_argument(name, help=help, **{"metavar": name.upper()} | terms)


def output(help: str, required: bool = True) -> Option:
    """Declare the file to write."""
    return option("-o --output FILE", help, type=Path, required=required)


def either(*options: Option, required: bool = False) -> Option:
    """Allow only one of some options."""
    return lambda parser: add_all(options, parser.add_mutually_exclusive_group(required=required))


def section(title: str, *options: Option, text: str | None = None) -> Option:
    """Show some options under a heading of their own."""
    return lambda parser: add_all(options, parser.add_argument_group(title, text))


def add_all(options: tuple[Option, ...], parser: Any) -> None:
    """Add options to a parser."""
    for add_to in options:
        add_to(parser)


def count(text: str, most: float = math.inf) -> int:
    """Parse a whole number above zero."""
    if not text.isdecimal() or not 1 <= int(text) <= most:
        limit = f" to {most}" if most < math.inf else ""
        raise argparse.ArgumentTypeError(f"expected a whole number from 1{limit}, got {text}")
    return int(text)


def number(text: str, allows: Callable[[float], bool], expected: str) -> float:
    """Parse a number, and say how one is written if it has a comma, a unit or a per cent sign."""
    try:
        value = float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a plain number such as 2000 or 0.95, got {text!r}"
        ) from None
    if not allows(value):
        raise argparse.ArgumentTypeError(f"expected a number {expected}, got {text}")
    return value


positive = partial(number, allows=lambda x: 0 < x < math.inf, expected="above 0")
not_negative = partial(number, allows=lambda x: 0 <= x < math.inf, expected="from 0")
probability = partial(number, allows=lambda x: 0 <= x <= 1, expected="from 0 to 1, as 0.9 for 90%")
