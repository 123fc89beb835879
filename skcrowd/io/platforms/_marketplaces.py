"""The results of paid crowds: Toloka, Appen (once Figure Eight or CrowdFlower) and MTurk."""

import html
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import AND, join_choices, parse_json, warn, where
from skcrowd.io._sheet import Sheet, records_frame
from skcrowd.io.platforms._long import VoteFile, by_question, infer_questions, submissions
from skcrowd.votes import NO, YES, fold

_REVIEW = ["ACCEPT:verdict", "ACCEPT:comment"]
_COUNTED = ["", "submitted", "approved", "accepted"]
_DROPPED = ["rejected", "expired", "skipped", "active"]

_ZONES = {r"\bPDT\b": "-0700", r"\bPST\b": "-0800", r"\b(GMT|UTC)\b": "+0000"}
MAX_NUMBERS = 10  # in one heading; each costs a copy of it


def toloka(file: VoteFile) -> pd.DataFrame:
    """Read the assignments that were submitted and not rejected."""
    worker, task, state = headings = [f"ASSIGNMENT:{n}" for n in ("worker_id", "task_id", "status")]
    sheet = file.table(headings, optional_tail=_REVIEW)
    workers, inputs, status = sheet.column(worker), sheet.prefixed("INPUT:"), sheet.get(state)
    reason = status.str.lower()
    expected = ", ".join(_COUNTED[1:] + _DROPPED)
    sheet.refuse(~reason.isin(_COUNTED + _DROPPED), f"the status is {{}}, not {expected}.", status)
    # The requester writes a verdict into the file, which takes effect once it is uploaded.
    verdict = sheet.get("ACCEPT:verdict")
    sheet.refuse(~verdict.isin(["+", "-", ""]), "the verdict is {}; expected + or -.", verdict)
    reason = reason.mask((verdict == "-") & reason.isin(["", "submitted"]), "rejected")
    if not sheet.find(task) and inputs.shape[1] == 1:
        task = f"INPUT:{inputs.columns[0]}"
    if "label" in file.options:
        file.options["label"] = file.options["label"].removeprefix("OUTPUT:")
    file.answers = {name.removeprefix("OUTPUT:"): new for name, new in file.answers.items()}
    answer = sheet.get("ASSIGNMENT:assignment_id")
    time = sheet.get("ASSIGNMENT:submitted", "ASSIGNMENT:started")
    task = sheet.get(task)
    rows = submissions(file, sheet, inputs, task, worker=workers, answer=answer, time=time)
    dropped = reason.where(reason.isin(_DROPPED), "")
    questions, gold = sheet.prefixed("OUTPUT:"), sheet.prefixed("GOLDEN:")
    return by_question(file, rows, dropped, questions, gold=gold)


def appen(file: VoteFile) -> pd.DataFrame:
    """Read the judgments that are not tainted."""
    sheet = file.table(["_unit_id", "_worker_id", "_tainted"])
    if sheet.find("_trusted_judgments", "_unit_state") and not sheet.find("_worker_id"):
        raise ValueError(
            f"{file.path} is the aggregated report, which has no votes; download the full report."
        )
    task, worker = sheet.column("_unit_id"), sheet.column("_worker_id")
    tainted = sheet.get("_tainted")
    dropped = tainted.str.lower().map({"true": "tainted", "false": "", "": ""})
    sheet.refuse(dropped.isna(), "_tainted is {}; expected true or false.", tainted)
    time = sheet.get("_created_at")
    if "/" in "".join(time):
        file.time_format = "%m/%d/%Y %H:%M:%S"

    own = sheet.cells.loc[:, ~sheet.cells.columns.str.startswith("_")]
    fields = own.map(lambda cell: join_choices(cell.split("\n")))
    is_gold = fields.columns.str.lower().str.endswith("_gold")
    gold = fields.loc[:, is_gold].rename(columns=lambda name: name[: -len("_gold")])
    gold.loc[sheet.get("_golden").str.lower() == "false"] = ""  # a retired test question
    fields = fields.loc[:, ~is_gold].apply(_fill_checkbox)
    for name in gold:
        if not any(AND in cell for cell in fields.get(name, ())):  # so it lists what would pass
            gold[name] = gold[name].map(lambda cell: "" if AND in cell else cell)
    rows = submissions(file, sheet, own, task, worker=worker, answer=sheet.get("_id"), time=time)
    questions = infer_questions(file, fields, task, gold.columns)
    return by_question(file, rows, dropped, questions, fields, gold)


def _fill_checkbox(cells: pd.Series) -> pd.Series:
    return cells.mask(cells == "", "false") if set(cells.str.lower()) == {"true", ""} else cells


