"""Keep the campaign commands from writing over answers that are not stored."""

import json
import warnings
from contextlib import suppress
from glob import escape
from pathlib import Path

import pandas as pd

from skcrowd.campaign import PAIR_COLUMNS, are_stored, was_told
from skcrowd.io import NoRowsError, Source, read_votes

_ASKED = {"item", "predicate", "request", "worker", "question", "text"}
_RESULTS = {"item", "probability", "n_votes", "decided_by"}
_DECISIONS = {"included", "label", "reason", "failed", "screened_by", "who", "duplicate_of"}
_CITED = {"title", "year", "doi", "pmid"}
_INCLUDED = ["item", "probability", "n_votes", "reason", "decided_by", "screened_by"]
_LISTS = [["box", "detail", "records"], PAIR_COLUMNS]


def protect_answers(campaign: Path, output: Path, format: str = "table") -> None:
    """Refuse an output that may hold answers which have not been told, or is somebody's file."""
    sheets = output.parent.glob(f"{escape(output.stem)}-*{escape(output.suffix)}")
    for file in sheets if format == "sheets" else [output]:
        if not file.is_file() or not file.stat().st_size or was_told(campaign, file):
            continue
        with warnings.catch_warnings(action="ignore"):
            if _is_as_written(file):
                continue
            try:
                answers = read_votes(file)
            except ValueError as error:
                raise FileExistsError(
                    f"{file} is not a batch, or is unreadable, and may hold answers; use another "
                    "name, or delete it."
                ) from error
        if has_stray_answers(answers) or not are_stored(campaign, answers):
            raise FileExistsError(
                f"{file} has answers that are not told yet, and writing it would erase them. Hand "
                f"them in with 'skcrowd tell {campaign} {file}', or write to another name."
            )


def _is_as_written(file: Path) -> bool:
    """Return whether a file is results, or tasks without answers, with nothing added."""
    with suppress(ValueError, TypeError, RecursionError):
        if file.suffix.lower() == ".json":
            return all(set(task) == {"data"} for task in json.loads(file.read_bytes()))
        try:
            cells = Source(file).table(["item", "box"]).cells
        except NoRowsError:
            return True
        filled = set(cells.columns[(cells != "").any().to_numpy()])
        is_results = _RESULTS <= filled <= _RESULTS | _DECISIONS | _CITED
        is_included = list(cells.columns[: len(_INCLUDED)]) == _INCLUDED and "label" not in filled
        is_list = list(cells.columns) in _LISTS
        return is_results or is_included or is_list or {"item", "predicate"} <= filled <= _ASKED
    return False


def has_stray_answers(answers: pd.DataFrame) -> bool:
    """Return whether a row without a label has something in a column of the user's own."""
    own = answers.drop(columns=[*_ASKED, "file", "line", "gold", "time", "answer"], errors="ignore")
    is_blank = answers.filter(["label", "gold", "score"]).isna().all(axis=1)
    return bool(own[is_blank].notna().to_numpy().any())
