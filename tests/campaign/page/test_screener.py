"""The page, through its requests. Its models are fitted in this process, and when the test says."""

import html
import os
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from copy import copy

import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.campaign import LEAD, give_back, invite, revoke, top_up
from skcrowd.campaign.page._queues import BackgroundProcess, Queues
from skcrowd.campaign.page._server import create_app
from skcrowd.campaign.storage import _database
from skcrowd.workers import Worker

ITEMS = pd.DataFrame({"item": range(40), "text": ["a trial\nof falls", "a letter\non falls"] * 20})
READERS = {"ann": Worker(reads=True), "bo": Worker(2, reads=True)}


class Here:
    """Does a background process's jobs in this one."""

    def call(self, function, *args):
        return function(*args)


class Site:
    def __init__(self, path, predicates=("trial", "older"), items=ITEMS, **options):
        options = {"budget": 60} | (options or {"workers": READERS})
        Campaign.create(path, items, predicates, **options)
        self.links = invite(path)
        self.serve(path)

    def serve(self, path):
        self.campaign, self.queues = Campaign(path), Queues(path, Here(), patience=600)
        self.app = create_app(path, self.queues, Here())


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
        self.fields = dict(re.findall(r'"hidden" name="(\w+)" value="(.*?)"', response.text))
        return response

    def post(self, where, **data):
        return self.client.post(self.base + where, data=self.fields | data)

    def give(self, choice):
        """Answer the next record, and return the fields of its page."""
        self.look()
        assert self.post("answer", choice=choice).status_code == 303
        return self.fields

    def undo(self):
        """Press Undo on a fresh page, and return the notice."""
        self.look()
        return notice(self.client.get(self.post("undo").location))


def notice(response):
    found = re.search(r'class="callout notice.*?>(.*?)<', response.text)
    return found and html.unescape(found[1])


def labels(site):
    return sorted(site.campaign.votes()["label"])


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    """A review in which Ann has records waiting. Tests get a copy."""
    site = Site(tmp_path_factory.mktemp("begun") / "r.db")
    top_up(site.campaign.path, {"ann": 4})
    return site


@pytest.fixture
def site(begun, tmp_path):
    site = copy(begun)
    site.serve(shutil.copy(begun.campaign.path, tmp_path / "r.db"))
    return site


@pytest.fixture
def ann(site):
    visitor = Visitor(site, "ann")
    visitor.look()
    return visitor


def test_an_answer_is_stored_once_however_often_it_is_sent(site, ann):
    for choice, status in (("0 1", 303), ("0 1", 303), ("1", 409), ("0 1", 303)):
        assert ann.post("answer", choice=choice).status_code == status
    votes = site.campaign.votes()
    assert votes[["worker", "label", "reason"]].to_numpy().tolist() == [["ann", 0, "older"]]
    assert site.campaign.status().spent == 1
    assert int(ann.fields["request"]) not in site.campaign.pending()["request"].tolist()


@pytest.mark.parametrize("choice", ["1", "-1"])
def test_undo_takes_the_answer_and_its_cost_back(site, ann, choice):
    first, before = dict(ann.fields), site.campaign.pending()
    ann.post("answer", choice=choice)
    ann.look()
    ann.post("undo")
    ann.post("undo")
    assert site.campaign.votes().empty
    assert site.campaign.pending().equals(before)
    ann.look()
    assert ann.fields == first | {"seen": ann.fields["seen"]}
    ann.post("answer", choice="0")
    assert (site.campaign.votes()["label"].tolist(), site.campaign.status().spent) == ([0], 1)


def test_undo_goes_further_back_each_time_and_names_the_record(tmp_path):
    items = pd.DataFrame({"item": range(9), "text": [f"A trial, number {i}" for i in range(9)]})
    site = Site(tmp_path / "r.db", items=items)
    ann, titles = Visitor(site, "ann"), []
    for choice in ("1", "0 1", "-1"):
        titles.append(re.search("<h1.*?>(.*?)<", ann.look().text)[1])
        ann.give(choice)
    for said in ("Maybe", "Fails: older", "Include"):
        title = titles.pop()
        assert ann.undo() == f"Your answer “{said}” on “{title}” is taken back."
        page = ann.look()
        assert f">{title}</h1>" in page.text
        assert notice(page) is None
    assert ann.undo() == "You have no answer to take back."
    assert site.campaign.status().spent == 0


