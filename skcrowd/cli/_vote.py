"""``skcrowd vote``: a language model votes on a file of items, or in a campaign."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from skcrowd.campaign import Campaign, Poll, Settings, is_campaign
from skcrowd.cli._formats import add_text_options, items_from, warnings_as_notes
from skcrowd.cli._parsing import Commands, add_options, number, positive
from skcrowd.cli._tables import check_outputs
from skcrowd.io import read_sheet, write_table
from skcrowd.llm import ANSWERED, Job, LanguageModel, job_for

DESCRIPTION = """\
Have a language model vote on every item, through a server that speaks OpenAI's
chat protocol, such as Ollama or llama.cpp. Each reply is stored as it comes. After
Ctrl-C, a crash or an error, run the same command again: it goes on, and buys no
stored reply twice. The API key is read from the environment variable
OPENAI_API_KEY for OpenAI's endpoint, and from SKCROWD_API_KEY for any other."""

EXAMPLES = """\
examples:
  skcrowd vote papers.csv --model llama3.2 --endpoint http://localhost:11434/v1 \\
      --question 'Is this a randomised trial?' -o votes.csv
      A model on this machine answers yes or no for each row of a file such as
          id,text
          007,We randomised 120 adults to ...
  skcrowd vote tickets.csv --model llama3.2 --endpoint http://localhost:11434/v1 \\
      --class bug --class 'billing=about an invoice' --class other -o votes.csv
      It gives each ticket one of three labels.
  skcrowd vote review.db --model gpt-4o-mini --endpoint https://api.openai.com/v1 \\
      --token-prices 0.15 0.6 --estimate
      What it would cost to screen a campaign by its own rule and criteria."""

_OUTPUT = {"-o --output FILE": "write the votes and reasons to this .csv, .tsv or .xlsx file"}
_MODEL_OPTIONS = {
    "--key-variable NAME": "another environment variable that holds the key",
    "--name NAME": "the name to put on its votes (default: that of --model)",
    "--max-tokens N": "the longest reply, in tokens; a model that thinks first needs more "
    "(default: 1000)",
    "--concurrency N": "the most requests to send at once (default: 20)",
    "--replies FILE": "where replies are kept (default: the campaign, or ~/.skcrowd/replies.db)",
}
_QUESTIONS = {
    "--question TEXT": "the question; its answer is yes or no, or one of the --class labels",
    "--predicate NAME=QUESTION ...": "in place of --question, one of several yes/no questions; "
    "repeat for each",
}
_INSTRUCTIONS = {
    "--criteria TEXT": "further instructions; without a question, what a text must meet to get "
    "a yes",
    "--class LABEL[=MEANING] ...": "a label to choose from; repeat for each",
}


def add_vote(commands: Commands) -> None:
    """Add ``skcrowd vote``."""
    parser = commands.add_parser(
        "vote",
        help="have a language model vote on a file of texts, or in a campaign",
        description=DESCRIPTION,
        epilog=EXAMPLES,
    )
    add = parser.add_argument
    add("pool", type=Path, metavar="POOL", help="a campaign, or a file of items and their texts")
    add_options(parser, _OUTPUT)
    add("--estimate", action="store_true", help="say what it would cost, and send nothing")
    add(
        "--budget",
        type=positive,
        help="the most to spend, in the currency of --token-prices, earlier runs included",
    )
    add(
        "--pending",
        action="store_true",
        help="in a campaign, answer only the open requests that are assigned to this model",
    )

    model = parser.add_argument_group("the model")
    add = model.add_argument
    add("--model", required=True, help="the model's name on the server")
    add(
        "--endpoint",
        required=True,
        metavar="URL",
        help="the server's address, such as http://localhost:11434/v1",
    )
    add(
        "--token-prices",
        type=number,
        nargs=2,
        metavar=("INPUT", "OUTPUT"),
        help="the prices of a million tokens; needed unless the server is on this machine",
    )
    add(
        "--requests-per-minute",
        type=positive,
        metavar="N",
        help="the most requests to send in a minute (default: as many as the server takes)",
    )
    add_options(model, _MODEL_OPTIONS)

    asking = parser.add_argument_group("what to ask (in a campaign, by default its own questions)")
    add_options(asking.add_mutually_exclusive_group(), _QUESTIONS)
    add_options(asking, _INSTRUCTIONS)
    add_text_options(parser)
    parser.set_defaults(run="skcrowd.cli._vote:vote")


