"""Shares, scores, mean grades and outcomes, corrected for voters' errors by some gold labels."""

import warnings
from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, check_confidence, preview
from skcrowd.metrics._formulas import Figure, gains, is_paired, mean_gain, mean_of, scores, shares
from skcrowd.metrics._inputs import grade_values, groups_of, positive_code, prediction_codes
from skcrowd.metrics._prediction_powered import corrected
from skcrowd.metrics._question import Question, questions
from skcrowd.votes import MISSING, Votes, distinct, encode, in_class_order, in_order_of, lookup
from skcrowd.votes.targets import check_one_predicate, check_votes, with_classes, with_predicates

# An item's correction is learned from the other gold labels, so there must be another.
FEWEST_GOLD = 2
UNPAIRED = (
    "The votes and the baseline have gold labels on different items, so the difference is not "
    "paired, and its interval is wider than it need be. Label both answers to each sampled item."
)


def class_shares(votes: Votes, confidence: float = 0.9, *, by: Any = None) -> pd.DataFrame:
    """Estimate the share of the items that is truly in each class.

    The gold labels among the votes are taken for a simple random sample of the items. With them
    the intervals hold however the voters err, and good voters make them narrower. Without them the
    intervals are the model's, and are wide.

    Parameters
    ----------
    votes : Votes
        A row for each item of the pool, voted or not.
    confidence : float, default=0.9
        How often an interval is to hold the true figure.
    by : array-like, Series, mapping or DataFrame, optional
        Each item's group, or several columns of them. Each group is estimated from its own gold
        labels. A pandas object or a dict is matched by item id.

    Returns
    -------
    DataFrame
        A row per class, within each group and each of several predicates, with its `estimate` and
        the `lower` and `upper` ends of an interval.

    See Also
    --------
    corrected_outcomes : The numbers per item that these are the means of.

    References
    ----------
    A. Angelopoulos, J. Duchi and T. Zrnic, "PPI++: Efficient Prediction-Powered Inference", 2023.

    Examples
    --------
    A voter says spam on 40% of the items, but the gold labels show a quarter of that to be wrong.

    >>> from skcrowd import Votes
    >>> from skcrowd.metrics import class_shares
    >>> said = ["spam"] * 400 + ["ham"] * 600
    >>> gold = {item: "spam" if item < 300 else "ham" for item in range(0, 1000, 5)}
    >>> class_shares(Votes.from_wide({"model": said}, gold=gold)).round(2).loc["spam"].tolist()
    [0.3, 0.27, 0.33]
    """
    return _intervals(_figures(check_votes(votes), by), confidence)


def evaluate(
    votes: Votes,
    y_pred: Any,
    confidence: float = 0.9,
    *,
    pos_label: Any = None,
    baseline: Any = None,
    by: Any = None,
) -> pd.DataFrame:
    """Estimate how well any classifier's predictions agree with the truth behind noisy votes.

    The gold labels among the votes must be a random sample of the items, which the classifier was
    not trained on. Without any, the intervals rest on a model of the voters, and are wide.

    Parameters
    ----------
    votes : Votes
        A row for each item of the pool, voted or not.
    y_pred : array-like of shape (n_items,) or (n_items, n_predicates)
        Labels among ``votes.classes``. A Series, a DataFrame or a dict is matched by item id.
    confidence : float, default=0.9
        How often an interval is to hold the true figure.
    pos_label : label, optional
        The class to find. Of two, by default the one that says yes, such as 1, True or "include";
        or else, with a warning, the second.
    baseline : array-like, optional
        Another classifier's predictions, in any form of `y_pred`. Each figure is then the paired
        difference, that of `y_pred` less that of `baseline`.
    by : array-like, Series, mapping or DataFrame, optional
        Each item's group, or several columns of them. Each group is estimated from its own gold
        labels. A pandas object or a dict is matched by item id.

    Returns
    -------
    DataFrame
        The `estimate`, `lower` and `upper` of the accuracy and, with two classes or a `pos_label`,
        of precision, recall and f1; by group, and by predicate if there are several. A ratio of
        nothing, such as the precision of no positive predictions, is NaN.

    See Also
    --------
    gold_size : How many gold labels a narrower interval needs.

    Examples
    --------
    >>> from skcrowd import Votes
    >>> from skcrowd.metrics import evaluate
    >>> said, y_pred = [1] * 400 + [0] * 600, [1] * 250 + [0] * 750
    >>> gold = {item: int(item < 300) for item in range(0, 1000, 5)}
    >>> votes = Votes.from_wide({"model": said}, gold=gold)
    >>> evaluate(votes, y_pred).round(2).loc["recall"].tolist()
    [0.83, 0.78, 0.89]
    >>> evaluate(votes, y_pred, baseline=said).round(2).loc["accuracy"].tolist()
    [0.05, 0.01, 0.08]
    """
    if y_pred is None:
        raise TypeError("y_pred must hold a label for each item; got None.")
    return _intervals(_figures(check_votes(votes), by, y_pred, baseline, pos_label), confidence)


