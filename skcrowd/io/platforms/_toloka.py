"""Toloka's assignments."""

import pandas as pd

from skcrowd.io.platforms._long import VoteFile, by_question, submissions

_REVIEW = ["ACCEPT:verdict", "ACCEPT:comment"]
_COUNTED = ["", "submitted", "approved", "accepted"]
_DROPPED = ["rejected", "expired", "skipped", "active"]


def read(file: VoteFile) -> pd.DataFrame:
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
