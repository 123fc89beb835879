"""The features of a campaign's items, which are computed once and stored."""

import io
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils import check_array

from skcrowd._utils import Matrix, preview
from skcrowd._vectors import tfidf
from skcrowd.campaign.storage._database import Database, decoding

# Features are stored this many rows at a time, to stay far below SQLite's limit on one value.
BLOCK = 1000


def reads_texts(features: Any) -> bool:
    """Tell the default, or something that makes features, from a matrix of them."""
    return features is None or hasattr(features, "fit_transform")


def featurize(features: Any, texts: list[str], verbose: bool = False) -> Matrix:
    """Return a row per text: by TF-IDF, by the user's transformer, or from the user's matrix."""
    if features is None:
        features = tfidf(texts, verbose)
    elif reads_texts(features):
        features = clone(features).fit_transform(texts)
    X = check_array(features, accept_sparse="csr", dtype=[np.float64, np.float32])
    if X.shape[0] != len(texts):
        raise ValueError(f"features has {X.shape[0]} rows; expected {len(texts)}, one per item.")
    return X


def write_features(db: Database, X: Matrix) -> None:
    """Store a row for each item, in place of any earlier ones."""
    db.execute("DELETE FROM features")
    for start in range(0, X.shape[0], BLOCK):
        block, buffer = X[start : start + BLOCK], io.BytesIO()
        if sp.issparse(block):
            sp.save_npz(buffer, block, compressed=False)
        else:
            np.savez(buffer, dense=block)
        db.execute("INSERT INTO features (arrays) VALUES (?)", [buffer.getvalue()])


def read_features(db: Database) -> Matrix:
    """Load the features of the pool. They are plain arrays: nothing is unpickled."""
    blocks = []
    with decoding("features"):
        for (blob,) in db.execute("SELECT arrays FROM features ORDER BY block"):
            arrays = np.load(io.BytesIO(blob), allow_pickle=False)
            blocks.append(arrays["dense"] if "dense" in arrays else sp.load_npz(io.BytesIO(blob)))
            if sp.issparse(blocks[-1]):
                blocks[-1].check_format()
        X = stack(blocks)
        if X.shape[0] != db.execute("SELECT COUNT(*) FROM items").fetchone()[0]:
            raise ValueError("there is not one row for each item")
    return X


def stack(blocks: list[Matrix]) -> Matrix:
    """Put blocks of features one below the other."""
    if len(widths := {block.shape[1] for block in blocks}) > 1:
        raise ValueError(
            f"features must have the pool's {blocks[0].shape[1]} columns; "
            f"got {preview(widths - {blocks[0].shape[1]})}."
        )
    if any(map(sp.issparse, blocks)):
        return sp.vstack([sp.csr_matrix(block) for block in blocks], format="csr")
    return np.vstack(blocks)
