"""Repeat the experiments of Krivosheev, Casati and Bozzon, "Active Hybrid Classification"."""

import runpy
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import precision_recall_fscore_support

from benchmarks.harness import has_held, paired, tally
from skcrowd import ActiveHybridClassifier, HybridShortestRun, Votes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.paper import paper_classifier
from skcrowd.policies import Adaptive, Exp3, FixedSwitch, Stochastic

# The paper's simulated crowds. The votes of amazon_votes are real.
ACCURACY = {"amazon": 0.94, "ohsumed": 0.8, "slr": [0.8, 0.6]}
# For each budget in votes per item, the best F3 in the authors' result tables at no more than that
# cost, over all their settings. They have no run below one vote per item.
PUBLISHED = {
    "amazon_votes": {1: 0.533, 1.7: 0.762, 3: 0.795},
    "amazon": {0.6: None, 1: 0.8, 1.5: 0.8},
    "ohsumed": {1: 0.636, 2: 0.683, 3: 0.863},
    "slr": {1: 0.69, 2.5: 0.766, 5: 0.781},
}
AS_IN_THE_PAPER = {
    "hybrid": HybridShortestRun(),
    "query_strategy": "uncertainty",
    "learning_votes": 3,
}
METHODS = {
    "The defaults": {},
    "The defaults, after FixedSwitch(0.2)": {"policy": FixedSwitch(0.2)},
    "The defaults, Adaptive": {"policy": Adaptive()},
    "Shortest Run, never learning": {"hybrid": HybridShortestRun()},
    "Shortest Run, FixedSwitch(0.2)": AS_IN_THE_PAPER | {"policy": FixedSwitch(0.2)},
    "Shortest Run, Adaptive": AS_IN_THE_PAPER | {"policy": Adaptive()},
    "Shortest Run, Stochastic": AS_IN_THE_PAPER | {"policy": Stochastic()},
    "Shortest Run, Exp3": AS_IN_THE_PAPER | {"policy": Exp3()},
    "Shortest Run, the crowd alone": {"hybrid": HybridShortestRun(None)},
}
CURVE_EXAMPLE = Path(__file__).parents[1] / "examples" / "paper_switch_point.py"


def papers_pools(bench, published):
    """Return the pools to run, which must be the paper's, since only those have a known crowd."""
    if others := set(bench.only or ()) - set(published):
        raise SystemExit(f"This suite runs on {list(published)}, and not on {sorted(others)}.")
    return bench.pools(published)


def quality(truth, included):
    """Score decisions against the items of which every predicate holds."""
    scores = precision_recall_fscore_support(truth.all(axis=1), included, beta=3, average="binary")
    return dict(zip(["precision", "recall", "F3"], scores[:3], strict=True))


def rehearse(pool, budget, seed, method="The defaults"):
    """Screen a pool once."""
    truth = pool.truth
    model = ActiveHybridClassifier(budget_per_item=budget, random_state=seed, **METHODS[method])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The votes on")  # slr's second predicate is near chance
        if pool.votes is None:
            model.set_params(crowd=SimulatedCrowd(ACCURACY[pool.name])).fit(pool.words, truth)
        else:
            model.fit(pool.words, Votes.from_long(pool.votes, items=truth.index))
    figures = quality(truth, model.transduction_)
    claim = model.expected_quality(0.9).loc["recall"]
    figures["held"] = has_held(claim, figures["recall"])
    return figures | {"spent": model.n_votes_ / len(truth), "expected": claim["estimate"]}


def frontier(bench):
    """Run the defaults on the paper's pools, beside its best results."""
    runs = pd.concat(
        bench.run(
            rehearse,
            pool=[name],
            budget=PUBLISHED[name],
            seed=bench.seeds(2 if name == "ohsumed" else 5),
        )
        for name in papers_pools(bench, PUBLISHED)
    )
    runs["published"] = [PUBLISHED[run.pool][run.budget] for run in runs.itertuples()]
    runs["budget"] = runs["budget"].map("{:g}".format)
    columns = {
        "Votes per item": ("spent", "mean"),
        "F3": ("F3", "mean"),
        "Published F3": ("published", "mean"),
        "Recall": ("recall", "mean"),
        "Expected recall": ("expected", "mean"),
        "Interval held": ("held", tally),
    }
    yield "The defaults", runs.groupby(["pool", "budget"], sort=False).agg(**columns)


