"""The page, through its requests. Its models are fitted in this process, and when the test says."""

import html
import re

import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.campaign import LEAD, give_back, invite, revoke
from skcrowd.campaign.page._queues import Queues
from skcrowd.campaign.page._server import create_app
from skcrowd.workers import Worker

ITEMS = pd.DataFrame({"item": range(40), "text": ["a trial\nof falls", "a letter\non falls"] * 20})
READERS = {"ann": Worker(reads=True), "bo": Worker(2, reads=True)}


class Here:
    def call(self, function, *args):
        return function(*args)


class Site:
    def __init__(self, path, predicates=("trial", "older"), **options):
        options = {"budget": 60} | (options or {"workers": READERS})
        self.campaign = Campaign.create(path, ITEMS, predicates, **options)
        here = Here()
        self.queues = Queues(path, here, patience=600)
        self.app, self.links = create_app(path, self.queues, here), invite(path)


class Visitor:
    def __init__(self, site, name):
        self.site, self.client = site, site.app.test_client()
        self.base, self.secret = site.links[name].split("#")
        self.entry = self.client.post(self.base, data={"secret": self.secret})
        self.fields = {}

    def look(self, where="record"):
        response = self.client.get(self.base + where)
        if "Choosing" in response.text:
            self.site.queues._refill()
            response = self.client.get(self.base + where)
        # The form to answer comes after the one to undo.
        self.fields = dict(re.findall(r'"hidden" name="(\w+)" value="(.*?)"', response.text))
        return response

    def post(self, where, **data):
        return self.client.post(self.base + where, data=self.fields | data)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "r.db")


@pytest.fixture
def ann(site):
    visitor = Visitor(site, "ann")
    visitor.look()
    return visitor


def test_an_answer_is_stored_once_however_often_it_is_sent(site, ann):
    for choice in ("1", "1", "0 1", "0 1"):
        assert ann.post("answer", choice=choice).status_code == 303
    votes = site.campaign.votes()
    assert votes[["worker", "label", "reason"]].to_numpy().tolist() == [["ann", 0, "older"]]
    assert site.campaign.status().spent == 1
    assert int(ann.fields["request"]) not in site.campaign.pending()["request"].tolist()


@pytest.mark.parametrize("choice", ["1", "-1"])
def test_undo_takes_the_answer_and_its_cost_back(site, ann, choice):
    first, before = dict(ann.fields), site.campaign.pending()
    ann.post("answer", choice=choice)
    ann.post("undo")
    ann.post("undo")
    assert site.campaign.votes().empty
    assert site.campaign.pending().equals(before)
    ann.look()
    assert ann.fields == first
    ann.post("answer", choice="0")
    assert (site.campaign.votes()["label"].tolist(), site.campaign.status().spent) == ([0], 1)


def test_only_those_who_are_there_are_asked_and_what_they_leave_goes_back(site):
    bo = Visitor(site, "bo")
    bo.look()
    assert site.campaign.pending()["worker"].tolist() == ["bo"] * 4  # although Ann costs less
    sheet = site.campaign.ask(3)
    site.queues._take_back()
    assert len(site.campaign.pending()) == 7
    site.queues.patience = 0
    site.queues._take_back()
    assert site.campaign.pending().equals(sheet)
    bo.post("answer", choice="1")  # from a tab that stayed open
    assert site.campaign.status().spent == 2


def test_a_screener_may_get_a_record_again_that_went_back(tmp_path):
    site = Site(tmp_path / "r.db", ["include"], screeners=["ann"], budget=40)
    ann = Visitor(site, "ann")
    for _ in range(12):
        give_back(site.campaign.path)
        assert "Include" in ann.look().text
    assert len(site.campaign.pending()) == 4


def test_a_sheet_and_the_page_share_one_ledger(site, ann):
    sheet = site.campaign.pending().assign(label=1)
    ann.post("answer", choice="1")
    assert site.campaign.tell(sheet)[:4] == (3, 0, 0, 1)
    assert "Answered: 4" in ann.look().text


