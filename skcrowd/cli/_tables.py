"""What the commands on a table of votes share: its checks, and files of labels beside it."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import MAX_CLASSES, Array, preview
from skcrowd.cli._formats import input_files, note, votes_from, warnings_as_notes
from skcrowd.io import (
    TABLE_SUFFIXES,
    Sheet,
    Source,
    check_suffix,
    combined_choices,
    file_options,
    read_table,
    where,
)
from skcrowd.votes import MISSING, Votes, answer_codes, fold, labels_from_scores, no_and_yes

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
