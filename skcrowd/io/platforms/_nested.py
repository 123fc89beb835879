"""Prodigy, Argilla and Zooniverse, whose exports nest the answers inside each record."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import join_choices, warn, where
from skcrowd.io._sheet import Sheet, records_frame
from skcrowd.io.platforms._labels import meaning
from skcrowd.io.platforms._long import NOT_A_CHOICE, VoteFile, submissions
from skcrowd.votes import fold, json_cell, unpack

Record: TypeAlias = dict[str, Any]

_Menu: TypeAlias = frozenset[str]

_PRODIGY = """answer label accept options spans meta _input_hash _task_hash _view_id _timestamp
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

_ARGILLA = """id external_id status fields metadata responses inputs annotation annotation_agent
    _server_id""".split()  # noqa: SIM905
# The reason to leave out a response with each status.
_STATUSES = {
    **dict.fromkeys(["", "submitted", "validated"], ""),
    **dict.fromkeys(["draft", "default", "edited"], "draft"),
    "discarded": "discarded",
}
_FLAT = re.compile(r"^(.+)\.responses$", re.IGNORECASE)

_ZOONIVERSE = """classification_id user_name user_id workflow_id created_at gold_standard
    annotations subject_data subject_ids""".split()  # noqa: SIM905
_UNKNOWN = "unknown answer label"  # what is exported for an answer that the workflow lacks


class Response(NamedTuple):
    """One worker's answer to one question. `dropped` is the reason not to count it."""

    worker: str = ""
    predicate: str = ""
    label: str = ""
    dropped: str = ""
    gold: str = ""
    answer: str = ""
    time: str = ""


def _records(file: VoteFile, headings: Iterable[str]) -> dict[int, Record]:
    """Return the records of JSON, or the rows of a table that was made from it, by line."""
    if file.is_json:
        return file.records
    source = file.table(headings)
    for name in source.cells:
        source.find(name)  # which refuses a heading that is there twice
    rows = source.cells.rename(columns={source.find(name): name for name in headings})
    return dict(zip(rows.index, rows.to_dict("records"), strict=True))


def _label(value: Any) -> str | None:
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


