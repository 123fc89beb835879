"""Two readers on a record: who is asked, what their answers decide, and when the work ends."""

import numpy as np
import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.campaign import revoke, store_settings, top_up, welcome
from skcrowd.cli import main
from skcrowd.workers import Worker

N = 120
HOLDS = pd.DataFrame({"trial": np.arange(N) % 3 == 0, "older": np.arange(N) % 2 == 0})
HOLDS["*"] = HOLDS["include"] = TRUTH = HOLDS.all(axis=1).to_numpy()
TEXTS = [
    f"a {'trial' if t else 'survey'} of {'elders' if o else 'pupils'}" for t, o, *_ in HOLDS.values
]
ITEMS = pd.DataFrame({"item": range(N), "text": TEXTS})
ON_ALL = {"require_human": True}
UNTIL_STOP = {"target_recall": 0.8, "confidence": 0.8}
READERS = {"workers": {name: Worker(reads=True) for name in ("ann", "bo")}}


@pytest.fixture
def start(tmp_path):
    def create(predicates=("include",), items=ITEMS, min_readers=2, **options):
        path = tmp_path / "r.db"
        return Campaign.create(path, items, predicates, min_readers=min_readers, **options)

    return create


def answer(campaign, batch):
    labels = [HOLDS.at[pair] for pair in zip(batch["item"], batch["predicate"], strict=True)]
    campaign.tell(batch.assign(label=labels))


def screen(campaign, n=60):
    while len(batch := campaign.ask(n)):
        answer(campaign, batch)
    return campaign.votes().groupby("item")["worker"].nunique()


def stopped(path, min_readers):
    screen(Campaign.create(path, ITEMS, min_readers=min_readers, **READERS, **UNTIL_STOP), 20)


def progress(campaign):
    status = campaign.status()
    return status.reached, status.stage


def say(campaign, worker, items, label):
    campaign.tell(pd.DataFrame({"item": items, "worker": worker, "label": label}))


@pytest.mark.parametrize("min_readers", [2, 3])
def test_every_record_gets_just_so_many_readers_and_needs_no_budget(start, min_readers):
    team = {"screeners": list("abcde"), "min_readers": min_readers}
    campaign = start(items=ITEMS[:40], **team, **ON_ALL, **UNTIL_STOP)
    assert campaign.status().n_readings_left == min_readers * 40
    assert screen(campaign, 71).tolist() == [min_readers] * 40  # a batch ends amid a record
    status, methods = campaign.status(), campaign.prisma().methods
    assert (status.stage, status.budget, status.n_readings_left) == ("done", None, 0)
    assert np.ptp(status.spending["n_votes"]) <= 2
    assert "independent readers on every record" in methods
    assert "Agreement was 100.0% on the 40 records" in methods
    assert "Every record was read." in methods


@pytest.mark.parametrize("team", [READERS, {"screeners": ["ann", "bo"]}])
@pytest.mark.parametrize("protocol", [ON_ALL, UNTIL_STOP])
def test_with_several_criteria_each_decision_has_two_peoples_answers(start, team, protocol):
    campaign = start(["trial", "older"], **team, **protocol)
    n_readers = screen(campaign, 150 if protocol is ON_ALL else 60)
    results, votes = campaign.results(), campaign.votes()
    assert set(n_readers) == {2}
    assert results["included"].tolist() == TRUTH.tolist()
    assert set(results["decided_by"][n_readers.index]) == {"votes"}
    assert set(votes.value_counts(["item", "predicate"])) == {2}
    assert (len(n_readers) == N) == (protocol is ON_ALL)


def test_the_rule_refers_to_two_screeners_and_outlasts_the_team(copy_of):
    campaign = copy_of(stopped, 2)
    status, results = campaign.status(), campaign.results()
    assert (status.stage, status.reached, status.reference) == ("target", True, "two screeners")
    assert "the last readings had at least the odds of a find" in campaign.prisma().methods
    revoke(campaign.path, ["ann", "bo"])
    assert campaign.status().advice == status.advice
    assert campaign.results().equals(results)


def test_one_who_is_ahead_stops_where_the_rule_would_and_the_other_follows_her_order(start):
    campaign, read = start(**READERS, **UNTIL_STOP), {}
    for name in ("ann", "bo"):
        assert not campaign.status().reached
        while not top_up(campaign.path, {name: 15}):
            answer(campaign, campaign.pending())
        read[name] = campaign.votes().query("worker == @name")["item"].tolist()
    assert read["ann"] == read["bo"]
    assert len(read["ann"]) <= N / 2
    assert campaign.status().reached


