"""Enter a table of answers in the ledger, and store what the ledger makes of them."""

import hashlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcrowd._decision.accounts import Accounts, UnsignedAnswerError
from skcrowd._decision.identity import Answer, Claim, Register, UnclearAnswersError
from skcrowd._decision.team import money
from skcrowd._utils import preview
from skcrowd.campaign.answers._cells import MAYBE, refuse
from skcrowd.campaign.answers._parsing import as_answers, parse
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.decisions._of_record import leads_answers
from skcrowd.campaign.storage._books import Books
from skcrowd.campaign.storage._database import Database, log, set_state
from skcrowd.campaign.storage._pool import Pool
from skcrowd.campaign.storage._settings import Settings
from skcrowd.votes import MISSING


class Receipt(NamedTuple):
    """What became of each row of a table of answers, and the overspend afterwards."""

    new: int
    changed: int
    maybe: int
    repeated: int
    blank: int
    overspent: float


class Delivery:
    """What the ledger makes of a table of answers, a file at a time. `store` makes it last."""

    def __init__(
        self,
        db: Database,
        table: pd.DataFrame,
        folder: Path,
        gold: bool = False,
        claim: Claim = None,
        score: str | None = None,
    ) -> None:
        self.table, self.books = table, Books.read(db, by_record=True)
        self.answers = parse(db, self.books, table, folder, gold, score)
        _follow_twins(Pool.read(db), self.books, self.answers)
        self.accounts = self.books.accounts()
        self.overtaken = _overtaken(db, self.answers, claim)
        self.register = _register(self.books, self.accounts, self.answers, self.overtaken)
        self.told = db.execute("SELECT digest, source FROM deliveries").fetchall()
        self.files: list[tuple[str, str | None, list[Answer]]] = []  # digest, source and news
        self.n_deliveries = db.execute("SELECT MAX(delivery) FROM deliveries").fetchone()[0] or 0

        by_source = defaultdict(list)
        for answer in self.answers:
            by_source[answer.source].append(answer)
        # A file that was told before goes first, so that its votes are not taken for another's.
        known = {source for _, source in self.told}
        for source in sorted(by_source, key=lambda source: source not in known):
            self._enter(by_source[source], source, claim)

    @property
    def news(self) -> list[Answer]:
        """The answers that are to be stored."""
        return [answer for _, _, news in self.files for answer in news]

    def receipt(self) -> Receipt:
        """Count what became of the rows."""
        kinds = Counter(map(kind_of, self.news))
        return Receipt(
            kinds["new"],
            kinds["changed"],
            kinds["maybe"],
            repeated=len(self.answers) - kinds["new"] - kinds["changed"] - kinds["maybe"],
            blank=len(self.table) - len({answer.row for answer in self.answers}),
            overspent=money(max(self.accounts.spent - self.books.settings.limit, 0)),
        )

    def store(self, db: Database) -> None:
        """Write the new entries, and close the requests that they settled."""
        still_open = {request.number for request in self.accounts.requests}
        set_state(db, set(self.books.pending["request"]) - still_open, "answered")
        for digest, source, news in self.files:
            store_answers(db, self.books.settings, news, digest, source)

    def _enter(self, answers: list[Answer], source: str | None, claim: Claim) -> None:
        books, latest = self.books, self.register.latest(answers)
        digest = _digest(latest, books.shape[1])
        # Under another name, the same anonymous answers may be those of somebody who agrees.
        any_name = source is None or all(map(self.register.is_traceable, latest))
        names = {name for other, name in self.told if other == digest}
        is_renewed = source is None and bool(self.overtaken)
        if claim is None and names and (any_name or names & {source, None}) and not is_renewed:
            return
        for answer in answers:
            answer.delivery = self.n_deliveries + len(self.files) + 1
        numbers = {answer.request for answer in answers}
        quoted = books.as_requests(books.requests[books.requests["request"].isin(numbers)])
        try:
            news = self.accounts.enter(
                answers, self.register, claim, {request.number: request for request in quoted}
            )
        except UnclearAnswersError as error:
            self._refuse(error.answers, _doubt(error))
        except UnsignedAnswerError as error:
            unsigned = [a for a in answers if a.pair == error.pair and a.worker is None]
            self._refuse(unsigned, f"answers a question that {error}")
        self.files.append((digest, source, sorted(news, key=lambda answer: answer.row)))
        self.told.append((digest, source))

    def _refuse(self, answers: list[Answer], problem: str) -> None:
        rows = [answer.row for answer in answers]
        refuse(self.table, np.isin(np.arange(len(self.table)), rows), lambda _: problem)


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


