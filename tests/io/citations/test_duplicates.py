"""Which records describe one work."""

import pandas as pd
import pytest

from skcrowd.io import find_duplicates, find_records, read_items

HEADER = "title,doi,pmid,abstract,year,authors"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Falls,10.1/a,,,,", "FALLS: a trial,https://doi.org/10.1/A.,,,,", "merged"),
        ("Falls,,7,,,", "Les chutes,,7,,,", "merged"),
        ("Falls,,,,2019,Li JK", 'Falls.,,,,2020,"Li, Jun K."', "merged"),
        ("Falls,,,We danced,,", "Falls,,,AIM: we danced.,,", "merged"),
        ("Falls,,,,,", "Falls,,,,,", "only their titles"),
        ("Falls,,,,2019,", "Falls,,,,2019,Ames A", "only their titles"),
        ("Falls,10.1/a,,We danced,,", "Falls,10.1/preprint,,We danced,,", "DOIs differ"),
        ("Falls,,7,,2019,Ames A", "Falls,,8,,2019,Ames A", "PubMed ids differ"),
        ("Falls,,,,2019,Ames A", "Falls: ten years on,,,,2019,Ames A", "alike"),
        ("On falls in old men,,,,2019,Ames", "On fals in old men,,,,2019,Ames", "titles differ"),
        ("Editorial,,,,2019,Li JK", "Editorial,,,,2019,Wu JK", None),
        ("Editorial,10.1/a,,,,", "Editorial,10.1/b,,,,", None),
        ("Soils,10.1/book,,,,", "Rivers,10.1/book,,,,", None),
    ],
)
def test_what_is_merged_and_what_is_doubted(tmp_path, first, second, expected):
    tables = []
    for name, row in (("a.csv", first), ("b.csv", second)):
        (tmp_path / name).write_text(f"{HEADER}\n{row}", "utf-8")
        tables.append(read_items(tmp_path / name))
    firsts, doubts = find_duplicates(pd.concat(tables))
    found = ["merged"] if firsts == [0, 0] else [why for _, _, why in doubts]
    assert len(found) == (expected is not None)
    assert all(expected in outcome for outcome in found)


TITLE = "Haemoglobin in owls that hunt at night"
PAPER = {
    "title": TITLE,
    "authors": "Østberg, A.; Bell, B.",
    "year": "2010",
    "journal": "Journal of Night Birds",
    "volume": "21",
    "issue": "3",
    "pages": "140-149",
}
NOWHERE = {"journal": "", "volume": "", "issue": "", "pages": ""}


def outcome(first, second):
    """Compare two versions of the paper, which must give the same in either order."""
    outcomes = set()
    for rows in ([first, second], [second, first]):
        firsts, doubts = find_duplicates(pd.DataFrame([PAPER | row for row in rows]))
        outcomes.add("merged" if firsts == [0, 0] else "".join(why for *_, why in doubts))
    (found,) = outcomes
    return found


@pytest.mark.parametrize(
    "note",
    [
        ". [Review] [41 refs]",
        ". [German]",
        " [Article in French, English]",
        " (Structured abstract)",
        " (Retracted article. See vol. 22, pg. 9, 2011)",
        ".[Erratum appears in Birds. 2011;22:9 Note: Bel [corrected to Bell]]. [Review]",
    ],
)
def test_a_databases_note_is_no_part_of_the_title(note):
    assert outcome(NOWHERE, {"title": TITLE + note}) == "merged"


