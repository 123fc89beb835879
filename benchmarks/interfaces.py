"""Time each feature as users call it, at two sizes, beside a plain baseline. It needs Linux.

A job is a function, whose parameters name attributes of `Inputs`, or a program for a new Python
process, in which `{0.name}` stands for such an attribute.
"""

import io
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from inspect import signature
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier as Boosting
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import classification_report
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.harness import installed, peak_bytes, timed
from benchmarks.inputs import SETTINGS, Inputs
from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    CrowdClassifier,
    CrowdLogisticRegression,
    HybridShortestRun,
    HybridValueOfInformation,
    VoteAggregator,
    Votes,
    metrics,
)
from skcrowd.audit import audit_size, draw_audit, recall_bound
from skcrowd.cleaning import find_label_errors
from skcrowd.io import read_items, read_votes, write_batch, write_results
from skcrowd.model_selection import WithVotes


class Task(NamedTuple):
    """The usual number of items, skcrowd's job, a key of BASELINES, and any optional module."""

    size: int
    job: Callable | str
    baseline: str
    needs: str = "skcrowd"


def scaled(classifier):
    """Put a scaler in front of a classifier."""
    return make_pipeline(StandardScaler(), classifier)


def rehearse(X_sparse, truth, hybrid=None):
    """Screen texts with the default budget, rounds and simulated voters."""
    ActiveHybridClassifier(hybrid, random_state=0).fit(X_sparse, truth)


def ask_and_tell(X_sparse, truth):
    """Screen texts in ten live rounds."""
    model = ActiveHybridClassifier(predicates=[0, 1], max_rounds=10, random_state=0).fit(X_sparse)
    while len(asked := model.ask()):
        model.tell(asked.assign(label=truth[asked["item"], asked["predicate"]]))


def rank(hybrid, X_sparse, votes):
    """Fit a hybrid, and list the votes to buy next."""
    hybrid(random_state=0).fit(X_sparse, votes).rank_pairs(X_sparse, votes)


def audit(y, y_pred):
    """Size an audit, draw it, and bound the recall."""
    rows = draw_audit(y_pred == 1, audit_size(y_pred == 1, n_misses=5), random_state=0)
    recall_bound(y_pred == 1, rows, y[rows])


def resample(X, votes):
    """Balance the classes of the votes."""
    from imblearn.under_sampling import RandomUnderSampler

    from skcrowd.sampling import VotesSampler

    VotesSampler(RandomUnderSampler(random_state=0)).fit_resample(X, votes)


def query_and_teach(X, votes):
    """Play one round of modAL's loop, with half of the items labelled."""
    from skcrowd.modal import ActiveLearner

    half = len(X) // 2
    learner = ActiveLearner(CrowdLogisticRegression()).fit(X[:half], votes[:half])
    rows, X_asked = learner.query(X[half:], n_instances=100)
    learner.teach(X_asked, votes[half:][rows])


def display(aggregator):
    """Draw the workers' accuracies."""
    from skcrowd.plotting import WorkerQualityDisplay

    WorkerQualityDisplay.from_estimator(aggregator).figure_.savefig(io.BytesIO())


def bar_chart(table):
    """Draw a bar for each worker."""
    table["worker"].value_counts().plot.barh().figure.savefig(io.BytesIO())


def split_at_tags(records_ris):
    """Read RIS into a table, with a row for each record and the last value of each tag."""
    records = records_ris.read_text("utf-8").split("ER  - ")
    return pd.DataFrame(dict(re.findall(r"(?m)^(\w\w)  - (.*)", record)) for record in records[:-1])


def tfidf(texts):
    """Vectorise texts with the settings that skcrowd's commands use."""
    settings = {"min_df": 2, "max_features": 50_000, "sublinear_tf": True, "dtype": np.float32}
    longest = 2 if len(texts) <= 10_000 else 1
    return TfidfVectorizer(ngram_range=(1, longest), **settings).fit_transform(texts)


