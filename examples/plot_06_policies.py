"""
Comparing policies, and writing your own
========================================

A policy says how likely the next round is to teach the machines. Here three stock policies meet a
new one, with a simulated crowd. Never leaving the learning arm is clearly worst. Never entering it
does well, because the votes that decide items teach the machines too.
"""

import matplotlib.pyplot as plt

from skcrowd import ActiveHybridClassifier
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.model_selection import PoolRepeats
from skcrowd.plotting import CostQualityDisplay
from skcrowd.policies import AlwaysExploit, AlwaysLearn, Policy, Stochastic


class UntilGoodEnough(Policy):
    """Learn until the machines are expected to reach an F-beta on their own."""

    def __init__(self, f_beta=0.6):
        self.f_beta = f_beta  # a parameter, which a search can set as policy__f_beta

    def __call__(self, context):
        return float(not context.history or context.history[-1].machine_f_beta < self.f_beta)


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
