"""A record's fields, under any database's headings and without publishers' markup."""

import io

import pandas as pd
import pytest

from skcrowd.io import citation_fields, plain_text, read_items

OWLS = {
    "title": "Owls",
    "authors": "Ames A",
    "year": "2004",
    "journal": "Birds",
    "volume": "3",
    "issue": "1",
    "pages": "5-9",
}
TABLES = {
    "covidence": "Title,Authors,Published Year,Journal,Volume,Issue,Pages",
    "embase": "Title,Author Names,Publication Year,Source title,Volume,Issue,First Page,Last Page",
    "scopus": "Title,Authors,Year,Source title,Volume,Issue,Page start,Page end",
    "wos": "Article Title,Authors,Publication Year,Source Title,Volume,Issue,Start Page,End Page",
    "wos_tags": "TI,AU,PY,SO,VL,IS,BP,EP",
    "refworks": 'Title Primary,"Authors, Primary",Pub Year,Periodical Full,Volume,Issue,'
    "Start Page,Other Pages",
    "zotero": "Title,Author,Publication Year,Publication Title,Volume,Issue,Pages",
    "endnote": "Title,Author,Year,Secondary Title,Volume,Number,Pages",
    "bibtex": "title,author,year,booktitle,volume,number,pages",
    "r": "Title,Author.Names,Publication.Year,Journal.Book,Volume,Issue,Pages",
}


def owls(folder, name):
    pages = "5--9" if TABLES[name].lower().endswith(",pages") else "5,9"
    path = folder / f"{name}.csv"
    path.write_text(f"{TABLES[name]}\nOwls,Ames A,2004,Birds,3,1,{pages}\n")
    return read_items(path)


def test_each_databases_headings_alone_and_together(tmp_path):
    tables = [owls(tmp_path, name) for name in TABLES]
    expected = OWLS | {"abstract": "", "doi": "", "pmid": ""}
    for table in tables:
        assert table["text"].tolist() == ["Owls"]
        assert citation_fields(table).to_dict("records") == [expected]
    together = citation_fields(pd.concat(tables))
    assert together.to_dict("records") == [expected] * len(tables)
    assert together.index.tolist() == [0] * len(tables)


def test_cells_that_are_not_text():
    items = pd.read_csv(io.StringIO("title,year,volume,PMID\n1984,2004,3,77\n,,,\n"))
    items["authors"] = [["Ames A", "Bell B"], None]
    items[0] = pd.NaT
    fields = citation_fields(items)[["title", "year", "volume", "pmid", "authors"]]
    assert fields.to_numpy().tolist() == [["1984", "2004", "3", "77", "Ames A; Bell B"], [""] * 5]
    assert citation_fields(items[:0]).shape == (0, 10)


@pytest.mark.parametrize("cell", ["15123456.0", "15,123,456", "15.123.456", "15 123 456"])
def test_a_pubmed_id_that_a_spreadsheet_took_for_a_number(cell):
    assert citation_fields(pd.DataFrame({"PMID": [cell]}))["pmid"].tolist() == ["15123456"]


@pytest.mark.parametrize(
    ("tags", "pmid"),
    [
        ("C2  - 77\nDB  - Scopus", "77"),
        ("C2  - PMC77", ""),
        ("AN  - 77\nC2  - 88\nDP  - NLM", "77"),
        ("C2  - 88\nDP  - NLM", ""),
        ("AN  - 77\nDB  - Ovid MEDLINE(R)", "77"),
        ("AN  - 77\nDB  - Embase", ""),
        ("AN  - 77", ""),
        ("AN  - MEDLINE:77", "77"),
        ("C5  - 77\nDB  - Embase\nDB  - Medline", "77"),
        ("UR  - https://example.org/5\nUR  - https://pubmed.ncbi.nlm.nih.gov/77/", "77"),
        ("UR  - http://www.ncbi.nlm.nih.gov/pubmed/?term=77", "77"),
        ("N1  - Comment in: Birds 3:1; PMID: 77", ""),
    ],
)
def test_where_ris_has_a_pubmed_id(tmp_path, tags, pmid):
    (tmp_path / "a.ris").write_text(f"TY  - JOUR\nTI  - Owls\n{tags}\nER  - \n")
    assert citation_fields(read_items(tmp_path / "a.ris"))["pmid"].tolist() == [pmid]