def mean_grade(
    votes: Votes,
    confidence: float = 0.9,
    *,
    grades: Any = None,
    baseline: Votes | None = None,
    by: Any = None,
) -> pd.DataFrame:
    """Estimate the mean of the items' true grades, from fallible judges' grades.

    The gold labels among the votes must be a random sample of the items. With labels that say yes
    or no, the mean is a pass rate.

    Parameters
    ----------
    votes : Votes
        Its `classes`, or else `grades`, should cover the whole scale.
    confidence : float, default=0.9
        How often an interval is to hold the true figure.
    grades : dict, optional
        The number that each label of the scale stands for. By default the number that it starts
        with, or 1 for yes.
    baseline : Votes, optional
        The grades of another system's answers to the same items. The figure is then the difference
        from its mean. That is paired, and narrower, if the same items have gold labels in both.
    by : array-like, Series, mapping or DataFrame, optional
        Each item's group, or several columns of them. Each group is estimated from its own gold
        labels. A pandas object or a dict is matched by item id.

    Returns
    -------
    DataFrame
        The `estimate`, `lower` and `upper` of the mean: in one row, or by group and predicate.

    See Also
    --------
    class_shares : The whole distribution of the grades.

    Examples
    --------
    A judge gives a 5 to a quarter of the answers that deserve a 4.

    >>> from skcrowd import Votes
    >>> from skcrowd.metrics import mean_grade
    >>> said, truth = [2] * 200 + [4] * 600 + [5] * 200, [2] * 200 + [4] * 800
    >>> gold = {item: truth[item] for item in range(0, 1000, 10)}
    >>> mean_grade(Votes.from_wide({"judge": said}, gold=gold)).round(2).loc["mean"].tolist()
    [3.6, 3.53, 3.66]
    """
    votes = check_votes(votes)
    if grades is not None and not isinstance(grades, Mapping):
        raise TypeError(f"grades must be a dict with each label's number; got {grades!r}.")
    graded = [votes] if baseline is None else [votes, _on_the_items_of(votes, baseline)]
    labels = [label for each in graded for label in each.classes.tolist()]
    _, scale = encode([*labels, *(grades or ())], "label")
    values = grade_values(grades, scale)
    formula = partial(mean_of if baseline is None else mean_gain, grades=values)
    systems = [questions(with_classes(each, scale)) for each in graded]
    if baseline is not None and not all(map(is_paired, *systems)):
        warnings.warn(UNPAIRED, stacklevel=2)
    table = _intervals(_listed(formula, systems, votes, by, "metric"), confidence)
    return table.droplevel(-1) if table.index.nlevels > 1 else table


