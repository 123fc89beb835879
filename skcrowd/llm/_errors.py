"""What a server's error is about: one text, the server, or the account.

An error may quote the text or the model's reply, which can hold any words. So it is judged by its
status and its codes, and by its message only as far as that is the server's own.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from skcrowd.llm._replies import CUT_OFF, REFUSED, REJECTED

# The server asks for patience, could not be reached, failed, or failed after it took the request.
BUSY, UNREACHABLE, BROKEN, DROPPED = "busy", "unreachable", "broken", "dropped"
# It objects to something in the request, which may be the text or may be in every request.
INVALID = "invalid"
# No other text would fare better.
NO_CREDIT, DENIED, NO_MODEL = "no credit", "denied", "no model"
REDIRECTED, UNKNOWN = "redirected", "unknown"

# Not every server takes these, so each is given up if an error names it. The likes of OpenAI's
# reasoning models know `max_tokens` only as `max_completion_tokens`.
OPTIONS = {
    "max_tokens": r"max_completion_tokens",
    "top_logprobs": r"top.?log.?probs",
    "logprobs": r"log.?probs",
    "temperature": r"temperature",
    "maxLength": r"max.?length",
    "response_format": r"response.?format|json.?schema",
}

# Under these codes, all that an error says is about what the model wrote.
_BAD_GENERATION = {"json_validate_failed", "output_parse_failed", "tool_use_failed"}
# An error's kind is that of its code, or else of its message, or else of its status.
_CODES = {
    NO_CREDIT: "insufficient_quota billing_error billing_hard_limit_reached billing_not_active "
    "blocked_api_access insufficient_balance",
    DENIED: "invalid_api_key account_deactivated organization_restricted failed_precondition",
    NO_MODEL: "model_not_found model_decommissioned invalid_model",
    REFUSED: "content_filter content_policy_violation responsibleaipolicyviolation flagged_input",
    REJECTED: "context_length_exceeded exceed_context_size_error string_above_max_length",
}
_PHRASES = {
    NO_CREDIT: r"credit balance|insufficient (balance|credit|funds)|out of credit"
    r"|credits are depleted|spend(ing)? (limit|cap)|specified (\w+ )?api usage limit",
    DENIED: r"api key (not valid|expired)|(valid|incorrect) api key|organization has been disabled",
    REFUSED: r"content (management |filtering )?(filter|policy)|content exists risk"
    r"|flagged as potentially violating",
    CUT_OFF: r"(output limit|max_tokens) was reached",
    REJECTED: r"context (length|size|window)|input token count"
    r"|(prompt|input|request) (is )?too (long|large)",
}
_STATUSES = {
    400: INVALID,
    401: DENIED,
    402: NO_CREDIT,
    403: DENIED,
    404: NO_MODEL,
    408: BROKEN,
    409: BROKEN,
    413: REJECTED,
    422: INVALID,
    498: BUSY,  # Groq has no capacity
    503: BUSY,
    529: BUSY,  # Anthropic is overloaded
}
_STATUS_CLASSES = {2: DROPPED, 3: REDIRECTED, 4: UNKNOWN}
# Servers give these to errors of any kind, so the message must tell.
_VAGUE_STATUSES = (400, 403, 422)

# The fields that say what went wrong, or hold others that do. Those that echo are not among them.
_CODE_FIELDS = ("code", "type", "status", "error_type")
_PARAMETER_FIELDS = ("param", "loc")
_MESSAGE_FIELDS = ("error", "message", "detail", "msg", "raw")
_INNER_FIELDS = (*_MESSAGE_FIELDS, "innererror", "metadata")

# A quotation starts with JSON, a colon after the likes of "output", or a quote mark. A single word
# in quote marks is none, since that is how servers name a parameter.
_QUOTATION = re.compile(
    r"""(?P<name>(?P<mark>["'`])[^\s"'`]+(?P=mark))
    | \{\s*\\?" | ["`\u201c\u2018\u00ab] | (?<!\w)'
    | \bjson:
    | \b(generat\w+|output|input|text|content|reply|response|got|pars\w+)(\ \w+){0,3}(?<!error):""",
    re.IGNORECASE | re.VERBOSE,
)
ECHO_WORDS = 3  # so many words in a row that were also sent are an echo


class Complaint(NamedTuple):
    """What an error says for itself, in lower case."""

    status: int
    codes: set[str]
    parameters: str  # those that it objects to
    words: str  # of its messages, without punctuation

    @classmethod
    def of(cls, status: int, body: str, sent: list[str]) -> "Complaint":
        """Read the body of a response to a request that held the texts `sent`."""
        codes, parameters, words = set[str](), [], []
        for error in _errors(_decoded(body)):
            codes |= {str(error[name]).lower() for name in _CODE_FIELDS if name in error}
            codes |= {"flagged_input"} & set(error)  # OpenRouter's moderation has no other mark
            parameters += [str(error[name]).lower() for name in _PARAMETER_FIELDS if name in error]
            for name in _MESSAGE_FIELDS:
                if isinstance(message := _decoded(error.get(name)), str):
                    words += _without_echoes(_words(_before_quotation(message)), sent)
        if codes & _BAD_GENERATION:
            parameters, words = [], []
        if status == 200:  # a gateway sends this before it knows, and the true status as a code
            status = min((int(code) for code in codes if re.fullmatch(r"4\d\d", code)), default=200)
        return cls(status, codes, " ".join(parameters), " ".join(words))

    @property
    def kind(self) -> str:
        """The outcome of the text, or else what is wrong with the server or the account."""
        for kind, codes in _CODES.items():
            if self.codes & set(codes.split()):
                return kind
        if self.status == 429:
            return _kind_of_limit(self.words)
        if self.status in _VAGUE_STATUSES:
            for kind, phrase in _PHRASES.items():
                if re.search(phrase, self.words):
                    return kind
        return _STATUSES.get(self.status) or _STATUS_CLASSES.get(self.status // 100, BROKEN)

    def refused_option(self, options: frozenset[str]) -> str | None:
        """Return the one of some `OPTIONS` that the server does not take, if that is the error."""
        if self.kind not in (INVALID, DENIED) or self.status not in _VAGUE_STATUSES:
            return None
        said = f"{self.parameters} {self.words}"
        named = [name for name, pattern in OPTIONS.items() if re.search(pattern, said)]
        return next((name for name in named if name in options), None)


def _kind_of_limit(words: str) -> str:
    """Tell a rate limit that passes from one that no waiting lifts."""
    if re.search(_PHRASES[NO_CREDIT], words):
        return NO_CREDIT
    if amounts := re.search(r"limit (\d{1,12}) (?:used \d+ )?requested (\d{1,12})", words):
        return REJECTED if int(amounts[2]) > int(amounts[1]) else BUSY
    return REJECTED if "request too large" in words else BUSY


def _decoded(value: Any) -> Any:
    """Decode a string that is all JSON, as which a gateway passes on its provider's error."""
    with suppress(RecursionError, TypeError, ValueError):
        return json.loads(value)
    return value


def _errors(body: Any) -> Iterator[dict[str, Any]]:
    """Yield the objects that describe an error, however the server has nested them."""
    waiting = [{"message": body} if isinstance(body, str) else body]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict) and isinstance(value.get("choices"), list):
            # The rest of a choice is the model's reply.
            holders = [each for each in [value, *value["choices"]] if isinstance(each, dict)]
            waiting += [{"error": each.get("error")} for each in holders]
        elif isinstance(value, dict):
            yield value
            waiting += [_decoded(value.get(name)) for name in _INNER_FIELDS]


def _before_quotation(message: str) -> str:
    starts = (mark.end() for mark in _QUOTATION.finditer(message) if not mark["name"])
    return message[: next(starts, None)]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.replace("\\n", " ").lower())


def _without_echoes(words: list[str], sent: list[str]) -> list[str]:
    """Drop the runs of words that were sent, or that are the whole of a shorter text."""
    echoed = set[int]()
    for source in filter(None, map(_words, sent)):
        n = min(ECHO_WORDS, len(source))
        runs = {tuple(source[start : start + n]) for start in range(len(source))}
        for start in range(len(words) - n + 1):
            if tuple(words[start : start + n]) in runs:
                echoed.update(range(start, start + n))
    return [word for place, word in enumerate(words) if place not in echoed]
