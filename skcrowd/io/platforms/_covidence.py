"""Covidence's lists of studies. They hold no votes: a study's list is the team's decision."""

import re
import warnings

import pandas as pd

from skcrowd.io.platforms._labels import NOTED
from skcrowd.io.platforms._long import VoteFile, as_one_question, submissions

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


def read(file: VoteFile) -> pd.DataFrame:
    """Read one list as the decisions of the worker ``Covidence``. Its name says which list."""
    path, item = file.path, file.options.get("item", NUMBER)
    sheet = file.table([NUMBER, "Title", item])
    ids = sheet.column(item, advice="Export a list from Covidence as CSV.")
    words = set(re.findall(r"[a-z]+", path.name.lower()))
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
    if name == "excluded" and sheet.find("Notes"):
        columns[NOTED] = sheet.column("Notes").str.extract(_REASON)[0].fillna("").str.strip()
    rows = submissions(file, sheet, sheet.cells, ids, **columns)
    return as_one_question(file, rows, "decision")
