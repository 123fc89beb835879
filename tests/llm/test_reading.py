"""The shapes in which servers send an answer, or a reply that has none."""

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Requests to")

YES = '{"label": "yes", "confidence": 0.75, "reason": "Lots were drawn."}'
DRAFT = 'Perhaps {"label": "no"}, given {"text": "a"} and {this}.'


def part(text):
    return {"type": "text", "text": text}


@pytest.mark.parametrize(
    "choice",
    [
        {"content": [{"type": "thinking", "thinking": [part(DRAFT)]}, part(YES)]},
        {"content": [{"type": "reasoning", "text": DRAFT}, part(YES[:12]), part(YES[12:])]},
        {"content": f"<thought>{DRAFT}</thought>{YES}"},
        {"content": f"[THINK]{DRAFT}[/THINK]\n```json\n{YES}\n```"},
        {"content": f"{DRAFT}</think>{YES}"},
        {"content": f"{YES}<thinking>{DRAFT}</thinking>"},
        {"content": f'On {{"text": "a"}} I say {YES} {{done}}'},
        {"content": f"{YES}\n{YES}"},
        {"content": YES.replace("Lots", "It has </think>. Lots")},
        {"content": "", "message": {"content": "", "reasoning_content": YES}},
        {"content": f"{YES}\n\n\n", "finish_reason": "length"},
        {"content": f"<think>{DRAFT}</think>{YES}", "finish_reason": "length"},
        {"content": YES, "finish_reason": "error"},
        {"content": YES, "finish_reason": None},
    ],
)
def test_a_whole_answer_is_a_vote_whatever_surrounds_it(llm, chat, choice):
    chat.respond = lambda _: chat.reply(**choice)
    row = llm.answer(["a text"]).iloc[0]
    assert (row["outcome"], row["label"], row["score"]) == ("answered", 1, 0.75)
    assert len(chat.requests) == 1


@pytest.mark.parametrize(
    ("choice", "outcome"),
    [
        ({"content": f"<think>So {YES}", "finish_reason": "length"}, "cut off"),
        ({"content": f"So {YES}", "finish_reason": "model_length"}, "cut off"),
        ({"content": "", "message": {"reasoning": YES}, "finish_reason": "MAX_TOKENS"}, "cut off"),
        ({"content": "", "message": None, "finish_reason": "content_filter: OTHER"}, "refused"),
        ({"content": "", "finish_reason": "SAFETY"}, "refused"),
        ({"content": "", "finish_reason": "refusal"}, "refused"),
        ({"content": f"<thought>{YES}</thought>"}, "malformed"),
    ],
)
def test_a_final_abstention_has_its_name_and_is_bought_once(llm, chat, choice, outcome):
    chat.respond = lambda _: chat.reply(**choice)
    for _ in range(2):
        assert llm.answer(["a text"])["outcome"].tolist() == [outcome]
    assert len(chat.requests) == 1


@pytest.mark.usefixtures("pauses")
@pytest.mark.parametrize(
    "ending",
    [
        {"finish_reason": "error"},
        {"finish_reason": "insufficient_system_resource"},
        {"finish_reason": "abort"},
        {"finish_reason": None},
        {"error": {"code": 502, "message": "The provider hung up"}},
    ],
)
def test_a_reply_that_broke_off_is_asked_for_again(llm, chat, ending):
    llm.answer(["a letter"])
    chat.respond = lambda _: chat.reply(YES[:9], **ending)
    assert llm.answer(["a trial"])["outcome"].tolist() == ["failed"]
    chat.respond = chat.by_keyword
    assert llm.answer(["a trial"])["label"].tolist() == [1]
