"""Exports are recognised by their headings, and never read as plain tables."""

import csv
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.cli import main
from skcrowd.io import read_table, read_votes

pytestmark = pytest.mark.filterwarnings("ignore:Read .* export")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, *records):
    """Write records as the suffix says. A table gets Python's spelling of lists."""
    path = Path(name)
    if path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    elif path.suffix == ".json":
        path.write_text(json.dumps(records, indent=1))
    else:
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list({key: 0 for one in records for key in one}))
            writer.writeheader()
            writer.writerows(records)
    return path


def write(name, *lines):
    Path(name).write_text("\n".join(lines) + "\n")
    return Path(name)


def votes(table):
    columns = table.filter(["item", "predicate", "worker", "label", "gold"])
    return [" ".join(filter(None, row)) for row in columns.to_numpy()]


def task(number, worker, answer="accept", **fields):
    return {"_input_hash": number, "_annotator_id": worker, "answer": answer} | fields


@pytest.mark.parametrize("name", ["db.jsonl", "db.json", "db.csv"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"format": "prodigy"},
        {"item": "_input_hash", "worker": "_annotator_id"},
        {"label": "label"},
        {"label": "answer", "predicate": "label"},
    ],
)
def test_prodigys_label_is_the_question_and_its_answer_the_vote(name, options):
    path = save(
        name,
        task(1, "ann", label="OWL", _timestamp=60),
        task(1, "ann", "reject", label="BAT", _timestamp=120, spans=[{"start": 0}]),
        task(2, "bo", "ignore", label="OWL"),
    )
    table = read_votes(path, **options)
    assert votes(table) == ["1 OWL ann yes", "1 BAT ann no"]
    assert table.attrs["dropped"] == {"ignored": 1}
    assert table["time"][0] == pd.Timestamp("1970-01-01 00:01", tz="UTC")


def test_prodigys_choices():
    path = save(
        "db.jsonl",
        task(1, "ann", accept=["owl", "bat"], meta={"doc": "a"}),
        task(2, "ann", accept=[], meta={"doc": "b"}),
        task(3, "ann", "reject", accept=["owl"], meta={"doc": "c"}),
        task(4, "2024-05-06_07-08-09", accept=[7], meta={"doc": "d"}),
    )
    with pytest.warns(UserWarning, match="a question per choice"):
        table = read_votes(path, item="doc")
    assert votes(table) == ["a accept ann bat | owl", "d accept 7"]
    assert table.attrs["dropped"] == {"rejected": 1, "blank": 1}
    assert read_votes(path, answers="accept.owl")["label"].tolist() == ["true", "false", "false"]


@pytest.mark.parametrize(
    "fields", [{"spans": []}, {"_view_id": "ner_manual"}, {"_view_id": "ner", "label": "ORG"}]
)
def test_prodigys_spans_are_refused_by_name(fields):
    with pytest.raises(ValueError, match="Prodigy's export of spans"):
        read_table(save("db.jsonl", task(1, "ann", **fields)), item="_input_hash", label="answer")


def test_an_option_that_an_export_has_no_use_for_is_refused_by_name():
    with pytest.raises(ValueError, match=r"Prodigy's export, .* no use for 'voters'"):
        read_table(save("db.jsonl", task(1, "ann", label="OWL")), voters=["label"])


SAID = [("ann", "yes", "submitted"), ("bo", "no", "submitted")]
SAID += [("cy", "no", "draft"), ("di", "yes", "discarded")]
USERS, VALUES, STATUSES = map(list, zip(*SAID, strict=True))
RESPONSES = [{"user_id": u, "value": v, "status": s} for u, v, s in SAID]
FLAT = {"q.responses": VALUES, "q.responses.users": USERS, "q.responses.status": STATUSES}
BY_USER = [{"user_id": u, "values": {"q": {"value": v}}, "status": s} for u, v, s in SAID]


