"""The annotations that Prodigy's ``db-out`` writes."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io.platforms._long import (
    NOT_A_CHOICE,
    Record,
    Response,
    VoteFile,
    gather,
    label_of,
    laid_out_as,
    read_nested,
)
from skcrowd.votes import json_cell, unpack

_Menu: TypeAlias = frozenset[str]

_HEADINGS = """answer label accept options spans meta _input_hash _task_hash _view_id _timestamp
    _annotator_id _session_id versions""".split()  # noqa: SIM905
_BINARY = {"accept": "yes", "reject": "no"}
# In these interfaces even a task with a label asks about parts of the item.
_PARTS = re.compile(r"(ner|spans|pos|dep|relations)(_manual)?|.*_manual")
# In these, a task without a label is still a plain yes or no.
_WHOLE = ("", "classification", "text", "html", "image", "audio", "diff", "review")
_MARKS = ("spans", "audio_spans", "relations", "user_input")
# What the answers under review do not share with the reviewer's.
_OF_ONE_ANSWER = ("answer", "accept", "_timestamp", *_MARKS)
# A session that nobody named is called after its start, and is no one person.
_UNNAMED = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")


def read(file: VoteFile) -> pd.DataFrame:
    """Read Prodigy's tasks. A task's `label` is the question, and its `answer` is the vote.

    A task with options is the question ``accept``. `item` and `worker` may be keys of ``meta``.
    """
    file.accept("label", "answer|label|accept")
    file.accept("predicate", "label")
    tasks = []
    menus = defaultdict[tuple[str, _Menu], list[Record]](list)
    for line, record in read_nested(file, _HEADINGS).items():
        with laid_out_as("Prodigy", file.path, line):
            for task in _with_versions(record):
                tasks.append((line, task))
                if menu := _menu(task):
                    menus[json_cell(task.get("label")) or "accept", menu].append(task)
    _name_questions(file.path, menus)
    return gather(file, "Prodigy", tasks, _responses, _inputs, ["_input_hash"])


def _with_versions(task: Record) -> Iterator[Record]:
    """Yield a task for each answer that a reviewer was shown, and then the task itself."""
    shared = {key: task[key] for key in task if key not in _OF_ONE_ANSWER}
    for version in unpack(task.get("versions")) or []:
        for session in version.get("sessions") or [version.get("_annotator_id")]:
            yield shared | version | {"_annotator_id": session, "_session_id": session}
    yield task


def _menu(task: Record) -> _Menu:
    """Return the options on offer, whatever their order."""
    options = unpack(task.get("options")) or []
    shown = ([one.get("id"), one.get("text")] if isinstance(one, dict) else one for one in options)
    return frozenset(map(json_cell, shown))


def _name_questions(path: Path, menus: dict[tuple[str, _Menu], list[Record]]) -> None:
    """Label the tasks so that no input has two sets of options under one question."""
    asked = defaultdict[str, set[str]](set)
    further = []
    for (label, _), tasks in menus.items():
        inputs = {json_cell(task.get("_input_hash")) for task in tasks} - {""}
        names = chain([label], (f"{label}_{number}" for number in count(2)))
        name = next(name for name in names if asked[name].isdisjoint(inputs))
        asked[name] |= inputs
        if name != label:
            further.append(name)
            for task in tasks:
                task["label"] = name
    if further:
        warnings.warn(
            f"{path}: some items were asked again with other options. Those answers were read as "
            f"questions of their own, {preview(dict.fromkeys(further))}.",
            stacklevel=3,
        )


def _inputs(task: Record) -> Record:
    meta = unpack(task.get("meta")) or {}
    own = {key: value for key, value in task.items() if not isinstance(value, list | dict)}
    return meta | {f"meta.{key}": value for key, value in meta.items()} | own


def _responses(task: Record) -> Iterator[Response]:
    verdict = json_cell(task.get("answer")).lower()
    if not verdict:
        return
    if verdict not in ("accept", "reject", "ignore"):
        raise ValueError(f"the answer is {verdict[:40]}, not accept, reject or ignore")
    worker = json_cell(task.get("_annotator_id")) or json_cell(task.get("_session_id"))
    response = partial(Response, "" if _UNNAMED.fullmatch(worker) else worker, time=_time(task))
    question = json_cell(task.get("label"))
    chosen = unpack(task.get("accept"))
    if verdict == "ignore":
        yield response(dropped="ignored")
    elif chosen not in (None, "") or task.get("options"):
        label = label_of(chosen)
        # To reject a choice says that the task is faulty, and not which option is right.
        dropped = "rejected" if verdict == "reject" else ""
        if label is None:
            dropped = NOT_A_CHOICE
        yield response(question or "accept", label or "", dropped)
    elif _is_binary(task, question):
        yield response(question or "answer", _BINARY[verdict])
    else:
        yield response(dropped=NOT_A_CHOICE)
        return
    # Blocks can ask for a text or for spans as well.
    has_spans = _view(task) == "blocks" and unpack(task.get("spans"))
    if verdict != "ignore" and (has_spans or task.get("user_input")):
        yield response(dropped=NOT_A_CHOICE)


def _view(task: Record) -> str:
    """Return the interface, which for a review is that of the answers under review."""
    return json_cell(task.get("view_id") or task.get("_view_id"))


def _is_binary(task: Record, question: str) -> bool:
    view = _view(task)
    if question:  # then any spans only highlight what a pattern matched
        return not _PARTS.fullmatch(view)
    return view in _WHOLE and all(task.get(key) in (None, "") for key in _MARKS)


def _time(task: Record) -> str:
    stamp = json_cell(task.get("_timestamp"))
    if re.fullmatch(r"\d{13}", stamp):  # milliseconds, as pandas saves a time
        stamp = f"{stamp[:10]}.{stamp[10:]}"
    if re.fullmatch(r"\d{1,10}(\.\d+)?", stamp):
        return datetime.fromtimestamp(float(stamp), UTC).isoformat()
    return stamp
