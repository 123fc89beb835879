"""What a review says of its own course is what happened, whatever its settings are today."""

import re

import numpy as np
import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.campaign import revoke
from skcrowd.cli import main

ITEMS = pd.DataFrame(
    {"item": range(200), "text": [f"a {'trial' if i % 8 == 0 else 'letter'}" for i in range(200)]}
)
TRUTH = np.arange(200) % 8 == 0
RULE = {"target_recall": 0.8, "confidence": 0.8}


@pytest.fixture
def start(tmp_path):
    def create(budget=500, screeners=("ann",), **options):
        path = tmp_path / "r.db"
        return Campaign.create(path, ITEMS, budget=budget, screeners=screeners, **options)

    return create


def screen(campaign, n=40, most=np.inf):
    """Answer rightly until nothing is asked, or `most` answers are given."""
    while most and len(batch := campaign.ask(min(n, most))):
        campaign.tell(batch.assign(label=TRUTH[batch["item"]]))
        most -= len(batch)
    return campaign


def stopped(path):
    screen(Campaign.create(path, ITEMS, budget=500, screeners=["ann"], **RULE), 20)


def read_all(campaign, worker="ann"):
    campaign.tell(pd.DataFrame({"item": range(200), "worker": worker, "label": TRUTH}))
    return campaign


def events(campaign):
    return campaign.status().log[["n_answers", "event"]].to_numpy().tolist()


@pytest.mark.parametrize("screeners", [[], ["ann", "bo"]])
@pytest.mark.parametrize("is_set_afterwards", [False, True])
def test_a_review_that_read_everything_did_not_stop_by_a_rule(start, screeners, is_set_afterwards):
    goal = {} if is_set_afterwards else RULE
    campaign = read_all(start(200, screeners, require_human=True, **goal))
    campaign.configure(**RULE)
    methods = campaign.prisma().methods
    assert "Every record was read." in methods
    assert "stopped" not in methods


def test_a_budget_that_was_lowered_afterwards_was_not_what_was_spent(start):
    campaign = screen(start(require_human=True), 120, most=120)
    campaign.configure(budget=50)
    assert campaign.ask().empty
    methods = campaign.prisma().methods
    assert "none to follow, the budget was changed from 500 answers to 50 answers." in methods
    assert "Screening ended after 120 answers." in methods
    assert "was spent" not in methods


def test_answers_beyond_the_budget_are_counted(start):
    campaign = start(50)
    campaign.tell(pd.DataFrame({"item": range(120), "worker": "ann", "label": TRUTH[:120]}))
    assert "after 120 answers, which was beyond the budget of 50" in campaign.prisma().methods


def test_why_screening_ended_outlasts_later_changes(start):
    campaign = start(40)
    campaign.tell(campaign.ask(40).assign(label=lambda batch: TRUTH[batch["item"]]))
    campaign.configure(target_recall=0.5, confidence=0.5)  # which those answers meet
    revoke(campaign.path, ["ann"])
    methods = campaign.prisma().methods
    assert "Screening stopped when the budget of 40 answers was spent." in methods
    assert "The protocol was one reader, in the model's order, with a second where" in methods
    assert "doubts. After 40 answers, and with none to follow, the protocol became one" in methods
    assert [event[:18] for _, event in events(campaign)] == [
        "the campaign was s",
        "screening ended wi",
        "the protocol becam",
        "ann was removed fr",
    ]


def test_nobody_was_left_to_ask(start):
    campaign = start(require_human=True)
    campaign.ask(50)
    campaign.cancel(retry=False)
    assert "stopped when nobody was left to ask" in screen(campaign, 150).prisma().methods


def test_the_lead_finishes_early_and_reopens(start, capsys):
    campaign = screen(start(**RULE), most=20)
    campaign.ask(10)
    assert main(["finish", str(campaign.path)]) == 0
    campaign.configure(budget=600)
    status = campaign.status()
    assert (status.phase, status.stage, status.pending) == ("finished", "lead", 0)
    assert campaign.ask().empty
    assert "ended early by the lead, with 20 answers in all" in campaign.prisma().methods
    assert main(["reopen", str(campaign.path)]) == 0
    assert "by the lead" not in screen(campaign, 100).prisma().methods
    assert main(["reopen", str(campaign.path)]) == 1
    assert "nothing to reopen" in capsys.readouterr().err