@pytest.mark.parametrize("name", ["records.jsonl", "records.json", "records.csv"])
@pytest.mark.parametrize(
    "record",
    [
        FLAT | {"id": "a", "text": "Owls", "q.suggestion": "yes"},
        {"id": "a", "fields": {"text": "Owls"}, "responses": {"q": RESPONSES}},
        {"external_id": "a", "fields": {"text": "Owls"}, "responses": BY_USER},
        {"external_id": "a", "text": "Owls", "q": RESPONSES, "q-suggestion": "yes"},
    ],
)
def test_argilla_in_each_of_its_layouts(name, record):
    table = read_votes(save(name, record))
    assert votes(table) == ["a q ann yes", "a q bo no"]
    assert table["text"].tolist() == ["Owls", "Owls"]
    assert table.attrs["dropped"] == {"draft": 1, "discarded": 1}


def test_argillas_questions_are_answered_by_different_people():
    tags = {"tags.responses": [["x", "y"], ["y"]], "tags.responses.users": ["bo", "ed"]}
    spans = {"who.responses": [[{"start": 0}], []], "who.responses.users": ["bo", "ed"]}
    path = save(
        "records.jsonl", {"id": "a"} | FLAT | tags | spans, {"id": "b", "q.responses": None}
    )
    table = read_votes(path, answers="tags.x")
    assert votes(table) == ["a tags.x bo true", "a tags.x ed false"]
    assert table.attrs["dropped"]["not a choice"] == 2
    assert table.attrs["dropped"]["to other questions"] == 2
    table = read_votes(path, item="id", label="q.responses", worker="q.responses.users")
    assert votes(table) == ["a q ann yes", "a q bo no"]


def test_argillas_lists_as_numpy_prints_them():
    path = write("records.csv", "id,q.responses,q.responses.users", "a,['x' 'y z'],['ann' 'bo']")
    assert votes(read_votes(path)) == ["a q ann x", "a q bo y z"]


def test_argilla_without_statuses_or_responses():
    record = {"id": "a", "fields": {}, "responses": {"q": [{"value": 3, "user_id": "ann"}]}}
    with pytest.warns(UserWarning, match="does not say which responses are drafts"):
        assert votes(read_votes(save("records.json", record))) == ["a q ann 3"]
    with pytest.raises(ValueError, match="suggestions are not votes"):
        read_votes(save("records.jsonl", {"id": "a", "q.suggestion": 1, "q.suggestion.agent": "m"}))
    with pytest.raises(ValueError, match="line 1: not laid out as Argilla does"):
        read_votes(save("records.jsonl", FLAT | {"id": "a", "q.responses": ["yes"]}))


def classification(number, user, *tasks, **fields):
    return {
        "classification_id": number,
        "user_name": user,
        "workflow_id": 3,
        "created_at": f"2024-01-0{number} 09:00:00 UTC",
        "gold_standard": "",
        "annotations": json.dumps(tasks),
        "subject_data": json.dumps({"70": {"retired": None, "file": "a.png"}}),
        "subject_ids": 70,
    } | fields


def test_zooniverse():
    seen = {"task": "T0", "task_label": "An owl?", "value": "Yes"}
    menu = {"task": "T4", "value": [{"select_label": "Age", "value": "f3", "label": "young"}]}
    path = save(
        "classifications.csv",
        classification(1, "ann", seen, {"task": "T1", "value": ["nest"]}, gold_standard="true"),
        classification(2, "not-logged-in-1f", seen | {"value": "No"}, {"task": "T2", "value": []}),
        classification(
            3, "bo", {"task": "T2", "value": [{"x": 1}]}, {"task": "T3", "value": [menu]}
        ),
    )
    table = read_votes(path, item="subject_ids", worker="user_name", label="annotations")
    assert votes(table) == [
        "70 T0 ann Yes Yes",
        "70 T1 ann nest nest",
        "70 T0 not-logged-in-1f No",
        "70 T4 bo young",
    ]
    assert table.attrs["dropped"] == {"not a choice": 2}
    assert table["time"][2] == pd.Timestamp("2024-01-02 09:00", tz="UTC")
    # Those who were never asked T1 did not say that there is no nest.
    assert votes(read_votes(path, item="file", answers="T1.nest")) == [
        "a.png T1.nest ann true true"
    ]
    assert read_votes(path, answers={"An owl?": "owl"})["label"].tolist() == ["Yes", "No"]


