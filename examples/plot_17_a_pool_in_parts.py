"""
A pool that arrives in parts, and new items
===========================================

Real handwritten digits are screened for the eights, with a simulated crowd: all at once, and in
four parts as they might arrive. Then the trained machines decide 597 images on which nobody voted.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.metrics import fbeta_score
from sklearn.pipeline import make_pipeline

from skcrowd import ActiveHybridClassifier
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import load_digits_screening

pool = load_digits_screening()
X, X_new = np.split(pool.data, [1200])
truth, truth_new = np.split(pool.target.to_numpy(), [1200])
model = ActiveHybridClassifier(crowd=SimulatedCrowd(0.9), budget_per_item=1.5, random_state=0)


def f3(truth, included):
    return round(fbeta_score(truth.all(axis=1), included, beta=3), 3)


# %%
# ``fit_predict`` returns the pool's decisions, also through a pipeline.
pipeline = make_pipeline(PCA(30, random_state=0), clone(model))
print("At once:", f3(truth, pipeline.fit_predict(X, truth)))

# %%
# Each call of ``partial_fit`` brings its items' share of the budget.
for rows in np.split(np.arange(1200), 4):
    model.partial_fit(X[rows], truth[rows])
    print(model.n_votes_, "votes:", f3(truth[: rows[-1] + 1], model.transduction_))

# %%
# ``predict`` cuts the machines' probabilities where that is expected to serve F3 best.
print("New items:", f3(truth_new, model.predict(X_new)))
proba, cuts = model.predict_proba(X_new)[:, 1], np.linspace(0.01, 0.9, 90)
_, ax = plt.subplots(layout="constrained")
ax.plot(cuts, [f3(truth_new, proba >= cut) for cut in cuts])
ax.axvline(model.threshold_, color="gray", linestyle="--", label="threshold_")
ax.set(xlabel="Cut on the probability", ylabel="F3 on new items")
ax.legend()
plt.show()
