"""Wherever the order of the classes matters, it is known or the labels are refused."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from skcrowd import (
    ActiveCrowdClassifier,
    CrowdClassifier,
    CrowdLogisticRegression,
    VoteAggregator,
    Votes,
)
from skcrowd.metrics import krippendorff_alpha
from skcrowd.modal import ActiveLearner

GRADES = ["low", "mid", "high"]
RNG = np.random.RandomState(0)
TRUTH = np.arange(60) % 3
X = TRUTH[:, None] + RNG.normal(scale=0.3, size=(60, 1))
CODES = (TRUTH[:, None] + RNG.choice([-1, 0, 1], (60, 3), p=[0.15, 0.7, 0.15])).clip(0, 2)
ORDERED = pd.CategoricalDtype(GRADES, ordered=True)


def graded(names, **options):
    return Votes.from_wide(np.array(names, dtype=object)[CODES], **options)


def any_classifier(y):
    return CrowdClassifier(LogisticRegression(), worker_model="ordinal").fit(X, y)


def linear():
    return CrowdLogisticRegression(worker_model="ordinal")


def active():
    return ActiveCrowdClassifier(worker_model="ordinal", max_rounds=2, random_state=0)


USES = {
    "aggregator": lambda votes: VoteAggregator("ordinal").fit(votes).predict_proba(votes),
    "linear": lambda votes: linear().fit(X, votes).predict_proba(X),
    "online": lambda votes: linear().partial_fit(X, votes).predict_proba(X),
    "any": lambda votes: any_classifier(votes).predict_proba(X),
    "active": lambda votes: active().fit(X, votes=votes).label_distributions_,
    "alpha": lambda votes: krippendorff_alpha(votes, "ordinal"),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
class TestOrder:
    @pytest.mark.parametrize("names", [GRADES, [1, 2, "unsure"], ["under 5", "5 to 9", "10 up"]])
    def test_an_unknown_one_is_refused(self, use, names):
        with pytest.raises(ValueError, match=r"Grades need an order.* as classes="):
            use(graded(names))

    def test_a_known_one_gives_the_result_of_numbers(self, use):
        expected = use(graded([0, 1, 2]))
        assert use(graded(GRADES, classes=GRADES)) == pytest.approx(expected)
        assert use(graded(["2 stars", "5 stars", "10 stars"])) == pytest.approx(expected)

    def test_an_ordered_categorical_gives_it(self, use):
        expected = use(graded([0, 1, 2]))
        wide = pd.DataFrame(np.array(GRADES)[CODES]).astype(ORDERED)
        long = graded(GRADES).to_long().astype({"label": ORDERED})
        assert use(Votes.from_wide(wide)) == pytest.approx(expected)
        assert use(Votes.from_long(long)) == pytest.approx(expected)

    def test_two_classes_need_none(self, use):
        assert np.isfinite(use(graded(["low", "high", "high"]))).all()


def test_plain_labels_give_their_order_as_an_ordered_categorical():
    y = pd.Series(np.array(GRADES)[TRUTH])
    assert any_classifier(y.astype(ORDERED)).classes_.tolist() == GRADES
    for model in (linear(), active()):
        assert model.fit(X, y.astype(ORDERED)).classes_.tolist() == GRADES
    for unordered in (y, y.astype("category")):
        with pytest.raises(ValueError, match="ordered pandas Categorical"):
            any_classifier(unordered)
        with pytest.raises(ValueError, match="ordered pandas Categorical"):
            linear().fit(X, unordered)


def test_plain_labels_among_votes_keep_their_order():
    learner = ActiveLearner(linear()).fit(X, graded(GRADES, classes=GRADES))
    learner.teach(X[:2], GRADES[:2])
    assert learner.estimator.classes_.tolist() == GRADES
