"""How the class that an item appears to be becomes each voter's label.

A group of voters leans together. Any other voter leans alone, more often the greater the item's
difficulty. The voter then reports the class so perceived as a label, by a confusion matrix. A voter
of stated accuracy errs independently of everybody, and answers from the true class.
"""

import numpy as np

from skcrowd._model._confusion import confusion_of
from skcrowd._model._design import Columns
from skcrowd._model._lean import Lean
from skcrowd._model._optimize import Derivatives, Parameters
from skcrowd._utils import LOG_FLOOR, Array
from skcrowd.votes import MISSING

# A voter of accuracy 1 is wrong this rarely. Two who disagree cancel out, and gold overrules them.
FLAWLESS_ERROR = np.exp(LOG_FLOOR / 2)


class Emission:
    """The emission probabilities under fixed parameters."""

    def __init__(self, parameters: Parameters, levels: Array, stated: Array, group: Array) -> None:
        self.parameters, self.levels = parameters, levels
        self.stated = stated  # the accuracy of each voter, or NaN if it is learned
        self.group = group  # of each voter, or MISSING
        self.confusion = confusion_of(parameters)
        # The odds of leaning by apparent class: of each group, and at each level of difficulty.
        self.of_groups = np.exp(parameters["group"])
        self.alone = np.exp(parameters["lean"]) + levels[:, None]
        odds = np.exp(np.outer(np.arange(len(levels)), parameters["difficulty"]))
        self.difficulty = odds / odds.sum(axis=0)  # P(level | apparent class)

    def labels(self, voter: Array, label: Array) -> Array:
        """Return ``P(label | voter, class)``, with a row per perceived or else true class."""
        rates = self.confusion.columns(voter, label)
        if len(stated := np.flatnonzero(~np.isnan(self.stated[voter]))):
            n_classes, accuracy = rates.shape[1], self.stated[voter[stated], None]
            wrong = np.maximum((1 - accuracy) / max(n_classes - 1, 1), FLAWLESS_ERROR)
            rates[stated] = np.where(label[stated, None] == np.arange(n_classes), accuracy, wrong)
        return np.ascontiguousarray(rates.T)

    def label_derivatives(self, columns: Columns, counts: Array) -> Derivatives:
        """Differentiate ``sum(counts * log(labels))`` over the columns of a design."""
        learned = (counts * ~columns.is_stated).T
        return self.confusion.derivatives(self.parameters, columns.voter, columns.label, learned)

    def lean(self, group: int, looks: Array) -> Lean:
        """Return the step to the perceived class, by difficulty, for a voter in a group or none."""
        odds = (
            self.alone
            if group == MISSING
            else np.tile(self.of_groups[group], (len(self.levels), 1))
        )
        return Lean.at_odds(odds[..., None], looks)

    def perception(self, group: int, appearance: Lean, looks: Array, shares: Array) -> Array:
        """Return such a voter's ``P(perceived class | true class)`` over some items.

        `shares` has the share of each true class that each item makes up.
        """
        rate = np.einsum("da,dan->an", self.difficulty, self.lean(group, looks).rate)
        as_it_is, misled = shares * (1 - appearance.rate), shares * appearance.rate
        drawn = as_it_is * rate + misled * (appearance.looks * rate).sum(axis=0)
        kept = np.diag((as_it_is * (1 - rate)).sum(axis=1))
        return kept + misled @ (appearance.looks * (1 - rate)).T + drawn @ looks.T
