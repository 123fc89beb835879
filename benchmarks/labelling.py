"""Label a pool on a budget: ActiveCrowdClassifier beside ActiveLab and scikit-activeml.

    python benchmarks/labelling.py
    python benchmarks/labelling.py --folder FOLDER --sets music_genre --penalty music_genre=0.1

FOLDER is laid out as for learning.py; sets without features are skipped. The pool is a set's
training items, with standardised features. A method chooses items, and gets each one's recorded
votes in an order that the seed fixes for all methods; none chooses the worker. The peers are told
which items have votes left, while skcrowd finds out by asking. Only the scoring reads the truth.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from learning_data import VoteSet, read_sets, simulated_sets
from learning_methods import annotator_logistic, installed
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skcrowd import ActiveCrowdClassifier

Labelled = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]  # the pool, and new rows
# With scikit-activeml's flat priors, a worker with few votes gets rates of exactly 0 and 1.
ANNOTATOR_PRIORS = {"annot_prior_full": 2, "annot_prior_diag": 4}


class Dealer:
    """Hands out recorded votes, whose items are row numbers and whose labels are codes."""

    def __init__(self, table: pd.DataFrame, n_items: int, budget: int, rounds: int, seed: int):
        self.table = table.sample(frac=1, random_state=seed)
        self.table["turn"] = self.table.groupby("item").cumcount()
        self.n_classes = table["label"].max() + 1
        self.n_recorded = np.bincount(table["item"], minlength=n_items)
        self.n_dealt = np.zeros(n_items, dtype=int)
        self.budget, self.rounds, self.seed = budget, rounds, seed

    @property
    def dealt(self) -> pd.DataFrame:
        """The votes bought so far."""
        return self.table[self.table["turn"] < self.n_dealt[self.table["item"]]]

    @property
    def open_items(self) -> np.ndarray:
        """The items that have a vote left."""
        return np.flatnonzero(self.n_dealt < self.n_recorded)

    def deal(self, items: np.ndarray) -> pd.DataFrame:
        """Return a vote for each entry of `items`, as far as they last."""
        before = self.n_dealt[self.table["item"]]
        wanted = self.n_dealt + np.bincount(items, minlength=len(self.n_dealt))
        self.n_dealt = np.minimum(wanted, self.n_recorded)
        turn = self.table["turn"]
        return self.table[(before <= turn) & (turn < self.n_dealt[self.table["item"]])]

    def run(self, choose: Callable[[int], np.ndarray]) -> None:
        """Spend the budget in equal rounds: the first at random, the others by `choose`."""
        rng = np.random.default_rng(self.seed)
        for rounds_left in range(self.rounds, 0, -1):
            size = min((self.budget - self.n_dealt.sum()) // rounds_left, len(self.open_items))
            if size and self.n_dealt.any():
                self.deal(choose(int(size)))
            elif size:
                self.deal(rng.choice(self.open_items, size, replace=False))


def ours(X: np.ndarray, dealer: Dealer, C: float) -> Labelled:
    """Run ActiveCrowdClassifier, which chooses its own penalty."""
    model = ActiveCrowdClassifier(
        classes=np.arange(dealer.n_classes),
        budget_per_item=dealer.budget / len(X),
        max_rounds=dealer.rounds,
        random_state=dealer.seed,
    ).fit(X)
    while len(asked := model.ask()):
        model.tell(dealer.deal(asked["item"].to_numpy())[["item", "worker", "label"]])
        if len(model.pending_):
            model.cancel(retry=False)
    return model.transduction_, model.predict


def activelab(X: np.ndarray, dealer: Dealer, C: float) -> Labelled:
    """Buy the lowest ActiveLab scores. Labels are CROWDLAB's, or the classifier's without votes."""
    from cleanlab import multiannotator

    np.random.seed(dealer.seed)  # it breaks ties with the global generator
    consensus = np.full(len(X), -1)

    def proba_of(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        model = LogisticRegression(C=C, max_iter=1000).fit(X[train], consensus[train])
        proba = np.full((len(rows), dealer.n_classes), 1e-9)  # a class may have no label yet
        proba[:, model.classes_] = model.predict_proba(X[rows])
        return proba

    def refit() -> tuple[pd.DataFrame, np.ndarray]:
        """Train on the last consensus, or the majority for new items, and update the consensus."""
        wide = dealer.dealt.pivot(index="item", columns="worker", values="label")
        voted = wide.index.to_numpy()
        majority = multiannotator.get_majority_vote_label(wide, verbose=False)
        consensus[voted] = np.where(consensus[voted] < 0, majority, consensus[voted])
        held_out = np.zeros((len(voted), dealer.n_classes))
        for train, test in KFold(5, shuffle=True, random_state=dealer.seed).split(voted):
            held_out[test] = proba_of(voted[train], voted[test])
        if dealer.n_dealt.max() > 1:  # CROWDLAB needs an item with several votes
            found = multiannotator.get_label_quality_multiannotator(
                wide,
                held_out,
                calibrate_probs=True,
                return_detailed_quality=False,
                return_annotator_stats=False,
                verbose=False,
            )
            consensus[voted] = found["label_quality"]["consensus_label"]
        return wide, held_out

    def choose(size: int) -> np.ndarray:
        wide, held_out = refit()
        voted, unvoted = wide.index.to_numpy(), np.flatnonzero(dealer.n_dealt == 0)
        scores = np.zeros(len(X))
        scores[voted], scores[unvoted] = multiannotator.get_active_learning_scores(
            wide, held_out, proba_of(voted, unvoted) if len(unvoted) else None
        )
        return dealer.open_items[np.argsort(scores[dealer.open_items], kind="stable")[:size]]

    dealer.run(choose)
    refit()
    voted = dealer.n_dealt > 0
    model = LogisticRegression(C=C, max_iter=1000).fit(X[voted], consensus[voted])
    return np.where(voted, consensus, model.predict(X)), model.predict


def activeml(X: np.ndarray, dealer: Dealer, C: float) -> Labelled:
    """Buy by SingleAnnotatorWrapper on margins, and label by AnnotatorLogisticRegression."""
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling
    from skactiveml.pool.multiannotator import SingleAnnotatorWrapper

    margins = UncertaintySampling("margin_sampling", random_state=dealer.seed)
    strategy = SingleAnnotatorWrapper(margins, random_state=dealer.seed)
    logistic, classes = LogisticRegression(C=C, max_iter=1000), np.arange(dealer.n_classes)
    model = SklearnClassifier(logistic, classes=classes, random_state=dealer.seed)

    def choose(size: int) -> np.ndarray:
        # The wrapper's memory grows with batch x items x columns, and the dealer picks the worker,
        # so here a column is an item's first vote, its second, and so on.
        turns = dealer.dealt.pivot(index="item", columns="turn", values="label")
        y = turns.reindex(index=range(len(X)), columns=range(turns.shape[1] + 1)).to_numpy(float)
        candidates = dealer.open_items
        is_next = np.arange(y.shape[1]) == dealer.n_dealt[candidates, None]
        options = {"batch_size": size, "clf": model}
        return strategy.query(X, y, candidates=candidates, annotators=is_next, **options)[:, 0]

    dealer.run(choose)
    voted = np.flatnonzero(dealer.n_dealt)
    features = pd.DataFrame(X[voted], index=voted)
    proba, predict = annotator_logistic(features, dealer.dealt, C, **ANNOTATOR_PRIORS)
    labels = predict(X).copy()
    labels[voted] = proba.idxmax(axis=1)
    return labels, predict


METHODS = {"skcrowd": ours, "cleanlab": activelab, "skactiveml": activeml}


def rehearse(
    data: VoteSet, method: str, budget: float, rounds: int, seed: int, C: float
) -> dict[str, float]:
    """Label one set's training items, and score those and the test items."""
    train, test = (data.truth["label"][data.truth["split"] == s] for s in ("train", "test"))
    scaler = StandardScaler()
    X = scaler.fit_transform(data.features.loc[train.index])
    table = data.thinned(None).table.drop_duplicates(["item", "worker"], keep="last")
    codes, classes = pd.factorize(table["label"], sort=True)
    table = table.assign(item=train.index.get_indexer(table["item"]), label=codes)
    dealer = Dealer(table, len(X), round(budget * len(X)), rounds, seed)

    start = time.process_time()
    with redirect_stdout(None):  # cleanlab prints its remarks
        labels, predict = METHODS[method](X, dealer, C)
    seconds = time.process_time() - start
    predicted = predict(scaler.transform(data.features.loc[test.index]))
    return {
        "votes_per_item": dealer.n_dealt.mean(),
        "accuracy": np.mean(classes[labels] == train.to_numpy()),
        "held_out": np.mean(classes[predicted] == test.to_numpy()),
        "cpu_s": seconds,
    }


