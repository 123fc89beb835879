"""
Active learning with modAL
==========================

modAL chooses the items, simulated voters answer, and ``teach`` takes their votes as they are. On
this task, asking about the images that the model is least sure of beats asking at random.
"""

import matplotlib.pyplot as plt
import numpy as np
from modAL.uncertainty import uncertainty_sampling
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skcrowd import CrowdLogisticRegression
from skcrowd.crowds import SimulatedCrowd
from skcrowd.modal import ActiveLearner

pixels, digit = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(pixels / 16, digit % 2, random_state=0)
rng = np.random.RandomState(0)
sizes = range(40, 201, 20)


def random_sampling(classifier, X, n_instances):
    return rng.choice(len(X), n_instances, replace=False)


def learning_curve(strategy, seed):
    # Drawn beforehand, but the learner only sees the votes on the rows that it asks about.
    votes = SimulatedCrowd(0.9, n_workers=8).sample(y, n_votes=3, random_state=seed)
    first, unasked = np.split(np.random.RandomState(seed).permutation(len(X)), [20])
    learner = ActiveLearner(CrowdLogisticRegression(), strategy).fit(X[first], votes[first])
    for _ in sizes:
        picked, X_picked = learner.query(X[unasked], n_instances=sizes.step)
        learner.teach(X_picked, votes[unasked[picked]])
        unasked = np.delete(unasked, picked)
        yield learner.score(X_test, y_test)


_, ax = plt.subplots(layout="constrained")
for strategy in [uncertainty_sampling, random_sampling]:
    accuracy = np.mean([list(learning_curve(strategy, seed)) for seed in range(3)], axis=0)
    ax.plot(sizes, accuracy, marker="o", label=strategy.__name__)
ax.set(xlabel="Images voted on", ylabel="Accuracy on odd or even, mean of 3 runs")
ax.legend()
plt.show()

# %%
# It works the other way round too: ``ActiveHybridClassifier(query_strategy=uncertainty_sampling)``
# lets modAL choose the items that a screening trains its classifiers on.