def command(size, arguments, baseline="import sklearn"):
    """Make a task of one of skcrowd's commands."""
    program = f"from skcrowd.cli import main; assert not main({arguments.split()})"
    return Task(size, program, baseline)


BASELINES = {
    "factorize": lambda sheet: [pd.factorize(sheet[name], sort=True) for name in sheet],
    "majority": lambda table: table.groupby("item")["label"].mean().round(),
    "logistic": lambda X, y: LogisticRegression().fit(X, y),
    "sparse logistic": lambda X_sparse, y: LogisticRegression().fit(X_sparse, y),
    "scaled logistic": lambda frame, y: scaled(LogisticRegression()).fit(frame, y),
    "5-fold logistic": lambda X, y: cross_val_predict(LogisticRegression(), X, y),
    "SGD": lambda X_sparse, y: SGDClassifier("log_loss").partial_fit(X_sparse, y, classes=[0, 1]),
    "boosting": lambda X, y: Boosting(random_state=0).fit(X, y),
    "classification_report": lambda y, y_pred: classification_report(y, y_pred),
    "bar chart": bar_chart,
    "read_csv": lambda votes_csv: pd.read_csv(votes_csv, dtype=str),
    "read_csv of records": lambda records_csv: pd.read_csv(records_csv, dtype=str),
    "read_excel": lambda votes_xlsx: pd.read_excel(votes_xlsx, dtype=str),
    "json.loads": lambda votes_json: json.loads(votes_json.read_bytes()),
    "split at the tags": split_at_tags,
    "to_csv": lambda results, folder: results.to_csv(folder / "plain.csv"),
    "to_excel": lambda results, folder: results.to_excel(folder / "plain.xlsx"),
    "to_json": lambda results, folder: results.to_json(folder / "plain.json", orient="records"),
    "TF-IDF": tfidf,
    "TF-IDF, logistic": lambda texts, y: LogisticRegression().fit(tfidf(texts), y),
    "import sklearn": "import sklearn",
    "pandas script": (
        "import pandas as pd; pd.read_csv('{0.votes_csv}').value_counts(['item', 'label'])"
    ),
    "hashing script": (
        "from sklearn.feature_extraction.text import HashingVectorizer;"
        "HashingVectorizer(analyzer=str.split).transform(open('{0.lines}'))"
    ),
}
PYTHON = {
    "Votes.from_long": Task(30_000, lambda sheet: Votes.from_long(sheet), "factorize"),
    "VoteAggregator.fit": Task(30_000, lambda votes: VoteAggregator().fit(votes), "majority"),
    "VoteAggregator.partial_fit": Task(
        30_000, lambda votes: VoteAggregator().partial_fit(votes), "majority"
    ),
    "worker_report": Task(30_000, lambda aggregator: aggregator.worker_report(), "majority"),
    "item_report": Task(
        30_000, lambda aggregator, votes: aggregator.item_report(votes), "majority"
    ),
    "CrowdLogisticRegression.fit": Task(
        10_000, lambda X, votes: CrowdLogisticRegression().fit(X, votes), "logistic"
    ),
    "CrowdLogisticRegression.fit, sparse": Task(
        5000,
        lambda X_sparse, votes: CrowdLogisticRegression().fit(X_sparse, votes),
        "sparse logistic",
    ),
    "CrowdLogisticRegression.partial_fit": Task(
        5000, lambda X_sparse, votes: CrowdLogisticRegression().partial_fit(X_sparse, votes), "SGD"
    ),
    "CrowdClassifier, logistic": Task(
        10_000,
        lambda X, votes: CrowdClassifier(LogisticRegression(), random_state=0).fit(X, votes),
        "logistic",
    ),
    "CrowdClassifier, sparse logistic": Task(
        5000,
        lambda X_sparse, votes: CrowdClassifier(LogisticRegression(), random_state=0).fit(
            X_sparse, votes
        ),
        "sparse logistic",
    ),
    "CrowdClassifier, boosting": Task(
        2000,
        lambda X, votes: CrowdClassifier(Boosting(random_state=0), random_state=0).fit(X, votes),
        "boosting",
    ),
    "HybridValueOfInformation": Task(
        2000, partial(rank, HybridValueOfInformation), "sparse logistic"
    ),
    "HybridShortestRun": Task(2000, partial(rank, HybridShortestRun), "sparse logistic"),
    "ActiveHybridClassifier": Task(
        1000, lambda X_sparse, truth: rehearse(X_sparse, truth), "sparse logistic"
    ),
    "ActiveHybridClassifier, Shortest Run": Task(
        1000,
        lambda X_sparse, truth: rehearse(X_sparse, truth, HybridShortestRun()),
        "sparse logistic",
    ),
    "ActiveHybridClassifier, ask and tell": Task(1000, ask_and_tell, "sparse logistic"),
    "ActiveCrowdClassifier": Task(
        1000, lambda X, y: ActiveCrowdClassifier(random_state=0).fit(X, y), "logistic"
    ),
    "class_shares": Task(30_000, lambda votes: metrics.class_shares(votes), "majority"),
    "evaluate": Task(
        30_000, lambda votes, y_pred: metrics.evaluate(votes, y_pred), "classification_report"
    ),
    "mean_grade": Task(30_000, lambda votes: metrics.mean_grade(votes), "majority"),
    "krippendorff_alpha": Task(30_000, lambda votes: metrics.krippendorff_alpha(votes), "majority"),
    "fleiss_kappa": Task(30_000, lambda votes: metrics.fleiss_kappa(votes), "majority"),
    "cohen_kappa": Task(30_000, lambda votes: metrics.cohen_kappa(votes), "majority"),
    "find_label_errors": Task(
        10_000,
        lambda y_pred, X, votes: find_label_errors(y_pred, X=X, votes=votes),
        "5-fold logistic",
    ),
    "VotesSampler": Task(10_000, resample, "majority", "imblearn"),
    "modal.ActiveLearner": Task(10_000, query_and_teach, "logistic", "modAL"),
    "WithVotes": Task(
        10_000,
        lambda frame, y, votes: WithVotes(scaled(CrowdLogisticRegression()), votes).fit(frame, y),
        "scaled logistic",
    ),
    "audit": Task(10_000, audit, "classification_report"),
    "WorkerQualityDisplay": Task(10_000, display, "bar chart", "matplotlib"),
    "read_votes, CSV": Task(10_000, lambda votes_csv: read_votes(votes_csv), "read_csv"),
    "read_votes, xlsx": Task(
        1000, lambda votes_xlsx: read_votes(votes_xlsx), "read_excel", "openpyxl"
    ),
    "read_votes, Label Studio": Task(
        3000, lambda votes_json: read_votes(votes_json, format="label_studio"), "json.loads"
    ),
    "read_items, CSV": Task(
        1000, lambda records_csv: read_items(records_csv), "read_csv of records"
    ),
    "read_items, RIS": Task(1000, lambda records_ris: read_items(records_ris), "split at the tags"),
    "write_results, CSV": Task(
        1000, lambda results, folder: write_results(results, folder / "out.csv"), "to_csv"
    ),
    "write_results, xlsx": Task(
        1000,
        lambda results, folder: write_results(results, folder / "out.xlsx"),
        "to_excel",
        "openpyxl",
    ),
    "write_results, RIS": Task(
        1000, lambda results, folder: write_results(results, folder / "out.ris"), "to_csv"
    ),
    "write_batch, Label Studio": Task(
        1000,
        lambda batch, folder: write_batch(batch, folder / "out.json", format="label_studio"),
        "to_json",
    ),
}
COMMANDS = {
    "skcrowd simulate": command(
        500, "simulate {0.truth_csv} --text text --predicate a --predicate b", "TF-IDF, logistic"
    ),
    "skcrowd aggregate": command(10_000, "aggregate {0.votes_csv} -o labels.csv", "pandas script"),
    "skcrowd shares": command(10_000, "shares {0.votes_csv} --gold {0.gold_csv}", "pandas script"),
    "skcrowd evaluate": command(
        10_000, "evaluate {0.votes_csv} {0.predictions_csv} --gold {0.gold_csv}", "pandas script"
    ),
    "skcrowd train": command(
        10_000, "train {0.lines} --classes 0,1,2 --save model.npz", "hashing script"
    ),
}
CAMPAIGN = {
    "import sklearn.linear_model": Task(0, "import sklearn.linear_model", "import sklearn"),
    # It leaves the file that `Inputs.started` would otherwise have to make.
    "skcrowd start": command(2000, "start started.db {0.records_csv} " + SETTINGS, "TF-IDF"),
    "skcrowd ask": command(2000, "ask {0.campaign} -n 300 -o asked.csv"),
    "skcrowd tell": command(2000, "tell {0.campaign} answers.csv"),
    "skcrowd status": command(2000, "status {0.campaign}"),
    "skcrowd results": command(2000, "results {0.campaign} -o results.csv"),
    "skcrowd report": command(2000, "report {0.campaign} -o report.html"),
}
TABLES = {"In Python": PYTHON, "Commands on files": COMMANDS, "A campaign's commands": CAMPAIGN}


