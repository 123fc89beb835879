"""The screener's page in Chromium: on a slow line, in two tabs, on a phone and behind a proxy."""

import time

import pandas as pd
import pytest
from playwright.sync_api import expect

from skcrowd import Campaign
from skcrowd.campaign import invite
from skcrowd.workers import Worker

PATIENCE = 120  # seconds, since a busy machine is no fault
TITLES = [f"Walking trial {i}" for i in range(30)]
ITEMS = pd.DataFrame(
    {
        "item": range(30),
        "text": [f"{title}\nWe <i>randomised</i> rats. <script>x</script>" for title in TITLES],
        "title": TITLES,
        "year": "2019",
        "journal": "Gait Notes",
        "doi": [f"10.1000/walk#{i}" for i in range(30)],
        "label": "HIDDEN",
    }
)


class Review:
    """A campaign. Ann's requests are open from the start, so that no test awaits a fit."""

    def __init__(self, predicates=("trial", "older"), **options):
        options = options or {"workers": {"ann": Worker(reads=True)}}
        self.campaign = Campaign.create("r.db", ITEMS, predicates, budget=12, **options)
        while len(self.campaign.pending()) < 12:
            assert len(self.campaign.ask(12))
        self.path = invite(self.campaign.path)["ann"]

    def votes(self):
        return {TITLES[vote.item]: vote.label for vote in self.campaign.votes().itertuples()}


def read(page):
    """Wait until nothing is being saved, take a second over the record, and return its title."""
    expect(page.locator("html:not(.is-sending) article h1")).to_be_visible()
    page.wait_for_load_state()
    page.evaluate("window.clock += 1000")
    return page.locator("h1").inner_text()


def give(page, key):
    """Answer a record, and return its title."""
    title = read(page)
    page.keyboard.press(key)
    read(page)
    return title


def hold(page, where):
    """Return a function that waits for the next post to an address, which then has not left."""
    held = []
    page.route(f"**/{where}", lambda route: held.append(route), times=1)

    def wait():
        deadline = time.monotonic() + PATIENCE
        while not held and time.monotonic() < deadline:
            page.wait_for_timeout(10)
        return held[0]

    return wait


def places(page):
    return [button.bounding_box() for button in page.locator("footer button").all()]


def test_on_a_slow_line_every_key_is_used_rightly_or_refused_aloud(serve_here, visit):
    review = Review()
    page = visit(serve_here() + review.path)
    conditions = {
        "offline": False,
        "latency": 150,
        "downloadThroughput": -1,
        "uploadThroughput": -1,
    }
    devtools = page.context.new_cdp_session(page)
    devtools.send("Network.enable")
    devtools.send("Network.emulateNetworkConditions", conditions)
    hint, notice = page.locator("#hint"), page.locator(".notice")
    read(page)
    at_first = places(page)
    a, b = give(page, "i"), read(page)

    # Undo is pressed while the answer is on its way.
    posted = hold(page, "answer")
    page.keyboard.press("e")
    route = posted()
    page.keyboard.press("i")
    expect(hint).to_contain_text("still saving")
    page.keyboard.press("u")
    route.continue_()
    expect(notice).to_have_text(f"Your answer “Exclude” on “{b}” is taken back.")
    page.keyboard.press("i")
    expect(hint).to_contain_text("only just appeared")
    assert (read(page), review.votes(), places(page)) == (b, {a: 1}, at_first)
    page.keyboard.press("y")
    expect(hint).to_contain_text("Y is no key")

    # Two quick undos go back two records, and Back brings no notice up again.
    give(page, "e")
    page.keyboard.type("uu")
    expect(notice).to_contain_text(f"“{a}”")
    assert (read(page), review.votes()) == (a, {})
    give(page, "i")
    page.go_back()
    assert read(page) == b
    expect(notice).to_have_count(0)
    devtools.detach()


