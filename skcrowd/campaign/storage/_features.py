"""The features of a campaign's records, which are computed once and stored."""

import io
from sqlite3 import Connection

import numpy as np
import scipy.sparse as sp

from skcrowd._utils import Matrix, preview

# Features are stored this many rows at a time, to stay far below SQLite's limit on one value.
BLOCK = 1000


def write_features(db: Connection, X: Matrix) -> None:
    """Store a row for each record, in place of any earlier ones."""
    db.execute("DELETE FROM features")
    for start in range(0, X.shape[0], BLOCK):
        block, buffer = X[start : start + BLOCK], io.BytesIO()
        if sp.issparse(block):
            sp.save_npz(buffer, block, compressed=False)
        else:
            np.savez(buffer, dense=block)
        db.execute("INSERT INTO features (arrays) VALUES (?)", [buffer.getvalue()])


def read_features(db: Connection) -> Matrix:
    """Load the features of the pool. They are plain arrays: nothing is unpickled."""
    blocks = []
    for (blob,) in db.execute("SELECT arrays FROM features ORDER BY block"):
        arrays = np.load(io.BytesIO(blob), allow_pickle=False)
        blocks.append(arrays["dense"] if "dense" in arrays else sp.load_npz(io.BytesIO(blob)))
        if sp.issparse(blocks[-1]):
            blocks[-1].check_format()
    X = stack(blocks)
    if X.shape[0] != db.execute("SELECT COUNT(*) FROM items").fetchone()[0]:
        raise ValueError("there is not one row for each record")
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