def mturk(file: VoteFile) -> pd.DataFrame:
    """Read the assignments that are neither rejected nor marked for rejection."""
    sheet = file.table(["HITId", "WorkerId", "AssignmentStatus"], ["Approve", "Reject"])
    task, worker = sheet.column("HITId"), sheet.column("WorkerId")
    status = sheet.get("AssignmentStatus")
    known = status.str.lower().isin(["submitted", "approved", "rejected", ""])
    sheet.refuse(~known, "the status is {}; expected Submitted, Approved or Rejected.", status)
    pending = (sheet.get("Reject") != "") & (status.str.lower() != "approved")
    rejected = (status.str.lower() == "rejected") | pending
    fields = _answer_fields(sheet)
    inputs = sheet.prefixed("Input.")
    if "text" in inputs:  # which MTurk pastes into a page
        inputs["text"] = inputs["text"].map(lambda text: html.unescape(text.replace("<br>", "\n")))
    questions, buttons = _questions(sheet, fields)
    others = pd.concat([buttons, fields, fields.add_prefix("Answer.")], axis=1)
    if "item" in file.options:
        inputs, questions, others = _one_item_per_row(file, inputs, questions, others, ~rejected)
    lines = inputs.index
    sheet = Sheet(file.path, sheet.cells.loc[lines])
    file.time_format = "%a %b %d %H:%M:%S %z %Y"
    time = sheet.get("SubmitTime").replace(_ZONES, regex=True)
    answer = sheet.get("AssignmentId")
    worker = worker[lines]
    rows = submissions(file, sheet, inputs, task[lines], worker=worker, answer=answer, time=time)
    dropped = rejected[lines].map({True: "rejected", False: ""})
    return by_question(file, rows, dropped, questions, others)


def _answer_fields(sheet: Sheet) -> pd.DataFrame:
    """Return the ``Answer.`` columns, with the JSON of ``taskAnswers`` spread out like them."""
    fields = sheet.prefixed("Answer.")
    if (name := Sheet(sheet.path, fields).find("taskAnswers")) is None:
        return fields
    rows = [
        dict(_flatten(parse_json(cell or "{}", where(sheet.path, line))))
        for line, cell in fields.pop(name).items()
    ]
    return pd.concat([fields, records_frame(rows, fields.index, str)], axis=1)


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
        warn(f"{sheet.path}: read the buttons {preview(group)} as the one question {name!r}.")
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


class _Pattern(NamedTuple):
    """What stands before and after the number in a name."""

    before: str
    after: str

    @property
    def stem(self) -> str:
        return (self.before + self.after).strip("_-. ")


def _one_item_per_row(
    file: VoteFile,
    shown: pd.DataFrame,
    questions: pd.DataFrame,
    others: pd.DataFrame,
    is_kept: pd.Series,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Give each item its own inputs and answers, and count the answers about something else."""
    item = file.options["item"]
    inputs = {pattern.stem: names for pattern, names in _numbered(shown).items()}
    is_answered = questions[is_kept] != ""
    if exact := Sheet(file.path, shown).find(item):
        own = next((stem for stem, names in inputs.items() if exact in names.values()), None)
        if own is None or file.answers:
            return shown, questions, others
        groups = _paired(questions, inputs, own, ())
        rest = [name for g in groups.values() for n, name in g.items() if inputs[own][n] != exact]
        file.dropped[f"about another {own}"] += int(is_answered[rest].to_numpy().sum())
        return shown, questions.drop(columns=rest), others
    own = next((stem for stem in inputs if fold(stem) == fold(item.removeprefix("Input."))), None)
    if own is None:
        return shown, questions, others
    groups = _paired(questions, inputs, own, file.answers)
    paired = [name for names in groups.values() for name in names.values()]
    file.dropped[f"not about one {own}"] += int(is_answered.drop(columns=paired).to_numpy().sum())

    def stacked(table: pd.DataFrame, columns: dict[str, dict[int, str]]) -> pd.DataFrame:
        slots = (
            {stem: table.get(names.get(n), "") for stem, names in columns.items()}
            for n in inputs[own]
        )
        return pd.concat(pd.DataFrame(slot, table.index) for slot in slots)

    shown, questions = stacked(shown, inputs), stacked(questions, groups)
    filled = (shown[own] != "").to_numpy()  # the last task of a batch may have fewer items
    file.dropped[f"without a {own}"] += int((questions[~filled] != "").to_numpy().sum())
    return shown[filled].rename(columns={own: item}), questions[filled], shown[filled][[]]


def _numbered(names: Iterable[str]) -> dict[_Pattern, dict[int, str]]:
    """Group names that differ only in one number. A name with two numbers is in two groups."""
    groups: dict[_Pattern, dict[int, str]] = defaultdict(dict)
    for name in names:
        for number in islice(re.finditer(r"[-_ ]?(\d{1,9})", name), MAX_NUMBERS):
            groups[_Pattern(name[: number.start()], name[number.end() :])][int(number[1])] = name
    return groups


def _paired(
    questions: Iterable[str], inputs: dict[str, dict[int, str]], own: str, wanted: Collection[str]
) -> dict[str, dict[int, str]]:
    """Return the questions that are asked about each of the inputs `own`, by number."""
    groups, slots = _numbered(questions), inputs[own].keys()
    named = {pattern for pattern in groups if fold(pattern.before).endswith(fold(own))}
    rivals = {fold(stem) for stem in inputs} - {fold(own)}
    n_rivals = len(rivals & {fold(pattern.before) for pattern in groups})
    paired: dict[str, dict[int, str]] = {}
    taken: set[str] = set()
    for pattern in sorted(groups, key=lambda pattern: (pattern not in named, len(pattern.after))):
        names = groups[pattern]
        # An answer that is named after another input is about that one, unless no other is asked.
        is_rivals = fold(pattern.before) in rivals and (bool(named) or n_rivals > 1)
        fits = names.keys() == slots and not is_rivals
        is_asked = fold(pattern.stem) in map(fold, wanted)
        if (fits or (is_asked and names.keys() <= slots)) and taken.isdisjoint(names.values()):
            paired.setdefault(pattern.stem or "label", names)
            taken.update(names.values())
    return paired
