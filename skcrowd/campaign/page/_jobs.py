"""What the lead's pages need a model for. It is done in another process, so results are plain."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from skcrowd.campaign import Campaign, Settings, assess
from skcrowd.io import write_results

N_CONFLICTS = 30  # shown at a time
AUDIT: dict[str, Any] = {"target_recall": 0.9, "n_misses": 0, "confidence": 0.95}

_OF_SCREENING = {
    "included.ris": "The included records, for a reference manager",
    "included.xlsx": "The included records, as a table",
    "prisma.svg": "The PRISMA flow diagram",
    "prisma.csv": "Its counts",
    "methods.txt": "A paragraph for the methods",
}
_OF_ALL = {
    "results.csv": "The decision on every record",
    "votes.csv": "Every answer that stands",
    "duplicates.csv": "Merged records, and doubtful pairs",
    "report.html": "The report",
}


def overview(path: Path) -> dict[str, Any]:
    """Gather what the overview shows."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        assessment = assess(Campaign(path))
        status = assessment.status
    conflicts = assessment.conflict_sheet().assign(answers="")
    conflicts["number"] = assessment.conflicts["predicate"].to_numpy()
    can_audit = not status.classes and status.spent > 0 and assessment.included.any()
    return {
        "advice": status.advice,
        "warnings": sorted({str(each.message) for each in caught if each.category is UserWarning}),
        "used": min(status.spent / status.budget, 1),
        "n_conflicts": len(conflicts),
        "conflicts": conflicts[:N_CONFLICTS].to_dict("records"),
        "n_audits": status.n_audits,
        "n_unaudited": status.audit.n_unanswered if status.audit else 0,
        "audit_text": " ".join(status.audit_texts),
        "audit_size": tuple(assessment.audit_size(**AUDIT)) if can_audit else None,
        "audit_goal": AUDIT,
        "summary": assessment.html("summary.html"),
    }


def draw_audit(path: Path, size: tuple[int, int]) -> None:
    """Draw a sample."""
    Campaign(path).ask_audit(size, confidence=AUDIT["confidence"])


def downloads(settings: Settings) -> dict[str, str]:
    """Describe the files that there are, by name."""
    return _OF_ALL if settings.classes else _OF_SCREENING | _OF_ALL


def download(path: Path, name: str) -> bytes:
    """Return one of the `downloads`."""
    campaign = Campaign(path)
    makers: dict[str, Any] = {
        "included.ris": lambda: campaign.results(included=True).round({"probability": 6}),
        "included.xlsx": lambda: campaign.results(included=True).round({"probability": 6}),
        "prisma.svg": lambda: campaign.prisma().diagram(),
        "prisma.csv": lambda: campaign.prisma().table(),
        "methods.txt": lambda: campaign.prisma().methods + "\n",
        "results.csv": lambda: campaign.results().round({"probability": 6}),
        "votes.csv": campaign.votes,
        "duplicates.csv": campaign.duplicates,
        "report.html": campaign.report,
    }
    if isinstance(content := makers[name](), str):
        return content.encode()
    with TemporaryDirectory() as folder:
        write_results(content, Path(folder, name))
        return Path(folder, name).read_bytes()
