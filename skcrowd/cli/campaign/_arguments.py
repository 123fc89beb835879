"""The arguments of the campaign commands."""

from argparse import SUPPRESS, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from skcrowd._terms import Worker
from skcrowd.campaign import KINDS
from skcrowd.cli._formats import add_embeddings_option, add_item_options, add_vote_options
from skcrowd.cli._parsing import Commands, Parser, positive, probability
from skcrowd.cli.campaign._help import HELP
from skcrowd.io import WRITERS

HOST, PORT = "127.0.0.1", 8000
# Each command is the function of its name, in one of these modules.
_VOTING = "skcrowd.cli.campaign._voting"
_MODULES = {
    **dict.fromkeys(
        ["start", "add", "searches", "duplicates", "configure"], "skcrowd.cli.campaign._setting_up"
    ),
    **dict.fromkeys(["serve", "invite"], "skcrowd.cli.campaign._serving"),
    **dict.fromkeys(["results", "prisma", "report", "backup"], "skcrowd.cli.campaign._reporting"),
}


def register(commands: Commands) -> None:
    """Add the commands to the parser."""
    parsers = {}
    for name, text in HELP.items():
        summary, description, examples = text.split("\n\n", 2)
        parser = commands.add_parser(name, help=summary, description=description, epilog=examples)
        parser.add_argument("campaign", type=Path, metavar="CAMPAIGN", help="such as review.db")
        parser.set_defaults(
            run="skcrowd.cli.campaign._running:run", action=f"{_MODULES.get(name, _VOTING)}:{name}"
        )
        parsers[name] = parser

    _start(parsers["start"])
    _tell(parsers["tell"])
    _audit(parsers["audit"])
    _retract(parsers["retract"])
    _settings(parsers["configure"], needs_budget=False)
    _items(parsers["add"])
    _duplicates(parsers["duplicates"])
    _searches(parsers["searches"])
    parsers["backup"].add_argument("copy", type=Path, metavar="COPY", help="a name that is free")
    _serve(parsers["serve"])
    _invite(parsers["invite"])
    parsers["ask"].add_argument(
        "-n",
        type=int,
        help="the most votes to ask for (default: a fiftieth of the budget; sheets, a tenth)",
    )
    parsers["ask"].add_argument(
        "--at-least",
        type=int,
        metavar="N",
        help="ask nothing if fewer are worth asking (default: 1; sheets, 2%% of the votes so far)",
    )
    for name in ("pending", "cancel"):
        add = parsers[name].add_argument
        add("--batch", type=int, metavar="N", help="only this batch: 1 is the first, -1 the latest")
        add("--worker", metavar="NAME", help="only the requests assigned to this person")
    for name in ("ask", "pending", "conflicts", "audit"):
        _output(parsers[name], "the questions, as .csv, .tsv or .xlsx", required=name == "ask")
        formats = [form for form in WRITERS if form != "sheets" or name in ("ask", "pending")]
        parsers[name].add_argument(
            "--format", choices=formats, default="table", help="default: one table"
        )
    _output(parsers["results"], "a .csv, .tsv, .xlsx or .ris file")
    parsers["results"].add_argument(
        "--included", action="store_true", help="only the included records, with their citations"
    )
    _output(
        parsers["prisma"],
        "the diagram as .svg, or the counts as .csv, .tsv or .xlsx",
        required=False,
    )
    _output(parsers["report"], "an .html file")


def _output(parser: Parser, what: str, required: bool = True) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", required=required, help=what)


def _items(parser: Parser) -> None:
    add_item_options(parser)
    add_embeddings_option(parser)
    add = parser.add_argument
    add("--keep-duplicates", action="store_true", help="screen a record even if it repeats another")
    add(
        "--source",
        action="append",
        metavar="NAME",
        help="such as PubMed; repeat for each file, in order (default: its name)",
    )
    add(
        "--kind",
        action="append",
        choices=KINDS,
        help="where PRISMA counts it; repeat for each file, in order (default: database)",
    )


def _searches(parser: Parser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help="the search to change")
    parser.add_argument("--kind", choices=KINDS, help="where PRISMA counts it")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--remove", dest="removed", action="store_const", const=True, help="take it out")
    add("--restore", dest="removed", action="store_const", const=False, help="put it back")


