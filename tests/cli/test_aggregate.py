from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from skcrowd._utils.text import gist, whose_text
from skcrowd.cli import main


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def aggregate(*arguments):
    assert main(["aggregate", *arguments, "-o", "labels.csv"]) == 0
    return pd.read_csv("labels.csv", dtype={"item": str, "label": str})


def simulate(accuracies, n_items=200):
    rng = np.random.RandomState(0)
    truth = pd.Series(rng.rand(n_items) < 0.5, [f"{i:03}" for i in range(n_items)])
    wide = pd.DataFrame({name: truth == (rng.rand(n_items) < p) for name, p in accuracies.items()})
    return truth, wide.rename_axis("item")


def test_it_beats_the_majority_and_finds_the_spammers(capsys):
    truth, wide = simulate({"ann": 0.95, "bo": 0.9, "cy": 0.5, "di": 0.5, "ed": 0.85})
    wide.melt(var_name="worker", value_name="label", ignore_index=False).to_csv("votes.csv")
    labels = aggregate("votes.csv", "--worker-report", "workers.csv")
    assert labels["item"].tolist() == truth.index.tolist()
    accuracy = np.mean((labels["label"] == "True") == truth.to_numpy())
    assert accuracy > np.mean((wide.mean(axis=1) > 0.5) == truth)
    assert pd.read_csv("workers.csv").query("likely_spammer")["worker"].tolist() == ["cy", "di"]
    assert "1000 votes by 5 workers on 200 items" in capsys.readouterr().out


def aggregate_with_texts(truth, wide):
    """Give the votes on 150 items and the texts of all; return whether each label is right."""
    wide[:150].to_csv("votes.csv")
    texts = truth.map({True: "cheap pills", False: "lunch today"})
    texts.rename("body").rename_axis("id").to_csv("pool.csv")
    options = [f"--voter={name}" for name in wide] + ["--map", "true=spam", "--map", "false=ham"]
    labels = aggregate("votes.csv", *options, "--items=pool.csv", "--text=body")
    assert labels["n_votes"].tolist() == [wide.shape[1]] * 150 + [0] * 50
    return (labels["label"] == "spam") == truth.to_numpy()


def test_texts_correct_votes_and_label_the_rest():
    truth, wide = simulate({"ann": 0.8})
    right = aggregate_with_texts(truth, wide)
    assert right[150:].all()
    assert right[:150].mean() > (wide["ann"] == truth)[:150].mean()


def test_texts_settle_split_votes():
    truth, wide = simulate({"ann": 0.8, "bo": 0.8})
    right = aggregate_with_texts(truth, wide)
    assert right[150:].all()
    assert right[:150][(wide["ann"] != wide["bo"]).to_numpy()[:150]].all()


def test_each_question_of_an_export_has_its_own_labels(capsys):
    ids = [f"H{i}" for i in range(30)]
    export = {"HITId": ids, "WorkerId": "W", "AssignmentStatus": ["Rejected"] + ["Approved"] * 29}
    answers = {"Answer.pet": ["cat", "dog"] * 15, "Answer.stars": 5, "Answer.why": ids}
    pd.DataFrame(export | answers).to_csv("batch.csv", index=False)
    labels = aggregate("batch.csv", "--format", "mturk")
    assert labels.groupby("predicate")["label"].agg(set).to_dict() == {
        "pet": {"cat", "dog"},
        "stars": {"5"},
    }
    notes = capsys.readouterr().err
    assert "Left out: 1 rejected" in notes
    assert "why: left out" in notes
    assert set(aggregate("batch.csv", "--format=mturk", "--answer=pet=kind")["predicate"]) == {
        "kind"
    }


def test_gold_overrules_votes_and_replaced_votes_are_counted(tmp_path, capsys):
    (tmp_path / "votes.csv").write_text("item,worker,label,gold\na,w,x,y\nb,w,y,\nb,w,x,\nc,v,x,\n")
    assert aggregate("votes.csv").loc[0, ["label", "probability"]].tolist() == ["y", 1]
    assert "1 votes gave way" in capsys.readouterr().err


def test_texts_without_spaces_teach_the_machine(capsys):
    titles = [f"{a}{b}的{c}" for a in "东南西北" for b in "山河湖海林" for c in ("实验", "问卷")]
    pd.DataFrame({"Title": titles}).to_csv("pool.csv", index=False)
    truth = ["yes", "no"] * 20
    pd.DataFrame({"item": range(1, 21), "a": truth[:20], "b": truth[:20]}).to_csv("votes.csv")
    labels = aggregate("votes.csv", "--voter=a", "--voter=b", "--items=pool.csv")
    assert labels["label"].tolist() == truth
    assert "taken from 'Title'. Found no abstracts" in capsys.readouterr().err


