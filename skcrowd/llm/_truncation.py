"""Find out whether a server cut a prompt to fit its context, which it does without saying so."""

from collections.abc import Callable

from skcrowd.llm._prompt import Prompt
from skcrowd.llm._replies import REJECTED, Reply

# No cut leaves fewer tokens than half of a very small context. A lower count is not a true one.
FEWEST_KEPT = 256
# Ollama cuts to its context, or to half of it and a few tokens. People choose round contexts.
ROUND_NUMBERS, FEW_TOKENS = (256, 500), 4
# English has four or five bytes to a token.
MANY_BYTES_PER_TOKEN = 6
_MORE = " and so on"


def is_too_few(n_tokens: int, prompt: Prompt, text: str) -> bool:
    """Return whether a server read fewer tokens than the chat has words, each of which has one."""
    return FEWEST_KEPT <= n_tokens < len(prompt.instructions.split()) + len(text.split())


def was_cut_by_ollama(
    n_tokens: int, prompt: Prompt, text: str, count: Callable[[Prompt, str], int]
) -> bool:
    """Return whether Ollama may have cut a chat of which it read `n_tokens`.

    It cuts every chat that is too long to the same length. So a few more words change the count
    of a whole chat, and not that of a cut one. `count` asks the server, which takes time, so only
    a round or a low count is tested.
    """
    is_round = any((n_tokens + 1) % step <= FEW_TOKENS + 1 for step in ROUND_NUMBERS)
    n_bytes = len(f"{prompt.instructions}{text}".encode(errors="replace"))
    is_low = n_bytes > MANY_BYTES_PER_TOKEN * n_tokens
    if n_tokens < FEWEST_KEPT or not (is_round or is_low):
        return False
    if count(prompt, text + _MORE) not in (n_tokens, 0):
        return False
    # The test shows nothing if even the shortest chat keeps its count.
    shortest = Prompt.of("", "", dict.fromkeys(prompt.labels[:2], ""))
    if 0 < count(shortest, "") == count(shortest, _MORE):
        return is_round and is_low
    return True


def as_cut(reply: Reply) -> Reply:
    """Take the vote out of a reply to a cut prompt, and keep its cost."""
    advice = (
        f"The server read only {reply.input_tokens:,} tokens of the prompt. Raise its context "
        "length, which for Ollama is OLLAMA_CONTEXT_LENGTH."
    )
    return reply._replace(
        outcome=REJECTED, label=None, confidence=None, confidence_from=None, explanation=advice
    )
