"""
Comparing policies, and writing your own
========================================

Each round buys votes either to train the classifiers (*learn*) or to decide items (*exploit*). A
policy returns the probability that the next round learns. Here three of skcrowd's policies meet a
new one, with a simulated crowd. Always learning is clearly worst. Always exploiting does well,
because the votes that decide items train the classifiers too.
"""

import matplotlib.pyplot as plt

from skcrowd import ActiveHybridClassifier
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.model_selection import PoolRepeats
from skcrowd.plotting import CostQualityDisplay
from skcrowd.policies import AlwaysExploit, AlwaysLearn, Policy, Stochastic


class UntilGoodEnough(Policy):
    """Learn until the classifiers are expected to reach an F-beta on their own."""

    def __init__(self, f_beta=0.6):
        self.f_beta = f_beta  # a parameter, which a search can set as policy__f_beta

    def __call__(self, context):
        if not context.history:  # the first round
            return 1.0
        return 1.0 if context.history[-1].machine_f_beta < self.f_beta else 0.0


X, truth = make_screening(800, n_features=20, random_state=0)
model = ActiveHybridClassifier(crowd=SimulatedCrowd(0.9), max_rounds=8, random_state=0)
cv = PoolRepeats(2, random_state=0)

_, ax = plt.subplots(layout="constrained")
for policy in [AlwaysLearn(), AlwaysExploit(), Stochastic(0.5), UntilGoodEnough()]:
    model.set_params(policy=policy)
    CostQualityDisplay.from_estimator(
        model, X, truth, budgets=[0.75, 1.5, 2.5], cv=cv, name=type(policy).__name__, ax=ax
    )
plt.show()
