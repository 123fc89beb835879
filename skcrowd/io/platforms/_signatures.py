"""Tell from a file's headings which platform exported it."""

import re
from collections.abc import Iterable
from pathlib import Path

from skcrowd.io._files import kind_of, read_text
from skcrowd.io._sheet import FOREIGN, is_json, is_workbook, read_headings
from skcrowd.io.platforms._asreview import NOTE
from skcrowd.votes import fold

# Headings that together only one platform has. A table that was made from an export and kept one
# of them is still the user's own. ASReview is first, as it keeps the columns that it was given.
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
]
# The same, where one of the headings holds a question's name.
_PATTERNS = [
    ("argilla", [], r".+\.responses\.users|.+\.suggestion\.agent|.+-suggestion-metadata"),
    ("argilla", ["external_id"], r".+-suggestion"),
    ("mturk", ["HITId", "WorkerId"], r"answer\..+"),
    ("toloka", ["ASSIGNMENT:worker_id"], r"output:.+"),
]
# Two tools write their decisions into the records' notes.
_NOTES = {"asreview": NOTE, "rayyan": "RAYYAN-INCLUSION"}
_RIS = r"^\ufeff?TY\s{1,3}-"


def recognise(
    path: Path, expected: Iterable[str], encoding: str, sheet: str | None
) -> tuple[str | None, list[str]]:
    """Return the format of a platform's export or else None, and the file's folded headings."""
    # A pipe can be read only once.
    if not path.is_file() or kind_of(path) in FOREIGN:
        return None, []
    text = "" if is_workbook(path) else read_text(path, encoding)
    if not is_json(path) and kind_of(path) not in (".csv", ".tsv") and re.search(_RIS, text, re.M):
        if format := _by_notes(path, text):
            return format, []
        raise ValueError(
            f"{path} is RIS without decisions from ASReview or Rayyan; expected votes. If it is a "
            "list from Covidence, export that as CSV."
        )
    known = [name for _, names, *_ in (*_SIGNATURES, *_PATTERNS) for name in names]
    try:
        headings = dict.fromkeys(read_headings(path, [*known, *expected], encoding, sheet))
    except ValueError:  # the reader of tables says what is wrong
        return None, []
    format = by_headings(headings)
    folded = list(map(fold, headings))
    if not format and "notes" in folded:
        format = _by_notes(path, text)
    return format, folded


def by_headings(headings: Iterable[str]) -> str | None:
    """Return the format that has these headings, if any."""
    folded = set(map(fold, headings))
    for format, names in _SIGNATURES:
        if folded.issuperset(map(fold, names)):
            return format
    for format, names, pattern in _PATTERNS:
        if folded.issuperset(map(fold, names)) and any(re.fullmatch(pattern, h) for h in folded):
            return format
    return None


def _by_notes(path: Path, text: str) -> str | None:
    formats = [format for format, note in _NOTES.items() if re.search(note, text)]
    if len(formats) > 1:  # each tool keeps the notes that it was given
        raise ValueError(
            f"{path} has decisions from both ASReview and Rayyan in its notes. Say which to read, "
            "with the format 'asreview' or 'rayyan' (--format)."
        )
    return formats[0] if formats else None
