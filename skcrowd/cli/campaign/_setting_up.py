"""The commands that give a campaign its records and its settings."""

import sys
from argparse import Namespace
from os.path import isfile
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd.campaign import KINDS, Campaign, foresee, refuse_to_overwrite, store_settings
from skcrowd.cli._formats import EMBEDDINGS, FILE_OPTIONS, ITEM_OPTIONS, items_from
from skcrowd.cli._parsing import command, either, option, output, positional, positive, repeated
from skcrowd.cli.campaign._outputs import protect_answers
from skcrowd.cli.campaign._settings import add_settings, settings_from
from skcrowd.io import file_options, read_items, write_table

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
