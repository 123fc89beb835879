"""The commands that give a campaign its records, its settings and its page."""

import re
import sys
from argparse import SUPPRESS, ArgumentTypeError, BooleanOptionalAction, Namespace
from ipaddress import ip_address
from os.path import isfile
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._decision.team import Worker
from skcrowd._utils import preview
from skcrowd.campaign import (
    ADJUSTABLE,
    KINDS,
    LEAD,
    PROTOCOLS,
    Campaign,
    Settings,
    first_link,
    foresee,
    refuse_to_overwrite,
    revoke,
    store_settings,
)
from skcrowd.campaign import invite as new_links
from skcrowd.cli._inputs import EMBEDDINGS, FILE_OPTIONS, ITEM_OPTIONS, items_from, note
from skcrowd.cli._parsing import (
    Parser,
    add_all,
    command,
    either,
    option,
    output,
    positional,
    positive,
    probability,
    repeated,
)
from skcrowd.cli.campaign._outputs import protect_answers
from skcrowd.io import file_options, read_items, write_table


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


_KIND = "where PRISMA counts the search: database (the default), register or other"
_ITEMS = (
    *ITEM_OPTIONS,
    *FILE_OPTIONS,
    EMBEDDINGS,
    option("--keep-duplicates", "screen a record even if it repeats another"),
    repeated("--source NAME", "what reports call each file's search, in place of the file's name"),
    repeated("--kind KIND", _KIND, choices=KINDS),
)


@command(
    *_ITEMS,
    repeated("--predicate NAME", "a yes/no criterion, such as 'older adults' (default: include)"),
    option("--rule RULE", "what is relevant, as in 'trial and (older or not animal)'"),
    repeated("--class LABEL", "instead of screening, a label for the items", dest="classes"),
    repeated(
        "--known ITEM",
        "a record that you know to be relevant, by its id, DOI, PubMed id or title, or a file of "
        "such records",
    ),
    add_settings,
    option("--price PRICE", "what one vote costs; the budget is then money", type=positive),
    option("--seed SEED", "the seed of the random choices", type=int, default=0),
)
def start(path: Path, args: Namespace) -> None:
    r"""Start a screening or labelling campaign in a new file.

    Create a campaign: one file with the items, the questions and the budget, which
    will also hold every vote. Give the files that your searches exported as ITEMS;
    duplicates among them are merged. An item is relevant if the answer to every
    predicate (a yes/no question) is yes, unless --rule says otherwise. An existing
    file is never overwritten. Go on with 'skcrowd serve' in a browser, or with
    'skcrowd ask' and 'skcrowd tell' in spreadsheets.

      the shortest way to a review; invite the team from the link that 'serve' prints:
        skcrowd start review.db pubmed.nbib --protocol two-readers-until-stop
      two searches, and two people who read whole records and give reasons:
        skcrowd start review.db pubmed.nbib scopus.ris --budget 2000 --reader ann --reader bo \
            --predicate 'older adults' --predicate trial --known 10.1000/a-known-paper
      a crowd, with 450 to spend at 0.05 a vote:
        skcrowd start review.db items.csv --budget 450 --price 0.05
      an open crowd, and an expert who reads whole items:
        skcrowd start review.db items.csv --budget 450 --predicate trial --predicate animal \
            --rule 'trial and not animal' --worker crowd:price=0.05,many \
            --worker eve:price=1,accuracy=1,capacity=100,reads
      one of several labels for each item:
        skcrowd start tickets.db items.csv --budget 900 --class bug --class billing --class other
    """
    refuse_to_overwrite(path)
    tables = _tables(args)
    predicates = args.predicate or (["label"] if args.classes else ["include"])
    known = [
        read_items(each, **file_options([each], None, args.encoding)) if isfile(each) else each
        for each in args.known or ()
    ]
    campaign = Campaign.create(
        path,
        tables,
        predicates,
        rule=args.rule,
        classes=args.classes,
        known=known,
        price=args.price,
        random_state=args.seed,
        **_importing(args),
        **settings_from(args),
    )
    goal = f"Relevant: {args.rule or ' AND '.join(predicates)}"
    goal = f"Classes: {', '.join(args.classes)}" if args.classes else goal
    print(f"Started {path}. Records: {sum(map(len, tables)):,}. {goal}.")
    _describe(tables, campaign, args)
    print(f"Next, to go on in a browser: skcrowd serve {path}")
    print(f"Or, with files: skcrowd ask {path} -o batch.csv")


