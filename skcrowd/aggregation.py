"""True labels from votes alone."""

import warnings
from copy import copy
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_scalar
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from skcrowd._base import ConsensusMixin, one_or_list
from skcrowd._machine import LEAST_PROBABILITY
from skcrowd._model import (
    FURTHER,
    KNOWN_PRIOR,
    PROBABILITIES,
    LatentClassModel,
    Window,
    is_restart_due,
)
from skcrowd._utils import Array, last_sum, normalize, preview
from skcrowd.votes import Votes, distinct, in_class_order, in_order_of, lookup
from skcrowd.votes.targets import (
    as_grades,
    check_labelled,
    check_same_classes,
    check_votes,
    with_classes,
    with_predicates,
)
from skcrowd.workers import WorkerModel, build_model, check_worker_model, label_shares

__all__ = ["VoteAggregator"]

# On this many items or more, two batches of votes should agree by so many standard errors.
ENOUGH_ITEMS, LEAST_AGREEMENT = 20, 2.0


class VoteAggregator(ConsensusMixin, BaseEstimator):
    """Infer true labels and the quality of workers from votes, without features.

    Parameters
    ----------
    worker_model : WorkerModel or str, optional
        A :class:`~skcrowd.workers.WorkerModel`, or its `kind`: ``"nominal"`` (the default),
        ``"ordinal"``, ``"majority"``, ``"one_coin"`` or ``"dawid_skene"``.
    max_iter : int, default=300
        The most steps in each search for the workers' parameters.
    tol : float, default=1e-4
        Stop when the last step and the next raise the log-posterior by less than
        ``tol * n_votes / 50_000`` per vote. More votes make a step dearer, so it must gain more.
    window_size : int or None, default=100_000
        For `partial_fit`: how many of the latest votes on each predicate are kept, so that later
        votes on their items can join them. Older ones count through a summary. None keeps all.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    predicates_ : ndarray of shape (n_predicates,)
    worker_models_ : dict of WorkerModel
        By predicate. With one predicate, also `worker_model_`.
    n_iter_ : int
    converged_ : bool
        Whether the fit levelled off within `max_iter` steps.

    See Also
    --------
    CrowdLogisticRegression : Also uses the items' features, and classifies new items.
    CrowdClassifier : The same with any classifier.
    skcrowd.metrics.class_shares : The share of each class, with an interval.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcrowd import VoteAggregator, Votes
    >>> wide = pd.DataFrame(
    ...     {"ann": list("aabbab"), "bo": list("aabbab"), "cy": list("babaab")}
    ... )
    >>> votes = Votes.from_wide(wide)
    >>> model = VoteAggregator().fit(votes)
    >>> model.predict(votes).tolist()
    ['a', 'a', 'b', 'b', 'a', 'b']
    >>> model.worker_report()["accuracy"].idxmin()
    'cy'
    """

    # Here the votes are the data, in the place of X, and not metadata to be routed.
    __metadata_request__fit: ClassVar = {"votes": UNUSED}
    __metadata_request__partial_fit: ClassVar = {"votes": UNUSED}
    __metadata_request__predict: ClassVar = {"votes": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"votes": UNUSED}
    __metadata_request__score: ClassVar = {"votes": UNUSED}

    def __init__(
        self,
        worker_model: WorkerModel | str | None = None,
        *,
        max_iter: int = 300,
        tol: float = 1e-4,
        window_size: int | None = 100_000,
    ) -> None:
        self.worker_model = worker_model
        self.max_iter = max_iter
        self.tol = tol
        self.window_size = window_size

    def fit(self, votes: Votes, y: None = None, *, prior: Any = None) -> Self:
        """Learn the workers and the frequency of each class.

        Parameters
        ----------
        votes : Votes
            The votes to learn from, with any gold labels.
        y : ignored
        prior : array-like of shape (n_items, n_classes), or a list of them by predicate, optional
            Probabilities from a model that was not trained on these items' votes. They are
            calibrated on the votes, and the other methods then need them too. A pandas frame is
            matched to the items by its index.

        Returns
        -------
        self
        """
        votes, settings = check_votes(votes), self._check_parameters()
        check_labelled(votes, "learn from")
        if settings.kind == "ordinal":
            listed, votes = votes.classes.tolist(), as_grades(votes)
            if prior is not None and listed != votes.classes.tolist():
                raise ValueError(
                    f"The columns of prior= could follow {listed} or {votes.classes.tolist()}. "
                    "Give the grades' order as classes= of the Votes."
                )
        windows = _windows(votes, prior)
        models = {name: self._fit_afresh(settings, window) for name, window in windows.items()}
        self.classes_, self.predicates_ = votes.classes, votes.predicates
        self._has_prior = prior is not None
        self._keep(settings, models, windows)
        self._warn_unless_converged(self.max_iter)
        return self

    def partial_fit(
        self, votes: Votes, y: None = None, classes: Any = None, *, prior: Any = None
    ) -> Self:
        """Learn from further votes, in bounded memory. New workers may appear at any time.

        Items are matched by id. Votes on an item that is still within `window_size` join its
        earlier ones, and a named worker's later vote replaces her earlier one.

        Parameters
        ----------
        votes : Votes
            Only the new ones. The first call's `predicates` must be all those of the stream.
        y : ignored
        classes : array-like, optional
            Every class of the stream. Needed on the first call, unless that call has them all.
        prior : array-like, optional
            Another model's probabilities for these items. Give them in every call, or in none.

        Returns
        -------
        self
        """
        votes = check_votes(votes)
        classes = None if classes is None else distinct(classes, "label")
        if not hasattr(self, "_models"):
            if classes is not None:
                votes = replace(with_classes(votes, classes), classes_given=np.True_)
            return self.fit(votes, prior=prior)
        settings = self._check_parameters()
        self._check_prior(prior)
        check_same_classes(classes, self.classes_)
        try:
            votes = with_classes(votes, self.classes_)
        except ValueError as error:
            raise ValueError(f"{error} Name every class with classes= in the first call.") from None

        models, windows = dict(self._models), dict(self._windows)
        for name, new in _windows(with_predicates(votes, self.predicates_), prior).items():
            if new.size:
                _warn_of_row_numbers(windows[name].votes, new.votes)
                windows[name] = windows[name].joined(new.latest(np.inf))
                models[name] = self._fit_further(settings, models[name], windows[name])
        self._keep(settings, models, windows)
        self._warn_unless_converged(self.max_iter)
        return self

    def predict_proba(self, votes: Votes, *, prior: Any = None) -> Array | list[Array]:
        """Return the probability of each class, given each item's votes.

        Parameters
        ----------
        votes : Votes
            The votes on any items, whether or not `fit` saw them.
        prior : array-like, optional
            Another model's probabilities for these items, if `fit` was given that model's.

        Returns
        -------
        ndarray of shape (n_items, n_classes), or a list with one per predicate
        """
        votes = check_votes(votes)
        posteriors = self._posteriors(votes, self._scores(votes, prior))
        return one_or_list([each.proba for each in posteriors])

    def predict(self, votes: Votes, *, costs: Any = None, prior: Any = None) -> Array:
        """Return the likeliest label. A tie goes to the first class; `item_report` marks it.

        Parameters
        ----------
        votes : Votes
            The votes on any items, whether or not `fit` saw them.
        costs : array-like or DataFrame of shape (n_classes, n_classes), optional
            The cost of each decision (columns) by true class (rows), to be minimised instead.
        prior : array-like, optional
            Another model's probabilities for these items, if `fit` was given that model's.

        Returns
        -------
        ndarray of shape (n_items,) or (n_items, n_predicates)
        """
        return self._labels(self.predict_proba(votes, prior=prior), costs)

    def score(self, votes: Votes, y: None = None, *, prior: Any = None) -> float:
        """Return the log-likelihood per vote, which compares models on held-out items.

        Parameters
        ----------
        votes : Votes
            The votes on any items, whether or not `fit` saw them.
        y : ignored
        prior : array-like, optional
            Another model's probabilities for these items, if `fit` was given that model's.

        Returns
        -------
        float
        """
        votes = check_votes(votes)
        return self._vote_log_likelihood(votes, self._scores(votes, prior), np.ones(len(votes)))

    def item_report(self, votes: Votes, *, prior: Any = None) -> pd.DataFrame:
        """Say how sure each label is, and where another vote would help most.

        Parameters
        ----------
        votes : Votes
            The votes on any items, whether or not `fit` saw them.
        prior : array-like, optional
            Another model's probabilities for these items, if `fit` was given that model's.

        Returns
        -------
        DataFrame
            By item, and by predicate if there are several: the `label`, its `probability`, whether
            it is a `tie`, `n_votes`, `difficulty` (the share of skill that a voter loses on it) and
            `value_of_vote` (the bits that one more vote is expected to reveal).
        """
        votes = check_votes(votes)
        return self._item_report(votes, self._scores(votes, prior))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False  # its input is Votes
        return tags

    def _check_parameters(self) -> WorkerModel:
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        if self.window_size is not None:
            check_scalar(self.window_size, "window_size", Integral, min_val=1)
        return check_worker_model(self.worker_model)

    def _check_prior(self, prior: Any) -> None:
        if (prior is not None) != self._has_prior:
            here, in_fit = ("no", "one") if self._has_prior else ("a", "none")
            raise ValueError(
                f"Got {here} prior=, but fit had {in_fit}. Give prior= exactly when it was given "
                "to fit, which calibrated it."
            )

    def _fit_afresh(self, settings: WorkerModel, window: Window) -> LatentClassModel:
        source = KNOWN_PRIOR if settings.kind == "majority" else None
        source = source if window.scores is None else PROBABILITIES
        model = build_model(
            settings,
            label_shares(window.votes),
            source=source,
            is_guess_counted=window.scores is None,
        )
        model.fit(window.votes, window.scores, max_iter=self.max_iter, tol=self.tol)
        return model

    def _fit_further(
        self, settings: WorkerModel, model: LatentClassModel, window: Window
    ) -> LatentClassModel:
        """Go on from a model. While the window holds every vote, it may start afresh instead."""
        n_before = model.tally.by_label.sum()
        if model.earlier is None and is_restart_due(n_before, window.votes.n_votes):
            return self._fit_afresh(settings, window)
        model = copy(model)
        model.fit(window.votes, window.scores, FURTHER, max_iter=self.max_iter, tol=self.tol)
        return model

    def _keep(
        self, settings: WorkerModel, models: dict[Any, LatentClassModel], windows: dict[Any, Window]
    ) -> None:
        """Store the models, with no more of their votes than `window_size`."""
        self._models, self._windows = models, {}
        for name, model in models.items():
            kept = self._windows[name] = windows[name].latest(self.window_size or np.inf)
            if kept.size < windows[name].size:
                model.forget_all_but(kept.votes, kept.scores)
        self._publish_workers(settings)
        self.n_iter_ = max(model.n_iter for model in models.values())

    def _scores(self, votes: Votes, prior: Any) -> list[Array]:
        check_is_fitted(self, "worker_models_")
        self._check_prior(prior)
        known = replace(votes, classes=self.classes_, predicates=self.predicates_)
        none = np.zeros((1, len(self.classes_)))
        return [none if scores is None else scores for scores in _scores(prior, known)]


