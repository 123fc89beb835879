"""The paper's settings run as the paper describes."""

import numpy as np
import pandas as pd
import pytest

from skcrowd import Votes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.metrics import pool_fbeta
from skcrowd.paper import paper_classifier

X, TRUTH = make_screening(500, n_features=10, random_state=0)
RELEVANT = TRUTH.all(axis=1)
KNOWN = np.r_[np.flatnonzero(RELEVANT)[:10], np.flatnonzero(~RELEVANT)[:10]]
GOLD = Votes.from_long(
    pd.DataFrame(columns=["item", "label"]),
    items=range(500),
    predicates=[0, 1],
    gold=pd.DataFrame(TRUTH).iloc[KNOWN],
)


def test_it_learns_at_three_votes_a_pair_from_the_known_items_on():
    model = paper_classifier(random_state=0).fit(X, votes=GOLD)
    asked = model.ask()
    assert model.history_["arm"].tolist() == ["learn"]
    assert set(asked.value_counts()) == {3}


@pytest.mark.parametrize("rates", [{}, {"accuracy": 0.94, "selectivity": TRUTH.mean(axis=0)}])
def test_it_switches_once_at_its_share_of_six_votes_per_item(rates):
    model = paper_classifier(0.2, crowd=SimulatedCrowd(0.94), max_rounds=5, random_state=0, **rates)
    history = model.fit(X, TRUTH, votes=GOLD).history_
    assert history["arm"].tolist() == sorted(history["arm"], reverse=True)
    assert history.groupby("arm")["n_votes"].sum()["learn"] == 600
    assert pool_fbeta(model, X, TRUTH) > 0.85


def test_at_zero_the_crowd_is_alone():
    def run(features):
        model = paper_classifier(
            0, accuracy=0.94, crowd=SimulatedCrowd(0.94), max_rounds=5, random_state=0
        )
        return model.fit(features, TRUTH)

    model = run(X)
    assert set(model.history_["arm"]) == {"open", "exploit"}
    assert model.transduction_.tolist() == run(np.zeros_like(X)).transduction_.tolist()
