"""Voters who differ in price, capacity and skill, and those who give scores."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn.metrics import fbeta_score, log_loss
from sklearn.model_selection import GridSearchCV

from skcrowd import (
    ActiveHybridClassifier,
    CrowdLogisticRegression,
    HybridShortestRun,
    HybridValueOfInformation,
    VoteAggregator,
    Votes,
)
from skcrowd._decision.allocation import Allocation
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.metrics import pool_fbeta
from skcrowd.model_selection import PoolRepeats
from skcrowd.policies import AlwaysLearn, Stochastic
from skcrowd.workers import Worker

X, TRUTH = make_screening(120, n_features=5, selectivity=0.5, signal=2, random_state=0)
TEAM = {
    "crowd": Worker(0.1, many=True, capacity=60),
    "ann": Worker(0.3, capacity=25),
    "bo": Worker(0.2, reads=True),
    "expert": Worker(0.7, accuracy=1.0),
}


def start(workers=TEAM, hybrid=None, policy=None, **params):
    params = {"predicates": [0, 1], "budget_per_item": 0.3, "random_state": 0, **params}
    return ActiveHybridClassifier(hybrid, policy, workers=workers, **params).fit(X)


def answer(asked, rng):
    truth = np.column_stack([TRUTH, TRUTH.all(axis=1)])
    column = pd.Index([0, 1, "*"]).get_indexer(asked["predicate"])
    wrong = (rng.random(len(asked)) < 0.15) & (asked["worker"] != "expert")
    return asked.assign(label=truth[asked["item"], column] ^ wrong.to_numpy())


def cost(requests):
    return sum(Fraction(str(TEAM[name].price)) for name in requests["worker"])


@pytest.mark.parametrize("seed", range(4))
def test_money_and_capacities_hold_whatever_becomes_of_the_requests(seed):
    rng = np.random.default_rng(seed)
    hybrid = HybridShortestRun() if seed % 2 else None
    model = start(TEAM, hybrid, Stochastic(0.3), max_rounds=6, opening_votes=seed % 3 or None)
    paid = model.pending_
    for _ in range(8):
        model.ask(None if rng.random() < 0.5 else int(rng.integers(1, 40)))
        pending = model.pending_
        promised = pd.concat([paid, pending])
        assert cost(promised) <= 36
        assert (promised["worker"] == "crowd").sum() <= 60
        assert (promised["worker"] == "ann").sum() <= 25
        assert not promised[promised["worker"] != "crowd"].duplicated().any()
        assert ((promised["predicate"] == "*") == (promised["worker"] == "bo")).all()

        fate = rng.choice(["answer", "answer", "abstain", "cancel", "wait"], len(pending))
        answers = answer(pending[fate == "answer"], rng)
        model.tell(answers).tell(answers[answers["worker"] != "crowd"])
        model.tell(pending[fate == "abstain"].assign(label=None))
        model.cancel(pending[fate == "cancel"], retry=rng.random() < 0.5)
        paid = pd.concat([paid, pending[fate == "answer"]])
        assert model.spent_ == float(cost(paid))
        assert len(model.pending_) == (fate == "wait").sum()
    assert len(paid) == model.n_votes_ == model.spending_["n_votes"].sum() > 20
    assert model.history_["cost"].sum() == pytest.approx(model.spent_)


def test_split_shuffled_and_repeated_deliveries_change_nothing():
    rng = np.random.default_rng(0)
    tidy, messy = (start(max_rounds=4) for _ in range(2))
    while len(asked := tidy.ask()):
        assert_frame_equal(messy.ask(), asked)
        answers = answer(asked, rng)
        tidy.tell(answers)
        named = answers.index[answers["worker"] != "crowd"]
        for part in np.array_split(rng.permutation(np.append(answers.index, named[:5])), 3):
            messy.tell(answers.loc[part])
    assert messy.spent_ == tidy.spent_ > 0
    assert_array_equal(messy.label_distributions_, tidy.label_distributions_)


def test_the_best_request_by_gain_per_price_equals_brute_force():
    accuracy, price = np.array([0.7, 0.85, 1.0]), np.array([1, 2, 6])
    workers = {
        k: Worker(p, accuracy=a) for k, (p, a) in enumerate(zip(price, accuracy, strict=True))
    }
    hybrid = HybridValueOfInformation(None, selectivity=0.3, price=1e-9)
    model = ActiveHybridClassifier(hybrid, workers=workers, budget_per_item=50, beta=1)
    model.fit(np.zeros((3, 1))).tell({"item": [0, 1], "worker": [0, 1], "label": [1, 0]})
    p = model.label_distributions_[:, 1]
    assert_allclose(p, [0.5, 0.045 / (0.045 + 0.595), 0.3], rtol=1e-6)
    miss_cost = model._goal.miss_cost(p)

    def gain_per_vote(p, a, n):
        n_yes = np.array([bin(outcome).count("1") for outcome in range(2**n)])
        is_in, is_out = (
            p * a**n_yes * (1 - a) ** (n - n_yes),
            (1 - p) * (1 - a) ** n_yes * a ** (n - n_yes),
        )
        return (min(miss_cost * p, 1 - p) - np.minimum(miss_cost * is_in, is_out).sum()) / n

    value = np.array(
        [[max(gain_per_vote(q, a, n) for n in (1, 2, 3)) for a in accuracy] for q in p]
    )
    value = value / price * (1 - np.diag([1, 1, 0]))  # nobody is asked twice
    allocation = model._run.allocation(model._check_settings(model._run.ledger), 80, size=3)
    chosen = model._plan().by_value(allocation)
    assert_allclose(chosen.score, np.sort(value.max(axis=1))[::-1][: len(chosen)], rtol=1e-6)
    assert_array_equal(chosen.worker, value.argmax(axis=1)[chosen.item])
    assert len(chosen) >= 2


def test_a_repeated_request_goes_to_different_people():
    model = start({name: Worker() for name in "abc"}, policy=AlwaysLearn(), learning_votes=3)
    asked = model.ask(12)
    assert asked.groupby(["item", "predicate"])["worker"].nunique().tolist() == [3] * 4


def test_answers_under_other_names_are_charged_as_the_crowd_or_are_free():
    model = start({"crowd": Worker(0.1, many=True), "ann": Worker(50)})
    asked = model.ask(4)
    model.tell(asked.assign(worker=["A1", "A2", "A3", None], label=1))
    model.tell({"item": [119], "predicate": 0, "worker": "A9", "label": 1})
    assert (model.spent_, len(model.pending_)) == (0.5, 0)

    model = start({"ann": Worker(2)})
    model.tell(model.ask(4).assign(worker="a model", label=1))
    assert (model.spent_, model.n_votes_, len(model.pending_)) == (0, 4, 4)
    assert model.tell(model.pending_.drop(columns="worker").assign(label=0)).spent_ == 8


def test_a_flawless_expert_is_never_overruled():
    others = pd.DataFrame({"item": 0, "predicate": 0, "worker": range(500), "label": 1})
    expert = pd.DataFrame({"item": [0], "predicate": 0, "worker": "expert", "label": 0})
    assert start().tell(others).tell(expert).label_distributions_[0, 1] < 1e-9


def test_everybody_is_tried_and_the_best_get_the_work():
    X, truth = make_screening(1500, n_predicates=1, random_state=0)
    crowd = {name: SimulatedCrowd(a) for name, a in enumerate([0.55, 0.97, 0.6, 0.55, 0.65])}
    workers = dict.fromkeys(crowd, Worker())
    settings = {"budget_per_item": 0.8, "max_rounds": 20, "random_state": 0}
    model = ActiveHybridClassifier(workers=workers, crowd=crowd, **settings).fit(X, truth[:, 0])
    n_votes = model.spending_["n_votes"]
    assert n_votes.min() >= 10
    assert n_votes[1] > 0.5 * n_votes.sum()
    assert pd.DataFrame(model.history_["votes_by_worker"].tolist()).sum()[1] == n_votes[1]


def test_a_round_has_no_requests_once_checks_leave_too_little_for_anybody():
    allocation = replace(Allocation.unlimited((10, 1), 1), money=5, limit=5)
    assert allocation.team.price.min() > 5
    assert not len(allocation.best(None, None, np.ones(1), 0))


def test_skill_on_one_predicate_informs_the_others():
    X, truth = make_screening(600, random_state=0)
    table = SimulatedCrowd(0.9, n_workers=6, spammer_share=0.2).sample(truth, 4, 0).to_long()
    table = table[(table["predicate"] == 0) | (table["worker"] > 1) | (table["item"] == 0)]
    model = ActiveHybridClassifier(workers=dict.fromkeys(range(6), Worker()), predicates=[0, 1])
    accuracy = model.fit(X).tell(table).worker_report()["accuracy"][1]
    assert accuracy[0] < accuracy[1] - 0.1


def test_a_search_can_price_the_expert():
    X, truth = make_screening(400, n_predicates=1, random_state=0)
    crowd = {"crowd": SimulatedCrowd(0.8, hard_share=0.3)}
    teams = [
        {"crowd": Worker(many=True), "expert": Worker(price, accuracy=1.0)} for price in (1.5, 500)
    ]
    model = ActiveHybridClassifier(crowd=crowd, budget_per_item=1, max_rounds=4, random_state=0)
    search = GridSearchCV(
        model,
        {"workers": teams},
        scoring=pool_fbeta,
        cv=PoolRepeats(2, random_state=0),
        refit=False,
    )
    assert search.fit(X, truth[:, 0]).best_index_ == 0


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Worker(-1), ValueError, "price must be"),
        (lambda: Worker(1 / 3), ValueError, "six decimals"),
        (lambda: Worker(0, many=True), ValueError, "without end"),
        (lambda: start({"ann": Worker(accuracy=0.4)}), ValueError, "above chance"),
        (lambda: start({"ann": 3}), TypeError, "dict of Worker"),
        (lambda: start({"ann": Worker(1000)}), ValueError, "raise budget_per_item"),
        (
            lambda: start().cancel(pd.DataFrame({"item": [0], "predicate": 0})),
            ValueError,
            "'worker'",
        ),
    ],
)
def test_bad_terms_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def verdicts(y, rng, worker="model", shared=0.0):
    """Overconfident scores on a coarse scale."""
    logit = 2.0 * (2 * y - 1) + (shared + rng.normal(size=len(y)) * (1 if np.any(shared) else 2))
    p = np.clip(expit(3 * logit).round(1), 0, 1)
    return pd.DataFrame({"item": range(len(y)), "worker": worker, "p": p})


@pytest.mark.parametrize("estimator", [VoteAggregator, CrowdLogisticRegression])
def test_scores_are_calibrated_and_tell_more_than_labels(estimator):
    rng = np.random.default_rng(0)
    y, X = rng.integers(2, size=3000), np.zeros((3000, 1))
    table, losses = verdicts(y, rng), []
    for score in (None, "p"):
        votes = Votes.from_long(
            table.assign(label=table["p"] >= 0.5), gold=pd.Series(y[:600]), score=score
        )
        data = (votes,) if estimator is VoteAggregator else (X, votes)
        losses.append(log_loss(y[600:], estimator().fit(*data).predict_proba(*data)[600:]))
    assert losses[1] < losses[0] - 0.02
    assert losses[1] < log_loss(y, table["p"].clip(0.005, 0.995)) - 0.1


def with_a_person_on_the_hard_cases(names):
    rng = np.random.default_rng(0)
    y, shared = rng.integers(2, size=3000), 1.8 * rng.normal(size=3000)
    models = pd.concat([verdicts(y, rng, name, shared) for name in names])
    hard = np.flatnonzero((models.groupby("item")["p"].mean() - 0.5).abs() < 0.35)
    label = y[hard] ^ (rng.random(len(hard)) < 0.05)
    person = pd.DataFrame({"item": hard, "worker": "ann", "label": label})
    votes = Votes.from_long(pd.concat([models, person]), score="p")
    model = VoteAggregator().fit(votes)
    return model.worker_model_, np.mean(model.predict(votes)[hard] == label)


def test_a_model_does_not_outvote_a_person_who_saw_only_its_hard_cases():
    assert with_a_person_on_the_hard_cases("a")[1] > 0.95


def test_models_that_err_together_count_as_less_than_two():
    workers, _ = with_a_person_on_the_hard_cases("abc")
    assert 3 / (1 + 2 * workers.group_correlation_["models"]) < 2


@pytest.mark.xfail(strict=True, reason="Without a trusted label, she is followed on three in four")
def test_a_person_is_followed_where_models_hesitate_together():
    _, followed = with_a_person_on_the_hard_cases("abc")
    assert followed > 0.9  # the models' majority agrees with her on under two thirds


def test_an_expert_is_asked_where_the_scores_leave_doubt():
    X, truth = make_screening(1000, n_predicates=1, signal=1, random_state=0)
    table = verdicts(truth[:, 0], np.random.default_rng(0))
    votes = Votes.from_long(table, score="p")
    workers = {"expert": Worker(accuracy=1.0)}
    model = ActiveHybridClassifier(
        workers=workers, budget_per_item=0.2, max_rounds=5, random_state=0
    )
    f3 = fbeta_score(truth, model.fit(X, truth[:, 0], votes=votes).transduction_, beta=3)
    assert f3 > fbeta_score(truth, table["p"] >= 0.5, beta=3) + 0.05


@pytest.mark.parametrize("seed", range(2))
def test_an_experts_few_answers_show_that_a_model_includes_too_much(seed):
    X, truth = make_screening(2000, n_predicates=1, selectivity=0.15, signal=1, random_state=seed)
    y, rng = truth[:, 0], np.random.default_rng(seed)
    lenient = expit(4 * y + 1.5 * X[:, 0] / X[:, 0].std() + rng.normal(size=2000) - 1.5)
    table = pd.DataFrame({"item": range(2000), "worker": "llm", "p": lenient})
    model = ActiveHybridClassifier(
        workers={"expert": Worker(accuracy=1.0)}, budget_per_item=0.1, max_rounds=10, random_state=0
    ).fit(X, y, votes=Votes.from_long(table, score="p"))
    assert lenient.round().sum() > 1.8 * y.sum()
    assert model.label_distributions_[:, 1].sum() == pytest.approx(y.sum(), rel=0.2)


@pytest.mark.parametrize("answer", [{"worker": "ann", "label": 0}, {"gold": {0: 0}}])
def test_a_new_source_of_labels_is_learned_from_however_many_votes_came_before(answer):
    X, truth = make_screening(3000, n_predicates=1, random_state=0)
    votes = Votes.from_long(
        pd.DataFrame({"item": range(3000), "worker": "bo", "label": truth[:, 0]})
    )
    model = ActiveHybridClassifier(random_state=0).fit(X, votes=votes)

    def steering():
        return model._run.latest.machine_proba(0)[:5]

    before = steering()
    model.tell(pd.DataFrame({"item": [0], "worker": "bo", "label": 1 - truth[0, 0]}))
    model.tell(pd.DataFrame([{"item": 1, "worker": "bo", "label": 1 - truth[1, 0]}]))
    assert_array_equal(steering(), before)  # too little to be worth a fit
    if "gold" in answer:
        model.tell(pd.DataFrame({"item": [], "label": []}), **answer)
    else:
        model.tell(pd.DataFrame([answer | {"item": 0}]))
    assert not np.array_equal(steering(), before)


@pytest.mark.parametrize("bad", [90, -0.1, "high"])
def test_a_score_must_be_a_probability(bad):
    with pytest.raises(ValueError, match="from 0 to 1"):
        Votes.from_long(pd.DataFrame({"item": [0, 1], "p": [0.5, bad]}), score="p")


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_score_may_be_typed_as_in_a_spreadsheet(dtype):
    typed = pd.Series(["0.9", " 0,9", "90 %", " ", None], dtype=dtype)
    votes = Votes.from_long(pd.DataFrame({"item": range(5), "label": 1, "p": typed}), score="p")
    assert_array_equal(votes.scores, [0.9, 0.9, 0.9, np.nan, np.nan])


def test_scores_and_reasons_follow_their_votes():
    table = pd.DataFrame(
        {"item": [1, 0, 1], "worker": ["b", "a", "a"], "label": ["no", None, "yes"]}
        | {"p": [None, 0.8, 0.6], "reason": ["age", None, " "]}
    )
    votes = Votes.from_long(table, score="p")
    both = Votes.concat([votes[[1]], Votes.from_wide([["no"]]), votes[[0]]]).to_long()
    assert both["label"].tolist() == ["yes", "no", "no", "yes"]
    assert_array_equal(both["score"], [0.6, np.nan, np.nan, 0.8])
    assert both["reason"].fillna("").tolist() == ["", "age", "", ""]
    assert Votes.from_long(table).scores is None


def harm_of_arbitrary_reasons(seed):
    X, truth = make_screening(1500, n_predicates=1, selectivity=0.08, random_state=seed)
    y, names = truth[:, 0], np.array(["a", "b", "c"])
    reason, f3 = np.random.default_rng(0).choice(names, len(y)), []
    for predicates in (names[:1], names):
        model = ActiveHybridClassifier(
            predicates=predicates,
            workers={"ann": Worker(reads=True, accuracy=1)},
            budget_per_item=0.25,
            max_rounds=5,
            random_state=0,
        ).fit(X)
        while len(asked := model.ask()):
            label = y[asked["item"]]
            why = np.where((label == 0) & (len(predicates) > 1), reason[asked["item"]], None)
            model.tell(asked.assign(label=label, reason=why))
        f3.append(fbeta_score(y, model.transduction_, beta=3))
    return f3[0] - f3[1]


def test_reasons_that_the_features_cannot_foresee_do_little_harm():
    assert np.mean([harm_of_arbitrary_reasons(seed) for seed in range(3)]) < 0.05


def test_a_run_recovers_from_taking_those_who_always_say_no_for_experts():
    X, truth = make_screening(2000, random_state=3)
    table = SimulatedCrowd(0.9, n_workers=10).sample(truth, 10, 3).to_long()
    table.loc[table["worker"] < 3, "label"] = 0
    model = ActiveHybridClassifier(random_state=3).fit(X, Votes.from_long(table))
    assert fbeta_score(truth.all(axis=1), model.transduction_, beta=3) > 0.88
