"""Screen real systematic reviews with skcrowd and with ASReview's default model.

pip install 'asreview==2.2.*'
python benchmarks/reviews.py

The labels are those of each review's authors; the readers are simulated from them. Every case but
the cold one starts from one relevant and one irrelevant record, the same for both methods.

search     The share of the pool that a flawless reader, taking 1% at a time, must see for 95%
           recall, judged in hindsight. Records that are included unread count as seen.
team-B     F3 after B fallible votes per item, in 25 batches, and whether skcrowd's 90% interval
           covers the true recall. ASReview takes one vote per record and includes those with a yes.
cold-B     The same with no record known. ASReview reads at random until it has a yes and a no.
stop       The share seen when skcrowd stops by itself, and whether 95% recall was reached.
"""

import argparse
import hashlib
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from ablations import ABLATIONS
from sklearn.metrics import fbeta_score
from sklearn.preprocessing import normalize

from skcrowd import ActiveHybridClassifier, HybridValueOfInformation
from skcrowd._text import ENCODER
from skcrowd._vectors import tfidf
from skcrowd.datasets import fetch_review

RECALL = 0.95
CONFIDENCE = 0.9
SENSITIVITY = 0.87
SPECIFICITY = 0.95
N_BATCHES = 25


class Skcrowd:
    """A live run of `ActiveHybridClassifier`."""

    def __init__(self, X, known, seed, budget, flawless=False, **goal):
        self.flawless = flawless
        self.model = ActiveHybridClassifier(
            predicates=["relevant"], budget_per_item=budget, max_rounds=N_BATCHES, random_state=seed
        )
        if flawless:
            self.model.set_params(hybrid=HybridValueOfInformation(accuracy=1.0), opening_votes=1)
        self.model.set_params(**goal).fit(X)
        if len(known):
            gold = self._table(known.index, label=known.to_numpy())
            self.model.tell(gold.head(0), gold=gold)

    def ask(self, n=None):
        """Return the records to vote on next."""
        items = self.model.ask(n)["item"]
        return items.unique() if self.flawless else items.to_numpy()

    def tell(self, items, labels):
        """Take the votes. A flawless reader is never asked about a record again."""
        if self.flawless:
            requests = self.model.pending_
            self.model.tell(self._table(items, label=labels, worker="reader"))
            self.model.cancel(requests, retry=False)
        else:
            self.model.tell(self._table(items, label=labels))

    def included(self):
        """Return the decisions so far."""
        return self.model.transduction_ == 1

    @staticmethod
    def _table(items, **columns):
        return pd.DataFrame({"item": items, "predicate": "relevant", **columns})


