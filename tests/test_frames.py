"""A polars frame does wherever a pandas frame does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    Campaign,
    CrowdClassifier,
    CrowdLogisticRegression,
    HybridValueOfInformation,
    VoteAggregator,
    Votes,
)
from skcrowd.cleaning import find_label_errors
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.io import write_table
from skcrowd.metrics import evaluate

FEATURES, TRUTH = make_screening(80, n_features=4, selectivity=0.6, random_state=0)
Y = TRUTH[:, 0]
VOTES = SimulatedCrowd(0.9, n_workers=5).sample(Y, random_state=0)
COLUMNS = {
    "text": [
        " ".join(f"word{j}_{round(value)}" for j, value in enumerate(row)) for row in FEATURES
    ],
    "size": FEATURES[:, 0],
}
LONG = {
    "item": ["b", "b", "a", "a"],
    "worker": [2**60 + 1, None, 2**60 + 2, 2**60 + 1],
    "label": ["yes", "no", None, "no"],
    "p": [0.9, None, 0.2, 0.1],
    "gold": [None, None, "no", None],
}


def both(columns):
    return pl.DataFrame(columns), pd.DataFrame(columns)


def assert_same_votes(first, second):
    pd.testing.assert_frame_equal(first.to_long(full=True), second.to_long(full=True))


def test_a_long_table():
    votes = Votes.from_long(pl.DataFrame(LONG), gold="gold", score="p")
    assert_same_votes(
        votes, Votes.from_long(pd.DataFrame(LONG, dtype=object), gold="gold", score="p")
    )
    assert votes.workers.tolist() == [2**60 + 1, 2**60 + 2]


@pytest.mark.parametrize(
    ("read", "columns"),
    [
        (Votes.from_wide, {"ann": [1, None, 0], "bo": [1, 0, None]}),
        (Votes.from_multilabel, {"item": [1, 1, 2], "label": [["cat", "dog"], [], None]}),
    ],
)
def test_other_layouts(read, columns):
    assert_same_votes(*map(read, both(columns)))


def test_a_column_named_item_is_no_worker():
    votes = Votes.from_wide(pl.DataFrame({"item": ["b", "a"], "ann": [1, 0]}))
    assert (votes.items.tolist(), votes.workers.tolist()) == (["b", "a"], ["ann"])


def test_an_enum_orders_the_classes():
    grades = pl.Series(["mid", "high"], dtype=pl.Enum(["low", "mid", "high"]))
    votes = Votes.from_long(pl.DataFrame({"item": [0, 1], "label": grades}))
    assert votes.classes.tolist() == ["low", "mid", "high"]


def test_gold_is_a_long_table_or_has_no_ids():
    table = pl.DataFrame(LONG)
    gold = pl.DataFrame({"item": ["b"], "label": ["yes"]})
    assert Votes.from_long(table, gold=gold).gold_codes.tolist() == [[-1], [1]]
    in_order = Votes.from_long(table, items=pl.Series(["b", "a"]), gold=pl.Series(["yes", None]))
    assert in_order.gold_codes.tolist() == [[1], [-1]]
    with pytest.raises(ValueError, match="items="):
        Votes.from_long(table, gold=pl.Series(["yes", None]))


def test_a_prior_predictions_and_labels_to_check():
    prior = pl.DataFrame({"1": 0.1 + 0.8 * Y, "0": 0.9 - 0.8 * Y})
    model = VoteAggregator().fit(VOTES, prior=prior)
    expected = model.predict_proba(VOTES, prior=prior.to_numpy()[:, ::-1])
    assert_allclose(model.predict_proba(VOTES, prior=prior), expected)
    assert_allclose(evaluate(VOTES, pl.Series(Y)), evaluate(VOTES, Y))
    reports = (find_label_errors(y, votes=VOTES) for y in (pl.Series(Y), Y))
    pd.testing.assert_frame_equal(*reports)


def by_columns():
    columns = make_column_transformer((TfidfVectorizer(), "text"), (StandardScaler(), ["size"]))
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (CrowdLogisticRegression(), dict(zip("abcd", FEATURES.T, strict=True))),
        (CrowdClassifier(by_columns(), random_state=0), COLUMNS),
        (HybridValueOfInformation(by_columns(), random_state=0), COLUMNS),
    ],
)
def test_features(model, columns):
    assert_allclose(*(model.fit(X, VOTES).predict_proba(X, VOTES) for X in both(columns)))


def test_a_run_that_grows_and_is_told_its_answers():
    def run(frame):
        X = frame(COLUMNS)
        model = ActiveCrowdClassifier(by_columns(), classes=[0, 1], max_rounds=2, random_state=0)
        model.fit(X[:50]).add(X[50:])
        asked = model.ask()["item"].to_numpy()
        model.tell(frame({"item": asked[1:], "label": Y[asked[1:]]}))
        assert not len(model.cancel(frame({"item": asked[:1]})).pending_)
        return model.label_distributions_

    assert_allclose(run(pl.DataFrame), run(pd.DataFrame))


def test_an_answer_key_names_its_predicates():
    model = ActiveHybridClassifier(rule="old and not trial", max_rounds=2, random_state=0)
    keys = both({"old": TRUTH[:, 0], "trial": TRUTH[:, 1]})
    assert_array_equal(*(model.fit(FEATURES, key).transduction_ for key in keys))


def test_a_campaign_and_a_file(tmp_path):
    items = pl.DataFrame({"item": np.arange(80), "text": COLUMNS["text"]})
    campaign = Campaign.create(tmp_path / "review.db", items, budget=20)
    answers = pl.DataFrame({"item": [3, 4], "worker": ["ann", "ann"], "label": ["yes", "no"]})
    assert campaign.tell(answers).new == 2
    write_table(answers, tmp_path / "answers.csv")
    assert pd.read_csv(tmp_path / "answers.csv").to_dict("list") == answers.to_dict(as_series=False)
