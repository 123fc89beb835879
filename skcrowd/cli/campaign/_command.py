"""How a campaign command is declared: its options above it, and its help as its docstring."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

# Adds arguments to a parser, or to one of its groups.
Option: TypeAlias = Callable[[Any], Any]


class Command(NamedTuple):
    """A function of the campaign and the arguments.

    Its docstring has a summary, one paragraph of description, and examples.
    """

    function: Callable[..., None]
    options: tuple[Option, ...]
    fits: bool  # the models, which takes a while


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


def either(*options: Option) -> Option:
    """Allow only one of some options."""
    return lambda parser: add_all(options, parser.add_mutually_exclusive_group())


def add_all(options: tuple[Option, ...], parser: Any) -> None:
    """Add options to a parser."""
    for add_to in options:
        add_to(parser)