def policies(bench):
    """Compare the hybrids and the policies, at two small budgets."""
    pools = papers_pools(bench, ["amazon_votes", "amazon", "slr"])
    runs = bench.run(rehearse, pool=pools, method=METHODS, budget=[1, 1.5], seed=bench.seeds(5))
    runs["case"] = runs["pool"] + " at " + runs["budget"].map("{:g}".format)
    yield "F3 by method", runs.pivot_table("F3", "method", "case", sort=False)


def switch_point(bench):
    """Repeat the paper's Figure 2(a), as the gallery's example does."""
    matplotlib.use("agg")
    with redirect_stdout(None):
        example = runpy.run_path(CURVE_EXAMPLE)
    table = paired(example["ours"], example["PUBLISHED"]).rename(index="{:g}".format, level=1)
    yield "skcrowd / published", table.rename_axis(["sampling", "switch point"])


def end_run(pool, seed):
    """Score other ways to run the paper's method at the two ends of its curve."""
    X, truth = TfidfVectorizer(max_features=2000).fit_transform(pool.texts), pool.truth
    known = truth.groupby(truth.all(axis=1)).sample(10, random_state=seed)
    nobody = pd.DataFrame(columns=["item", "label"])
    gold = Votes.from_long(nobody, items=truth.index, predicates=truth.columns, gold=known)
    model = paper_classifier(0.1, accuracy=0.94, selectivity=truth.mean().to_dict())
    model.set_params(crowd=SimulatedCrowd(0.94), random_state=seed)
    included = {}
    for C in (0.1, 1):
        model.set_params(hybrid__estimator__C=C).fit(X, truth, votes=gold)
        included[f"Switch at 0.1, with C={C}"] = model.transduction_

    model.set_params(policy__switch_point=1).fit(X, truth, votes=gold)
    majority = model.votes_.counts().argmax(axis=2)
    included["Switch at 1, the majority alone"] = majority.all(axis=1)
    machine = CalibratedClassifierCV(model.hybrid.estimator)
    holds = [clone(machine).fit(X, labels).predict_proba(X)[:, 1] for labels in majority.T]
    for cut in (0.7, 0.9, 0.99):
        name = f"Switch at 1, the machines alone exclude above {cut}"
        included[name] = 1 - np.prod(holds, axis=0) <= cut
    return [{"case": name} | quality(truth, each.astype(bool)) for name, each in included.items()]


def curve_ends(bench):
    """Show why the paper's curve and ours part at their ends."""
    runs = bench.run(end_run, pool=["amazon"], seed=bench.seeds(5))
    yield "On amazon", runs.groupby("case", sort=False)[["precision", "recall", "F3"]].mean()


def crowd_alone(pool, run_probability, seed):
    """Run Shortest Run with no machine and the true rates, until it has nothing left to ask."""
    truth, accuracy = pool.truth, ACCURACY[pool.name]
    rates = {"accuracy": accuracy, "selectivity": truth.mean().to_dict()}
    hybrid = HybridShortestRun(None, run_probability=run_probability, **rates)
    model = ActiveHybridClassifier(
        hybrid, crowd=SimulatedCrowd(accuracy), budget_per_item=40, random_state=seed
    ).fit(np.zeros((len(truth), 1)), truth)
    return {"votes per item": model.n_votes_ / len(truth)} | quality(truth, model.transduction_)


def shortest_run(bench):
    """Run Shortest Run with the crowd alone."""
    pools, variants = papers_pools(bench, ["ohsumed", "amazon"]), ["prior", "posterior"]
    runs = bench.run(crowd_alone, pool=pools, run_probability=variants, seed=bench.seeds(3))
    mean = runs.groupby(["pool", "run_probability"], sort=False).mean()
    mean = mean.rename_axis(["pool", "run probability"])
    yield "The crowd alone", mean[["votes per item", "precision", "recall"]]
