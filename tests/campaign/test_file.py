"""The campaign file: its versions, its locks, kills and damage."""

import json
import logging
import multiprocessing
import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from skcrowd import ActiveHybridClassifier, Campaign
from skcrowd.campaign import WorkerQueue
from skcrowd.campaign.storage import _database
from skcrowd.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures"
# What the release that wrote the file said of it.
RELEASED = json.loads((FIXTURES / "campaign_v1_busy.json").read_text())
ITEMS = pd.DataFrame({"item": range(20), "text": ["a trial", "a letter"] * 10})

forks = pytest.mark.skipif(sys.platform != "linux", reason="forks the test process")


@pytest.fixture
def old(tmp_path):
    return Campaign(shutil.copy(FIXTURES / "campaign_v1_busy.db", tmp_path))


def sql(path, statement):
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def rows(table):
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


def assert_as_released(campaign):
    assert rows(campaign.votes()) == RELEASED["votes"]
    pending = campaign.pending()[["item", "predicate", "worker", "request"]]
    assert rows(pending) == RELEASED["pending"]
    status = campaign.status()
    assert (status.spent, status.audit.lower) == (RELEASED["spent"], RELEASED["bound"])


def killed(action, statement):
    """Run an action in another process, which is killed as it begins an SQL statement."""

    def child():
        connect = sqlite3.connect

        def doomed(*args, **kwargs):
            db = connect(*args, **kwargs)
            db.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the disk
            db.set_trace_callback(
                lambda text: text.startswith(statement) and os.kill(os.getpid(), signal.SIGKILL)
            )
            return db

        sqlite3.connect = doomed
        action()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode == -signal.SIGKILL


def test_version_1_is_read_untouched_and_migrated_when_first_written_to(old, tmp_path):
    before = old.path.read_bytes()
    assert_as_released(old)
    with pytest.raises(ValueError, match="Nothing was stored"):
        old.tell(pd.DataFrame({"item": ["typo"], "predicate": "old", "label": 1}))
    assert old.path.read_bytes() == before

    told = pd.DataFrame(RELEASED["told"], columns=["item", "predicate", "label"])
    assert old.tell(told).repeated == len(told)
    assert sql(old.path, "PRAGMA user_version") == [(5,)]
    assert_as_released(old)
    new = Campaign.create(tmp_path / "new.db", ITEMS, budget=10)
    columns = """SELECT m.name, c.* FROM sqlite_master m, pragma_table_info(m.name) c
        ORDER BY m.name, c.cid"""
    assert sql(old.path, columns) == sql(new.path, columns)


@forks
@pytest.mark.parametrize("statement", ["INSERT INTO votes", "ALTER TABLE batches", "COMMIT"])
def test_killed_while_migrating(old, statement):
    assert killed(lambda: old.configure(beta=3), statement)
    assert rows(old.votes()) == RELEASED["votes"]
    assert old.path.read_bytes() == (FIXTURES / "campaign_v1_busy.db").read_bytes()
    old.configure(beta=3)
    assert rows(old.votes()) == RELEASED["votes"]


def test_a_version_2_file_opens_and_carries_on(tmp_path):
    campaign = Campaign(shutil.copy(FIXTURES / "campaign_v2.db", tmp_path))
    assert rows(campaign.votes()) == [
        ["a", "*", "eve", 0, None, None, "animal"],
        ["b", "trial", "llm", 1, None, 0.8, None],
        ["b", "trial", "w1", 0, None, None, None],
    ]
    assert campaign.results()["duplicate_of"].dropna().tolist() == ["a"]
    assert (campaign.status().spent, len(campaign.pending())) == (2.25, 1)
    assert campaign.tell(campaign.pending().assign(label=1)).new == 1


