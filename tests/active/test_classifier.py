import pickle
from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import fbeta_score
from sklearn.svm import LinearSVC

from skcrowd import ActiveHybridClassifier, HybridShortestRun, HybridValueOfInformation, Votes
from skcrowd.crowds import SimulatedCrowd, Voters
from skcrowd.datasets import make_screening
from skcrowd.policies import Adaptive, AlwaysExploit, AlwaysLearn, Exp3, FixedSwitch, Stochastic

X, TRUTH = make_screening(150, n_features=5, selectivity=0.4, signal=3, random_state=0)
POLICIES = [AlwaysLearn(), AlwaysExploit(), FixedSwitch(0.3), Stochastic(0.5), Adaptive(), Exp3()]
HYBRIDS = [HybridShortestRun(), HybridValueOfInformation()]
each_hybrid = pytest.mark.parametrize("hybrid", HYBRIDS, ids=str)


def screener(hybrid=None, policy=None, **params):
    params = {"predicates": [0, 1], "max_rounds": 6, "random_state": 0, **params}
    return ActiveHybridClassifier(hybrid, policy, **params)


def answer(asked, rng):
    """Answer every request, nine times in ten correctly, each under a new worker's name."""
    label = TRUTH[asked["item"], asked["predicate"]] ^ (rng.random(len(asked)) < 0.1)
    return asked.assign(label=label, worker=rng.integers(10**12, size=len(asked)))


@pytest.mark.parametrize(("policy", "hybrid"), list(zip(POLICIES, cycle(HYBRIDS))), ids=str)
def test_every_policy_screens_well_within_budget(policy, hybrid):
    model = screener(hybrid, policy, crowd=SimulatedCrowd(0.95), budget_per_item=5).fit(X, TRUTH)
    assert fbeta_score(TRUTH.all(axis=1), model.transduction_, beta=3) > 0.85
    assert model.history_["n_votes"].sum() == model.n_votes_ == model.votes_.n_votes <= 750
    assert model.pending_.empty


def test_history_follows_the_policy():
    model = screener(
        policy=lambda context: float(len(context.history) < 3), opening_votes=3, max_rounds=5
    ).fit(X, TRUTH)
    history = model.history_
    assert history["arm"].tolist()[:4] == ["open", "learn", "learn", "exploit"]
    assert_array_equal(history["total_votes"], history["n_votes"].cumsum())
    assert history["n_decided"].iloc[-1] == (~model.undecided_).sum()


@pytest.mark.parametrize(("hybrid", "recorded"), [(HybridShortestRun(), False), (None, True)])
def test_the_answer_key_reaches_only_the_crowd(monkeypatch, hybrid, recorded):
    """A live run, which has no key, repeats a rehearsal exactly when told the same votes."""
    deliveries, answer_from_key = [], Voters.answer

    def overheard(self, requests):
        deliveries.append(answer_from_key(self, requests))
        return deliveries[-1]

    crowd, key = SimulatedCrowd(0.8), TRUTH
    if recorded:
        key = Votes.from_long(crowd.sample(TRUTH, 25, random_state=0).to_long(), gold=TRUTH)
    monkeypatch.setattr(Voters, "answer", overheard)
    rehearsal = screener(hybrid, crowd=crowd, max_rounds=4).fit(X, key)

    live = screener(hybrid, max_rounds=4).fit(X)
    for delivery in deliveries:
        assert_frame_equal(live.ask(), delivery[["item", "predicate"]])
        live.tell(delivery)
    assert live.ask().empty
    assert live.n_votes_ > 100
    assert_array_equal(live.label_distributions_, rehearsal.label_distributions_)
    assert_array_equal(live.predict_proba(X + 1), rehearsal.predict_proba(X + 1))
    assert_frame_equal(live.history_, rehearsal.history_)


@pytest.mark.parametrize("seed", range(6))
def test_votes_received_and_awaited_never_exceed_the_budget(seed):
    rng = np.random.default_rng(seed)
    budget = int(rng.integers(2, 300))
    hybrid = HybridShortestRun() if seed % 2 else None
    model = screener(hybrid, POLICIES[seed], budget_per_item=budget / len(X)).fit(X)
    n_told = 0
    for _ in range(8):
        model.ask(None if rng.random() < 0.5 else int(rng.integers(1, 80)))
        assert model.n_votes_ + len(model.pending_) <= budget
        pending = model.pending_
        fate = rng.choice(["answer", "abstain", "cancel", "wait"], len(pending))
        answers = answer(pending[fate == "answer"], rng)
        model.tell(answers).tell(answers.sample(frac=0.5, random_state=seed))
        model.tell(pending[fate == "abstain"].assign(label=None))
        model.cancel(pending[fate == "cancel"], retry=rng.random() < 0.5)
        n_told += len(answers)
        assert (model.n_votes_, len(model.pending_)) == (n_told, (fate == "wait").sum())
    assert n_told > 0


