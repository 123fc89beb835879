"""Which answers are the same vote.

A vote is known by its worker and pair, by the platform's id of the answer, or by its request. A
*bare* answer has none of these, and only its file and the open requests can say whether it is new.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal, TypeAlias

from skcrowd._utils import preview
from skcrowd.votes import MISSING

# What the user says of answers that may have been told before: all are "new", or they are the
# "same" answers, perhaps corrected.
Claim: TypeAlias = Literal["new", "same"] | None
# A sheet in which more answers than this number and this share have changed may be somebody else's.
FEW_CORRECTIONS, CORRECTED_SHARE = 2, 0.2


@dataclass(slots=True, eq=False)
class Answer:
    """One row of a table of answers, or of the log of those that were entered."""

    pair: int
    worker: Any = None
    label: int = MISSING  # an abstention
    score: float | None = None
    reason: str | None = None
    gold: bool = False
    request: int = 0  # the one that it quotes
    answer: str | None = None  # the platform's id
    time: str | None = None  # in an order that sorts
    source: str | None = None  # the file
    delivery: int = 0
    row: int = 0  # in its table or in the log
    # These follow from entering it.
    versions: list["Answer"] = field(default_factory=list, repr=False)  # of its vote, oldest first
    asked: bool = False
    payee: int | None = None  # a place in the team, `MISSING` for a free vote, None if no new vote

    @property
    def says(self) -> tuple[int, float | None, str | None]:
        """What a correction can change."""
        return self.label, self.score, self.reason


Vote: TypeAlias = list[Answer]


class UnclearAnswersError(ValueError):
    """Some answers may be new votes, or earlier ones told again."""

    def __init__(self, answers: list[Answer], earlier: Answer) -> None:
        origin = f" in {preview([earlier.source])}" if earlier.source else ""
        super().__init__(
            f"was answered before{origin}, and nothing says whether by the same person. If these "
            "are new votes, give --again. If they are the earlier answers, perhaps corrected or "
            "with more added, give --update. (In Python: again=True, update=True.)"
        )
        self.answers = answers


def spellings(names: Iterable[Any], known: Iterable[Any]) -> dict[Any, Any]:
    """Spell each name as it is known already, or else as it first comes, whatever its case."""
    known = dict.fromkeys(known)
    new = [name for name in names if isinstance(name, str) and name not in known]
    first: dict[str, str] = {}
    for name in (*known, *new) if new else ():
        if isinstance(name, str):
            first.setdefault(name.casefold(), name)
    return {name: first[name.casefold()] for name in new if first[name.casefold()] != name}


class Register:
    """The votes so far, each with all its versions.

    Parameters
    ----------
    votes : iterable of lists of Answer
        At least those on the pairs that will be looked up. To judge bare answers, it takes the
        whole of each delivery that those votes came in.
    crowds, models : collections of names
        Those that stand for many people, and those that are no person at all.
    """

    def __init__(
        self, votes: Iterable[Vote], crowds: Collection[Any], models: Collection[Any] = ()
    ) -> None:
        self._nobody, self._models = {None, *crowds}, models
        self._by_key: dict[Hashable, Vote] = {}
        self._by_pair: dict[int, list[Vote]] = defaultdict(list)
        for vote in votes:
            versions: Vote = []
            for answer in vote:
                self.add(answer, versions)

    def add(self, answer: Answer, vote: Vote) -> None:
        """Make an answer the latest version of a vote, which is empty if it is new."""
        if not vote and not answer.gold:
            self._by_pair[answer.pair].append(vote)
        vote.append(answer)
        answer.versions = vote
        for key in self._keys(answer):
            self._by_key[key] = vote

    def is_named(self, answer: Answer) -> bool:
        """Return whether an answer says which one voter gave it."""
        return answer.worker not in self._nobody

    def is_traceable(self, answer: Answer) -> bool:
        """Return whether an answer is the same vote whichever file it comes in."""
        return answer.gold or self.is_named(answer) or answer.answer is not None

    def latest(self, answers: list[Answer]) -> list[Answer]:
        """Keep the last word of each vote: by time, or else by row."""
        if any(answer.time for answer in answers):
            answers = sorted(answers, key=lambda answer: answer.time or "")
        last = {next(iter(self._keys(answer)), answer): answer for answer in answers}
        kept = set(last.values())
        return [answer for answer in answers if answer in kept]

    def recognise(
        self, answers: list[Answer], n_open: Mapping[int, int], claim: Claim
    ) -> dict[Answer, Vote]:
        """Return the earlier vote of each answer that has one.

        The answers are the `latest` of one file, and `n_open` counts open requests by pair.
        """
        found: dict[Answer, Vote] = {}
        if not self._by_key and not self._by_pair:
            return found
        quoting, bare, taken = {}, [], set()
        for answer in answers:
            if vote := self._by_identity(answer):
                found[answer] = vote
                taken.add(id(vote))
        for answer in (answer for answer in answers if answer not in found and not answer.gold):
            if (vote := self._by_request(answer)) and id(vote) not in taken:
                quoting[answer] = vote
                taken.add(id(vote))
            elif not self._keys(answer):
                bare.append(answer)
            elif claim != "new" and (vote := self._signed(answer, n_open, claim, taken)):
                found[answer] = vote
                taken.add(id(vote))
        found |= self._requoted(quoting, len(found) + len(quoting) < len(answers), claim)
        return found if claim == "new" else found | self._retold(bare, n_open, claim, taken)

    def _keys(self, answer: Answer) -> list[Hashable]:
        """Return what an answer is known by, the surest first."""
        if answer.gold:
            return [("gold", answer.pair)]
        keys: list[Hashable] = []
        if self.is_named(answer):
            keys.append(("worker", answer.pair, answer.worker))
        if answer.answer is not None:
            keys.append(("answer", answer.pair, answer.answer))
        if answer.request:
            keys += [("request", answer.request, answer.source), ("request", answer.request)]
        return keys

    def _by_identity(self, answer: Answer) -> Vote | None:
        if not self.is_traceable(answer):
            return None
        if vote := self._by_key.get(self._keys(answer)[0]):
            return vote
        vote = None if answer.gold else self._by_key.get(("answer", answer.pair, answer.answer))
        return vote if vote and not self.is_named(vote[-1]) else None

    def _by_request(self, answer: Answer) -> Vote | None:
        """Return the earlier answer to the same request, unless that is plainly somebody else's."""
        key = "request", answer.request
        if not (vote := self._by_key.get((*key, answer.source)) or self._by_key.get(key)):
            return None
        two_names = self.is_named(answer) and self.is_named(vote[-1])
        return None if two_names or (answer.answer and vote[-1].answer) else vote

    def _signed(
        self, answer: Answer, n_open: Mapping[int, int], claim: Claim, taken: set[int]
    ) -> Vote | None:
        """Return the bare vote that an answer repeats, now that it has a name or an id."""
        for vote in reversed(self._by_pair.get(answer.pair, ())):
            earlier = vote[-1]
            if id(vote) in taken or self._keys(earlier):
                continue
            stem = PurePath(earlier.source or "").stem.casefold()
            same_row = _same_file(answer, vote) and earlier.label == answer.label
            if (
                claim == "same"
                or (stem and stem == str(answer.worker).casefold())
                or (same_row and not answer.request and not n_open.get(answer.pair))
            ):
                return vote
        return None

    def _requoted(
        self, quoting: dict[Answer, Vote], has_more: bool, claim: Claim
    ) -> dict[Answer, Vote]:
        """Judge answers to requests that were answered before, where one side names nobody."""
        foreign = [answer for answer, vote in quoting.items() if _other_file(answer, vote)]
        changed = [answer for answer, vote in quoting.items() if answer.label != vote[-1].label]
        if claim == "new":
            # An earlier version of the same file takes its answers back, and adds none.
            known = all(a.label in {each.label for each in vote} for a, vote in quoting.items())
            return quoting if known and changed and not foreign else {}
        doubted = foreign if changed or not has_more else []
        if len(changed) > max(FEW_CORRECTIONS, CORRECTED_SHARE * len(quoting)):
            doubted = changed
        if doubted and claim is None:
            raise UnclearAnswersError(doubted, quoting[doubted[0]][-1])
        return quoting

    def _retold(
        self, bare: list[Answer], n_open: Mapping[int, int], claim: Claim, taken: set[int]
    ) -> dict[Answer, Vote]:
        """Judge bare answers: open requests explain them, or their file has grown, or neither."""
        rivals = self._rivals(bare, taken)
        if not rivals:
            return {}
        if claim == "same":
            return _paired(bare, rivals)
        n_told = Counter(answer.pair for answer in bare)
        said = {(pair, vote[-1].label) for pair, votes in rivals.items() for vote in votes}
        if all(n_told[pair] > 1 for pair in rivals) and said.isdisjoint(
            (answer.pair, answer.label) for answer in bare
        ):
            return {}  # several people, of whom none repeats anything: no copy, and no correction
        deliveries: dict[int, list[Vote]] = defaultdict(list)
        touched = {vote[-1].delivery for votes in rivals.values() for vote in votes}
        for votes in self._by_pair.values():
            for vote in votes:
                if vote[-1].delivery in touched and id(vote) not in taken:
                    deliveries[vote[-1].delivery].append(vote)
        earlier = [deliveries[number] for number in sorted(deliveries, reverse=True)]
        earlier.sort(key=lambda votes: not _same_file(bare[0], votes[0]))

        if all(n_told[pair] <= n_open.get(pair, 0) for pair in rivals):
            # Every row was asked for, which is all that a file that has grown may show, too.
            inside = _contained(bare, earlier)
            complete = all(n_told[answer.pair] == n_open[answer.pair] for answer in inside)
            if complete and not any(_same_file(*each) for each in inside.items()):
                return {}
        else:
            own = [votes for votes in earlier if not _other_file(bare[0], votes[0])]
            inside = _contained(bare, own)
            rest = n_told - Counter(answer.pair for answer in inside)
            matched = {id(vote) for vote in inside.values()}
            if any(_same_file(*each) for each in inside.items()):
                # The file has grown, so it may also bring votes that nobody asked for.
                doubted = (p for p in rivals if any(id(vote) not in matched for vote in rivals[p]))
                rest = Counter({pair: rest[pair] for pair in doubted})
            if inside and all(n <= n_open.get(pair, 0) for pair, n in rest.items()):
                return inside
        overlap = [answer for answer in bare if answer.pair in rivals]
        raise UnclearAnswersError(overlap, rivals[overlap[0].pair][-1][-1])

    def _rivals(self, bare: list[Answer], taken: set[int]) -> dict[int, list[Vote]]:
        """Return the earlier votes that bare answers could be, by pair.

        A named vote is one only if it came in the same file, or if no answer contradicts the names.
        """
        near = {
            answer: [
                vote
                for vote in self._by_pair.get(answer.pair, ())
                if id(vote) not in taken and vote[-1].worker not in self._models
            ]
            for answer in bare
        }
        is_copy = all(
            any(vote[-1].label == answer.label for vote in votes)
            for answer, votes in near.items()
            if votes
        )
        rivals = {
            answer.pair: [
                vote
                for vote in votes
                if is_copy or not self.is_named(vote[-1]) or _same_file(answer, vote)
            ]
            for answer, votes in near.items()
        }
        return {pair: votes for pair, votes in rivals.items() if votes}


