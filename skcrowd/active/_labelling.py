"""The task of a labelling: each item's class among any number, and the vote that would help."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.bands import against_the_rest, count_draws
from skcrowd._decision.goal import interval_table
from skcrowd._decision.value import labelling_gains
from skcrowd._utils import Array, last_max
from skcrowd.active._state import State

# The weight of the uncertainty that a vote removes, beside the errors that it removes at once.
EXPLORATION = 5.0


@dataclass(frozen=True)
class Labelling:
    """What each decision (columns) `costs` by true class (rows), and what a vote must gain."""

    costs: Array
    price: float

    def decisions(self, state: State) -> Array:
        """Return the class of least expected cost for each item."""
        return (state.beliefs.classes @ self.costs).argmin(axis=1)

    def quality(self, state: State, decisions: Array, confidence: float) -> pd.DataFrame:
        """Estimate the accuracy and the cost per item of any decisions, with intervals."""
        beliefs, rows = state.beliefs, np.arange(len(decisions))
        # A checked item shows whether the label that it would have had is wrong.
        before, after = beliefs.logits(is_checked=False), beliefs.logits(is_checked=True)
        is_known = last_max(beliefs.classes)[:, 0] == 1
        judged = np.where(is_known & state.is_checked, before.argmax(axis=0), decisions)
        before, after = (-against_the_rest(each, judged) for each in (before, after))
        _, n_wrong = count_draws(
            before, after, state.is_checked, ~is_known, state.cohort, state.is_unopposed
        )

        error = 1 - beliefs.classes[rows, decisions]
        of_right = self.costs[decisions, decisions]
        extra = (beliefs.classes @ self.costs)[rows, decisions] - of_right
        n_wrong = np.append(error[~is_known].sum(), n_wrong)  # the expectation comes first
        cost = extra[is_known].sum() + n_wrong * extra[~is_known].sum() / max(n_wrong[0], 1e-300)
        accuracy = 1 - (error[is_known].sum() + n_wrong) / len(rows)
        figures = np.array([accuracy, cost / len(rows) + of_right.mean()])
        return interval_table(["accuracy", "cost"], figures[:, 0], figures[:, 1:], confidence)

    def requests(self, state: State, allocation: Allocation) -> Requests:
        """Choose the votes that lower the expected cost most, per unit of price."""
        (posterior,), questions = state.beliefs.posteriors, state.questions

        def worth(rows: Array, question: int, worker: int) -> Array:
            rates, voter = questions.rates(0, worker), questions.hopes[0][1][worker]
            gains = labelling_gains(posterior, rows, voter, rates, self.costs, EXPLORATION)
            gains *= posterior.next_weight(rows, voter)
            # The second of two votes at once is wasted about as often as not, and so on.
            return np.outer(gains, 0.5 ** np.arange(allocation.depth))

        doubt = -last_max(-posterior.proba @ self.costs)[:, 0]
        return allocation.best(worth, doubt, questions.informativeness, least=self.price)

    def progress(self, state: State) -> dict[str, Any]:
        """Return the fields of a `Round` that describe the beliefs."""
        return {
            "n_decided": int((~state.beliefs.undecided).sum()),
            "expected_accuracy": self.merit(state, self.decisions(state)),
            "machine_f_beta": self.merit(state, self.by_machine(state)),
            "expected_cost": float(entr(state.beliefs.classes).sum()),
        }

    def by_machine(self, state: State) -> Array:
        """Return the class that the machine would give each item on its own."""
        return state.machine_proba(0).argmax(axis=1)

    def merit(self, state: State, decisions: Array) -> float:
        """Return the expected accuracy of any decisions."""
        return float(np.take_along_axis(state.beliefs.classes, decisions[:, None], axis=1).mean())

    def warnings(self, state: State, is_over: bool) -> list[str]:
        """Return what the user should be warned of, which in a labelling is nothing."""
        return []
