"""Learn the workers from a stream, by a damped Newton step on each chunk's log-posterior."""

from dataclasses import replace

import numpy as np

from skcrowd._inference._model import LatentClassModel
from skcrowd._parameters import Prior, grown
from skcrowd._utils import Array, normalize
from skcrowd.votes import Votes
from skcrowd.workers import OWN_SHARE, Ballots, Evidence, Tally


def enrol(model: LatentClassModel, votes: Votes) -> None:
    """Start the workers who are new in these votes at their prior."""
    panel = model.panel.enrolled(votes)
    started = Prior(panel.priors).start(panel.parameters)
    model.panel = replace(panel, parameters=panel.parameters | started)
    model.rates = model.panel.rates(model.panel.parameters)


def online_step(
    model: LatentClassModel,
    ballots: Ballots,
    evidence: Evidence,
    proba: Array,
    weight: Array,
    memory: float,
) -> None:
    """Update the workers from a chunk's posteriors, keeping a share `memory` of what was known."""
    panel = model.panel
    tally = Tally(panel, panel.parameters, ballots)
    tally.add(ballots, evidence, proba * weight[:, None])
    slope, prior = tally.slope(), Prior(panel.priors)
    blank = {name: np.zeros_like(values) for name, values in slope.information.items()}
    earlier = memory * prior.flatten(grown(model.information, blank))
    new, vector = prior.flatten(slope.information), prior.flatten(panel.parameters)
    # The prior was balanced by the earlier chunks, so this one faces only its share of it.
    pull = prior.precision * (vector - prior.mean) * new / (earlier + new + 1e-12)
    step = (prior.flatten(slope.gradient) - pull) / (earlier + new + prior.precision)

    model.information = prior.unflatten(earlier + new)
    moved = prior.unflatten(vector + (OWN_SHARE * step).clip(-1, 1))
    panel = replace(panel, parameters=panel.parameters | moved)
    panel = panel.observed(ballots, proba, weight, memory)
    model.panel = panel.with_base_rates(normalize(panel.seen.sum(axis=0) + 1))
    model.rates = model.panel.rates(model.panel.parameters)
