"""Time ``skcrowd train`` against Vowpal Wabbit, on simulated lines shaped like Twitter profiles.

Vowpal Wabbit has no notion of votes, so it gets the same features with the majority label. Each
program runs in a process of its own, from start to saved model.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import installed, peak_bytes

N_EXAMPLES = 1_600_000
N_CLASSES, N_WORKERS, N_VOTES, N_HELD_OUT, BITS = 3, 2000, 4, 20_000, 18
# The mean number of words in each namespace, and the size of its vocabulary.
NAMESPACES = {
    "firstname": (1, 20_000),
    "restname": (2, 50_000),
    "lang": (1, 20),
    "description": (12, 200_000),
    "utc_offset": (1, 30),
    "profile": (2, 5_000),
    "location": (3, 30_000),
}
SKCROWD = "import sys; from skcrowd.cli import main; assert not main(sys.argv[1:])"
VOWPAL_WABBIT = "import sys, vowpalwabbit as vw; vw.Workspace(arg_list=sys.argv[1:]).finish()"


def examples(n_examples, seed):
    """Yield each example's truth, its votes, its majority label and its features."""
    accuracy = np.random.default_rng(0).uniform(0.55, 0.95, N_WORKERS)
    rng = np.random.default_rng(seed)
    for start in range(0, n_examples, 10_000):
        y = rng.integers(N_CLASSES, size=min(10_000, n_examples - start))
        worker = rng.integers(N_WORKERS, size=(len(y), N_VOTES))
        slip = rng.integers(1, N_CLASSES, worker.shape)
        label = (y[:, None] + slip * (rng.random(worker.shape) > accuracy[worker])) % N_CLASSES
        counts = np.eye(N_CLASSES)[label].sum(axis=1)
        majority = (counts + rng.random(counts.shape) / 2).argmax(axis=1)
        votes = [
            ",".join(f"A{w:013X}:{said}" for w, said in zip(*row, strict=True))
            for row in zip(worker.tolist(), label.tolist(), strict=True)
        ]
        sections = [section(name, y, rng) for name in NAMESPACES]
        features = map(" ".join, zip(*sections, strict=True))
        yield from zip(y.tolist(), votes, majority.tolist(), features, strict=True)


def section(name, y, rng):
    """Draw one namespace for each example: Zipf's law, with a fifth of the words set by class."""
    mean, size = NAMESPACES[name]
    lengths = 1 + rng.poisson(mean - 1, len(y))
    word = (size ** rng.random(lengths.sum())).astype(int)
    telling = word - word % N_CLASSES + np.repeat(y, lengths)
    words = [f"word{w}" for w in np.where(rng.random(len(word)) < 0.2, telling, word).tolist()]
    spans = zip((lengths.cumsum() - lengths).tolist(), lengths.cumsum().tolist(), strict=True)
    return [f"|{name} " + " ".join(words[start:stop]) for start, stop in spans]


def measure(program, arguments, folder):
    """Run a line of Python on one thread. Return its times, and its peak memory on Linux."""
    code = f"{program}; print(open('/proc/self/status').read())"
    command = [sys.executable, "-c", code, *arguments.split()]
    before = os.times()
    status = subprocess.check_output(
        command, cwd=folder, env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True
    )
    spent = os.times_result(np.subtract(os.times(), before))
    return {
        "seconds": f"{spent.elapsed:.1f}",
        "processor seconds": f"{spent.children_user + spent.children_system:.1f}",
        "peak MB": round(peak_bytes(status) / 1e6),
    }


def run_skcrowd(folder, truth):
    """Train on the votes, and predict the held-out examples."""
    settings = f"votes.txt --classes 0,1,2 --feature-bits {BITS} --save model.npz"
    cost = measure(SKCROWD, f"train {settings}", folder)
    measure(SKCROWD, "train new.txt --test-only model.npz --predictions new.csv", folder)
    predicted = np.loadtxt(folder / "new.csv", delimiter=",", skiprows=1, usecols=1)
    return cost | {"accuracy": np.mean(predicted == truth)}


def run_vowpal_wabbit(folder, truth):
    """Train on the majority labels, and predict the held-out examples."""
    # Its classes share one table, so two more bits give each as many weights as ours has.
    settings = f"-d majority.txt --oaa 3 --loss_function logistic -b {BITS + 2} -f model.vw"
    cost = measure(VOWPAL_WABBIT, f"--quiet {settings}", folder)
    measure(VOWPAL_WABBIT, "--quiet -d new.txt -t -i model.vw -p new.vw", folder)
    return cost | {"accuracy": np.mean(np.loadtxt(folder / "new.vw") - 1 == truth)}


def streaming(bench):
    """Time `skcrowd train` beside Vowpal Wabbit."""
    programs = {"skcrowd train": run_skcrowd}
    if installed("vowpalwabbit"):
        programs["Vowpal Wabbit"] = run_vowpal_wabbit
    with TemporaryDirectory() as name:
        folder = Path(name)
        with open(folder / "votes.txt", "w") as ours, open(folder / "majority.txt", "w") as theirs:
            for row, (_, votes, majority, features) in enumerate(examples(N_EXAMPLES, seed=1)):
                ours.write(f"{votes} user,{row}{features}\n")
                theirs.write(f"{majority + 1} user,{row}{features}\n")
        truth, _, _, held_out = zip(*examples(N_HELD_OUT, seed=2), strict=True)
        (folder / "new.txt").write_text("\n".join(held_out) + "\n")
        title = f"{N_EXAMPLES:,} lines, {(folder / 'votes.txt').stat().st_size / 1e6:.0f} MB"
        rows = [{"program": name} | run(folder, np.array(truth)) for name, run in programs.items()]
    yield title, pd.DataFrame(rows).set_index("program")
