import runpy
import sys

import numpy as np
import pandas as pd
import pytest

from skcrowd.cli import main

COLUMNS = ["--text", "body", "--predicate", "negative", "--predicate", "book"]


def figures(output):
    """Parse the printed table into {method: (votes, F-beta)}."""
    rows = (line.rsplit(maxsplit=6) for line in output.splitlines()[-3:])
    return {row[0]: (int(row[1]), float(row[-1])) for row in rows}


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_demo_beats_both_baselines_and_has_nothing_to_warn_of(capsys):
    assert main(["simulate"]) == 0
    printed = capsys.readouterr()
    assert not printed.err
    table = figures(printed.out)
    assert all(0 < votes <= 1797 for votes, _ in table.values())
    assert table["hybrid"][1] > max(table["crowd only"][1], table["machine only"][1], 0.9)


def test_simulate_on_a_file(tmp_path, capsys):
    negative, book = np.random.RandomState(0).random_sample((2, 100)) < 0.5
    body = np.char.add(np.where(negative, "awful ", "lovely "), np.where(book, "novel", "kettle"))
    table = pd.DataFrame({"body": body, "negative": np.where(negative, "yes", "no"), "book": book})
    table.loc[0, "body"] = None
    table.rename(columns=str.title).to_csv(tmp_path / "reviews.csv", index=False, sep=";")
    assert main(["simulate", str(tmp_path / "reviews.csv"), *COLUMNS, "--budget-per-item=3"]) == 0
    output = capsys.readouterr().out
    assert f"100 items, {(negative & book).sum()} are negative AND book" in output
    assert figures(output)["machine only"][0] == 300
    assert figures(output)["hybrid"][1] > 0.9


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (None, COLUMNS, "No such file"),
        ("", COLUMNS, "is empty"),
        ("body,negative,book\n", COLUMNS, "no rows"),
        ("body,negative\nawful,1\n", COLUMNS, "No column 'book' among 'body', 'negative'"),
        ("body,negative,book\nawful,1,maybe\n", COLUMNS, "'book' must say yes or no"),
        ("body,negative,book\nawful,1,\n", COLUMNS, "'book' must say yes or no"),
        ("body,negative,book\nawful,1,1\na,b,c,d,e\n", COLUMNS, "line 3"),
        ("body,negative,book\nawful,1,1\n", COLUMNS, "budget of 1 votes"),
        ("body,negative,book\nawful,1,1\n", [], "--text and --predicate together"),
    ],
)
def test_unusable_input_gets_one_line(tmp_path, capsys, content, arguments, message):
    path = tmp_path / "items.csv"
    if content is not None:
        path.write_text(content)
    assert main(["simulate", str(path), *arguments]) == 1
    output, error = capsys.readouterr()
    assert (output, error.count("\n")) == ("", 1)
    assert message in error


@pytest.mark.parametrize("argument", ["--accuracy=2", "--budget-per-item=nan", "--beta=x", "--no"])
def test_bad_arguments_get_one_line(capsys, argument):
    with pytest.raises(SystemExit, match="2"):
        main(["simulate", argument])
    (line,) = capsys.readouterr().err.splitlines()
    assert argument.split("=")[0] in line


@pytest.mark.parametrize("typed", ["95%", "2,000"])
def test_a_number_that_is_not_plain_gets_an_example(capsys, typed):
    with pytest.raises(SystemExit, match="2"):
        main(["simulate", "--budget-per-item", typed])
    assert f"a plain number such as 2000 or 0.95, got '{typed}'" in capsys.readouterr().err


def test_help_has_examples(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["simulate", "--help"])
    assert "skcrowd simulate reviews.csv --text" in capsys.readouterr().out


def test_running_the_module_passes_on_the_exit_status(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["skcrowd", "status", "absent.db"])
    with pytest.raises(SystemExit, match="1"):
        runpy.run_module("skcrowd", run_name="__main__")
    assert capsys.readouterr().err.startswith("skcrowd: error:")
