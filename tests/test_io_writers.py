import csv
import html
import json
import random
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

from skcrowd.io import (
    _write,
    read_items,
    read_label_studio,
    read_mturk,
    read_votes,
    write_batch,
    write_results,
    write_table,
)

IDS = ["007", "-5", "=SUM(A1)", "'=1", "'-5", "+1", "@a", "NA", "#N/A", "1e3", 'a,"b"\nc', "'tis"]
TEXT = "=<script>alert(1)</script> & $text\n😀"
BATCH = pd.DataFrame(
    {
        "item": IDS,
        "predicate": ["older", "-trial"] * 6,
        "text": TEXT,
        "worker": ["ann", "Ann B", "../bo"] * 4,
        "request": range(12),
        "probability": 0.9,
    }
)


def keys(table):
    return sorted(table[["item", "predicate", "request"]].astype(str).to_numpy().tolist())


def records(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_any_text_comes_back(tmp_path, suffix):
    rng = random.Random(0)
    texts = [
        "".join(rng.choices("'=-+@5 ,;\t\n\"é", k=rng.randint(0, 5))) + "x" for _ in range(300)
    ]
    table = pd.DataFrame({"item": sorted({*IDS, *map(str.strip, texts)}), "text": "=A1"})
    write_table(table, tmp_path / f"table{suffix}")
    assert read_items(tmp_path / f"table{suffix}").to_dict("list") == table.to_dict("list")


def test_no_cell_is_a_formula(tmp_path):
    table = pd.DataFrame({"=head": ["=SUM(A1)", "-1+2", "\t=A1", "#N/A"], "n": [-1.5, 2, 3, None]})
    write_table(table, tmp_path / "table.csv")
    expected = "'=head,n\n'=SUM(A1),-1.5\n'-1+2,2.0\n'\t=A1,3.0\n#N/A,\n"
    assert (tmp_path / "table.csv").read_text() == expected
    write_table(table, tmp_path / "table.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "table.xlsx").active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [
        (text, "s") for text in ["=head", *table["=head"]]
    ]
    assert [cell.value for cell in sheet["B"]] == ["n", -1.5, 2, 3, None]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "table.xlsx"
    path.write_text("old")
    with pytest.raises(ValueError, match=r"Row 2 has a text over .* write CSV"):
        write_table(pd.DataFrame({"text": ["x" * 40_000]}), path)

    def fill_the_disk(table, file):
        file.write_text("half")
        raise OSError("No space left")

    monkeypatch.setattr(_write, "write_workbook", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_table(BATCH, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(FileNotFoundError, match=r"table\.csv"):
        write_table(BATCH, tmp_path / "absent" / "table.csv")
    with pytest.raises(ValueError, match=r"must end in \.csv"):
        write_table(BATCH, tmp_path / "review.db")


@pytest.mark.parametrize(("format", "n_files"), [("table", 1), ("sheets", 3)])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_tables_come_back_blind(tmp_path, format, n_files, suffix):
    files = write_batch(BATCH, tmp_path / f"batch{suffix}", format=format)
    assert (sorted(files), len(files)) == (sorted(tmp_path.iterdir()), n_files)
    table = read_votes(files)
    assert keys(table) == keys(BATCH)
    assert "probability" not in table
    assert table["label"].isna().all()
    assert set(table.groupby("file")["worker"].nunique()) == {3 // n_files}


def test_sheets_are_written_all_or_none_under_distinct_names(tmp_path):
    batch = BATCH.assign(worker=["a b", "A/b"] * 6)
    assert (
        len({f.name.lower() for f in write_batch(batch, tmp_path / "x.csv", format="sheets")}) == 2
    )
    (tmp_path / "y-ann.csv").mkdir()
    with pytest.raises(PermissionError, match=r"y-ann\.csv"):
        write_batch(BATCH, tmp_path / "y.csv", format="sheets")
    assert len(list(tmp_path.iterdir())) == 3
    with pytest.raises(ValueError, match="need a worker for every row"):
        write_batch(BATCH.assign(worker=None), tmp_path / "z.csv", format="sheets")


def test_label_studio(tmp_path):
    tasks, config = write_batch(BATCH, tmp_path / "batch.json", format="label_studio")
    tasks, view = json.loads(tasks.read_text()), ElementTree.parse(config)
    shown = [tasks[0]["data"][view.find(tag).get("value")[1:]] for tag in ("Header", "Text")]
    assert shown == ["older", TEXT]
    result = {"from_name": view.find("Choices").get("name"), "value": {"choices": ["yes"]}}
    done = [task | {"annotations": [{"completed_by": 1, "result": [result]}]} for task in tasks]
    (tmp_path / "export.json").write_text(json.dumps(done))
    table = read_label_studio(tmp_path / "export.json")
    assert (keys(table), set(table["label"])) == (keys(BATCH), {"yes"})


def test_mturk(tmp_path):
    (path,) = write_batch(BATCH, tmp_path / "batch.csv", format="mturk")
    inputs = records(path)
    text = inputs[0]["text"]
    assert text.isascii()
    assert "<script" not in text
    assert html.unescape(text.replace("<br>", "\n")) == TEXT
    results = pd.DataFrame(inputs).add_prefix("Input.").assign(HITId="H", WorkerId="W")
    results.assign(**{"Answer.category.label": "no"}).to_csv(path, index=False)
    table = read_mturk(path)
    assert (keys(table), set(table["label"])) == (keys(BATCH), {"no"})


def test_results_as_ris(tmp_path):
    results = pd.DataFrame(
        {
            "item": ["007", "-5"],
            "included": [True, False],
            "text": ["Falls\nA trial\nER  - \nTY  - JOUR", "Sleep"],
            "type": ["BOOK", None],
            "authors": ["Ames, A.; Bell, B.", ""],
        }
    )
    write_results(results, tmp_path / "results.ris")
    items = read_items(tmp_path / "results.ris")
    assert items[["item", "type", "title", "authors", "notes"]].to_numpy().tolist() == [
        ["007", "BOOK", "Falls", "Ames, A.; Bell, B.", "included: True"],
        ["-5", "JOUR", "Sleep", "", "included: False"],
    ]
    with pytest.raises(ValueError, match="RIS needs"):
        write_results(results[["item", "included"]], tmp_path / "results.ris")
