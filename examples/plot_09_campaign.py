"""
A live campaign with an audit
=============================

A ``Campaign`` keeps a screening in one file, and hands out batches for people to answer. Here the
abstracts are generated, and the three screeners and the expert are simulated. The screeners all
overlook the same few trials, so the model overestimates recall, the share of trials that were
included. In the audit an expert reads a random sample, and its lower bound allows for those trials.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skcrowd import Campaign

rng = np.random.RandomState(0)
# A quarter of the papers are trials, and 12% of those do not look like one.
ids = [f"paper-{i}" for i in range(1000)]
is_trial = pd.Series(rng.rand(len(ids)) < 0.25, index=ids)
looks_like_one = is_trial & (rng.rand(len(ids)) > 0.12)
cues = {
    True: ["randomised", "placebo", "blinded", "allocated", "arm", "patients", "outcome"],
    False: ["survey", "interview", "cohort", "opinion", "review", "patients", "outcome"],
}
filler = [f"word{i}" for i in range(100)]
texts = [" ".join([*rng.choice(cues[x], 2), *rng.choice(filler, 10)]) for x in looks_like_one]

folder = tempfile.TemporaryDirectory()
campaign = Campaign.create(
    Path(folder.name) / "review.db",
    pd.DataFrame({"item": ids, "text": texts}),
    ["trial"],
    budget=900,
    screeners=["ann", "bo", "cy"],
)

# %%
# Days may pass between ``ask`` and ``tell``: ``Campaign(path)`` opens the file again.
while len(batch := campaign.ask(150)):
    slips = rng.rand(len(batch)) < 0.05
    seen = looks_like_one[batch["item"]].to_numpy()
    campaign.tell(batch.assign(label=np.where(slips, ~seen, seen)))

included = campaign.results().set_index("item")["included"]
expected = campaign.status().expected_quality.loc["recall", "estimate"]

# %%
# The expert reads 300 random exclusions and 80 random inclusions.
sample = campaign.ask_audit((300, 80))
bound = campaign.tell_audit(sample.assign(label=is_trial[sample["item"]].to_numpy()))
print(f"The expert read {bound.n_sampled} abstracts and found {bound.n_misses} wrongly excluded.")
folder.cleanup()

recalls = {
    "Model's estimate": expected,
    "Truth": included[is_trial].mean(),
    "Audit's estimate": bound.estimate,
    "Audit's 95% lower bound": bound.lower,
}
_, ax = plt.subplots(figsize=(6.4, 3), layout="constrained")
ax.bar_label(ax.barh(list(recalls), list(recalls.values())), fmt="%.2f", padding=3)
ax.set(xlabel="Recall", xlim=(0, 1.1))
ax.invert_yaxis()
plt.show()
