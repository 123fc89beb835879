"""Start a campaign's pool, or change it. The features are computed with no lock held."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._accounting import Answer
from skcrowd.campaign.answers._delivery import store_answers
from skcrowd.campaign.records._merging import NO_RECORDS, items_named, merge, separate, tables_of
from skcrowd.campaign.storage._books import KNOWN
from skcrowd.campaign.storage._database import Database, new_file, transaction
from skcrowd.campaign.storage._features import (
    featurize,
    read_features,
    reads_texts,
    stack,
    write_features,
)
from skcrowd.campaign.storage._pool import kept, read_records, write_records
from skcrowd.campaign.storage._settings import Settings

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
    """Create the file."""
    known = [known] if isinstance(known, str | pd.DataFrame) else list(known)
    if known and settings.classes:
        raise ValueError("No item is relevant in a campaign of classes; tell known labels as gold.")
    further = [each for each in known if isinstance(each, pd.DataFrame)]
    from_text = reads_texts(features)
    tables = [*tables_of(items), *further]
    records = merge(tables, NO_RECORDS, (), from_text, from_text and not keep_duplicates)
    relevant = items_named(records, [each for each in known if not isinstance(each, pd.DataFrame)])
    relevant += records["item"].tail(sum(map(len, further))).tolist()
    n_questions = len(settings.questions)
    readings = [Answer((row + 1) * n_questions - 1, label=1, gold=True) for row in set(relevant)]
    X = featurize(features, kept(records)["text"].tolist(), verbose)
    with new_file(path) as db:
        settings.write(db)
        write_records(db, records, NO_RECORDS)
        write_features(db, X)
        if readings:
            store_answers(db, settings, readings, "", KNOWN)


def add(path: Path, items: Any, features: Any, keep_duplicates: bool, verbose: bool) -> None:
    """Add records."""
    tables, from_text = tables_of(items), reads_texts(features)
    merges = from_text and not keep_duplicates
    _change(path, lambda old, seen: merge(tables, old, seen, from_text, merges), features, verbose)


def unmerge(path: Path, ids: Sequence[Any], features: Any) -> None:
    """Make items of some duplicates."""
    _change(path, lambda old, _: separate(old, ids), features, verbose=False)


def _change(
    path: Path,
    changed: Callable[[pd.DataFrame, set[int]], pd.DataFrame],
    features: Any,
    verbose: bool,
) -> None:
    while True:  # again if another process gets in between
        with transaction(path) as db:
            if Settings.read(db).custom_features != (features is not None):
                raise ValueError(
                    "New items need features=, or --embeddings, exactly when the campaign "
                    "was created with it."
                )
            stored, seen = read_records(db), _seen(db)
            earlier = [] if reads_texts(features) else [read_features(db)]
        records = changed(stored, seen)
        texts = kept(records)["text"].tolist()[earlier[0].shape[0] if earlier else 0 :]
        X = stack([*earlier, featurize(features, texts, verbose)])
        replaced = set(kept(stored)["position"]) - set(kept(records)["position"])
        with transaction(path, write=True) as db:
            is_current = read_records(db, whole=False)["item"].equals(stored["item"])
            if is_current and _seen(db).isdisjoint(stored["item"][list(replaced)]):
                write_records(db, records, stored)
                return write_features(db, X)


def _seen(db: Database) -> set[int]:
    return {item for (item,) in db.execute(_SEEN)}
