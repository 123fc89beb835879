"""
Labelling several classes with a non-linear model
=================================================

Three interlocked spirals need labels, and the budget is one vote for every two points. The voters
are simulated, and right 85 times in 100. Any classifier can learn from their votes and label the
rest: here a support vector machine follows the spirals, which the default linear model cannot.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.svm import SVC

from skcrowd import ActiveCrowdClassifier
from skcrowd.crowds import SimulatedCrowd

rng = np.random.RandomState(0)
arm, radius = rng.randint(3, size=900), rng.uniform(0.15, 1, size=900)
angle = 2 * np.pi * arm / 3 + 5 * radius + rng.normal(scale=0.25, size=900)
X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])

model = ActiveCrowdClassifier(
    crowd=SimulatedCrowd(0.85, n_workers=8), budget_per_item=0.5, max_rounds=8, random_state=0
)

# %%
# Large points got a vote. The expected accuracy needs no true labels, so a live run has it too.
# It trusts the model, though: a classifier that cannot fit the classes makes it too hopeful.
_, axes = plt.subplots(1, 2, figsize=(9, 5.2), layout="constrained")
machines = {"Linear": "auto", "Support vector machine": SVC(gamma=5)}
for ax, (name, machine) in zip(axes, machines.items(), strict=True):
    labels = model.set_params(estimator=machine).fit(X, arm).transduction_
    expected = model.expected_quality().loc["accuracy", "estimate"]
    ax.scatter(*X.T, c=labels, s=np.where(model.votes_.labelled, 22, 5), cmap="Dark2", vmax=7)
    ax.set_title(f"{name}\n{np.mean(labels == arm):.0%} right, {expected:.0%} expected")
    ax.set(aspect="equal", xticks=[], yticks=[])
plt.show()
