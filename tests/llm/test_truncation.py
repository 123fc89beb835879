"""Servers that cut a long prompt, and answer all the same."""

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Requests to")


def serve(chat, count, fingerprint="fp_ollama"):
    def respond(request):
        usage = {"prompt_tokens": count(chat.text_of(request)), "completion_tokens": 10}
        return chat.by_keyword(request) | {"usage": usage, "system_fingerprint": fingerprint}

    chat.respond = respond


@pytest.mark.parametrize(("context", "kept"), [(4096, 4096), (4096, 2050), (5000, 2502)])
@pytest.mark.parametrize("token", ["word", "字", "7", "слово", "abc "])
def test_ollamas_answer_counts_just_if_the_prompt_fitted(llm, chat, context, kept, token):
    def count(text):
        n_tokens = 150 + text.count(token) + len(text.replace(token, "").split())
        return n_tokens if n_tokens <= context else kept

    serve(chat, count)
    lengths = [300, 2048, 2050, 2502, 3072, context - 1, context + 1, 3 * context]
    table = llm.answer([token * (n - 150) for n in lengths])
    assert table["outcome"].tolist() == ["answered"] * 6 + ["rejected"] * 2
    assert table["label"].count() == 6
    assert table["cost"].iloc[-1] == pytest.approx((100 * kept + 200 * 10) / 1e6)


@pytest.mark.parametrize(
    ("fingerprint", "text", "n_tokens", "outcome"),
    [
        pytest.param(None, "word " * 3000, 2777, "rejected", id="fewer tokens than words"),
        pytest.param(None, "word " * 1900, 2048, "answered", id="a round count elsewhere"),
        pytest.param(None, "word " * 3000, 1, "answered", id="no true count"),
        pytest.param("fp_ollama", "word " * 1900, 2048, "answered", id="a fixed count that fits"),
        pytest.param("fp_ollama", "字" * 6000, 2050, "rejected", id="a fixed count too low"),
    ],
)
def test_where_only_the_count_can_tell(llm, chat, fingerprint, text, n_tokens, outcome):
    serve(chat, lambda _: n_tokens, fingerprint)
    assert llm.answer([text])["outcome"].tolist() == [outcome]


def test_a_usual_count_costs_no_further_request(llm, chat):
    serve(chat, lambda _: 700)
    assert llm.answer(["word " * 500])["outcome"].tolist() == ["answered"]
    assert len(chat.requests) == 1
