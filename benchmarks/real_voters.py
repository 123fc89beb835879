"""Replay real screeners and language models, and see whether skcrowd's claims hold.

python benchmarks/real_voters.py --teams FOLDER ... --models FOLDER ... [--without IDEA ...]

Each FOLDER has items.csv.gz (item, text), truth.csv.gz (item, label) and votes.csv.gz (item,
worker, label, and perhaps score). A model is FOLDER:WORKER, or FOLDER for each of its workers in
turn. The lead answers with the truth, which nothing else reads but the scoring.

alone   A team has one reading per record to spend, in 25 rounds, from a known record of each kind.
lead    The same, and a lead at the same price can read a twentieth of the pool.
model   A language model has voted on everything, and a lead reads a tenth, in 10 rounds.
"""

import argparse
from contextlib import nullcontext
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from ablations import ABLATIONS, PRIORS
from joblib import Parallel, delayed
from sklearn.metrics import fbeta_score, precision_score, recall_score

from skcrowd import ActiveHybridClassifier, HybridValueOfInformation, Votes
from skcrowd._vectors import tfidf
from skcrowd.workers import Worker, WorkerModel


def read(folder):
    """Return the features, the truth, and the votes by row number."""
    items, truth, votes = (
        pd.read_csv(Path(folder, f"{name}.csv.gz"), index_col="item")
        for name in ("items", "truth", "votes")
    )
    votes = votes.assign(item=items.index.get_indexer(votes.index)).reset_index(drop=True)
    return tfidf(items["text"].fillna("").tolist()), truth["label"][items.index].to_numpy(), votes


def screen_with_team(model, X, y, votes, lead_share):
    """Hand out each record's votes in a random order, until it has none left."""
    rng = np.random.default_rng(model.random_state)
    workers = {"team": Worker(many=True)}
    if lead_share:
        workers["lead"] = Worker(accuracy=1.0, capacity=int(lead_share * len(y)))
    known = {rng.choice(np.flatnonzero(y == label)): label for label in (1, 0)}
    nothing = Votes.from_long(votes[:0], items=range(len(y)), gold=known)
    model.set_params(workers=workers, budget_per_item=1, max_rounds=25).fit(X, votes=nothing)
    left = votes.sample(frac=1, random_state=rng)[["item", "worker", "label"]]
    while len(asked := model.ask()):
        of_lead, of_team = asked[asked["worker"] == "lead"], asked[asked["worker"] == "team"]
        n_wanted = left["item"].map(of_team["item"].value_counts())
        is_given = left.groupby("item").cumcount() < n_wanted
        of_lead = of_lead[["item", "worker"]].assign(label=y[of_lead["item"]])
        model.tell(pd.concat([left[is_given], of_lead]))
        model.cancel(retry=False)
        left = left[~is_given]


def screen_with_model(model, X, y, votes):
    """Start from the verdicts, and let the lead answer."""
    score = "score" if "score" in votes and votes["score"].notna().all() else None
    model.set_params(workers={"lead": Worker(accuracy=1.0)}, budget_per_item=0.1, max_rounds=10)
    model.fit(X, votes=Votes.from_long(votes, items=range(len(y)), score=score))
    while len(asked := model.ask()):
        model.tell(asked.assign(label=y[asked["item"]]))


def measure(without, case, name, pool, seed):
    """Return the figures of one run."""
    hybrid = HybridValueOfInformation(worker_model=WorkerModel(priors=PRIORS.get(without)))
    model, y = ActiveHybridClassifier(hybrid, random_state=seed), pool[1]
    with ABLATIONS.get(without, nullcontext)():
        if case == "model":
            screen_with_model(model, *pool)
        else:
            screen_with_team(model, *pool, lead_share=0.05 * (case == "lead"))
        included, claims = model.transduction_, model.expected_quality(0.9).round(9)
    figures = {"without": without, "case": case, "pool": name}
    figures["f3"] = fbeta_score(y, included, beta=3)
    for measured, score in (("recall", recall_score), ("precision", precision_score)):
        lower, upper = claims.loc[measured, ["lower", "upper"]]
        figures[f"{measured}_held"] = lower <= round(score(y, included), 9) <= upper
        figures[f"{measured}_width"] = upper - lower
    return figures


def pools(args):
    """Yield the case, the name and the data of each."""
    for folder in args.teams:
        pool = read(folder)
        yield from ((case, Path(folder).name, pool) for case in ("alone", "lead"))
    for given in args.models:
        folder, _, chosen = given.partition(":")
        X, y, votes = read(folder)
        for worker in [chosen] if chosen else votes["worker"].unique():
            yield "model", f"{Path(folder).name}:{worker}", (X, y, votes[votes["worker"] == worker])


def main():
    """Print the means over pools and seeds."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--teams", nargs="+", default=[], metavar="FOLDER")
    add("--models", nargs="+", default=[], metavar="FOLDER")
    add("--without", nargs="+", default=["nothing"], choices=["nothing", *PRIORS, *ABLATIONS])
    add("--seeds", type=int, default=2, help="how many runs to average")
    add("--jobs", type=int, default=1, help="how many processes to use")
    add("--by-pool", action="store_true", help="print a row for each pool")
    args = parser.parse_args()
    if not args.teams and not args.models:
        parser.error("Give --teams or --models.")
    runs = product(args.without, pools(args), range(args.seeds))
    rows = Parallel(args.jobs)(delayed(measure)(idea, *pool, seed) for idea, pool, seed in runs)
    keys = ["case", "without"] + ["pool"] * args.by_pool
    print(pd.DataFrame(rows).groupby(keys).mean(numeric_only=True).round(3).to_string())


if __name__ == "__main__":
    main()
