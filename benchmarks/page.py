"""Let simulated screeners work through the page of a real server on loopback.

python benchmarks/page.py latency FILE    # a CSV with the columns text and label, or --label
python benchmarks/page.py quality FILE

latency  Ten screeners answer on 10,000 abstracts, with 5,000 votes in hand. Each takes --think
         seconds on average. Timed from sending an answer until the next record is there.
quality  F3 of three readers through the page, and of the same readers in memory. The PRISMA counts
         are checked against the answers that were sent.
"""

import argparse
import re
import signal
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from reviews import SENSITIVITY, SPECIFICITY
from sklearn.metrics import fbeta_score

from skcrowd import ActiveHybridClassifier, Campaign
from skcrowd._vectors import tfidf
from skcrowd.campaign import invite
from skcrowd.workers import Worker

TEAM = {name: Worker(reads=True) for name in ("ann", "bo", "cy")}


def opinions(y, names, seed):
    """Return what each person would say of each record."""
    right = np.random.default_rng(seed).random((len(names), len(y)))
    right = right < np.where(y == 1, SENSITIVITY, SPECIFICITY)
    return dict(zip(names, np.where(right, y, 1 - y), strict=True))


def pool(texts):
    """End each text with its number, as a word that no other has and so is no feature."""
    marked = [f"{text} ref{row}ref" for row, text in enumerate(texts)]
    return pd.DataFrame({"item": range(len(texts)), "text": marked})


@contextmanager
def serving(path):
    """Yield the address of a server."""
    command = [sys.executable, "-m", "skcrowd", "serve", str(path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://[\d.]+:\d+", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)


def screen(link, labels, think, most, seed):
    """Answer as a browser would. Return the items, each with the seconds until the next came."""
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    opener, (base, secret) = urllib.request.build_opener(*handlers), link.split("#")

    def fetch(where, **form):
        data = urllib.parse.urlencode(form).encode() if form else None
        page = opener.open(base + where, data).read().decode()
        while "Choosing your next record" in page:
            time.sleep(1)  # as the page does
            page = opener.open(base + "record").read().decode()
        return page

    page, answers, rng = fetch("", secret=secret), [], np.random.default_rng(seed)
    while len(answers) < most and (shown := re.search(r"ref(\d+)ref", page)):
        time.sleep(think * rng.uniform(0.5, 1.5))
        item, start = int(shown[1]), time.perf_counter()
        form = dict(re.findall(r'"hidden" name="(\w+)" value="(.*?)"', page))
        page = fetch("answer", **form, choice=labels[item])
        answers.append((item, time.perf_counter() - start))
    return answers


def through_the_page(campaign, said, think, most=np.inf):
    """Return a table of the answers that were sent, having checked that just those are stored."""
    before, links = len(campaign.votes()), invite(campaign.path)
    with serving(campaign.path) as url, ThreadPoolExecutor(len(said)) as threads:
        jobs = {
            name: threads.submit(screen, url + links[name], said[name], think, most, seed)
            for seed, name in enumerate(said)
        }
        rows = [(i, name, said[name][i], s) for name in jobs for i, s in jobs[name].result()]
    stored = campaign.votes()[before:][["item", "worker", "label"]].to_numpy()
    assert sorted(map(tuple, stored)) == sorted(row[:3] for row in rows), "votes lost or doubled"
    return pd.DataFrame(rows, columns=["item", "worker", "label", "seconds"])


def latency(folder, texts, y, args):
    """Print how long the next record takes."""
    rows = np.random.default_rng(0).choice(len(y), 10_000, replace=False)
    said = opinions(y[rows], [f"s{i}" for i in range(10)], seed=0)
    campaign = Campaign.create(folder / "r.db", pool(texts[rows]), budget=20_000, screeners=said)
    for name in said:
        batch = campaign.ask(500)
        campaign.tell(batch.assign(label=said[name][batch["item"]]))
    seconds = through_the_page(campaign, said, args.think or 1.0, most=100)["seconds"]
    print(f"{len(seconds)} answers, all stored once. Milliseconds until the next record:")
    print((1000 * seconds.quantile([0.5, 0.95, 0.99, 1])).round().to_string())


def known_item(y, seed):
    """Return a relevant record to start from."""
    return np.random.default_rng(seed).choice(np.flatnonzero(y))


def start(path, texts, y, args, seed):
    """Start a campaign of three readers."""
    options = {"workers": TEAM, "known": [known_item(y, seed)], "random_state": seed}
    return Campaign.create(path, pool(texts), budget=int(args.budget * len(y)), **options)


def quality(folder, texts, y, args):
    """Print the F3 of each seed, through the page and in memory."""
    X, runs = tfidf(texts), []
    for seed in range(args.seeds):
        said, known = opinions(y, TEAM, seed), known_item(y, seed)
        model = ActiveHybridClassifier(workers=TEAM, budget_per_item=args.budget, random_state=seed)
        gold = pd.DataFrame({"item": [known], "label": 1})
        model.fit(X).tell(gold[:0], gold=gold)
        while len(asked := model.ask()):
            model.tell(asked.assign(label=[said[r.worker][r.item] for r in asked.itertuples()]))

        campaign = start(folder / f"{seed}.db", texts, y, args, seed)
        sent = through_the_page(campaign, said, args.think or 0.1)
        included, flow = campaign.results()["included"].to_numpy(), campaign.prisma()
        read, refused = {*sent["item"], known}, set(sent.loc[sent["label"] == 0, "item"])
        kept = set(np.flatnonzero(included))
        assert (flow.read + flow.known, flow.excluded_by_people) == (len(read), len(refused - kept))
        assert (flow.sought, flow.included_unread) == (len(kept), len(kept - read))
        assert set(sent.groupby("item")["label"].min().loc[lambda least: least == 1].index) <= kept
        decisions = {"memory": model.transduction_, "page": included}
        runs.append({name: fbeta_score(y, each, beta=3) for name, each in decisions.items()})
    table = pd.DataFrame(runs)
    print(pd.concat([table, table.agg(["mean"])]).round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    cases = {"latency": latency, "quality": quality}
    parser.add_argument("case", choices=cases)
    parser.add_argument("file")
    parser.add_argument("--label", default="label")
    parser.add_argument("--think", type=float, help="default: 1 for latency, 0.1 for quality")
    parser.add_argument("--budget", type=float, default=0.3, help="votes per record")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    table = pd.read_csv(args.file)
    with TemporaryDirectory() as scratch:
        columns = table["text"].fillna("").to_numpy(), table[args.label].to_numpy(int)
        cases[args.case](Path(scratch), *columns, args)
