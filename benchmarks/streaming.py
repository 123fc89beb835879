"""Time ``skcrowd train`` against Vowpal Wabbit, on simulated lines shaped like Twitter profiles.

    python benchmarks/streaming.py [--examples 1600000]

Vowpal Wabbit (``pip install vowpalwabbit``) has no notion of votes, so it gets the same features
with the majority label. Each program runs in a process of its own, from start to saved model.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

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
VOWPAL_WABBIT = "import sys, vowpalwabbit as vw; vw.Workspace(arg_list=sys.argv[1:]).finish()"


def examples(n_examples: int, seed: int) -> Iterator[tuple[int, str, int, str]]:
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


def section(name: str, y: np.ndarray, rng: np.random.Generator) -> list[str]:
    """Draw one namespace for each example: Zipf's law, with a fifth of the words set by class."""
    mean, size = NAMESPACES[name]
    lengths = 1 + rng.poisson(mean - 1, len(y))
    word = (size ** rng.random(lengths.sum())).astype(int)
    telling = word - word % N_CLASSES + np.repeat(y, lengths)
    words = [f"word{w}" for w in np.where(rng.random(len(word)) < 0.2, telling, word).tolist()]
    spans = zip((lengths.cumsum() - lengths).tolist(), lengths.cumsum().tolist(), strict=True)
    return [f"|{name} " + " ".join(words[start:stop]) for start, stop in spans]


def measure(command: list[str], folder: Path) -> dict[str, float]:
    """Run Python on one thread; return the seconds that it took and its peak memory on Linux."""
    start = time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    child = subprocess.Popen(
        [sys.executable, *command], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    return {
        "wall_s": time.perf_counter() - start,
        "cpu_s": usage.ru_utime + usage.ru_stime,
        "peak_MB": usage.ru_maxrss * 1024 / 1e6,
    }


def run_skcrowd(folder: Path, truth: np.ndarray) -> dict[str, float]:
    """Train on the votes, and predict the held-out examples."""
    train = ["-m", "skcrowd", "train"]
    settings = f"votes.txt --classes 0,1,2 --feature-bits {BITS} --save model.npz"
    cost = measure(train + settings.split(), folder)
    measure([*train, "new.txt", "--test-only", "model.npz", "--predictions", "new.csv"], folder)
    predicted = np.loadtxt(folder / "new.csv", delimiter=",", skiprows=1, usecols=1)
    return cost | {"accuracy": np.mean(predicted == truth)}


def run_vowpal_wabbit(folder: Path, truth: np.ndarray) -> dict[str, float]:
    """Train on the majority labels, and predict the held-out examples."""
    vw = ["-c", VOWPAL_WABBIT, "--quiet"]
    # Its classes share one table, so two more bits give each as many weights as ours has.
    settings = f"-d majority.txt --oaa 3 --loss_function logistic -b {BITS + 2} -f model.vw"
    cost = measure(vw + settings.split(), folder)
    measure([*vw, "-d", "new.txt", "-t", "-i", "model.vw", "-p", "new.vw"], folder)
    return cost | {"accuracy": np.mean(np.loadtxt(folder / "new.vw") - 1 == truth)}


def main() -> None:
    """Write the files, run both programs and print the comparison."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--examples", type=int, default=1_600_000)
    n_examples = parser.parse_args().examples
    with TemporaryDirectory() as name:
        folder = Path(name)
        with open(folder / "votes.txt", "w") as ours, open(folder / "majority.txt", "w") as theirs:
            for row, (_, votes, majority, features) in enumerate(examples(n_examples, seed=1)):
                ours.write(f"{votes} user,{row}{features}\n")
                theirs.write(f"{majority + 1} user,{row}{features}\n")
        truth, _, _, held_out = zip(*examples(N_HELD_OUT, seed=2), strict=True)
        (folder / "new.txt").write_text("\n".join(held_out) + "\n")
        print(f"{n_examples:,} examples, {(folder / 'votes.txt').stat().st_size / 1e6:.0f} MB")

        results = {"skcrowd": run_skcrowd(folder, np.array(truth))}
        if find_spec("vowpalwabbit"):
            results["vowpalwabbit"] = run_vowpal_wabbit(folder, np.array(truth))
            results["ratio"] = {
                key: results["skcrowd"][key] / results["vowpalwabbit"][key]
                for key in ("wall_s", "cpu_s")
            }
        else:
            print("Skipping vowpalwabbit, which is not installed.", file=sys.stderr)
    for program, result in results.items():
        print(f"{program:13}", *(f"{key} {value:.4g}" for key, value in result.items()), sep="  ")


if __name__ == "__main__":
    main()
