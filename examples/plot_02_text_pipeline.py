"""
Learning from votes in a text pipeline
======================================

``Votes`` go where scikit-learn expects ``y``. A model that learns whom to trust makes more of them
than one trained on majority labels, here because many of the voters toss a coin. The messages are
generated and the voters simulated.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

from skcrowd import CrowdLogisticRegression
from skcrowd.crowds import SimulatedCrowd
from skcrowd.metrics import vote_log_likelihood
from skcrowd.plotting import ReliabilityDisplay

rng = np.random.RandomState(0)
topics = [
    ["login", "password", "crash", "error", "screen", "update", "slow", "install"],
    ["invoice", "refund", "charge", "card", "price", "receipt", "tax", "discount"],
]
filler = [f"word{i}" for i in range(300)]


def message(topic):
    cues = [rng.choice(topics[topic if rng.rand() < 0.8 else 1 - topic]) for _ in range(5)]
    return " ".join([*cues, *rng.choice(filler, 12)])


is_billing = rng.randint(2, size=3000)
texts, new_texts, truth, new_truth = train_test_split(
    [message(topic) for topic in is_billing], is_billing, train_size=600, random_state=0
)
crowd = SimulatedCrowd(0.9, n_workers=10, spammer_share=0.5)
# With a table of your own, this is Votes.from_long(table, items=ids_of_the_texts).
votes = crowd.sample(truth, n_votes=3, random_state=0)
majority = votes.counts()[:, 0].argmax(axis=1)  # counts are by item, question and class

# %%
# Both models choose their penalty without true labels: one by the likelihood of held-out votes,
# and the other by that of held-out majority labels.
penalties = [0.3, 1, 3, 10]
from_votes = GridSearchCV(
    make_pipeline(TfidfVectorizer(), CrowdLogisticRegression()),
    {"crowdlogisticregression__C": penalties},
    scoring=vote_log_likelihood,
    cv=3,
).fit(texts, votes)
from_majority = GridSearchCV(
    make_pipeline(TfidfVectorizer(), LogisticRegression()),
    {"logisticregression__C": penalties},
    scoring="neg_log_loss",
    cv=3,
).fit(texts, majority)

# %%
# The majority model takes the voters' noise for doubt about the messages, so its probabilities are
# too timid.
_, ax = plt.subplots(layout="constrained")
for name, model in {"votes": from_votes, "majority labels": from_majority}.items():
    accuracy = np.mean(model.predict(new_texts) == new_truth)
    ReliabilityDisplay.from_estimator(
        model, new_texts, new_truth, name=f"From {name} (accuracy {accuracy:.3f})", ax=ax
    )
plt.show()
