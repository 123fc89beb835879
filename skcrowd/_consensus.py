"""What estimators that infer true labels from votes have in common."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skcrowd._utils import Array
from skcrowd.votes import Votes
from skcrowd.votes._targets import with_classes, with_predicates
from skcrowd.workers import WorkerModel
from skcrowd.workers._likelihood import Evidence
from skcrowd.workers._report import item_table, worker_table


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

        The rates count the errors that the worker model assumes all voters to share. The upper
        ends of the intervals do not, so they also cover voters who are in fact independent.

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
        return self._stack([worker_table(m, confidence) for m in self.worker_models_.values()])

    def _stack(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        if len(tables) == 1:
            return tables[0]
        return pd.concat(tables, keys=self.predicates_.tolist(), names=["predicate"])


class ConsensusMixin(WorkerReportMixin):
    """Posteriors over any number of classes, and reports on the items."""

    classes_: Array

    def _evidences(self, votes: Votes) -> Iterator[tuple[WorkerModel, Evidence]]:
        votes = with_classes(with_predicates(votes, self.predicates_), self.classes_)
        for predicate, model in self.worker_models_.items():
            yield model, model._evidence(model._ballots(votes.select(predicate)))

    def _posteriors(self, votes: Votes, log_priors: list[Array]) -> list[Array]:
        pairs = zip(self._evidences(votes), log_priors, strict=True)
        return [evidence.posterior(log_prior)[0] for (_, evidence), log_prior in pairs]

    def _vote_log_likelihood(self, votes: Votes, log_priors: list[Array], weight: Array) -> float:
        n_labels = weight @ votes.n_labels
        if not n_labels:
            raise ValueError("There are no votes to score.")
        pairs = zip(self._evidences(votes), log_priors, strict=True)
        by_item = sum(evidence.posterior(log_prior)[1] for (_, evidence), log_prior in pairs)
        return float(weight @ by_item / n_labels)

    def _item_report(self, votes: Votes, log_priors: list[Array]) -> pd.DataFrame:
        index = pd.Index(votes.items, name="item", tupleize_cols=False)
        return self._stack(
            [
                item_table(model, evidence, evidence.posterior(log_prior)[0]).set_axis(index)
                for (model, evidence), log_prior in zip(
                    self._evidences(votes), log_priors, strict=True
                )
            ]
        )

    def _labels(self, proba: Array | list[Array], costs: Any) -> Array:
        """Return the likeliest class, or the one of least expected cost."""
        proba = np.stack(proba, axis=1) if isinstance(proba, list) else proba
        if costs is None:
            return self.classes_[proba.argmax(axis=-1)]
        if isinstance(costs, pd.DataFrame):
            costs = costs.reindex(index=self.classes_, columns=self.classes_)
        costs = np.asarray(costs, dtype=float)
        if costs.shape != (len(self.classes_),) * 2 or not np.isfinite(costs).all():
            raise ValueError(
                f"costs needs a finite entry for each true class (rows) and decision (columns) "
                f"among {self.classes_.tolist()}; got {costs.tolist()}."
            )
        return self.classes_[(proba @ costs).argmin(axis=-1)]

    def _warn_unconverged(self, max_iter: int) -> None:
        message = f"{type(self).__name__} did not converge in {max_iter} steps; raise max_iter."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def one_or_list(arrays: list[Array]) -> Any:
    """Follow scikit-learn: one output is an array, several are a list."""
    return arrays[0] if len(arrays) == 1 else arrays
