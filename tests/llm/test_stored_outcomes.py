"""Replies that an earlier release stored under a wrong outcome."""

import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from skcrowd import Campaign

YES = '{"label": "yes", "confidence": 0.75}'


def rewrite(path, **values):
    with closing(sqlite3.connect(path)) as db, db:
        for name, value in values.items():
            db.execute(f"UPDATE replies SET {name} = ?", [value])


@pytest.mark.parametrize(
    "explanation",
    [
        f'<thought>On {{"text": "a"}}</thought>{YES}',
        json.dumps({"message": {"content": [{"type": "text", "text": YES}]}}),
    ],
)
def test_an_answer_that_was_stored_as_malformed_is_a_vote(llm, chat, tmp_path, explanation):
    llm.answer(["a letter"])
    rewrite(tmp_path / ".skcrowd/replies.db", outcome="malformed", explanation=explanation)
    assert llm.answer(["a letter"]).loc[0, ["label", "score", "cost"]].tolist() == [1, 0.75, 0.012]
    assert len(chat.requests) == 1


def test_in_a_campaign_it_replaces_the_maybe(llm, chat, tmp_path):
    items = pd.DataFrame({"item": [1], "text": ["a letter"]})
    campaign = Campaign.create(tmp_path / "r.db", items, budget=5)
    chat.respond = lambda _: chat.reply("Hm.")
    with pytest.warns(UserWarning, match="1 malformed"):
        campaign.vote(llm)
    rewrite(campaign.path, explanation=f"<thought>{{}}</thought>{YES}")
    campaign.vote(llm)
    assert campaign.votes()["label"].tolist() == [1]
    assert len(chat.requests) == 1


def test_a_stored_answer_to_a_cut_prompt_is_asked_again(llm, chat, tmp_path):
    texts = ["letter " * 5000]
    llm.answer(texts)
    rewrite(tmp_path / ".skcrowd/replies.db", label="yes", input_tokens=2050)
    assert llm.answer(texts)["label"].tolist() == [0]
    assert llm.estimate(texts).n_requests == 0
