import pickle
import tracemalloc
from copy import deepcopy
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from skcrowd import VoteAggregator, Votes


def long(*rows, columns=("item", "worker", "label")):
    return pd.DataFrame(rows, columns=list(columns), dtype=object)


def records(votes):
    return votes.to_long().to_numpy().tolist()


@pytest.fixture
def table():
    return long(
        ("a", "p", "ann", "yes"),
        ("a", "q", "ann", "no"),
        ("b", "p", "bo", "no"),
        ("b", "p", None, "yes"),
        ("b", "p", None, "no"),
        ("c", "q", "bo", "yes"),
        columns=("item", "predicate", "worker", "label"),
    )


def test_counts_follow_the_given_items(table):
    votes = Votes.from_long(table, items=["c", "unvoted", "b", "a"])
    assert votes.counts().tolist() == [
        [[0, 0], [0, 1]],
        [[0, 0], [0, 0]],
        [[2, 1], [0, 0]],
        [[0, 1], [1, 0]],
    ]
    assert votes.labelled.tolist() == [True, False, True, True]


@pytest.mark.parametrize("seed", range(5))
def test_row_order_changes_nothing(table, seed):
    votes = Votes.from_long(table)
    shuffled = Votes.from_long(table.sample(frac=1, random_state=seed))
    for field in fields(Votes):
        assert_array_equal(getattr(shuffled, field.name), getattr(votes, field.name))


def test_long_table_round_trip(table):
    once = Votes.from_long(table).to_long()
    assert len(once) == len(table)
    assert_frame_equal(Votes.from_long(once).to_long(), once)


def test_latest_named_vote_wins_and_anonymous_votes_all_count():
    table = long((0, "ann", 0), (0, "ann", 1), (0, "ann", None), (1, None, 0), (1, None, 0))
    assert Votes.from_long(table).counts()[:, 0].tolist() == [[0, 1], [2, 0]]


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, "", " "])
@pytest.mark.parametrize("labels", [(0, 1), ("cat", "dog"), (False, True)])
def test_missing_values_are_no_vote(missing, labels):
    first, second = labels
    votes = Votes.from_wide(pd.DataFrame({"ann": [first, missing], "bo": [second, second]}))
    assert records(votes) == [[0, "ann", first], [0, "bo", second], [1, "bo", second]]
    assert votes.classes.tolist() == list(labels)


@pytest.mark.parametrize("dtype", ["Int64", "float", "category", object])
def test_integer_labels_survive_pandas_dtypes(dtype):
    table = pd.DataFrame({"item": [0, 1, 2], "label": pd.Series([2, None, 7], dtype=dtype)})
    votes = Votes.from_long(table)
    assert (votes.classes.tolist(), votes.classes.dtype.kind, len(votes)) == ([2, 7], "i", 3)


def test_any_hashable_ids():
    votes = Votes.from_long(long((("doc", 2), 7, "x"), (("doc", 1), "ann", "y")))
    assert records(votes) == [[("doc", 1), "ann", "y"], [("doc", 2), 7, "x"]]


@pytest.mark.parametrize(
    "gold",
    [
        "truth",
        {"b": 1},
        pd.Series({"b": 1}),
        pd.DataFrame({"expert": [1]}, index=["b"]),
        pd.DataFrame({"item": ["b"], "label": [1]}),
        [None, 1],
        np.array([np.nan, 1]),
    ],
)
def test_forms_of_gold(gold):
    table = pd.DataFrame({"item": ["a", "b"], "label": [1, 0], "truth": [None, 1]})
    votes = Votes.from_long(table, items=["a", "b"], gold=gold)
    assert (votes.gold_codes.tolist(), votes.n_votes) == ([[-1], [1]], 2)


def test_gold_is_matched_by_predicate_name(table):
    gold = pd.DataFrame({"q": ["no", None], "p": [None, "yes"]}, index=["c", "a"])
    assert Votes.from_long(table, gold=gold).gold_codes.tolist() == [[1, -1], [-1, -1], [-1, 0]]


def test_other_column_names_and_groups():
    table = pd.DataFrame({"task": [0, 0], "who": ["m1", "ann"], "says": 1, "kind": ["model", None]})
    votes = Votes.from_long(table, item="task", worker="who", label="says", groups="kind")
    assert dict(zip(votes.workers, votes.worker_groups, strict=True)) == {
        "ann": None,
        "m1": "model",
    }


