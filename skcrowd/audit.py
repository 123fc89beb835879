"""Bound the recall of any classifier's decisions, from an expert's labels on a random sample.

Recall is ``found / (found + missed)``, and both counts are unknown: an included item need not be
relevant. So the audit samples the exclusions to bound `missed` from above, and the inclusions to
bound `found` from below. Both bounds are exact, and assume only that the expert is right.
"""

from bisect import bisect_left
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skcrowd._utils import Array, Seed, check_confidence, check_whole, preview

__all__ = ["AuditSize", "RecallBound", "audit_size", "draw_audit", "recall_bound"]

# A plan allows for a sample of inclusions that is as unlucky as one in ten.
BAD_LUCK = 0.1
# The sample sizes tried for the inclusions, spaced geometrically. The optimum is flat.
N_CANDIDATES = 16
# With fewer inclusions, a precision that was guessed too high could leave none that is relevant.
FEWEST_INCLUSIONS = 20


class AuditSize(NamedTuple):
    """How many of the excluded and of the included items an expert reads.

    Examples
    --------
    >>> from skcrowd.audit import AuditSize
    >>> sum(AuditSize(excluded=500, included=60))
    560
    """

    excluded: int
    included: int


class RecallBound(NamedTuple):
    """What an audit shows.

    Attributes
    ----------
    lower : float
        Recall is at least this, with the stated `confidence`.
    estimate : float
        Recall if the answered items are typical; NaN if they cannot say.
    confidence : float
    min_found, max_missed : int
        The bounds on the relevant items among all inclusions, and among all exclusions.
    n_sampled, n_unanswered : int
    n_misses : int
        Sampled exclusions that the expert called relevant.

    Examples
    --------
    >>> from skcrowd.audit import recall_bound
    >>> bound = recall_bound([1, 1, 1, 0, 0], rows=range(5), relevant=[1, 1, 1, 1, 0])
    >>> bound.lower, bound.min_found, bound.max_missed
    (0.75, 3, 1)
    """

    lower: float
    estimate: float
    confidence: float
    min_found: int
    max_missed: int
    n_sampled: int
    n_unanswered: int
    n_misses: int


def audit_size(
    included: Any,
    target_recall: float = 0.9,
    *,
    precision: float = 0.8,
    n_misses: int = 0,
    confidence: float = 0.95,
) -> AuditSize:
    """Say beforehand how many items an expert must read to show a recall.

    Parameters
    ----------
    included : array-like of shape (n_items,)
        The decisions, true or false, such as ``estimator.predict(X) == 1``.
    target_recall : float, default=0.9
        The recall that the lower bound is to reach.
    precision : float, default=0.8
        A guess at the share of inclusions that are relevant. A wrong guess makes the sample too
        small or too large, and never makes the bound wrong.
    n_misses : int, default=0
        How many relevant exclusions the sample may turn up and still reach the target.
    confidence : float, default=0.95
        The least probability with which the bound holds.

    Returns
    -------
    AuditSize
        The whole pool, if nothing less would do.

    See Also
    --------
    draw_audit, recall_bound : Draw a sample of that size, and bound the recall from its answers.

    Examples
    --------
    >>> import numpy as np
    >>> from skcrowd.audit import audit_size
    >>> audit_size(np.arange(10_000) < 1000, target_recall=0.9)
    AuditSize(excluded=..., included=...)
    """
    included = _decisions(included)
    check_confidence(confidence)
    if not 0 < target_recall < 1:
        raise ValueError(f"target_recall must be above 0 and below 1; got {target_recall}.")
    if not 0 <= precision <= 1:
        raise ValueError(f"precision must be between 0 and 1; got {precision}.")
    check_whole(n_misses, "n_misses", 0)
    pool = AuditSize(int((~included).sum()), int(included.sum()))
    if not all(pool):
        return pool

    def with_inclusions(n_included: int) -> AuditSize:
        risk = _risk(confidence, n_partial=1 + (n_included < pool.included))
        cdf = _hypergeometric_cdf(pool.included, round(precision * pool.included), n_included)
        found = _fewest(pool.included, n_included, int(np.searchsorted(cdf, BAD_LUCK)), risk)
        if not found:  # recall has no bound above 0 until some inclusion is known to be relevant
            return pool
        too_many = min(int(found * (1 / target_recall - 1) + 1e-9) + 1, pool.excluded)

        def rules_out(n: int) -> bool:
            return _hypergeometric_cdf(pool.excluded, too_many, n)[min(n_misses, n)] <= risk

        return AuditSize(bisect_left(range(pool.excluded), True, 1, key=rules_out), n_included)

    fewest = min(FEWEST_INCLUSIONS, pool.included)
    candidates = np.unique(np.geomspace(fewest, pool.included, N_CANDIDATES).round().astype(int))
    plans = [with_inclusions(n) for n in candidates.tolist()]
    return min((plan for plan in plans if plan.excluded < pool.excluded), key=sum, default=pool)


def draw_audit(included: Any, size: tuple[int, int], random_state: Seed = None) -> Array:
    """Draw the items for the expert, shuffled so that their order gives no decision away.

    Parameters
    ----------
    included : array-like of shape (n_items,)
        The decisions. Every exclusion is equally likely to be drawn, however sure it seemed.
    size : AuditSize or (int, int)
        How many exclusions, and how many inclusions.
    random_state : int, RandomState or None, default=None
        Seeds the draw.

    Returns
    -------
    ndarray
        Row numbers.

    Examples
    --------
    >>> import numpy as np
    >>> from skcrowd.audit import draw_audit
    >>> rows = draw_audit(np.arange(100) < 10, (20, 5), random_state=0)
    >>> len(rows), int((rows < 10).sum())
    (25, 5)
    """
    from sklearn.utils import check_random_state  # slow to load, and only a draw needs it

    included, rng = _decisions(included), check_random_state(random_state)
    drawn = []
    for name, stratum, n in zip(AuditSize._fields, (~included, included), size, strict=True):
        check_whole(n, f"The number of {name} items", 0, stratum.sum())
        drawn.append(rng.permutation(np.flatnonzero(stratum))[:n])
    return rng.permutation(np.concatenate(drawn))


