"""What the readers share whose platforms nest their answers inside records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from skcrowd.io._cells import join_choices
from skcrowd.io._files import where
from skcrowd.io._sheet import Sheet, is_json, read_json_records, read_sheet, records_frame
from skcrowd.io.platforms._long import NOT_A_CHOICE, Export
from skcrowd.votes import json_cell

Record: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Response:
    """One worker's answer to one question. `dropped` is the reason not to count it."""

    worker: str = ""
    question: str = ""
    label: str = ""
    dropped: str = ""
    is_gold: bool = False
    answer: str = ""
    time: str = ""


def read_nested(
    path: Path, headings: Iterable[str], encoding: str, sheet: str | None
) -> dict[int, Record]:
    """Return the records of JSON, or the rows of a table that was made from it, by line."""
    if is_json(path):
        return read_json_records(path, encoding)
    source = read_sheet(path, headings, encoding=encoding, sheet=sheet)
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
    path: Path,
    platform: str,
    records: Iterable[tuple[int, Record]],
    responses_in: Callable[[Record], Iterator[Response]],
    inputs_of: Callable[[Record], Record],
    ids: Iterable[str],
) -> Export:
    """Describe a file by a row per response. Its task is the first of `ids` among the inputs."""
    responses, shown = [], []
    lines: list[int] = []
    for line, record in records:
        with laid_out_as(platform, path, line):
            found = list(responses_in(record)) or [Response(dropped="unannotated")]
            inputs = {str(key): json_cell(value) for key, value in inputs_of(record).items()}
        responses += found
        shown += [inputs] * len(found)
        lines += [line] * len(found)
    rows = pd.DataFrame([vars(response) for response in responses], lines, dtype=object)
    # A drawing with no marks in it looks like a question with no box ticked.
    drawn = rows.loc[rows["dropped"] == NOT_A_CHOICE, "question"]
    is_empty = (rows["dropped"] == "") & (rows["label"] == "")
    rows["dropped"] = rows["dropped"].mask(is_empty & rows["question"].isin(drawn), NOT_A_CHOICE)
    counted = rows[rows["dropped"] == ""]
    if counted.empty and len(drawn):
        raise ValueError(
            f"{path} is {platform}'s export of spans, drawings or other marks inside the items; "
            "expected a class for each whole item. Export a task that asks for a choice."
        )
    questions = pd.DataFrame(
        {
            question: rows["label"].where(rows["question"] == question, "")
            for question in counted["question"].unique()
        },
        rows.index,
    )
    source = Sheet(path, records_frame(shown, lines))
    filled = [name for name in ids if any(source.get(name))]
    return Export(
        source,
        task=source.get(*filled),
        worker=rows["worker"],
        inputs=source.cells,
        questions=questions,
        dropped=rows["dropped"],
        gold=questions.apply(lambda labels: labels.where(rows["is_gold"].astype(bool), "")),
        answer=rows["answer"],
        time=rows["time"],
        asked=rows["question"],
    )
