"""A whole review in a real browser: Chromium, if it is on the PATH."""

import re
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from skcrowd import Campaign
from skcrowd.campaign import Settings, first_link, top_up
from skcrowd.cli import main
from skcrowd.io import read_items

MARKUP = "<img src=x onerror=\"document.title='run'\"> {{ 7 * 7 }}"
KINDS = ["Trial in elders", "Trial in pupils", "Letter on elders"]
SEND_A_COPY = """async () => {
  const form = document.querySelector("form[enctype^=multipart]");
  await fetch(form.action, { method: "POST", body: new FormData(form) });
}"""


def write_search(path, numbers):
    lines = "TY  - JOUR\nTI  - {} {}\nAB  - {}\nAU  - Ames, A.\nDO  - 10.1/{}\nER  - \n\n"
    path.write_text("".join(lines.format(KINDS[n % 3], n, MARKUP, n) for n in numbers))


def read(page):
    """Wait for a record and return its title, or None at the end."""
    heading = page.get_by_role(
        "heading", name=re.compile("^(Trial|Letter|The screening is finished|Please wait)")
    )
    title = heading.inner_text()
    page.wait_for_load_state()
    page.evaluate("window.clock += 1000")  # a quicker answer is taken for a slip
    return None if title.startswith(("The", "Please")) else title


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def tap(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).tap()


def click(page, name):
    """Answer a record. Taps in such quick succession would be one double tap."""
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def go(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).tap()
    assert fits(page)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_two_screeners_and_a_lead_from_import_to_downloads(serve, visit, tmp_path, capsys):
    write_search(tmp_path / "a.ris", range(12))
    write_search(tmp_path / "b.ris", range(9, 18))
    team = "--reader ann --reader bo --predicate trial --predicate elders --criteria Be_strict"
    assert main(f"start r.db a.ris b.ris --budget 14 --known 10.1/0 {team}".split()) == 0
    campaign = Campaign("r.db")
    top_up(campaign.path, {"ann": 7, "bo": 4})  # so that only the second server has to fit a model
    server, url = serve()
    leads_link = server.stdout.readline().split()[-1]
    capsys.readouterr()
    main(["invite", "r.db", "--url", url])
    links = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())

    # Ann uses only the keyboard. The record is text, and an answer can be undone.
    ann = visit(links["ann"])
    first = read(ann)
    assert "#" not in ann.url
    expect(ann.get_by_text(MARKUP)).to_be_visible()
    expect(ann.get_by_text("Be_strict")).to_be_visible()
    press(ann, "m")
    assert read(ann) != first
    press(ann, "u")
    assert read(ann) == first
    assert campaign.votes().dropna(subset="worker").empty

    # A double click, a second tab and the back button make one vote.
    tab = visit(links["ann"], ann.context)
    assert read(tab) == first
    with ann.expect_navigation():
        ann.get_by_role("button", name="Include").dblclick(delay=30)
    press(tab, "i")
    tab.close()
    ann.go_back()
    read(ann)
    assert campaign.votes()[["worker", "label"]].dropna().to_numpy().tolist() == [["ann", 1]]
    given = {("ann", first): 1}

    # Bo has a phone. Their open pages outlive the server.
    bo = visit(links["bo"], phone=True)
    titles = {"ann": read(ann), "bo": read(bo)}
    assert fits(bo)
    server.kill()
    server.wait()
    serve(url.rpartition(":")[2])
    while any(titles.values()):
        for name, title in titles.items():
            if title:
                assert (name, title) not in given
                kind = KINDS.index(title.rpartition(" ")[0])
                given[name, title] = int(kind == 0)
                if name == "ann":
                    press(ann, ["i", "2", "1"][kind])
                else:
                    click(bo, ["Include", "Fails: elders", "Fails: trial"][kind])
                titles[name] = read(ann if name == "ann" else bo)
    title_of = campaign.items().set_index("item")["title"]
    votes = campaign.votes().dropna(subset="worker")
    assert {(v.worker, title_of[v.item]): v.label for v in votes.itertuples()} == given
    assert len(votes) == len(given) == campaign.status().spent > 8

    # Answers from a sheet make a conflict, which the lead settles. Then she audits.
    campaign.cancel()
    campaign.tell(pd.DataFrame({"item": "4", "worker": ["ann", "bo"], "label": [1, 0]}))
    lead = visit(leads_link, phone=True)
    go(lead, "Conflicts")
    conflict = lead.get_by_role("group", name="Record 4", exact=True)
    expect(conflict).to_contain_text("ann: include")
    expect(conflict).to_contain_text("bo: exclude")
    expect(lead.get_by_text("Be_strict")).to_be_visible()
    conflict.get_by_label("Include").check()
    tap(lead, "Store these answers")
    expect(conflict).to_have_count(0)
    go(lead, "Audits")
    for name in ("excluded", "included"):
        lead.get_by_label(name).fill("2")
    tap(lead, "Draw the sample")
    for _ in range(4):
        click(lead, "Include" if read(lead).startswith(KINDS[0]) else "Exclude")
    go(lead, "See what the audit shows")
    expect(lead.get_by_text("Items sampled: 4.")).to_be_visible()

    lead.goto(links["The lead"])
    with lead.expect_download() as download:
        lead.get_by_role("link", name="backup.db").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    for link in lead.locator("a[href*='/download/']").all()[:-1]:
        response = lead.request.get(url + link.get_attribute("href"))
        assert response.headers["content-disposition"].endswith(link.inner_text())
        (tmp_path / link.inner_text()).write_bytes(response.body())
    included = read_items(tmp_path / "included.ris")
    assert {"Trial in elders 0", "Trial in elders 3"} <= set(included["title"])
    assert set(included["authors"]) == {"Ames, A."}
    assert read_items(tmp_path / "included.xlsx")["item"].equals(included["item"])
    counts = pd.read_csv(tmp_path / "prisma.csv")["records"].tolist()
    assert counts[:5] == [21, 12, 9, 0, 3]
    table = pd.read_csv(tmp_path / "prisma.csv").drop_duplicates("box").set_index("box")
    assert table.at["Reports sought for retrieval", "records"] == len(included)
    assert Campaign(tmp_path / "backup.db").votes().equals(campaign.votes())
    assert "A team of 2 screeners" in (tmp_path / "methods.txt").read_text()

    assert main(["invite", "r.db", "bo", "--revoke"]) == 0
    bo.goto(links["bo"])
    expect(bo.get_by_role("alert")).to_contain_text("no longer valid")
    log = (tmp_path / "log").read_text()
    assert "Traceback" not in log
    assert not any(link.partition("#")[2] in log for link in [leads_link, *links.values()])


