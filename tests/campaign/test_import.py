"""Several searches become one pool."""

from pathlib import Path

import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.campaign import WorkerQueue
from skcrowd.cli import main
from skcrowd.io import citation_fields, read_items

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
        sources = campaign.duplicates()[["source", "other_source"]].to_numpy().tolist()
        assert sources[:2] == [["pubmed.nbib", "scopus.ris"], ["scopus.ris", "pubmed.nbib"]]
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
    assert pairs(campaign) == [["2", "12", True], ["11", "1", False], ["3", "13", False]]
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


def ris(name, numbers, more=""):
    lines = "TY  - JOUR\nTI  - A trial in town {0}\nDO  - 10.1000/{0}\n{1}ER  - \n"
    return search(name, *(lines.format(number, more) for number in numbers))


def votes(campaign):
    return campaign.votes()[["item", "worker", "label"]].to_numpy().tolist()


def test_a_merge_by_hand_joins_the_votes_and_is_undone_whole():
    campaign = both(screeners=["ann", "bo"])
    said = [["11", "ann", 1], ["1", "bo", 1], ["13", "ann", 0], ["3", "bo", 0]]
    campaign.tell(pd.DataFrame(said, columns=["item", "worker", "label"]))
    before = campaign.results(), campaign.duplicates(), campaign.votes()
    with pytest.raises(ValueError, match="'11' is merged into '1'"):
        campaign.merge("11", "13")
    campaign.merge("1", "13")  # which takes its twin along
    campaign.merge("3", "1")
    assert campaign.conflicts()[["item", "yes", "no"]].to_numpy().tolist() == [["13", 2, 2]]
    with pytest.raises(ValueError, match="merged already"):
        campaign.merge("13", "11")
    assert main("duplicates r.db --unmerge 1 --unmerge 3".split()) == 0  # noqa: SIM905
    after = campaign.results(), campaign.duplicates(), campaign.votes()
    assert all(map(pd.DataFrame.equals, before, after))
    campaign.unmerge(["11"])
    assert votes(campaign) == said


def test_a_known_paper_stays_known_when_it_is_unmerged():
    campaign = both(known=["11"])
    campaign.unmerge(["11"])
    assert campaign.results().query("decided_by == 'adjudicator'")["item"].tolist() == ["11"]


def test_a_merged_record_keeps_all_its_ids():
    Path("scopus.ris").write_text(SCOPUS.replace("AU  - Muller", "AN  - 2-s2.0-85\nAU  - Muller"))
    both(known=["PMID: 11"])
    assert main(["results", "r.db", "--included", "-o", "in.ris"]) == 0
    included = read_items("in.ris").set_index("item")
    assert citation_fields(included).at["1", "pmid"] == "11"
    assert "2-s2.0-85" in included.loc["1"].tolist()
    cited = Campaign("r.db").results().loc[0, ["title", "year", "pmid"]]
    assert cited.tolist() == ["Falls in the old.", "2019", "11"]


def test_an_invented_id_does_not_look_like_a_pubmed_id():
    pubmed = search("p.nbib", "PMID- 36260601", "TI  - On owls")
    campaign = Campaign.create("r.db", [pubmed, ris("a.ris", [1, 2]), ris("b.ris", [3])], budget=9)
    assert campaign.items()["item"].tolist() == ["36260601", "1", "2", "4"]


def test_one_file_is_not_counted_under_two_names(capsys):
    ris("a.ris", range(5)), ris("b.ris", range(3, 8)), ris("c.ris", range(6, 9), "PY  - 2020\n")
    for line, status in [
        ("start r.db a.ris --budget 9", 0),
        ("add r.db b.ris --source Scopus", 0),
        ("add r.db b.ris", 1),
        ("add r.db c.ris", 0),
    ]:
        assert main(line.split()) == status
    printed = capsys.readouterr()
    assert "all the records of b.ris, as " in printed.err
    assert "Duplicates merged: 2. In all: 4." in printed.out
    assert main(["results", "r.db", "-o", "all.csv"]) == 0
    printed = capsys.readouterr()
    assert ("Included: 9 of 9." in printed.out, "No person has read 9" in printed.err) == (
        True,
        True,
    )


def test_a_removed_search_takes_only_its_own_works_and_can_be_put_back():
    tables = [ris("a.ris", range(3)), ris("b.ris", range(2, 5), "AB  - In full\n")]
    campaign = Campaign.create("r.db", tables, budget=9, screeners=["ann"])
    campaign.tell(pd.DataFrame({"item": ["4", "5"], "worker": "ann", "label": [0, 1]}))
    asked = campaign.ask(9)
    before = campaign.results()
    assert main(["searches", "r.db", "b.ris", "--remove"]) == 0
    assert votes(campaign) == [["3", "ann", 0]]  # cast on its twin
    assert set(campaign.pending()["item"]) == {"1", "2"}
    assert len(WorkerQueue(campaign.path, "ann").waiting()) == 2
    assert (campaign.prisma().sources, campaign.status().spent) == ({"a.ris": 3}, 2)
    with pytest.raises(ValueError, match="only search"):
        campaign.change_search("a.ris", removed=True)
    with pytest.raises(ValueError, match="put it back"):
        campaign.add(tables[1])
    campaign.change_search("b.ris", removed=False)
    assert campaign.results().equals(before)
    assert campaign.pending().equals(asked[asked["item"].isin(["1", "2"])].reset_index(drop=True))


