"""Train or test on a stream, show how it goes, and write the predictions and the model."""

import csv
import io
import pickle
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.cli.train._model_file import Predictor, read_model, write_model
from skcrowd.cli.train._reader import Block, read_blocks
from skcrowd.io import replacing
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.workers import WorkerModel

MAX_WEIGHTS = 2**28  # of all classes together: 2 GiB, and training needs several such tables
_ESTIMATOR_SETTINGS = ("C", "learning_rate", "initial_t", "power_t")


def run(args: Namespace, settings: dict[str, Any]) -> None:
    """Train or test, and write the files that were asked for."""
    with ExitStack() as stack:
        # Outputs open first, so that a mistyped folder does not cost a whole run.
        predictions = _output(stack, args.predictions, "w", encoding="utf-8", newline="")
        saved = _output(stack, args.save, "wb")
        if args.test_only:
            model = read_model(args.test_only)
            _test(model, args, predictions)
        else:
            spool = stack.enter_context(TemporaryFile())
            model = _train(args, settings, spool)
            if predictions:
                for block in _replayed(spool):
                    _write_predictions(model, block, predictions)
        confusion = pd.DataFrame(model.crowd_confusion, model.classes, model.classes)
        print("\nThe crowd's mean confusion, true classes in rows:")
        print(confusion.to_string(float_format="{:.4f}".format))
        if saved:
            write_model(model, saved)


def _train(args: Namespace, settings: dict[str, Any], spool: IO[bytes]) -> Predictor:
    """Train a new model. Blocks that will be needed again are left in the `spool`."""
    classes, bits = [name.strip() for name in args.classes.split(",")], settings["feature_bits"]
    if len(classes) * 2**bits > MAX_WEIGHTS:
        raise ValueError(
            f"{len(classes)} classes with 2^{bits} weights each are over the limit of "
            f"{MAX_WEIGHTS:,} weights; use --feature-bits "
            f"{(MAX_WEIGHTS // len(classes)).bit_length() - 1} or fewer."
        )
    model = CrowdLogisticRegression(
        worker_model=WorkerModel(n_buckets=2 ** settings["worker_bits"]),
        **{name: settings[name] for name in _ESTIMATOR_SETTINGS},
    )
    blocks = _read(args, classes, bits)
    if settings["passes"] > 1 or args.predictions:
        blocks = _recorded(blocks, spool)
    later_passes = [_replayed(spool) for _ in range(settings["passes"] - 1)]

    progress = Progress()
    for piece in progress.pieces(chain(blocks, *later_passes)):
        prediction = model.predict(piece.X[-1:])[0] if progress.n_examples else "-"
        model.partial_fit(piece.X, piece.votes, classes=piece.votes.classes)
        means = np.array([model.progressive_log_likelihood_, model.progressive_cross_entropy_])
        sums = means * (progress.counts + count_labels(piece))
        progress.record(piece, sums - progress.sums, prediction)
    if not progress.counts.any():
        raise ValueError(
            "The input has no votes or true labels to learn from; "
            "expected lines such as 'ann:1,bo:0 |words some text'."
        )
    progress.show()
    return Predictor.of(model)


def _test(model: Predictor, args: Namespace, predictions: IO[str] | None) -> None:
    """Measure and predict, without learning."""
    progress = Progress()
    bits = model.coef.shape[1].bit_length() - 1
    for block in _read(args, model.classes.tolist(), bits, model.composed):
        for piece in progress.pieces([block]):
            log_prior = model.log_prior(piece.X)
            proba, log_marginal = model.posterior(log_prior, piece.votes)
            labelled = piece.votes.labelled
            sums = [log_marginal[labelled].sum(), np.vdot(proba[labelled], -log_prior[labelled])]
            progress.record(piece, np.array(sums), model.classes[log_prior[-1].argmax()])
        if predictions:
            # Whole blocks, as in training: BLAS rounds differently on a different number of rows.
            _write_predictions(model, block, predictions)
    if not progress.n_examples:
        raise ValueError("The input is empty; expected one example per line.")
    progress.show()


def _read(args: Namespace, classes: list[str], bits: int, composed: bool = True) -> Iterator[Block]:
    piped = args.file == "-"
    with sys.stdin.buffer if piped else open(args.file, "rb") as source:
        try:
            text = io.TextIOWrapper(source, args.encoding)
        except LookupError:
            raise ValueError(
                f"Unknown encoding {args.encoding!r}; expected a name such as cp1252 or utf-16."
            ) from None
        yield from read_blocks(
            text, "standard input" if piped else args.file, classes, bits, composed
        )


def _recorded(blocks: Iterable[Block], spool: IO[bytes]) -> Iterator[Block]:
    """Keep blocks as they pass. Only this process sees the file, which makes pickling safe."""
    for block in blocks:
        pickle.dump(block, spool, pickle.HIGHEST_PROTOCOL)
        yield block


def _replayed(spool: IO[bytes]) -> Iterator[Block]:
    """Go through the recorded blocks again, since a pipe can be read only once."""
    end = spool.seek(0, io.SEEK_END)
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def _output(stack: ExitStack, path: Path | None, mode: str, **options: Any) -> IO[Any] | None:
    if path is None:
        return None
    return stack.enter_context(stack.enter_context(replacing(path)).open(mode, **options))


def _write_predictions(model: Predictor, block: Block, file: IO[str]) -> None:
    log_prior = model.log_prior(block.X)
    consensus, _ = model.posterior(log_prior, block.votes)
    header, columns = ["tag"], [block.tags]
    for kind, proba in {"prediction": np.exp(log_prior), "consensus": consensus}.items():
        header += [kind, *(f"{kind}_{label}" for label in model.classes)]
        columns += [model.classes[proba.argmax(axis=1)].tolist(), *proba.T.tolist()]
    writer = csv.writer(file, lineterminator="\n")
    if file.tell() == 0:
        writer.writerow(header)
    writer.writerows(zip(*columns, strict=True))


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