def corrected_outcomes(
    votes: Votes, values: Any = None, *, by: Any = None
) -> pd.DataFrame | pd.Series:
    """Return an outcome for each item, whose mean over any subset of the items is unbiased.

    It is ``guess + (truth - guess) / p`` on an item with a gold label, and ``guess`` on any other.
    The guess comes from the votes, and `p` is the share of the items that have gold labels. Those
    must be a simple random sample. Use it as the dependent variable of a linear regression, with
    heteroscedasticity-robust standard errors.

    One item's outcome is no probability and no label: it may lie far outside the scale. A subset
    must not be chosen by the gold labels or by these outcomes.

    Parameters
    ----------
    votes : Votes
        On one predicate, with a row for each item of the pool.
    values : mapping or array-like of shape (n_classes,) or (n_items, n_classes), optional
        What the outcome is if an item is truly of each class, such as ``{"spam": 1, "ham": 0}`` or
        grades. Columns follow ``votes.classes``, unless they are named for the classes. By default
        there is an outcome for each class, which is 1 on its items and 0 on the others.
    by : array-like, Series, mapping or DataFrame, optional
        Each item's stratum, if the strata were sampled at different rates. Each is corrected by its
        own gold labels.

    Returns
    -------
    Series, or a DataFrame with a column per class if there are no `values`
        Indexed by item.

    See Also
    --------
    class_shares, evaluate, mean_grade : Means of such outcomes, with intervals for small samples.

    References
    ----------
    N. Egami, M. Hinck, B. Stewart and H. Wei, "Using Imperfect Surrogates for Downstream Inference:
    Design-based Supervised Learning for Social Science Applications of Large Language Models",
    NeurIPS, 2023.

    Examples
    --------
    >>> from skcrowd import Votes
    >>> from skcrowd.metrics import corrected_outcomes
    >>> said = ["spam"] * 400 + ["ham"] * 600
    >>> gold = {item: "spam" if item < 300 else "ham" for item in range(0, 1000, 5)}
    >>> is_spam = corrected_outcomes(Votes.from_wide({"model": said}, gold=gold))["spam"]
    >>> print(f"{is_spam.mean():.2f} {is_spam[:300].mean():.2f}")
    0.30 1.00
    """
    votes = check_one_predicate(votes)
    _, strata = groups_of(by, votes)
    for key, rows in strata.items():
        if (n_gold := np.sum(votes.gold_codes[rows] != MISSING)) < FEWEST_GOLD:
            raise ValueError(
                f"A correction needs gold labels on a random sample of at least {FEWEST_GOLD} "
                f"items, and better 50 or more; {preview(key) or 'the pool'} has {n_gold}."
            )
    tables = np.eye(len(votes.classes)) if values is None else [_values(values, votes)]
    question, outcomes = Question.of(votes), np.empty((len(votes), len(tables)))
    for column, table in enumerate(tables):
        low, span = table.min(), np.ptp(table) or 1
        for rows in strata.values():
            scaled = ((table if table.ndim == 1 else table[rows]) - low) / span
            outcomes[rows, column] = low + span * corrected(*question[rows].outcome(scaled))[0]
    index = pd.Index(votes.items, name="item", tupleize_cols=False)
    if values is None:
        return pd.DataFrame(outcomes, index, pd.Index(votes.classes, name="class"))
    return pd.Series(outcomes[:, 0], index, name="outcome")


def gold_size(
    votes: Votes,
    width: float,
    confidence: float = 0.9,
    *,
    y_pred: Any = None,
    pos_label: Any = None,
    baseline: Any = None,
    by: Any = None,
) -> pd.Series:
    """Say about how many random gold labels in all would narrow each interval to a width.

    Gold labels in hand show how much the votes help. With none, the plan is for votes that do not
    help at all, so label 50 to 100 items and ask again.

    Parameters
    ----------
    votes : Votes
        A row for each item of the pool, with the gold labels in hand.
    width : float
        From the lower end to the upper: 0.04 for about two points either way.
    confidence : float, default=0.9
        How often an interval is to hold the true figure.
    y_pred, baseline : array-like of labels, optional
        Plan for the scores of `y_pred`, or its gains over `baseline`, and not for class shares.
    pos_label : label, optional
        The class that precision, recall and F1 are about.
    by : array-like, Series, mapping or DataFrame, optional
        Plan for each of these groups. The number is still that of a sample of the whole pool.

    Returns
    -------
    Series
        A number for each row of the table of :func:`class_shares`, or of :func:`evaluate`.

    Examples
    --------
    >>> from skcrowd import Votes
    >>> from skcrowd.metrics import gold_size
    >>> said = [1] * 400 + [0] * 600
    >>> gold = {item: int(item < 300) for item in range(0, 1000, 10)}
    >>> gold_size(Votes.from_wide({"model": said}, gold=gold), width=0.04).tolist()
    [379, 379]
    """
    check_confidence(confidence)
    if not 0 < width <= 1:
        raise ValueError(f"width must be above 0 and at most 1, such as 0.05; got {width}.")
    votes = check_votes(votes)

    def is_enough(figure: Figure, n_gold: int) -> bool:
        _, lower, upper = figure.interval(confidence, gold_share=n_gold / len(votes))
        return not upper - lower > width

    sizes = range(1, len(votes))
    figures = _figures(votes, by, y_pred, baseline, pos_label)
    needed = figures.map(lambda each: 1 + bisect_left(sizes, True, key=partial(is_enough, each)))
    return needed.rename("n_gold")


