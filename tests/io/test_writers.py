import csv
import html
import json
import random
import re
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.io import (
    _files,
    _write,
    citation_fields,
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

    def fill_the_disk(table, file, choices):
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


def test_long_numbers_and_excels_own_escapes_survive(tmp_path):
    path, ids = tmp_path / "table.xlsx", [10**18 + 1, 10**18 + 2]
    write_table(pd.DataFrame({"item": ids, "text": ["_x0041_", "b"]}), path)
    assert read_items(path).to_dict("list") == {"item": [*map(str, ids)], "text": ["_x0041_", "b"]}
    book = openpyxl.load_workbook(path)
    book.active["B2"], book.active["XFD1"].number_format = "one_x000D_\ntwo", "0.0"
    book.save(path)
    assert read_items(path)["text"][0] == "one\ntwo"
    assert {len(row) for _, row in _files.read_workbook(path)[book.active.title]} == {2}


def test_a_reason_comes_back_from_label_studio(tmp_path):
    batch = BATCH[:1].assign(predicate="*", reason=None)
    tasks, config = write_batch(batch, tmp_path / "batch.json", format="label_studio")
    box = ElementTree.parse(config).find("TextArea").get("name")
    result = [
        {"from_name": "label", "value": {"choices": ["no"]}},
        {"from_name": box, "type": "textarea", "value": {"text": ["older"]}},
    ]
    (task,) = json.loads(tasks.read_text())
    tasks.write_text(json.dumps(task | {"annotations": [{"result": result}]}))
    table = read_label_studio(tasks)
    assert table.loc[0, ["predicate", "label", "reason"]].tolist() == ["*", "no", "older"]


@pytest.mark.parametrize(
    ("name", "pool"),
    [
        (
            "pool.ris",
            "TY  - CHAP\nTI  - Owls\nAU  - Ames A.\nAU  - Bell B.\nPY  - 2019\nT2  - Birds\n"
            "PB  - Nest\nA2  - Cole, C.\nA2  - Dunn, D.\nC7  - e12\nER  - \n",
        ),
        (
            "pool.csv",
            "Authors,Title,Year,Source title,Document Type,Publisher\n"
            "Ames A.; Bell B.,Owls,2019,Birds,Book chapter,Nest\n",
        ),
    ],
)
def test_citations_keep_their_fields_through_a_campaign(tmp_path, name, pool):
    (tmp_path / name).write_text(pool)
    campaign = Campaign.create(
        tmp_path / "review.db", read_items(tmp_path / name), ["include"], budget=9
    )
    write_results(campaign.items(), tmp_path / "results.ris")
    expected = ["TY  - CHAP", "ID  - 1", "TI  - Owls", "AU  - Ames A.", "AU  - Bell B."]
    expected += ["PY  - 2019", "T2  - Birds", "PB  - Nest"]
    expected += ["A2  - Cole, C.", "A2  - Dunn, D.", "C7  - e12"] if name == "pool.ris" else []
    assert (tmp_path / "results.ris").read_text().splitlines()[:-1] == expected


def exported_ris(table, folder):
    """Write RIS, and read it by the format's grammar alone: TY, then tagged lines, then ER."""
    write_results(table, folder / "out.ris")
    text = (folder / "out.ris").read_text("utf-8")
    record = r"TY  - [A-Z]+\n(?:(?!TY|ER)[A-Z][A-Z0-9]  - \S.*\n)+ER  - \n"
    assert re.fullmatch(rf"(?:{record}\n?)+", text)
    records = []
    for line in filter(None, text.splitlines()):
        if line.startswith("TY"):
            records.append({})
        if not line.startswith("ER"):
            records[-1].setdefault(line[:2], []).append(line[6:])
    return records


@pytest.mark.parametrize(
    ("header", "authors", "pages"),
    [
        ("Authors,Published Year,Journal,Volume,Issue,Pages,DOI", "Ames A.; Bell B.", "5-9"),
        ("author,year,booktitle,volume,number,pages,doi", "Ames A. and Bell B.", "5--9"),
        ("AU,PY,SO,VL,IS,BP,EP,DI", "Ames A.;Bell B.", "5,9"),
        (
            "Author Names,Publication Year,Source title,Volume,Issue,First Page,Last Page,DOI",
            "Ames A., Bell B.",
            "5,9",
        ),
        (
            "Authors Primary,Pub Year,Periodical Full,Volume,Issue,Start Page,Other Pages,DOI",
            "Ames A.;Bell B.",
            "5,9",
        ),
    ],
)
def test_a_databases_headings_become_tags(tmp_path, header, authors, pages):
    row = f'Owls,"{authors}",2004,Birds,3,1,{pages},https://doi.org/10.1/Ab'
    (tmp_path / "a.csv").write_text(f"Title,{header}\n{row}\n")
    (record,) = exported_ris(read_items(tmp_path / "a.csv"), tmp_path)
    assert record.pop("AU") == ["Ames A.", "Bell B."]
    values = ["JOUR", "1", "Owls", "2004", "Birds", "3", "1", "5", "9", "10.1/Ab"]
    tags = ["TY", "ID", "TI", "PY", "T2", "VL", "IS", "SP", "EP", "DO"]
    assert record == {tag: [value] for tag, value in zip(tags, values, strict=True)}


@pytest.mark.parametrize("author", ["Food and Drug Administration", "Ames, A. B., Jr.", "WU, Li"])
def test_one_author_is_not_split(tmp_path, author):
    table = pd.DataFrame({"item": ["1"], "title": "Owls", "authors": author})
    assert exported_ris(table, tmp_path)[0]["AU"] == [author]


@pytest.mark.parametrize("accession", ["", "2-s2.0-5"])
def test_ris_keeps_every_id(tmp_path, accession):
    ids = {"accession": accession, "pmid": "77", "doi": "10.1/a", "other_ids": "WOS:9"}
    table = pd.DataFrame([{"item": "1", "title": "Owls", "url": "https://example.org"} | ids])
    (record,) = exported_ris(table, tmp_path)
    assert (record["AN"], record["N1"]) == ([accession or "77"], ["other_ids: WOS:9"])
    again = read_items(tmp_path / "out.ris")
    assert citation_fields(again).loc[0, ["pmid", "doi"]].tolist() == ["77", "10.1/a"]
    assert exported_ris(again, tmp_path) == [record]


def test_ris_keeps_every_tag(tmp_path):
    tags = {"TY": ["JOUR"], "ID": ["a"], "TI": ["Owls"], "PY": ["in press"], "DO": ["pending"]}
    tags |= {"T2": ["Birds"], "JA": ["Bds"], "AD": ["Oslo", "Rome"], "DP": ["Ovid"], "UK": ["x"]}
    lines = [f"{tag}  - {value}\n" for tag, values in tags.items() for value in values]
    (tmp_path / "a.ris").write_text("".join(lines) + "ER  - \n")
    assert exported_ris(read_items(tmp_path / "a.ris"), tmp_path) == [tags]


def test_a_cell_that_fits_no_tag_is_noted(tmp_path):
    cells = {"type": "RCT", "year": "soon", "journal": "Birds", "Source title": "Bds", "pmid": "?"}
    (record,) = exported_ris(pd.DataFrame([{"item": "1", "title": "Owls"} | cells]), tmp_path)
    assert record["N1"] == ["type: RCT | year: soon | Source title: Bds | pmid: ?"]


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


def test_sheets_and_tasks_offer_the_labels_and_the_reasons(tmp_path):
    batch = pd.DataFrame({"item": ["007"], "predicate": "*", "text": "On falls", "reason": None})
    batch.attrs = {"classes": ["a, b", '<"c">'], "reasons": ["=old", "item"]}
    (path,) = write_batch(batch, tmp_path / "batch.xlsx")
    workbook, offered = openpyxl.load_workbook(path), {}
    for rule in workbook.active.data_validations.dataValidation:
        sheet, cells = rule.formula1.split("!")
        heading = workbook.active[f"{str(rule.sqref)[0]}1"].value
        offered[heading] = [(cell.value, cell.data_type) for (cell,) in workbook[sheet][cells]]
    assert offered == {
        "label": [("a, b", "s"), ('<"c">', "s"), ("maybe", "s")],
        "reason": [("=old", "s"), ("item", "s")],
    }
    assert read_votes(path)["item"].tolist() == ["007"]
    _, config = write_batch(batch, tmp_path / "batch.json", format="label_studio")
    values = [choice.get("value") for choice in ElementTree.parse(config).iter("Choice")]
    assert values == ["a, b", '<"c">', "maybe"]
