"""The commands that write what a campaign has found."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from skcrowd.campaign import Campaign
from skcrowd.cli._formats import note
from skcrowd.cli._parsing import command, option, output, positional
from skcrowd.cli.campaign._outputs import protect_answers
from skcrowd.io import TABLE_SUFFIXES, check_suffix, replacing, write_results, write_table


@command(
    output("write the decisions to this .csv, .tsv, .xlsx or .ris file"),
    option("--included", "only the included records, with their citations"),
    fits=True,
)
def results(campaign: Campaign, args: Namespace) -> None:
    """Write the decision on every item.

    Write each item's decision as of now, with the reason and who made it. The lead's
    latest answer decides. Without one, what the screeners agree on decides, or the
    majority of three or more. A conflict is included until it is settled. The model
    decides the rest, from the texts and the votes of crowds and of language models.

      skcrowd results review.db -o results.csv
      skcrowd results review.db --included -o included.ris    # for a reference manager
    """
    suffix = check_suffix(args.output, *TABLE_SUFFIXES, ".ris")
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


@command(positional("copy", "the new file to write", type=Path))
def backup(campaign: Campaign, args: Namespace) -> None:
    """Write a safe copy of the campaign.

    Copy the campaign safely, even while people are answering. A copy that is made in
    a file manager at such a time can be damaged. An existing file is never overwritten.

      skcrowd backup review.db review-monday.db
    """
    campaign.backup(args.copy)
    print(f"Wrote {args.copy}.")


@command(
    output("write the diagram (.svg), or the counts (.csv, .tsv, .xlsx)", required=False), fits=True
)
def prisma(campaign: Campaign, args: Namespace) -> None:
    """Count the records for PRISMA 2020, and draft the methods.

    Print the flow of records through title and abstract screening, and a paragraph
    for the methods section. A record that only a language model or the classifier
    judged is counted under automation tools.

      skcrowd prisma review.db
      skcrowd prisma review.db -o flow.svg
    """
    suffix = args.output and check_suffix(args.output, ".svg", *TABLE_SUFFIXES)
    print(flow := campaign.prisma())
    if suffix == ".svg":
        _write_text(flow.diagram(), args.output)
    elif suffix:
        protect_answers(args.campaign, args.output)
        write_table(flow.table(), args.output)
        print(f"Wrote {args.output}.")


@command(output("write the report to this .html file"), fits=True)
def report(campaign: Campaign, args: Namespace) -> None:
    """Write a report as one HTML page.

    Write the status, the PRISMA flow, plots and the workers to one self-contained page.

      skcrowd report review.db -o report.html
    """
    check_suffix(args.output, ".html", ".htm")
    _write_text(campaign.report(), args.output)


def _write_text(text: str, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    print(f"Wrote {path}.")