def vote(args: Namespace) -> None:
    """Say what the job will cost, do it, and say what it did cost."""
    if args.output:
        _check_output(args.output, args.pool, args.replies)
    poll = _poll(args) if is_campaign(args.pool) else None
    job = poll.job if poll else _job(args)
    guess = job.estimate()
    print(
        f"Requests to {job.llm.endpoint}: {guess.n_requests:,}. Stored before: {guess.n_stored:,}. "
        f"About {guess.input_tokens + guess.output_tokens:,} tokens, "
        f"costing {guess.cost:.6g} (at most {guess.at_most:.6g}).",
        flush=True,
    )
    if args.estimate:
        return
    with warnings_as_notes():
        answers = (poll or job).complete(args.budget, verbose=True)
    n_tokens = answers[["input_tokens", "output_tokens"]].sum().sum()
    n_votes = (answers["outcome"] == ANSWERED).sum()
    print(f"Votes: {n_votes:,}. Tokens: {n_tokens:,}. Cost: {answers['cost'].sum():.6g}.")
    if args.output:
        write_table(answers, args.output)
        print(f"Wrote {args.output}")


def _job(args: Namespace) -> Job:
    if args.pending:
        raise ValueError(
            f"{args.pool} is not a campaign, so it has no open requests; leave --pending out."
        )
    if not args.output and not args.estimate:
        raise ValueError("Name a file for the votes, as in -o votes.csv.")
    llm = _model(args)
    return job_for(llm, items_from(args.pool, args).set_index("item")["text"])


def _poll(args: Namespace) -> Poll:
    if args.replies:
        raise ValueError("A campaign keeps the replies in its own file; leave --replies out.")
    settings = Settings.load(args.pool)
    terms: dict[str, Any] = {"criteria": settings.criteria}
    if settings.classes:
        own = {str(label): label for label in settings.classes}
        given = _meanings(vars(args)["class"]) or dict.fromkeys(own, "")
        terms["classes"] = {own.get(word, word): meaning for word, meaning in given.items()}
    elif not args.predicate:
        terms["reads"] = len(settings.questions) > 1
        if settings.rule_text != "include":
            terms["question"] = f"Does the text meet this rule: {settings.rule_text}?"
    pending = Campaign(args.pool).pending() if args.pending else None
    return Poll(args.pool, _model(args, **terms), pending)


def _model(args: Namespace, **terms: Any) -> LanguageModel:
    """Build the model from the options, and from a campaign's `terms` where they are silent."""
    names = "question criteria token_prices key_variable name max_tokens concurrency replies"
    given = {name: getattr(args, name) for name in [*names.split(), "requests_per_minute"]}
    if args.predicate:
        questions = _meanings(args.predicate)
        given["question"] = {name: question or name for name, question in questions.items()}
    if "classes" not in terms:
        given["classes"] = _meanings(vars(args)["class"]) or None
    terms |= {name: value for name, value in given.items() if value is not None}
    return LanguageModel(args.model, args.endpoint, **terms)


def _meanings(given: list[str] | None) -> dict[str, str]:
    parts = [each.partition("=") for each in given or ()]
    meanings = {name.strip(): meaning.strip() for name, _, meaning in parts}
    if len(meanings) < len(parts):
        raise ValueError("A --class or --predicate is named twice; give each once.")
    return meanings


def _check_output(output: Path, *others: Path | None) -> None:
    """Find out before paying whether the votes can be written, over nothing but earlier ones."""
    check_outputs([output], others)
    if not output.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {output.parent} to write {output.name} in.")
    if output.exists() and output.stat().st_size:
        columns = list(read_sheet(output, ["item"]).cells)
        is_a_models = columns[-4:] == ["outcome", "input_tokens", "output_tokens", "cost"]
        if not is_a_models or "gold" in columns:
            raise FileExistsError(f"{output} holds more than a model's votes; use another name.")
