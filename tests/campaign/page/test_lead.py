"""The lead's pages, through their requests."""

import html
import io
import re
import shutil

import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.campaign import LEAD, Settings, WorkerQueue, assess, first_link, invite, top_up
from skcrowd.campaign._steering import owner
from skcrowd.campaign.page import _lead
from skcrowd.campaign.page._queues import Queues
from skcrowd.campaign.page._server import create_app
from skcrowd.io import read_items
from skcrowd.workers import Worker

EVIL = "<script>alert(1)</script>"
KINDS = ["Trial in elders", "Trial in pupils", "Letter on élders"]


def nbib(numbers):
    lines = "PMID- {0}\nTI  - {1} {2}\nAB  - " + EVIL + "\nAID - 10.1000/X{2} [doi]\n{3}\n"
    cited = {5: "AU  - Skog A\nDP  - 2018 Jan\n"}
    return "".join(lines.format(3000 + n, KINDS[n % 3], n, cited.get(n, "")) for n in numbers)


class Browser:
    def __init__(self, app, link, first="settings"):
        self.client, (self.base, secret) = app.test_client(), link.split("#")
        self.client.post(self.base, data={"secret": secret})
        self.token = re.search(r'name="token" value="(\w+)"', self.get(first).text)[1]

    def get(self, where, **query):
        response = self.client.get(self.base + where, query_string=query, follow_redirects=True)
        assert EVIL not in response.text or where.startswith("download")
        return response

    def now(self):
        """Return the position that a fresh page carries."""
        return re.search(r'name="seen" value="([\d.]+)"', self.get("settings").text)[1]

    def post(self, where, **form):
        form = {"token": self.token, "seen": form.get("seen") or self.now()} | form
        response = self.client.post(self.base + where, data=form, follow_redirects=True)
        assert EVIL not in response.text
        return html.unescape(response.text)

    def offers(self, where, text):
        """Return the fields that choose an answer on every record of a page."""
        found = rf'name="(verdict-\d+)" value="([\d ]+)"> {text}<'
        return dict(re.findall(found, self.get(where).text))

    def found(self, **query):
        return re.findall(r'records/\d+" dir="auto">(.*?)<', self.get("records", **query).text)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("started")
    (tmp_path / "a.nbib").write_text(nbib(range(12)), "utf-8")
    team = {name: Worker(reads=True) for name in ("ann", "bo")}
    items, path = read_items(tmp_path / "a.nbib"), tmp_path / "r.db"
    return Campaign.create(path, items, ["trial", "older"], budget=60, workers=team)


@pytest.fixture
def campaign(started, tmp_path):
    return Campaign(shutil.copy(started.path, tmp_path))


@pytest.fixture
def app(campaign, here):
    return create_app(campaign.path, Queues(campaign.path, here, patience=600), here)


@pytest.fixture
def lead(campaign, app):
    return Browser(app, invite(campaign.path, [LEAD])[LEAD])


def say(campaign, worker, labels):
    items = [str(3000 + n) for n in range(len(labels))]
    campaign.tell(pd.DataFrame({"item": items, "worker": worker, "label": labels}))


def reasons(campaign):
    return campaign.results()["reason"].tolist()


def test_only_the_lead_gets_to_any_of_her_pages(campaign, app):
    ann = Browser(app, invite(campaign.path)["ann"], "record")
    rules = [rule for rule in app.url_map.iter_rules() if rule.endpoint.startswith("lead.")]
    for rule in rules:
        address = re.sub("<.*>", "1", rule.rule.replace("/<link>/", ann.base))
        method = "POST" if "POST" in rule.methods else "GET"
        assert ann.client.open(address, method=method, data={"token": ann.token}).status_code == 403
    assert len(rules) > 20


def test_records_are_found_by_words_and_ids(lead):
    expected = {
        "3005": [5],
        "PMID: 3005": [5],
        "https://doi.org/10.1000/x1": [1],
        "ELDERS letter": [2, 5, 8, 11],
        "Record 3005": [5],
        "Skog et al. (2018)": [5],
        "10.1000/none": [],
        "'; % _": [],
    }
    for query, numbers in expected.items():
        assert sorted(int(title.split()[-1]) for title in lead.found(q=query)) == numbers, query


def test_a_decision_is_overturned_reviewed_and_restored(campaign, lead):
    say(campaign, "ann", [0, 0, 0, 1] + [0, 0, 1] * 2 + [0, 0])
    before = reasons(campaign)
    for text in ("Include", "Exclude. Fails: older"):
        page = lead.post("decide", record=0, **lead.offers("records/0", text))
    assert reasons(campaign) == ["fails older, by the adjudicator", *before[1:]]
    assert re.search(r"ann.*exclude.*The lead.*include</span> replaced.*Fails: older", page, re.S)
    assert lead.found(list="Decided by you") == ["Trial in elders 0"]
    for expected in ("included, by the adjudicator", before[0]):
        seen = lead.now()
        for _ in range(2):  # a form that is sent twice
            assert "is taken back" in lead.post("undecide", record=0, seen=seen)
        assert reasons(campaign)[0] == expected


