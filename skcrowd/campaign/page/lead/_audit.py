"""Draw an audit, read its sample, or give it up."""

import pandas as pd
from flask import g, request, url_for

from skcrowd.campaign.page._cards import card_of
from skcrowd.campaign.page._forms import notify
from skcrowd.campaign.page.lead._cached import assessed, read_pool
from skcrowd.campaign.page.lead._frame import form, number, pages, show

RECALL, CONFIDENCE = 0.9, 0.95  # unless the review has a recall target of its own


@pages.get("/audits")
def audits() -> str:
    """Show every audit, and offer another."""
    assessment = assessed()
    recall, included = min(g.settings.target_recall or RECALL, 0.99), assessment.included
    return show(
        "audits.html",
        status=assessment.status,
        sizes=assessment.audit_size(recall, 0, CONFIDENCE),
        most={"excluded": (~included).sum(), "included": included.sum()},
        precision=assessment.expected_precision,
        recall=recall,
        confidence=CONFIDENCE,
    )


@form("/audit/draw", "audit")
def draw() -> str:
    """Draw a sample."""
    size = number("excluded", int), number("included", int)
    g.campaign.ask_audit(size, confidence=CONFIDENCE)
    return url_for(".audit")


@form("/audit/cancel", "audit")
def cancel_audit() -> str:
    """Give up the latest audit."""
    g.campaign.cancel_audit()
    notify("The audit is cancelled. It is still reported, and its answers stand.")
    return url_for(".audits")


@pages.get("/audit")
def audit() -> str:
    """Show the next record of the sample, with no hint of the decision on it."""
    items = g.campaign.ask_audit()["item"].tolist()
    card = card_of(g.path, list(read_pool().record_ids).index(items[0])) if items else None
    return show("sample.html", items=items, card=card, last=request.args.get("last"))


@form("/audit", "audit")
def audit_answer() -> str:
    """Store the expert's answer. A "maybe" takes it back."""
    item, label = request.form["item"], request.form["label"]
    g.campaign.tell_audit(pd.DataFrame({"item": [item], "label": label}))
    return url_for(".audit", last=None if label == "maybe" else item)
