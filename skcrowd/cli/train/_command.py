"""``skcrowd train``: learn a classifier and its workers from a stream of lines."""

import io
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from skcrowd.cli._arguments import TRAINING
from skcrowd.cli.train._model_file import read_model, write_model
from skcrowd.cli.train._reader import Block, read_blocks
from skcrowd.cli.train._run import evaluate, train
from skcrowd.io import replacing
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.workers import WorkerModel

MAX_WEIGHTS = 2**28  # of all classes together: 2 GiB, and training needs several such tables
_ESTIMATOR_SETTINGS = ("C", "learning_rate", "initial_t", "power_t")


def run(args: Namespace) -> None:
    """Train or test, and write the files that were asked for."""
    given = {name: getattr(args, name) for name in (*TRAINING, "save")}
    given = {name: value for name, value in given.items() if value is not None}
    if args.test_only and given:
        flags = ", ".join("-C" if name == "C" else "--" + name.replace("_", "-") for name in given)
        raise ValueError(f"--test-only uses the model as it was saved; leave out {flags}.")
    _refuse_overwriting(args.file, args.test_only, args.save, args.predictions)

    with ExitStack() as stack:
        # Outputs open first, so that a mistyped folder does not cost a whole run.
        predictions = _output(stack, args.predictions, "w", encoding="utf-8", newline="")
        saved = _output(stack, args.save, "wb")
        if args.test_only:
            stored = read_model(args.test_only)
            bits = stored.coef.shape[1].bit_length() - 1
            blocks = _read(args, stored.classes.tolist(), bits, stored.composed)
            evaluate(stored, blocks, sys.stdout, predictions)
            return
        settings = TRAINING | given
        model = CrowdLogisticRegression(
            worker_model=WorkerModel(n_buckets=2 ** settings["worker_bits"]),
            **{name: settings[name] for name in _ESTIMATOR_SETTINGS},
        )
        classes = [name.strip() for name in args.classes.split(",")]
        _check_size(len(classes), settings["feature_bits"])
        blocks = _read(args, classes, settings["feature_bits"])
        trained = train(model, blocks, settings["passes"], sys.stdout, predictions)
        if saved:
            write_model(trained, saved)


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


def _check_size(n_classes: int, bits: int) -> None:
    """Refuse a model that is too large, before any of it is allocated."""
    if n_classes * 2**bits > MAX_WEIGHTS:
        raise ValueError(
            f"{n_classes} classes with 2^{bits} weights each are over the limit of "
            f"{MAX_WEIGHTS:,} weights; use --feature-bits "
            f"{(MAX_WEIGHTS // n_classes).bit_length() - 1} or fewer."
        )


def _output(stack: ExitStack, path: Path | None, mode: str, **options: Any) -> IO[Any] | None:
    if path is None:
        return None
    return stack.enter_context(stack.enter_context(replacing(path)).open(mode, **options))


def _refuse_overwriting(*names: str | Path | None) -> None:
    paths = [Path(name).resolve() for name in names if name and name != "-"]
    for path in paths:
        if paths.count(path) > 1:
            raise ValueError(f"{path} is named twice; give each input and output its own file.")
