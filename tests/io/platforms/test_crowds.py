import csv
import json

import pytest

from skcrowd import Votes
from skcrowd.io import (
    read_appen,
    read_label_studio,
    read_mturk,
    read_rayyan,
    read_toloka,
    read_votes,
)


@pytest.fixture
def save(tmp_path):
    def save(*rows, name="export.csv"):
        path = tmp_path / name
        with path.open("w", newline="", encoding="utf-8") as file:
            if name.endswith(".json"):
                json.dump(rows, file)
            else:
                writer = csv.writer(file, delimiter="\t" if name.endswith(".tsv") else ",")
                writer.writerows(row.split() if isinstance(row, str) else row for row in rows)
        return path

    return save


def votes(table):
    """Each vote as words, once it is known to go into Votes."""
    assert Votes.from_long(table, gold="gold").n_votes == table["label"].count()
    columns = table.filter(["item", "predicate", "worker", "label", "gold"])
    return [" ".join(filter(None, row)) for row in columns.to_numpy()]


def test_mturk_drops_rejections_and_accepts_short_rows(save):
    path = save(
        "HITId WorkerId AssignmentStatus Input.id Answer.pet.label Approve Reject",
        "H1 W1 Submitted 007 cat",
        "H2 W2 Approved 007 dog",
        "H2 W3 Rejected 007 cat",
        ["H2", "W4", "Submitted", "007", "cat", "", "Too fast"],
    )
    table = read_mturk(path)
    assert votes(table) == ["H1 pet W1 cat", "H2 pet W2 dog"]
    assert table.attrs["dropped"] == {"rejected": 2}
    for name in ("id", "Input.id"):
        assert votes(read_mturk(path, item=name)) == ["007 pet W1 cat", "007 pet W2 dog"]


def test_mturk_answer_shapes(save):
    fields = ["q.yes", "q.no", "tags.labels", "spam.on", "stars"]
    columns = save(
        ["HITId", "WorkerId", *(f"Answer.{name}" for name in fields)],
        ["H", "A", "true", "false", '["b","a"]', "false", "4"],
        ["H", "B", "FALSE", "TRUE", "[]", "true", ""],
    )
    first = {"q": {"yes": True, "no": False}, "tags": '{"labels": ["b", "a"]}', "stars": 4}
    second = {"q": {"yes": False, "no": True}, "tags": {"labels": []}}
    packed = save(
        "HITId WorkerId Answer.taskAnswers",
        ["H", "A", json.dumps([first | {"spam": {"on": False}}])],
        ["H", "B", json.dumps([second | {"spam": {"on": True}}])],
        name="packed.csv",
    )
    for path in (columns, packed):
        assert sorted(votes(read_mturk(path))) == [
            "H q A yes",
            "H q B no",
            "H spam A false",
            "H spam B true",
            "H stars A 4",
            "H tags A a | b",
        ]
        assert votes(read_mturk(path, answers="tags.a")) == ["H tags.a A true", "H tags.a B false"]


def test_mturk_with_several_items_in_a_hit(save):
    path = save(
        "HITId WorkerId Input.url1 Input.url2 Answer.pet1 Answer.pet2",
        "H1 W a b cat dog",
        ["H2", "W", "c", "", "dog", ""],
    )
    assert votes(read_mturk(path, item="url")) == ["a pet W cat", "b pet W dog", "c pet W dog"]


def test_mturk_gives_no_item_the_answer_about_another(save):
    inputs = "Input.url1 Input.url2 Input.decoy1 Input.decoy2"
    answers = (
        "Answer.url_1_dark Answer.url_2_dark Answer.decoy1 Answer.decoy2 Answer.age1 Answer.why"
    )
    path = save(f"HITId WorkerId {inputs} {answers}", "H W a b c d yes no x y 40 fun")
    table = read_mturk(path, item="url")
    assert votes(table) == ["a url_dark W yes", "b url_dark W no"]
    assert table.attrs["dropped"] == {"not about one url": 4}
    assert votes(read_mturk(path, item="decoy")) == ["c decoy W x", "d decoy W y"]
    one = read_mturk(path, item="url1")
    assert "url_2_dark" not in set(one["predicate"])
    assert one.attrs["dropped"] == {"about another url": 1}


