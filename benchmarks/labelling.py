"""Label a pool on a budget: ActiveCrowdClassifier beside ActiveLab and scikit-activeml.

A method chooses items, and gets each one's recorded votes in an order that the seed fixes for all
methods; none chooses the worker. The peers are told which items have votes left, while skcrowd
finds out by asking. A method returns the pool's labels, and a function that labels new rows.
"""

from contextlib import redirect_stdout

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold

from benchmarks.harness import installed
from benchmarks.learning import both_accuracies, standardised
from benchmarks.methods import (
    ANNOTATOR_PRIORS,
    annotator_logistic,
    crowdlab_consensus,
    latest,
    logistic,
    wide,
)
from skcrowd import ActiveCrowdClassifier

POOLS = ["music_genre", "sentiment_polarity", "product"]
BUDGETS = {"product": [0.1, 0.3]}  # votes per item, where 0.6 and 1.5 are more than is needed
N_ROUNDS = 10


class Dealer:
    """Hands out recorded votes, whose items are row numbers and whose labels are codes."""

    def __init__(self, table, n_items, budget, rounds, seed):
        self.table = table.sample(frac=1, random_state=seed)
        self.table["turn"] = self.table.groupby("item").cumcount()
        self.n_classes = table["label"].max() + 1
        self.n_recorded = np.bincount(table["item"], minlength=n_items)
        self.n_dealt = np.zeros(n_items, dtype=int)
        self.budget, self.rounds, self.seed = budget, rounds, seed

    @property
    def dealt(self):
        """The votes bought so far."""
        return self.table[self.table["turn"] < self.n_dealt[self.table["item"]]]

    @property
    def open_items(self):
        """The items that have a vote left."""
        return np.flatnonzero(self.n_dealt < self.n_recorded)

    def deal(self, items):
        """Return a vote for each entry of `items`, as far as they last."""
        before = self.n_dealt[self.table["item"]]
        wanted = self.n_dealt + np.bincount(items, minlength=len(self.n_dealt))
        self.n_dealt = np.minimum(wanted, self.n_recorded)
        turn = self.table["turn"]
        return self.table[(before <= turn) & (turn < self.n_dealt[self.table["item"]])]

    def run(self, choose):
        """Spend the budget in equal rounds: the first at random, the others by `choose`."""
        rng = np.random.default_rng(self.seed)
        for rounds_left in range(self.rounds, 0, -1):
            size = min((self.budget - self.n_dealt.sum()) // rounds_left, len(self.open_items))
            if size and self.n_dealt.any():
                self.deal(choose(int(size)))
            elif size:
                self.deal(rng.choice(self.open_items, size, replace=False))


def ours(X, dealer, estimator):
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


def activelab(X, dealer, estimator):
    """Buy the lowest ActiveLab scores. Labels are CROWDLAB's, or the classifier's without votes."""
    from cleanlab import multiannotator

    np.random.seed(dealer.seed)  # it breaks ties with the global generator
    consensus = np.full(len(X), -1)

    def proba_of(train, rows):
        model = clone(estimator).fit(X[train], consensus[train])
        proba = np.full((len(rows), dealer.n_classes), 1e-9)  # a class may have no label yet
        proba[:, model.classes_] = model.predict_proba(X[rows])
        return proba

    def refit():
        """Train on the last consensus, or the majority for new items, and update the consensus."""
        said = wide(dealer.dealt)
        voted = said.index.to_numpy()
        majority = multiannotator.get_majority_vote_label(said, verbose=False)
        consensus[voted] = np.where(consensus[voted] < 0, majority, consensus[voted])
        held_out = np.zeros((len(voted), dealer.n_classes))
        for train, test in KFold(5, shuffle=True, random_state=dealer.seed).split(voted):
            held_out[test] = proba_of(voted[train], voted[test])
        if dealer.n_dealt.max() > 1:  # CROWDLAB needs an item with several votes
            consensus[voted] = crowdlab_consensus(said, held_out, calibrate_probs=True)
        return said, held_out

    def choose(size):
        said, held_out = refit()
        voted, unvoted = said.index.to_numpy(), np.flatnonzero(dealer.n_dealt == 0)
        scores = np.zeros(len(X))
        scores[voted], scores[unvoted] = multiannotator.get_active_learning_scores(
            said, held_out, proba_of(voted, unvoted) if len(unvoted) else None
        )
        return dealer.open_items[np.argsort(scores[dealer.open_items], kind="stable")[:size]]

    dealer.run(choose)
    refit()
    voted = dealer.n_dealt > 0
    model = clone(estimator).fit(X[voted], consensus[voted])
    return np.where(voted, consensus, model.predict(X)), model.predict


def activeml(X, dealer, estimator):
    """Buy by SingleAnnotatorWrapper on margins, and label by AnnotatorLogisticRegression."""
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling
    from skactiveml.pool.multiannotator import SingleAnnotatorWrapper

    margins = UncertaintySampling("margin_sampling", random_state=dealer.seed)
    strategy = SingleAnnotatorWrapper(margins, random_state=dealer.seed)
    classes = np.arange(dealer.n_classes)
    model = SklearnClassifier(estimator, classes=classes, random_state=dealer.seed)

    def choose(size):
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
    proba, predict = annotator_logistic(features, dealer.dealt, estimator, **ANNOTATOR_PRIORS)
    labels = predict(X).copy()
    labels[voted] = proba.idxmax(axis=1)
    return labels, predict


METHODS = {
    "skcrowd": ("skcrowd", ours),
    "ActiveLab": ("cleanlab", activelab),
    "scikit-activeml": ("skactiveml", activeml),
}


def label_pool(pool, budget, method, seed):
    """Label a pool's training items, and score those and the test items."""
    X, X_test = standardised(pool)
    table = latest(pool.training_votes())
    codes, classes = pd.factorize(table["label"], sort=True)
    table = table.assign(item=X.index.get_indexer(table["item"]), label=codes)
    dealer = Dealer(table, len(X), round(budget * len(X)), N_ROUNDS, seed)
    _, run = METHODS[method]
    with redirect_stdout(None):  # cleanlab prints its remarks
        labels, predict = run(X.to_numpy(), dealer, logistic(pool.name))
    return {
        "votes per item": f"{budget:g}",
        "accuracy": np.mean(classes[labels] == pool.split("train").to_numpy()),
        "held out": np.mean(classes[predict(X_test)] == pool.split("test").to_numpy()),
    }


def labelling(bench):
    """Compare ActiveCrowdClassifier with ActiveLab and scikit-activeml."""
    methods = [name for name, (module, _) in METHODS.items() if installed(module)]
    grid = {"method": methods, "seed": bench.seeds(2)}
    runs = pd.concat(
        bench.run(label_pool, pool=[name], budget=BUDGETS.get(name, [0.6, 1.5]), **grid)
        for name in bench.pools(POOLS)
    )
    rows = ["pool", "votes per item"]
    yield "Accuracy of the labels / on test items", both_accuracies(runs, rows)