@command(*_ITEMS)
def add(campaign: Campaign, args: Namespace) -> None:
    """Add new items, such as those of another search.

    Add the items of more files. A record that the campaign already has is not
    screened again. The budget stays as it is; 'skcrowd configure' raises it.

      skcrowd add review.db embase.ris wos.txt --source Embase --source 'Web of Science'
    """
    tables, n_merged = _tables(args), campaign.duplicates()["merged"].sum()
    campaign.add(tables, **_importing(args))
    print(f"Records added: {sum(map(len, tables)):,}.")
    _describe(tables, campaign, args, n_merged)


@command(
    positional("source", "the search to change, by its name in the list", nargs="?"),
    option("--kind KIND", _KIND, choices=KINDS),
    option("--rename NAME", "what to call it from now on"),
    either(option("--remove", "take it out of the review"), option("--restore", "put it back")),
)
def searches(campaign: Campaign, args: Namespace) -> None:
    """List the searches, or take one out.

    A search that is removed stays in the file, with the votes on its records, and can
    be put back. Known papers, and works that another search has found too, stay.

      skcrowd searches review.db
      skcrowd searches review.db Embase --remove
      skcrowd searches review.db ClinicalTrials.gov --kind register
      skcrowd searches review.db 'Embase (2)' --rename 'Embase, 2025 update'
    """
    removal = args.remove if args.remove or args.restore else None
    changes = {"kind": args.kind, "removed": removal, "name": args.rename}
    if (args.source is None) != all(each is None for each in changes.values()):
        raise ValueError(
            "To change a search, name it and give --remove, --restore, --kind or --rename."
        )
    if args.source is not None:
        campaign.change_search(args.source, **changes)
    for source, kind, n_records, removed in campaign.searches().itertuples(index=False):
        print(f"{source}: {n_records:,} records, {kind}{', removed' * removed}.")


@command(
    output("write the pairs to this .csv, .tsv or .xlsx file", required=False),
    option("--unmerge ID", "screen these merged records on their own", action="extend", nargs="+"),
    repeated("--merge ID OTHER", "take the first record for a duplicate of the second"),
    EMBEDDINGS,
)
def duplicates(campaign: Campaign, args: Namespace) -> None:
    """List merged records and doubtful pairs, or make or undo a merge.

    Records are merged if their ids or citations show that they are one work. Pairs
    that only look alike are both screened, and are listed as doubtful. A vote stays
    with the record that it was cast on, so any merge can be undone.

      skcrowd duplicates review.db -o pairs.csv
      skcrowd duplicates review.db --merge 52 417
      skcrowd duplicates review.db --unmerge 52
    """
    if args.unmerge:
        campaign.unmerge(args.unmerge, features=args.embeddings)
        print(f"Now screened on their own: {preview(args.unmerge, 20)}.")
    for item, other in args.merge or ():
        campaign.merge(item, other)
        print(f"Merged {item!r} into {other!r}.")
    pairs = campaign.duplicates()
    print(_count(pairs))
    if args.output:
        protect_answers(args.campaign, args.output)
        write_table(pairs, args.output)
        print(f"Wrote {args.output}.")


@command(add_settings)
def configure(campaign: Campaign, args: Namespace) -> None:
    """Change the budget, the goal or the team.

    Change the settings that are given, and keep the others. A list of screeners,
    readers, workers, model voters or keywords replaces the earlier list, so name
    again everybody who should stay. --budget is the new total, not an amount to add.
    If the change alters which records are included, the command first says by how much.

      skcrowd configure review.db --budget 12000
      skcrowd configure review.db --screener ann --screener dee
    """
    if not (settings := settings_from(args)):
        raise ValueError("Nothing to change; give a setting, such as --budget.")
    if effect := foresee(campaign, settings):
        print(effect)
        if sys.stdin.isatty() and input("Go on? [y/N] ").strip().lower() not in ("y", "yes"):
            return print("Nothing was changed.")
    store_settings(campaign.path, settings)
    print("Changed:", ", ".join(settings) + ".")


@command()
def finish(campaign: Campaign, args: Namespace) -> None:
    """End the screening early.

    Cancel the open requests, and ask nothing more. The methods then say that the lead
    ended the screening. Conflicts can still be settled, and audits drawn.

      skcrowd finish review.db
    """
    campaign.finish()
    print(f"The screening is finished. 'skcrowd reopen {args.campaign}' lets it go on.")


@command()
def reopen(campaign: Campaign, args: Namespace) -> None:
    """Go on with a screening that was finished early.

    Undo 'skcrowd finish'. A screening that ended by itself goes on once you raise its
    budget or choose a stricter protocol, with 'skcrowd configure'.

      skcrowd reopen review.db
    """
    campaign.reopen()
    print("The screening is open again.")


def _tables(args: Namespace) -> list[pd.DataFrame]:
    given = {name: values for name in ("source", "kind") if (values := getattr(args, name))}
    for name, values in given.items():
        if len(values) != len(args.items):
            raise ValueError(
                f"Give --{name} once for each file; got {len(values)} for {len(args.items)}."
            )
    tables = [items_from(path, args) for path in args.items]
    for place, table in enumerate(tables):
        table.attrs |= {name: values[place] for name, values in given.items()}
    return tables