def test_mturk_pairs_no_answers_that_are_numbered_otherwise(save):
    path = save("HITId WorkerId Input.url1 Input.url2 Answer.q0 Answer.q1", "H W a b cat dog")
    table = read_mturk(path, item="url")
    assert (len(table), table.attrs["dropped"]) == (0, {"not about one url": 2})


@pytest.mark.parametrize("buttons", ["r1.yes r2.no", "other.yes label.no", "yes.on no.on"])
def test_mturk_radio_buttons_with_a_name_each(save, buttons):
    header = "HITId WorkerId Input.item Input.predicate Answer." + buttons.replace(" ", " Answer.")
    path = save(header, "1 W a p true false", "2 W b p false true", "3 W c p false false")
    with pytest.warns(UserWarning, match="as the one question"):
        assert votes(read_mturk(path)) == ["a p W yes", "b p W no"]


def test_answers_to_other_questions_are_counted(save):
    table = read_mturk(save("HITId WorkerId Answer.a Answer.b", "H W 1 2"), answers="a")
    assert table.attrs["dropped"] == {"to other questions": 1}


def test_tolokas_pending_verdicts(save):
    header = "INPUT:id OUTPUT:q ASSIGNMENT:worker_id ACCEPT:verdict"
    table = read_toloka(save(header, "a x w1 +", "a y w2 -", "a x w3", name="pool.tsv"))
    assert (votes(table), table.attrs["dropped"]) == (["a q w1 x", "a q w3 x"], {"rejected": 1})


def test_toloka(save):
    header = "INPUT:text OUTPUT:stars GOLDEN:stars ASSIGNMENT:task_id ASSIGNMENT:worker_id"
    path = save(
        header + " ASSIGNMENT:status",
        ["two\r\nlines", "1", "", "t1", "w1", "APPROVED"],
        ["x", "", "3", "t2", "w1", "EXPIRED"],
        ["x", "2", "3", "t2", "w2", "SUBMITTED"],
        ["x", "0", "3", "t2", "w3", "REJECTED"],
        name="pool.tsv",
    )
    table = read_toloka(path)
    assert votes(table) == ["t1 stars w1 1", "t2 stars w2 2 3"]
    assert table["line"].tolist() == [2, 5]
    assert table.attrs["dropped"] == {"expired": 1, "rejected": 1}


def test_appen(save):
    path = save(
        "_unit_id _golden _tainted _worker_id _ip spam topics text spam_gold",
        ["1", "true", "false", "7", "::1", "true", "pets\nfood", "Buy", "true"],
        ["1", "true", "false", "8", "::1", "", "food", "buy.", "true"],
        ["2", "false", "true", "9", "::1", "true", "pets", "Hi", ""],
        ["2", "false", "false", "7", "::1", "", "pets", "Hi", "true"],
    )
    with pytest.warns(UserWarning, match="so 'spam', 'topics' were read"):
        table = read_appen(path)
    assert votes(table) == [
        "1 spam 7 true true",
        "1 topics 7 food | pets",
        "1 spam 8 false true",
        "1 topics 8 food",
        "2 spam 7 false",
        "2 topics 7 pets",
    ]
    assert table.attrs["dropped"] == {"tainted": 1}
    assert read_appen(path, answers="topics.pets")["label"].tolist() == ["true", "false", "true"]
    with pytest.raises(ValueError, match="nobody chose 'pest' for 'topics'; found 'food', 'pets'"):
        read_appen(path, answers="topics.pest")


def annotation(worker, *choices, **flags):
    result = [{"from_name": "pet", "type": "choices", "value": {"choices": choices}}]
    return {"completed_by": worker, "result": result if choices else [], **flags}


