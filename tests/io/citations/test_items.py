import gzip
import random
import textwrap
from pathlib import Path

import pytest

from skcrowd.io import read_items, write_results
from skcrowd.io.citations._items import DIALECTS, parse_tagged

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
TI  - Falls in the old: a book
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
        "Falls in the old: a book",
    ]
    assert items.loc[0, ["authors", "year"]].tolist() == ["Ames, A.; Bell, B.", "2020"]
    assert (items.attrs["duplicates"], items.attrs["missing_abstracts"]) == ({"3": "1"}, 1)
    assert read(RIS, "pool.ris", duplicates=False).attrs["duplicates"] is None
    assert len(read(RIS + RIS[0] + RIS[RIS.index("TY") :], "joined.ris")) == 6


@pytest.mark.parametrize("dash", [" - ", "\xa0\xa0-\xa0", "  \u2013 "])
def test_ris_tags_that_an_editor_altered(read, dash):
    altered = read(RIS.replace("AB  - ", "AB" + dash), "altered.ris")
    assert altered.equals(read(RIS, "pool.ris"))
    assert read(MEDLINE.replace("AB  - ", "AB" + dash), "a.nbib").equals(read(MEDLINE, "b.nbib"))


@pytest.mark.parametrize("name", ["pool.nbib", "pool.ris", "pool.txt"])
def test_medline_under_any_name(read, name):
    items = read(MEDLINE, name)
    assert items[["item", "text", "doi"]].to_numpy().tolist() == [
        ["0123", "Falls in the old\nSome.", "10.1000/abc"],
        ["456", "Sleep", ""],
    ]
    assert items.attrs["missing_abstracts"] == 1


def parse_medline(lines):
    return parse_tagged(Path("pool.nbib"), "\n".join(lines), DIALECTS["PM"])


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
    assert parse_medline(lines) == expected
    at = rng.randint(1, len(lines))
    with pytest.raises(ValueError, match=f"pool.nbib, line {at + 1}: got 'stray'"):
        parse_medline([*lines[:at], "stray", *lines[at:]])


def test_columns_of_a_table(read):
    text = "My pool\nRef;Item;Head;Body\n007;kettle;Hot;Boils\nNA;pan;Flat;\n"
    items = read(text, id="ref", text=["head", "body"])
    assert items[["item", "text", "Item"]].to_numpy().tolist() == [
        ["007", "Hot\nBoils", "kettle"],
        ["NA", "Flat", "pan"],
    ]
    assert list(read("id,text,year\n1,a,2020\n")) == ["item", "text", "id", "year"]
    assert read("pmid,Article Title\n5,a\n,b\n")["item"].tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["Falls.,,,,", "FALLS,doi:10.1/x,,,", "Falls: a trial,10.1/X,,,"], {"b": "a", "c": "a"}),
        (
            [
                ",,,,",
                ",,,,",
                "睡眠,,,,",
                "転倒,,,,",
                "[Not Available].,,,,",
                "[Not Available].,,,,",
            ],
            {},
        ),
        (
            ["Reply,10.1/a,,,", "Reply,,,,", "Reply,10.1/b,,,", "Reply,10.1/b,,,"],
            {"b": "a", "d": "c"},
        ),
        (["Soils,10.1/book,,,", "Rivers,10.1/book,,,"], {}),
        (
            ["Reply,,We doubt it,,", "Reply,,Thanks to all,,", "Reply,,Aim: thanks to all.,,"],
            {"c": "b"},
        ),
        (["Reply,,,2001,", "Reply,,,2002,", "Reply,,,2010,"], {"b": "a"}),
        (["Reply,,,,Ames A", "Reply,,,,Bell B", "Reply,,,,A. Ames"], {"c": "a"}),
    ],
)
def test_a_duplicate_matches_on_one_field_and_differs_on_none(read, rows, expected):
    lines = [f"{name},{row}" for name, row in zip("abcdef", rows, strict=False)]
    items = read("\n".join(["id,title,doi,abstract,Year,Authors", *lines]))
    assert (items.attrs["duplicates"], len(items)) == (expected, len(rows))


