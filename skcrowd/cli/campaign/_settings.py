"""The settings, which ``start`` and ``configure`` both take."""

from argparse import SUPPRESS, ArgumentTypeError, BooleanOptionalAction, Namespace
from typing import Any

from skcrowd._decision.team import Worker
from skcrowd.campaign import ADJUSTABLE, PROTOCOLS
from skcrowd.cli._parsing import Parser, add_all, option, positive, probability, repeated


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


_OPTIONS = (
    option(
        "--protocol PROTOCOL",
        "two-readers: two people read every record. two-readers-until-stop: two people read in the "
        "model's order, until 95%% of the relevant records are found with 90%% confidence. "
        "one-reader: one person reads, and a second where the model doubts, within the budget (a "
        "campaign starts with this). The options below adjust it",
        choices=PROTOCOLS,
    ),
    option("--min-readers N", "how many people must read a record to decide it", type=int),
    option(
        "--budget BUDGET",
        "the most answers to ask for in all; it is money if you give prices. Two people who read "
        "1000 whole records each give 2000 answers. It is optional with two readers, "
        "--require-human or --confidence",
        type=positive,
    ),
    option("--no-budget", "lift the budget", dest="budget", action="store_const", const=None),
    option(
        "--beta BETA",
        "a missed record is as bad as BETA^2 wrongly included ones (a campaign starts with 3)",
        type=positive,
    ),
    option(
        "--target-recall RECALL",
        "in place of --beta, the share of the relevant records to find, such as 0.95",
        type=probability,
    ),
    option(
        "--confidence CONFIDENCE",
        "with --target-recall, stop once the target is met with this confidence, such as 0.9",
        type=probability,
    ),
    repeated("--screener NAME", "a person who answers one predicate at a time", dest="screeners"),
    repeated(
        "--reader NAME",
        "in place of --screener, a person who includes or excludes whole records and gives reasons",
        dest="workers",
        type=lambda name: (name, Worker(reads=True)),
    ),
    repeated(
        "--worker NAME[:TERMS]",
        "in place of --screener, someone who is asked when their answer is worth its price. Join "
        "TERMS with commas: price=P for an answer; accuracy=A, where 1 is an expert; capacity=N "
        "answers at most; many, for a crowd under one name; reads, to judge whole records",
        dest="workers",
        type=_worker,
    ),
    repeated("--model-voter NAME", "a name in the votes that is a model's", dest="model_voters"),
    option("--criteria TEXT", "instructions, which the page shows beside every record"),
    repeated(
        "--keyword WORD",
        "a word for the page to highlight. 'random*' matches any ending, and --keyword=-mice "
        "marks a word that speaks against a record",
        dest="keywords",
    ),
    option(
        "--require-human", "exclude only what a person said no to", action=BooleanOptionalAction
    ),
)


def add_settings(parser: Parser) -> None:
    """Add the settings. Only those that are given appear among the arguments."""
    add_all(_OPTIONS, parser.add_argument_group("settings", argument_default=SUPPRESS))


def settings_from(args: Namespace) -> dict[str, Any]:
    """Return the settings that were given."""
    settings = PROTOCOLS[args.protocol] if "protocol" in args else {}
    settings = settings | {name: getattr(args, name) for name in ADJUSTABLE if name in args}
    if given := settings.get("workers"):
        settings["workers"] = dict(given)
        if len(settings["workers"]) < len(given):
            raise ValueError(
                "A --worker or --reader is named twice; name each once, with all its terms."
            )
    return settings
