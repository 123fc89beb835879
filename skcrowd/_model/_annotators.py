"""`Annotators`: who votes on one question, and the priors of the parameters that describe them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skcrowd._model._confusion import MAX_CLASSES_IN_FULL, confusion_of
from skcrowd._model._design import Columns, Design, WorkerEncoder
from skcrowd._model._emission import Emission
from skcrowd._model._optimize import (
    Derivatives,
    LogGamma,
    Normal,
    Parameters,
    Prior,
    contrasts,
    fit_map,
)
from skcrowd._model._priors import (
    DIFFICULTY_LEVELS,
    ENOUGH_CHECKS,
    HIERARCHICAL,
    LONE_PRECISION,
    NEVER,
    PRIOR_EFFECTS,
    SMALL_TEAM,
    Priors,
)
from skcrowd._model._scores import N_LEVELS, usual_scores
from skcrowd._terms import MODELS
from skcrowd._utils import Array, normalize
from skcrowd.votes import MISSING, Votes

# Several effects explain the same vote, so each has only this share of the information in it.
OWN_SHARE = 0.5
# The fit to the majority is only a start, so it stops early: at this gain per vote and class.
MAJORITY_STEPS, MAJORITY_TOLERANCE = 15, 5e-4


@dataclass(frozen=True)
class Annotators:
    """The structure of the worker model, without the values of its parameters."""

    priors: Priors
    is_hierarchical: bool  # whether the votes revise the standard deviations of effects
    label_shares: Array
    accuracy: float  # of everybody not in `stated`; NaN to learn it
    stated: Mapping[Any, float]  # accuracies, by worker id
    encoder: WorkerEncoder
    usual_scores: Array | None = None  # by label and in all, once there have been scores
    crowds: frozenset[int] = frozenset([0])  # the voters who stand for many people
    lone_precision: float = 0.0  # added to the priors of the crowd
    learned_stds: dict[str, float] = field(default_factory=dict)
    expected_skill: Mapping[Any, float] = field(default_factory=dict)  # from other questions

    @cached_property
    def levels(self) -> Array:
        """The odds of leaning that are added at each level of difficulty."""
        is_plain = self.priors["difficulty"] == NEVER or not np.isnan(self.accuracy)
        if is_plain or len(self.label_shares) > MAX_CLASSES_IN_FULL:
            return DIFFICULTY_LEVELS[:1]
        return DIFFICULTY_LEVELS

    @cached_property
    def stated_accuracy(self) -> Array:
        """The accuracy of each voter, or NaN if it is learned."""
        return self._by_voter(self.stated, self.accuracy)

    @cached_property
    def normals(self) -> dict[str, Normal]:
        """The prior of each array of parameters."""
        n_voters, n_classes = len(self.encoder), len(self.label_shares)
        priors = self.priors
        if len(self.levels) == 1:
            priors = priors | {"difficulty": NEVER, "lean": NEVER}
        mean = {name: mean for name, (mean, _) in priors.items()}
        std = {name: std for name, (_, std) in priors.items()} | self.learned_stds
        for name in ("log_skill", "baseline", "lean", "difficulty"):
            std[name] = self.held(std[name])
        log_skill = np.log(np.exp(mean["log_skill"]) + np.log(max(n_classes - 1, 1)))
        baseline = np.tile(mean["baseline"] * np.log(self.label_shares), (n_classes, 1))
        normals = {
            "log_skill": Normal(log_skill, std["log_skill"]),
            "baseline": contrasts(baseline, std["baseline"]),
        }
        shapes = {
            "precision": (),
            "group": (len(self.encoder.group_names), n_classes),
        }
        normals |= {name: Normal(np.full(shapes[name], mean[name]), std[name]) for name in shapes}
        for name in ("lean", "difficulty"):
            normals[name] = LogGamma(np.full(n_classes, mean[name]), std[name])

        # Voter 0 is the crowd itself, and has no effects of its own.
        is_free = (np.arange(n_voters) > 0) & np.isnan(self.stated_accuracy)
        skill = mean["worker_skill"] + self._by_voter(self.expected_skill, 0.0)
        skill_std = std["worker_skill"] * is_free
        normals["worker_skill"] = Normal(skill * (skill_std > 0), skill_std)
        shapes = {"bias": (n_classes,)}
        if n_classes <= MAX_CLASSES_IN_FULL:
            shapes |= {"interaction": (n_classes, n_classes), "worker_precision": ()}
        for name, shape in shapes.items():
            has_effect = np.multiply.outer(is_free, np.ones(shape))
            normals[name] = Normal(mean[name] * has_effect, std[name] * has_effect)
        if not np.isnan(self.accuracy):
            normals = {name: Normal(normal.mean, 0) for name, normal in normals.items()}

        if self.usual_scores is not None:
            normals["usual_score"] = Normal(self.usual_scores, 0)
            shapes = {"truth_score": (), "score_slope": (n_voters,), "score_pull": (n_voters, 2)}
            shapes["score_baseline"] = (n_voters, 2, N_LEVELS)
            normals |= {k: Normal(np.full(shapes[k], mean[k]), std[k]) for k in shapes}
        return normals

    def held(self, std: Any) -> Any:
        """Return a prior's standard deviation, narrowed as far as the lone votes call for."""
        return std / np.sqrt(1 + self.lone_precision * std**2)

    def emission(self, parameters: Parameters) -> Emission:
        """Return the probabilities that some parameters imply."""
        return Emission(parameters, self.levels, self.stated_accuracy, self.encoder.group)

    def design(self, votes: Votes) -> Design:
        """Lay out one question's votes. Workers who are not enrolled are taken as anonymous."""
        return Design.of(
            votes, self.encoder, ~np.isnan(self.stated_accuracy), self.usual_scores is not None
        )

    def enrolled(self, votes: Votes) -> Self:
        """Return the annotators with everybody among them who gave one of these votes."""
        if votes.scores is not None and len(self.label_shares) != 2:
            raise ValueError(
                f"A score is a probability of yes, and needs two classes; got {votes.classes}. "
                "Build these votes without score=."
            )
        n_votes = np.bincount(votes.worker_codes + np.intp(1), minlength=len(votes.workers) + 1)
        is_active, groups = n_votes[1:] > 0, votes.worker_groups.copy()
        encoder = self.encoder
        if votes.scores is not None:
            scorers = np.unique(votes.worker_codes[~np.isnan(votes.scores)])
            groups[[k for k in scorers if k >= 0 and groups[k] is None]] = MODELS
            names = tuple(dict.fromkeys([*encoder.group_names, MODELS]))
            encoder = replace(encoder, group_names=names)
        encoder = encoder.extended(votes.workers[is_active], groups[is_active])
        usual = self.usual_scores if votes.scores is None else usual_scores(votes)
        crowds = self.crowds.union(encoder.numbers(votes.workers[votes.worker_is_crowd]).tolist())
        return replace(self, encoder=encoder, usual_scores=usual, crowds=crowds)

    def dominance(self, columns: Columns, n_votes: Array) -> float:
        """Return by how much one voter or one group outvotes all the others, from 0 to 1."""
        is_grouped = columns.group != MISSING
        source = np.where(is_grouped, len(self.encoder) + columns.group, columns.voter)
        is_one = is_grouped | ~np.isin(columns.voter, list(self.crowds))
        most = np.bincount(source, n_votes * is_one, minlength=1).max()
        return max(2 * most / max(n_votes.sum(), 1) - 1, 0)

    def with_lone_votes(self, n_labels: Array, weight: Array) -> Self:
        """Hold the crowd near its prior, unless enough votes can be checked against another.

        Lone votes say next to nothing of the crowd's skill. Yet the MAP estimate of it would fall
        with each named worker, since their own effects then explain more.
        """
        n_checks, n_workers = weight @ (n_labels - 1).clip(0), len(self.encoder.ids)
        precision = LONE_PRECISION * max(n_workers - SMALL_TEAM, 0)
        return replace(self, lone_precision=precision / (1 + n_checks / ENOUGH_CHECKS) ** 2)

    def fit_majority(self, design: Design, weight: Array, start: Parameters) -> Parameters:
        """Fit the confusion matrices as if each item's shares of votes were its truth.

        A lone vote agrees with its own majority, which says nothing about the worker.
        """
        is_checked = (design.n_votes > 1) | (design.gold >= 0)
        counts = design.matrix.T @ (design.shares() * (weight * is_checked)[:, None])
        counts[design.columns.is_stated] = 0
        columns = design.columns.voter, design.columns.label

        def likelihood(effects: Parameters) -> Derivatives:
            confusion = confusion_of(effects)
            value = np.vdot(counts, np.log(confusion.columns(*columns)))
            return replace(confusion.derivatives(effects, *columns, counts), value=value)

        effects = Prior({name: self.normals[name] for name in likelihood(start).gradient})
        tol = MAJORITY_TOLERANCE * counts.sum() * design.n_classes
        return start | fit_map(likelihood, effects, start, MAJORITY_STEPS, tol).parameters

    def with_learned_stds(self, parameters: Parameters, information: Parameters) -> Self:
        """Revise the spread of effects by MacKay's rule: squares over well-determined effects."""
        learned = {}
        for name in HIERARCHICAL if self.is_hierarchical else ():
            normal, stated = self.normals.get(name), self.priors[name][1]
            if normal is not None and normal.mean.size > 4 and stated:
                weight = OWN_SHARE * information[name] * normal.std**2
                squares = np.sum((parameters[name] - normal.mean) ** 2)
                n_determined = np.sum(weight / (1 + weight))
                variance = (squares + PRIOR_EFFECTS * stated**2) / (n_determined + PRIOR_EFFECTS)
                learned[name] = float(np.sqrt(variance))
        return replace(self, learned_stds=learned)

    def _by_voter(self, values: Mapping[Any, float], default: float) -> Array:
        result = np.full(len(self.encoder), default)
        if values:
            ids = np.fromiter(values, dtype=object, count=len(values))
            result[self.encoder.numbers(ids)] = list(values.values())
            result[0] = default
        return result


def label_shares(votes: Votes) -> Array:
    """Return how often each label is given, as a first guess at the classes' frequencies."""
    gold = votes.gold_codes[votes.gold_codes >= 0]
    counts = np.bincount(np.append(votes.label_codes, gold), minlength=len(votes.classes))
    return normalize(counts + 10 / len(counts))
