"""
Finding bad workers
===================

Disagreement alone shows who is unreliable, and in what way: no true labels are needed. Of these
twelve simulated workers, one answers at random and one calls every fox a dog.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skcrowd import VoteAggregator, Votes
from skcrowd.plotting import WorkerConfusionDisplay, WorkerQualityDisplay

rng = np.random.RandomState(0)
animals = ["cat", "dog", "fox"]
truth = rng.choice(animals, 600)


def answers(care):
    return np.where(rng.rand(len(truth)) < care, truth, rng.choice(animals, len(truth)))


table = pd.DataFrame({f"careful {i}": answers(rng.uniform(0.7, 0.95)) for i in range(10)})
table["random"] = answers(0)
table["no foxes"] = pd.Series(answers(0.9)).replace("fox", "dog")
votes = Votes.from_wide(table.mask(rng.rand(*table.shape) < 0.65))  # each sees a third of the items

model = VoteAggregator().fit(votes)
print(model.worker_report()[["n_votes", "accuracy", "likely_spammer"]].round(2))

# %%
# Both have a low accuracy, but only one is a spammer. The other is worth keeping, and telling what
# a fox looks like.
_, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
WorkerQualityDisplay.from_estimator(model, ax=axes[0])
WorkerConfusionDisplay.from_estimator(model, worker="random", ax=axes[1])
WorkerConfusionDisplay.from_estimator(model, worker="no foxes", ax=axes[2])
plt.show()
