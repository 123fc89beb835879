"""`Panel`: the voters on one question, and all that has been estimated about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skcrowd._parameters import Normal, Parameters, Prior, Slope, climb, total
from skcrowd._utils import Array, last_sum, normalize, product_like, softmax
from skcrowd.votes import Votes
from skcrowd.workers import _groups, _states
from skcrowd.workers._ballots import Ballots, Roster
from skcrowd.workers._confusion import confusion_of, crowd_logits, effect_priors, sum_by
from skcrowd.workers._likelihood import Evidence, Rates
from skcrowd.workers._scores import ScoreLikelihood, score_matrix, score_priors

# A learned deviation starts from its stated one, which counts as much as this many effects.
PRIOR_EFFECTS = 5.0
# Several effects explain the same vote, so each has only this share of the information in it.
OWN_SHARE = 0.5
# The fit to the majority is only a start, so it stops early: at this gain per vote and class.
MAJORITY_STEPS, MAJORITY_TOLERANCE = 15, 5e-4


@dataclass(frozen=True)
class Panel:
    """The structure of the worker model, its priors, and the current parameters."""

    deviations: dict[str, float]  # of each kind of effect
    adaptive: bool  # whether the votes revise the deviations
    guess_rates: Array
    dependence: _states.Dependence
    shared_error: float | None  # None to learn it
    accuracy: float  # of everybody not in `stated`; NaN to learn it
    stated: Mapping[Any, float]  # accuracies, by worker id
    roster: Roster
    label_shares: Array
    base_rates: Array
    swaps: Array
    parameters: Parameters = field(default_factory=dict)
    learned_deviations: dict[str, float] = field(default_factory=dict)
    reputation: Mapping[Any, float] = field(default_factory=dict)  # skill shown elsewhere, by id
    agreement: Array = field(default_factory=lambda: np.zeros((2, 0)))  # within each group
    seen: Array = field(default_factory=lambda: np.zeros((1, 1)))  # votes, by voter and true class
    has_scores: bool = False

    @cached_property
    def priors(self) -> dict[str, Normal]:
        """The prior of every parameter."""
        n_voters, n_classes = len(self.roster), len(self.base_rates)
        deviations = self.deviations | self.learned_deviations
        priors = effect_priors(deviations, n_voters, self.label_shares)
        skill = self._by_voter(self.reputation, 0.0) * priors["worker_skill"].free
        priors["worker_skill"] = Normal(skill, priors["worker_skill"].deviation)
        priors |= _states.state_priors(
            self.dependence, self.shared_error, n_classes, len(self.guess_rates)
        )
        if not np.isnan(self.accuracy):
            priors = {name: Normal(prior.mean, 0) for name, prior in priors.items()}
        return priors | (score_priors(n_voters) if self.has_scores else {})

    @cached_property
    def stated_accuracy(self) -> Array:
        """The accuracy of each voter, or NaN if it is learned."""
        return self._by_voter(self.stated, self.accuracy)

    @cached_property
    def perception(self) -> Array | None:
        """``P(perceived class | state)``, or None if the state is the perceived class."""
        if len(self.guess_rates) == 1:
            return None
        return _states.perception(self.guess_rates, len(self.base_rates))

    def states(self, parameters: Parameters) -> _states.States:
        """Return the prior over an item's state."""
        return _states.States(parameters, self.swaps, len(self.guess_rates))

    def rates(self, parameters: Parameters) -> Rates:
        """Return the rates that some parameters imply."""
        return Rates(
            self.states(parameters).prior,
            self.perception,
            confusion_of(parameters),
            self.stated_accuracy,
            ScoreLikelihood(parameters) if self.has_scores else None,
        )

    def enrolled(self, votes: Votes) -> Self:
        """Return the panel with everybody on it who gave one of these votes."""
        if votes.scores is not None and len(self.base_rates) != 2:
            raise ValueError(
                f"A score is a probability of yes, and needs two classes; got {votes.classes}."
            )
        active = np.bincount(votes.worker_codes + np.intp(1), minlength=len(votes.workers) + 1)[1:]
        groups = votes.worker_groups.copy()
        if votes.scores is not None:  # voters who give scores are models, and models err together
            scorers = np.unique(votes.worker_codes[~np.isnan(votes.scores)])
            groups[[k for k in scorers if k >= 0 and groups[k] is None]] = "models"
        return replace(
            self.joined_by(votes.workers[active > 0], groups[active > 0]),
            has_scores=self.has_scores or votes.scores is not None,
        )

    def joined_by(self, ids: Array, groups: Array) -> Self:
        """Return the panel with these workers on it."""
        roster = self.roster.enrolled(ids, groups)
        added = len(roster.group_names) - self.agreement.shape[1]
        return replace(
            self,
            roster=roster,
            agreement=np.pad(self.agreement, ((0, 0), (0, added))),
            seen=np.pad(self.seen, ((0, len(roster) - len(self.seen)), (0, 0))),
        )

    def ballots(self, votes: Votes) -> Ballots:
        """Lay out one question's votes. Workers who are not enrolled are taken as anonymous."""
        voter, weight = self.roster.voters(votes), np.ones(votes.n_votes)
        if self.roster.group_names:
            correlation = _groups.group_correlation(self.agreement)
            weight = _groups.vote_weights(votes.rows, self.roster.group[voter], correlation)
        ballots = Ballots.of(votes, voter, len(self.roster), weight)
        if votes.scores is None or not self.has_scores:
            return ballots
        return replace(ballots, scores=score_matrix(votes, voter, len(self.roster), weight))

    def with_majority(self, ballots: Ballots, weight: Array) -> Self:
        """Fit the confusion matrices as if each item's shares of votes were its truth.

        A lone vote agrees with its own majority, which says nothing about the worker.
        """
        is_checked = (ballots.n_votes > 1) | (ballots.gold >= 0)
        counts = ballots.matrix.T @ (ballots.shares() * (weight * is_checked)[:, None])
        columns = ballots.voter, ballots.label

        def likelihood(effects: Parameters) -> Slope:
            confusion = confusion_of(effects)
            value = np.vdot(counts, np.log(confusion.columns(*columns)))
            return replace(confusion.slope(effects, *columns, counts), value=value)

        parameters = Prior(self.priors).start(self.parameters)
        effects = Prior({name: self.priors[name] for name in likelihood(parameters).gradient})
        tol = MAJORITY_TOLERANCE * counts.sum() * ballots.n_classes
        mode = climb(likelihood, effects, parameters, MAJORITY_STEPS, tol)
        return replace(self, parameters=parameters | mode.parameters)

    def observed(self, ballots: Ballots, proba: Array, weight: Array, memory: float = 0.0) -> Self:
        """Estimate what a climb holds fixed: class frequencies, swaps and groups' agreement.

        A share `memory` of the earlier totals is kept.
        """
        counted = ballots.matrix.copy()
        counted.data[:] = 1
        seen = sum_by(ballots.voter, counted.T @ (proba * weight[:, None]), len(self.roster))
        agreement = memory * self.agreement
        if self.roster.group_names:
            alike = last_sum(self.rates(self.parameters).matrices(ballots.voter) ** 2)[..., 0]
            row, column = ballots.rows, ballots.matrix.indices
            agreement += _groups.agreement(
                row,
                self.roster.group[ballots.voter[column]],
                ballots.label[column],
                last_sum(alike[column] * proba[row])[:, 0],
                (ballots.n_votes + (ballots.gold >= 0))[row],
                len(self.roster.group_names),
            )
        return replace(self, agreement=agreement, seen=seen + self.seen * bool(memory))

    def with_base_rates(self, base_rates: Array) -> Self:
        """Return the panel for these frequencies of the classes."""
        swaps = _states.swap_rates(softmax(crowd_logits(self.parameters))[0], base_rates)
        return replace(self, base_rates=base_rates, swaps=swaps)

    def with_learned_deviations(self, information: Parameters) -> Self:
        """Revise each deviation by MacKay's rule: squared effects over well-determined ones."""
        learned = {}
        for name, stated in self.deviations.items() if self.adaptive else ():
            if name in self.priors and (prior := self.priors[name]).mean.size > 4:
                weight = (OWN_SHARE * information[name] * prior.deviation**2)[prior.free]
                squares = np.sum((self.parameters[name] - prior.mean) ** 2)
                n_determined = np.sum(weight / (1 + weight))
                variance = (squares + PRIOR_EFFECTS * stated**2) / (n_determined + PRIOR_EFFECTS)
                learned[name] = float(np.sqrt(variance))
        return replace(self, learned_deviations=learned)

    def _by_voter(self, values: Mapping[Any, float], default: float) -> Array:
        result = np.full(len(self.roster), default)
        if values:
            ids = np.fromiter(values, dtype=object, count=len(values))
            result[self.roster.numbers(ids)] = list(values.values())
            result[0] = default
        return result


