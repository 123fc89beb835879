import json
import multiprocessing
import os
import re
import shutil
import signal
import sqlite3
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.cli import main
from skcrowd.cli.campaign._arguments import COMMANDS
from skcrowd.io import read_items, read_votes, write_table

IDS = ["007", "-5", "=1+1", "NA", *map(str, range(100, 156))]
TEXTS = ["=SUM(A1) trial", "<script> letter", *["a trial", "a letter"] * 29]

forks = pytest.mark.skipif(sys.platform != "linux", reason="forks the test process")


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """Return a folder with a file of items, and a campaign on them."""
    folder = tmp_path_factory.mktemp("started")
    with chdir(folder):
        write_table(pd.DataFrame({"id": IDS, "text": TEXTS, "year": 2020}), "items.csv")
        team = ["--screener", "ann", "--screener", "bo"]
        assert main(["start", "r.db", "items.csv", "--budget", "150", *team]) == 0
    return folder


@pytest.fixture
def skcrowd(started, tmp_path, monkeypatch, capsys):
    """Run commands in a folder that has a campaign, and return what they print."""

    def run(line, status=0):
        code, printed = main(line.split()), capsys.readouterr()
        assert code == status, printed.err
        return printed.err if status else printed.out

    monkeypatch.chdir(tmp_path)
    shutil.copytree(started, tmp_path, dirs_exist_ok=True)
    return run


@pytest.fixture(scope="module")
def answered(started, tmp_path_factory):
    """Return a folder with the campaign, and a batch of 30 that is filled in but not told."""
    folder = shutil.copytree(started, tmp_path_factory.mktemp("answered"), dirs_exist_ok=True)
    with chdir(folder):
        assert main(["ask", "r.db", "-n", "30", "-o", "batch.csv"]) == 0
        fill_in("batch.csv")
    return folder


def fill_in(path, out=None):
    sheet = read_votes(path).drop(columns=["file", "line", "gold"])
    write_table(sheet.assign(label=sheet["text"].str.contains("trial")), out or path)
    return sheet


def in_child(line, dies_at=None, barrier=None):
    """Start a command in another process, which is killed at the nth SQL statement of a kind."""

    def child():
        connect, seen = sqlite3.connect, []

        def trace(statement):
            if statement.startswith(dies_at[0]):
                seen.append(statement)
            if seen and (statement == dies_at[1] or len(seen) == dies_at[1]):
                os.kill(os.getpid(), signal.SIGKILL)

        def doomed(*args, **kwargs):
            db = connect(*args, **kwargs)
            db.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the disk
            db.set_trace_callback(trace)
            return db

        if dies_at:
            sqlite3.connect = doomed
        if barrier:
            barrier.wait()
        os._exit(main(line.split()))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_review_from_start_to_audit(skcrowd, suffix):
    if suffix == "xlsx":
        pytest.importorskip("openpyxl")
    for _ in range(2):
        skcrowd(f"ask r.db -n 30 -o batch.{suffix}")
        n_votes = len(fill_in(f"batch.{suffix}"))
        assert skcrowd(f"tell r.db batch.{suffix}") == f"New votes: {n_votes}.\n"
    skcrowd(f"audit r.db --size 30 30 -o sample.{suffix}")
    sample = fill_in(f"sample.{suffix}")
    assert dict(zip(sample["item"], sample["text"], strict=True)) == dict(
        zip(IDS, TEXTS, strict=True)
    )
    assert "recall is at least 1.000" in skcrowd(f"tell r.db sample.{suffix} --audit")
    assert "recall is at least 1.000" in skcrowd("status r.db")

    skcrowd(f"results r.db -o results.{suffix}")
    results = read_items(f"results.{suffix}", text="reason")
    assert results["item"].tolist() == IDS
    assert results["text"].str.startswith("included").tolist() == ["trial" in t for t in TEXTS]


def test_an_audit_is_planned_and_drawn_with_a_formula_as_text(skcrowd):
    assert "Nothing is drawn" in skcrowd("audit r.db")
    skcrowd("audit r.db --size 0 60 -o sample.csv")
    assert "'=SUM(A1) trial" in pd.read_csv("sample.csv")["text"].tolist()
    skcrowd("audit r.db -o again.csv")  # which draws no other
    assert Path("again.csv").read_text() == Path("sample.csv").read_text()
    skcrowd("audit r.db --cancel")
    assert "cancelled after 0 of 60" in skcrowd("status r.db")


