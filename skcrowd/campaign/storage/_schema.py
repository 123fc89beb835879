"""The tables of a campaign file, and how an earlier version gets them.

The manual describes each column.
"""

import json
from sqlite3 import Connection
from typing import Any

from skcrowd.llm import REPLIES

FORMAT_VERSION = 5

_TABLES = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE items (
    item INTEGER PRIMARY KEY, id NOT NULL UNIQUE, text TEXT NOT NULL, record TEXT NOT NULL,
    source TEXT, position INTEGER, merged_into INTEGER
);
CREATE TABLE features (block INTEGER PRIMARY KEY, arrays BLOB NOT NULL);
CREATE TABLE batches (
    batch INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, arm TEXT NOT NULL,
    learn_probability REAL, total_votes INTEGER, n_decided INTEGER, expected_precision REAL,
    expected_recall REAL, expected_f_beta REAL, machine_f_beta REAL, expected_cost REAL,
    expected_accuracy REAL, on_page INTEGER
);
CREATE TABLE requests (
    request INTEGER PRIMARY KEY AUTOINCREMENT, batch INTEGER NOT NULL REFERENCES batches,
    item INTEGER NOT NULL REFERENCES items, predicate INTEGER NOT NULL, worker TEXT,
    state TEXT NOT NULL DEFAULT 'pending'
        CHECK (state IN ('pending', 'answered', 'cancelled', 'closed'))
);
CREATE TABLE deliveries (
    delivery INTEGER PRIMARY KEY, time TEXT NOT NULL, digest TEXT NOT NULL, source TEXT
);
CREATE TABLE votes (
    vote INTEGER PRIMARY KEY, delivery INTEGER NOT NULL REFERENCES deliveries,
    item INTEGER NOT NULL REFERENCES items, predicate INTEGER NOT NULL, worker TEXT,
    label INTEGER NOT NULL CHECK (label >= -1), gold INTEGER NOT NULL,
    request INTEGER REFERENCES requests, asked INTEGER NOT NULL,
    score REAL, reason TEXT, answer TEXT, time TEXT, first INTEGER, payee TEXT, cost REAL
);
CREATE TABLE retractions (worker TEXT PRIMARY KEY, refund INTEGER NOT NULL);
CREATE TABLE audits (
    audit INTEGER PRIMARY KEY, time TEXT NOT NULL, confidence REAL NOT NULL,
    included TEXT NOT NULL, cancelled INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE samples (
    sample INTEGER PRIMARY KEY, audit INTEGER NOT NULL REFERENCES audits,
    item INTEGER NOT NULL REFERENCES items, label INTEGER CHECK (label IN (0, 1)),
    after_vote INTEGER NOT NULL DEFAULT 0, turn INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE files (digest TEXT PRIMARY KEY);
CREATE TABLE links (worker TEXT PRIMARY KEY, link TEXT NOT NULL UNIQUE, digest TEXT NOT NULL);
CREATE TABLE searches (
    source TEXT PRIMARY KEY, kind TEXT NOT NULL CHECK (kind IN ('database', 'register', 'other')),
    removed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE roles (worker TEXT PRIMARY KEY, in_team INTEGER NOT NULL);
CREATE TABLE kept_apart (item INTEGER NOT NULL, other INTEGER NOT NULL);
CREATE TABLE events (
    event INTEGER PRIMARY KEY, time TEXT NOT NULL, after_vote INTEGER NOT NULL, kind TEXT NOT NULL,
    subject TEXT NOT NULL, text TEXT NOT NULL, facts TEXT NOT NULL
);
CREATE INDEX requests_by_worker ON requests (worker, state);
CREATE INDEX votes_by_worker ON votes (worker);
CREATE INDEX items_without_texts ON items (merged_into, source, position, id)"""
# The statement that makes each table and index. The page looks up one worker's rows for every vote,
# and most commands need all of the pool but its texts.
CREATE = {statement.split()[2]: statement for statement in [*_TABLES.split(";\n"), *REPLIES]}

# Version 1 worked out anew, whenever it was read, which rows are one vote and what they cost. A
# vote was a pair's gold label, a worker's word on it, or the anonymous answer to a request, unless
# that request also came back signed. It was charged at its first yes or no, unless that was a
# model's and unasked.
_FROM_1 = f"""
CREATE TEMP TABLE converted AS WITH voiced AS (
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
        CASE WHEN NOT ever_asked AND worker IN (SELECT value FROM json_each(:models))
        THEN 0 ELSE :price END
    END AS cost
FROM counted;
DROP TABLE votes;
{CREATE["votes"]};
INSERT INTO votes SELECT * FROM converted;
ALTER TABLE items ADD COLUMN source TEXT;
ALTER TABLE items ADD COLUMN position INTEGER;
ALTER TABLE batches ADD COLUMN expected_accuracy REAL;
ALTER TABLE batches ADD COLUMN on_page INTEGER;
ALTER TABLE deliveries ADD COLUMN source TEXT;
CREATE TABLE duplicates (position, item, id, text, record, source);
{CREATE["files"]};
{CREATE["links"]};
{CREATE["requests_by_worker"]};
{CREATE["votes_by_worker"]}"""

# Version 2 kept duplicates apart from the items, and did not keep three things:
# - Which file held known papers. That is any source but the first, all of whose records are known.
# - Who was in an earlier team. Only a crowd is paid twice on one pair, or for several names.
# - When an audit's answer came. It counts as given at the draw.
_FROM_2 = f"""
ALTER TABLE items ADD COLUMN merged_into INTEGER;
UPDATE items SET position = item WHERE position IS NULL;
INSERT INTO items (id, text, record, source, position, merged_into)
SELECT id, text, record, source, position, item FROM duplicates ORDER BY position;
DROP TABLE duplicates;
{CREATE["items_without_texts"]};
{CREATE["kept_apart"]};
{CREATE["searches"]};
INSERT INTO searches (source, kind)
SELECT source, IIF(MIN(position) > 0 AND MIN(IFNULL(merged_into, item) IN (
    SELECT item FROM votes JOIN deliveries USING (delivery) WHERE deliveries.source = '(known)'
)), 'other', 'database')
FROM items WHERE source IS NOT NULL GROUP BY source;
{CREATE["roles"]};
WITH crowds AS (
    SELECT payee FROM votes WHERE first IS NOT NULL GROUP BY payee, item, predicate
    HAVING COUNT(payee) > 1
    UNION SELECT payee FROM votes GROUP BY payee HAVING COUNT(DISTINCT worker) > 2
), asked AS (SELECT DISTINCT worker FROM requests WHERE worker IS NOT NULL)
INSERT OR IGNORE INTO roles
SELECT worker, 0 FROM votes WHERE worker IS NOT NULL AND payee IN crowds
UNION ALL SELECT worker, 1 FROM asked;
ALTER TABLE audits ADD COLUMN cancelled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE samples ADD COLUMN after_vote INTEGER NOT NULL DEFAULT 0;
ALTER TABLE samples ADD COLUMN turn INTEGER NOT NULL DEFAULT 0;
CREATE TEMP TABLE draws AS SELECT audit, (
    SELECT IFNULL(MAX(vote), 0) FROM votes JOIN deliveries USING (delivery)
    WHERE deliveries.time <= audits.time
) AS last_vote FROM audits;
UPDATE samples SET after_vote = (SELECT last_vote FROM draws WHERE draws.audit = samples.audit)"""

_FROM_3 = ";\n".join(REPLIES)

# Version 4 had no log, so nothing is known of what happened before this. A later search that no
# request has touched may have come after them all.
_FROM_4 = f"""
{CREATE["events"]};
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


def migrate(db: Connection, version: int, settings: dict[str, Any]) -> None:
    """Make a file a current one, within the transaction that is open."""
    if version == 2:
        _copy_features_to_duplicates(db)
    models = json.dumps(list(settings["model_voters"]))
    terms = {"price": float(settings["price"] or 1), "models": models}
    for script in [_FROM_1, _FROM_2, _FROM_3, _FROM_4][version - 1 :]:
        for statement in script.split(";\n"):  # executescript would commit
            db.execute(statement, terms)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _copy_features_to_duplicates(db: Connection) -> None:
    """Give each duplicate the features of the item that it repeats."""
    repeated = [item for (item,) in db.execute("SELECT item FROM duplicates ORDER BY position")]
    if repeated:
        from skcrowd.campaign.storage._features import read_features, stack, write_features

        X = read_features(db)
        write_features(db, stack([X, X[repeated]]))