def _importing(args: Namespace) -> dict[str, Any]:
    return {
        "features": args.embeddings,
        "keep_duplicates": args.keep_duplicates,
        "verbose": sys.stderr.isatty(),
    }


def _describe(
    tables: list[pd.DataFrame], campaign: Campaign, args: Namespace, n_before: int = 0
) -> None:
    for table in tables:
        notes = table.attrs
        ids = (
            "the records' numbers"
            if notes.get("invented_ids")
            else f"from the file, such as {table['item'].iloc[0]!r}"
        )
        columns = preview(notes["text_columns"], 10)
        print(f"{notes['source']}: {len(table):,}. Text: from {columns}. Ids: {ids}.")
    if len(pairs := campaign.duplicates()):
        print(_count(pairs, n_before), f"See 'skcrowd duplicates {args.campaign} -o pairs.csv'.")


def _count(pairs: pd.DataFrame, n_before: int = 0) -> str:
    n_merged = pairs["merged"].sum()
    in_all = f" In all: {n_merged:,}." if n_before else ""
    doubtful = f"Doubtful pairs, kept apart: {len(pairs) - n_merged:,}."
    return f"Duplicates merged: {n_merged - n_before:,}.{in_all} {doubtful}"


HOST, PORT = "127.0.0.1", 8000


@command(
    option("--host HOST", "the address to listen on", default=HOST),
    option("--port PORT", "the port to listen on", type=int, default=PORT),
    option(
        "--patience MINUTES",
        "how long a screener may be away before others get her records",
        type=positive,
        default=15,
    ),
)
def serve(campaign: Campaign, args: Namespace) -> None:
    """Run the review in a browser.

    Start the web page on which screeners answer, one record at a time. The first run
    prints the lead's private link. Open it in a browser to invite the screeners and
    to run the whole review. Leave this command running while people work; Ctrl-C
    stops it. Every answer is stored at once, and the other commands keep working.
    Only this computer can reach the page, unless you give --host. The page is not
    encrypted, so share it only through HTTPS or a private network.

      skcrowd serve review.db
    """
    from skcrowd.campaign import page

    settings = Settings.load(campaign.path)
    if settings.custom_model is not None:
        raise ValueError(
            f"{args.campaign} was created with model={settings.custom_model}, which the page "
            "cannot run. Go on from Python, with Campaign(path, model=...)."
        )
    with page.listen(args.host, args.port) as listener:
        host, port = listener.getsockname()[:2]
        if not ip_address(host).is_loopback:
            note(
                "Others can reach this page, and it is not encrypted. Share it only through HTTPS "
                "or a private network."
            )
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(f"Serving {args.campaign} at {url}. Ctrl-C stops.")
        if address := first_link(campaign.path):
            print(f"The lead's private link, which is shown only now: {url}{address}", flush=True)
        else:
            remedy = f"skcrowd invite {args.campaign} --lead --url {url}"
            print(f"If the lead has lost her link, run: {remedy}", flush=True)
        page.serve(campaign.path, listener, 60 * args.patience)


@command(
    positional("names", "make new links for these screeners", nargs="*", metavar="NAME"),
    option("--lead", "make a new link for the lead"),
    option("--revoke", "end the named links and make no new ones; others get the work"),
    option("--url URL", "where people reach the page", default=f"http://{HOST}:{PORT}"),
)
def invite(campaign: Campaign, args: Namespace) -> None:
    """Make or revoke private links to the page.

    Print a link for the lead and for each screener who never had one. Whoever has a
    link can act as its owner. A new link revokes the earlier one. With --revoke, a
    person gets no more work until invited again; their answers still count.

      skcrowd invite review.db --url https://review.example.org
      skcrowd invite review.db ann              # she has lost hers
      skcrowd invite review.db bo --revoke
    """
    names = args.names + [LEAD] * args.lead
    if not all(args.names) or (args.revoke and not names):
        raise ValueError("Name the screeners whose links are meant, or give --lead.")
    if args.revoke:
        revoke(campaign.path, names)
        return print(f"Links revoked: {len(names)}. Their open requests go to others.")
    if not re.fullmatch(r"https?://[^/?#\s]+/?", args.url):
        raise ValueError(f"Expected a --url such as https://review.example.org; got {args.url!r}.")
    links = new_links(campaign.path, names)
    for name, address in links.items():
        print(f"{name or 'The lead'}: {args.url.rstrip('/')}{address}")
    if links:
        note("Send each person only their own link. It is shown only now.")
    else:
        print("Everybody has had a link. To replace one, name its owner or give --lead.")
