"""The campaign commands that ask for answers and take them in."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd.campaign import (
    Campaign,
    assess,
    bound_text,
    fingerprint,
    note_told,
    read_terms,
    sheet_size,
)
from skcrowd.cli._formats import note, votes_from
from skcrowd.cli.campaign._outputs import has_stray_answers, protect_answers
from skcrowd.cli.campaign._running import announce, open_campaign
from skcrowd.io import write_batch

# A round of sheets should add this share to the votes so far, or be a quarter of its full size.
WORTH_A_ROUND = 0.02
_NEXT = {
    "screening": "'skcrowd serve', or 'skcrowd ask' and 'tell'",
    "conflicts": "'skcrowd serve', or 'skcrowd conflicts' and 'tell --gold'",
    "finished": "'skcrowd results' and 'report'",
}
_RECEIPT = {
    "new": "New votes",
    "changed": "Changed answers",
    "maybe": "Maybe",
    "repeated": "Told before",
    "blank": "Left blank",
}


def ask(args: Namespace) -> None:
    """Write a new batch."""
    campaign = open_campaign(args)
    waiting = campaign.pending()
    _protect_answers(args)
    announce()
    files: list[Path] = []

    def deliver(batch: pd.DataFrame) -> None:
        files.extend(_deliver(batch, args))

    n, at_least = args.n, args.at_least
    if args.format == "sheets":
        n = sheet_size(campaign.path) if n is None else n
        if at_least is None and read_terms(campaign.path).min_readers == 1:  # or each is needed
            at_least = min(int(WORTH_A_ROUND * len(campaign.votes())), n // 4)
    if len(batch := campaign.ask(n, at_least=at_least or 1, deliver=deliver)):
        _confirm(files, batch)
    else:
        deliver(batch)  # or the previous batch would pass for this one
        print("Nothing to ask:", _why_not(campaign))
    if len(waiting):
        note(f"Earlier requests still open: {len(waiting):,}. See 'skcrowd pending' and 'cancel'.")


def pending(args: Namespace) -> None:
    """Count or write the open requests."""
    campaign = open_campaign(args)
    requests = campaign.pending(batch=args.batch, worker=args.worker)
    if args.output:
        return _write(requests, args)
    by_worker = "".join(f" {name}: {n:,}." for name, n in requests["worker"].value_counts().items())
    print(f"Open requests: {len(requests):,}.{by_worker}")


def tell(args: Namespace) -> None:
    """Store answers."""
    campaign = open_campaign(args)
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


def cancel(args: Namespace) -> None:
    """Withdraw requests."""
    campaign = open_campaign(args)
    n_cancelled = campaign.cancel(campaign.pending(batch=args.batch, worker=args.worker))
    print(f"Requests cancelled: {n_cancelled:,}.")


def retract(args: Namespace) -> None:
    """Set a worker's votes aside, or count them again."""
    n_items = open_campaign(args).retract(args.worker, refund=args.refund, undo=args.undo)
    print(f"{'Restored' if args.undo else 'Retracted'} {args.worker}. Items affected: {n_items:,}.")


def conflicts(args: Namespace) -> None:
    """Count or write the pairs for an adjudicator."""
    campaign = open_campaign(args)
    announce()
    sheet = campaign.conflicts()
    if not args.output:
        return print(f"Conflicts: {len(sheet):,}.")
    _write(sheet, args)
    print(f"Hand the answers in with: skcrowd tell {args.campaign} FILE --gold")


def status(args: Namespace) -> None:
    """Print the status."""
    campaign = open_campaign(args)
    announce()
    state = campaign.status()
    print(state, f"Commands for the next step: {_NEXT[state.phase]}.", sep="\n\n")


def audit(args: Namespace) -> None:
    """Plan an audit, draw it, write its sample again or show its result."""
    campaign = open_campaign(args)
    if args.cancel:
        campaign.cancel_audit()
        return print("The audit is cancelled. It is still reported, and its answers stand.")
    announce()
    assessment = assess(campaign)
    state = assessment.status
    if state.classes:
        raise ValueError("An audit bounds recall, which a campaign of classes does not have.")
    if state.audit is not None and not args.new:
        print(*state.audit_texts, sep="\n")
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
    _protect_answers(args)
    return write_batch(sheet, args.output, format=args.format)


def _confirm(files: list[Path], sheet: pd.DataFrame) -> None:
    print(f"Wrote {', '.join(map(str, files)) or 'nothing'}. Questions: {len(sheet):,}.")


def _protect_answers(args: Namespace) -> None:
    protect_answers(args.campaign, args.output, args.format)


def _why_not(campaign: Campaign) -> str:
    state = campaign.status()
    if state.stage == "useful":
        return "too few questions are left for a round. '--at-least 1' asks them anyway."
    if state.stage != "open":
        return f"{state.advice} See {_NEXT[state.phase]}."
    if state.budget is None:
        return "the next questions depend on answers that are still out."
    held = (state.spending["n_pending"] * state.spending["price"]).sum()
    least = state.spending["price"].min() if state.in_money else 1
    if round(state.budget - state.spent - (held if state.in_money else state.pending), 6) < least:
        return "the budget is spent or held. 'skcrowd configure --budget' raises it."
    return "the next questions depend on answers that are still out."
