"""The arguments of the campaign commands."""

from argparse import SUPPRESS, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from skcrowd._decision.team import Worker
from skcrowd.campaign import KINDS, PROTOCOLS
from skcrowd.cli._formats import add_embeddings_option, add_item_options, add_vote_options
from skcrowd.cli._parsing import Commands, Parser, positive, probability
from skcrowd.cli.campaign._help import HELP
from skcrowd.io import WRITERS

HOST, PORT = "127.0.0.1", 8000
_FORMATS = {
    "table": "one file to fill in",
    "sheets": "one for each screener",
    "label_studio": "tasks to import there",
    "mturk": "an input file for Mechanical Turk",
}
# Each command is the function of its name, in one of these modules.
_VOTING = "skcrowd.cli.campaign._voting"
_MODULES = {
    **dict.fromkeys(
        ["start", "add", "searches", "duplicates", "configure", "finish", "reopen"],
        "skcrowd.cli.campaign._setting_up",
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
        parser.add_argument(
            "campaign", type=Path, metavar="CAMPAIGN", help="the campaign's file, such as review.db"
        )
        parser.set_defaults(
            run="skcrowd.cli.campaign._running:run", action=f"{_MODULES.get(name, _VOTING)}:{name}"
        )
        parsers[name] = parser

    _start(parsers["start"])
    _tell(parsers["tell"])
    _audit(parsers["audit"])
    _retract(parsers["retract"])
    _settings(parsers["configure"])
    _items(parsers["add"])
    _duplicates(parsers["duplicates"])
    _searches(parsers["searches"])
    parsers["backup"].add_argument("copy", type=Path, metavar="COPY", help="the new file to write")
    _serve(parsers["serve"])
    _invite(parsers["invite"])
    parsers["ask"].add_argument(
        "-n",
        type=int,
        help="the most votes to ask for (default: a fiftieth of the budget, a hundredth with two "
        "readers, or a tenth with --format sheets)",
    )
    parsers["ask"].add_argument(
        "--at-least",
        type=int,
        metavar="N",
        help="ask nothing if fewer than N votes are worth asking for (default: 1, or up to 2%% "
        "of the votes so far with --format sheets)",
    )
    for name in ("pending", "cancel"):
        add = parsers[name].add_argument
        add("--batch", type=int, metavar="N", help="only this batch: 1 is the first, -1 the latest")
        add("--worker", metavar="NAME", help="only the requests assigned to this person")
    for name in ("ask", "pending", "conflicts", "audit"):
        _output(
            parsers[name],
            "write the questions to this .csv, .tsv or .xlsx file, or .json for Label Studio",
            required=name == "ask",
        )
        formats = [form for form in WRITERS if form != "sheets" or name in ("ask", "pending")]
        meanings = "; ".join(f"{form} is {_FORMATS[form]}" for form in formats)
        parsers[name].add_argument(
            "--format", choices=formats, default="table", help=f"{meanings} (default: table)"
        )
    _output(parsers["results"], "write the decisions to this .csv, .tsv, .xlsx or .ris file")
    parsers["results"].add_argument(
        "--included", action="store_true", help="only the included records, with their citations"
    )
    _output(
        parsers["prisma"],
        "write the diagram to this .svg file, or the counts to a .csv, .tsv or .xlsx file",
        required=False,
    )
    _output(parsers["report"], "write the report to this .html file")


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
        help="what to call the search in reports, such as PubMed; repeat for each file, in "
        "order (default: the file's name)",
    )
    add(
        "--kind",
        action="append",
        choices=KINDS,
        help="the box of the PRISMA diagram that counts the search; repeat for each file, in "
        "order (default: database)",
    )


def _searches(parser: Parser) -> None:
    parser.add_argument(
        "source", nargs="?", metavar="SOURCE", help="the search to change, by its name in the list"
    )
    parser.add_argument(
        "--kind", choices=KINDS, help="the box of the PRISMA diagram that counts it"
    )
    parser.add_argument("--rename", metavar="NAME", help="what to call it from now on")
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--remove",
        dest="removed",
        action="store_const",
        const=True,
        help="take it out of the review",
    )
    add("--restore", dest="removed", action="store_const", const=False, help="put it back")


def _duplicates(parser: Parser) -> None:
    _output(parser, "write the pairs to this .csv, .tsv or .xlsx file", required=False)
    add = parser.add_argument
    add(
        "--unmerge",
        action="extend",
        nargs="+",
        metavar="ID",
        help="undo the merges of these records, so that each is screened on its own",
    )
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
    add("--port", type=int, default=PORT, help="the port to listen on (default: %(default)s)")
    add(
        "--patience",
        type=positive,
        default=15,
        metavar="MINUTES",
        help="how long a screener may be away before others get her records (default: %(default)s)",
    )


def _invite(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="make new links for these screeners, in place of their old ones",
    )
    add("--lead", action="store_true", help="make a new link for the lead")
    add(
        "--revoke",
        action="store_true",
        help="end the named links and make no new ones; others get the work",
    )
    add(
        "--url",
        default=f"http://{HOST}:{PORT}",
        help="the address at which people reach the page (default: %(default)s)",
    )


