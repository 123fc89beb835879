"""The language models among a run's workers, which answer their own requests."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from skcrowd._decision.team import Worker, money
from skcrowd._utils import MODELS
from skcrowd.active._ledger import Ledger
from skcrowd.llm import UNASKED, Job, LanguageModel, check_texts, in_classes, job_for, posed
from skcrowd.votes.targets import check_votes


class LanguageModels:
    """The models by name, the texts that they read, and what they have replied."""

    def __init__(
        self, workers: Mapping[Any, Worker] | None, predicates: list[Any], classes: list[Any]
    ) -> None:
        self.by_name = {
            name: posed(worker, predicates, classes)
            for name, worker in (workers or {}).items()
            if isinstance(worker, LanguageModel)
        }
        self.classes = classes
        self.texts: list[str] = []
        self.replies: list[pd.DataFrame] = []
        self.charged: dict[str, int] = {}  # coins by request, since equal texts share one

    def with_rows(self, X: Any, rows: Any, texts: Any, votes: Any) -> Self:
        """Return these models with the texts of more `rows`, which are `X` once validated."""
        if not self.by_name:
            if texts is not None:
                raise ValueError(
                    "Got texts=, but texts are for a LanguageModel among the workers of a live "
                    "run, and there is none. Add one to workers, or leave texts out."
                )
            return self
        self._refuse_other_names([] if votes is None else check_votes(votes).workers.tolist())
        if texts is None and len(rows.shape) != 1:
            raise ValueError("A language model reads texts; give them as texts=, one per row of X.")
        texts = rows if texts is None else texts
        if isinstance(texts, pd.Series):
            index = X.index if isinstance(X, pd.DataFrame | pd.Series) else texts.index
            if not texts.index.equals(index) and texts.index.isin(index).all():
                raise ValueError(
                    "texts has the index of X in another order; use texts.loc[X.index]."
                )
            texts = texts.reset_index(drop=True)
        texts = check_texts(texts)
        if len(texts) != rows.shape[0]:
            raise ValueError(
                f"X has {rows.shape[0]} rows, but there are {len(texts)} texts; give one per row."
            )
        new = copy(self)
        new.texts = [*self.texts, *texts]
        return new

    def answer(self, ledger: Ledger, budget: int, verbose: bool) -> bool:
        """Have the models answer their open requests, and return whether the budget held any.

        If a job fails, the replies that it has bought are still entered.
        """
        pending, is_affordable = ledger.pending_requests(), False
        for name, llm in self.by_name.items():
            own = pending[pending["worker"] == name]
            if not len(own):
                continue
            job = job_for(llm, pd.Series(self.texts), own[["item", "predicate"]], str(name))
            held = int(ledger.team.price[ledger.places[name]]) * len(own)
            left = max(budget - ledger.committed + held, 0)
            try:
                job.complete(money(left + sum(map(self._charged, job.requests))), verbose)
            finally:
                is_affordable |= self._enter(ledger, name, job, left)
        return is_affordable

    def _refuse_other_names(self, voters: list[Any]) -> None:
        """Keep a model's votes in hand from counting again, under its name among the workers."""
        for name, llm in self.by_name.items():
            if (own := llm.name or llm.model) in voters and own not in self.by_name:
                raise ValueError(
                    f"The votes of {own!r} would count again as those of the worker {name!r}. "
                    f"List that model in workers as {own!r}."
                )

    def _charged(self, digest: str) -> int:
        return self.charged.get(digest, 0)

    def _enter(self, ledger: Ledger, name: Any, job: Job, left: int) -> bool:
        answers = in_classes(job.answers(), self.classes).assign(worker=name)
        is_asked = np.asarray(answers["outcome"] != UNASKED)
        score = "score" if "score" in answers else None
        ledger.cancel(ledger.locate(answers[~is_asked]), retry=True)
        ledger.record(answers[is_asked], gold=None, groups={name: MODELS}, score=score)
        self.replies.append(answers[is_asked])

        # Stored replies are charged too, so that a rerun spends no more than one run would have.
        costs = job.stored().groupby("digest")["coins"].sum().to_dict()
        ledger.pay_for_tokens(name, min(sum(costs.values()) - sum(map(self._charged, costs)), left))
        self.charged |= costs
        return bool(is_asked.any())