@each_hybrid
def test_split_shuffled_and_repeated_deliveries_change_nothing(hybrid):
    rng = np.random.default_rng(0)
    tidy, messy = (screener(hybrid, max_rounds=4).fit(X) for _ in range(2))
    while len(asked := tidy.ask()):
        assert_frame_equal(messy.ask(), asked)
        answers = answer(asked, rng)
        tidy.tell(answers)
        rows = rng.permutation(np.append(answers.index, rng.choice(answers.index, 10)))
        for part in np.array_split(rows, 3):
            rounds = messy.tell(answers.loc[part]).history_  # nor does looking in between
        if len(rounds) == 2:
            messy.expected_quality()
    assert messy.n_votes_ == tidy.n_votes_ > 0
    assert_array_equal(messy.label_distributions_, tidy.label_distributions_)
    assert_frame_equal(messy.history_, tidy.history_)


def test_cancelling_frees_budget_and_can_retire_pairs():
    model = screener(budget_per_item=0.2, max_rounds=10).fit(X)
    while len(model.ask()):
        pass
    asked = model.pending_
    assert (len(asked), model.stop_reason_) == (30, "waiting")
    again = model.cancel(retry=False).ask()
    assert len(again) > 0
    assert again.merge(asked).empty


def test_votes_in_hand_are_free_and_gold_is_never_asked_about():
    table = SimulatedCrowd().sample(TRUTH, n_votes=1, random_state=0).to_long()
    in_hand = Votes.from_long(table, gold=pd.DataFrame(TRUTH[:50]))
    model = screener().fit(X, votes=in_hand)
    assert (model.n_votes_, model.votes_.n_votes) == (0, 300)
    assert_allclose(model.predicate_proba_[:50], TRUTH[:50], atol=1e-6)
    assert model.ask()["item"].min() >= 50


@each_hybrid
def test_open_items_are_marked(hybrid):
    model = screener(hybrid, crowd=SimulatedCrowd(0.7), budget_per_item=0.1).fit(X, TRUTH)
    assert model.undecided_.sum() > 100
    assert_array_equal(model.undecided_, model.label_distributions_.max(axis=1) <= 0.99)


def votes(item=(0, 1), predicate=0, label=1):
    return pd.DataFrame({"item": item, "predicate": predicate, "label": label})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: m.tell(votes(item=[0, 150])), "Unknown item 150"),
        (lambda m: m.tell(votes(item=[0, -1])), "Unknown item -1"),
        (lambda m: m.tell(votes(item=[0, None])), "names no item"),
        (lambda m: m.tell(votes(predicate=[0, "size"])), "Unknown predicate 'size'"),
        (lambda m: m.tell(votes(label=[1, 2])), "must be yes or no"),
        (lambda m: m.tell(votes(label=["yes", "maybe"])), "must be yes or no"),
        (lambda m: m.tell(votes(label=[1, "1"])), "mix 1 with the text '1'"),
        (lambda m: m.tell(votes().assign(worker="1")), "mix 1 with the text '1'"),
        (lambda m: m.tell(votes(predicate="*").assign(reason="size")), "A reason must name"),
        (lambda m: m.tell(votes().drop(columns="label")), "No column 'label'"),
        (lambda m: m.cancel(votes(item=[0, 150])), "Unknown item 150"),
        (lambda m: m.ask(0), "n == 0"),
        (lambda m: m.fit(X[:, :3], TRUTH[:-1]), "inconsistent numbers of samples"),
        (lambda m: m.fit(X[:, :3], votes=m.votes_[:5]), "inconsistent numbers of samples"),
        (lambda m: m.fit(X, TRUTH * 2), "must be yes or no"),
        (lambda m: m.fit(X, TRUTH[:, [0, 1, 1]]), "3 predicates"),
    ],
)
def test_bad_input_changes_no_state(mistake, message):
    model = screener().fit(X)
    model.tell(model.ask()[:1].assign(worker=1, label=1))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        mistake(model)
    assert pickle.dumps(model) == before


def test_a_rehearsal_that_fails_midway_keeps_the_run_in_progress():
    model = screener().fit(X).tell(votes())
    model.set_params(policy=lambda context: 2.0 * len(context.history))
    with pytest.raises(ValueError, match="must return a probability"):
        model.fit(X[:, :3], TRUTH)
    assert (model.n_votes_, model.n_features_in_) == (2, 5)


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"budget_per_item": 0.01}, ValueError, "raise budget_per_item"),
        ({"budget_per_item": np.nan}, ValueError, "budget_per_item"),
        ({"predicates": "ab"}, ValueError, "list of predicates"),
        ({"query_strategy": "best"}, ValueError, "query_strategy"),
        ({"policy": "adaptive"}, TypeError, "policy must be"),
        ({"hybrid": LinearSVC()}, TypeError, "Wrap a plain one"),
        ({"crowd": 0.9}, TypeError, "SimulatedCrowd"),
    ],
)
def test_bad_parameters_leave_it_unfitted(params, error, message):
    model = screener(**params)
    with pytest.raises(error, match=message):
        model.fit(X, TRUTH)
    with pytest.raises(NotFittedError):
        model.ask()