def _figures(
    votes: Votes, by: Any, y_pred: Any = None, baseline: Any = None, pos_label: Any = None
) -> pd.Series:
    """List the shares of the classes, or else the scores of predictions, or their gains."""
    if y_pred is None:
        if baseline is not None:
            raise TypeError("Got a baseline, but no y_pred to compare with it.")
        formula = partial(shares, classes=votes.classes)
        return _listed(formula, [questions(votes)], votes, by, "class")
    codes = [prediction_codes(y_pred, votes, "y_pred")]
    if baseline is not None:
        codes.append(prediction_codes(baseline, votes, "baseline"))
    positive = positive_code(votes.classes, pos_label)
    formula = partial(scores if baseline is None else gains, positive=positive)
    return _listed(formula, [questions(votes, codes)], votes, by, "metric")


def _listed(
    formula: Callable[..., Any], systems: list[list[Question]], votes: Votes, by: Any, level: str
) -> pd.Series:
    """Apply a formula, which takes a question from each system, to every predicate and group."""
    levels, groups = groups_of(by, votes)
    figures: dict[tuple[Any, ...], Figure] = {}
    for predicate, *compared in zip(votes.predicates.tolist(), *systems, strict=True):
        for group, rows in groups.items():
            named = formula(*(question[rows] for question in compared))
            figures |= {(predicate, *group, name): figure for name, figure in named.items()}
    index = pd.MultiIndex.from_tuples(figures, names=["predicate", *levels, level])
    index = index.droplevel(0) if len(votes.predicates) == 1 else index
    return pd.Series(list(figures.values()), index)


def _intervals(figures: pd.Series, confidence: float) -> pd.DataFrame:
    check_confidence(confidence)
    rows = [figure.interval(confidence) for figure in figures]
    return pd.DataFrame(rows, index=figures.index, columns=["estimate", "lower", "upper"])


def _on_the_items_of(votes: Votes, baseline: Votes) -> Votes:
    """Put the baseline's predicates and items in the order of the votes."""
    baseline = check_votes(baseline)
    if len(baseline.predicates) > 1 or len(votes.predicates) > 1:
        baseline = with_predicates(baseline, votes.predicates)
    if np.array_equal(baseline.items, votes.items):
        return baseline
    if unpaired := pd.Index(votes.items).symmetric_difference(baseline.items, sort=False).tolist():
        raise ValueError(
            f"Item {preview(unpaired)} is not in both the votes and the baseline. Give the two "
            "systems' answers to one prompt the same id, and build both with the same items=."
        )
    return baseline[lookup(votes.items, distinct(baseline.items, "item"))]


def _values(values: Any, votes: Votes) -> Array:
    """Return the outcome under each class, for all items or in a row for each."""
    if np.ndim(values) < 2:
        return grade_values(values, votes.classes)
    table = np.asarray(in_class_order(in_order_of(votes, values, "values"), votes.classes), float)
    if table.shape != (len(votes), len(votes.classes)) or not np.isfinite(table).all():
        raise ValueError(
            f"values needs a number for each of {len(votes)} items and {len(votes.classes)} "
            f"classes; got the shape {table.shape}, or missing values."
        )
    return table
