"""What the commands read: votes, items and files of labels, with their options and checks."""

import sys
import warnings
from argparse import ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os.path import isfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import MAX_CLASSES, Array, preview
from skcrowd._utils.text import ENCODER
from skcrowd.cli._parsing import option, positional, repeated, section
from skcrowd.io import (
    READERS,
    TABLE_SUFFIXES,
    Sheet,
    Source,
    check_file_options,
    check_suffix,
    combined_choices,
    file_options,
    read_items,
    read_table,
    read_votes,
    where,
)
from skcrowd.votes import MISSING, Votes, answer_codes, fold, labels_from_scores, no_and_yes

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


FEW_CLASSES = 20  # with more labels than this, and hardly any repeated, a question is free text
RESPELL = "Correct it, or say what each label means with --map LABEL=NEW"


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Insist on tables that are none of the other files."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        check_suffix(path, *TABLE_SUFFIXES)
        if path.resolve() in taken:
            raise ValueError(
                f"Writing {path} would overwrite another file of this command; choose another name."
            )
        taken.add(path.resolve())


def read_long_table(args: Namespace, outputs: Iterable[Path | None]) -> pd.DataFrame:
    """Check a command's options, and read its votes. A lone question's `predicate` is blank."""
    if (args.id or args.text) and not args.items:
        raise ValueError("--id and --text describe --items; for the votes, use --item-column.")
    if args.reasons or args.reason_column:
        note("Reasons change no label or figure here; only 'skcrowd tell' learns from them.")
    check_outputs(outputs, input_files(args))
    table = votes_from(args)
    if args.score_column:
        table = _with_labels(table)
    if table["label"].isna().all():
        raise ValueError(
            "There are no votes: every label is blank or left out. If the votes are in another "
            "column, name it with --label-column."
        )
    table = table.assign(predicate=table.get("predicate", ""))
    named = table[["item", "predicate", "worker", "label"]].dropna(subset=["worker", "label"])
    if n_replaced := named.duplicated(["item", "predicate", "worker"]).sum():
        note(
            f"{n_replaced} votes gave way to the same worker's later vote on the same item. "
            "If they answer different questions, use --predicate-column."
        )
    return table


def by_question(table: pd.DataFrame, pool: pd.Series | None, args: Namespace) -> dict[str, Votes]:
    """Return the votes and gold labels of each question that can be used, with its own classes.

    Without a `pool`, a question has the items that it has votes or gold labels on.
    """
    gold = table.assign(label=table["gold"])
    if args.gold:
        gold = pd.concat([gold, read_labels(args.gold, ("gold", "label"), table, args)])
    problem = "is not in the pool. Use the same ids in every file, and list them with --items"
    refuse(gold, ~gold["item"].isin(table["item"] if pool is None else pool), "item", problem)
    gold = gold.dropna(subset="label")

    questions = {}
    for name, rows in table.groupby("predicate"):
        if problem := _unusable(rows, is_mapped=bool(args.map)):
            note(titled(name, f"left out, as {problem}."))
            continue
        trusted = _spelled_as_votes(gold[gold["predicate"] == name], rows["label"])
        items = pool
        if items is None:
            listed = rows.sort_values("line", kind="stable") if "time" in rows else rows
            items = pd.concat([listed["item"], trusted["item"]]).unique()
        with warnings_as_notes():
            questions[name] = Votes.from_long(
                rows.drop(columns="predicate"),
                items=items,
                gold=trusted[["item", "label"]],
                score="score" if args.score_column else None,
            )
    if not questions:
        raise ValueError(
            "No question has votes that can be used, for the reasons above. Name the column of "
            "votes with --label-column, or the question with --answer."
        )
    return questions


def titled(question: str, message: str) -> str:
    """Put the name of a question, if it has one, before a message."""
    return f"{question}: {message}" if question else message


