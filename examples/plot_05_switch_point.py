"""
Searching for the switch point
==============================

A budget can teach the machines or decide items. ``FixedSwitch`` does the first until a share of the
budget is gone, and then the second. Rehearsals with a simulated crowd show that, on this pool, an
early switch does far better than a late one, at both budgets.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV

from skcrowd import ActiveHybridClassifier
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.metrics import pool_fbeta
from skcrowd.model_selection import PoolRepeats
from skcrowd.plotting import SwitchPointDisplay

X, truth = make_screening(800, n_features=20, random_state=0)
model = ActiveHybridClassifier(crowd=SimulatedCrowd(0.9), max_rounds=10, random_state=0)

# %%
# ``PoolRepeats`` screens the whole pool each time, since the best split depends on its size.
search = GridSearchCV(
    model,
    {"policy__switch_point": [0.1, 0.4, 0.7, 1.0], "budget_per_item": [1, 2]},
    scoring=pool_fbeta,
    cv=PoolRepeats(3, random_state=0),
    refit=False,
).fit(X, truth)
print(search.best_params_)

SwitchPointDisplay.from_search(search, score_name="F3")
plt.show()
