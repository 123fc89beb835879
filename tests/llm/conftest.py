import pytest

from skcrowd.llm import LanguageModel


@pytest.fixture
def llm(chat):
    """A model whose usual reply from the mock, of 100 and 10 tokens, costs 0.012."""
    return LanguageModel(
        "tiny", chat.endpoint, "Is it a trial?", token_prices=(100, 200), max_tokens=20
    )
