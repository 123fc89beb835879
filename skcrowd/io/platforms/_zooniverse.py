"""Zooniverse's export of classifications."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io.platforms._labels import meaning
from skcrowd.io.platforms._long import (
    NOT_A_CHOICE,
    Record,
    Response,
    VoteFile,
    gather,
    label_of,
    read_nested,
)
from skcrowd.votes import fold, json_cell, unpack

_HEADINGS = """classification_id user_name user_id workflow_id created_at gold_standard annotations
    subject_data subject_ids""".split()  # noqa: SIM905
_UNKNOWN = "unknown answer label"  # what is exported for an answer that the workflow lacks


def read(file: VoteFile) -> pd.DataFrame:
    """Read the tasks that ask for a choice, under their keys such as ``T0``.

    `answers` may also give a task's wording. `item` may be a key of the subjects' metadata.
    """
    file.accept("label", "annotations")
    records = read_nested(file, _HEADINGS)
    workflows = {meaning(row.get("workflow_id", "")) for row in records.values()}
    wanted = {fold(name) for name in file.answers}
    wordings = defaultdict[str, set[str]](set)

    def responses(row: Record) -> Iterator[Response]:
        for task in _with_shortcuts(_tasks(row["annotations"])):
            question, wording = json_cell(task["task"]), json_cell(task.get("task_label"))
            if len(workflows) > 1:  # each of which has its own T0
                question = f"{meaning(row['workflow_id'])}:{question}"
            if wording and fold(wording) in wanted:
                question = wording
            wordings[question].add(wording)
            yield _response(row, question, task)
            file.dropped["details of a survey"] += _n_details(task)

    table = gather(file, "Zooniverse", records.items(), responses, _inputs, ["subject_ids"])
    for question in table["predicate"].unique():
        if len(worded := sorted(wordings[question] - {""})) > 1:
            warnings.warn(
                f"{file.path}: {question!r} was worded as {preview(worded)}. If these are "
                "different questions, name each wording as an answer (--answer).",
                stacklevel=2,
            )
    return table


def _inputs(row: Record) -> Record:
    subjects = unpack(row.get("subject_data"))
    own = {key: value for key, value in row.items() if key not in ("annotations", "metadata")}
    if isinstance(subjects, dict) and len(subjects) == 1:
        (metadata,) = subjects.values()
        return metadata | own
    return own


def _tasks(annotations: Any) -> Iterator[Record]:
    """Yield each task, and in the place of a combination those that it holds."""
    tasks = unpack(annotations)
    if not isinstance(tasks, list):
        raise TypeError("the annotations are not a list in JSON")
    for task in tasks:
        value = task.get("value")
        if value and isinstance(value, list) and all(map(_is_task, value)):
            yield from _tasks(value)
        else:
            yield task


def _with_shortcuts(tasks: Iterable[Record]) -> list[Record]:
    """Make a shortcut, such as "Nothing here", the answer to the task that it left empty."""
    merged: list[Record] = []
    for task in tasks:
        if merged and _is_empty(merged[-1]) and _is_shortcut(task):
            merged[-1] = merged[-1] | {"value": task["value"]}
        elif len(merged) == 1 and _is_shortcut(merged[0]) and _is_empty(task):
            merged[-1] = task | {"value": merged[0]["value"]}
        else:
            merged.append(task)
    return merged


def _is_empty(task: Record) -> bool:
    return task.get("value") in (None, [])


def _is_shortcut(task: Record) -> bool:
    """Say whether a task is a ticked shortcut. Most exports mark one only by its empty wording."""
    ticks = task.get("value")
    if not ticks or not isinstance(ticks, list) or not isinstance(ticks[0], str):
        return False
    is_unworded = "task_label" in task and not task["task_label"]
    return is_unworded or task.get("taskType") == "shortcut" or fold(ticks[0]) == "nothing here"


def _n_details(task: Record) -> int:
    """Count the answers about each species in a survey, such as how many there are."""
    parts = task["value"] if isinstance(task.get("value"), list) else []
    return sum(len(part.get("answers") or ()) for part in parts if isinstance(part, dict))


def _is_task(value: Any) -> bool:
    return isinstance(value, dict) and "task" in value


def _response(row: Record, question: str, task: Record) -> Response:
    value = task.get("value")
    parts = value if isinstance(value, list) else [value]
    label = label_of([_choice(part) for part in parts])
    dropped = ""
    if label is None or task.get("taskType") in ("drawing", "transcription", "text"):
        dropped = NOT_A_CHOICE
    elif value is None or label == _UNKNOWN:
        dropped = "blank"
    return Response(
        # Those who are not logged in have no id, but a name that is made from their address.
        worker=json_cell(row.get("user_name")) or json_cell(row.get("user_id")),
        predicate=question,
        label=label or "",
        dropped=dropped,
        gold=(label or "") if meaning(row.get("gold_standard")) in ("true", "1") else "",
        answer=json_cell(row.get("classification_id")),
        time=json_cell(row.get("created_at")).removesuffix(" UTC"),
    )


def _choice(part: Any) -> Any:
    """Return what was chosen in a survey or a dropdown, and anything else as it is."""
    if isinstance(part, dict) and "choice" in part:
        return part["choice"]
    if isinstance(part, dict) and "select_label" in part:
        return part.get("label", part.get("value"))
    return part
