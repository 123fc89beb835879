"""The full report of Appen, formerly Figure Eight and CrowdFlower."""

import pandas as pd

from skcrowd.io._files import AND, join_choices
from skcrowd.io.platforms._long import VoteFile, by_question, infer_questions, submissions


def read(file: VoteFile) -> pd.DataFrame:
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
