"""Amazon Mechanical Turk's batch results."""

import html
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._cells import join_choices
from skcrowd.io._files import PathLike, parse_json, where
from skcrowd.io._sheet import Sheet, check_file_options, read_sheet
from skcrowd.io.platforms._long import Answers, Export, Labels, named
from skcrowd.io.platforms._slots import one_item_per_row
from skcrowd.votes import NO, YES, fold


def read_mturk(
    path: PathLike,
    *,
    item: str | None = None,
    answers: Answers = None,
    labels: Labels = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read the batch results of Amazon Mechanical Turk, without rejected assignments.

    Parameters
    ----------
    path : path-like
    item : str, optional
        The input that holds your id, with or without ``Input.``; by default the ``HITId``. If a
        HIT shows several items, as ``image1`` and ``image2``, give ``"image"``: each is paired
        with the answers that have its number, and other answers are counted as left out.
    answers, labels, sheet, encoding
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
    check_file_options([path], sheet, encoding)
    headings = ["HITId", "WorkerId", "AssignmentStatus"]
    source = read_sheet(
        path, headings, encoding=encoding, sheet=sheet, optional_tail=["Approve", "Reject"]
    )
    task, worker, status = (
        source.column("HITId"),
        source.column("WorkerId"),
        source.get(headings[2]),
    )
    known = status.str.lower().isin(["submitted", "approved", "rejected", ""])
    source.refuse(~known, "the status is {}; expected Submitted, Approved or Rejected.", status)
    pending = (source.get("Reject") != "") & (status.str.lower() != "approved")
    rejected = (status.str.lower() == "rejected") | pending
    fields = _answer_fields(source)
    inputs = source.prefixed("Input.")
    if "text" in inputs:  # which MTurk pastes into a page
        inputs["text"] = inputs["text"].map(lambda text: html.unescape(text.replace("<br>", "\n")))
    questions, buttons = _questions(source, fields)
    export = Export(
        source,
        task,
        worker,
        inputs=inputs,
        questions=questions,
        dropped=rejected.map({True: "rejected", False: ""}),
        others=pd.concat([buttons, fields, fields.add_prefix("Answer.")], axis=1),
        answer=source.get("AssignmentId"),
        time=source.get("SubmitTime"),
        time_format="%a %b %d %H:%M:%S %z %Y",
    )
    if item is not None:
        export = one_item_per_row(export, item, named(answers))
    return export.votes(item, answers, labels)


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


def _questions(sheet: Sheet, fields: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Gather the form's fields into a column per question. Also return its single buttons."""
    questions, options = {}, defaultdict[str, dict[str, pd.Series]](dict)
    for name, cells in fields.items():
        question, _, option = name.partition(".")
        if option and cells.str.lower().isin(["true", "false", ""]).all() and any(cells):
            options[question][option] = cells
        elif fold(option) in ("label", "labels"):
            is_taken = question in fields or question in questions
            questions[name if is_taken else question] = cells.map(
                lambda cell: dict(_flatten(cell)).get("", cell)
            )
        else:
            questions[name] = cells
    lone = {name: next(iter(boxes.items())) for name, boxes in options.items() if len(boxes) == 1}
    buttons = pd.DataFrame(
        {name: cells for name, (_, cells) in lone.items()}, fields.index, dtype=object
    )
    for group in _radio_groups(lone):
        stems = {re.sub(r"[-_ ]?(?<!\d)\d+$", "", button) for button in group}
        name = (stems.pop() if len(stems) == 1 else "") or "label"
        while name not in group and (name in options or name in questions):
            name += "_"
        boxes = {_caption(button, lone[button][0]): options.pop(button) for button in group}
        options[name] = {caption: cells for caption, box in boxes.items() for cells in box.values()}
        warnings.warn(
            f"{sheet.path}: read the buttons {preview(group)} as the one question {name!r}.",
            stacklevel=3,
        )
    for stem, boxes in options.items():
        question = f"{stem}_" if stem in questions else stem
        if len(boxes) == 1 and fold(next(iter(boxes))) not in NO[2:]:  # a lone checkbox
            (questions[question],) = boxes.values()
        else:
            ticks = pd.DataFrame(boxes).map(str.lower) == "true"
            chosen = [join_choices(ticks.columns[row]) for row in ticks.to_numpy()]
            questions[question] = pd.Series(chosen, fields.index)
    return pd.DataFrame(questions, sheet.cells.index, dtype=object), buttons


def _caption(name: str, value: str) -> str:
    """Return what a button says. One without a value is sent as ``on``."""
    return name if value == "on" and fold(name) in YES + NO else value


def _radio_groups(lone: dict[str, tuple[str, pd.Series]]) -> Iterator[list[str]]:
    """Find the runs of buttons that have a name each, but of which a worker picks one."""
    names = [name for name, (value, _) in lone.items() if _caption(name, value) != "on"]
    while names:
        captions, n_ticks, size = list[str](), 0, 0
        for name in names:
            value, cells = lone[name]
            caption, n_ticks = fold(_caption(name, value)), n_ticks + (cells.str.lower() == "true")
            if caption in captions or np.max(n_ticks) > 1:
                break
            captions.append(caption)
            opposed = not set(captions).isdisjoint(YES) and not set(captions).isdisjoint(NO)
            if len(captions) > 1 and (opposed or np.min(n_ticks) == 1):
                size = len(captions)
        if size:
            yield names[:size]
        names = names[size or 1 :]
