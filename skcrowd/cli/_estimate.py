"""``skcrowd shares``, ``evaluate`` and ``grades``: figures with intervals, from files."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import preview
from skcrowd.cli._formats import TABLE_OPTIONS, items_from, note, warnings_as_notes
from skcrowd.cli._parsing import command, option, output, positional, probability, repeated, section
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
from skcrowd.votes import MISSING, Votes, answer_codes, distinct, fold

_GOLD = """\
Gold labels are labels that you trust, such as an expert's. Give them for a
random sample of the items, in a column 'gold' or with --gold. The intervals
then hold however the voters err. Without gold labels the intervals are wide.
The figures are for the items in the file of votes, or for those of --items."""
_OPTIONS = (
    output("also write the figures to this .csv, .tsv or .xlsx file", required=False),
    option("--classes A,B,...", "every label or grade, if nobody gave some of them"),
    repeated("--by COLUMN", "estimate within the groups of this column of the votes or --items"),
    option("--confidence LEVEL", "the level of the intervals", type=probability, default=0.9),
    section("gold labels", option("--gold FILE", "a table of true labels", type=Path), text=_GOLD),
    *TABLE_OPTIONS,
)
_WIDTH = option(
    "--width WIDTH",
    "also say how many gold labels it takes for intervals this wide, from end to end",
    type=probability,
)
_OUTCOMES = option(
    "--outcomes FILE", "write corrected outcomes by item, for a regression", type=Path
)


@command(*_OPTIONS, _WIDTH, _OUTCOMES)
def shares(args: Namespace) -> None:
    """Estimate the share of each class, with intervals.

    Estimate the share of the items that is truly in each class.

      skcrowd shares votes.csv --gold gold.csv
          The votes have the columns item,worker,label and the gold item,label.
      skcrowd shares votes.csv --gold gold.csv --width 0.04
          Also say how many gold labels would narrow the intervals to +/- 0.02.
      skcrowd shares votes.csv --gold gold.csv --by topic
          The shares within each topic, which is a column of the votes.
    """
    from skcrowd.metrics import class_shares, corrected_outcomes

    _, questions, by = _read(args, args.outcomes)
    outcomes = {
        name: corrected_outcomes(votes, by=by) for name, votes in questions.items() if args.outcomes
    }
    reports = {name: _report(name, v, class_shares, args, by=by) for name, v in questions.items()}
    _write(reports, args.output)
    _write(outcomes, args.outcomes)


@command(
    *_OPTIONS,
    positional("predictions", "a table with a label for each item", type=Path),
    option("--baseline FILE", "other predictions; figures are paired gains over these", type=Path),
    option("--prediction-column COLUMN", "the column to read (default: 'prediction' or 'label')"),
    option("--positive LABEL", "the class of precision and recall (default: the one for yes)"),
    _WIDTH,
)
def evaluate(args: Namespace) -> None:
    """Score any classifier's predictions against noisy votes, with intervals.

    Estimate a classifier's accuracy, precision, recall and F1.

      skcrowd evaluate votes.csv predictions.csv --gold gold.csv --positive spam
          The predictions have the columns item,label or item,prediction.
      skcrowd evaluate votes.csv new.csv --baseline old.csv --gold gold.csv
          By how much the new predictions beat the old, item for item.
    """
    from skcrowd import metrics

    table, questions, by = _read(args)
    headings = (args.prediction_column,) if args.prediction_column else ("prediction", "label")
    paths = {"y_pred": args.predictions, "baseline": args.baseline}
    predictions = {k: read_labels(path, headings, table, args) for k, path in paths.items() if path}
    reports = {}
    for name, votes in questions.items():
        options = {
            role: _predicted(rows[rows["predicate"] == name], votes, paths[role])
            for role, rows in predictions.items()
        }
        options["pos_label"] = _positive(votes, args)
        reports[name] = _report(name, votes, metrics.evaluate, args, by=by, **options)
    _write(reports, args.output)


@command(
    *_OPTIONS,
    option("--against SYSTEM", "give the others' gain over this one of --predicate-column"),
    _OUTCOMES,
)
def grades(args: Namespace) -> None:
    """Estimate a mean grade, or the gap between two systems, with intervals.

    Estimate the mean of the items' true grades, from judges' grades.

      skcrowd grades votes.csv --gold gold.csv
          The labels are numbers, such as 1 to 5, or say yes or no.
      skcrowd grades votes.csv --predicate-column system --against old
          The votes have the columns item,system,worker,label,gold. Prints by how
          much each other system's mean grade beats that of the system 'old'.
    """
    from skcrowd.metrics import corrected_outcomes, grade_values, mean_grade

    _, questions, by = _read(args, args.outcomes)
    outcomes = {
        name: corrected_outcomes(votes, grade_values(None, votes.classes), by=by)
        for name, votes in questions.items()
        if args.outcomes
    }
    baseline = _take_baseline(questions, args.against) if args.against else None
    reports = {
        name: _report(name, votes, mean_grade, args, by=by, baseline=baseline)
        for name, votes in questions.items()
    }
    _write(reports, args.output)
    _write(outcomes, args.outcomes)


def _read(args: Namespace, *outputs: Path | None) -> tuple[pd.DataFrame, dict[str, Votes], Any]:
    """Return the long table, the votes on each question, and any groups of the items."""
    table = read_long_table(args, [args.output, *outputs])
    items = items_from(args.items, args) if args.items else table
    questions = by_question(table, items["item"].drop_duplicates(), args)
    questions = {name: _with_all_classes(votes, args.classes) for name, votes in questions.items()}
    return table, questions, _groups(args.by, table, items) if args.by else None


def _with_all_classes(votes: Votes, listed: str | None) -> Votes:
    """Add the classes that nobody gave: those `listed`, or the opposite of a lone yes or no."""
    from skcrowd.votes.targets import with_classes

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


def _report(name: str, votes: Votes, estimate: Any, args: Namespace, **options: Any) -> Any:
    """Print and return the figures that a function of `skcrowd.metrics` gives on one question."""
    from skcrowd.metrics import gold_size

    with warnings_as_notes():
        figures = estimate(votes, confidence=args.confidence, **options)
        if getattr(args, "width", None) is not None:
            figures["gold_needed"] = gold_size(votes, args.width, args.confidence, **options)
    n_gold = np.count_nonzero(votes.gold_codes != MISSING)
    basis = f"{n_gold} gold labels, taken for a random sample" if n_gold else "no gold labels"
    print(titled(name, f"{len(votes)} items, {votes.n_votes} votes and {basis}"))
    if other := vars(args).get("baseline") or vars(args).get("against"):
        print(f"Each figure is the gain over {other}.")
    print(figures.reset_index().to_string(index=False, float_format="{:z.3f}".format))
    advice = "" if n_gold else " They rest on the model; gold labels would check it."
    print(f"The intervals are at {100 * args.confidence:g}% confidence.{advice}\n")
    return figures


def _write(tables: dict[str, pd.DataFrame], path: Path | None) -> None:
    if path:
        reports = {name: each.reset_index() for name, each in tables.items()}
        table = pd.concat(reports, names=["predicate"])
        write_table(table.reset_index(level=0, drop=not any(tables)).round(6), path)
        print(f"Wrote {path}")
