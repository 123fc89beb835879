"""A voter who goes by something other than the truth, beside some trusted labels."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    CrowdClassifier,
    CrowdLogisticRegression,
    VoteAggregator,
    Votes,
)
from skcrowd.workers import Worker

N_ITEMS, N_TRUSTED = 1000, 100
RUN = {"workers": {"expert": Worker(accuracy=1.0)}, "budget_per_item": N_TRUSTED / N_ITEMS}


def items(seed, n_classes=2):
    """Only the first features tell the class."""
    rng = np.random.default_rng(seed)
    y, X = rng.integers(n_classes, size=N_ITEMS), rng.normal(size=(N_ITEMS, 10))
    X[np.arange(N_ITEMS), y] += 2.5
    return X, y


def scored(logits, **options):
    table = pd.DataFrame({"item": range(N_ITEMS), "worker": "llm", "p": expit(logits)})
    return Votes.from_long(table, score="p", **options)


def accuracy_on_new_items(model, n_classes=2):
    X, y = items(100, n_classes)
    return np.mean(model.predict(X) == y)


def finished(run, X, y, votes):
    run = clone(run).fit(X, votes=votes)
    while len(asked := run.ask(25)):
        run.tell(asked.assign(label=y[asked["item"]]))
    return run


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "model",
    [
        CrowdLogisticRegression(),
        CrowdClassifier(LogisticRegression()),
        CrowdClassifier(RandomForestClassifier(20), random_state=0),
    ],
)
def test_a_classifier_is_as_good_as_from_the_gold_labels_alone(model, seed):
    X, y = items(seed)
    votes = scored(2 * (X[:, -1] - X[:, -2]), gold=dict(enumerate(y[:N_TRUSTED])))
    alone = LogisticRegression().fit(X[:N_TRUSTED], y[:N_TRUSTED])
    assert accuracy_on_new_items(clone(model).fit(X, votes)) > accuracy_on_new_items(alone) - 0.03


def test_a_screening_follows_its_expert():
    X, y = items(0)
    run = ActiveHybridClassifier(beta=1, random_state=0, **RUN)
    run = finished(run, X, y, scored(2 * (X[:, -1] - X[:, -2])))
    assert np.mean(run.transduction_ == y) > 0.93
    assert accuracy_on_new_items(run) > 0.92


def test_a_labelling_among_three_classes_follows_its_expert():
    X, y = items(0, n_classes=3)
    table = pd.DataFrame({"item": range(N_ITEMS), "worker": "llm", "label": X[:, -3:].argmax(1)})
    votes = Votes.from_long(table, groups={"llm": "models"})
    run = finished(ActiveCrowdClassifier(random_state=0, **RUN), X, y, votes)
    assert np.mean(run.transduction_ == y) > 0.9
    assert accuracy_on_new_items(run, n_classes=3) > 0.88


def test_good_votes_still_teach_when_all_gold_labels_are_of_one_class():
    X, y = items(0)
    noise = np.random.default_rng(1).normal(size=N_ITEMS)
    votes = scored(2 * y - 1 + noise, gold=dict.fromkeys(np.flatnonzero(y)[:50], 1))
    assert accuracy_on_new_items(CrowdLogisticRegression().fit(X, votes)) > 0.93


@pytest.mark.parametrize("seed", [0, 1])
def test_a_model_that_scores_everything_high_does_not_tilt_the_prior_of_new_items(seed):
    X, y = items(seed)
    noise = np.random.default_rng(seed + 1).normal(size=N_ITEMS)
    votes = scored(3.3 + 0.2 * X[:, 1] + 0.6 * noise, classes=[0, 1])
    run = finished(ActiveCrowdClassifier(random_state=0, price=0, **RUN), X, y, votes)
    assert run.predict_proba(items(100)[0])[:, 1].mean() == pytest.approx(0.5, abs=0.07)
    assert accuracy_on_new_items(run) > 0.92


def misled(n_items=3000):
    """Return features, the truth, and a voter who goes by the wrong feature, with some gold."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(n_items, 2))
    truth, said = (features > 0).T.astype(int)
    gold = dict(zip(range(0, n_items, 10), truth[::10], strict=True))
    return features, truth, Votes.from_wide(np.c_[said], gold=gold)


def test_gold_labels_save_a_stream():
    features, truth, votes = misled()
    model = CrowdLogisticRegression()
    for rows in np.split(np.arange(3000), 10):
        model.partial_fit(features[rows], votes[rows])
    assert np.mean(model.predict(features) == truth) > 0.9


def test_with_gold_labels_the_report_is_of_agreement_with_the_truth():
    """All voters are misled on the same items, so their consensus flatters them."""
    held = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        truth = rng.integers(2, size=1000)
        said = (truth ^ (rng.random(1000) < 0.2))[:, None] ^ (rng.random((1000, 5)) < 0.1)
        votes = Votes.from_wide(said, gold=dict(enumerate(truth[:150])))
        report, true = VoteAggregator().fit(votes).worker_report(0.9), np.mean(truth == said.T, 1)
        held.append((report["accuracy_lower"] <= true) & (true <= report["accuracy_upper"]))
        assert (report["accuracy_upper"] - report["accuracy_lower"] < 0.2).all()
    assert np.mean(held) >= 0.8
