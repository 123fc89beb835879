"""The value of information: how far further votes are expected to lower the loss of deciding."""

import numpy as np

from skcrowd._decision._beliefs import Beliefs
from skcrowd._utils import Array, last_sum
from skcrowd.workers import Evidence, Rates

# One vote often cannot change a decision, so runs of these lengths are valued, per vote.
HORIZONS = np.array([1, 2, 3, 5, 8])
_N_VOTES = np.repeat(HORIZONS, HORIZONS + 1)
_N_YES = np.concatenate([np.arange(n + 1) for n in HORIZONS])
_BY_HORIZON = (_N_VOTES[:, None] == HORIZONS).astype(float)
# Among many classes, an item's likeliest few are told apart, and the rest are taken together.
N_CONTENDERS = 6
_CHUNK = 2048  # rows valued at a time, so that the outcomes stay in the processor's cache


def loss(is_out: Array, is_in: Array, miss_cost: float, teaching: Array) -> Array:
    """Return the loss of deciding now, counted in false inclusions.

    The second term is the variance that is left, which an item could still teach the machine. Both
    are proportional to the first two arguments, which may therefore be joint probabilities with an
    outcome; summing over outcomes then gives the expected loss.
    """
    miss = miss_cost * is_in
    return np.minimum(miss, is_out) + teaching * miss * is_out / (is_in + is_out + 1e-300)


def screening_gains(
    beliefs: Beliefs,
    rows: Array,
    question: int,
    rates: Rates,
    voter: int,
    *,
    miss_cost: float,
    teaching: Array,
    longest: float,
    depth: int,
) -> Array:
    """Value the next `depth` votes on each row, each by the best run that it begins.

    A run has up to `longest` votes, by voters like this one.
    """
    proba = beliefs.proba[rows]
    gains = np.tile(loss(1 - proba, proba, miss_cost, teaching)[:, None], len(HORIZONS))
    for start in range(0, len(rows), _CHUNK):
        part = slice(start, start + _CHUNK)
        is_out, is_in = beliefs.outcomes(question, rows[part], rates, voter, _N_VOTES, _N_YES)
        gains[part] -= loss(is_out, is_in, miss_cost, teaching[part, None]) @ _BY_HORIZON
    gains *= longest >= HORIZONS
    values = [(gains / HORIZONS).max(axis=1)]
    for bought in range(1, depth):
        further = (gains[:, bought:] - gains[:, bought - 1, None]) / (HORIZONS[bought:] - bought)
        values.append(np.minimum(values[-1], further.max(axis=1)))
    return np.column_stack(values)


def labelling_gains(
    evidence: Evidence,
    proba: Array,
    rows: Array,
    rates: Rates,
    voter: int,
    costs: Array,
    doubt: float,
) -> Array:
    """Return the expected fall in loss from one vote on each row, among any number of classes.

    The loss is the least expected cost, plus `doubt` times the cost of guessing by the posterior.
    The latter gives credit to a vote that alone could not change the decision.
    """
    n_classes = proba.shape[1]
    column = np.full(n_classes, voter), np.arange(n_classes)
    by_state = rates.by_state(*column).reshape(n_classes, -1, n_classes)
    by_truth = rates.by_truth(*column)
    gains = np.empty(len(rows))
    for start in range(0, len(rows), _CHUNK):
        part = rows[start : start + _CHUNK]
        top = np.argsort(-proba[part], axis=1)[:, :N_CONTENDERS]
        at = np.arange(len(part))[:, None]
        # P(state | votes, class), over the states that appear as a contender.
        states = evidence.states[part].reshape(len(part), -1, n_classes).transpose(0, 2, 1)[at, top]
        prior = evidence.rates.state_prior.reshape(n_classes, -1, n_classes)
        states = prior[top[:, :, None], :, top[:, None, :]] * states[:, None]  # item, z, a, level
        states /= states.sum(axis=(2, 3), keepdims=True)
        says = by_state[top[:, :, None], :, top[:, None, :]]  # item, label, a, level
        joint = np.einsum("izad,ilad->ilz", states, says) * by_truth[top[:, :, None], top[:, None]]
        other_label = (1 - joint.sum(axis=1, keepdims=True)).clip(0)
        before = proba[part][at, top][:, None]
        joint = np.concatenate([joint, other_label], axis=1) * before
        among = costs[top[:, :, None], top[:, None, :]]
        gain = _cost(before, among, doubt) - _cost(joint, among, doubt)
        gains[start : start + _CHUNK] = gain / last_sum(before)[:, 0, 0]
    return gains


def _cost(joint: Array, costs: Array, doubt: float) -> Array:
    """Sum the loss over outcomes, from ``joint[item, outcome, class]``."""
    by_decision = joint @ costs
    guessing = last_sum(by_decision * joint) / (last_sum(joint) + 1e-300)
    return (by_decision.min(axis=2) + doubt * guessing[..., 0]).sum(axis=1)