def test_a_join_is_checked_against_the_texts(tmp_path, capsys):
    (tmp_path / "pool.csv").write_text("title,abstract\nOwls at night,Few\nBats at night,Many\n")
    (tmp_path / "votes.csv").write_text("item,text,label\n1,OWLS at night.,a\n2,Bats,b\n")
    aggregate("votes.csv", "--items=pool.csv")
    (tmp_path / "votes.csv").write_text("item,text,label\n1,Bats at night. Many,a\n")
    assert main(["aggregate", "votes.csv", "--items=pool.csv", "-o", "other.csv"]) == 1
    assert "line 2: item '1' is 'Bats at night. Many', but" in capsys.readouterr().err


def test_agreement_is_shown(tmp_path, capsys):
    # Observed agreement is 3/4. Chance is 1/2 by each worker's shares and 17/32 by the pooled ones.
    (tmp_path / "votes.csv").write_text("item,ann,bo\na,x,x\nb,x,y\nc,y,y\nd,y,y\n")
    aggregate("votes.csv", "--voter=ann", "--voter=bo")
    out = capsys.readouterr().out
    assert "Krippendorff's alpha 0.53, Fleiss' kappa 0.47" in out
    assert "Cohen's kappa of ann and bo: 0.50 on 4 items" in out


def test_scores_vote_where_labels_are_blank(tmp_path):
    (tmp_path / "votes.csv").write_text("item,worker,p\na,model,0.9\nb,model,0.2\nc,model,0.8\n")
    assert aggregate("votes.csv", "--score-column=p")["label"].tolist() == ["yes", "no", "yes"]


def test_hundreds_of_classes():
    names = [f"c{i}" for i in range(300)]
    pd.DataFrame({"item": names, "a": names, "b": names}).to_csv("votes.csv")
    assert aggregate("votes.csv", "--voter=a", "--voter=b")["label"].tolist() == names


@pytest.mark.parametrize(
    ("no", "other"), [("exclude", "include"), ("0", "1"), ("Excluded", "Maybe")]
)
def test_a_tie_never_excludes(tmp_path, no, other):
    (tmp_path / "votes.csv").write_text(f"item,worker,label\na,ann,{no}\na,bo,{other}\n")
    assert aggregate("votes.csv").loc[0, ["label", "tie"]].tolist() == [other, True]


