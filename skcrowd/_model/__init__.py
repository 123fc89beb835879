"""What is true: the consensus, the recalibration, and their fit."""

from skcrowd._model._consensus import Sample
from skcrowd._model._design import Design, Voters, WorkerEncoder, groups_of
from skcrowd._model._emission import Emission
from skcrowd._model._latent import LatentClassModel
from skcrowd._model._online import go_online, online_step
from skcrowd._model._posterior import Posterior, Structure, probabilities
from skcrowd._model._priors import (
    ALL_EASY,
    CLASSICS,
    KINDS,
    KNOWN_PRIOR,
    NO_MACHINE,
    PREVALENCE,
    PRIORS,
    PROBABILITIES,
    SHARED_ERROR,
    SHARED_ERROR_IN_SCREENING,
    SKILL_CORRELATION,
    Priors,
)
from skcrowd._model._recalibration import Recalibration
from skcrowd._model._report import (
    confusion,
    item_table,
    label_rates,
    optimistic,
    right_answers,
    worker_table,
)
from skcrowd._model._schedule import AFRESH, FURTHER, MAX_GROWTH, Pass, is_refit_due, is_restart_due
from skcrowd._model._window import Window
