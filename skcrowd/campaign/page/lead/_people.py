"""Invite people, replace their links, and remove them."""

from typing import Any

from flask import abort, g, request, url_for

from skcrowd.campaign import MAYBE, invited, revoke, welcome
from skcrowd.campaign.page._forms import notify
from skcrowd.campaign.page.lead._frame import form, pages, show
from skcrowd.campaign.storage._database import transaction
from skcrowd.campaign.storage._events import person_named
from skcrowd.campaign.storage._state import CampaignState


@pages.get("/people")
def people() -> str:
    """List the team, past and present."""
    with transaction(g.path) as db:
        state = CampaignState.read(db)
        linked = invited(db)
    answered = state.log.loc[state.log["worker"].isin(list(state.retracted)), "worker"]
    names = dict.fromkeys([*state.settings.people, *state.by_team["worker"], *answered])
    return show("people.html", people=[_described(state, name, linked) for name in names])


@form("/people", lambda: person_named(request.form["name"]))
def change_person() -> str:
    """Do to one person what the button says."""
    name, campaign = request.form["name"], g.campaign
    match request.form["action"]:
        case "invite" | "link" as action:
            ((name, address),) = welcome(g.path, name, is_new=action == "invite").items()
            # Behind a proxy, only the browser knows the address that people use.
            link = (request.origin or request.host_url).rstrip("/") + address
            notify(
                f"Send this link to {name}, and to nobody else. It is shown only now.", link=link
            )
        case "remove":
            revoke(g.path, [name])
            notify(f"{name} is removed. The answers so far still count, and others get the rest.")
        case "take back":
            n_cancelled = campaign.cancel(campaign.pending(worker=name))
            notify(f"Requests taken back from {name}: {n_cancelled:,}.")
        case "set aside":
            notify(f"The answers of {name} on {campaign.retract(name):,} records no longer count.")
        case "count":
            notify(f"The answers of {name} on {campaign.retract(name, undo=True):,} records count.")
        case _:
            abort(400)
    return url_for(".people")


def _described(state: CampaignState, name: str, linked: list[str]) -> dict[str, Any]:
    said = state.log[state.log["worker"] == name].drop_duplicates("first", keep="last")
    labels = said.loc[said["label"] != MAYBE, "label"]
    return {
        "name": name,
        "is_active": name in state.team,
        "is_retracted": name in state.retracted,
        "has_link": name in linked,
        "n_answers": len(said),
        "share_of_yes": (labels == 1).mean() if len(labels) else None,
        "n_open": int((state.pending["worker"] == name).sum()),
    }
