"""Turn a hybrid classifier's parameters into untrained models."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from skcrowd._decision.questions import Questions
from skcrowd._decision.rule import Rule
from skcrowd._decision.team import Team
from skcrowd._machine import LogisticMachine, Machine, make_machine
from skcrowd._model import KNOWN_PRIOR, PREVALENCE, LatentClassModel
from skcrowd._utils import Array, preview
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.workers import WorkerModel, build_model, check_worker_model


def new_questions(
    predicates: Array,
    rule: Rule,
    team: Team,
    worker_model: WorkerModel | str | None,
    estimators: list[Any],
    accuracies: list[float | None],
    selectivities: list[float | None],
    *,
    seed: int,
    **structure: Any,
) -> tuple[Questions, list[WorkerModel]]:
    """Set up a model for each predicate and one for readings, and return their settings too."""
    models: list[LatentClassModel] = []
    settings: list[WorkerModel] = []

    def add(guess: float, machine: Machine | None, **options: Any) -> None:
        shares, options = np.array([1 - guess, guess]), options | structure
        models.append(build_model(settings[-1], shares, machine, stated=team.accuracy, **options))

    guesses = likely_selectivities(rule)
    for estimator, accuracy, selectivity, guess in zip(
        estimators, accuracies, selectivities, guesses, strict=True
    ):
        if selectivity is not None and not 0 < selectivity < 1:
            raise ValueError(f"selectivity must be between 0 and 1; got {selectivity}.")
        settings.append(_worker_settings(worker_model, estimator, accuracy))
        add(guess, _machine(estimator, seed, alone=len(predicates) == 1), selectivity=selectivity)

    of_all = accuracies[0] if len(set(accuracies)) == 1 else None
    settings.append(_worker_settings(worker_model, None, of_all))
    # The whole rule has a machine too, unless the user has set the predicates up one by one.
    is_uniform = all(each is estimators[0] for each in estimators) and not any(selectivities)
    machine = (
        _machine(estimators[0], seed, alone=True) if is_uniform and not rule.is_plain else None
    )
    add(PREVALENCE, machine, source=None if machine else KNOWN_PRIOR)
    return Questions(predicates, rule, team, models), settings


def likely_selectivities(rule: Rule) -> Array:
    """Guess how often each predicate holds: all go the wanted way alike, to give `PREVALENCE`."""
    wanted = np.linspace(0.01, 0.99, 99)
    holds = np.where(np.c_[rule.wanted] < 0, 0.5, np.where(np.c_[rule.wanted], wanted, 1 - wanted))
    prevalence = rule.proba([(1 - each, each) for each in holds])[1]
    return holds[:, np.abs(prevalence - PREVALENCE).argmin()]


def _worker_settings(setting: Any, estimator: Any, accuracy: float | None) -> WorkerModel:
    if isinstance(estimator, CrowdLogisticRegression) and estimator.worker_model is not None:
        if setting is not None and repr(setting) != repr(estimator.worker_model):
            raise ValueError("The hybrid and its estimator each have a worker_model; keep one.")
        setting = estimator.worker_model
    settings = check_worker_model(setting)
    return settings if accuracy is None else clone(settings).set_params(accuracy=accuracy)


def _machine(estimator: Any, seed: int, alone: bool) -> Machine | None:
    rng = np.random.RandomState(seed)
    if type(estimator) is not CrowdLogisticRegression:
        return make_machine(estimator, 2, rng, alone)
    given, usual = estimator.get_params(), CrowdLogisticRegression().get_params()
    if online := [k for k in ("learning_rate", "initial_t", "power_t") if given[k] != usual[k]]:
        message = f"A hybrid's machine learns in batch, so {preview(online)} will have no effect."
        warnings.warn(message, stacklevel=2)
    if estimator.class_weight is not None:  # weights need labels, where the likelihood has none
        return make_machine(estimator, 2, rng)
    options = {name: given[name] for name in ("C", "fit_intercept", "max_iter", "tol")}
    return LogisticMachine(2, **options)
