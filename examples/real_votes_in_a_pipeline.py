"""
Real votes through a sampler, calibration and a search
======================================================

A real crowd judged whether each of 1,000 product reviews is negative, which few are. ``WithVotes``
carries those votes through tools that know only plain labels. The true labels are used for the last
line alone. The script downloads the reviews, so the gallery does not run it.
"""

import pandas as pd
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import classification_report
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, train_test_split
from sklearn.preprocessing import MaxAbsScaler

from skcrowd import CrowdLogisticRegression, VoteAggregator, Votes
from skcrowd.datasets import fetch_screening
from skcrowd.model_selection import WithVotes

pool = fetch_screening("amazon_votes")
X = pd.DataFrame({"text": pool.data, "length": map(len, pool.data)}).rename_axis("item")
votes = Votes.from_long(pool.votes.select("is_negative").to_long(), items=X.index)  # without gold
X_train, X_test, votes, _ = train_test_split(X, votes, random_state=0)
labels = VoteAggregator().fit(votes).predict(votes)

columns = make_column_transformer((TfidfVectorizer(min_df=2), "text"), (MaxAbsScaler(), ["length"]))
sampler = RandomUnderSampler(sampling_strategy=0.5, random_state=0)
steps = Pipeline([("columns", columns), ("sample", sampler), ("crowd", CrowdLogisticRegression())])

model = CalibratedClassifierCV(WithVotes(steps, votes), cv=3)
model = TunedThresholdClassifierCV(model, scoring="f1", cv=3)
grid = {"estimator__estimator__estimator__crowd__C": [0.3, 3]}
search = GridSearchCV(model, grid, scoring="f1", cv=3).fit(X_train, labels)

print(search.best_params_, search.best_estimator_.best_threshold_)
print(classification_report(pool.target["is_negative"][X_test.index], search.predict(X_test)))