def _gather(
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


def prodigy(file: VoteFile) -> pd.DataFrame:
    """Read Prodigy's tasks. A task's `label` is the question, and its `answer` is the vote.

    A task with options is the question ``accept``. `item` and `worker` may be keys of ``meta``.
    """
    file.accept("label", "answer|label|accept")
    file.accept("predicate", "label")
    tasks = []
    menus = defaultdict[tuple[str, _Menu], list[Record]](list)
    for line, record in _records(file, _PRODIGY).items():
        with laid_out_as("Prodigy", file.path, line):
            for task in _with_versions(record):
                tasks.append((line, task))
                if menu := _menu(task):
                    menus[json_cell(task.get("label")) or "accept", menu].append(task)
    _name_questions(file.path, menus)
    return _gather(file, "Prodigy", tasks, _prodigy_responses, _with_meta, ["_input_hash"])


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
        warn(
            f"{path}: some items were asked again with other options. Those answers were read as "
            f"questions of their own, {preview(dict.fromkeys(further))}."
        )


def _with_meta(task: Record) -> Record:
    meta = unpack(task.get("meta")) or {}
    own = {key: value for key, value in task.items() if not isinstance(value, list | dict)}
    return meta | {f"meta.{key}": value for key, value in meta.items()} | own


def _prodigy_responses(task: Record) -> Iterator[Response]:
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
        label = _label(chosen)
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


def argilla(file: VoteFile) -> pd.DataFrame:
    """Read the submitted responses to each question. Suggestions are not votes.

    `item` may be a field or a key of the metadata; by default it is the record's id.
    """
    file.accept("worker", r".*\.users|user id")
    file.accept("label", "responses")
    if flat := _FLAT.fullmatch(file.options.get("label", "")):
        file.answers.setdefault(flat[1])
        del file.options["label"]
    file.answers = {_FLAT.sub(r"\1", name): new for name, new in file.answers.items()}
    records = _records(file, _ARGILLA)
    ids = ["external_id", "id"]
    table = _gather(file, "Argilla", records.items(), _argilla_responses, _with_fields, ids)
    if file.dropped["unannotated"] == len(records):
        raise ValueError(
            f"{file.path} is Argilla's export without responses, and suggestions are not votes. "
            "Export the records with records(with_responses=True).to_list(flatten=True)."
        )
    if any(map(_lacks_status, records.values())):
        warn(
            f"{file.path} does not say which responses are drafts or discarded, so all count. To "
            "leave those out, export the records with to_list(flatten=True)."
        )
    return table


def _with_fields(record: Record) -> Record:
    inputs: Record = {}
    for group in ("metadata", "inputs", "fields"):
        if isinstance(values := unpack(record.get(group)), dict):
            inputs |= values | {f"{group}.{key}": value for key, value in values.items()}
    own = {key: value for key, value in record.items() if not isinstance(value, list | dict | None)}
    return inputs | own


def _argilla_responses(record: Record) -> Iterator[Response]:
    if "annotation_agent" in record:  # the oldest datasets have one answer per record
        value = unpack(record.get("annotation"))
        if json_cell(value):
            yield _by_status("annotation", value, record["annotation_agent"], record.get("status"))
        return
    for key, cell in record.items():
        value = unpack(cell)
        if not value:
            continue
        if key == "responses":
            yield from _nested(value)
        elif flat := _FLAT.fullmatch(key):
            yield from _flattened(record, flat[1], value)
        elif isinstance(value, list) and isinstance(value[0], dict) and "user_id" in value[0]:
            yield from _nested({key: value})


def _flattened(record: Record, question: str, values: Any) -> Iterator[Response]:
    """Pair up the lists of values, users and statuses."""
    folded = {key.casefold(): unpack(cell) for key, cell in record.items()}
    prefix = f"{question.casefold()}.responses"
    users = folded[f"{prefix}.users"]
    statuses = folded.get(f"{prefix}.status") or [None] * len(users)
    if not all(isinstance(some, list) for some in (values, users, statuses)):
        raise TypeError(f"the responses to {question} are not lists")
    if not len(values) == len(users) == len(statuses):
        raise ValueError(f"the responses to {question} and their users differ in number")
    for value, user, status in zip(values, users, statuses, strict=True):
        yield _by_status(question, value, user, status)


def _nested(responses: Any) -> Iterator[Response]:
    if isinstance(responses, dict):  # by question
        for question, some in responses.items():
            for one in some or []:
                yield _by_status(question, one["value"], one["user_id"], one.get("status"))
        return
    for one in responses:  # by user. One who discards a record may have answered nothing.
        for question, said in (one["values"] or {"": {"value": None}}).items():
            if said is not None:
                yield _by_status(question, said["value"], one.get("user_id"), one.get("status"))


def _lacks_status(record: Record) -> bool:
    responses = unpack(record.get("responses"))
    if not isinstance(responses, dict):
        return False
    return any("status" not in one for some in responses.values() for one in some or [])


def _by_status(question: str, value: Any, user: Any, status: Any) -> Response:
    if isinstance(user, list | dict):
        raise TypeError("expected one record after another, and not whole columns")
    state = json_cell(status).lower()
    if state not in _STATUSES:
        raise ValueError(f"the status is {state[:40]}, not submitted, draft or discarded")
    label = _label(value)
    dropped = _STATUSES[state]
    if not dropped and label is None:
        dropped = NOT_A_CHOICE
    elif not dropped and value is None:
        dropped = "blank"
    worker = "" if user == "None" else json_cell(user)  # as a deleted user is written
    return Response(worker, question, label or "", dropped)


def zooniverse(file: VoteFile) -> pd.DataFrame:
    """Read the tasks that ask for a choice, under their keys such as ``T0``.

    `answers` may also give a task's wording. `item` may be a key of the subjects' metadata.
    """
    file.accept("label", "annotations")
    records = _records(file, _ZOONIVERSE)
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
            yield _zooniverse_response(row, question, task)
            file.dropped["details of a survey"] += _n_details(task)

    table = _gather(file, "Zooniverse", records.items(), responses, _with_subject, ["subject_ids"])
    for question in table["predicate"].unique():
        if len(worded := sorted(wordings[question] - {""})) > 1:
            warn(
                f"{file.path}: {question!r} was worded as {preview(worded)}. If these are "
                "different questions, name each wording as an answer (--answer)."
            )
    return table


def _with_subject(row: Record) -> Record:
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


def _zooniverse_response(row: Record, question: str, task: Record) -> Response:
    value = task.get("value")
    parts = value if isinstance(value, list) else [value]
    label = _label([_choice(part) for part in parts])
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
