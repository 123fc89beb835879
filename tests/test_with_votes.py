"""One recipe carries votes through every tool that needs plain labels, and errors name it."""

import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, mean_squared_error, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    StratifiedKFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_validate,
    train_test_split,
)
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skcrowd import (
    ActiveHybridClassifier,
    CrowdClassifier,
    CrowdLogisticRegression,
    HybridValueOfInformation,
    VoteAggregator,
    Votes,
)
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.model_selection import WithVotes

N = 400
FEATURES, TRUTH = make_screening(2 * N, n_predicates=1, n_features=3, signal=3, random_state=0)
Y, Y_NEW = np.split(TRUTH[:, 0], 2)
ALL = pd.DataFrame(
    {
        "row": np.arange(2 * N),
        "size": FEATURES[:, 0],
        "text": [f"a{round(a)} b{round(b)}".replace("-", "_") for a, b in FEATURES[:, 1:]],
    },
    index=[f"doc{i}" for i in range(2 * N)],
)
X, X_NEW = ALL[:N], ALL[N:]
TABLE = SimulatedCrowd(0.85, n_workers=6).sample(Y, random_state=0).to_long()
VOTES = Votes.from_long(TABLE.assign(item=X.index[TABLE["item"]]))  # sorted: doc0, doc1, doc10
IN_ORDER = Votes.from_long(VOTES.to_long(), items=X.index)
LABELS = VoteAggregator().fit(IN_ORDER).predict(IN_ORDER)
NUMBERS = pd.DataFrame(FEATURES[:N], index=X.index)


class Witness(CrowdLogisticRegression):
    """Reads the row number in the first column, and checks that it has those rows' votes."""

    sizes: ClassVar[list] = []

    def fit(self, X, y=None, sample_weight=None, *, votes=None):
        rows = X[:, 0].astype(int)
        assert y is None
        pd.testing.assert_frame_equal(votes.to_long(), IN_ORDER[rows].to_long())
        self.sizes.append(len(rows))
        return super().fit(X[:, 1:], votes=votes)

    def predict_proba(self, X, votes=None):
        return super().predict_proba(X[:, 1:], votes)


def pipeline(sampler=RandomUnderSampler):
    columns = make_column_transformer(
        (FunctionTransformer(np.asarray), ["row"]),
        (StandardScaler(), ["size"]),
        (TfidfVectorizer(), "text"),
        sparse_threshold=0,
    )
    return make_pipeline(columns, sampler(random_state=0), Witness())


@pytest.mark.parametrize(
    ("Search", "options", "n_candidates", "routing"),
    [
        (GridSearchCV, {}, 2, False),
        (RandomizedSearchCV, {"n_iter": 1, "random_state": 0}, 1, True),
        (HalvingGridSearchCV, {"factor": 2, "random_state": 0}, 3, True),
    ],
)
def test_the_whole_recipe(Search, options, n_candidates, routing):
    calibrated = CalibratedClassifierCV(WithVotes(pipeline(), VOTES), cv=2)
    tuned = TunedThresholdClassifierCV(
        calibrated, scoring="f1", thresholds=10, cv=0.7, random_state=0
    )
    grid = {"estimator__estimator__estimator__witness__C": [0.3, 1]}
    search = Search(tuned, grid, scoring="f1", cv=2, error_score="raise", **options)
    Witness.sizes.clear()
    with config_context(enable_metadata_routing=routing):
        search.fit(X, LABELS)
    assert len(Witness.sizes) == 4 * (2 * n_candidates + 1)
    assert max(Witness.sizes) < 0.4 * N  # half of the rows, and then undersampled
    assert f1_score(Y_NEW, search.predict(X_NEW)) > 0.8
    # The sampler alone would overstate the rare class by about 0.08.
    assert search.predict_proba(X_NEW)[:, 1].mean() == pytest.approx(LABELS.mean(), abs=0.04)


def test_it_equals_a_fit_to_the_votes_whatever_the_labels():
    expected = CrowdLogisticRegression().fit(NUMBERS, IN_ORDER)
    model = WithVotes(CrowdLogisticRegression(), VOTES).fit(NUMBERS, 1 - LABELS)
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.predict_proba(NUMBERS), expected.predict_proba(NUMBERS))
    assert_allclose(model.decision_function(NUMBERS), expected.decision_function(NUMBERS), 1e-6)


def test_an_id_column_serves_a_frame_without_an_index():
    frame = pl.DataFrame({"id": X.index.tolist(), **X.to_dict("list")})
    by_column = WithVotes(pipeline(RandomOverSampler), VOTES, item="id")
    by_index = WithVotes(pipeline(RandomOverSampler), VOTES)
    found = cross_val_predict(by_column, frame, LABELS, cv=2, method="predict_proba")
    assert_allclose(found, cross_val_predict(by_index, X, LABELS, cv=2, method="predict_proba"))
    assert_array_equal(*map(by_column.fit(frame, LABELS).predict, [frame, frame.drop("id")]))