def recall_bound(included: Any, rows: Any, relevant: Any, confidence: float = 0.95) -> RecallBound:
    """Return an exact lower confidence bound on recall.

    Parameters
    ----------
    included : array-like of shape (n_items,)
        The decisions as they were when the sample was drawn.
    rows : array-like of shape (n_sampled,)
        The whole sample, from :func:`draw_audit`. Its size must not depend on the answers.
    relevant : array-like of shape (n_sampled,)
        The expert's answers, true or false. A missing one counts against the recall, so skipping
        the hard items cannot raise the bound.
    confidence : float, default=0.95
        The least probability with which the bound holds.

    Returns
    -------
    RecallBound

    See Also
    --------
    skcrowd.metrics.evaluate : Approximate, two-sided intervals, which votes make narrower.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> from skcrowd.audit import audit_size, draw_audit, recall_bound
    >>> X, digit = load_digits(return_X_y=True)
    >>> even = digit % 2 == 0
    >>> included = SVC().fit(X[:500], even[:500]).predict(X[500:])
    >>> rows = draw_audit(included, audit_size(included, 0.9, n_misses=3), random_state=0)
    >>> bound = recall_bound(included, rows, even[500:][rows])  # the expert labels only `rows`
    >>> bool(0.7 < bound.lower < included[even[500:]].mean())
    True
    """
    included = _decisions(included)
    check_confidence(confidence)
    rows, answers = np.asarray(rows), pd.Series(list(relevant), dtype=object)
    if len(np.intersect1d(rows, np.arange(len(included)))) != len(rows) or rows.dtype == bool:
        raise ValueError(
            f"rows must be distinct row numbers below {len(included)}; got {preview(rows)}."
        )
    if len(answers) != len(rows):
        raise ValueError(f"Got {len(answers)} answers for {len(rows)} rows; expected one each.")
    answered = answers.notna().to_numpy()
    yes = _booleans(answers.where(answered, False), "relevant")
    inside = included[rows.astype(int)]

    n_in, n_out = int(included.sum()), int((~included).sum())
    read_in, read_out = int(inside.sum()), int((~inside).sum())
    risk = _risk(confidence, n_partial=(read_in < n_in) + (read_out < n_out))
    min_found = _fewest(n_in, read_in, int((inside & yes).sum()), risk)
    max_missed = n_out - _fewest(n_out, read_out, int((~inside & answered & ~yes).sum()), risk)
    found = _scale_up(yes[inside & answered], n_in)
    missed = _scale_up(yes[~inside & answered], n_out)
    return RecallBound(
        lower=min_found / (min_found + max_missed) if max_missed else 1.0,
        estimate=found / (found + missed) if found + missed else np.nan,
        confidence=confidence,
        min_found=min_found,
        max_missed=max_missed,
        n_sampled=len(rows),
        n_unanswered=int((~answered).sum()),
        n_misses=int((~inside & yes).sum()),
    )


def _fewest(population: int, n_drawn: int, n_hits: int, risk: float) -> int:
    """Return the least K with ``P(Hypergeometric(population, K, n_drawn) >= n_hits) > risk``."""
    if not n_hits:
        return 0

    def plausible(K: int) -> bool:
        # As many hits or more are as many of the others or fewer.
        return _hypergeometric_cdf(population, population - K, n_drawn)[n_drawn - n_hits] > risk

    return bisect_left(range(population + 1), True, n_hits, key=plausible)


def _hypergeometric_cdf(N: int, K: int, n: int) -> Array:
    """Return ``P(hits <= k)`` for k from 0 to n, among n draws from N items of which K are hits.

    It is built from the ratios of neighbouring terms, since scipy.stats is slow to load.
    """
    least, most = max(0, n + K - N), min(n, K)
    k = np.arange(least, most, dtype=float)
    ratios = (K - k) * (n - k) / ((k + 1) * (N - K - n + k + 1))
    log_terms = np.append(0, np.cumsum(np.log(ratios)))
    terms = np.zeros(n + 1)
    terms[least : most + 1] = np.exp(log_terms - log_terms.max())
    return (np.cumsum(terms) / terms.sum()).round(12)  # so that a tie, such as 1 in 20, stays one


def _risk(confidence: float, n_partial: int) -> float:
    """Share the risk between independent samples. A stratum that is read in full needs none."""
    return 1 - (sqrt(confidence) if n_partial == 2 else confidence)


def _scale_up(answers: Array, population: int) -> float:
    if not population:
        return 0.0
    return population * float(answers.mean()) if len(answers) else np.nan


def _decisions(included: Any) -> Array:
    if np.ndim(included) != 1:
        raise ValueError(f"included must have one decision per item; got {np.shape(included)}.")
    return _booleans(pd.Series(np.asarray(included)), "included")


def _booleans(values: pd.Series, name: str) -> Array:
    if len(other := values[(values != 0) & (values != 1)]):
        raise ValueError(
            f"{name} must be true or false (1 or 0); got {preview(other.unique())}. "
            "Compare the labels with the class that is relevant."
        )
    return values.to_numpy(dtype=bool)
