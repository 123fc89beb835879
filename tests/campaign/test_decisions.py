"""What people decided stands, and everything that a review reports says the same."""

import numpy as np
import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.campaign import invite, revoke, store_settings
from skcrowd.campaign.decisions._drift import find_change
from skcrowd.workers import Worker

# The texts are so plain that the model would overrule anybody who goes against them.
KINDS = ["trial of elders", "survey of elders", "trial of pupils"]
ITEMS = pd.DataFrame({"item": range(60), "text": [f"a {KINDS[i % 3]}" for i in range(60)]})
TRUTH = np.arange(60) % 3 == 0
RULE = ["trial", "older"]


def readers(*names):
    return {name: Worker(reads=True) for name in names}


@pytest.fixture
def start(tmp_path):
    def create(predicates=RULE, team=("ann", "bo", "cy"), budget=500, items=ITEMS, **options):
        options = options if "screeners" in options else {"workers": readers(*team)} | options
        return Campaign.create(tmp_path / "r.db", items, predicates, budget=budget, **options)

    return create


def say(campaign, worker, items, label, gold=False, **columns):
    rows = pd.DataFrame({"item": items, "worker": worker, "label": label, **columns})
    campaign.tell(rows, gold=gold, again=gold)


def teach(campaign, *names):
    """Have all but the first six records read rightly."""
    n = len(names)
    say(campaign, np.repeat(names, 54), [*range(6, 60)] * n, np.tile(TRUTH[6:], n))


def decision(campaign, item):
    return campaign.results().loc[item, ["included", "decided_by", "who"]].tolist()


def test_one_persons_word_stands_against_the_model_and_language_models(start):
    campaign = start(team=["ann"], model_voters=["m1", "m2", "m3"])
    for model in ("m1", "m2", "m3"):
        say(campaign, model, range(60), TRUTH)
    said = TRUTH ^ (np.arange(60) < 2)
    say(campaign, "ann", range(60), said)
    results, flow = campaign.results(), campaign.prisma()
    assert results["included"].tolist() == said.tolist()
    assert set(results["who"]) == {"ann"}
    assert campaign.results(included=True)["item"].tolist() == np.flatnonzero(said).tolist()
    assert (flow.read, flow.excluded_by_people, flow.included) == (60, 40, 20)
    assert "One screener read all 60 records" in flow.methods
    assert "automation excluded none" in flow.methods


def test_agreement_majority_and_conflict(start):
    cases = [
        ([0, 0], [False, "votes", "ann, bo"]),
        ([0, "maybe"], [False, "votes", "ann"]),
        ([1, 0], [True, "conflict", "ann, bo"]),
        ([1, 0, 0], [False, "votes", "bo, cy"]),
        ([1, 0, 1], [True, "votes", "ann, cy"]),
        (["maybe"], [True, "open", "ann"]),
    ]
    campaign = start()
    for name in ("ann", "bo"):
        say(campaign, name, range(18, 60), TRUTH[18:])
    # Each case has a record that the model would include, and one that it would exclude.
    records = [[3 * number, 3 * number + 1] for number in range(len(cases))]
    for items, (labels, _) in zip(records, cases, strict=True):
        for name, label in zip(["ann", "bo", "cy"], labels, strict=False):
            say(campaign, name, items, label)
    decisions = campaign.results()[["included", "decided_by", "who"]].to_numpy()
    for items, (labels, expected) in zip(records, cases, strict=True):
        assert decisions[items].tolist() == [expected, expected], labels
    assert campaign.conflicts()["item"].tolist() == records[2]


def test_a_trusted_worker_goes_before_the_others(start):
    campaign = start(workers=readers("ann", "bo") | {"eve": Worker(accuracy=1)})
    for name in ("ann", "bo"):
        say(campaign, name, [0], 1)
    say(campaign, "eve", [0], 0, predicate="older")
    assert campaign.results().loc[0, ["reason", "who"]].tolist() == ["fails older, by votes", "eve"]