def test_one_answer_decides_nothing_even_if_it_is_given_on_two_twins(start):
    campaign = start(**READERS, **UNTIL_STOP)
    say(campaign, "ann", [1, 5, 7], 0)
    campaign.merge(7, 5)
    assert set(campaign.results()["reason"][[1, 5]]) == {"included, still open"}
    assert campaign.ask(2)[["item", "worker"]].to_numpy().tolist() == [[1, "bo"], [5, "bo"]]


def test_a_disagreement_or_a_maybe_goes_to_the_lead(start):
    campaign = start(items=ITEMS[:3], **READERS, **ON_ALL)
    say(campaign, "ann", range(3), [1, "maybe", 0])
    say(campaign, "bo", range(3), 0)
    assert campaign.conflicts()["item"].tolist() == [0, 1]
    assert campaign.results()["decided_by"].tolist() == ["conflict", "conflict", "votes"]
    assert "Of 2 conflicts, the review's lead settled 0" in campaign.prisma().methods
    welcome(campaign.path, "cy", is_new=True)
    assert campaign.ask()[["item", "worker"]].to_numpy().tolist() == [[1, "cy"]]
    campaign.tell(pd.DataFrame({"item": [0, 1], "label": 1}), gold=True)
    assert "lead settled all 2 conflicts" in campaign.prisma().methods


def test_a_budget_is_kept_for_the_second_readers(start):
    campaign = start(budget=21, **READERS, **ON_ALL)
    while not top_up(campaign.path, {"ann": 8}):
        answer(campaign, campaign.pending())
    assert screen(campaign).tolist() == [2] * 10
    assert "the budget of 21 answers could pay for no further record" in campaign.prisma().methods


def test_a_team_that_is_too_small_is_not_finished_and_a_lost_sheet_is_asked_again(start):
    campaign = start(items=ITEMS[:6], **ON_ALL)
    assert (campaign.ask().empty, campaign.status().stage) == (True, "invite")
    store_settings(campaign.path, {"screeners": ["ann"]})
    screen(campaign)
    assert "needs two screeners, so invite more people" in campaign.status().advice
    store_settings(campaign.path, {"screeners": ["ann", "bo"]})
    campaign.ask()
    campaign.cancel()
    assert screen(campaign).tolist() == [2] * 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_readers": 1}, "Give a budget, or a protocol"),
        ({"price": 2}, "needs a budget"),
        ({"workers": {"crowd": Worker(many=True)}}, "needs a budget"),
        ({"min_readers": 0}, "min_readers must be >= 1"),
        ({"classes": ["a", "b"], "budget": 9}, "cannot have min_readers"),
    ],
)
def test_a_protocol_that_cannot_work_is_refused(start, options, message):
    with pytest.raises(ValueError, match=message):
        start(**options)


def test_protocols_by_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ITEMS.to_csv("items.csv", index=False)
    steps = {
        "start r.db items.csv --reader ann --reader bo --protocol two-readers": "on every record",
        "configure r.db --protocol two-readers-until-stop --confidence 0.8": "with 80% confidence",
        "configure r.db --protocol one-reader --budget 50": "where the model doubts",
        "configure r.db --min-readers 2 --no-budget": "in the model's order",
    }
    for line, ending in steps.items():
        assert main(line.split()) == 0
        assert Campaign("r.db").status().protocol.endswith(ending)
    assert main("ask r.db -o round.csv --format sheets".split()) == 0  # noqa: SIM905
    assert "Questions: 24." in capsys.readouterr().out


def stopped_and_asked_on(path, min_readers):
    team = {name: Worker(reads=True) for name in ("ann", "bo", "cy")}
    screen(Campaign.create(path, ITEMS, min_readers=min_readers, workers=team, **UNTIL_STOP), 20)
    store_settings(path, {"confidence": 0.9999})  # so that cy is asked for more
    top_up(path, {"cy": 8})
    store_settings(path, UNTIL_STOP)


