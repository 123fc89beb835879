"""Enter a table of answers in the ledger, and store what the ledger makes of them."""

import hashlib
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcrowd._decision.accounts import Accounts, UnsignedAnswerError
from skcrowd._decision.identity import Answer, Claim, Register, UnclearAnswersError
from skcrowd._decision.team import money
from skcrowd.campaign.answers._tables import as_answers, parse, read_verdicts, refuse
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.decisions._of_record import leads_answers
from skcrowd.campaign.storage._database import Database, log, set_state, transaction
from skcrowd.campaign.storage._settings import MAYBE, Settings
from skcrowd.campaign.storage._state import CampaignState
from skcrowd.votes import MISSING


class Receipt(NamedTuple):
    """What became of each row of a table of answers, and the overspend afterwards."""

    new: int
    changed: int
    maybe: int
    repeated: int
    blank: int
    overspent: float


def deliver(
    db: Database,
    table: pd.DataFrame,
    folder: Path,
    gold: bool = False,
    claim: Claim = None,
    score: str | None = None,
    store: bool = True,
) -> Receipt:
    """Enter a table of answers, a file at a time, and `store` those that are news.

    Each stays on the record that it was given on, so that merges can be undone.
    """
    merged = CampaignState.read(db)
    state = merged.unmerged()
    answers = parse(db, state, table, folder, gold, score)
    n_blank = len(table) - len({answer.row for answer in answers})
    _follow_twins(merged, answers)
    accounts, overtaken = state.accounts(), _overtaken(db, merged, answers, claim)
    register = _register(state, accounts, answers, overtaken)
    is_quoted = state.requests["request"].isin({answer.request for answer in answers})
    quoted = {each.number: each for each in state.as_requests(state.requests[is_quoted])}
    told = db.execute("SELECT digest, source FROM deliveries").fetchall()

    files = defaultdict(list)
    for answer in answers:
        files[answer.source].append(answer)
    known, kinds = {source for _, source in told}, Counter[str]()
    # A file that was told before goes first, so that its votes are not taken for another's.
    for source, rows in sorted(files.items(), key=lambda file: file[0] not in known):
        digest = _digest(latest := register.latest(rows), state.shape[1])
        names = {name for other, name in told if other == digest}
        # Under another name, the same anonymous answers may be those of somebody who agrees.
        any_name = source is None or all(map(register.is_traceable, latest))
        is_renewed = source is None and bool(overtaken)
        if claim is None and names and (any_name or names & {source, None}) and not is_renewed:
            continue
        told.append((digest, source))
        for answer in rows:
            answer.delivery = len(told)
        try:
            news = sorted(accounts.enter(rows, register, claim, quoted), key=attrgetter("row"))
        except UnclearAnswersError as error:
            _refuse(table, error.answers, error)
        except UnsignedAnswerError as error:
            unsigned = [each for each in rows if each.pair == error.pair and each.worker is None]
            _refuse(table, unsigned, error)
        kinds.update(map(_kind_of, news))
        if store:
            store_answers(db, state.settings, news, digest, source)
    if store:
        still_open = {request.number for request in accounts.requests}
        set_state(db, set(state.pending["request"]) - still_open, "answered")
    counts = kinds["new"], kinds["changed"], kinds["maybe"]
    overspent = money(max(accounts.spent - state.settings.limit, 0))
    return Receipt(*counts, len(answers) - sum(counts), n_blank, overspent)


def _refuse(table: pd.DataFrame, answers: list[Answer], error: ValueError) -> None:
    is_bad = np.isin(np.arange(len(table)), [each.row for each in answers])
    refuse(table, is_bad, "answers a question that {}", str(error))


def store_answers(
    db: Database, settings: Settings, news: list[Answer], digest: str, source: str | None
) -> None:
    """Append one delivery to the log. Each answer's `row` becomes its number there."""
    last = db.execute("SELECT MAX(vote) FROM votes").fetchone()[0] or 0
    for number, answer in enumerate(news, last + 1):
        answer.row = number
    delivery = log(db, "deliveries", digest=digest, source=source)
    rows = (_row(answer, settings, delivery) for answer in news)
    db.executemany(f"INSERT INTO votes VALUES ({', '.join('?' * 16)})", rows)


def _row(answer: Answer, settings: Settings, delivery: int) -> tuple[object, ...]:
    payee, cost = None, None if answer.payee is None else 0.0
    if answer.payee not in (None, MISSING):
        payee = settings.team.names[answer.payee]
        cost = money(int(settings.team.fee[answer.payee])) if payee else settings.price or 1
    first = answer.versions[0] if answer.versions else answer
    return (
        *(answer.row, delivery, *divmod(answer.pair, len(settings.questions)), answer.worker),
        *(answer.label, answer.gold, answer.request or None, answer.asked, answer.score),
        *(answer.reason, answer.answer, answer.time, first.row, payee, cost),
    )


