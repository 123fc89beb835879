"""What a fitted model says of its workers and items."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, entr

from skcrowd._model._consensus import chunks_of
from skcrowd._model._emission import CLARITY, Emission
from skcrowd._model._latent import LatentClassModel
from skcrowd._model._optimize import grown
from skcrowd._model._posterior import PointEstimate, Posterior
from skcrowd._utils import Array, check_confidence, last_max, last_sum, normalize
from skcrowd.votes import MISSING

# A spammer's mean per-class rate is within this share of the way from chance to perfection.
SPAM_MARGIN = 0.2
# Beside a worker's counted agreement with the truth, her modelled rate weighs this many votes.
MODEL_VOTES = 10
# Votes are valued as if these were so many standard deviations above their estimates.
OPTIMISM = {"log_skill": 1.0, "worker_skill": 2.0}


def label_rates(model: PointEstimate, voters: Array, emission: Emission | None = None) -> Array:
    """Return ``P(label | class, level, voter)``, also of those whose accuracy is stated."""
    rates = np.exp((emission or model.emission).log_rates(voters), dtype=float)
    accuracy = model.voters.stated_accuracy[voters]
    wrong = (1 - accuracy) / max(model.n_classes - 1, 1)
    stated = np.where(np.eye(model.n_classes)[:, None, :, None], accuracy, wrong)
    return np.where(np.isnan(accuracy), rates, stated)


def confusion(model: LatentClassModel, voters: Array, emission: Emission | None = None) -> Array:
    """Return ``P(label | class)`` over the pool, as a matrix for each of some voters."""
    levels = normalize(model.typical[..., 0])
    return np.einsum("zd,zdlw->wzl", levels, label_rates(model, voters, emission))


def right_answers(model: LatentClassModel, emission: Emission | None = None) -> Array:
    """Return how often each voter (columns) is right over the pool, by class."""
    levels, stated = normalize(model.typical[..., 0]), model.voters.stated_accuracy
    learned = np.einsum("zd,zdw->zw", levels, (emission or model.emission).right_answers())
    return np.where(np.isnan(stated), learned, stated)


def optimistic(model: LatentClassModel, workers: Collection[Any]) -> tuple[Emission, Array]:
    """Return the emission to choose workers by, and their voter numbers, or the anonymous one.

    Each skill is at an upper confidence bound, or one that looked poor by chance would never get
    the votes that could clear it.
    """
    priors, information = model.priors(), model.derivatives.get("information", {})
    hopes = {}
    for name, n_stds in OPTIMISM.items():
        std = priors[name].std
        known = grown(information[name], 0 * std) if name in information else 0
        hopes[name] = model.parameters[name] + n_stds * std / np.sqrt(1 + known * std**2)
    ids = np.fromiter(workers, dtype=object)
    voters = model.voters.encoder.numbers(ids) if workers else np.array([0])
    return model.emission_with(hopes), voters


def worker_table(model: LatentClassModel, classes: Array, confidence: float) -> pd.DataFrame:
    """Describe each named worker, with Beta intervals.

    With trusted labels, a rate is her agreement with the truth. It is in doubt for the number of
    her votes, and, as far as those are on unchecked items, for the number of trusted labels.
    """
    check_confidence(confidence)
    tally, n_classes = model.tally.padded(len(model.voters)), len(classes)
    rates, shares = right_answers(model), model.base_rates[:, None]
    if tally.judged.any():
        seen, is_learned = tally.judged.clip(0), np.isnan(model.voters.stated_accuracy)
        counted = (tally.right.clip(0, seen) + MODEL_VOTES * rates) / (seen + MODEL_VOTES)
        rates = np.where(is_learned, counted, rates)
        shares = seen + MODEL_VOTES * shares
        shares /= shares.sum(axis=0)
        unchecked = (1 - tally.checked / (seen + 1e-9)) * is_learned
    else:
        joint = model.base_rates[:, None] * confusion(model, np.array([0]))[0] + 1e-300
        seen, unchecked = joint / joint.sum(axis=0) @ tally.by_label, np.zeros_like(rates)

    def beta_shape(mean: Array, n_votes: Array, n_checked: Array, unchecked: Array) -> Array:
        # Two imaginary votes keep the interval of a worker with a spotless record honest.
        size = 1 / (1 / (n_votes + 2) + unchecked**2 / (n_checked + 2))
        return np.array([mean, 1 - mean]).clip(0) * size + 1e-9

    accuracy, n_checked = (rates * shares).sum(axis=0), tally.n_checked_items
    overall = beta_shape(accuracy, seen.sum(axis=0), n_checked.sum(), (unchecked * shares).sum(0))
    by_class = beta_shape(rates, seen, n_checked, unchecked)

    table = {"n_votes": tally.by_label.sum(axis=0).round().astype(int)}
    names = ["accuracy", *(f"rate_{label}" for label in classes)]
    shapes = [overall, *by_class.swapaxes(0, 1)]
    for name, rate, shape in zip(names, [accuracy, *rates], shapes, strict=True):
        lower, upper = (betaincinv(*shape + 0.5, (1 + sign * confidence) / 2) for sign in (-1, 1))
        table[name] = rate
        table[f"{name}_lower"] = np.minimum(lower, rate)
        table[f"{name}_upper"] = np.maximum(upper, rate)

    # The mean of the per-class rates is given the Beta distribution with its moments.
    mean, chance = rates.mean(axis=0), 1 / n_classes
    variance = (rates * (1 - rates) / (by_class.sum(axis=0) + 1)).mean(axis=0) * chance
    size = (mean * (1 - mean) / variance.clip(1e-15) - 1).clip(1)
    limit = chance + SPAM_MARGIN * (1 - chance)
    table["spam_probability"] = betainc(mean * size + 1e-9, (1 - mean) * size + 1e-9, limit)
    table["likely_spammer"] = table["spam_probability"] > 0.5
    index = pd.Index(model.voters.encoder.ids, name="worker", tupleize_cols=False)
    return pd.DataFrame({name: column[1:] for name, column in table.items()}, index=index)


def item_table(classes: Array, posterior: Posterior) -> pd.DataFrame:
    """Describe each item's label, its difficulty and what another vote would be worth."""
    model, proba = posterior.model, posterior.proba
    n_levels, rates = model.structure.n_levels, label_rates(model, np.array([0]))[..., 0]
    difficulty, information = np.empty((2, len(proba)))
    for part in chunks_of(posterior.design, n_levels * min(len(classes), 30)):
        rows = np.arange(len(proba))[part]
        states = posterior.states(rows)
        difficulty[rows] = (1 - CLARITY[-n_levels:]) @ states.sum(axis=0)
        # The next vote is an unseen worker's. It reveals the entropy of its label, less what is
        # left of that entropy once the class of the consensus is known.
        before = states.sum(axis=1)
        levels = (states / before[:, None])[..., : None if n_levels > 1 else 1]
        left = (entr(np.einsum("zdl,zdn->zln", rates, levels)).sum(axis=1) * before).sum(axis=0)
        of_labels = rates.reshape(-1, len(classes)).T @ states.reshape(-1, len(rows))
        information[rows] = entr(of_labels).sum(axis=0) - left
    information *= posterior.design.trusted == MISSING
    return pd.DataFrame(
        {
            "label": classes[proba.argmax(axis=1)],
            "probability": last_max(proba)[:, 0],
            "tie": last_sum((proba > last_max(proba) - 1e-6).astype(float))[:, 0] > 1,
            "n_votes": posterior.design.n_votes,
            "difficulty": difficulty,
            "value_of_vote": information.clip(0) / np.log(2),
        }
    )
