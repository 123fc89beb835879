import numpy as np
import pandas as pd
import pytest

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


def test_texts_correct_votes_and_label_the_rest():
    truth, wide = simulate({"ann": 0.8})
    wide[:150].to_csv("votes.csv")
    texts = truth.map({True: "cheap pills", False: "lunch today"})
    texts.rename("body").rename_axis("id").to_csv("pool.csv")
    mapping = ["--map", "true=spam", "--map", "false=ham"]
    labels = aggregate("votes.csv", "--voter", "ann", *mapping, "--items=pool.csv", "--text=body")
    right = (labels["label"] == "spam") == truth.to_numpy()
    assert labels["n_votes"].tolist() == [1] * 150 + [0] * 50
    assert right[150:].all()
    assert right[:150].mean() > (wide["ann"] == truth)[:150].mean()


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
    assert "why: not aggregated" in notes
    assert set(aggregate("batch.csv", "--format=mturk", "--answer=pet=kind")["predicate"]) == {
        "kind"
    }


def test_gold_overrules_votes_and_replaced_votes_are_counted(tmp_path, capsys):
    (tmp_path / "votes.csv").write_text("item,worker,label,gold\na,w,x,y\nb,w,y,\nb,w,x,\nc,v,x,\n")
    assert aggregate("votes.csv").loc[0, ["label", "probability"]].tolist() == ["y", 1]
    assert "1 votes gave way" in capsys.readouterr().err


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