@pytest.mark.parametrize(
    "last", [CrowdClassifier(LogisticRegression()), HybridValueOfInformation()]
)
def test_steps_after_a_sampler_learn_from_its_labels(last):
    steps = make_pipeline(RandomUnderSampler(random_state=0), SelectKBest(k=2), "passthrough", last)
    model = WithVotes(steps, VOTES).fit(NUMBERS, LABELS)
    assert roc_auc_score(Y, model.predict_proba(NUMBERS)[:, 1]) > 0.9


def test_classes_are_sorted_for_scikit_learn():
    words = np.array(["no", "yes"])
    table = VOTES.to_long().assign(label=lambda t: words[t["label"]])
    model = WithVotes(CrowdLogisticRegression(), Votes.from_long(table, classes=["yes", "no"]))
    assert (
        CalibratedClassifierCV(model, cv=2).fit(NUMBERS, words[LABELS]).score(NUMBERS, words[Y])
        > 0.9
    )
    assert roc_auc_score(Y, model.fit(NUMBERS, words[LABELS]).predict_proba(NUMBERS)[:, 1]) > 0.9


def test_labels_may_be_spelled_otherwise_than_the_last_step_does():
    words = np.array(["no", "yes"])
    votes = Votes.from_long(VOTES.to_long().assign(label=lambda t: words[t["label"]]))
    hybrid = WithVotes(HybridValueOfInformation(), votes)
    ensemble = VotingClassifier([("only", WithVotes(CrowdLogisticRegression(), votes))])
    for model in (hybrid, ensemble):
        assert model.fit(NUMBERS, words[LABELS]).score(NUMBERS, words[Y]) > 0.9


def test_a_sampler_takes_a_polars_frame_that_imbalanced_learn_would_not():
    frame = pl.DataFrame({"id": X.index.tolist(), **NUMBERS.rename(columns=str).to_dict("list")})
    steps = make_pipeline(RandomUnderSampler(random_state=0), CrowdLogisticRegression())
    assert WithVotes(steps, VOTES, item="id").fit(frame, LABELS).score(frame, Y) > 0.9


TWO = Votes.from_long(pd.concat([VOTES.to_long().assign(predicate=name) for name in "pq"]))


@pytest.mark.parametrize(
    ("changes", "features", "y", "message"),
    [
        ({}, FEATURES[:N], LABELS, "needs the item ids"),
        ({"item": "id"}, NUMBERS, LABELS, "needs the item ids"),
        ({}, NUMBERS.reset_index(drop=True), LABELS, "numbers without a name"),
        ({}, NUMBERS.rename(str.upper), LABELS, "X has the item 'DOC0'"),
        ({}, NUMBERS, IN_ORDER, "y must be plain labels"),
        ({}, NUMBERS, LABELS + 1, "Unknown label in y 2"),
        ({"votes": TWO}, NUMBERS, LABELS, "votes.select"),
        ({"estimator": LogisticRegression()}, NUMBERS, LABELS, "cannot learn from votes"),
        ({"estimator": make_pipeline(SMOTE(), Witness())}, NUMBERS, LABELS, "makes new rows"),
    ],
)
def test_misuse_is_explained(changes, features, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        WithVotes(CrowdLogisticRegression(), VOTES).set_params(**changes).fit(features, y)


class NeverFitted(CrowdLogisticRegression):
    def fit(self, X, y=None, sample_weight=None, *, votes=None):
        pytest.fail("The tool went on to train, with votes for labels.")


MODEL = NeverFitted()


@pytest.mark.parametrize(
    "use",
    [
        lambda X, y: CalibratedClassifierCV(MODEL).fit(X, y),
        lambda X, y: TunedThresholdClassifierCV(MODEL).fit(X, y),
        lambda X, y: HalvingGridSearchCV(MODEL, {"C": [0.1, 1]}).fit(X, y),
        lambda X, y: cross_val_predict(MODEL, X, y, method="predict_proba"),
        lambda X, y: cross_validate(MODEL, X, y, cv=StratifiedKFold()),
        lambda X, y: train_test_split(X, y, stratify=y),
        lambda X, y: make_pipeline(RandomUnderSampler(), MODEL).fit(X, y),
        lambda X, y: make_pipeline(SelectKBest(k=1), MODEL).fit(X, y),
        lambda X, y: LogisticRegression().fit(X, y),
        lambda X, y: mean_squared_error(y, LABELS),
    ],
)
def test_a_tool_that_needs_labels_names_the_recipe(use):
    with pytest.raises(ValueError, match="WithVotes"):
        use(NUMBERS, IN_ORDER)


@pytest.mark.parametrize("scoring", ["f1", "roc_auc", "neg_log_loss", "accuracy"])
@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (CrowdLogisticRegression(), IN_ORDER[:60], "WithVotes"),
        (HybridValueOfInformation(), np.c_[Y, LABELS][:60], "a column per predicate"),
        (ActiveHybridClassifier(max_rounds=1), np.c_[Y, LABELS][:60], "a column per predicate"),
    ],
)
def test_a_search_whose_scorer_fails_is_told_why(model, y, message, scoring):
    halves = np.split(np.arange(60), 2)
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        GridSearchCV(model, {}, scoring=scoring, cv=[halves], refit=False).fit(FEATURES[:60], y)
    assert any(message in str(each.message) for each in caught)
