"""Several searches become one pool."""

from pathlib import Path

import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.cli import main
from skcrowd.io import read_items

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HEADER = "title,doi,pmid,abstract,year,authors"
PUBMED = """PMID- 11
TI  - Falls in the old.
FAU - Müller, Anna
DP  - 2019 Jan

PMID- 12
TI  - [Sleep in students].
AB  - A survey of sleep.

PMID- 13
TI  - Diet and bones.
"""
SCOPUS = """TY  - JOUR
TI  - Falls in the <i>old</i>
AU  - Muller, A.
PY  - 2020
AB  - A trial of dance.
ER  -

TY  - JOUR
TI  - Le sommeil des etudiants
C2  - 12
ER  -

TY  - JOUR
TI  - Diet and bones
ER  -
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pubmed.nbib").write_text(PUBMED, "utf-8")
    Path("scopus.ris").write_text(SCOPUS, "utf-8")


def search(name, *lines):
    Path(name).write_text("\n".join(lines), "utf-8")
    return read_items(name)


def both(path="r.db", **options):
    tables = [read_items("pubmed.nbib"), read_items("scopus.ris")]
    return Campaign.create(path, tables, budget=20, **options)


def pairs(campaign):
    return campaign.duplicates()[["item", "other", "merged"]].to_numpy().tolist()


def test_the_fullest_record_is_kept_whether_files_come_together_or_not():
    later = Campaign.create("later.db", read_items("pubmed.nbib"), budget=20)
    later.add(read_items("scopus.ris"))
    for campaign in (both(), later):
        assert pairs(campaign) == [["11", "1", True], ["2", "12", True], ["3", "13", False]]
        assert campaign.items()["item"].tolist() == ["11", "12", "13", "1", "2", "3"]
        assert campaign.results()["duplicate_of"].fillna("").tolist() == ["1", "", "", "", "12", ""]
        assert "A trial of dance." in "".join(campaign.ask(20)["text"])


def test_a_record_that_somebody_has_seen_stays_and_keeps_its_votes_when_a_merge_is_undone():
    campaign = Campaign.create("r.db", read_items("pubmed.nbib"), budget=20)
    campaign.tell(pd.DataFrame({"item": ["11"], "worker": "ann", "label": 1}))
    campaign.add(read_items("scopus.ris"))
    assert pairs(campaign)[0] == ["1", "11", True]
    with pytest.raises(ValueError, match="'11' was not merged"):
        campaign.unmerge(["1", "11"])
    campaign.unmerge(["1"])
    campaign.add(search("more.csv", "id,title", "m,Moths"))
    assert pairs(campaign) == [["2", "12", True], ["1", "11", False], ["3", "13", False]]
    campaign.tell(pd.DataFrame({"item": ["1"], "worker": ["bo"], "label": 0}))
    results = campaign.results()
    assert results["item"].tolist() == ["11", "12", "13", "1", "2", "3", "m"]
    assert results["n_votes"].tolist() == [1, 0, 0, 1, 0, 0, 0]
    assert campaign.prisma().duplicates == 1


def test_ids_that_two_databases_share_stay_apart():
    tables = [search(f"{name}.csv", "id,title", f"1,On {name}") for name in ("owls", "bats")]
    with pytest.warns(UserWarning, match="'bats:1'"):
        campaign = Campaign.create("r.db", tables, budget=5)
    assert campaign.items()["item"].tolist() == ["1", "bats:1"]
    with pytest.raises(ValueError, match=r"already has all the records of bats\.csv"):
        campaign.add(tables[1])


@pytest.mark.parametrize("name", ["11", "1", "falls in the OLD", "file"])
def test_known_papers_are_included_and_free(name):
    known = search("mine.csv", HEADER, "Falls,,11,,,") if name == "file" else name
    campaign = both(known=[known], predicates=["older", "trial"])
    included = campaign.results(included=True).set_index("reason")
    assert included.loc["included, known at the start", "abstract"] == "A trial of dance."
    status = campaign.status()
    assert (status.n_known, status.n_adjudicated, status.spent) == (1, 0, 0)


@pytest.mark.parametrize(
    ("name", "found"), [("10.1/x", "no record"), ("Diet and bones", "'13', '3'")]
)
def test_a_known_paper_must_be_one_record(name, found):
    with pytest.raises(ValueError, match=found):
        both(known=[name])
    assert not Path("r.db").exists()


def test_the_commands(capsys):
    def run(line):
        assert main(line.split()) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    sources = "--source PubMed --source Scopus"
    started = run(f"start r.db pubmed.nbib scopus.ris --budget 9 --known 11 {sources}")
    assert "Duplicates merged: 2. Doubtful pairs, kept apart: 1." in started
    for _ in range(2):  # what a command wrote, it may write again
        run("duplicates r.db -o pairs.csv")
        run("results r.db --included -o in.csv")
        assert "PubMed: 3; Scopus: 3" in run("prisma r.db -o flow.csv")
    assert "merged: 1." in run("duplicates r.db --unmerge 2")
    run("results r.db --included -o in.ris")
    assert ["Muller, A.", "2020"] in read_items("in.ris")[["authors", "year"]].to_numpy().tolist()
    assert "11" not in read_items("in.ris")["item"].tolist()
