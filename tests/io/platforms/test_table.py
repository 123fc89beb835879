import random
import sys
import zipfile

import openpyxl
import pytest

from skcrowd import Votes
from skcrowd.io import _files, _sheet, read_mturk, read_rayyan, read_table, read_votes

CLEAN = "item,worker,label\n007,José,yes\nNA,José,no\nNA,bo,\n"
VOTES = [["007", "José", "yes"], ["NA", "José", "no"], ["NA", "bo", None]]


@pytest.fixture
def save(tmp_path):
    def save(content, name="votes.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def rows(table, columns=("item", "worker", "label")):
    return table[list(columns)].to_numpy().tolist()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, content in sheets.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ", "\xa0,")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r\r\n", "\r", "\n\n", "\n,,\n", ",,\n")),
        "\ufeff" + CLEAN,
        CLEAN.replace("item,worker,label", "Item,WORKER,Label"),
        CLEAN.replace("item,worker,label", "task,annotator,label"),
        CLEAN.replace("label\n", "label\n---,---,---\n"),
        CLEAN.replace("yes\n", "yes\nitem,worker,label\n"),
        CLEAN.replace("007,José", '"007", "José"'),
        "Votes by item, worker and label, round 1,,\n\n" + CLEAN,
        '"Pilot" votes\nItem\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(save, content):
    assert rows(read_table(save(content))) == VOTES


