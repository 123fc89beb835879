"""What to do and what to claim: beliefs, the value of a vote, allocation, intervals, stopping."""

from skcrowd._decision._allocation import Allocation, Requests
from skcrowd._decision._bands import against_the_rest, count_draws, shares_table
from skcrowd._decision._beliefs import Beliefs, ClassBeliefs, no_and_yes
from skcrowd._decision._questions import Questions, drift
from skcrowd._decision._readings import with_questions
from skcrowd._decision._urn import BIAS, Order, Readings, too_many_missed
from skcrowd._decision._value import best_gains, decision_loss, labelling_gains, screening_gains