def test_zooniverses_workflows_and_wordings_are_not_mixed_in_silence():
    owl, bat = ({"task": "T0", "task_label": label, "value": "No"} for label in ("Owl?", "Bat?"))
    path = save("c.csv", classification(1, "a", owl), classification(2, "a", bat, workflow_id=4))
    assert read_votes(path)["predicate"].tolist() == ["3:T0", "4:T0"]
    with pytest.warns(UserWarning, match=r"'T0' was worded as 'Bat\?', 'Owl\?'"):
        read_votes(save("c.csv", classification(1, "a", owl), classification(2, "b", bat)))
    with pytest.raises(ValueError, match="Zooniverse's export of spans, drawings"):
        read_votes(save("c.csv", classification(1, "a", {"task": "T0", "value": [{"x": 1}]})))


TEAM = [
    "record_id,title,included,asreview_label,asreview_time,asreview_user_name",
    "8,Bats,0,1.0,2024-03-01 09:00:00,Ann",
    "9,Moths,1,,,",
    "7,Owls,1,0.0,2024-03-01 09:30:00,Bo",
]


@pytest.mark.parametrize(
    "options", [[], ["--item-column=record_id", "--label-column=asreview_label"]]
)
def test_a_campaign_is_told_who_decided_in_asreview_and_when(options, capsys):
    write("pool.csv", "record_id,title", "7,Owls", "8,Bats", "9,Moths")
    write("team.csv", *TEAM)
    assert main(["start", "r.db", "pool.csv", "--predicate=bats=On bats?", "--budget=9"]) == 0
    assert main(["tell", "r.db", "team.csv", *options]) == 0
    printed = capsys.readouterr()
    assert "New votes: 2" in printed.out
    assert "as ASReview's export" in printed.err
    with closing(sqlite3.connect("r.db")) as db:
        stored = "\n".join(db.iterdump())
    assert all(part in stored for part in ("'Ann'", "'Bo'", "2024-03-01T09:30"))


def test_asreviews_label_and_not_one_that_was_imported():
    assert votes(read_votes(write("team.csv", *TEAM))) == ["8 Ann 1", "7 Bo 0"]
    with pytest.warns(UserWarning, match="ASReview's export, but was read as a table"):
        assert votes(read_votes("team.csv", item="record_id", label="included"))[0] == "8 0"


def test_an_export_that_another_program_saved_again():
    path = write("team.csv", "id,asreview_label,asreview_time", "1,1,01/02/2024 09:00", "2,NA,")
    with pytest.warns(UserWarning, match="left out the times"):
        assert votes(read_votes(path)) == ["1 1"]
    with pytest.raises(ValueError, match="line 2: ASReview's label is '2'"):
        read_votes(write("team.csv", "id,asreview_label", "1,2"))
    table = read_votes(save("db.jsonl", task(1, "ann", _timestamp=1_000_000_000_000)))
    assert table["time"][0] == pd.Timestamp("2001-09-09 01:46:40", tz="UTC")


def test_asreviews_older_files():
    header = "record_id,pmid,first_round,included,asreview_ranking"
    files = [
        write("ann.csv", header, "0,51,0,1,1", "1,52,1,-1,2"),
        write("bo.csv", header, "0,51,1,0,1"),
    ]
    assert votes(read_votes(files)) == ["51 ann 1", "51 bo 0"]
    assert votes(read_table("ann.csv", item="pmid", voters=["included"])) == ["51 included 1"]
    table = read_votes(files, item="pmid", label="included", labels={1: "yes", 0: "no"})
    assert votes(table) == ["51 ann yes", "51 bo no"]
    assert table.attrs["dropped"] == {"undecided": 1}
    assert votes(read_table("bo.csv", item="pmid", answers={"included": "rct"})) == ["51 rct 0"]
    assert votes(read_table("bo.csv", item="pmid", label="included", gold="first_round")) == [
        "51 0 1"
    ]
    assert votes(read_table("bo.csv", item="pmid", voters=["first_round"])) == ["51 first_round 1"]


