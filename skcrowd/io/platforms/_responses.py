"""What the readers share whose platforms nest their answers inside records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from skcrowd.io._files import join_choices, where
from skcrowd.io._sheet import Sheet, records_frame
from skcrowd.io.platforms._long import NOT_A_CHOICE, VoteFile, submissions
from skcrowd.votes import json_cell

Record: TypeAlias = dict[str, Any]


class Response(NamedTuple):
    """One worker's answer to one question. `dropped` is the reason not to count it."""

    worker: str = ""
    predicate: str = ""
    label: str = ""
    dropped: str = ""
    gold: str = ""
    answer: str = ""
    time: str = ""


def read_nested(file: VoteFile, headings: Iterable[str]) -> dict[int, Record]:
    """Return the records of JSON, or the rows of a table that was made from it, by line."""
    if file.is_json:
        return file.records
    source = file.table(headings)
    for name in source.cells:
        source.find(name)  # which refuses a heading that is there twice
    rows = source.cells.rename(columns={source.find(name): name for name in headings})
    return dict(zip(rows.index, rows.to_dict("records"), strict=True))


def label_of(value: Any) -> str | None:
    """Return the label for one choice or a list of them, or None for spans and the like."""
    choices = value if isinstance(value, list) else [value]
    if any(isinstance(choice, dict | list) for choice in choices):
        return None
    return join_choices(map(json_cell, choices))


@contextmanager
def laid_out_as(platform: str, path: Path, line: int) -> Iterator[None]:
    """Turn a stumble over a record's layout into an error that names the record."""
    try:
        yield
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{where(path, line)}: not laid out as {platform} does ({problem}). Export it again."
        ) from None


def gather(
    file: VoteFile,
    platform: str,
    records: Iterable[tuple[int, Record]],
    responses_in: Callable[[Record], Iterator[Response]],
    inputs_of: Callable[[Record], Record],
    ids: Iterable[str],
) -> pd.DataFrame:
    """Return the responses that count. Their task is the first of `ids` among the inputs."""
    responses, shown = [], []
    lines: list[int] = []
    for line, record in records:
        with laid_out_as(platform, file.path, line):
            found = list(responses_in(record)) or [Response(dropped="unannotated")]
            inputs = {str(key): json_cell(value) for key, value in inputs_of(record).items()}
        responses += found
        shown += [inputs] * len(found)
        lines += [line] * len(found)
    rows = pd.DataFrame(responses, lines, dtype=object)
    dropped = rows.pop("dropped")
    # A drawing with no marks in it looks like a question with no box ticked.
    drawn = rows.loc[dropped == NOT_A_CHOICE, "predicate"]
    is_empty = (dropped == "") & (rows["label"] == "")
    dropped = dropped.mask(is_empty & rows["predicate"].isin(drawn), NOT_A_CHOICE)
    if all(dropped) and len(drawn):
        raise ValueError(
            f"{file.path} is {platform}'s export of spans, drawings or other marks inside the "
            "items; expected a class for each whole item. Export a task that asks for a choice."
        )
    sheet = Sheet(file.path, records_frame(shown, lines, str))
    task = sheet.get(*(name for name in ids if any(sheet.get(name))))
    return file.without(submissions(file, sheet, sheet.cells, task, **rows), dropped)
