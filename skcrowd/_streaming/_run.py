"""Take a model through a stream: to train it, or to test it."""

import csv
from collections.abc import Iterable
from itertools import chain, islice
from typing import IO, TextIO

import numpy as np
import pandas as pd

from skcrowd._streaming._passes import repeated
from skcrowd._streaming._progress import Progress, count_labels
from skcrowd._streaming._reader import Block
from skcrowd._utils import LOG_FLOOR, Array
from skcrowd.linear_model import CrowdLogisticRegression


def train(
    model: CrowdLogisticRegression,
    blocks: Iterable[Block],
    n_passes: int,
    out: TextIO,
    predictions: IO[str] | None = None,
) -> None:
    """Train a new model, and then write its predictions for the same examples."""
    progress = Progress(out)
    passes = repeated(blocks, n_passes + (predictions is not None))
    for piece in progress.pieces(chain.from_iterable(islice(passes, n_passes))):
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
    _conclude(model, progress)
    if predictions is not None:
        _write_header(model, predictions)
        for block in next(passes):
            _write_predictions(model, block, predictions)


def evaluate(
    model: CrowdLogisticRegression,
    blocks: Iterable[Block],
    out: TextIO,
    predictions: IO[str] | None = None,
) -> None:
    """Measure and predict, without learning."""
    progress = Progress(out)
    if predictions is not None:
        _write_header(model, predictions)
    for block in blocks:
        for piece in progress.pieces([block]):
            progress.record(piece, _measure(model, piece), model.predict(piece.X[-1:])[0])
        if predictions is not None:
            # Whole blocks, as in training: BLAS rounds differently on a different number of rows.
            _write_predictions(model, block, predictions)
    if not progress.n_examples:
        raise ValueError("The input is empty; expected one example per line.")
    _conclude(model, progress)


def _measure(model: CrowdLogisticRegression, block: Block) -> Array:
    """Return the total log-likelihood of the labels, and the total cross-entropy."""
    if not (labelled := block.votes.labelled).any():
        return np.zeros(2)
    X, votes = block.X[labelled], block.votes[labelled]
    log_likelihood = model.vote_log_likelihood(X, votes) * count_labels(block)[0]
    log_prior = model.predict_log_proba(X).clip(LOG_FLOOR)
    return np.array([log_likelihood, -np.vdot(model.predict_proba(X, votes), log_prior)])


def _conclude(model: CrowdLogisticRegression, progress: Progress) -> None:
    progress.show()
    confusion = pd.DataFrame(model.worker_model_.crowd_confusion_, model.classes_, model.classes_)
    print("\nThe crowd's mean confusion, true classes in rows:", file=progress.out)
    print(confusion.to_string(float_format="{:.4f}".format), file=progress.out)


def _write_header(model: CrowdLogisticRegression, file: IO[str]) -> None:
    names = ["tag"]
    for kind in ("prediction", "consensus"):
        names += [kind, *(f"{kind}_{label}" for label in model.classes_)]
    csv.writer(file, lineterminator="\n").writerow(names)


def _write_predictions(model: CrowdLogisticRegression, block: Block, file: IO[str]) -> None:
    columns = [block.tags]
    for proba in (model.predict_proba(block.X), model.predict_proba(block.X, block.votes)):
        columns += [model.classes_[proba.argmax(axis=1)].tolist(), *proba.T.tolist()]
    csv.writer(file, lineterminator="\n").writerows(zip(*columns, strict=True))
