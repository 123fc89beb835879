"""A language model as a worker in the active classifiers."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skcrowd import ActiveCrowdClassifier, ActiveHybridClassifier
from skcrowd.workers import Worker

TEXTS = [f"a {kind} number n{n}" for n in range(20) for kind in ("trial", "letter")]
X, TRUTH = TfidfVectorizer().fit_transform(TEXTS), np.tile([1, 0], 20)
COST = 0.012  # of the mock's 100 and 10 tokens


def screener(llm, **terms):
    workers = {"ai": llm, "eve": Worker(1, accuracy=1)}
    terms = {"workers": workers, "budget_per_item": 0.2, "max_rounds": 4} | terms
    return ActiveHybridClassifier(random_state=0, **terms)


def finish(model, truth=TRUTH):
    while len(asked := model.ask()):
        assert set(asked["worker"]) == {"eve"}
        model.tell(asked.assign(label=truth[asked["item"]]))
    return model


def test_it_answers_for_itself_and_is_charged_for_tokens(llm, chat):
    model = finish(screener(llm).fit(X, texts=TEXTS))
    n_replies, spending = len(chat.requests), model.spending_
    assert spending.loc["ai", ["n_votes", "cost"]].tolist() == pytest.approx(
        [n_replies, n_replies * COST]
    )
    assert n_replies > spending.at["eve", "n_votes"] > 0
    assert model.spent_ == pytest.approx(spending["cost"].sum())
    assert model.spent_ == pytest.approx(model.history_["cost"].sum())
    assert model.replies_["explanation"].tolist() == ["It says so."] * n_replies
    assert model.votes_.worker_groups.tolist() == ["models", None]
    assert model.transduction_.tolist() == TRUTH.tolist()

    again = finish(pickle.loads(pickle.dumps(screener(llm).fit(X, texts=TEXTS))))
    assert (len(chat.requests), again.spent_) == (n_replies, model.spent_)


def test_it_takes_the_classes_of_a_labelling_and_reads_a_pipelines_texts(llm, chat):
    machine = make_pipeline(TfidfVectorizer(), LogisticRegression())
    workers = {"ai": replace(llm, question="What is it?")}
    model = ActiveCrowdClassifier(machine, classes=["trial", "letter", "essay"], workers=workers)
    assert not len(model.set_params(max_rounds=3).fit(TEXTS[:20]).ask())
    assert not len(model.add(["one essay", "the essay"]).ask())
    assert model.transduction_[:20].tolist() == ["trial", "letter"] * 10
    assert model.votes_[20:].to_long()["label"].tolist() == ["essay"] * 2
    assert model.votes_.worker_groups.tolist() == ["models"]


@pytest.mark.parametrize(
    ("terms", "predicates"), [({"question": {"a": "A?", "b": "B?"}}, "ab"), ({"reads": True}, "*")]
)
def test_several_predicates(llm, terms, predicates):
    model = screener(llm, predicates=["a", "b"], workers={"ai": replace(llm, **terms)})
    finish(model.fit(X, texts=TEXTS))
    assert set(model.votes_.to_long()["predicate"]) == set(predicates)


@pytest.mark.filterwarnings("ignore:Requests to", "ignore:The run is over")
def test_long_texts_cannot_overspend(llm, chat):
    usage = {"prompt_tokens": 2000, "completion_tokens": 0}
    chat.respond = lambda request: chat.by_keyword(request) | {"usage": usage}
    model = screener(llm, workers={"ai": llm}, budget_per_item=0.05, max_rounds=3)
    finish(model.fit(X, texts=[text + " word" * 400 for text in TEXTS]))
    assert 1.5 < model.spent_ == pytest.approx(0.2 * len(chat.requests))
    assert model.spent_ <= 2
    assert (model.stop_reason_, len(model.pending_)) == ("budget", 0)


def test_an_abstention_is_paid_for_and_not_asked_again(llm, chat):
    chat.respond = lambda _: chat.reply(None, refusal="No.")
    model = screener(llm, workers={"ai": llm}, budget_per_item=1).fit(X[:6], texts=TEXTS[:6])
    with pytest.warns(UserWarning, match="refused|run is over"):
        finish(model)
    assert (model.n_votes_, model.spent_, len(model.replies_)) == (0, pytest.approx(6 * COST), 6)


def test_a_failure_keeps_the_replies_and_frees_the_round(llm, chat):
    chat.respond = lambda request: (
        (401, "") if len(chat.requests) == 4 else chat.by_keyword(request)
    )
    model = screener(replace(llm, concurrency=1), budget_per_item=2).fit(X, texts=TEXTS)
    with pytest.raises(PermissionError):
        model.ask()
    assert (model.n_votes_, model.spent_, len(model.pending_)) == (3, pytest.approx(3 * COST), 0)
    finish(model)
    assert model.spending_.at["ai", "n_votes"] == len(chat.requests) - 1 > 3


def test_a_failure_of_one_model_leaves_no_request_to_another_open(llm, chat):
    workers = {"ai": replace(llm, capacity=2), "other": replace(llm, model="large")}
    model, chat.respond = screener(llm, workers=workers).fit(X, texts=TEXTS), lambda _: (401, "")
    with pytest.raises(PermissionError):
        model.ask()
    assert not len(model.pending_)


def test_rounds_that_fail_do_not_count(llm, chat):
    model, chat.respond = screener(llm).fit(X, texts=TEXTS), lambda _: (401, "")
    for _ in range(4):
        with pytest.raises(PermissionError):
            model.ask()
    chat.respond = chat.by_keyword
    assert finish(model).transduction_.tolist() == TRUTH.tolist()


@pytest.mark.parametrize("classes", [[0, 1], ["no", "yes"], ["include", "exclude"]])
def test_classes_that_say_no_and_yes_leave_the_question_as_it_is(llm, chat, classes):
    llm.answer(TEXTS)
    model = ActiveCrowdClassifier(classes=classes, workers={"ai": llm}, max_rounds=2)
    model.fit(X, texts=TEXTS).ask()
    no, yes = classes if classes[0] != "include" else classes[::-1]
    assert model.transduction_.tolist() == [yes, no] * 20
    assert (model.votes_.scores is not None) == (classes[1] == yes)
    assert len(chat.requests) == len(TEXTS)


def test_votes_in_hand_count_once(llm):
    votes = llm.vote(TEXTS)
    with pytest.raises(ValueError, match="List that model in workers as 'tiny'"):
        screener(llm).fit(X, votes=votes, texts=TEXTS)
    model = finish(screener(llm, workers={"tiny": llm}).fit(X, votes=votes, texts=TEXTS))
    assert (model.votes_.n_votes, model.spent_) == (len(TEXTS), 0)


def test_texts_in_another_order_than_the_rows_are_refused(llm):
    with pytest.raises(ValueError, match="another order"):
        screener(llm).fit(pd.DataFrame(X.toarray()), texts=pd.Series(TEXTS)[::-1])


def test_a_rehearsal_calls_no_model(llm, chat):
    model = screener(llm).fit(X, TRUTH)
    n_votes, cost = model.spending_.loc["ai", ["n_votes", "cost"]]
    assert cost == pytest.approx(n_votes * llm.price) != 0
    model.set_params(budget_per_item=1, max_rounds=8).ask()
    assert not chat.headers


@pytest.mark.parametrize(
    ("terms", "texts", "message"),
    [
        ({}, None, "give them as texts="),
        ({}, TEXTS[:3], "40 rows, but there are 3 texts"),
        ({"workers": None}, TEXTS, "among the workers of a live run"),
        ({"predicates": ["a", "b"]}, TEXTS, "a question for each"),
    ],
)
def test_bad_input(llm, terms, texts, message):
    with pytest.raises(ValueError, match=message):
        screener(llm, **terms).fit(X, texts=texts)
