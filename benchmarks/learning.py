"""Compare VoteAggregator and CrowdLogisticRegression with their peers.

    python benchmarks/learning.py aggregation features ordinal online
    python benchmarks/learning.py aggregation multilabel --data FOLDER
    python benchmarks/learning.py speed memory

The methods, the layout of FOLDER and the current figures are in docs/benchmarks_learning.md.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import learning_cost
import numpy as np
import pandas as pd
from learning_data import VoteSet, read_sets, simulated_sets
from learning_methods import Learned, aggregate, aggregators, joint, learners, online
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skcrowd import VoteAggregator, Votes

Scores = dict[tuple[str, ...], dict[str, float]]  # by case, then method
SUITES = ("aggregation", "features", "ordinal", "online", "multilabel", "speed", "memory")
# Keeps one confident mistake from making a method's log-loss infinite.
LEAST_PROBABILITY = 1e-6


def score(proba: pd.DataFrame, truth: pd.Series) -> dict[str, float]:
    """Score the items that have both. A tie goes to the first class, for every method."""
    truth = truth[truth.index.isin(proba.index)]
    proba = proba.loc[truth.index]
    is_true = proba.columns.to_numpy() == truth.to_numpy()[:, None]
    of_truth = (proba.to_numpy(float) * is_true).sum(axis=1).clip(LEAST_PROBABILITY)
    labels_only = proba.to_numpy().dtype == bool
    return {
        "accuracy": (proba.idxmax(axis=1) == truth).mean(),
        "log_loss": np.nan if labels_only else -np.log(of_truth).mean(),
    }


def compare_aggregators(sets: dict[str, VoteSet], methods: dict[str, Callable]) -> Scores:
    """Give each method all the votes of each set."""
    return {
        (name, method): score(run(data.table), data.truth["label"])
        for name, data in sets.items()
        if not data.multilabel
        for method, run in methods.items()
    }


def compare_learners(
    sets: dict[str, VoteSet],
    methods: Callable[[int | None], dict[str, Callable[..., Learned]]],
    penalties: dict[str, float],
) -> Scores:
    """Learn from 1, 2 and all votes per training item; score those items and the test items."""
    scores: Scores = {}
    for name, data in sets.items():
        if data.features is None:
            continue
        train, test = (data.truth["label"][data.truth["split"] == s] for s in ("train", "test"))
        scaler = StandardScaler().set_output(transform="pandas")
        X = scaler.fit_transform(data.features.loc[train.index])
        X_test = scaler.transform(data.features.loc[test.index]).to_numpy()
        for n_votes in (1, 2, None):
            for method, learn in methods(n_votes).items():
                proba, predict = learn(X, data.thinned(n_votes).table, penalties.get(name, 1.0))
                held_out = {"held_out": (predict(X_test) == test).mean()}
                scores[name, str(n_votes or "all"), method] = score(proba, train) | held_out
    return scores


def compare_multilabel(sets: dict[str, VoteSet]) -> Scores:
    """Treat each tick box that has a truth as a yes/no predicate."""
    scores: Scores = {}
    for name, data in sets.items():
        if not data.multilabel:
            continue
        ticked = data.table["label"].str.get_dummies("|")
        boxes = {
            box: data.table.assign(predicate=box, label=ticked[box])
            for box in sorted(set(data.truth["relation"]))
        }
        votes = Votes.from_long(pd.concat(boxes.values()))
        ours = np.reshape(VoteAggregator().fit(votes).predict_proba(votes), (len(boxes), -1, 2))
        for (box, table), proba in zip(boxes.items(), ours, strict=True):
            truth = data.truth["label"][data.truth["relation"] == box]
            for method, run in aggregators().items():
                found = pd.DataFrame(proba, votes.items) if run is aggregate else run(table)
                scores[name, box, method] = score(found, truth)
    return scores


def show(scores: Scores) -> None:
    """Print a table per measure, with a column per method and the mean over the cases."""
    if not scores:
        print("No set has what this suite needs.")
    for measure, values in pd.DataFrame(scores).T.items():
        table = values.unstack()[values.index.unique(-1)]
        table.index = [" ".join(np.atleast_1d(case)) for case in table.index]
        table.loc["mean"] = table.mean(skipna=False)
        print(table.rename_axis(columns=measure).to_string(float_format="{:.4f}".format), "\n")


def main() -> None:
    """Run the suites named on the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--data", type=Path, help="a folder of vote sets (default: simulated)")
    parser.add_argument("--sets", nargs="+", metavar="SET", help="run only these sets")
    parser.add_argument(
        "--penalty", nargs="+", default=[], metavar="SET=C", help="every method's C (default: 1)"
    )
    args = parser.parse_args()
    sets = read_sets(args.data) if args.data else simulated_sets()
    penalties = {name: float(C) for name, C in (pair.split("=") for pair in args.penalty)}
    if unknown := {*(args.sets or ()), *penalties} - set(sets):
        parser.error(f"no set named {sorted(unknown)}; expected some of {list(sets)}")
    sets = {name: sets[name] for name in args.sets or sets}

    kinds = {kind: partial(aggregate, kind=kind) for kind in ("nominal", "ordinal")}
    for suite in args.suites:
        print(f"== {suite}", flush=True)
        match suite:
            case "aggregation":
                show(compare_aggregators(sets, aggregators()))
            case "ordinal":
                show(compare_aggregators(sets, kinds))
            case "features":
                show(compare_learners(sets, learners, penalties))
            case "online":
                methods = {"fit": joint, "partial_fit": online}
                show(compare_learners(sets, lambda _, methods=methods: methods, penalties))
            case "multilabel":
                show(compare_multilabel(sets))
            case "speed":
                print(learning_cost.speed().round(3).to_string())
            case "memory":
                print(learning_cost.memory().round(2).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
