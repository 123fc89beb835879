"""``skcrowd shares``, ``evaluate`` and ``grades``."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcrowd import Votes
from skcrowd.cli import main
from skcrowd.metrics import class_shares, corrected_outcomes, evaluate, gold_size, mean_grade

RNG = np.random.default_rng(0)
IDS, WORDS = [f"{i:03}" for i in range(200)], np.array(["no", "yes"])
IS_TRUE = RNG.random(200) < 0.3
SAID, PREDICTED = (WORDS[1 * (IS_TRUE ^ (RNG.random(200) < 0.1))] for _ in range(2))
TABLE = pd.DataFrame({"item": IDS, "worker": "ann", "label": SAID})
GOLD = pd.Series(WORDS[1 * IS_TRUE], pd.Index(IDS, name="item"), name="label")[::4]
VOTES = Votes.from_long(TABLE, items=IDS, gold=GOLD)
ENDS = ["estimate", "lower", "upper"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("votes.csv", index=False)
    GOLD.to_csv("gold.csv")
    pd.DataFrame({"item": IDS, "prediction": PREDICTED})[::-1].to_csv("said.csv", index=False)


def figures(line):
    assert main([*line.split(), "-o", "out.csv"]) == 0
    return pd.read_csv("out.csv")


def test_gold_labels_come_in_a_column_or_in_a_file_with_any_words_for_yes(capsys):
    TABLE.assign(gold=TABLE["item"].map(GOLD)).to_csv("both.csv", index=False)
    (GOLD == "yes").rename("Gold").to_csv("flags.csv", sep=";")
    GOLD.rename_axis("id").to_csv("ids.csv")
    for given in (
        "both.csv",
        *(f"votes.csv --gold {name}.csv" for name in ("gold", "flags", "ids")),
    ):
        assert_allclose(figures(f"shares {given}")[ENDS], class_shares(VOTES), atol=1e-6)
    assert "200 items, 200 votes and 50 gold labels" in capsys.readouterr().out
    figures("shares votes.csv")
    assert "They rest on the model" in capsys.readouterr().out


def test_predictions_are_matched_by_id_and_a_width_is_planned():
    found = figures("evaluate votes.csv said.csv --gold gold.csv --confidence 0.8 --width 0.1")
    assert_allclose(found[ENDS], evaluate(VOTES, PREDICTED, 0.8), atol=1e-6)
    assert_array_equal(found["gold_needed"], gold_size(VOTES, 0.1, 0.8, y_pred=PREDICTED))
    found = figures("evaluate votes.csv said.csv --gold gold.csv --positive No")
    assert_allclose(found[ENDS], evaluate(VOTES, PREDICTED, pos_label="no"), atol=1e-6)


def test_the_pool_may_have_items_without_votes():
    TABLE[:150].to_csv("some.csv", index=False)
    pd.DataFrame({"id": IDS, "text": IDS}).to_csv("pool.csv", index=False)
    expected = class_shares(Votes.from_long(TABLE[:150], items=IDS, gold=GOLD))
    found = figures("shares some.csv --gold gold.csv --items pool.csv")
    assert_allclose(found[ENDS], expected, atol=1e-6)


def test_each_question_has_its_own_classes():
    pets = TABLE.assign(predicate="pet", label=np.where(IS_TRUE, "cat", "dog"))
    pd.concat([TABLE.assign(predicate="trial"), pets]).to_csv("two.csv", index=False)
    GOLD.to_frame().assign(predicate="Trial").to_csv("gold.csv")
    found = figures("shares two.csv --gold gold.csv")
    assert found["class"].tolist() == ["cat", "dog", "no", "yes"]
    assert_allclose(found[ENDS][2:], class_shares(VOTES), atol=1e-6)


@pytest.mark.parametrize(
    ("line", "rows", "message"),
    [
        ("shares votes.csv --gold x.csv", "7,yes", "line 2: the item '7' is not in the pool"),
        ("shares votes.csv --gold x.csv", "007,yes\n007,no", "'007' has two gold labels"),
        ("shares votes.csv --gold x.csv", "000,no\n001,n/a", "line 3: the label 'n/a' is none of"),
        ("shares votes.csv --gold x.csv", "000,", "x.csv has no labels"),
        ("evaluate votes.csv x.csv", "000,yes", "no prediction for item '001'"),
        ("evaluate votes.csv x.csv", "000,yes\n000,no", "line 3: the item '000' has another"),
        ("evaluate votes.csv x.csv", "000,0.93", "line 2: the label '0.93' is in no vote"),
        ("evaluate x.csv x.csv", "a,ham\nb,spam", "Say with --positive which of 'ham', 'spam'"),
        ("evaluate votes.csv said.csv --positive spam", "", "--positive must be one of"),
        ("shares votes.csv --gold gold.csv -o gold.csv", "", "would overwrite"),
        ("shares votes.csv --by topic", "", "no column 'topic'"),
        ("shares x.csv --by label", "a,yes\na,no", "item 'a' has 'yes', 'no' as its 'label'"),
        ("grades x.csv", "a,poor\nb,good", "needs a number"),
        ("grades votes.csv --against old", "", "one of several systems"),
        ("shares votes.csv --outcomes x.csv", "", "needs gold labels"),
        ("shares votes.csv --confidence 1", "", "confidence must be between 0 and 1"),
    ],
)
def test_files_that_do_not_fit_are_refused(capsys, line, rows, message):
    Path("x.csv").write_text(f"item,label\n{rows}\n")
    assert main(line.split()) == 1
    assert message in capsys.readouterr().err


def test_an_empty_file_of_labels_is_called_so(capsys):
    Path("x.csv").touch()
    assert main(["shares", "votes.csv", "--gold", "x.csv"]) == 1
    assert "x.csv is empty; expected the columns item and label" in capsys.readouterr().err


TOPIC = np.array(["art", "law"])[np.arange(200) // 100]


@pytest.mark.parametrize("given", ["topics.csv", "votes.csv --items pool.csv"])
def test_groups_come_from_a_column_of_the_votes_or_of_the_items(given):
    typed = [name.title() if row % 7 == 3 else name for row, name in enumerate(TOPIC)]
    TABLE.assign(Topic=typed).to_csv("topics.csv", index=False)
    pd.DataFrame({"id": IDS, "text": IDS, "Topic": TOPIC})[::-1].to_csv("pool.csv", index=False)
    found = figures(f"shares {given} --gold gold.csv --by topic")
    assert found["Topic"].tolist() == ["art", "art", "law", "law"]
    assert_allclose(found[ENDS], class_shares(VOTES, by=TOPIC), atol=1e-6)


def test_two_classifiers_are_compared():
    found = figures("evaluate votes.csv said.csv --baseline votes.csv --gold gold.csv --width 0.2")
    assert_allclose(found[ENDS], evaluate(VOTES, PREDICTED, baseline=SAID), atol=1e-6)
    assert_array_equal(found["gold_needed"], gold_size(VOTES, 0.2, y_pred=PREDICTED, baseline=SAID))


def test_two_systems_mean_grades_are_compared():
    tables, votes = [], {}
    for name, best in [("old", 5), ("new", 11)]:
        true = np.random.default_rng(best).integers(1, best, 200)
        said, gold = true + (np.arange(200) % 3 == 0), pd.Series(true, IDS)[::4]
        tables.append(TABLE.assign(system=name, label=said, gold=TABLE["item"].map(gold)))
        votes[name] = Votes.from_long(tables[-1], gold="gold")
    pd.concat(tables).to_csv("two.csv", index=False)
    line = "grades two.csv --predicate-column system"
    found = figures(line).set_index("predicate")
    assert_allclose(found.loc[["new"], ENDS], mean_grade(votes["new"]), atol=1e-3)
    found = figures(f"{line} --against Old --outcomes each.csv")
    assert found["predicate"].tolist() == ["new"]
    assert_allclose(found[ENDS], mean_grade(votes["new"], baseline=votes["old"]), atol=1e-3)
    means = pd.read_csv("each.csv").groupby("predicate")["outcome"].mean()
    assert means["old"] == pytest.approx(mean_grade(votes["old"]).iloc[0, 0], abs=1e-3)


def test_corrected_outcomes_are_written_by_item():
    figures("shares votes.csv --gold gold.csv --outcomes each.csv")
    found = pd.read_csv("each.csv", dtype={"item": str}).set_index("item")
    assert_allclose(found.loc[IDS, ["no", "yes"]], corrected_outcomes(VOTES), atol=1e-6)


@pytest.mark.parametrize(
    ("said", "options", "classes"),
    [
        ("0", "--gold gold.csv", ["0", "1"]),
        ("0", "", ["0", "1"]),
        ("true", "--gold gold.csv", ["false", "true"]),
    ],
)
def test_votes_that_are_all_alike_have_both_classes_in_one_spelling(said, options, classes):
    TABLE.assign(label=said).to_csv("alike.csv", index=False)
    figures(f"shares alike.csv {options}")
    assert pd.read_csv("out.csv", dtype=str)["class"].tolist() == classes
    assert figures(f"evaluate alike.csv said.csv {options}")["metric"].size == 4


def test_aggregate_takes_a_file_of_gold_labels_too():
    found = figures("aggregate votes.csv --gold gold.csv")
    assert found["label"][::4].tolist() == GOLD.tolist() != SAID[::4].tolist()


def test_an_option_is_not_taken_for_a_longer_one(capsys):
    with pytest.raises(SystemExit):
        main(["shares", "votes.csv", "--label", "gold.csv"])
    assert "unrecognized arguments: --label" in capsys.readouterr().err


def test_outcomes_allow_for_a_group_that_was_sampled_more_densely():
    TABLE.assign(topic=TOPIC).to_csv("topics.csv", index=False)
    pd.DataFrame({"item": IDS, "label": WORDS[1 * IS_TRUE]})[88:].to_csv("dense.csv", index=False)
    found = figures("shares topics.csv --gold dense.csv --by topic --outcomes each.csv")
    assert_allclose(
        pd.read_csv("each.csv")["yes"].groupby(TOPIC).mean(), found["estimate"][1::2], 1e-4
    )


def test_a_file_of_gold_names_its_systems_as_the_votes_do_and_a_scale_can_be_listed():
    Path("v.csv").write_text("item,system,label\na,old,4\nb,old,4\na,new,4\nb,new,4\n")
    Path("g.csv").write_text("item,system,label\na,old,4\nb,old,2\na,new,4\n")
    found = figures("grades v.csv --predicate-column system --gold g.csv --classes 1,2,3,4,5")
    assert_allclose(found[ENDS], [[4, 2.5, 4.5], [3, 3, 3]], atol=0.3)
