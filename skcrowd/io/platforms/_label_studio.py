"""Label Studio's exports: JSON, JSON-MIN, CSV and TSV."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from skcrowd.io._files import join_choices, parse_json, warn
from skcrowd.io._sheet import Sheet, records_frame
from skcrowd.io.platforms._long import (
    NOT_A_CHOICE,
    VoteFile,
    by_question,
    infer_questions,
    is_batch,
    submissions,
)
from skcrowd.io.platforms._nested import laid_out_as
from skcrowd.votes import fold, json_cell

_BOOKKEEPING = ["id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"]
# The controls that classify a whole task. Spans and boxes are not votes on it.
_CONTROLS = ("choices", "rating", "number", "taxonomy")
# How a flat export writes the other controls.
_REGIONS = re.compile(
    r'\[?\s*\{.*"(start|x|points|\w*labels|selected|ranker|choices)"\s*:', re.DOTALL
)
# What an upload puts before a file's name, differently in every installation.
_UPLOAD = r"^/data/upload/(?:\d+/)?[0-9a-f]{8}-"


def label_studio(file: VoteFile) -> pd.DataFrame:
    """Read the annotations that are neither cancelled nor rejected."""
    # A target storage names its files by number alone, and puts the task inside the annotation.
    if not file.is_json and not file.path.name.isdecimal():
        return _flat(file, file.table(_BOOKKEEPING))
    tasks = {
        number: one["task"] | {"annotations": [one]}
        if "result" in one and isinstance(one.get("task"), dict)
        else one
        for number, one in file.records.items()
    }
    if any("annotations" in task or "completions" in task for task in tasks.values()):
        return _nested(file, tasks)
    return _flat(file, Sheet(file.path, records_frame(tasks.values(), tasks)))


def _rows(file: VoteFile, sheet: Sheet, data: pd.DataFrame, **columns: Any) -> pd.DataFrame:
    """Describe each annotation. An uploaded file gets its name back, unless another shares it."""
    is_named = "item" in file.options
    task, inputs = sheet.column("id"), Sheet(file.path, data)
    rows = submissions(file, sheet, data, task, **columns)
    own = None if is_named or is_batch(inputs) else inputs.find("id", "item", "item_id")
    if own and (inputs.column(own) != task).any():
        warn(
            f"{file.path}: the items are Label Studio's task numbers, which differ from the "
            f"tasks' own {own!r}. To use that, give item={own!r} (--item-column {own})."
        )
    names = rows["item"].str.replace(_UPLOAD, "", regex=True)
    is_clear = is_named and names.nunique() == rows["item"].nunique()
    return rows.assign(item=names) if is_clear else rows


def _flat(file: VoteFile, sheet: Sheet) -> pd.DataFrame:
    """Read an export with one row per annotation, where data and answers look alike."""
    task, worker = sheet.column("id"), sheet.column("annotator")
    reserved = {*map(fold, _BOOKKEEPING), "agreement"}
    data = sheet.cells.loc[:, [fold(name) not in reserved for name in sheet.cells]]
    fields = data.map(_unpack)
    unread = fields.map(_REGIONS.match).notna()
    file.dropped[NOT_A_CHOICE] += int(unread.to_numpy().sum())
    fields = fields.mask(unread, "").loc[:, ~unread.any() | (~unread & (fields != "")).any()]
    for name in filter(None, map(Sheet(file.path, data).find, file.answers)):
        listed = fields[name].str.startswith("[") if name in fields else unread[name]
        sheet.refuse(listed, f"{name!r} is not one choice on the whole task. Export as JSON.")
    answer, time = sheet.get("annotation_id"), sheet.get("updated_at", "created_at")
    rows = _rows(file, sheet, data, worker=worker, answer=answer, time=time)
    questions = fields[[]]
    if "predicate" not in rows:
        questions = infer_questions(file, fields, task, [sheet.find("label") or ""])
    for name, cells in () if file.answers else questions.items():
        sheet.refuse(cells.str.startswith('["'), f"{name!r} has several answers. Export as JSON.")
    dropped = ((worker == "") & (answer == "")).map({True: "unannotated", False: ""})
    return by_question(file, rows, dropped, questions, fields)


def _unpack(cell: str) -> str:
    """Return the label in a cell, which is JSON unless it is a single choice."""
    if not cell.startswith(("{", "[{")):
        return cell
    try:
        value = parse_json(cell, "")
    except ValueError:
        return cell
    return _label(value[0] if isinstance(value, list) and len(value) == 1 else value) or cell


def _label(value: Any) -> str | None:
    """Return the label of a control's value, or None if it does not classify the whole task."""
    if not isinstance(value, dict) or len(value) != 1 or next(iter(value)) not in _CONTROLS:
        return None
    (chosen,) = value.values()
    chosen = chosen if isinstance(chosen, list) else [chosen]
    return join_choices(
        "/".join(map(str, c)) if isinstance(c, list) else json_cell(c) for c in chosen
    )