def test_the_end_of_the_budget_is_said_and_raising_it_goes_on(site):
    site.campaign.configure(budget=2)
    ann, lead = Visitor(site, "ann"), Visitor(site, LEAD)
    for _ in range(2):
        ann.look()
        ann.post("answer", choice="0")
    assert "Nothing for you now" in ann.look().text
    assert "The budget is spent" in lead.look("overview").text
    assert lead.post("budget", budget="lots").status_code == 400
    lead.post("budget", budget="9")
    ann.look()
    site.queues._refill()
    assert "Include" in ann.look().text


def test_a_link_acts_only_as_its_owner(site, ann):
    bo, lead = Visitor(site, "bo"), Visitor(site, LEAD)
    bo.look()
    lead.look("overview")
    refused = [
        bo.post("answer", choice="1", request=ann.fields["request"]),
        lead.post("answer", choice="1", request=ann.fields["request"]),
        ann.post("answer", choice="1", token=bo.fields["token"]),
        ann.client.post(bo.base, data={"secret": ann.secret}),
        ann.client.get(bo.base + "record"),
        *(ann.post(where, budget="9") for where in ("budget", "adjudicate", "audit", "audit/draw")),
        *(ann.look(where) for where in ("overview", "audit", "download/votes.csv")),
    ]
    ann.client.set_cookie("skcrowd", ann.secret, path=lead.base)
    refused.append(ann.client.get(lead.base + "overview"))
    assert {response.status_code for response in refused} == {403}
    assert site.campaign.votes().empty


@pytest.mark.parametrize(
    "end",
    [
        lambda campaign: revoke(campaign.path, ["ANN"]),
        lambda campaign: invite(campaign.path, ["ann"]),
        lambda campaign: campaign.retract("ann"),
    ],
)
def test_a_link_can_be_ended(site, ann, end):
    end(site.campaign)
    assert invite(site.campaign.path) == {}
    assert ann.post("answer", choice="1").status_code == ann.look().status_code == 403
    assert site.campaign.votes().empty


def test_the_secret_is_in_no_address_page_or_file(site, ann):
    assert ann.secret not in ann.entry.location + ann.look().text
    assert ann.secret.encode() not in site.campaign.path.read_bytes()
    assert {"HttpOnly", "SameSite=Lax"} <= set(ann.entry.headers["Set-Cookie"].split("; "))


@pytest.mark.parametrize("choice", ["", "2", "-2", "1 0", "0 2", "yes", "9" * 30])
def test_an_answer_that_is_not_on_offer_is_refused(site, ann, choice):
    assert ann.post("answer", choice=choice).status_code == 400
    assert site.campaign.votes().empty


@pytest.mark.parametrize(
    ("options", "offered", "stored"),
    [
        ({"predicates": ["trial", "older"]}, ["Yes", "No", "Maybe"], 1),
        ({"predicates": ["kind"], "classes": ["<a>", "b", "c"]}, ["<a>", "b", "c", "Maybe"], "b"),
    ],
)
def test_one_predicate_or_a_class(tmp_path, options, offered, stored):
    site = Site(tmp_path / "r.db", screeners=["ann"], **options)
    ann = Visitor(site, "ann")
    buttons = re.findall(r"<button[^>]*>([^<]*)", ann.look().text)
    assert list(map(html.unescape, buttons)) == offered
    ann.post("answer", choice="1")
    assert site.campaign.votes()["label"].tolist() == [stored]
    lead = Visitor(site, LEAD)
    for where in ("overview", "download/results.csv"):
        assert lead.look(where).status_code == 200


def test_an_audit_is_drawn_once_and_an_answer_can_be_taken_back(site, ann):
    ann.post("answer", choice="1")
    lead = Visitor(site, LEAD)
    lead.look("overview")
    for _ in range(2):
        lead.post("audit/draw", excluded="0", included="1")
    lead.look("audit")
    for label, n_audited in (("yes", 1), ("maybe", 0)):
        lead.post("audit", label=label)
        status = site.campaign.status()
        assert (status.n_audits, status.n_audited) == (1, n_audited)
