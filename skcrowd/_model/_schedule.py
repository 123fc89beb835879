"""The schedule of every fit: its passes, and when more votes call for a refit or a restart."""

from enum import Enum, auto
from math import log

import numpy as np

from skcrowd._utils import Array
from skcrowd.votes import MISSING, Votes, lookup


class Pass(Enum):
    """A pass of a fit. Each trains the machine, and then fits the rest to its held-out scores."""

    ROUGH = auto()
    FINAL = auto()


# The passes of a fit from the priors, and of one that goes on from an earlier fit.
AFRESH: tuple[Pass, ...] = (Pass.ROUGH, Pass.FINAL)
FURTHER = (Pass.FINAL,)

GROWTH_PER_LABEL, MAX_GROWTH = 3e-4, 0.35
RESTART_FACTOR = 4


def is_refit_due(earlier: Votes, later: Votes, max_growth: float = MAX_GROWTH) -> bool:
    """Return whether `n` labels have grown by the share ``min(GROWTH_PER_LABEL * n, max_growth)``.

    Only the labels of those who have answered since count, or a language model's verdicts on
    every item would hide an expert's few.
    """
    before = _labels_by_source(earlier, later.workers)
    after = _labels_by_source(later, later.workers)
    has_answered = after != before
    n_before = before[has_answered].sum()
    growth = min(GROWTH_PER_LABEL * n_before, max_growth)
    has_new_question = len(later.predicates) > len(earlier.predicates)
    return has_new_question or after[has_answered].sum() > (1 + growth) * n_before


def is_restart_due(n_before: float, n_after: float) -> bool:
    """Return whether the number of labels has passed a power of `RESTART_FACTOR`.

    A fit to few votes can end at a wrong mode, and one that went on from it would stay there.
    """
    before, after = (int(log(1 + n, RESTART_FACTOR)) for n in (n_before, n_after))
    return after > before > 0


def _labels_by_source(votes: Votes, workers: Array) -> Array:
    """Count the votes of the anonymous and of each of `workers`, and then the gold labels."""
    source = np.append(lookup(votes.workers, workers), MISSING)[votes.worker_codes] + 1
    n_gold = np.count_nonzero(votes.gold_codes != MISSING)
    return np.append(np.bincount(source, minlength=len(workers) + 1), n_gold)
