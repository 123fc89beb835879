"""The files that the lead can download. They are made in the process of the `_jobs`."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from skcrowd.campaign import Campaign, Settings
from skcrowd.campaign.page.lead._jobs import Version, assessed, catalogue_of
from skcrowd.campaign.storage._database import transaction
from skcrowd.campaign.storage._pool import Pool
from skcrowd.io import write_results

if TYPE_CHECKING:
    from skcrowd.campaign.reports._assessment import Assessment

_OF_SCREENING = {
    "included.ris": "The included records, for a reference manager",
    "included.xlsx": "The included records, as a table",
    "prisma.svg": "The PRISMA flow diagram",
    "prisma.csv": "Its counts",
    "methods.txt": "A paragraph for the methods",
    "audits.csv": "Every audit's sample, with its answers",
}
_OF_ALL = {
    "results.csv": "The decision on every record, duplicates too",
    "votes.csv": "Every answer that stands, other than in an audit",
    "duplicates.csv": "Merged records, and doubtful pairs",
    "report.html": "The report",
    "backup.db": "A safe copy of the whole review",
}


def downloads(settings: Settings) -> dict[str, str]:
    """Describe the files that there are, by name."""
    return _OF_ALL if settings.classes else _OF_SCREENING | _OF_ALL


def download(version: Version, name: str) -> bytes:
    """Return one of the `downloads`."""
    campaign = Campaign(version.path)
    makers: dict[str, Any] = {
        "included.ris": lambda: assessed(version).included_records(),
        "included.xlsx": lambda: assessed(version).included_records(),
        "prisma.svg": lambda: assessed(version).flow.diagram(),
        "prisma.csv": lambda: assessed(version).flow.table(),
        "methods.txt": lambda: assessed(version).flow.methods + "\n",
        "results.csv": lambda: assessed(version).results,
        "votes.csv": lambda: _cited(version, _signed_votes(campaign)),
        "audits.csv": lambda: _cited(version, _samples(assessed(version))),
        "duplicates.csv": campaign.duplicates,
        "report.html": lambda: assessed(version).html(),
    }
    with TemporaryDirectory() as folder:
        file = Path(folder, name)
        if name == "backup.db":
            campaign.backup(file)
        elif isinstance(content := makers[name](), str):
            return content.encode()
        else:
            write_results(content.round({"probability": 6}), file)
        return file.read_bytes()


def _signed_votes(campaign: Campaign) -> pd.DataFrame:
    votes = campaign.votes()
    return votes.assign(worker=votes["worker"].mask(votes["gold"].notna(), "the lead"))


def _samples(assessment: Assessment) -> pd.DataFrame:
    ids = assessment.books.pool.record_ids
    rows = [
        (audit.number, ids[row.record], row.was_included, {0: False, 1: True}.get(row.label))
        for audit in assessment.audits.all
        for row in audit.answers.itertuples()
    ]
    return pd.DataFrame(
        rows, columns=["audit", "item", "was_included", "is_relevant"], dtype=object
    )


def _cited(version: Version, table: pd.DataFrame) -> pd.DataFrame:
    with transaction(version.path) as db:
        ids = Pool.read(db).record_ids
    cited = catalogue_of(version.path).citations[["title", "doi", "pmid"]][: len(ids)]
    cited = cited.loc[:, cited.ne("").any()].set_axis(ids).reindex(table["item"])
    return table.join(cited.set_axis(table.index))
