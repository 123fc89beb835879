import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

from skcrowd._utils.text import words
from skcrowd._utils.vectors import MAX_TEXTS_FOR_BIGRAMS, tfidf


def test_weights_worked_by_hand():
    # Only "a" and "b" are in two texts. The smoothed IDF is 1 + log((1 + n) / (1 + df)).
    X = tfidf(["a a a b", "b x a", "a y"]).toarray()
    first = np.array([1 + np.log(3), 1 + np.log(4 / 3)])
    assert_allclose(X[0], first / np.linalg.norm(first), rtol=1e-6)
    assert_allclose(X[2], [1, 0])


@pytest.mark.parametrize(("extra", "n_terms"), [(0, 3), (1, 2)])
def test_word_pairs_are_for_small_pools(extra, n_terms):
    assert tfidf(["heart failure"] * (MAX_TEXTS_FOR_BIGRAMS + extra)).shape[1] == n_terms


@pytest.mark.parametrize("texts", [["alone"], ["one", "two"], ["", "echo echo"]])
def test_texts_that_share_no_word_keep_their_own(texts):
    assert_array_equal(tfidf(texts).getnnz(axis=1) > 0, list(map(bool, texts)))


def test_case_and_the_encoding_of_accents_do_not_matter():
    X = tfidf(["M\u00e9ni\u00e8re", "me\u0301nie\u0300re", "me nie re"]).toarray()
    assert_array_equal(X, [[1], [1], [0]])


def test_words_in_other_scripts():
    assert words("DNA検査法") == ["dna", "検", "検査", "査", "査法", "法"]
    assert words("हिन्दी भाषा") == ["हिन्दी", "भाषा"]


@pytest.mark.parametrize("texts", [[], ["", " "], ["?", "--"]])
def test_a_pool_without_words_is_refused(texts):
    with pytest.raises(ValueError, match="which column holds the text"):
        tfidf(texts)


@pytest.mark.parametrize("n_examples", [60, 40])
def test_the_features_are_those_of_scikit_learn(n_examples):
    rng = np.random.default_rng(0)
    vocabulary = ["a", "A", "a_b", "ab", "b", "10", "é", "検査", *map(str, range(40))]
    texts = [", ".join(rng.choice(vocabulary, rng.integers(12))) for _ in range(60)]
    vectorizer = TfidfVectorizer(
        tokenizer=words, token_pattern=None, ngram_range=(1, 2), min_df=2, sublinear_tf=True
    )
    expected = vectorizer.fit(texts[:n_examples]).transform(texts)
    assert_allclose(tfidf(texts, examples=texts[:n_examples]).toarray(), expected.toarray(), 1e-6)


def test_ascii_is_split_like_any_other_text():
    text = "".join(f"a{chr(code)}B" for code in range(128))
    assert [*words(text), "é"] == words(f"{text} é")
