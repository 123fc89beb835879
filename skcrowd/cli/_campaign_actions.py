"""What each campaign command calls, and what it prints."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from glob import escape
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd.campaign import Campaign
from skcrowd.campaign._settings import ADJUSTABLE
from skcrowd.campaign._status import audit_text, bound_text
from skcrowd.campaign._storage import refuse_to_overwrite
from skcrowd.cli._formats import items_from, note, votes_from
from skcrowd.io import read_votes, write_batch, write_results
from skcrowd.io._files import replacing
from skcrowd.io._sheet import NoRowsError
from skcrowd.io._write import TABLE_SUFFIXES, check_suffix

_RECEIPT = {
    "new": "New votes",
    "changed": "Changed answers",
    "maybe": "Maybe",
    "repeated": "Told before",
    "blank": "Left blank",
}


def run(action: Callable[[Namespace], None], args: Namespace) -> None:
    """Carry out a command, and pass the model's warnings on as notes."""
    with warnings.catch_warnings(record=True) as caught:
        action(args)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        note(message)


def start(args: Namespace) -> None:
    """Create the campaign."""
    refuse_to_overwrite(args.campaign)
    items, predicates = items_from(args), args.predicate or ["include"]
    Campaign.create(
        args.campaign,
        items,
        predicates,
        price=args.price,
        verbose=sys.stderr.isatty(),
        random_state=args.seed,
        **_settings(args),
    )
    print(f"Started {args.campaign}. Items: {len(items):,}. Relevant: {' AND '.join(predicates)}.")
    print(f"Next: skcrowd ask {args.campaign} -o batch.csv")


def add(args: Namespace) -> None:
    """Add items."""
    campaign, items = _open(args), items_from(args)
    campaign.add(items, verbose=sys.stderr.isatty())
    print(f"Items added: {len(items):,}.")


def configure(args: Namespace) -> None:
    """Change settings."""
    if not (settings := _settings(args)):
        raise ValueError("Nothing to change; give a setting, such as --budget.")
    _open(args).configure(**settings)
    print("Changed:", ", ".join(settings) + ".")


def ask(args: Namespace) -> None:
    """Write a new batch."""
    campaign = _open(args)
    waiting = campaign.pending()
    _protect_answers(args, waiting)
    _announce()
    files: list[Path] = []

    def deliver(batch: pd.DataFrame) -> None:
        files.extend(write_batch(batch, args.output, format=args.format))

    if len(batch := campaign.ask(args.n, deliver=deliver)):
        _confirm(files, batch)
    else:
        deliver(batch)  # or the previous batch would pass for this one
        print("Nothing to ask:", _why_not(campaign, len(waiting)))
    if len(waiting):
        note(f"Earlier requests still open: {len(waiting):,}. See 'skcrowd pending' and 'cancel'.")


def pending(args: Namespace) -> None:
    """Count or write the open requests."""
    campaign = _open(args)
    requests = campaign.pending(batch=args.batch, worker=args.worker)
    if args.output:
        _protect_answers(args, campaign.pending())
        return _write(requests, args)
    by_worker = "".join(f" {name}: {n:,}." for name, n in requests["worker"].value_counts().items())
    print(f"Open requests: {len(requests):,}.{by_worker}")


def tell(args: Namespace) -> None:
    """Store answers."""
    campaign = _open(args)
    # To a campaign a missing label is no answer yet, so an abstention has to be spelled out.
    args.map = [(label, meaning or "maybe") for label, meaning in args.map or ()]
    answers = votes_from(args)
    if args.audit:
        return print(bound_text(campaign.tell_audit(answers)))
    receipt = campaign.tell(answers, gold=args.gold, again=args.again)
    counts = {words: getattr(receipt, name) for name, words in _RECEIPT.items()}
    print(*(f"{words}: {n:,}." for words, n in counts.items() if n or words == _RECEIPT["new"]))
    if receipt.overspent:
        note(f"Every vote was kept. Votes beyond the budget: {receipt.overspent:,}.")


def cancel(args: Namespace) -> None:
    """Withdraw requests."""
    campaign = _open(args)
    n_cancelled = campaign.cancel(campaign.pending(batch=args.batch, worker=args.worker))
    print(f"Requests cancelled: {n_cancelled:,}.")


def retract(args: Namespace) -> None:
    """Set a worker's votes aside, or count them again."""
    n_items = _open(args).retract(args.worker, refund=args.refund, undo=args.undo)
    print(f"{'Restored' if args.undo else 'Retracted'} {args.worker}. Items affected: {n_items:,}.")


