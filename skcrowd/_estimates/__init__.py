"""Figures about a pool, with intervals: from a random sample of gold labels, or from a model."""

from skcrowd._estimates._figures import class_shares, evaluate, gold_size, make_vote_scorer
