"""The machine: a cross-fitted classifier, whose held-out scores give each item its prior."""

from skcrowd._machine._building import allows_nan, check_classifier, check_features, make_machine
from skcrowd._machine._default import DefaultMachine
from skcrowd._machine._features import sketch, weighted_squares
from skcrowd._machine._folds import Pool, fold_seed, tolerance
from skcrowd._machine._machines import LogisticMachine, Machine, SoftLabels
from skcrowd._machine._plain import LEAST_PROBABILITY, PlainMachine
from skcrowd._machine._solver import MarginalLoss, Solution, class_logits, solve
