"""The arguments of every command that reads votes or items."""

import sys
import warnings
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from os.path import isfile
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd._utils.text import ENCODER
from skcrowd.cli._parsing import add_options
from skcrowd.io import READERS, check_file_options, file_options, read_items, read_votes

_COLUMNS = {
    "item": "the column of item ids (default: 'item', or a platform's task id)",
    "predicate": "the column that says which question a vote answers (default: 'predicate')",
    "worker": "the column that says who voted (default: 'worker')",
    "label": "the column of votes (default: 'label')",
    "gold": "the column of trusted labels (default: 'gold')",
    "score": "a column with the voter's own probability of yes, such as a model's",
    "reason": "the column that says why an item is excluded (default: 'reason')",
}
_VOTE_OPTIONS = {
    "--answer NAME[=NEW] ...": "read only this question, and call it NEW; repeat for each. For a "
    "question with tick boxes, NAME.CHOICE reads one box as a yes/no question, and 'NAME.*' reads "
    "each box",
    **{f"--{role}-column COLUMN": meaning for role, meaning in _COLUMNS.items()},
    "--voter COLUMN ...": "a column that holds one worker's votes, if each has their own; "
    "repeat for each",
    "--votes-on COLUMN ...": "a column that holds the votes on one item, if each worker has a row, "
    "as in a form; repeat for each, or write * for the item's id, as in 'Relevant? [*]'",
}
_TEXT_OPTIONS = {
    "--id COLUMN": "the column of ids (default: one such as 'id', or else the row number)",
    "--text COLUMN ...": "the column of texts; repeat to join several "
    "(default: 'text', or the title and the abstract)",
}
_FILE_OPTIONS = {
    "--encoding ENCODING": "the encoding of the text files, such as cp1252 (default: %(default)s)",
    "--sheet NAME": "the worksheet to read, if an .xlsx file has several tables",
}
# The arguments that may name a file to read.
_INPUTS = ("votes", "items", "gold", "check", "predictions", "baseline", "known")


def add_file_options(parser: ArgumentParser) -> None:
    """Add ``--encoding`` and ``--sheet``, unless the parser has them."""
    if parser.get_default("encoding") is None:
        add_options(parser, _FILE_OPTIONS)
        parser.set_defaults(encoding="utf-8")


def input_files(args: Namespace) -> list[Path]:
    """List the files that a command is to read."""
    given = [getattr(args, name, None) for name in _INPUTS]
    listed = [each for some in given for each in (some if isinstance(some, list) else [some])]
    return [Path(each) for each in listed if isinstance(each, Path | str) and isfile(each)]


def options_for(paths: list[Path], args: Namespace) -> dict[str, Any]:
    """Return ``--sheet`` and ``--encoding`` for these files; refuse one that no input uses."""
    check_file_options(list(dict.fromkeys([*paths, *input_files(args)])), args.sheet, args.encoding)
    return file_options(paths, args.sheet, args.encoding)


def add_embeddings_option(parser: ArgumentParser) -> None:
    """Add ``--embeddings``."""
    parser.add_argument(
        "--embeddings",
        nargs="?",
        const=ENCODER,
        metavar="MODEL",
        help="learn from sentence embeddings as well as from words. MODEL is an encoder's name "
        f"or folder; without it, {ENCODER} is downloaded",
    )


