"""One request to a server that speaks OpenAI's chat protocol, and what its errors are about.

An error may quote the text or the model's reply, which can hold any words. So it is judged by its
status and its codes, and by its message only as far as that is the server's own.
"""

import json
import os
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from skcrowd._utils import preview
from skcrowd._utils.optional import require
from skcrowd.llm._prompt import UNREADABLE, Prompt, as_cut, is_too_few, was_cut_by_ollama
from skcrowd.llm._replies import CUT_OFF, FAILED, MALFORMED, REFUSED, REJECTED, RESUME, Reply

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


MOST_LOGPROBS, FEW_LOGPROBS = 20, 5  # the protocol's limit, and that of some hosts
MOST_TOKENS = 10**9  # in one request, far beyond any model's context
# Seconds to wait for a connection, and for a reply. A local server queues requests for minutes.
CONNECT_TIMEOUT, REPLY_TIMEOUT = 5, 600


class RetryError(Exception):
    """A request may succeed later, or with another text. Its `kind` says what went wrong."""

    def __init__(self, kind: str, message: str, delay: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.delay = kind, delay


class Client:
    """Sends to one endpoint and nowhere else. Threads may share it, and it retries nothing."""

    def __init__(
        self, model: str, endpoint: str, key_variable: str | None, max_tokens: int
    ) -> None:
        self.openai = require("openai", "llm")
        self.model, self.endpoint, self.max_tokens = model, endpoint, max_tokens
        address = urlsplit(endpoint)
        # OpenAI's key is for OpenAI, so any other host gets it only if that is asked for.
        is_openai = (address.scheme, address.hostname) == ("https", "api.openai.com")
        self.key_variable = key_variable or ("OPENAI_API_KEY" if is_openai else "SKCROWD_API_KEY")
        self.key = os.environ.get(self.key_variable, "").strip()
        if not self.key and (key_variable or is_openai):
            raise PermissionError(f"Set the environment variable {self.key_variable} to your key.")
        if not re.fullmatch(r"[!-~]*", self.key):
            raise PermissionError(
                f"The variable {self.key_variable} holds a space or another character that no key "
                "has. Copy the key into it again."
            )
        is_encrypted = address.scheme == "https"
        self.client = self.openai.OpenAI(
            base_url=endpoint,
            api_key=self.key or "none",
            max_retries=0,
            timeout=self.openai.Timeout(REPLY_TIMEOUT, connect=CONNECT_TIMEOUT),
            http_client=self.openai.DefaultHttpxClient(
                follow_redirects=False,
                # A proxy from the environment could read what is not encrypted.
                trust_env=is_encrypted,
                # Certificates are slow to load, so plain HTTP gets a context that trusts none.
                verify=True if is_encrypted else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            ),
        )
        self.headers: dict[str, Any] = {}
        if not is_openai:  # the client takes more of OpenAI's credentials from the environment
            others = set(self.client.default_headers) - {"Accept", "Content-Type", "User-Agent"}
            self.headers = dict.fromkeys(others, self.openai.Omit())
            self.headers["Authorization"] = f"Bearer {self.client.api_key}"
        self.options = frozenset(OPTIONS)
        self.are_options_settled = False

    def close(self) -> None:
        """Close the connections."""
        self.client.close()

    def check_model(self) -> None:
        """Refuse another name than that of a server's only model, since it would answer to any."""
        try:
            models = self.client.models.with_raw_response
            listed = models.list(timeout=30, extra_headers=self.headers).text
            (only,) = json.loads(listed)["data"]
            names = [only["id"], *(only.get("aliases") or [])]
        except (self.openai.APIError, KeyError, TypeError, ValueError):
            return  # the first request will tell
        if not any(self.model.casefold() in _spellings(str(name)) for name in names):
            raise ValueError(
                f"{self.endpoint} has no model {self.model!r}; it serves {preview(names)}."
            )

    def send(self, prompt: Prompt, text: str) -> Reply:
        """Ask about a text. Token counts that the server leaves out are 0.

        The text is sent again without any option that the server refuses. The first options that
        get a completion are kept for the job, so that no later error changes other requests.
        """
        options = self.options
        while True:
            response = self._post(prompt, text, **self._parameters(prompt, options))
            reply, is_ollama = self._read(prompt, response.text)
            if response.is_success and reply.outcome != FAILED:
                break
            sent = [prompt.instructions, text]
            complaint = Complaint.of(response.status_code, response.text, sent)
            option = complaint.refused_option(options)
            if option is None:
                return self._abstain_or_raise(complaint.kind, response)
            options -= {option}

        if not self.are_options_settled:
            self.options = options
            self.are_options_settled = True
        is_cut = is_too_few(reply.input_tokens, prompt, text)
        if is_ollama and not is_cut:
            is_cut = was_cut_by_ollama(reply.input_tokens, prompt, text, self._count_tokens)
        return as_cut(reply) if is_cut else reply

    def _parameters(self, prompt: Prompt, options: frozenset[str]) -> dict[str, Any]:
        limit = "max_tokens" if "max_tokens" in options else "max_completion_tokens"
        parameters: dict[str, Any] = {limit: self.max_tokens}
        if "logprobs" in options:
            n_listed = MOST_LOGPROBS if "top_logprobs" in options else FEW_LOGPROBS
            parameters |= {"logprobs": True, "top_logprobs": n_listed}
        if "temperature" in options:
            parameters["temperature"] = 0
        if "response_format" in options:
            parameters["response_format"] = prompt.response_format("maxLength" in options)
        return parameters

    def _post(self, prompt: Prompt, text: str, **parameters: Any) -> Any:
        """Return the HTTP response to a chat, whatever its status."""
        try:
            return self.client.chat.completions.with_raw_response.create(
                model=self.model,
                messages=prompt.messages(text),
                extra_headers=self.headers,
                **parameters,
            ).http_response
        except self.openai.APIStatusError as error:
            return error.response
        except self.openai.APIConnectionError as error:
            cause = type(error.__cause__).__name__
            kind = UNREACHABLE if cause.startswith(("Connect", "Proxy")) else DROPPED
            message = (
                f"No reply from {self.endpoint} ({cause}: {error.__cause__}). "
                "Check the address, and that the server is running."
            )
            raise RetryError(kind, self._without_key(message)) from None

    def _count_tokens(self, prompt: Prompt, text: str) -> int:
        """Return how many tokens of a chat the server reads, or 0 if it does not say."""
        reply, _ = self._read(prompt, self._post(prompt, text, max_tokens=1).text)
        return reply.input_tokens

    def _read(self, prompt: Prompt, body: str) -> tuple[Reply, bool]:
        """Return the reply in a body, which has failed if there is none, and if it is Ollama's."""
        try:
            completion = json.loads(body)
            choice = dict(completion["choices"][0])
        except UNREADABLE:
            return Reply(FAILED), False
        try:
            reply = prompt.read(choice)
        except UNREADABLE:
            reply = Reply(MALFORMED, explanation=json.dumps(choice))
        n_in, n_out, n_all = (_count(completion, k) for k in ("prompt", "completion", "total"))
        reply = reply._replace(
            explanation=self._without_key(reply.explanation or ""),
            served_by=self._without_key(ascii(completion.get("model") or self.model).strip("'")),
            input_tokens=n_in,
            output_tokens=max(n_out, n_all - n_in),  # some count thinking only in the total
        )
        return reply, completion.get("system_fingerprint") == "fp_ollama"

    def _abstain_or_raise(self, kind: str, response: Any) -> Reply:
        """Return the outcome of an error about one text, and raise any other."""
        said = " ".join(self._without_key(response.text).split())[:500]
        if kind in (REFUSED, CUT_OFF, REJECTED):
            return Reply(kind, explanation=said)
        status = "with no chat completion" if response.is_success else response.status_code
        message = f"{self.endpoint} answered {status}: {said}"
        if kind in (BUSY, BROKEN, DROPPED, INVALID):
            raise RetryError(kind, message, _retry_after(response.headers))
        if kind == NO_CREDIT:
            raise ValueError(f"The account's credit is spent; add some. {message} {RESUME}")
        if kind == DENIED:
            advice = "Check the key in" if self.key else "Put your key in"
            raise PermissionError(f"{advice} the variable {self.key_variable}. {message}")
        if kind == NO_MODEL:
            advice = f"Check the model's name, {self.model!r}, and whether the address ends in /v1."
            raise ValueError(f"{advice} {message}")
        if kind == REDIRECTED:
            target = self._without_key(response.headers.get("location", ""))
            raise ValueError(
                f"{self.endpoint} redirects to {target!r}, and texts go only where you say. "
                "If you trust that address, name it as the endpoint."
            )
        raise ValueError(message)

    def _without_key(self, text: str) -> str:
        # A key of a few letters is a placeholder, and would also match ordinary words.
        if len(self.key) < 12:
            return text
        pattern = r"\\?".join(map(re.escape, self.key))  # JSON may escape any character
        return re.sub(pattern, "(the key)", text)


def _count(completion: dict[str, Any], kind: str) -> int:
    """Return a number of tokens, or 0 if the server gives none that can be true."""
    try:
        n_tokens = float(str(completion["usage"][f"{kind}_tokens"]))
    except UNREADABLE:
        return 0
    return int(n_tokens) if 0 <= n_tokens <= MOST_TOKENS else 0


def _spellings(name: str) -> set[str]:
    """Return the names that stand for a model: also without its folder, suffix or default tag."""
    name = name.casefold()
    short = re.split(r"[/\\]", name)[-1]
    return {name, short, *(re.sub(r"(\.gguf|:latest)$", "", each) for each in (name, short))}


def _retry_after(headers: Any) -> float | None:
    """Return the seconds that a server asks to be left alone: a number, or a date."""
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    date = parsedate_tz(value)
    return None if date is None else max(mktime_tz(date) - time.time(), 0)
