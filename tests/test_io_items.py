import gzip
import random
import textwrap
from pathlib import Path

import pytest

from skcrowd.io import read_items
from skcrowd.io._citations import parse_medline

RIS = """\
\ufeffProvider: a database

TY  - JOUR
T1  - Falls in
the old
AU  - Ames, A.
AU  - Bell, B.
Y1  - 2020/04/03/
AB  - Aim: fewer falls.
AB  - Result: some.
AB  - Copyright of Falls is the property of its publisher.
DO  - https://doi.org/10.1000/ABC
ER  -

2.
TY  - JOUR
TI  - Sleep
N2  - Zzz
ER  -
TY  - BOOK
TI  - Another name for the first
AB  - [No abstract available]
DO  - 10.1000/abc
ER  -
"""
MEDLINE = """\
PMID- 0123
DP  - 2020 Feb
TI  - Falls in
      the old
LID - 10.9999/not-a-doi [pii]
LID - 10.1000/abc [doi]
AB  - Some.

PMID- 456
BTI - Sleep
"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="pool.csv", **options):
        (tmp_path / name).write_bytes(content.encode())
        return read_items(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_ris(read, end):
    items = read(RIS.replace("\n", end), "pool.txt")
    assert items["item"].tolist() == ["1", "2", "3"]
    assert items["text"].tolist() == [
        "Falls in the old\nAim: fewer falls. Result: some.",
        "Sleep\nZzz",
        "Another name for the first",
    ]
    assert items.loc[0, ["authors", "year"]].tolist() == ["Ames, A.; Bell, B.", "2020"]
    assert items.attrs == {"duplicates": {"3": "1"}, "missing_abstracts": 1}
    assert len(read(RIS + RIS[0] + RIS[RIS.index("TY") :], "joined.ris")) == 6


@pytest.mark.parametrize("dash", [" - ", "\xa0\xa0-\xa0", "  \u2013 "])
def test_ris_tags_that_an_editor_altered(read, dash):
    altered = read(RIS.replace("AB  - ", "AB" + dash), "altered.ris")
    assert altered.equals(read(RIS, "pool.ris"))


@pytest.mark.parametrize("name", ["pool.nbib", "pool.ris", "pool.txt"])
def test_medline_under_any_name(read, name):
    items = read(MEDLINE, name)
    assert items[["item", "text", "doi"]].to_numpy().tolist() == [
        ["0123", "Falls in the old\nSome.", "10.1000/abc"],
        ["456", "Sleep", ""],
    ]
    assert items.attrs["missing_abstracts"] == 1


@pytest.mark.parametrize("seed", range(20))
def test_medline_returns_whatever_was_wrapped_into_it(seed):
    rng = random.Random(seed)
    words = ["PMID-", "AB", "-", "é", "10.1/x", "TI", "[doi]", "x" * 30]
    lines, expected = [], {}
    for number in range(rng.randint(1, 5)):
        record = expected[len(lines) + 1] = {"PMID": [str(number)]}
        lines.append(f"PMID- {number}")
        for tag in rng.choices(["TI", "AB", "FAU", "STAT"], k=rng.randint(0, 6)):
            value = " ".join(rng.choices(words, k=rng.randint(1, 30)))
            record.setdefault(tag, []).append(value)
            first, *rest = textwrap.wrap(value, rng.randint(30, 80), break_on_hyphens=False)
            lines += [f"{tag:4}- {first}", *(" " * 6 + line for line in rest)]
        lines += [""] * rng.randint(0, 2)
    assert parse_medline(Path("pool.nbib"), lines) == expected
    at = rng.randint(1, len(lines))
    with pytest.raises(ValueError, match=f"pool.nbib, line {at + 1}: got 'stray'"):
        parse_medline(Path("pool.nbib"), [*lines[:at], "stray", *lines[at:]])


def test_columns_of_a_table(read):
    text = "My pool\nRef;Item;Head;Body\n007;kettle;Hot;Boils\nNA;pan;Flat;\n"
    items = read(text, id="ref", text=["head", "body"])
    assert items[["item", "text", "Item"]].to_numpy().tolist() == [
        ["007", "Hot\nBoils", "kettle"],
        ["NA", "Flat", "pan"],
    ]
    assert list(read("id,text,year\n1,a,2020\n")) == ["item", "text", "id", "year"]
    assert read("pmid,Article Title\n5,a\n,b\n")["item"].tolist() == ["1", "2"]


def test_duplicates_are_linked_through_doi_and_title(read):
    items = read(
        "id,title,doi\na,Falls.,\nb,Sleep,10.1/X\nc,FALLS,doi:10.1/x\nd,,\ne,,\nf,睡眠,\ng,転倒,\n"
    )
    assert items.attrs["duplicates"] == {"b": "a", "c": "a"}
    assert len(items) == 7


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "pool.ris", "no records"),
        ("id,text\n", "pool.csv", "no rows"),
        ("id,body\n1,a\n", "pool.csv", "No column 'text' among 'id', 'body'"),
        ("id,text\n1,a\n1,b\n", "pool.csv", "line 3: the id '1' is repeated"),
        ("id,text\n1,a\n,b\n", "pool.csv", "line 3: 'id' is blank"),
        (RIS.removesuffix("ER  -\n"), "pool.ris", "line 20: this record does not end"),
        (RIS.replace("Zzz\nER  -", "Zzz"), "pool.ris", "line 16: this record does not end"),
        (RIS.replace("TY  - BOOK\n", ""), "pool.ris", "line 20: this record does not start"),
        (RIS + MEDLINE, "pool.ris", "line 25: this record does not start"),
        (MEDLINE.partition("\n")[2], "pool.ris", "line 1: this record does not start"),
        (MEDLINE + "TY  - JOUR\nER  -\n", "pool.ris", "line 11"),
    ],
)
def test_an_unusable_pool_is_refused(read, text, name, message):
    with pytest.raises(ValueError, match=message):
        read(text, name)


def test_a_packed_file_reads_like_a_plain_one(tmp_path):
    path = tmp_path / "items.csv.gz"
    path.write_bytes(gzip.compress(b"id,text\n007,An abstract\n"))
    assert read_items(path)[["item", "text"]].to_numpy().tolist() == [["007", "An abstract"]]
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ValueError, match="not a whole gzip file"):
        read_items(path)
