"""
Quick start
===========

Find the handwritten digits that are both even and above six, with one vote per image to spend on
the two questions. The voters are simulated, and right nine times in ten. On so small a budget they
leave much in doubt and must include many wrong images, and that run warns of it. With a classifier
per question that learns from their votes (a *machine*), the same budget is enough.
"""

import matplotlib.pyplot as plt
from sklearn.base import clone
from sklearn.metrics import precision_score, recall_score

from skcrowd import ActiveHybridClassifier, HybridValueOfInformation
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import load_digits_screening
from skcrowd.plotting import ProgressDisplay

pool = load_digits_screening()
relevant = pool.target.all(axis=1)

# %%
# Giving ``fit`` the true answers makes it a rehearsal, which runs from start to end by itself. Only
# the simulated crowd reads the answers. ``transduction_`` then holds the decision on each image.
hybrid = ActiveHybridClassifier(crowd=SimulatedCrowd(0.9), budget_per_item=1, random_state=0)
crowd = clone(hybrid).set_params(hybrid=HybridValueOfInformation(estimator=None))

for name, model in {"with machines": hybrid, "crowd alone": crowd}.items():
    included = model.fit(pool.data, pool.target).transduction_
    print(
        f"{name}: {model.n_votes_} votes, recall {recall_score(relevant, included):.2f}, "
        f"precision {precision_score(relevant, included):.2f}"
    )

# %%
# The model's own estimates need no true answers, so this plot is available in a live run too.
ProgressDisplay.from_estimator(hybrid)
plt.show()
