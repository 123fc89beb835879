"""Check Shortest Run against its published figures: the crowd alone, with true rates given.

python benchmarks/shortest_run.py [--seeds 10] [--ohsumed FILE]
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import precision_score, recall_score

from skcrowd import ActiveHybridClassifier, HybridShortestRun
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import fetch_screening


def screen(truth, accuracy, run_probability, seed):
    """Run until Shortest Run has nothing left to ask."""
    rates = {"accuracy": accuracy, "selectivity": truth.mean().to_dict()}
    hybrid = HybridShortestRun(None, run_probability=run_probability, **rates)
    model = ActiveHybridClassifier(
        hybrid, crowd=SimulatedCrowd(accuracy), budget_per_item=40, random_state=seed
    ).fit(np.zeros((len(truth), 1)), truth)
    outcome = truth.all(axis=1), model.transduction_
    return model.n_votes_ / len(truth), precision_score(*outcome), recall_score(*outcome)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=10)
parser.add_argument("--ohsumed", help="a CSV with columns C14 and C23")
parser.add_argument("--amazon", help="a copy of the file of 5,000 reviews, in place of a download")
args = parser.parse_args()
amazon = pd.read_csv(args.amazon) if args.amazon else fetch_screening("amazon").target
pools = {"amazon": (amazon[["is_negative", "is_book"]], 0.94)}
if args.ohsumed:
    pools["ohsumed"] = pd.read_csv(args.ohsumed, usecols=["C14", "C23"]), 0.8
for name, pool in pools.items():
    for variant in ("prior", "posterior"):
        means = np.mean([screen(*pool, variant, seed) for seed in range(args.seeds)], axis=0)
        print(name, variant, "votes per item, precision, recall:", means.round(3), flush=True)
