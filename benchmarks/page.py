"""Let simulated screeners work through the page of a real server on loopback."""

import re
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
from sklearn.metrics import fbeta_score

from benchmarks.reviews import SENSITIVITY, SPECIFICITY
from skcrowd import ActiveHybridClassifier, Campaign
from skcrowd.campaign import PROTOCOLS, invite
from skcrowd.workers import Worker

BUDGET = 0.3  # readings per record
TEAM = {name: Worker(reads=True) for name in ("ann", "bo", "cy")}


def opinions(y, names, seed):
    """Return what each person would say of each record."""
    right = np.random.default_rng(seed).random((len(names), len(y)))
    right = right < np.where(y == 1, SENSITIVITY, SPECIFICITY)
    return dict(zip(names, np.where(right, y, 1 - y), strict=True))


def marked(texts):
    """End each text with its number, as a word that no other has and so is no feature."""
    texts = [f"{text} ref{row}ref" for row, text in enumerate(texts)]
    return pd.DataFrame({"item": range(len(texts)), "text": texts})


@contextmanager
def serving(path):
    """Yield the address of a server."""
    command = [sys.executable, "-m", "skcrowd", "serve", str(path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://[\d.]+:\d+", server.stdout.readline())[0]
        finally:
            server.terminate()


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


def answer_at_once(pool, protocol):
    """Time ten screeners' next records, on 10,000 abstracts with 5,000 votes in hand."""
    rows = np.random.default_rng(0).choice(len(pool.truth), 10_000, replace=False)
    y = pool.truth.iloc[rows, 0].to_numpy()
    said = opinions(y, [f"s{i}" for i in range(10)], seed=0)
    items = marked(pool.items["text"].iloc[rows])
    with TemporaryDirectory() as folder:
        settings = PROTOCOLS[protocol] | {"budget": 20_000, "screeners": said}
        campaign = Campaign.create(Path(folder, "r.db"), items, **settings)
        for name in said:
            batch = campaign.ask(500)
            campaign.tell(batch.assign(label=said[name][batch["item"]]))
        waits = 1000 * through_the_page(campaign, said, think=1.0, most=100)["seconds"]
    levels = {"median": 0.5, "95th percentile": 0.95, "worst": 1}
    return {"answers": len(waits)} | {name: round(waits.quantile(q)) for name, q in levels.items()}


def page_latency(bench):
    """Time a screener's wait for her next record."""
    runs = bench.run(answer_at_once, pool=bench.pools(["ohsumed"]), protocol=PROTOCOLS)
    yield "Milliseconds", runs.set_index(["pool", "protocol"])


def check_prisma(campaign, sent, known):
    """Check the PRISMA counts and the decisions against the answers that were sent."""
    flow, kept = campaign.prisma(), set(np.flatnonzero(campaign.results()["included"]))
    read, refused = {*sent["item"], known}, set(sent.loc[sent["label"] == 0, "item"])
    assert (flow.read + flow.known, flow.excluded_by_people) == (len(read), len(refused - kept))
    assert (flow.sought, flow.included_unread) == (len(kept), len(kept - read))
    assert read - refused <= kept


def screen_both_ways(pool, seed):
    """Return the F3 of three readers in memory, and of the same readers through the page."""
    y = pool.y
    said, known = opinions(y, TEAM, seed), np.random.default_rng(seed).choice(np.flatnonzero(y))
    model = ActiveHybridClassifier(workers=TEAM, budget_per_item=BUDGET, random_state=seed)
    gold = pd.DataFrame({"item": [known], "label": 1})
    model.fit(pool.words).tell(gold[:0], gold=gold)
    while len(asked := model.ask()):
        model.tell(asked.assign(label=[said[r.worker][r.item] for r in asked.itertuples()]))

    options = {"budget": int(BUDGET * len(y)), "workers": TEAM, "known": [known]}
    with TemporaryDirectory() as folder:
        path, items = Path(folder, "r.db"), marked(pool.texts)
        campaign = Campaign.create(path, items, keep_duplicates=True, random_state=seed, **options)
        check_prisma(campaign, through_the_page(campaign, said, think=0.1), known)
        included = campaign.results()["included"].to_numpy()
    decisions = {"In memory": model.transduction_, "Through the page": included}
    return {name: fbeta_score(y, each, beta=3) for name, each in decisions.items()}


def page_quality(bench):
    """Compare a screening through the page with one in memory."""
    runs = bench.run(screen_both_ways, pool=bench.pools(["nagtegaal"]), seed=bench.seeds(5))
    yield "F3", runs.drop(columns="seed").groupby("pool").mean()