@pytest.mark.parametrize("where", ["answer", "undo"])
def test_an_old_tab_changes_nothing_and_is_brought_up_to_date(site, ann, where):
    old_tab, *_ = [ann.give("1") for _ in range(3)]
    ann.look()
    refusal = ann.post(where, **old_tab, choice="0")
    assert (refusal.status_code, "out of date" in notice(refusal)) == (409, True)
    assert f'name="request" value="{ann.fields["request"]}"' in refusal.text
    assert (labels(site), site.campaign.status().spent) == ([1, 1, 1], 3)


def test_an_answer_that_comes_late_does_not_fill_the_place_that_an_undo_has_left(site, ann):
    late = ann.give("1")
    ann.undo()
    assert ann.post("answer", **late, choice="1").status_code == 409
    assert site.campaign.votes().empty


def test_nothing_is_stored_or_undone_once_the_lead_has_finished(site, ann):
    ann.give("1")
    ann.look()
    site.campaign.finish()
    for where in ("answer", "undo"):
        assert "the lead has finished" in notice(ann.post(where, choice="0"))
    assert (labels(site), len(site.campaign.pending())) == ([1], 0)


@pytest.mark.parametrize("restarts", [False, True])
def test_an_undo_that_is_sent_again_takes_back_nothing_more(site, ann, restarts):
    ann.give("1")
    ann.give("1")
    ann.look()
    sent = ann.fields
    ann.post("undo")
    ann.give("0")
    if restarts:
        site.serve(site.campaign.path)
        ann = Visitor(site, "ann")
    assert "Your answers stand as they were" in notice(ann.post("undo", **sent))
    assert ann.post("undo", **sent | {"seen": "1"}).status_code == 409
    assert labels(site) == [0, 1]


def test_undo_leaves_an_answer_that_a_sheet_has_corrected(site, ann):
    ann.give("1")
    ann.give("1")
    site.campaign.tell(site.campaign.votes()[["item", "worker"]][1:].assign(label=0))
    ann.undo()
    assert (site.campaign.votes()["label"].tolist(), site.campaign.status().spent) == ([0], 1)


@pytest.mark.parametrize(
    "options",
    [
        {"screeners": ["ann", "bo"], "budget": 2},
        {"screeners": ["ann", "bo"], "budget": 0.5, "price": 0.25},
        {"workers": {"ann": Worker(2), "bo": Worker(1.5)}, "budget": 4},
    ],
)
def test_a_page_that_was_left_open_cannot_overspend(tmp_path, options):
    site = Site(tmp_path / "r.db", ["include"], **options)
    ann, bo = Visitor(site, "ann"), Visitor(site, "bo")
    ann.look()
    site.queues._refill()  # the last that counts her as present
    give_back(site.campaign.path)
    bo.give("1")  # and the rest of the budget is promised to Bo
    refusal = ann.post("answer", choice="1")
    assert refusal.status_code == 409
    assert "not stored" in notice(refusal)
    assert site.campaign.votes()["worker"].tolist() == ["bo"]
    site.campaign.configure(budget=2 * options["budget"])
    assert ann.post("answer", choice="1").status_code == 303


def test_a_maybe_that_is_changed_or_undone_cannot_overspend(tmp_path):
    site = Site(tmp_path / "r.db", ["include"], screeners=["ann", "bo"], budget=1)
    ann, bo = Visitor(site, "ann"), Visitor(site, "bo")
    first = ann.give("-1")
    ann.look()  # the one vote is now promised for another record
    assert ann.post("answer", request=first["request"], choice="1").status_code == 409
    ann.undo()
    assert site.campaign.pending()["request"].tolist() == [int(first["request"])]
    ann.give("-1")
    bo.give("1")
    assert "no room to ask you again" in ann.undo()
    assert site.campaign.pending().empty


