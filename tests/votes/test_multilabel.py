"""Votes from answers that tick several choices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from skcrowd import VoteAggregator, Votes
from skcrowd.io import read_votes


def answers(*labels, **columns):
    """Make a table in which each answer is on an item of its own."""
    table = pd.DataFrame({"item": range(len(labels)), "worker": "ann"})
    return table.assign(label=pd.Series(labels, dtype=object), **columns)


def yeses(votes):
    return votes.counts()[..., 1].tolist()


@pytest.mark.parametrize(
    "form",
    [list, set, frozenset, tuple, np.array, str, *(mark.join for mark in ["|", " | ", ";", ", "])],
)
def test_every_form_of_an_answer_is_read_alike(form):
    votes = Votes.from_multilabel(answers(*map(form, [["dog", "cat"], ["cat"], ["dog"], ["ox"]])))
    assert votes.predicates.tolist() == ["cat", "dog", "ox"]
    assert votes.classes.tolist() == [0, 1]
    assert yeses(votes) == [[1, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert votes.n_votes == 12


def test_it_equals_melting_by_hand():
    rng, names = np.random.default_rng(0), np.array(["a", "b", "c"])
    ticks = rng.random((300, 3)) < 0.4
    table = pd.DataFrame(
        {"item": rng.integers(40, size=300), "worker": rng.choice(["ann", "bo", "mob", None], 300)}
    )
    melted = pd.concat(
        table.assign(predicate=name, label=ticks[:, k].astype(int)) for k, name in enumerate(names)
    )
    options = {"crowds": ["mob"], "groups": {"bo": "models"}, "items": range(45, -1, -1)}
    votes = Votes.from_multilabel(table.assign(label=[names[row] for row in ticks]), **options)
    expected = Votes.from_long(melted, **options)
    assert_frame_equal(votes.to_long(), expected.to_long())
    assert_array_equal(votes.worker_groups, expected.worker_groups)
    assert VoteAggregator().fit(votes).predict(votes).shape == (46, 3)


def test_an_empty_list_says_no_and_a_missing_cell_abstains():
    votes = Votes.from_multilabel(answers(["a", "b"], [], "[]", None, np.nan, pd.NA, "", " "))
    assert votes.counts()[..., 0].tolist() == [[0, 0], [1, 1], [1, 1]] + 5 * [[0, 0]]
    assert votes.labelled.tolist() == 3 * [True] + 5 * [False]


def test_a_later_answer_replaces_the_whole_of_the_earlier_one():
    votes = Votes.from_multilabel(answers(["a"], ["b"], None, item=0))
    assert votes.counts().tolist() == [[[1, 0], [0, 1]]]


def test_stray_spaces_and_case_get_the_commonest_spelling():
    with pytest.warns(UserWarning, match="Read the choices 'CAT' as 'cat'"):
        votes = Votes.from_multilabel(answers(["CAT", " dog"], " cat| dog |", ["cat ", "", None]))
    assert votes.predicates.tolist() == ["cat", "dog"]
    assert yeses(votes) == [[1, 1], [1, 1], [1, 0]]


def test_choices_fix_the_predicates_and_their_spelling():
    choices = ["Ox", "Dog", "Cat", "Fish, fried"]
    votes = Votes.from_multilabel(answers("cat, dog", "Fish, fried", "dog, ox"), choices=choices)
    assert votes.predicates.tolist() == choices
    assert yeses(votes) == [[0, 1, 1, 0], [0, 0, 0, 1], [1, 1, 0, 0]]


def test_a_separator_or_a_list_leaves_nothing_to_guess():
    expected = ["a", "a;b", "b"]
    assert Votes.from_multilabel(answers(["a;b"], ["a", "b"])).predicates.tolist() == expected
    assert (
        Votes.from_multilabel(answers("a;b", "a+b"), separator="+").predicates.tolist() == expected
    )


def test_choices_may_be_numbers():
    votes = Votes.from_multilabel(answers([10, 2], np.array([2]), 10.0))
    assert votes.predicates.tolist() == [2, 10]
    assert yeses(votes) == [[1, 1], [1, 0], [0, 1]]
    assert yeses(Votes.from_multilabel(answers("10|2", "2"), choices=[2, 10])) == [[1, 1], [1, 0]]


@pytest.mark.parametrize(
    "gold",
    [
        "truth",
        {0: {"b", "c"}, 2: []},
        pd.Series({2: "[]", 0: "c|b"}),
        pd.DataFrame({"c": [True, False], "a": [0, 0], "b": [1, 0]}, index=[0, 2]),
    ],
)
def test_gold_answers_settle_every_choice(gold):
    table = answers(["a"], ["b"], ["c"], truth=[["b", "c"], None, []])
    votes = Votes.from_multilabel(table, gold=gold)
    assert votes.gold_codes.tolist() == [[0, 1, 1], [-1, -1, -1], [0, 0, 0]]


def test_gold_may_cover_some_choices_or_add_one():
    partly = Votes.from_multilabel(answers("a", "b"), gold=pd.DataFrame({"b": [1, np.nan]}))
    assert partly.gold_codes.tolist() == [[-1, 1], [-1, -1]]
    assert Votes.from_multilabel(answers("a"), gold={0: "z"}).gold_codes.tolist() == [[0, 1]]


def test_a_file_is_read_as_the_command_line_reads_it(tmp_path):
    table = answers("a;b", "b", "c;a", "a")
    table.to_csv(tmp_path / "votes.csv", index=False)
    from_file = Votes.from_long(read_votes(tmp_path / "votes.csv", answers="label.*"))
    assert_array_equal(Votes.from_multilabel(table).counts(), from_file.counts())


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (answers("a|z"), {"choices": ["a", "b"]}, "Unknown choice 'z'"),
        (answers("a"), {"choices": ["a", "A"]}, "more than case"),
        (answers("a"), {"choices": "ab"}, "put it in a list"),
        (answers([], None), {}, "choices="),
        (answers([0, 1, 0], [1, 1, 0]), {}, "a yes or no for each"),
        (answers({"a": True}), {}, "a list of choices"),
        (answers([["a"]]), {}, "a list of choices"),
        (answers("a", "b", predicate=["p", "q"]), {}, "the rows of one"),
        (answers("a", "b", item=0, truth=["a", "b"]), {"gold": "truth"}, "two gold labels"),
        (answers("a"), {"gold": [["a"]]}, "answers by item id"),
        (answers("a"), {"label": "tags"}, "No column 'tags'"),
    ],
)
def test_bad_input_is_explained(table, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Votes.from_multilabel(table, **options)


@pytest.mark.parametrize("cell", [["a", "b"], {"a"}, np.array(["a", "b"])])
def test_lists_as_single_labels_are_refused_with_the_way(cell):
    table = answers(cell, cell)
    for read in (Votes.from_long, lambda table: Votes.from_wide(table[["label"]])):
        with pytest.raises(TypeError, match="from_multilabel"):
            read(table)
