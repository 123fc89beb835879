"""Whether the answers in a file are in the campaign, so that the file may be written over."""

import hashlib
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from skcrowd.campaign.answers._delivery import deliver
from skcrowd.campaign.decisions._auditing import read_verdicts
from skcrowd.campaign.storage._database import transaction


def fingerprint(file: Path) -> str:
    """Identify a file by its bytes."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def note_told(path: Path, fingerprints: Iterable[str]) -> None:
    """Remember that all the answers in some files are stored, however they had to be read."""
    with transaction(path, write=True) as db:
        db.executemany("INSERT OR IGNORE INTO files VALUES (?)", [(each,) for each in fingerprints])


def was_told(path: Path, file: Path) -> bool:
    """Return whether a file has been told, byte for byte."""
    digest = fingerprint(file)
    with transaction(path) as db:
        return bool(db.execute("SELECT 1 FROM files WHERE digest = ?", [digest]).fetchone())


def are_stored(path: Path, answers: pd.DataFrame) -> bool:
    """Return whether telling a table would change nothing: as votes, as gold or to the audit."""
    with transaction(path) as db, warnings.catch_warnings(action="ignore"):
        for gold in (False, True):
            with suppress(ValueError):
                if not any(deliver(db, answers, path.parent, gold, store=False)[:3]):
                    return True
        with suppress(ValueError):
            is_sample = all(str(name).startswith("audit:") for name in answers.get("predicate", ()))
            return is_sample and not read_verdicts(db, answers)
    return False
