"""What the readers of screening tools share: one overall decision on each record."""

import pandas as pd

from skcrowd.io._sheet import Sheet
from skcrowd.io.platforms._long import Answers, Labels, finish, pick_predicates, shown_text


def decisions(
    sheet: Sheet,
    ids: pd.Series,
    columns: dict[str, pd.Series | str],
    question: str,
    answers: Answers,
    labels: Labels,
) -> pd.DataFrame:
    """Return the long table. It has no predicate, unless `answers` names the `question`."""
    table = pd.DataFrame({"item": ids, "gold": "", "text": shown_text(sheet)} | columns)
    is_decided = table["label"] != ""
    dropped = {} if is_decided.all() else {"undecided": int((~is_decided).sum())}
    table = table[is_decided]
    if answers:
        table, _ = pick_predicates(sheet, table.assign(predicate=question), answers)
    return finish(sheet, table, labels, dropped, ids.name)
