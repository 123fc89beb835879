"""What modAL's query strategies need of a learner and of its rows. modAL is not imported."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from skcrowd._utils import Matrix

# What strategies need beyond one classifier's probabilities, by module or by function.
NEEDS = {
    "modAL.acquisition": "a regressor",
    "modAL.disagreement.max_disagreement_sampling": "a Committee",
    "modAL.disagreement.max_std_sampling": "a regressor",
    "modAL.disagreement.vote_entropy_sampling": "a Committee",
    "modAL.dropout": "a PyTorch network",
    "modAL.expected_error": "plain labels, to refit on for every item of the pool",
    "modAL.multilabel": "a classifier that gives each item several labels",
}


def check_strategy(strategy: Any) -> None:
    """Refuse those of modAL's strategies that are made for another kind of learner."""
    module, name = _origin(strategy)
    if need := NEEDS.get(module) or NEEDS.get(f"{module}.{name}"):
        raise ValueError(
            f"query_strategy cannot be modAL's {name}, which needs {need}. It would get one "
            "classifier that learns from votes: use a strategy from modAL.uncertainty or "
            "modAL.batch."
        )


def is_ranked_batch(strategy: Any) -> bool:
    """Return whether this is the strategy of modAL that measures distances between rows."""
    return _origin(strategy)[0] == "modAL.batch"


def as_points(X: Any) -> Matrix:
    """Return rows as an array or a CSR matrix, the only kinds that a ranked batch can stack."""
    try:
        X = check_array(X, accept_sparse="csr", dtype=[float, np.float32], ensure_all_finite=False)
    except ValueError as error:
        raise ValueError(
            "This query_strategy measures distances between rows, but X is not a table of "
            "numbers. Vectorise X before fit, or use uncertainty_sampling."
        ) from error
    return sp.csr_matrix(X) if sp.issparse(X) else X


def _origin(strategy: Any) -> tuple[str, str]:
    """Return the module and the name of a function, even one whose options were set."""
    function = strategy.func if isinstance(strategy, partial) else strategy
    return getattr(function, "__module__", ""), getattr(function, "__name__", "")
