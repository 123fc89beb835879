"""The vote sets that the learning benchmarks run on: simulated, or read from a folder."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification


@dataclass(frozen=True)
class VoteSet:
    """A long table, and the truth that only the scoring reads."""

    table: pd.DataFrame  # item, worker, label
    truth: pd.DataFrame  # indexed by item: label, and split or relation where the set has them
    features: pd.DataFrame | None = None  # indexed by item

    @property
    def multilabel(self) -> bool:
        """Whether a vote lists ticked boxes, joined by a bar."""
        return "relation" in self.truth

    def thinned(self, votes_per_item: int | None) -> "VoteSet":
        """Keep the training items' votes: all, or a random few of each."""
        training = self.truth.index[self.truth["split"] == "train"]
        table = self.table[self.table["item"].isin(training)]
        if votes_per_item is not None:
            order = np.random.default_rng(0).permutation(len(table))
            table = table.iloc[order].groupby("item").head(votes_per_item)
        return replace(self, table=table)


def read_sets(folder: Path) -> dict[str, VoteSet]:
    """Read each subfolder's votes.csv.gz, truth.csv.gz and optional features.npz."""
    sets = {}
    for path in sorted(folder.glob("*/votes.csv.gz")):
        features = None
        if (stored := path.with_name("features.npz")).exists():
            with np.load(stored) as arrays:
                features = pd.DataFrame(arrays["X"], index=arrays["item"], dtype=float)
        truth = pd.read_csv(path.with_name("truth.csv.gz"), index_col="item")
        sets[path.parent.name] = VoteSet(pd.read_csv(path), truth, features)
    if not sets:
        raise SystemExit(f"Found no */votes.csv.gz in {folder}; expected one subfolder per set.")
    return sets


def draw_votes(
    y: np.ndarray, confusion: np.ndarray, votes_per_item: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Have each item labelled by one random worker from each of `votes_per_item` teams."""
    n_items, team_size = len(y), len(confusion) // votes_per_item
    worker = rng.integers(team_size, size=(n_items, votes_per_item))
    worker += team_size * np.arange(votes_per_item)
    label, luck = np.zeros_like(worker), rng.random(worker.shape)
    for threshold in np.moveaxis(confusion.cumsum(axis=2), 2, 0)[:-1]:
        label += luck > threshold[worker, y[:, None]]
    item = np.repeat(np.arange(n_items), votes_per_item)
    return pd.DataFrame({"item": item, "worker": worker.ravel(), "label": label.ravel()})


def even_workers(accuracy: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the confusion matrices of workers who spread their errors evenly."""
    right = accuracy[:, None, None]
    return np.where(np.eye(n_classes, dtype=bool), right, (1 - right) / (n_classes - 1))


def simulated_sets() -> dict[str, VoteSet]:
    """Make four crowds. Their votes are independent given the truth, as Dawid-Skene assumes."""
    rng = np.random.default_rng(0)
    distance = np.abs(np.arange(5) - np.arange(5)[:, None])
    near_misses = np.exp(-rng.uniform(0.5, 2, (40, 1, 1)) * distance)
    biased = np.stack([rng.dirichlet(1 + 4 * row, 30) for row in np.eye(3)], axis=1)
    crowds = {  # confusion matrices, votes per item, class shares
        "biased": (biased, 5, None),
        "graded": (near_misses / near_misses.sum(axis=2, keepdims=True), 4, None),
        "rare_class": (even_workers(rng.uniform(0.7, 0.95, 600), 2), 3, [0.95]),
        "spammers": (even_workers(rng.choice([0.5, 0.85], 50), 2), 5, None),
    }
    sets = {}
    for name, (confusion, votes_per_item, shares) in crowds.items():
        X, y = make_classification(
            3000,
            n_informative=8,
            n_classes=confusion.shape[1],
            n_clusters_per_class=1,
            weights=shares,
            flip_y=0,
            random_state=0,
        )
        truth = pd.DataFrame({"label": y, "split": np.repeat(["train", "test"], [2000, 1000])})
        sets[name] = VoteSet(draw_votes(y, confusion, votes_per_item, rng), truth, pd.DataFrame(X))
    return sets