def test_a_stale_tab_does_not_undo_a_later_answer(campaign, lead):
    seen = lead.now()
    lead.post("decide", **{"verdict-0": "0 1"})
    assert "out of date" in lead.post("undecide", record=0, seen=seen)
    assert campaign.votes()["gold"].tolist() == [1]


def test_open_requests_are_taken_back_from_one_person(campaign, lead):
    top_up(campaign.path, {"ann": 2, "bo": 3})
    assert "taken back from bo: 3." in lead.post("people", action="take back", name="bo")
    assert campaign.pending()["worker"].tolist() == ["ann", "ann"]


def test_her_answer_is_not_shown_as_set_aside_with_the_votes_of_its_sheet(campaign, lead):
    say(campaign, "ann", [0])
    settled = pd.DataFrame({"item": ["3000"], "worker": "ann", "label": 1})
    campaign.tell(settled, gold=True, again=True)
    campaign.retract("ann")
    assert reasons(campaign)[0] == "included, by the adjudicator"
    assert re.findall(r'"gone">(\w+)</span> set aside', lead.get("records/0").text) == ["exclude"]


def test_conflicts_get_her_reason_and_a_stale_tab_does_not_win(campaign, lead):
    say(campaign, "ann", [1] * 12)
    say(campaign, "bo", [0, 0] + [1] * 10)
    assert "Conflicts to settle. Screening is over" in lead.get("overview").text
    assert top_up(campaign.path, {"ann": 4}) == {"ann": "conflicts"}
    stale, fresh = (lead.offers("conflicts", text) for text in ("Include", "Exclude. Fails: older"))
    seen, one = lead.now(), {"verdict-0": fresh["verdict-0"]}
    for _ in range(2):  # a form that is sent twice
        assert "Not stored" not in lead.post("decide", seen=seen, **one)
    refusal = lead.post("decide", seen=seen, **stale)
    assert "Not stored: your answer on “Trial in elders 0”" in refusal
    assert reasons(campaign)[:2] == [
        "fails older, by the adjudicator",
        "included, by the adjudicator",
    ]
    assert "Finished." in lead.get("overview").text
    assert top_up(campaign.path, {"ann": 4}) == {"ann": "finished"}
    assert "Fails: older,1" in lead.get("download/prisma.csv").text


def test_an_answer_that_is_not_on_offer_is_refused(campaign, lead):
    for value in ("0 2", "0 1 0", "0 0 2", "99 1", "yes"):
        assert "no answer to this record" in lead.post("decide", **{"verdict-0": value}), value
    assert campaign.votes().empty


def test_searches_and_merges(campaign, lead):
    def upload(text, name="b.txt"):
        file = io.BytesIO(text.encode()), name
        return lead.post("searches/add", file=file, source=EVIL, kind="register")

    assert "New: 2. Duplicates: 2." in upload(nbib(range(10, 14)), "../../b.txt")
    assert "already has all" in upload(nbib(range(10, 14)))
    assert re.search(r'role="alert">c\.ris has no records', upload("nothing", "c.ris"))
    assert campaign.prisma().registers == {EVIL: 4}
    assert "Merged (2)" in lead.get("duplicates").text
    assert "Merged (3)" in lead.post("merge", item="3000", other="3003")
    assert "Record 3000, in a.nbib" in lead.get("records/0").text
    assert WorkerQueue(campaign.path, "ann").turn().progress.n_records == 13
    assert "Merged (2)" in lead.post("unmerge", item="3000")
    for action, n_items in (("remove", 12), ("restore", 14)):
        lead.post("searches/change", source=EVIL, action=action, confirmed="yes")
        assert (
            len(lead.found())
            == WorkerQueue(campaign.path, "ann").turn().progress.n_records
            == n_items
        )


def test_people_are_invited_replaced_and_removed(campaign, app, lead):
    def new_link(name, action):
        page = lead.post("people", action=action, name=name)
        return re.search(r'class="secret">http://localhost(.*?)<', page)[1]

    top_up(campaign.path, {"bo": 12})
    assert "Holds" in lead.get("people").text
    lead.post("people", action="remove", name="bo")
    assert campaign.pending().empty
    old, new = new_link(EVIL, "invite"), new_link(EVIL, "link")
    assert "invited before" in lead.post("people", action="invite", name=EVIL.upper())
    assert [owner(campaign.path, link[1:9], link[11:]) for link in (old, new)] == [None, EVIL]
    assert new[11:] not in lead.get("people").text
    while len(batch := campaign.ask()):
        campaign.tell(batch.assign(label=batch["text"].str.startswith(KINDS[0])))
    assert set(campaign.votes()["worker"]) == {"ann", EVIL}
    assert "Finished." in lead.get("overview").text
    for action, is_counted in (("set aside", False), ("count", True)):
        lead.post("people", action=action, name="ann")
        assert bool(lead.found(worker="ann")) == is_counted


