"""The benchmarks' own arithmetic, their loader, and their tie to the manual."""

import re
import sys
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.__main__ import SUITES, main
from benchmarks.data import load
from benchmarks.inputs import Inputs
from benchmarks.interfaces import BASELINES, TABLES, Task, measure
from benchmarks.methods import bwa
from benchmarks.reviews import stopping_p_value
from skcrowd.io import read_items

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture
def folder(tmp_path):
    """Two workers who are always right, and one who says yes. Item 9 has no truth."""
    (tmp_path / "votes" / "tiny").mkdir(parents=True)
    truth = pd.DataFrame({"item": [7, 5, 3, 1], "label": [0, 1, 0, 1]})
    yes = pd.DataFrame({"item": [1, 3, 5, 7, 9], "worker": "c", "label": 1})
    votes = pd.concat([truth.assign(worker="a"), truth.assign(worker="b"), yes])
    truth.to_csv(tmp_path / "votes/tiny/truth.csv.gz", index=False)
    votes.to_csv(tmp_path / "votes/tiny/votes.csv.gz", index=False)
    return tmp_path


def test_the_manual_gives_every_suite_once_and_no_other():
    text = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    assert sorted(re.findall(r"^python -m benchmarks ([a-z][\w-]*)", text, re.M)) == sorted(SUITES)


def test_a_suite_runs_on_a_pool_of_ones_own(folder, capsys):
    main(["aggregation", "--data", str(folder), "--only", "tiny"])
    assert re.search(r"^\| tiny \| 1\.000 / 0\.\d{3} \|", capsys.readouterr().out, re.M)


def test_a_missing_pool_is_named(folder):
    with pytest.raises(SystemExit, match="no data for absent"):
        main(["aggregation", "--data", str(folder), "--only", "tiny", "absent"])


def test_a_table_with_other_columns_is_refused(folder):
    pd.DataFrame({"task": [1]}).to_csv(folder / "votes/tiny/votes.csv.gz", index=False)
    with pytest.raises(SystemExit, match=r"has the columns \['task'\]; expected \['item', "):
        load("tiny", folder)


def test_rows_follow_the_truth_and_a_name_can_choose_a_worker(folder):
    votes = load("tiny:c", folder).votes_by_row
    assert votes["item"].tolist() == [3, 2, 1, 0]


def test_bwa_weighs_a_careless_worker_less():
    truth = np.arange(200) % 2
    said = {"a": truth, "b": truth, "careless": np.arange(200) // 2 % 2}
    table = pd.DataFrame(said).rename_axis("item").melt(var_name="worker", ignore_index=False)
    table = table.reset_index().rename(columns={"value": "label"})
    tie = pd.DataFrame({"item": 200, "worker": ["a", "careless"], "label": [1, 0]})
    assert bwa(pd.concat([table, tie])).loc[200, 1] > 0.8


def test_the_stopping_rule_matches_a_hand_worked_case():
    # One more relevant record would miss the target. After the first, 90 of 99 were drawn.
    assert stopping_p_value(np.array([1] + [0] * 90), 100) == pytest.approx(9 / 99)


def test_every_job_names_inputs_that_exist():
    tasks = [task for table in TABLES.values() for task in table.values()]
    jobs = [job for task in tasks for job in (task.job, BASELINES[task.baseline])]
    for job in jobs:
        names = signature(job).parameters if callable(job) else re.findall(r"{0\.(\w+)}", job)
        assert set(names) <= {*dir(Inputs), "folder"}


def test_a_tenth_of_the_simulated_records_are_duplicates(tmp_path):
    items = read_items(Inputs(40, tmp_path).records_csv)
    assert items.attrs["duplicates"] == {"36": "0", "37": "1", "38": "2", "39": "3"}


@pytest.mark.skipif(sys.platform != "linux", reason="Memory is read from /proc.")
def test_a_task_is_not_charged_for_making_its_input(tmp_path, monkeypatch):
    """The input takes 200 MB for a moment. One job takes 100 MB, and the other none."""
    monkeypatch.setattr(Inputs, "X", property(lambda self: np.ones(25_000_000).sum()))
    jobs = {"idle": lambda X: None, "busy": lambda X: np.ones(12_500_000).sum()}
    monkeypatch.setitem(TABLES, "test", {name: Task(9, jobs[name], "majority") for name in jobs})
    idle, busy = (measure("test", name, Inputs(9, tmp_path))["peak MB"] for name in jobs)
    assert busy - idle == pytest.approx(100, abs=20)


def test_an_unknown_task_is_named():
    with pytest.raises(SystemExit, match="No task has 'absent'"):
        main(["interfaces", "--only", "audit", "absent"])
