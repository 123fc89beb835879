"""How the file of each earlier version becomes that of the next."""

import sqlite3
from typing import Any

from skcrowd.campaign.storage import _schema

# Version 1 worked out anew, whenever it was read, which rows are one vote and what they cost. A
# vote was a pair's gold label, a worker's word on it, or the anonymous answer to a request, unless
# that request also came back signed. It was charged at its first yes or no, unless that was a
# model's and unasked.
_VOTES_OF_1 = """
WITH voiced AS (
    SELECT *, CASE
        WHEN gold THEN 'gold'
        WHEN worker IS NOT NULL THEN 'worker ' || worker
        WHEN request IS NULL THEN 'vote ' || vote
        WHEN request NOT IN (
            SELECT request FROM main.votes
            WHERE NOT gold AND worker IS NOT NULL AND request IS NOT NULL
        ) THEN 'request ' || request
    END AS voice FROM main.votes
), counted AS (
    SELECT *, MIN(vote) OVER voices AS first,
        MIN(CASE WHEN NOT gold AND label >= 0 THEN vote END) OVER voices AS paid,
        MAX(asked AND label >= 0) OVER voices AS ever_asked
    FROM voiced WINDOW voices AS (PARTITION BY item, predicate, voice)
)
SELECT vote, delivery, item, predicate, worker, label, gold, request, asked,
    NULL AS score, NULL AS reason, NULL AS answer, NULL AS time,
    CASE WHEN voice IS NOT NULL THEN first END AS first, NULL AS payee,
    CASE WHEN voice IS NOT NULL AND vote = paid THEN
        CASE WHEN NOT ever_asked AND worker IN (SELECT * FROM temp.models) THEN 0 ELSE :price END
    END AS cost
FROM counted
"""

# Version 2 did not keep when an audit's answer came, so it counts as given at the draw.
_ORDER_OF_AUDIT_ANSWERS = """
UPDATE samples SET after_vote = (
    SELECT last_vote FROM temp.draws WHERE draws.audit = samples.audit
)"""
_DRAWS = """
CREATE TEMP TABLE draws AS SELECT audit, (
    SELECT IFNULL(MAX(vote), 0) FROM votes JOIN deliveries USING (delivery)
    WHERE deliveries.time <= audits.time
) AS last_vote FROM audits"""
# Nor did it mark a file of known papers: any source but the first, all of whose records are known.
_SEARCHES_OF_2 = """
INSERT INTO searches (source, kind)
SELECT source, IIF(MIN(position) > 0 AND MIN(IFNULL(merged_into, item) IN (
    SELECT item FROM votes JOIN deliveries USING (delivery) WHERE deliveries.source = '(known)'
)), 'other', 'database')
FROM items WHERE source IS NOT NULL GROUP BY source"""
# Nor who was in an earlier team. Only a crowd is paid twice on one pair, or for several names.
_ROLES_OF_2 = """
WITH crowds AS (
    SELECT payee FROM votes WHERE first IS NOT NULL GROUP BY payee, item, predicate
    HAVING COUNT(payee) > 1
    UNION SELECT payee FROM votes GROUP BY payee HAVING COUNT(DISTINCT worker) > 2
), asked AS (SELECT DISTINCT worker FROM requests WHERE worker IS NOT NULL)
INSERT OR IGNORE INTO roles
SELECT worker, 0 FROM votes WHERE worker IS NOT NULL AND payee IN crowds
UNION ALL SELECT worker, 1 FROM asked"""

# Version 4 had no log, so nothing is known of what happened before this. A later search that no
# request has touched may have come after them all.
_START_OF_THE_LOG = """
WITH asked AS (SELECT MAX(request) AS request, MAX(item) AS item FROM requests), untouched AS (
    SELECT json_group_array(items.item) AS records FROM items, asked
    WHERE items.item > asked.item
    AND source IS NOT (SELECT source FROM items WHERE item = asked.item)
)
INSERT INTO events (time, after_vote, kind, subject, text, facts)
SELECT strftime('%Y-%m-%dT%H:%M:%S+00:00'), IFNULL(MAX(vote), 0), 'upgraded', '',
    'this log was begun; the file has no record of earlier changes', json_object(
        'arrived', json((SELECT records FROM untouched)),
        'after_request', IFNULL((SELECT request FROM asked), 0)
    )
FROM votes"""


def migrate(db: sqlite3.Connection, version: int, settings: dict[str, Any]) -> None:
    """Make a file a current one, within the transaction that is open."""
    if version == 1:
        _from_1_to_2(db, float(settings["price"] or 1), list(settings["model_voters"]))
    if version <= 2:
        _from_2_to_3(db)
    if version <= 3:
        for statement in _schema.REPLIES:
            db.execute(statement)
    db.execute(_schema.EVENTS)
    db.execute(_START_OF_THE_LOG)
    db.execute(f"PRAGMA user_version = {_schema.FORMAT_VERSION}")


def _from_1_to_2(db: sqlite3.Connection, price: float, models: list[str]) -> None:
    db.execute("CREATE TEMP TABLE models (name TEXT)")
    db.executemany("INSERT INTO models VALUES (?)", [(name,) for name in models])
    db.execute(f"CREATE TEMP TABLE converted AS {_VOTES_OF_1}", {"price": price})
    for statement in [
        "DROP TABLE votes",
        _schema.VOTES,
        "INSERT INTO votes SELECT * FROM converted",
        "ALTER TABLE items ADD COLUMN source TEXT",
        "ALTER TABLE items ADD COLUMN position INTEGER",
        "ALTER TABLE batches ADD COLUMN expected_accuracy REAL",
        "ALTER TABLE batches ADD COLUMN on_page INTEGER",
        "ALTER TABLE deliveries ADD COLUMN source TEXT",
        "CREATE TABLE duplicates (position, item, id, text, record, source)",
        _schema.FILES,
        _schema.LINKS,
        *_schema.BY_WORKER,
    ]:
        db.execute(statement)


def _from_2_to_3(db: sqlite3.Connection) -> None:
    """Give each duplicate a row among the items, and the features of the item that it repeats."""
    repeated = [item for (item,) in db.execute("SELECT item FROM duplicates ORDER BY position")]
    if repeated:
        from skcrowd.campaign.storage._features import read_features, stack, write_features

        X = read_features(db)
        write_features(db, stack([X, X[repeated]]))
    for statement in [
        "ALTER TABLE items ADD COLUMN merged_into INTEGER",
        "UPDATE items SET position = item WHERE position IS NULL",
        """INSERT INTO items (id, text, record, source, position, merged_into)
        SELECT id, text, record, source, position, item FROM duplicates ORDER BY position""",
        "DROP TABLE duplicates",
        _schema.WITHOUT_TEXTS,
        _schema.SEARCHES,
        _SEARCHES_OF_2,
        _schema.KEPT_APART,
        _schema.ROLES,
        _ROLES_OF_2,
        "ALTER TABLE audits ADD COLUMN cancelled INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE samples ADD COLUMN after_vote INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE samples ADD COLUMN turn INTEGER NOT NULL DEFAULT 0",
        _DRAWS,
        _ORDER_OF_AUDIT_ANSWERS,
    ]:
        db.execute(statement)
