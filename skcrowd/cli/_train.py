"""``skcrowd train``: learn a classifier and its workers from a stream of lines."""

import io
import math
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from skcrowd._streaming._hashing import MAX_BITS
from skcrowd._streaming._model_file import read_model, write_model
from skcrowd._streaming._reader import Block, read_blocks
from skcrowd._streaming._run import evaluate, train
from skcrowd.cli._parsing import Commands, positive
from skcrowd.io._files import replacing
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.workers import WorkerModel

DESCRIPTION = """\
Learn a classifier from votes, together with how far each worker can be
trusted, in constant memory. Each line is one example:

  ann:spam,bo:spam,cy:ham mail-17|subject cheap pills |size words:0.3

First come any worker:label votes and a true label, if known, joined by commas.
Then an optional tag, touching the bar. Then features, by |namespace."""

EXAMPLES = """\
examples:
  skcrowd train mail.txt --classes ham,spam --passes 3 --save model.npz
  zcat new.txt.gz | skcrowd train --test-only model.npz --predictions new.csv"""

_ESTIMATOR_SETTINGS = ("C", "learning_rate", "initial_t", "power_t")
_DEFAULTS: dict[str, Any] = {"passes": 1, "feature_bits": 18, "worker_bits": 16} | {
    name: getattr(CrowdLogisticRegression(), name) for name in _ESTIMATOR_SETTINGS
}


def register(commands: Commands) -> None:
    """Add the command to the parser."""
    parser = commands.add_parser(
        "train",
        help="learn from a stream of votes and features, in constant memory",
        description=DESCRIPTION,
        epilog=EXAMPLES,
    )
    add = parser.add_argument
    add("file", nargs="?", default="-", help="the examples (default: standard input)")
    add("--encoding", default="utf-8-sig", help="of the examples (default: UTF-8)")
    add("--predictions", type=Path, metavar="FILE", help="write a CSV row for each example")
    mode = parser.add_mutually_exclusive_group(required=True).add_argument
    mode("--classes", metavar="A,B,...", help="train a model for these labels")
    mode("--test-only", type=Path, metavar="MODEL", help="apply a saved model, and learn nothing")

    add = parser.add_argument_group("training").add_argument
    add("--save", type=Path, metavar="MODEL", help="write the model to this file")
    for flag, kind, metavar, purpose in (
        ("--passes", _count, "N", "how often to go through the examples"),
        ("--feature-bits", _bits, "B", "hash features into 2^B weights per class"),
        ("--worker-bits", _bits, "B", "hash workers into 2^B buckets"),
        ("--learning-rate", positive, "RATE", "steps scale by RATE * (1 + examples / T)^-P"),
        ("--initial-t", positive, "T", "the examples before the rate starts to fall"),
        ("--power-t", _exponent, "P", "how fast the rate falls"),
        ("-C", positive, "C", "the inverse strength of the L2 penalty"),
    ):
        default = _DEFAULTS[flag.lstrip("-").replace("-", "_")]
        add(flag, type=kind, metavar=metavar, help=f"{purpose} (default: {default:g})")
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    """Train or test, and write the files that were asked for."""
    given = {name: getattr(args, name) for name in (*_DEFAULTS, "save")}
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
            model = read_model(args.test_only)
            blocks = _read(args, model.classes_.tolist(), model.n_features_in_.bit_length() - 1)
            evaluate(model, blocks, sys.stdout, predictions)
            return
        settings = _DEFAULTS | given
        model = CrowdLogisticRegression(
            worker_model=WorkerModel(n_buckets=2 ** settings["worker_bits"]),
            **{name: settings[name] for name in _ESTIMATOR_SETTINGS},
        )
        classes = [name.strip() for name in args.classes.split(",")]
        blocks = _read(args, classes, settings["feature_bits"])
        train(model, blocks, settings["passes"], sys.stdout, predictions)
        if saved:
            write_model(model, saved)


def _read(args: Namespace, classes: list[str], bits: int) -> Iterator[Block]:
    piped = args.file == "-"
    with sys.stdin.buffer if piped else open(args.file, "rb") as source:
        try:
            text = io.TextIOWrapper(source, args.encoding)
        except LookupError:
            raise ValueError(
                f"Unknown encoding {args.encoding!r}; expected a name such as cp1252 or utf-16."
            ) from None
        yield from read_blocks(text, "standard input" if piped else args.file, classes, bits)


def _output(stack: ExitStack, path: Path | None, mode: str, **options: Any) -> IO[Any] | None:
    if path is None:
        return None
    return stack.enter_context(stack.enter_context(replacing(path)).open(mode, **options))


def _refuse_overwriting(*names: str | Path | None) -> None:
    paths = [Path(name).resolve() for name in names if name and name != "-"]
    for path in paths:
        if paths.count(path) > 1:
            raise ValueError(f"{path} is named twice; give each input and output its own file.")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number from 1, got {text}")
    return int(text)


def _bits(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_BITS:
        raise ArgumentTypeError(f"expected a whole number from 1 to {MAX_BITS}, got {text}")
    return int(text)


def _exponent(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError(f"expected a number from 0, got {text}")
    return float(text)
