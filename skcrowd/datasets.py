"""Screening problems: generated, bundled with scikit-learn, or downloaded."""

from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import fetch_file, get_data_home, load_digits
from sklearn.utils import Bunch, check_random_state, check_scalar

from skcrowd._utils import Array, Matrix, Seed, per_predicate, preview
from skcrowd.votes import Votes

__all__ = ["fetch_review", "fetch_screening", "load_digits_screening", "make_screening"]

# A sparse item is a short text: this many words of filler, and a few cues for each predicate.
FILLER_WORDS = 20
CUES_PER_PREDICATE = 10


def load_digits_screening() -> Bunch:
    """Load scikit-learn's handwritten digits as a search for those that are even and above six.

    Returns
    -------
    Bunch
        `data`, 1,797 images of 64 pixels between 0 and 1, and `target`, a 0/1 DataFrame with the
        predicates ``even`` and ``above_six``.

    See Also
    --------
    make_screening : Pools of any size and difficulty.

    Examples
    --------
    >>> from skcrowd.datasets import load_digits_screening
    >>> pool = load_digits_screening()
    >>> pool.data.shape, int(pool.target.all(axis=1).sum())
    ((1797, 64), 174)
    """
    pixels, digit = load_digits(return_X_y=True)
    target = pd.DataFrame({"even": digit % 2 == 0, "above_six": digit > 6}, dtype=int)
    return Bunch(data=pixels / pixels.max(), target=target)


def make_screening(
    n_items: int = 1000,
    *,
    n_predicates: int = 2,
    selectivity: Any = 0.3,
    n_features: int = 50,
    signal: Any = 2.0,
    sparse: bool = False,
    random_state: Seed = None,
) -> tuple[Matrix, Array]:
    """Generate a pool whose features hint at independent yes/no predicates.

    Parameters
    ----------
    n_items : int, default=1000
        The size of the pool.
    n_predicates : int, default=2
        The number of yes/no questions.
    selectivity : float, or a list with one per predicate, default=0.3
        The probability that a predicate holds.
    n_features : int, default=50
        The number of columns, which must exceed `n_predicates`.
    signal : float, or a list with one per predicate, default=2.0
        The distance between a predicate's two classes, in standard deviations of the noise. The
        best possible ROC AUC is 0.5 at 0, 0.76 at 1, 0.92 at 2 and 0.98 at 3; roughly so if sparse.
    sparse : bool, default=False
        Generate word counts instead of Gaussian features. Memory then grows with `n_items` alone.
    random_state : int, RandomState or None, default=None
        Pass an int to get the same pool at every call.

    Returns
    -------
    X : {ndarray, sparse array} of shape (n_items, n_features)
    truth : ndarray of shape (n_items, n_predicates)
        1 where a predicate holds, else 0. An item is relevant if all do.

    See Also
    --------
    load_digits_screening : A real pool that needs no download.

    Examples
    --------
    >>> from skcrowd.datasets import make_screening
    >>> X, truth = make_screening(5000, selectivity=[0.1, 0.6], random_state=0)
    >>> X.shape, truth.mean(axis=0).round(1).tolist()
    ((5000, 50), [0.1, 0.6])
    """
    check_scalar(n_items, "n_items", Integral, min_val=1)
    check_scalar(n_predicates, "n_predicates", Integral, min_val=1)
    check_scalar(n_features, "n_features", Integral, min_val=n_predicates + 1)
    predicates = np.arange(n_predicates)
    shares = np.array(per_predicate(selectivity, predicates, "selectivity"), dtype=float)
    distances = np.array(per_predicate(signal, predicates, "signal"), dtype=float)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"selectivity must be between 0 and 1; got {selectivity}.")
    if not (np.isfinite(distances) & (distances >= 0)).all():
        raise ValueError(f"signal must be finite and not negative; got {signal}.")

    rng = check_random_state(random_state)
    truth = (rng.random_sample((n_items, n_predicates)) < shares).astype(int)
    features = _word_counts if sparse else _gaussian_features
    return features(truth * distances, n_features, rng), truth


