"""The ranked report of likely errors in existing labels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import average_precision_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from skcrowd import VoteAggregator, Votes
from skcrowd.cleaning import find_label_errors
from skcrowd.crowds import SimulatedCrowd

X, TRUTH = make_blobs(900, centers=[[0, 0], [4, 0], [0, 4]], random_state=0)


def noisy(share, seed=0):
    rng = np.random.default_rng(seed)
    return (TRUTH + (rng.random(len(TRUTH)) < share) * rng.integers(1, 3, len(TRUTH))) % 3


def doubts(y, **evidence):
    return find_label_errors(y, **evidence)["error_probability"].sort_index().to_numpy()


@pytest.fixture(scope="module")
def votes():
    return Votes.from_wide(np.column_stack([noisy(0.1 + 0.1 * k, seed=1 + k) for k in range(4)]))


def test_plain_labels_are_fallible_and_the_most_suspect_come_first():
    y = noisy(0.1)
    report = find_label_errors(y, X=X)
    assert report.columns.tolist() == ["label", "suggested", "error_probability"]
    assert report["error_probability"].is_monotonic_decreasing
    assert (report["label"] == y[report.index]).all()
    assert (report["suggested"] == TRUTH[report.index])[:50].mean() > 0.95
    assert report["error_probability"].mean() == pytest.approx(np.mean(y != TRUTH), abs=0.03)


def test_a_classifier_that_memorises_confirms_no_label():
    y = noisy(0.1)
    found = doubts(y, X=X, estimator=KNeighborsClassifier(7, weights="distance"))
    assert average_precision_score(y != TRUTH, found) > 0.8


@pytest.mark.parametrize("origin", ["majority", "consensus", "a worker", "any vote"])
def test_labels_made_from_the_votes_are_not_counted_again(votes, origin):
    proba = VoteAggregator().fit(votes).predict_proba(votes)
    wide, rows = votes.label_codes.reshape(-1, 4), np.arange(len(votes))
    y = {
        "majority": votes.counts()[:, 0].argmax(axis=1),
        "consensus": proba.argmax(axis=1),
        "a worker": wide[:, 3],
        "any vote": wide[rows, rows % 4],
    }[origin]
    assert find_label_errors(y, votes=votes).attrs["copied"] == {"label": True}
    assert_allclose(doubts(y, votes=votes), 1 - proba[rows, y])


def test_a_majority_with_a_few_slips_is_still_a_copy(votes):
    y = votes.counts()[:, 0].argmax(axis=1)
    y[::25] = (y[::25] + 1) % 3
    report = find_label_errors(y, votes=votes)
    assert report.attrs["copied"] == {"label": True}
    assert np.mean(report.index[:25] % 25 == 0) > 0.6


def test_independent_labels_are_evidence_too(votes):
    y = noisy(0.1)
    report = find_label_errors(y, votes=votes)
    assert report.attrs["copied"] == {"label": False}
    by_votes = VoteAggregator().fit(votes).predict(votes)
    assert np.mean(report["suggested"].sort_index() == TRUTH) > 0.965 > np.mean(by_votes == TRUTH)


@pytest.mark.parametrize(("n_voters", "accuracy"), [(3, 0.9), (1, 0.95)])
def test_good_labels_that_mostly_agree_with_good_voters_are_no_copy(n_voters, accuracy):
    rng = np.random.default_rng(1)
    truth = rng.integers(2, size=1000)
    wide = np.where(rng.random((1000, n_voters)) < accuracy, truth[:, None], 1 - truth[:, None])
    y = np.where(rng.random(1000) < 0.95, truth, 1 - truth)
    assert find_label_errors(y, votes=Votes.from_wide(wide)).attrs["copied"] == {"label": False}


def test_votes_and_features_together_beat_either(votes):
    y = noisy(0.2)
    both, *alone = (
        average_precision_score(y != TRUTH, doubts(y, **evidence))
        for evidence in ({"X": X, "votes": votes}, {"X": X}, {"votes": votes})
    )
    assert both > max(alone)


def test_votes_on_some_items_are_matched_by_id(votes):
    ids = np.array([f"item {row}" for row in range(len(X))])
    table = votes[:300].to_long()
    some = Votes.from_long(
        table.assign(item=ids[table["item"]]), gold={"item 0": 2 - TRUTH[0] % 2 * 2}
    )
    y = pd.Series(np.append(votes[:300].counts()[:, 0].argmax(axis=1), noisy(0.15)[300:]), ids)
    y.iloc[0], y.iloc[-1] = 1, np.nan
    report = find_label_errors(y, X=X, votes=some)
    assert report.attrs["copied"] == {"label": True}
    assert report.index[0] == "item 0"
    assert set(report.index) == set(ids[:-1])
    unvoted = report.loc[ids[300:-1]]
    is_wrong = unvoted["label"] != TRUTH[300:-1]
    assert average_precision_score(is_wrong, unvoted["error_probability"]) > 0.9
    assert_frame_equal(find_label_errors(y.to_dict(), X=X, votes=some), report)


def test_several_predicates_are_ranked_together():
    truth = pd.DataFrame({"p": TRUTH == 0, "q": TRUTH == 1}).astype(int)
    votes = SimulatedCrowd(0.9, n_workers=8).sample(truth, 5, random_state=0)
    y = truth.copy()
    y.loc[3, "p"] ^= 1
    y.loc[8, "q"] ^= 1
    for labels in (y[["q", "p"]], y.to_numpy()):
        report = find_label_errors(labels, X=X, votes=votes)
        assert set(report.index[:2]) == {("p", 3), ("q", 8)}
    assert find_label_errors(y["q"], X=X, votes=votes).index[0] == 8
    assert len(find_label_errors(y, X=X)) == 2 * len(X)


@pytest.fixture(scope="module")
def likeliest_error():
    texts = [f"{words} {k}" for k in range(40) for words in ("cheap pills", "lunch today")]
    y = ["spam", "ham"] * 40
    y[10] = "ham"
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    return find_label_errors(y, X=texts, estimator=pipeline).iloc[0]


def test_raw_texts_and_labels_in_words(likeliest_error):
    assert (likeliest_error.name, likeliest_error["label"]) == (10, "ham")


@pytest.mark.xfail(strict=True, reason="Among 80 items, the slope's prior keeps it below a half")
def test_features_alone_overrule_a_label(likeliest_error):
    assert likeliest_error["suggested"] == "spam"


def test_a_label_that_nobody_voted_for_and_grades_in_their_order():
    grades = np.array(["low", "mid", "high"])
    votes = Votes.from_wide(grades[np.column_stack([TRUTH, TRUTH])], classes=grades)
    y = grades[noisy(0.05)]
    assert (
        find_label_errors(y, votes=votes, worker_model="ordinal")["suggested"].sort_index().tolist()
        == grades[TRUTH].tolist()
    )
    y = np.where(np.arange(len(y)) == 5, 7, TRUTH)
    assert (
        find_label_errors(y, votes=Votes.from_wide(np.column_stack([TRUTH, TRUTH]))).index[0] == 5
    )


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (TRUTH, {}, "give X=, votes= or both"),
        (TRUTH, {"X": X[1:]}, "899 rows and y 900"),
        (TRUTH, {"X": X, "estimator": "forest"}, "must be a classifier"),
        (TRUTH, {"X": X, "estimator": None}, "must be a classifier"),
        (TRUTH, {"votes": np.ones((900, 2))}, "Expected Votes"),
        (0 * TRUTH, {"X": X}, "at least two classes"),
        ([None, None], {"X": X[:2]}, "all are missing"),
        (X[:, 0], {"X": X}, "class labels"),
        (Votes.from_wide([[0, 1]]), {"X": X}, "Votes go in votes="),
        ([0, 1], {"votes": Votes.from_wide([[0, 1]])}, "indexed by item id"),
        ({"a": 0}, {"votes": Votes.from_wide([[0, 1]])}, "votes on the items 0"),
        (["no"], {"votes": Votes.from_wide([[0, 1]])}, "spell them alike"),
        ([[0, 1]], {"votes": Votes.from_wide([[0, 1]])}, "2 columns"),
        (pd.Series([0, 1], ["a", "b"]), {"X": pd.DataFrame(X[:2], ["c", "a"])}, "lacks item 'b'"),
    ],
)
def test_bad_input_is_explained(y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        find_label_errors(y, **options)


def test_an_array_of_labels_takes_its_ids_from_a_frame_of_features():
    y = TRUTH.copy()
    y[4] = (y[4] + 1) % 3
    frame = pd.DataFrame(X, index=np.arange(len(X))[::-1])
    report = find_label_errors(y, X=frame)
    assert (
        report.loc[frame.index[4], "suggested"] == TRUTH[4] != report.loc[frame.index[4], "label"]
    )
