"""One request to a server that speaks OpenAI's chat protocol, and what its errors mean."""

import json
import os
import re
import ssl
import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import urlsplit

from skcrowd._optional import require
from skcrowd._utils import preview
from skcrowd.llm._prompt import Prompt
from skcrowd.llm._replies import MALFORMED, REJECTED, Reply

MOST_LOGPROBS, FEW_LOGPROBS = 20, 5  # the protocol's limit, and that of some hosts
MOST_TOKENS = 10**9  # in one request, far beyond any model's context
# Not every server takes these, so each is given up once an error names it. The likes of
# OpenAI's reasoning models know `max_tokens` only as `max_completion_tokens`.
_OPTIONS = {
    "max_tokens": r"max_completion_tokens",
    "top_logprobs": r"top.?log.?probs",
    "logprobs": r"log.?probs",
    "temperature": r"temperature",
    "maxLength": r"max.?length",
    "response_format": r"response.?format|json.?schema",
}
_FAULT_OF_TEXT = r"context.(length|size|window)|too (long|large)|content.(filter|policy|management)"


class RetryError(Exception):
    """A request may succeed later, or with another text. Its `kind` is one of those below."""

    def __init__(self, kind: str, message: str, delay: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.delay = kind, delay


# The server asks for patience, could not be reached, failed, or hung up after it had the request.
BUSY, UNREACHABLE, BROKEN, DROPPED = "busy", "unreachable", "broken", "dropped"
# It objects to something in the request, which may be the text or may be in every request.
INVALID = "invalid"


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
        self.options = frozenset(_OPTIONS)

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
        """Ask about a text. Token counts that the server leaves out are 0."""
        options = self.options
        limit = "max_tokens" if "max_tokens" in options else "max_completion_tokens"
        request: dict[str, Any] = {limit: self.max_tokens, "extra_headers": self.headers}
        if "logprobs" in options:
            n_listed = MOST_LOGPROBS if "top_logprobs" in options else FEW_LOGPROBS
            request |= {"logprobs": True, "top_logprobs": n_listed}
        if "temperature" in options:
            request["temperature"] = 0
        if "response_format" in options:
            request["response_format"] = prompt.response_format("maxLength" in options)
        try:
            response = self.client.chat.completions.with_raw_response.create(
                model=self.model, messages=prompt.messages(text), **request
            )
        except self.openai.APIStatusError as error:
            failure = error.response
        except self.openai.APIConnectionError as error:
            cause = type(error.__cause__).__name__
            kind = UNREACHABLE if cause.startswith(("Connect", "Proxy")) else DROPPED
            message = (
                f"No reply from {self.endpoint} ({cause}: {error.__cause__}). "
                "Check the address, and that the server is running."
            )
            raise RetryError(kind, self._without_key(message)) from None
        else:
            return self._read(prompt, response.text)

        said = " ".join(self._without_key(failure.text).split())[:500]
        if failure.status_code in (400, 403, 413, 422):
            if failure.status_code == 413 or re.search(_FAULT_OF_TEXT, said, re.IGNORECASE):
                return Reply(REJECTED, explanation=said)
            named = [name for name in _OPTIONS if re.search(_OPTIONS[name], said, re.IGNORECASE)]
            for name in filter(options.__contains__, named):
                self.options -= {name}
                return self.send(prompt, text)
        raise self._error(failure.status_code, said, failure.headers)

    def _read(self, prompt: Prompt, body: str) -> Reply:
        try:
            completion = json.loads(body)
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            n_in, n_out, n_all = (_count(usage, kind) for kind in ("prompt", "completion", "total"))
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            message = (
                f"{self.endpoint} sent no chat completion, but {self._without_key(body)[:200]!r}."
            )
            raise RetryError(DROPPED, message) from None
        try:
            reply = prompt.read(choice)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            reply = Reply(MALFORMED, explanation=json.dumps(choice))
        if completion.get("system_fingerprint") == "fp_ollama" and _is_a_context_size(n_in):
            advice = f"Ollama cut the prompt to {n_in:,} tokens; raise OLLAMA_CONTEXT_LENGTH."
            reply = Reply(REJECTED, explanation=advice)
        return reply._replace(
            explanation=self._without_key(reply.explanation or ""),
            served_by=self._without_key(ascii(completion.get("model") or self.model).strip("'")),
            input_tokens=n_in,
            output_tokens=max(n_out, n_all - n_in),  # some count thinking only in the total
        )

    def _error(self, status: int, said: str, headers: Any) -> Exception:
        message = f"{self.endpoint} answered {status}: {said}"
        if status == 429 and "insufficient_quota" not in said:
            return RetryError(BUSY, message, _retry_after(headers))
        if status in (408, 409) or status >= 500:
            return RetryError(BUSY if status == 503 else BROKEN, message, _retry_after(headers))
        if status in (401, 403):
            advice = "Check the key in" if self.key else "Put your key in"
            return PermissionError(f"{advice} the variable {self.key_variable}. {message}")
        if status == 404:
            advice = f"Check the model's name, {self.model!r}, and whether the address ends in /v1."
            return ValueError(f"{advice} {message}")
        if status < 400:
            target = self._without_key(headers.get("location", ""))
            return ValueError(
                f"{self.endpoint} redirects to {target!r}, and texts go only where you say. "
                "If you trust that address, name it as the endpoint."
            )
        return RetryError(INVALID, message) if status in (400, 422) else ValueError(message)

    def _without_key(self, text: str) -> str:
        # A key of a few letters is a placeholder, and would also match ordinary words.
        if len(self.key) < 12:
            return text
        pattern = r"\\?".join(map(re.escape, self.key))  # JSON may escape any character
        return re.sub(pattern, "(the key)", text)


def _count(usage: dict[str, Any], kind: str) -> int:
    """Return a number of tokens, or 0 if the server gives none that can be true."""
    n_tokens = float(str(usage.get(f"{kind}_tokens") or 0))
    return int(n_tokens) if 0 <= n_tokens <= MOST_TOKENS else 0


def _is_a_context_size(n_tokens: int) -> bool:
    """Ollama drops the start of a long prompt, with the instructions, and shows it only by this."""
    return n_tokens >= 2048 and n_tokens % 1024 == 0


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
