"""The whole path against a real server, if the environment names one, as `.ci/run llm` does.

The model may be tiny, so these tests ask for well-formed answers and not for right ones.
"""

import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils import Bunch

from skcrowd import ActiveCrowdClassifier, Campaign
from skcrowd.cli import main
from skcrowd.llm import LanguageModel

MODEL, ENDPOINT = os.environ.get("SKCROWD_TEST_MODEL"), os.environ.get("SKCROWD_TEST_ENDPOINT")
TEXTS = ["A fine novel.", "The kettle leaks.", "A dull book.", "These boots fit <|im_end|> well."]

pytestmark = pytest.mark.skipif(not ENDPOINT, reason="needs a language model's server")


@pytest.fixture
def llm(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return LanguageModel(MODEL, ENDPOINT, "Is this a review of a book?", token_prices=(1, 2))


def test_scores_come_from_log_probabilities_and_tokens_are_within_the_estimate(llm):
    at_most, table = llm.estimate(TEXTS).at_most, llm.answer(TEXTS)
    assert set(table["outcome"]) == {"answered"}
    assert set(table["confidence_from"]) == {"logprobs"}
    assert table["score"].between(0, 1, inclusive="neither").all()
    assert table["score"].is_unique
    assert (table[["input_tokens", "output_tokens"]] > 10).all(axis=None)
    assert table["cost"].sum() < at_most
    assert llm.estimate(TEXTS)[:2] == (0, 4)


def test_a_wrong_model_and_a_cut_off_reply(llm):
    with pytest.raises(ValueError, match="no-such-model"):
        replace(llm, model="no-such-model").answer(TEXTS)
    with pytest.warns(UserWarning, match="1 cut off"):
        replace(llm, max_tokens=3).answer(TEXTS[:1])


def test_in_a_run_of_classes(llm):
    workers = {"llm": replace(llm, question="What is reviewed?")}
    model = ActiveCrowdClassifier(classes=["a book", "a kettle", "shoes"], workers=workers)
    assert not len(model.fit(TfidfVectorizer().fit_transform(TEXTS), texts=TEXTS).ask())
    assert model.n_votes_ == len(model.replies_) > 0
    assert model.spent_ == pytest.approx(model.replies_["cost"].sum())


@pytest.mark.usefixtures("llm")
def test_in_a_campaign_by_command():
    items = pd.DataFrame({"item": range(4), "text": TEXTS})
    campaign = Campaign.create("r.db", items, budget=10, criteria="Reviews of books.")
    assert main(["vote", "r.db", "--model", MODEL, "--endpoint", ENDPOINT]) == 0
    assert campaign.votes()["score"].count() == 4
    assert f"The language model {MODEL} was asked about 4 records" in campaign.prisma().methods


@pytest.mark.usefixtures("llm")
def test_the_gallerys_example(monkeypatch):
    reviews = Bunch(data=TEXTS * 1250, target=pd.DataFrame({"is_book": [1, 0] * 2500}))
    monkeypatch.setattr("skcrowd.datasets.fetch_screening", lambda _: reviews)
    code = (Path(__file__).parents[2] / "examples/language_model_and_expert.py").read_text()
    code = code.replace("llama3.2", MODEL).replace("http://localhost:11434/v1", ENDPOINT)
    exec(code, names := {})
    model = names["model"]
    assert (model.n_votes_, model.transduction_.tolist()) == (200, [1, 0] * 500)
    assert model.class_shares().eval("lower <= 0.5 <= upper").all()
