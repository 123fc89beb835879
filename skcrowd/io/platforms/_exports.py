"""Read a platform's export that was given as a plain table, with a table's options."""

import inspect
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._sheet import is_json
from skcrowd.io.platforms._appen import read_appen
from skcrowd.io.platforms._argilla import read_argilla
from skcrowd.io.platforms._asreview import label_columns, read_asreview
from skcrowd.io.platforms._covidence import read_covidence
from skcrowd.io.platforms._label_studio import read_label_studio
from skcrowd.io.platforms._long import OTHERS, WORKERS, named
from skcrowd.io.platforms._mturk import read_mturk
from skcrowd.io.platforms._prodigy import read_prodigy
from skcrowd.io.platforms._rayyan import read_rayyan
from skcrowd.io.platforms._toloka import read_toloka
from skcrowd.io.platforms._zooniverse import read_zooniverse
from skcrowd.votes import fold


class Platform(NamedTuple):
    """A platform's reader, and what a table's options mean in its export.

    `votes` and `workers` are patterns for the folded headings in which the reader finds these
    unasked. In an export that `lists_records`, people add columns with votes of their own. Where
    `is_flat`, a row is one worker's, and each of its answers has a column.
    """

    name: str
    read: Callable[..., pd.DataFrame]
    votes: str = ""
    workers: str = ""
    lists_records: bool = False
    is_flat: bool = False


PLATFORMS = {
    "mturk": Platform("MTurk", read_mturk, workers="workerid", is_flat=True),
    "label_studio": Platform("Label Studio", read_label_studio, workers="annotator", is_flat=True),
    "toloka": Platform("Toloka", read_toloka, workers="assignment:worker id", is_flat=True),
    "appen": Platform("Appen", read_appen, workers=" worker id", is_flat=True),
    "rayyan": Platform("Rayyan", read_rayyan, "notes|value", "user email", lists_records=True),
    "prodigy": Platform("Prodigy", read_prodigy, "answer|label|accept"),
    "argilla": Platform(
        "Argilla", read_argilla, "responses", r".*\.users|user id|annotation agent"
    ),
    "zooniverse": Platform("Zooniverse", read_zooniverse, "annotations"),
    "asreview": Platform("ASReview", read_asreview, lists_records=True, is_flat=True),
    "covidence": Platform("Covidence", read_covidence, lists_records=True),
}
# The columns that the reader of tables takes unasked, but no platform writes.
_ADDED = {"gold", "predicate", "reason", *map(fold, WORKERS)} - {"annotator"}


def read_export(
    path: Path,
    format: str,
    headings: list[str],
    options: dict[str, Any],
    as_table: Callable[[], pd.DataFrame],
) -> pd.DataFrame:
    """Read an export by its platform's rules. `options` are those given to `read_table`."""
    platform = PLATFORMS[format]
    if platform.lists_records and _has_own_votes(format, headings, options):
        warnings.warn(
            f"{path} is {platform.name}'s export, but was read as a table: its labels come from "
            f"columns in which {platform.name} keeps no decision.",
            stacklevel=3,
        )
        return as_table()
    passed, unknown = _translated(platform, headings, options)
    if "label" in options and not _is_label_read(platform, headings, options):
        raise ValueError(
            f"{path} is {platform.name}'s export, and its labels would not be read from "
            f"{options['label']!r}. Leave the label column (--label-column) out."
        )
    has_label = "label" in options or "label" in headings
    has_votes = has_label or "answers" in options or "voters" in options
    can_be_table = platform.is_flat and has_votes and not is_json(path)
    if unknown and not can_be_table:
        raise ValueError(
            f"{path} is {platform.name}'s export, whose reader finds the votes itself and has no "
            f"use for {preview(unknown)}. Leave that out; {format!r} is its format."
        )
    has_added_columns = has_label and not _is_batch(headings) and not _ADDED.isdisjoint(headings)
    if can_be_table and (unknown or has_added_columns):
        if has_label:  # and then `answers` are values in the user's column of predicates
            passed["answers"] = _label_question(platform, headings, options.get("label", "label"))
        table = _without_rejected(as_table(), _read(platform, path, passed))
    else:
        table = _read(platform, path, passed)
        if platform.is_flat and passed["answers"] and "answers" not in options:
            table = table.drop(columns="predicate")  # a table's column of labels names none
    warnings.warn(
        f"Read {path} as {platform.name}'s export (format {format!r}), with the items in "
        f"{table.attrs['item_column']!r}.",
        stacklevel=3,
    )
    table.attrs["format"] = format
    return table


