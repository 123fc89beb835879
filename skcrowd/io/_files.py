"""Get text into files and cells and out again: within limits, whole, and never as a formula."""

import errno
import gzip
import json
import os
import re
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

# Files are read whole. This is several times the size of 100,000 abstracts.
MAX_BYTES = 2**30
# In JSON: an escaped backslash, a pair of surrogates, or half a pair, as left of a cut emoji.
_SURROGATES = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
AND = " | "  # between the choices of one answer
# A long number, as a spreadsheet saves it after dropping its last digits.
ROUNDED = r"\d[.,]\d+E\+[1-9]\d$"
WAS_ROUNDED = "a spreadsheet has rounded the id {}. Use the original file, or keep ids as text."
# Apostrophes ahead of a formula get one more too, which is what makes the escape reversible.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*\s*[-+=@]")


def kind_of(path: PathLike) -> str:
    """Return the suffix that names a file's format, looking past ``.gz``."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


def where(path: PathLike, line: int) -> str:
    """Name a place in a file, in the word that its owner would use."""
    unit = {".xlsx": "row", ".json": "task"}.get(kind_of(path), "line")
    return f"{path}, {unit} {line}"


def check_size(path: Path, n_bytes: int) -> None:
    """Refuse a file that is too large to read whole."""
    if n_bytes > MAX_BYTES:
        raise ValueError(f"{path} holds more than the limit of {MAX_BYTES:,} bytes; split it.")


def read_text(path: Path, encoding: str) -> str:
    """Return a file's text, without byte-order marks and with plain line ends."""
    check_size(path, path.stat().st_size)
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = bytearray()
            while len(data) <= MAX_BYTES and (chunk := file.read(2**20)):
                data += chunk
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}); copy it again.") from None
    check_size(path, len(data))  # a pipe or a packed file has no size until it is read
    advice = (
        "Save it as UTF-8 or .xlsx, or give its encoding (--encoding), such as cp1252 or utf-16."
    )
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"Unknown encoding {encoding!r}; expected one such as cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: this is not {encoding} text. {advice}") from None
    if "\0" in text:
        raise ValueError(f"{path} is not {encoding} text: it has null bytes. {advice}")
    # Text that has passed through Windows twice ends its lines in CR CR LF.
    text = re.sub(r"\r(?:\r?\n)?", "\n", text)
    return re.sub("\ufeff(?<![^\n\ufeff].)", "", text)  # each of several joined files has a mark


def parse_json(text: str, place: str) -> Any:
    """Parse JSON, or say what is wrong with it at `place`."""
    try:
        return json.loads(_SURROGATES.sub(lambda found: found[1] or "\ufffd", text))
    except RecursionError:
        raise ValueError(f"{place}: the JSON is nested too deeply to be an export.") from None
    except ValueError as error:
        raise ValueError(f"{place}: not valid JSON ({error}). Export it again.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only once it is complete."""
    target = path.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise OSError(errno.EACCES, "Not a file that can be overwritten")
        scratch.touch(mode=target.stat().st_mode if target.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def join_choices(choices: Iterable[Any]) -> str:
    """Write the choices of one answer as one label, whatever their order."""
    return AND.join(sorted(filter(None, (str(choice).strip() for choice in choices))))


def escape(cell: str) -> str:
    """Put an apostrophe before anything that could start a formula, except a negative number."""
    return "'" + cell if _FORMULA.match(cell) else cell


def clean(cell: str) -> str:
    """Trim a cell that was read, and undo `escape`."""
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
