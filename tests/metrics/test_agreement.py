"""Agreement, against published figures, its definitions and scikit-learn."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from skcrowd import Votes
from skcrowd.metrics import cohen_kappa, fleiss_kappa, krippendorff_alpha


def anonymous(labels_by_item, **options):
    rows = [(item, label) for item, labels in enumerate(labels_by_item) for label in labels]
    return Votes.from_long(pd.DataFrame(rows, columns=["item", "label"]), **options)


def sheet(seed, n_classes=4):
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=(60, 1))
    cells = np.where(rng.random((60, 5)) < 0.6, truth, rng.integers(n_classes, size=(60, 5)))
    return pd.DataFrame(np.where(rng.random((60, 5)) < 0.4, np.nan, cells))


def test_alpha_matches_the_figures_in_krippendorff_2011():
    labels_by_item = "111 2232 3333 3333 2222 1234 4444 1121 2222 555 11 3"
    votes = anonymous(labels_by_item.split())
    assert krippendorff_alpha(votes) == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha(votes, level="ordinal") == pytest.approx(0.815, abs=5e-4)


def test_fleiss_kappa_matches_the_worked_example_on_wikipedia():
    counts = [
        [0, 0, 0, 0, 14],
        [0, 2, 6, 4, 2],
        [0, 0, 3, 5, 6],
        [0, 3, 9, 2, 0],
        [2, 2, 8, 1, 1],
        [7, 7, 0, 0, 0],
        [3, 2, 6, 3, 0],
        [2, 5, 3, 2, 2],
        [6, 5, 2, 1, 0],
        [0, 2, 2, 3, 7],
    ]
    votes = anonymous([np.repeat(range(5), row) for row in counts])
    assert fleiss_kappa(votes) == pytest.approx(0.210, abs=5e-4)


def test_fleiss_kappa_weighs_items_alike():
    # Agreement is (1 + 1/3) / 2, and the shares are 2/3 and 1/3, so chance is 5/9.
    assert fleiss_kappa(anonymous(["aa", "abb", "b"])) == pytest.approx(1 / 4)


def test_nominal_alpha_matches_a_count_of_all_pairs():
    table = sheet(0)
    items = [row.dropna().tolist() for _, row in table.iterrows() if row.count() > 1]
    pooled = np.concatenate(items)
    within = sum((a != b) / (len(item) - 1) for item in items for a, b in permutations(item, 2))
    expected = np.mean([a != b for a, b in permutations(pooled, 2)])
    alpha = 1 - within / len(pooled) / expected
    assert krippendorff_alpha(Votes.from_wide(table)) == pytest.approx(alpha)


def test_ordinal_alpha_follows_the_order_of_the_classes():
    words = anonymous(["ll", "lm", "mh", "hh"], classes=["l", "m", "unused", "h"])
    numbers = anonymous(["11", "12", "23", "33"])
    assert krippendorff_alpha(words, "ordinal") == krippendorff_alpha(numbers, "ordinal")


@pytest.mark.parametrize("n_classes", [2, 100])
def test_cohen_kappa_matches_scikit_learn(n_classes):
    table = sheet(1, n_classes)
    found = cohen_kappa(Votes.from_wide(table))
    assert list(zip(found["worker"], found["other"], strict=True)) == [*combinations(range(5), 2)]
    for pair in found.itertuples():
        first, second = table[[pair.worker, pair.other]].dropna().to_numpy().T
        assert pair.n_items == len(first)
        assert pair.agreement == pytest.approx(np.mean(first == second))
        assert pair.kappa == pytest.approx(cohen_kappa_score(first, second))


def test_cohen_kappa_compares_only_individuals():
    table = {"item": 0, "worker": ["ann", "bo", None, "mob", "mob"], "label": [1, 0, 1, 1, 0]}
    found = cohen_kappa(Votes.from_long(table, crowds=["mob"]))
    assert found.to_numpy().tolist() == [["ann", "bo", 1, 0.0, 0.0]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cells", [[[], []], [[0, None], [None, 1]], [[1, 1], [1, 1], [0, None]]])
def test_undefined_agreement_is_nan(cells):
    votes = Votes.from_wide(cells)
    assert np.isnan([krippendorff_alpha(votes), krippendorff_alpha(votes, "ordinal")]).all()
    assert np.isnan(fleiss_kappa(votes))
    assert cohen_kappa(votes)["kappa"].isna().all()


def test_many_workers_and_classes_need_no_dense_table():
    item = np.repeat(np.arange(50_000), 2)
    votes = Votes.from_long({"item": item, "worker": np.arange(100_000), "label": item % 100})
    assert krippendorff_alpha(votes) == fleiss_kappa(votes) == 1
    assert len(cohen_kappa(votes)) == 50_000


@pytest.mark.parametrize("measure", [krippendorff_alpha, fleiss_kappa, cohen_kappa])
def test_wrong_input_says_what_to_do(measure):
    with pytest.raises(ValueError, match=r"votes\.select"):
        measure(Votes.from_long({"item": 0, "predicate": ["a", "b"], "label": 1}))
    with pytest.raises(TypeError, match="from_wide"):
        measure([[0, 1]])


def test_an_unknown_level_is_refused():
    with pytest.raises(ValueError, match="'nominal' or 'ordinal'; got 'ratio'"):
        krippendorff_alpha(anonymous(["ab"]), "ratio")
