"""Workers: the terms of each, and the model of how they vote."""

from collections.abc import Mapping
from copy import copy
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_scalar

from skcrowd._decision.team import Worker
from skcrowd._machine import Machine
from skcrowd._model import (
    ALL_EASY,
    CLASSICS,
    KINDS,
    NO_MACHINE,
    PRIORS,
    SHARED_ERROR,
    LatentClassModel,
    Priors,
    Structure,
    Voters,
    WorkerEncoder,
    confusion,
    worker_table,
)
from skcrowd._utils import Array, normalize, preview
from skcrowd.votes import Votes

__all__ = ["Worker", "WorkerModel"]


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
        Whether some items are hard for everybody. Beyond 30 classes none is, and a worker has a
        skill and a bias for each label in place of a whole matrix.
    shared_error : float, optional
        The probability, up to 0.5, that an item's votes are worth only one of them, since all
        voters err together. By default 0.15, or 0.05 in a screening, or 0 for Shortest Run. State 0
        if voters are independent.
    accuracy : float, optional
        A known accuracy for every voter. Nothing is then learned about the workers.
    n_buckets : int, optional
        Hash worker ids into this many buckets, which bounds memory on an endless stream.
    priors : dict, optional
        A ``(mean, standard deviation)`` by the name of a parameter, in place of
        :ref:`the usual one <priors>`. A deviation of 0 fixes the parameter.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_prior_ : ndarray of shape (n_classes,)
    workers_ : ndarray of shape (n_workers,)
        The named workers, or their buckets, in order of arrival.
    confusion_ : ndarray of shape (n_workers, n_classes, n_classes)
        ``P(label | true class)`` over the items, true classes in rows.
    crowd_confusion_ : ndarray of shape (n_classes, n_classes)
        The same for an unseen or anonymous worker.
    difficulty_prior_ : ndarray of shape (n_levels,)
        The shares of easy, middling and hard items.
    shared_error_ : ndarray of shape (n_classes,)
        The shared error, which is the same for every class.
    group_correlation_ : dict
        The correlation of the errors in each group. Workers who were found to copy one another
        form a group too, whose name is the tuple of their ids.

    See Also
    --------
    Worker : The price and the role of one worker, in a run that buys votes.
    skcrowd.VoteAggregator.worker_report : Each worker's fitted accuracy, with intervals.

    Examples
    --------
    >>> from skcrowd import VoteAggregator, Votes
    >>> from skcrowd.workers import WorkerModel
    >>> votes = Votes.from_wide([[1, 1, 0], [0, 0, 1]])
    >>> model = VoteAggregator(WorkerModel(accuracy=0.9)).fit(votes)
    >>> model.predict_proba(votes).round(2).tolist()
    [[0.1, 0.9], [0.9, 0.1]]
    """

    classes_: Array
    _model: LatentClassModel

    def __init__(
        self,
        kind: str = "nominal",
        *,
        difficulty: bool = True,
        shared_error: float | None = None,
        accuracy: float | None = None,
        n_buckets: int | None = None,
        priors: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        self.kind = kind
        self.difficulty = difficulty
        self.shared_error = shared_error
        self.accuracy = accuracy
        self.n_buckets = n_buckets
        self.priors = priors

    @property
    def workers_(self) -> Array:
        """The named workers."""
        return self._model.voters.encoder.ids

    @property
    def class_prior_(self) -> Array:
        """The frequency of each class."""
        return self._model.base_rates

    @property
    def confusion_(self) -> Array:
        """Each named worker's ``P(label | true class)``."""
        return confusion(self._model, 1 + np.arange(len(self.workers_)))

    @property
    def crowd_confusion_(self) -> Array:
        """An unseen worker's ``P(label | true class)``."""
        return confusion(self._model, np.array([0]))[0]

    @property
    def difficulty_prior_(self) -> Array:
        """The share of items at each level of difficulty, from the easiest."""
        return self._model.typical.sum(axis=0)[::-1, 0]

    @property
    def shared_error_(self) -> Array:
        """The probability that an item's votes are worth only one, by its class."""
        return np.full(len(self.classes_), self._model.structure.shared_error)

    @property
    def group_correlation_(self) -> dict[Any, float]:
        """The correlation of the errors in each group."""
        voters = self._model.voters
        return dict(zip(voters.encoder.group_names, voters.group_correlation.tolist(), strict=True))