def _duplicates(parser: Parser) -> None:
    _output(parser, "the pairs, as .csv, .tsv or .xlsx", required=False)
    add = parser.add_argument
    add("--unmerge", action="extend", nargs="+", metavar="ID", help="screen these on their own")
    add(
        "--merge",
        action="append",
        nargs=2,
        metavar=("ID", "OTHER"),
        help="take the first record for a duplicate of the second; repeat for each pair",
    )
    add_embeddings_option(parser)


def _serve(parser: Parser) -> None:
    add = parser.add_argument
    add("--host", default=HOST, help="the address to listen on (default: only this computer)")
    add("--port", type=int, default=PORT, help="default: %(default)s")
    add(
        "--patience",
        type=positive,
        default=15,
        metavar="MINUTES",
        help="until the records of somebody who has left go to others (default: %(default)s)",
    )


def _invite(parser: Parser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="replace the links of these screeners")
    add("--lead", action="store_true", help="replace the lead's link")
    add("--revoke", action="store_true", help="end those links, and give their work to others")
    add(
        "--url",
        default=f"http://{HOST}:{PORT}",
        help="where people reach the page (default: %(default)s)",
    )


def _start(parser: Parser) -> None:
    _items(parser)
    add = parser.add_argument
    add(
        "--predicate",
        action="append",
        metavar="NAME",
        help="a yes/no question; repeat for each (default: one, named 'include')",
    )
    add("--rule", help="when an item is relevant, as in 'a and (b or not c)' (default: all hold)")
    add(
        "--class",
        dest="classes",
        action="append",
        metavar="LABEL",
        help="instead of screening, give each item one of these labels; repeat for each",
    )
    add(
        "--known",
        action="append",
        default=[],
        metavar="ITEM",
        help="a relevant item's id, DOI, PubMed id or title, or a file of records; repeat",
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
        help="the total, in votes or, with a price or workers, in money",
    )
    add("--beta", type=positive, help="a miss costs beta^2 false inclusions (at first: 3)")
    add(
        "--target-recall",
        type=probability,
        metavar="RECALL",
        help="instead, include every likely item, and as many more as this recall takes",
    )
    add(
        "--confidence",
        type=probability,
        help="stop by itself, once this sure of the target recall among the items that were read",
    )
    for flag, name, meaning in (
        ("--screener", "screeners", "someone to share the work among"),
        ("--model-voter", "model_voters", "a worker that is not human"),
    ):
        add(flag, dest=name, action="append", metavar="NAME", help=f"{meaning}; repeat for each")
    add(
        "--worker",
        dest="workers",
        action="append",
        type=_worker,
        metavar="NAME[:TERMS]",
        help="in place of screeners, someone to ask by value for money; repeat for each. TERMS "
        "are any of price=P,accuracy=A,capacity=N,many,reads",
    )
    add(
        "--reader",
        dest="workers",
        action="append",
        type=lambda name: (name, Worker(reads=True)),
        metavar="NAME",
        help="someone who judges whole records and gives reasons, as --worker NAME:reads; repeat",
    )
    add("--criteria", metavar="TEXT", help="instructions, which the page shows beside every record")
    add(
        "--keyword",
        dest="keywords",
        action="append",
        metavar="WORD",
        help="for the page to highlight, as in 'random*' or, against a record, --keyword=-mice",
    )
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
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--again",
        action="store_true",
        help="these are new answers, although they look just like some told before",
    )
    add(
        "--update",
        action="store_true",
        help="where these overlap earlier answers, they are the same ones, perhaps corrected",
    )
    parser.add_argument(
        "--ignore-text", action="store_true", help="trust the ids, although the texts disagree"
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
    add("--cancel", action="store_true", help="give up the latest audit, which is unfinished")


def _retract(parser: Parser) -> None:
    parser.add_argument("worker", metavar="WORKER")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--refund", action="store_true", help="the votes were not paid for: free their budget")
    add("--undo", action="store_true", help="count the votes again")


def _worker(text: str) -> tuple[str, Worker]:
    name, _, given = text.rpartition(":") if ":" in text else (text, "", "")
    numbers = {"price": float, "accuracy": float, "capacity": int}
    terms: dict[str, Any] = {}
    try:
        for term in filter(None, given.replace(" ", "").split(",")):
            key, _, value = term.partition("=")
            if key in terms or (key not in numbers and term not in ("many", "reads")):
                raise ValueError("expected terms such as price=2,accuracy=1,capacity=50,many,reads")
            terms[key] = numbers[key](value) if key in numbers else True
        return name, Worker(**terms)
    except ValueError as error:
        raise ArgumentTypeError(f"in {text!r}: {error}") from None