def test_two_tabs_and_other_keyboards(serve_here, visit):
    review = Review(workers={"ann": Worker(reads=True)}, keywords=["random*", "-rats"])
    address = serve_here() + review.path
    page = visit(address)
    x = read(page)
    expect(page.locator("article")).to_contain_text("We randomised rats. <script>x</script>")
    expect(page.locator(".source")).to_contain_text("2019 Gait Notes")
    expect(page.locator("mark.for")).to_have_text("randomised")
    expect(page.locator("mark.against")).to_have_css("text-decoration-style", "wavy")
    link = page.get_by_role("link")
    assert link.get_attribute("href") == f"https://doi.org/10.1000/walk%23{TITLES.index(x)}"
    assert (link.get_attribute("target"), link.get_attribute("rel")) == ("_blank", "noreferrer")
    assert "HIDDEN" not in page.content()

    tab = visit(address, page.context)
    assert read(tab) == x
    given = {give(page, "i"): 1 for _ in range(3)}
    give(tab, "e")
    expect(tab.get_by_role("alert")).to_contain_text("That page was out of date")
    assert (read(tab), review.votes()) == (read(page), given)

    devtools = page.context.new_cdp_session(page)
    layouts = [
        ("ш", "KeyI", 1),  # Russian
        ("c", "KeyI", None),  # Dvorak
        (".", "KeyE", None),
        ("e", "KeyD", 0),
        (",", "KeyM", None),  # AZERTY
        ("é", "Digit2", 0),
    ]
    for key, code, label in layouts:
        title = read(page)
        devtools.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code})
        read(page)
        assert review.votes().get(title) == label, key


def test_an_answer_outlasts_a_lost_network_and_a_lost_reply(serve_here, visit):
    review = Review()
    page = visit(serve_here() + review.path)
    problem = page.locator("#connection")
    a = read(page)
    page.context.set_offline(True)
    page.keyboard.press("i")
    expect(problem).to_contain_text("Not saved yet")
    page.context.set_offline(False)
    assert read(page) != a
    b = give(page, "e")
    assert review.votes() == {a: 1, b: 0}

    posted = hold(page, "undo")
    page.keyboard.press("u")
    route = posted()
    route.fetch()  # the server has acted, and its reply is lost
    route.abort()
    assert (read(page), review.votes()) == (b, {a: 1})
    expect(problem).to_be_empty()

    # An undo that waits for a refused answer takes back no other.
    review.campaign.cancel()
    review.campaign.configure(budget=1)
    posted = hold(page, "answer")
    page.keyboard.type("iu")
    posted().continue_()
    expect(page.get_by_role("alert")).to_contain_text("budget has no room")
    expect(page.get_by_role("heading")).to_have_text("The screening is finished")
    assert review.votes() == {a: 1}


def test_a_thousand_classes_by_keyboard_on_a_phone_and_without_a_script(serve_here, visit):
    classes = [*(f"kind {i}" for i in range(997)), "Éclair", "plum tart", "plum"]
    review = Review(["kind"], classes=classes, screeners=["ann"])
    link = serve_here() + review.path
    page, given = visit(link), {}
    typing = [("12", [], "kind 12"), ("ecl", [], "Éclair"), ("plum", ["ArrowDown"], "plum tart")]
    for typed, keys, name in [*typing, ("plum", [], "plum")]:
        given[read(page)] = name
        page.keyboard.type(typed)
        for key in [*keys, "Enter"]:
            page.keyboard.press(key)
    give(page, "Enter")
    expect(page.locator("#hint")).to_contain_text("Type a part")
    assert review.votes() == given
    give(page, "Control+z")
    assert read(page) == given.popitem()[0]
    assert review.votes() == given

    phone = visit(link, phone=True)
    given[read(phone)] = "plum"
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
    expect(phone.locator("#search")).not_to_be_focused()
    with phone.expect_navigation():
        phone.locator("button:text-is('plum')").tap()  # the last of the list
    given[read(phone)] = "kind 996"
    phone.locator("#search").fill("996")
    expect(phone.locator("#classes button")).to_be_in_viewport(ratio=1)
    expect(phone.locator("button[form=undo]")).to_be_in_viewport(ratio=1)
    with phone.expect_navigation():
        phone.locator("#classes button").tap()
    assert review.votes() == given

    plain = visit(link, java_script_enabled=False)
    plain.get_by_label("Or paste it here").fill(link)
    plain.get_by_role("button", name="Enter").click()
    title = plain.locator("article h1").inner_text()
    plain.locator("button:text-is('Éclair')").click()
    expect(plain.locator("h1")).not_to_have_text(title)
    assert review.votes() == given | {title: "Éclair"}
    plain.locator("button[form=undo]").click()
    expect(plain.locator(".notice")).to_contain_text(f"“Éclair” on “{title}”")
    assert review.votes() == given


