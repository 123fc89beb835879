"""
Class shares and a classifier's F1, with intervals
==================================================

A simulated language model has labelled 5,000 items, and says yes too readily. Its labels overstate
the share of positives and understate a good classifier. An expert's labels on 300 random items, the
gold labels, correct both figures. With the model's votes, they give narrower intervals than alone.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import f1_score

from skcrowd import Votes
from skcrowd.metrics import class_shares, evaluate, gold_size

rng = np.random.default_rng(0)
truth = (rng.random(5000) < 0.25).astype(int)
said = np.where(rng.random(5000) < 0.08, 1, truth)  # the language model
predicted = np.where(rng.random(5000) < 0.06, 1 - truth, truth)  # the classifier to score
gold = {item: truth[item] for item in rng.choice(5000, 300, replace=False)}

votes = Votes.from_wide({"model": said}, gold=gold)
gold_alone = Votes.from_wide(np.empty((5000, 0)), gold=gold)  # no voters
print("Gold labels needed for a share within 1.5 points:", gold_size(votes, width=0.03)[1])

# %%
# The dashed lines are the truth, and the crosses take the model's labels at face value.
_, axes = plt.subplots(1, 2, figsize=(8, 2.5), sharey=True, layout="constrained")
for name, given in {"Votes and gold": votes, "Gold alone": gold_alone}.items():
    figures = class_shares(given).loc[1], evaluate(given, predicted).loc["f1"]
    for ax, (estimate, lower, upper) in zip(axes, figures, strict=True):
        ax.errorbar(estimate, name, xerr=[[estimate - lower], [upper - estimate]], fmt="o")
measures = {"Share of positives": np.mean, "F1": lambda labels: f1_score(labels, predicted)}
for ax, (title, measure) in zip(axes, measures.items(), strict=True):
    ax.plot(measure(said), "Votes at face value", "kx")
    ax.axvline(measure(truth), color="gray", linestyle="--")
    ax.set(title=title, ymargin=0.3)
plt.show()
