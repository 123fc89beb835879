"""Rerun the experiments of "Active Hybrid Classification", and draw our frontier over theirs.

python benchmarks/screening.py [EXPERIMENT ...] [--seeds 10] [--ohsumed FILE] [--out FOLDER]
"""

import argparse
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from ablations import ABLATIONS
from joblib import Parallel, delayed
from screening_pools import PUBLISHED, Sources, screen, three_vote_majority

from skcrowd import HybridShortestRun, HybridValueOfInformation
from skcrowd.policies import Adaptive, AlwaysExploit, Exp3, FixedSwitch, Stochastic

BUDGETS = {
    "amazon": (1, 0.6, 1.5, 2.5),
    "amazon_votes": (1.7, 1, 3),
    "slr": (2.5, 1, 5),
    "ohsumed": (2, 1, 3),
    "digits": (1, 0.5, 2),
}  # the first of each is used where an experiment varies something else
PAPER = {
    "hybrid": HybridShortestRun(),
    "policy": FixedSwitch(0.2),
    "query_strategy": "uncertainty",
    "learning_votes": 3,
}
METHODS = {
    "skcrowd default": {},
    "Shortest Run": PAPER,
    "Shortest Run, crowd only": {"hybrid": HybridShortestRun(None), "policy": AlwaysExploit()},
}


def frontier(pool):
    """Vary the available budget."""
    for method, settings in METHODS.items():
        for budget in sorted(BUDGETS[pool]):
            yield method, budget, partial(screen, budget=budget, **settings)
    yield "3-vote majority", 6, three_vote_majority


def switch_point(pool):
    """Vary the switch point and the sampling of the paper's method, at 3 votes per item."""
    for strategy in ("random", "uncertainty"):
        for point in (0.1, 0.2, 0.5, 1.0):
            settings = PAPER | {"policy": FixedSwitch(point), "query_strategy": strategy}
            yield strategy, point, partial(screen, budget=3, **settings)
    for name, policy in {
        "2% rule": Adaptive(window=1, min_items=500),
        "Stochastic": Stochastic(),
        "Exp3": Exp3(),
    }.items():
        yield name, "-", partial(screen, budget=3, **PAPER | {"policy": policy})


def crowd_accuracy(pool):
    """Vary the simulated crowd's accuracy, at 3 votes per item."""
    if pool != "amazon_votes":
        for method, settings in METHODS.items():
            for accuracy in (0.6, 0.75, 0.9):
                yield method, accuracy, partial(screen, budget=3, accuracy=accuracy, **settings)


def defaults(pool):
    """Compare the defaults with other switch points, fewer rounds, and F1 as the goal."""
    run = partial(screen, budget=BUDGETS[pool][0])
    yield "default", "-", run
    for point in (0.1, 0.3):
        yield "switch point", point, partial(run, policy=FixedSwitch(point))
    yield "max_rounds", 8, partial(run, max_rounds=8)
    yield "beta", 1, partial(run, beta=1)


def ablation(pool):
    """Take each idea away in turn; `defaults` has the row to compare with."""
    run = partial(screen, budget=BUDGETS[pool][0])
    for idea in ABLATIONS:
        yield idea, "-", run
    yield "the machine", "-", partial(run, hybrid=HybridValueOfInformation(None))


EXPERIMENTS = {f.__name__: f for f in (frontier, switch_point, crowd_accuracy, defaults, ablation)}


def measure(pool, method, value, run, sources, seed):
    """Return one labelled row of results."""
    with ABLATIONS.get(method, nullcontext)():
        return {"pool": pool, "method": method, "value": value} | run(pool, sources, seed)


def draw(table, path):
    """Plot F3 against votes per item, beside the published frontier."""
    pools = [pool for pool in PUBLISHED if pool in table.index]
    figure, axes = plt.subplots(
        1, len(pools), figsize=(3.3 * len(pools), 3.4), layout="constrained", squeeze=False
    )
    for ax, pool in zip(axes[0], pools, strict=True):
        for method, rows in table.loc[pool].groupby("method", sort=False):
            ax.plot(rows["cost"], rows["f3"], "o-", markersize=4, label=method)
        ax.plot(*zip(*PUBLISHED[pool], strict=True), "k+--", label="best published")
        ax.set(title=pool, xlabel="Votes per item", xlim=(0, None))
        ax.grid(alpha=0.3)
    axes[0, 0].set_ylabel("F3")
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    figure.savefig(path, dpi=110)


def main():
    """Run the chosen experiments, print their tables and save them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", help=f"default: all of {', '.join(EXPERIMENTS)}")
    parser.add_argument("--pools", nargs="+", choices=BUDGETS)
    parser.add_argument("--seeds", type=int, default=10, help="ohsumed takes a third as many")
    parser.add_argument("--ohsumed", help="a CSV with columns text, C14 and C23")
    parser.add_argument("--data-home")
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks"))
    args = parser.parse_args()
    sources = Sources(args.data_home, args.ohsumed)
    pools = args.pools or [pool for pool in BUDGETS if pool != "ohsumed" or args.ohsumed]
    args.out.mkdir(parents=True, exist_ok=True)

    for name in args.experiments or EXPERIMENTS:
        runs = Parallel(-1, backend="multiprocessing")(
            delayed(measure)(pool, *case, sources, seed)
            for pool in pools
            for case in EXPERIMENTS[name](pool)
            for seed in range(max(args.seeds // 3, 1) if pool == "ohsumed" else args.seeds)
        )
        by_case = pd.DataFrame(runs).groupby(["pool", "method", "value"], sort=False)
        table = by_case.mean().assign(f3_error=by_case["f3"].sem())
        print(f"\n{EXPERIMENTS[name].__doc__}\n{table.round(3).to_string()}", flush=True)
        table.to_csv(args.out / f"{name}.csv")
        if name == "frontier":
            draw(table, args.out / "frontier.png")


if __name__ == "__main__":
    main()