def test_asreviews_ris():

    def record(number, *notes):
        return "\n".join(
            ["TY  - JOUR", f"ID  - {number}", *(f"N1  - {n}" for n in notes), "ER  - "]
        )

    name, time = r'asreview_user_name: "Zo\u00eb"', 'asreview_time: "2024-03-01 09:00:00"'
    records = [record(1, "ASReview_irrelevant", name, time), record(2, "ASReview_not_seen")]
    table = read_votes(write("export.ris", *records, record(3, "Cited", "ASReview_relevant")))
    assert votes(table) == ["1 Zoë 0", "3 1"]
    assert table["time"][0] == pd.Timestamp("2024-03-01 09:00", tz="UTC")
    with pytest.raises(ValueError, match="RIS without decisions from ASReview or Rayyan"):
        read_votes(write("export.ris", record(1)))


def test_covidences_lists_are_decisions_of_the_team():
    lists = ["irrelevant", "select", "excluded", "included"]
    files = [
        write(f"review_5_{name}_csv_2024.csv", "Title,Covidence #", f"Owls,#{number}")
        for number, name in enumerate(lists)
    ]
    with pytest.warns(UserWarning, match="Covidence exports no screener's vote"):
        assert votes(read_votes(files)) == [
            "#0 Covidence Excluded",
            "#1 Covidence Included",
            "#2 Covidence Excluded on full text",
            "#3 Covidence Included",
        ]


@pytest.mark.parametrize("name", ["list.csv", "not_included.csv", "included_and_excluded.csv"])
def test_an_unnamed_list_of_covidence_is_refused_with_steps_that_work(name):
    with pytest.raises(ValueError, match=r"from Covidence, .* add a column 'label'"):
        read_votes(write(name, "Title,Covidence #", "Owls,#1"))
    path = write(name, "Title,Covidence #,label", "Owls,#1,no")
    assert votes(read_votes(path, item="Covidence #")) == ["#1 no"]


@pytest.mark.parametrize(
    ("header", "rows", "options"),
    [
        (
            "HITId,WorkerId,AssignmentStatus,Answer.q,truth",
            ["1,ann,Approved,x,x", "1,bo,Rejected,y,x"],
            {"item": "HITId", "worker": "WorkerId", "label": "Answer.q"},
        ),
        (
            "INPUT:id,OUTPUT:q,ASSIGNMENT:worker_id,ASSIGNMENT:status,truth",
            ["1,x,ann,APPROVED,x", "1,y,bo,REJECTED,x"],
            {"item": "INPUT:id", "label": "OUTPUT:q"},
        ),
        (
            "_unit_id,_worker_id,_tainted,q,truth",
            ["1,ann,false,x,x", "1,bo,true,y,x"],
            {"item": "_unit_id", "worker": "_worker_id", "label": "q"},
        ),
        ("id,annotator,annotation_id,label,truth", ["1,ann,5,x,x", "2,,,,x"], {"item": "id"}),
    ],
)
def test_a_tables_options_do_not_bring_back_what_a_platform_rejected(header, rows, options):
    path = write("export.csv", header, *rows)
    with pytest.warns(UserWarning, match="Read export.csv as .*'s export"):
        table = read_table(path, **options)
    assert votes(table) == ["1 ann x"]
    assert sum(table.attrs["dropped"].values()) == 1
    assert votes(read_table(path, gold="truth", **options)) == ["1 ann x x"]


