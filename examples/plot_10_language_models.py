"""
Language models as grouped voters
=================================

Five runs of one language model mostly repeat the same mistakes. If they are taken for independent
voters, they outvote three people and seem more accurate than they are. Near copies are found
without help, but these differ too often for that. ``groups=`` says that they err together, and
``VoteAggregator`` learns how far. The runs and the people are simulated.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skcrowd import VoteAggregator, Votes
from skcrowd.plotting import WorkerQualityDisplay

rng = np.random.RandomState(0)
truth = rng.randint(2, size=1000)


def noisy(labels, accuracy):
    return np.where(rng.rand(len(labels)) < accuracy, labels, 1 - labels)


# Each run repeats one opinion, which is right less often than a person.
opinion = noisy(truth, 0.75)
runs = {f"run {i}": noisy(opinion, 0.92) for i in range(5)}
people = {name: noisy(truth, 0.85) for name in ["ann", "bo", "cy"]}
table = pd.DataFrame(runs | people)

_, axes = plt.subplots(1, 2, figsize=(9, 4), sharex=True, layout="constrained")
settings = {"Independent": None, "Grouped": dict.fromkeys(runs, "language model")}
for ax, (name, groups) in zip(axes, settings.items(), strict=True):
    votes = Votes.from_wide(table, groups=groups)
    model = VoteAggregator().fit(votes)
    WorkerQualityDisplay.from_estimator(model, ax=ax)
    ax.set_title(f"{name}: {np.mean(model.predict(votes) == truth):.0%} of labels right")
plt.show()

# %%
# With the group, the people rank above the runs, as their true accuracies do.
print("True accuracies:")
print(table.eq(truth, axis=0).mean().round(2).to_string())
print("Learned correlation of the runs:", model.worker_model_.group_correlation_)
