"""Time many classes, and many workers.

    python benchmarks/labelling_scale.py classes workers

``benchmarks/learning.py memory`` has 10M votes with 10 classes.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from learning_cost import peak_gigabytes
from threadpoolctl import threadpool_limits

from skcrowd import ActiveHybridClassifier, VoteAggregator, Votes
from skcrowd.datasets import make_screening
from skcrowd.workers import Worker

N_ROUNDS, BATCH = 4, 2000


def aggregate_many_classes(n_classes: int) -> dict[str, float]:
    """Go from a table of 30,000 votes by 300 workers, three on each item, to probabilities."""
    rng = np.random.default_rng(0)
    truth, item = np.arange(10_000) % n_classes, np.arange(30_000) // 3
    worker = 3 * rng.integers(100, size=len(item)) + np.arange(len(item)) % 3
    knows = rng.random(len(item)) < rng.uniform(0.55, 0.9, 300)[worker]
    label = np.where(knows, truth[item], rng.integers(n_classes, size=len(item)))
    table = pd.DataFrame({"item": item, "worker": worker, "label": label})
    with threadpool_limits(1):
        start = time.process_time()
        votes = Votes.from_long(table)
        proba = VoteAggregator().fit(votes).predict_proba(votes)
        seconds = time.process_time() - start
    accuracy = np.mean(votes.classes[proba.argmax(axis=1)] == truth)
    return {"cpu_s": seconds, "peak_GB": peak_gigabytes(), "accuracy": accuracy}


def classes() -> pd.DataFrame:
    """Aggregate 50 and 500 classes, each in a fresh process."""
    rows = {}
    for n_classes in (50, 500):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            rows[n_classes] = fresh.submit(aggregate_many_classes, n_classes).result()
    return pd.DataFrame(rows).T.rename_axis("classes")


def workers() -> pd.DataFrame:
    """Time rounds of ask and tell on 100,000 items; the first, which fits nothing, is left out."""
    X, truth = make_screening(100_000, n_features=20, random_state=0)
    rows = {}
    for n_workers in (1, 50):
        rng = np.random.default_rng(0)
        accuracy = 0.85 + 0.1 * np.linspace(-1, 1, n_workers + 2)[1:-1]
        team = dict.fromkeys(range(n_workers), Worker())
        model = ActiveHybridClassifier(workers=team, predicates=[0, 1], random_state=0).fit(X)
        seconds = []
        for _ in range(N_ROUNDS + 1):
            start = time.process_time()
            asked = model.ask(BATCH)
            wrong = rng.random(len(asked)) > accuracy[asked["worker"]]
            model.tell(asked.assign(label=truth[asked["item"], asked["predicate"]] ^ wrong))
            seconds.append(time.process_time() - start)
        rows[n_workers] = {"votes": model.n_votes_, "cpu_s_per_round": np.mean(seconds[1:])}
    table = pd.DataFrame(rows).T.rename_axis("workers")
    return table.assign(ratio=table["cpu_s_per_round"] / table["cpu_s_per_round"].iloc[0])


if __name__ == "__main__":
    suites = {"classes": classes, "workers": workers}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="+", choices=suites)
    with threadpool_limits(1):
        for name in parser.parse_args().suites:
            print(suites[name]().round(3).to_string(), flush=True)
