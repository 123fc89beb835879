"""Tables from survey tools: further headings, trial runs, and a column for each item."""

import re
import warnings
from collections.abc import Collection, Iterator

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._sheet import Sheet, starred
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
# What Google Forms and Microsoft Forms record about a response.
_BOOKKEEPING = """id timestamp username name email email_address start_time completion_time
    last_modified_time""".split()  # noqa: SIM905


def without_subheadings(sheet: Sheet) -> Sheet:
    """Remove the rows of headings that Qualtrics and SurveyMonkey put under the header."""
    cells = sheet.cells
    is_marked = cells[:2].map(_is_import_id).any().to_numpy()
    is_heading = cells.loc[:, is_marked].map(_is_import_id).any(axis=1)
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


def _is_import_id(cell: str) -> bool:
    return cell.startswith('{"ImportId"')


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
    ids = sheet.sole("ResponseId", "Response ID", "V1")
    return ids.str.startswith("R_") if ids.name else pd.Series(False, ids.index)


def votes_by_item(
    sheet: Sheet, rows: pd.DataFrame, names: list[str], taken: Collection[str]
) -> Iterator[pd.DataFrame]:
    """Yield the votes in each item's column. Several names with a ``*`` are several questions.

    `rows` has what is known of each respondent, from the columns `taken`.
    """
    is_anonymous = rows["worker"].map(fold).isin(["", "anonymous"])
    n_anonymous = is_anonymous.drop(not_responses(sheet).index).sum()
    if n_anonymous:
        warnings.warn(
            f"{sheet.path}: {n_anonymous} rows name no worker, so each counts as another "
            "person. If a column says who answered, name it (--worker-column).",
            stacklevel=2,
        )
    numbered = [f"{sheet.path}:{line}" for line in rows.index]
    rows = rows.assign(worker=rows["worker"].mask(is_anonymous, numbered), text="")
    n_patterns = sum("*" in name and not sheet.find(name) for name in names)
    for name in names:
        if n_patterns > 1:
            rows = rows.assign(predicate=name.replace("*", "").strip(" []_-:."))
        for heading, item in _items(sheet, name, taken).items():
            yield rows.assign(item=item, label=sheet.column(heading))


def _items(sheet: Sheet, name: str, taken: Collection[str]) -> dict[str, str]:
    """Return the headings that a name stands for, each with its item's id."""
    if sheet.find(name):
        return {name: name}
    skipped = {*map(fold, taken), *map(fold, _BOOKKEEPING)}
    ids = {
        heading: starred(name, heading) for heading in sheet.cells if fold(heading) not in skipped
    }
    items = {heading: id or heading for heading, id in ids.items() if id is not None}
    if not items:
        sheet.column(name, advice="Name an item's column, or write * in the place of the id.")
    if name == "*":
        warnings.warn(
            f"{sheet.path}: read the columns {preview(items, 20)} as items.", stacklevel=2
        )
    return items
