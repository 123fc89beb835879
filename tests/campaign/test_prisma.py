"""What a campaign reports is credited to those who did it."""

from xml.etree import ElementTree

import pandas as pd
import pytest

from skcrowd import Campaign

TEXTS = ["a trial of elders", "a letter on elders", "a trial of pupils"] * 20
ITEMS = pd.DataFrame({"item": range(60), "text": TEXTS})


def answers(items, worker, label, **more):
    return pd.DataFrame({"item": items, "worker": worker, "label": label, **more})


@pytest.fixture
def campaign(tmp_path):
    """People read the first 18 records, and a model the first 45."""
    items = ITEMS.copy()
    items.attrs["source"] = "<b>A & B\x1b"
    path, rule = tmp_path / "r.db", ["trial", "older"]
    campaign = Campaign.create(path, items, rule, budget=50, price=0.5, model_voters=["llm"])
    campaign.tell(answers(range(45), "llm", [1, 0, 0] * 15))
    for worker in ("ann", "bo"):
        reasons = ["", "trial", "older"] * 5 + [""] * 3
        campaign.tell(answers(range(18), worker, [1, 0, 0] * 6, reason=reasons))
    campaign.tell(answers([19], "ann", "maybe"))
    return campaign


def test_only_people_are_credited_to_people(campaign):
    results, flow = campaign.results(), campaign.prisma()
    assert results["included"].tolist() == [True, False, False] * 20
    assert "votes" not in set(results["decided_by"][18:])
    expected = ["people"] * 18 + ["model", "people"] + ["model"] * 25 + ["machine"] * 15
    assert results["screened_by"].tolist() == expected
    assert flow.reasons == {"Fails: trial": 5, "Fails: older": 5, "No reason given": 2}
    assert (flow.read, flow.excluded_by_people, flow.excluded_after_reading) == (19, 12, 1)
    assert (flow.excluded_by_model, flow.excluded_by_machine) == (17, 10)
    assert (flow.included, flow.included_unread) == (20, 14)
    assert "A crowd, in which 2 people gave a name, gave 37 answers" in flow.methods
    assert "Automation excluded 27 records that no person had read" in flow.methods
    assert campaign.status().agreement["n_items"].tolist() == [18]


def test_an_audit_hides_no_screener_and_is_part_of_the_cost(campaign):
    campaign.tell(answers([2], "lead", 0), gold=True)
    sample = campaign.ask_audit((40, 20))
    campaign.tell_audit(sample.assign(label=sample["item"] % 3 == 0))
    results, flow = campaign.results(), campaign.prisma()
    assert set(results["decided_by"].drop(2)) == {"audit"}
    assert results["decided_by"][2] == "adjudicator"  # whom the audit only confirmed
    assert results["screened_by"].value_counts().to_dict() == {"auditor": 41, "people": 19}
    assert (flow.read, flow.audited_only, flow.excluded_unread) == (60, 41, 0)
    assert "recall was at least 1.000 with 95% confidence" in flow.methods
    assert "97 votes, costing 48.50, with adjudication and audit" in str(campaign.status())


def test_the_diagram_is_svg_with_the_counts_and_text_stays_text(campaign):
    words = " ".join(ElementTree.fromstring(campaign.prisma().diagram()).itertext())
    assert "Read by people (n\xa0=\xa019)" in words
    assert "<b>A & B" in words
    assert "<b>" not in campaign.report()


def test_one_no_does_not_rule_out_an_item_with_another_way_in(tmp_path):
    campaign = Campaign.create(tmp_path / "r.db", ITEMS, ["a", "b"], rule="a or b", budget=500)
    for worker in ("ann", "bo", "cy"):
        for name in "ab":
            rows = answers(range(60), worker, [1, 0, 0] * 20, predicate=name)
            campaign.tell(rows if name == "a" else rows[:-1])
    flow = campaign.prisma()
    assert (flow.excluded_by_people, flow.excluded_after_reading) == (39, 1)


def test_people_who_agree_have_no_conflict_and_the_default_question_is_not_a_reason(tmp_path):
    team = {"screeners": ["ann", "bo"], "model_voters": ["llm"]}
    campaign = Campaign.create(tmp_path / "r.db", ITEMS, budget=500, **team)
    labels = [1, 0, 0] * 20
    campaign.tell(answers(range(60), "ann", [0, 1, 0, 0, *labels[4:]]))
    campaign.tell(answers(range(60), "bo", [0, 1, 0, 1, *labels[4:]]))
    campaign.tell(answers(range(60), "llm", labels))
    assert set(campaign.conflicts()["item"]) <= {3}
    assert campaign.results()["reason"][59] == "excluded, by votes"
    assert campaign.status().reasons.index.tolist() == ["excluded", "included"]