def run_function(job, inputs):
    """Return the seconds and the status of this process. A short job gets the least of three."""
    call = partial(job, *[getattr(inputs, name) for name in signature(job).parameters])
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak of making the inputs
    with threadpool_limits(1):
        seconds = [timed(call)[1]]
        status = Path("/proc/self/status").read_text()
        while len(seconds) < 3 and min(seconds) < 0.5:
            seconds.append(timed(call)[1])
    return min(seconds), status


def run_program(job, inputs):
    """Return the seconds and the status of a new Python process."""
    with redirect_stdout(io.StringIO()):
        code = job.format(inputs) + "; print(open('/proc/self/status').read())"
    before = os.times()
    ended = subprocess.run(
        [sys.executable, "-c", code],
        cwd=inputs.folder,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    if ended.returncode:
        raise RuntimeError(f"{code} failed:\n{ended.stderr}")
    spent = os.times_result(np.subtract(os.times(), before))
    return spent.children_user + spent.children_system, ended.stdout


def measure(title, name, inputs):
    """Time a task and then its baseline, and return a row of the table."""
    task = TABLES[title][name]
    import_module(task.needs)
    (seconds, status), (plain, _) = (
        (run_function if callable(job) else run_program)(job, inputs)
        for job in (task.job, BASELINES[task.baseline])
    )
    return {
        "task": name,
        "items": inputs.n or None,
        "seconds": seconds,
        "baseline": task.baseline,
        "its seconds": plain,
        "ratio": f"{seconds / plain:,.1f}",
        "peak MB": round(peak_bytes(status) / 1e6),
    }


def rows(title, names, folder):
    """Measure each task at its usual size and at ten times that, each in a forked process."""
    for name in tqdm(names, title, leave=False, disable=None):
        usual = TABLES[title][name].size
        for size in sorted({usual, 10 * usual}):
            inputs = Inputs(size, Path(folder, str(size)))
            inputs.folder.mkdir(exist_ok=True)
            with ProcessPoolExecutor(1, get_context("fork")) as forked:
                yield forked.submit(measure, title, name, inputs).result()


def interfaces(bench):
    """Time every feature, in Python and as a command, beside plain baselines."""
    wanted = bench.only or [""]
    for part in wanted:
        if not any(part in name for tasks in TABLES.values() for name in tasks):
            raise SystemExit(f"No task has {part!r} in its name. See docs/benchmarks_speed.md.")
    with TemporaryDirectory() as folder:
        for title, tasks in TABLES.items():
            chosen = [name for name in tasks if any(part in name for part in wanted)]
            if names := [name for name in chosen if installed(tasks[name].needs)]:
                table = pd.DataFrame(rows(title, names, folder), dtype=object)
                yield title, table.set_index("task")
