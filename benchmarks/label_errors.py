"""Compare find_label_errors with the share of votes and with cleanlab."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import installed, paired, tally
from benchmarks.methods import latest, wide
from skcrowd import Votes
from skcrowd._utils.vectors import tfidf
from skcrowd.cleaning import find_label_errors

# The pools that were not looked at while the method was chosen.
WITH_VOTES = ["adult", "appendicitis", "duck", "millionaire", "protonbeam", "temporal", "trec"]
WITH_VOTES += ["tweet_sentiment", "zencrowd"]
WITH_FEATURES = ["appendicitis", "protonbeam", "fisheries_models", "neuropathy_models"]


def features_of(pool, items):
    """Return a pool's features standardised, or else the TF-IDF of its texts."""
    if pool.features is not None:
        return StandardScaler().fit_transform(pool.features.loc[items])
    return tfidf(pool.items["text"][items].fillna("").tolist())


def origins(table, items):
    """Make existing labels in three ways, and yield each with the votes that remain."""
    counts = Votes.from_long(table, items=items).counts()[:, 0]
    tie_break = np.random.default_rng(0).random(counts.shape) / 2
    yield "the majority", (counts + tie_break).argmax(axis=1), table
    first = table.groupby("item").head(1)
    one_vote = first.set_index("item")["label"].loc[items].to_numpy()
    yield "one of the votes", one_vote, table
    yield "another person's", one_vote, table.drop(first.index)


def held_out(X, y):
    """Return out-of-fold probabilities, from a logistic regression with its best penalty."""
    grid = {"C": np.logspace(-3, 2, 6)}
    search = GridSearchCV(LogisticRegression(max_iter=1000), grid, cv=3, scoring="neg_log_loss")
    return cross_val_predict(search.fit(X, y).best_estimator_, X, y, method="predict_proba")


def crowdlab(y, table, proba):
    """Return one less the quality that CROWDLAB gives to a vote for each item's label."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    np.random.seed(0)  # it breaks ties with the global generator
    said = wide(table)
    found = get_label_quality_multiannotator(
        said, proba, return_annotator_stats=False, verbose=False
    )
    voter = (said.to_numpy() == y[:, None]).argmax(axis=1)
    return 1 - found["detailed_label_quality"].to_numpy(float)[np.arange(len(y)), voter]


def rank_errors(pool, evidence):
    """Score skcrowd's ranking and its peer's, on the items whose truth is known."""
    table = latest(pool.votes.dropna(subset="label"))
    codes, classes = pd.factorize(table["label"], sort=True)
    table = table.assign(label=codes).sample(frac=1, random_state=0)
    items = np.unique(table["item"])
    truth = pool.truth["label"].reindex(items)
    is_known = truth.notna().to_numpy()
    X = None if evidence == "Votes" else features_of(pool, items)

    results = []
    for origin, y, rest in origins(table, items):
        votes, rows = Votes.from_long(rest, items=items, classes=np.unique(codes)), range(len(y))
        if evidence == "Votes":
            counts = votes.counts()[:, 0] + 1e-9
            theirs = 1 - counts[rows, y] / counts.sum(axis=1)
        elif evidence == "Votes and features":
            if origin == "the majority":
                proba = held_out(X, y)
            theirs = crowdlab(y, table, proba)
        elif origin == "one of the votes":  # without the votes, the same as another person's
            continue
        else:
            votes, theirs = None, 1 - held_out(X, y)[rows, y]
        report = find_label_errors(y, X=X, votes=votes)
        ours = report["error_probability"].sort_index().to_numpy()
        is_wrong = (classes[y] != truth.to_numpy())[is_known]
        figures = {
            "skcrowd": average_precision_score(is_wrong, ours[is_known]),
            "peer": average_precision_score(is_wrong, theirs[is_known]),
            "wrong": is_wrong.mean(),
            "expected": ours[is_known].mean(),
            "copied": bool(report.attrs["copied"]["label"]),
        }
        results.append({"the labels are": origin} | figures)
    return results


def label_errors(bench):
    """Rank existing labels by how likely they are to be wrong."""
    kinds = ["Votes and features", "Features"] if installed("cleanlab") else ["Features"]
    by_votes = bench.run(rank_errors, evidence=["Votes"], pool=bench.pools(WITH_VOTES))
    by_features = bench.run(rank_errors, evidence=kinds, pool=bench.pools(WITH_FEATURES))
    groups = pd.concat([by_votes, by_features]).groupby(["evidence", "the labels are"], sort=False)
    mean = groups.mean(numeric_only=True)
    columns = {
        "Average precision: skcrowd / peer": paired(mean["skcrowd"], mean["peer"]),
        "Share wrong: expected / true": paired(mean["expected"], mean["wrong"]),
        "Taken for copies of the votes": groups["copied"].agg(tally),
    }
    yield "Means over pools", pd.DataFrame(columns)
