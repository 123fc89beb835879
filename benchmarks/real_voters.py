"""Replay the votes of real screeners and language models, and see whether skcrowd's claims hold.

The lead answers with the review's final decision. Nothing else but the scoring reads the truth.
"""

import warnings
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import fbeta_score, precision_score, recall_score

from benchmarks.ablations import PATCHES, SETTINGS
from benchmarks.figure import draw_real_voters
from benchmarks.harness import has_held, paired, tally
from skcrowd import ActiveHybridClassifier, HybridValueOfInformation, Votes
from skcrowd.workers import Worker, WorkerModel

TEAMS = [
    "accident_locations",
    "child_ratio",
    "deployment",
    "foster",
    "friends",
    "outreach",
    "professional_development",
    "appendicitis",
    "protonbeam",
]
MODELS = [
    "bicarbonate_models:gemini-3.1-flash-lite",
    "depression_models:deepseek-v4-flash",
    "depression_models:gpt-5.6-luna",
    "depression_models:qwen3.8-27b",
    "fisheries_models:gpt-3.5-turbo-0613",
    "fisheries_models:gpt-4-1106-preview",
    "friends_models:gpt-4.1-nano",
    "friends_models:gpt-5-mini",
    "neuropathy_models:gpt-3.5-turbo-0125",
    "neuropathy_models:gpt-4o-2024-05-13",
    "neuropathy_models:llama3.1_8b",
]
TARGET_RECALL = 0.95
CONFIDENCE = 0.9


def with_team(model, pool, budget, lead_share):
    """Hand out each record's votes in a random order, until it has none left."""
    y, rng = pool.y, np.random.default_rng(model.random_state)
    workers = {"team": Worker(many=True)}
    if lead_share:
        workers["lead"] = Worker(accuracy=1.0, capacity=int(lead_share * len(y)))
    known = {rng.choice(np.flatnonzero(y == label)): label for label in (1, 0)}
    left = pool.votes_by_row.sample(frac=1, random_state=rng)[["item", "worker", "label"]]
    model.set_params(workers=workers, budget_per_item=budget, max_rounds=round(25 * budget))
    model.fit(pool.words, votes=Votes.from_long(left[:0], items=range(len(y)), gold=known))
    n_read = 0
    while len(asked := model.ask()):
        of_lead = asked.loc[asked["worker"] == "lead", ["item", "worker"]]
        n_wanted = asked.loc[asked["worker"] == "team", "item"].value_counts()
        is_given = left.groupby("item").cumcount() < left["item"].map(n_wanted)
        answers = pd.concat([left[is_given], of_lead.assign(label=y[of_lead["item"]])])
        model.tell(answers)
        model.cancel(retry=False)
        left = left[~is_given]
        n_read += len(answers)
    return n_read


