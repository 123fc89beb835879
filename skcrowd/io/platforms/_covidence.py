"""Covidence's lists of studies. They hold no votes: a study's list is the team's decision."""

import re
import warnings
from pathlib import Path

import pandas as pd

from skcrowd.io._files import PathLike
from skcrowd.io._sheet import read_sheet
from skcrowd.io.platforms._decisions import decisions
from skcrowd.io.platforms._long import Answers, Labels
from skcrowd.io.platforms._reasons import NOTED

NUMBER = "Covidence #"
# By the word that Covidence puts in a file's name, as in review_1_select_csv_20240131.csv.
# A study in "excluded" passed on its abstract, so whether it is a yes or a no is for the user.
_LISTS = {
    "irrelevant": "Excluded",
    "select": "Included",
    "included": "Included",
    "excluded": "Excluded on full text",
}
_REASON = r"(?i)Exclusion reason:([^;\n]*)"
_DOUBTS = {"not", "non", "no", "screen"}


def read_covidence(
    path: PathLike,
    *,
    item: str | None = None,
    answers: Answers = None,
    labels: Labels = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read one list as the decisions of the worker ``Covidence``. Its name says which list."""
    source = read_sheet(path, [NUMBER, "Title", item], encoding=encoding, sheet=sheet)
    ids = source.column(item or NUMBER, advice="Export a list from Covidence as CSV.")
    words = set(re.findall(r"[a-z]+", Path(path).name.lower()))
    lists = words & _LISTS.keys()
    if len(lists) != 1 or words & _DOUBTS:
        raise ValueError(
            f"{path} is a list from Covidence, which holds no votes, and its name does not say "
            "which list. Name it irrelevant.csv, select.csv (for full-text review), excluded.csv "
            "or included.csv. Or add a column 'label' with yes or no in each row, and name the "
            f"item column, such as {NUMBER!r}."
        )
    (name,) = lists
    warnings.warn(
        f"{path}: Covidence exports no screener's vote. As the file's name has {name!r}, each "
        f"study in it is one decision of the team, {_LISTS[name]!r}.",
        stacklevel=2,
    )
    columns = {"worker": "Covidence", "label": _LISTS[name]}
    if name == "excluded" and source.find("Notes"):
        columns[NOTED] = source.column("Notes").str.extract(_REASON)[0].fillna("").str.strip()
    return decisions(source, ids, columns, "decision", answers, labels)
