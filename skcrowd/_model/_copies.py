"""Tell whether existing labels were made from the votes, or are somebody's own opinion.

A copy is made in way `s` with probability ``share[s]``. An opinion depends on the true class `z`.
With a share `e` of opinions,

``P(label | votes) = (1 - e) sum_s share[s] P_s(label | votes) + e sum_z P(z | votes) C[z, label]``

Labels have one source, so `e` is either 1 or the small share of copies that were edited later.
"""

import numpy as np

from skcrowd._utils import Array, last_max, last_sum, normalize
from skcrowd.votes import MISSING, Votes

EDITED = 0.03
# The prior of `C` is this many labels of each class, with this accuracy.
PRIOR_LABELS, PRIOR_ACCURACY = 5.0, 0.8
N_STEPS = 50


def are_copies(labels: Array, votes: Votes, proba: Array) -> bool:
    """Say whether copying explains the labels best. `proba` is ``P(z | votes)``."""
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
