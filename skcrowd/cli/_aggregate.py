"""``skcrowd aggregate``: one label per item from the votes in hand."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from skcrowd._utils import preview
from skcrowd.aggregation import VoteAggregator
from skcrowd.cli._formats import add_item_options, add_vote_options, items_from, note, votes_from
from skcrowd.cli._parsing import Commands
from skcrowd.io import write_table
from skcrowd.io._write import TABLE_SUFFIXES, check_suffix
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.votes import Votes

MAX_CLASSES = 200  # the worker model has a matrix of classes by classes for each worker
FEW_CLASSES = 20  # with more labels than this, and hardly any repeated, a question is free text
N_SHOWN = 10  # workers or labels, of which the files have all

DESCRIPTION = """\
Infer each item's label from its votes, trusting each worker as far as the
others bear them out. With --items the texts count as evidence too, and items
without a vote get a label."""

EXAMPLES = """\
examples:
  skcrowd aggregate votes.csv -o labels.csv --worker-report workers.csv
      One row per vote, in a file such as
          item,worker,label
          007,ann,spam

  skcrowd aggregate screening.xlsx --voter Ann --voter Bo -o labels.xlsx
      One column per worker.

  skcrowd aggregate batch.csv --format mturk --item-column id --items pool.csv -o labels.csv
      A platform's export, and the texts under the same ids."""


def register(commands: Commands) -> None:
    """Add the command to the parser."""
    parser = commands.add_parser(
        "aggregate",
        help="turn votes into labels, and rate the workers",
        description=DESCRIPTION,
        epilog=EXAMPLES,
    )
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, help="the labels: .csv, .tsv or .xlsx")
    add("--worker-report", type=Path, metavar="FILE", help="write every worker's figures here")
    add_vote_options(parser)
    add_item_options(parser, optional=True)
    parser.set_defaults(run=aggregate)


def aggregate(args: Namespace) -> None:
    """Fit each question on its own, as each has its own labels, and write the reports."""
    _check_files(args)
    table = votes_from(args)
    if table["label"].isna().all():
        raise ValueError("There are no votes to aggregate: every label is blank or left out.")
    _note_replaced(table)
    ids, X = None, None
    if args.items:
        items = items_from(args)
        if len(unknown := table["item"][~table["item"].isin(items["item"])].unique()):
            raise ValueError(
                f"{args.items} lacks the voted items {preview(unknown)}; its ids are like "
                f"{preview(items['item'][:3])}. Match them with --id and --item-column."
            )
        vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_features=20_000)
        ids, X = items["item"], vectorizer.fit_transform(items["text"])

    reports = []
    for name, rows in table.groupby("predicate") if "predicate" in table else [("", table)]:
        prefix = f"{name}: " if name else ""
        if problem := _unusable(rows):
            note(f"{prefix}not aggregated, as {problem}.")
            continue
        votes = Votes.from_long(
            rows, items=rows["item"].unique() if ids is None else ids, gold="gold"
        )
        labels, workers = _fit(votes, X)
        _summarise(prefix, votes, labels, workers)
        if name:
            labels.insert(1, "predicate", name)
            workers.insert(1, "predicate", name)
        reports.append((labels, workers))
    if not reports:
        raise ValueError("No question could be aggregated; choose one with --answer.")
    for path, parts in zip(
        (args.output, args.worker_report), zip(*reports, strict=True), strict=True
    ):
        if path:
            write_table(pd.concat(parts).round(4), path)
            print(f"Wrote {path}")


def _check_files(args: Namespace) -> None:
    if (args.id or args.text) and not args.items:
        raise ValueError("--id and --text describe --items; for the votes, use --item-column.")
    taken = {path.resolve() for path in (*args.votes, args.items) if path}
    for path in filter(None, (args.output, args.worker_report)):
        check_suffix(path, *TABLE_SUFFIXES)
        if path.resolve() in taken:
            raise ValueError(f"Writing {path} would overwrite another of the files; rename it.")
        taken.add(path.resolve())


def _note_replaced(table: pd.DataFrame) -> None:
    named = table.dropna(subset=["worker", "label"]).filter(["item", "predicate", "worker"])
    if n_replaced := named.duplicated().sum():
        note(
            f"{n_replaced} votes gave way to the same worker's later vote on the same item. "
            "If they answer different questions, use --predicate-column."
        )


def _unusable(rows: pd.DataFrame) -> str:
    if (n_classes := rows["label"].nunique()) > MAX_CLASSES:
        return f"it has {n_classes} different labels and the limit is {MAX_CLASSES}"
    if n_classes > max(FEW_CLASSES, rows["label"].count() / 2):
        return f"its {n_classes} different labels look like free text"
    return "" if n_classes else "it has no votes"


def _fit(votes: Votes, X: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    if X is None or len(votes.classes) == 1:
        model = VoteAggregator().fit(votes)
        labels = model.item_report(votes)
    else:
        model = CrowdLogisticRegression().fit(X, votes)
        labels = model.item_report(X, votes)
    labels = labels[["label", "probability", "n_votes", "tie"]]
    return labels.reset_index(), model.worker_report().reset_index()


def _summarise(prefix: str, votes: Votes, labels: pd.DataFrame, workers: pd.DataFrame) -> None:
    n_gold = (votes.gold_codes >= 0).sum()
    print(
        f"{prefix}{votes.n_votes} votes by {len(workers) or 'anonymous'} workers "
        f"on {len(votes)} items" + (f", {n_gold} with gold labels" if n_gold else "")
    )
    counts = labels["label"].value_counts().reindex(votes.classes, fill_value=0).nlargest(N_SHOWN)
    shown = ", ".join(f"{count} {label[:40]!r}" for label, count in counts.items())
    more = ", ..." if len(votes.classes) > N_SHOWN else ""
    print(f"Labels: {shown}{more}. Ties: {labels['tie'].sum()}")
    if len(workers) > N_SHOWN:
        print(f"The {N_SHOWN} least accurate workers:")
    if len(workers):
        columns = ["worker", "n_votes", "accuracy", "accuracy_lower", "accuracy_upper"]
        worst = workers.nsmallest(N_SHOWN, "accuracy")[[*columns, "likely_spammer"]]
        print(worst.to_string(index=False, float_format="{:.2f}".format))
    print()
