"""Find the likely errors among existing labels."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state

from skcrowd._machine import Pool, check_classifier, check_features, fold_seed, make_machine
from skcrowd._utils import (
    MAX_CLASSES,
    Array,
    Seed,
    as_pandas,
    last_max,
    last_sum,
    normalize,
    preview,
)
from skcrowd.aggregation import VoteAggregator
from skcrowd.votes import (
    MISSING,
    UNNAMED,
    Votes,
    by_item,
    check_positional,
    combine,
    distinct,
    encode,
    has_ids,
    lookup,
    places_among,
)
from skcrowd.votes.targets import as_grades, check_votes, matched, no_votes, with_classes
from skcrowd.workers import WorkerModel, build_model, check_worker_model, label_shares

__all__ = ["find_label_errors"]

EXISTING = "existing labels"  # as a worker
EDITED = 0.03
# The prior of `C` is this many labels of each class, with this accuracy.
PRIOR_LABELS, PRIOR_ACCURACY = 5.0, 0.8
N_STEPS = 50


def find_label_errors(
    y: Any,
    *,
    X: Any = None,
    votes: Votes | None = None,
    estimator: Any = "auto",
    worker_model: WorkerModel | str | None = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Rank existing labels by the probability that they are wrong, given votes, features or both.

    The labels count as the votes of one more fallible worker. If they turn out to have been made
    from the votes, as a majority is, they count only on items that have no vote. Each item is
    judged by a classifier that was trained without it, so no label confirms itself.

    Parameters
    ----------
    y : array-like, Series, mapping or DataFrame
        The labels to check, of which some may be missing. Several predicates have a column each.
        An index or keys are item ids, by which the votes are matched; an array has the votes' rows.
    X : array-like, optional
        Features, with a row for each row of `y`.
    votes : Votes, optional
        They need not cover every item. Their gold labels are trusted.
    estimator : classifier or "auto", default="auto"
        What learns from `X`. The default is a logistic regression, for features on a common scale.
        A pipeline gets `X` as it is, which may be raw text.
    worker_model : WorkerModel or str, optional
        How voters err: a :class:`~skcrowd.workers.WorkerModel`, or its `kind`, such as "ordinal".
    random_state : int, RandomState or None, default=None
        Deals the items into folds, and seeds every ``random_state`` in the estimator that is None.

    Returns
    -------
    DataFrame
        By item, and by predicate if there are several, with the most suspect first: the given
        `label`, the `suggested` one, which is the likeliest and may be the same, and the
        `error_probability` of the given one. ``attrs["copied"]`` says for each predicate whether
        its labels were found to come from the votes.

    See Also
    --------
    skcrowd.VoteAggregator.item_report : How sure each label is, where there are only votes.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skcrowd.cleaning import find_label_errors
    >>> X, y = make_blobs(300, centers=[[0, 0], [6, 6]], random_state=0)
    >>> y[[7, 42]] = 1 - y[[7, 42]]
    >>> sorted(find_label_errors(y, X=X).index[:2].tolist())
    [7, 42]
    """
    if X is None and votes is None:
        raise ValueError("Labels cannot check themselves; give X=, votes= or both.")
    settings, rng = check_worker_model(worker_model), check_random_state(random_state)
    table, votes = _aligned(y, X, votes)
    pool = None
    if X is not None:
        if not isinstance(estimator, str) or estimator != "auto":
            check_classifier(estimator)
        if isinstance(X, pd.Series | pd.DataFrame):
            places = places_among(X.index, votes)
            X = X if places is None else X.iloc[places]
        X = check_features(BaseEstimator(), X, estimator, reset=True)
        if X.shape[0] != len(table):
            raise ValueError(f"X has {X.shape[0]} rows and y {len(table)}; give one for each item.")
        pool = Pool.of(X, votes.items, fold_seed(random_state))

    reports, copied = {}, {}
    for name, column in table.items():
        labels, part = _encoded(column, votes.select(name), settings)
        copied[name] = _come_from(part, labels, settings)
        has_label = labels != MISSING
        is_counted = has_label & (np.diff(part.indptr) == 0) if copied[name] else has_label
        part = _with_labels(part, np.where(is_counted, labels, MISSING))
        proba = _posterior(part, pool, estimator, settings, rng)[has_label]
        labels = labels[has_label]
        report = {
            "label": part.classes[labels],
            "suggested": part.classes[proba.argmax(axis=1)],
            "error_probability": 1 - proba[np.arange(len(labels)), labels],
        }
        reports[name] = pd.DataFrame(report, table.index[has_label])
    found = pd.concat(reports, names=["predicate"])
    found = found.droplevel("predicate") if len(reports) == 1 else found
    found = found.sort_values("error_probability", ascending=False, kind="stable")
    found.attrs["copied"] = copied
    return found


