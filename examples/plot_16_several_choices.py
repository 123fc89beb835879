"""
Several choices in one answer
=============================

Simulated workers tag support tickets with any of four topics. As people do, they miss a topic far
more often than they invent one, so a majority finds too few. The model learns that from the votes.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from skcrowd import VoteAggregator, Votes

rng = np.random.RandomState(0)
topics = np.array(["billing", "bug", "login", "praise"])
truth = rng.rand(1000, 4) < [0.3, 0.4, 0.2, 0.15]
sensitivity = rng.uniform(0.4, 0.9, 12)  # how often each worker ticks a topic that applies

answers = []
for item in range(len(truth)):
    for worker in rng.choice(12, 5, replace=False):
        is_ticked = rng.rand(4) < np.where(truth[item], sensitivity[worker], 0.02)
        answers.append((item, worker, topics[is_ticked].tolist()))
table = pd.DataFrame(answers, columns=["item", "worker", "label"])
print(table.head())

# %%
# Each topic becomes a yes/no question of its own, and an empty list says no to all four.
votes = Votes.from_multilabel(table, choices=topics)
labels = {
    "majority": VoteAggregator("majority").fit(votes).predict(votes),
    "skcrowd": VoteAggregator().fit(votes).predict(votes),
}

scores = {name: f1_score(truth, found, average=None) for name, found in labels.items()}
pd.DataFrame(scores, index=topics).plot.bar(ylabel="F1", rot=0, ylim=(0, 1.2))
plt.show()
