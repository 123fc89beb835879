"""Which records describe one work."""

import pandas as pd
import pytest

from skcrowd.io import find_duplicates, read_items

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