def test_a_rule_is_named_and_an_audit_that_falls_short_takes_back_the_advice_to_stop(copy_of):
    campaign = copy_of(stopped)
    n_answers = len(campaign.votes())
    assert campaign.status().advice.startswith("You can stop: with 80% confidence")
    assert events(campaign)[1:] == [
        [n_answers, "the target of 80% recall was met"],
        [n_answers, "screening ended with the stopping rule met"],
    ]
    sample = campaign.ask_audit((30, 10))
    bound = campaign.tell_audit(sample.assign(label=TRUTH[sample["item"]] | (sample.index < 9)))
    advice, methods = campaign.status().advice, campaign.prisma().methods
    assert f"recall is at least {bound.lower:.3f}"[:-1] in advice
    assert "short of the target of 0.8. Next, screen more" in advice
    assert "You can stop" not in advice
    for part in ("Screening stopped when a test", "Callaghan", "one screener would", "assumes"):
        assert part in methods


def test_a_claim_does_not_cover_records_that_came_later(copy_of):
    campaign = copy_of(stopped)
    campaign.configure(budget=len(campaign.votes()))
    campaign.add(ITEMS.assign(item=ITEMS["item"] + 200))
    assert "that is no longer shown" in campaign.prisma().methods
    assert "You can stop" not in campaign.status().advice


def test_the_lead_is_told_how_a_setting_changes_the_included_records(start, capsys):
    campaign = start(12)
    campaign.tell(pd.DataFrame({"item": range(12), "worker": "ann", "label": TRUTH[:12]}))
    before = campaign.results()["included"].sum()
    with pytest.warns(UserWarning, match=f"from {before} to 190: {190 - before} come in, and 0 go"):
        campaign.configure(require_human=True)
    assert main(["configure", str(campaign.path), "--no-require-human"]) == 0
    assert f"from 190 to {before}: 0 come in" in capsys.readouterr().out


def test_the_unread_have_one_account_where_a_person_is_required(start):
    campaign = screen(start(10, require_human=True))
    methods, advice = campaign.prisma().methods, campaign.status().advice
    assert "lets automation exclude no record, so the 190 records that nobody read" in methods
    assert (methods.count("190"), "included unread" in methods) == (1, False)
    assert "automation alone" not in str(campaign.prisma())
    assert advice.endswith("or report that the protocol was not completed.")


def test_a_target_that_lone_exclusions_keep_open_says_so(start):
    campaign = start(198, ["ann", "bo"], target_recall=0.99, confidence=0.9)
    campaign.tell(pd.DataFrame({"item": range(198), "worker": "ann", "label": TRUTH[:198]}))
    assert "since 173 of the exclusions rest on one screener's" in campaign.status().advice


def test_the_reports_line_of_progress_rises_with_the_votes(start):
    report = screen(start(require_human=True), 50).report()
    points = re.findall(r'<polyline points="(.*?)"', report)[-1].split()
    heights = [205 - float(point.split(",")[1]) for point in points]
    assert heights[0] == pytest.approx(175 * 50 / 200, abs=0.1)
    assert heights[-1] == 175


def test_an_ending_is_not_stretched_over_what_came_later(start):
    campaign = screen(start(200, require_human=True), 200)
    campaign.add(ITEMS.assign(item=ITEMS["item"] + 200))
    assert "all the records that the review had at that time" in campaign.prisma().methods
    assert campaign.status().advice.startswith("Finished. The budget is spent")
    campaign.configure(budget=400)
    campaign.finish()
    assert "Screening was ended early by the lead" in campaign.prisma().methods


def test_finishing_what_has_ended_keeps_the_reason(start):
    campaign = screen(start(40), most=40)
    campaign.finish()
    assert "stopped when the budget of 40 answers was spent" in campaign.prisma().methods


def test_the_leads_answers_do_not_turn_a_spent_budget_into_a_rule_that_was_met(start):
    campaign = screen(start(90, **RULE), 30, most=60)
    last = campaign.ask(30)
    campaign.tell(last.assign(label=1))
    assert not campaign.status().reached
    campaign.tell(last[["item"]].assign(label=0), gold=True)
    methods = campaign.prisma().methods
    assert "budget of 90 answers was spent. On the answers as they stand, a test" in methods


def test_the_advice_says_what_an_audit_no_longer_covers(start):
    campaign = read_all(start(require_human=True))
    sample = campaign.ask_audit((175, 25))
    campaign.tell_audit(sample.assign(label=TRUTH[sample["item"]]))
    campaign.add(ITEMS[:8].assign(item=range(200, 208)))
    campaign.tell(campaign.ask().assign(label=0))
    assert "8 have changed since. Next, draw another audit" in campaign.status().advice


def test_the_methods_quote_the_instructions_that_screeners_last_saw(start):
    campaign = screen(start(40, criteria="First"), most=20)
    for criteria in ("Second", "Third"):
        campaign.configure(criteria=criteria)
    screen(campaign).configure(criteria="Never used")
    methods = campaign.prisma().methods
    assert 'in their last version: "Third"' in methods
    assert re.findall(r"After (\d+) answers", methods) == ["20"]
