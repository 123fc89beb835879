"""Argilla's records, flattened or nested, from its versions 1 and 2."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

from skcrowd.io.platforms._long import (
    NOT_A_CHOICE,
    Record,
    Response,
    VoteFile,
    gather,
    label_of,
    read_nested,
)
from skcrowd.votes import json_cell, unpack

_HEADINGS = """id external_id status fields metadata responses inputs annotation annotation_agent
    _server_id""".split()  # noqa: SIM905
# The reason to leave out a response with each status.
_STATUSES = {
    **dict.fromkeys(["", "submitted", "validated"], ""),
    **dict.fromkeys(["draft", "default", "edited"], "draft"),
    "discarded": "discarded",
}
_FLAT = re.compile(r"^(.+)\.responses$", re.IGNORECASE)


def read(file: VoteFile) -> pd.DataFrame:
    """Read the submitted responses to each question. Suggestions are not votes.

    `item` may be a field or a key of the metadata; by default it is the record's id.
    """
    file.accept("worker", r".*\.users|user id")
    file.accept("label", "responses")
    if flat := _FLAT.fullmatch(file.options.get("label", "")):
        file.answers.setdefault(flat[1])
        del file.options["label"]
    file.answers = {_FLAT.sub(r"\1", name): new for name, new in file.answers.items()}
    records = read_nested(file, _HEADINGS)
    table = gather(file, "Argilla", records.items(), _responses, _inputs, ["external_id", "id"])
    if file.dropped["unannotated"] == len(records):
        raise ValueError(
            f"{file.path} is Argilla's export without responses, and suggestions are not votes. "
            "Export the records with records(with_responses=True).to_list(flatten=True)."
        )
    if any(map(_lacks_status, records.values())):
        warnings.warn(
            f"{file.path} does not say which responses are drafts or discarded, so all count. To "
            "leave those out, export the records with to_list(flatten=True).",
            stacklevel=2,
        )
    return table


def _inputs(record: Record) -> Record:
    inputs: Record = {}
    for group in ("metadata", "inputs", "fields"):
        if isinstance(values := unpack(record.get(group)), dict):
            inputs |= values | {f"{group}.{key}": value for key, value in values.items()}
    for key, value in record.items():
        if value is not None and not isinstance(value, list | dict):
            inputs[key] = value
    return inputs


def _responses(record: Record) -> Iterator[Response]:
    if "annotation_agent" in record:  # the oldest datasets have one answer per record
        value = unpack(record.get("annotation"))
        if json_cell(value):
            yield _response("annotation", value, record["annotation_agent"], record.get("status"))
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
        yield _response(question, value, user, status)


def _nested(responses: Any) -> Iterator[Response]:
    if isinstance(responses, dict):  # by question
        for question, some in responses.items():
            for one in some or []:
                yield _response(question, one["value"], one["user_id"], one.get("status"))
        return
    for one in responses:  # by user. One who discards a record may have answered nothing.
        for question, said in (one["values"] or {"": {"value": None}}).items():
            if said is not None:
                yield _response(question, said["value"], one.get("user_id"), one.get("status"))


def _lacks_status(record: Record) -> bool:
    responses = unpack(record.get("responses"))
    if not isinstance(responses, dict):
        return False
    return any("status" not in one for some in responses.values() for one in some or [])


def _response(question: str, value: Any, user: Any, status: Any) -> Response:
    if isinstance(user, list | dict):
        raise TypeError("expected one record after another, and not whole columns")
    state = json_cell(status).lower()
    if state not in _STATUSES:
        raise ValueError(f"the status is {state[:40]}, not submitted, draft or discarded")
    label = label_of(value)
    dropped = _STATUSES[state]
    if not dropped and label is None:
        dropped = NOT_A_CHOICE
    elif not dropped and value is None:
        dropped = "blank"
    worker = "" if user == "None" else json_cell(user)  # as a deleted user is written
    return Response(worker, question, label or "", dropped)
