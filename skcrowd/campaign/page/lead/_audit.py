"""Draw an audit, read its sample, or give it up."""

import pandas as pd
from flask import g, render_template, request
from flask.typing import ResponseReturnValue

from skcrowd.campaign import Campaign, read_terms
from skcrowd.campaign.page._cards import card_by_id
from skcrowd.campaign.page._forms import notify
from skcrowd.campaign.page.lead import _jobs
from skcrowd.campaign.page.lead._frame import Done, done, form, in_helper, number, pages, show


@pages.get("/audits")
def audits() -> ResponseReturnValue:
    """Show every audit, and offer another."""
    return show("audits.html", **in_helper(_jobs.audits))


@form("/audit/draw", "audit")
def draw() -> Done:
    """Draw a sample."""
    size = number("excluded", int), number("included", int)
    in_helper(_jobs.draw_audit, size)
    return done(".audit")


@form("/audit/cancel", "audit")
def cancel_audit() -> Done:
    """Give up the latest audit."""
    Campaign(g.path).cancel_audit()
    notify("The audit is cancelled. It is still reported, and its answers stand.")
    return done(".audits")


@pages.get("/audit")
def audit() -> ResponseReturnValue:
    """Show the next record of the sample, with no hint of the decision on it."""
    items = Campaign(g.path).ask_audit()["item"].tolist()
    return render_template(
        "lead/sample.html",
        settings=read_terms(g.path),
        last=request.args.get("last"),
        n_left=len(items),
        item=items[0] if items else None,
        card=card_by_id(g.path, items[0]) if items else None,
    )


@form("/audit", "audit")
def audit_answer() -> Done:
    """Store the expert's answer. A "maybe" takes it back."""
    item, label = request.form["item"], request.form["label"]
    Campaign(g.path).tell_audit(pd.DataFrame({"item": [item], "label": label}))
    return done(".audit", last=None if label == "maybe" else item)
