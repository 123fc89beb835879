"""Tables from survey tools and forms, and tables that were pasted together."""

from pathlib import Path

import pandas as pd
import pytest

from skcrowd.cli import main
from skcrowd.io import read_table, read_votes


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*lines, name="survey.csv"):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return name


def votes(table):
    columns = table.filter(["item", "predicate", "worker", "label"])
    return [" ".join(filter(None, row)) for row in columns.to_numpy()]


def import_ids(n_columns):
    return ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in range(n_columns))


NAMES = "StartDate,Status,ResponseId,pid,photo,Q7"
ENGLISH = "Start Date,Response Type,Response ID,pid,photo,An owl?"
GERMAN = "Startdatum,Beantwortungstyp,Beantwortungs-ID,pid,photo,Eine Eule?"
COLUMNS = {"item": "photo", "worker": "pid", "label": "Q7"}


@pytest.mark.parametrize(
    "below", [[ENGLISH, import_ids(6)], [GERMAN, import_ids(6)], [ENGLISH], [GERMAN], []]
)
@pytest.mark.parametrize(
    "statuses", [("IP Address", "Survey Preview", "Survey Test", "Spam"), ("0", "1", "2", "8")]
)
def test_qualtrics_headings_and_trial_runs_are_no_votes(below, statuses):
    real, preview, test, spam = statuses
    first = [f"2024-05-01,{preview},R_a,,,Yes", f"2024-05-02,{real},R_b,ann,a,No"]
    second = [f"2024-05-03,{status},R_c,bo,a,Yes" for status in (test, spam, real)]
    table = read_table(write(NAMES, *below, *first, NAMES, *below, *second), **COLUMNS)
    assert votes(table) == ["a ann No", "a bo Yes"]
    assert table.attrs["dropped"] == {"preview": 1, "test": 1, "spam": 1}


def test_a_preview_is_also_known_by_its_channel():
    path = write("DistributionChannel,item,label", "preview,a,x", "email,a,y")
    assert votes(read_table(path)) == ["a y"]


def test_the_status_in_a_table_of_ones_own_means_nothing():
    path = write("ResponseId,Status,item,label", "1,1,a,x", "2,Spam,b,y")
    assert votes(read_table(path)) == ["a x", "b y"]


def test_surveymonkeys_second_row_names_the_parts_of_a_question():
    path = write(
        "Respondent ID,Collector ID,Photo,An owl?,,How is it?,",
        ",,Open-Ended Response,Response,Other,sharp,dark",
        "11,5,a,Yes,,very,no",
    )
    columns = {"item": "Photo", "worker": "Respondent ID"}
    assert votes(read_table(path, label="An owl?", **columns)) == ["a 11 Yes"]
    assert votes(read_table(path, label="How is it? [dark]", **columns)) == ["a 11 no"]


@pytest.mark.parametrize(
    "again", [["Item,WORKER,Label"], ['\ufeff"item",worker,label'], ["item,worker,label", "-,-,-"]]
)
def test_a_header_that_is_repeated_in_another_form_is_no_vote(again):
    path = write("item,worker,label", "a,ann,x", *again, "a,bo,y")
    assert votes(read_table(path)) == ["a ann x", "a bo y"]


@pytest.mark.parametrize("again", ["worker,item,label", "item,annotator,label"])
def test_tables_with_different_headers_cannot_share_a_file(again):
    with pytest.raises(ValueError, match="line 3: a second header"):
        read_table(write("item,worker,label", "a,ann,x", again, "bo,a,y"))


def test_ticks_that_repeat_their_headings_are_no_header():
    path = write("item,owl,bat", "a,owl,bat", "b,owl,bat")
    assert len(read_table(path, answers=["owl", "bat"])) == 4


def test_rows_above_the_header_are_not_skipped_in_silence():
    with pytest.warns(UserWarning, match="line 3 was taken for the header, and the 2 rows above"):
        read_table(write("a,x", "b,y", "item,label", "c,x"))


