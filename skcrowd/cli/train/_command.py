"""``skcrowd train``: learn a classifier and its workers from a stream of lines."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from skcrowd._utils import MAX_BITS
from skcrowd.cli._parsing import (
    Option,
    command,
    count,
    either,
    not_negative,
    option,
    positional,
    positive,
    section,
)

# The last four are those of CrowdLogisticRegression.
TRAINING: dict[str, Any] = {
    "passes": 1,
    "feature_bits": 18,
    "worker_bits": 16,
    "C": 1.0,
    "learning_rate": 2.0,
    "initial_t": 10000.0,
    "power_t": 0.1,
}
_bits = partial(count, most=MAX_BITS)


def _setting(usage: str, help: str, kind: Any) -> Option:
    """Show a default without setting it, since --test-only refuses the settings that are given."""
    default = TRAINING[usage.split()[0].lstrip("-").replace("-", "_")]
    return option(usage, f"{help} (default: {default:g})", type=kind)


@command(
    positional("file", "the examples (default: standard input)", nargs="?", default="-"),
    option("--encoding ENCODING", "the encoding of the examples", default="utf-8-sig"),
    option("--predictions FILE", "write each example's probabilities to this CSV file", type=Path),
    either(
        option("--classes A,B,...", "train a model for these labels"),
        option("--test-only MODEL", "apply a saved model, and learn nothing", type=Path),
        required=True,
    ),
    section(
        "training",
        option("--save MODEL", "write the model to this file", type=Path),
        _setting("--passes N", "how often to go through the examples", count),
        _setting("--feature-bits B", "hash features into 2^B weights per class", _bits),
        _setting("--worker-bits B", "hash workers into 2^B buckets", _bits),
        _setting("--learning-rate RATE", "steps scale by RATE * (1 + examples / T)^-P", positive),
        _setting("--initial-t T", "the examples before the rate starts to fall", positive),
        _setting("--power-t P", "how fast the rate falls", not_negative),
        _setting("-C C", "the inverse strength of the L2 penalty", positive),
    ),
)
def train(args: Namespace) -> None:
    """Learn from a stream of votes and features, in constant memory.

    Learn a classifier from votes, together with how far each worker can be
    trusted, in constant memory. Each line is one example:

      ann:spam,bo:spam,cy:ham mail-17|subject cheap pills |size words:0.3

    First come the votes, as worker:label, and the true label if it is known, joined
    by commas. Then comes an optional name for the example, with no space before the
    bar. Each bar opens a named group of features. A feature is a word or name:value.

      skcrowd train mail.txt --classes ham,spam --passes 3 --save model.npz
      zcat new.txt.gz | skcrowd train --test-only model.npz --predictions new.csv
    """
    from skcrowd.cli.train._run import run

    given = {name: getattr(args, name) for name in (*TRAINING, "save")}
    given = {name: value for name, value in given.items() if value is not None}
    if args.test_only and given:
        flags = ", ".join("-C" if name == "C" else "--" + name.replace("_", "-") for name in given)
        raise ValueError(f"--test-only uses the model as it was saved; leave out {flags}.")
    names = (args.file, args.test_only, args.save, args.predictions)
    paths = [Path(name).resolve() for name in names if name and name != "-"]
    for path in paths:
        if paths.count(path) > 1:
            raise ValueError(f"{path} is named twice; give each input and output its own file.")
    run(args, TRAINING | given)
