"""Tables that describe workers and items under a fitted worker model."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, entr

from skcrowd._terms import check_confidence
from skcrowd._utils import Array, last_max, last_sum
from skcrowd.workers._likelihood import Evidence
from skcrowd.workers._panel import Panel

# A spammer's mean per-class rate is within this share of the way from chance to perfection.
SPAM_MARGIN = 0.2


def worker_table(panel: Panel, classes: Array, confidence: float) -> pd.DataFrame:
    """Describe each named worker, with Beta intervals around the model's own estimates."""
    check_confidence(confidence)
    n_classes, seen = len(classes), panel.seen[1:]
    rates = _right_answers(panel)
    shared = (_right_answers(replace(panel, swaps=0 * panel.swaps)) - rates).clip(0)
    # Two imaginary votes keep the interval of a worker with a spotless record honest.
    support = seen + 2
    spread = rates * (1 - rates) / (support + 1)

    def beta_shape(weights: Array) -> tuple[Array, Array]:
        """Match the moments of a weighted mean of the per-class rates."""
        mean, variance = rates @ weights, (spread @ weights**2).clip(1e-15)
        size = (mean * (1 - mean) / variance - 1).clip(1)
        return mean * size + 1e-9, (1 - mean) * size + 1e-9

    table = {"n_votes": seen.sum(axis=1).round().astype(int)}
    names = ["accuracy", *(f"rate_{label}" for label in classes)]
    for name, weights in zip(names, [panel.base_rates, *np.eye(n_classes)], strict=True):
        shape = [half + 0.5 for half in beta_shape(weights)]
        lower, upper = (betaincinv(*shape, (1 + sign * confidence) / 2) for sign in (-1, 1))
        table[name] = rates @ weights
        table[f"{name}_lower"] = np.minimum(lower, table[name])
        table[f"{name}_upper"] = (np.maximum(upper, table[name]) + shared @ weights).clip(max=1)
    chance = 1 / n_classes
    table["spam_probability"] = betainc(
        *beta_shape(np.full(n_classes, chance)), chance + SPAM_MARGIN * (1 - chance)
    )
    table["likely_spammer"] = table["spam_probability"] > 0.5
    return pd.DataFrame(table, index=pd.Index(panel.roster.ids, name="worker", tupleize_cols=False))


def _right_answers(panel: Panel) -> Array:
    """Return how often each named worker is right, by true class."""
    rates, named = panel.rates(panel.parameters), np.arange(1, len(panel.roster))
    labels = range(len(panel.base_rates))
    return np.column_stack([rates.marginal(named, np.full_like(named, k))[:, k] for k in labels])


def item_table(
    panel: Panel, classes: Array, evidence: Evidence, proba: Array, n_votes: Array
) -> pd.DataFrame:
    """Describe each item's label, its difficulty and what another vote would be worth."""
    # The next vote is an unseen worker's. It reveals the entropy of its label, less what is left
    # of that entropy once the class is known.
    anonymous = np.zeros(len(classes), dtype=int), np.arange(len(classes))
    by_state, by_truth = evidence.rates.by_state(*anonymous), evidence.rates.by_truth(*anonymous)
    next_label, noise = np.zeros_like(proba), np.zeros(len(proba))
    for z in range(len(classes)):
        rows = np.flatnonzero(proba[:, z] > 1e-9)
        given_class = evidence.states_given(z, rows) @ by_state.T * by_truth[:, z]
        next_label[rows] += proba[rows, z, None] * given_class
        noise[rows] += proba[rows, z] * entr(given_class).sum(axis=1)
    information = entr(next_label).sum(axis=1) - noise
    return pd.DataFrame(
        {
            "label": classes[proba.argmax(axis=1)],
            "probability": last_max(proba)[:, 0],
            "tie": last_sum((proba > last_max(proba) - 1e-9).astype(float))[:, 0] > 1,
            "n_votes": n_votes,
            "difficulty": evidence.state_posterior(proba) @ panel.guess_rates.repeat(len(classes)),
            "value_of_vote": information.clip(0) / np.log(2),
        }
    )
