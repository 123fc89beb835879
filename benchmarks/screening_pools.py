"""The pools of the screening benchmarks, and one measured run on them."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import fbeta_score

from skcrowd import ActiveHybridClassifier
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import fetch_screening, load_digits_screening

# The paper's simulated crowds. amazon_votes replays real votes, and digits is not in the paper.
ACCURACY = {"amazon": 0.94, "ohsumed": 0.8, "slr": [0.8, 0.6], "amazon_votes": None, "digits": 0.8}

# The best (votes per item, F3) pairs over all settings in the result tables of Krivosheev, Casati
# and Bozzon, "Active Hybrid Classification".
PUBLISHED = {
    "amazon": [(1.0, 0.8), (1.68, 0.964), (1.77, 0.984), (2.08, 0.993), (2.65, 0.998)],
    "amazon_votes": [(1.0, 0.533), (1.63, 0.76), (2.18, 0.787), (2.63, 0.794), (3.37, 0.809)],
    "ohsumed": [(1.0, 0.636), (1.99, 0.683), (3.0, 0.863), (3.58, 0.942), (5.76, 0.954)],
    "slr": [(1.0, 0.69), (1.97, 0.734), (2.42, 0.765), (2.81, 0.775), (4.8, 0.781), (5.7, 0.786)],
}


@dataclass(frozen=True)
class Sources:
    """Where the data is. OHSUMED is not downloaded: name a CSV with columns text, C14 and C23."""

    data_home: str | None = None
    ohsumed: str | None = None


@cache
def load(name, sources):
    """Return the features, the answer key and which items are relevant."""
    if name == "digits":
        pool = load_digits_screening()
        return pool.data, pool.target, pool.target.all(axis=1).to_numpy()
    if name == "ohsumed":
        table = pd.read_csv(sources.ohsumed)
        texts, truth, key = table["text"], table[["C14", "C23"]], table[["C14", "C23"]]
    else:
        pool = fetch_screening(name, data_home=sources.data_home)
        texts, truth, key = pool.data, pool.target, pool.get("votes", pool.target)
    longest = 1 if name == "ohsumed" else 2
    words = TfidfVectorizer(
        ngram_range=(1, longest), min_df=2, max_features=50_000, sublinear_tf=True
    )
    return words.fit_transform(texts), key, truth.all(axis=1).to_numpy()


def screen(name, sources, seed, budget, accuracy=None, **settings):
    """Rehearse once, and return the cost and the quality."""
    X, key, relevant = load(name, sources)
    accuracy = accuracy or ACCURACY[name]
    crowd = SimulatedCrowd(accuracy) if accuracy else None
    model = ActiveHybridClassifier(
        crowd=crowd, budget_per_item=budget, random_state=seed, **settings
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The votes on")  # slr's second predicate is near chance
        recall = model.fit(X, key).expected_quality().loc["recall"]
    figures = quality(relevant, model.transduction_ == 1, model.n_votes_)
    covered = recall["lower"] <= figures["recall"] <= recall["upper"]
    return figures | {"expected_recall": recall["estimate"], "covered": float(covered)}


def three_vote_majority(name, sources, seed):
    """Buy three votes on every pair, and include an item if each predicate wins its majority."""
    _, key, relevant = load(name, sources)
    if ACCURACY[name]:
        key = SimulatedCrowd(ACCURACY[name]).sample(key, n_votes=3, random_state=seed)
    table = key.to_long().sample(frac=1, random_state=seed).groupby(["item", "predicate"]).head(3)
    passes = table.groupby(["item", "predicate"])["label"].mean().unstack() >= 0.5
    return quality(relevant, passes.all(axis=1).to_numpy(), len(table))


def quality(relevant, included, n_votes):
    """Return votes per item, F1, F3 and recall."""
    f_scores = {f"f{beta}": fbeta_score(relevant, included, beta=beta) for beta in (1, 3)}
    return {"cost": n_votes / len(relevant), **f_scores, "recall": np.mean(included[relevant])}
