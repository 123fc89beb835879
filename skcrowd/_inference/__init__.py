"""What is true: one cross-fitted fit of a machine, its calibration and the workers."""

from skcrowd._inference._building import allows_nan, check_classifier, check_features, make_machine
from skcrowd._inference._calibration import Calibration, positive_slope
from skcrowd._inference._default import DefaultMachine
from skcrowd._inference._features import sketch, weighted_squares
from skcrowd._inference._folds import tolerance
from skcrowd._inference._loss import CrossEntropyLoss, MarginalLoss, class_logits
from skcrowd._inference._machines import LEAST_PROBABILITY, LogisticMachine, Machine, PlainMachine
from skcrowd._inference._model import N_DRAWS, N_PASSES, LatentClassModel, Pool
from skcrowd._inference._online import enrol, online_step
from skcrowd._inference._solver import Solution, solve
