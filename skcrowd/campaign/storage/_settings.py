"""What a campaign is asked to do, and with what."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from math import inf
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np

from skcrowd._decision.goal import Goal
from skcrowd._decision.rule import MAX_PREDICATES, Rule
from skcrowd._decision.team import Team, Worker, coins
from skcrowd._utils import MAX_CLASSES, Array, check_whole, preview
from skcrowd.campaign.storage._database import (
    Database,
    decoding,
    read_settings,
    transaction,
    write_settings,
)
from skcrowd.llm import LanguageModel, posed
from skcrowd.votes import READING

MAX_VOTES = 10**9
TEAM_SETTINGS = ("screeners", "workers", "model_voters")
# A change of one of these can change which items are included.
DECISIVE = ("beta", "target_recall", "confidence", "require_human", "min_readers", *TEAM_SETTINGS)
ADJUSTABLE = ("budget", *DECISIVE, "criteria", "keywords")
READERS = ("one", "two", "three", "four", "five")  # the most that a protocol can ask for, in words
# The protocols that a lead chooses among, as the settings that each stands for.
_PLAIN = {"min_readers": 1, "require_human": False, "target_recall": None, "confidence": None}
PROTOCOLS: dict[str, dict[str, Any]] = {
    "two-readers": _PLAIN | {"min_readers": 2, "require_human": True},
    "two-readers-until-stop": _PLAIN | {"min_readers": 2, "target_recall": 0.95, "confidence": 0.9},
    "one-reader": _PLAIN,
}
MAYBE = -1  # the label of an answer that is no vote


@dataclass
class Settings:
    """The rows of the settings table, validated and in the types that JSON holds."""

    predicates: list[str]
    budget: float | None
    price: float | None
    beta: float
    target_recall: float | None
    screeners: list[str]
    model_voters: dict[str, str | None]
    require_human: bool
    random_state: int
    custom_features: bool
    custom_model: str | None
    confidence: float | None = None
    min_readers: int = 1
    rule: str | None = None
    classes: list[Any] = field(default_factory=list)
    workers: dict[str, Worker] = field(default_factory=dict)
    criteria: str = ""
    keywords: list[str] = field(default_factory=list)
    encoder: str | None = None
    # The description of each model voter that skcrowd asks itself, by name.
    language_models: dict[str, dict[str, Any]] = field(default_factory=dict)
    # For some of those, a budget that could not hold the highest cost of any of their requests.
    too_little_for: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.predicates = _names(self.predicates, "predicates")
        if not 1 <= len(self.predicates) <= MAX_PREDICATES:
            raise ValueError(
                f"Expected 1 to {MAX_PREDICATES} predicates, got {len(self.predicates)}."
            )
        if READING in self.predicates:
            raise ValueError(f"{READING!r} stands for the whole rule; give the predicate a name.")
        if self.rule is not None:
            _ = self.logic  # parsing refuses a bad rule
        check_whole(self.min_readers, "min_readers", 1, len(READERS))
        self.min_readers = int(self.min_readers)
        self._check_classes()
        self.criteria = str(self.criteria).strip()
        self.keywords = _names(self.keywords, "keywords")
        self.screeners = _names(self.screeners, "screeners")
        names = _names(self.model_voters, "model_voters")
        groups = self.model_voters.values() if isinstance(self.model_voters, Mapping) else ()
        self.model_voters = dict.fromkeys(names) | dict(zip(names, groups, strict=False))
        self._enrol_language_models()
        if both := sorted(set(self.screeners) & set(self.model_voters)):
            raise ValueError(
                f"{preview(both)} cannot be both a screener and a model voter; choose one."
            )

        self.budget = None if self.budget is None else float(self.budget)
        self.beta = float(self.beta)
        if self.price is not None:
            self.price = float(self.price)
            if not 0 < self.price < inf:
                raise ValueError(f"price must be a number above 0; got {self.price:g}.")
        self._check_workers()
        self._check_budget()
        Goal(self.beta, self.target_recall, self.confidence)
        check_whole(self.random_state, "random_state", 0, 2**31)
        self.random_state, self.require_human = int(self.random_state), bool(self.require_human)

    @classmethod
    def read(cls, db: Database) -> Self:
        """Load the settings of a campaign."""
        with decoding("settings"):
            stored = read_settings(db)
            terms = stored.get("workers", {})
            stored["workers"] = {name: Worker(**terms[name]) for name in terms}
            return cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored})

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read them in a transaction of their own."""
        with transaction(path) as db:
            return cls.read(db)

    def write(self, db: Database) -> None:
        """Store the settings."""
        write_settings(db, asdict(self))

    @cached_property
    def logic(self) -> Rule:
        """The rule, parsed."""
        return Rule(self.rule, self.predicates)

    @property
    def wanted(self) -> Array:
        """The rule's `wanted` answer to each predicate, and last the yes that a reading wants."""
        return np.append(self.logic.wanted, 1)

    @property
    def rule_text(self) -> str:
        """The rule, to be read."""
        return self.rule or " AND ".join(self.predicates)

    @property
    def protocol(self) -> str:
        """Who reads what and until when, as a phrase for the methods."""
        if self.min_readers > 1:
            where = (
                "on every record" if self.require_human else "on each record, in the model's order"
            )
            phrase = f"{self.readers_text} independent readers {where}"
        elif self.has_crowd:
            phrase = "a crowd's votes wherever the model expects them to change a decision"
        else:
            phrase = "one reader, in the model's order, with a second where the model doubts"
        if self.require_human and self.min_readers == 1:
            phrase += ", and a person's answer on every record"
        if self.target_recall is None:
            return phrase
        target = f"{100 * self.target_recall:g}% recall"
        if self.confidence is None or not self.stops_by_rule:
            return f"{phrase}, with a target of {target}"
        level = f"{100 * self.confidence:g}% confidence"
        return f"{phrase}, until a stopping rule shows {target} with {level}"

    @property
    def protocol_name(self) -> str:
        """The one of the `PROTOCOLS` that these settings are a case of."""
        if self.min_readers == 1:
            return "one-reader"
        return "two-readers" if self.require_human else "two-readers-until-stop"

    @property
    def stops_by_rule(self) -> bool:
        """Whether meeting the recall target ends the screening."""
        return self.confidence is not None and not self.require_human

    @property
    def readers_text(self) -> str:
        """The number of readers on a record, to be read."""
        return READERS[self.min_readers - 1]

    @property
    def budget_text(self) -> str:
        """The budget, to be read."""
        if self.budget is None:
            return "no limit"
        return amount(self.budget) + ("" if self.is_money else " answers")

    @cached_property
    def questions(self) -> list[str]:
        """The predicates, and then the whole rule, unless that is the only predicate."""
        is_plain = len(self.predicates) == 1 and self.logic.is_plain
        return self.predicates if is_plain else [*self.predicates, READING]

    def is_whole_rule(self, question: int) -> bool:
        """Return whether a question asks to include or exclude, and not for a yes or a no."""
        return question == len(self.predicates) or self.questions == ["include"]

    def offers(self, question: int, label: int, reason: int | None) -> bool:
        """Return whether a question can have this answer. Only a reading of no has a reason."""
        if reason is None:
            return MAYBE <= label < len(self.labels)
        is_reading = question == len(self.predicates)
        return is_reading and label == 0 and 0 <= reason < len(self.predicates)

    @property
    def reasons(self) -> list[str]:
        """In words, how each predicate excludes an item."""
        verbs = {1: "Fails: ", 0: "Meets: ", -1: "Because of: "}
        return [
            verbs[wanted] + name
            for wanted, name in zip(self.logic.wanted, self.predicates, strict=True)
        ]

    @property
    def people(self) -> list[str]:
        """The screeners, or the workers who are one person each."""
        single = [name for name, worker in self.workers.items() if not worker.many]
        return [name for name in self.screeners or single if name not in self.model_voters]

    @property
    def has_crowd(self) -> bool:
        """Whether answers may come from an open crowd, and not only from a team."""
        is_open_to_all = not self.people and self.min_readers == 1
        return is_open_to_all or any(worker.many for worker in self.workers.values())

    @property
    def needs_team(self) -> bool:
        """Whether nothing would end the votes, since anybody may give them and no budget counts."""
        return self.budget is None and self.has_crowd

    @property
    def labels(self) -> list[Any]:
        """What the numbers of the labels stand for."""
        return self.classes or [0, 1]

    @cached_property
    def team(self) -> Team:
        """The workers, or else one crowd whose votes cost 1."""
        team = Team.of(self.workers or None)
        return replace(team, by_token=np.isin(team.names, list(self.language_models)))

    @property
    def is_money(self) -> bool:
        """Whether the budget is money. Where everybody's price is 1, it counts answers."""
        return self.price is not None or any(each.price != 1 for each in self.workers.values())

    @property
    def is_priced_out(self) -> Array:
        """Whether each of the team is a language model that needs a larger budget to go on."""
        names = [name for name, budget in self.too_little_for.items() if self._most <= budget]
        return np.isin(self.team.names, names)

    @property
    def limit(self) -> int:
        """The budget in coins: of money if there are workers, and else of whole votes."""
        return int(coins(self._most if self.workers else int(self._affordable)))

    @property
    def _most(self) -> float:
        return MAX_VOTES if self.budget is None else self.budget

    @property
    def _affordable(self) -> float:
        return round(self._most / (self.price or 1), 6)  # 0.3 / 0.1 is 2.999...

    def posed(self, llm: LanguageModel) -> LanguageModel:
        """Return a language model as it is asked here, with the campaign's classes and criteria."""
        llm = replace(llm, criteria=llm.criteria or self.criteria)
        return posed(llm, self.predicates, self.classes)

    def _enrol_language_models(self) -> None:
        among_workers = {
            str(name).strip(): self.posed(worker).description
            for name, worker in (self.workers if isinstance(self.workers, Mapping) else {}).items()
            if isinstance(worker, LanguageModel)
        }
        self.language_models = self.language_models | among_workers
        self.model_voters = dict.fromkeys(self.language_models) | self.model_voters

    def _check_classes(self) -> None:
        names = _names(self.classes, "classes")
        if not names:
            self.classes = []
            return
        whole = all(isinstance(c, Integral) and not isinstance(c, bool) for c in self.classes)
        self.classes = list(map(int, names)) if whole else names
        if not 2 <= len(names) <= MAX_CLASSES:
            raise ValueError(f"Expected 2 to {MAX_CLASSES:,} classes; got {preview(names)}.")
        of_screening = {
            "several predicates": len(self.predicates) > 1,
            "a rule": self.rule is not None,
            "a recall target": self.target_recall is not None or self.confidence is not None,
            "require_human": self.require_human,
            "min_readers": self.min_readers > 1,
        }
        for name in filter(of_screening.get, of_screening):
            raise ValueError(f"A campaign of classes excludes nothing, so it cannot have {name}.")

    def _check_workers(self) -> None:
        if not self.workers:
            self.workers = {}
            return
        Team.of(self.workers)
        names = _names(self.workers, "workers")
        self.workers = {
            name: Worker(
                float(worker.price),
                accuracy=worker.accuracy and float(worker.accuracy),
                capacity=worker.capacity and int(worker.capacity),
                many=bool(worker.many),
                reads=bool(worker.reads),
            )
            for name, worker in zip(names, self.workers.values(), strict=True)
        }
        if self.screeners or self.price is not None:
            raise ValueError(
                "Got workers (--worker, --reader) together with screeners or a price (--screener, "
                "--price). Name everybody as a worker, each with their own price, or nobody."
            )
        for name, worker in self.workers.items():
            if worker.accuracy is not None and worker.accuracy <= 1 / len(self.labels):
                raise ValueError(
                    f"{name!r} needs an accuracy above chance, {1 / len(self.labels):.2g}; "
                    f"got {worker.accuracy}."
                )
            if worker.reads and self.classes:
                raise ValueError(
                    f"{name!r} is to include or exclude whole records, but a campaign of classes "
                    "excludes nothing. Name them with --screener, or as a worker without 'reads'."
                )

    def _check_budget(self) -> None:
        n_predicates = len(self.predicates)
        if self.budget is None:
            self._check_that_it_ends()
        elif self.workers:
            least = min(w.price * (1 if w.reads else n_predicates) for w in self.workers.values())
            if not round(least, 6) <= self.budget <= MAX_VOTES:
                raise ValueError(
                    f"Expected a budget from {least:g}, what one item costs, to {MAX_VOTES:,}; "
                    f"got {self.budget:g}."
                )
        elif not n_predicates <= self._affordable <= MAX_VOTES:
            raise ValueError(
                f"A budget of {self.budget:g} buys {self._affordable:g} votes; expected from "
                f"{n_predicates}, one for each predicate, to {MAX_VOTES:,}."
            )

    def _check_that_it_ends(self) -> None:
        if self.classes or self.is_money or any(worker.many for worker in self.workers.values()):
            raise ValueError("A campaign with classes, prices or an open crowd needs a budget.")
        if self.min_readers == 1 and self.confidence is None and not self.require_human:
            raise ValueError(
                "Give a budget, or a protocol that ends by itself: two readers, a person on every "
                "record, or a recall target with a confidence. See --budget and --protocol."
            )


def amount(value: float) -> str:
    """Write money or a count in full, without trailing zeros."""
    return f"{value:,.6f}".rstrip("0").rstrip(".")


def _names(values: Any, what: str) -> list[str]:
    if isinstance(values, str):
        raise ValueError(f"{what} must be a list; got the text {values!r}. Put it in a list.")
    names = [str(value).strip() for value in values]
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise ValueError(f"{what} must be distinct and not blank; got {preview(names, 20)}.")
    return names
