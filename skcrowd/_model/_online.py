"""Learn the workers from a stream, by a damped Newton step on each chunk's log-posterior."""

import numpy as np

from skcrowd._model._annotators import OWN_SHARE
from skcrowd._model._calibration import Calibrated, ScoreDistribution
from skcrowd._model._confusion import sum_by
from skcrowd._model._design import Design
from skcrowd._model._evidence import Evidence
from skcrowd._model._latent import LatentClassModel
from skcrowd._model._optimize import Prior, grown, total
from skcrowd._utils import Array, normalize
from skcrowd.votes import Votes


def go_online(model: LatentClassModel, votes: Votes) -> Design:
    """Lay out new votes, and forget the held-out scores, from which the classifier will move."""
    typical = model.typical
    model.enrol(votes)
    model.machine = model.objective = None
    model.pool = ScoreDistribution.of(0 * typical.looks.T)
    intercept = np.log(typical.apparent[:, 0])
    looks = typical.looks[:, 0] - model.parameters["base_pull"] * intercept
    model.set_parameters(model.parameters | {"intercept": intercept, "looks_intercept": looks})
    return model.annotators.design(votes)


def online_step(model: LatentClassModel, evidence: Evidence, counts: Array, memory: float) -> None:
    """Update the workers from weighted posteriors, keeping a share `memory` of the past."""
    shared = {"shared": model.prior().normals["shared"]}
    columns, prior = evidence.design.columns, Prior(model.annotators.normals | shared)
    of_columns, of_prior, of_leaning = evidence.statistics(counts)
    of_labels = model.emission.label_derivatives(columns, of_columns)
    of_truth = Calibrated(model.calibration, model.pool.scores).derivatives(of_prior)
    derivatives = total([of_leaning, of_labels, of_truth])

    blank = {name: 0 * normal.mean for name, normal in prior.normals.items()}
    earlier = memory * prior.flatten(grown(model.information, blank))
    new, vector = prior.flatten(derivatives.information), prior.flatten(model.parameters)
    # The prior was balanced by the earlier chunks, so this one faces only its share of it.
    shrinkage = -prior.log_density(vector)[1] * new / (earlier + new + 1e-12)
    step = (prior.flatten(derivatives.gradient) - shrinkage) / (earlier + new + prior.precision)
    moved = prior.unflatten(vector + (OWN_SHARE * step).clip(-1, 1))

    model.information = prior.unflatten(earlier + new)
    by_column = evidence.design.matrix.T @ counts
    model.n_seen = model.n_seen + sum_by(columns.voter, by_column, len(model.n_seen))
    moved["intercept"] = np.log(normalize(model.n_seen.sum(axis=0) + 1))
    model.set_parameters(model.parameters | moved)
    model.rescale_shared_error(evidence.design)