@pytest.mark.parametrize("min_readers", [1, 2])
@pytest.mark.parametrize("event", ["cancel", "revoke", "leave"])
def test_the_latest_finds_count_against_stopping_whatever_became_of_their_requests(
    copy_of, min_readers, event
):
    campaign = copy_of(stopped_and_asked_on, min_readers)
    late = campaign.pending().assign(label=1)
    if event == "cancel":
        campaign.cancel()
    campaign.tell(pd.concat([late, late.drop(columns="request").assign(worker="dee")]))
    if event == "revoke":
        revoke(campaign.path, ["cy"])
    if event == "leave":
        with pytest.warns(UserWarning, match="No longer in the team"):
            store_settings(campaign.path, READERS)
    assert (len(late), campaign.status().reached) == (8, False)


def test_asking_stops_just_when_the_decisions_of_record_meet_the_rule(start):
    campaign = start(min_readers=3, screeners=["ann", "bo", "cy"], **UNTIL_STOP)
    while not campaign.status().reached:
        batch = campaign.ask(30)
        is_slip = (batch["worker"] == "cy") & (batch["item"] % 5 == 0)  # which the others outvote
        assert campaign.tell(batch.assign(label=TRUTH[batch["item"]] | is_slip)).new
    assert campaign.ask().empty


def test_one_person_is_not_two_readers_by_answering_in_two_ways(start):
    campaign = start(["trial", "older"], **READERS, **ON_ALL)
    said = [("ann", "trial", 1), ("bo", "older", 0), ("bo", "*", 0)]
    campaign.tell(pd.DataFrame(said, columns=["worker", "predicate", "label"]).assign(item=3))
    assert campaign.results()["reason"][3] == "included, still open"
    assert campaign.ask(1)[["item", "worker"]].to_numpy().tolist() == [[3, "ann"]]


def test_the_budget_for_second_readers_outlasts_the_cheap_ones(start):
    workers = {"ann": Worker(1, capacity=10), "bo": Worker(1), "cy": Worker(10)}
    assert set(screen(start(budget=150, workers=workers, **ON_ALL))) == {2}


def test_without_a_team_or_a_budget_no_crowd_is_asked_for_ever(start):
    campaign = start(items=ITEMS[:30], min_readers=1, **UNTIL_STOP)
    assert (campaign.ask().empty, campaign.status().stage) == (True, "invite")
    store_settings(campaign.path, ON_ALL)
    screen(campaign, 20)
    assert campaign.status().spent == 30


@pytest.mark.parametrize("min_readers", [1, 2])
@pytest.mark.parametrize("n_new", [6, 400])
def test_a_rule_that_was_met_does_not_cover_a_later_search(copy_of, min_readers, n_new):
    campaign = copy_of(stopped, min_readers)
    n_before = campaign.votes()["item"].nunique()
    is_relevant = np.arange(n_new) % 6 == 0
    texts = np.where(is_relevant, "unlike any other", "a survey of pupils")
    campaign.add(pd.DataFrame({"item": N + np.arange(n_new), "text": texts}))
    assert progress(campaign) == (False, "useful")
    truth = np.append(TRUTH, is_relevant)
    while len(batch := campaign.ask(60 * min_readers)):
        campaign.tell(batch.assign(label=truth[batch["item"]]))
    assert campaign.status().reached
    assert campaign.results()["included"][truth].mean() >= 0.8
    read = campaign.votes()["item"].unique()
    assert len(read) == n_before + n_new if n_new == 6 else len(read) < n_before + n_new


def test_nor_the_records_of_a_screener_whose_answers_are_set_aside(start):
    campaign = start(min_readers=1, screeners=["ann"], **UNTIL_STOP)
    say(campaign, "bo", range(0, 60, 6), 1)
    screen(campaign, 20)
    assert campaign.status().reached
    campaign.retract("bo")
    assert not campaign.status().reached
    assert set(campaign.ask(20)["item"]) == set(range(0, 60, 6))


def test_a_crowd_does_not_meet_the_rule_in_the_name_of_two_screeners(start):
    campaign = start(budget=500, workers={"crowd": Worker(many=True)}, **UNTIL_STOP)
    say(campaign, np.repeat(list("abc"), N), [*range(N)] * 3, np.tile(TRUTH, 3))
    assert progress(campaign) == (False, "invite")


def test_the_last_owed_reading_is_worth_a_round_of_sheets(start, tmp_path, capsys):
    campaign = start(**READERS, **ON_ALL)
    say(campaign, "ann", range(N), TRUTH)
    say(campaign, "bo", range(1, N), TRUTH[1:])
    main(["ask", str(campaign.path), "-o", str(tmp_path / "last.csv"), "--format", "sheets"])
    assert "Questions: 1." in capsys.readouterr().out
