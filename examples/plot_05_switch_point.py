"""
Searching for the switch point
==============================

Votes can be bought to train the classifiers, or to decide items. The *switch point* is the share of
the budget that goes to the first. Here Shortest Run looks for the handwritten eights among 1,797
real images, with a simulated crowd, and stops once every item is decided. A late switch costs far
more votes for about the same F3, so the search is told to mind the cost.
:doc:`The paper's page <../paper>` has the same search with the published settings.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV

from skcrowd import ActiveHybridClassifier, HybridShortestRun
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import load_digits_screening
from skcrowd.metrics import pool_fbeta, pool_votes_per_item
from skcrowd.model_selection import PoolRepeats, cheapest_within
from skcrowd.plotting import SwitchPointDisplay

pool = load_digits_screening()
model = ActiveHybridClassifier(
    HybridShortestRun(),
    query_strategy="uncertainty",
    crowd=SimulatedCrowd(0.9),
    budget_per_item=4,
    max_rounds=30,
    random_state=0,
)

# %%
# ``PoolRepeats`` screens the whole pool each time, since the best split depends on its size.
search = GridSearchCV(
    model,
    {"policy__switch_point": [0, 0.1, 0.4, 0.7, 1]},
    scoring={"f3": pool_fbeta, "votes": pool_votes_per_item},
    refit=cheapest_within(0.01, quality="f3", cost="votes"),
    cv=PoolRepeats(3, random_state=0),
).fit(pool.data, pool.target)
print(search.best_params_)

_, (left, right) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
SwitchPointDisplay.from_search(search, metric="f3", ax=left)
SwitchPointDisplay.from_search(search, metric="votes", score_name="Votes per item", ax=right)
plt.show()