def test_answers_on_predicates_are_joined_by_the_rule(start):
    campaign = start(screeners=["ann", "bo"])
    for name, holds in {"trial": np.arange(60) % 3 != 1, "older": np.arange(60) % 3 != 2}.items():
        for worker in ("ann", "bo"):
            say(campaign, worker, range(6, 60), holds[6:], predicate=name)
    say(campaign, "ann", [0, 1, 2, 3, 4], [0, 1, 1, 1, 1], predicate="trial")
    say(campaign, "bo", [3, 4], 0, predicate="trial")
    say(campaign, "bo", [4], 0, predicate="older")
    assert campaign.results()["reason"][:5].tolist() == [
        "fails trial, by votes",
        "included, by the machine",  # which doubts that it is a trial, but was not asked
        "fails older, by the machine",
        "included, in conflict",
        "fails older, by votes",  # so the split on the other predicate is moot
    ]
    assert campaign.conflicts()[["item", "predicate"]].to_numpy().tolist() == [[3, "trial"]]


def test_the_leads_latest_answer_and_her_reason_stand(start):
    campaign = start()
    teach(campaign, "ann", "bo")
    say(campaign, "ann", range(6), 1)
    say(campaign, "bo", range(6), 0, reason="trial")
    say(campaign, None, range(6), 0, gold=True, reason="older")
    assert set(campaign.results()["reason"][:6]) == {"fails older, by the adjudicator"}
    assert campaign.prisma().reasons == {"No reason given": 36, "Fails: older": 6}
    assert campaign.status().reasons.at["excluded: older", "total"] == 6

    sample = campaign.ask_audit((42, 18))
    campaign.tell_audit(sample.assign(label=TRUTH[sample["item"]]))
    assert decision(campaign, 0) == [True, "audit", "the auditor"]
    say(campaign, None, [0], 0, gold=True, predicate="trial")
    say(campaign, None, [1], 1, gold=True)
    reasons = campaign.results()["reason"][:2].tolist()
    assert reasons == ["fails trial, by the adjudicator", "included, by the adjudicator"]


@pytest.mark.parametrize("second", ["first.csv", "second.csv", None])
def test_an_answer_that_the_lead_gives_anew_goes_before_the_audit(start, second):
    def tell(file, items):
        rows = pd.DataFrame({"item": items, "label": 1})
        campaign.tell(rows.assign(file=file, line=2) if file else rows, gold=True)

    campaign = start(items=ITEMS[:6])
    tell(second and "first.csv", [0])
    included = campaign.results()["included"]
    sample = campaign.ask_audit(((~included).sum(), included.sum()))
    campaign.tell_audit(sample.assign(label=0))
    tell(second, [0, 1] if second else [0])
    # A file that has only grown says nothing new about its old rows.
    assert campaign.results()["included"][0] == (second != "first.csv")


def test_a_recall_target_adds_nothing_that_people_rejected_and_the_review_ends(start):
    campaign = start(["include"], team=["ann", "bo"], target_recall=0.95, confidence=0.9)
    said = np.arange(60) == 0
    say(campaign, "ann", range(60), said)
    say(campaign, "bo", range(60), said | (np.arange(60) == 3))
    status = campaign.status()
    assert (status.phase, campaign.ask().empty) == ("conflicts", True)
    assert "settles 1 conflict" in status.advice
    assert "the other 1 was kept in, unsettled" in campaign.prisma().methods

    say(campaign, None, [3], 1, gold=True)
    status = campaign.status()
    assert np.flatnonzero(campaign.results()["included"]).tolist() == [0, 3]
    assert status.advice == "Finished. People have decided every record. Next, report the results."
    assert (status.warnings, set(status.reasons)) == ([], {"adjudicator", "votes", "total"})
    methods = campaign.prisma().methods
    assert "Each was read by at least two of them" in methods
    assert ("Every record was read." in methods, "stopped" in methods) == (True, False)
    revoke(campaign.path, ["ann", "bo"])
    assert campaign.status().advice == status.advice


