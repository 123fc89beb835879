"""Wherever rows meet votes, they are matched by id, or by a position that is known, or refused."""

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler

from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    CrowdClassifier,
    CrowdLogisticRegression,
    HybridValueOfInformation,
    VoteAggregator,
    Votes,
)
from skcrowd.cleaning import find_label_errors
from skcrowd.metrics import evaluate, make_vote_scorer, pool_recall
from skcrowd.modal import ActiveLearner
from skcrowd.sampling import VotesSampler

N = 120
RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=N)
FEATURES = RNG.normal(size=(N, 3)) + 2 * Y[:, None]
SAID = {name: Y ^ (RNG.random(N) < 0.15) for name in "abc"}
# Sorted, none of these is in the order of the rows.
IDS = {
    "text": pd.Index([f"doc{i}" for i in range(N)]),
    "numbers": pd.Index(1000 + RNG.permutation(N)),
    "shuffled row numbers": pd.Index(RNG.permutation(N)),
    "tuples": pd.MultiIndex.from_product([["b", "a"], range(N // 2)]),
}
LEARNERS = [
    CrowdLogisticRegression(),
    CrowdClassifier(LogisticRegression(), random_state=0),
    HybridValueOfInformation(random_state=0),
]


def table_of(ids):
    items = ids.to_flat_index()
    return pd.concat(pd.DataFrame({"item": items, "worker": k, "label": SAID[k]}) for k in SAID)


def frame_of(ids):
    return pd.DataFrame(FEATURES, index=ids)


TEXT = IDS["text"]
SORTED = Votes.from_long(table_of(TEXT), gold=dict(zip(TEXT[:40], Y, strict=False)))
IN_ORDER = Votes.from_long(table_of(TEXT), items=TEXT, gold=dict(zip(TEXT[:40], Y, strict=False)))
PRIOR = np.c_[0.9 - 0.8 * Y, 0.1 + 0.8 * Y]


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize("model", LEARNERS, ids=lambda model: type(model).__name__)
def test_a_frame_is_matched_by_id(model, kind):
    X, table = frame_of(IDS[kind]), table_of(IDS[kind])
    votes, in_order = Votes.from_long(table), Votes.from_long(table, items=X.index)
    expected = model.fit(FEATURES, in_order).predict_proba(FEATURES, in_order)
    score = model.score(FEATURES, in_order)
    assert_allclose(model.fit(X, votes).predict_proba(X, votes), expected, atol=1e-6)
    assert model.score(X, votes) == pytest.approx(score)


def test_rows_that_nobody_voted_on_get_no_votes():
    X, table = frame_of(TEXT), table_of(TEXT)
    votes = Votes.from_long(table[table["item"] != "doc7"])
    report = CrowdLogisticRegression().fit(X, votes).item_report(X, votes)
    assert report.index.tolist() == TEXT.tolist()
    assert report.index[report["n_votes"] != 3].tolist() == ["doc7"]


@pytest.mark.parametrize(
    "use",
    [
        lambda v: make_pipeline(StandardScaler(), LEARNERS[0]).fit(frame_of(TEXT), v),
        lambda v: CrowdLogisticRegression().fit(pd.DataFrame(FEATURES), v),
        lambda v: CrowdLogisticRegression().partial_fit(FEATURES, Y, votes=v),
        lambda v: CrowdLogisticRegression().fit(FEATURES, Y).predict(FEATURES, v),
        lambda v: CrowdClassifier(LogisticRegression()).fit(FEATURES, np.asarray(v)),
        lambda v: HybridValueOfInformation().fit(FEATURES, v),
        lambda v: ActiveHybridClassifier().fit(FEATURES, votes=v),
        lambda v: ActiveCrowdClassifier(classes=[0, 1]).fit(FEATURES).add(FEATURES, votes=v),
        lambda v: VotesSampler(RandomUnderSampler()).fit_resample(FEATURES, v),
        lambda v: VoteAggregator().fit(v, prior=PRIOR),
        lambda v: VoteAggregator().fit(v, prior=pd.DataFrame(PRIOR)),
        lambda v: evaluate(v, Y),
        lambda v: evaluate(v[:50], pd.Series(Y[:50])),
        lambda v: find_label_errors(Y, votes=v),
    ],
)
def test_rows_without_ids_need_votes_whose_order_was_given(use):
    with pytest.raises(ValueError, match="items="):
        use(SORTED)
    use(IN_ORDER)


def test_gold_without_ids_needs_an_order_too():
    with pytest.raises(ValueError, match="items="):
        Votes.from_long(table_of(TEXT), gold=Y)
    assert_array_equal(Votes.from_long(table_of(TEXT), items=TEXT, gold=Y).gold_codes[:, 0], Y)


def test_sorted_row_numbers_are_an_order():
    votes = Votes.from_long(table_of(pd.RangeIndex(N)).iloc[::-1])
    assert cross_val_score(CrowdLogisticRegression(), FEATURES, votes, cv=2).mean() > -0.6


@pytest.mark.parametrize("kind", IDS)
def test_folds_that_part_rows_from_their_votes_are_refused(kind):
    X, votes = frame_of(IDS[kind]), Votes.from_long(table_of(IDS[kind]))
    with pytest.raises(ValueError, match="items="):
        cross_val_score(CrowdLogisticRegression(), X, votes, cv=3, error_score="raise")


def test_a_named_index_of_numbers_is_matched_to_votes_in_a_given_order():
    X = frame_of(IDS["numbers"].rename("pmid"))
    votes = Votes.from_long(table_of(X.index), items=X.index[::-1])
    assert CrowdLogisticRegression().fit(X, votes).score(X, Y) > 0.9


def test_the_index_that_a_filter_left_is_not_taken_for_ids():
    X = frame_of(pd.Index(np.arange(N) * 2))
    votes = Votes.from_long(table_of(pd.RangeIndex(1, N + 1)), items=range(1, N + 1))
    assert cross_val_score(CrowdLogisticRegression(), X, votes, cv=2).mean() > -0.6


def test_numbers_that_may_be_ids_or_positions_are_refused():
    ids = IDS["shuffled row numbers"]
    with pytest.raises(ValueError, match="ids or row numbers"):
        CrowdLogisticRegression().fit(frame_of(ids), Votes.from_wide(SAID))
    with pytest.raises(ValueError, match="ids or row numbers"):
        evaluate(Votes.from_long(table_of(ids), items=ids), pd.Series(Y))
    with pytest.raises(ValueError, match="ids or row numbers"):
        Votes.from_long(table_of(ids), items=ids, gold=pd.Series(Y))


def test_a_prior_and_predictions_are_matched_by_id():
    prior = pd.DataFrame(PRIOR, index=TEXT).sort_index()
    model = VoteAggregator().fit(IN_ORDER, prior=PRIOR)
    expected = model.predict_proba(IN_ORDER, prior=PRIOR)
    assert_allclose(model.fit(IN_ORDER, prior=prior).predict_proba(IN_ORDER, prior=prior), expected)
    assert_allclose(evaluate(SORTED, pd.Series(Y, TEXT)), evaluate(IN_ORDER, Y), atol=1e-4)


def test_labels_to_check_follow_the_ids_of_the_features():
    X = frame_of(TEXT)
    expected = find_label_errors(SAID["a"], X=X, votes=IN_ORDER)["error_probability"]
    for y, features in [(SAID["a"], X), (pd.Series(SAID["a"], TEXT), X.iloc[::-1])]:
        found = find_label_errors(y, X=features, votes=SORTED)["error_probability"]
        assert_allclose(found[expected.index], expected, atol=1e-6)


def test_a_sampler_and_a_rehearsal_match_by_id():
    X, votes = frame_of(TEXT), Votes.from_long(table_of(TEXT))
    rows, kept = VotesSampler(RandomUnderSampler(random_state=0)).fit_resample(X, votes)
    assert rows.index.tolist() == kept.items.tolist()
    model = ActiveHybridClassifier(max_rounds=2, random_state=0).fit(X, votes)
    assert pool_recall(model, X, votes) > 0.9 < model.score(X, votes)


def test_later_votes_are_added_by_id():
    later = Votes.from_long(pd.DataFrame({"item": ["doc2", "doc10"], "label": [0, 1]}))
    gained = (IN_ORDER.add(later).counts() - IN_ORDER.counts())[:, 0]
    assert np.argwhere(gained).tolist() == [[2, 0], [10, 1]]
    with pytest.raises(ValueError, match="unknown item 'doc10'"):
        IN_ORDER[:5].add(later)


def test_later_votes_on_other_numbers_are_not_added_by_position():
    votes = Votes.from_wide(SAID)
    with pytest.raises(ValueError, match="unknown item 3"):
        votes[:3].add(votes[3:6])
    with pytest.raises(ValueError, match="in another order"):
        votes[::-1].add(votes)


@pytest.mark.parametrize("rows", [TEXT.str.upper(), pd.RangeIndex(N, name="id") + 1])
def test_an_index_of_other_ids_is_not_matched_by_position(rows):
    with pytest.raises(ValueError, match="lacks item"):
        CrowdLogisticRegression().fit(frame_of(rows), IN_ORDER)


def test_a_default_index_beside_ids_from_one_holds_no_ids():
    ids, y = pd.RangeIndex(1, N + 1), pd.Series(Y)
    votes = Votes.from_long(table_of(ids), items=ids, gold=y.where(y.index % 4 == 1))
    assert_array_equal(votes.gold_codes[1::4, 0], Y[1::4])
    assert_allclose(evaluate(votes, y), evaluate(votes, Y))
    reports = (find_label_errors(labels, votes=votes) for labels in (y, Y))
    pd.testing.assert_frame_equal(*reports)
    with pytest.raises(ValueError, match="ids or row numbers"):
        evaluate(votes[:50], y)


def test_the_vote_scorer_matches_by_id():
    X = frame_of(TEXT)
    model, scorer = CrowdLogisticRegression().fit(X, IN_ORDER), make_vote_scorer()
    assert scorer(model, X[::-1], SORTED) == pytest.approx(scorer(model, X, IN_ORDER), abs=1e-4)


def test_parts_that_make_up_the_row_numbers_have_an_order():
    table = table_of(pd.RangeIndex(N))
    votes = Votes.concat([Votes.from_long(part) for _, part in table.groupby(table["item"] // 50)])
    assert CrowdLogisticRegression().fit(FEATURES, votes).score(FEATURES, Y) > 0.9


def test_plain_labels_are_taught_beside_votes_with_ids():
    X = frame_of(TEXT)
    learner = ActiveLearner(CrowdLogisticRegression()).fit(X[:50], IN_ORDER[:50][::-1])
    learner.teach(X[50:], Y[50:])
    assert learner.y_training.items.tolist() == TEXT.tolist()
    assert_array_equal(learner.y_training[:50].counts(), IN_ORDER[:50].counts())