def main() -> None:
    """Print each run as it ends, and then the means over the seeds."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--folder", type=Path, help="a folder of vote sets (default: simulated)")
    parser.add_argument("--sets", nargs="+", metavar="SET", help="run only these sets")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--budgets", nargs="+", type=float, default=[0.6, 1.5], help="per item")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument(
        "--penalty", nargs="+", default=[], metavar="SET=C", help="the peers' C (default: 1)"
    )
    args = parser.parse_args()
    sets = read_sets(args.folder) if args.folder else simulated_sets()
    sets = {name: data for name, data in sets.items() if data.features is not None}
    penalties = {name: float(C) for name, C in (pair.split("=") for pair in args.penalty)}
    if unknown := {*(args.sets or ()), *penalties} - set(sets):
        parser.error(f"no set with features named {sorted(unknown)}; expected some of {list(sets)}")

    runs, methods = {}, filter(installed, args.methods)
    for case in product(args.sets or sets, args.budgets, methods, range(args.seeds)):
        name, budget, method, seed = case
        runs[case] = rehearse(sets[name], method, budget, args.rounds, seed, penalties.get(name, 1))
        print(*case, *(f"{key} {value:.3f}" for key, value in runs[case].items()), flush=True)
    if not runs:
        parser.error("nothing to run: no set has features, or no method is installed")
    means = pd.DataFrame(runs).T.groupby(level=[0, 1, 2]).mean()
    print(means.rename_axis(["set", "budget", "method"]).round(3).to_string())
    print(means.groupby(level=2).mean().round(3).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
