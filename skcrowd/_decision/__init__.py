"""What to do: a goal and a rule turn beliefs into decisions, losses and requests."""

from skcrowd._decision._allocation import Allocation, Requests
from skcrowd._decision._beliefs import Beliefs, drift, no_and_yes, rule_log_odds
from skcrowd._decision._value import (
    best_gains,
    decision_loss,
    labelling_gains,
    screening_gains,
    shorter_runs,
)
