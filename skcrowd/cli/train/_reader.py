"""Turn lines into blocks of hashed features and votes."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TextIO

from skcrowd._utils import Matrix
from skcrowd.cli.train._features import hash_features
from skcrowd.cli.train._labels import as_votes, class_codes, split_head
from skcrowd.votes import Votes

MAX_LINE_LENGTH = 10_000_000  # characters: several books, or half a million valued features
# A block ends at whichever comes first, which bounds memory however long the lines are.
BLOCK_EXAMPLES, BLOCK_CHARACTERS = 2**14, 2**23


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
    text = "".join(bodies)
    if composed:
        text = unicodedata.normalize("NFC", text)
    return Block(hash_features(text, bits), votes, tags)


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
