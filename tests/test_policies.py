from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import fbeta_score

from skcrowd import ActiveHybridClassifier
from skcrowd.datasets import make_screening
from skcrowd.policies import Adaptive, AlwaysLearn, Context, Exp3, FixedSwitch, Round, Stochastic


def after(*history, **state):
    return Context(n_items=1000, budget=2000, history=history, **state)


def learning(*f_betas, **state):
    return after(*(Round("learn", machine_f_beta=f) for f in f_betas), **state)


@pytest.mark.parametrize(
    ("share_of", "spent", "n_learned", "expected"),
    [("budget", 399, 900, 1), ("budget", 400, 0, 0), ("items", 1900, 199, 1), ("items", 0, 200, 0)],
)
def test_fixed_switch(share_of, spent, n_learned, expected):
    assert FixedSwitch(0.2, share_of=share_of)(after(spent=spent, n_learned=n_learned)) == expected


def test_two_percent_rule():
    rule = Adaptive(window=1, min_items=500)
    assert rule(learning(0.5, 0.505, n_learned=499)) == 1
    assert rule(learning(0.5, 0.505, n_learned=500)) == 0
    assert rule(learning(0.5, 0.515, n_learned=500)) == 1


def test_adaptive_does_not_wait_for_more_items_than_the_pool_has():
    rule = Adaptive(window=1, min_items=5000)
    assert [rule(learning(0.5, 0.5, n_learned=n)) for n in (999, 1000)] == [1, 0]


def test_adaptive_smooths_over_a_flat_round():
    context = learning(0.5, 0.55, 0.605, 0.605)
    assert Adaptive(window=1)(context) == 0
    assert Adaptive(window=3)(context) == 1
    assert Adaptive(window=3, mapping=lambda trend: trend)(context) == pytest.approx(0.2 / 3)


def test_logistic_mapping_is_centred_on_the_least_gain():
    policy = Adaptive(0.02, window=1, mapping="logistic")
    assert policy(learning(0.5, 0.51)) == pytest.approx(0.5)
    assert policy(learning(0.5, 0.5)) < 0.5 < policy(learning(0.5, 0.52))


def test_exp3_by_hand():
    context = after(
        Round("open", expected_cost=1000),
        Round("learn", 0.5, n_votes=200, expected_cost=950),  # 5% of the cost for 10% of the budget
        Round("exploit", 0.6, n_votes=200, expected_cost=760),  # 20% for 10%, clipped
    )
    learn, exploit = np.exp(0.2 / 2 * 0.5 / 0.5), np.exp(0.2 / 2 * 1 / 0.4)
    assert Exp3(0.2)(context) == pytest.approx(0.8 * learn / (learn + exploit) + 0.1)


def test_exp3_ignores_a_round_that_exploited_for_want_of_anything_to_learn():
    context = after(Round("open", expected_cost=10), Round("exploit", 1.0, 5, expected_cost=10))
    assert Exp3()(context) == pytest.approx(0.5)


def test_context_is_read_only():
    with pytest.raises(FrozenInstanceError):
        after().budget = 10**6


@pytest.mark.parametrize(
    ("policy", "name"),
    [
        (FixedSwitch(1.5), "switch_point"),
        (FixedSwitch(np.nan), "switch_point"),
        (FixedSwitch(share_of="time"), "share_of"),
        (Stochastic(-0.1), "learn_probability"),
        (Adaptive(window=0), "window"),
        (Adaptive(mapping="linear"), "mapping"),
        (Exp3(0), "gamma"),
    ],
)
def test_bad_parameters(policy, name):
    with pytest.raises(ValueError, match=name):
        policy(after())


def test_the_trend_that_adaptive_reads_is_the_machines_learning_curve():
    estimated, true = [], []
    for seed in range(5):
        X, truth = make_screening(1000, signal=2.5, selectivity=0.2, random_state=seed)
        model = ActiveHybridClassifier(policy=AlwaysLearn(), predicates=[0, 1], random_state=seed)
        model.fit(X)
        for _ in range(6):
            asked = model.ask(60)
            model.tell(asked.assign(label=truth[asked["item"], asked["predicate"]]))
            true.append(fbeta_score(truth.all(axis=1), model.predict(X), beta=3))
        estimated.append(model.history_["machine_f_beta"])
    estimated, true = np.array(estimated), np.reshape(true, (5, 6))
    assert np.diff(estimated).all()  # every learning round trains the machines
    assert_allclose(np.diff(estimated.mean(axis=0)), np.diff(true.mean(axis=0)), atol=0.04)


@pytest.mark.parametrize(("price", "needed", "expected"), [(1, 1800, 1), (1, 1801, 0), (2, 801, 0)])
def test_adaptive_learns_only_with_votes_that_deciding_will_not_need(price, needed, expected):
    taught = Round("open", total_votes=200, expected_cost=needed)
    assert Adaptive()(after(taught, spent=200 * price)) == expected


def test_adaptive_does_not_go_back_to_learning_as_the_pool_gets_decided():
    history = Round("open", total_votes=200, expected_cost=3000), Round("exploit", total_votes=900)
    assert Adaptive()(after(*history, spent=900)) == 0
