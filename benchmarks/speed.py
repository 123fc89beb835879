"""Time and memory, on simulated votes and pools. Times are processor seconds on one thread."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, SGDClassifier
from threadpoolctl import threadpool_limits

from benchmarks.harness import installed, peak_bytes, timed
from benchmarks.methods import aggregate, annotator_logistic, crowd_kit, joint
from skcrowd import ActiveHybridClassifier, CrowdLogisticRegression, VoteAggregator, Votes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.workers import Worker


def draw_votes(y, n_workers, per_item, seed=0):
    """Return a long table of votes by workers who are 55% to 90% right, and err evenly."""
    rng, n_classes = np.random.default_rng(seed), y.max() + 1
    item = np.arange(len(y) * per_item) // per_item
    # An item's votes come from different teams, so that nobody votes on it twice.
    team = np.arange(len(item)) % per_item
    worker = per_item * rng.integers(n_workers // per_item, size=len(item)) + team
    slip = rng.integers(1, n_classes, len(item))
    slip[rng.random(len(item)) < np.linspace(0.55, 0.9, n_workers)[worker]] = 0
    return pd.DataFrame({"item": item, "worker": worker, "label": (y[item] + slip) % n_classes})


def aggregation_jobs():
    """Return skcrowd's job and its peer's, from a long table to probabilities."""
    table = draw_votes(np.arange(200_000) % 3, 2000, 5)
    return partial(aggregate, table), partial(crowd_kit, table, "DawidSkene")


def joint_jobs():
    """Return the jobs that learn a classifier and the workers."""
    X, y = make_classification(10_000, 100, n_informative=50, random_state=0)
    given = pd.DataFrame(X), draw_votes(y, 200, 5), LogisticRegression()
    return partial(joint, *given), partial(annotator_logistic, *given)


def online_jobs():
    """Return the jobs that pass once over sparse rows: with votes, or with their true labels."""
    rng, y = np.random.default_rng(0), np.arange(200_000) % 3
    words = rng.zipf(1.2, (len(y), 20)) % 2**15
    words[:, :4] += 2**13 * (1 + y[:, None])
    starts = np.arange(0, words.size + 1, words.shape[1])
    X = sp.csr_matrix((np.ones(words.size), words.ravel(), starts), shape=(len(y), 2**16))
    X.sum_duplicates()
    votes = Votes.from_long(draw_votes(y, 2000, 4))
    return (
        lambda: CrowdLogisticRegression().partial_fit(X, votes),
        lambda: SGDClassifier("log_loss").partial_fit(X, y, classes=[0, 1, 2]),
    )


RACES = {
    "Aggregate a million votes": ("crowdkit", aggregation_jobs),
    "Fit 10,000 items with 100 features, by 200 workers": ("skactiveml", joint_jobs),
    "partial_fit on 200,000 sparse rows": ("sklearn", online_jobs),
}


def race(task):
    """Return the least of three times, for skcrowd and for its peer."""
    _, jobs = RACES[task]
    ours, theirs = (min(timed(job)[1] for _ in range(3)) for job in jobs())
    return {"skcrowd": ours, "peer": theirs}


def speed(bench):
    """Time learning from votes, beside other libraries."""
    tasks = [task for task, (module, _) in RACES.items() if installed(module)]
    yield "Processor seconds", bench.run(race, task=tasks).set_index("task")


def aggregate_many(n_votes, n_workers, n_classes):
    """Time the way from a long table to probabilities."""
    table = draw_votes(np.arange(n_votes // 5) % n_classes, n_workers, 5)
    return timed(lambda: aggregate(table))[1]


def screen_many(n_items):
    """Time a whole screening of sparse items, at one vote per item."""
    X, truth = make_screening(
        n_items, n_predicates=3, n_features=50_000, sparse=True, random_state=0
    )
    model = ActiveHybridClassifier(crowd=SimulatedCrowd(0.9), budget_per_item=1, random_state=0)
    return timed(lambda: model.fit(X, truth))[1]


def one_round(n_workers):
    """Time rounds of ask and tell. The first, which fits nothing, is left out."""
    X, truth = make_screening(100_000, n_features=20, random_state=0)
    rng = np.random.default_rng(0)
    accuracy = 0.85 + 0.1 * np.linspace(-1, 1, n_workers + 2)[1:-1]
    team = dict.fromkeys(range(n_workers), Worker())
    model = ActiveHybridClassifier(workers=team, predicates=[0, 1], random_state=0).fit(X)

    def play():
        asked = model.ask(2000)
        wrong = rng.random(len(asked)) > accuracy[asked["worker"]]
        model.tell(asked.assign(label=truth[asked["item"], asked["predicate"]] ^ wrong))

    play()
    return np.mean([timed(play)[1] for _ in range(4)])


TASKS = {
    "Aggregate 10 million votes among 10 classes": partial(aggregate_many, 10**7, 20_000, 10),
    "Aggregate 30,000 votes among 500 classes": partial(aggregate_many, 30_000, 300, 500),
    "Screen a million sparse items on three predicates": partial(screen_many, 10**6),
    "A round of 2,000 votes on 100,000 items, by one worker": partial(one_round, 1),
    "The same round, by 50 workers": partial(one_round, 50),
}


def _cost(task):
    with threadpool_limits(1):
        seconds = TASKS[task]()
    peak = peak_bytes(Path("/proc/self/status").read_text())
    return {"seconds": f"{seconds:.1f}", "peak GB": f"{peak / 1e9:.2f}"}


def cost(task):
    """Run a task in a fresh process, whose peak memory includes the input."""
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(_cost, task).result()


def keep_aggregating(votes):
    """Time the last call of partial_fit, as so many votes arrive 10,000 at a time."""
    model = VoteAggregator()
    for batch in range(votes // 10_000):
        table = draw_votes(np.arange(2000) % 3, 1000, 5, seed=batch)
        table["item"] += 2000 * batch
        _, seconds = timed(partial(model.partial_fit, Votes.from_long(table)))
    return {"seconds per call": seconds, "MB when pickled": len(pickle.dumps(model)) / 1e6}


def scale(bench):
    """Measure the time and peak memory of large tasks, on Linux."""
    yield "Large tasks", bench.run(cost, task=TASKS).set_index("task")
    runs = bench.run(keep_aggregating, votes=[200_000, 600_000])
    yield "VoteAggregator.partial_fit", runs.set_index("votes")