def _aligned(y: Any, X: Any, votes: Votes | None) -> tuple[pd.DataFrame, Votes]:
    """Return the labels with a column per predicate, and votes that have the same rows."""
    if y is None or isinstance(y, Votes | str):
        raise TypeError(f"y must hold the labels to check; got {y!r}. Votes go in votes=.")
    votes = None if votes is None else check_votes(votes)
    is_keyed = isinstance(y, Mapping | pd.Series | pd.DataFrame)
    is_keyed = is_keyed if votes is None else has_ids(y, votes.items)
    y = by_item(y) if isinstance(y, Mapping) else as_pandas(y)
    is_table = isinstance(y, pd.Series | pd.DataFrame)
    table = pd.DataFrame(y if is_table else np.asarray(y, dtype=object))
    if not is_keyed and isinstance(X, pd.Series | pd.DataFrame) and len(X) == len(table):
        table.index = X.index
        votes = matched(X, votes)
    ids = table.index.to_flat_index().to_numpy(copy=True)
    if votes is None:
        blank = no_votes(len(table), table.columns if table.shape[1] > 1 else [UNNAMED])
        votes = replace(blank, items=ids, classes=np.array([]), classes_given=np.False_)
    elif not is_keyed:
        check_positional(votes, "y")
    elif not np.array_equal(ids, votes.items):
        votes = _on_items(votes, distinct(ids, "item"))
    if len(table) != len(votes):
        raise ValueError(
            f"y has {len(table)} rows and the votes {len(votes)}. Give y as a Series that is "
            "indexed by item id, or pass items= to Votes.from_long."
        )
    if not is_table or len(votes.predicates) == 1:
        if table.shape[1] != len(votes.predicates):
            raise ValueError(
                f"y has {table.shape[1]} columns; expected one for each of the votes' predicates, "
                f"{preview(votes.predicates)}."
            )
        table.columns = votes.predicates
    table.index = pd.Index(votes.items, name="item", tupleize_cols=False)
    return table, replace(votes, items_given=np.True_)


def _on_items(votes: Votes, items: Array) -> Votes:
    """Give the votes a row for each of the labels' items."""
    votes = votes[votes.labelled]
    rows = lookup(votes.items, items)
    if len(unknown := votes.items[rows == MISSING]):
        raise ValueError(
            f"There are votes on the items {preview(unknown)}, but y's index has "
            f"{preview(items)}. Index y by item id, with a missing label where there is none."
        )
    return combine([votes], rows, items)


def _encoded(column: pd.Series, votes: Votes, settings: WorkerModel) -> tuple[Array, Votes]:
    """Return the labels' codes, and the votes with the classes of both."""
    found = encode(column, "label")[1]
    if not len(found):
        raise ValueError(f"There are no labels to check in {column.name!r}; all are missing.")
    if (found.dtype.kind == "f" and not votes.n_votes) or len(found) > MAX_CLASSES:
        raise ValueError(
            f"y must hold class labels, of at most {MAX_CLASSES} classes; got {preview(found)}."
        )
    is_new = lookup(found, votes.classes) == MISSING
    if votes.n_votes and is_new.all():
        raise ValueError(
            f"The labels are {preview(found)}, but the votes are {preview(votes.classes)}; "
            "spell them alike."
        )
    if not votes.classes_given:
        classes = encode([*votes.classes.tolist(), *found.tolist()], "label")[1]
        votes = with_classes(votes, classes)
    if len(votes.classes) < 2:
        raise ValueError(
            f"Need at least two classes, but got one class: {preview(found)}. "
            "Labels that are all alike cannot be checked; include items of another class."
        )
    if settings.kind == "ordinal":
        votes = as_grades(votes)
    return encode(column, "label", votes.classes)[0], votes


