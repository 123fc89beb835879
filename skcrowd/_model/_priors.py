"""Every prior of the model, by the mean and the standard deviation of a normal distribution.

Those of `shared`, `contamination`, `lean` and `difficulty` give a `LogGamma` instead.
docs/models.md defines the parameters, and ``WorkerModel(priors=...)`` replaces any of their priors.
"""

from typing import TypeAlias

import numpy as np
from scipy.special import logit

from skcrowd._utils import LOG_FLOOR

Priors: TypeAlias = dict[str, tuple[float, float]]

ZERO = (0.0, 0.0)  # an effect that is left out
NEVER = (LOG_FLOOR / 4, 0.0)  # the log-odds of a rate that is left out

PRIORS: Priors = {
    # The apparent class, given the machine's score in standard deviations. The slope allows for a
    # useless machine, or the voters would take the blame for it.
    "slope": (2.6, 1.2),
    # The mean is this share of the log of a first guess at each class's frequency.
    "intercept": (1.0, 1.7),
    # The user may have picked known items in any proportion, so they have an offset.
    "selection": (0.0, 3.0),
    # The log-odds that an item of a class is invisible to the machine.
    "contamination": NEVER,
    # The log of how often all voters are misled together, over how often one of them errs.
    "shared": (np.log(0.35), 2.4),
    # Errors that come from leaning count in full there, and any others by this share.
    "independent": (0.15, 0.0),
    # The truth then follows this share of the machine's logits, and a further slope per class.
    "truth_pull": (0.3, 0.0),
    "truth_slope": (0.0, 2.0),
    # It also follows the logit of the voters' own scores, if they give any.
    "truth_score": (0.15, 0.5),
    # What voters lean to has these shares of the machine's slope and intercepts, give or take.
    "pull": (0.5, 0.0),
    "base_pull": (0.1, 0.0),
    "looks_slope": (0.0, 0.3),
    "looks_intercept": (0.0, 0.45),
    # The log-odds of leaning: for a group, which may ignore the class, and for one voter.
    "group": (-1.0, 2.0),
    "lean": (np.log(0.15), 1.4),
    # The log of how much rarer each level of difficulty is than the one before.
    "difficulty": (np.log(0.13), 1.0),
    # The crowd is right about 12 times in 13 on an easy item. Its skill is log-normal, so it beats
    # chance, which rules out swapping the classes.
    "log_skill": (np.log(2.5), 0.55),
    # Its baseline is this share of the log of how often each label is given.
    "baseline": (0.2, 0.5),
    # A worker's departures from the crowd, in log-odds.
    "worker_skill": (0.0, 0.7),
    "bias": (0.0, 0.4),
    "interaction": (0.0, 0.3),
    # On an ordered scale, how much likelier near misses are than far ones.
    "precision": ZERO,
    "worker_precision": ZERO,
    # A slope of 1 takes a voter's own probabilities at face value. Most are too sure.
    "score_slope": (0.6, 0.3),
    "score_pull": (0.0, 0.2),
    "score_baseline": (0.0, 3.0),
}

# These are settings, and are never learned.
FIXED = ("independent", "truth_pull", "pull", "base_pull")

_INDEPENDENT = {"difficulty": NEVER, "shared": NEVER}
_ONE_ACCURACY = _INDEPENDENT | dict.fromkeys(["baseline", "bias", "interaction"], ZERO)
# Where each kind of worker model departs from the above.
KINDS: dict[str, Priors] = {
    "nominal": {},
    "ordinal": {
        "worker_skill": (0.0, 0.8),
        "interaction": (0.0, 0.2),
        "precision": (0.0, 1.0),
        "worker_precision": (0.0, 0.4),
    },
    "majority": _ONE_ACCURACY | {"worker_skill": ZERO},
    "one_coin": _ONE_ACCURACY | {"worker_skill": (0.0, 2.0)},
    "dawid_skene": _INDEPENDENT
    | dict.fromkeys(["worker_skill", "bias", "interaction"], (0.0, 2.0))
    | {"baseline": (0.1, 2.0)},
}

# Where each source of an item's prior departs from them.
NO_MACHINE: Priors = {
    "slope": ZERO,
    "lean": NEVER,
    "looks_slope": ZERO,
    "truth_slope": ZERO,
    "looks_intercept": ZERO,
}
# Open crowds often give too few votes per item to tell leaning from other errors.
VOTES_ALONE: Priors = NO_MACHINE | {"independent": (0.85, 0.0)}
# A screening claims a recall, so it must allow for relevant items that look like no other.
SCREENING: Priors = {"contamination": (logit(0.03), 2.4)}
PROBABILITIES: Priors = {"slope": (0.8, 0.5), "intercept": (0.0, 1.7)}
KNOWN_PRIOR: Priors = {"slope": (1.0, 0.0), "intercept": ZERO}

# The share of relevant items that a screening guesses at first.
PREVALENCE = 0.07
# What an easy, a hard and a hopeless item add to the odds that a voter goes by its looks.
DIFFICULTY_LEVELS = np.array([0.0, 1.0, 9.0])
# The votes revise the standard deviations of these effects, whose stated ones count as this many.
HIERARCHICAL = ("baseline", "worker_skill", "bias", "interaction", "worker_precision")
PRIOR_EFFECTS = 5.0
# With lone votes, each worker beyond a small team adds this to the precision of the crowd's priors.
# So many repeated votes quarter it.
LONE_PRECISION, SMALL_TEAM, ENOUGH_CHECKS = 10.0, 5, 100
# All the errors of one voter or one group may be shared, so with nobody else it grows by this much.
LONE_SOURCE = 8.0
# The correlation of a worker's skill between two questions.
SKILL_CORRELATION = 0.7