def test_a_target_that_was_not_reached_is_reported_with_a_next_step(start):
    campaign = start(["include"], budget=9, target_recall=0.95, confidence=0.9)
    say(campaign, "ann", range(9), TRUTH[:9])
    assert "The target of 95% recall was not assured" in campaign.prisma().methods
    assert campaign.status().advice.startswith("Finished. The budget is spent; raise it")


def test_a_spent_budget_does_not_hide_conflicts(start):
    campaign = start(budget=3)
    say(campaign, "ann", [0, 1], [1, "maybe"])
    say(campaign, "bo", [0, 2], 0)
    conflicts = campaign.conflicts()
    assert (campaign.status().phase, conflicts["item"].tolist()) == ("conflicts", [0, 1])
    campaign.tell(conflicts.assign(label=1), gold=True)
    status = campaign.status()
    assert (status.stage, status.phase) == ("budget", "finished")
    assert "stopped when the budget of 3 answers was spent" in campaign.prisma().methods


@pytest.mark.parametrize("team", [{}, {"screeners": ["ann", "bo", "cy"]}])
def test_status_and_ask_agree_until_the_end_when_the_team_changes(start, team):
    campaign, rng = start(["include"], items=ITEMS[:30], **team), np.random.default_rng(0)
    for turn in range(40):
        phase, batch = campaign.status().phase, campaign.ask(int(rng.integers(3, 20)))
        assert (phase == "screening") == (len(batch) > 0)
        if batch.empty:
            break
        if turn == 1:
            revoke(campaign.path, ["bo"])
            assert "bo" not in set(campaign.pending()["worker"])
            batch = campaign.pending()
        assert turn < 1 or "bo" not in set(batch["worker"])
        campaign.tell(batch.assign(label=TRUTH[batch["item"]] ^ (rng.random(len(batch)) < 0.1)))
    assert phase != "screening"
    assert "bo" in set(campaign.results()["who"].str.split(", ").explode())


def test_an_exclusion_that_the_model_doubts_gets_a_second_reader(start):
    campaign = start(["include"], team=["ann", "bo"])
    teach(campaign, "ann", "bo")
    say(campaign, "ann", range(6), [0, 0, 0, 1, 0, 0])
    assert decision(campaign, 0) == [False, "votes", "ann"]
    assert campaign.ask(1)[["item", "worker"]].to_numpy().tolist() == [[0, "bo"]]


def test_nobody_reads_what_could_not_change_a_decision(start):
    campaign = start()
    say(campaign, "ann", range(60), TRUTH)
    say(campaign, "bo", range(60), TRUTH ^ (np.arange(60) == 0))
    assert campaign.ask(60)[["item", "worker"]].to_numpy().tolist() == [[0, "cy"]]


def test_those_who_leave_are_named_and_their_answers_still_stand(start):
    campaign = start()
    teach(campaign, "ann")
    say(campaign, "bo", [0], 0)
    campaign.ask(6)
    with pytest.warns(UserWarning, match="No longer in the team: 'ann', 'bo'"):
        campaign.configure(workers=readers("cy"))
    assert set(campaign.pending()["worker"]) <= {"cy"}
    assert decision(campaign, 0) == [False, "votes", "bo"]
    revoke(campaign.path, ["cy"])
    assert ("Nobody is left to ask" in campaign.status().advice, len(campaign.ask())) == (True, 0)
    assert (
        "After 55 answers, and with none to follow, cy was removed from the team."
        in campaign.prisma().methods
    )
    invite(campaign.path, ["cy"])
    assert set(campaign.ask(2)["worker"]) == {"cy"}


def test_a_team_that_nobody_has_named_is_pointed_out(tmp_path):
    campaign = Campaign.create(tmp_path / "r.db", ITEMS, budget=99)
    say(campaign, "ann", range(60), TRUTH ^ (np.arange(60) == 0))
    assert "'ann' are weighed as a crowd's" in campaign.status().warnings[0]
    with pytest.warns(UserWarning, match="0 come in, and 1 go out"):
        campaign.configure(screeners=["ann"])
    assert (decision(campaign, 0), campaign.status().warnings) == ([False, "votes", "ann"], [])


