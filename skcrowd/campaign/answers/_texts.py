"""Check a join by id against the texts, since two systems may number their items differently."""

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd._utils.text import gist, whose_text
from skcrowd.campaign.answers._cells import column, refuse
from skcrowd.campaign.storage._database import Database, read_texts
from skcrowd.campaign.storage._pool import Pool


def check_texts(db: Database, table: pd.DataFrame, records: Array, asked: Array) -> None:
    """Refuse answers whose text is another item's or, unless a request vouches for it, nobody's."""
    if "text" not in table:
        return
    shown, own = column(table, "text").tolist(), read_texts(db, records)
    differ = [i for i in range(len(shown)) if shown[i] != own[i].strip()]
    if not differ:
        return
    pool = Pool.read(db, whole=True)
    ids, texts, works = pool.record_ids.tolist(), pool.records["text"], pd.Series(pool.work_of)
    owners = {gist(text): record for record, text in texts.items()}
    twins = works.groupby(works).indices
    whose = {}
    for i in differ:
        owner = whose_text(shown[i], records[i], texts.iloc[twins[works[records[i]]]], owners)
        if owner is None and not asked[i]:
            whose[i] = f"not its own, {own[i][:60]!r}"
        elif owner is not None and owner != records[i]:
            whose[i] = f"that of the item {ids[owner]!r}"
    refuse(
        table,
        np.isin(np.arange(len(table)), list(whose)),
        lambda i: (
            f"has the item {ids[records[i]]!r}, but its text {shown[i][:60]!r} is {whose[i]}. "
            "Name the column that holds the pool's ids with --item-column or, if the ids are "
            "right, give --ignore-text (in Python, drop the column 'text')."
        ),
    )