def test_label_studio_json(save):
    span = {"from_name": "name", "type": "labels", "value": {"start": 0, "labels": ["x"]}}
    annotations = [
        annotation({"id": 1, "email": "ann@example.org"}, "cat", ground_truth=True),
        annotation(None, "dog"),
        annotation(2, "dog", was_cancelled=True),
        annotation(3, "dog", reviews=[{"id": 1, "accepted": False}]),
        annotation(4),
        {"completed_by": 5, "result": [span]},
    ]
    path = save(
        {"id": 1, "data": {"id": "007"}, "annotations": annotations},
        {"id": 2, "data": {"id": "-5"}, "completions": [annotation(2, "dog", "cat")]},
        {"id": 3, "data": {"id": "x"}, "annotations": [], "predictions": [annotation(9, "cat")]},
        name="export.json",
    )
    table = read_label_studio(path, item="id")
    assert votes(table) == ["007 pet ann@example.org cat cat", "007 pet dog", "-5 pet 2 cat | dog"]
    reasons = ["cancelled", "rejected", "blank", "not a choice", "unannotated"]
    assert table.attrs["dropped"] == dict.fromkeys(reasons, 1)


def test_label_studio_with_a_list_of_items_in_a_task(save):
    result = [annotation(1, pet)["result"][0] | {"item_index": i} for i, pet in enumerate("xy")]
    result.append({"from_name": "best", "type": "pairwise", "value": {"selected": "left"}})
    task = {"id": 7, "data": {"images": ["a", "b"]}}
    path = save(task | {"annotations": [{"completed_by": 1, "result": result}]}, name="e.json")
    assert votes(read_label_studio(path, item="images")) == ["a pet 1 x", "b pet 1 y"]
    table = read_label_studio(path)
    assert votes(table) == ["7#0 pet 1 x", "7#1 pet 1 y"]
    assert table.attrs["dropped"] == {"not a choice": 1}


def test_spans_in_a_flat_export_are_no_labels(save):
    row = {"id": 1, "annotator": 1, "pet": "cat", "label": [{"start": 0, "labels": ["x"]}]}
    path = save(row, name="min.json")
    for answers, expected in ((None, []), ("pet", ["1 pet 1 cat"])):
        table = read_label_studio(path, answers=answers)
        assert (votes(table), table.attrs["dropped"]) == (expected, {"not a choice": 1})
    with pytest.raises(ValueError, match="'label' is not one choice"):
        read_label_studio(path, answers="label")


def test_an_annotation_from_a_target_storage(tmp_path):
    stored = annotation(3, "cat", id=9, task={"id": 4, "data": {"id": 1}})
    (tmp_path / "9").write_text(json.dumps(stored))
    with pytest.warns(UserWarning, match="--item-column id"):
        assert votes(read_label_studio(tmp_path / "9")) == ["4 pet 3 cat"]


def test_the_three_exports_of_label_studio_agree(save):
    several = {"choices": ["dog", "cat"]}
    both = [annotation(1, "cat"), annotation(2, "dog", "cat")]
    nested = save({"id": 5, "data": {"text": "x"}, "annotations": both}, name="full.json")
    minimal = save(
        {"id": 5, "annotator": 1, "text": "x", "pet": "cat", "lead_time": 1.5},
        {"id": 5, "annotator": 2, "text": "x", "pet": several, "lead_time": 2.5},
        name="min.json",
    )
    flat = save(
        "annotator id lead_time pet text",
        "1 5 1.5 cat x",
        ["2", "5", "2.5", json.dumps(several), "x"],
        ["", "6", "", "", "y"],
    )
    expected = ["5 pet 1 cat", "5 pet 2 cat | dog"]
    assert votes(read_label_studio(nested)) == expected
    for path in (minimal, flat):
        assert votes(read_label_studio(path, answers="pet")) == expected
        with pytest.warns(UserWarning, match="so 'pet' were read"):
            assert votes(read_label_studio(path)) == expected


def test_one_installation_of_label_studio_per_person(save):
    paths = [
        save("annotator id image pet", "1 1 /data/upload/2/0a1b2c3d-x.jpg cat", name="ann.csv"),
        save("annotator id image pet", "1 9 /data/upload/3/ffee0011-x.jpg dog", name="bo.csv"),
    ]
    options = {"format": "label_studio", "answers": "pet"}
    with pytest.raises(ValueError, match="only annotator 1"):
        read_votes(paths, item="image", **options)
    with pytest.raises(ValueError, match="Task ids differ"):
        read_votes(paths, worker_per_file=True, **options)
    table = read_votes(paths, item="image", worker_per_file=True, **options)
    assert votes(table) == ["x.jpg pet ann cat", "x.jpg pet bo dog"]