def test_the_smaller_commands(skcrowd):
    skcrowd("ask r.db -n 10 -o week.csv --format sheets")
    fill_in("week-ann.csv")
    skcrowd("tell r.db week-ann.csv")
    assert skcrowd("pending r.db") == "Open requests: 5. bo: 5.\n"
    assert skcrowd("cancel r.db --worker bo") == "Requests cancelled: 5.\n"
    assert "Items affected: 5" in skcrowd("retract r.db ann --refund")
    Path("more.csv").write_text("id,text\nnew,a new trial\n")
    skcrowd("add r.db more.csv")
    skcrowd("configure r.db --budget 500")
    assert "more.csv: 1 records, database, removed." in skcrowd("searches r.db more.csv --remove")
    assert "removed" not in skcrowd("searches r.db more.csv --restore")
    Path("split.csv").write_text("item,worker,label\n007,bo,hm\n")
    assert "Maybe: 1" in skcrowd("tell r.db split.csv --map hm=")
    status = Campaign("r.db").status()
    assert (status.n_items, status.budget, status.spent) == (61, 500, 0)
    skcrowd("conflicts r.db -o conflicts.csv")
    assert "007" in fill_in("conflicts.csv")["item"].tolist()
    skcrowd("tell r.db conflicts.csv --gold")
    assert skcrowd("conflicts r.db") == "Conflicts: 0.\n"
    skcrowd("results r.db -o results.ris")
    assert "PY  - 2020" in Path("results.ris").read_text()
    skcrowd("report r.db -o report.html")
    assert "Retracted: ann." in Path("report.html").read_text(encoding="utf-8")


