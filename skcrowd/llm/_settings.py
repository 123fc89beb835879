"""Which model is asked what, and at what price."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from math import ceil
from os import PathLike
from typing import Any, ClassVar
from urllib.parse import urlsplit

import numpy as np

from skcrowd._decision.team import Worker, coins, money
from skcrowd._utils import MAX_CLASSES, check_whole, preview
from skcrowd.llm._prompt import Prompt
from skcrowd.votes import distinct

MAX_CONCURRENCY, MAX_TOKENS, MAX_TOKEN_PRICE = 256, 10**6, 1e6
# A token is at least a byte, and about four. A chat template adds tokens of its own.
BYTES_PER_TOKEN, TEMPLATE_TOKENS, USUAL_OUTPUT_TOKENS = 4, 100, 60
# A run compares prices before it has seen a reply, and takes a text to be this long: an abstract.
USUAL_TEXT_TOKENS = 350
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class ModelSettings(Worker):
    """The checked parameters of a `LanguageModel`, and the prompts and prices that follow."""

    is_paid_by_token: ClassVar[bool] = True
    price: float = field(init=False, repr=False)
    many: bool = field(default=False, init=False, repr=False)
    model: str
    endpoint: str
    question: str | Mapping[Any, str] | None = None
    _: KW_ONLY
    criteria: str = ""
    classes: Sequence[Any] | Mapping[Any, str] | None = None
    token_prices: tuple[float, float] | None = None
    key_variable: str | None = None
    name: str | None = None
    max_tokens: int = 1000
    concurrency: int = 20
    requests_per_minute: float | None = None
    replies: str | PathLike[str] = "~/.skcrowd/replies.db"

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model.strip():
            raise ValueError(f"model must be a name such as 'llama3.2'; got {self.model!r}.")
        self._check_endpoint()
        self._check_words()
        check_whole(self.max_tokens, "max_tokens", 1, MAX_TOKENS)
        check_whole(self.concurrency, "concurrency", 1, MAX_CONCURRENCY)
        if self.requests_per_minute is not None and not self.requests_per_minute > 0:
            raise ValueError(
                f"requests_per_minute must be above 0; got {self.requests_per_minute}."
            )
        n_bytes = max(len(prompt.instructions) for prompt in self.prompts.values())
        usual = self.coins_for(n_bytes // BYTES_PER_TOKEN + USUAL_TEXT_TOKENS, USUAL_OUTPUT_TOKENS)
        object.__setattr__(self, "price", money(usual))
        object.__setattr__(self, "endpoint", self.endpoint.rstrip("/"))
        super().__post_init__()

    @cached_property
    def labels(self) -> dict[str, Any]:
        """The label that each allowed word stands for."""
        if self.classes is None:
            return {"yes": 1, "no": 0}
        return {str(label): label for label in distinct(list(self.classes), "label").tolist()}

    @cached_property
    def prompts(self) -> dict[Any, Prompt]:
        """The prompt by predicate, or under None if there is one. See its `instructions`."""
        meanings = self.classes.values() if isinstance(self.classes, Mapping) else ()
        labels = dict.fromkeys(self.labels, "") | dict(zip(self.labels, meanings, strict=False))
        usual = "Does the text meet the criteria?" if self.classes is None else "Which label fits?"
        questions = self.question if isinstance(self.question, Mapping) else {None: self.question}
        return {
            predicate: Prompt.of(question or usual, self.criteria, labels)
            for predicate, question in questions.items()
        }

    @property
    def description(self) -> dict[str, Any]:
        """What a report must say for others to repeat this: the `model`, `endpoint`, `prompts`."""
        prompts = [prompt.instructions for prompt in self.prompts.values()]
        return {"model": self.model, "endpoint": self.endpoint, "prompts": prompts}

    def coins_for(self, input_tokens: int, output_tokens: int) -> int:
        """Return the price of some tokens in millionths, rounded up."""
        price = np.dot(self.token_prices or (0, 0), (input_tokens, output_tokens)) / 1e6
        return ceil(round(price * coins(1), 6))

    def _check_endpoint(self) -> None:
        address = urlsplit(str(self.endpoint))
        if "@" in address.netloc or address.query or address.fragment:  # so it is not repeated here
            raise ValueError(
                "The endpoint is stored and reported, so it may hold no password and no query. "
                "Put the key in an environment variable, and name that as key_variable "
                "(--key-variable)."
            )
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError(
                f"endpoint must be an address such as 'http://localhost:11434/v1'; "
                f"got {self.endpoint!r}."
            )
        variable = self.key_variable
        if variable is not None and not (variable.isidentifier() and variable.isupper()):
            raise ValueError(
                "key_variable must be the name of an environment variable, such as 'MY_API_KEY', "
                "and not the key."
            )
        if self.token_prices is None and address.hostname not in _THIS_MACHINE:
            raise ValueError(
                f"Say what {address.hostname} charges for a million tokens of input and of "
                "output, as in token_prices=(0.15, 0.6) or --token-prices 0.15 0.6. Give 0 for "
                "both if it is free."
            )
        prices = (0, 0) if self.token_prices is None else self.token_prices
        if np.shape(prices) != (2,) or not all(0 <= price <= MAX_TOKEN_PRICE for price in prices):
            raise ValueError(
                f"token_prices must be two numbers from 0 to a million; got {prices!r}."
            )
        object.__setattr__(self, "token_prices", tuple(prices))

    def _check_words(self) -> None:
        if not (self.question or self.criteria or self.classes is not None):
            raise ValueError(
                "Say what to ask, with a question, criteria or classes "
                "(--question, --criteria or --class)."
            )
        questions = self.question.values() if isinstance(self.question, Mapping) else None
        for words in [*(questions or [self.question or ""]), self.criteria]:
            if not isinstance(words, str):
                raise TypeError(f"A question or the criteria must be text; got {words!r}.")
        if questions is not None and (self.reads or self.classes is not None):
            raise ValueError("With classes or reads=True there is one question; give it as text.")
        if isinstance(self.classes, str):
            raise ValueError(f"classes must be a list; got the text {self.classes!r}.")
        n_words = len({word.strip().casefold() for word in self.labels})
        if not 2 <= n_words <= MAX_CLASSES or n_words < len(self.labels):
            raise ValueError(
                f"Expected 2 to {MAX_CLASSES:,} classes that differ by more than case; "
                f"got {preview(self.labels)}."
            )
