"""Take a model through a stream: to train it, or to test it."""

import csv
from collections.abc import Iterable
from itertools import chain, islice
from typing import IO, TextIO

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.cli.train._model_file import Predictor
from skcrowd.cli.train._passes import repeated
from skcrowd.cli.train._progress import Progress, count_labels
from skcrowd.cli.train._reader import Block
from skcrowd.linear_model import CrowdLogisticRegression


def train(
    model: CrowdLogisticRegression,
    blocks: Iterable[Block],
    n_passes: int,
    out: TextIO,
    predictions: IO[str] | None = None,
) -> Predictor:
    """Train a new model, write its predictions for the same examples, and return it."""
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
    trained = Predictor.of(model)
    _conclude(trained, progress)
    if predictions is not None:
        _write_header(trained, predictions)
        for block in next(passes):
            _write_predictions(trained, block, predictions)
    return trained


def evaluate(
    model: Predictor,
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
            prediction = model.classes[model.log_prior(piece.X[-1:]).argmax()]
            progress.record(piece, _measure(model, piece), prediction)
        if predictions is not None:
            # Whole blocks, as in training: BLAS rounds differently on a different number of rows.
            _write_predictions(model, block, predictions)
    if not progress.n_examples:
        raise ValueError("The input is empty; expected one example per line.")
    _conclude(model, progress)


def _measure(model: Predictor, block: Block) -> Array:
    """Return the total log-likelihood of the labels, and the total cross-entropy."""
    if not (labelled := block.votes.labelled).any():
        return np.zeros(2)
    log_prior = model.log_prior(block.X[labelled])
    proba, log_marginal = model.posterior(log_prior, block.votes[labelled])
    return np.array([log_marginal.sum(), np.vdot(proba, -log_prior)])


def _conclude(model: Predictor, progress: Progress) -> None:
    progress.show()
    confusion = pd.DataFrame(model.crowd_confusion, model.classes, model.classes)
    print("\nThe crowd's mean confusion, true classes in rows:", file=progress.out)
    print(confusion.to_string(float_format="{:.4f}".format), file=progress.out)


def _write_header(model: Predictor, file: IO[str]) -> None:
    names = ["tag"]
    for kind in ("prediction", "consensus"):
        names += [kind, *(f"{kind}_{label}" for label in model.classes)]
    csv.writer(file, lineterminator="\n").writerow(names)


def _write_predictions(model: Predictor, block: Block, file: IO[str]) -> None:
    columns, log_prior = [block.tags], model.log_prior(block.X)
    for proba in (np.exp(log_prior), model.posterior(log_prior, block.votes)[0]):
        columns += [model.classes[proba.argmax(axis=1)].tolist(), *proba.T.tolist()]
    csv.writer(file, lineterminator="\n").writerows(zip(*columns, strict=True))
