"""The full report of Appen, formerly Figure Eight and CrowdFlower."""

import pandas as pd

from skcrowd.io._cells import join_choices
from skcrowd.io._files import PathLike
from skcrowd.io._sheet import check_file_options, read_sheet
from skcrowd.io.platforms._long import Answers, Export, Labels, infer_questions


def read_appen(
    path: PathLike,
    *,
    item: str | None = None,
    answers: Answers = None,
    labels: Labels = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read Appen's full report, without tainted judgments.

    Parameters
    ----------
    path : path-like
    item : str, optional
        The column that holds your id; by default ``_unit_id``.
    answers, labels, sheet, encoding
        As for :func:`read_votes`. The report does not mark its answers. By default they are the
        columns that have a ``_gold`` twin or differ between the judgments of a unit.

    Returns
    -------
    DataFrame
        As for :func:`read_votes`. A lone checkbox that was left blank is ``"false"``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_appen
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "report.csv")
    ...     _ = path.write_text("_unit_id,_worker_id,spam,text\n1,7,true,Buy\n1,8,,Buy\n")
    ...     read_appen(path, answers="spam")["label"].tolist()
    ['true', 'false']
    """
    check_file_options([path], sheet, encoding)
    source = read_sheet(
        path, ["_unit_id", "_worker_id", "_tainted"], encoding=encoding, sheet=sheet
    )
    if source.find("_trusted_judgments", "_unit_state") and not source.find("_worker_id"):
        raise ValueError(
            f"{path} is the aggregated report, which has no votes; download the full report."
        )
    task, worker = source.column("_unit_id"), source.column("_worker_id")
    tainted = source.get("_tainted")
    known = tainted.str.lower().isin(["true", "false", ""])
    source.refuse(~known, "_tainted is {}; expected true or false.", tainted)

    own = source.cells.loc[:, ~source.cells.columns.str.startswith("_")]
    fields = own.map(lambda cell: join_choices(cell.split("\n")))
    is_gold = fields.columns.str.lower().str.endswith("_gold")
    gold = fields.loc[:, is_gold].rename(columns=lambda name: name[: -len("_gold")])
    gold.loc[source.get("_golden").str.lower() == "false"] = ""  # a retired test question
    fields = fields.loc[:, ~is_gold].apply(_fill_checkbox)
    export = Export(
        source,
        task,
        worker,
        inputs=own,
        questions=infer_questions(source, fields, task, gold, answers),
        dropped=tainted.str.lower().map({"true": "tainted", "false": "", "": ""}),
        gold=gold,
        others=fields,
        answer=source.get("_id"),
        time=source.get("_created_at"),
        time_format="%m/%d/%Y %H:%M:%S" if "/" in "".join(source.get("_created_at")) else "ISO8601",
    )
    return export.votes(item, answers, labels)


def _fill_checkbox(cells: pd.Series) -> pd.Series:
    return cells.mask(cells == "", "false") if set(cells.str.lower()) == {"true", ""} else cells