def test_prisma_has_the_templates_branches_and_adds_up():
    register = ris("r.ris", range(8, 12), "PY  - 2020\n")
    register.attrs["kind"] = "register"
    known = [ris("mine.ris", [0, 50]), "10.1000/1"]
    campaign = Campaign.create(
        "r.db", [ris("a.ris", range(10)), register], budget=30, known=known, screeners=["ann"]
    )
    campaign.tell(pd.DataFrame({"item": list("3456789"), "worker": "ann", "label": [1] + [0] * 6}))
    flow = campaign.prisma()
    counts = flow.table().set_index(["box", "detail"])["records"]
    totals = counts.xs("", level="detail")
    assert totals.filter(like="identified").tolist() == [10, 4, 1]
    assert (totals["Duplicate records removed"], totals["Records screened"]) == (2, 12)
    assert counts["Records screened"].tolist() == [12, 7, 2, 3]
    by_whom = totals[["Excluded by people", "Excluded by automation tools"]]
    assert (by_whom.iloc[0], by_whom.sum()) == (6, totals["Records excluded"])
    assert 12 - totals["Records excluded"] == totals["Reports sought for retrieval"]
    assert totals.filter(like="sought").sum() == len(campaign.results(included=True))
    assert "Studies included in review (n\xa0=\xa0\xa0" in flow.diagram()


@pytest.mark.parametrize("pair", [("3", "1"), ("1", "3")])
def test_a_merge_is_undone_whole_beside_a_removed_search(pair):
    tables = [ris("a.ris", range(3)), ris("b.ris", [2, 9], "AB  - In full\n")]
    campaign = Campaign.create("r.db", tables, budget=9, screeners=["ann"])
    campaign.tell(pd.DataFrame({"item": ["4", "1"], "worker": "ann", "label": [0, 1]}))
    campaign.change_search("b.ris", removed=True)
    campaign.merge(*pair)
    assert pairs(campaign) == [[*pair, True]]
    campaign.unmerge([pair[0]])
    assert votes(campaign) == [["3", "ann", 0], ["1", "ann", 1]]


def test_an_audit_does_not_cover_a_pool_that_has_lost_a_search():
    campaign = Campaign.create("r.db", [ris("a.ris", range(3)), ris("b.ris", [8, 9])], budget=9)
    campaign.tell_audit(campaign.ask_audit((0, 5)).assign(label=1))
    campaign.change_search("b.ris", removed=True)
    assert "2 records were added, removed or decided otherwise" in campaign.prisma().methods


def test_a_file_whose_answers_are_stored_on_the_twins_is_not_counted_again():
    campaign = both()
    rows = pd.DataFrame({"item": ["1"], "worker": "ann", "label": 1, "file": "a.csv", "line": 2})
    campaign.tell(rows)  # where earlier releases put an answer on its duplicate
    assert campaign.tell(rows.assign(item="11")).repeated == 1
    assert campaign.tell(pd.concat([rows, rows.assign(item="11")])).new == 1


def test_a_later_export_is_a_search_of_its_own_even_if_it_finds_nothing_new():
    campaign = Campaign.create("r.db", ris("a.ris", range(6)), budget=9)
    with pytest.warns(UserWarning, match=r"this one is a\.ris \(2\)"):
        campaign.add(ris("a.ris", range(2, 5)))
    assert main(["searches", "r.db", "a.ris (2)", "--rename", "Rerun"]) == 0
    flow = campaign.prisma()
    assert (flow.sources, flow.duplicates) == ({"a.ris": 6, "Rerun": 3}, 3)
    with pytest.raises(ValueError, match="no other search has"):
        campaign.change_search("Rerun", name="a.ris")
    again = read_items("a.ris")
    again.attrs["kind"] = "other"
    with pytest.raises(ValueError, match="as Rerun; give each file once"):
        campaign.add(again)


def test_known_papers_outlast_their_search_and_putting_it_back_does_not_overspend():
    tables = [ris("a.ris", range(5)), ris("b.ris", range(5, 12))]
    campaign = Campaign.create(
        "r.db", tables, budget=7, known=["10.1000/7"], screeners=["ann", "bo"]
    )
    assert campaign.ask(7)["item"].astype(int).max() > 5  # which is one of b.ris
    campaign.change_search("b.ris", removed=True)
    campaign.change_search("b.ris", name="Scopus")
    assert campaign.prisma().other_sources == {"Known papers from Scopus": 1}
    assert "included, known at the start" in set(campaign.results()["reason"])
    n_open = len(campaign.pending())
    campaign.change_search("Scopus", removed=False)
    assert campaign.prisma().sources == {"a.ris": 5, "Scopus": 7}
    assert len(campaign.pending()) == n_open < 7
    assert len(campaign.searches()) == 2


def test_nobody_takes_the_name_of_a_role():
    with pytest.raises(ValueError, match="'The Lead' for a role"):
        both(screeners=["The Lead"])
    with pytest.raises(ValueError, match="for a role"):
        both().configure(screeners=["automation"])
