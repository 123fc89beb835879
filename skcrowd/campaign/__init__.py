"""A live screening that is kept in one file. Names beside `Campaign` are for skcrowd's own use."""

from skcrowd.campaign._campaign import Campaign, assess, foresee, top_up
from skcrowd.campaign._steering import LEAD, first_link, invite, revoke, store_settings, welcome
from skcrowd.campaign.answers._delivery import are_stored, fingerprint, note_told, was_told
from skcrowd.campaign.answers._page import WorkerQueue, give_back
from skcrowd.campaign.asking._language_models import Poll
from skcrowd.campaign.decisions._auditing import bound_text
from skcrowd.campaign.records._merging import PAIR_COLUMNS
from skcrowd.campaign.storage._database import is_campaign, refuse_to_overwrite
from skcrowd.campaign.storage._settings import ADJUSTABLE, MAYBE, PROTOCOLS, Settings
from skcrowd.campaign.storage._state import KINDS, CampaignState

__all__ = ["Campaign"]
