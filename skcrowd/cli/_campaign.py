"""The arguments of the campaign commands."""

from argparse import SUPPRESS, BooleanOptionalAction
from functools import partial
from pathlib import Path

from skcrowd.cli import _campaign_actions as actions
from skcrowd.cli._campaign_help import HELP
from skcrowd.cli._formats import add_item_options, add_vote_options
from skcrowd.cli._parsing import Commands, Parser, positive, probability
from skcrowd.io._batch import WRITERS


def register(commands: Commands) -> None:
    """Add the commands to the parser."""
    parsers = {}
    for name, text in HELP.items():
        summary, description, examples = text.split("\n\n", 2)
        parser = commands.add_parser(name, help=summary, description=description, epilog=examples)
        parser.add_argument("campaign", type=Path, metavar="CAMPAIGN", help="such as review.db")
        parser.set_defaults(run=partial(actions.run, getattr(actions, name)))
        parsers[name] = parser

    _start(parsers["start"])
    _tell(parsers["tell"])
    _audit(parsers["audit"])
    _retract(parsers["retract"])
    _settings(parsers["configure"], needs_budget=False)
    add_item_options(parsers["add"])
    parsers["ask"].add_argument(
        "-n", type=int, help="the most votes to ask for (default: a fiftieth of the budget)"
    )
    for name in ("pending", "cancel"):
        add = parsers[name].add_argument
        add("--batch", type=int, metavar="N", help="only this batch: 1 is the first, -1 the latest")
        add("--worker", metavar="NAME", help="only the requests assigned to this screener")
    for name in ("ask", "pending", "conflicts", "audit"):
        _output(parsers[name], "the questions, as .csv, .tsv or .xlsx", required=name == "ask")
        formats = [form for form in WRITERS if form != "sheets" or name in ("ask", "pending")]
        parsers[name].add_argument(
            "--format", choices=formats, default="table", help="default: one table"
        )
    _output(parsers["results"], "a .csv, .tsv, .xlsx or .ris file")
    _output(parsers["report"], "an .html file")


def _output(parser: Parser, what: str, required: bool = True) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", required=required, help=what)


def _start(parser: Parser) -> None:
    add_item_options(parser)
    add = parser.add_argument
    add(
        "--predicate",
        action="append",
        metavar="NAME",
        help="a yes/no question; repeat for each (default: one, named 'include')",
    )
    _settings(parser, needs_budget=True)
    add("--price", type=positive, help="what one vote costs; the budget is then money")
    add("--seed", type=int, default=0, help="for the random choices (default: %(default)s)")


def _settings(parser: Parser, needs_budget: bool) -> None:
    add = parser.add_argument_group("settings", argument_default=SUPPRESS).add_argument
    add(
        "--budget",
        type=positive,
        required=needs_budget,
        help="the total, in votes or, with a price, in money",
    )
    add("--beta", type=positive, help="a miss costs beta^2 false inclusions (at first: 3)")
    add(
        "--target-recall",
        type=probability,
        metavar="RECALL",
        help="instead, include the fewest items that are expected to reach this recall",
    )
    for flag, name, meaning in (
        ("--screener", "screeners", "someone to share the work among"),
        ("--model-voter", "model_voters", "a worker that is not human"),
    ):
        add(flag, dest=name, action="append", metavar="NAME", help=f"{meaning}; repeat for each")
    add(
        "--require-human",
        action=BooleanOptionalAction,
        help="exclude an item only once a person has said no",
    )


def _tell(parser: Parser) -> None:
    add_vote_options(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--gold", action="store_true", help="these are an adjudicator's answers: final, and free")
    add("--audit", action="store_true", help="these are an expert's answers to the audit")
    parser.add_argument(
        "--again",
        action="store_true",
        help="these are new answers, although they look just like some told before",
    )


def _audit(parser: Parser) -> None:
    add = parser.add_argument
    add("--recall", type=probability, default=0.9, help="to be shown (default: %(default)s)")
    add("--confidence", type=probability, default=0.95, help="default: %(default)s")
    add(
        "--misses",
        type=int,
        default=0,
        metavar="N",
        help="read enough to show it even if N wrong exclusions turn up (default: %(default)s)",
    )
    add(
        "--size",
        type=int,
        nargs=2,
        metavar=("EXCLUDED", "INCLUDED"),
        help="instead, read this many of each",
    )
    add("--new", action="store_true", help="plan or draw another audit, although there is one")


def _retract(parser: Parser) -> None:
    parser.add_argument("worker", metavar="WORKER")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--refund", action="store_true", help="the votes were not paid for: free their budget")
    add("--undo", action="store_true", help="count the votes again")