def test_a_model_that_gives_labels_reaches_no_target(tmp_path):
    items = pd.concat([ITEMS] * 5, ignore_index=True).assign(item=range(300))
    goal = {"budget": 9, "target_recall": 0.6, "confidence": 0.6}
    for models, reached in (([], True), (["a", "b", "c"], False)):
        campaign = Campaign.create(tmp_path / f"{reached}.db", items, model_voters=models, **goal)
        for name in "abc":
            say(campaign, name, range(300), np.tile(TRUTH, 5))
        assert campaign.status().reached == reached


def test_peoples_classes_stand(start):
    campaign = start(["kind"], classes=["a", "b", "c"], screeners=["ann", "bo"])
    say(campaign, "ann", range(60), ["b", "c", *["c", "a", "b"] * 19, "c"])
    say(campaign, "bo", range(1, 60), ["a", *["c", "a", "b"] * 19, "c"])
    results = campaign.results()
    assert results.loc[0, ["label", "decided_by"]].tolist() == ["b", "votes"]
    assert (results["decided_by"][1], results["label"][1] in "ac") == ("conflict", True)
    assert campaign.conflicts()["votes"].tolist() == ["a: 1, c: 1"]


def test_every_audit_is_reported_and_an_unfinished_one_can_be_cancelled(start):
    campaign = start(["include"])
    say(campaign, "ann", range(60), TRUTH)
    with pytest.raises(ValueError, match="no items"):
        campaign.ask_audit((0, 0))
    sample = campaign.ask_audit((38, 19))
    first = campaign.tell_audit(sample.assign(label=TRUTH[sample["item"]]))
    with pytest.raises(ValueError, match="complete"):
        campaign.cancel_audit()
    sample = campaign.ask_audit((5, 0))
    texts = campaign.status().audit_texts
    assert ("recall is at least 0." in texts[0], "0.000" in " ".join(texts)) == (True, False)
    campaign.tell_audit(sample[:1].assign(label=1))
    campaign.cancel_audit()
    assert campaign.status().audit == first
    assert decision(campaign, sample["item"][0]) == [True, "audit", "the auditor"]
    methods = campaign.prisma().methods
    assert "In audit 1 of 2, 57 records were sampled at random, 38 from the exclusions" in methods
    assert "found 1 wrong exclusion and 0 wrong inclusions, and the audit was cancelled" in methods


def test_a_screener_who_starts_to_reject_everything_is_noticed(start):
    items = pd.concat([ITEMS] * 3, ignore_index=True).assign(item=range(180))
    campaign, truth = start(items=items), np.tile(TRUTH, 3)
    say(campaign, "ann", range(180), truth)
    say(campaign, "bo", range(180), truth & (np.arange(180) < 120))
    (warning,) = campaign.status().warnings
    assert warning.startswith("The answers of bo have changed sharply")


def test_fewer_inclusions_as_the_likely_records_run_out_are_no_change():
    rng, expected = np.random.default_rng(0), np.geomspace(0.9, 0.005, 500)
    assert not any(
        find_change(rng.random(500) < expected, expected, 0 * expected) for _ in range(20)
    )
    is_yes = rng.random(500) < 0.3
    change = find_change(is_yes | (np.arange(500) >= 440), np.full(500, 0.3), np.zeros(500))
    assert 50 <= change.n_yes <= change.n_answers <= 70