@pytest.mark.parametrize(
    "other",
    [
        {"title": "Hemoglobin in owls that hunt at nigth", "pages": ""},
        {"title": "The haemoglobin in <i>owls</i> that hunt at night."},
        {"title": f"{TITLE}: a survey"},
        {"title": f"Physiology: {TITLE}"},
        {"title": f"{TITLE} [Hämoglobin bei Eulen]"},
        {"title": "Haemoglobin in owls hunting at night"},
        {"title": "Haemoglobin in owls hunting at night", "pages": "140-8; discussion 149"},
        {"title": "Hämoglobin bei nachts jagenden Eulen"},
        {"journal": "J Night Birds", "pages": ""},
        {"journal": "JNB : the organ of the Owl Society", "pages": ""},
        {"journal": "Nachtvögel"},
        {"volume": "21 Suppl 2", "issue": "3-4", "pages": "140-9"},
        {"volume": "2010"},
        {"volume": "12"},
        {"volume": "\uff12\uff11", "year": "\uff12\uff10\uff11\uff10", "pages": ""},
        {"issue": "4"},
        {"issue": "140", "pages": ""},
        {"issue": "21", "volume": "", "pages": ""},
        {"authors": "", "pages": ""},
        {"pages": "Suppl-9"},
        {"pages": "141-149"},
        {"year": "2009", "volume": "", "issue": "", "pages": "1-10"},
        {"authors": "stberg A", "pages": ""},
        {"authors": "The Owl Group"},
        {"authors": "[No author name available]", "journal": "NA", "pages": "140"},
    ],
)
def test_databases_differ_on_one_work(other):
    assert outcome({}, other) == "merged"


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ({}, {"journal": "Owl Congress", "volume": "", "pages": ""}, "journals differ"),
        (NOWHERE | {"journal": "Owls"}, NOWHERE | {"journal": "Owl Care"}, "journals differ"),
        ({}, {"volume": "22", "pages": ""}, "volumes differ"),
        ({"pages": "1-9"}, {"issue": "4", "pages": "1-9"}, "issues differ"),
        ({"pages": "4"}, {"issue": "4", "pages": ""}, "issues differ"),
        ({}, {"pages": "S140"}, "pages differ"),
        ({}, {"pages": "e15012"}, "pages differ"),
        ({"pages": "1-9"}, {"pages": "88-95"}, "pages differ"),
        ({"pages": "140"}, {"pages": "140", "authors": "Cole C"}, "authors differ"),
        (
            {"volume": "", "pages": "CD001234"},
            {"volume": "", "pages": "CD001234", "year": "2011"},
            "years differ",
        ),
        ({}, {"title": f"Erratum: {TITLE}"}, "a correction"),
        ({}, {"title": f"{TITLE} [Reply]"}, "a reply"),
        ({"title": f"{TITLE}, part I"}, {"title": f"{TITLE}, part II"}, "in a number"),
        ({"title": f"{TITLE} for 1.5 h"}, {"title": f"{TITLE} for 15 h"}, "in a number"),
        ({"title": f"HER2+ {TITLE}"}, {"title": f"HER2- {TITLE}"}, "in a sign"),
        ({"title": f"{TITLE} aged <6"}, {"title": f"{TITLE} aged &gt;6"}, "in a sign"),
    ],
)
def test_two_works_that_look_alike(first, second, reason):
    assert reason in outcome(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [("typical", "atypical"), ("microscopic", "macroscopic"), ("Iran", "Iraq"), ("men", "women")],
)
def test_two_abstracts_on_one_page_with_a_supplements_doi(first, second):
    page = {"pages": "S44", "doi": "10.1/supplement"}
    rows = [page | {"title": f"{TITLE}: {word} cases"} for word in (first, second)]
    assert "titles differ" in outcome(*rows)


@pytest.mark.parametrize(
    ("columns", "start"),
    [({}, ""), ({"title": "My stay"}, ""), ({"title": "My stay"}, "My stay\n"), ({"pmid": 7}, "")],
)
def test_texts_to_label_are_merged_only_if_equal(columns, start):
    post = start + "We waited for an hour and then the owls came out to hunt"
    texts = [f"{post} :)", f"{post} :(", f"{post} :)".upper(), f"{post}, not :)", f"{post} :("]
    firsts, _ = find_duplicates(pd.DataFrame({"text": texts} | columns))
    assert firsts == [0, 1, 2, 3, 1]


