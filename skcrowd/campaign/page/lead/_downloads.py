"""The files that the lead can download."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from flask import Response, abort, g, send_file

from skcrowd.campaign.page.lead._cached import assessed, catalogue, read_pool
from skcrowd.campaign.page.lead._frame import pages
from skcrowd.io import write_results


def downloads() -> dict[str, tuple[str, Callable[[], Any]]]:
    """Describe each file that there is, beside a function for its text, its table or its bytes."""
    of_screening: dict[str, tuple[str, Callable[[], Any]]] = {
        "included.ris": ("The included records, for a reference manager", _included),
        "included.xlsx": ("The included records, as a table", _included),
        "prisma.svg": ("The PRISMA flow diagram", lambda: assessed().flow.diagram()),
        "prisma.csv": ("Its counts", lambda: assessed().flow.table()),
        "methods.txt": ("A paragraph for the methods", lambda: assessed().flow.methods + "\n"),
        "audits.csv": ("Every audit's sample, with its answers", _samples),
    }
    return ({} if g.settings.classes else of_screening) | {
        "results.csv": ("The decision on every record, duplicates too", lambda: assessed().results),
        "votes.csv": ("Every answer that stands, other than in an audit", _votes),
        "duplicates.csv": ("Merged records, and doubtful pairs", g.campaign.duplicates),
        "report.html": ("The report", lambda: assessed().html()),
        "backup.db": ("A safe copy of the whole review", lambda: _bytes("b.db", g.campaign.backup)),
    }


@pages.get("/download/<name>")
def download(name: str) -> Response:
    """Send a file."""
    _, make = downloads().get(name) or abort(404)
    content = make()
    if isinstance(content, str):
        content = content.encode()
    elif isinstance(content, pd.DataFrame):
        table = content.round({"probability": 6})
        content = _bytes(name, lambda file: write_results(table, file))
    return send_file(BytesIO(content), as_attachment=True, download_name=name)


def _bytes(name: str, write: Callable[[Path], Any]) -> bytes:
    with TemporaryDirectory() as folder:
        write(Path(folder, name))
        return Path(folder, name).read_bytes()


def _included() -> pd.DataFrame:
    return assessed().included_records()


def _votes() -> pd.DataFrame:
    votes = g.campaign.votes()
    return _cited(votes.assign(worker=votes["worker"].mask(votes["gold"].notna(), "the lead")))


def _samples() -> pd.DataFrame:
    assessment = assessed()
    ids = assessment.state.pool.record_ids
    rows = [
        (audit.number, ids[row.record], row.was_included, {0: False, 1: True}.get(row.label))
        for audit in assessment.audits.all
        for row in audit.answers.itertuples()
    ]
    columns = ["audit", "item", "was_included", "is_relevant"]
    return _cited(pd.DataFrame(rows, columns=columns, dtype=object))


def _cited(table: pd.DataFrame) -> pd.DataFrame:
    ids = read_pool().record_ids
    cited = catalogue().citations[["title", "doi", "pmid"]][: len(ids)]
    cited = cited.loc[:, cited.ne("").any()].set_axis(ids).reindex(table["item"])
    return table.join(cited.set_axis(table.index))
