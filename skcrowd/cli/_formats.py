"""The arguments of every command that reads votes or items."""

import sys
import warnings
from argparse import ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from os.path import isfile
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd._utils.text import ENCODER
from skcrowd.cli._parsing import option, positional, repeated, section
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
_FORMATS = "one of %(choices)s. A table is a CSV, TSV or .xlsx file; an export is recognised"
_ITEMS = (
    "the items and their texts: a CSV, TSV, .xlsx, RIS or BibTeX file, or an export of PubMed or "
    "Web of Science"
)
# The arguments that may name a file to read.
_INPUTS = ("votes", "items", "gold", "check", "predictions", "baseline", "known")


def _meaning(text: str) -> tuple[str, str | None]:
    old, equals, new = text.rpartition("=")
    if not equals or not old.strip():
        raise ArgumentTypeError(f"expected LABEL=NEW or TEXT=PREDICATE, as in Ja=yes; got {text!r}")
    return old.strip(), new.strip() or None


FILE_OPTIONS = (
    option("--encoding ENCODING", "the text files' encoding, such as cp1252", default="utf-8"),
    option("--sheet NAME", "the worksheet to read, if an .xlsx file has several tables"),
)
EMBEDDINGS = option(
    "--embeddings MODEL",
    "learn from sentence embeddings as well as from words. MODEL is an encoder's name or folder; "
    f"without it, {ENCODER} is downloaded",
    nargs="?",
    const=ENCODER,
)
VOTE_OPTIONS = (
    positional("votes", "the files of votes", nargs="+", type=Path, metavar="FILE"),
    section(
        "reading the votes",
        option("--format FORMAT", _FORMATS, choices=READERS, default="table"),
        repeated(
            "--answer NAME[=NEW]",
            "read only this question, and call it NEW. For a question with tick boxes, NAME.CHOICE "
            "reads one box as a yes/no question, and 'NAME.*' reads each box",
        ),
        *(option(f"--{role}-column COLUMN", meaning) for role, meaning in _COLUMNS.items()),
        repeated("--voter COLUMN", "a column that holds one worker's votes, if each has their own"),
        repeated(
            "--votes-on COLUMN",
            "a column that holds the votes on one item, if each worker has a row, as in a form. A "
            "* stands for the item's id, as in 'Relevant? [*]'",
        ),
        repeated(
            "--map LABEL=NEW",
            "read LABEL as NEW, as in Ja=yes, or as no vote, as in Unsure=. Once you map one "
            "label, map every label in the file",
            type=_meaning,
        ),
        repeated(
            "--reason TEXT=PREDICATE",
            "read the reason TEXT as a no to that question, as in 'wrong design=trial', or as "
            "no reason, as in other=. Once you map one reason, map every reason in the file",
            type=_meaning,
            dest="reasons",
        ),
        option(
            "--worker-per-file",
            "take each file for one worker's votes (default: yes, if there are several files and "
            "they name no workers)",
            action=BooleanOptionalAction,
        ),
        text="A platform's export needs none of the column options but --item-column.",
    ),
)
TEXT_OPTIONS = section(
    "reading the items",
    option("--id COLUMN", "the column of ids (default: one such as 'id', or else the row number)"),
    repeated("--text COLUMN", "a column of texts (default: 'text', or the title and the abstract)"),
)
ITEM_OPTIONS = (positional("items", _ITEMS, nargs="+", type=Path), TEXT_OPTIONS)
# Of a command that reads votes, and may be told of the items too.
TABLE_OPTIONS = (
    *VOTE_OPTIONS,
    option("--items ITEMS", _ITEMS, type=Path),
    TEXT_OPTIONS,
    *FILE_OPTIONS,
)


def input_files(args: Namespace) -> list[Path]:
    """List the files that a command is to read."""
    given = [getattr(args, name, None) for name in _INPUTS]
    listed = [each for some in given for each in (some if isinstance(some, list) else [some])]
    return [Path(each) for each in listed if isinstance(each, Path | str) and isfile(each)]


def options_for(paths: list[Path], args: Namespace) -> dict[str, Any]:
    """Return ``--sheet`` and ``--encoding`` for these files; refuse one that no input uses."""
    check_file_options(list(dict.fromkeys([*paths, *input_files(args)])), args.sheet, args.encoding)
    return file_options(paths, args.sheet, args.encoding)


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
