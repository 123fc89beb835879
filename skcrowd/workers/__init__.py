"""How likely evidence is, given the truth. Names beside `__all__` are for skcrowd's own use."""

from skcrowd._terms import Worker
from skcrowd.workers._ballots import Ballots, Roster
from skcrowd.workers._confusion import MAX_CLASSES_IN_FULL, FullConfusion
from skcrowd.workers._likelihood import Evidence, Rates
from skcrowd.workers._model import (
    WorkerModel,
    check_worker_model,
    describe_workers,
    fitted_worker_model,
    new_panel,
    rates_and_roster,
)
from skcrowd.workers._panel import OWN_SHARE, Panel, Tally, label_shares
from skcrowd.workers._report import item_table
from skcrowd.workers._states import OF_SCREENERS

__all__ = ["Worker", "WorkerModel"]