def test_behind_https_she_outlasts_restarts_of_browser_and_server(
    chromium, serve_here, visit, proxy, tmp_path
):
    review = Review()
    link = proxy(serve_here()) + review.path
    context = chromium(tmp_path / "profile", ignore_https_errors=True)
    page = visit(link, context)
    a, b = give(page, "i"), read(page)
    address = page.url
    assert [(each["secure"], each["httpOnly"]) for each in context.cookies()] == [(True, True)]
    context.close()

    # She clicks the address, which has no secret, on a page of another site.
    context = chromium(tmp_path / "profile", ignore_https_errors=True)
    page = visit(f"data:text/html,<a href='{address}'>The review</a>", context)
    page.get_by_role("link").click()
    assert read(page) == b

    serve_here.stop()
    page.keyboard.press("e")
    expect(page.locator("#connection")).to_contain_text("Not saved yet")
    serve_here()
    assert read(page) != b
    assert review.votes() == {a: 1, b: 0}
    assert link.partition("#")[2] not in (tmp_path / "nginx/access.log").read_text()
    context.close()


def test_a_save_that_hangs_is_sent_again_and_its_late_copy_changes_nothing(serve_here, visit):
    review = Review()
    page = visit(serve_here() + review.path)
    title, held = read(page), []
    page.route("**/answer", lambda route: held.append(route))  # as a proxy that never answers
    page.keyboard.press("i")
    expect(page.locator("#connection")).to_contain_text("Not saved yet")
    late = held[0].request
    page.unroute_all(behavior="ignoreErrors")
    assert (read(page) != title, review.votes()) == (True, {title: 1})
    give(page, "u")
    give(page, "e")
    assert page.request.fetch(late).status == 409
    assert review.votes() == {title: 0}


@pytest.mark.parametrize("is_the_last", [False, True])
def test_a_class_that_is_typed_during_an_undo_is_kept_whole(serve_here, visit, is_the_last):
    classes = [*(f"kind {i}" for i in range(28)), "cart", "art"]
    review = Review(["kind"], classes=classes, screeners=["ann"])
    if is_the_last:  # then the page that she undoes from has no field
        review.campaign.cancel(review.campaign.pending()[1:])
        review.campaign.configure(budget=1)
    page = visit(serve_here() + review.path)
    title = read(page)
    page.keyboard.type("kind 3\n")
    expect(page.locator("header")).to_contain_text("Answered: 1")
    posted = hold(page, "undo")
    page.keyboard.press("Control+z")
    route = posted()
    page.keyboard.type("c")
    route.continue_()
    assert read(page) == title
    give(page, "a")
    page.keyboard.type("rt\n")
    expect(page.locator("header")).to_contain_text("Answered: 1")
    assert review.votes() == {title: "cart"}


def test_what_she_is_told_follows_the_file(serve_here, visit):
    options = {"screeners": ["ann", "bo"], "min_readers": 2, "require_human": True}
    campaign = Campaign.create("r.db", ITEMS[:2], **options)
    page = visit(serve_here() + invite(campaign.path)["ann"])
    for _ in range(2):
        read(page)
        page.keyboard.press("e")
    heading = page.get_by_role("heading", level=1)
    expect(heading).to_have_text("Your part is done")
    assert campaign.status().advice.endswith("to be read, by bo. Not begun yet: bo.")
    campaign.tell(pd.DataFrame({"item": [0, 1], "worker": "bo", "label": 0}))
    expect(heading).to_have_text("The screening is finished")
    campaign.add(ITEMS[2:3])
    page.reload()
    assert heading.inner_text() in ("Choosing your next record…", TITLES[2])


def test_a_cut_off_link_and_signing_out_do_not_lock_her_out(serve_here, visit):
    review = Review()
    link = serve_here() + review.path
    page = visit(link[:-5])
    expect(page.get_by_role("alert")).to_contain_text("incomplete")
    page.goto(link)
    read(page)
    tab = visit(link, page.context)
    with tab.expect_navigation():
        tab.get_by_role("button", name="Sign out").click()
    page.keyboard.press("i")
    expect(page.get_by_role("alert")).to_contain_text("signed out, perhaps in another tab. Open")
    page.goto(link)
    assert (read(page) in TITLES, review.votes()) == (True, {})


def test_the_record_has_room_on_any_screen(serve_here, visit):
    review = Review(["kind"], classes=[f"kind {i}" for i in range(12)], screeners=["ann"])
    link = serve_here() + review.path
    wide = visit(link)  # 1280 by 720
    sideways = visit(link, viewport={"width": 640, "height": 300}, has_touch=True, is_mobile=True)
    for page in (wide, sideways):
        read(page)
    assert wide.locator("#classes").bounding_box()["height"] < 110
    assert sideways.locator("main").bounding_box()["height"] > 220
    expect(sideways.get_by_role("button", name="kind 0")).to_be_in_viewport(ratio=1)
