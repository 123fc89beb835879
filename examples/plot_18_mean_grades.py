"""
Mean grades, their difference, and a regression
===============================================

In the American National Election Study of 1996, which statsmodels bundles, people placed two
candidates on a scale from 1 (left) to 7 (right). Suppose that only 150 of 700 could be asked, and
that a model guesses the others' answers, as a language model might. The guesses are the votes, and
the 150 real answers are the gold labels.
"""

import matplotlib.pyplot as plt
import numpy as np
import statsmodels.api as sm
from sklearn.naive_bayes import GaussianNB

from skcrowd import Votes
from skcrowd.metrics import corrected_outcomes, mean_grade

survey = sm.datasets.anes96.load_pandas().data.astype(int).sample(frac=1, random_state=0)
people, earlier = survey[:700], survey[700:]
known = ["PID", "selfLR", "educ", "age", "vote"]
asked = people[:150]  # a random sample, since the rows are shuffled

votes = {}
for candidate in ["ClinLR", "DoleLR"]:
    guessed = GaussianNB().fit(earlier[known], earlier[candidate]).predict(people[known])
    wide = people[[]].assign(model=guessed)
    votes[candidate] = Votes.from_wide(wide, gold=asked[candidate], classes=range(1, 8))

print(mean_grade(votes["DoleLR"], baseline=votes["ClinLR"]))
print("Everybody's real answers:", (people["DoleLR"] - people["ClinLR"]).mean())

# %%
# How does Clinton's place depend on a respondent's party, from 0 (strong Democrat) to 6 (strong
# Republican)? Corrected outcomes go into an ordinary regression, with robust standard errors.
outcomes = {
    "Guesses at face value": votes["ClinLR"].to_long()["label"].to_numpy(),
    "Corrected outcomes": corrected_outcomes(votes["ClinLR"], np.arange(1, 8)),
    "Everybody's real answers": people["ClinLR"],
}
_, ax = plt.subplots(figsize=(7, 2.5), layout="constrained")
for name, outcome in outcomes.items():
    fit = sm.OLS(outcome, sm.add_constant(people["PID"])).fit(cov_type="HC3")
    lower, upper = fit.conf_int(alpha=0.1).loc["PID"]
    ax.errorbar(fit.params["PID"], name, xerr=(upper - lower) / 2, fmt="o")
ax.set(xlabel="Slope, with its 90% interval", ymargin=0.3)
plt.show()
