"""Learn labels and classifiers from real votes, beside other libraries."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import average_precision_score, f1_score
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import means, paired, timed
from benchmarks.methods import aggregators, latest, learners, logistic
from skcrowd import VoteAggregator, Votes

WITH_VOTES = [
    "adult",
    "appendicitis",
    "dog",
    "duck",
    "millionaire",
    "music_genre",
    "product",
    "rte",
    "sentiment_polarity",
    "temporal",
    "trec",
    "tweet_sentiment",
    "web",
    "zencrowd",
]
WITH_FEATURES = ["appendicitis", "music_genre", "product", "rte", "sentiment_polarity"]
TREES = {"Forest": RandomForestClassifier, "Boosting": HistGradientBoostingClassifier}
N_BATCHES = 20
# Keeps one confident mistake from making a method's log-loss infinite.
LEAST_PROBABILITY = 1e-6


def score(proba, truth):
    """Score the items that have both. A tie goes to the first class, for every method."""
    truth = truth[truth.index.isin(proba.index)]
    proba = proba.loc[truth.index]
    is_true = proba.columns.to_numpy() == truth.to_numpy()[:, None]
    of_truth = (proba.to_numpy(float) * is_true).sum(axis=1).clip(LEAST_PROBABILITY)
    labels_only = proba.to_numpy().dtype == bool
    return {
        "accuracy": (proba.idxmax(axis=1) == truth).mean(),
        "log-loss": np.nan if labels_only else -np.log(of_truth).mean(),
    }


def aggregate_all(pool, method):
    """Give a method all of a pool's votes."""
    return score(aggregators()[method](pool.votes), pool.truth["label"])


def aggregation(bench):
    """Label items from votes alone, beside crowd-kit and BWA."""
    runs = bench.run(aggregate_all, pool=bench.pools(WITH_VOTES), method=aggregators())
    tables = [means(runs, figure, "pool", "method") for figure in ("accuracy", "log-loss")]
    yield "Accuracy / log-loss", paired(*tables)


def streamed(table, **options):
    """Feed the rows of a table in equal batches."""
    model, classes = VoteAggregator(**options), np.unique(table["label"])
    for rows in np.array_split(np.arange(len(table)), N_BATCHES):
        model.partial_fit(Votes.from_long(table.iloc[rows]), classes=classes)
    return model


def aggregate_in_batches(pool):
    """Learn the workers in each way, and then label every item from all its votes."""
    table = latest(pool.votes)
    shuffled = table.sample(frac=1, random_state=0)
    by_item = shuffled.iloc[np.argsort(pd.factorize(shuffled["item"])[0], kind="stable")]
    votes, window = Votes.from_long(table), len(table) // 10
    at_once = VoteAggregator().fit(votes)
    models = {
        "All at once, to fit": at_once,
        "Shuffled": streamed(shuffled),
        "Item by item, small window": streamed(by_item, window_size=window),
        "Shuffled, small window": streamed(shuffled, window_size=window),
    }
    rows = []
    for name, model in models.items():
        proba = pd.DataFrame(model.predict_proba(votes), votes.items, votes.classes)
        same = np.mean(model.predict(votes) == at_once.predict(votes))
        rows.append({"votes arrive": name, "same": same} | score(proba, pool.truth["label"]))
    return rows


def batches(bench):
    """Compare VoteAggregator.partial_fit with one fit to all the votes."""
    runs = bench.run(aggregate_in_batches, pool=bench.pools(WITH_VOTES))
    columns = {
        "Accuracy": ("accuracy", "mean"),
        "Log-loss": ("log-loss", "mean"),
        "Same label as one fit": ("same", "mean"),
        "On the worst pool": ("same", "min"),
    }
    yield "Means over pools", runs.groupby("votes arrive", sort=False).agg(**columns)


def aggregate_choices(pool):
    """Score each tick box that has a truth."""
    votes = Votes.from_multilabel(pool.votes)
    counts, proba = votes.counts(), VoteAggregator().fit(votes).predict_proba(votes)
    rows = []
    for box, truth in pool.truth.groupby("relation")["label"]:
        k = votes.predicates.tolist().index(box)
        share = counts[:, k, 1] / counts[:, k].sum(axis=1)
        for method, values in {"skcrowd": proba[k][:, 1], "Share of votes": share}.items():
            found = pd.Series(values, votes.items)[truth.index]
            figures = {
                "accuracy": (truth == (found > 0.5)).mean(),
                "F1": f1_score(truth, found > 0.5),
                "average precision": average_precision_score(truth, found),
            }
            rows.append({"box": box, "method": method, "items": len(truth)} | figures)
    return rows


def multilabel(bench):
    """Aggregate answers with several ticked boxes."""
    runs = bench.run(aggregate_choices, pool=bench.pools(["medrel_multilabel"]))
    yield "By box", runs.set_index(["pool", "box", "method"])


def standardised(pool):
    """Return the features of the training items as a frame, and those of the test items."""
    train, test = (pool.features.loc[pool.split(part).index] for part in ("train", "test"))
    scaler = StandardScaler().set_output(transform="pandas").fit(train)
    return scaler.transform(train), scaler.transform(test).to_numpy()


def learn(pool, votes, method, classifier=None, seed=0):
    """Learn from so many votes per training item, and score those items and the test items."""
    if method == "CROWDLAB" and votes == "1":  # it needs items with several votes
        return []
    X, X_test = standardised(pool)
    table = pool.training_votes(None if votes == "all" else int(votes))
    estimator = TREES[classifier](random_state=seed) if classifier else logistic(pool.name)
    (proba, predict), seconds = timed(lambda: learners()[method](X, table, estimator))
    held_out = (predict(X_test) == pool.split("test")).mean()
    return score(proba, pool.split("train")) | {"held out": held_out, "seconds": seconds}


def both_accuracies(runs, rows):
    """Return a table of the accuracy on the training items and on the test items."""
    return paired(*(means(runs, figure, rows, "method") for figure in ("accuracy", "held out")))


def features(bench):
    """Compare CrowdLogisticRegression with crowd-kit, scikit-activeml and cleanlab."""
    pools = bench.pools(WITH_FEATURES)
    runs = bench.run(learn, pool=pools, votes=["1", "2", "all"], method=learners())
    yield "Accuracy of the labels / on test items", both_accuracies(runs, ["pool", "votes"])
    yield "Means over those cases", runs.groupby("method", sort=False)[["log-loss"]].mean().dropna()


def any_classifier(bench):
    """Compare CrowdClassifier around trees with the same trees on others' labels."""
    runs = bench.run(
        learn,
        pool=bench.pools(["music_genre", "product"]),
        classifier=TREES,
        method=[name for name in learners() if name not in ("ALR", "Dawid-Skene")],
        votes=["2"],
        seed=bench.seeds(2),
    )
    rows = ["pool", "classifier"]
    yield "Accuracy of the labels / on test items", both_accuracies(runs, rows)
    seconds = runs.pivot_table("seconds", "classifier", "method", sort=False)
    yield "Processor seconds", seconds.map("{:.1f}".format)
