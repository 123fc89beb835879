"""``skcrowd simulate``: see what a budget would buy before spending it."""

import sys
from argparse import Namespace
from pathlib import Path

from skcrowd._comparison import compare, labelled_texts
from skcrowd.active import ActiveHybridClassifier
from skcrowd.cli._formats import add_file_options
from skcrowd.cli._parsing import Commands, positive, probability
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import load_digits_screening
from skcrowd.io._sheet import read_sheet

DESCRIPTION = """\
Rehearse a screening on items whose answers you know. An item is relevant if
every predicate (a yes/no question) holds. Simulated voters answer from the
truth, with errors; the models see only their votes. Three methods get the
same budget:

  hybrid        votes train the machines and settle what those leave in doubt
  crowd only    votes alone decide
  machine only  votes train the machines, which then decide alone"""

EXAMPLES = """\
examples:
  skcrowd simulate
      Find the handwritten digits that are even and above six. Needs no file.

  skcrowd simulate reviews.csv --text body --predicate negative --predicate book
      Find the negative reviews of books in a file such as
          body,negative,book
          A dull plot,1,1
          These boots leak,1,0"""


def register(commands: Commands) -> None:
    """Add the command to the parser."""
    parser = commands.add_parser(
        "simulate",
        help="compare hybrid, crowd-only and machine-only screening",
        description=DESCRIPTION,
        epilog=EXAMPLES,
    )
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="a CSV, TSV or .xlsx file with one row per item")
    add("--text", metavar="COLUMN", help="the column that the machines read")
    add(
        "--predicate",
        action="append",
        metavar="COLUMN",
        help="a column of true yes/no answers; repeat for each question",
    )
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
        help="aim for this F-beta: a miss costs beta^2 false inclusions (default: %(default)s)",
    )
    add("--seed", type=int, default=0, help="change it for another run (default: %(default)s)")
    add_file_options(parser)
    parser.set_defaults(run=simulate)


def simulate(args: Namespace) -> None:
    """Run the comparison and print it."""
    given = [value is not None for value in (args.file, args.text, args.predicate)]
    if all(given):
        name = args.file.name
        names = [args.text, *args.predicate]
        sheet = read_sheet(args.file, names, encoding=args.encoding, sheet=args.sheet)
        table = sheet.cells.assign(**{name: sheet.column(name) for name in names})
        X, truth = labelled_texts(table, args.text, args.predicate)
    elif any(given):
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
    table = compare(model, X, truth)
    print(f"{name}: {len(truth)} items, {truth.all(axis=1).sum()} are {' AND '.join(truth)}")
    print(f"Simulated voters: {args.accuracy:g} accurate. Votes per item: {args.budget_per_item:g}")
    print()
    print(table.to_string(float_format="{:.3f}".format))
