"""Learn the workers from a stream, by a damped Newton step on each chunk's log-posterior.

The scores are the logits that the classifier gave each row before it learned from it.
"""

from dataclasses import replace

import numpy as np

from skcrowd._model._consensus import Sample
from skcrowd._model._latent import LatentClassModel
from skcrowd._model._optimize import DAMPING, Normal, Parameters, grown
from skcrowd._model._priors import KNOWN_PRIOR
from skcrowd._model._recalibration import Recalibration
from skcrowd._model._window import Window
from skcrowd._utils import Array

# The latest so many rows stand for the pool.
N_RECENT = 512


def go_online(model: LatentClassModel) -> None:
    """Take the scores to be a classifier's own logits from now on, and drop the held-out ones."""
    logits = model.prior_logits(model.pool.T) if model.machine else 0 * model.pool
    model.pool = logits[:, np.linspace(0, logits.shape[1] - 1, N_RECENT).astype(int)]
    model.structure = replace(model.structure, priors=model.structure.priors | KNOWN_PRIOR)
    model.machine, model.recalibration = None, Recalibration()
    model.set_parameters(
        model.parameters | {"slope": np.ones(()), "intercept": 0 * model.pool[:, 0]}
    )


def online_step(
    model: LatentClassModel, sample: Sample, checked: Window | None, memory: float
) -> float:
    """Update the workers, keeping a share `memory` of the past. Return the prior log-likelihood.

    The recalibration is fitted again to the `checked` items, if there are any.
    """
    value, gradient, information = model.objective(sample)(model.parameters)
    news, earlier = information(), model.derivatives.get("information", {})
    priors, parameters, total = model.priors(), dict(model.parameters), {}
    for name, new in news.items():
        old = memory * grown(earlier[name], 0 * new) if name in earlier else 0
        total[name], variance = old + new, priors[name].std ** 2
        # The earlier chunks' gradient cancels their share of the prior's, which leaves this one's.
        shrinkage = (parameters[name] - priors[name].mean) * new / (total[name] + 1e-12)
        step = (variance * gradient[name] - shrinkage) / (1 + variance * total[name])
        parameters[name] = parameters[name] + np.clip(DAMPING * step, -1, 1)
    parameters |= _centred(parameters, priors["worker_skill"], total["worker_skill"])
    model.derivatives = {"information": total}
    model.pool = np.hstack([model.pool, sample.scores[:, -N_RECENT:]])[:, -N_RECENT:].copy()
    model.set_parameters(parameters)
    model.learn_correlations(sample)
    if checked is not None:
        assert checked.scores is not None
        design = model.voters.design(checked.votes)
        rows = np.flatnonzero(model.structure.is_checked(checked.votes, design))
        model.recalibrate(Sample(design, np.ones(len(design)), checked.scores.T)[rows], sample)
    model.tally += model.count(sample)
    return value


def _centred(parameters: Parameters, prior: Normal, information: Array) -> Parameters:
    """Move the mean of the workers' own skills into the crowd's skill.

    Only anonymous votes can tell the two apart, so steps on each one alone would not get there.
    """
    signal = information * prior.std.max() ** 2
    is_known = signal / (1 + signal) * (prior.std > 0)
    crowd, own = np.exp(parameters["log_skill"]), parameters["worker_skill"]
    common = max(np.sum(own - prior.mean) / (1 + signal[0] + is_known.sum()), -crowd / 2)
    return {"log_skill": np.log(crowd + common), "worker_skill": own - common * is_known}
