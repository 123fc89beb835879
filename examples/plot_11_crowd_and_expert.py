"""
Is the expert worth ten times the price?
========================================

A crowd's vote costs 1 and an expert's costs 10. Both are simulated: the expert is never wrong, and
the crowd is right nine times in ten, except on the hard items, where it tosses a coin. Rehearsals
show what each buys for the same money, alone and together. More money does not help the crowd
alone, since no number of its votes settles a hard item.
"""

import matplotlib.pyplot as plt

from skcrowd import ActiveHybridClassifier
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.model_selection import PoolRepeats
from skcrowd.plotting import CostQualityDisplay
from skcrowd.workers import Worker

X, truth = make_screening(
    400, n_predicates=1, selectivity=0.2, n_features=10, signal=1.5, random_state=0
)
crowd = {"crowd": Worker(price=1, many=True)}
expert = {"expert": Worker(price=10, accuracy=1.0)}
voters = {"crowd": SimulatedCrowd(0.9, hard_share=0.2), "expert": SimulatedCrowd(1.0)}

model = ActiveHybridClassifier(max_rounds=6, random_state=0)
cv = PoolRepeats(2, random_state=0)

_, ax = plt.subplots(layout="constrained")
for name, workers in {"Crowd": crowd, "Expert": expert, "Both": crowd | expert}.items():
    model.set_params(workers=workers, crowd={worker: voters[worker] for worker in workers})
    curve = CostQualityDisplay.from_estimator(
        model, X, truth[:, 0], budgets=[2, 6], cv=cv, name=name, ax=ax
    )
    print(f"{name}: F3 {curve.scores.mean(axis=1).round(2)}")
plt.show()

# %%
# Given both, each request names whom to ask, and ``spending_`` says where the money went.
print(model.set_params(budget_per_item=6).fit(X, truth[:, 0]).spending_)
