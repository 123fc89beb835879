"""The arguments of the commands that take no campaign."""

import math
from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from skcrowd._utils import MAX_BITS
from skcrowd.cli._formats import (
    add_embeddings_option,
    add_file_options,
    add_item_options,
    add_vote_options,
)
from skcrowd.cli._parsing import Commands, add_options, count, number, positive, probability

SIMULATE = """\
Rehearse a screening on items whose answers you know. An item is relevant if
every predicate (a yes/no question) holds. Simulated voters answer from the
truth, with errors; the models see only their votes. Three methods get the
same budget:

  hybrid        votes train the machines and settle what those leave in doubt
  crowd only    votes alone decide
  machine only  votes train the machines, which then decide alone"""

SIMULATE_EXAMPLES = """\
examples:
  skcrowd simulate
      Find the handwritten digits that are even and above six. Needs no file.

  skcrowd simulate reviews.csv --text body --predicate negative --predicate book
      Find the negative reviews of books in a file such as
          body,negative,book
          A dull plot,1,1
          These boots leak,1,0"""

AGGREGATE = """\
Infer each item's label from its votes. Each worker's accuracy is estimated from
how they agree with the others, and the votes of accurate workers count for more.
The output has a row per item, with its label and the probability of that label.
With --items the texts count as evidence too, and items without a vote get a label."""

AGGREGATE_EXAMPLES = """\
examples:
  skcrowd aggregate votes.csv -o labels.csv --worker-report workers.csv
      One row per vote, in a file such as
          item,worker,label
          007,ann,spam

  skcrowd aggregate screening.xlsx --voter Ann --voter Bo -o labels.xlsx
      One row per item, with Ann's votes in the column Ann and Bo's in Bo.

  skcrowd aggregate batch.csv --format mturk --item-column id --items pool.csv -o labels.csv
      Mechanical Turk's export. Its column id holds the ids of the texts in pool.csv.

  skcrowd aggregate votes.csv -o labels.csv --check old.csv --error-report errors.csv
      Also rank the labels that you had by how likely they are to be wrong."""

TRAIN = """\
Learn a classifier from votes, together with how far each worker can be
trusted, in constant memory. Each line is one example:

  ann:spam,bo:spam,cy:ham mail-17|subject cheap pills |size words:0.3

First come the votes, as worker:label, and the true label if it is known, joined
by commas. Then comes an optional name for the example, with no space before the
bar. Each bar opens a named group of features. A feature is a word or name:value."""

TRAIN_EXAMPLES = """\
examples:
  skcrowd train mail.txt --classes ham,spam --passes 3 --save model.npz
  zcat new.txt.gz | skcrowd train --test-only model.npz --predictions new.csv"""

# The last four are those of CrowdLogisticRegression.
TRAINING: dict[str, Any] = {
    "passes": 1,
    "feature_bits": 18,
    "worker_bits": 16,
    "C": 1.0,
    "learning_rate": 2.0,
    "initial_t": 10000.0,
    "power_t": 0.1,
}
_SIMULATE_OPTIONS = {
    "--text COLUMN": "the column that holds each item's text",
    "--predicate COLUMN ...": "a column with the true answers to a yes/no question; "
    "repeat for each",
}
_AGGREGATE_OPTIONS = {
    "--gold FILE": "labels that you trust, in the columns item and label; they test the workers",
    "--worker-report FILE": "write each worker's accuracy here",
    "--check FILE": "labels that you already have, in the columns item and label; "
    "needs --error-report",
    "--error-report FILE": "write the labels of --check here, those most likely to be wrong first",
}
_PREDICTIONS = {
    "--predictions FILE": "write each example's predicted label and probabilities to this CSV file"
}


def add_simulate(commands: Commands) -> None:
    """Add ``skcrowd simulate``."""
    parser = commands.add_parser(
        "simulate",
        help="rehearse a screening with simulated voters, and compare three methods",
        description=SIMULATE,
        epilog=SIMULATE_EXAMPLES,
    )
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="a CSV, TSV or .xlsx file with one row per item")
    add_options(parser, _SIMULATE_OPTIONS)
    add(
        "--budget-per-item",
        type=positive,
        default=1.0,
        metavar="VOTES",
        help="the most votes to buy, per item (default: %(default)s)",
    )
    add(
        "--accuracy",
        type=probability,
        default=0.9,
        help="how often a simulated voter is right (default: %(default)s)",
    )
    add(
        "--beta",
        type=positive,
        default=3.0,
        help="a missed item is as bad as BETA^2 wrongly included ones (default: %(default)s)",
    )
    add("--seed", type=int, default=0, help="change it for another run (default: %(default)s)")
    add_embeddings_option(parser)
    add_file_options(parser)
    parser.set_defaults(run="skcrowd.cli._simulate:simulate")


def add_aggregate(commands: Commands) -> None:
    """Add ``skcrowd aggregate``."""
    parser = commands.add_parser(
        "aggregate",
        help="turn votes into labels, and rate the workers",
        description=AGGREGATE,
        epilog=AGGREGATE_EXAMPLES,
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        required=True,
        help="write the labels to this .csv, .tsv or .xlsx file",
    )
    add_options(parser, _AGGREGATE_OPTIONS)
    add_vote_options(parser)
    add_item_options(parser, optional=True)
    parser.set_defaults(run="skcrowd.cli._aggregate:aggregate")


def add_train(commands: Commands) -> None:
    """Add ``skcrowd train``."""
    parser = commands.add_parser(
        "train",
        help="learn from a stream of votes and features, in constant memory",
        description=TRAIN,
        epilog=TRAIN_EXAMPLES,
    )
    add = parser.add_argument
    add("file", nargs="?", default="-", help="the examples (default: standard input)")
    add("--encoding", default="utf-8-sig", help="the encoding of the examples (default: UTF-8)")
    add_options(parser, _PREDICTIONS)
    mode = parser.add_mutually_exclusive_group(required=True).add_argument
    mode("--classes", metavar="A,B,...", help="train a model for these labels")
    mode("--test-only", type=Path, metavar="MODEL", help="apply a saved model, and learn nothing")

    add = parser.add_argument_group("training").add_argument
    add("--save", type=Path, metavar="MODEL", help="write the model to this file")
    for flag, kind, metavar, purpose in (
        ("--passes", count, "N", "how often to go through the examples"),
        ("--feature-bits", _bits, "B", "hash features into 2^B weights per class"),
        ("--worker-bits", _bits, "B", "hash workers into 2^B buckets"),
        ("--learning-rate", positive, "RATE", "steps scale by RATE * (1 + examples / T)^-P"),
        ("--initial-t", positive, "T", "the examples before the rate starts to fall"),
        ("--power-t", _exponent, "P", "how fast the rate falls"),
        ("-C", positive, "C", "the inverse strength of the L2 penalty"),
    ):
        default = TRAINING[flag.lstrip("-").replace("-", "_")]
        add(flag, type=kind, metavar=metavar, help=f"{purpose} (default: {default:g})")
    parser.set_defaults(run="skcrowd.cli.train._command:run")


def _bits(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_BITS:
        raise ArgumentTypeError(f"expected a whole number from 1 to {MAX_BITS}, got {text}")
    return int(text)


def _exponent(text: str) -> float:
    if not 0 <= number(text) < math.inf:
        raise ArgumentTypeError(f"expected a number from 0, got {text}")
    return float(text)