def is_news(answer: Answer, vote: Vote, claim: Claim) -> bool:
    """Return whether a further word on a vote changes it, signs it or dates it.

    One that is older than the word that stands does not. Where neither times nor a claim tell, it
    is older if its file has said the same before, and another file has corrected that.
    """
    last, times = vote[-1], [each.time for each in vote if each.time]
    if answer.time and times and answer.time != max(times):
        return answer.time > max(times)
    said = [each.says for each in vote if each.source == answer.source]
    if claim is None and _other_file(answer, [last]) and said[-1:] == [answer.says]:
        return False
    is_dated = bool(answer.time and not last.time)
    return is_dated or (answer.says, answer.worker) != (last.says, last.worker)


def _same_file(answer: Answer, vote: Vote) -> bool:
    return answer.source is not None and any(each.source == answer.source for each in vote)


def _other_file(answer: Answer, vote: Vote) -> bool:
    return answer.source is not None and all(
        each.source not in (None, answer.source) for each in vote
    )


def _contained(answers: list[Answer], deliveries: list[list[Vote]]) -> dict[Answer, Vote]:
    """Match the answers with the votes of each delivery that they repeat in full."""
    left: dict[tuple[int, int], list[Answer]] = defaultdict(list)
    for answer in answers:
        left[answer.pair, answer.label].append(answer)
    found: dict[Answer, Vote] = {}
    for votes in deliveries:
        needed = Counter((vote[-1].pair, vote[-1].label) for vote in votes)
        if all(len(left[key]) >= n for key, n in needed.items()):
            found |= {left[vote[-1].pair, vote[-1].label].pop(): vote for vote in votes}
    return found


def _paired(answers: list[Answer], rivals: dict[int, list[Vote]]) -> dict[Answer, Vote]:
    """Match answers with the latest votes on their pairs: of the same file, if it has any."""
    has_own = any(_same_file(answers[0], vote) for votes in rivals.values() for vote in votes)
    by_pair = defaultdict(list)
    for answer in answers:
        by_pair[answer.pair].append(answer)
    found = {}
    for pair, votes in rivals.items():
        rows = by_pair[pair]
        votes = [vote for vote in votes if not has_own or _same_file(rows[0], vote)][-len(rows) :]
        changed = []
        for vote in votes:
            if alike := next((row for row in rows if row.label == vote[-1].label), None):
                found[alike] = vote
                rows.remove(alike)
            else:
                changed.append(vote)
        found |= dict(zip(rows, changed, strict=False))
    return found