def test_two_uploads_of_one_name_stay_apart(save):
    uploads = [f"1 {n} /data/upload/2/0a1b2c3{n}-x.jpg cat" for n in (1, 2)]
    table = read_label_studio(save("annotator id image pet", *uploads), item="image", answers="pet")
    assert table["item"].nunique() == 2


def test_rayyan_articles_and_log_agree(save, tmp_path):
    note = (
        'Cited by: 3 | RAYYAN-INCLUSION: {"Ann "=>"Included", "B. \\"Bo\\""=>"Maybe"} | '
        'USER-NOTES: {"Ann "=>"Excluded"}'
    )
    expected = ["rayyan-1 Ann Included", 'rayyan-1 B. "Bo" Maybe']
    articles = read_rayyan(save("key notes", ["rayyan-1", note], ["rayyan-2", ""]))
    assert (votes(articles), articles.attrs["dropped"]) == (expected, {"undecided": 1})
    (tmp_path / "articles.ris").write_text(f"TY  - JOUR\nAN  - rayyan-1\nN1  - {note}\nER  -\n")
    assert votes(read_rayyan(tmp_path / "articles.ris")) == expected
    log = save(
        "created_at user_email article_id key value",
        "2024-01-02T09:00:00Z Ann 1 included 1",
        "2024-01-01T09:00:00.5Z Ann 1 included -1",
        "2024-01-03T09:00:00Z Ann 1 __EXR__age 1",
        ["2024-01-01T09:00:00Z", 'B. "Bo"', "1", "included", "0"],
        "2024-01-01T09:00:00Z Ann 2 included 1",
        "2024-01-02T09:00:00Z Ann 2 included deleted",
    )
    table = read_rayyan(log)
    assert (votes(table), table.attrs["dropped"]) == (
        expected[::-1],
        {"replaced": 2, "withdrawn": 1},
    )


@pytest.mark.parametrize(
    ("reader", "rows", "message"),
    [
        (read_mturk, ["item label", "a 1"], "No column 'HITId'"),
        (read_mturk, ["HITId WorkerId", "H W"], "found no answers"),
        (read_mturk, ["HITId WorkerId AssignmentStatus", "H W Paid"], "line 2: .* 'Paid'"),
        (read_mturk, ["HITId WorkerId Answer.a Answer.b", "H W 1"], "line 2: 3 cells"),
        (read_mturk, ["HITId WorkerId Answer.taskAnswers", "H W [{"], "line 2: not valid JSON"),
        (read_toloka, ["INPUT:a INPUT:b OUTPUT:c ASSIGNMENT:worker_id", "1 2 3 w"], "no task ids"),
        (read_appen, ["_unit_id _trusted_judgments q", "1 3 a"], "aggregated report"),
        (read_appen, ["_unit_id _worker_id _tainted q", "1 3 WAHR a"], "line 2: _tainted is"),
        (read_label_studio, ["annotator id pet", "1 1 cat"], "name their columns.*'pet'"),
        (read_rayyan, ["key notes", ["k", 'RAYYAN-INCLUSION: {"A"=>"Inc']], "line 2: .*damaged"),
    ],
)
def test_an_unusable_export_is_refused(save, reader, rows, message):
    with pytest.raises(ValueError, match=message):
        reader(save(*rows))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"id": 1},\n{"id"', "export.json: not valid JSON.*line 2"),
        ("[" * 100_000, "nested too deeply"),
        ("[1]", "task 1: expected an object"),
        ('[{"annotations": []}, {"annotations": [3]}]', "export.json, task 2: not laid out"),
    ],
    ids=["cut", "deep", "numbers", "layout"],
)
def test_unusable_json_is_refused(tmp_path, text, message):
    (tmp_path / "export.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_label_studio(tmp_path / "export.json")
