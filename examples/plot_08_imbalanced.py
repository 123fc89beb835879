"""
Imbalanced data
===============

One item in ten is positive here. ``VotesSampler`` lets an imbalanced-learn sampler drop items
together with their votes, which come from a simulated crowd. That raises recall, at the price of
precision and of probabilities that are too high. Stating the cost of a miss raises recall too, and
leaves the probabilities alone.
"""

import matplotlib.pyplot as plt
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import train_test_split

from skcrowd import CrowdLogisticRegression
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.plotting import ReliabilityDisplay
from skcrowd.sampling import VotesSampler

X, truth = make_screening(10_000, n_predicates=1, selectivity=0.1, n_features=10, random_state=0)
X, X_test, y, y_test = train_test_split(X, truth[:, 0], train_size=3000, random_state=0)
votes = SimulatedCrowd(0.9, n_workers=10).sample(y, n_votes=3, random_state=0)

plain = CrowdLogisticRegression().fit(X, votes)
sampler = VotesSampler(RandomUnderSampler(random_state=0))
resampled = make_pipeline(sampler, CrowdLogisticRegression()).fit(X, votes)

decisions = {
    "all items": plain.predict(X_test),
    "undersampled": resampled.predict(X_test),
    "all items, a miss costs 9": plain.predict(X_test, costs=[[0, 1], [9, 0]]),
}
for name, predicted in decisions.items():
    print(
        f"{name:>25}: recall {recall_score(y_test, predicted):.2f}, "
        f"precision {precision_score(y_test, predicted):.2f}"
    )

_, ax = plt.subplots(layout="constrained")
ReliabilityDisplay.from_estimator(plain, X_test, y_test, name="All items", ax=ax)
ReliabilityDisplay.from_estimator(resampled, X_test, y_test, name="Undersampled", ax=ax)
plt.show()
