"""What to do: a goal and a rule turn beliefs into decisions, losses and requests."""

from skcrowd._decision._beliefs import Beliefs, drift, no_and_yes, rule_log_odds
from skcrowd._decision._market import Market, Requests
from skcrowd._decision._value import labelling_gains, loss, screening_gains
