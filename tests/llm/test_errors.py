"""Errors about one text, the server and the account, in the shapes that vendors give them."""

import json
import threading
from dataclasses import replace

import pytest

from skcrowd.llm import _client

pytestmark = [pytest.mark.filterwarnings("ignore:Requests to"), pytest.mark.usefixtures("pauses")]

ODD = "Dear bank, my credit balance is too low.\nThe temperature broke your content policy."
TEXTS = ["a trial", ODD, "a letter"]


@pytest.fixture
def llm(llm):
    return replace(llm, concurrency=1)


def error(message, code=None, **fields):
    return {"error": {"message": message, "code": code, **fields}}


def gemini(code, status, message):
    return code, [error(message, code, status=status)]


def passed_on(status, body):
    """OpenRouter's form of a provider's error."""
    return status, error("Provider returned error", status, metadata={"raw": json.dumps(body)})


def fail_on(chat, text, response):
    chat.respond = lambda each: response if chat.text_of(each) == text else chat.by_keyword(each)


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        ((429, error("Request too large for tiny", "rate_limit_exceeded")), "rejected"),
        ((429, error("Rate limit reached: Limit 6000, Used 0, Requested 7100.")), "rejected"),
        ((413, "<html>Too large</html>"), "rejected"),
        ((400, error("prompt is too long: 210000 tokens > 200000 maximum")), "rejected"),
        ((500, error("No room", 500, type="exceed_context_size_error")), "rejected"),
        ((400, {"error": "The model is loaded with context length of only 4096"}), "rejected"),
        (gemini(400, "INVALID_ARGUMENT", "The input token count (9) exceeds 8."), "rejected"),
        ((400, error("Filtered", innererror={"code": "ResponsibleAIPolicyViolation"})), "refused"),
        ((400, error("Content Exists Risk", "invalid_request_error")), "refused"),
        ((403, error("No", 403, metadata={"flagged_input": ODD})), "refused"),
        ((200, error("No", 403, metadata={"flagged_input": ODD})), "refused"),
        (passed_on(400, error("No", "content_filter")), "refused"),
        ((400, error("Stopped because max_tokens or model output limit was reached.")), "cut off"),
    ],
)
def test_an_error_about_one_text_stops_no_other_and_is_not_retried(llm, chat, response, outcome):
    fail_on(chat, ODD, response)
    assert llm.answer(TEXTS)["outcome"].tolist() == ["answered", outcome, "answered"]
    assert chat.texts == TEXTS
    assert llm.estimate(TEXTS).n_requests == (outcome == "rejected")


@pytest.mark.parametrize(
    ("response", "kind", "message"),
    [
        ((400, error("Your credit balance is too low.")), ValueError, "credit is spent"),
        ((400, error("You reached your specified API usage limits.")), ValueError, "is spent"),
        ((400, error("Blocked", "blocked_api_access")), ValueError, "credit is spent"),
        ((402, error("Insufficient Balance")), ValueError, "credit is spent"),
        ((200, error("Needs more, or fewer max_tokens", 402)), ValueError, "credit is spent"),
        ((429, error("Pay", type="insufficient_quota")), ValueError, "credit is spent"),
        (gemini(429, "RESOURCE_EXHAUSTED", "Your credits are depleted."), ValueError, "is spent"),
        (gemini(400, "INVALID_ARGUMENT", "API key expired."), PermissionError, "your key"),
        ((400, error("It is gone", "model_decommissioned")), ValueError, "model's name"),
    ],
)
def test_an_error_about_the_account_stops_the_job_at_once(llm, chat, response, kind, message):
    fail_on(chat, "a note", response)
    texts = ["a trial", "a note", "a letter"]
    with pytest.raises(kind, match=message):
        llm.answer(texts)
    assert chat.texts == texts[:2]
    assert llm.estimate(texts).n_stored == 1