def _nested(file: VoteFile, tasks: dict[int, dict[str, Any]]) -> pd.DataFrame:
    """Read the full JSON export."""
    found = []
    for number, task in tasks.items():
        with laid_out_as("Label Studio", file.path, number):
            found += [(number, *row) for row in _annotations(file, task)]
            file.dropped["draft"] += len(task.get("drafts") or ())
    numbers, *parts = zip(*found, strict=True)
    about, data, said, gold = (records_frame(part, numbers) for part in parts)
    sheet = Sheet(file.path, data.assign(id=about.pop("id")))
    dropped = about.pop("dropped")
    return by_question(file, _rows(file, sheet, data, **about), dropped, said, gold=gold)


def _annotations(file: VoteFile, task: dict[str, Any]) -> Iterator[tuple[dict[str, Any], ...]]:
    """Yield each annotation's bookkeeping, data, answers and gold."""
    data = dict((task.get("data") or {}).items())
    annotations = task.get("annotations") or task.get("completions") or []
    if not annotations:
        yield {"id": task.get("id"), "worker": "", "dropped": "unannotated"}, data, {}, {}
    # Oldest first, so that a change of mind wins.
    for annotation in sorted(annotations, key=lambda one: str(one.get("created_at") or "")):
        said: dict[int | None, dict[str, str]] = {}  # by the place in a list of items, if any
        unread = set()
        for result in annotation.get("result") or []:
            if "from_name" not in result:  # a relation between spans
                continue
            name, label = str(result["from_name"]), _label(result["value"])
            if name == "reason" and result.get("type") == "textarea":
                label = join_choices(result["value"]["text"])
            if label is None:
                unread.add(name)
            else:
                said.setdefault(result.get("item_index"), {})[name] = label
        reviews = sorted(annotation.get("reviews") or [], key=lambda one: one.get("id", 0))
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            dropped = "cancelled"
        elif reviews and reviews[-1].get("accepted") is False:
            dropped = "rejected"
        else:
            dropped = NOT_A_CHOICE if unread and not said else ""
        worker = annotation.get("completed_by")
        if isinstance(worker, dict):
            worker = worker.get("email") or worker.get("id")
        about = {"id": task.get("id"), "worker": worker, "dropped": dropped}
        about["answer"] = annotation.get("id")
        about["time"] = annotation.get("updated_at") or annotation.get("created_at")
        file.dropped[NOT_A_CHOICE] += 0 if dropped else len(unread)
        for place, labels in (said or {None: {}}).items():
            own = {"id": _part(about["id"], place)}
            shown = {key: _part(value, place) for key, value in data.items()}
            yield about | own, shown, labels, labels if annotation.get("ground_truth") else {}


def _part(value: Any, place: int | None) -> Any:
    """Narrow what is said of a task down to one of the items that it lists."""
    if place is None:
        return value
    if isinstance(value, list) and 0 <= place < len(value):
        return value[place]
    return f"{json_cell(value)}#{place}"
