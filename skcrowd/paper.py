"""The settings of Krivosheev, Casati and Bozzon, "Active Hybrid Classification"."""

from typing import Any

from sklearn.svm import LinearSVC

from skcrowd.active import ActiveHybridClassifier
from skcrowd.hybrid import HybridShortestRun
from skcrowd.policies import FixedSwitch

__all__ = ["paper_classifier"]


def paper_classifier(
    switch_point: float = 0.2, *, accuracy: Any = None, selectivity: Any = None, **params: Any
) -> ActiveHybridClassifier:
    """Return a classifier that is set up as in the paper, to study it or to compare with it.

    That is Shortest Run over a linear SVM, with one accuracy for all voters on a predicate. It
    first learns by uncertainty sampling, at three votes per pair, and may spend six votes per item
    in all. The defaults of :class:`~skcrowd.ActiveHybridClassifier` need far fewer.

    Parameters
    ----------
    switch_point : float, default=0.2
        The share of the budget to spend on learning. As in the paper's figures, 0 is the crowd
        alone, with no machine.
    accuracy, selectivity : float, or a list or dict of floats, optional
        How often voters are right, and how often each predicate holds. They are learned unless
        stated. The published runs were given the true ones.
    **params
        Set on the result, such as ``crowd``, ``query_strategy`` or ``hybrid__estimator__C``.

    Returns
    -------
    ActiveHybridClassifier

    See Also
    --------
    skcrowd.HybridShortestRun : The ranking that it uses.

    References
    ----------
    E. Krivosheev, F. Casati and A. Bozzon, "Active Hybrid Classification".

    Examples
    --------
    >>> from skcrowd.paper import paper_classifier
    >>> model = paper_classifier(0.3, accuracy=0.94, query_strategy="random")
    >>> model.policy, model.hybrid.estimator, model.learning_votes
    (FixedSwitch(switch_point=0.3), LinearSVC(class_weight='balanced'), 3)
    """
    has_machine = switch_point != 0
    hybrid = HybridShortestRun(
        LinearSVC(class_weight="balanced") if has_machine else None,
        worker_model="majority",
        accuracy=accuracy,
        selectivity=selectivity,
    )
    model = ActiveHybridClassifier(
        hybrid,
        FixedSwitch(switch_point),
        query_strategy="uncertainty" if has_machine else None,
        budget_per_item=6,
        opening_votes=1 if has_machine else 3,  # 1 opens only if no examples are known
        learning_votes=3,
    )
    return model.set_params(**params)
