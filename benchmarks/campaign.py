"""Measure what keeping a screening in a file costs, in quality and in time.

python benchmarks/campaign.py [--data-home FOLDER] [--abstracts CSV]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from screening_pools import Sources, load, quality

from skcrowd import ActiveHybridClassifier, Campaign


def answered(asked, truth, rng):
    """Fill in the labels of voters who are right 94% of the time."""
    rows, columns = asked["item"].astype(int), truth.columns.get_indexer(asked["predicate"])
    right = rng.random(len(asked)) < 0.94
    return asked.assign(label=(truth.to_numpy()[rows, columns] == right).astype(int))


def reopening(folder, sources, seed):
    """Return the F3 of a run in memory, and of a campaign that is reopened for every call."""
    X, truth, relevant = load("amazon", sources)
    names, rng = list(truth), np.random.default_rng(seed)
    model = ActiveHybridClassifier(predicates=names, budget_per_item=1, random_state=seed).fit(X)
    while len(asked := model.ask()):
        model.tell(answered(asked, truth, rng))
    path, items = folder / f"{seed}.db", pd.DataFrame({"item": range(len(truth))})
    Campaign.create(path, items, names, budget=len(truth), features=X, random_state=seed)
    while len(asked := Campaign(path).ask()):
        Campaign(path).tell(answered(asked, truth, rng))
    decisions = model.transduction_ == 1, Campaign(path).results()["included"].to_numpy()
    return [quality(relevant, included, 0)["f3"] for included in decisions]


def timings(folder, abstracts, n_items):
    """Return the seconds that each command takes, with about one vote per item in hand."""
    table = abstracts.iloc[np.arange(n_items) % len(abstracts)].reset_index(drop=True)
    truth, rng = table[["C14", "C23"]], np.random.default_rng(0)
    table[["text"]].to_csv(folder / "items.csv", index_label="id")

    def run(command):
        start = time.perf_counter()
        words = [sys.executable, "-m", "skcrowd", *command.split()]
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
        return round(time.perf_counter() - start, 1)

    name = f"{n_items}.db"
    questions = "--predicate C14 --predicate C23"
    start = run(f"start {name} items.csv --id id --text text {questions} --budget {2 * n_items}")
    pairs = pd.DataFrame({"item": truth.index, "predicate": rng.choice(list(truth), n_items)})
    Campaign(folder / name).tell(answered(pairs, truth, rng))
    ask = run(f"ask {name} -n 300 -o {name}.csv")
    answered(pd.read_csv(folder / f"{name}.csv"), truth, rng).to_csv(folder / "a.csv", index=False)
    return {"items": n_items, "start": start, "ask": ask, "tell": run(f"tell {name} a.csv")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-home")
    parser.add_argument("--abstracts", help="time the commands on a CSV with text, C14 and C23")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for size in (10_000, 100_000) if args.abstracts else ():
            print(timings(Path(scratch), pd.read_csv(args.abstracts), size), flush=True)
        for seed in range(args.seeds):
            in_memory, reopened = reopening(Path(scratch), Sources(args.data_home), seed)
            print(f"seed {seed}: F3 {in_memory:.3f} in memory, {reopened:.3f} reopened", flush=True)
