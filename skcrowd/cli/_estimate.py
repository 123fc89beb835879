"""``skcrowd shares``, ``evaluate`` and ``grades``: figures with intervals, from files."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import preview
from skcrowd.cli._formats import items_from, note, warnings_as_notes
from skcrowd.cli._tables import (
    RESPELL,
    by_question,
    read_labels,
    read_long_table,
    refuse,
    spelled_as,
    titled,
    with_opposite,
)
from skcrowd.io import match, write_table
from skcrowd.metrics import (
    class_shares,
    corrected_outcomes,
    evaluate,
    gold_size,
    grade_values,
    mean_grade,
)
from skcrowd.votes import MISSING, Votes, answer_codes, distinct, fold
from skcrowd.votes.targets import with_classes

FIGURES: dict[str, Any] = {"shares": class_shares, "evaluate": evaluate, "grades": mean_grade}


def estimate(args: Namespace) -> None:
    """Print the figures of each question, which has its own labels."""
    table = read_long_table(args, [args.output, args.outcomes])
    items = items_from(args.items, args) if args.items else table
    questions = by_question(table, items["item"].drop_duplicates(), args)
    questions = {name: _with_all_classes(votes, args.classes) for name, votes in questions.items()}
    by = _groups(args.by, table, items) if args.by else None
    headings = (args.prediction_column,) if args.prediction_column else ("prediction", "label")
    paths = {"y_pred": args.predictions, "baseline": args.baseline}
    predictions = {k: read_labels(path, headings, table, args) for k, path in paths.items() if path}
    outcomes = {
        name: _outcomes(votes, by, args) for name, votes in questions.items() if args.outcomes
    }
    baseline = {"baseline": _take_baseline(questions, args.against)} if args.against else {}

    reports = {}
    for name, votes in questions.items():
        options = baseline | {
            role: _predicted(rows[rows["predicate"] == name], votes, paths[role])
            for role, rows in predictions.items()
        }
        with warnings_as_notes():
            reports[name] = _figures(votes, args, by=by, **options).reset_index()
        _show(name, votes, reports[name], args)
    _write(reports, args.output)
    _write(outcomes, args.outcomes)


def _with_all_classes(votes: Votes, listed: str | None) -> Votes:
    """Add the classes that nobody gave: those `listed`, or the opposite of a lone yes or no."""
    classes = with_opposite(votes.classes)
    if listed:
        names = pd.Series(listed.split(",")).str.strip()
        classes = distinct(spelled_as(names, classes), "label")
    return with_classes(votes, classes)


def _groups(headings: list[str], *tables: pd.DataFrame) -> pd.DataFrame:
    """Return each item's groups, from columns of the votes or of the items."""
    columns = {}
    for heading in headings:
        found = [(table, name) for table in tables for name in match(heading, table.columns)]
        if not found:
            known = dict.fromkeys(name for table in tables for name in table)
            raise ValueError(f"--by: no column {heading!r} among {preview(known, 40)}.")
        table, name = found[-1]
        rows = pd.DataFrame({"item": table["item"], "group": table[name]})
        rows = rows[rows["group"].fillna("") != ""].copy()
        # Groups that differ only in case or spacing are one.
        rows["group"] = rows["group"].groupby(rows["group"].map(fold)).transform("first")
        groups = rows.drop_duplicates().set_index("item")["group"]
        if not groups.index.is_unique:
            item = groups.index[groups.index.duplicated()][0]
            raise ValueError(
                f"--by: item {item!r} has {preview(groups[item])} as its {name!r}; expected one. "
                "To compare systems on the same items, name their column with --predicate-column."
            )
        columns[name] = groups.reindex(tables[-1]["item"].unique())
    return pd.DataFrame(columns)


def _take_baseline(questions: dict[str, Votes], name: str) -> Votes:
    found = match(name, questions)
    if len(found) != 1 or len(questions) < 2:
        raise ValueError(
            f"--against must name one of several systems; got {name!r} among {preview(questions)}. "
            "Name the column of systems with --predicate-column."
        )
    return questions.pop(found[0])


def _predicted(rows: pd.DataFrame, votes: Votes, path: Path) -> pd.Series:
    rows = rows.assign(label=spelled_as(rows["label"], votes.classes))
    rows = rows.drop_duplicates(["item", "label"])
    refuse(rows, rows["item"].duplicated(), "item", "has another prediction; keep one")
    problem = f"is in no vote or gold label, which say {preview(votes.classes)}. {RESPELL}"
    refuse(rows, ~rows["label"].isin(votes.classes), "label", problem)
    y_pred = rows.set_index("item")["label"]
    if len(lacking := pd.Index(votes.items).difference(y_pred.index)):
        raise ValueError(
            f"{path} has no prediction for item {preview(lacking)}. "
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


def _figures(votes: Votes, args: Namespace, **options: Any) -> pd.DataFrame:
    if args.figure == "evaluate":
        options["pos_label"] = _positive(votes, args)
    figures = FIGURES[args.figure](votes, confidence=args.confidence, **options)
    if args.width is not None:
        figures["gold_needed"] = gold_size(votes, args.width, args.confidence, **options)
    return figures


def _outcomes(votes: Votes, by: pd.DataFrame | None, args: Namespace) -> pd.DataFrame:
    values = grade_values(None, votes.classes) if args.figure == "grades" else None
    return corrected_outcomes(votes, values, by=by).reset_index()


def _show(name: str, votes: Votes, figures: pd.DataFrame, args: Namespace) -> None:
    n_gold = np.count_nonzero(votes.gold_codes != MISSING)
    basis = f"{n_gold} gold labels, taken for a random sample" if n_gold else "no gold labels"
    print(titled(name, f"{len(votes)} items, {votes.n_votes} votes and {basis}"))
    if other := args.baseline or args.against:
        print(f"Each figure is the gain over {other}.")
    print(figures.to_string(index=False, float_format="{:z.3f}".format))
    advice = "" if n_gold else " They rest on the model; gold labels would check it."
    print(f"The intervals are at {100 * args.confidence:g}% confidence.{advice}\n")


def _write(tables: dict[str, pd.DataFrame], path: Path | None) -> None:
    if path:
        table = pd.concat(tables, names=["predicate"])
        write_table(table.reset_index(level=0, drop=not any(tables)).round(6), path)
        print(f"Wrote {path}")
