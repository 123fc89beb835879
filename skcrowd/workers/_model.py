"""`WorkerModel`: the parameters of the vote likelihood, and the EM steps that learn them."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_scalar

from skcrowd._utils import Array, normalize, preview
from skcrowd.votes import Votes
from skcrowd.votes._encoding import lookup
from skcrowd.workers import _groups, _likelihood
from skcrowd.workers._confusion import Hierarchy, classic_confusion, one_coin, prior_accuracy
from skcrowd.workers._likelihood import GUESS_RATES, Ballots, Evidence

KINDS = ("nominal", "ordinal", "majority", "one_coin", "dawid_skene")

# Each level of difficulty is exp(spread) times as common as the one before. The spread has a
# unit-variance Gaussian prior around this value.
TYPICAL_SPREAD = np.log(0.15)
# Lone votes cannot show how good voters are, and EM would drift on them. The prior accuracy and
# the labels' shares therefore count as much as the data, and half as much once this many votes
# can be checked.
ENOUGH_CHECKS = 30


class WorkerModel(BaseEstimator):
    """How workers turn true labels into votes.

    Give one to an estimator as ``worker_model=``. The estimator fits a copy of it per predicate.

    Parameters
    ----------
    kind : {"nominal", "ordinal", "majority", "one_coin", "dawid_skene"}, default="nominal"
        ``"nominal"`` draws each worker's confusion matrix around the crowd's, and ``"ordinal"``
        also knows that the classes are ordered. The classics have one accuracy for everybody and
        equally likely classes, one accuracy per worker, or a free matrix per worker; they ignore
        `difficulty` and `shared_error`.
    difficulty : bool, default=True
        Whether items differ in how often voters have to guess.
    shared_error : float, default=0.2
        How often the whole crowd is misled together, relative to how often one voter errs. Votes
        cannot reveal such errors, so this is an assumption. Use 0 if voters are independent.
    accuracy : float, optional
        A known accuracy for every voter. Nothing is then learned about the workers.
    n_buckets : int, optional
        Hash worker ids into this many buckets, which bounds memory on an endless stream.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_prior_ : ndarray of shape (n_classes,)
    workers_ : ndarray of shape (n_workers,)
        The named workers, or their buckets, in order of arrival.
    confusion_ : ndarray of shape (n_workers, n_classes, n_classes)
        ``P(label | true class)`` on an item of typical difficulty, true classes in rows.
    crowd_confusion_ : ndarray of shape (n_classes, n_classes)
        The same for an unseen or anonymous worker.
    difficulty_prior_ : ndarray of shape (n_levels,)
        The shares of items on which voters guess 0%, 50% and 90% of the time.
    group_correlation_ : dict
        How far each group's voters copy one another, from 0 to 1.

    Examples
    --------
    >>> from skcrowd import VoteAggregator, Votes
    >>> from skcrowd.workers import WorkerModel
    >>> votes = Votes.from_wide([[1, 1, 0], [0, 0, 1]])
    >>> model = VoteAggregator(WorkerModel(accuracy=0.9)).fit(votes)
    >>> model.predict_proba(votes).round(2).tolist()
    [[0.1, 0.9], [0.9, 0.1]]
    """

    _confusion: Array  # by perceived class; voter 0 is anybody anonymous
    _perceived: Array

    def __init__(
        self,
        kind: str = "nominal",
        *,
        difficulty: bool = True,
        shared_error: float = 0.2,
        accuracy: float | None = None,
        n_buckets: int | None = None,
    ) -> None:
        self.kind = kind
        self.difficulty = difficulty
        self.shared_error = shared_error
        self.accuracy = accuracy
        self.n_buckets = n_buckets

    @property
    def confusion_(self) -> Array:
        """Each named worker's ``P(label | true class)``."""
        return self._rates()[1:]

    @property
    def crowd_confusion_(self) -> Array:
        """An unseen worker's ``P(label | true class)``."""
        return self._state_prior() @ self._perceived @ self._confusion[0]

    @property
    def difficulty_prior_(self) -> Array:
        """The share of items at each level of difficulty."""
        return normalize(np.exp(self._spread * np.arange(len(self._guess_rates))))

    @property
    def group_correlation_(self) -> dict[Any, float]:
        """How far each group's voters copy one another."""
        correlation = _groups.group_correlation(self._agreement)
        return dict(zip(self._group_names, correlation.tolist(), strict=True))

    # The estimators drive the methods below; users reach them through the estimators.

    def _start(self, classes: Array) -> Self:
        """Validate the parameters and forget all workers."""
        if self.kind not in KINDS:
            raise ValueError(
                f"The worker model must be one of {preview(KINDS)}; got {self.kind!r}."
            )
        check_scalar(self.shared_error, "shared_error", Real, min_val=0, max_val=0.5)
        if self.n_buckets is not None:
            check_scalar(self.n_buckets, "n_buckets", Integral, min_val=1)
        n_classes = len(classes)
        if self.accuracy is not None and not 1 / n_classes < self.accuracy <= 1:
            raise ValueError(f"accuracy must be above chance and at most 1; got {self.accuracy}.")

        latent = self.kind in ("nominal", "ordinal") and self.accuracy is None
        self.classes_ = classes
        self.class_prior_ = np.full(n_classes, 1 / n_classes)
        self.workers_: Array = np.array([], dtype=object)
        self._hierarchy = Hierarchy(n_classes, self.kind == "ordinal") if latent else None
        self._guess_rates = GUESS_RATES if latent and self.difficulty else GUESS_RATES[:1]
        self._spread, self._spread_information = TYPICAL_SPREAD, 0.0
        self._group, self._group_names = np.array([-1]), list[Any]()
        self._agreement = np.zeros((2, 0))
        self._class_totals, self._n_checks = np.zeros(n_classes), 0.0
        self._counts = np.zeros((1, n_classes, n_classes))  # by perceived class, for the M-step
        self._record = np.zeros((1, n_classes, n_classes))  # the same, never faded, for the report
        self._maximize()
        return self

    def _ballots(
        self, votes: Votes, weight: Array | None = None, *, enrol: bool = False
    ) -> Ballots:
        """Renumber one predicate's votes. Strangers are enrolled, or else taken as anonymous."""
        ids = votes.workers
        if self.n_buckets is not None:
            hashes = pd.util.hash_array(ids.astype(str).astype(object), categorize=False)
            ids = (hashes % np.uint64(self.n_buckets)).astype(np.int64)
        if enrol:
            active = (
                np.bincount(votes.worker_codes.astype(np.intp) + 1, minlength=len(ids) + 1)[1:] > 0
            )
            self._enrol(ids[active], votes.worker_groups[active])
        voter = np.append(lookup(ids, self.workers_) + 1, 0)[votes.worker_codes]
        n_classes = len(self.classes_)
        return Ballots(
            _likelihood.ballot_matrix(
                votes.indptr, voter, votes.label_codes, len(self._confusion), n_classes
            ),
            votes.gold_codes[:, 0],
            np.ones(len(votes)) if weight is None else weight,
            n_classes,
        )

    def _enrol(self, ids: Array, groups: Array) -> None:
        if len(new := pd.unique(ids[lookup(ids, self.workers_) < 0])):
            kept = (
                self.workers_ if self.workers_.dtype == new.dtype else self.workers_.astype(object)
            )
            self.workers_ = np.concatenate([kept, new]) if len(kept) else new
            rows = ((0, len(new)), (0, 0), (0, 0))
            self._counts, self._record = np.pad(self._counts, rows), np.pad(self._record, rows)
            self._confusion = np.concatenate([self._confusion, self._confusion[[0] * len(new)]])
            self._group = np.pad(self._group, rows[0], constant_values=-1)
        if (grouped := pd.notna(groups)).any():
            self._group_names = list(dict.fromkeys([*self._group_names, *groups[grouped]]))
            code = {name: i for i, name in enumerate(self._group_names)}
            self._group[lookup(ids[grouped], self.workers_) + 1] = [
                code[g] for g in groups[grouped]
            ]
            added = len(code) - self._agreement.shape[1]
            self._agreement = np.pad(self._agreement, ((0, 0), (0, added)))

    def _evidence(self, ballots: Ballots) -> Evidence:
        """Take the E-step, up to the class prior."""
        correlation = _groups.group_correlation(self._agreement)
        matrix = _groups.discount(ballots, self._group, correlation)
        table = _likelihood.vote_table(self._confusion, self._perceived)
        states, log_scale = _likelihood.state_likelihood(matrix, table)
        return Evidence(ballots, matrix, table, self._state_prior(), states, log_scale)

    def _guess_from_majority(self, ballots: Ballots) -> None:
        """Start from the majority, since the likelihood is the same with the classes swapped."""
        correlation = _groups.group_correlation(self._agreement)
        matrix = _groups.discount(ballots, self._group, correlation)
        shares = _likelihood.vote_shares(
            Ballots(matrix, ballots.gold, ballots.weight, ballots.n_classes)
        )
        shares *= ballots.weight[:, None]
        self._class_totals, self._n_checks = shares.sum(axis=0), ballots.n_checks
        self._record = _likelihood.class_counts(ballots.matrix, shares)
        # A lone vote agrees with its own majority, which says nothing about the worker.
        checked = (np.diff(matrix.indptr) > 1) | (ballots.gold >= 0)
        self._counts = _likelihood.class_counts(ballots.matrix, shares * checked[:, None])
        self._maximize()

    def _forget_individuals(self) -> None:
        """Treat every worker as typical again, until the next M-step."""
        self._confusion = self._confusion[[0] * len(self._confusion)]

    def _update(self, evidence: Evidence, proba: Array, memory: float = 0.0) -> None:
        """Take the M-step from ``P(class | votes)``, keeping a share `memory` of earlier counts."""
        ballots = evidence.ballots
        weighted = proba * ballots.weight[:, None]
        states = evidence.state_posterior(weighted)
        counts = _likelihood.expected_counts(
            ballots.matrix, states, self._confusion, self._perceived
        )
        self._counts = memory * self._counts + counts
        self._record = self._record + counts if memory else counts
        voted = (np.diff(ballots.matrix.indptr) > 0) | (ballots.gold >= 0)
        self._class_totals = memory * self._class_totals + voted @ weighted
        self._n_checks = memory * self._n_checks + ballots.n_checks
        if self._group_names:
            self._agreement = memory * self._agreement + _groups.agreement(
                ballots, self._group, len(self._group_names), proba, self._rates()
            )
        if len(self._guess_rates) > 1:
            self._update_spread(states, ballots.weight, memory)
        self._maximize()

    def _update_spread(self, states: Array, weight: Array, memory: float) -> None:
        """Take a Fisher-scoring step, which is many times faster here than EM."""
        levels = np.arange(len(self._guess_rates))
        score = states @ np.repeat(levels - self.difficulty_prior_ @ levels, len(self.classes_))
        information = np.sum(score**2 / weight.clip(1e-12))
        earlier = memory * self._spread_information
        self._spread_information = earlier + information
        pull = (self._spread - TYPICAL_SPREAD) * (information + 1) / (earlier + information + 1)
        # Where hard items are rare, the curvature is the gradient's size rather than its variance.
        step = (score.sum() - pull) / (self._spread_information + abs(score.sum()) + 1)
        self._spread = min(self._spread + np.clip(step, -0.5, 0.5), 0.0)

    def _maximize(self) -> None:
        label_shares = normalize(self._record.sum(axis=(0, 1)) + 5)
        prior, pull = prior_accuracy(label_shares), 1 / (1 + self._n_checks / ENOUGH_CHECKS)
        self._perceived = _likelihood.perception(self._guess_rates, label_shares)
        if self.kind != "majority":
            at_face_value = self._class_totals.sum() * label_shares
            self.class_prior_ = normalize(self._class_totals + pull * at_face_value + 1)
        if self.accuracy is not None:
            accuracy = np.full(len(self._counts), min(self.accuracy, 1 - 1e-9))
            self._confusion = one_coin(accuracy, len(self.classes_))
        elif self._hierarchy is None:
            self._confusion = classic_confusion(self.kind, self._counts, prior)
        else:
            self._confusion = self._hierarchy.step(self._counts, prior, pull)

    def _state_prior(self, shared: bool = True) -> Array:
        shared_error = self.shared_error if shared and self._hierarchy is not None else 0.0
        appears = _likelihood.appearance(self._confusion[0], self.class_prior_, shared_error)
        return (appears[:, None] * self.difficulty_prior_[:, None]).reshape(len(appears), -1)

    def _rates(self, shared: bool = True) -> Array:
        return self._state_prior(shared) @ self._perceived @ self._confusion

    def _fit(self, ballots: Ballots, max_iter: int, tol: float) -> tuple[int, bool]:
        """Run EM without features; return the number of steps and whether it converged."""
        n_votes = max(ballots.weight @ np.diff(ballots.matrix.indptr), 1)
        previous = -np.inf
        for n_iter in range(1, max_iter + 1):
            evidence, log_prior = self._evidence(ballots), np.log(self.class_prior_)
            proba, log_marginal = evidence.posterior(log_prior)
            self._update(evidence, proba)
            del evidence  # or two sets of states are in memory at once
            current = ballots.weight @ log_marginal / n_votes
            # The priors move too, so the likelihood can stall while a rare class still shrinks.
            shrinking = np.abs(np.log(self.class_prior_) - log_prior).max() > 100 * tol
            if abs(current - previous) < tol and not shrinking:
                return n_iter, True
            previous = current
        return max_iter, False


def start_worker_model(setting: WorkerModel | str | None, classes: Array) -> WorkerModel:
    """Make a fresh model from an estimator's ``worker_model`` parameter."""
    if not isinstance(setting, WorkerModel):
        setting = WorkerModel() if setting is None else WorkerModel(setting)
    return clone(setting)._start(classes)
