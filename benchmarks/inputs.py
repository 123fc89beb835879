"""Seeded inputs of any size: features, votes, bibliographic records, and their files."""

import json
import shutil
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

from benchmarks.speed import draw_votes
from benchmarks.streaming import examples
from skcrowd import Campaign, VoteAggregator, Votes
from skcrowd.cli import main
from skcrowd.io import write_results

N_WORDS, TITLE_LENGTH, N_WORKERS, VOTES_PER_ITEM = 50_000, 12, 99, 3
SETTINGS = "--predicate a --predicate b --budget 1000000"


def file(name):
    """Turn a method that writes to a path into a property: that path, written only once."""

    def decorate(write):
        @wraps(write)
        def path(self):
            if not (self.folder / name).exists():
                write(self, self.folder / name)
            return self.folder / name

        return property(path)

    return decorate


@dataclass
class Inputs:
    """Views of `n` items with two predicates, each made when it is first used.

    A tenth of the items are relevant. `y` and the votes are for the first predicate.
    """

    n: int
    folder: Path

    @cached_property
    def truth(self):
        """The answers, with a column per predicate. The last tenth repeat the first."""
        works = np.random.default_rng(1).random((self.n - self.n // 10, 2)) < 0.32
        return np.vstack([works, works[: self.n // 10]]).astype(int)

    @cached_property
    def y(self):
        """The answers to the first predicate."""
        return self.truth[:, 0]

    @cached_property
    def X(self):
        """Fifty dense features."""
        noise = np.random.default_rng(2).normal(size=(self.n, 50))
        return noise + 0.4 * np.tile(self.truth, 25)

    @cached_property
    def frame(self):
        """The dense features, indexed by item."""
        return pd.DataFrame(self.X).add_prefix("x").rename_axis("item")

    @cached_property
    def y_pred(self):
        """A weak classifier's predictions."""
        return LogisticRegression().fit(self.X[:100], self.y[:100]).predict(self.X)

    @cached_property
    def documents(self):
        """About 200 word numbers per item, by Zipf's law. A few tell of each true predicate."""
        rng = np.random.default_rng(3)
        lengths = 2 * TITLE_LENGTH + rng.gamma(5, 36, self.n).astype(int)
        words = (N_WORDS ** rng.random(lengths.sum())).astype(int)
        for column, holds in enumerate(self.truth.T):
            tells = (np.repeat(holds, lengths) == 1) & (rng.random(len(words)) < 0.02)
            words[tells] = 100 * (column + 1) + rng.integers(100, size=tells.sum())
        return np.split(words, lengths.cumsum()[:-1])

    @cached_property
    def X_sparse(self):
        """The TF-IDF of the documents."""
        words, starts = np.concatenate(self.documents), np.cumsum([0, *map(len, self.documents)])
        counts = sp.csr_matrix((np.ones(len(words)), words, starts), shape=(self.n, N_WORDS))
        counts.sum_duplicates()
        return TfidfTransformer(sublinear_tf=True).fit_transform(counts)

    @cached_property
    def records(self):
        """Citations of the documents. The last tenth repeat the first, without their DOIs."""
        rng = np.random.default_rng(4)
        letters = rng.integers(ord("a"), ord("z") + 1, (N_WORDS, 12), dtype=np.uint8)
        spelled = [bytes(row[: 2 + rank.bit_length() // 2]) for rank, row in enumerate(letters)]
        vocabulary = np.array([word.decode() for word in spelled], dtype=object)
        surnames = (vocabulary[rng.integers(1000, 6000, rng.integers(1, 9))] for _ in self.y)
        first_page = rng.integers(1, 2000, self.n)
        columns = {
            "title": [" ".join(vocabulary[words[:TITLE_LENGTH]]) for words in self.documents],
            "abstract": [" ".join(vocabulary[words[TITLE_LENGTH:]]) for words in self.documents],
            "authors": ["; ".join(names + ", a.").title() for names in surnames],
            "year": rng.integers(1995, 2025, self.n),
            "journal": "Journal of " + vocabulary[rng.integers(1000, 1500, self.n)],
            "volume": rng.integers(1, 80, self.n),
            "pages": [f"{page}-{page + 8}" for page in first_page],
            "doi": [f"10.1000/{item}" for item in range(self.n)],
        }
        works = pd.DataFrame(columns)[: self.n - self.n // 10]
        repeats = works.assign(title=works["title"].str.title(), doi="")[: self.n // 10]
        return pd.concat([works, repeats], ignore_index=True).rename_axis("item")

    @cached_property
    def texts(self):
        """Each record's title and abstract."""
        return self.records["title"] + " " + self.records["abstract"]

    @cached_property
    def results(self):
        """The records, each with a decision."""
        return self.records.assign(included=self.y == 1).reset_index()

    @cached_property
    def batch(self):
        """A question on each text."""
        return self.texts.to_frame("text").assign(predicate="a").reset_index()

    @cached_property
    def table(self):
        """A row per vote, in numbers."""
        return draw_votes(self.y, N_WORKERS, VOTES_PER_ITEM)

    @cached_property
    def sheet(self):
        """A row per vote, in text."""
        named = "w" + self.table["worker"].astype(str)
        said = self.table["label"].map({0: "no", 1: "yes"})
        return self.table.assign(item=self.table["item"].astype(str), worker=named, label=said)

    @cached_property
    def votes(self):
        """The votes, and 100 gold labels."""
        return Votes.from_long(self.table, items=range(self.n), gold=dict(enumerate(self.y[:100])))

    @cached_property
    def aggregator(self):
        """A model that is fitted to the votes."""
        return VoteAggregator().fit(self.votes)

    @file("votes.csv")
    def votes_csv(self, path):
        """Write the votes as CSV."""
        self.sheet.to_csv(path, index=False)

    @file("votes.xlsx")
    def votes_xlsx(self, path):
        """Write the votes as a workbook."""
        self.sheet.to_excel(path, index=False)

    @file("votes.json")
    def votes_json(self, path):
        """Write the votes as Label Studio exports them."""
        tasks = [{"id": item, "data": {"text": f"Item {item}"}} for item in range(self.n)]
        for number, (item, worker, label) in enumerate(self.table.to_numpy().tolist()):
            choice = {"choices": ["yes" if label else "no"]}
            result = {"from_name": "label", "to_name": "text", "type": "choices", "value": choice}
            annotation = {"id": number, "completed_by": worker, "result": [result]}
            tasks[item].setdefault("annotations", []).append(annotation)
        path.write_text(json.dumps(tasks))

    @file("gold.csv")
    def gold_csv(self, path):
        """Write 100 gold labels."""
        pd.DataFrame({"label": np.where(self.y[:100], "yes", "no")}).to_csv(
            path, index_label="item"
        )

    @file("predictions.csv")
    def predictions_csv(self, path):
        """Write the predictions."""
        pd.DataFrame({"label": np.where(self.y_pred, "yes", "no")}).to_csv(path, index_label="item")

    @file("records.csv")
    def records_csv(self, path):
        """Write the records as CSV."""
        self.records.to_csv(path, index_label="id")

    @file("records.ris")
    def records_ris(self, path):
        """Write the records as RIS."""
        write_results(self.results, path)

    @file("truth.csv")
    def truth_csv(self, path):
        """Write the texts with their answers."""
        table = pd.DataFrame(self.truth, columns=["a", "b"])
        table.assign(text=self.texts).to_csv(path, index=False)

    @file("lines.txt")
    def lines(self, path):
        """Write the lines of the suite `streaming`."""
        path.write_text("".join(f"{votes} {rest}\n" for _, votes, _, rest in examples(self.n, 0)))

    @file("started.db")
    def started(self, path):
        """Start a campaign on the records."""
        main(["start", str(path), str(self.records_csv), *SETTINGS.split()])

    @file("under-way.db")
    def under_way(self, path):
        """Give the campaign a vote on each record, and ask for 300 more."""
        campaign = Campaign(shutil.copy(self.started, path))
        items = np.arange(self.n - self.n // 10)
        pairs = pd.DataFrame({"item": items, "predicate": np.where(items % 2, "a", "b")})
        campaign.tell(self.answer(pairs))
        self.answer(campaign.ask(300)).to_csv(self.folder / "answers.csv", index=False)

    @cached_property
    def campaign(self):
        """A copy of the campaign under way, which a command may change."""
        return shutil.copy(self.under_way, self.folder / "campaign.db")

    def answer(self, asked):
        """Fill in the votes of ten workers, who are right 90% of the time."""
        rng = np.random.default_rng(len(asked))
        true = self.truth[asked["item"].astype(int), asked["predicate"].map({"a": 0, "b": 1})]
        label = true ^ (rng.random(len(asked)) < 0.1)
        return asked.assign(
            worker=[f"w{w}" for w in rng.integers(10, size=len(asked))], label=label
        )
