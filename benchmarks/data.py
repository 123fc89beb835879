"""Load a pool by its name: from a pinned download, or from the folder that the user names."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from skcrowd._utils.vectors import tfidf
from skcrowd.datasets import fetch_review, fetch_screening

DOWNLOADS = {
    "amazon": fetch_screening,
    "amazon_votes": fetch_screening,
    "slr": fetch_screening,
    "bannach_brown": fetch_review,
    "nagtegaal": fetch_review,
}


@dataclass
class Pool:
    """Items, their true labels, and perhaps votes and features. Frames are indexed by item."""

    name: str
    truth: pd.DataFrame  # label or a column per predicate, and perhaps split or relation
    items: pd.DataFrame | None = None  # text
    votes: pd.DataFrame | None = None  # a long table
    features: pd.DataFrame | None = None

    @property
    def y(self):
        """The true label of each item that has one. Row numbers count these items."""
        if "label" not in self.truth:
            raise SystemExit(f"{self.name} needs a column named label, with 0 or 1 in every row.")
        return self.truth["label"].to_numpy(int)

    @property
    def texts(self):
        """The text of each row."""
        return self.items["text"][self.truth.index].fillna("").tolist()

    @cached_property
    def words(self):
        """The TF-IDF of each row, as a campaign computes it."""
        return tfidf(self.texts)

    @property
    def votes_by_row(self):
        """The votes on items that have a true label, with row numbers as items."""
        rows = self.truth.index.get_indexer(self.votes["item"])
        return self.votes.assign(item=rows)[rows >= 0]

    def split(self, part):
        """Return the true labels of the "train" or the "test" items."""
        return self.truth["label"][self.truth["split"] == part]

    def training_votes(self, per_item=None):
        """Return the votes on the training items: all, or a random few of each."""
        votes = self.votes[self.votes["item"].isin(self.split("train").index)]
        if per_item is None:
            return votes
        order = np.random.default_rng(0).permutation(len(votes))
        return votes.iloc[order].groupby("item").head(per_item)


def locate(name, folder):
    """Return the subfolder or the table of this name, at any depth, or None."""
    if folder is None:
        return None
    found = [*folder.rglob(f"{name}/truth.csv.gz"), *folder.rglob(f"{name}.csv.gz")]
    if len(found) > 1:
        raise SystemExit(f"Both {found[0]} and {found[1]} are named {name!r}; rename one.")
    return found[0] if found else None


def is_available(name, folder):
    """Say whether `load` has a source for this name."""
    name = name.partition(":")[0]
    return name in DOWNLOADS or locate(name, folder) is not None


@cache
def load(name, folder):
    """Return a pool. With ``NAME:WORKER``, it has the votes of that worker alone."""
    if ":" in name:
        whole, worker = name.split(":", 1)
        pool = load(whole, folder)
        votes = pool.votes[pool.votes["worker"] == worker]
        if votes.empty:
            raise SystemExit(f"{whole} has no vote by {worker!r}.")
        return replace(pool, name=name, votes=votes)
    if name in DOWNLOADS:
        return _download(name)
    path = locate(name, folder)
    if path.name == "truth.csv.gz":
        return _read_subfolder(path.parent)
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    is_yes_no = table.isin(["0", "1"]).all()
    return Pool(name, truth=table.loc[:, is_yes_no].astype(int), items=table)


def _download(name):
    fetched = DOWNLOADS[name](name)
    truth = fetched.target.rename(columns={"label_included": "label"})
    votes = fetched.votes.to_long() if "votes" in fetched else None
    return Pool(name, truth, pd.DataFrame({"text": fetched.data}), votes)


def _read(path, *columns):
    table = pd.read_csv(path)
    if not set(columns) <= set(table):
        raise SystemExit(f"{path} has the columns {list(table)}; expected {list(columns)}.")
    return table


def _read_subfolder(folder):
    truth = _read(folder / "truth.csv.gz", "item", "label").set_index("item")
    votes = _read(folder / "votes.csv.gz", "item", "worker", "label")
    pool = Pool(folder.name, truth, votes=votes)
    if (folder / "items.csv.gz").exists():
        pool.items = _read(folder / "items.csv.gz", "item", "text").set_index("item")
    if (folder / "features.npz").exists():
        with np.load(folder / "features.npz") as arrays:
            pool.features = pd.DataFrame(arrays["X"], index=arrays["item"], dtype=float)
    return pool