def _follow_twins(state: CampaignState, answers: list[Answer]) -> None:
    """Move an answer to the twin record on which its own file has put it, and has it no more.

    Files of version 2 hold an answer about a duplicate on the record that stood for it.
    """
    works, n_questions = state.pool.work_of, state.shape[1]
    has_twin = (np.bincount(works)[works] > 1)[state.entries["record"]]
    rows = (state.entries[name][has_twin] for name in ("source", "worker", "record", "predicate"))
    stored = {(source, worker, works[r], q): r for source, worker, r, q in zip(*rows, strict=True)}
    given = {(answer.source, answer.worker, answer.pair) for answer in answers}
    for answer in (answer for answer in answers if answer.source and not answer.request):
        record, question = divmod(answer.pair, n_questions)
        twin = stored.get((answer.source, answer.worker or "", works[record], question), record)
        if (answer.source, answer.worker, twin * n_questions + question) not in given:
            answer.pair = twin * n_questions + question


def _overtaken(db: Database, state: CampaignState, answers: list[Answer], claim: Claim) -> set[int]:
    """Find the lead's answers that an audit or a correction has replaced, and that she gives anew.

    A file that has merely grown since it said so gives nothing anew.
    """
    sources = {answer.pair: answer.source for answer in answers if answer.gold}
    if not sources:
        return set()
    gold = state.standing[state.standing["gold"] == 1]
    gold = gold[~gold["vote"].isin(leads_answers(state, Audits(db, state.pool))["vote"])]
    pairs = gold["record"] * state.shape[1] + gold["predicate"]
    return {
        vote
        for vote, pair, source in zip(gold["vote"], pairs, gold["source"], strict=True)
        if pair in sources and (claim == "new" or sources[pair] is None or sources[pair] != source)
    }


def _register(
    state: CampaignState, accounts: Accounts, answers: list[Answer], overtaken: set[int]
) -> Register:
    """Look up the earlier votes that these answers could be."""
    entries = {name: cells.to_numpy() for name, cells in state.log.items()}
    entries |= {"pair": state.pairs(state.log), "row": entries["vote"]}
    # An answer that no longer stands is as good as withdrawn, so saying it again is news.
    entries["label"] = np.where(np.isin(entries["vote"], list(overtaken)), MAYBE, entries["label"])
    near = np.isin(entries["pair"], [answer.pair for answer in answers])
    nobody = {None, *accounts.crowds}
    if any(a.worker in nobody and not (a.request or a.gold or a.answer) for a in answers):
        near |= np.isin(entries["delivery"], entries["delivery"][near])
    near = np.isin(entries["first"], entries["first"][near])
    votes = defaultdict(list)
    for first, answer in zip(entries["first"][near], as_answers(entries, near), strict=True):
        votes[first].append(answer)
    return Register(votes.values(), accounts.crowds, accounts.models)


def _digest(answers: list[Answer], n_questions: int) -> str:
    """Identify a delivery by its content, whatever the order or the spelling."""

    def line(each: Answer) -> str:
        pair, more = divmod(each.pair, n_questions), (each.score, each.reason, each.answer)
        cells = [*pair, each.worker or "", each.label, int(each.gold), each.request]
        return " ".join(str(cell) for cell in (*cells, *more, each.time) if cell is not None)

    return hashlib.sha256("\n".join(sorted(map(line, answers))).encode()).hexdigest()


def _kind_of(answer: Answer) -> str:
    """Say whether an answer that was entered is "new", "changed", "repeated" or "maybe"."""
    place = answer.versions.index(answer)
    if place:
        return "repeated" if answer.versions[place - 1].says == answer.says else "changed"
    return "maybe" if answer.label == MAYBE else "new"


def fingerprint(file: Path) -> str:
    """Identify a file by its bytes."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def note_told(path: Path, fingerprints: Iterable[str]) -> None:
    """Remember that all the answers in some files are stored, however they had to be read."""
    with transaction(path, write=True) as db:
        db.executemany("INSERT OR IGNORE INTO files VALUES (?)", [(each,) for each in fingerprints])


def was_told(path: Path, file: Path) -> bool:
    """Return whether a file has been told, byte for byte."""
    digest = fingerprint(file)
    with transaction(path) as db:
        return bool(db.execute("SELECT 1 FROM files WHERE digest = ?", [digest]).fetchone())


def are_stored(path: Path, answers: pd.DataFrame) -> bool:
    """Return whether telling a table would change nothing: as votes, as gold or to the audit."""
    with transaction(path) as db, warnings.catch_warnings(action="ignore"):
        for gold in (False, True):
            with suppress(ValueError):
                if not any(deliver(db, answers, path.parent, gold, store=False)[:3]):
                    return True
        with suppress(ValueError):
            is_sample = all(str(name).startswith("audit:") for name in answers.get("predicate", ()))
            return is_sample and not read_verdicts(db, answers)
    return False
