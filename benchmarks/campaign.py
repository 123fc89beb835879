"""Measure a campaign: its audit, dual screening and merging of duplicates."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import tally, timed
from benchmarks.real_voters import TEAMS, two_votes
from skcrowd import ActiveHybridClassifier, Campaign
from skcrowd.audit import audit_size, draw_audit, recall_bound
from skcrowd.campaign import PROTOCOLS
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.io import find_duplicates

N_AUDITS = 10


def audit_one_pool(seed):
    """Screen a pool with voters who err together, and audit it several times."""
    X, truth = make_screening(2000, random_state=seed)
    relevant = truth.all(axis=1)
    crowd = SimulatedCrowd(0.95, hard_share=0.1, hard_accuracy=0.15)
    model = ActiveHybridClassifier(crowd=crowd, max_rounds=8, random_state=seed).fit(X, truth)
    included = model.transduction_ == 1
    expected = model.expected_quality().loc["recall", "estimate"]
    audits = []
    for draw in range(N_AUDITS):
        rows = draw_audit(included, audit_size(included, 0.9), random_state=seed * N_AUDITS + draw)
        bound = recall_bound(included, rows, relevant[rows]).lower
        audits.append({"bound": bound, "items read": len(rows)})
    return [{"recall": included[relevant].mean(), "expected recall": expected} | a for a in audits]


def audit(bench):
    """Count how often the audit's 95% bound on recall holds."""
    runs = bench.run(audit_one_pool, seed=bench.seeds(100))
    figures = {
        "bound held": tally(runs["bound"] <= runs["recall"]),
        "items read": round(runs["items read"].mean()),
    }
    table = pd.DataFrame([figures | runs[["bound", "recall", "expected recall"]].mean().to_dict()])
    yield "Means over audits", table.set_index("bound held")


def read_in_pairs(pool, seed):
    """Replay two real screeners and their lead through a campaign, until its rule is met."""
    y, seats = pool.y, two_votes(pool, seed).pivot(index="item", columns="worker", values="label")
    seats = seats.reindex(range(len(y))).ffill(axis=1).fillna(0).astype(int)
    is_split = (seats["first"] != seats["second"]).to_numpy()
    in_full = np.where(is_split, y, seats["first"]) == 1
    known = np.random.default_rng(seed).choice(np.flatnonzero(in_full))
    settings = PROTOCOLS["two-readers-until-stop"] | {"screeners": list(seats), "known": [known]}
    with TemporaryDirectory() as folder:
        items = pd.DataFrame({"item": range(len(y)), "text": pool.texts})
        campaign = Campaign.create(Path(folder, "r.db"), items, random_state=seed, **settings)
        n_read, n_settled, early = 0, 0, {}
        while len(batch := campaign.ask()):
            labels = [seats.at[row.item, row.worker] for row in batch.itertuples()]
            campaign.tell(batch.assign(label=labels))
            conflicts = campaign.conflicts()
            campaign.tell(conflicts.assign(label=y[conflicts["item"].astype(int)]), gold=True)
            n_read, n_settled = n_read + len(batch), n_settled + len(conflicts)
            if not early and n_read > len(y) / 2:
                early = {"at": n_read, "left": campaign.status().n_readings_left}
        assert campaign.status().reached
        included = campaign.results()["included"]
    return {
        "Share of the work": (n_read + n_settled) / (2 * len(y) + is_split.sum()),
        "Recall": included[in_full].mean(),
        "Readings left, foreseen over true": early["left"] / (n_read - early["at"]),
    }


def dual(bench):
    """Let real teams screen in pairs in a campaign, until its stopping rule is met."""
    runs = bench.run(read_in_pairs, pool=bench.pools(TEAMS[:7]), seed=bench.seeds(4))
    table = runs.drop(columns="seed").groupby("pool").mean()
    table.loc["mean"] = table.mean()
    worst = runs.groupby("pool")["Recall"].min()
    is_met = runs["Recall"] >= 0.95
    table["Lowest recall"] = [*worst, worst.min()]
    table["Target met"] = [*is_met.groupby(runs["pool"]).agg(tally), tally(is_met)]
    yield "Means over seeds", table


def merge(pool):
    """Count the works of which no record is left, and the duplicates that are left."""
    works = pool.items["work"]
    (firsts, doubts), seconds = timed(lambda: find_duplicates(pool.items.drop(columns="work")))
    kept = works.iloc[sorted(set(firsts))]
    return {
        "records": len(works),
        "duplicates": works.duplicated().sum(),
        "works lost": works.nunique() - kept.nunique(),
        "duplicates missed": kept.duplicated().sum(),
        "doubtful pairs": len(doubts),
        "seconds": f"{seconds:.1f}",
    }


def duplicates(bench):
    """Merge the duplicates of searches whose distinct works are known."""
    pools = bench.pools(["cytology_screening", "digital_work", "haematology"])
    yield "By search", bench.run(merge, pool=pools).set_index("pool")