def test_label_studio_tasks_come_back_as_votes(skcrowd):
    skcrowd("ask r.db -n 10 -o tasks.json --format label_studio")
    tasks = json.loads(Path("tasks.json").read_text())
    result = [{"from_name": "label", "type": "choices", "value": {"choices": ["no"]}}]
    for number, task in enumerate(tasks, 1):
        worker = {"email": task["data"]["assigned_to"] + "@example.org"}
        task.update(id=number, annotations=[{"completed_by": worker, "result": result}])
    Path("export.json").write_text(json.dumps(tasks))
    assert skcrowd("tell r.db export.json --format label_studio") == "New votes: 10.\n"
    assert Campaign("r.db").pending().empty


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("start r.db items.csv --budget 10", "never overwritten"),
        ("tell r.db bad.csv", "bad.csv, line 3 has the label 'yse'"),
        ("tell items.csv bad.csv", "not a campaign"),
        ("status typo.db", "no campaign at"),
        ("ask r.db -n 0 -o batch.csv", "must be >= 1"),
        ("ask r.db -o items.csv", "not a batch"),
        ("ask r.db -o r.db", "the campaign itself"),
        ("results r.db -o items.doc", "must end in"),
        ("pending r.db --batch 1", "no batch 1"),
        ("cancel r.db --worker cy", "No screener 'cy'"),
        ("configure r.db", "Nothing to change"),
        ("configure r.db --reader ann --reader ann", "named twice"),
        ("searches r.db --remove", "name it and give"),
        ("add r.db items.csv --source A --source B", "once for each file"),
        ("backup r.db items.csv", "never overwritten"),
        ("invite r.db --revoke", "Name the screeners"),
        ("invite r.db --url example.org", "Expected a --url"),
        ("tell r.db bad.csv --audit", "No audit"),
        ("audit r.db -o sample.doc", "must end in"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(skcrowd, line, message):
    Path("bad.csv").write_text("item,worker,label\n007,ann,yes\n-5,ann,yse\n")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    error = skcrowd(line, status=1)
    assert message in error
    assert error.count("\n") == 1
    assert before == {file: file.read_bytes() for file in Path().iterdir()}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"  skcrowd {command} review.db" in capsys.readouterr().out


def test_answers_that_are_not_told_yet_are_not_written_over(answered, skcrowd):
    shutil.copytree(answered, ".", dirs_exist_ok=True)
    for command in ("ask", "pending"):
        assert "not told yet" in skcrowd(f"{command} r.db -o batch.csv", status=1)
    assert skcrowd("tell r.db batch.csv") == "New votes: 30.\n"


def test_a_spent_budget_gives_an_empty_batch(skcrowd):
    skcrowd("configure r.db --budget 2")
    assert "Questions: 2." in skcrowd("ask r.db -o batch.csv")
    assert "the budget is spent or held" in skcrowd("ask r.db -o batch.csv")
    assert pd.read_csv("batch.csv").empty


@pytest.mark.parametrize("output", ["missing/batch.csv", "folder.csv", "batch.doc"])
def test_an_unwritable_output_strands_no_budget(skcrowd, output):
    Path("folder.csv").mkdir()
    skcrowd(f"ask r.db -n 10 -o {output}", status=1)
    assert Campaign("r.db").pending().empty


@forks
@pytest.mark.parametrize(
    "dies_at", [("UPDATE requests", 3), ("INSERT INTO votes", 20), ("INSERT INTO votes", "COMMIT")]
)
def test_killed_during_tell(answered, skcrowd, dies_at):
    shutil.copytree(answered, ".", dirs_exist_ok=True)
    assert exit_code(in_child("tell r.db batch.csv", dies_at)) == -signal.SIGKILL
    campaign = Campaign("r.db")
    assert (len(campaign.votes()), len(campaign.pending())) == (0, 30)
    skcrowd("tell r.db batch.csv")
    assert (len(campaign.votes()), len(campaign.pending())) == (30, 0)


@forks
@pytest.mark.parametrize(
    "dies_at", [("INSERT INTO requests", 5), ("INSERT INTO requests", "COMMIT")]
)
def test_killed_during_ask(skcrowd, dies_at):
    assert exit_code(in_child("ask r.db -n 30 -o batch.csv", dies_at)) == -signal.SIGKILL
    assert Campaign("r.db").pending().empty
    assert not Path("batch.csv").exists()


@forks
def test_killed_between_asking_and_writing(skcrowd, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: os.kill(os.getpid(), signal.SIGKILL))
        assert exit_code(in_child("ask r.db -n 30 -o batch.csv")) == -signal.SIGKILL
    assert not Path("batch.csv").exists()
    skcrowd("pending r.db --batch -1 -o batch.csv")
    fill_in("batch.csv")
    assert skcrowd("tell r.db batch.csv") == "New votes: 30.\n"
    assert Campaign("r.db").pending().empty


@forks
def test_tells_at_once_store_each_vote_once(skcrowd):
    write_table(pd.DataFrame({"item": IDS * 20, "label": "yes"}), "yes.csv")
    write_table(pd.DataFrame({"item": IDS * 10, "label": "no"}), "no.csv")
    barrier = multiprocessing.get_context("fork").Barrier(4)
    processes = [in_child(f"tell r.db {name}.csv", barrier=barrier) for name in ["yes", "no"] * 2]
    assert [exit_code(process) for process in processes] == [0] * 4
    assert Campaign("r.db").votes()["label"].value_counts().to_dict() == {1: 1200, 0: 600}


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("item,label\n7,yes\n", "conflicts"),  # an id that lost its zeros
        ("item,predicate,text,label,Ann\n007,include,a,,yes\n", "results"),
        ("id,Ann,Bo\n007,yes,no\n", "audit --size 0 1"),
    ],
)
def test_no_command_writes_over_answers(skcrowd, text, command):
    Path("mine.csv").write_text(text)
    for each in ("ask", "pending", "ask --format mturk", command):
        assert "answers" in skcrowd(f"{each} r.db -o mine.csv", status=1)
        assert Path("mine.csv").read_text() == text


def test_a_file_may_be_written_over_until_it_is_changed(skcrowd):
    Path("a.csv").write_text("item,worker,label\n007,ann,Ja\n")
    skcrowd("tell r.db a.csv --map Ja=yes")
    Path("b.csv").write_text("item,worker,label\n007,ann,no\n")
    assert "not told yet" in skcrowd("pending r.db -o b.csv", status=1)
    Path("b.csv").write_text("worker,item,label\nAnn,007,yes\n")
    for line in ("pending r.db -o b.csv", "results r.db -o a.csv", "results r.db -o a.csv"):
        skcrowd(line)