def test_a_change_of_team_turns_no_screener_into_a_crowd_nor_the_reverse(start):
    campaign = start(["include"], screeners=["ann"])
    say(campaign, "ann", range(30), TRUTH[:30] ^ (np.arange(30) == 0))
    with pytest.warns(UserWarning, match="No longer"):
        store_settings(campaign.path, {"workers": {"crowd": Worker(many=True)}})
    for name, label in (("w1", 1), ("w2", 0), ("crowd", 1)):
        say(campaign, name, [40], label)
    assert decision(campaign, 0) == [False, "votes", "ann"]
    with pytest.warns(UserWarning, match="No longer"):
        store_settings(campaign.path, {"workers": readers("eve")})
    assert campaign.results()["decided_by"][40] != "conflict"
    assert "One screener read 30 records" in campaign.prisma().methods


def test_the_leads_answer_is_hers_whoever_its_sheet_was_for(start):
    campaign = start(model_voters=["llm"])
    say(campaign, "ann", [1], 0)
    say(campaign, "ann", [1], 1, gold=True)
    say(campaign, "llm", [0], 0, gold=True)
    campaign.retract("ann")
    results = campaign.results()
    assert results["who"][:2].tolist() == ["the lead"] * 2
    assert campaign.prisma().included == results["included"].sum()


def test_a_screeners_maybe_goes_to_a_person_and_then_to_the_lead(start):
    team = readers("ann", "bo") | {"crowd": Worker(0.1, many=True)}
    campaign = start(["include"], workers=team, model_voters=["llm"])
    teach(campaign, "ann", "bo", "llm")
    for name, label in (("llm", 0), ("crowd", 0), ("ann", "maybe")):
        say(campaign, name, [1], label)
    batch = campaign.ask(1)
    assert batch[["item", "worker"]].to_numpy().tolist() == [[1, "bo"]]
    campaign.tell(batch.assign(label="maybe"))
    assert campaign.conflicts()["item"].tolist() == [1]


def test_records_that_wait_for_a_person_are_not_called_decided(start):
    campaign = start(["include"], team=["ann"], budget=59, require_human=True)
    say(campaign, "ann", range(59), TRUTH[:59])
    advice = campaign.status().advice
    assert "budget is spent" in advice
    assert "for want of a person's answer: 1." in advice


def test_a_reason_that_the_lead_has_refuted_is_not_given(start):
    campaign = start()
    say(campaign, "ann", [0], 0, reason="trial")
    say(campaign, None, [0], 1, gold=True, predicate="trial")
    assert campaign.results()["reason"][0] == "excluded, by votes"


def test_the_later_of_two_audit_answers_stands_and_a_known_paper_stays_known(start):
    campaign = start(items=ITEMS[:3], known=[0])
    say(campaign, "ann", [1, 2], 0)
    for _ in range(2):
        campaign.ask_audit((2, 1))
    campaign.tell_audit(pd.DataFrame({"item": [0, 1], "label": [1, 0]}))
    campaign.cancel_audit()
    campaign.tell_audit(pd.DataFrame({"item": [1], "label": 1}))
    assert (campaign.results()["included"][1], campaign.prisma().known) == (True, 1)


def test_wrong_inclusions_are_named_since_they_lower_the_bound(start):
    campaign = start(["include"])
    say(campaign, "ann", range(60), TRUTH)
    campaign.tell_audit(campaign.ask_audit((30, 4)).assign(label=0))
    assert "lowers the bound too: 4." in campaign.status().audit_texts[0]
    assert "overturned 4 of the screeners'" in campaign.prisma().methods


def test_a_reason_is_given_only_under_the_name_of_who_gave_it(start):
    campaign = start(items=ITEMS[:4])
    for name in ("ann", "bo"):
        say(campaign, name, range(4), [1, 0, 0, 0], reason=[None, "trial", "trial", "trial"])
    say(campaign, None, [1, 2], 0, gold=True, reason=["older", None])
    expected = [
        "included, by votes",
        "fails older, by the adjudicator",
        "excluded, by the adjudicator",
        "fails trial, by votes",
    ]
    assert campaign.results()["reason"].tolist() == expected
    sample = campaign.ask_audit((3, 1))
    campaign.tell_audit(sample.assign(label=sample["item"] == 0))
    assert campaign.results()["reason"].tolist() == expected
