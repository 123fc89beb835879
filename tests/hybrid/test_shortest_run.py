import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import fbeta_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skcrowd import ActiveHybridClassifier, HybridShortestRun, Votes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.metrics import pool_fbeta


def tallied(counts):
    """Build votes from an array of (no, yes) counts per item and predicate."""
    counts = np.asarray(counts)
    columns = np.indices(counts.shape).reshape(3, -1).repeat(counts.ravel(), axis=1)
    table = pd.DataFrame(columns.T, columns=["item", "predicate", "label"])
    items, predicates, classes = map(range, counts.shape)
    return Votes.from_long(table, items=items, predicates=predicates, classes=classes)


def crowd_only(counts, **params):
    X, votes = np.zeros((len(counts), 1)), tallied(counts)
    return HybridShortestRun(None, **params).fit(X, votes), X, votes


def test_posterior_by_hand():
    hybrid, X, votes = crowd_only(
        [[(1, 2), (0, 1)], [(0, 0), (0, 0)]], accuracy=[0.8, 0.9], selectivity=[0.3, 0.5]
    )
    first = 0.3 * 0.8**2 * 0.2 / (0.3 * 0.8**2 * 0.2 + 0.7 * 0.2**2 * 0.8)
    assert_allclose(hybrid.predict_proba(X, votes=votes)[:, 1], [first * 0.9, 0.15], rtol=1e-6)


@pytest.mark.parametrize(
    ("run_probability", "scores"),
    [
        # A "no" has chance 0.2 * 0.1 + 0.8 * 0.9. Two exclude a fresh item, three after a "yes".
        ("prior", [2 / 0.74**2, 3 / 0.74**3]),
        # After a "yes" the predicate holds with probability 9/13.
        ("posterior", [2 / (0.2 * 0.1**2 + 0.8 * 0.9**2), 3 / (9 / 13 * 0.1**3 + 4 / 13 * 0.9**3)]),
    ],
)
def test_run_scores_by_hand(run_probability, scores):
    hybrid, X, votes = crowd_only(
        [[(0, 0), (0, 0)], [(0, 0), (0, 1)]],
        accuracy=0.9,
        selectivity=[0.9, 0.2],
        run_probability=run_probability,
    )
    ranked = hybrid.rank_pairs(X, votes)
    assert ranked[["item", "predicate"]].to_numpy().tolist() == [[0, 1], [1, 1]]
    assert_allclose(ranked["score"], scores, rtol=1e-6)


def test_decided_and_given_up_items_are_not_asked_about():
    out, included, twenty_votes, long_shot, still_open = (5, 0), (0, 5), (10, 10), (0, 2), (9, 9)
    counts = [[pair] for pair in (out, included, twenty_votes, long_shot, still_open)]
    hybrid, X, votes = crowd_only(counts, accuracy=0.9, selectivity=0.5)
    assert hybrid.rank_pairs(X, votes)["item"].tolist() == [4]


def test_thousands_of_votes_do_not_underflow():
    hybrid, X, votes = crowd_only([[(2000, 2001)], [(3000, 0)]], accuracy=0.9, selectivity=0.5)
    assert_allclose(hybrid.predict_proba(X, votes=votes)[:, 1], [0.9, 0], atol=1e-6)


@pytest.mark.parametrize("n_predicates", [1, 20])
def test_one_to_twenty_predicates(n_predicates):
    counts = [[(0, 0)] * (n_predicates - 1) + [(1, 1)]]
    selectivity = [0.9] * (n_predicates - 1) + [0.5]
    hybrid, X, votes = crowd_only(counts, accuracy=0.9, selectivity=selectivity)
    expected = 0.9 ** (n_predicates - 1) * 0.5
    assert_allclose(hybrid.predict_proba(X, votes=votes)[0, 1], expected, rtol=1e-6)
    assert hybrid.rank_pairs(X, votes)["predicate"].tolist() == [n_predicates - 1]


def test_twenty_one_predicates_are_refused():
    with pytest.raises(ValueError, match="1 to 20 predicates, got 21"):
        crowd_only([[(0, 1)] * 21])


def test_accuracy_and_selectivity_are_learned_without_gold():
    X, truth = make_screening(2000, selectivity=[0.2, 0.6], random_state=0)
    votes = SimulatedCrowd([0.9, 0.75]).sample(truth, n_votes=5, random_state=0)
    hybrid = HybridShortestRun(None).fit(X, votes)
    accuracy = [model.crowd_confusion_.diagonal() for model in hybrid.worker_models_.values()]
    assert_allclose(accuracy, [[0.9, 0.9], [0.75, 0.75]], atol=0.03)
    assert_allclose(hybrid.predict_proba(X)[:, 1], 0.2 * 0.6, atol=0.02)


@pytest.fixture(scope="module")
def problem():
    X, truth = make_screening(800, n_features=5, signal=3, random_state=0)
    return X[:400], SimulatedCrowd(0.85).sample(truth[:400], random_state=0), X[400:], truth[400:]


@pytest.mark.parametrize(
    "estimator",
    [
        "auto",
        LinearSVC(),
        KNeighborsClassifier(15),
        make_pipeline(StandardScaler(), LogisticRegression()),
        [GaussianNB(), LinearSVC()],
        {1: "auto", 0: GaussianNB()},
    ],
    ids=str,
)
def test_any_classifier_gives_calibrated_probabilities(problem, estimator):
    X, votes, X_new, truth = problem
    proba = HybridShortestRun(estimator, random_state=0).fit(X, votes).predict_proba(X_new)[:, 1]
    assert roc_auc_score(truth.all(axis=1), proba) > 0.95
    assert proba.mean() == pytest.approx(truth.all(axis=1).mean(), abs=0.03)


def test_a_machine_cannot_repeat_an_items_own_votes_back():
    X, truth = make_screening(300, n_predicates=1, n_features=600, signal=0, random_state=0)
    votes = SimulatedCrowd(0.95).sample(truth[:, 0], random_state=0)
    proba = HybridShortestRun(LinearSVC(), random_state=0).fit(X, votes).predict_proba(X)
    assert roc_auc_score(truth[:, 0], proba[:, 1]) < 0.65


def test_partial_fit_in_pieces_equals_fit(problem):
    X, votes, X_new, _ = problem
    pieces = HybridShortestRun()
    for rows in np.array_split(np.arange(len(X)), 3):
        pieces.partial_fit(X[rows], votes[rows])
    whole = HybridShortestRun().fit(X, votes)
    assert_allclose(pieces.predict_proba(X_new), whole.predict_proba(X_new))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"run_probability": "both"}, "'prior' or 'posterior'"),
        ({"estimator": LinearRegression()}, "must be a classifier"),
        ({"accuracy": 0.4}, "above chance"),
        ({"selectivity": [0.5]}, "1 entries for 2 predicates"),
    ],
)
def test_bad_parameters(problem, params, message):
    with pytest.raises(ValueError, match=message):
        HybridShortestRun(**params).fit(*problem[:2])


@pytest.mark.parametrize("estimator", ["auto", None])
def test_items_that_the_budget_left_open_are_decided_for_the_goal(estimator):
    X, truth = make_screening(1000, n_features=10, random_state=0)
    model = ActiveHybridClassifier(HybridShortestRun(estimator), budget_per_item=1, max_rounds=8)
    proba = model.set_params(random_state=0).fit(X, truth).label_distributions_[:, 1]
    for beta in (1, 3):
        scores = [fbeta_score(truth.all(axis=1), proba > c, beta=beta) for c in np.arange(30) / 50]
        assert pool_fbeta(model.set_params(beta=beta), X, truth) > max(scores) - 0.05
