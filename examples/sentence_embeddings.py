"""
Sentence embeddings as features
===============================

A pretrained encoder's features help on some pools and hurt on others, as :doc:`the benchmarks
<../benchmarks_screening>` show, so try them on texts like yours. This screens 5,000 real product
reviews for negative reviews of books, with a simulated crowd, on TF-IDF, on embeddings, and on both
side by side.

The script needs ``pip install '.[plot,embeddings]'``, downloads the reviews and the encoder, and
takes several minutes, so it is not run when this manual is built.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer

from skcrowd import ActiveHybridClassifier
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import fetch_screening
from skcrowd.metrics import pool_fbeta, pool_votes_per_item
from skcrowd.plotting import CostQualityDisplay

pool = fetch_screening("amazon")  # texts in pool.data, and a 0/1 column per question in pool.target


# %%
# Encoding is the slow part, and reads no labels, so it is done once and kept. Delete the file when
# you change the texts or the encoder.
cache = Path("amazon_vectors.npy")
if not cache.exists():
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    encoder.max_seq_length = 128
    np.save(cache, encoder.encode(pool.data, normalize_embeddings=True, show_progress_bar=True))
vectors = np.load(cache)

vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_features=20_000)
words = vectorizer.fit_transform(pool.data)
features = {
    "TF-IDF": words,
    "Embeddings": vectors,
    "Both": sp.hstack([words, vectors], format="csr"),
}


# %%
# Each point is the mean of three rehearsals, which differ in every random choice.
def rehearse(X, budget, seed):
    crowd = SimulatedCrowd(0.94)
    model = ActiveHybridClassifier(crowd=crowd, budget_per_item=budget, random_state=seed)
    model.fit(X, pool.target)
    return pool_votes_per_item(model, X), pool_fbeta(model, X, pool.target)


_, ax = plt.subplots(layout="constrained")
for name, X in features.items():
    runs = np.array([[rehearse(X, budget, seed) for seed in range(3)] for budget in (0.3, 0.6, 1)])
    costs, scores = runs[..., 0], runs[..., 1]
    print(f"{name}: F3 {scores.mean(axis=1).round(3)}, deviation {scores.std(axis=1).round(3)}")
    CostQualityDisplay(costs, scores, score_name="F3", name=name).plot(ax)
plt.show()
