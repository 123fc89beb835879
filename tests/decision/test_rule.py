"""Rules over predicates, against brute force."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skcrowd import ActiveHybridClassifier, HybridValueOfInformation, Votes
from skcrowd._decision.rule import Rule

NAMES = ["a", "b", "c"]
TRUTHS = np.array(list(product([0, 1], repeat=3)))
RULES = {
    "a and b and c": lambda a, b, c: a & b & c,
    "a or b and not c": lambda a, b, c: a | (b & ~c),
    "NOT (A or b) or c": lambda a, b, c: ~(a | b) | c,
    "(a and b) or (a and c) or (b and c)": lambda a, b, c: (a & b) | (a & c) | (b & c),
    "(a and b) or (not a and c)": lambda a, b, c: (a & b) | (~a & c),
}


def chances(holds):
    """The probability of each row of TRUTHS, for each item."""
    return np.where(TRUTHS, holds[:, None], 1 - holds[:, None]).prod(axis=2)


@pytest.mark.parametrize("text", RULES)
def test_probabilities_equal_brute_force(text):
    rule, relevant = Rule(text, NAMES), RULES[text](*TRUTHS.T.astype(bool))
    holds = np.random.default_rng(0).random((5, 3))
    assert (rule.holds(TRUTHS) == relevant).all()
    assert_allclose(rule.proba([(1 - p, p) for p in holds.T])[1], chances(holds) @ relevant)


@pytest.mark.parametrize("text", RULES)
def test_votes_and_readings_give_the_exact_posterior(text):
    selectivity, relevant = np.array([0.3, 0.5, 0.8]), RULES[text](*TRUTHS.T.astype(bool))
    table = pd.DataFrame({"item": 0, "predicate": [*"aac**"], "label": [1, 1, 0, 1, 1]})
    votes = Votes.from_long(table, predicates=[*NAMES, "*"])
    hybrid = HybridValueOfInformation(None, accuracy=0.8, selectivity=selectivity, rule=text)
    model = ActiveHybridClassifier(hybrid, predicates=NAMES, budget_per_item=9)
    model.fit(np.zeros((1, 1)), votes=votes)

    yes = np.where(np.column_stack([TRUTHS, relevant]), 0.8, 0.2)
    joint = chances(selectivity[None])[0] * yes[:, 0] ** 2 * (1 - yes[:, 2]) * yes[:, 3] ** 2
    assert model.label_distributions_[0, 1] == pytest.approx(joint @ relevant / joint.sum())
    assert_allclose(model.predicate_proba_[0], joint @ TRUTHS / joint.sum())


def test_the_reason_for_an_exclusion_follows_from_the_rule():
    rule = Rule(
        "trial and (older or carers) and not animal", ["trial", "older", "carers", "animal"]
    )
    cases = np.array([[0, 1, 0, 0], [1, 0, 0, 0], [1, 0, 1, 1], [0.9, 0.1, 0.9, 0.6]])
    assert rule.blame(cases).tolist() == [0, 1, 3, 3]
    assert rule.wanted.tolist() == [1, 1, 1, 0]


def test_names_may_be_quoted():
    assert Rule("'older adults' and not \"and\"", ["older adults", "and"]).wanted.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a and d or c", "character 7, 'd'"),
        ("a and (b or c", r"'\)' at its end"),
        ("a b or c", "'and' or 'or' at character 3"),
        ("a and and b", "character 7, 'and'"),
        ("a & b & c", "character 3, '&'"),
        ("", "at its end"),
        ("__import__('os') or a", "character 1"),
        ("a and b", "does not depend on 'c'"),
        ("a and b and (c or not c)", "does not depend on 'c'"),
        ("(" * 500 + "a" + ")" * 500, "nested more than 50"),
        ("not " * 400 + "a", "nested more than 50"),
        ("a or " * 1000 + "b", "the limit is 2,000"),
    ],
)
def test_a_bad_rule_is_pointed_at(text, message):
    with pytest.raises(ValueError, match=message):
        Rule(text, NAMES)


def test_a_rule_with_too_many_cases_is_refused():
    names = [f"p{j}" for j in range(20)]
    text = f"({' or '.join(names)}) and ({' or '.join(f'p{j} and p{j + 10}' for j in range(10))})"
    with pytest.raises(ValueError, match="more than 500 distinct cases"):
        Rule(text, names)
