"""skcrowd and its peers behind two common signatures. None of them is given the truth.

An aggregator maps a long table to probabilities, by item (rows) and class (columns). A learner maps
features, a long table and an estimator to those probabilities and a function that labels new rows.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benchmarks.harness import installed
from skcrowd import CrowdClassifier, CrowdLogisticRegression, VoteAggregator, Votes

# The C that every method gets on a pool's standardised features. Elsewhere it is 1.
PENALTIES = {"sentiment_polarity": 0.001, "music_genre": 0.1, "appendicitis": 0.01}
# With scikit-activeml's flat priors, a worker with few votes gets rates of exactly 0 and 1.
ANNOTATOR_PRIORS = {"annot_prior_full": 2, "annot_prior_diag": 4}


def aggregate(table):
    """Run VoteAggregator."""
    votes = Votes.from_long(table)
    proba = VoteAggregator().fit(votes).predict_proba(votes)
    return pd.DataFrame(proba, index=votes.items, columns=votes.classes)


def crowd_kit(table, name):
    """Run one of crowd-kit's aggregators with its defaults."""
    from crowdkit import aggregation

    model = getattr(aggregation, name)()
    proba = model.fit_predict_proba(table.rename(columns={"item": "task"}))
    return proba.fillna(0).sort_index(axis=1)


def bwa(table, prior_votes=15, n_steps=500):
    """Run the Bayesian weighted average of Li, Rubinstein and Cohn (2019), a class at a time.

    An item's value is the mean of its votes and of the overall mean, each vote weighted by its
    worker's precision. A precision is the inverse of a mean squared error, smoothed by a prior.
    """
    item, items = pd.factorize(table["item"], sort=True)
    worker, _ = pd.factorize(table["worker"])
    said = pd.get_dummies(table["label"], dtype=float)
    share = said.groupby(item).mean()
    n_classes = said.shape[1]
    error_rate = (share * (1 - share)).to_numpy()[item].mean() * 4 * (1 - 1 / n_classes)
    values = share.copy()
    for label in said:
        vote, value = said[label].to_numpy(), share[label].to_numpy()
        for _ in range(n_steps):
            error = prior_votes * error_rate + np.bincount(worker, (value[item] - vote) ** 2)
            weight = ((prior_votes + np.bincount(worker)) / error)[worker]
            before = value
            value = (value.mean() + np.bincount(item, weight * vote)) / (
                1 + np.bincount(item, weight)
            )
            if np.allclose(value, before, rtol=1e-3):
                break
        values[label] = value
    return values.div(values.sum(axis=1), axis=0).set_axis(items)


def aggregators():
    """Return the aggregators that can run here."""
    found = {"skcrowd": aggregate}
    if installed("crowdkit"):
        found["Majority vote"] = partial(crowd_kit, name="MajorityVote")
        found["Dawid-Skene"] = partial(crowd_kit, name="DawidSkene")
        found["One-coin"] = partial(crowd_kit, name="OneCoinDawidSkene")
    return found | {"BWA": bwa}


def joint(X, table, estimator):
    """Run CrowdLogisticRegression in place of a logistic regression, or else CrowdClassifier."""
    if isinstance(estimator, LogisticRegression):
        model = CrowdLogisticRegression(C=estimator.C)
    else:
        model = CrowdClassifier(estimator)
    votes = Votes.from_long(table, items=X.index)
    proba = model.fit(X.to_numpy(), votes).predict_proba(X.to_numpy(), votes)
    return pd.DataFrame(proba, X.index, model.classes_), model.predict


def two_stage(X, table, estimator, name):
    """Aggregate with crowd-kit, then fit the estimator to the likeliest labels."""
    proba = crowd_kit(table, name)
    return proba, estimator.fit(X.loc[proba.index].to_numpy(), proba.idxmax(axis=1)).predict


def annotator_logistic(X, table, estimator, **priors):
    """Run scikit-activeml's AnnotatorLogisticRegression, and apply Bayes' rule to its workers."""
    from skactiveml.classifier.multiannotator import AnnotatorLogisticRegression

    codes, classes = pd.factorize(table["label"], sort=True)
    said = wide(table.assign(label=codes)).reindex(X.index).to_numpy(float)
    model = AnnotatorLogisticRegression(
        classes=np.arange(len(classes)), weights_prior=1 / estimator.C, random_state=0, **priors
    ).fit(X.to_numpy(), said)
    log_joint = np.log(model.predict_proba(X.to_numpy()).clip(1e-300))
    row, worker = np.nonzero(~np.isnan(said))
    rates = model.Alpha_[worker, :, said[row, worker].astype(int)]
    np.add.at(log_joint, row, np.log(rates.clip(1e-300)))
    proba = pd.DataFrame(softmax(log_joint, axis=1), X.index, classes)
    return proba, lambda rows: classes[model.predict(rows)].to_numpy()


def crowdlab_consensus(said, held_out, **options):
    """Return cleanlab's CROWDLAB labels, from a wide table and out-of-fold probabilities."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    quiet = {"return_detailed_quality": False, "return_annotator_stats": False, "verbose": False}
    found = get_label_quality_multiannotator(said, held_out, **quiet, **options)
    return found["label_quality"]["consensus_label"].to_numpy(int)


def crowdlab(X, table, estimator):
    """Run CROWDLAB, and fit the estimator to its labels. It gives labels, not distributions."""
    from cleanlab.multiannotator import get_majority_vote_label

    np.random.seed(0)  # it breaks ties with the global generator
    codes, classes = pd.factorize(table["label"], sort=True)
    said = wide(table.assign(label=codes))
    features = X.loc[said.index].to_numpy()
    majority = get_majority_vote_label(said, verbose=False)
    held_out = cross_val_predict(estimator, features, majority, method="predict_proba")
    consensus = crowdlab_consensus(said, held_out)
    chosen = pd.DataFrame(np.eye(len(classes), dtype=bool)[consensus], said.index, classes)
    return chosen, estimator.fit(features, classes[consensus]).predict


def learners():
    """Return the learners that can run here."""
    found = {"skcrowd": joint}
    if installed("crowdkit"):
        found["Majority vote"] = partial(two_stage, name="MajorityVote")
        found["Dawid-Skene"] = partial(two_stage, name="DawidSkene")
    if installed("skactiveml"):
        found["ALR"] = partial(annotator_logistic, **ANNOTATOR_PRIORS)
    if installed("cleanlab"):
        found["CROWDLAB"] = crowdlab
    return found


def logistic(pool_name):
    """Return the logistic regression with a pool's penalty."""
    return LogisticRegression(C=PENALTIES.get(pool_name, 1.0), max_iter=1000)


def latest(table):
    """Keep each worker's last vote on an item."""
    return table.drop_duplicates(["item", "worker"], keep="last")


def wide(table):
    """Return the labels by item (rows) and worker (columns)."""
    return latest(table).pivot(index="item", columns="worker", values="label")
