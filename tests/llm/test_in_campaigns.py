"""A language model as a worker in a campaign."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.campaign.answers._page import history
from skcrowd.campaign.storage._settings import Settings
from skcrowd.cli import main
from skcrowd.workers import Worker

TEXTS = [f"a {kind}, number {n}" for n in range(10) for kind in ("trial", "letter")]
ITEMS = pd.DataFrame({"item": [f"r{n}" for n in range(20)], "text": TEXTS})
COST = 0.012  # of the mock's 100 and 10 tokens


@pytest.fixture
def start(tmp_path):
    def create(items=ITEMS, **terms):
        terms = {"budget": 40, "keep_duplicates": True} | terms
        return Campaign.create(tmp_path / "r.db", items, **terms)

    return create


def test_a_vote_on_the_pool_is_stored_charged_and_reported(start, llm, chat, tmp_path):
    campaign = start(workers={"ann": Worker(2, accuracy=1)}, criteria="Only in people.")
    chat.respond = lambda request: (
        chat.reply(None, "No.") if chat.text_of(request) == TEXTS[3] else chat.by_keyword(request)
    )
    for _ in range(2):
        with pytest.warns(UserWarning, match="1 refused"):
            campaign.vote(llm)
    assert len(chat.requests) == 20
    assert not (tmp_path / ".skcrowd").exists()
    votes = campaign.votes().dropna(subset="label")
    assert votes["score"].round(3).tolist() == [0.9, 0.1, 0.9, *[0.9, 0.1] * 8]
    status = campaign.status()
    assert status.spent == pytest.approx(20 * COST)
    assert status.usage.loc["tiny"].tolist() == [19, 1, 2000, 200, 0.24]
    assert "tiny: 19 answered, 1 abstained, 2,200 tokens, costing 0.24" in str(status)
    assert set(campaign.results()["screened_by"]) <= {"model", "machine"}
    assert "r3" in campaign.ask(1)["item"].tolist()  # what the model passed on

    prompt = " ".join(chat.requests[0]["messages"][0]["content"].split())
    assert "Criteria: Only in people." in prompt
    assert (
        f"The language model tiny was asked about 20 records at {chat.endpoint}, which gave its "
        "version as tiny-2026. Of its replies, 1 held no usable answer and counted for neither "
        f"side. Its confidence was computed from log-probabilities. Its prompt was: “{prompt}”"
    ) in campaign.prisma().methods
    with closing(sqlite3.connect(campaign.path)) as db:
        (event,) = history(db, Settings.read(db), [0])
    assert (event.who, event.explanation) == ("tiny (model)", "It says so.")


def test_as_one_of_the_workers_it_answers_its_own_requests(start, llm, chat):
    campaign = start(workers={"ai": llm, "ann": Worker(2, accuracy=1)})
    batch = campaign.ask(10)
    own = batch[batch["worker"] == "ai"]
    assert campaign.vote(llm, batch)["item"].tolist() == own["item"].tolist() != []
    assert campaign.pending()["request"].tolist() == batch.drop(own.index)["request"].tolist()
    spending = campaign.status().spending.loc["ai"]
    assert (spending["n_votes"], spending["cost"]) == (len(own), pytest.approx(len(own) * COST))
    assert "The language model tiny, here called ai, was asked" in campaign.prisma().methods


@pytest.mark.parametrize("terms", [{"workers": {"ann": Worker(0.1)}}, {"price": 0.1}])
def test_tokens_never_exceed_a_budget_in_money(start, llm, chat, terms):
    campaign = start(budget=0.5, **terms)
    campaign.ask(2)
    with pytest.warns(UserWarning, match="not asked"):
        campaign.vote(llm)
    assert 0 < len(chat.requests) * COST <= 0.3
    status = campaign.status()
    assert (status.pending, status.overspent) == (2, 0)
    campaign.configure(budget=5)
    campaign.vote(llm)
    assert sorted(chat.texts) == sorted(TEXTS)
    assert campaign.status().spent == (3 if "price" in terms else 0.24)  # three whole votes


def test_what_people_are_promised_meanwhile_is_not_spent_on_tokens(start, llm, chat):
    campaign = start(budget=10.5, workers={"ann": Worker(2)})

    def respond(request):
        if len(chat.requests) == 1:
            assert campaign.tell(ITEMS[:5].assign(worker="ann", label=1)).new == 5
            campaign.configure(budget=10.25)
        return chat.by_keyword(request)

    chat.respond = respond
    with pytest.warns(UserWarning, match="not asked"):
        campaign.vote(llm)
    assert 10 < campaign.status().spent <= 10.25


@pytest.mark.filterwarnings("ignore:Requests to")
def test_a_jobs_own_budget_and_its_table_cover_earlier_runs(start, llm, chat):
    campaign = start()
    for _ in range(3):
        table = campaign.vote(llm, budget=0.2)
        assert table["cost"].sum() == pytest.approx(len(chat.requests) * COST)
        assert 0 < table["cost"].sum() <= 0.2
    campaign.vote(llm)
    campaign.merge("r0", "r2")
    assert campaign.vote(llm)["label"].count() == 19
    assert len(chat.requests) == 20


@pytest.mark.filterwarnings("ignore:Requests to")
def test_asking_ends_when_the_budget_cannot_hold_the_models_highest_cost(start, llm):
    llm = replace(llm, max_tokens=1000)
    campaign = start(budget=0.4, workers={"ai": llm, "ann": Worker(1, accuracy=1)})
    for _ in range(12):
        if (batch := campaign.ask()).empty:
            break
        campaign.vote(llm, batch)
    assert (len(campaign.ask()), campaign.status().stage) == (0, "budget")
    campaign.configure(budget=0.9)
    assert set(campaign.ask()["worker"]) == {"ai"}


def test_an_abstention_is_no_vote_for_a_class_named_maybe(start, llm, chat):
    campaign = start(ITEMS[:2], classes=["yes", "no", "Maybe"])
    chat.respond = lambda _: chat.reply(None, "No.")
    with pytest.warns(UserWarning, match="2 refused"):
        campaign.vote(llm)
    assert campaign.votes()["label"].isna().tolist() == [True, True]


def test_classes_that_say_no_and_yes_take_a_yes_no_model(start, llm):
    campaign = start(ITEMS[:2], classes=["Yes", "No"])
    campaign.vote(llm)
    assert campaign.votes()["label"].tolist() == ["Yes", "No"]


def test_each_version_of_a_vote_has_its_own_reason(start, llm, chat):
    campaign = start(ITEMS[:2])
    chat.respond = lambda _: chat.reply("Let me", finish_reason="length")
    with pytest.warns(UserWarning, match="2 cut off"):
        campaign.vote(llm)
    chat.respond = chat.by_keyword
    campaign.vote(replace(llm, max_tokens=99))
    with closing(sqlite3.connect(campaign.path)) as db:
        events = history(db, Settings.read(db), [0])
    assert [each.explanation for each in events] == ["Let me", "It says so."]


@pytest.mark.parametrize("terms", [{}, {"workers": {"ann": Worker(reads=True)}}])
def test_a_budget_in_votes_is_left_to_the_people(start, llm, terms):
    campaign = start(**terms)
    asked = campaign.ask(5)
    if terms:  # the user may have meant a price of 1 in money
        with pytest.raises(ValueError, match="how much they may cost"):
            campaign.vote(llm)
    campaign.vote(llm, budget=1)
    assert campaign.pending().equals(asked)
    assert (campaign.status().spent, len(campaign.votes())) == (0, 20)


def test_a_job_that_fails_keeps_its_votes(start, llm, chat):
    campaign = start()
    chat.respond = lambda request: (
        (401, "") if len(chat.requests) == 6 else chat.by_keyword(request)
    )
    with pytest.raises(PermissionError):
        campaign.vote(replace(llm, concurrency=1))
    assert len(campaign.votes()) == 5
    campaign.vote(llm)
    assert (len(campaign.votes()), len(chat.requests)) == (20, 21)


def test_a_full_disk_does_not_deny_the_replies_that_were_stored(start, chat, monkeypatch, capsys):
    campaign, connect = start(), sqlite3.connect

    def without_room(*args, **kwargs):
        db = connect(*args, **kwargs)
        if len(chat.requests) == 6:
            db.execute("PRAGMA max_page_count = 1")  # SQLite raises this to the present size
        return db

    chat.respond = lambda _: chat.reply(f'{{"label": "yes", "reason": "{"So. " * 3000}"}}')
    words = f"--model tiny --endpoint {chat.endpoint} --question Trial? --concurrency 1".split()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", without_room)
        assert main(["vote", str(campaign.path), *words]) == 1
    message = capsys.readouterr().err
    assert "disk is full. What was stored before this error is kept" in message
    assert campaign.status().usage.at["tiny", "n_answers"] == 5
    assert main(["vote", str(campaign.path), *words]) == 0
    assert (len(campaign.votes()), len(chat.requests)) == (20, 21)


def test_one_name_stands_for_one_prompt(start, llm, chat):
    campaign = start(pd.concat([ITEMS[:2], ITEMS[:1].assign(item="twin")]), screeners=["Ann"])
    chat.respond = lambda _: (404, "")
    with pytest.raises(ValueError, match="404"):
        campaign.vote(replace(llm, question="A typo?"))
    chat.respond = chat.by_keyword
    campaign.vote(llm)
    for change in ({"question": "Is it new?"}, {"endpoint": f"{llm.endpoint}/other"}):
        with pytest.raises(ValueError, match="another name"):
            campaign.vote(replace(llm, **change))
    with pytest.raises(ValueError, match="'Ann' is not a model"):
        campaign.vote(replace(llm, name="ann"))
    campaign.vote(replace(llm, name="again"))
    campaign.configure(model_voters=[])
    assert campaign.votes()["worker"].value_counts().to_dict() == {"tiny": 3, "again": 3}
    assert set(campaign.results()["screened_by"]) == {"model"}
    assert "typo" not in campaign.prisma().methods


def test_the_questions_must_be_the_campaigns(start, llm):
    campaign = start(predicates=["trial", "older"])
    for wrong, message in [
        (llm, "a question for each of 'trial', 'older'"),
        (replace(llm, question={"trial": "A trial?"}), "expected 'trial', 'older'"),
        (replace(llm, classes=["a", "b"]), "screening asks yes or no"),
    ]:
        with pytest.raises(ValueError, match=message):
            campaign.vote(wrong)
    campaign.vote(replace(llm, question={"older": "Older?", "trial": "A trial?"}))
    campaign.vote(replace(llm, reads=True, name="reader"))
    assert campaign.votes()["predicate"].value_counts().to_dict() == dict.fromkeys(
        ["trial", "older", "*"], 20
    )


@pytest.mark.parametrize(
    ("terms", "asked", "labels"),
    [
        ({"criteria": "Trials only."}, "meet the criteria?\n\nCriteria: Trials only.", [1, 0]),
        ({"predicates": ["a trial", "older"]}, "this rule: a trial AND older?", [1, 0]),
        ({"classes": ["letter,", "trial,"]}, "Which label fits?", ["trial,", "letter,"]),
        ({"classes": [0, 1, 2]}, '- "2"', [0, 0]),
    ],
)
def test_the_command_asks_what_the_campaign_asks(start, chat, capsys, terms, asked, labels):
    campaign = start(**terms)
    words = ["vote", str(campaign.path), "--model", "tiny", "--endpoint", chat.endpoint]
    before = campaign.path.read_bytes()
    assert main([*words, "--estimate"]) == 0
    assert ": 20. Stored before: 0." in capsys.readouterr().out
    assert (campaign.path.read_bytes(), chat.requests) == (before, [])
    assert main([*words, "--pending"]) == 1
    assert "No requests go to 'tiny'" in capsys.readouterr().err
    assert not chat.requests
    assert main(words) == 0
    assert asked in chat.requests[0]["messages"][0]["content"]
    assert campaign.votes()["label"].tolist()[:2] == labels
    assert "tiny" in campaign.report()


def test_a_version_4_file_opens_with_its_replies(tmp_path):
    campaign = Campaign(
        shutil.copy(Path(__file__).parents[1] / "fixtures/campaign_v4.db", tmp_path)
    )
    status = campaign.status()
    assert status.usage.loc["llm", ["n_answers", "n_abstentions"]].tolist() == [4, 0]
    assert status.spent == 1 + status.usage.at["llm", "cost"] > 1
    assert "Question: Is it a trial?" in campaign.prisma().methods
