"""The arguments of ``skcrowd shares``, ``evaluate`` and ``grades``."""

from argparse import ArgumentParser
from pathlib import Path

from skcrowd.cli._formats import add_item_options, add_vote_options
from skcrowd.cli._parsing import Commands, add_options, probability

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
      Also say how many gold labels would narrow the intervals to +/- 0.02.

  skcrowd shares votes.csv --gold gold.csv --by topic
      The shares within each topic, which is a column of the votes."""

EVALUATE_EXAMPLES = """\
examples:
  skcrowd evaluate votes.csv predictions.csv --gold gold.csv --positive spam
      The predictions have the columns item,label or item,prediction.

  skcrowd evaluate votes.csv new.csv --baseline old.csv --gold gold.csv
      By how much the new predictions beat the old, item for item."""

GRADES_EXAMPLES = """\
examples:
  skcrowd grades votes.csv --gold gold.csv
      The labels are numbers, such as 1 to 5, or say yes or no.

  skcrowd grades votes.csv --predicate-column system --against old
      The votes have the columns item,system,worker,label,gold. Prints by how
      much each other system's mean grade beats that of the system 'old'."""

_COMMON_OPTIONS = {
    "--gold FILE": "a table of true labels for a random sample",
    "--classes A,B,...": "every label or grade, if nobody gave some of them",
    "--by COLUMN ...": "estimate within each group of this column of the votes or --items; "
    "repeat to cross",
    "-o --output FILE": "also write the figures to this .csv, .tsv or .xlsx file",
}
_EVALUATE_OPTIONS = {
    "--baseline FILE": "another classifier's predictions; each figure is then the paired gain "
    "over these",
    "--prediction-column COLUMN": "the column of PREDICTIONS to read "
    "(default: 'prediction' or 'label')",
    "--positive LABEL": "the class that precision and recall are for "
    "(default: the one that says yes)",
}
_OUTCOMES = {
    "--outcomes FILE": "write each item's corrected outcome here, for a regression in another "
    "program"
}
_AGAINST = {
    "--against SYSTEM": "give each other system's gain over this one; see --predicate-column"
}


def add_estimates(commands: Commands) -> None:
    """Add the three commands."""
    shares = commands.add_parser(
        "shares",
        help="estimate the share of each class, with intervals",
        description="Estimate the share of the items that is truly in each class." + GOLD,
        epilog=SHARES_EXAMPLES,
    )
    evaluate = commands.add_parser(
        "evaluate",
        help="score any classifier's predictions against noisy votes, with intervals",
        description="Estimate a classifier's accuracy, precision, recall and F1." + GOLD,
        epilog=EVALUATE_EXAMPLES,
    )
    grades = commands.add_parser(
        "grades",
        help="estimate a mean grade, or the gap between two systems, with intervals",
        description="Estimate the mean of the items' true grades, from judges' grades." + GOLD,
        epilog=GRADES_EXAMPLES,
    )
    _add_common(shares, "shares", _OUTCOMES)
    _add_common(evaluate, "evaluate", _EVALUATE_OPTIONS)
    _add_common(grades, "grades", _AGAINST | _OUTCOMES)
    evaluate.add_argument(
        "predictions", type=Path, metavar="PREDICTIONS", help="a table with a label for each item"
    )
    for parser in (shares, evaluate):
        parser.add_argument(
            "--width",
            type=probability,
            help="also say how many gold labels it takes for intervals this wide, from end to end",
        )


def _add_common(parser: ArgumentParser, figure: str, own_options: dict[str, str]) -> None:
    add_options(parser, _COMMON_OPTIONS | own_options)
    parser.add_argument(
        "--confidence",
        type=probability,
        default=0.9,
        help="the level of the intervals (default: %(default)s)",
    )
    add_vote_options(parser)
    add_item_options(parser, optional=True)
    of_others = ["predictions", "prediction_column", "baseline", "against", "width", "outcomes"]
    parser.set_defaults(run="skcrowd.cli._estimate:estimate", figure=figure)
    parser.set_defaults(**dict.fromkeys(of_others))
