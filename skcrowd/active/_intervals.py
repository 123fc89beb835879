"""The figures of a run with their intervals. Each rests on a count that is drawn by bands."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from skcrowd._decision.bands import count_draws
from skcrowd._decision.goal import Goal
from skcrowd._utils import Array, check_confidence, last_max
from skcrowd.active._state import State


def class_shares(state: State, confidence: float) -> pd.DataFrame:
    """Estimate the share of the pool that is in each class."""
    n_items, n_classes = state.beliefs.classes.shape

    def draws_of(k: int) -> Array:
        return _draw_counts(state, np.full(n_items, k), np.zeros(n_items, bool))[0] / n_items

    if n_classes == 2:  # what may hide is the rarer class
        rarer = int(state.beliefs.classes[:, 1].mean() < 0.5)
        share = draws_of(rarer)
        draws = np.array([1 - share, share] if rarer else [share, 1 - share])
    else:
        draws = np.array([draws_of(k) for k in range(n_classes)])
    medians = np.median(draws, axis=1) + 1e-300
    return _table(None, medians / medians.sum(), draws, confidence)


def screening_quality(state: State, goal: Goal, included: Array, confidence: float) -> pd.DataFrame:
    """Estimate the precision, recall and F-beta of any decisions."""
    if len(state.coin_flips) == state.n_predicates:
        estimate, draws = np.full(3, np.nan), np.tile([0, 1.0], (3, 1))
    else:
        estimate = np.array(goal.expected(state.beliefs.proba, included))
        draws = screening_draws(state, goal, included)
    return _table(["precision", "recall", "f_beta"], estimate, draws, confidence)


def screening_draws(state: State, goal: Goal, included: Array) -> Array:
    """Draw the precision, recall and F-beta (rows) of any decisions."""
    edge = goal.f_beta_threshold(state.beliefs.proba)
    missed, found = _draw_counts(state, np.ones(len(included), int), included, edges=(edge,))
    draws = goal.quality(found, found + missed, included.sum())
    draws[1, found + missed == 0] = 1  # nothing to miss
    return draws


def labelling_quality(state: State, costs: Array, labels: Array, confidence: float) -> pd.DataFrame:
    """Estimate the accuracy and the cost per item of any labels."""
    proba, rows = state.beliefs.classes, np.arange(len(labels))
    # A checked item shows whether the label that it would have had is wrong.
    is_known = last_max(proba)[:, 0] == 1
    unchecked = state.beliefs.logits(is_checked=False)
    judged = np.where(is_known & state.is_checked, unchecked.argmax(axis=0), labels)
    _, n_wrong = _draw_counts(state, judged, ~is_known, sign=-1)

    error = 1 - proba[rows, labels]
    of_right = costs[labels, labels]
    extra = (proba @ costs)[rows, labels] - of_right
    n_wrong = np.append(error[~is_known].sum(), n_wrong)  # the expectation comes first
    cost = extra[is_known].sum() + n_wrong * extra[~is_known].sum() / max(n_wrong[0], 1e-300)
    accuracy = 1 - (error[is_known].sum() + n_wrong) / len(rows)
    figures = np.array([accuracy, cost / len(rows) + of_right.mean()])
    return _table(["accuracy", "cost"], figures[:, 0], figures[:, 1:], confidence)


def _draw_counts(
    state: State, classes: Array, is_inside: Array, sign: int = 1, edges: tuple[float, ...] = ()
) -> Array:
    """Draw how many items are of their entry in `classes`, or with a `sign` of -1, are not."""

    def log_odds(is_checked: bool) -> Array:
        logits = state.beliefs.logits(is_checked)
        rest = np.where(classes == np.c_[: len(logits)], -np.inf, logits)
        return sign * (logits[classes, np.arange(len(classes))] - logsumexp(rest, axis=0))

    before, after = log_odds(is_checked=False), log_odds(is_checked=True)
    return count_draws(
        before, after, state.is_checked, is_inside, state.cohort, state.is_unopposed, edges
    )


def _table(names: list | None, estimate: Array, draws: Array, confidence: float) -> pd.DataFrame:
    """Tabulate estimates with the central interval of their draws, stretched to reach them."""
    check_confidence(confidence)
    lower = np.quantile(draws, (1 - confidence) / 2, axis=1, method="lower")
    upper = np.quantile(draws, (1 + confidence) / 2, axis=1, method="higher")
    columns = {"lower": np.fmin(lower, estimate), "upper": np.fmax(upper, estimate)}
    return pd.DataFrame({"estimate": estimate, **columns}, index=names)