@pytest.mark.parametrize(
    ("heading", "number"),
    [
        ("NCT Number", "NCT0100000{}"),
        ("TrialID", "a register of our own, {}"),
        ("Accession", "ISRCTN1000000{}"),
        ("Number", "CTRI/2020/01/00000{}"),
        ("EudraCT", "2020-00000{}-11"),
        ("authors", "ChiCTR-IOR-1700000{},"),
        ("url", "https://example.org/Trial2.aspx?TrialID=JPRN-UMIN00000000{}&x"),
        ("journal", "https://example.org/show/NCT0100000{}"),
    ],
)
def test_each_number_in_a_register_is_one_study(heading, number):
    numbers = [number.format(n) for n in (1, 2, 1)]
    entries = pd.DataFrame({"title": TITLE, "abstract": ["Owls", "Owls", ""], heading: numbers})
    doubt = (1, 0, "they are alike, but their registration numbers differ")
    assert find_duplicates(entries) == ([0, 1, 0], [doubt])


def test_a_trials_entry_is_not_its_paper():
    paper = {"abstract": "Owls were weighed", "NCT Number": "NCT01000001"}
    assert "entry in a register" in outcome(paper, paper | NOWHERE)
    assert outcome(paper, {}) == "merged"


def test_a_citation_may_show_more_than_its_title():
    assert outcome({"text": f"{TITLE}\nOwls"}, {"text": f"{TITLE}\nowls; birds"}) == "merged"


@pytest.mark.parametrize(
    ("first", "second", "is_merged"),
    [
        ("NF-κB", "NF-kB", True),
        ("TGF-β1", "TGF-ß1", True),
        ("TGF-beta1", "TGF-?1", True),
        ("β-cells", "cells", True),
        ("type II", "type 2", True),
        ("<sup>13</sup>C", "C-13", True),
        ("two-day versus", "2-day vs.", True),
        ("in a wood", "in wood", True),
        ("Ca<sup>2+</sup>", "Ca2", True),
        ("non-invasive tests of tumours", "noninvasive tests of tumors", True),
        ("TGF-β", "TGF-alpha", False),
        ("TGF-β", "TGF-a", False),
        ("TGF-β1", "TGF-b2", False),
        ("type II", "type 1", False),
        ("two-day", "ten-day", False),
        ("vitamin A", "vitamin D", False),
        ("diabetic", "non-diabetic", False),
        ("with food", "without food", False),
    ],
)
@pytest.mark.parametrize("where", [{}, {"year": "2009", "volume": "", "issue": "", "pages": ""}])
def test_ways_to_write_one_title(first, second, is_merged, where):
    first = {"title": f"Owls, {first} and the hunt at night", "pages": "S44"}
    second = first | where | {"title": f"Owls, {second} and the hunt at night"}
    assert (outcome(first, second) == "merged") == is_merged


def test_each_database_words_an_erratum_in_its_own_way():
    titles = [
        TITLE,
        f"{TITLE} (vol 20, pg 5, 2009)",
        f"Corrigendum to: {TITLE}",
        f"Erratum: {TITLE} (Night Birds (2009) 20 (5-9))",
        f"{TITLE} (Night Birds (2009) 20:1 (5-9))",
        "Correction (vol 20, pg 5, 2009)",
        "Correction (vol 20, pg 77, 2009)",
    ]
    rows = [PAPER | {"title": title, "pages": "140"} for title in titles]
    assert find_duplicates(pd.DataFrame(rows))[0] == [0, 1, 1, 1, 1, 5, 6]


@pytest.mark.parametrize(
    "doi",
    [
        "(10.1000//A_1<2>)",
        "10.1000/a-1&lt;2&gt;",
        "10.1000/a-1<2>https://example.org/a",
        "10.1000/a-1<2>;10.1000/a-1<2>",
    ],
)
def test_noise_in_a_doi(doi):
    assert outcome({"doi": "10.1000/a-1<2>"}, NOWHERE | {"doi": doi}) == "merged"