def test_the_lead_needs_no_terminal_once_the_page_is_served(serve_here, visit, tmp_path, caplog):
    write_search(tmp_path / "a.ris", range(3))
    write_search(tmp_path / "b.ris", range(1, 4))
    assert main(["start", "r.db", "a.ris", "--budget", "24"]) == 0
    lead = visit(serve_here() + first_link(tmp_path / "r.db"), phone=True)
    go(lead, "Searches")
    lead.get_by_label("The export").set_input_files(tmp_path / "b.ris")
    lead.get_by_label("Its name").fill("Scopus")
    tap(lead, "Add these records")
    expect(lead.get_by_text("Records added: 3. New: 1. Duplicates: 2.")).to_be_visible()
    go(lead, "Settings")
    lead.get_by_label("Keywords").fill("elder*\n-pupils")
    tap(lead, "Store the settings")
    go(lead, "People")
    lead.get_by_label("Name").fill("Dee")
    tap(lead, "Invite")

    dee = visit(lead.locator(".secret").inner_text())
    while title := read(dee):
        assert dee.locator("article mark").count() == 1
        press(dee, "i" if title.startswith(KINDS[0]) and not title.endswith("3") else "e")
    go(lead, "Overview")
    expect(lead.locator("#advice")).to_contain_text("Finished.")
    go(lead, "Records")
    lead.get_by_label("Words").fill("https://doi.org/10.1/3")
    tap(lead, "Search")
    go(lead, "Trial in elders 3")
    expect(lead.locator("#decision")).to_have_text("Excluded, by Dee")
    lead.get_by_label("Include").check()
    tap(lead, "Store my answer")
    expect(lead.locator("#decision")).to_have_text("Included, by the lead")
    for section in ("Duplicates", "Report"):
        go(lead, section)
    assert "Traceback" not in caplog.text


@pytest.fixture
def open_as_lead(serve_here, visit, tmp_path):
    """Start a review of some files, and open the lead's page on a phone."""

    def start(line, through=str):
        assert main(["start", "r.db", *line.split()]) == 0
        return visit(through(serve_here()) + first_link(tmp_path / "r.db"), phone=True)

    write_search(tmp_path / "a.ris", range(30))
    return start


def twice(page, name):
    """Send a form twice, as a double click does on a slow line."""

    def with_a_copy(route):
        route.fetch()  # which also loads the page that follows, with its notices
        route.continue_()

    page.route("**/*", with_a_copy, times=1)
    tap(page, name)


def say(worker, items):
    labels = [(int(item) - 1) % 3 == 0 for item in items]
    Campaign("r.db").tell(pd.DataFrame({"item": items, "worker": worker, "label": labels}))


