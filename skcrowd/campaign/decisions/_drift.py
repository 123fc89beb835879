"""Notice a screener whose answers change sharply, as when she starts to reject everything.

The likeliest records are read first, so a falling share of inclusions is no sign of anything. The
answers are regressed on the machine's log-odds and on what others said of the same record, and the
test is for a change point in the intercept (a generalised likelihood ratio).
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from skcrowd._utils import Array
from skcrowd.active import machine_proba
from skcrowd.campaign.storage._state import CampaignState

FEWEST_ANSWERS = 20  # on each side of a change
N_CUTS = 50  # the places that are tried
# A change must raise the log-likelihood by this much, and multiply or divide the odds by this.
LEAST_EVIDENCE, LEAST_FACTOR = 9.0, 6.0
# Of the intercept, the two slopes and the change. They keep the fit finite if all answers are no.
PRIOR_MEAN, PRIOR_PRECISION = np.array([0.0, 1.0, 1.0, 0.0]), np.array([0.1, 1.0, 1.0, 0.02])
N_NEWTON_STEPS = 25


class Change(NamedTuple):
    """The answers from a change point on: how many, how many were yes, and how many were due."""

    n_answers: int
    n_yes: int
    n_expected: float


def drift_warnings(model: Any, state: CampaignState) -> list[str]:
    """Word a warning for each of the team whose answers have changed."""
    settings, said = state.settings, state.team_votes
    if len(said) < 2 * FEWEST_ANSWERS:
        return []
    if settings.classes:
        proba = machine_proba(model, 0)[said["item"]]
        is_yes = np.array(settings.classes)[said["label"]] == model.classes_[proba.argmax(axis=1)]
        expected, what = proba.max(axis=1), "agreed with the classifier on"
    else:
        holds = [machine_proba(model, j).T for j in range(len(settings.predicates))]
        proba = np.array([*holds, settings.logic.proba(holds)])[:, 1]
        is_yes, expected = said["label"] == 1, proba[said["predicate"], said["item"]]
        what = "said yes to"
    sign = pd.Series(np.where(is_yes, 1, -1), said.index)
    others = sign.groupby(state.pairs(said)).transform("sum") - sign
    said = said.assign(is_yes=is_yes, expected=expected, others=others).sort_values("first")
    return [
        f"The answers of {name} have changed sharply. In the last {change.n_answers:,}, {name} "
        f"{what} {change.n_yes:,}; the earlier answers would suggest about "
        f"{change.n_expected:,.0f}. Have a look at them."
        for name, rows in said.groupby("worker")
        if (change := find_change(*rows[["is_yes", "expected", "others"]].to_numpy(float).T))
    ]


def find_change(is_yes: Array, expected: Array, others: Array) -> Change | None:
    """Return the likeliest change in a series of answers, if it is both sure and large.

    `others` is by how many the other people's yeses outnumber their noes.
    """
    n = len(is_yes)
    if n < 2 * FEWEST_ANSWERS:
        return None
    cuts = np.unique(n - np.geomspace(FEWEST_ANSWERS, n - FEWEST_ANSWERS, N_CUTS).astype(int))
    cuts = np.union1d(cuts, n - cuts)
    log_odds = logit(expected.clip(1e-3, 1 - 1e-3))

    def design(cut: int) -> Array:
        return np.column_stack([np.ones(n), log_odds, others, np.arange(n) >= cut])

    _, unchanged = _fit(design(n), is_yes)
    fits = {cut: _fit(design(cut), is_yes) for cut in cuts.tolist()}
    cut = max(fits, key=lambda cut: fits[cut][1])
    coef, changed = fits[cut]
    if changed - unchanged < LEAST_EVIDENCE or abs(coef[-1]) < np.log(LEAST_FACTOR):
        return None
    return Change(n - cut, int(is_yes[cut:].sum()), expit(design(n)[cut:] @ coef).sum())


def _fit(X: Array, y: Array) -> tuple[Array, float]:
    """Return the MAP coefficients of a logistic regression, and their log-posterior."""
    coef = PRIOR_MEAN.copy()
    for _ in range(N_NEWTON_STEPS):
        proba = expit(X @ coef)
        gradient = X.T @ (y - proba) - PRIOR_PRECISION * (coef - PRIOR_MEAN)
        step = np.linalg.solve((X.T * proba * (1 - proba)) @ X + np.diag(PRIOR_PRECISION), gradient)
        coef += step / max(np.abs(step).max(), 1)  # a full step can overshoot
        if np.abs(step).max() < 1e-3:
            break
    margin = X @ coef
    penalty = PRIOR_PRECISION @ (coef - PRIOR_MEAN) ** 2 / 2
    return coef, float(y @ margin - np.logaddexp(0, margin).sum() - penalty)
