"""Turn lines into blocks of votes and hashed features.

A line is ``worker:label,worker:label,truth tag|namespace feature feature:value ...``. After the
first bar, a *word* is ``name`` or ``name:value``, and opens a namespace if a bar comes first. Words
are found by masks over the bytes of all lines, since a loop would take longer than the training.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import TextIO
from unicodedata import normalize

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import murmurhash3_32

from skcrowd._utils import Array, Matrix, preview
from skcrowd.votes import MISSING, Votes

MAX_LINE_LENGTH = 10_000_000  # characters: several books, or half a million valued features
# A block ends at whichever comes first, which bounds memory however long the lines are.
BLOCK_EXAMPLES, BLOCK_CHARACTERS = 2**14, 2**23
HASHED_LINES = 2**10  # at a time, so that their masks and words stay in the cache


@dataclass(frozen=True)
class Block:
    """Consecutive examples."""

    X: Matrix
    votes: Votes
    tags: list[str]

    def __len__(self) -> int:
        return len(self.tags)

    def __getitem__(self, rows: slice) -> "Block":
        return Block(self.X[rows], self.votes[rows], self.tags[rows])


def read_blocks(
    file: TextIO, name: str, classes: Sequence[str], bits: int, composed: bool = True
) -> Iterator[Block]:
    """Parse a file, which errors call `name`. Blank lines are skipped.

    With `composed`, a feature is the same whether or not its accents are stored apart.
    """
    parse = partial(_parse, classes=class_codes(classes), bits=bits, composed=composed)
    lines: list[str] = []
    numbers: list[int] = []
    number = n_characters = 0
    try:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH and line[-1] != "\n":
                raise ValueError(
                    f"{name}, line {number}: got more than {MAX_LINE_LENGTH:,} characters; "
                    "expected one example per line."
                )
            if not line.isspace():
                lines.append(line)
                numbers.append(number)
                n_characters += len(line)
            if len(lines) == BLOCK_EXAMPLES or n_characters >= BLOCK_CHARACTERS:
                yield _parse_or_blame(parse, lines, numbers, name)
                lines, numbers, n_characters = [], [], 0
    except UnicodeError as error:
        raise ValueError(
            f"{name}, line {number + 1} or soon after: the text is not {file.encoding}. "
            "Name its encoding with --encoding, such as cp1252 or utf-16."
        ) from error
    if lines:
        yield _parse_or_blame(parse, lines, numbers, name)


def _parse(lines: list[str], classes: Mapping[str, int], bits: int, composed: bool) -> Block:
    labels, n_labels, tags, bodies = [], [], [], []
    for line in lines:
        head, bar, body = line.removesuffix("\n").partition("|")
        said, tag = split_head(head, bar, classes)
        labels += said
        n_labels.append(len(said))
        tags.append(tag)
        bodies.append(f"{bar}{body}\n")
    votes = as_votes(labels, n_labels, classes)
    texts = ("".join(bodies[i : i + HASHED_LINES]) for i in range(0, len(lines), HASHED_LINES))
    parts = [hash_features(normalize("NFC", text) if composed else text, bits) for text in texts]
    return Block(sp.vstack(parts, format="csr"), votes, tags)


def _parse_or_blame(
    parse: Callable[[list[str]], Block], lines: list[str], numbers: list[int], name: str
) -> Block:
    """Parse some lines together, or find the first malformed one by halving them."""
    try:
        return parse(lines)
    except ValueError as error:
        if len(lines) == 1:
            raise ValueError(f"{name}, line {numbers[0]}: {error}") from None
        half = len(lines) // 2
        for part in (slice(half), slice(half, None)):
            _parse_or_blame(parse, lines[part], numbers[part], name)
        raise


def class_codes(classes: Sequence[str]) -> dict[str, int]:
    """Give a code to each class, whose name a line must be able to spell."""
    codes = {name: code for code, name in enumerate(classes)}
    if len(codes) < max(len(classes), 2) or not all(
        re.fullmatch(r"[^\s:,|'][^\s:,|]*", name) for name in classes
    ):
        raise ValueError(
            f"Got the classes {preview(classes, 20)}; expected two or more different names, "
            "without spaces, colons, bars or a leading quote, such as 0,1,2 or no,yes."
        )
    return codes


def split_head(head: str, bar: str, classes: Mapping[str, int]) -> tuple[list[str], str]:
    """Return the labels and the tag in the text up to a line's first `bar`, if it has one."""
    fields, tag = head.split(), ""
    if fields and fields[-1][0] == "'":
        tag = fields.pop()[1:]
    elif len(fields) == 2 and bar and not head[-1].isspace():
        _, colon, ending = fields[1].rpartition(":")
        if not (colon and ending in classes):  # or a vote after a space would be lost as a tag
            tag = fields.pop()
    if len(fields) > 1:
        raise ValueError(
            f"got {_quote(head.strip())} before the features; expected labels and at most a tag. "
            "Join labels with commas and no spaces, start a tag with ', and features with |."
        )
    return fields[0].split(",") if fields else [], tag


