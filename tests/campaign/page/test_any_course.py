"""Whatever a lead and her screeners do, in whatever order, the review tells one true story."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.campaign import (
    LEAD,
    PROTOCOLS,
    Settings,
    assess,
    give_back,
    invite,
    top_up,
)
from skcrowd.campaign.page._queues import Queues
from skcrowd.campaign.page._server import create_app
from skcrowd.io import read_items
from skcrowd.workers import Worker

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = ["ann", "bo", "cy"]
ACTIONS = ["screen"] * 4 + ["configure", "finish"] * 2 + ["undo", "leave", "rule", "audit"]
ACTIONS += ["change_team", "change_pool", "send_again"]


def search(numbers):
    lines = "TY  - JOUR\nTI  - {} {}\nDO  - 10.1/{}\nER  - \n"
    return "".join(lines.format("Letter" if n % 4 else "Trial", n, n) for n in numbers)


class Review:
    """Acts through the pages, and keeps its own account of what has happened."""

    def __init__(self, folder, here, protocol, seed):
        self.rng, self.folder, self.sent = np.random.default_rng(seed), folder, []
        for name, numbers in {"a.ris": range(14), "b.ris": range(11, 20)}.items():
            (folder / name).write_text(search(numbers))
        team = NAMES[: self.pick([1, 2, 2, 3])]
        readers = {"workers": dict.fromkeys(team, Worker(reads=True))}
        self.campaign = Campaign.create(
            folder / "r.db",
            [read_items(folder / "a.ris"), read_items(folder / "b.ris")],
            budget=self.pick([15, 40, 200]),
            known=["10.1/16"][: self.pick([0, 1])],
            **self.pick([readers, {"screeners": team}]),
            **PROTOCOLS[protocol],
        )
        self.path = self.campaign.path
        self.client = create_app(self.path, Queues(self.path, here, 600), here).test_client()
        links = invite(self.path)
        self.bases = {name: link.split("#")[0] for name, link in links.items()}
        for link in links.values():
            self.client.post(link.split("#")[0], data={"secret": link})
        self.is_finished, self.first_protocol, self.n_audits = False, None, 0

    def pick(self, options):
        options = list(options)
        return options[self.rng.integers(len(options))]

    def look(self, name, where):
        page = self.client.get(self.bases[name] + where).text
        return page, dict(re.findall(r'"hidden" name="(token|seen|request)" value="(.*?)"', page))

    def post(self, name, where, /, **form):
        fields = {} if "token" in form else self.look(name, "record" if name else "settings")[1]
        response = self.client.post(self.bases[name] + where, data=fields | form)
        assert response.status_code < 500
        if response.status_code == 303:
            self.sent.append((self.bases[name] + where, fields | form))
        return response.status_code == 303

    def screen(self):
        for name in self.rng.permutation(sorted(self.bases.keys() - {LEAD}))[:2]:
            top_up(self.path, {name: self.pick([3, 8, 20])})
            while True:
                page, fields = self.look(name, "record")
                if not (title := re.search(r"<h1 dir.*?>(\w+)", page)):
                    break
                self.first_protocol = self.first_protocol or Settings.load(self.path).protocol
                right = int(title[1] == "Trial")
                choice = self.pick([right] * 8 + [1 - right, -1])
                assert self.post(name, "answer", **fields, choice=choice)

    def undo(self):
        self.post(self.pick(sorted(self.bases)[1:]), "undo")

    def leave(self):
        give_back(self.path)

    def rule(self):
        ids = self.campaign.items()["item"].tolist()
        for item in [*self.campaign.conflicts()["item"], self.pick(ids)][: self.pick([1, 20])]:
            label = self.pick([0, 1])
            self.campaign.tell(
                pd.DataFrame({"item": [item], "label": label}), gold=True, again=True
            )

    def configure(self):
        rule = self.pick([{}, {"target_recall": 60, "confidence": 60}])
        terms = {"budget": self.pick(["", 5, 30, 200]), "protocol": self.pick(PROTOCOLS)}
        self.post(LEAD, "settings", **terms, **rule, confirmed="yes")

    def finish(self):
        assert self.post(LEAD, "reopen" if self.is_finished else "finish")
        self.is_finished = not self.is_finished

    def change_team(self):
        action = self.pick(["remove", "set aside", "count", "count"])
        self.post(LEAD, "people", name=self.pick(sorted(self.bases)[1:]), action=action)

    def change_pool(self):
        one, other = self.rng.choice(self.campaign.items()["item"], 2, replace=False)
        action = self.pick(["remove", "restore"])
        where, form = self.pick(
            [
                ("merge", {"item": one, "other": other}),
                ("unmerge", {"item": one}),
                ("searches/change", {"source": "b.ris", "action": action, "confirmed": "yes"}),
            ]
        )
        self.post(LEAD, where, **form)

    def audit(self):
        if self.post(LEAD, "audit/draw", excluded=self.pick([0, 3]), included=1):
            self.n_audits += 1
            sample = self.campaign.ask_audit()
            self.campaign.tell_audit(sample.assign(label=sample["text"].str.startswith("Trial")))

    def send_again(self):
        """Send an earlier form once more, which must change nothing."""
        before = self.dump()
        for address, form in self.sent[-self.pick([1, 40]) :][:5]:
            self.client.post(address, data=form)
        assert self.dump() == before

    def dump(self):
        with closing(sqlite3.connect(self.path)) as db:
            return [line for line in db.iterdump() if "features" not in line]


def said(pattern, methods):
    found = re.search(pattern, methods)
    return int(found[1]) if found else 0


def check(review):
    assessment, votes = assess(review.campaign), review.campaign.votes()
    results, flow, status = assessment.by_item.set_index("item"), assessment.flow, assessment.status
    methods, terms = flow.methods, Settings.load(review.path)
    screeners = votes[votes["gold"].isna()]

    # The results follow from the votes.
    leads = votes.dropna(subset="gold").groupby("item")["gold"].last()
    cast = screeners.dropna(subset="label").drop_duplicates(["item", "worker", "label"])
    for item, row in results[results["decided_by"] != "audit"].iterrows():
        theirs = cast[cast["item"] == item]
        if item in leads and not review.n_audits:
            assert (row["included"], row["decided_by"]) == (leads[item], "adjudicator")
        elif row["decided_by"] == "votes":
            assert theirs["worker"].nunique() >= terms.min_readers
            assert row["included"] == (theirs["label"].mean() > 0.5)
        elif row["decided_by"] == "machine":
            assert (len(theirs), terms.require_human) == (0, False)
        else:
            assert row["included"] or item in leads
    assert results["n_votes"].sum() == screeners["label"].count()
    assert set(results.index[results["decided_by"] == "conflict"]) == set(
        assessment.conflict_sheet()["item"]
    )

    # PRISMA and the methods count those results.
    n_out = results.loc[~results["included"], "decided_by"].eq("machine").value_counts()
    assert flow.included == results["included"].sum() == said(r"In all, (\d+) report", methods)
    assert flow.screened + sum(flow.other_sources.values()) == len(results)
    assert flow.excluded + flow.other_excluded == n_out.sum()
    assert said(r"People excluded (\d+)", methods) == n_out.get(False, 0)
    assert said(r"Automation excluded (\d+)", methods) == n_out.get(True, 0)
    assert said(r"screeners? read (?:all )?(\d+)", methods) == screeners["item"].nunique()
    assert said(r"the other (\d+) \w+ kept in, unsettled", methods) == status.n_conflicts
    assert len(re.findall(r"sampled at random", methods)) == review.n_audits

    # The methods say of the course only what happened.
    is_over = status.phase != "screening"
    is_all_read = votes["item"].nunique() == len(results) and "open" not in status.reasons
    assert ("Screening is not finished" in methods) != is_over
    assert ("Every record was read" in methods) == (is_over and is_all_read)
    assert not (is_all_read and "Screening stopped" in methods)
    assert "by the lead, with" not in methods or review.is_finished
    assert not (review.is_finished and (status.pending or not is_over))
    assert f"The protocol was {review.first_protocol or terms.protocol}." in methods or not len(
        screeners
    )
    if budget := said(r"the budget of (\d+) answers was spent", methods):
        assert status.spent == budget
    assert not ("You can stop" in status.advice and not status.reached)
    if status.audit and status.audit.lower < (terms.target_recall or 0):
        assert "short of the target" in status.advice


@pytest.mark.parametrize(("seed", "protocol"), list(enumerate(PROTOCOLS)))
def test_the_methods_prisma_the_results_and_the_votes_agree(tmp_path, here, protocol, seed):
    review, checked = Review(tmp_path, here, protocol, seed), None
    for action in ["screen", *review.rng.permutation(ACTIONS[1:])]:
        getattr(review, action)()
        print(action)
        if (state := review.dump()) != checked:
            check(review)
            checked = state
