"""Label Studio's exports: JSON, JSON-MIN, CSV and TSV."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd.io._cells import join_choices
from skcrowd.io._files import PathLike, kind_of, parse_json, read_text, where
from skcrowd.io._sheet import Sheet, check_file_options, read_sheet, records_frame
from skcrowd.io.platforms._long import (
    NOT_A_CHOICE,
    Answers,
    Export,
    Labels,
    infer_questions,
    is_batch,
    named,
)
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


def read_label_studio(
    path: PathLike,
    *,
    item: str | None = None,
    answers: Answers = None,
    labels: Labels = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read Label Studio's annotations, without cancelled and rejected ones, drafts or predictions.

    Parameters
    ----------
    path : path-like
        A JSON, JSON-MIN, CSV or TSV export, or one annotation from a target storage. Only
        JSON marks ground truth and rejections.
    item : str, optional
        The key of the tasks' data that holds your id; by default the task's id. An uploaded file
        gets its original name back, if no other upload shares it. Where a task lists several items
        that are classified one by one, give the list's key; other ids get ``#0``, ``#1`` and so on.
    answers, labels, sheet, encoding
        As for :func:`read_votes`. Only JSON marks its answers. In the others they are by default
        ``label``, and the columns that differ between the annotations of a task.

    Returns
    -------
    DataFrame
        As for :func:`read_votes`. In JSON, `line` is the task's position in the file.

    Examples
    --------
    >>> import json, pathlib, tempfile
    >>> from skcrowd.io import read_label_studio
    >>> result = {"from_name": "pet", "type": "choices", "value": {"choices": ["cat"]}}
    >>> task = {"id": 1, "data": {}, "annotations": [{"completed_by": 4, "result": [result]}]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "export.json")
    ...     _ = path.write_text(json.dumps([task]))
    ...     read_label_studio(path).iloc[0, :4].tolist()
    ['1', 'pet', '4', 'cat']
    """
    check_file_options([path], sheet, encoding)
    path = Path(path)
    # A target storage names its files by number alone.
    if kind_of(path) != ".json" and not path.name.isdecimal():
        export = _flat(read_sheet(path, _BOOKKEEPING, encoding=encoding, sheet=sheet), answers)
    else:
        tasks = parse_json(read_text(path, encoding), str(path))
        tasks = tasks if isinstance(tasks, list) else [tasks]
        if not tasks or not all(isinstance(task, dict) for task in tasks):
            raise ValueError(f"{path}: expected a list of tasks, as Label Studio exports.")
        tasks = [
            one["task"] | {"annotations": [one]}
            if "result" in one and isinstance(one.get("task"), dict)
            else one
            for one in tasks
        ]
        if any("annotations" in task or "completions" in task for task in tasks):
            export = _nested(path, tasks)
        else:
            export = _flat(Sheet(path, _frame(tasks, range(1, len(tasks) + 1))), answers)
    table = export.votes(item, answers, labels)
    inputs = Sheet(path, export.inputs)
    own = None if item or is_batch(inputs) else inputs.find("id", "item", "item_id")
    if own and (inputs.column(own) != export.task).any():
        warnings.warn(
            f"{path}: the items are Label Studio's task numbers, which differ from the tasks' own "
            f"{own!r}. To use that, give item={own!r} (--item-column {own}).",
            stacklevel=2,
        )
    names = table["item"].str.replace(_UPLOAD, "", regex=True)
    if item is not None and names.nunique() == table["item"].nunique():
        table["item"] = names
    return table


def _flat(sheet: Sheet, answers: Answers) -> Export:
    """Describe an export with one row per annotation, where data and answers look alike."""
    task, worker = sheet.column("id"), sheet.column("annotator")
    reserved = {*map(fold, _BOOKKEEPING), "agreement"}
    data = sheet.cells.loc[:, [fold(name) not in reserved for name in sheet.cells]]
    fields = data.map(_unpack)
    unread = fields.map(_REGIONS.match).notna()
    fields = fields.mask(unread, "").loc[:, ~unread.any() | (~unread & (fields != "")).any()]
    for name in filter(None, map(Sheet(sheet.path, data).find, named(answers))):
        listed = fields[name].str.startswith("[") if name in fields else unread[name]
        sheet.refuse(listed, f"{name!r} is not one choice on the whole task. Export as JSON.")
    done = (worker != "") | (sheet.get("annotation_id") != "")
    if is_batch(sheet):
        questions = fields[[]]
    else:
        questions = infer_questions(sheet, fields, task, [sheet.find("label") or ""], answers)
    dropped = done.map({True: "", False: "unannotated"})
    for name, cells in () if answers else questions.items():
        sheet.refuse(cells.str.startswith('["'), f"{name!r} has several answers. Export as JSON.")
    answer, time = sheet.get("annotation_id"), sheet.get("updated_at", "created_at")
    export = Export(sheet, task, worker, data, questions, dropped, others=fields)
    left_out = Counter({NOT_A_CHOICE: int(unread.to_numpy().sum())})
    return replace(export, answer=answer, time=time, left_out=+left_out)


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


def _nested(path: Path, tasks: list[dict[str, Any]]) -> Export:
    """Describe the full JSON export."""
    rows = []
    for number, task in enumerate(tasks, 1):
        try:
            rows += [(number, *row) for row in _annotations(task)]
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(
                f"{where(path, number)}: not laid out as Label Studio does ({error!r}). "
                "Export it again as JSON."
            ) from None
    numbers, *parts = zip(*rows, strict=True)
    about, data, said, gold = (_frame(part, numbers) for part in parts)
    sheet = Sheet(
        path, pd.concat([about[["id"]], data.drop(columns="id", errors="ignore")], axis=1)
    )
    export = Export(sheet, about["id"], about["worker"], data, said, about["dropped"], gold)
    n_unread = sum(int(n or 0) for n in about.get("unread", ()))
    n_drafts = sum(len(task["drafts"]) for task in tasks if isinstance(task.get("drafts"), list))
    return replace(
        export,
        answer=about.get("answer", ""),
        time=about.get("time", ""),
        left_out=+Counter({NOT_A_CHOICE: n_unread, "draft": n_drafts}),
    )


def _annotations(task: dict[str, Any]) -> Iterator[tuple[dict[str, Any], ...]]:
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
        about["unread"] = 0 if dropped else len(unread)
        for place, labels in (said or {None: {}}).items():
            own = {"id": _part(about["id"], place)}
            shown = {key: _part(value, place) for key, value in data.items()}
            yield about | own, shown, labels, labels if annotation.get("ground_truth") else {}
            about["unread"] = 0


def _part(value: Any, place: int | None) -> Any:
    """Narrow what is said of a task down to one of the items that it lists."""
    if place is None:
        return value
    if isinstance(value, list) and 0 <= place < len(value):
        return value[place]
    return f"{json_cell(value)}#{place}"


def _frame(records: Iterable[dict[str, Any]], numbers: Iterable[int]) -> pd.DataFrame:
    rows = ({key: json_cell(value) for key, value in record.items()} for record in records)
    return records_frame(rows, numbers)