@pytest.mark.parametrize(
    ("heading", "cell", "doi"),
    [
        ("DOI", "doi: 10.1/Ab.", "10.1/Ab"),
        ("DOI", "https://dx.doi.org/10.1%2FAb", "10.1/Ab"),
        ("DOI", "n/a", ""),
        ("url", "https://doi.org/10.1/Ab; https://example.org", "10.1/Ab"),
        ("url", "https://example.org/10.1/Ab/full", ""),
    ],
)
def test_a_doi_is_bare(heading, cell, doi):
    assert citation_fields(pd.DataFrame({heading: [cell]}))["doi"].tolist() == [doi]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<I>E. coli</I> and CO<sub>2</sub>", "E. coli and CO2"),
        ("5 m<sup>2</sup>, 10<sup>-3</sup>", "5 m², 10⁻³"),
        ("10<sup>5.5</sup>, 2<sup><i>n</i></sup>, e<sup>-x</sup>", "10^5.5, 2^n, e^-x"),
        ("2<sup>n+1</sup>, 10<sup>0.5</sup>g, 10 <sup> 6</sup>", "2^(n+1), 10^(0.5)g, 10 ⁶"),
        ("2<sup>nd</sup> Ca<sup>2+</sup> Owl<sup>®</sup>", "2nd Ca²⁺ Owl®"),
        ("log<sub>10</sub>5 in 2010<xref><b>12</b></xref>", "log10 5 in 2010 12"),
        ("<mml:msup><mml:mn>10</mml:mn><mml:mn>5</mml:mn></mml:msup>", "10^5"),
        ("<mml:mfrac><mml:mn>1</mml:mn><mml:mn>2</mml:mn></mml:mfrac>", "1/2"),
        ("<b>Aim</b>To see.<b>Result:</b>Owls, <b>O</b>WL", "Aim To see. Result: Owls, OWL"),
        ('<AbstractText Label="AIM">Owls</AbstractText>', "AIM\nOwls"),
        ("<p>The <div> tag</p><p>is &lt;span&gt;</p>", "The <div> tag\nis <span>"),
        ('<jats:sec id="a"><jats:title>Aim</jats:title><jats:p>Owls</jats:p>', "Aim\nOwls"),
        ("Owls\n<h4>Aim</h4>To see.<br/>At night", "Owls\nAim\nTo see.\nAt night"),
        ("R&amp;D; P&lt;.05, &amp;gt;3 &#946; &lt;i&gt;x&lt;/i&gt;", "R&D; P<.05, >3 β x"),
    ],
)
def test_markup_goes(text, expected):
    assert plain_text(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "aged <65",
        "P<0.05 and x>3",
        "a<b and c>d",
        "<img src=x>",
        "<script>",
        "R&D; a&notb;",
        "the `<div>` tag",
        "end with </p>",
        "if a<b:\n\n    stop",
    ],
)
def test_what_only_looks_like_markup_stays(text):
    assert plain_text(text) == text


def test_a_title_is_one_line(tmp_path):
    (tmp_path / "a.csv").write_text('title,abstract\n"Owls at \n night","Aim.\nResult."\n')
    assert read_items(tmp_path / "a.csv")["text"].tolist() == ["Owls at night\nAim.\nResult."]


@pytest.mark.parametrize("cell", ["<p></p>", "<jats:p/>", "<p>&nbsp;</p>", "<p>No abstract.</p>"])
def test_an_abstract_of_markup_alone_is_missing(tmp_path, cell):
    (tmp_path / "a.csv").write_text(f"title,abstract\nOwls,{cell}\nBats,<p>Fly</p>\n")
    items = read_items(tmp_path / "a.csv")
    assert items["text"].tolist() == ["Owls", "Bats\n<p>Fly</p>"]
    assert items.attrs["missing_abstracts"] == 1
    assert citation_fields(pd.DataFrame({"abstract": [cell]}))["abstract"].tolist() == [""]