def test_an_answer_that_met_a_locked_file_can_be_sent_again(site, ann, monkeypatch):
    monkeypatch.setattr(_database, "PATIENCE", 0)
    with closing(sqlite3.connect(site.campaign.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        failure = ann.post("answer", choice="0 1")
    assert failure.status_code == 503
    assert f'href="{ann.base}"' in failure.text
    assert ann.client.get(ann.base + "answer").location == ann.base + "record"
    form = dict(re.findall(r'"hidden" name="(\w+)" value="(.*?)"', failure.text))
    ann.client.post(re.search('action="(.*?)"', failure.text)[1], data=form)
    assert site.campaign.votes()["reason"].tolist() == ["older"]


def test_waiting_is_told_from_the_end(tmp_path):
    site = Site(tmp_path / "r.db", ["include"], screeners=["ann", "bo"], budget=1)
    ann, bo = Visitor(site, "ann"), Visitor(site, "bo")

    def news():
        ann.look()
        site.queues._refill()
        return re.search("<h1>(.*?)<", ann.look().text)[1]

    bo.look()
    assert news() == "Please wait: others are still screening"
    bo.give("1")
    assert news() == "The screening is finished"
    site.campaign.tell(site.campaign.votes()[["item"]].assign(worker="ann", label=0))
    assert news() == "Your part is done"


def test_progress_counts_people_and_money(tmp_path):
    workers = READERS | {"llm": Worker(0.5, reads=True)}
    site = Site(tmp_path / "r.db", workers=workers, model_voters=["llm"], budget=20)
    told = {"item": [0, 0, 1, 2], "worker": ["ann", "bo", "bo", "llm"], "label": 1}
    site.campaign.tell(pd.DataFrame(told))
    ann = Visitor(site, "ann")

    def progress():
        return re.findall("<span>((?:Answered|Read|Budget).*?)<", ann.look().text)

    assert progress() == ["Answered: 1", "Read: 2 of 40", "Budget used: 27%"]  # 5.5 of 20
    site.campaign.retract("bo", refund=True)
    assert progress() == ["Answered: 1", "Read: 1 of 40", "Budget used: 7%"]


def test_a_changed_question_is_marked(tmp_path):
    site = Site(tmp_path / "r.db", screeners=["ann"], budget=60)
    ann, seen = Visitor(site, "ann"), []
    for _ in range(12):
        page = ann.look().text
        seen.append(re.search(r"--hue: (\d+).*?<strong.*?>(.*?)<", page, re.DOTALL).groups())
        assert ("New question" in page) == (len(seen) > 1 and seen[-1] != seen[-2])
        ann.give("1")
    hues, questions = map(set, zip(*seen, strict=True))
    assert (len(hues), questions) == (2, {"trial", "older"})


def test_signing_out_ends_the_cookie_and_not_the_link(site, ann):
    assert ann.post("leave", token="").status_code == 403
    assert ann.look().status_code == 200
    ann.post("leave")
    assert ann.look().status_code == 403
    assert Visitor(site, "ann").look().status_code == 200


def test_only_those_who_are_there_are_asked_and_what_they_leave_goes_back(site):
    give_back(site.campaign.path)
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
    site = Site(tmp_path / "r.db", ["include"], ITEMS[:6], screeners=["ann"], budget=40)
    ann = Visitor(site, "ann")
    for _ in range(3):  # by when she has been offered every record
        give_back(site.campaign.path)
        assert "Include" in ann.look().text
    assert len(site.campaign.pending()) == 4


def test_a_sheet_and_the_page_share_one_ledger(site, ann):
    sheet = site.campaign.pending().assign(label=1)
    ann.post("answer", choice="1")
    assert site.campaign.tell(sheet)[:4] == (3, 0, 0, 1)
    assert "Answered: 4" in ann.look().text


def test_the_end_of_the_budget_is_said_and_raising_it_goes_on(site):
    give_back(site.campaign.path)
    site.campaign.configure(budget=2)
    ann, lead = Visitor(site, "ann"), Visitor(site, LEAD)
    for _ in range(2):
        ann.look()
        ann.post("answer", choice="0")
    assert "The screening is finished" in ann.look().text
    assert "The budget is spent" in lead.look("overview").text
    assert lead.post("settings", budget="lots").status_code == 400
    lead.post("settings", budget="9")
    ann.look()
    site.queues._refill()
    assert "Include" in ann.look().text


def test_a_link_acts_only_as_its_owner(site, ann):
    bo, lead = Visitor(site, "bo"), Visitor(site, LEAD)
    bo.look()
    lead.look("people")
    refused = [
        bo.post("answer", choice="1", request=ann.fields["request"]),
        lead.post("answer", choice="1", request=ann.fields["request"]),
        ann.post("answer", choice="1", token=bo.fields["token"]),
        ann.client.post(bo.base, data={"secret": ann.secret}),
        ann.client.get(bo.base + "record"),
        *(ann.post(where, budget="9") for where in ("settings", "decide", "audit", "audit/draw")),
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


def test_a_browser_may_keep_the_scripts_but_no_page(ann):
    page = ann.look()
    address = re.search(r'src="(/static/\w+\.js\?v=\d+)"', page.text)[1]
    script = ann.client.get(address, buffered=True)
    assert page.cache_control.no_store
    assert script.cache_control.max_age > 0


def test_an_answer_that_is_not_on_offer_is_refused(site, ann):
    for choice in ("", "2", "-2", "1 0", "0 2", "yes", "9" * 30):
        assert ann.post("answer", choice=choice).status_code == 400, choice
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
    assert list(map(html.unescape, buttons)) == ["Sign out", *offered, "Undo"]
    ann.post("answer", choice="1")
    assert site.campaign.votes()["label"].tolist() == [stored]
    lead = Visitor(site, LEAD)
    for where in ("overview", "records", "records/0", "people", "report", "download/results.csv"):
        assert lead.look(where).status_code == 200


def test_an_audit_is_drawn_once_and_an_answer_can_be_taken_back(site, ann):
    ann.post("answer", choice="1")
    lead = Visitor(site, LEAD)
    lead.look("audits")
    for _ in range(2):
        lead.post("audit/draw", excluded="0", included="1")
    lead.look("audit")
    item = lead.fields["item"]
    for label, n_audited in (("yes", 1), ("maybe", 0)):
        lead.look(f"audit?last={item}")
        lead.post("audit", item=item, label=label)
        status = site.campaign.status()
        assert (status.n_audits, status.n_audited) == (1, n_audited)


def test_a_lower_budget_takes_back_what_was_reserved_and_an_undo_rewrites_no_log(site, ann):
    for _ in range(2):
        ann.give("1")
    site.campaign.configure(budget=2)
    assert "The screening is finished" in ann.look().text
    site.campaign.configure(keywords=["falls"])
    ann.undo()
    assert site.campaign.status().log["n_answers"].tolist() == [0, 2, 2]
    site.campaign.finish()  # so the budget that had been spent was not what ended it
    assert "ended early by the lead, with 1 answer" in site.campaign.prisma().methods


def test_the_page_recovers_after_its_background_process_dies(site, caplog):
    def kill():
        os.kill(background.call(os.getpid), signal.SIGTERM)

    with closing(BackgroundProcess()) as background:
        site.queues = Queues(site.campaign.path, background, patience=600)
        site.app = create_app(site.campaign.path, site.queues, background)
        bo, lead = Visitor(site, "bo"), Visitor(site, LEAD)

        kill()
        assert "Choosing your next record" in bo.client.get(bo.base + "record").text
        with site.queues.running():
            give_up = time.monotonic() + 120
            while "Include" not in bo.client.get(bo.base + "record").text:
                assert time.monotonic() < give_up
                time.sleep(0.1)
        assert "Cannot choose records: The models were stopped" in caplog.text
        assert site.queues.problem == ""

        kill()
        refusal = lead.look("settings")
        assert (refusal.status_code, "Try again" in refusal.text) == (503, True)
        assert lead.look("settings").status_code == 200
