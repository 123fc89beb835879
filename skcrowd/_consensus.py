"""What estimators that infer true labels from votes have in common."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skcrowd._inference import LatentClassModel
from skcrowd._targets import with_classes, with_predicates
from skcrowd._utils import Array, check_costs
from skcrowd.votes import Votes
from skcrowd.workers import WorkerModel, describe_workers, fitted_worker_model, item_table


class WorkerReportMixin:
    """For an estimator that has one worker model per predicate."""

    predicates_: Array
    worker_models_: dict[Any, WorkerModel]

    @property
    def worker_model_(self) -> WorkerModel:
        """The fitted worker model, when there is one predicate."""
        if len(self.worker_models_) > 1:
            raise AttributeError("There are several predicates; use worker_models_[predicate].")
        return next(iter(self.worker_models_.values()))

    def worker_report(self, confidence: float = 0.9) -> pd.DataFrame:
        """Say how far each named worker can be trusted.

        The rates count the errors that all voters are estimated to share. The upper ends of the
        intervals do not, so they also cover voters who are in fact independent.

        Parameters
        ----------
        confidence : float, default=0.9
            The level of the intervals.

        Returns
        -------
        DataFrame
            By worker, and by predicate if there are several: `n_votes`; `accuracy` and a
            `rate_<class>` of right answers per true class, each with its `_lower` and `_upper`
            end; `spam_probability`, that the worker is hardly better than chance; and
            `likely_spammer`.
        """
        check_is_fitted(self, "predicates_")
        return self._stack([describe_workers(m, confidence) for m in self.worker_models_.values()])

    def _stack(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        if len(tables) == 1:
            return tables[0]
        return pd.concat(tables, keys=list(self.worker_models_), names=["predicate"])


class ConsensusMixin(WorkerReportMixin):
    """Posteriors over any number of classes, and reports on the items."""

    classes_: Array
    _models: dict[Any, LatentClassModel]

    def _publish_workers(self, settings: WorkerModel) -> None:
        self.worker_models_ = {
            predicate: fitted_worker_model(settings, self.classes_, model.panel)
            for predicate, model in self._models.items()
        }

    def _split(self, votes: Votes) -> list[Votes]:
        votes = with_classes(with_predicates(votes, self.predicates_), self.classes_)
        return [votes.select(predicate) for predicate in self._models]

    def _posteriors(self, votes: Votes, log_priors: list[Array]) -> list[Array]:
        parts = zip(self._models.values(), self._split(votes), log_priors, strict=True)
        return [model.posterior(part, log_prior)[0] for model, part, log_prior in parts]

    def _vote_log_likelihood(self, votes: Votes, log_priors: list[Array], weight: Array) -> float:
        n_labels = weight @ votes.n_labels
        if not n_labels:
            raise ValueError("There are no votes to score.")
        parts = zip(self._models.values(), self._split(votes), log_priors, strict=True)
        by_item = sum(model.posterior(part, log_prior)[1] for model, part, log_prior in parts)
        return float(weight @ by_item / n_labels)

    def _item_report(self, votes: Votes, log_priors: list[Array]) -> pd.DataFrame:
        index, tables = pd.Index(votes.items, name="item", tupleize_cols=False), []
        parts = zip(self._models.values(), self._split(votes), log_priors, strict=True)
        for model, part, log_prior in parts:
            evidence, n_votes = model.evidence(part), np.diff(part.indptr)
            proba, _ = evidence.posterior(log_prior)
            table = item_table(model.panel, self.classes_, evidence, proba, n_votes)
            tables.append(table.set_axis(index))
        return self._stack(tables)

    def _labels(self, proba: Array | list[Array], costs: Any) -> Array:
        """Return the likeliest class, or the one of least expected cost."""
        proba = np.stack(proba, axis=1) if isinstance(proba, list) else proba
        if costs is None:
            return self.classes_[proba.argmax(axis=-1)]
        return self.classes_[(proba @ check_costs(costs, self.classes_)).argmin(axis=-1)]

    def _warn_unconverged(self, max_iter: int) -> None:
        message = f"{type(self).__name__} did not converge in {max_iter} steps; raise max_iter."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def one_or_list(arrays: list[Array]) -> Any:
    """Follow scikit-learn: one output is an array, several are a list."""
    return arrays[0] if len(arrays) == 1 else arrays