class Tally:
    """The gradient of the votes' log-likelihood, gathered over some rows at a time.

    By Fisher's identity it is that of the expected log-likelihood, given the items' posteriors.
    """

    def __init__(self, panel: Panel, parameters: Parameters, ballots: Ballots) -> None:
        self.parameters, self.ballots = parameters, ballots
        self.states = panel.states(parameters)
        self.table = panel.rates(parameters).table(ballots)
        self.counts: Any = 0.0  # by column and state
        self.by_state_prior: Any = 0.0
        self.of_scores: list[Slope] = []

    def add(self, ballots: Ballots, evidence: Evidence, proba: Array) -> None:
        """Count some rows, given each one's posterior times its weight."""
        ratio = proba / evidence.through_states
        self.by_state_prior += ratio.T @ evidence.states
        states = product_like(ratio, evidence.rates.state_prior)
        states *= evidence.states
        self.counts += ballots.matrix.T @ states
        if ballots.scores is not None and evidence.rates.scores is not None:
            self.of_scores.append(evidence.rates.scores.slope(ballots.scores, proba))

    def slope(self) -> Slope:
        """Return the gradient and the information of all rows so far."""
        rates, voter, label = self.table.rates, self.ballots.voter, self.ballots.label
        counts = self.counts
        counts[self.table.stated] = 0
        if rates.perception is not None:  # from states to perceived classes
            counts = (counts / np.exp(self.table.log_by_state)) @ rates.perception
            counts *= rates.confusion.columns(voter, label)
        of_labels = rates.confusion.slope(self.parameters, voter, label, counts)
        return total([of_labels, self.states.slope(self.by_state_prior), *self.of_scores])


def label_shares(votes: Votes) -> Array:
    """Return how often each label is given, as a first guess at the classes' frequencies."""
    gold = votes.gold_codes[votes.gold_codes >= 0]
    counts = np.bincount(np.append(votes.label_codes, gold), minlength=len(votes.classes))
    return normalize(counts + 10 / len(counts))
