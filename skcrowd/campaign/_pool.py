"""The items of a campaign and their features, which are computed once and stored."""

import io
import json
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils import check_array
from tqdm.auto import tqdm

from skcrowd._utils import Array, Matrix, preview
from skcrowd.campaign._cells import as_text
from skcrowd.campaign._storage import Database, insert, select

MAX_FEATURES = 50_000
# Word pairs help in a small pool. In a larger one, their vocabulary would take gigabytes.
MAX_ITEMS_FOR_BIGRAMS = 10_000
# Features are stored this many rows at a time, to stay far below SQLite's limit on one value.
BLOCK = 1000


def check_items(items: Any, known: Array, needs_text: bool) -> pd.DataFrame:
    """Lay new items out as the rows of the items table that follow the `known` ids."""
    items = pd.DataFrame(items).reset_index(drop=True)
    for name in ("item", "text") if needs_text else ("item",):
        if name not in items:
            raise ValueError(f"The items need a column {name!r}; got {preview(items.columns, 20)}.")
    if items.empty:
        raise ValueError("The table of items has no rows; expected one per item.")
    keys = as_text(items["item"])
    if (blank := keys == "").any():
        raise ValueError(f"Row {blank.argmax()} of the items has no id; give each item one.")
    if (repeated := keys.duplicated()).any():
        raise ValueError(f"The ids repeat {preview(keys[repeated].unique())}; give each item one.")
    if (taken := keys.isin(as_text(known))).any():
        raise ValueError(f"The pool already has {preview(keys[taken])}; add only new items.")

    rest = items.drop(columns=["item", "text"], errors="ignore").rename(columns=str)
    records = rest.to_json(orient="records", lines=True, date_format="iso", default_handler=str)
    whole_numbers = items["item"].dtype.kind == "i"
    return pd.DataFrame(
        {
            "item": len(known) + items.index,
            "id": items["item"] if whole_numbers else items["item"].astype(str),
            "text": items["text"].astype("string").fillna("") if "text" in items else "",
            "record": records.splitlines() if len(rest.columns) else "{}",
        }
    )


def is_transformer(features: Any) -> bool:
    """Tell something that makes features from a matrix of them."""
    return hasattr(features, "fit_transform")


def featurize(features: Any, texts: list[str], verbose: bool = False) -> Matrix:
    """Return a row per text: by TF-IDF, by the user's transformer, or from the user's matrix."""
    if features is None:
        if not any(map(str.strip, texts)):
            raise ValueError("Every text is blank; check which column holds the text.")
        features = TfidfVectorizer(
            ngram_range=(1, 2 if len(texts) <= MAX_ITEMS_FOR_BIGRAMS else 1),
            max_features=MAX_FEATURES,
            sublinear_tf=True,
            token_pattern=r"\w+",
            dtype=np.float32,
        ).fit_transform(tqdm(texts, "Reading", unit="item", leave=False, disable=not verbose))
    elif is_transformer(features):
        features = clone(features).fit_transform(texts)
    X = check_array(features, accept_sparse="csr", dtype=[np.float64, np.float32])
    if X.shape[0] != len(texts):
        raise ValueError(f"features has {X.shape[0]} rows; expected {len(texts)}, one per item.")
    return X


def add_items(db: Database, items: pd.DataFrame, X: Matrix) -> None:
    """Store new items, and the features of the whole pool."""
    insert(db, "items", items)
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
    for (blob,) in db.execute("SELECT arrays FROM features ORDER BY block"):
        arrays = np.load(io.BytesIO(blob), allow_pickle=False)
        blocks.append(arrays["dense"] if "dense" in arrays else sp.load_npz(io.BytesIO(blob)))
    return stack(blocks)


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


def read_ids(db: Database) -> Array:
    """Return the user's id of each row."""
    # Without ORDER BY, SQLite reads the small index and skips the texts.
    ids = select(db, "SELECT item, id FROM items", id=object).sort_values("item")["id"]
    return ids.infer_objects().to_numpy()


def read_texts(db: Database, rows: Any) -> list[str]:
    """Return the texts of some rows."""
    query = "SELECT text FROM items WHERE item = ?"
    return [db.execute(query, [int(row)]).fetchone()[0] for row in rows]


def read_pool(db: Database) -> pd.DataFrame:
    """Return the items as they were given."""
    rows = db.execute("SELECT id, text, record FROM items ORDER BY item")
    return pd.DataFrame(
        {"item": id_, "text": text, **json.loads(record)} for id_, text, record in rows
    )
