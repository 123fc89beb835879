"""What survey tools put in a table beside the responses: further headings, and trial runs."""

import re

import pandas as pd

from skcrowd.io._sheet import Sheet
from skcrowd.io.platforms._long import meaning
from skcrowd.votes import fold

# Why a response of Qualtrics does not count, by its status in words or in numbers, or its channel.
_NOT_RESPONSES = {
    **dict.fromkeys(["survey preview", "offline survey preview", "1", "17", "preview"], "preview"),
    **dict.fromkeys(["survey test", "2", "test"], "test"),
    **dict.fromkeys(["spam", "survey preview spam", "imported spam", "8", "9", "12"], "spam"),
}
# What SurveyMonkey writes under a question that has no parts.
_WHOLE_QUESTION = ("", "response", "open-ended response")


def without_subheadings(sheet: Sheet) -> Sheet:
    """Remove the rows of headings that Qualtrics and SurveyMonkey put under the header."""
    cells = sheet.cells
    is_heading = cells.iloc[:, 0].str.startswith('{"ImportId"')
    # The questions' wording may be in any language, but a response's id always starts with R_.
    has_wording = is_heading.iloc[1:2].any() or _is_response(sheet).tolist()[:2] == [False, True]
    respondents = sheet.sole("Respondent ID", "RespondentID")
    collectors = sheet.sole("Collector ID", "CollectorID")
    has_parts = respondents.name and collectors.name and not respondents.iloc[0]
    if has_wording or has_parts:
        is_heading |= (cells == cells.iloc[0].to_numpy()).all(axis=1)  # in each pasted file
    if has_parts:
        cells = cells.set_axis(_with_parts(cells.iloc[0]), axis=1)
    return Sheet(sheet.path, cells[~is_heading])


def _with_parts(parts: pd.Series) -> list[str]:
    """Head each column ``question [part]``. Only a question's first column has its wording."""
    headings = []
    question = ""
    for name, part in parts.items():
        if not re.fullmatch(r"column \d+", name):  # as a blank heading is read
            question = name
        headings.append(name if fold(part) in _WHOLE_QUESTION else f"{question} [{part}]")
    return headings


def not_responses(sheet: Sheet) -> pd.Series:
    """Return the reason not to count each row of Qualtrics. The other rows are missing."""
    channel = sheet.sole("DistributionChannel", "Distribution Channel")
    # In any other table, a status of 1 may well mean "done".
    if not channel.name and not _is_response(sheet).any():
        return pd.Series(dtype=object)
    marks = pd.concat([sheet.sole("Status", "Response Type"), channel])
    reasons = marks.map(meaning).map(_NOT_RESPONSES).dropna()
    return reasons[~reasons.index.duplicated()]


def _is_response(sheet: Sheet) -> pd.Series:
    return sheet.sole("ResponseId", "Response ID", "V1").str.startswith("R_")
