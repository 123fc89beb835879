"""Keep the control characters in users' files and arguments away from the terminal."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

# All but the tab and the line feed, and the marks that reverse the text after them.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# How a progress bar starts a write, to draw over itself.
_REDRAW = re.compile(r"\r|(?:\x1b\[A)+\Z|")


class _Escaping:
    """A stream that spells control characters out, as Python does."""

    def __init__(self, stream: TextIO, has_bars: bool) -> None:
        self.stream, self.has_bars = stream, has_bars

    def write(self, text: str) -> int:
        redraw = _REDRAW.match(text) if self.has_bars else None
        start = redraw.end() if redraw else 0
        self.stream.write(text[:start] + _CONTROLS.sub(lambda c: ascii(c[0])[1:-1], text[start:]))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def escaped_output() -> Iterator[None]:
    """Escape whatever is printed."""
    out, err = _Escaping(sys.stdout, has_bars=False), _Escaping(sys.stderr, has_bars=True)
    with redirect_stdout(cast(TextIO, out)), redirect_stderr(cast(TextIO, err)):
        yield