class ASReview:
    """ASReview's own cycle of fitting and ranking, behind the same three methods."""

    def __init__(self, X, known, seed, budget, flawless=False):
        self.X = X
        self.cycle = default_cycle()
        self.cycle.classifier.set_params(random_state=seed)
        self.rng = np.random.default_rng([seed, 1])  # apart from the readers' stream
        self.labels = known.reindex(range(X.shape[0]), fill_value=-1).to_numpy(copy=True)
        self.votes_left = int(budget * X.shape[0])
        self.batch_size = -(-self.votes_left // N_BATCHES)

    def ask(self, n=None):
        """Return the unread records that rank highest."""
        read = self.labels >= 0
        unread = np.flatnonzero(~read)
        if len(unread) and len(set(self.labels[read])) == 2:
            order = self.cycle.fit(self.X[read], self.labels[read]).rank(self.X[unread])
        else:
            order = self.rng.permutation(len(unread))
        return unread[order[: min(n or self.batch_size, self.votes_left)]]

    def tell(self, items, labels):
        """Take the votes as the truth."""
        self.labels[items] = labels
        self.votes_left -= len(items)

    def included(self):
        """Return the records with a yes."""
        return self.labels == 1


def default_cycle():
    """Build ELAS u4, the default model of ASReview 2.2."""
    from asreview import ActiveLearningCycle
    from asreview.models.models import get_ai_config

    return ActiveLearningCycle.from_meta(get_ai_config("elas_u4")["value"])


def draw_known(y, rng):
    """Return the labels of a relevant and an irrelevant record, indexed by row."""
    return pd.Series({rng.choice(np.flatnonzero(y == label)): label for label in (1, 0)})


def read_alone(method, X, y, seed, **goal):
    """Let a flawless reader screen, and return the share seen and its recall after each batch."""
    known = draw_known(y, np.random.default_rng(seed))
    run = method(X, known, seed, budget=1.0, flawless=True, **goal)
    read = np.zeros(len(y), dtype=bool)
    read[known.index] = True
    steps = []
    while True:
        seen = read | run.included()
        steps.append({"seen": seen.mean(), "recall": seen[y == 1].mean()})
        # In hindsight, nothing is gained by reading on once the records read suffice.
        if not goal and read[y == 1].mean() >= RECALL:
            break
        items = run.ask(max(10, len(y) // 100))
        if not len(items):
            break
        run.tell(items, y[items])
        read[items] = True
    return pd.DataFrame(steps)


def search(method, X, y, seed):
    """Measure the smallest share seen that has the recall: the whole pool, if none has."""
    steps = read_alone(method, X, y, seed)
    return {"seen": min(steps["seen"][steps["recall"] >= RECALL], default=1.0)}


def stop(method, X, y, seed):
    """Measure where a run that stops by itself ends."""
    last = read_alone(method, X, y, seed, target_recall=RECALL, confidence=CONFIDENCE).iloc[-1]
    return {"seen": last["seen"], "recall": last["recall"], "reached": last["recall"] >= RECALL}


def team(method, X, y, seed, budget, cold=False):
    """Measure the decisions that fallible votes lead to."""
    rng = np.random.default_rng(seed)
    run = method(X, pd.Series(dtype=int) if cold else draw_known(y, rng), seed, budget)
    accuracy = np.where(y == 1, SENSITIVITY, SPECIFICITY)
    while len(items := run.ask()):
        right = rng.random(len(items)) < accuracy[items]
        run.tell(items, np.where(right, y[items], 1 - y[items]))
    included = run.included()
    recall = included[y == 1].mean()
    figures = {"f3": fbeta_score(y, included, beta=3), "recall": recall}
    if method is Skcrowd:
        interval = run.model.expected_quality(CONFIDENCE).loc["recall"].round(9)
        figures["covered"] = interval["lower"] <= recall.round(9) <= interval["upper"]
        figures["width"] = interval["upper"] - interval["lower"]
    return figures


METHODS = {"skcrowd": Skcrowd, "asreview": ASReview}
CASES = {
    "search": search,
    "team-0.3": partial(team, budget=0.3),
    "team-1": partial(team, budget=1.0),
    "cold-0.5": partial(team, budget=0.5, cold=True),
    "stop": stop,
}


def load(args):
    """Yield the name, the texts and the labels of each pool."""
    if args.folder is None:
        for name in args.pools or ["bannach_brown", "nagtegaal"]:
            review = fetch_review(name, data_home=args.data_home)
            yield name, review.data, review.target["label_included"].to_numpy()
        return
    files = {path.name.partition(".csv")[0]: path for path in sorted(args.folder.glob("*.csv*"))}
    for name in args.pools or files:
        if name not in files:
            sys.exit(f"No pool {name!r} in {args.folder}; expected one of {list(files)}.")
        table = pd.read_csv(files[name])
        if {"text", "label"} <= set(table) and set(table["label"]) == {0, 1}:
            yield name, table["text"].fillna("").tolist(), table["label"].to_numpy(dtype=int)
        else:
            print(f"Skipped {name}: expected columns text and label (0 and 1).", file=sys.stderr)


def embed(texts, cache):
    """Return sentence embeddings of unit length, kept under a digest of the encoder and texts."""
    digest = hashlib.sha256("\0".join([ENCODER, *texts]).encode()).hexdigest()
    path = cache / f"{digest[:16]}.npy"
    if not path.exists():
        from sentence_transformers import SentenceTransformer

        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, SentenceTransformer(ENCODER).encode(texts, normalize_embeddings=True))
    return np.load(path)


def features(method, texts, args):
    """Return ASReview's own features for it, and the chosen ones for skcrowd."""
    if method is ASReview:
        return default_cycle().transform(pd.DataFrame({"title": "", "abstract": texts}))
    if args.features == "tfidf":
        return tfidf(texts)
    vectors = embed(texts, args.cache)
    if args.features == "embeddings":
        return vectors
    return normalize(sp.hstack([tfidf(texts), vectors], format="csr"))


def measure(args):
    """Yield a row per run."""
    for pool, texts, y in load(args):
        for name in args.methods:
            method = METHODS[name]
            X = features(method, texts, args)
            for case in args.cases:
                if case == "stop" and method is ASReview:
                    continue
                print(pool, name, case, file=sys.stderr)
                for seed in range(args.seeds):
                    figures = CASES[case](method, X, y, seed)
                    yield {"case": case, "method": name, "pool": pool, **figures}


def main():
    """Print a table per case, of means over the seeds."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--folder", type=Path, help="CSV files with columns text and label, in place of downloads")
    add("--pools", nargs="+", help="names of reviews, or of files without .csv; by default all")
    add("--seeds", type=int, default=4, help="how many runs to average")
    add("--cases", nargs="+", choices=CASES, default=list(CASES))
    add("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    add("--features", choices=["tfidf", "embeddings", "both"], default="tfidf", help="skcrowd's")
    add("--cache", type=Path, default=Path("build/embeddings"), help="where embeddings are kept")
    add("--data-home", help="where downloads are kept")
    add("--without", choices=ABLATIONS, help="take one idea out of skcrowd's model")
    args = parser.parse_args()
    with ABLATIONS.get(args.without, nullcontext)():
        runs = pd.DataFrame(measure(args))
    if runs.empty:
        sys.exit("Nothing was run; check --folder, --cases and --methods.")
    for case, rows in runs.groupby("case", sort=False):
        figures = rows.drop(columns="case").set_index(["pool", "method"]).astype(float)
        table = figures.groupby(["pool", "method"]).mean().unstack().dropna(axis=1, how="all")
        table.loc["mean"] = table.mean()
        print(f"\n{case}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