def test_control_characters_do_not_reach_the_terminal(tmp_path, capsys):
    rows = "a,\x1b[2Jann\x9b\u202e,q\x07,x\nb,bo,r\x1b,\n"
    (tmp_path / "votes.csv").write_text("item,worker,predicate,label\n" + rows, "utf-8")
    aggregate("votes.csv", "--worker-report=workers.csv")
    shown = "".join(capsys.readouterr())
    assert shown.replace("\n", "").isprintable()
    assert r"\x1b[2Jann\x9b\u202e" in shown
    assert "\x1b[2Jann" in (tmp_path / "workers.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("votes", "arguments", "message"),
    [
        ("item,label\na,\n", [], "no votes"),
        ("item,label\na,1\nb\n", [], "votes.csv, line 3"),
        ("item,label\na,1\nb,2\n", ["--map", "1=yes"], "no entry for '2'"),
        ("item,label\nb,1\n", ["--items", "pool.csv"], "pool.csv lacks the voted items 'b'"),
        ("item,label\na,1\n", ["--id", "item"], "use --item-column"),
        ("item,label\na,1\n", ["--worker-report", "votes.csv"], "would overwrite"),
        ("item,label\na,1\n", ["--worker-report", "workers.pdf"], "must end in"),
    ],
)
def test_unusable_input_gets_one_line_and_writes_nothing(
    tmp_path, capsys, votes, arguments, message
):
    (tmp_path / "votes.csv").write_text(votes)
    (tmp_path / "pool.csv").write_text("id,text\na,hello\n")
    assert main(["aggregate", "votes.csv", "-o", "labels.csv", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "labels.csv").exists()
    assert (tmp_path / "votes.csv").read_text() == votes


@pytest.mark.parametrize(
    ("shown", "owner"),
    [
        ("OWLS &amp; bats<br>at night", "a"),
        ("Owls", "a"),  # cut short, although it is the whole of another text
        ("Nocturnal birds", "a"),
        ("Title: owls and bats at night (2020)", "a"),
        ("...", "a"),
        ("Moths & bats at night", "b"),
        ("Bees by day", None),
    ],
)
def test_a_shown_text_is_the_items_own_or_anothers_or_nobodys(shown, owner):
    pool = {"Owls & bats at night": "a", "Moths & bats at night": "b", "Owls": "c"}
    owners = {gist(text): item for text, item in pool.items()}
    assert whose_text(shown, "a", ["Owls & bats at night", "Nocturnal birds"], owners) == owner


def test_combinations_of_choices_are_refused_with_advice_that_works(tmp_path, capsys):
    ticks = [some for size in (1, 2) for some in combinations("abcdef", size)]
    rows = [f"{i},{worker},{'|'.join(some)}" for i, some in enumerate(ticks) for worker in "xyz"]
    (tmp_path / "votes.csv").write_text("\n".join(["item,worker,label", *rows]))
    assert main(["aggregate", "votes.csv", "-o", "labels.csv"]) == 1
    notes = capsys.readouterr().err
    assert "21 different labels are combinations of 6 choices" in notes
    assert "--answer 'label.*'" in notes
    labels = aggregate("votes.csv", "--answer", "label.*").query("predicate == 'label.c'")
    assert labels["label"].tolist() == [str("c" in some).lower() for some in ticks]


CHECK = ["--check", "old.csv", "--error-report", "errors.csv"]


@pytest.mark.parametrize("questions", [[], ["p"], ["p", "q"]])
def test_existing_labels_are_ranked(questions, capsys):
    truth, wide = simulate(dict.fromkeys("abcde", 0.95))
    table = wide.melt(var_name="worker", value_name="label", ignore_index=False)
    old = (truth ^ (truth.index == "007")).map({True: "TRUE", False: "false"})
    old = pd.concat([old, pd.Series({"unvoted": "true"})]).rename_axis("item").to_frame("label")
    if questions:
        table = pd.concat(table.assign(predicate=name) for name in questions)
    if len(questions) > 1:
        old = old.assign(predicate="Q")
    table.to_csv("votes.csv")
    old.to_csv("old.csv")
    aggregate("votes.csv", *CHECK)
    errors = pd.read_csv("errors.csv", dtype={"item": str})
    assert len(errors) == 200
    assert errors.loc[0, ["item", "suggested"]].tolist() == ["007", truth["007"]]
    assert errors["error_probability"].is_monotonic_decreasing
    assert "Left out 1 existing labels" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "options", "message"),
    [
        ("item,label\n1,yes\n", CHECK[:2], "give both"),
        ("item,label\n1,yes\n", [*CHECK[:3], "old.csv"], "would overwrite"),
        ("item,label\n1,yes\n1,no\n", CHECK, "has a label already"),
        ("item,label\nx,yes\n", CHECK, "Use the same ids"),
        ("item,label\n1,spam\n", CHECK, "spell them alike"),
        ("item,predicate,label\n1,p,yes\n", CHECK, "the predicate 'p' has no votes"),
    ],
)
def test_labels_that_cannot_be_checked_are_refused(old, options, message, tmp_path, capsys):
    (tmp_path / "votes.csv").write_text("item,worker,label\n1,ann,yes\n2,ann,no\n")
    (tmp_path / "old.csv").write_text(old)
    assert main(["aggregate", "votes.csv", "-o", "labels.csv", *options]) != 0
    assert message in capsys.readouterr().err
    assert not (tmp_path / "labels.csv").exists()


@pytest.mark.parametrize("option", ["--items", "--gold"])
def test_the_sheet_is_chosen_in_whichever_file_is_a_workbook(option, capsys):
    pd.DataFrame({"item": ["a", "b"], "label": ["x", "y"]}).to_csv("votes.csv", index=False)
    with pd.ExcelWriter("book.xlsx") as book:
        for name, items in {"May": ["c", "d"], "June": ["a", "b"]}.items():
            table = pd.DataFrame({"item": items, "label": ["x", "y"], "text": ["Owls", "Bats"]})
            table.to_excel(book, sheet_name=name, index=False)
    assert aggregate("votes.csv", option, "book.xlsx", "--sheet=June")["item"].tolist() == [
        "a",
        "b",
    ]
    assert main(["aggregate", "votes.csv", "--sheet=June", "-o", "labels.csv"]) != 0
    assert "is for an .xlsx workbook" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["aggregate", "shares"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--text=title"], "error: --id and --text describe --items"),
        (["--map=x=yes", "--map=x=no"], "error: --map gives 'x' two meanings"),
        (["--reason=old="], "note: Reasons change no label"),
    ],
)
def test_no_reading_option_is_idle_in_silence(command, options, message, capsys):
    table = pd.DataFrame({"item": ["a", "b"], "label": ["x", "y"], "reason": "old"})
    table.to_csv("votes.csv", index=False)
    main([command, "votes.csv", *options, "-o", "out.csv"])
    assert message in capsys.readouterr().err