def _start(parser: Parser) -> None:
    _items(parser)
    add = parser.add_argument
    add(
        "--predicate",
        action="append",
        metavar="NAME",
        help="a criterion that is answered yes or no, such as 'older adults'; repeat for each "
        "(default: the one question whether to include)",
    )
    add(
        "--rule",
        help="how the predicates make an item relevant, as in 'trial and (older or not animal)' "
        "(default: all must be yes)",
    )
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
        help="a record that you know to be relevant, by its id, DOI, PubMed id or title, or a "
        "file of such records; repeat for each",
    )
    _settings(parser)
    add("--price", type=positive, help="what one vote costs; the budget is then money")
    add("--seed", type=int, default=0, help="the seed of the random choices (default: %(default)s)")


def _settings(parser: Parser) -> None:
    add = parser.add_argument_group("settings", argument_default=SUPPRESS).add_argument
    add(
        "--protocol",
        choices=PROTOCOLS,
        help="two-readers: two people read every record. two-readers-until-stop: two people read "
        "in the model's order, until 95%% of the relevant records are found with 90%% confidence. "
        "one-reader: one person reads, and a second where the model doubts, within the budget (a "
        "campaign starts with this). The options below adjust it",
    )
    add(
        "--min-readers",
        type=int,
        metavar="N",
        help="how many people must read a record before their word decides it",
    )
    add(
        "--budget",
        type=positive,
        help="the most answers to ask for in all; it is money if you give prices. Two people "
        "who read 1000 whole records each give 2000 answers. It is optional with two readers, "
        "--require-human or --confidence",
    )
    add("--no-budget", dest="budget", action="store_const", const=None, help="lift the budget")
    add(
        "--beta",
        type=positive,
        help="a missed record is as bad as BETA^2 wrongly included ones (a campaign starts with 3)",
    )
    add(
        "--target-recall",
        type=probability,
        metavar="RECALL",
        help="in place of --beta, the share of the relevant records to find, such as 0.95",
    )
    add(
        "--confidence",
        type=probability,
        help="with --target-recall, stop once the target is met with this confidence, such as 0.9, "
        "among the items that were read",
    )
    for flag, name, meaning in (
        ("--screener", "screeners", "a person in the team, who answers one predicate at a time"),
        (
            "--model-voter",
            "model_voters",
            "a name in the votes that is a model's, and not a person's",
        ),
    ):
        add(flag, dest=name, action="append", metavar="NAME", help=f"{meaning}; repeat for each")
    add(
        "--worker",
        dest="workers",
        action="append",
        type=_worker,
        metavar="NAME[:TERMS]",
        help="in place of --screener, someone who is asked when their answer is worth its price; "
        "repeat for each. Join TERMS with commas: price=P for an answer; accuracy=A, where 1 is "
        "an expert; capacity=N answers at most; many, for a crowd under one name; reads, to judge "
        "whole records",
    )
    add(
        "--reader",
        dest="workers",
        action="append",
        type=lambda name: (name, Worker(reads=True)),
        metavar="NAME",
        help="in place of --screener, a person who includes or excludes whole records and gives "
        "reasons; repeat for each",
    )
    add("--criteria", metavar="TEXT", help="instructions, which the page shows beside every record")
    add(
        "--keyword",
        dest="keywords",
        action="append",
        metavar="WORD",
        help="a word for the page to highlight; repeat for each. 'random*' matches any ending, "
        "and --keyword=-mice marks a word that speaks against a record",
    )
    add(
        "--require-human",
        action=BooleanOptionalAction,
        help="exclude an item only once a person has said no",
    )


def _tell(parser: Parser) -> None:
    add_vote_options(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--gold",
        action="store_true",
        help="these are the lead's answers, which are final and take nothing from the budget",
    )
    add("--audit", action="store_true", help="these are an expert's answers to the audit")
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--again",
        action="store_true",
        help="count these as new answers, although they look like some that were handed in before",
    )
    add(
        "--update",
        action="store_true",
        help="these are answers that were handed in before, now corrected or with more added",
    )
    parser.add_argument(
        "--ignore-text",
        action="store_true",
        help="go by the ids, even if the file's texts differ from the campaign's",
    )


def _audit(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--recall",
        type=probability,
        default=0.9,
        help="the share of the relevant records that the audit should show were found "
        "(default: %(default)s)",
    )
    add(
        "--confidence",
        type=probability,
        default=0.95,
        help="how sure that should be (default: %(default)s)",
    )
    add(
        "--misses",
        type=int,
        default=0,
        metavar="N",
        help="draw enough to show that recall even if N wrong exclusions turn up (default: "
        "%(default)s)",
    )
    add(
        "--size",
        type=int,
        nargs=2,
        metavar=("EXCLUDED", "INCLUDED"),
        help="in place of --recall, draw this many excluded and this many included records",
    )
    add("--new", action="store_true", help="plan or draw another audit, although there is one")
    add("--cancel", action="store_true", help="give up the latest audit, which is unfinished")


def _retract(parser: Parser) -> None:
    parser.add_argument("worker", metavar="WORKER", help="the name on the votes")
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