def _follow_twins(pool: Pool, books: Books, answers: list[Answer]) -> None:
    """Move an answer to the twin record on which its own file has put it, and has it no more.

    Files of version 2 hold an answer about a duplicate on the record that stood for it.
    """
    works, n_questions = pool.works["first"].to_numpy(), books.shape[1]
    has_twin = pool.works["first"].duplicated(keep=False).to_numpy()
    rows = books.log.loc[has_twin[books.log["record"]], ["source", "worker", "record", "predicate"]]
    stored = {(source, worker, works[r], q): r for source, worker, r, q in rows.to_numpy()}
    given = {(answer.source, answer.worker, answer.pair) for answer in answers}
    for answer in (answer for answer in answers if answer.source and not answer.request):
        record, question = divmod(answer.pair, n_questions)
        twin = stored.get((answer.source, answer.worker or "", works[record], question), record)
        if (answer.source, answer.worker, twin * n_questions + question) not in given:
            answer.pair = twin * n_questions + question


def _overtaken(db: Database, answers: list[Answer], claim: Claim) -> set[int]:
    """Find the lead's answers that an audit or a correction has replaced, and that she gives anew.

    A file that has merely grown since it said so gives nothing anew.
    """
    sources = {answer.pair: answer.source for answer in answers if answer.gold}
    if not sources:
        return set()
    books = Books.read(db)
    gold = books.standing[books.standing["gold"] == 1]
    gold = gold[~gold["vote"].isin(leads_answers(books, Audits(db, books.pool))["vote"])]
    pairs = gold["record"] * books.shape[1] + gold["predicate"]
    return {
        vote
        for vote, pair, source in zip(gold["vote"], pairs, gold["source"], strict=True)
        if pair in sources and (claim == "new" or sources[pair] is None or sources[pair] != source)
    }


def _register(
    books: Books, accounts: Accounts, answers: list[Answer], overtaken: set[int]
) -> Register:
    """Look up the earlier votes that these answers could be."""
    entries = books.log.assign(pair=books.pairs(books.log), row=books.log["vote"])
    # An answer that no longer stands is as good as withdrawn, so saying it again is news.
    entries["label"] = entries["label"].mask(entries["vote"].isin(overtaken), MAYBE)
    near = entries["pair"].isin({answer.pair for answer in answers})
    nobody = {None, *accounts.crowds}
    if any(a.worker in nobody and not (a.request or a.gold or a.answer) for a in answers):
        near |= entries["delivery"].isin(entries.loc[near, "delivery"])
    entries = entries[entries["first"].isin(entries.loc[near, "first"])]
    votes = defaultdict(list)
    for first, answer in zip(entries["first"].tolist(), as_answers(entries), strict=True):
        votes[first].append(answer)
    return Register(votes.values(), accounts.crowds, accounts.models)


def _digest(answers: list[Answer], n_questions: int) -> str:
    """Identify a delivery by its content, whatever the order or the spelling."""

    def line(each: Answer) -> str:
        pair, more = divmod(each.pair, n_questions), (each.score, each.reason, each.answer)
        cells = [*pair, each.worker or "", each.label, int(each.gold), each.request]
        return " ".join(str(cell) for cell in (*cells, *more, each.time) if cell is not None)

    return hashlib.sha256("\n".join(sorted(map(line, answers))).encode()).hexdigest()


def kind_of(answer: Answer) -> str:
    """Say whether an answer that was entered is "new", "changed", "repeated" or "maybe"."""
    place = answer.versions.index(answer)
    if place:
        return "repeated" if answer.versions[place - 1].says == answer.says else "changed"
    return "maybe" if answer.label == MAYBE else "new"


def _doubt(error: UnclearAnswersError) -> str:
    earlier = error.earlier
    origin = f" in {preview([earlier.source])}" if earlier.source else ""
    return (
        f"answers a question that was answered before{origin}, and nothing says whether by the "
        "same person. If these are new votes, give --again. If they are the earlier answers, "
        "perhaps corrected or with more added, give --update. (In Python: again=True, update=True.)"
    )
