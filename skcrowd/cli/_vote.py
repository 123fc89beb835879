"""``skcrowd vote``: a language model votes on a file of items, or in a campaign."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from skcrowd.campaign import Campaign, Poll, Settings, is_campaign
from skcrowd.cli._inputs import (
    FILE_OPTIONS,
    TEXT_OPTIONS,
    check_outputs,
    items_from,
    warnings_as_notes,
)
from skcrowd.cli._parsing import (
    command,
    count,
    either,
    not_negative,
    option,
    output,
    positional,
    positive,
    repeated,
    section,
)
from skcrowd.io import Source, write_table
from skcrowd.llm import ANSWERED, Job, LanguageModel, job_for


@command(
    positional("pool", "a campaign, or a file of items and their texts", type=Path),
    output("write the votes and reasons to this .csv, .tsv or .xlsx file", required=False),
    option("--estimate", "say what it would cost, and send nothing"),
    option(
        "--budget AMOUNT",
        "the most to spend, in the currency of --token-prices, earlier runs included",
        type=positive,
    ),
    option("--pending", "in a campaign, answer only the open requests that are this model's"),
    section(
        "the model",
        option("--model MODEL", "the model's name on the server", required=True),
        option("--endpoint URL", "its address, such as http://localhost:11434/v1", required=True),
        option(
            "--token-prices INPUT OUTPUT",
            "the prices of a million tokens; needed unless the server is on this machine",
            type=not_negative,
        ),
        option("--key-variable NAME", "another environment variable that holds the key"),
        option("--name NAME", "the name to put on its votes (default: that of --model)"),
        option(
            "--max-tokens N",
            "the longest reply; a model that thinks first needs more",
            type=count,
            default=LanguageModel.max_tokens,
        ),
        option("--concurrency N", "the most requests to send at once (default: 20)", type=count),
        option("--requests-per-minute N", "the most requests to send in a minute", type=positive),
        option(
            "--replies FILE",
            "where replies are kept (default: the campaign, or ~/.skcrowd/replies.db)",
            type=Path,
        ),
    ),
    section(
        "what to ask (in a campaign, by default its own questions)",
        either(
            option("--question TEXT", "the question; its answer is yes or no, or a --class"),
            repeated("--predicate NAME=QUESTION", "one of several yes/no questions"),
        ),
        option("--criteria TEXT", "further instructions; without a question, what gets a yes"),
        repeated("--class LABEL[=MEANING]", "a label to choose from", dest="classes"),
    ),
    TEXT_OPTIONS,
    *FILE_OPTIONS,
)
def vote(args: Namespace) -> None:
    r"""Have a language model vote on a file of texts, or in a campaign.

    Have a language model vote on every item, through a server that speaks OpenAI's
    chat protocol, such as Ollama or llama.cpp. Each reply is stored as it comes. After
    Ctrl-C, a crash or an error, run the same command again: it goes on, and buys no
    stored reply twice. The API key is read from the environment variable
    OPENAI_API_KEY for OpenAI's endpoint, and from SKCROWD_API_KEY for any other.

      skcrowd vote papers.csv --model llama3.2 --endpoint http://localhost:11434/v1 \
          --question 'Is this a randomised trial?' -o votes.csv
          A model on this machine answers yes or no for each row of a file such as
              id,text
              007,We randomised 120 adults to ...
      skcrowd vote tickets.csv --model llama3.2 --endpoint http://localhost:11434/v1 \
          --class bug --class 'billing=about an invoice' --class other -o votes.csv
          It gives each ticket one of three labels.
      skcrowd vote review.db --model gpt-4o-mini --endpoint https://api.openai.com/v1 \
          --token-prices 0.15 0.6 --estimate
          What it would cost to screen a campaign by its own rule and criteria.
    """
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
        given = _meanings(args.classes) or dict.fromkeys(own, "")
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
        given["classes"] = _meanings(args.classes) or None
    terms |= {name: value for name, value in given.items() if value is not None}
    return LanguageModel(args.model, args.endpoint, **terms)


def _meanings(given: list[str] | None) -> dict[str, str]:
    parts = [each.partition("=") for each in given or ()]
    meanings = {name.strip(): meaning.strip() for name, _, meaning in parts}
    if len(meanings) < len(parts):
        raise ValueError("A --class or --predicate is named twice; give each once.")
    return meanings


def _check_output(path: Path, *others: Path | None) -> None:
    """Find out before paying whether the votes can be written, over nothing but earlier ones."""
    check_outputs([path], others)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to write {path.name} in.")
    if path.exists() and path.stat().st_size:
        columns = list(Source(path).table(["item"]).cells)
        is_a_models = columns[-4:] == ["outcome", "input_tokens", "output_tokens", "cost"]
        if not is_a_models or "gold" in columns:
            raise FileExistsError(f"{path} holds more than a model's votes; use another name.")
