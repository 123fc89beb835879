"""The arguments of ``skcrowd shares`` and ``skcrowd evaluate``."""

from argparse import ArgumentParser
from pathlib import Path

from skcrowd.cli._formats import add_item_options, add_vote_options
from skcrowd.cli._parsing import Commands, probability

GOLD = """

Gold labels are labels that you trust, such as an expert's. Give them for a
random sample of the items, in a column 'gold' or with --gold. The intervals
then hold however the voters err. Without gold labels the intervals are wide.
The figures are for the items in the file of votes, or for those of --items."""

SHARES_EXAMPLES = """\
examples:
  skcrowd shares votes.csv --gold gold.csv
      The votes have the columns item,worker,label and the gold item,label.

  skcrowd shares votes.csv --gold gold.csv --width 0.04
      Also say how many gold labels would narrow the intervals to +/- 0.02."""

EVALUATE_EXAMPLES = """\
examples:
  skcrowd evaluate votes.csv predictions.csv --gold gold.csv --positive spam
      The predictions have the columns item,label or item,prediction."""


def add_estimates(commands: Commands) -> None:
    """Add both commands."""
    shares = commands.add_parser(
        "shares",
        help="estimate the share of each class, with intervals",
        description="Estimate the share of the items that is truly in each class." + GOLD,
        epilog=SHARES_EXAMPLES,
    )
    _add_common(shares)
    shares.set_defaults(predictions=None)

    evaluate = commands.add_parser(
        "evaluate",
        help="score any classifier's predictions against noisy votes, with intervals",
        description="Estimate a classifier's accuracy, precision, recall and F1." + GOLD,
        epilog=EVALUATE_EXAMPLES,
    )
    _add_common(evaluate)
    add = evaluate.add_argument
    add("predictions", type=Path, metavar="PREDICTIONS", help="a table with a label for each item")
    add(
        "--prediction-column",
        metavar="COLUMN",
        help="the column of PREDICTIONS to read (default: 'prediction' or 'label')",
    )
    add(
        "--positive",
        metavar="LABEL",
        help="the class that precision and recall are for (default: the one that says yes)",
    )


def _add_common(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--gold", type=Path, metavar="FILE", help="a table of true labels for a random sample")
    add(
        "--confidence",
        type=probability,
        default=0.9,
        help="the level of the intervals (default: %(default)s)",
    )
    add(
        "--width",
        type=probability,
        help="also say how many gold labels it takes for intervals this wide, from end to end",
    )
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="also write the figures to this .csv, .tsv or .xlsx file",
    )
    add_vote_options(parser)
    add_item_options(parser, optional=True)
    parser.set_defaults(run="skcrowd.cli._estimate:estimate")
