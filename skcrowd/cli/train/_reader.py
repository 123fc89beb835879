"""Turn lines into blocks of hashed features and votes."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TextIO

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skcrowd._utils import Matrix
from skcrowd.cli.train._hashing import feature_columns, hash_names
from skcrowd.cli.train._syntax import class_codes, parse_label, parse_word, split_line
from skcrowd.votes import MISSING, Votes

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
    pending, number = _PendingBlock(classes), 0
    try:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
            try:
                pending.add(line)
            except ValueError as error:
                raise ValueError(f"{name}, line {number}: {error}") from None
            if len(pending.tags) == BLOCK_EXAMPLES or pending.n_characters >= BLOCK_CHARACTERS:
                yield pending.finish(bits, composed)
                pending = _PendingBlock(classes)
    except UnicodeError as error:
        raise ValueError(
            f"{name}, line {number + 1} or soon after: the text is not {file.encoding}. "
            "Name its encoding with --encoding, such as cp1252 or utf-16."
        ) from error
    if pending.tags:
        yield pending.finish(bits, composed)


class _Lexicon(dict[str, int]):
    """Numbers the distinct tokens, and parses each only on first sight."""

    def __init__(self, parse: Callable[[str], tuple[Any, ...]]) -> None:
        self.parse = parse
        self._fields: list[Any] = []  # flat, since kept tuples would busy the garbage collector

    def __missing__(self, token: str) -> int:
        self._fields += self.parse(token)
        code = self[token] = len(self)
        return code

    def columns(self, n_fields: int) -> list[list[Any]]:
        """Return each field of the parsed tokens, in the order of their codes."""
        return [self._fields[field::n_fields] for field in range(n_fields)]


class _PendingBlock:
    """Lines that have been checked and numbered, and wait to become arrays together."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = class_codes(classes)
        self.labels = _Lexicon(partial(parse_label, classes=self.classes))
        self.words = _Lexicon(parse_word)
        self.label_codes: list[int] = []
        self.word_codes: list[int] = []
        self.label_ends, self.word_ends = [0], [0]
        self.tags: list[str] = []
        self.n_characters = 0

    def add(self, line: str) -> None:
        if len(line) > MAX_LINE_LENGTH and line[-1] != "\n":
            raise ValueError(
                f"got more than {MAX_LINE_LENGTH:,} characters; expected one example per line."
            )
        if line.isspace():
            return
        labels, tag, words = split_line(line, self.classes)
        self.label_codes += map(self.labels.__getitem__, labels)
        if len(truths := self.classes.keys() & labels) > 1:
            raise ValueError(
                f"got the true labels {sorted(truths)}; expected at most one. "
                "Write a vote as worker:label, or as :label if it is anonymous."
            )
        self.word_codes += map(self.words.__getitem__, words)
        self.label_ends.append(len(self.label_codes))
        self.word_ends.append(len(self.word_codes))
        self.tags.append(tag)
        self.n_characters += len(line)

    def finish(self, bits: int, composed: bool) -> Block:
        return Block(self._features(bits, composed), self._votes(), self.tags)

    def _features(self, bits: int, composed: bool) -> Matrix:
        shape = (len(self.tags), 2**bits)
        opens, names, values = self.words.columns(3)
        if composed:
            names = [unicodedata.normalize("NFC", name) for name in names]
        hashes, value = hash_names(names), np.array(values, dtype=np.float32).astype(float)
        word = np.array(self.word_codes, int)
        is_feature = ~np.array(opens, bool)[word]
        # A line's first word opens a namespace, so none reaches back into the line before.
        namespace = word[~is_feature][np.cumsum(~is_feature)[is_feature] - 1]
        feature = word[is_feature]
        X = sp.csr_array(
            (
                value[namespace] * value[feature],
                feature_columns(hashes[namespace], hashes[feature], bits),
                np.append(0, np.cumsum(is_feature))[self.word_ends].astype(np.int32),
            ),
            shape=shape,
        )
        X.sum_duplicates()
        return X

    def _votes(self) -> Votes:
        rows, classes = np.arange(len(self.tags)), list(self.classes)
        workers, labels = self.labels.columns(2)
        entries = pd.DataFrame({"worker": pd.Categorical(workers), "label": np.array(labels, int)})
        table = entries.take(np.array(self.label_codes, int))
        table["item"] = np.repeat(rows, np.diff(self.label_ends))
        is_truth = table["worker"].isna()
        gold = np.full((len(rows), 1), MISSING)
        gold[table["item"][is_truth], 0] = table["label"][is_truth]
        votes = Votes.from_long(table[~is_truth], items=rows, classes=range(len(classes)))
        return replace(votes, classes=np.array(classes, dtype=object), gold_codes=gold)