FORM = [
    "Timestamp,Username,Owl? [007],Owl? [b],Dark? [007],Comments",
    "2024/05/01 9:00:00 AM GMT+2,ann,Yes,No,No,Fun",
    "2024/05/01 1:00:00 PM GMT+2,bo,Yes,,Yes,",
]


def test_a_row_per_person_and_a_column_per_item():
    path = write(*FORM)
    table = read_table(path, worker="Username", votes_on="owl? [*]")
    assert votes(table) == ["007 ann Yes", "b ann No", "007 bo Yes"]
    assert table["line"].tolist() == [2, 2, 3]
    options = ["--worker-column", "Username", "--votes-on", "Owl? [*]"]
    assert main(["aggregate", path, *options, "-o", "labels.csv"]) == 0
    labels = pd.read_csv("labels.csv", dtype=str)
    assert labels[["item", "n_votes"]].to_numpy().tolist() == [["007", "2"], ["b", "1"]]


def test_several_grids_are_several_questions():
    options = {"worker": "Username", "votes_on": ["Owl? [*]", "Dark? [*]"]}
    table = read_table(write(*FORM), answers={"Dark?": "dark"}, **options)
    assert votes(table) == ["007 dark ann No", "007 dark bo Yes"]
    assert table.attrs["dropped"] == {"to other questions": 3}


@pytest.mark.parametrize("votes_on", ["*", ["a", "b"]])
def test_respondents_without_a_name_are_different_people(votes_on):
    rows = ["ID,Start time,Email,a,b", "1,9:00,anonymous,x,y", "2,9:05,anonymous,x,x"]
    files = [write(*rows, name=name) for name in ("may.csv", "june.csv")]
    with pytest.warns(UserWarning, match="2 rows name no worker"):
        table = read_votes(files, worker="Email", votes_on=votes_on)
    assert table["item"].tolist() == ["a", "b"] * 4
    assert table["worker"].nunique() == 4


@pytest.mark.parametrize(("votes_on", "ids"), [("Q7_*", "12"), ("An owl? - *", "ab")])
def test_a_matrix_in_qualtrics_by_its_names_or_its_wording(votes_on, ids):
    path = write(
        "StartDate,Status,ResponseId,Q7_1,Q7_2,pid",
        "Start Date,Response Type,Response ID,An owl? - a,An owl? - b,pid",
        import_ids(6),
        "2024-05-01,Survey Preview,R_a,No,No,",
        "2024-05-02,IP Address,R_b,Yes,No,ann",
    )
    table = read_table(path, worker="pid", votes_on=votes_on)
    assert votes(table) == [f"{ids[0]} ann Yes", f"{ids[1]} ann No"]
    assert table.attrs["dropped"] == {"preview": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"votes_on": "Bat? [*]"}, r"No column 'Bat\? \[\*\]' among"),
        ({"votes_on": "Owl? [*]", "item": "Username"}, "name no item"),
        ({"votes_on": "Owl? [*]", "voters": "Username"}, "no --votes-on"),
        ({"votes_on": "Owl? [*]", "reason": "Comments"}, "cannot serve several votes"),
        ({}, "If each item has one, name those"),
    ],
)
def test_mistakes_about_the_items_columns_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        read_table(write(*FORM), **options)


def test_qualtrics_headings_behind_a_column_that_was_added():
    path = write("batch,photo,Q7", ",Foto,Eine Eule?", "," + import_ids(2), "1,a,Yes")
    assert votes(read_table(path, item="photo", label="Q7")) == ["a Yes"]


def test_the_question_of_one_grid_can_be_named():
    options = {"worker": "Username", "votes_on": "Dark? [*]", "answers": {"label": "dark"}}
    assert votes(read_table(write(*FORM), **options)) == ["007 dark ann No", "007 dark bo Yes"]