@pytest.mark.parametrize(
    "header", ["Article.Title,Abstract.Note", "Item Title,abstractNote", "title_en,Abstract (EN)"]
)
def test_other_spellings_of_title_and_abstract(read, header):
    items = read(f"{header}\nFalls,A trial\n")
    assert items["text"].tolist() == ["Falls\nA trial"]
    assert items.attrs["text_columns"] == header.split(",")


@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("NCT Number,Study Title,Brief Summary", "Owls\nAt night"),
        ("TrialID,Public title,Scientific title", "Owls"),
        ("TrialID,Scientific_title,Public_title", "At night"),
    ],
)
def test_a_registers_export(read, header, text):
    items = read(f"{header}\nNCT01000001,Owls,At night\nNCT01000002,Owls,At night\n")
    assert items["item"].tolist() == ["NCT01000001", "NCT01000002"]
    assert (items["text"].tolist(), items.attrs["duplicates"]) == ([text] * 2, {})


def test_an_original_title_replaces_a_placeholder(read):
    items = read("PMID- 1\nTI  - [Not Available].\nTT  - Chutes.\n", "pool.nbib")
    assert items["text"].tolist() == ["Chutes."]


def test_a_row_is_not_taken_for_the_header(read):
    table = "Name,Sort\nOwls,title\nBats,map\n"
    with pytest.raises(ValueError, match=r"line 2 may be the header.*--text"):
        read(table)
    assert read(table, text="Name")["text"].tolist() == ["Owls", "Bats"]
    assert read("Made by,Ann\n\nName,title\nOwls,Night\n")["text"].tolist() == ["Night"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("savedrecs.txt", 'PT\tTI\tAB\tDI\nJ\t"Up" 5% & é\tA trial\t10.1/a_b\t\n'),
        (
            "savedrecs.txt",
            'FN x\nVR 1.0\nPT J\nTI "Up" 5%\n   & é\nAB A trial\nDI 10.1/a_b\nER\n\nEF',
        ),
        (
            "a.bib",
            r"""@article{k, Title={"Up" 5% \& {\'e}}, abstract={A {trial}}, doi={10.1/a\_b}}""",
        ),
        ("a.jsonl", '{"title": "\\"Up\\" 5% & é", "abstract": "A trial", "doi": "10.1/a_b"}\n\n'),
    ],
)
def test_web_of_science_bibtex_and_json_lines(read, name, content):
    items = read(content, name)
    assert items[["text", "doi"]].to_numpy().tolist() == [['"Up" 5% & é\nA trial', "10.1/a_b"]]


def test_half_an_emoji_in_json(read):
    items = read(r'{"text": "\ud83d\ude00 \\ud83d \ud83d"}', "a.jsonl")
    assert items["text"][0] == "\U0001f600 \\ud83d \ufffd"


@pytest.mark.parametrize(
    ("value", "title"),
    [
        (r"{{\textless}5, {\textgreater}6, 7{\textpm}1, 8{\textdegree}}", "<5, >6, 7±1, 8°"),
        (r"{P$<$0.05, $\beta$-cells, n $\geq$ 5, $x = 2$}", "P<0.05, β-cells, n ≥ 5, x = 2"),
        (r"{10$^{6}$ or 10\textsuperscript{6} or $5 \pm 1$}", "10^6 or 10^6 or 5 ± 1"),
        (r"{US$5 (95\% CI) to US$9, or \$2}", "US$5 (95% CI) to US$9, or $2"),
        (r"{{\it Strix} \emph{aluco} in ~50 \texttt{woods}}", "Strix aluco in ~50 woods"),
        (r"{Owls \hoot}", r"Owls \hoot"),
        ('{Owls} # " at " # Night # { #} # 1', "Owls at dusk #1"),
        ('"A # sign, {"}quoted{"}"', 'A # sign, "quoted"'),
        ("LATE", "after dusk"),
    ],
)
def test_a_bibtex_value_keeps_its_meaning(read, value, title):
    strings = '@string{night = "dusk"}\n@STRING{late = {after } # night}\n'
    items = read(strings + "@book{k, title = " + value + "}", "a.bib")
    assert items["title"].tolist() == [title]


