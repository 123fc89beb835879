"""`WorkerModel`: the settings of the worker model, and a view of what was learned."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_scalar

from skcrowd._parameters import Prior
from skcrowd._utils import Array, preview
from skcrowd.workers._ballots import Roster
from skcrowd.workers._confusion import DEVIATIONS, MAX_CLASSES_IN_FULL
from skcrowd.workers._groups import group_correlation
from skcrowd.workers._likelihood import Rates
from skcrowd.workers._panel import Panel
from skcrowd.workers._report import worker_table
from skcrowd.workers._states import GUESS_RATES, OF_CROWDS, Dependence

KINDS = ("nominal", "ordinal", "majority", "one_coin", "dawid_skene")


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
        Whether items differ in how often voters have to guess. Beyond 30 classes they never do,
        and a worker has a skill and a liking for each label in place of a whole matrix.
    shared_error : float, optional
        How often the whole crowd is misled together, relative to how often one voter errs. By
        default it is learned. State 0 if voters are independent.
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
    shared_error_ : ndarray of shape (n_classes,)
        The shared error, by true class.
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

    classes_: Array
    _panel: Panel

    def __init__(
        self,
        kind: str = "nominal",
        *,
        difficulty: bool = True,
        shared_error: float | None = None,
        accuracy: float | None = None,
        n_buckets: int | None = None,
    ) -> None:
        self.kind = kind
        self.difficulty = difficulty
        self.shared_error = shared_error
        self.accuracy = accuracy
        self.n_buckets = n_buckets

    @property
    def workers_(self) -> Array:
        """The named workers."""
        return self._panel.roster.ids

    @property
    def class_prior_(self) -> Array:
        """The frequency of each class."""
        return self._panel.base_rates

    @property
    def confusion_(self) -> Array:
        """Each named worker's ``P(label | true class)``."""
        panel = self._panel
        return panel.rates(panel.parameters).matrices(np.arange(1, len(panel.roster)))

    @property
    def crowd_confusion_(self) -> Array:
        """An unseen worker's ``P(label | true class)``."""
        return self._panel.rates(self._panel.parameters).matrices(np.array([0]))[0]

    @property
    def difficulty_prior_(self) -> Array:
        """The share of items at each level of difficulty."""
        return self._panel.states(self._panel.parameters).levels @ self._panel.base_rates

    @property
    def shared_error_(self) -> Array:
        """How often everybody is misled, relative to how often one voter errs."""
        return self._panel.states(self._panel.parameters).shared

    @property
    def group_correlation_(self) -> dict[Any, float]:
        """How far each group's voters copy one another."""
        correlation = group_correlation(self._panel.agreement)
        return dict(zip(self._panel.roster.group_names, correlation.tolist(), strict=True))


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
    return setting


def new_panel(
    model: WorkerModel,
    base_rates: Array,
    stated: Mapping[Any, float | None] | None = None,
    dependence: Dependence = OF_CROWDS,
) -> Panel:
    """Return a panel that has seen no votes, from a guess at the classes' frequencies.

    `stated` enrols the workers who can be asked, each with an accuracy or None.
    """
    n_classes, stated = len(base_rates), stated or {}
    for accuracy in (model.accuracy, *stated.values()):
        if accuracy is not None and not 1 / n_classes < accuracy <= 1:
            raise ValueError(f"accuracy must be above chance and at most 1; got {accuracy}.")
    latent = model.kind in ("nominal", "ordinal") and model.accuracy is None
    has_levels = latent and model.difficulty and n_classes <= MAX_CLASSES_IN_FULL
    panel = Panel(
        deviations=DEVIATIONS[model.kind],
        adaptive=latent,
        guess_rates=GUESS_RATES if has_levels else GUESS_RATES[:1],
        dependence=dependence,
        shared_error=model.shared_error if latent else 0.0,
        accuracy=np.nan if model.accuracy is None else model.accuracy,
        stated={name: accuracy for name, accuracy in stated.items() if accuracy is not None},
        roster=Roster(model.n_buckets),
        label_shares=base_rates,
        base_rates=base_rates,
        swaps=np.zeros((n_classes, n_classes)),
        seen=np.zeros((1, n_classes)),
    )
    ids = np.fromiter(stated, dtype=object, count=len(stated))
    panel = panel.joined_by(ids, np.full(len(ids), None))
    return replace(panel, parameters=Prior(panel.priors).start({})).with_base_rates(base_rates)


def fitted_worker_model(model: WorkerModel, classes: Array, panel: Panel) -> WorkerModel:
    """Return a copy of the settings that describes a panel."""
    fitted = clone(model)
    fitted.classes_, fitted._panel = classes, panel
    return fitted


def rates_and_roster(model: WorkerModel) -> tuple[Rates, Roster]:
    """Return what a fitted model needs to weigh the votes of ungrouped workers."""
    return model._panel.rates(model._panel.parameters), model._panel.roster


def describe_workers(model: WorkerModel, confidence: float) -> pd.DataFrame:
    """Tabulate the workers of a fitted model."""
    return worker_table(model._panel, model.classes_, confidence)