def test_version_2_opens_with_every_vote_merge_and_audit(tmp_path):
    released = json.loads((FIXTURES / "campaign_v2_busy.json").read_text())
    campaign = Campaign(shutil.copy(FIXTURES / "campaign_v2_busy.db", tmp_path))
    for version in (2, 5):
        assert rows(campaign.votes()) == released["votes"]
        assert rows(campaign.items()[["item", "text"]]) == released["items"]
        assert rows(campaign.duplicates().query("merged")[["item", "other"]]) == released["merged"]
        pending = campaign.pending()[["item", "predicate", "worker", "request"]]
        assert rows(pending) == released["pending"]
        status = campaign.status()
        for name in ("spent", "n_audits"):
            assert getattr(status, name) == released[name]
        assert status.audit.lower == released["bound"]
        # The lead's yes came after the audit's no.
        assert campaign.results().set_index("item").at["4", "included"]
        assert campaign.prisma().other_sources == {"mine.ris": 1}
        assert sql(campaign.path, "PRAGMA user_version") == [(version,)]
        campaign.configure(beta=3)
    campaign.unmerge(["17"])
    assert campaign.status().n_items == 14


def test_a_version_3_file_opens_and_carries_on(tmp_path):
    campaign = Campaign(shutil.copy(FIXTURES / "campaign_v3.db", tmp_path))
    assert rows(campaign.searches()) == [
        ["a.ris", "database", 8, False],
        ["b.ris", "register", 6, False],
        ["mine.ris", "other", 2, False],
        ["c.ris", "database", 2, True],
    ]
    assert rows(campaign.votes()[["item", "worker", "label", "record"]].tail(1)) == [
        ["9", "ann", 1, "6"]
    ]
    assert campaign.status().audit_texts[-1] == "Audit 3: cancelled after 0 of 2 items."
    assert campaign.tell(campaign.pending().assign(label=1)).new == 3


def test_version_4_opens_whole_and_says_only_what_its_votes_show(tmp_path):
    """Its budget was lowered from 60 to 5 after its last answer."""
    released = json.loads((FIXTURES / "campaign_v4_busy.json").read_text())
    campaign = Campaign(shutil.copy(FIXTURES / "campaign_v4_busy.db", tmp_path))
    for version in (4, 5):
        assert rows(campaign.votes()) == released["votes"]
        assert rows(campaign.duplicates().query("merged")[["item", "other"]]) == released["merged"]
        status, methods = campaign.status(), campaign.prisma().methods
        assert (status.spent, status.audit.lower) == (released["spent"], released["bound"])
        assert "Screening ended after 12 answers." in methods
        assert ("budget" in methods, "protocol" in methods) == (False, False)
        assert sql(campaign.path, "PRAGMA user_version") == [(version,)]
        campaign.configure(keywords=[f"word{version}"])
        assert campaign.ask().empty


def test_undo_of_a_correction_from_version_4_lets_the_earlier_answer_stand(tmp_path):
    campaign = Campaign(shutil.copy(FIXTURES / "campaign_v4_busy.db", tmp_path))
    before = campaign.votes()["label"]
    assert "earlier answer stands again" in WorkerQueue(campaign.path, "ann").undo().remark
    after = campaign.votes()["label"]
    assert (after.count(), after.sum()) == (before.count(), before.sum() + 1)


def test_a_version_5_file_opens_with_its_protocol_and_its_log(tmp_path):
    campaign = Campaign(shutil.copy(FIXTURES / "campaign_v5.db", tmp_path))
    status = campaign.status()
    assert (len(campaign.votes()), status.budget, status.stage) == (33, None, "lead")
    assert (status.n_duplicates, round(status.audit.lower, 3)) == (3, 0.214)
    assert status.log["event"][2] == "screening ended with the stopping rule met"
    assert 'instructions were: "First"' in campaign.prisma().methods
    campaign.reopen()
    assert not status.reached  # since a search came after that
    assert campaign.ask()["item"].value_counts().eq(2).all()


@forks
def test_a_backup_after_a_killed_write_is_whole(old, tmp_path):
    def write_much():
        with closing(sqlite3.connect(old.path)) as db:
            db.execute("UPDATE items SET text = zeroblob(9000)")
            db.commit()

    assert killed(write_much, "COMMIT")
    assert old.path.with_name(old.path.name + "-journal").exists()
    assert main(["backup", str(old.path), str(tmp_path / "copy.db")]) == 0
    copy = Campaign(tmp_path / "copy.db")
    assert_as_released(copy)
    assert copy.items().equals(old.items())
    with pytest.raises(FileExistsError):
        old.backup(copy.path)


