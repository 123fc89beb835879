"""What a vote carries beside its label: a score, a reason, an id, a time and the item's text."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from skcrowd import ActiveHybridClassifier, Votes
from skcrowd.io import read_items, read_rayyan, read_table, read_votes, write_batch


@pytest.fixture
def save(tmp_path):
    def save(*lines, name="votes.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / name

    return save


def test_scores_are_read_only_from_a_named_column(save):
    path = save("item;p;score", "a;0,9;4", "b;25%;5", "c;;1")
    table = read_votes(path, score="P")
    np.testing.assert_array_equal(table["score"], [0.9, 0.25, np.nan])
    assert Votes.from_long(table, score="score").to_long()["label"].tolist() == [1, 0]
    with pytest.raises(ValueError, match=r"line 2: the score is '4'; .* from 0 to 1"):
        read_table(path, score="score")
    with pytest.raises(ValueError, match="cannot serve several votes"):
        read_table(path, score="p", voters=["score"])


def test_a_score_takes_the_spelling_of_the_labels(save):
    table = read_table(save("item,label,p", "a,include,", "b,,0.1"), score="p")
    assert Votes.from_long(table, score="score").classes.tolist() == ["exclude", "include"]


def test_reasons_are_mapped_onto_predicates(save):
    path = save("item,label,Why", "a,no,Too young", "b,no,dup", "c,no,trial", "d,yes,")
    reasons = {"too young": "older", "survey": "trial", "dup": None}
    table = read_votes(path, reason="why", reasons=reasons)
    assert table["reason"].tolist() == ["older", None, "trial", None]
    with pytest.raises(ValueError, match=r"line 3: .* no entry for 'dup', 'trial'"):
        read_table(path, reason="why", reasons={"too young": "older"})
    assert read_table(save("item,label,REASON", "a,no,x"))["reason"].tolist() == ["x"]


def test_a_rayyan_log_goes_into_a_run_with_several_predicates(save):
    log = save(
        "created_at,user_email,article_id,key,value",
        '2024-01-01T09:00:00Z,ann,0,"""__EXR__children""",1',
        '2024-01-01T09:00:01Z,ann,0,"""__EXR__survey""",1',
        "2024-01-01T09:00:02Z,ann,0,included,-1",
        '2024-01-02T09:00:00Z,bo,1,"""__EXR__survey""",deleted',
        '2024-01-01T09:00:03Z,bo,1,"""__EXR__survey""",1',
        '2024-01-01T09:00:04Z,bo,1,"""__EXR__children""",1',
        "2024-01-01T09:00:05Z,bo,1,included,-1",
        '2024-01-01T09:00:06Z,bo,2,"""__EXR__survey""",1',
        "2024-01-01T09:00:07Z,bo,2,included,1",
    )
    assert read_rayyan(log)["reason"].tolist() == ["children | survey", "children", None]
    table = read_rayyan(log, item="article_id", reasons={"survey": "trial", "children": "older"})
    assert table["reason"].tolist() == ["trial", "older", None]
    run = ActiveHybridClassifier(predicates=["trial", "older"], random_state=0).fit(np.eye(6))
    run.tell(table.astype({"item": int}))
    assert run.predicate_proba_[:2].argmin(axis=1).tolist() == [0, 1]


def test_pooled_reasons_go_only_to_a_sole_exclusion(save):
    note = 'RAYYAN-INCLUSION: {"A"=>"Excluded", "B"=>"%s"} | RAYYAN-EXCLUSION-REASONS: y,x'
    notes = [note % "Included" + ' | USER-NOTES: {"A"=>["z"]}', note % "Excluded"]
    path = save(pd.DataFrame({"key": ["a", "b"], "title": "T", "notes": notes}).to_csv(index=False))
    with pytest.warns(UserWarning, match="left out the reasons of 1 articles"):
        table = read_rayyan(path)
    assert table["reason"].tolist() == ["x | y", None, None, None]
    assert set(table["text"]) == {"T"}


@pytest.mark.parametrize(
    ("format", "header", "new", "old"),
    [
        ("table", "item,worker,answer_id,Timestamp", "2024-07-01 10:00", "2024-07-01T11:00+02:00"),
        (
            "mturk",
            "HITId,WorkerId,AssignmentId,SubmitTime",
            "Mon Jul 01 03:00:00 PDT 2024",
            "Mon Jul 01 01:00:00 PST 2024",
        ),
        (
            "label_studio",
            "id,annotator,annotation_id,updated_at",
            "2024-07-01T10:00Z",
            "2024-07-01T09:00Z",
        ),
        (
            "toloka",
            "ASSIGNMENT:task_id,ASSIGNMENT:worker_id,ASSIGNMENT:assignment_id,ASSIGNMENT:started",
            "2024-07-01T10:00:00.000",
            "2024-07-01T09:00:00",
        ),
        ("appen", "_unit_id,_worker_id,_id,_created_at", "7/1/2024 10:00:00", "7/1/2024 09:00:00"),
    ],
)
def test_the_oldest_answer_comes_first_and_each_comes_once(save, format, header, new, old):
    fields = {"mturk": "Input.text,Answer.q", "toloka": "INPUT:text,OUTPUT:q"}.get(format, "text,q")
    rows = [f"{header},{fields}", f"a,w,02,{new},Bees,yes", f"a,w,01,{old},Bees,no"]
    for paths in (
        save(*rows, rows[2]),
        [save(*rows, name="all.csv"), save(*rows[::2], name="1.csv")],
    ):
        table = read_votes(paths, format=format, answers="q")
        assert table[["answer", "label", "text"]].to_numpy().tolist() == [
            ["01", "no", "Bees"],
            ["02", "yes", "Bees"],
        ]
        assert table["time"].tolist() == [pd.Timestamp(f"2024-07-01 {h}:00Z") for h in (9, 10)]
        assert table.attrs["dropped"] == {"repeated": 1}


def test_a_tables_own_answer_and_time_are_not_taken_for_ours(save):
    table = read_table(save("item,worker,label,answer,time", "a,w,yes,Paris,2024"))
    assert not {"answer", "time", "text", "reason"} & set(table)
    assert table.loc[0, ["answer.1", "time.1"]].tolist() == ["Paris", "2024"]
    with pytest.warns(UserWarning, match="'2/1/2024 9:00' is not a time"):
        read_table(save("item,worker,label,time", "a,w,yes,2/1/2024 9:00", "a,w,no,1/2/2024 9:00"))


@pytest.mark.parametrize(
    "time", ["%d/03/2024 9:00", "3/%d/2024 9:00", "2024/03/%d 09:00", "%d Mar 2024 09:00"]
)
def test_times_that_can_be_read_in_one_way_only(save, time):
    rows = (f"a,w,{day},{day}.0,{time % day}" for day in (14, 2))
    table = read_table(save("item,worker,label,answer_id,time", *rows))
    assert table["time"].tolist() == [pd.Timestamp(f"2024-03-{d} 09:00Z") for d in ("02", "14")]
    assert table["answer"].tolist() == ["2", "14"]


def test_a_sheet_may_have_a_reason_and_a_time_for_each_voter(save):
    path = save("id,Ann,reason,time,Bo,reason,time", "1,no,x,3,no,y,4")
    assert read_table(path, voters=["Ann", "Bo"])["worker"].tolist() == ["Ann", "Bo"]


def test_answer_ids_of_separate_installations_stay_apart(save):
    paths = [save("id,annotator,annotation_id,doc,q", "1,1,1,a,x", name=f"{n}.csv") for n in "AB"]
    table = read_votes(paths, format="label_studio", item="doc", answers="q", worker_per_file=True)
    assert table["answer"].tolist() == ["A:1", "B:1"]


@pytest.mark.parametrize("format", ["table", "sheets"])
def test_a_batch_has_room_for_a_reason_but_shows_none(tmp_path, format):
    batch = pd.DataFrame(
        [{"item": "a", "predicate": "*", "worker": "w", "text": "T", "reason": "x"}]
    )
    (path,) = write_batch(batch, tmp_path / "batch.csv", format=format)
    assert path.read_text().split() == ["item,predicate,worker,text,label,reason", "a,*,w,T,,"]


def test_choices_are_one_label_in_any_order_and_notation(save):
    cells = ["b#a", "b#a", "a; b", "\"['a', 'b']\"", '"1,2"', '"2,1"', "C#", "C"]
    with pytest.warns(UserWarning, match="'a; b' as 'b#a'"):
        table = read_table(save("item,label", *(f"x,{cell}" for cell in cells)))
    assert table["label"].tolist() == ["b#a"] * 4 + ["1,2", "2,1", "C#", "C"]
    lines = save('{"id": 1, "label": ["b", "a"]}', '{"id": 2, "label": []}', name="ann.jsonl")
    assert read_table(lines, item="id")["label"].tolist() == ["a | b", None]


def test_a_small_file_needs_little_memory(save):
    path = save("item,label", "a,yes")
    tracemalloc.start()
    try:
        read_table(path)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_invented_ids_are_marked(save):
    assert read_items(save("text", "a")).attrs["invented_ids"]
    assert "invented_ids" not in read_items(save("id,text", "1,a")).attrs


@pytest.mark.parametrize(
    "both",
    [
        *(f"cat{mark}dog" for mark in ["|", " | ", ";", "; ", ",", ", ", "#", "\n", "/", "+", " "]),
        *["['cat', 'dog']", '["dog","cat"]', "['cat' 'dog']", '{"choices": ["cat", "dog"]}'],
    ],
)
@pytest.mark.parametrize(
    ("format", "header"),
    [
        ("table", "item,worker,topic"),
        ("mturk", "HITId,WorkerId,Answer.topic"),
        ("toloka", "INPUT:id,ASSIGNMENT:worker_id,OUTPUT:topic"),
        ("appen", "_unit_id,_worker_id,topic"),
    ],
)
def test_one_choice_is_found_behind_any_separator(save, format, header, both):
    quoted = both.replace('"', '""')
    path = save(header, f'1,a,"{quoted}"', "1,b,cat", "1,c,dog")
    table = read_votes(path, format=format, answers="topic.cat")
    assert table["label"].tolist() == ["true", "true", "false"]
    with pytest.warns(UserWarning, match=r"several of 'cat', 'dog'.*--answer 'topic\.\*'"):
        read_votes(path, format=format, answers="topic")


@pytest.mark.parametrize(
    ("lines", "options", "question"),
    [
        (["item,label", "1,a;b", "2,b", "3,"], {}, "label"),
        (["item,tags", "1,a;b", "2,b", "3,"], {"label": "tags"}, "label"),
        (["item,Ann", "1,a;b", "2,b", "3,"], {"voters": ["Ann"]}, "label"),
        (["item,predicate,label", "1,q,a;b", "2,q,b", "3,q,", "1,r,c"], {}, "q"),
    ],
)
def test_a_question_per_choice_in_every_kind_of_table(save, lines, options, question):
    table = read_table(save(*lines), answers=f"{question}.*", **options).dropna(subset="label")
    assert table["predicate"].tolist() == [f"{question}.a", f"{question}.b"] * 2
    assert table["label"].tolist() == ["true", "true", "false", "true"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "labels",
    [
        ["Yes, surely", "Yes, maybe", "No, surely", "No, maybe"],
        ["good", "very good", "bad", "very bad"],
        ["C", "C#", "C++", "n/a"],
    ],
)
def test_a_separator_inside_a_choice_separates_nothing(save, labels):
    path = save("item,label", *(f'{i},"{label}"' for i, label in enumerate(labels)))
    assert read_table(path)["label"].tolist() == labels
    table = read_table(path, answers=f"label.{labels[0]}")
    assert table["label"].tolist() == ["true", "false", "false", "false"]


def test_a_comma_that_may_or_may_not_separate_gets_a_warning(save):
    path = save("item,label", "1,Yes", '2,"Yes, a lot"')
    with pytest.warns(UserWarning, match="Read 'Yes, a lot' as one choice"):
        assert read_table(path, answers="label.Yes")["label"].tolist() == ["true", "false"]


def test_a_choice_that_one_file_lacks_is_pointed_out(save):
    files = [save("item,label", "1,a|b", name="ann.csv"), save("item,label", "1,a", name="bo.csv")]
    with pytest.warns(UserWarning, match=r"bo\.csv has no votes on 'label\.b'"):
        read_votes(files, answers="label.*")