@pytest.mark.parametrize("hybrid", [None, HybridShortestRun(), HybridShortestRun(LinearSVC())])
class TestAwkwardPools:
    def test_first_votes_are_all_no(self, hybrid):
        model = screener(hybrid, budget_per_item=4).fit(X)
        truth = TRUTH.copy()
        truth[model.ask()["item"]] = 0
        model.tell(model.pending_.assign(label=0))
        while len(asked := model.ask()):
            model.tell(asked.assign(label=truth[asked["item"], asked["predicate"]]))
        assert model.transduction_[truth.all(axis=1)].mean() > 0.8

    def test_a_predicate_is_never_true(self, hybrid):
        model = screener(hybrid, budget_per_item=4).fit(X, TRUTH * [1, 0])
        assert model.label_distributions_[:, 1].max() < 0.1
        assert not model.transduction_.any()

    def test_five_items(self, hybrid):
        truth = np.array([[1, 1], [0, 1], [1, 0], [0, 0], [1, 1]])
        model = screener(hybrid, budget_per_item=12, max_rounds=80).fit(X[:5], truth)
        assert model.transduction_.tolist() == [1, 0, 0, 0, 1]


@pytest.mark.parametrize("policy", [AlwaysLearn(), FixedSwitch(1.0)], ids=str)
def test_learning_goes_over_the_pool_again_rather_than_exploit(policy):
    model = screener(policy=policy, budget_per_item=4, opening_votes=1, max_rounds=5).fit(X, TRUTH)
    assert set(model.history_["arm"]) == {"open", "learn"}
    assert (model.votes_.counts().sum(axis=2) == 2).all()


def second_batch(strategy):
    """Return the machines' beliefs after some votes, and the learning round that follows."""
    in_hand = Votes.from_long(
        SimulatedCrowd().sample(TRUTH[:60], random_state=0).to_long(), items=range(len(X))
    )
    model = screener(policy=AlwaysLearn(), query_strategy=strategy).fit(X, votes=in_hand)
    return model.predicate_proba_[60:], model.ask(10)


@pytest.mark.parametrize("strategy", ["uncertainty", "objective_aware"])
def test_named_strategies_pick_the_greatest_doubt(strategy):
    proba, asked = second_batch(strategy)
    worth = np.minimum(proba, 1 - proba) * (proba[:, ::-1] if strategy != "uncertainty" else 1)
    for predicate in (0, 1):
        expected = 60 + np.argsort(-worth[:, predicate])[:5]
        assert set(asked["item"][asked["predicate"] == predicate]) == set(expected)


@pytest.mark.parametrize("with_scores", [False, True])
def test_a_strategy_in_the_style_of_modal(with_scores):
    def least_confident(classifier, X, n_instances):
        confidence = classifier.predict_proba(X).max(axis=1)
        chosen = np.argsort(confidence)[:n_instances]
        return (chosen, confidence[chosen]) if with_scores else chosen

    ours, built_in = (second_batch(s)[1].to_numpy() for s in (least_confident, "uncertainty"))
    assert sorted(ours.tolist()) == sorted(built_in.tolist())


def test_a_strategy_must_return_row_numbers():
    with pytest.raises(ValueError, match="row numbers below 90"):
        second_batch(lambda classifier, X, n_instances: [90])


def test_score_screens_afresh_and_keeps_the_fitted_pool():
    model = screener(crowd=SimulatedCrowd(0.8), beta=2, max_rounds=3).fit(X[:50], TRUTH[:50])
    fresh = clone(model).fit(X[50:], TRUTH[50:])
    expected = fbeta_score(TRUTH[50:].all(axis=1), fresh.transduction_, beta=2)
    assert model.score(X[50:], TRUTH[50:]) == expected
    assert len(model.transduction_) == 50


@pytest.mark.parametrize("verbose", [False, True])
def test_verbose_shows_a_progress_bar(capsys, verbose):
    screener(verbose=verbose, max_rounds=2).fit(X, TRUTH)
    assert ("/300" in capsys.readouterr().err) == verbose


def test_an_opening_of_single_votes_ends_once_both_answers_are_known():
    X, truth = make_screening(300, n_predicates=1, random_state=0)
    model = ActiveHybridClassifier(opening_votes=1, random_state=0)
    model.fit(X).ask(5)
    assert model.history_["arm"].tolist() == ["open"]
    known = pd.DataFrame({"item": [truth.argmin(), truth.argmax()], "label": [0, 1]})
    model.fit(X).tell(known[:0], gold=known).ask(5)
    assert model.history_["arm"].tolist() == ["exploit"]