def as_votes(labels: list[str], n_labels: list[int], classes: Mapping[str, int]) -> Votes:
    """Read the `labels` of consecutive lines, of which each line has `n_labels`."""
    # Few of them differ, so each is numbered on first sight, and parsed once.
    place = defaultdict[str, int](count().__next__)
    places = np.fromiter(map(place.__getitem__, labels), int)
    parsed = pd.DataFrame(
        [_parse_label(text, classes) for text in place], columns=["worker", "label"]
    )
    table = parsed.astype({"worker": "category", "label": int}).take(places)
    rows = np.arange(len(n_labels))
    table["item"] = np.repeat(rows, n_labels)

    is_truth = table["worker"].isna()
    truths = table[is_truth].drop_duplicates()
    if not truths["item"].is_unique:
        raise ValueError(
            f"got the true labels {sorted(classes.keys() & labels)}; expected at most one. "
            "Write a vote as worker:label, or as :label if it is anonymous."
        )
    gold = np.full((len(rows), 1), MISSING)
    gold[truths["item"], 0] = truths["label"]
    votes = Votes.from_long(table[~is_truth], items=rows, classes=range(len(classes)))
    return replace(votes, classes=np.array(list(classes), dtype=object), gold_codes=gold)


def _parse_label(text: str, classes: Mapping[str, int]) -> tuple[str | None, int]:
    """Return the worker, who is "" if anonymous and None for the true label, and the class."""
    worker, colon, label = text.rpartition(":")
    if label not in classes:
        raise ValueError(
            f"got the label {_quote(label)}{f' in {_quote(text)}' if colon else ''}; expected one "
            f"of {preview(classes, 20)}. Write worker:label,worker:label and start a tag with '."
        )
    if ":" in worker:  # usually two votes that something other than a comma has joined
        raise ValueError(
            f"got {_quote(text)}; expected worker:label. "
            "Join votes with commas, and keep colons out of worker ids."
        )
    return worker if colon else None, classes[label]


def _quote(text: str, limit: int = 60) -> str:
    return repr(text if len(text) <= limit else text[:limit] + "...")


# An odd multiplier tells feature a in namespace b from feature b in namespace a.
NAMESPACE_MULTIPLIER = 1_000_003
# Values are kept in single precision, so that their squares and reciprocals are finite doubles.
LARGEST_VALUE = float(np.finfo(np.float32).max)
_OTHER_SPACES = set(filter(str.isspace, map(chr, range(0x3001)))) - {" ", "\n"}
_VALUE = re.compile(r":([^\s|]*)")
BAR, COLON, SPACE, NEWLINE = b"|: \n"


def hash_features(text: str, bits: int) -> Matrix:
    """Return a row for each line, which is empty or starts with a bar, and ends in a newline.

    A feature's column is ``(1000003 * h(namespace) + h(name)) % 2**bits``, where ``h`` is the
    32-bit MurmurHash3 of the UTF-8 bytes. Saved models depend on this rule.
    """
    opens, hashes, values, line_ends = _words(text)
    namespaces = np.flatnonzero(opens)
    sizes = np.diff(namespaces, append=len(opens)) - 1
    # These wrap around at 2**32, which leaves the lower bits as they are.
    columns = np.repeat(NAMESPACE_MULTIPLIER * hashes[namespaces], sizes) + hashes[~opens]
    scaled = np.repeat(values[namespaces].astype(float), sizes) * values[~opens]
    row_ends = line_ends - np.searchsorted(namespaces, line_ends)
    X = sp.csr_array(
        (scaled, columns & (2**bits - 1), np.append(0, row_ends).astype(np.int32)),
        shape=(len(line_ends), 2**bits),
    )
    X.sum_duplicates()
    return X


def _words(text: str) -> tuple[Array, Array, Array, Array]:
    """Return whether each word opens a namespace, its hash, its value, and where the lines end."""
    for space in _OTHER_SPACES:
        text = text.replace(space, " ")
    pieces = _VALUE.split(text)  # the text before a value, that value, and so on
    given = list(map(_value, pieces[::2], pieces[1::2]))
    bare = ":".join(pieces[::2]).encode()
    byte = np.frombuffer(bare, np.uint8)

    is_start = byte == BAR
    in_name = ~is_start & (byte != COLON) & (byte != SPACE) & (byte != NEWLINE)
    is_start[1:] |= in_name[1:] & (byte[:-1] == SPACE)
    starts = np.flatnonzero(is_start)
    opens = byte[starts] == BAR

    names = bare.translate(bytes.maketrans(b"|:", b"  ")).split()
    hashes = np.zeros(len(starts), np.int32)  # the hash of a namespace without a name
    hashes[in_name[starts + opens]] = np.fromiter(map(murmurhash3_32, names), np.int32)
    values = np.ones(len(starts), np.float32)
    values[np.searchsorted(starts, np.flatnonzero(byte == COLON)) - 1] = given
    return opens, hashes, values, np.searchsorted(starts, np.flatnonzero(byte == NEWLINE))


def _value(before: str, number: str) -> float:
    """Read the `number` after a colon, given the text up to that colon."""
    try:
        value = float(number)
    except ValueError:
        value = np.nan
    if not abs(value) <= LARGEST_VALUE or before[-1] == " ":
        name = re.split(r"\s|(?=\|)", before)[-1]
        raise ValueError(
            f"got {f'{name}:{number}'[-60:]!r}; expected a name, a colon and a finite number such "
            f"as 0.5, up to {LARGEST_VALUE:.1e}. Replace any colon that is part of a name."
        )
    return value