def test_rayyan_and_label_studios_json_need_no_format():
    path = write("articles.csv", "key,notes", 'r-1,RAYYAN-INCLUSION: {"Ann"=>"Maybe"}')
    assert votes(read_votes(path, item="key", label="notes")) == ["r-1 Ann Maybe"]
    result = {"from_name": "q", "value": {"choices": ["x"]}}
    tasks = save(
        "e.json", {"id": 1, "data": {}, "annotations": [{"completed_by": 2, "result": [result]}]}
    )
    assert votes(read_votes(tasks)) == ["1 q 2 x"]


@pytest.mark.filterwarnings("error")
def test_a_table_that_kept_one_heading_of_an_export_is_a_table():
    path = write("votes.csv", "item,worker,label,_input_hash,HITId,_unit_id", "a,ann,x,1,2,3")
    assert votes(read_votes(path)) == ["a ann x"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("included", "final_included"), ("final_included", "Included"), ("include", "label")],
)
def test_asreview_1_writes_to_the_last_column_that_it_takes_for_labels(old, new):
    header = f"record_id,{old},title,{new},asreview_ranking"
    path = write("round2.csv", header, "4,1,Owls,0,1", "5,1,Bats,,2", "6,0,Moths,1,3")
    for options in ({}, {"format": "asreview"}, {"label": new}):
        with pytest.warns(UserWarning, match=f"labels in '{new}', .* not those in '{old}'"):
            table = read_votes(path, **options)
        assert votes(table) == ["4 0", "6 1"]
        assert table.attrs["dropped"] == {"undecided": 1}
    with pytest.warns(UserWarning, match="read as a table"):
        assert votes(read_votes(path, item="record_id", label=old)) == ["4 1", "5 1", "6 0"]


@pytest.mark.parametrize("heading", ["include", "label", "included_flag", "included_label"])
def test_asreview_1_keeps_the_heading_that_it_was_given(heading):
    path = write("export.csv", f"record_id,{heading},asreview_ranking", "4,1,1", "5,-1,2")
    assert votes(read_votes(path)) == ["4 1"]


def test_decisions_that_came_with_the_imported_notes_are_not_taken_for_new_ones():
    old = 'RAYYAN-INCLUSION: {"Ann"=>"Excluded"} | RAYYAN-EXCLUSION-REASONS: old'
    new = 'RAYYAN-INCLUSION: {"Bo"=>"Excluded"} | RAYYAN-EXCLUSION-REASONS: new'
    table = read_votes(save("articles.csv", {"key": "a", "notes": f"{old} | {new}"}))
    assert votes(table) == ["a Bo Excluded"]
    assert table["reason"].tolist() == ["new"]
    assert table.attrs["dropped"] == {"replaced": 1}
    path = save("articles.csv", {"key": "a", "notes": f"ASReview_relevant | {new}"})
    with pytest.raises(ValueError, match="both ASReview and Rayyan"):
        read_votes(path)
    assert votes(read_votes(path, format="asreview")) == ["a 1"]


@pytest.mark.parametrize("name", ["db.jsonl", "db.csv"])
@pytest.mark.parametrize("options", [{}, {"worker": "_session_id"}])
def test_prodigys_review_holds_the_answers_that_were_reviewed(name, options):
    versions = [
        {"answer": "accept", "accept": ["owl"], "sessions": ["ann", "bo"]},
        {"answer": "accept", "accept": ["bat"], "sessions": ["cy"]},
        {"answer": "ignore", "sessions": ["di"]},
    ]
    review = task(1, "lead", accept=["bat"], versions=versions, _session_id="lead")
    table = read_votes(save(name, review), **options)
    expected = ["ann owl", "bo owl", "cy bat", "lead bat"]
    assert votes(table) == [f"1 accept {vote}" for vote in expected]
    assert table.attrs["dropped"] == {"ignored": 1}


def test_prodigys_review_of_spans_is_no_yes_or_no():
    review = task(1, "lead", label="ORG", _view_id="review", view_id="ner_manual")
    with pytest.raises(ValueError, match="Prodigy's export of spans"):
        read_votes(save("db.jsonl", review))