def _read(platform: Platform, path: Path, options: dict[str, Any]) -> pd.DataFrame:
    try:
        return platform.read(path, **options)
    except ValueError as error:
        if platform.name in str(error):
            raise
        raise ValueError(f"{error} It was read as {platform.name}'s export.") from None


def _is_label_read(platform: Platform, headings: list[str], options: dict[str, Any]) -> bool:
    """Say whether naming the column of labels agrees with what will be read."""
    label = fold(options["label"])
    if platform.lists_records:
        return label in (headings or ["notes"])  # RIS has no headings
    if re.fullmatch(platform.votes, label):
        return True
    if _is_batch(headings):
        own = {"label", "answer.label"}.intersection(headings)
        return label.removeprefix("answer.") == "label" or (label in headings and not own)
    # Beside a column of predicates, `answers` are its values. Otherwise they are columns too.
    has_predicates = "predicate" in options or "predicate" in headings
    asked = [fold(_question(name)) for name in named(options.get("answers"))]
    question = fold(_question(label)).removeprefix("answer.")
    return has_predicates or not asked or any(question in name for name in asked)


def _is_batch(headings: list[str]) -> bool:
    """Say whether the tasks came from `write_batch`, and so carry their own predicates."""
    inputs = {re.sub(r"^input[.:]", "", heading) for heading in headings}
    return "predicate" in inputs and not inputs.isdisjoint({"item", "item id"})


def _has_own_votes(format: str, headings: list[str], options: dict[str, Any]) -> bool:
    """Say whether the votes to read are in columns that somebody added to a list of records."""
    columns = [*options.get("voters", ()), *named(options.get("answers"))]
    columns += [options[role] for role in ("label", "score") if role in options]
    if not columns:
        # Beside ASReview's own labels, a column of that name came with the imported records.
        return "label" in headings and (format != "asreview" or not label_columns(headings))
    found = [fold(name) for name in columns if fold(name) in headings]
    if format == "asreview":
        decisions = label_columns(headings) or ["notes"]
        return any(name != decisions[-1] for name in found)
    return any(not re.fullmatch(PLATFORMS[format].votes, name) for name in found)


def _translated(
    platform: Platform, headings: list[str], options: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """Return the options for the platform's reader, and the names of those that it lacks."""
    options = dict(options)
    if "item" in headings:
        options.setdefault("item", "item")
    if re.fullmatch(platform.workers, fold(options.get("worker", "none"))):
        del options["worker"]
    if platform.read is read_prodigy and fold(options.get("predicate")) == "label":
        del options["predicate"]
    # With its items known, a table's labels would be the column of that name.
    is_table = platform.is_flat and "item" in options and "label" in headings
    label = options.pop("label", "label" if is_table else None)
    answers = {
        _question(name): new_name or _question(name)
        for name, new_name in named(options.get("answers")).items()
    }
    options["answers"] = answers or _label_question(platform, headings, label)
    known = inspect.signature(platform.read).parameters
    passed = {name: value for name, value in options.items() if name in known}
    return passed, [name for name in options if name not in known]


def _label_question(platform: Platform, headings: list[str], label: str | None) -> str | None:
    """Return the question that a column of labels stands for, unless the reader finds it."""
    if label is None or platform.lists_records or _is_batch(headings):
        return None
    return None if re.fullmatch(platform.votes, fold(label)) else _question(label)


def _question(heading: str) -> str:
    """Return the name of the question whose answers are under a heading."""
    return re.sub(r"^OUTPUT:|\.responses$", "", heading, flags=re.IGNORECASE)


def _without_rejected(table: pd.DataFrame, export: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of a table that count on the platform, which also knows who gave them."""
    by_line = export.drop_duplicates("line").set_index("line")
    table = table[table["line"].isin(by_line.index)].reset_index(drop=True)
    if table["worker"].isna().all():
        table["worker"] = by_line.loc[table["line"], "worker"].to_numpy()
    dropped = {why: n for why, n in export.attrs["dropped"].items() if why != OTHERS}
    table.attrs["dropped"] = table.attrs["dropped"] | dropped
    return table
