"""The one recipe that turns texts into features."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import count

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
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
    examples = texts if examples is None else examples
    rows = {text: row for row, text in enumerate(dict.fromkeys([*texts, *examples]))}
    progress = tqdm(rows, "Reading", unit="item", leave=False, disable=not verbose)
    counts = _count_terms(progress, has_pairs=len(examples) <= MAX_TEXTS_FOR_BIGRAMS)
    known = counts[[rows[text] for text in examples]]
    if not known.nnz:
        raise ValueError("Every text is blank or has no words; check which column holds the text.")
    n_texts = known.getnnz(axis=0)
    terms = np.flatnonzero(n_texts >= min(2, n_texts.max()))
    uses = np.asarray(known.sum(axis=0)).ravel()[terms]
    terms = np.sort(terms[np.argsort(-uses)[:MAX_FEATURES]])
    weights = TfidfTransformer(sublinear_tf=True).fit(known[:, terms])
    return weights.transform(counts[:, terms][[rows[text] for text in texts]])


def _count_terms(texts: Iterable[str], has_pairs: bool) -> sp.csr_matrix:
    """Count each text's words, and any pairs of neighbours, in alphabetical columns.

    This is what `CountVectorizer` returns, several times faster, as a pair is never a string.
    """
    ids: dict[str, int] = defaultdict(count().__next__)
    coded = [np.fromiter(map(ids.__getitem__, words(text)), np.int32) for text in texts]
    rows = np.repeat(np.arange(len(coded), dtype=np.int32), [len(some) for some in coded])
    ranks = np.argsort([ids[word] for word in sorted(ids)])
    terms = ranks[np.concatenate([np.empty(0, np.int32), *coded])]
    if has_pairs:  # a word comes right before the pairs that it starts
        starts = terms * (len(ids) + 1)
        is_pair = rows[:-1] == rows[1:]
        pairs = (starts[:-1] + terms[1:] + 1)[is_pair]
        _, terms = np.unique(np.concatenate([starts, pairs]), return_inverse=True)
        rows = np.concatenate([rows, rows[1:][is_pair]])
    shape = len(coded), terms.max(initial=0) + 1
    return sp.csr_matrix((np.ones(len(terms), np.float32), (rows, terms)), shape)


def with_embeddings(
    texts: Collection[str], encoder: str, examples: Collection[str] | None = None
) -> Matrix:
    """Return `tfidf` beside the sentence embeddings of an encoder, each with the same weight."""
    words_only = tfidf(texts, examples=examples)  # first, as it refuses blank texts at once
    model = require("sentence_transformers", "embeddings").SentenceTransformer(encoder)
    vectors = model.encode(list(texts), normalize_embeddings=True)
    return normalize(sp.hstack([words_only, sp.csr_array(vectors)], format="csr"))