def choice(number, worker, *options):
    return task(number, worker, accept=options[:1], options=[{"id": one} for one in options])


def test_other_options_on_the_same_input_are_another_question():
    kinds = [choice(1, "ann", "owl", "bat"), choice(1, "bo", "bat", "owl")]
    ages = [choice(number, "ann", "young", "old") for number in (1, 2)]
    with pytest.warns(UserWarning, match="questions of their own, 'accept_2'"):
        table = read_votes(save("db.jsonl", *kinds, *ages, choice(3, "ann", "moth", "fly")))
    assert votes(table) == [
        "1 accept ann owl",
        "1 accept bo bat",
        "1 accept_2 ann young",
        "2 accept_2 ann young",
        "3 accept ann moth",
    ]


@pytest.mark.parametrize("more", [{"user_input": "Blurred"}, {"spans": [{"start": 0}]}])
def test_what_prodigys_blocks_ask_beside_a_choice_is_counted(more):
    table = read_votes(save("db.jsonl", task(1, "ann", accept=["owl"], _view_id="blocks", **more)))
    assert (votes(table), table.attrs["dropped"]) == (["1 accept ann owl"], {"not a choice": 1})


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("mark", [{"task_label": None}, {"taskType": "shortcut"}])
def test_zooniverses_shortcut_answers_the_task_that_it_skips(mark, order):
    skipped = [{"task": "T0", "value": []}, {"task": "T1", "value": ["Empty"]} | mark]
    owl = {"task": "T0", "value": [{"choice": "OWL", "answers": {"COUNT": "2", "YOUNG": "NO"}}]}
    weather = {"task": "T2", "task_label": "Weather?", "value": ["rain"]}
    path = save(
        "c.csv",
        classification(1, "ann", *skipped[::order]),
        classification(2, "bo", owl),
        classification(3, "cy", skipped[0], weather),
    )
    table = read_votes(path)
    assert votes(table) == ["70 T0 ann Empty", "70 T0 bo OWL", "70 T2 cy rain"]
    assert table.attrs["dropped"] == {"details of a survey": 2, "blank": 1}


@pytest.mark.parametrize(
    "header", ["_unit_id,_worker_id,_id,text,owl,dark", "id,annotator,annotation_id,text,owl,dark"]
)
def test_unmarked_answers_to_other_questions_are_counted(header):
    table = read_votes(write("e.csv", header, "1,ann,8,T,y,y", "1,bo,9,T,y,n"), answers="owl")
    assert votes(table) == ["1 owl ann y", "1 owl bo y"]
    assert table.attrs["dropped"] == {"to other questions": 2}


def test_label_studios_drafts_are_counted():
    answer = {"completed_by": 2, "result": [{"from_name": "q", "value": {"choices": ["x"]}}]}
    path = save("e.json", {"id": 1, "data": {}, "annotations": [answer], "drafts": [answer]})
    assert read_votes(path).attrs["dropped"] == {"draft": 1}


def test_mturks_fields_of_one_name_do_not_replace_one_another():
    header = "HITId,WorkerId,Answer.q.label,Answer.q,Answer.q.owl,Answer.q.bat"
    table = read_votes(write("batch.csv", header, "1,ann,x,y,true,false"))
    assert votes(table) == ["1 q.label ann x", "1 q ann y", "1 q_ ann owl"]