def with_two_screeners(model, pool):
    """Let two of each record's votes be those of two screeners, whose conflicts a lead settles."""
    y, seats = pool.y, two_votes(pool, model.random_state)
    lead = Worker(accuracy=1.0, capacity=len(y) // 5)
    workers = {"first": Worker(), "second": Worker(), "lead": lead}
    rng = np.random.default_rng(model.random_state)
    known = {rng.choice(np.flatnonzero(y == label)): label for label in (1, 0)}
    of_lead = pd.DataFrame({"item": range(len(y)), "worker": "lead", "label": y})
    answers = pd.concat([seats, of_lead])
    model.set_params(workers=workers, budget_per_item=2.2, max_rounds=55)
    model.fit(pool.words, votes=Votes.from_long(seats[:0], items=range(len(y)), gold=known))
    n_read = 0
    while len(asked := model.ask()):
        given = asked[["item", "worker"]].merge(answers)
        model.tell(given)
        model.cancel(retry=False)
        n_read += len(given)
    return n_read


def two_votes(pool, seed):
    """Return two random votes on each record, as those of a first and a second screener."""
    votes = pool.votes_by_row.sample(frac=1, random_state=seed)
    seat = votes.groupby("item").cumcount().map({0: "first", 1: "second"})
    return votes.assign(worker=seat).dropna(subset="worker")[["item", "worker", "label"]]


def with_model(model, pool, budget, rounds):
    """Start from a language model's verdicts on every record, and let the lead answer."""
    y, votes = pool.y, pool.votes_by_row
    score = "score" if "score" in votes and votes["score"].notna().all() else None
    lead = {"lead": Worker(accuracy=1.0)}
    model.set_params(workers=lead, budget_per_item=budget, max_rounds=rounds)
    model.fit(pool.words, votes=Votes.from_long(votes, items=range(len(y)), score=score))
    n_read = 0
    while len(asked := model.ask()):
        model.tell(asked.assign(label=y[asked["item"]]))
        n_read += len(asked)
    return n_read


ON_A_BUDGET = {
    "Team": partial(with_team, budget=1, lead_share=0),
    "Team and lead": partial(with_team, budget=1, lead_share=0.05),
    "Model and lead": partial(with_model, budget=0.1, rounds=10),
}
TO_A_TARGET = {
    "Two screeners and lead": with_two_screeners,
    "Model and lead": partial(with_model, budget=1, rounds=50),
}


def one_voter(pool, seed):
    """Return the decisions of one random vote on each record. A record without one is out."""
    first = pool.votes_by_row.sample(frac=1, random_state=seed).groupby("item")["label"].first()
    return first.reindex(range(len(pool.y)), fill_value=0)


def spend_budget(pool, case, seed, without="nothing"):
    """Return the quality of a run, and what became of its claims."""
    hybrid = HybridValueOfInformation(worker_model=WorkerModel(**SETTINGS.get(without, {})))
    model = ActiveHybridClassifier(hybrid, random_state=seed)
    with PATCHES.get(without, nullcontext)():
        ON_A_BUDGET[case](model, pool)
        included, claims = model.transduction_, model.expected_quality(CONFIDENCE)
    figures = {
        "f3": fbeta_score(pool.y, included, beta=3),
        "one voter": fbeta_score(pool.y, one_voter(pool, seed), beta=3),
    }
    for name, score in {"recall": recall_score, "precision": precision_score}.items():
        figures[name] = score(pool.y, included)
        figures[f"{name} held"] = has_held(claims.loc[name], figures[name])
        figures[f"{name} width"] = claims.loc[name, "upper"] - claims.loc[name, "lower"]
    return figures | {"overclaimed": figures["recall"] < claims.loc["recall", "lower"] - 1e-9}


def reach_target(pool, case, seed):
    """Return what a run that may stop by itself cost, and whether its claim was true."""
    goal = {"target_recall": TARGET_RECALL, "confidence": CONFIDENCE}
    model = ActiveHybridClassifier(random_state=seed, **goal)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The recall target is not assured")  # it is counted
        n_read = TO_A_TARGET[case](model, pool)
    reference = pool.y == 1
    if model.reference_ == "two screeners":  # they would never find what both of them exclude
        said_yes = two_votes(pool, seed).query("label == 1")["item"]
        reference &= np.isin(np.arange(len(pool.y)), said_yes)
    recall = recall_score(reference, model.transduction_)
    return {
        "work": n_read / len(pool.y),
        "recall": recall,
        "true recall": recall_score(pool.y, model.transduction_),
        "claimed": model.target_reached_,
        "wrongly": model.target_reached_ and recall < TARGET_RECALL,
    }


def run_cases(bench, measure, cases, **grid):
    """Run each case on the pools of its kind. A model's pool is named ``POOL:WORKER``."""
    names, runs = bench.pools(TEAMS + MODELS), []
    for case in cases:
        pools = [name for name in names if (":" in name) == case.startswith("Model")]
        runs.append(bench.run(measure, case=[case], pool=pools, **grid))
    return pd.concat(runs)


def real_voters(bench):
    """Replay real teams and language models: the quality, and whether intervals hold."""
    runs = run_cases(bench, spend_budget, ON_A_BUDGET, seed=bench.seeds(5))
    columns = {
        "F3": ("f3", "mean"),
        "F3 of one voter": ("one voter", "mean"),
        "Recall: interval held": ("recall held", tally),
        "Recall: width": ("recall width", "mean"),
        "Recall below its interval": ("overclaimed", tally),
        "Precision: interval held": ("precision held", tally),
        "Precision: width": ("precision width", "mean"),
    }
    yield "Over all pools", runs.groupby("case", sort=False).agg(**columns)
    yield "By pool", runs.groupby(["case", "pool"], sort=False).agg(**columns)
    draw_real_voters(runs, bench.figures / "real_voters.png")


def stopping(bench):
    """Let runs with real voters stop by themselves at 95% recall."""
    runs = run_cases(bench, reach_target, TO_A_TARGET, seed=bench.seeds(2))
    columns = {
        "Readings per record": ("work", "mean"),
        "Recall of the reference's": ("recall", "mean"),
        "Recall of the review's": ("true recall", "mean"),
        "Said that the target was reached": ("claimed", tally),
        "Said so wrongly": ("wrongly", tally),
    }
    yield "Over all pools", runs.groupby("case", sort=False).agg(**columns)


def ablations(bench):
    """Take out each part of the model in turn, with real voters."""
    ideas = ["nothing", *SETTINGS, *PATCHES]
    runs = run_cases(bench, spend_budget, ON_A_BUDGET, without=ideas, seed=bench.seeds(1))
    runs["held"] = runs[["recall held", "precision held"]].mean(axis=1)
    f3, held = (runs.pivot_table(each, "without", "case", sort=False) for each in ("f3", "held"))
    yield "F3 / intervals that held", paired(f3, held.map("{:.0%}".format))
