"""Tables that describe workers and items under a fitted model."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, entr

from skcrowd._model._confusion import MAX_CLASSES_IN_FULL
from skcrowd._model._evidence import Evidence
from skcrowd._model._latent import LatentClassModel
from skcrowd._terms import check_confidence
from skcrowd._utils import Array, last_max, last_sum

# A spammer's mean per-class rate is within this share of the way from chance to perfection.
SPAM_MARGIN = 0.2
_CHUNK = 2048  # items at a time


def worker_table(model: LatentClassModel, classes: Array, confidence: float) -> pd.DataFrame:
    """Describe each named worker, with Beta intervals around the model's own estimates."""
    check_confidence(confidence)
    n_classes, seen = len(classes), model.n_seen[1:]
    rates = _right_answers(model)
    shared = (_right_answers(model.without_shared_error()) - rates).clip(0)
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
    for name, weights in zip(names, [model.base_rates, *np.eye(n_classes)], strict=True):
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
    ids = model.annotators.encoder.ids
    return pd.DataFrame(table, index=pd.Index(ids, name="worker", tupleize_cols=False))


def _right_answers(model: LatentClassModel) -> Array:
    """Return how often each named worker is right, by true class."""
    named, labels = np.arange(1, len(model.n_seen)), range(len(model.base_rates))
    return np.column_stack([model.label_rates(named, 0 * named + k)[k] for k in labels])


def shared_error(model: LatentClassModel) -> Array:
    """Return how often all voters are misled over how often one errs, by true class."""
    appearance = model.typical.appearance
    misled = (appearance.rate * (1 - appearance.looks))[:, 0]
    return misled / (1 - model.without_shared_error().crowd_confusion.diagonal()).clip(1e-12)


def group_correlations(model: LatentClassModel) -> dict[Any, float]:
    """Return Cohen's kappa between two votes of each group's mean member, given the true class."""
    emission, labels, kappas = model.emission, np.arange(len(model.base_rates)), {}
    for group, name in enumerate(model.annotators.encoder.group_names):
        if len(members := np.flatnonzero(emission.group == group)):
            confusion = np.mean([emission.labels(0 * labels + w, labels) for w in members], axis=0)
            perceived = model.perceptions[group]
            agree = model.base_rates @ perceived @ (confusion**2).sum(axis=1)
            by_chance = model.base_rates @ ((perceived @ confusion) ** 2).sum(axis=1)
            kappas[name] = float((agree - by_chance) / max(1 - by_chance, 1e-12))
    return kappas


def item_table(classes: Array, evidence: Evidence, proba: Array) -> pd.DataFrame:
    """Describe each item's label, its difficulty and what another vote would be worth."""
    # The next vote is an unseen worker's. It reveals the entropy of its label, less what is left
    # of that entropy once the class is known.
    information = np.empty(len(proba))
    for rows in np.array_split(np.arange(len(proba)), len(proba) // _CHUNK + 1):
        given_class, before = evidence.next_vote(
            rows, proba, evidence.emission, 0, MAX_CLASSES_IN_FULL
        )[:2]
        left = (entr(given_class).sum(axis=0) * before).sum(axis=0)
        information[rows] = entr((given_class * before).sum(axis=1)).sum(axis=0) - left
    return pd.DataFrame(
        {
            "label": classes[proba.argmax(axis=1)],
            "probability": last_max(proba)[:, 0],
            "tie": last_sum((proba > last_max(proba) - 1e-9).astype(float))[:, 0] > 1,
            "n_votes": evidence.design.n_votes,
            "difficulty": evidence.expected_difficulty(proba),
            "value_of_vote": information.clip(0) / np.log(2),
        }
    )