def test_covidences_reasons_are_in_its_notes():
    notes = ["Exclusion reason: No bats; Ann (2024-01-01): ask Bo; ", "Exclusion reason: Old; ", ""]
    rows = ({"Covidence #": f"#{number}", "Notes": note} for number, note in enumerate(notes))
    path = save("excluded.csv", *rows)
    assert read_votes(path)["noted_reason"].tolist() == ["No bats", "Old", None]
    with pytest.warns(UserWarning, match="Left out the reasons 'Old'"):
        table = read_votes(path, reasons={"no bats": "bats"})
    assert table["reason"].tolist() == ["bats", None, None]
    with pytest.raises(ValueError, match="no entry for 'No bats', 'Old'"):
        read_votes(path, reasons={"no owls": "owls"})

    write("pool.csv", "id,title", "#0,Owls", "#1,Bats", "#2,Moths")
    predicates = ["--predicate=bats", "--predicate=new"]
    tell = ["excluded.csv", "--map=Excluded on full text=no"]
    for name, options in {
        "a.db": [],
        "b.db": ["--reason=No bats=bats", "--reason=Old=new"],
    }.items():
        assert main(["start", name, "pool.csv", *predicates, "--budget=9"]) == 0
        assert main(["tell", name, *tell, *options]) == 0
    assert Campaign("b.db").votes()["reason"].dropna().tolist() == ["bats", "new"]


def test_reasons_are_not_mapped_in_vain():
    plain = write("ann.csv", "item,label", "a,no")
    with pytest.raises(ValueError, match="the votes come with none"):
        read_votes(plain, reasons={"old": "new"})
    with pytest.warns(UserWarning, match="No vote has a reason"):
        read_votes(write("bo.csv", "item,label,reason", "a,yes,"), reasons={"old": "new"})
    files = [plain, write("bo.csv", "item,label,reason", "a,no,old")]
    assert read_votes(files, reasons={"old": "new"})["reason"].tolist() == [None, "new"]


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (["Title,Covidence #", "Owls,#1"], {"label": "Verdict"}),
        (["HITId,WorkerId,Answer.q,Answer.r", "1,ann,x,y"], {"label": "Answer.q", "answers": "r"}),
        (["item,q,r", "a,x,y"], {"label": "q", "answers": "r"}),
    ],
)
def test_a_label_column_that_would_not_be_read_is_refused(lines, options):
    with pytest.raises(ValueError, match="--label-column"):
        read_votes(write("included.csv", *lines), **options)


def test_a_batchs_labels_come_from_the_column_that_is_named():
    header = "HITId,WorkerId,Input.item,Input.predicate,Answer.label,Answer.r"
    path = write("batch.csv", header, "1,ann,a,p,x,y")
    assert votes(read_votes(path)) == ["a p ann x"]
    assert votes(read_votes(path, label="Answer.r")) == ["a p ann y"]


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="pipes have no path here")
def test_an_export_is_recognised_in_a_pipe():
    output, input_ = os.pipe()
    os.write(input_, b"HITId,WorkerId,AssignmentStatus,Answer.q\n1,a,Approved,x\n1,b,Rejected,y\n")
    os.close(input_)
    with open(output):
        assert votes(read_votes(f"/dev/fd/{output}")) == ["1 q a x"]


def test_a_worker_column_that_would_not_be_read_is_refused():
    header = "created_at,user_id,user_email,article_id,key,value"
    path = write("log.csv", header, "2024-01-01T09:00:00Z,5,ann,1,included,1")
    assert votes(read_votes(path, worker="user_email")) == ["rayyan-1 ann Included"]
    with pytest.raises(ValueError, match="no use for 'worker'"):
        read_votes(path, worker="user_id")


def test_long_runs_in_a_cell():
    n = 500_000  # the square of which would never end
    note = 'RAYYAN-INCLUSION: {"Ann"=>"Maybe"' + " " * n + "x"
    with pytest.raises(ValueError, match="are damaged"):
        read_votes(save("articles.csv", {"key": "a", "notes": note}))
    label = "['" + "\\'" * n
    assert read_votes(save("votes.csv", {"item": "a", "label": label}))["label"][0] == label


def test_an_export_without_answers_is_refused_even_if_some_rows_are_left_out():
    header = "INPUT:url,pet,ASSIGNMENT:worker_id,ASSIGNMENT:status"
    path = write("toloka.csv", header, "a,cat,ann,APPROVED", "a,,bo,EXPIRED")
    with pytest.raises(ValueError, match="found no answers"):
        read_votes(path, format="toloka")