def test_a_second_search_is_numbered_on_and_duplicates_are_screened_once(skcrowd):
    Path("one.csv").write_text("title,doi\nOwls,10.1/a\nOwls.,10.1/A\nBats at dusk,10.1/b\n")
    Path("two.csv").write_text("title,doi\nFoxes at dawn,\nBats at dusk,10.1/b\n")
    assert "Text: from 'title'" in skcrowd("start s.db one.csv --budget 20")
    skcrowd("add s.db two.csv")
    Path("a.csv").write_text("item,worker,label\n2,ann,no\n")
    skcrowd("tell s.db a.csv")
    campaign = Campaign("s.db")
    results = campaign.results()
    assert results["item"].tolist() == campaign.items()["item"].tolist() == list("12345")
    assert results["duplicate_of"].fillna("").tolist() == ["", "1", "", "", "3"]
    assert results["n_votes"].tolist() == [1, 0, 0, 0, 0]
    assert set(campaign.ask(20)["item"]) <= set("134")
    assert campaign.prisma().sources == {"one.csv": 3, "two.csv": 2}
    skcrowd("start k.db one.csv --budget 20 --keep-duplicates")
    assert Campaign("k.db").status().n_items == 3


def test_workers_readings_and_scores(skcrowd):
    workers = "--worker crowd:price=0.1,many --worker eve:price=2,accuracy=1,capacity=3,reads"
    questions = "--predicate trial --predicate letter --rule not(letter)and(trial)"
    skcrowd(f"start w.db items.csv --budget 20 {questions} {workers} --model-voter llm")
    Path("llm.csv").write_text("item,worker,p\n100,llm,0.9\n101,llm,0.2\n")
    skcrowd("tell w.db llm.csv --score-column p")
    Path("read.csv").write_text("item,worker,label,reason\n101,Eve,no,letter\n101,crowd,no,\n")
    skcrowd("tell w.db read.csv")
    skcrowd("ask w.db -n 10 -o batch.csv")
    asked = fill_in("batch.csv")["worker"].value_counts()
    skcrowd("tell w.db batch.csv")
    campaign = Campaign("w.db")
    assert campaign.votes()["score"].dropna().tolist() == [0.9, 0.2]
    assert campaign.results()["reason"][5] == "excluded as letter, by votes"
    status = campaign.status()
    assert status.spent == pytest.approx(2.1 + 2 * asked.get("eve", 0) + asked.get("crowd", 0) / 10)
    assert status.spending["cost"].sum() == pytest.approx(status.spent)
    assert status.agreement["n_items"]["*"] >= 1
    report = campaign.report()
    assert "Krippendorff" in report
    assert "Who was asked" in report


def test_a_campaign_of_classes(skcrowd):
    classes = "--class trial --class letter --class other"
    skcrowd(f"start k.db items.csv --budget 40 {classes} --screener ann --screener bo")
    skcrowd("ask k.db -n 20 -o batch.csv")
    sheet = read_votes("batch.csv").drop(columns=["file", "line", "gold"])
    write_table(sheet.assign(label=sheet["text"].str.split().str[-1].str.upper()), "batch.csv")
    skcrowd("tell k.db batch.csv")
    campaign = Campaign("k.db")
    assert set(campaign.votes()["label"]) == {"trial", "letter"}
    right = campaign.results()["label"] == [text.split()[-1] for text in TEXTS]
    assert right.mean() > 0.9
    assert "wrong labels" in skcrowd("status k.db")
    assert "Labelled: 60" in skcrowd("results k.db -o results.csv")
    assert "Labelling report" in campaign.report()
    assert "does not have" in skcrowd("audit k.db", status=1)
    split = pd.DataFrame({"item": "100", "worker": ["ann", "bo"], "label": ["other", "maybe"]})
    campaign.cancel()
    campaign.tell(split.assign(label="maybe"))
    assert campaign.ask(3)["question"][0] == "One of: trial, letter, other"


def test_the_next_step_is_a_command_that_runs_as_printed(skcrowd):
    skcrowd("finish r.db")
    commands = re.findall(r"'skcrowd (.+?)'", skcrowd("status r.db").splitlines()[-1])
    assert [line.split()[0] for line in commands] == ["results", "report"]
    for line in commands:
        assert "Wrote" in skcrowd(line)
