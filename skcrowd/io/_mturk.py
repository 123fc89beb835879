"""Amazon Mechanical Turk's batch results."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from skcrowd.io._files import PathLike, parse_json, where
from skcrowd.io._long import Answers, Export, Labels, join_choices
from skcrowd.io._sheet import Sheet, fold, read_sheet


def read_mturk(
    path: PathLike,
    *,
    item: str | None = None,
    answers: Answers = None,
    labels: Labels = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read the batch results of Amazon Mechanical Turk, without rejected assignments.

    Parameters
    ----------
    path : path-like
    item : str, optional
        The input that holds your id, with or without ``Input.``; by default the ``HITId``. If a
        HIT shows several items, as ``image1`` and ``image2``, give ``"image"``: each is paired
        with the answers that end in its number.
    answers, labels, encoding
        As for :func:`read_votes`. The radio buttons ``Answer.q.yes`` and ``Answer.q.no`` are the
        one question ``q``.

    Returns
    -------
    DataFrame
        As for :func:`read_votes`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_mturk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "batch.csv")
    ...     _ = path.write_text(
    ...         "HITId,WorkerId,AssignmentStatus,Answer.q.yes,Answer.q.no\n"
    ...         "H1,W1,Submitted,true,false\nH1,W2,Rejected,false,true\n"
    ...     )
    ...     table = read_mturk(path)
    >>> table["label"].tolist(), table.attrs["dropped"]
    (['yes'], {'rejected': 1})
    """
    headings = ["HITId", "WorkerId", "AssignmentStatus"]
    sheet = read_sheet(path, headings, encoding=encoding, optional_tail=["Approve", "Reject"])
    task, worker, status = sheet.column("HITId"), sheet.column("WorkerId"), sheet.get(headings[2])
    known = status.str.lower().isin(["submitted", "approved", "rejected", ""])
    sheet.refuse(~known, "the status is {}; expected Submitted, Approved or Rejected.", status)
    pending = (sheet.get("Reject") != "") & (status.str.lower() != "approved")
    rejected = (status.str.lower() == "rejected") | pending
    fields = _answer_fields(sheet)
    export = Export(
        sheet,
        task,
        worker,
        inputs=sheet.prefixed("Input."),
        questions=_questions(sheet, fields),
        dropped=rejected.map({True: "rejected", False: ""}),
        others=pd.concat([fields, fields.add_prefix("Answer.")], axis=1),
    )
    return _one_item_per_row(export, item).votes(item, answers, labels)


def _answer_fields(sheet: Sheet) -> pd.DataFrame:
    """Return the ``Answer.`` columns, with the JSON of ``taskAnswers`` spread out like them."""
    fields = sheet.prefixed("Answer.")
    if (name := Sheet(sheet.path, fields).find("taskAnswers")) is None:
        return fields
    rows = [
        dict(_flatten(parse_json(cell or "{}", where(sheet.path, line))))
        for line, cell in fields.pop(name).items()
    ]
    spread = pd.DataFrame(rows, fields.index, dtype=object)
    return pd.concat([fields, spread.where(spread.notna(), "")], axis=1)


def _flatten(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            value = parse_json(value, name)
        except ValueError:  # a worker's own words may start with a bracket
            value = value.strip()
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value[0]
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flatten(inner, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        yield name, join_choices(value)
    elif value is not None:
        yield name, str(value).lower() if isinstance(value, bool) else str(value).strip()


def _questions(sheet: Sheet, fields: pd.DataFrame) -> pd.DataFrame:
    """Gather the fields that the form's elements write into one column per question."""
    questions, options = {}, defaultdict[str, dict[str, pd.Series]](dict)
    for name, cells in fields.items():
        question, _, option = name.partition(".")
        if option and cells.str.lower().isin(["true", "false", ""]).all() and any(cells):
            options[question][option] = cells
        elif fold(option) in ("label", "labels"):
            questions[question] = cells.map(lambda cell: dict(_flatten(cell)).get("", cell))
        else:
            questions[name] = cells
    for question, boxes in options.items():
        if len(boxes) == 1:  # a lone checkbox
            (questions[question],) = boxes.values()
        else:
            ticks = pd.DataFrame(boxes).map(str.lower) == "true"
            chosen = [join_choices(ticks.columns[row]) for row in ticks.to_numpy()]
            questions[question] = pd.Series(chosen, fields.index)
    return pd.DataFrame(questions, sheet.cells.index, dtype=object)


def _one_item_per_row(export: Export, item: str | None) -> Export:
    """Split HITs that show ``item1``, ``item2`` and so on."""
    if item is None or Sheet(export.sheet.path, export.inputs).find(item):
        return export
    slots: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for name, cells in export.questions.items():
        if numbered := re.fullmatch(r"(.*\D)(\d+)", name):
            slots[numbered[2]][numbered[1].rstrip("_- ")] = cells
    ids = {
        numbered[1]: cells
        for name, cells in export.inputs.items()
        if (numbered := re.fullmatch(rf"{re.escape(item)}[-_ ]?(\d+)", name, re.I))
    }
    if not ids:
        return export
    shown = pd.concat(ids.values())
    questions = pd.concat(pd.DataFrame(slots[number], export.task.index) for number in ids)
    filled = (shown != "").to_numpy()  # the last HIT of a batch may have fewer items
    lines = shown.index[filled]
    return replace(
        export,
        task=export.task[lines],
        worker=export.worker[lines],
        dropped=export.dropped[lines],
        inputs=shown[filled].to_frame(item),
        questions=questions[filled].fillna(""),
        others=shown[filled].to_frame()[[]],
    )