def _with_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Let a score speak where the label is blank."""
    scores, labels = table["score"].to_numpy(), table["label"]
    if labels.isna().all() and table["gold"].isna().all():
        return table.assign(label=table["score"].dropna().ge(0.5).map({True: "yes", False: "no"}))
    both = labels_from_scores(
        pd.concat([labels, table["gold"]]), np.append(scores, np.full(len(table), np.nan))
    )
    return table.assign(label=both[: len(table)])


def _unusable(rows: pd.DataFrame, is_mapped: bool) -> str:
    """Return why a question's labels cannot be classes, or else a blank."""
    labels = rows["label"].dropna().unique()
    n_classes = len(labels)
    if n_classes > FEW_CLASSES and not is_mapped:
        n_choices = len(combined_choices(labels))
        if 0 < n_choices < n_classes:
            return f"its {n_classes} different labels are combinations of {n_choices} choices"
    if n_classes > MAX_CLASSES:
        return f"it has {n_classes} different labels and the limit is {MAX_CLASSES}"
    if n_classes > max(FEW_CLASSES, rows["label"].count() / 2):
        return f"its {n_classes} different labels look like free text"
    return "" if n_classes else "it has no votes"


def read_labels(
    path: Path, headings: tuple[str, ...], votes: pd.DataFrame, args: Namespace
) -> pd.DataFrame:
    """Read a label for each item and question, from the first of these columns that exists."""
    ids = [name for name in (args.item_column, "item", "id") if name]
    # --sheet is meant for the votes or the items, if either is a workbook.
    is_taken = file_options(filter(None, [*args.votes, args.items]), args.sheet, "utf-8")["sheet"]
    options = file_options([path], None if is_taken else args.sheet, args.encoding)
    header = Source(path, **options).header([*ids, *headings])
    if not header:
        raise ValueError(f"{path} is empty; expected the columns item and {headings[-1]}.")
    sheet = Sheet(path, pd.DataFrame(columns=header))  # without rows, to choose the columns
    with warnings_as_notes():
        table = read_table(
            path,
            item=sheet.find(*ids),
            predicate=sheet.find(args.predicate_column or "predicate", "predicate"),
            label=str(sheet.column(*headings).name),
            labels=dict(args.map) if args.map else None,
            **options,
        ).dropna(subset="label")
    if table.empty:
        raise ValueError(f"{path} has no labels: each is blank or left out.")
    questions = votes["predicate"].unique()
    if "predicate" not in table and len(questions) > 1:
        raise ValueError(
            f"The votes answer several questions, {preview(questions)}. Add a column 'predicate' "
            f"to {path} that says which each row is for, or choose one question with --answer."
        )
    if "predicate" not in table:
        return table.assign(predicate=questions[0])
    table["predicate"] = spelled_as(table["predicate"], questions)
    problem = "has no votes; spell it as the votes do, or delete the row"
    refuse(table, ~table["predicate"].isin(questions), "predicate", problem)
    return table


def _spelled_as_votes(gold: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Spell the gold labels of one question as its votes' `labels`."""
    voted = with_opposite(labels.dropna().unique())
    gold = gold.assign(label=spelled_as(gold["label"], voted))
    is_new = ~gold["label"].isin(voted)
    # Voters may all have missed a class, but not beside yes and no, and not every class.
    if labels.nunique() > 1 and (is_new.all() or set(answer_codes(voted)) == {0, 1}):
        refuse(gold, is_new, "label", f"is none of the votes' {preview(voted)}. {RESPELL}")
    if is_new.any():
        note(
            f"Only gold labels say {preview(gold['label'][is_new].unique())}; it counts as a class."
        )
    return gold


def with_opposite(labels: Any) -> Array:
    """Return labels and, if they are one word for no or for yes, the other word of that pair."""
    labels = np.asarray(labels, dtype=object)
    if len(labels) == 1 and answer_codes(labels)[0] != MISSING:
        return np.array(no_and_yes(labels[0]), dtype=object)
    return labels


def spelled_as(names: pd.Series, known: Any) -> pd.Series:
    """Spell names as the known ones, whatever their case, and their words for yes and no."""
    known, found = with_opposite(known), np.asarray(names.unique(), dtype=object)
    by_form, codes = {fold(name): name for name in known}, answer_codes(known).tolist()
    is_yes_no = sorted(codes) == [0, 1]
    by_answer = dict(zip(codes, known, strict=True)) if is_yes_no else {}
    pairs = zip(found, answer_codes(found), strict=True)
    return names.map({old: by_form.get(fold(old), by_answer.get(code, old)) for old, code in pairs})


def refuse(rows: pd.DataFrame, is_bad: pd.Series, column: str, problem: str) -> None:
    """Name the first bad row, by its file and line."""
    if is_bad.any():
        row = rows[is_bad.to_numpy()].iloc[0]
        place = where(row["file"], row["line"])
        raise ValueError(f"{place}: the {column} {row[column]!r} {problem}.")
