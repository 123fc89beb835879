"""
Groups, two classifiers and a regression, with real judges
==========================================================

A real crowd judged whether each of 1,000 product reviews is negative. One vote per review stands in
for a fallible judge, and the true labels of 200 random reviews are the gold. The script downloads
the reviews, so the gallery does not run it.
"""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from skcrowd import Votes
from skcrowd.datasets import fetch_screening
from skcrowd.metrics import class_shares, corrected_outcomes, evaluate

pool = fetch_screening("amazon_votes")
truth, n_words = pool.target["is_negative"], pd.Series(pool.data).str.split().str.len()
table = pool.votes.select("is_negative").to_long().groupby("item").sample(1, random_state=0)
votes = Votes.from_long(table, items=truth.index, gold=truth.sample(200, random_state=0))

# %%
# The share of negative reviews, among short and among long ones.
length = pd.qcut(n_words, 2, labels=["short", "long"]).rename("length")
shares = class_shares(votes, by=length).xs(1, level="class")
print(shares.assign(true=truth.groupby(length, observed=True).mean()))

# %%
# Two classifiers learn from the judge's votes, and never from the gold labels. Is the one with more
# words better?
said, predicted = table.set_index("item")["label"].reindex(truth.index, fill_value=0), {}
for n_features in (50, 5000):
    X = TfidfVectorizer(max_features=n_features).fit_transform(pool.data)
    model, folds = LogisticRegression(class_weight="balanced"), KFold(shuffle=True, random_state=0)
    predicted[n_features] = cross_val_predict(model, X, said, cv=folds)
print(evaluate(votes, predicted[5000], baseline=predicted[50]))
print("True gain:", np.mean(predicted[5000] == truth) - np.mean(predicted[50] == truth))

# %%
# Are longer reviews more often negative?
design = sm.add_constant(np.log2(n_words).rename("doubling"))
for name, outcome in {"Corrected": corrected_outcomes(votes)[1], "True": truth}.items():
    fit = sm.OLS(outcome, design).fit(cov_type="HC3")
    print(name, fit.conf_int(alpha=0.1).loc["doubling"].round(3).tolist())
