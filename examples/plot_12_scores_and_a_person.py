"""
A language model's scores and a person
======================================

A language model has given every abstract a score, its probability of being relevant, and a person
has time to read one in five. ``ActiveHybridClassifier`` learns how far to believe the scores, and
asks her about the abstracts that are most in doubt. No language model is called here: the scores
are made up, coarse and overconfident, and the person is simulated.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import fbeta_score

from skcrowd import ActiveHybridClassifier, Votes
from skcrowd.datasets import make_screening
from skcrowd.plotting import ReliabilityDisplay
from skcrowd.workers import Worker

X, truth = make_screening(
    2000, n_predicates=1, selectivity=0.2, n_features=10, signal=1, random_state=0
)
relevant = truth[:, 0]
impression = np.random.RandomState(1).normal(2 * relevant - 1)
scores = expit(4 * impression).round(1)

verdicts = pd.DataFrame({"item": range(len(X)), "worker": "model", "p_include": scores})
votes = Votes.from_long(verdicts, score="p_include")

# %%
# Votes that are given to ``fit`` cost nothing, so the budget is all for the person. The result is
# measured by F3, an F-score that weighs recall more than precision.
model = ActiveHybridClassifier(
    workers={"ann": Worker(accuracy=1.0)}, budget_per_item=0.2, max_rounds=10, random_state=0
).fit(X, votes=votes)
while len(asked := model.ask()):
    model.tell(asked.assign(label=relevant[asked["item"]]))

print(f"Scores of at least one half: F3 {fbeta_score(relevant, scores >= 0.5, beta=3):.2f}")
print(f"With {model.n_votes_} read: F3 {fbeta_score(relevant, model.transduction_, beta=3):.2f}")

# %%
# On the left, the scores overstate the chance that an abstract is relevant. The right shows which
# scores the person was asked to check.
_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
ReliabilityDisplay.from_predictions(relevant, scores, n_bins=5, name="The scores", ax=left)
ReliabilityDisplay.from_pool(model, relevant, n_bins=5, name="After the run", ax=left)

was_read = pd.Series(model.votes_.n_labels > 1)
was_read.groupby(scores).mean().plot.bar(xlabel="Score", ylabel="Share read", rot=0, ax=right)
plt.show()
