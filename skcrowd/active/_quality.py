"""Intervals for the quality that the model expects of its decisions."""

import numpy as np
import pandas as pd
from scipy.special import expit

from skcrowd._utils import Array
from skcrowd.active._state import State
from skcrowd.hybrid._beliefs import Goal

N_DRAWS = 200


def quality_table(
    state: State, included: Array, goal: Goal, confidence: float, seed: int
) -> pd.DataFrame:
    """Simulate pools that fit the votes: first a calibration, then every item's truth."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1; got {confidence}.")
    rng = np.random.RandomState(seed)
    draws = []
    for _ in range(N_DRAWS):
        pairs = zip(state.hybrid._models, state.scores.T, strict=True)
        errors = [model.draw_log_odds_error(score, rng) for model, score in pairs]
        proba = expit(state.beliefs.log_odds + np.column_stack(errors)).prod(axis=1)
        relevant = rng.random_sample(len(proba)) < proba
        draws.append(goal.quality((relevant & included).sum(), relevant.sum(), included.sum()))
    estimate = goal.expected(state.beliefs.proba, included)
    lower, upper = np.quantile(draws, [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
    if all(model.looks_random for model in state.hybrid._models):
        lower, upper = np.zeros(3), np.ones(3)
    return pd.DataFrame(
        {
            "estimate": estimate,
            "lower": np.minimum(lower, estimate),
            "upper": np.maximum(upper, estimate),
        },
        index=["precision", "recall", "f_beta"],
    )