def _come_from(votes: Votes, labels: Array, settings: WorkerModel) -> bool:
    """Say whether the labels were made from the votes."""
    in_both = (labels != MISSING) & (np.diff(votes.indptr) > 0)
    if not in_both.any():
        return False
    # A model that allows for shared errors could not explain a good opinion's agreement either.
    independent = clone(settings).set_params(shared_error=0)
    proba = VoteAggregator(independent).fit(votes).predict_proba(votes[in_both])
    return _are_copies(labels[in_both], votes[in_both], np.asarray(proba))


def _with_labels(votes: Votes, labels: Array) -> Votes:
    """Add labels as votes. Alone they stand for whoever made them, and not for one person."""
    rows = np.flatnonzero(labels != MISSING)
    worker = EXISTING if votes.n_votes else None
    table = pd.DataFrame({"item": rows, "worker": worker, "label": votes.classes[labels[rows]]})
    added = Votes.from_long(
        table, items=np.arange(len(votes)), predicates=votes.predicates, classes=votes.classes
    )
    return votes.add(replace(added, items=votes.items))


def _posterior(
    votes: Votes,
    pool: Pool | None,
    estimator: Any,
    settings: WorkerModel,
    rng: np.random.RandomState,
) -> Array:
    """Return the probability of each class, from the votes and any held-out scores."""
    if pool is None:
        return np.asarray(VoteAggregator(settings).fit(votes).predict_proba(votes))
    machine = make_machine(estimator, len(votes.classes), rng)
    model = build_model(settings, label_shares(votes), machine)
    scores = model.fit(votes, pool)
    if not scores.any():
        warnings.warn("The estimator learned nothing, so X has no effect.", stacklevel=3)
    return model.posterior(votes, scores).proba


def _are_copies(labels: Array, votes: Votes, proba: Array) -> bool:
    """Say whether copying explains the labels better than somebody's own opinion does.

    A copy is made in way `s`, and an opinion depends on the true class `z`, whose posterior is
    `proba`. The share `e` of opinions is either 1, or that of copies that were `EDITED` later::

        P(label | votes) = (1 - e) sum_s share[s] P_s(label | votes) + e sum_z proba[z] C[z, label]
    """
    ways = _ways_to_copy(labels, votes, proba)
    return _log_likelihood(labels, proba, ways, EDITED) > _log_likelihood(labels, proba, ways, 1.0)


def _ways_to_copy(labels: Array, votes: Votes, proba: Array) -> Array:
    """Return each label's probability under each way to copy, with a column per way."""
    rows, counts = np.arange(len(labels)), votes.counts()[:, 0]
    majority = normalize(1.0 * (counts == last_max(counts)))[rows, labels]
    consensus = proba.argmax(axis=1) == labels
    any_vote = normalize(counts)[rows, labels]
    ways = [majority, consensus, any_vote]

    agrees = (votes.label_codes == labels[votes.rows]) & (votes.worker_codes != MISSING)
    if agrees.any():
        closest = np.bincount(votes.worker_codes[agrees]).argmax()
        ways.append(np.isin(rows, votes.rows[agrees & (votes.worker_codes == closest)]))
    return np.column_stack(ways)


def _log_likelihood(labels: Array, proba: Array, ways: Array, of_opinions: float) -> float:
    """Maximise the likelihood over the shares and the confusion matrix, by EM."""
    n_classes = proba.shape[1]
    typical = np.where(np.eye(n_classes), PRIOR_ACCURACY, (1 - PRIOR_ACCURACY) / (n_classes - 1))
    share, confusion = normalize(np.ones(ways.shape[1])), typical
    for _ in range(N_STEPS):
        as_copy = (1 - of_opinions) * share * ways
        as_opinion = of_opinions * proba * confusion.T[labels]
        marginal = last_sum(as_copy) + last_sum(as_opinion)
        share = normalize((as_copy / marginal).sum(axis=0) + 1)
        counts = np.zeros((n_classes, n_classes))
        np.add.at(counts.T, labels, as_opinion / marginal)
        confusion = normalize(counts + PRIOR_LABELS * typical)
    return float(np.log(marginal).sum())