def test_when_two_dois_are_one_work():
    letter = {"pages": "140", "doi": "10.1000/1.11"}
    assert outcome(letter, letter | {"doi": "10.2000/archive"}) == "merged"
    assert "DOIs differ" in outcome(letter, letter | {"doi": "10.1000/11.1"})
    assert "DOIs differ" in outcome(letter, NOWHERE | {"doi": "10.2000/preprint"})
    next_abstract = {"doi": "10.1000/2", "title": TITLE.replace("owls", "bats")}
    assert "DOIs differ" in outcome({"doi": "10.1000/1"}, next_abstract)


@pytest.mark.parametrize(
    ("first", "second", "is_merged"),
    [
        ("Li, J.; Wu, X. Y.", "LiJ.WuX.Y.", True),
        ("O'Neil, J.", "ONEIL J", True),
        ("De Wit J", "Dewit, Jan", True),
        ("Petrova, I.", "Петрова, И.", True),
        ("Li, J.", "LuJ.", False),
        ("De Wit J", "De Bok J", False),
        ("Петрова, И.", "Лунин, И.", False),
    ],
)
def test_ways_to_write_the_authors_of_a_letter(first, second, is_merged):
    letters = ({"authors": authors, "pages": "140"} for authors in (first, second))
    assert (outcome(*letters) == "merged") == is_merged


@pytest.mark.parametrize(
    ("both", "other"),
    [
        ({"pages": "S140-S149"}, {}),
        ({"pages": "140-141"}, {}),
        ({}, {"authors": "Bell, B."}),
        ({"abstract": "Owls were weighed"}, {"abstract": "Nests were counted"}),
        ({"doi": "10.1/a"}, {"doi": "10.1/b"}),
    ],
)
def test_another_title_on_the_same_pages_may_be_another_work(both, other):
    assert outcome(both, both | other | {"title": "Where sparrows nest"}) != "merged"


def test_a_title_that_lacks_its_end():
    whole = {"title": f"{TITLE}: a comparison of woodland populations", "pages": "140"}
    assert outcome(whole, whole | {"title": whole["title"][:-5]}) == "merged"
    assert outcome(whole, whole | {"title": TITLE.replace("ae", "e")}) == "merged"
    assert "titles differ" in outcome(whole, {"title": whole["title"][:-5], "pages": ""})
    abstract = {"abstract": "We weighed them"}
    assert outcome(whole | abstract, {"pages": ""} | abstract) == "merged"


def test_a_bare_record_does_not_join_two_works():
    rows = [PAPER | NOWHERE, PAPER, PAPER | {"volume": "22", "pages": "S5"}]
    assert find_duplicates(pd.DataFrame(rows))[0] == [0, 0, 2]


def test_hundreds_of_editorials_are_told_apart_and_not_doubted():
    issues = [{"volume": 1 + n // 12, "issue": 1 + n % 12} for n in range(300)]
    rows = [PAPER | issue | {"title": "Editorial", "pages": "1-2"} for issue in issues]
    assert find_duplicates(pd.DataFrame(rows * 2)) == ([*range(300)] * 2, [])


def test_a_settled_row_keeps_its_work():
    firsts, doubts = find_duplicates(pd.DataFrame([PAPER] * 3), settled={1: 1})
    assert (firsts, [doubt[:2] for doubt in doubts]) == ([0, 1, 0], [(1, 0)])


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("b", [1]),
        ("36260601", [0]),
        ("PMID: 36260601", [0]),
        ("pmid:36260601", [0]),
        ("https://pubmed.ncbi.nlm.nih.gov/36260601/", [0]),
        ("www.ncbi.nlm.nih.gov/pubmed/36260601?dopt=Abstract", [0]),
        ("doi:10.1/ab", [1]),
        ("https://doi.org/10.1%2FAB", [1]),
        ("her2+ owls.", [0]),
        ("HER2- owls", [1]),
        ("PMID: 7", []),
        ("", []),
    ],
)
def test_a_record_is_found_by_any_of_its_names(name, rows):
    items = pd.DataFrame(
        {
            "item": ["7", "b"],
            "title": ["HER2+ owls", "HER2- owls"],
            "PubMed ID": ["36260601", None],
            "doi": [None, "10.1/Ab"],
        }
    )
    assert find_records(items, [name]) == [rows]
