"""Tables that describe workers and items under a fitted worker model."""

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, entr

from skcrowd._utils import Array, last_max, last_sum, normalize
from skcrowd.workers._likelihood import Evidence
from skcrowd.workers._model import WorkerModel

# A spammer's mean per-class rate is within this share of the way from chance to perfection.
SPAM_MARGIN = 0.2


def worker_table(model: WorkerModel, confidence: float) -> pd.DataFrame:
    """Describe each named worker, with Beta intervals around the model's own estimates."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1; got {confidence}.")
    n_classes = len(model.classes_)
    seen = model._record[1:].sum(axis=2)
    rates = np.diagonal(model.confusion_, axis1=1, axis2=2)
    assumed = (np.diagonal(model._rates(shared=False)[1:], axis1=1, axis2=2) - rates).clip(0)
    # Two imaginary votes keep the interval of a worker with a spotless record honest.
    support = seen + 2
    spread = rates * (1 - rates) / (support + 1)

    def beta_shape(weights: Array) -> tuple[Array, Array]:
        """Match the moments of a weighted mean of the per-class rates."""
        mean, variance = rates @ weights, (spread @ weights**2).clip(1e-15)
        size = (mean * (1 - mean) / variance - 1).clip(1)
        return mean * size + 1e-9, (1 - mean) * size + 1e-9

    table = {"n_votes": seen.sum(axis=1).round().astype(int)}
    names = ["accuracy", *(f"rate_{label}" for label in model.classes_)]
    for name, weights in zip(names, [model.class_prior_, *np.eye(n_classes)], strict=True):
        shape = [half + 0.5 for half in beta_shape(weights)]
        lower, upper = (betaincinv(*shape, (1 + sign * confidence) / 2) for sign in (-1, 1))
        table[name] = rates @ weights
        table[f"{name}_lower"] = np.minimum(lower, table[name])
        table[f"{name}_upper"] = (np.maximum(upper, table[name]) + assumed @ weights).clip(max=1)
    chance = 1 / n_classes
    table["spam_probability"] = betainc(
        *beta_shape(np.full(n_classes, chance)), chance + SPAM_MARGIN * (1 - chance)
    )
    table["likely_spammer"] = table["spam_probability"] > 0.5
    return pd.DataFrame(table, index=pd.Index(model.workers_, name="worker", tupleize_cols=False))


def item_table(model: WorkerModel, evidence: Evidence, proba: Array) -> pd.DataFrame:
    """Describe each item's label, its difficulty and what another vote would be worth."""
    n_classes = len(model.classes_)
    states = evidence.state_posterior(proba)
    # P(class, next label | votes), for a next vote from an unseen worker.
    next_label = evidence.table[:n_classes].T
    joint = (
        proba[:, [z]] * (normalize(evidence.states * prior) @ next_label)
        for z, prior in enumerate(evidence.state_prior)
    )
    information = (
        entr(proba).sum(axis=1)
        + entr(states @ next_label).sum(axis=1)
        - sum(entr(part).sum(axis=1) for part in joint)
    )
    return pd.DataFrame(
        {
            "label": model.classes_[proba.argmax(axis=1)],
            "probability": last_max(proba)[:, 0],
            "tie": last_sum((proba > last_max(proba) - 1e-9).astype(float))[:, 0] > 1,
            "n_votes": np.diff(evidence.ballots.matrix.indptr),
            "difficulty": states @ np.repeat(model._guess_rates, n_classes),
            "value_of_vote": information.clip(0) / np.log(2),
        }
    )
