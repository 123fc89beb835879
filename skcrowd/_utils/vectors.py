"""The one recipe that turns texts into features."""

from collections.abc import Collection

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from tqdm.auto import tqdm

from skcrowd._utils import Matrix
from skcrowd._utils.optional import require
from skcrowd._utils.text import words

MAX_FEATURES = 50_000
# Word pairs help in a small pool. In a larger one, their vocabulary would take gigabytes.
MAX_TEXTS_FOR_BIGRAMS = 10_000


def tfidf(
    texts: Collection[str], verbose: bool = False, examples: Collection[str] | None = None
) -> Matrix:
    """Return a row of sublinear TF-IDF per text: of unit length, or zero if it has no term.

    A term of one text alone says nothing about the others, so it is dropped, unless no term at all
    is shared. The terms and their weights come from the `examples`, by default all the texts.
    """
    known = texts if examples is None else examples
    vectorizer = TfidfVectorizer(
        lowercase=False,
        tokenizer=words,
        token_pattern=None,
        ngram_range=(1, 2 if len(known) <= MAX_TEXTS_FOR_BIGRAMS else 1),
        max_features=MAX_FEATURES,
        sublinear_tf=True,
        dtype=np.float32,
    )
    seen: set[str] = set()
    for text in known:
        own = words(text)
        if not seen.isdisjoint(own):
            vectorizer.set_params(min_df=2)
            break
        seen.update(own)
    if not seen:
        raise ValueError("Every text is blank or has no words; check which column holds the text.")
    progress = tqdm(texts, "Reading", unit="item", leave=False, disable=not verbose)
    if examples is None:
        return vectorizer.fit_transform(progress)
    return vectorizer.fit(examples).transform(progress)


def with_embeddings(
    texts: Collection[str], encoder: str, examples: Collection[str] | None = None
) -> Matrix:
    """Return `tfidf` beside the sentence embeddings of an encoder, each with the same weight."""
    words_only = tfidf(texts, examples=examples)  # first, as it refuses blank texts at once
    model = require("sentence_transformers", "embeddings").SentenceTransformer(encoder)
    vectors = model.encode(list(texts), normalize_embeddings=True)
    return normalize(sp.hstack([words_only, sp.csr_array(vectors)], format="csr"))