@pytest.mark.parametrize(
    "response",
    [
        (429, error("Limit 6000, Used 5900, Requested 300. Add credits under Billing.")),
        gemini(429, "RESOURCE_EXHAUSTED", "You exceeded your quota; check your billing details."),
        (429, error("Slow down", input="insufficient_quota. Request too large.")),
        (200, error("Rate-limited upstream", 429)),
        (529, error("Overloaded", type="overloaded_error")),
    ],
)
def test_a_busy_server_is_waited_for_free_of_charge(llm, chat, response):
    script = [response] * 5
    chat.respond = lambda request: script.pop() if script else chat.by_keyword(request)
    assert llm.answer(TEXTS[:1]).loc[0, ["label", "cost"]].tolist() == [1, 0.012]


@pytest.mark.parametrize(
    "words", ["Too high a temperature", "It says out of credit", "A content filter", "No logprobs"]
)
@pytest.mark.parametrize(
    "quote",
    [
        lambda words: error("No JSON", failed_generation=words),
        lambda words: error(f"Off the JSON schema. {words}", "json_validate_failed"),
        lambda words: error(f'Could not use {{"label": "yes", "reason": "{words}'),
        lambda words: error(f"Could not use '{words}'"),
        lambda words: error(f"Failed to parse input at pos 4: {words}"),
        lambda words: {"detail": [{"loc": ["body", "messages"], "msg": "Bad", "input": words}]},
        lambda _: error(f"Cannot take {ODD}"),
        lambda _: f"Cannot take {json.dumps(ODD)[15:-1]}",
    ],
)
def test_what_an_error_quotes_steers_nothing(llm, chat, quote, words):
    fail_on(chat, ODD, (400, quote(words)))
    assert llm.answer([ODD, "a trial"])["outcome"].tolist() == ["rejected", "answered"]
    assert all(
        each | {"messages": 0} == chat.requests[0] | {"messages": 0} for each in chat.requests
    )


@pytest.mark.parametrize(
    "response",
    [
        (400, error("Not with this model", param="logprobs")),
        (403, error("You are not allowed to request logprobs from this model")),
        (400, error("`logprobs` is not supported with this model")),
        (422, {"message": {"detail": [{"loc": ["body", "logprobs"], "msg": "Not permitted"}]}}),
        (400, {"message": "[{'loc': ('body', 'logprobs'), 'msg': 'Not permitted'}]"}),
        gemini(400, "INVALID_ARGUMENT", 'Invalid JSON payload received. Unknown name "logprobs"'),
        passed_on(400, error("Unrecognized request argument supplied: logprobs")),
    ],
)
def test_an_option_is_given_up_however_the_server_names_it(llm, chat, response):
    chat.respond = lambda request: response if "logprobs" in request else chat.by_keyword(request)
    assert llm.answer(TEXTS)["confidence_from"].tolist() == ["stated"] * 3
    assert len(chat.requests) == 4


def test_an_option_that_the_server_has_taken_stays_for_the_other_texts(llm, chat):
    def respond(request):
        if chat.text_of(request) == ODD and "logprobs" in request:
            return 400, error("This provider has no logprobs")
        return chat.by_keyword(request)

    chat.respond = respond
    assert llm.answer(TEXTS)["confidence_from"].tolist() == ["logprobs", "stated", "logprobs"]


@pytest.mark.parametrize("usage", [{"prompt_tokens": "many"}, [1]])
def test_odd_token_counts_lose_no_answer(llm, chat, usage):
    chat.respond = lambda request: chat.by_keyword(request) | {"usage": usage}
    assert llm.answer(TEXTS[:1])["label"].tolist() == [1]


def test_a_silent_server_is_given_up_on(llm, chat, monkeypatch):
    llm.answer(["a letter"])
    monkeypatch.setattr(_client, "REPLY_TIMEOUT", 0.05)
    is_over = threading.Event()
    chat.respond = lambda _: is_over.wait(60) and None
    row = llm.answer(["a trial"]).iloc[0]
    is_over.set()
    assert row["outcome"] == "failed"
    assert "ReadTimeout" in row["explanation"]