def check_worker_model(setting: WorkerModel | str | None) -> WorkerModel:
    """Validate an estimator's ``worker_model`` parameter."""
    if not isinstance(setting, WorkerModel):
        setting = WorkerModel() if setting is None else WorkerModel(setting)
    if setting.kind not in KINDS:
        raise ValueError(f"The worker model must be one of {preview(KINDS)}; got {setting.kind!r}.")
    if setting.shared_error is not None:
        check_scalar(setting.shared_error, "shared_error", Real, min_val=0, max_val=0.5)
    if setting.n_buckets is not None:
        check_scalar(setting.n_buckets, "n_buckets", Integral, min_val=1)
    for name, prior in (setting.priors or {}).items():
        if name not in PRIORS:
            raise ValueError(f"priors may name {preview(PRIORS, 30)}; got {name!r}.")
        if np.shape(prior) != (2,) or not np.isfinite(prior).all() or prior[1] < 0:
            raise ValueError(
                f"The prior of {name!r} must be a finite mean and a standard deviation of at "
                f"least 0; got {prior!r}."
            )
    return setting


def build_model(
    settings: WorkerModel,
    guess: Array,
    machine: Machine | None = None,
    *,
    source: Priors | None = None,
    stated: Mapping[Any, float | None] | None = None,
    shared_error: float = SHARED_ERROR,
    **structure: Any,
) -> LatentClassModel:
    """Return a model that has seen no votes. Every estimator builds its own here.

    `guess` has the frequencies of the classes. `source` has the priors that depend on where the
    scores come from. `stated` enrols the workers who can be asked, each with an accuracy or None.
    `shared_error` applies unless the settings state one.
    """
    stated = stated or {}
    for accuracy in (settings.accuracy, *stated.values()):
        if accuracy is not None and not 1 / len(guess) < accuracy <= 1:
            raise ValueError(
                f"accuracy must be above chance and at most 1; got {accuracy}. "
                "Leave it out to have it learned from the votes."
            )
    if source is None:
        source = NO_MACHINE if machine is None else {}
    is_latent = settings.kind not in CLASSICS and settings.accuracy is None
    own = {name: (mean, std) for name, (mean, std) in (settings.priors or {}).items()}
    priors = PRIORS | source | KINDS[settings.kind] | own
    if settings.shared_error is not None:
        shared_error = settings.shared_error
    assumed = Structure(
        priors if is_latent and settings.difficulty else priors | ALL_EASY,
        guess,
        is_ordinal=settings.kind == "ordinal",
        is_hierarchical=is_latent,
        shared_error=shared_error * is_latent,
        **structure,
    )
    ids = np.fromiter(stated, dtype=object, count=len(stated))
    voters = Voters(
        WorkerEncoder(settings.n_buckets).extended(ids, np.full(len(ids), None)),
        accuracy=np.nan if settings.accuracy is None else settings.accuracy,
        stated={name: accuracy for name, accuracy in stated.items() if accuracy is not None},
    )
    return LatentClassModel(assumed, voters, machine)


def label_shares(votes: Votes) -> Array:
    """Return how often each label is given, as a first guess at the classes' frequencies."""
    n_classes, gold = len(votes.classes), votes.gold_codes[votes.gold_codes >= 0]
    counts = np.bincount(votes.label_codes, None, n_classes) + np.bincount(gold, None, n_classes)
    return normalize(counts + 10 / n_classes)


def fitted_worker_model(
    settings: WorkerModel, classes: Array, model: LatentClassModel
) -> WorkerModel:
    """Return a copy of the settings that describes the workers of a model as they are now."""
    fitted, snapshot = clone(settings), copy(model)
    snapshot.machine = None
    fitted.classes_, fitted._model = classes, snapshot
    return fitted


def model_of(fitted: WorkerModel) -> LatentClassModel:
    """Return the model that a fitted worker model describes."""
    return fitted._model


def describe_workers(fitted: WorkerModel, confidence: float) -> pd.DataFrame:
    """Tabulate the workers of a fitted model."""
    return worker_table(fitted._model, fitted.classes_, confidence)
