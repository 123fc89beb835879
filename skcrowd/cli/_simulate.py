"""``skcrowd simulate``: see what a budget would buy before spending it."""

import sys
import warnings
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._utils import Array, Matrix, preview
from skcrowd.cli._inputs import EMBEDDINGS, FILE_OPTIONS, options_for, warnings_as_notes
from skcrowd.cli._parsing import command, option, positional, positive, probability, repeated
from skcrowd.io import Source
from skcrowd.votes import MISSING, answer_codes


@command(
    positional("file", "a CSV, TSV or .xlsx file with one row per item", nargs="?", type=Path),
    option("--text COLUMN", "the column that holds each item's text"),
    repeated("--predicate COLUMN", "a column with the true answers to a yes/no question"),
    option("--budget-per-item VOTES", "the most votes to buy", type=positive, default=1.0),
    option("--accuracy P", "how often a simulated voter is right", type=probability, default=0.9),
    option("--beta BETA", "a miss costs BETA^2 wrong inclusions", type=positive, default=3.0),
    option("--seed SEED", "change it for another run", type=int, default=0),
    EMBEDDINGS,
    *FILE_OPTIONS,
)
def simulate(args: Namespace) -> None:
    """Rehearse a screening with simulated voters, and compare three methods.

    Rehearse a screening on items whose answers you know. An item is relevant if
    every predicate (a yes/no question) holds. Simulated voters answer from the
    truth, with errors; the models see only their votes. Three methods get the
    same budget:

      hybrid        votes train the machines and settle what those leave in doubt
      crowd only    votes alone decide
      machine only  votes train the machines, which then decide alone

      skcrowd simulate
          Find the handwritten digits that are even and above six. Needs no file.
      skcrowd simulate reviews.csv --text body --predicate negative --predicate book
          Find the negative reviews of books in a file such as
              body,negative,book
              A dull plot,1,1
              These boots leak,1,0
    """
    from skcrowd.datasets import load_digits_screening

    given = [value is not None for value in (args.file, args.text, args.predicate)]
    options = options_for([args.file] if args.file else [], args)
    if all(given):
        name = args.file.name
        X, truth = _labelled_texts(args, options)
    elif any(given) or args.embeddings:
        raise ValueError("Give a file, --text and --predicate together, or none for the demo.")
    else:
        pool = load_digits_screening()
        name, X, truth = "Handwritten digits", pool.data, pool.target
    with warnings_as_notes():
        table = _compare(X, truth, args)
    print(f"{name}: {len(truth)} items, {truth.all(axis=1).sum()} are {' AND '.join(truth)}")
    print(f"Simulated voters: {args.accuracy:g} accurate. Votes per item: {args.budget_per_item:g}")
    print()
    print(table.to_string(float_format="{:.3f}".format))


def _labelled_texts(args: Namespace, options: dict[str, Any]) -> tuple[Matrix, pd.DataFrame]:
    """Return the features of the file's texts, and its yes/no columns as 0 and 1."""
    from skcrowd._utils.vectors import tfidf, with_embeddings

    sheet = Source(args.file, **options).table([args.text, *args.predicate])
    texts = sheet.column(args.text).astype("string").fillna("")
    truth = pd.DataFrame()
    for name in args.predicate:
        answers = sheet.column(name).to_numpy()
        truth[name] = answer_codes(answers)
        if len(bad := pd.unique(answers[truth[name] == MISSING])):
            raise ValueError(
                f"Column {name!r} must say yes or no (1/0, true/false) in every row; "
                f"got {preview(bad, 3)}."
            )
    return with_embeddings(texts, args.embeddings) if args.embeddings else tfidf(texts), truth


def _compare(X: Matrix, truth: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    """Tabulate the cost and quality of the hybrid beside two baselines on the same budget.

    The crowd alone buys votes by their value, with no machine. The machine alone spends the budget
    on training labels, and then decides every item from its features.
    """
    from sklearn.metrics import precision_recall_fscore_support

    from skcrowd.active import ActiveHybridClassifier
    from skcrowd.crowds import SimulatedCrowd
    from skcrowd.hybrid import HybridValueOfInformation
    from skcrowd.policies import AlwaysExploit, AlwaysLearn

    screener = partial(
        ActiveHybridClassifier,
        crowd=SimulatedCrowd(args.accuracy),
        budget_per_item=args.budget_per_item,
        beta=args.beta,
        verbose=sys.stderr.isatty(),
        random_state=args.seed,
    )
    hybrid = screener().fit(X, truth)
    # The table shows how poorly a baseline does. Its warnings would be taken for the model's.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        crowd = screener(hybrid=HybridValueOfInformation(None), policy=AlwaysExploit())
        crowd.fit(X, truth)
        machine = screener(policy=AlwaysLearn()).fit(X, truth)

    def row(run: ActiveHybridClassifier, included: Array) -> list[float]:
        precision, recall, f_beta, _ = precision_recall_fscore_support(
            truth.all(axis=1), included, beta=args.beta, average="binary", zero_division=1.0
        )
        return [run.n_votes_, run.n_votes_ / len(truth), included.sum(), precision, recall, f_beta]

    rows = {
        "hybrid": row(hybrid, hybrid.transduction_ == 1),
        "crowd only": row(crowd, crowd.transduction_ == 1),
        "machine only": row(machine, machine.predict(X) == 1),
    }
    columns = ["votes", "votes/item", "included", "precision", "recall", f"F{args.beta:g}"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)
