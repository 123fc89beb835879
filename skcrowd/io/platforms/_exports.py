"""Tell which platform exported a file, and read it by that platform's rules."""

import fnmatch
import re

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import kind_of, warn
from skcrowd.io.platforms._label_studio import label_studio
from skcrowd.io.platforms._long import VoteFile
from skcrowd.io.platforms._marketplaces import appen, mturk, toloka
from skcrowd.io.platforms._nested import argilla, prodigy, zooniverse
from skcrowd.io.platforms._screening import NOTE, asreview, covidence, label_columns, rayyan
from skcrowd.io.platforms._table import own_table
from skcrowd.votes import fold

# Each format's name in a message, and its reader.
READERS = {
    "table": ("a table", own_table),
    "mturk": ("MTurk's export", mturk),
    "label_studio": ("Label Studio's export", label_studio),
    "toloka": ("Toloka's export", toloka),
    "appen": ("Appen's export", appen),
    "rayyan": ("Rayyan's export", rayyan),
    "prodigy": ("Prodigy's export", prodigy),
    "argilla": ("Argilla's export", argilla),
    "zooniverse": ("Zooniverse's export", zooniverse),
    "asreview": ("ASReview's export", asreview),
    "covidence": ("Covidence's export", covidence),
}
# Headings that together only one platform has, with a * for a question's name. A table that was
# made from an export and kept one of them is still the user's own. ASReview is first, as it keeps
# the columns that it was given.
_SIGNATURES = [
    ("asreview", ["asreview_label"]),
    ("asreview", ["asreview_ranking"]),
    ("asreview", ["asreview_prior", "included"]),
    ("covidence", ["Covidence #"]),
    ("rayyan", ["article_id", "key", "value", "created_at"]),
    ("rayyan", ["key", "notes", "pubmed_id", "pmc_id"]),
    ("prodigy", ["answer", "_input_hash"]),
    ("prodigy", ["answer", "_task_hash"]),
    ("prodigy", ["answer", "_view_id"]),
    ("prodigy", ["answer", "_annotator_id"]),
    ("prodigy", ["answer", "_session_id"]),
    ("argilla", ["fields", "responses"]),
    ("argilla", ["_server_id"]),
    ("argilla", ["annotation", "annotation_agent"]),
    ("zooniverse", ["classification_id", "annotations"]),
    ("zooniverse", ["subject_ids", "annotations"]),
    ("label_studio", ["id", "annotator", "annotation_id"]),
    ("label_studio", ["data", "annotations"]),
    ("label_studio", ["data", "completions"]),
    ("label_studio", ["task", "result", "completed_by"]),
    ("appen", ["_unit_id", "_worker_id"]),
    ("appen", ["_unit_id", "_trusted_judgments"]),
    ("argilla", ["*.responses.users"]),
    ("argilla", ["*.suggestion.agent"]),
    ("argilla", ["*-suggestion-metadata"]),
    ("argilla", ["external_id", "*-suggestion"]),
    ("mturk", ["HITId", "WorkerId", "Answer.*"]),
    ("toloka", ["ASSIGNMENT:worker_id", "OUTPUT:*"]),
]
# Two tools write their decisions into the records' notes.
_NOTES = {"asreview": NOTE, "rayyan": "RAYYAN-INCLUSION"}
_RIS = re.compile(r"^TY\s{1,3}-", re.MULTILINE)


def read_file(file: VoteFile) -> pd.DataFrame:
    """Read a file in its format. One that is given as a table may turn out to be an export."""
    given = file.format
    if given == "table":
        file.format = _recognise(file)
    name, read = READERS[file.format]
    try:
        table = read(file)
    except ValueError as error:
        if file.format == given or name.partition("'")[0] in str(error):
            raise
        raise ValueError(f"{error} It was read as {name}.") from None
    if file.options:
        raise ValueError(
            f"{file.path} is {name}, whose reader finds the votes itself and has no use for "
            f"{preview(file.options)}. Leave that out, and choose questions with --answer, not "
            "with --label-column."
        )
    if file.format != given:
        warn(
            f"Read {file.path} as {name} (format {file.format!r}), with the items in "
            f"{file.item_column!r}."
        )
    return table


def _recognise(file: VoteFile) -> str:
    """Return a file's format, and take up the columns in it that have a table's headings."""
    text, options = file.text, file.options
    if not file.is_json and kind_of(file.path) not in (".csv", ".tsv") and _RIS.search(text):
        if format := _by_notes(file):
            return format
        raise ValueError(
            f"{file.path} is RIS without decisions from ASReview or Rayyan; expected votes. If it "
            "is a list from Covidence, export that as CSV."
        )
    expected = [name for _, names in _SIGNATURES for name in names if "*" not in name]
    for value in ["item", "worker", "label", *file.answers, *options.values()]:
        expected += value if isinstance(value, list) else [value]
    try:
        headings = list(map(fold, file.header(expected)))
    except ValueError:  # the reader of tables says what is wrong
        return "table"
    fitting = (
        format
        for format, names in _SIGNATURES
        if all(fnmatch.filter(headings, fold(name)) for name in names)
    )
    format = next(fitting, "") or (_by_notes(file) if "notes" in headings else "")
    if not format:
        return "table"
    if _has_own_votes(file, format, headings):
        warn(
            f"{file.path} is {READERS[format][0]}, but was read as a table: its labels come from "
            "columns in which that tool keeps no decision."
        )
        return "table"
    roles = ["item"]
    # These have a column for each answer, so one may hold the labels as in a table.
    is_flat = format in ("mturk", "label_studio", "toloka", "appen", "asreview")
    if is_flat and ("label" in options or "label" in headings):
        roles += ["predicate", "worker", "gold", "reason"]
        is_table = options or set(roles).intersection(headings)
        roles += ["label"] if is_table and not file.answers and format != "asreview" else []
    file.options = {role: role for role in roles if role in headings} | options
    return format


def _by_notes(file: VoteFile) -> str:
    formats = [format for format, note in _NOTES.items() if re.search(note, file.text)]
    if len(formats) > 1:  # each tool keeps the notes that it was given
        raise ValueError(
            f"{file.path} has decisions from both ASReview and Rayyan in its notes. Say which to "
            "read, with the format 'asreview' or 'rayyan' (--format)."
        )
    return "".join(formats)


def _has_own_votes(file: VoteFile, format: str, headings: list[str]) -> bool:
    """Say whether the votes to read are in columns that somebody added to a list of records."""
    labelled = label_columns(headings)[-1:] if format == "asreview" else []
    decisions = {"asreview": labelled or ["notes"], "rayyan": ["notes", "value"], "covidence": []}
    if format not in decisions:
        return False
    columns = [*file.options.get("voters", ()), *file.answers]
    columns += [file.options[role] for role in ("label", "score") if role in file.options]
    if not columns:  # beside ASReview's own labels, such a column came with the imported records
        return "label" in headings and not labelled
    return any(name in headings and name not in decisions[format] for name in map(fold, columns))
