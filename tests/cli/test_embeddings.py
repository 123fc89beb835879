import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from skcrowd import Campaign
from skcrowd.cli import main

# No word tells the kinds apart in two texts, so only the encoder can.
ITEMS = pd.DataFrame({"item": range(80), "text": [f"a {'xy'[i % 2]}{i}" for i in range(80)]})


@pytest.fixture
def encoders(monkeypatch, tmp_path):
    loaded = []

    def load(name):
        loaded.append(name)
        return SimpleNamespace(encode=lambda texts, **_: np.eye(2)[[int("y" in t) for t in texts]])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(
        sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=load)
    )
    return loaded


@pytest.mark.parametrize("again", [[], ["--embeddings", "mine"]])
def test_a_campaign_learns_from_embeddings(encoders, again):
    ITEMS[:60].to_csv("first.csv", index=False)
    ITEMS[60:].to_csv("second.csv", index=False)
    assert not main(["start", "c.db", "first.csv", "--budget", "99", "--embeddings", "mine"])
    assert main(["add", "c.db", "second.csv", "--embeddings", "another"]) == 1
    assert not main(["add", "c.db", "second.csv", *again])
    Campaign("c.db").tell(pd.DataFrame({"item": range(30), "label": [0, 1] * 15}))
    assert (Campaign("c.db").results()["probability"] > 0.5).tolist() == [False, True] * 40
    assert encoders == ["mine", "mine"]


def test_simulate_uses_the_default_encoder(encoders):
    ITEMS.assign(odd=ITEMS["item"] % 2).to_csv("pool.csv", index=False)
    assert not main(
        ["simulate", "pool.csv", "--text", "text", "--predicate", "odd", "--embeddings"]
    )
    assert encoders == ["sentence-transformers/all-MiniLM-L6-v2"]
