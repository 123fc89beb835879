"""The model's eight priors, each a normal distribution by its mean and standard deviation.

docs/models.md defines the parameters, and ``WorkerModel(priors=...)`` replaces any of their priors.
"""

from typing import TypeAlias

from skcrowd._utils import LOG_FLOOR

Priors: TypeAlias = dict[str, tuple[float, float]]

PRIORS: Priors = {
    # The classes' logits. The mean multiplies the log of a first guess at their frequencies.
    "intercept": (1.0, 1.2),
    # What one standard deviation of the machine's score adds to them.
    "slope": (2.2, 1.0),
    # The margin, in logits, below which an item is hard.
    "log_ambiguity": (-0.5, 0.6),
    # The crowd's log-odds of being right on an easy item. They are positive, which rules out a fit
    # with the classes swapped.
    "log_skill": (1.2, 0.6),
    # The crowd's leaning from each class toward each label.
    "confusion": (0.0, 0.45),
    # A worker's departure from the crowd's skill, in the same log-odds.
    "worker_skill": (0.0, 1.0),
    # Her preference for each label, and her own leaning from each class toward it.
    "worker_bias": (0.0, 0.4),
    "worker_confusion": (0.0, 0.45),
}
WORKER_TERMS = ("worker_skill", "worker_bias", "worker_confusion")

ZERO = (0.0, 0.0)  # a term that is left out

# With no ambiguity, every item wins by enough to be easy.
ALL_EASY: Priors = {"log_ambiguity": (LOG_FLOOR, 0.0)}

_ONE_ACCURACY = dict.fromkeys(["confusion", "worker_bias", "worker_confusion"], ZERO)
# The classic models, in which all items are easy and voters err independently.
CLASSICS: dict[str, Priors] = {
    "majority": _ONE_ACCURACY | {"worker_skill": ZERO},
    "one_coin": _ONE_ACCURACY | {"worker_skill": (0.0, 2.0)},
    "dawid_skene": {"worker_skill": (0.0, 1.5), "worker_confusion": (0.0, 1.5)},
}
KINDS: dict[str, Priors] = {"nominal": {}, "ordinal": {}, **CLASSICS}

# Where each source of an item's score departs from the above.
# With no features to spread the items out, the same ambiguity would make most of them hard.
NO_MACHINE: Priors = {"slope": ZERO, "log_ambiguity": (-1.5, 0.6)}
PROBABILITIES: Priors = {"slope": (0.8, 0.5), "intercept": (0.0, 1.2)}
KNOWN_PRIOR: Priors = {"slope": (1.0, 0.0), "intercept": ZERO}

# The share of relevant items that a screening guesses at first.
PREVALENCE = 0.07
# How often an item's votes are worth only one of them. A screening returns to the items that are in
# doubt, so its repeated votes are on hard items, whose errors the model knows to be shared.
SHARED_ERROR, SHARED_ERROR_IN_SCREENING = 0.15, 0.05
# The correlation of a worker's skill between two questions.
SKILL_CORRELATION = 0.7