def test_she_chooses_a_protocol_follows_it_finishes_and_reopens(open_as_lead, visit):
    lead = open_as_lead("a.ris --reader ann --reader bo --budget 50 --known 1")
    say("ann", range(2, 14))
    go(lead, "Settings")
    old_tab = visit(lead.url, lead.context)
    lead.get_by_label("Two readers on every record").check()
    lead.get_by_label("Budget").fill("")
    tap(lead, "Store the settings")
    expect(lead.get_by_role("alert")).to_contain_text("included records from 10 to 30: 20 come in")
    assert Settings.load(Path("r.db")).min_readers == 1
    tap(lead, "Store the settings")

    old_tab.get_by_label("Keywords").fill("elder*")
    tap(old_tab, "Store the settings")
    expect(old_tab.get_by_role("alert")).to_contain_text("That page was out of date")
    expect(old_tab.get_by_label("The keywords that you sent")).to_have_value("elder*")
    terms = Settings.load(Path("r.db"))
    assert (terms.min_readers, terms.require_human, terms.budget) == (2, True, None)

    Campaign("r.db").ask(4)
    go(lead, "Overview")
    expect(lead.locator("#left")).to_contain_text("About 46 readings are left")
    expect(lead.get_by_role("link", name="13 read or known, of 30")).to_be_visible()
    points = lead.locator("#curve polyline").get_attribute("points").split()
    assert len({point.split(",")[1] for point in points}) == 1 + 4  # a step up for each find
    tap(lead, "Cancel the open requests")
    assert Campaign("r.db").pending().empty
    twice(lead, "Finish the screening now")
    expect(lead.locator("#advice")).to_contain_text("The lead has ended the screening")
    tap(lead, "Reopen the screening")
    expect(lead.locator("#advice")).to_contain_text("Go on screening")
    expect(lead.locator("#log tr").nth(1)).to_contain_text("After 12 answers, the lead finished")


def test_behind_https_she_uploads_renames_and_removes_searches(open_as_lead, proxy, tmp_path):
    lead = open_as_lead("a.ris --budget 9 --known 4", through=proxy)
    write_search(tmp_path / "a.ris", range(25, 40))
    with (tmp_path / "a.ris").open("a") as file:  # beyond any limit on a plain form
        file.write(f"TY  - JOUR\nTI  - Long\nN1  - {'note ' * 300_000}\nER  - \n")
    go(lead, "Searches")
    lead.get_by_label("The export").set_input_files(tmp_path / "a.ris")
    lead.evaluate(SEND_A_COPY)
    tap(lead, "Add these records")
    expect(lead.get_by_text("Records added: 16. New: 11. Duplicates: 5.")).to_be_visible()
    later = lead.get_by_role("row", name="a.ris (2)")
    later.get_by_label("Name").fill("Update")
    with lead.expect_navigation():
        later.get_by_role("button", name="Store").tap()

    with lead.expect_navigation():
        lead.get_by_role("button", name="Remove").first.tap()
    leaving = "no other search has found: 24. Answers on them: 0. Known papers among them: 0."
    expect(lead.get_by_role("alert")).to_contain_text(leaving)
    assert Campaign("r.db").prisma().sources == {"a.ris": 30, "Update": 16}
    tap(lead, "Remove it")
    flow = Campaign("r.db").prisma()
    assert (flow.sources, flow.other_sought) == ({"Update": 16}, 1)

    (tmp_path / "b.csv").write_text("a,b\n1,2\n")
    lead.get_by_label("The export").set_input_files(tmp_path / "b.csv")
    tap(lead, "Add these records")
    expect(lead.get_by_role("alert")).to_contain_text("Name the text column.")

    go(lead, "People")
    lead.get_by_label("Name").fill("W" * 100)
    twice(lead, "Invite")
    assert lead.locator(".secret").inner_text().startswith("https://")
    assert fits(lead)
    go(lead, "Overview")


def test_she_sees_both_abstracts_merges_and_undoes(open_as_lead, tmp_path):
    title = "On the falls of owls at dusk"
    Path("b.csv").write_text(
        f"id,title,abstract\nfull,{title},We watched owls.\nbare,{title},<p></p>"
    )
    for name in "cd":
        write_search(tmp_path / f"{name}.ris", [0, ord(name)])
    lead = open_as_lead("a.ris b.csv c.ris d.ris --budget 9 --known 10.1/0")
    go(lead, "Duplicates")
    expect(lead.locator(".card")).to_contain_text(re.compile("no abstract.*We watched owls", re.S))
    tap(lead, "They are different")
    go(lead, "Different (1)")
    tap(lead, "Undo")
    go(lead, "Doubtful pairs (1)")
    twice(lead, "Merge")
    expect(lead.get_by_role("status").first).to_contain_text("bare is merged into record full")

    go(lead, "Records")
    go(lead, title)
    history = lead.locator("#history")
    expect(history).to_contain_text("record bare was merged into record full")
    expect(history).to_contain_text(re.compile(r"Automation\s+(in|ex)clude, at a probability"))
    lead.get_by_label("Another record").fill("doi:10.1/7")
    tap(lead, "Merge the two")
    expect(lead.get_by_text("Ames, A.")).to_be_visible()  # of the fuller record

    go(lead, "Records")
    go(lead, "Trial in elders 0")
    tap(lead, "Undo my last answer")
    expect(lead.locator("#decision")).to_contain_text("by automation")
    assert Campaign("r.db").votes().empty