def test_a_large_write_says_that_it_waits_for_a_reader(tmp_path, monkeypatch):
    campaign, connect, said = (
        Campaign.create(tmp_path / "c.db", ITEMS, budget=9),
        sqlite3.connect,
        [],
    )

    def with_small_cache(*args, **kwargs):
        db = connect(*args, **kwargs)
        db.execute("PRAGMA cache_size = 1")
        return db

    with closing(connect(campaign.path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM items").fetchall()
        monkeypatch.setattr(sqlite3, "connect", with_small_cache)
        with _database.transaction(campaign.path) as db:
            assert db.execute("PRAGMA cache_spill").fetchone() == (0,)
        monkeypatch.setattr(_database, "SILENCE", 0)
        warn = lambda *words: (said.append(words), reader.execute("COMMIT"))  # noqa: E731
        monkeypatch.setattr(logging.getLogger("skcrowd"), "warning", warn)
        campaign.add(pd.DataFrame({"item": range(20, 60), "text": "a long trial " * 500}))
    assert (len(said), len(campaign.items())) == (1, 60)


@forks
@pytest.mark.parametrize("statement", ["CREATE TABLE items", "COMMIT"])
def test_a_killed_start_blocks_nothing(tmp_path, statement):
    path = tmp_path / "c.db"
    assert killed(lambda: Campaign.create(path, ITEMS, budget=10), statement)
    assert not path.exists()
    Campaign.create(path, ITEMS, budget=10)
    assert list(tmp_path.iterdir()) == [path]


def test_others_can_write_while_a_batch_is_planned(tmp_path):
    path, meanwhile = tmp_path / "c.db", []

    def policy(context):
        if not meanwhile:
            sql(path, "BEGIN EXCLUSIVE")
            meanwhile.append(None)
            meanwhile.append(campaign.ask(6))
        return 1.0

    campaign = Campaign.create(path, ITEMS, budget=10, model=ActiveHybridClassifier(policy=policy))
    batch = campaign.ask(6)
    assert len(batch) == 4
    assert batch.merge(meanwhile[1], on="item").empty


@pytest.mark.parametrize("lock", ["IMMEDIATE", "EXCLUSIVE"])
def test_waiting_is_announced_and_can_be_interrupted(old, monkeypatch, lock):
    def interrupt(message, path):
        assert "Waiting for another program" in message
        raise KeyboardInterrupt

    monkeypatch.setattr(_database, "SILENCE", 0)
    monkeypatch.setattr(logging.getLogger("skcrowd"), "warning", interrupt)
    with closing(sqlite3.connect(old.path, isolation_level=None)) as other:
        other.execute(f"BEGIN {lock}")
        with pytest.raises(KeyboardInterrupt):
            old.cancel()
    assert old.cancel() == len(RELEASED["pending"])


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE settings SET value = '{' WHERE name = 'budget'",
        "DELETE FROM settings WHERE name = 'predicates'",
        "UPDATE features SET arrays = substr(arrays, 1, 200)",
        "DELETE FROM features",
        "UPDATE votes SET item = 999",
        "UPDATE requests SET predicate = 'x'",
        "UPDATE audits SET included = '[1]'",
        "DROP TABLE retractions",
        None,
    ],
)
def test_damage_gets_a_message(old, damage):
    if damage:
        sql(old.path, damage)
    else:
        old.path.write_bytes(old.path.read_bytes()[:6000])
    with pytest.raises(OSError, match="is damaged"):
        Campaign(old.path).status()


def test_before_the_log_a_search_that_nobody_was_asked_about_may_have_come_last(tmp_path):
    goal = {"screeners": ["ann"], "target_recall": 0.6, "confidence": 0.6}
    campaign = Campaign.create(tmp_path / "c.db", ITEMS, **goal)
    while len(batch := campaign.ask(4)):
        campaign.tell(batch.assign(label=batch["text"] == "a trial"))
    assert campaign.status().stage == "target"
    later = pd.DataFrame({"item": [20, 21], "text": "a letter"})
    later.attrs["source"] = "Update"
    campaign.add(later)
    for statement in ("DROP TABLE events", "PRAGMA user_version = 4"):
        sql(campaign.path, statement)
    assert not campaign.status().reached
    assert len(campaign.ask(4))