@pytest.mark.parametrize("column", ["item", "worker", "label"])
def test_a_number_mixed_with_its_text_is_refused(column):
    table = long((0, 0, 0), (2, 2, 2)).assign(**{column: [1, "1"]})
    with pytest.raises(ValueError, match=f"{column}s mix 1 with the text '1'"):
        Votes.from_long(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": ["a", "b"]}, "Unknown item 'c'"),
        ({"items": ["a", "b", "c", "a"]}, "repeats 'a'"),
        ({"items": "abc"}, "list of items, got the text 'abc'"),
        ({"predicates": ["p"]}, "Unknown predicate 'q'"),
        ({"classes": ["yes"]}, "Unknown label 'no'"),
        ({"worker": "who"}, "No column 'who'"),
        ({"gold": ["yes"], "items": list("abc")}, "gold has 1 rows, but there are 3 items"),
        ({"gold": "label"}, "'b' has two gold labels"),
    ],
)
def test_bad_input(table, options, message):
    with pytest.raises(ValueError, match=message):
        Votes.from_long(table, **options)


@pytest.mark.parametrize(
    "key", [[2, 0, 2], slice(1, None), np.array([True, False, True]), [], [-1]]
)
def test_indexing_selects_rows_like_an_array(table, key):
    votes = Votes.from_long(table)
    assert_array_equal(votes[key].counts(), votes.counts()[key])
    assert_array_equal(votes[key].items, votes.items[key])


def test_add_and_concat_match_by_name():
    first = Votes.from_long(long((0, "bo", "x"), (1, "bo", "y")))
    later = Votes.from_long(long((0, "bo", "z"), (1, "ann", "x")))
    assert records(first.add(later)) == [[0, "bo", "z"], [1, "ann", "x"], [1, "bo", "y"]]
    assert records(Votes.concat([first, later])) == records(first) + records(later)


@pytest.mark.parametrize("copy", [lambda v: v, deepcopy, lambda v: pickle.loads(pickle.dumps(v))])
def test_votes_are_immutable(table, copy):
    votes = copy(Votes.from_long(table))
    assert votes.n_votes == 6
    with pytest.raises(ValueError, match="read-only"):
        votes.label_codes[0] = 0


def test_scikit_learn_splits_votes_but_cannot_train_on_them(table):
    votes = Votes.from_long(table)
    rows, _, part, _ = train_test_split(np.arange(3), votes, random_state=0)
    assert records(part) == records(votes[rows])
    with pytest.raises((TypeError, ValueError), match="label"):
        LogisticRegression().fit(np.eye(3), votes)


def test_the_bytes_that_a_vote_takes_to_read_and_to_keep():
    rng, n_votes = np.random.default_rng(0), 300_000
    sizes = {"item": 100_000, "worker": 50_000, "label": 2}  # too many for codes of two bytes
    table = pd.DataFrame({name: rng.integers(n, size=n_votes) for name, n in sizes.items()})
    tracemalloc.start()
    votes = Votes.from_long(table, items=np.arange(100_000), gold={0: 1})
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert votes.n_votes > 0.999 * n_votes
    assert kept < 20 * n_votes
    assert peak < 50 * n_votes


def test_a_missing_value_that_became_text():
    cells = np.array([["x", np.nan], [np.nan, "y"]])
    assert Votes.from_wide(cells).classes.tolist() == ["x", "y"]
    with pytest.warns(UserWarning, match="'nan' counts as a label"):
        Votes.from_wide(cells.tolist())


@pytest.mark.filterwarnings("error::UserWarning")
def test_grades_that_are_text_are_ordered_by_their_numbers():
    def order(grades, **options):
        votes = Votes.from_wide({"ann": grades, "bo": grades}, **options)
        return VoteAggregator("ordinal").fit(votes).classes_.tolist()

    for grades in (["-2", "-1", "2.5", "10"], ["grade-1", "grade-2", "grade-10"]):
        assert order(grades) == grades
    assert order(["a", "b", "c"], classes=["a", "b", "c"]) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="none was given for 'high', 'low', 'mid'"):
        order(["low", "mid", "high"])