def _windows(votes: Votes, prior: Any) -> dict[Any, Window]:
    """Return the votes and the scores of each predicate."""
    pairs = zip(votes.predicates.tolist(), _scores(prior, votes), strict=True)
    return {name: Window(votes.select(name), scores) for name, scores in pairs}


def _warn_of_row_numbers(earlier: Votes, later: Votes) -> None:
    """Point out batches that each count their items from 0, and seem to mean different ones."""
    if not np.array_equal(later.items, np.arange(len(later))):
        return
    row = lookup(earlier.items, later.items)
    in_both = np.append(later.labelled, False)[row]
    if in_both.sum() < ENOUGH_ITEMS:
        return
    before, after = earlier.counts()[in_both, 0], later.counts()[row[in_both], 0]
    before, after = (
        each - last_sum(each) * normalize(each.sum(axis=0) + 1) for each in (before, after)
    )
    agreement = last_sum(before * after)
    if agreement.sum() < LEAST_AGREEMENT * np.linalg.norm(agreement):
        warnings.warn(
            f"The items are numbered 0 to {len(later) - 1}, so their votes join the earlier ones "
            "of those numbers, but agree with them no more than by chance. If they are new items, "
            "give them ids of their own.",
            stacklevel=3,
        )


def _scores(prior: Any, votes: Votes) -> list[Array | None]:
    """Return the logits of another model's probabilities, for each predicate."""
    if prior is None:
        return [None] * len(votes.predicates)
    tables = [prior] if len(votes.predicates) == 1 else prior
    tables = [in_class_order(in_order_of(votes, each, "prior"), votes.classes) for each in tables]
    tables = [each.tolist() if isinstance(each, pd.Series) else each for each in tables]
    proba, n_classes = np.array(tables, dtype=float), len(votes.classes)
    if proba.shape != (len(votes.predicates), len(votes), n_classes):
        raise ValueError(
            f"prior needs a row for each of {len(votes)} items and a column for each of "
            f"{n_classes} classes, in a list if there are several predicates; "
            f"got {np.shape(prior)}."
        )
    is_valid = (proba >= 0).all(axis=-1) & np.isclose(proba.sum(axis=-1), 1, atol=0.02)
    if not is_valid.all():
        raise ValueError(
            "Each row of prior must hold probabilities that add up to 1; got "
            f"{preview(proba[~is_valid].tolist(), 1)}. Pass the result of predict_proba."
        )
    logits = np.log(proba + LEAST_PROBABILITY / n_classes)
    return list(logits - logits.mean(axis=-1, keepdims=True))