def test_bibtex_authors(read):
    authors = r"M{\"u}ller, A. AND {Owls and Bats Trust} and" + "\n Bell, B."
    items = read("@book{k, title={A},\n % to check\n author={" + authors + "}}", "a.bib")
    assert items["authors"].tolist() == ["Müller, A.; Owls and Bats Trust; Bell, B."]


def test_bibtex_entries_may_share_a_key(read):
    items = read("@book{k, title={A}, author={X, Y and Z, W}} @book{k, title={B}}", "a.bib")
    assert items[["item", "text", "authors"]].to_numpy().tolist() == [
        ["1", "A", "X, Y; Z, W"],
        ["2", "B", ""],
    ]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "pool.ris", "no records"),
        ("<?xml version='1.0'?><xml/>", "pool.txt", "XML or HTML. Export references as RIS"),
        ("%0 Book\n%T Owls\n", "pool.enw", "EndNote's tagged format"),
        ('[{"text": "a"}]', "pool.json", "it is JSON"),
        ("TY  - JOUR\nOwls\nER  -\n", "pool.ris", "line 2: got 'Owls'"),
        ("PT J\nOwls\nER\n", "pool.txt", "line 2: got 'Owls'"),
        (r"@book{a, title={\sqrt}}", "pool.bib", "line 1: .* LaTeX that cannot be read"),
        ("@book{a, title={A}\n author={B}}", "pool.bib", "line 1: this entry lacks a comma"),
        ("@book{a, title={A}, see\n author={B}}", "pool.bib", "line 1: .* stray text"),
        ("%PDF", "pool.pdf", "it is a document"),
        ("@book{a, title={A}}\n@book{b, title={B", "pool.bib", "line 2: .* cut short"),
        ("PT J\nTI Owls\n", "pool.txt", "line 1: this record does not end"),
        ("id,text\n1.23457E+18,a\n", "pool.csv", "line 2: a spreadsheet has rounded"),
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


@pytest.mark.parametrize(
    ("field", "unit"),
    [
        ("title", " "),
        ("title", "[Review]"),
        ("authors", "-"),
        ("authors", "a"),
        ("pages", " "),
        ("pages", "1"),
        ("doi", "10."),
    ],
)
def test_a_run_too_long_for_any_method_that_takes_time_by_the_square(read, tmp_path, field, unit):
    run = unit * (500_000 // len(unit))
    cell = f"-{run}x{run}"
    items = read(f"id,{field},text\n1,{cell},Owls\n2,{cell}y,Bats\n")
    write_results(items, tmp_path / "out.ris")
    assert items[field].tolist() == [cell.strip(), f"{cell}y"]


def test_a_long_title_without_spaces_between_its_words(read):
    title = "睡眠" * 500_000
    assert read(f"title\n{title}\nOwls\n")["text"].tolist() == [title, "Owls"]


def test_a_formula_that_never_ends(read):
    title = "$1" + "_" * 100_000
    assert read(f"@book{{k, title={{{title}}}}}", "a.bib")["title"].tolist() == [title]


def test_a_packed_file_reads_like_a_plain_one(tmp_path):
    path = tmp_path / "items.csv.gz"
    path.write_bytes(gzip.compress(b"id,text\n007,An abstract\n"))
    assert read_items(path)[["item", "text"]].to_numpy().tolist() == [["007", "An abstract"]]
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ValueError, match="not a whole gzip file"):
        read_items(path)


def test_a_sheet_is_refused_for_a_file_that_has_none(tmp_path):
    (tmp_path / "pool.csv").write_text("id,text\n1,On owls\n")
    with pytest.raises(ValueError, match=r"is for an \.xlsx workbook"):
        read_items(tmp_path / "pool.csv", sheet="Pool")
