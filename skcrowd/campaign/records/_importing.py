"""Start a campaign's pool, or change it. The features are computed with no lock held."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_array

from skcrowd._decision.identity import Answer
from skcrowd._utils import Array, Matrix
from skcrowd._utils.vectors import tfidf, with_embeddings
from skcrowd.campaign._steering import check_names
from skcrowd.campaign.answers._delivery import store_answers
from skcrowd.campaign.records._merging import records_named, separated, store_merges, with_searches
from skcrowd.campaign.storage._database import arrived, decoding, new_file, note, transaction
from skcrowd.campaign.storage._features import read_features, stack, write_features
from skcrowd.campaign.storage._settings import Settings
from skcrowd.campaign.storage._state import KNOWN, Pool

_SEEN = "SELECT item FROM requests UNION SELECT item FROM votes UNION SELECT item FROM samples"


def start(
    path: Path,
    settings: Settings,
    items: Any,
    known: Sequence[Any],
    features: Any,
    keep_duplicates: bool,
    verbose: bool,
) -> None:
    check_names([*settings.screeners, *settings.workers, *settings.model_voters])
    known = [known] if isinstance(known, str | pd.DataFrame) else list(known)
    if known and settings.classes:
        raise ValueError(
            "Got known relevant items, but a campaign of classes has none. Leave them out, and "
            "hand known labels in later, with 'skcrowd tell --gold' or tell(gold=True)."
        )
    further = [_as_known(each) for each in known if isinstance(each, pd.DataFrame)]
    from_text = reads_texts(features)
    tables = [*_tables_of(items), *further]
    pool = with_searches(None, tables, (), from_text, from_text and not keep_duplicates)
    relevant = records_named(pool, [each for each in known if not isinstance(each, pd.DataFrame)])
    relevant += pool.records.tail(sum(map(len, further))).index.tolist()
    n_questions = len(settings.questions)
    readings = [Answer((row + 1) * n_questions - 1, label=1, gold=True) for row in set(relevant)]
    X = featurize(features, pool.records, pool.standing, verbose)
    with new_file(path) as db:
        settings.write(db)
        pool.write(db)
        write_features(db, X)
        note(db, "started", "the campaign was started")
        if readings:
            store_answers(db, settings, readings, "", KNOWN)


def add(path: Path, items: Any, features: Any, keep_duplicates: bool, verbose: bool) -> None:
    features = _features_for(Settings.load(path), features)
    tables, from_text = _tables_of(items), reads_texts(features)
    while True:  # again if another process has changed the pool meanwhile
        with transaction(path) as db, decoding("features"):
            before, seen = Pool.read(db, whole=True), {item for (item,) in db.execute(_SEEN)}
            earlier = None if from_text else read_features(db)
        pool = with_searches(before, tables, seen, from_text, from_text and not keep_duplicates)
        new = pool.records[len(before.records) :]
        if earlier is None:
            X = featurize(features, pool.records, pool.standing, verbose)
        else:
            X = stack([earlier, featurize(features, new, np.arange(len(new)))])
        with transaction(path, write=True) as db:
            if Pool.read(db).records["merged_into"].equals(before.records["merged_into"]):
                pool.write(db)
                for source, rows in new.groupby(new["source"].fillna("without a name"), sort=False):
                    text = f"the search {source} was added (records: {len(rows):,})"
                    note(db, "search", text, **arrived(db, rows.index))
                return write_features(db, X)


def unmerge(path: Path, ids: Sequence[Any], features: Any) -> None:
    """Make items of some duplicates. TF-IDF is quick, so it learns their words too."""
    settings, pool = Settings.load(path), separated(Pool.load(path, whole=True), ids)
    X = None
    if not settings.custom_features or (features is not None and reads_texts(features)):
        X = featurize(_features_for(settings, features), pool.records, pool.standing)
    with transaction(path, write=True) as db:
        store_merges(db, pool := separated(Pool.read(db), ids))
        if X is not None and X.shape[0] == len(pool.records):  # or a search came, with fresh ones
            write_features(db, X)


def _tables_of(items: Any) -> list[Any]:
    """Return a list of tables, from one or several."""
    is_list = isinstance(items, list | tuple) and all(hasattr(t, "columns") for t in items)
    return list(items) if is_list and len(items) else [items]


def _as_known(table: pd.DataFrame) -> pd.DataFrame:
    table = table.copy()
    table.attrs = {"source": "Known papers"} | table.attrs | {"kind": "other", "is_known": True}
    return table


def _features_for(settings: Settings, features: Any) -> Any:
    """Return what makes features like the campaign's own."""
    if settings.encoder is not None:
        if isinstance(features, str | None) and features not in (None, settings.encoder):
            raise ValueError(
                f"The campaign's encoder is {settings.encoder!r}, not {features!r}. It is "
                "remembered, so leave --embeddings or features= out."
            )
        return settings.encoder if features is None else features
    if settings.custom_features and features is None:
        raise ValueError(
            "The campaign was created with features of your own, so new items need them too. "
            "Add them from Python, with features=."
        )
    if not settings.custom_features and features is not None:
        raise ValueError(
            "The campaign was created without --embeddings or features=, so leave that out."
        )
    return features


def reads_texts(features: Any) -> bool:
    """Tell the default, an encoder's name or something that makes features from a matrix."""
    return features is None or isinstance(features, str) or hasattr(features, "fit_transform")


def featurize(
    features: Any, records: pd.DataFrame, distinct: Array, verbose: bool = False
) -> Matrix:
    """Return a row per record: by TF-IDF, an encoder or a transformer, or from the user's matrix.

    Only the `distinct` rows are learned from, or all that duplicates share would seem common.
    """
    texts = records["text"].tolist()
    examples = None if len(distinct) == len(texts) else [texts[row] for row in distinct]
    if features is None:
        features = tfidf(texts, verbose, examples)
    elif isinstance(features, str):
        features = with_embeddings(texts, features, examples)
    elif reads_texts(features) and examples is None:
        features = clone(features).fit_transform(texts)
    elif reads_texts(features):
        features = clone(features).fit(examples).transform(texts)
    X = check_array(features, accept_sparse="csr", dtype=[np.float64, np.float32])
    if X.shape[0] != len(texts):
        raise ValueError(f"features has {X.shape[0]} rows; expected {len(texts)}, one per item.")
    return X
