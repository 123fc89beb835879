"""The commands that write what a campaign has found."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from skcrowd.cli._formats import note
from skcrowd.cli.campaign._outputs import protect_answers
from skcrowd.cli.campaign._running import announce, open_campaign
from skcrowd.io import TABLE_SUFFIXES, check_suffix, replacing, write_results, write_table


def results(args: Namespace) -> None:
    """Write the decisions."""
    campaign = open_campaign(args)
    suffix = check_suffix(args.output, *TABLE_SUFFIXES, ".ris")
    announce()
    table = campaign.results(included=args.included)
    items = table[table["duplicate_of"].isna()] if "duplicate_of" in table else table
    if args.included:
        outcome = "Included:"
    elif "failed" in table:
        outcome = f"Included: {items['included'].sum():,} of"
    else:
        outcome = "Labelled:"
    if suffix != ".ris":
        protect_answers(args.campaign, args.output)
    elif not args.included:
        table = table.join(campaign.items().drop(columns=table.columns, errors="ignore"))
    write_results(table.round({"probability": 6}), args.output)
    n_open = items["decided_by"].isin(["open", "conflict"]).sum()
    print(f"Wrote {args.output}. {outcome} {len(items):,}. Open: {n_open:,}.")
    if "screened_by" in items:
        _note_unread(items if args.included else items[items["included"]])


def _note_unread(included: pd.DataFrame) -> None:
    if n_unread := included["screened_by"].isin(["model", "machine"]).sum():
        note(f"No person has read {n_unread:,} of the {len(included):,} that are included.")
    if n_conflicts := (included["decided_by"] == "conflict").sum():
        note(f"Conflicts, which are included until they are settled: {n_conflicts:,}.")


def backup(args: Namespace) -> None:
    """Copy the campaign."""
    open_campaign(args).backup(args.copy)
    print(f"Wrote {args.copy}.")


def prisma(args: Namespace) -> None:
    """Print the counts and the methods, and write the diagram or the counts."""
    campaign = open_campaign(args)
    suffix = args.output and check_suffix(args.output, ".svg", *TABLE_SUFFIXES)
    announce()
    print(flow := campaign.prisma())
    if suffix == ".svg":
        _write_text(flow.diagram(), args.output)
    elif suffix:
        protect_answers(args.campaign, args.output)
        write_table(flow.table(), args.output)
        print(f"Wrote {args.output}.")


def report(args: Namespace) -> None:
    """Write the HTML report."""
    campaign = open_campaign(args)
    check_suffix(args.output, ".html", ".htm")
    announce()
    _write_text(campaign.report(), args.output)


def _write_text(text: str, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    print(f"Wrote {path}.")
