"""Which answers are one vote and what it costs, for a run in memory and a campaign alike."""

from skcrowd._accounting._accounts import Accounts, Request, UnsignedAnswerError
from skcrowd._accounting._identity import Answer, Claim, Register, UnclearAnswersError, spellings
