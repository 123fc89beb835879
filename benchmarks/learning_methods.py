"""skcrowd and its peers behind two common signatures. None of them is given the truth.

An aggregator maps a long table to probabilities, by item (rows) and class (columns). A learner maps
features, a long table and a penalty to those probabilities and a function that labels new rows.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from skcrowd import CrowdLogisticRegression, VoteAggregator, Votes

Learned = tuple[pd.DataFrame, Callable[[np.ndarray], Any]]
N_PASSES = 5


@cache
def installed(module: str) -> bool:
    """Say whether a peer can be run, with a message if not."""
    if find_spec(module) is None:
        print(f"Skipping {module}, which is not installed.", file=sys.stderr)
        return False
    return True


def aggregate(table: pd.DataFrame, kind: str = "nominal") -> pd.DataFrame:
    """Run VoteAggregator."""
    votes = Votes.from_long(table)
    proba = VoteAggregator(kind).fit(votes).predict_proba(votes)
    return pd.DataFrame(proba, index=votes.items, columns=votes.classes)


def crowd_kit(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Run one of crowd-kit's aggregators with its defaults."""
    from crowdkit import aggregation

    proba = getattr(aggregation, name)().fit_predict_proba(table.rename(columns={"item": "task"}))
    return proba.fillna(0).sort_index(axis=1)


def aggregators() -> dict[str, Callable[[pd.DataFrame], pd.DataFrame]]:
    """Return the aggregators that can run here."""
    peers = ("MajorityVote", "DawidSkene") if installed("crowdkit") else ()
    return {"skcrowd": aggregate} | {name: partial(crowd_kit, name=name) for name in peers}


def joint(X: pd.DataFrame, table: pd.DataFrame, C: float) -> Learned:
    """Run CrowdLogisticRegression.fit."""
    votes = Votes.from_long(table, items=X.index)
    model = CrowdLogisticRegression(C=C).fit(X.to_numpy(), votes)
    proba = model.predict_proba(X.to_numpy(), votes)
    return pd.DataFrame(proba, X.index, model.classes_), model.predict


def online(X: pd.DataFrame, table: pd.DataFrame, C: float) -> Learned:
    """Run CrowdLogisticRegression.partial_fit a few times over the rows, in one shuffled order."""
    X = X.sample(frac=1, random_state=0)
    votes, model = Votes.from_long(table, items=X.index), CrowdLogisticRegression(C=C)
    for _ in range(N_PASSES):
        model.partial_fit(X.to_numpy(), votes)
    proba = model.predict_proba(X.to_numpy(), votes)
    return pd.DataFrame(proba, X.index, model.classes_), model.predict


def two_stage(X: pd.DataFrame, table: pd.DataFrame, C: float, name: str) -> Learned:
    """Aggregate with crowd-kit, then fit LogisticRegression to the likeliest labels."""
    proba = crowd_kit(table, name)
    return proba, _logistic(C).fit(X.loc[proba.index].to_numpy(), proba.idxmax(axis=1)).predict


def annotator_logistic(X: pd.DataFrame, table: pd.DataFrame, C: float, **priors: float) -> Learned:
    """Run scikit-activeml's AnnotatorLogisticRegression, and apply Bayes' rule to its workers."""
    from skactiveml.classifier.multiannotator import AnnotatorLogisticRegression

    codes, classes = pd.factorize(table["label"], sort=True)
    wide = _wide(table.assign(label=codes)).reindex(X.index).to_numpy(float)
    model = AnnotatorLogisticRegression(
        classes=np.arange(len(classes)), weights_prior=1 / C, random_state=0, **priors
    ).fit(X.to_numpy(), wide)
    log_joint = np.log(model.predict_proba(X.to_numpy()).clip(1e-300))
    row, worker = np.nonzero(~np.isnan(wide))
    rates = model.Alpha_[worker, :, wide[row, worker].astype(int)]
    np.add.at(log_joint, row, np.log(rates.clip(1e-300)))
    proba = pd.DataFrame(softmax(log_joint, axis=1), X.index, classes)
    return proba, lambda rows: classes[model.predict(rows)].to_numpy()


def crowdlab(X: pd.DataFrame, table: pd.DataFrame, C: float) -> Learned:
    """Run cleanlab's CROWDLAB on out-of-fold probabilities. It gives labels, not distributions."""
    from cleanlab import multiannotator

    np.random.seed(0)  # it breaks ties with the global generator
    codes, classes = pd.factorize(table["label"], sort=True)
    wide = _wide(table.assign(label=codes))
    features = X.loc[wide.index].to_numpy()
    majority = multiannotator.get_majority_vote_label(wide, verbose=False)
    held_out = cross_val_predict(_logistic(C), features, majority, method="predict_proba")
    found = multiannotator.get_label_quality_multiannotator(
        wide, held_out, return_detailed_quality=False, return_annotator_stats=False, verbose=False
    )
    consensus = found["label_quality"]["consensus_label"].to_numpy(int)
    chosen = pd.DataFrame(np.eye(len(classes), dtype=bool)[consensus], wide.index, classes)
    return chosen, _logistic(C).fit(features, classes[consensus]).predict


def learners(votes_per_item: int | None) -> dict[str, Callable[..., Learned]]:
    """Return the learners that can run here."""
    found: dict[str, Callable[..., Learned]] = {"skcrowd": joint}
    if installed("crowdkit"):
        found |= {name: partial(two_stage, name=name) for name in ("MajorityVote", "DawidSkene")}
    if installed("skactiveml"):
        # With its default flat priors, a worker with few votes gets rates of exactly 0 and 1.
        found["ALR"] = partial(annotator_logistic, annot_prior_full=2, annot_prior_diag=4)
    if votes_per_item != 1 and installed("cleanlab"):  # it needs items with several votes
        found["CROWDLAB"] = crowdlab
    return found


def _logistic(C: float) -> LogisticRegression:
    return LogisticRegression(C=C, max_iter=1000)


def _wide(table: pd.DataFrame) -> pd.DataFrame:
    latest = table.drop_duplicates(["item", "worker"], keep="last")
    return latest.pivot(index="item", columns="worker", values="label")
