"""
Searching for the switch point
==============================

Votes can be bought to train the classifiers, or to decide items. The *switch point* is the share of
the budget that goes to the first, before the rest goes to the second. Rehearsals with a simulated
crowd show that, on these items, an early switch does far better than a late one, at both budgets.
:doc:`The paper's page <../paper>` has the same search with the published settings.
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
