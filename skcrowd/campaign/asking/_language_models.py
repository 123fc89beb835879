"""Put a campaign's questions to a language model, and enter what it answers."""

from contextlib import AbstractContextManager
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.identity import spellings
from skcrowd._decision.team import coins
from skcrowd._utils import Array, preview
from skcrowd.campaign._steering import reconfigure
from skcrowd.campaign.answers._delivery import deliver
from skcrowd.campaign.answers._tables import still_pending, word_for_maybe, worksheet
from skcrowd.campaign.storage._database import Database, set_state, transaction
from skcrowd.campaign.storage._settings import Settings
from skcrowd.campaign.storage._state import PAIR, CampaignState, pairs_where
from skcrowd.llm import ANSWERED, UNASKED, Job, LanguageModel, Replies, in_classes


class Poll:
    """One job for a language model. Nothing is written or sent before `complete`."""

    def __init__(self, path: Path, llm: LanguageModel, requests: pd.DataFrame | None) -> None:
        if not isinstance(llm, LanguageModel):
            raise TypeError(f"Expected a LanguageModel from skcrowd.llm; got {type(llm).__name__}.")
        with transaction(path) as db:
            state = CampaignState.read(db)
            self.path, self.llm = path, state.settings.posed(llm)
            self.name = _name(state, self.llm)
            if requests is None:
                pairs = _whole_pool(state, self.name, self.llm)
            else:
                pairs = _own_requests(state, self.name, requests)
            self.sheet = worksheet(db, state, pairs)
        self.is_voted = pairs["vote"].notna().to_numpy()
        settings, self.classes = state.settings, state.settings.classes
        self.needs_budget = bool(llm.price and settings.workers and not settings.is_money)
        price = getattr(settings.workers.get(self.name), "price", 0)
        held = int(self.sheet["request"].count() * coins(price))
        self.job = Job(self.llm, self.name, self.sheet, _InCampaign(path, held))

    def complete(self, budget: float | None, verbose: bool) -> pd.DataFrame:
        """Buy what is missing, and enter all that there is, even if the job fails."""
        if budget is None and self.needs_budget:
            raise ValueError(
                "Every worker's price is 1, so the campaign's budget counts answers and cannot pay "
                "for tokens. Say how much they may cost, with budget= or --budget."
            )
        with self.job.replies.reserved(self.name):
            with transaction(self.path, write=True) as db:
                enrolled = Settings.read(db).language_models | {self.name: self.llm.description}
                reconfigure(db, {"language_models": enrolled})
            try:
                answers = self.job.complete(budget, verbose)
            finally:
                self._enter()
        self._free((answers["outcome"] == UNASKED).to_numpy(), is_campaigns_budget=budget is None)
        return answers

    def _enter(self) -> None:
        answers, numbers = self.job.answers(), self.job.latest(self.job.stored())["reply"]
        if self.classes:
            answers = in_classes(answers, self.classes).drop(columns="score", errors="ignore")
        maybe = word_for_maybe(self.classes)
        table = answers.filter([*PAIR, "worker", "score"]).assign(
            label=answers["label"].astype(object).where(answers["outcome"] == ANSWERED, maybe),
            request=self.sheet["request"].astype("Int64"),
            # By this, a record's history finds the model's reason.
            answer=numbers.map(lambda number: f"reply {number} of {self.name}", "ignore"),
        )
        if len(table := table[(answers["outcome"] != UNASKED) & ~self.is_voted]):
            score = "score" if "score" in table else None
            with transaction(self.path, write=True) as db:
                deliver(db, table, self.path.parent, score=score)

    def _free(self, is_unasked: Array, is_campaigns_budget: bool) -> None:
        """Cancel the requests that did not fit. If none did, make no more at this budget."""
        with transaction(self.path, write=True) as db:
            set_state(db, self.sheet["request"][is_unasked].dropna(), "cancelled")
            settings, is_none_asked = Settings.read(db), is_unasked.any() and is_unasked.all()
            if is_campaigns_budget and is_none_asked and settings.budget is not None:
                settings.too_little_for[self.name] = settings.budget
                settings.write(db)


class _InCampaign(Replies):
    """Replies in the campaign's own file, which are paid from its budget."""

    def __init__(self, path: Path, held: int) -> None:
        super().__init__(path)
        self.held = held  # by the requests that this job answers
        self.stamp: Any = None
        self.allowance = inf  # for all replies, past and future

    def transaction(self, write: bool = False) -> AbstractContextManager[Database]:
        return transaction(self.path, write)

    def left(self, db: Database) -> float:
        # People may be asked and answer meanwhile. The state is slow to read, so only then.
        query = """SELECT (SELECT MAX(request) FROM requests), (SELECT MAX(vote) FROM votes),
            (SELECT value FROM settings WHERE name = 'budget')"""
        if (stamp := db.execute(query).fetchone()) != self.stamp:
            state = CampaignState.read(db)
            self.stamp, settings = stamp, state.settings
            if settings.is_money:
                units = state.available + state.token_charge + self.held
                self.allowance = units * (settings.price or 1)
        return self.allowance - db.execute("SELECT TOTAL(coins) FROM replies").fetchone()[0]


def _name(state: CampaignState, llm: LanguageModel) -> str:
    """Return the model's own name, or else that of the worker which it was enrolled as."""
    enrolled = state.settings.language_models
    name = llm.name or next((n for n in enrolled if enrolled[n] == llm.description), llm.model)
    name = spellings([name.strip()], state.names).get(name.strip(), name.strip())
    if name in state.names and name not in state.settings.model_voters:
        raise ValueError(
            f"{name!r} is not a model in this campaign, but a person or a crowd. "
            "Choose another name with name= or --name."
        )
    if name in state.retracted:
        raise ValueError(
            f"The votes of {name!r} are retracted. Count them again with 'skcrowd retract --undo', "
            "or choose another name with name= or --name."
        )
    return name


def _whole_pool(state: CampaignState, name: str, llm: LanguageModel) -> pd.DataFrame:
    """List every pair of a model's questions, with its own `vote` or `request` on it, if any."""
    questions = np.arange(state.shape[1])
    takes = questions == questions[-1] if llm.reads else questions < len(state.settings.predicates)
    pairs = pairs_where(np.tile(takes, (len(state.ids), 1)))
    for rows, columns in [(state.votes, ["vote", "record"]), (state.pending, ["request"])]:
        own = rows[rows["worker"] == name].drop_duplicates(PAIR)
        pairs = pairs.merge(own[[*PAIR, *columns]], "left")
    # A vote may have been cast on a record that was merged into another since.
    records = pairs["record"].fillna(pd.Series(state.pool.standing[pairs["item"]]))
    return pairs.assign(record=records.astype(int))


def _own_requests(state: CampaignState, name: str, requests: pd.DataFrame) -> pd.DataFrame:
    """Select a model's open requests among some."""
    pending = still_pending(state, requests)
    if name not in state.settings.workers:
        models = preview(set(state.settings.workers) & set(state.settings.model_voters))
        raise ValueError(
            f"No requests go to {name!r}. The models among the workers are {models or 'none'}; "
            "say which this is, with name= or --name."
        )
    return pending[pending["worker"] == name].assign(vote=None)