def test_an_audit_is_cancelled_once(campaign, lead):
    say(campaign, "ann", [1, 0, 0] * 4)
    for _ in range(2):
        lead.post("audit/draw", excluded=2, included=1)
    seen = lead.now()
    for _ in range(2):
        assert "Audit 2: cancelled" in lead.post("audit/cancel", seen=seen)
    lead.post("settings", budget=70)
    assert "out of date" in lead.post("audit/cancel", seen=seen)
    assert "cancelled" not in campaign.status().audit_texts[0]


def test_downloads_have_titles_and_ids_and_unread_inclusions_are_pointed_out(campaign, lead):
    say(campaign, "ann", [1])
    n_included = int(campaign.results()["included"].sum())
    assert f"{n_included - 1} of the {n_included} included records" in lead.get("overview").text
    campaign.ask_audit((12 - n_included, n_included))
    for name in ("results.csv", "votes.csv", "audits.csv"):
        table = pd.read_csv(io.BytesIO(lead.get(f"download/{name}").data))
        cited = table.set_index("item").loc[3000, ["title", "doi", "pmid"]].tolist()
        assert cited == ["Trial in elders 0", "10.1000/X0", 3000]


def test_the_settings_are_stored_as_the_form_shows_them(campaign, lead):
    form = {
        "budget": 70,
        "criteria": EVIL,
        "keywords": "Elder*, -pupils\r\nelder*",
        "confidence": "",
        "protocol": "one-reader",
    }
    lead.post("settings", **form, target_recall="95", require_human="on")
    terms = Settings.load(campaign.path)
    assert (terms.target_recall, terms.require_human, len(terms.keywords)) == (0.95, True, 2)
    lead.post("settings", **form, target_recall="")
    terms = Settings.load(campaign.path)
    assert (terms.target_recall, terms.require_human, terms.criteria) == (None, False, EVIL)


def test_a_confidence_without_a_target_is_refused_in_the_words_of_the_form(campaign, lead):
    page = lead.post("settings", budget=70, protocol="one-reader", confidence="90")
    assert "needs a recall target" in page
    page = lead.post("settings", budget=70, protocol="one-reader", target_recall=95, confidence=100)
    assert "Expected a confidence from 1 to below 100 percent; got 100." in page
    page = lead.post("settings", budget=70, protocol="two-readers-until-stop", require_human="on")
    assert "Clear the box" in page
    page = lead.post("settings", budget="", protocol="one-reader")
    assert re.search('"alert">Give a budget, or a protocol[^-]*?confidence.<', page)
    assert Settings.load(campaign.path).confidence is None


def test_a_merge_takes_an_id_for_an_id_and_not_for_words(campaign, lead):
    assert "“pupils 4” fits 0 records" in lead.post("merge", item="pupils 4", other="3003")
    assert "“pupils” fits 4 records" in lead.post("merge", typed="pupils", other="3003")
    assert campaign.duplicates().empty


def test_a_page_fits_once_although_the_file_changes_meanwhile(lead, monkeypatch):
    fits = []
    monkeypatch.setattr(_lead, "stamp", lambda path: object())
    monkeypatch.setattr(_lead, "assess", lambda campaign: fits.append(1) or assess(campaign))
    assert (lead.get("overview").status_code, len(fits)) == (200, 1)


def test_only_an_upload_may_be_large(lead):
    assert "A form may have up to" in lead.post("settings", budget=9, criteria="x" * 2**20)


def test_the_link_that_the_server_prints_is_the_leads_until_hers_is_replaced(campaign):
    link = first_link(campaign.path)
    assert (first_link(campaign.path), LEAD in invite(campaign.path)) == (None, True)
    assert owner(campaign.path, link[1:9], link[11:]) == LEAD
    invite(campaign.path, [LEAD])
    assert owner(campaign.path, link[1:9], link[11:]) is None


def test_a_doubtful_pair_is_pointed_out_until_she_has_looked_at_it(campaign, lead):
    file = io.BytesIO(b"id,title\na,On the falls of owls at dusk\nb,On the falls of owls at dusk\n")
    lead.post("searches/add", file=(file, "b.csv"), source="", kind="database")
    assert "may be one work: 1." in lead.get("overview").text
    assert "Doubtful pairs (0)" in lead.post("keep-apart", item="a", other="b")
    assert "may be one work" not in lead.get("overview").text
    assert campaign.duplicates().empty
