"""
A language model and an expert
==============================

From raw texts to labels, a classifier for new texts, and the share of each class with an interval.
A language model reads 1,000 real product reviews, and an expert answers on the 200 that skcrowd
chooses. Here the data set's own labels stand in for her.

Those 200 are no random sample, so the interval relies on skcrowd's model of the errors. For one
that holds however the language model errs, follow :doc:`/language_models`.

The script needs ``pip install '.[llm]'`` and a model to ask, as after ``ollama pull llama3.2``,
so it is not run when this manual is built. Running it again buys no reply twice.
"""

from sklearn.feature_extraction.text import TfidfVectorizer

from skcrowd import ActiveCrowdClassifier
from skcrowd.datasets import fetch_screening
from skcrowd.llm import LanguageModel
from skcrowd.workers import Worker

reviews = fetch_screening("amazon")
texts = reviews.data[::5]
expert = reviews.target["is_book"].to_numpy()[::5]

llm = LanguageModel("llama3.2", "http://localhost:11434/v1", "Is this a review of a book?")
words = TfidfVectorizer(sublinear_tf=True).fit(texts)
model = ActiveCrowdClassifier(
    workers={"expert": Worker(accuracy=1.0)},  # her answers are taken as the truth
    budget_per_item=0.2,  # she reads a fifth of the texts
    price=0,  # go on until the budget is spent, however little an answer adds
    random_state=0,
).fit(words.transform(texts), votes=llm.vote(texts))
while len(asked := model.ask(25)):
    model.tell(asked.assign(label=expert[asked["item"]]))  # your expert's answers go here

print("Labels:", model.transduction_[:10])
print("New texts:", model.predict(words.transform(["The author lost me", "This kettle leaks"])))
print(model.class_shares(confidence=0.9))
