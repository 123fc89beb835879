"""Measure how often the 90% intervals of class shares and scores hold, and how wide they are.

The truth gives the gold labels and the expert's answers, and is otherwise read only by the scoring.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score
from sklearn.model_selection import cross_val_predict

from benchmarks.harness import has_held, paired
from skcrowd import ActiveCrowdClassifier, Votes
from skcrowd.metrics import class_shares, evaluate, mean_grade
from skcrowd.workers import Worker

POOLS = ["appendicitis", "protonbeam", "babe", "cebab_stars", "bicarbonate_models"]
POOLS += ["depression_models", "fisheries_models", "neuropathy_models"]
# In babe and cebab_stars, these people's votes made the truth.
MAKERS_OF_THE_TRUTH = r"r\d+"
N_TRUE_LABELS = 200
N_SAMPLES = 50


def judged(intervals, truth, figure=None):
    """Say of each interval whether it held, and how wide it was."""
    return [
        {
            "figure": figure or name,
            "held": float(has_held(interval, truth[name])),
            "width": interval["upper"] - interval["lower"],
        }
        for name, interval in intervals.iterrows()
    ]


def judged_shares(intervals, y):
    """Judge the share of each class."""
    return judged(intervals, pd.Series(y).value_counts(normalize=True), "shares")


def independent_votes(pool):
    """Return the votes that did not make the truth."""
    table = pool.votes_by_row
    return table[~table["worker"].astype(str).str.fullmatch(MAKERS_OF_THE_TRUTH)]


def from_sample(table, y, predicted, baseline, by, n_gold, seed):
    """Judge every kind of figure on one sample of gold labels."""
    rows = np.random.default_rng(seed).choice(len(y), n_gold, replace=False)
    gold = dict(zip(rows, y[rows], strict=True))
    votes = Votes.from_long(table, items=range(len(y)), classes=np.unique(y), gold=gold)
    metrics = {"accuracy": accuracy_score}
    if len(votes.classes) == 2:
        metrics |= {"precision": precision_score, "recall": recall_score, "f1": f1_score}
    scores = {name: metric(y, predicted) for name, metric in metrics.items()}
    gains = {name: scores[name] - metric(y, baseline) for name, metric in metrics.items()}
    in_groups = pd.crosstab(by, y, normalize="index").stack()
    rows = judged_shares(class_shares(votes), y) + judged(evaluate(votes, predicted), scores)
    rows += judged(class_shares(votes, by=by), in_groups, "shares by group")
    rows += judged(
        evaluate(votes, predicted, baseline=baseline).add_suffix(" gain", axis=0),
        pd.Series(gains).add_suffix(" gain"),
    )
    if len(votes.classes) > 2:
        rows += judged(mean_grade(votes), {"mean": y.mean()}, "mean grade")
    return rows


def from_votes(pool):
    """Judge the intervals with votes and gold labels, and with either alone."""
    y, table = pool.y, independent_votes(pool)
    predicted = cross_val_predict(LogisticRegression(class_weight="balanced"), pool.words, y)
    baseline = cross_val_predict(LogisticRegression(C=30, class_weight="balanced"), pool.words, y)
    by = pd.qcut(pd.Series(pool.texts).str.len().rank(method="first"), 4, labels=False).to_numpy()
    one_each = table.sample(frac=1, random_state=0).groupby("item").head(1)
    trials = {
        "Votes and 200 gold labels": [(table, N_TRUE_LABELS)] * N_SAMPLES,
        "The gold labels alone": [(table[:0], N_TRUE_LABELS)] * N_SAMPLES,
        "The votes alone": [(table, 0), (one_each, 0)],
    }
    return [
        {"case": case} | row
        for case, givens in trials.items()
        for seed, (given, n_gold) in enumerate(givens)
        for row in from_sample(given, y, predicted, baseline, by, n_gold, seed)
    ]


def ask_expert(X, y, table, seed):
    """Judge the shares of a run that starts from the votes, and chooses items for an expert."""
    model = ActiveCrowdClassifier(
        classes=np.unique(y),
        workers={"expert": Worker(accuracy=1.0)},
        budget_per_item=N_TRUE_LABELS / len(y),
        max_rounds=8,
        random_state=seed,
    ).fit(X, votes=Votes.from_long(table, items=range(len(y))))
    while len(asked := model.ask()):
        model.tell(asked.assign(label=y[asked["item"]]))
    return judged_shares(model.class_shares(), y)


def from_run(pool, case, seed):
    """Judge a run on a real pool."""
    return ask_expert(pool.words, pool.y, independent_votes(pool), seed)


def with_hidden_positives(hidden, seed, n_items=1500):
    """Judge a run on a pool in which neither the features nor the voter show some positives."""
    rng = np.random.default_rng(seed)
    looks = rng.random(n_items) < 0.2
    X = rng.normal(size=(n_items, 3)) + np.outer(looks, [2, 0, 0])
    said = X[:, 0] + looks + rng.normal(scale=0.5, size=n_items) > 1.2
    table = pd.DataFrame({"item": range(n_items), "worker": "model", "label": said.astype(int)})
    return ask_expert(X, (looks | (rng.random(n_items) < hidden)).astype(int), table, seed)


def intervals(bench):
    """Count how often the intervals of class_shares and evaluate hold."""
    pools, case = bench.pools(POOLS), ["A run with 200 expert answers"]
    of_runs = bench.run(from_run, pool=pools, case=case, seed=bench.seeds(10))
    trials = pd.concat([bench.run(from_votes, pool=pools), of_runs])
    by_pool = trials.groupby(["case", "figure", "pool"], sort=False)[["held", "width"]].mean()
    held, width = (by_pool.pivot_table(each, "figure", "case", sort=False) for each in by_pool)
    yield "Held / width", paired(held.map("{:.0%}".format, na_action="ignore"), width)
    runs = bench.run(with_hidden_positives, hidden=[0, 0.1, 0.25], seed=range(20))
    by_share = runs.groupby("hidden")
    yield "Simulated runs", by_share[["held", "width"]].mean().rename("{:.0%}".format)
