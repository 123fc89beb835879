"""The commands that give a campaign its records and its settings."""

import sys
from argparse import Namespace
from os.path import isfile
from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd.campaign import (
    ADJUSTABLE,
    PROTOCOLS,
    Campaign,
    foresee,
    refuse_to_overwrite,
    store_settings,
)
from skcrowd.cli._formats import items_from
from skcrowd.cli.campaign._outputs import protect_answers
from skcrowd.cli.campaign._running import open_campaign
from skcrowd.io import file_options, read_items, write_table


def start(args: Namespace) -> None:
    """Create the campaign."""
    refuse_to_overwrite(args.campaign)
    tables = _tables(args)
    predicates = args.predicate or (["label"] if args.classes else ["include"])
    known = [
        read_items(each, **file_options([each], None, args.encoding)) if isfile(each) else each
        for each in args.known
    ]
    campaign = Campaign.create(
        args.campaign,
        tables,
        predicates,
        rule=args.rule,
        classes=args.classes,
        known=known,
        price=args.price,
        random_state=args.seed,
        **_importing(args),
        **_settings(args),
    )
    goal = f"Relevant: {args.rule or ' AND '.join(predicates)}"
    goal = f"Classes: {', '.join(args.classes)}" if args.classes else goal
    print(f"Started {args.campaign}. Records: {sum(map(len, tables)):,}. {goal}.")
    _describe(tables, campaign, args)
    print(f"Next, to go on in a browser: skcrowd serve {args.campaign}")
    print(f"Or, with files: skcrowd ask {args.campaign} -o batch.csv")


def add(args: Namespace) -> None:
    """Add items."""
    campaign, tables = open_campaign(args), _tables(args)
    n_merged = campaign.duplicates()["merged"].sum()
    campaign.add(tables, **_importing(args))
    print(f"Records added: {sum(map(len, tables)):,}.")
    _describe(tables, campaign, args, n_merged)


def searches(args: Namespace) -> None:
    """List the searches, after any change to one."""
    campaign = open_campaign(args)
    changes = {"kind": args.kind, "removed": args.removed, "name": args.rename}
    if (args.source is None) != all(each is None for each in changes.values()):
        raise ValueError(
            "To change a search, name it and give --remove, --restore, --kind or --rename."
        )
    if args.source is not None:
        campaign.change_search(args.source, **changes)
    for source, kind, n_records, removed in campaign.searches().itertuples(index=False):
        print(f"{source}: {n_records:,} records, {kind}{', removed' * removed}.")


def duplicates(args: Namespace) -> None:
    """Count or write the merged and the doubtful pairs, or undo merges."""
    campaign = open_campaign(args)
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


def configure(args: Namespace) -> None:
    """Change settings."""
    if not (settings := _settings(args)):
        raise ValueError("Nothing to change; give a setting, such as --budget.")
    campaign = open_campaign(args)
    if effect := foresee(campaign, settings):
        print(effect)
        if sys.stdin.isatty() and input("Go on? [y/N] ").strip().lower() not in ("y", "yes"):
            return print("Nothing was changed.")
    store_settings(campaign.path, settings)
    print("Changed:", ", ".join(settings) + ".")


def finish(args: Namespace) -> None:
    """End the screening early."""
    open_campaign(args).finish()
    print(f"The screening is finished. 'skcrowd reopen {args.campaign}' lets it go on.")


def reopen(args: Namespace) -> None:
    """Let a finished screening go on."""
    open_campaign(args).reopen()
    print("The screening is open again.")


def _settings(args: Namespace) -> dict[str, Any]:
    settings = PROTOCOLS[args.protocol] if "protocol" in args else {}
    settings = settings | {name: getattr(args, name) for name in ADJUSTABLE if name in args}
    if given := settings.get("workers"):
        settings["workers"] = dict(given)
        if len(settings["workers"]) < len(given):
            raise ValueError(
                "A --worker or --reader is named twice; name each once, with all its terms."
            )
    return settings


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