def add_vote_options(parser: ArgumentParser) -> None:
    """Add the files of votes, as the next positional argument, and how to read them."""
    parser.add_argument("votes", nargs="+", type=Path, metavar="FILE", help="the files of votes")
    group = parser.add_argument_group(
        "reading the votes",
        "A platform's export needs none of the column options but --item-column.",
    )
    add = group.add_argument
    add(
        "--format",
        choices=READERS,
        default="table",
        metavar="FORMAT",
        help="one of %(choices)s (default: table, which is a CSV, TSV or .xlsx file; a "
        "platform's export is recognised)",
    )
    add_options(group, _VOTE_OPTIONS)
    add(
        "--map",
        action="append",
        type=_meaning,
        metavar="LABEL=NEW",
        help="read LABEL as NEW, as in Ja=yes, or as no vote, as in Unsure=. Once you map one "
        "label, map every label in the file",
    )
    add(
        "--reason",
        action="append",
        type=_meaning,
        dest="reasons",
        metavar="TEXT=PREDICATE",
        help="read the reason TEXT as a no to that question, as in 'wrong design=trial', or as "
        "no reason, as in other=. Once you map one reason, map every reason in the file",
    )
    add(
        "--worker-per-file",
        action=BooleanOptionalAction,
        help="take each file for one worker's votes (default: yes, if there are several files "
        "and they name no workers)",
    )
    add_file_options(parser)


def votes_from(args: Namespace) -> pd.DataFrame:
    """Read the long table, and say on standard error what was left out or assumed."""
    options = {role: getattr(args, f"{role}_column") for role in _COLUMNS}
    options["voters"] = args.voter
    options["votes_on"] = args.votes_on
    options |= options_for(args.votes, args)
    answers = [
        name.rpartition("=")[::2] if "=" in name else (name, "") for name in args.answer or ()
    ]
    with warnings_as_notes():
        table = read_votes(
            args.votes,
            format=args.format,
            answers=_mapping("--answer", answers),
            labels=_mapping("--map", args.map),
            reasons=_mapping("--reason", args.reasons),
            worker_per_file=args.worker_per_file,
            **{name: value for name, value in options.items() if value is not None},
        )
    if dropped := table.attrs["dropped"]:
        note("Left out: " + ", ".join(f"{n} {reason}" for reason, n in dropped.items()) + ".")
    return table


def add_item_options(parser: ArgumentParser, *, optional: bool = False) -> None:
    """Add files of items as the next argument, or one as ``--items``, and how to read them."""
    parser.add_argument(
        "--items" if optional else "items",
        nargs=None if optional else "+",
        type=Path,
        metavar="ITEMS",
        help="the items and their texts: a CSV, TSV, .xlsx, RIS or BibTeX file, or an export of "
        "PubMed or Web of Science",
    )
    add_text_options(parser)


def add_text_options(parser: ArgumentParser) -> None:
    """Add how to read a file of items."""
    add_options(parser.add_argument_group("reading the items"), _TEXT_OPTIONS)
    add_file_options(parser)


def items_from(path: Path, args: Namespace, duplicates: bool = False) -> pd.DataFrame:
    """Read a pool, and report missing abstracts on standard error."""
    options = options_for([path], args)
    with warnings_as_notes():
        items = read_items(path, id=args.id, text=args.text, duplicates=duplicates, **options)
    if not args.text and ("title" in items or "abstract" in items):
        lacking = [name for name in ("title", "abstract") if name not in items]
        note(
            f"The text of {path.name} is taken from {preview(items.attrs['text_columns'])}."
            + "".join(f" Found no {name}s; --text names other columns." for name in lacking)
        )
    if n_missing := items.attrs["missing_abstracts"]:
        what = "abstract" if "abstract" in items else "text"
        note(f"No {what} in {n_missing} of {len(items)} items of {path.name}.")
    return items


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Print each different warning as a note."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        note(message)


def note(message: str) -> None:
    """Tell the user something that is not the command's result."""
    print("skcrowd: note:", message, file=sys.stderr)


def _mapping(flag: str, pairs: list[tuple[str, Any]] | None) -> dict[str, Any] | None:
    mapping: dict[str, Any] = {}
    for old, new in pairs or ():
        if mapping.setdefault(old, new) != new:
            raise ValueError(f"{flag} gives {old!r} two meanings; keep one.")
    return mapping or None


def _meaning(text: str) -> tuple[str, str | None]:
    old, equals, new = text.rpartition("=")
    if not equals or not old.strip():
        raise ArgumentTypeError(f"expected LABEL=NEW or TEXT=PREDICATE, as in Ja=yes; got {text!r}")
    return old.strip(), new.strip() or None