def _gaussian_features(shift: Array, n_features: int, rng: np.random.RandomState) -> Array:
    """Move unit noise by `shift` along one of a set of orthogonal directions per predicate."""
    directions, _ = np.linalg.qr(rng.normal(size=(n_features, shift.shape[1])))
    return rng.normal(size=(len(shift), n_features)) + shift @ directions.T


def _word_counts(shift: Array, n_features: int, rng: np.random.RandomState) -> sp.csr_array:
    """Draw Poisson counts of cue words, for which ``2 sqrt(count)`` has about unit variance."""
    n_items, n_predicates = shift.shape
    n_cues = min(CUES_PER_PREDICATE, (n_features - 1) // n_predicates)
    cues = rng.poisson((1 + shift / 2) ** 2)
    # Each item draws from one range of words per predicate, and then from the filler.
    counts = np.column_stack([cues, np.full(n_items, FILLER_WORDS)])
    edges = np.append(np.arange(n_predicates + 1) * n_cues, n_features).astype(np.int32)
    low, high = (np.repeat(np.tile(e, n_items), counts.ravel()) for e in (edges[:-1], edges[1:]))
    words = rng.randint(low, high, dtype=np.int32)
    indptr = np.append(0, np.cumsum(counts.sum(axis=1))).astype(np.int32)
    X = sp.csr_array((np.ones(len(words), np.float32), words, indptr), (n_items, n_features))
    X.sum_duplicates()
    return X


@dataclass(frozen=True)
class Source:
    """Where a pool is published, and which of its columns matter."""

    url: str
    sha256: str
    text: tuple[str, ...]
    predicates: tuple[str, ...]
    has_votes: bool = False


_AUTHOR = "https://raw.githubusercontent.com/Evgeneus"
_AMAZON = f"{_AUTHOR}/screening-classification-datasets/97a7c73ef5463640264c3177d522d59318f1a7f3"
_PAPER = (
    f"{_AUTHOR}/Active-Hybrid-Classificatoin_MultiPredicate"  # spelled so upstream
    "/66b5e4ed2043012ace1a8f8890c3c0092f4042d7"
)
_ASREVIEW = (
    "https://raw.githubusercontent.com/asreview/systematic-review-datasets"
    "/0909240fec2602c3ecef82d131790d390edb33bf/datasets"
)

SOURCES = {
    "amazon": Source(
        f"{_AMAZON}/amazon-sentiment-dataset/data/clean-sized/5000_reviews.csv",
        "830696421f7c554ec8703231daee9f564176c4411e5c36257b4e6235c42f35be",
        ("text",),
        ("is_negative", "is_book"),
    ),
    "amazon_votes": Source(
        f"{_AMAZON}/crowdsourced-amazon-sentiment-dataset/data"
        "/1k_amazon_reviews_crowdsourced_transformed.csv",
        "7e98eda4716321f007d00da73d6252cf712538da434c30a48d6af2d53da28702",
        ("text",),
        ("is_negative", "is_book"),
        has_votes=True,
    ),
    "slr": Source(
        f"{_PAPER}/data/loneliness-dataset-2018/loneliness-dataset-2018.csv",
        "32742a6cb979ff0e01fce51a22c193364f7a637b48067db4802ebf862a0cef1c",
        ("tokens",),
        ("oa_predicate", "study_predicate"),
    ),
}

REVIEWS = {
    "bannach_brown": Source(
        f"{_ASREVIEW}/Bannach-Brown_2019/output/Bannach-Brown_2019.csv",
        "89c6d6a57ed6c4849f8f95d2816c4b577d3a02e857b1dd2e44b96f2c19b846c2",
        ("title", "abstract"),
        ("label_included",),
    ),
    "nagtegaal": Source(
        f"{_ASREVIEW}/Nagtegaal_2019/output/Nagtegaal_2019.csv",
        "abfbdb973aa125f26ce872a5193c931d0690f7fe2e1fb75551de9c0acecd200f",
        ("title", "abstract"),
        ("label_included",),
    ),
}


def fetch_screening(name: str, *, data_home: str | PathLike[str] | None = None) -> Bunch:
    """Load one of the paper's pools of texts, downloading it the first time.

    The files state no licence; their use is between you and their authors.

    Parameters
    ----------
    name : {"amazon", "amazon_votes", "slr"}
        5,000 product reviews; 1,000 reviews with about five real votes per predicate; or the 825
        abstracts of a systematic literature review.
    data_home : path-like, optional
        Files are kept in its ``skcrowd`` folder and verified by checksum at every load. By default
        that of :func:`sklearn.datasets.get_data_home`.

    Returns
    -------
    Bunch
        `data`, a list of texts, and `target`, a 0/1 DataFrame with a column per predicate.
        ``"amazon_votes"`` also has `votes`: anonymous `Votes` with `target` as their gold labels.

    See Also
    --------
    fetch_review : The records of two further reviews.

    References
    ----------
    E. Krivosheev, F. Casati and A. Bozzon, "Active Hybrid Classification". The reviews come from
    the Multi-Domain Sentiment Dataset of J. Blitzer, M. Dredze and F. Pereira.

    Examples
    --------
    >>> from skcrowd.datasets import fetch_screening
    >>> fetch_screening("amazon").target.shape  # doctest: +SKIP
    (5000, 2)
    """
    return _fetch(name, SOURCES, data_home)


def fetch_review(name: str, *, data_home: str | PathLike[str] | None = None) -> Bunch:
    """Load the records of a real systematic review, downloading them the first time.

    The labels are the decisions of the review's authors. Records come in the published order, with
    any duplicates, and those without an abstract have only their title.

    Parameters
    ----------
    name : {"bannach_brown", "nagtegaal"}
        1,993 records on animal models of depression, 280 of them included (CC BY 4.0); or 2,019 on
        nudging healthcare professionals, 101 of them included (CC0).
    data_home : path-like, optional
        Files are kept in its ``skcrowd`` folder and verified by checksum at every load. By default
        that of :func:`sklearn.datasets.get_data_home`.

    Returns
    -------
    Bunch
        `data`, a list of texts, each a title and then its abstract on a new line, and `target`, a
        0/1 DataFrame with the one column ``label_included``.

    See Also
    --------
    fetch_screening : Pools with two predicates, and one with real votes.

    References
    ----------
    The data of Bannach-Brown et al. (2019) and of Nagtegaal, Tummers, Noordegraaf and Bekkers
    (2019), as collected in https://github.com/asreview/systematic-review-datasets.

    Examples
    --------
    >>> from skcrowd.datasets import fetch_review
    >>> review = fetch_review("nagtegaal")  # doctest: +SKIP
    >>> len(review.data), int(review.target["label_included"].sum())  # doctest: +SKIP
    (2019, 101)
    """
    return _fetch(name, REVIEWS, data_home)


def _fetch(name: str, sources: dict[str, Source], data_home: str | PathLike[str] | None) -> Bunch:
    if name not in sources:
        raise ValueError(f"Unknown pool {name!r}; expected one of {preview(sources)}.")
    source = sources[name]
    folder = Path(get_data_home(data_home)) / "skcrowd"
    folder.mkdir(exist_ok=True)
    table = pd.read_csv(fetch_file(source.url, folder, f"{name}.csv", source.sha256))
    parts = table[list(source.text)].fillna("").to_numpy()
    texts = ["\n".join(filter(None, row)) for row in parts]
    pool = Bunch(data=texts, target=table[list(source.predicates)])
    if source.has_votes:
        pool.votes = _recorded_votes(table, pool.target)
    return pool


def _recorded_votes(table: pd.DataFrame, gold: pd.DataFrame) -> Votes:
    """Expand the tallies in the columns ``<predicate>_out`` and ``<predicate>_in``."""
    counts = np.stack([table[[f"{name}_out", f"{name}_in"]] for name in gold], axis=1)
    item, predicate, label = np.indices(counts.shape).reshape(3, -1).repeat(counts.ravel(), axis=1)
    votes = pd.DataFrame({"item": item, "predicate": gold.columns[predicate], "label": label})
    return Votes.from_long(votes, items=gold.index, predicates=gold.columns, gold=gold)
