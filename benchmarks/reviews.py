"""Screen real systematic reviews with skcrowd and with ASReview's default model.

The labels are those of each review's authors, and the readers are simulated from them.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import hypergeom
from sklearn.metrics import fbeta_score

from benchmarks.harness import has_held, installed, means, paired, tally
from skcrowd import ActiveHybridClassifier, HybridValueOfInformation
from skcrowd._utils.text import ENCODER
from skcrowd._utils.vectors import with_embeddings

REVIEWS = [
    "appenzeller_herzog",
    "bannach_brown",
    "cohen_adhd",
    "cohen_antihistamines",
    "cohen_opiods",
    "cohen_triptans",
    "kitchenham",
    "nagtegaal",
    "oud",
    "valk",
]
# Four of the above, and four on which embeddings had not been tried.
REVIEWS_TO_EMBED = ["cohen_adhd", "kitchenham", "oud", "valk"]
REVIEWS_TO_EMBED += ["accident_locations", "appendicitis", "fisheries_models", "neuropathy_models"]
RECALL = 0.95
CONFIDENCE = 0.9
SENSITIVITY = 0.87
SPECIFICITY = 0.95
N_BATCHES = 25


class Skcrowd:
    """A live run of `ActiveHybridClassifier`."""

    def __init__(self, X, known, seed, budget, flawless=False, stops=False):
        self.flawless = flawless
        self.model = ActiveHybridClassifier(
            budget_per_item=budget, max_rounds=N_BATCHES, random_state=seed
        )
        if flawless:
            self.model.set_params(hybrid=HybridValueOfInformation(accuracy=1.0), opening_votes=1)
        if stops:
            self.model.set_params(target_recall=RECALL, confidence=CONFIDENCE)
        self.model.fit(X)
        if len(known):
            gold = pd.DataFrame({"item": known.index, "label": known.to_numpy()})
            self.model.tell(gold.head(0), gold=gold)

    def ask(self, n=None):
        """Return the records to vote on next."""
        items = self.model.ask(n)["item"]
        return items.unique() if self.flawless else items.to_numpy()

    def tell(self, items, labels):
        """Take the votes. A flawless reader is never asked about a record again."""
        votes = pd.DataFrame({"item": items, "label": labels})
        if self.flawless:
            requests = self.model.pending_
            self.model.tell(votes.assign(worker="reader"))
            self.model.cancel(requests, retry=False)
        else:
            self.model.tell(votes)

    def included(self):
        """Return the decisions so far."""
        return self.model.transduction_ == 1


class ASReview:
    """ASReview's own cycle of fitting and ranking, behind the same three methods."""

    def __init__(self, X, known, seed, budget, flawless=False, stops=False):
        self.X = X
        self.stops = stops
        self.cycle = default_cycle()
        self.cycle.classifier.set_params(random_state=seed)
        self.rng = np.random.default_rng([seed, 1])  # apart from the readers' stream
        self.labels = known.reindex(range(X.shape[0]), fill_value=-1).to_numpy(copy=True)
        self.in_order = known.to_numpy()
        self.votes_left = int(budget * X.shape[0])
        self.batch_size = -(-self.votes_left // N_BATCHES)

    def ask(self, n=None):
        """Return the unread records that rank highest."""
        read = self.labels >= 0
        unread = np.flatnonzero(~read)
        if self.stops and stopping_p_value(self.in_order, len(read)) < 1 - CONFIDENCE:
            return unread[:0]
        if len(unread) and len(set(self.labels[read])) == 2:
            order = self.cycle.fit(self.X[read], self.labels[read]).rank(self.X[unread])
        else:
            order = self.rng.permutation(len(unread))
        return unread[order[: min(n or self.batch_size, self.votes_left)]]

    def tell(self, items, labels):
        """Take the votes as the truth."""
        self.labels[items] = labels
        self.in_order = np.append(self.in_order, labels)
        self.votes_left -= len(items)

    def included(self):
        """Return the records with a yes."""
        return self.labels == 1


def default_cycle():
    """Build ASReview's default model."""
    from asreview import ActiveLearningCycle
    from asreview.models.models import get_ai_config

    return ActiveLearningCycle.from_meta(get_ai_config()["value"])


def stopping_p_value(labels, n_records):
    """Test whether recall is still below its target, as Callaghan and Müller-Hansen (2020) do.

    Each tail of the labels, in the order read, is taken as a random sample of what was unread
    before it. Returns the least chance of finding so few, if enough were left to miss the target.
    """
    n_drawn = np.arange(1, len(labels) + 1)
    n_found = np.cumsum(labels[::-1])
    n_unread = n_records - len(labels) + n_drawn
    n_to_miss = int(labels.sum() / RECALL) + 1 - labels.sum()
    if n_to_miss > n_records - len(labels):
        return 0.0
    return hypergeom.cdf(n_found, n_unread, n_found + n_to_miss, n_drawn).min()


def draw_known(y, rng):
    """Return the labels of a relevant and an irrelevant record, indexed by row."""
    return pd.Series({rng.choice(np.flatnonzero(y == label)): label for label in (1, 0)})


def read_alone(method, X, y, seed, stops):
    """Let a flawless reader screen, and return the share seen and its recall after each batch."""
    known = draw_known(y, np.random.default_rng(seed))
    run = method(X, known, seed, budget=1.0, flawless=True, stops=stops)
    read = np.zeros(len(y), dtype=bool)
    read[known.index] = True
    steps = []
    while True:
        seen = read | run.included()
        steps.append({"seen": seen.mean(), "recall": seen[y == 1].mean()})
        # In hindsight, nothing is gained by reading on once the records read suffice.
        if not stops and read[y == 1].mean() >= RECALL:
            break
        items = run.ask(max(10, len(y) // 100))
        if not len(items):
            break
        run.tell(items, y[items])
        read[items] = True
    return pd.DataFrame(steps)


def search(method, X, y, seed):
    """Measure the smallest share seen that has the recall: the whole pool, if none has."""
    steps = read_alone(method, X, y, seed, stops=False)
    return {"figure": min(steps["seen"][steps["recall"] >= RECALL], default=1.0)}


def stop(method, X, y, seed):
    """Measure where a run that stops by itself ends."""
    last = read_alone(method, X, y, seed, stops=True).iloc[-1]
    return {"figure": last["seen"], "reached": last["recall"] >= RECALL}


def team(method, X, y, seed, budget, cold=False):
    """Measure the decisions that fallible votes lead to."""
    rng = np.random.default_rng(seed)
    run = method(X, pd.Series(dtype=int) if cold else draw_known(y, rng), seed, budget)
    accuracy = np.where(y == 1, SENSITIVITY, SPECIFICITY)
    while len(items := run.ask()):
        right = rng.random(len(items)) < accuracy[items]
        run.tell(items, np.where(right, y[items], 1 - y[items]))
    included = run.included()
    figures = {"figure": fbeta_score(y, included, beta=3), "recall": included[y == 1].mean()}
    if method is Skcrowd:
        interval = run.model.expected_quality(CONFIDENCE).loc["recall"]
        figures["expected"] = interval["estimate"]
        figures["held"] = has_held(interval, figures["recall"])
        figures["width"] = interval["upper"] - interval["lower"]
    return figures


CASES = {
    "Search": search,
    "Stop": stop,
    "Team, 0.3": partial(team, budget=0.3),
    "Team, 1": partial(team, budget=1.0),
    "Cold start": partial(team, budget=0.5, cold=True),
}


def screen(pool, method, case, seed):
    """Run one case, with each method on its own features."""
    if method == "skcrowd":
        return CASES[case](Skcrowd, pool.words, pool.y, seed)
    X = default_cycle().transform(pd.DataFrame({"title": "", "abstract": pool.texts}))
    return CASES[case](ASReview, X, pool.y, seed)


def reviews(bench):
    """Screen real reviews with simulated readers, beside ASReview."""
    methods = ["skcrowd", "asreview"] if installed("asreview") else ["skcrowd"]
    runs = bench.run(
        screen, pool=bench.pools(REVIEWS), method=methods, case=CASES, seed=bench.seeds(2)
    )
    tables = [means(runs[runs["method"] == name], "figure", "pool", "case") for name in methods]
    yield " / ".join(methods), paired(*tables) if len(tables) == 2 else tables[0]
    stops = runs[runs["case"] == "Stop"].groupby("method", sort=False)
    yield "Runs that stopped by themselves", stops.agg(**{"Had 95% recall": ("reached", tally)})
    columns = {
        "Recall": ("recall", "mean"),
        "Expected recall": ("expected", "mean"),
        "Interval held": ("held", tally),
        "Width": ("width", "mean"),
    }
    yield "skcrowd's claims", runs.dropna(subset="held").groupby("case", sort=False).agg(**columns)


def search_on_both(pool, n_seeds):
    """Run the search on TF-IDF, and on that beside embeddings, which are computed only once."""
    features = {"TF-IDF": pool.words, "With embeddings": with_embeddings(pool.texts, ENCODER)}
    return [
        {"features": name} | search(Skcrowd, X, pool.y, seed)
        for name, X in features.items()
        for seed in range(n_seeds)
    ]


def embeddings(bench):
    """See whether sentence embeddings shorten one reader's search."""
    pools = bench.pools(REVIEWS_TO_EMBED)
    runs = bench.run(search_on_both, pool=pools, n_seeds=[len(bench.seeds(2))])
    yield "The share of the pool to see", means(runs, "figure", "pool", "features")