def conflicts(args: Namespace) -> None:
    """Count or write the pairs for an adjudicator."""
    campaign = _open(args)
    _announce()
    sheet = campaign.conflicts()
    if not args.output:
        return print(f"Conflicts: {len(sheet):,}.")
    _protect_answers(args, sheet)
    _write(sheet, args)
    print(f"Hand the answers in with: skcrowd tell {args.campaign} FILE --gold")


def status(args: Namespace) -> None:
    """Print the status."""
    campaign = _open(args)
    _announce()
    print(campaign.status())


def results(args: Namespace) -> None:
    """Write the decisions."""
    campaign = _open(args)
    suffix = check_suffix(args.output, *TABLE_SUFFIXES, ".ris")
    _announce()
    table = campaign.results()
    n_included, n_open = table["included"].sum(), (table["decided_by"] == "open").sum()
    if suffix == ".ris":
        table = table.join(campaign.items().drop(columns=table.columns, errors="ignore"))
    write_results(table.round({"probability": 6}), args.output)
    print(f"Wrote {args.output}. Included: {n_included:,} of {len(table):,}. Open: {n_open:,}.")


def report(args: Namespace) -> None:
    """Write the HTML report."""
    campaign = _open(args)
    check_suffix(args.output, ".html", ".htm")
    _announce()
    with replacing(args.output) as scratch:
        scratch.write_text(campaign.report(), encoding="utf-8")
    print(f"Wrote {args.output}.")


def audit(args: Namespace) -> None:
    """Plan an audit, draw it, write its sample again or show its result."""
    campaign = _open(args)
    _announce()
    state = campaign.status()
    if state.audit is not None and not args.new:
        print(audit_text(state))
        note("This audit is already drawn. Give --new for another.")
        if args.output:
            _protect_answers(args, sheet := campaign.ask_audit())
            _write(sheet, args)
        return

    size = args.size or campaign.audit_size(
        args.recall, n_misses=args.misses, confidence=args.confidence
    )
    print(f"Items to read: {sum(size):,}, of which {size[0]:,} excluded and {size[1]:,} included.")
    if not args.size:
        print(
            f"That should show a recall of {args.recall:g} with {args.confidence * 100:g}% "
            f"confidence, if at most {args.misses} of those exclusions are wrong (see --misses)."
        )
    if not args.output:
        return print("Nothing is drawn yet. Add -o sample.csv to draw it.")
    _protect_answers(args, campaign.ask_audit() if state.audit else campaign.pending())
    # Every draw is on record, so find out first whether the sample can be written.
    write_batch(campaign.pending()[:0], args.output, format=args.format)
    _write(campaign.ask_audit(size, confidence=args.confidence), args)
    print(f"Hand the answers in with: skcrowd tell {args.campaign} FILE --audit")


def _open(args: Namespace) -> Campaign:
    campaign, output = Campaign(args.campaign), getattr(args, "output", None)
    if output is not None and output.exists() and output.samefile(campaign.path):
        raise ValueError(f"{output} is the campaign itself; choose another name for the output.")
    return campaign


def _settings(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ADJUSTABLE if name in args}


def _announce() -> None:
    if sys.stderr.isatty():
        print("Learning from the votes so far...", file=sys.stderr)


def _write(sheet: pd.DataFrame, args: Namespace) -> None:
    _confirm(write_batch(sheet, args.output, format=args.format), sheet)


def _confirm(files: list[Path], sheet: pd.DataFrame) -> None:
    print(f"Wrote {', '.join(map(str, files)) or 'nothing'}. Questions: {len(sheet):,}.")


def _protect_answers(args: Namespace, awaited: pd.DataFrame) -> None:
    """Refuse to write over a sheet that may hold answers which have not been told."""
    output: Path = args.output
    sheets = output.parent.glob(f"{escape(output.stem)}-*{output.suffix}")
    for file in {"table": [output], "sheets": sheets}.get(args.format, ()):
        if not file.is_file() or not file.stat().st_size:
            continue
        try:
            filled = read_votes(file).dropna(subset="label")
        except NoRowsError:
            continue
        except ValueError as error:
            raise FileExistsError(
                f"{file} is not a batch, or is unreadable; use another name."
            ) from error
        keys = [
            name for name in ("item", "predicate", "request") if name in filled and name in awaited
        ]
        if len(filled[keys].astype(str).merge(awaited[keys].astype(str))):
            raise FileExistsError(f"{file} has answers that are not told yet; tell them first.")


def _why_not(campaign: Campaign, n_waiting: int) -> str:
    state = campaign.status()
    if state.spent + state.pending >= state.budget:
        return "the budget is spent or held. 'skcrowd configure --budget' raises it."
    if n_waiting:
        return "the next questions depend on answers that are still out."
    if state.n_conflicts:
        return "what is left needs an adjudicator. See 'skcrowd conflicts'."
    return "no further vote is worth buying. See 'skcrowd results' and 'skcrowd audit'."
