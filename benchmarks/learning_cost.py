"""Time and memory of learning from votes."""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from learning_data import draw_votes, even_workers
from learning_methods import aggregate, annotator_logistic, crowd_kit, installed, joint
from sklearn.datasets import make_classification
from sklearn.linear_model import SGDClassifier

from skcrowd import CrowdLogisticRegression, Votes

Job = Callable[[], object]


def crowd(y: np.ndarray, n_workers: int, votes_per_item: int) -> pd.DataFrame:
    """Draw votes from workers who are 55% to 90% right."""
    rng = np.random.default_rng(0)
    confusion = even_workers(rng.uniform(0.55, 0.9, n_workers), y.max() + 1)
    return draw_votes(y, confusion, votes_per_item, rng)


def aggregation_jobs() -> tuple[Job, Job]:
    """Aggregate 1M votes from a long table."""
    table = crowd(np.arange(200_000) % 3, 2000, 5)
    return lambda: aggregate(table), lambda: crowd_kit(table, "DawidSkene")


def joint_jobs() -> tuple[Job, Job]:
    """Learn from 10,000 items with 100 features and 5 votes each, from a long table."""
    features, y = make_classification(10_000, 100, n_informative=50, random_state=0)
    X, table = pd.DataFrame(features), crowd(y, 200, 5)
    return lambda: joint(X, table, 1.0), lambda: annotator_logistic(X, table, 1.0)


def online_jobs() -> tuple[Job, Job]:
    """Pass once over 200,000 sparse rows: with 4 votes each, or with their true labels."""
    rng, y = np.random.default_rng(0), np.arange(200_000) % 3
    words = rng.zipf(1.2, (len(y), 20)) % 2**15
    words[:, :4] += 2**13 * (1 + y[:, None])
    starts = np.arange(0, words.size + 1, words.shape[1])
    X = sp.csr_matrix((np.ones(words.size), words.ravel(), starts), shape=(len(y), 2**16))
    X.sum_duplicates()
    votes = Votes.from_long(crowd(y, 2000, 4))
    return (
        lambda: CrowdLogisticRegression().partial_fit(X, votes),
        lambda: SGDClassifier("log_loss").partial_fit(X, y, classes=[0, 1, 2]),
    )


def cpu_seconds(job: Job, repeats: int) -> float:
    """Return the least processor time that `job` takes."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def speed(repeats: int = 3) -> pd.DataFrame:
    """Time skcrowd and a peer on each task, in this process."""
    rows = {}
    for task, peer, jobs in (
        ("aggregation", "crowdkit", aggregation_jobs),
        ("joint", "skactiveml", joint_jobs),
        ("online", "sklearn", online_jobs),
    ):
        if installed(peer):
            ours, theirs = (cpu_seconds(job, repeats) for job in jobs())
            rows[task, peer] = {"skcrowd_s": ours, "peer_s": theirs, "speedup": theirs / ours}
    return pd.DataFrame(rows).T


def peak_gigabytes() -> float:
    """Return this process's peak resident memory, on Linux.

    ``getrusage`` would report the parent's peak if that was higher.
    """
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def _aggregate_once(n_votes: int, n_classes: int) -> dict[str, float]:
    table = crowd(np.arange(n_votes // 5) % n_classes, n_votes // 500, 5)
    return {"cpu_s": cpu_seconds(lambda: aggregate(table), 1), "peak_GB": peak_gigabytes()}


def memory() -> pd.DataFrame:
    """Go from a long table to probabilities in a fresh process, which also holds the table."""
    rows = {}
    for case in ((2_500_000, 3), (5_000_000, 3), (10_000_000, 3), (10_000_000, 10)):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            rows[case] = fresh.submit(_aggregate_once, *case).result()
    return pd.DataFrame(rows).T.rename_axis(["votes", "classes"])
