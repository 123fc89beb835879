"""Figures about a pool, with intervals: from a random sample of gold labels, or from a model."""

from skcrowd._estimates._figures import class_shares, evaluate, gold_size, mean_grade
from skcrowd._estimates._inputs import grade_values
from skcrowd._estimates._outcomes import corrected_outcomes
from skcrowd._estimates._scorer import make_vote_scorer
