"""
Learning from a stream
======================

``partial_fit`` sees each batch once and keeps no rows. Its progressive log-likelihood is measured
on votes that it has not learned from yet, so it shows progress without any true labels. The voters
are simulated, and a third of them toss a coin.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.utils import gen_batches

from skcrowd import CrowdLogisticRegression
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening

X, truth = make_screening(
    45_000, n_predicates=1, selectivity=0.5, n_features=5000, signal=3, sparse=True, random_state=0
)
X, X_test, y, y_test = train_test_split(X, truth[:, 0], test_size=5000, shuffle=False)
crowd = SimulatedCrowd(0.85, n_workers=30, spammer_share=1 / 3)
votes = crowd.sample(y, n_votes=2, random_state=0)

model = CrowdLogisticRegression()
progress = {}
for rows in gen_batches(len(votes), 500):  # in practice, chunks of a file or of a query
    model.partial_fit(X[rows], votes[rows], classes=[0, 1])
    progress[rows.stop] = {
        "Log-likelihood per vote (needs no truth)": model.progressive_log_likelihood_,
        "Accuracy on held-out true labels": model.score(X_test, y_test),
    }
table = votes.to_long()
print(f"Votes that are right: {(table['label'] == y[table['item']]).mean():.2f}")
print(f"Predictions that are right: {model.score(X_test, y_test):.2f}")

# %%
# The classifier ends up more accurate than the votes that taught it.
pd.DataFrame(progress).T.plot(subplots=True, xlabel="Items seen")
plt.show()
