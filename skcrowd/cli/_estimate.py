"""``skcrowd shares`` and ``skcrowd evaluate``: figures with intervals, from files."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import preview
from skcrowd.cli._formats import items_from, note, votes_from, warnings_as_notes
from skcrowd.cli._tables import (
    check_outputs,
    note_replaced,
    read_labels,
    refuse,
    spelled_as,
    unusable,
    with_labels,
)
from skcrowd.io import write_table
from skcrowd.metrics import class_shares, evaluate, gold_size
from skcrowd.votes import MISSING, Votes, answer_codes

_RESPELL = "Correct it, or say what each label means with --map LABEL=NEW"


def estimate(args: Namespace) -> None:
    """Print the figures of each question, which has its own labels."""
    check_outputs([args.output], [*args.votes, args.gold, args.predictions, args.items])
    table = with_labels(votes_from(args)) if args.score_column else votes_from(args)
    note_replaced(table)
    table = table.assign(predicate=table.get("predicate", ""))
    pool = items_from(args.items, args)["item"] if args.items else table["item"].drop_duplicates()
    gold = table.assign(label=table["gold"])
    if args.gold:
        gold = pd.concat([gold, read_labels(args.gold, ("gold", "label"), table, args)])
    for rows in (table, gold):
        problem = "is not in the pool. Use the same ids in every file, and list them with --items"
        refuse(rows, ~rows["item"].isin(pool), "item", problem)
    predictions = None
    if args.predictions:
        headings = (args.prediction_column,) if args.prediction_column else ("prediction", "label")
        predictions = read_labels(args.predictions, headings, table, args)

    reports = []
    for name, rows in table.groupby("predicate"):
        prefix = f"{name}: " if name else ""
        if problem := unusable(rows, is_mapped=bool(args.map)):
            note(f"{prefix}left out, as {problem}.")
            continue
        with warnings_as_notes():
            votes = _with_gold(rows, pool, gold[gold["predicate"] == name], args)
            if predictions is None:
                figures = _figures(votes, args)
            else:
                y_pred = _predicted(predictions[predictions["predicate"] == name], votes, args)
                figures = _figures(votes, args, y_pred=y_pred, pos_label=_positive(votes, args))
        _show(prefix, votes, figures, args)
        if name:
            figures.insert(0, "predicate", name)
        reports.append(figures)
    if not reports:
        raise ValueError(
            "No question has votes that can be used, for the reasons above. Name the column of "
            "votes with --label-column, or the question with --answer."
        )
    if args.output:
        write_table(pd.concat(reports).round(6), args.output)
        print(f"Wrote {args.output}")


def _with_gold(rows: pd.DataFrame, pool: pd.Series, gold: pd.DataFrame, args: Namespace) -> Votes:
    voted, gold = rows["label"].dropna().unique(), gold.dropna(subset="label")
    gold = gold.assign(label=spelled_as(gold["label"], voted))
    is_new = ~gold["label"].isin(voted)
    # Voters may all have missed a class, but not beside yes and no, and not every class.
    if len(voted) > 1 and (is_new.all() or set(answer_codes(voted)) == {0, 1}):
        refuse(gold, is_new, "label", f"is none of the votes' {preview(voted)}. {_RESPELL}")
    if is_new.any():
        note(
            f"Only gold labels say {preview(gold['label'][is_new].unique())}; it counts as a class."
        )
    gold = gold[["item", "label"]]
    score = "score" if args.score_column else None
    return Votes.from_long(rows.drop(columns="predicate"), items=pool, gold=gold, score=score)


def _predicted(rows: pd.DataFrame, votes: Votes, args: Namespace) -> pd.Series:
    rows = rows.assign(label=spelled_as(rows["label"], votes.classes))
    rows = rows.drop_duplicates(["item", "label"])
    refuse(rows, rows["item"].duplicated(), "item", "has another prediction; keep one")
    problem = f"is in no vote or gold label, which say {preview(votes.classes)}. {_RESPELL}"
    refuse(rows, ~rows["label"].isin(votes.classes), "label", problem)
    y_pred = rows.set_index("item")["label"]
    if len(lacking := pd.Index(votes.items).difference(y_pred.index)):
        raise ValueError(
            f"{args.predictions} has no prediction for item {preview(lacking)}. "
            "Give one for every item, under the same ids as the votes."
        )
    if n_others := len(y_pred) - len(votes):
        note(f"Left out {n_others} predictions for items outside the pool; --items names the pool.")
    return y_pred


def _positive(votes: Votes, args: Namespace) -> Any:
    if args.positive is None:
        if len(votes.classes) == 2 and len(set(answer_codes(votes.classes))) == 1:
            raise ValueError(
                f"Say with --positive which of {preview(votes.classes)} is to be found."
            )
        return None
    (positive,) = spelled_as(pd.Series([args.positive]), votes.classes)
    if positive not in votes.classes:
        raise ValueError(f"--positive must be one of {preview(votes.classes)}; got {positive!r}.")
    return positive


def _figures(votes: Votes, args: Namespace, **predictions: Any) -> pd.DataFrame:
    function: Any = evaluate if predictions else class_shares
    figures = function(votes, confidence=args.confidence, **predictions)
    if args.width is not None:
        figures["gold_needed"] = gold_size(votes, args.width, args.confidence, **predictions)
    return figures.reset_index()


def _show(prefix: str, votes: Votes, figures: pd.DataFrame, args: Namespace) -> None:
    n_gold = np.count_nonzero(votes.gold_codes != MISSING)
    basis = f"{n_gold} gold labels, taken for a random sample" if n_gold else "no gold labels"
    print(f"{prefix}{len(votes)} items, {votes.n_votes} votes and {basis}")
    print(figures.to_string(index=False, float_format="{:.3f}".format))
    advice = "" if n_gold else " They rest on the model; gold labels would check it."
    print(f"The intervals are at {100 * args.confidence:g}% confidence.{advice}\n")
