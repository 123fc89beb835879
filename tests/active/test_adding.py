"""Adding items to a run in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from skcrowd import ActiveCrowdClassifier, ActiveHybridClassifier, Votes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.workers import Worker

X, TRUTH = make_screening(160, n_features=5, selectivity=0.5, signal=3, random_state=0)
WORKERS = {"ann": Worker(), "bo": Worker(price=2)}
SETTINGS = {"workers": WORKERS, "budget_per_item": 1, "max_rounds": 3, "random_state": 0}


@pytest.fixture(params=["labelling", "screening"])
def model(request):
    if request.param == "labelling":
        return ActiveCrowdClassifier(classes=[0, 1], **SETTINGS)
    return ActiveHybridClassifier(predicates=[0, 1], **SETTINGS)


def answers(asked):
    return asked.assign(label=TRUTH[asked["item"], asked.get("predicate", 0)])


def under_way(model, X=X[:100]):
    model.fit(X).tell(answers(model.ask()))
    return model.tell(answers(model.ask()[:5]))


def books(model):
    rounds = model.history_[["arm", "n_votes", "cost"]]
    return [model.votes_.to_long(), model.pending_, model.spending_, rounds]


@pytest.mark.parametrize("form", [np.array, sp.csr_array, pd.DataFrame])
def test_nothing_is_lost_and_the_beliefs_are_those_of_one_pool(model, form):
    before = books(under_way(model, form(X[:100])))
    assert model.add(form(X[100:])) is model
    for old, new in zip(before, books(model), strict=True):
        assert_frame_equal(old, new)
    whole = clone(model).fit(form(X), votes=model.votes_)
    assert_allclose(model.label_distributions_, whole.label_distributions_)
    assert model.tell(answers(model.pending_)).pending_.empty


def test_a_finished_run_goes_on_with_the_budget_of_the_new_items(model):
    model.fit(X[:100])
    for n_items in (100, 160):
        while len(asked := model.ask()):
            model.tell(answers(asked))
        assert n_items - 2 <= model.spent_ <= n_items
        assert model.add(X[100:]).stop_reason_ is None
    assert model.votes_.labelled[100:160].sum() > 15
    assert model.n_votes_ == model.votes_.n_votes  # nobody was asked the same twice


def test_votes_on_the_new_items_are_free_and_not_asked_for_again(model):
    spent = under_way(model).cancel().spent_
    table = pd.DataFrame({"item": range(60), "predicate": 0, "worker": "ann"})
    model.add(X[100:], votes=Votes.from_long(table.assign(label=TRUTH[100:, 0])))
    assert model.spent_ == spent
    assert_array_equal(model.votes_[100:].to_long()["label"], TRUTH[100:, 0])
    asked = model.ask(100).query("item >= 100 and worker == 'ann'")
    assert (asked.get("predicate", asked["item"] * 0) == 1).all()


def test_a_failure_changes_nothing(model):
    untouched = pickle.loads(pickle.dumps(under_way(model)))
    for rows, votes, message in [
        (X[100:, :3], None, "3 features"),
        (X[100:] * np.nan, None, "NaN"),
        (X[100:], Votes.from_wide([[1]]), "X has 60 rows, the votes 1"),
        (X[100:101], Votes.from_wide([["maybe"]]), "'maybe'|predicates"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.add(rows, votes=votes)
    assert_frame_equal(model.ask(), untouched.ask())
    assert_array_equal(model.label_distributions_, untouched.label_distributions_)


@pytest.mark.parametrize("form", [list, pd.Series])
def test_a_pipeline_takes_new_texts_and_survives_one_that_it_cannot_read(form):
    texts, labels = ["cheap pills", "team lunch"] * 15, ["spam", "ham"] * 15
    model = ActiveCrowdClassifier(make_pipeline(CountVectorizer(), MultinomialNB()))
    model.fit(form(texts), votes=Votes.from_wide({"ann": labels}))
    with pytest.raises(ValueError, match="invalid document"):
        model.add(["lunch", np.nan])
    assert model.add(["lunch", "pills"]).transduction_[30:].tolist() == ["ham", "spam"]


def test_there_must_be_a_run(model):
    with pytest.raises(NotFittedError):
        model.add(X)


PARTS = np.split(np.arange(160), [70, 120])
CROWD = SimulatedCrowd(0.9, n_workers=7, hard_share=0.05)


@pytest.mark.parametrize("workers", [None, WORKERS])
def test_a_rehearsal_in_parts_spends_each_parts_budget(workers):
    model = ActiveHybridClassifier(workers=workers, crowd=CROWD, max_rounds=3, random_state=0)
    for rows in PARTS:
        earlier = model.votes_.to_long() if rows[0] else None
        model.partial_fit(X[rows], TRUTH[rows])
        assert rows[0] < model.spent_ / 2 <= rows[-1] + 1 == len(model.transduction_)
        assert earlier is None or len(earlier.merge(model.votes_.to_long())) == len(earlier)
    said = model.votes_.to_long().query("item >= 70")
    assert np.mean(said["label"] == TRUTH[said["item"], said["predicate"]]) > 0.8
    assert np.mean(model.transduction_ == TRUTH.all(axis=1)) > 0.85


def test_recorded_votes_are_replayed_once_each_on_their_own_rows():
    table = CROWD.sample(TRUTH[:, 0], random_state=0).to_long()
    table["worker"] = (table["worker"] + table["item"] // 70 * 3).astype(str)
    model = ActiveCrowdClassifier(budget_per_item=3, price=0, max_rounds=4, random_state=0)
    for rows in PARTS:
        model.partial_fit(X[rows], Votes.from_long(table[table["item"].isin(rows)], items=rows))
    bought = model.votes_.to_long()
    assert len(bought.merge(table)) == len(bought) == model.n_votes_
    assert bought["item"].max() > 120


def test_a_class_may_come_in_a_later_part():
    labels = np.where(np.arange(160) < 120, np.array(["a", "b"])[TRUTH[:, 0]], "c")
    model = ActiveCrowdClassifier(max_rounds=3, random_state=0)
    for rows in PARTS:
        model.partial_fit(X[rows], labels[rows], classes=["a", "b", "c"])
    assert np.mean(model.transduction_ == labels) > 0.9


def test_partial_fit_of_a_live_run_only_adds(model):
    expected = clone(model).fit(X[:100]).add(X[100:])
    model.partial_fit(X[:100]).partial_fit(X[100:])
    assert_frame_equal(model.ask(), expected.ask())
    with pytest.raises(ValueError, match="this run is live"):
        model.partial_fit(X, TRUTH[:, 0])


def test_a_bad_answer_key_leaves_a_rehearsal_as_it_was():
    model = ActiveHybridClassifier(max_rounds=2, random_state=0).fit(X[:100], TRUTH[:100])
    for key in (TRUTH[:5], TRUTH[100:, 0], TRUTH[100:] * 2):
        with pytest.raises(ValueError, match=r"inconsistent|predicates|yes or no"):
            model.partial_fit(X[100:], key)
    assert len(model.partial_fit(X[100:], TRUTH[100:]).transduction_) == 160
