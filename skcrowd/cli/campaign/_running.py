"""The campaign commands that ask for answers, take them in, and write what was found."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd.campaign import Campaign, CampaignState, assess, bound_text, fingerprint, note_told
from skcrowd.cli._inputs import FILE_OPTIONS, VOTE_OPTIONS, note, votes_from
from skcrowd.cli._parsing import Option, command, either, option, output, positional, probability
from skcrowd.cli.campaign._outputs import has_stray_answers, protect_answers
from skcrowd.io import (
    TABLE_SUFFIXES,
    check_suffix,
    replacing,
    write_batch,
    write_results,
    write_table,
)

# Sheets take days, so the budget or a full screening is spread over only so many rounds of them.
SHEET_ROUNDS = 10
# A round of sheets should add this share to the votes so far, or be a quarter of its full size.
WORTH_A_ROUND = 0.02
_NEXT = {
    "screening": "'skcrowd serve {0}', or 'skcrowd ask {0} -o batch.csv'",
    "conflicts": "'skcrowd serve {0}', or 'skcrowd conflicts {0} -o conflicts.csv'",
    "finished": "'skcrowd results {0} -o results.csv' and 'skcrowd report {0} -o report.html'",
}
_RECEIPT = {
    "new": "New votes",
    "changed": "Changed answers",
    "maybe": "Maybe",
    "repeated": "Told before",
    "blank": "Left blank",
}
_FORMATS = {
    "table": "one file to fill in",
    "sheets": "one for each screener",
    "label_studio": "tasks to import there",
    "mturk": "an input file for Mechanical Turk",
}
_REQUESTS = (
    option("--batch N", "only this batch: 1 is the first, -1 the latest", type=int),
    option("--worker NAME", "only the requests assigned to this person"),
)


def _batch_file(required: bool = False, has_sheets: bool = False) -> tuple[Option, Option]:
    formats = [name for name in _FORMATS if has_sheets or name != "sheets"]
    meanings = "; ".join(f"{name} is {_FORMATS[name]}" for name in formats)
    return (
        output("write the questions to this .csv, .tsv, .xlsx or .json file", required),
        option("--format FORMAT", meanings, choices=formats, default="table"),
    )


@command(
    option(
        "-n N",
        "the most votes to ask for (default: a fiftieth of the budget, a hundredth with two "
        "readers, or a tenth with --format sheets)",
        type=int,
    ),
    option(
        "--at-least N",
        "ask nothing if fewer than N votes are worth asking for (default: 1, or up to 2%% of the "
        "votes so far with --format sheets)",
        type=int,
    ),
    *_batch_file(required=True, has_sheets=True),
    fits=True,
)
def ask(campaign: Campaign, args: Namespace) -> None:
    """Write the next batch of questions.

    Choose the most useful questions, set budget aside for them, and write them to a
    file. Each row is one vote, so a question that appears twice is for two different
    people. Fill in 'label' with yes, no or maybe, keep the 'request' column, and hand
    the file in with 'skcrowd tell'. When there is nothing to ask, the file has no
    rows. If you lose the file, 'skcrowd pending' writes it again.

      skcrowd ask review.db -n 300 -o batch.csv
      skcrowd ask review.db -n 300 -o week1.xlsx --format sheets    # a file per screener
      skcrowd ask review.db -o tasks.json --format label_studio
    """
    waiting = campaign.pending()
    protect_answers(args.campaign, args.output, args.format)
    files: list[Path] = []

    def deliver(batch: pd.DataFrame) -> None:
        files.extend(_deliver(batch, args))

    n, at_least = args.n, args.at_least
    if args.format == "sheets":
        state = CampaignState.load(campaign.path)
        n = state.batch_size(SHEET_ROUNDS) if n is None else n
        if at_least is None and state.settings.min_readers == 1:  # or each is needed
            at_least = min(int(WORTH_A_ROUND * len(state.standing)), n // 4)
    if len(batch := campaign.ask(n, at_least=at_least or 1, deliver=deliver)):
        _confirm(files, batch)
    else:
        deliver(batch)  # or the previous batch would pass for this one
        print("Nothing to ask:", _why_not(campaign, args))
    if len(waiting):
        note(f"Earlier requests still open: {len(waiting):,}. See 'skcrowd pending' and 'cancel'.")


@command(*_REQUESTS, *_batch_file(has_sheets=True))
def pending(campaign: Campaign, args: Namespace) -> None:
    """Count the open requests, or write them out again.

    A request is a question that was asked. It is open until it is answered or
    cancelled. Count the open requests, or write them to a file. Nothing new is asked.

      skcrowd pending review.db
      skcrowd pending review.db --batch -1 -o batch.csv    # the latest batch again
    """
    requests = campaign.pending(batch=args.batch, worker=args.worker)
    if args.output:
        return _write(requests, args)
    by_worker = "".join(f" {name}: {n:,}." for name, n in requests["worker"].value_counts().items())
    print(f"Open requests: {len(requests):,}.{by_worker}")


@command(
    *VOTE_OPTIONS,
    *FILE_OPTIONS,
    either(
        option("--gold", "these are the lead's answers, which are final and cost nothing"),
        option("--audit", "these are an expert's answers to the audit"),
    ),
    either(
        option("--again", "count these as new, although they look like answers handed in before"),
        option("--update", "these were handed in before, and are now corrected or have more added"),
    ),
    option("--ignore-text", "go by the ids, even if the file's texts differ from the campaign's"),
)
def tell(campaign: Campaign, args: Namespace) -> None:
    """Hand in answers.

    Store the answers in a file from 'skcrowd ask', even a half-filled one, or in a
    table of your own with the columns item, predicate, worker and label. A label is
    yes, no or maybe. Maybe passes the question to someone else, and a blank is not
    yet answered. The predicate * marks an answer on the whole record, which may
    have a reason. If one row is wrong, the error names it and nothing is stored.
    Handing a file in twice changes nothing, and a worker's later answer replaces
    the earlier one. If answers name no worker and may have been handed in before,
    you are asked to say which they are, with --again or --update.

      skcrowd tell review.db batch.csv
      skcrowd tell review.db export.json --format label_studio
      skcrowd tell review.db verdicts.csv --score-column p_include
      skcrowd tell review.db conflicts.csv --gold
      skcrowd tell review.db sample.csv --audit
    """
    # To a campaign a missing label is no answer yet, so an abstention has to be spelled out.
    args.map = [(label, meaning or "maybe") for label, meaning in args.map or ()]
    # Taken first, so that a file which is saved again meanwhile does not pass for told.
    fingerprints = [fingerprint(file) for file in args.votes if file.is_file()]
    answers = votes_from(args)
    if args.ignore_text:
        answers = answers.drop(columns="text", errors="ignore")
    if args.audit:
        print(bound_text(campaign.tell_audit(answers)))
    else:
        score = "score" if args.score_column else None
        claim = {"again": args.again, "update": args.update}
        _acknowledge(campaign.tell(answers, gold=args.gold, score=score, **claim), args)
    # Where some columns were chosen, the others may still hold answers.
    is_partly_read = args.voter or args.votes_on or args.answer or args.label_column
    if not (is_partly_read or has_stray_answers(answers)):
        note_told(campaign.path, fingerprints)


def _acknowledge(receipt: Any, args: Namespace) -> None:
    counts = {words: getattr(receipt, name) for name, words in _RECEIPT.items()}
    print(*(f"{words}: {n:,}." for words, n in counts.items() if n or words == _RECEIPT["new"]))
    if receipt.overspent:
        note(f"Every vote was kept. Beyond the budget: {receipt.overspent:,}.")
    if receipt.repeated and not args.again and not args.update:
        note("Answers that were told before change nothing. If they are new ones, give --again.")


@command(*_REQUESTS)
def cancel(campaign: Campaign, args: Namespace) -> None:
    """Cancel open requests and free their budget.

    Withdraw requests that will not be answered; by default all that are open.
    An answer that comes anyway is kept, and any overspend is reported.

      skcrowd cancel review.db --batch 3
      skcrowd cancel review.db --worker bo
    """
    n_cancelled = campaign.cancel(campaign.pending(batch=args.batch, worker=args.worker))
    print(f"Requests cancelled: {n_cancelled:,}.")


@command(
    positional("worker", "the name on the votes"),
    either(
        option("--refund", "the votes were not paid for: free their budget"),
        option("--undo", "count the votes again"),
    ),
)
def retract(campaign: Campaign, args: Namespace) -> None:
    """Stop counting a worker's votes.

    Set a worker's votes aside, those so far and any that come later. Items that were
    decided by them may be asked about again. The votes stay in the file, and --undo
    counts them again. 'skcrowd report' shows how accurate each worker is.

      skcrowd retract review.db A2XK9 --refund
    """
    n_items = campaign.retract(args.worker, refund=args.refund, undo=args.undo)
    print(f"{'Restored' if args.undo else 'Retracted'} {args.worker}. Items affected: {n_items:,}.")


@command(*_batch_file(), fits=True)
def conflicts(campaign: Campaign, args: Namespace) -> None:
    """List what the lead has to settle.

    List the questions on which the screeners disagree, and those that have only had
    a maybe when nobody is left to ask. The lead fills in the column 'label' with yes
    or no, and hands the file in with --gold. Her answers are final.

      skcrowd conflicts review.db -o conflicts.csv
      skcrowd tell review.db conflicts.csv --gold
    """
    sheet = campaign.conflicts()
    if not args.output:
        return print(f"Conflicts: {len(sheet):,}.")
    _write(sheet, args)
    print(f"Hand the answers in with: skcrowd tell {args.campaign} FILE --gold")


@command(fits=True)
def status(campaign: Campaign, args: Namespace) -> None:
    """Show where the campaign stands, and what to do next.

    Say whether the campaign is screening, has conflicts to settle or is finished,
    and name the next step. Show what is spent and pending, the decisions and who
    made them, how well the voters agree, the model's estimate and the audits.

      skcrowd status review.db
    """
    standing = campaign.status()
    commands = _NEXT[standing.phase].format(args.campaign)
    print(standing, f"Commands for the next step: {commands}.", sep="\n\n")


@command(
    option("--recall RECALL", "the recall that it should show", type=probability, default=0.9),
    option("--confidence CONFIDENCE", "how sure that should be", type=probability, default=0.95),
    option("--misses N", "draw enough to show it despite N wrong exclusions", type=int, default=0),
    option("--size EXCLUDED INCLUDED", "in place of --recall, how many of each to draw", type=int),
    option("--new", "plan or draw another audit, although there is one"),
    option("--cancel", "give up the latest audit, which is unfinished"),
    *_batch_file(),
    fits=True,
)
def audit(campaign: Campaign, args: Namespace) -> None:
    """Check how many relevant records were missed, with a random sample.

    Recall is the share of the relevant records that were included. The model cannot
    see mistakes that all voters share, but an expert who reads a random sample can,
    and her answers give an exact lower bound on recall. The sample mixes exclusions
    and inclusions, and does not say which is which. She labels a record yes if it
    should be included. Audit when the screening is over.

      skcrowd audit review.db --recall 0.9                  # how many must be read?
      skcrowd audit review.db --recall 0.9 -o sample.csv    # draw them
      skcrowd tell review.db sample.csv --audit             # get the bound
    """
    if args.cancel:
        campaign.cancel_audit()
        return print("The audit is cancelled. It is still reported, and its answers stand.")
    assessment = assess(campaign)
    standing = assessment.status
    if standing.classes:
        raise ValueError("An audit bounds recall, which a campaign of classes does not have.")
    if standing.audit is not None and not args.new:
        print(*standing.audit_texts, sep="\n")
        note("This audit is already drawn. Give --new for another, or --cancel to give it up.")
        if args.output:
            _write(campaign.ask_audit(), args)
        return

    size = args.size or assessment.audit_size(args.recall, args.misses, args.confidence)
    print(f"Items to read: {sum(size):,}, of which {size[0]:,} excluded and {size[1]:,} included.")
    if not args.size:
        print(
            f"That should show a recall of {args.recall:g} with {args.confidence * 100:g}% "
            f"confidence, if at most {args.misses} of those exclusions are wrong (see --misses)."
        )
    if not args.output:
        return print("Nothing is drawn yet. Add -o sample.csv to draw it.")
    # Every draw is on record, so find out first whether the sample can be written.
    _deliver(campaign.pending()[:0], args)
    _write(campaign.ask_audit(size, confidence=args.confidence), args)
    print(f"Hand the answers in with: skcrowd tell {args.campaign} FILE --audit")


def _write(sheet: pd.DataFrame, args: Namespace) -> None:
    _confirm(_deliver(sheet, args), sheet)


def _deliver(sheet: pd.DataFrame, args: Namespace) -> list[Path]:
    protect_answers(args.campaign, args.output, args.format)
    return write_batch(sheet, args.output, format=args.format)


def _confirm(files: list[Path], sheet: pd.DataFrame) -> None:
    print(f"Wrote {', '.join(map(str, files)) or 'nothing'}. Questions: {len(sheet):,}.")


def _why_not(campaign: Campaign, args: Namespace) -> str:
    assessment = assess(campaign)
    standing = assessment.status
    if standing.stage == "useful":
        return "too few questions are left for a round. '--at-least 1' asks them anyway."
    if standing.stage != "open":
        return f"{standing.advice} See {_NEXT[standing.phase].format(args.campaign)}."
    if assessment.state.is_spent:
        return "the budget is spent or held. 'skcrowd configure --budget' raises it."
    return "the next questions depend on answers that are still out."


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
