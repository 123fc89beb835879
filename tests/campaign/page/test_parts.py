"""What the page makes of a record, of the lead's keywords and of a list of classes."""

import re

import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.campaign import Settings
from skcrowd.campaign.page._cards import Card, choices, highlight, is_searched
from skcrowd.io import read_items


def card(folder, columns, **reading):
    other = dict.fromkeys(columns, "some other words")
    pd.DataFrame([columns, other]).to_csv(folder / "pool.csv", index=False)
    Campaign.create(folder / "r.db", read_items(folder / "pool.csv", **reading), budget=2)
    return Card(folder / "r.db", 0)


def test_a_card_has_the_text_the_year_the_journal_and_the_doi(tmp_path):
    columns = {
        "Title": "Falls in <i>old</i>\nage",
        "Abstract": "<h4>Aim</h4>Ages <65 &amp; >80.\nNo more.",
        "Year": "2019",
        "Journal": "Age &amp; Falls",
        "DOI": 'https://doi.org/10.1000/a<b>#c?d"e',
        "Authors": "Ames, A.",
        "label": "yes",
    }
    shown = card(tmp_path, columns)
    assert vars(shown) == {
        "title": "Falls in old age",
        "body": "Aim\nAges <65 & >80.\nNo more.",
        "lacks_abstract": False,
        "year": "2019",
        "journal": "Age & Falls",
        "authors": "Ames, A.",
        "doi": '10.1000/a<b>#c?d"e',
        "link": "https://doi.org/10.1000/a%3Cb%3E%23c%3Fd%22e",
    }


@pytest.mark.parametrize(
    ("columns", "text", "expected"),
    [
        ({"title": "On falls", "abstract": ""}, None, ("On falls", "", True)),
        ({"title": "On falls", "abstract": "<p></p>"}, None, ("On falls", "", True)),
        ({"title": "", "abstract": "We walked."}, None, ("", "We walked.", False)),
        ({"title": "Falls", "abstract": "Falls hurt."}, "abstract", ("", "Falls hurt.", False)),
        ({"title": "On falls", "abstract": "Unseen"}, "title", ("On falls", "", False)),
        ({"title": "Why", "abstract": "So."}, ["abstract", "title"], ("Why", "So.", False)),
        ({"title": "Why", "text": "Why. We walked."}, None, ("Why", "We walked.", False)),
        ({"text": "A short post"}, None, ("A short post", "", False)),
        ({"text": "A title that is\nwrapped"}, None, ("", "A title that is\nwrapped", False)),
    ],
)
def test_only_the_chosen_text_is_shown_and_no_title_is_cut(tmp_path, columns, text, expected):
    shown = card(tmp_path, columns, text=text)
    assert (shown.title, shown.body, shown.lacks_abstract) == expected


@pytest.mark.parametrize(
    ("keywords", "text", "expected"),
    [
        (["rat"], "Rat, rats, a rate, a brat", "[Rat], rats, a rate, a brat"),
        (
            ["random*"],
            "non-RANDOMISED, random, pseudorandom",
            "non-[RANDOMISED], [random], pseudorandom",
        ),
        (["care home"], "care\n home, care-home", "[care\n home], [care-home]"),
        (["trial", "-trial protocol*"], "a trial, trial protocols", "a [trial], {trial protocols}"),
        (["random*", "-non-random*"], "non-randomly", "{non-randomly}"),
        (["C++", "(a|b)", "-", "*"], "C++ or C - a", "[C++] or C - a"),
        (["lt", "mark", "b"], "<b> & mark", "&lt;[b]&gt; &amp; [mark]"),
        (["паден*", "随机"], "Падения, 一项随机试验", "[Падения], 一项[随机]试验"),
    ],
)
def test_keywords_are_marked(keywords, text, expected):
    marked = str(highlight(text, keywords))
    marked = re.sub('(?s)<mark class="for".*?>(.*?)</mark>', r"[\1]", marked)
    assert re.sub('<mark class="against".*?>(.*?)</mark>', r"{\1}", marked) == expected


@pytest.mark.parametrize(
    ("classes", "keys"),
    [
        (["cat", "dog", "covid-19"], "123m"),
        ([0, 1, 2, 3], "0123m"),
        (list(range(10)), "0123456789m"),
        (["grade 2", "grade 1"], "21m"),
        (["none", "type 1", "type 2"], "?"),
        ([-1, 0, 1], "?"),
        ([11, 12, 21], "?"),
        (list("abcdefghij"), "?"),
    ],
)
def test_no_digit_stands_for_another_number(tmp_path, classes, keys):
    items = pd.DataFrame({"item": [1, 2], "text": ["a trial", "a letter"]})
    Campaign.create(tmp_path / "r.db", items, ["kind"], classes=classes, budget=2)
    settings = Settings.load(tmp_path / "r.db")
    assert "".join(choice.key for choice in choices(settings, 0)) == keys
    assert is_searched(settings) == (keys == "?")


def test_markup_in_a_text_to_label_is_shown_as_it_is(tmp_path):
    text = "Use <b>this</b> &amp; that"
    assert card(tmp_path, {"text": text}).title == text