def test_lines_are_counted_through_titles_gaps_and_line_breaks(save):
    path = save('Title\r\r\nitem,label,Request,line\r\r\n\r\r\na,1,7,"x\r\ny"\r\r\nb,0,,z\r\r\n')
    table = read_table(path)
    assert rows(table, ["file", "line", "request", "line.1"]) == [
        [str(path), 4, "7", "x\ny"],
        [str(path), 6, None, "z"],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("item,label\n\n", "no rows"),
        ("item,vote\na,1\n", "No column 'label' among 'item', 'vote'. Name the label column"),
        ("Title\nid;label\na;1\n", "No column 'item' among 'id', 'label'"),
        ("HITId,AssignmentId\nh,a\n", "export needs --format"),
        ("item,label,label\na,1,0\n", "2 columns 'label'"),
        ("item,worker,label\na,ann,1\nb,1\n", r"votes.csv, line 3: 2 cells"),
        ("item,label\na,1\nb,c,1\n", r"votes.csv, line 3: 3 cells"),
        ("item,label\na,1\nb;1\n", r"votes.csv, line 3: 1 cells"),
        ('item,label\na,"1\nb,0\nc,"1"\n', r"votes.csv, line 2: a quoted cell"),
        ("item,label\na,1\n,0\n", r"votes.csv, line 3: the item is blank"),
        ("item,predicate,label\na,p,1\nb,,0\n", r"line 3: the predicate is blank"),
        (CLEAN.encode("cp1252"), "line 2: this is not utf-8 text.*give its encoding"),
        (CLEAN.encode("utf-16"), "not utf-8 text"),
        ("item,label\na,1\n".encode("utf-16-le"), "not utf-8 text"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(save, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(content))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding(save, encoding):
    assert rows(read_table(save(CLEAN.encode(encoding)), encoding=encoding)) == VOTES
    with pytest.raises(ValueError, match="Unknown encoding 'ansi-ish'"):
        read_table(save(CLEAN), encoding="ansi-ish")


def test_limits(save, tmp_path, monkeypatch):
    assert read_table(save(f"item,label,text\na,1,{'x' * 200_000}\n"))["text"][0] == "x" * 200_000
    with pytest.raises(ValueError, match="line 2: over the limit of 10,000,000"):
        read_table(save(f"item,label\na,{'x' * _sheet.MAX_LINE}\n"))
    with pytest.raises(ValueError, match="the limit is 16,384"):
        read_table(save("item,label" + ",x" * _sheet.MAX_COLUMNS + "\n"))
    monkeypatch.setattr(_files, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="limit of 10,000 bytes"):
        read_table(save(CLEAN * 1000))
    with zipfile.ZipFile(tmp_path / "small.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 20_000)
    with pytest.raises(ValueError, match="limit of 10,000 bytes"):
        read_table(tmp_path / "small.xlsx")


def test_a_damaged_table_is_read_or_refused_but_never_crashes(save, recwarn):
    rng, refusals = random.Random(0), []
    for _ in range(100):
        text = list(CLEAN)
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice(["", *"\",;\t\n\r '=\0"])
        try:
            assert read_table(save("".join(text)))["item"].notna().all()
        except ValueError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 100
    assert all("votes.csv" in message for message in refusals)


def test_a_column_per_worker(save):
    path = save("Screening,,,\nTitle,ANN,Bo,Final\nx,No,no ,No\n,,,\ny,Maybe,,No\nz,No,Yes,No\n")
    with pytest.warns(UserWarning, match="Read the label 'no' as 'No'"):
        table = read_table(path, voters=["Ann", "Bo"])
    assert rows(table) == [
        ["1", "Ann", "No"],
        ["1", "Bo", "No"],
        ["2", "Ann", "Maybe"],
        ["3", "Ann", "No"],
        ["3", "Bo", "Yes"],
    ]
    with pytest.raises(ValueError, match="has no votes"):
        read_table(save("id,Ann\na,\n"), voters="Ann")


def test_answers_pick_and_rename_questions(save):
    columns = ["item", "predicate", "label"]
    wide = save("item,older,trial,notes\na,1,,x\nb,0,1,y\n")
    long = save("item,predicate,label\na,older,1\nb,older,0\nb,trial,1\nb,notes,y\n", "long.csv")
    for path in (wide, long):
        table = read_table(path, answers={"older": "age", "trial": "rct"})
        assert rows(table, columns) == [["a", "age", "1"], ["b", "age", "0"], ["b", "rct", "1"]]
        with pytest.raises(ValueError, match=r"'cost' among .*'older', 'trial'"):
            read_table(path, answers="cost")


def test_label_mapping(save):
    path = save("item,label,gold\na,Included,JA\nb,ja,\nc,1.0,\nd,Maybe,\ne,Nein,\n")
    labels = {"included": "yes", "Ja": "yes", 1: "yes", "maybe": None}
    with pytest.raises(ValueError, match=r"line 6: .* no entry for 'Nein'. Found 'Included', 'ja'"):
        read_table(path, labels=labels)
    table = read_table(path, labels=labels | {"nein": "no"})
    assert table["label"].tolist() == ["yes", "yes", "yes", None, "no"]
    assert Votes.from_long(table, gold="gold").gold_codes.ravel().tolist() == [1, -1, -1, -1, -1]


def test_a_mapping_can_keep_letter_cases_apart_across_files(save):
    paths = [save("item,label\nx,a\ny,A\n", name) for name in ("ann.csv", "bo.csv")]
    assert read_votes(paths, labels={"a": "a", "A": "A"})["label"].tolist() == list("aAaA")


@pytest.mark.parametrize("other", ["José", "JOSÉ", "Jose\u0301", "José.", "\uff2aosé"])
def test_spellings_of_a_worker_are_merged_but_those_of_an_item_are_not(save, recwarn, other):
    table = read_table(save(f"item,worker,label\nJosé,José,1\nb,José,1\n{other},{other},1\n"))
    assert rows(table, ["item", "worker"]) == [["José", "José"], ["b", "José"], [other, "José"]]
    assert len(recwarn) == (0 if other == "José" else 2)


def test_a_column_may_have_any_name(save):
    assert read_table(save("item,label,self,file\na,1,x,y\n")).iloc[0, -2:].tolist() == ["x", "y"]


def test_a_row_of_totals_is_pointed_out(save):
    with pytest.warns(UserWarning, match="line 3: read 'Total' as an item"):
        read_table(save("id,ann\na,1\nTotal,1\n"), voters=["ann"])


def test_a_warning_points_at_the_line_that_called_the_reader(save):
    with pytest.warns(UserWarning, match="name no worker|as items|Read the label") as caught:
        read_table(save("item 1,item 2\nyes,Yes\n"), votes_on="*")
    assert [warning.filename for warning in caught] == [__file__] * 3


def test_files_merge_with_a_worker_each(save):
    ann, bo = save("item,label\na,1\nb,0\n", "ann.csv"), save("label;item\n1;b\n", "bo.csv")
    assert rows(read_votes([ann, bo])) == [["a", "ann", "1"], ["b", "ann", "0"], ["b", "bo", "1"]]
    assert read_votes(ann)["worker"].isna().all()
    assert read_votes([ann, bo], worker_per_file=False)["worker"].isna().all()
    namesake = save("item,label\na,0\n", "other/ann.csv")
    assert read_votes([ann, namesake])["worker"].nunique() == 2
    crowd = save("item,label\na,1\na,0\n", "crowd.csv")
    assert Votes.from_long(read_votes([crowd, bo])).n_votes == 3
    with pytest.raises(ValueError, match="different files"):
        read_votes([ann, ann])
    with pytest.raises(ValueError, match="has no predicate column but the others do"):
        read_votes([ann, save("item,predicate,label\na,p,1\n")])
    with pytest.raises(ValueError, match="no use for 'voters'"):
        read_votes(save("HITId,WorkerId,Answer.q\n1,ann,x\n"), format="mturk", voters=["ann"])
    with pytest.raises(ValueError, match="no option 'voter'"):
        read_votes(ann, voter="ann")


def test_workbook(tmp_path):
    content = [["Round 1"], [], ["Item", "Label"], ["007", True], [8, 1.0], [9]]
    path = workbook(tmp_path / "votes.xlsx", notes=[["Read me"]], first=content)
    book = openpyxl.load_workbook(path)
    book["first"]["A5"].number_format = "000"
    book.save(path)
    expected = [["007", "TRUE", 4], ["008", "1", 5], ["9", None, 6]]
    assert rows(read_table(path), ["item", "label", "line"]) == expected

    workbook(path, first=content, second=[["item", "label"], ["z", "no"]])
    with pytest.raises(ValueError, match="'first', 'second'; choose the sheet"):
        read_table(path)
    assert read_table(path, sheet="Second")["item"].tolist() == ["z"]


def test_a_file_that_is_no_workbook_or_lacks_its_package(save, monkeypatch):
    with pytest.raises(ValueError, match=r"votes\.xlsx as an \.xlsx workbook"):
        read_table(save(CLEAN, "votes.xlsx"))
    path = workbook(save("", "damaged.xlsx"), votes=[["item", "label"], ["a", 1]])
    with zipfile.ZipFile(path) as archive:
        start = archive.getinfo("xl/workbook.xml").header_offset + 50
    data = path.read_bytes()
    with pytest.raises(ValueError, match=r"damaged\.xlsx as an \.xlsx workbook"):
        read_table(save(data[:start] + b"\xff" * 20 + data[start + 20 :], path.name))
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r"pip install openpyxl.*\.\[formats\]"):
        read_table(save(CLEAN, "votes.xlsx"))


@pytest.mark.parametrize("read", [read_votes, read_table, read_mturk, read_rayyan])
def test_an_option_for_another_kind_of_file_is_refused(save, tmp_path, read):
    with pytest.raises(ValueError, match=r"'May' \(--sheet\) is for an .xlsx workbook"):
        read(save(CLEAN), sheet="May")
    with pytest.raises(ValueError, match=r"'cp1252' \(--encoding\) is for text files"):
        read(workbook(tmp_path / "votes.xlsx"), encoding="cp1252")


@pytest.mark.filterwarnings("ignore:Read .* export")
@pytest.mark.parametrize("format", ["table", "mturk"])
def test_each_file_gets_the_option_that_applies_to_it(save, tmp_path, format):
    header = ["HITId", "WorkerId", "Answer.q"]
    book = workbook(
        tmp_path / "a.xlsx", may=[header, [1, "ann", "x"]], june=[header, [2, "bo", "y"]]
    )
    text = save("HITId,WorkerId,Answer.q\n3,José,z\n".encode("cp1252"))
    table = read_votes([book, text], format=format, sheet="june", encoding="cp1252")
    assert rows(table) == [["2", "bo", "y"], ["3", "José", "z"]]
