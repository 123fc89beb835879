"""``skcrowd simulate``: see what a budget would buy before spending it."""

import sys
import warnings
from argparse import Namespace
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.metrics import precision_recall_fscore_support

from skcrowd._utils import Array, Matrix, preview
from skcrowd._utils.vectors import tfidf, with_embeddings
from skcrowd.active import ActiveHybridClassifier
from skcrowd.cli._formats import options_for, warnings_as_notes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import load_digits_screening
from skcrowd.hybrid import HybridValueOfInformation
from skcrowd.io import read_sheet
from skcrowd.policies import AlwaysExploit, AlwaysLearn
from skcrowd.votes import MISSING, answer_codes


def simulate(args: Namespace) -> None:
    """Run the comparison and print it."""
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
    model = ActiveHybridClassifier(
        crowd=SimulatedCrowd(args.accuracy),
        budget_per_item=args.budget_per_item,
        beta=args.beta,
        verbose=sys.stderr.isatty(),
        random_state=args.seed,
    )
    with warnings_as_notes():
        table = _compare(model, X, truth)
    print(f"{name}: {len(truth)} items, {truth.all(axis=1).sum()} are {' AND '.join(truth)}")
    print(f"Simulated voters: {args.accuracy:g} accurate. Votes per item: {args.budget_per_item:g}")
    print()
    print(table.to_string(float_format="{:.3f}".format))


def _labelled_texts(args: Namespace, options: dict[str, Any]) -> tuple[Matrix, pd.DataFrame]:
    """Return the features of the file's texts, and its yes/no columns as 0 and 1."""
    sheet = read_sheet(args.file, [args.text, *args.predicate], **options)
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


def _compare(model: ActiveHybridClassifier, X: Matrix, truth: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the cost and quality of `model` beside two baselines on the same budget.

    The crowd alone buys votes by their value, with no machine. The machine alone spends the budget
    on training labels, and then decides every item from its features.
    """
    hybrid = clone(model).fit(X, truth)
    crowd = clone(model).set_params(hybrid=HybridValueOfInformation(None), policy=AlwaysExploit())
    machine = clone(model).set_params(policy=AlwaysLearn())
    # The table shows how poorly a baseline does. Its warnings would be taken for the model's.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        crowd.fit(X, truth)
        machine.fit(X, truth)

    def row(run: ActiveHybridClassifier, included: Array) -> list[float]:
        precision, recall, f_beta, _ = precision_recall_fscore_support(
            truth.all(axis=1), included, beta=model.beta, average="binary", zero_division=1.0
        )
        return [run.n_votes_, run.n_votes_ / len(truth), included.sum(), precision, recall, f_beta]

    rows = {
        "hybrid": row(hybrid, hybrid.transduction_ == 1),
        "crowd only": row(crowd, crowd.transduction_ == 1),
        "machine only": row(machine, machine.predict(X) == 1),
    }
    columns = ["votes", "votes/item", "included", "precision", "recall", f"F{model.beta:g}"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)
