"""Toloka's assignments."""

import pandas as pd

from skcrowd.io._files import PathLike
from skcrowd.io._sheet import check_file_options, read_sheet
from skcrowd.io.platforms._long import Answers, Export, Labels

_REVIEW = ["ACCEPT:verdict", "ACCEPT:comment"]
_COUNTED = ["", "submitted", "approved", "accepted"]
_DROPPED = ["rejected", "expired", "skipped", "active"]


def read_toloka(
    path: PathLike,
    *,
    item: str | None = None,
    answers: Answers = None,
    labels: Labels = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read Toloka's assignments, without rejected, expired and skipped ones.

    Parameters
    ----------
    path : path-like
    item : str, optional
        The input that holds your id, with or without ``INPUT:``. By default the task's id or, in
        a file without it, the only input.
    answers, labels, sheet, encoding
        As for :func:`read_votes`. The questions are the ``OUTPUT:`` fields.

    Returns
    -------
    DataFrame
        As for :func:`read_votes`. Control tasks have their ``GOLDEN:`` answer as `gold`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_toloka
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "assignments.tsv")
    ...     _ = path.write_text(
    ...         "INPUT:url\tOUTPUT:pet\tGOLDEN:pet\tASSIGNMENT:worker_id\na.png\tcat\tdog\tw1\n"
    ...     )
    ...     read_toloka(path).iloc[0, :5].tolist()
    ['a.png', 'pet', 'w1', 'cat', 'dog']
    """
    check_file_options([path], sheet, encoding)
    worker, task, state = headings = [f"ASSIGNMENT:{n}" for n in ("worker_id", "task_id", "status")]
    source = read_sheet(path, headings, encoding=encoding, sheet=sheet, optional_tail=_REVIEW)
    workers, inputs, status = source.column(worker), source.prefixed("INPUT:"), source.get(state)
    reason = status.str.lower()
    expected = ", ".join(_COUNTED[1:] + _DROPPED)
    source.refuse(~reason.isin(_COUNTED + _DROPPED), f"the status is {{}}, not {expected}.", status)
    # The requester writes a verdict into the file, which takes effect once it is uploaded.
    verdict = source.get("ACCEPT:verdict")
    source.refuse(~verdict.isin(["+", "-", ""]), "the verdict is {}; expected + or -.", verdict)
    reason = reason.mask((verdict == "-") & reason.isin(["", "submitted"]), "rejected")
    if not source.find(task) and inputs.shape[1] == 1:
        task = f"INPUT:{inputs.columns[0]}"
    export = Export(
        source,
        task=source.get(task),
        worker=workers,
        inputs=inputs,
        questions=source.prefixed("OUTPUT:"),
        dropped=reason.where(reason.isin(_DROPPED), ""),
        gold=source.prefixed("GOLDEN:"),
        answer=source.get("ASSIGNMENT:assignment_id"),
        time=source.get("ASSIGNMENT:submitted", "ASSIGNMENT:started"),
    )
    return export.votes(item, answers, labels)
