"""The table that shows how learning goes, with a row each time the examples double."""

from collections.abc import Iterable, Iterator

import numpy as np

from skcrowd._utils import Array
from skcrowd.cli.train._reader import Block

_ROW = "{:>9} {:>9} {:>9} {:>9} {:>10} {:>8} {:>8} {:>7} {:>8}"
_HEADER = (
    ("average", "since", "average", "since", "example", *["current"] * 4),
    ("log-lik", "last", "cross-ent", "last", "counter", "label", "predict", "votes", "features"),
)


class Progress:
    """Running totals of the vote log-likelihood per label, and the cross-entropy per example."""

    def __init__(self) -> None:
        self.n_examples, self._next_row, self._n_shown = 0, 1, 0
        self.sums, self.counts = np.zeros(2), np.zeros(2)
        self._shown = self.sums, self.counts
        self._current: tuple[object, ...] = ()

    def pieces(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Cut the blocks wherever a row is due. Call `record` on each piece."""
        for block in blocks:
            while len(block) > (room := self._next_row - self.n_examples):
                yield block[:room]
                block = block[room:]
            yield block

    def record(self, piece: Block, sums: Array, prediction: str) -> None:
        """Add a piece's totals, given the prediction for its last example."""
        self.n_examples += len(piece)
        self.sums, self.counts = self.sums + sums, self.counts + count_labels(piece)
        last = piece[-1:]
        truth = last.votes.gold_codes[0, 0]
        label = last.votes.classes[truth] if truth >= 0 else "-"
        self._current = label, prediction, last.votes.n_votes, last.X.nnz
        if self.n_examples == self._next_row:
            self._next_row *= 2
            self.show()

    def show(self) -> None:
        """Print a row, unless nothing has happened since the last."""
        if self.n_examples == self._n_shown:
            return
        if not self._n_shown:
            print(*(_ROW.format(*names) for names in _HEADER), sep="\n")
        recent = _means(self.sums - self._shown[0], self.counts - self._shown[1])
        overall = _means(self.sums, self.counts)
        cells = overall[0], recent[0], overall[1], recent[1], self.n_examples, *self._current
        print(_ROW.format(*cells), flush=True)
        self._shown, self._n_shown = (self.sums, self.counts), self.n_examples


def count_labels(block: Block) -> Array:
    """Count the labels, voted or true, and the examples that have any."""
    votes = block.votes
    return np.array([votes.n_votes + np.sum(votes.gold_codes >= 0), votes.labelled.sum()])


def _means(sums: Array, counts: Array) -> list[str]:
    return [f"{total / n:.5f}" if n else "-" for total, n in zip(sums, counts, strict=True)]
