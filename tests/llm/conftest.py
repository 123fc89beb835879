import pytest

from skcrowd.llm import LanguageModel, _job


@pytest.fixture
def llm(chat):
    """A model whose usual reply from the mock, of 100 and 10 tokens, costs 0.012."""
    return LanguageModel(
        "tiny", chat.endpoint, "Is it a trial?", token_prices=(100, 200), max_tokens=20
    )


@pytest.fixture
def pauses(monkeypatch):
    """Skip the job's pauses on a clock of its own, and list them."""

    class Clock(list):
        sleep = list.append

        def monotonic(self):
            return sum(self)

    monkeypatch.setattr(_job, "time", clock := Clock())
    return clock
