"""Who votes on a question, and their votes as a sparse design matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import logit

from skcrowd._model._groups import design_weights
from skcrowd._model._optimize import grown
from skcrowd._utils import MODELS, Array, Matrix
from skcrowd.votes import MISSING, Votes, answer_codes, lookup

# A voter's own probability is kept this far from 0 and 1.
LEAST_SCORE = 0.005
# The least weight of a vote whose score is hesitant.
LEAST_SURENESS = 0.1


@dataclass(frozen=True)
class WorkerEncoder:
    """Numbers workers from 1, in order of arrival. Anonymous and unseen voters are 0."""

    n_buckets: int | None = None
    ids: Array = field(default_factory=lambda: np.array([], dtype=object))
    group: Array = field(default_factory=lambda: np.array([MISSING]))  # of each voter
    group_names: tuple[Any, ...] = ()

    def __len__(self) -> int:
        return len(self.ids) + 1

    def numbers(self, ids: Array) -> Array:
        """Return the voter number of each worker id."""
        return lookup(self._keys(ids), self.ids) + 1

    def voters(self, votes: Votes) -> Array:
        """Return the voter number of each vote."""
        if not len(votes.workers):
            return np.zeros(votes.n_votes, dtype=np.int32)
        return np.append(self.numbers(votes.workers), 0).astype(np.int32)[votes.worker_codes]

    def extended(self, ids: Array, groups: Array) -> Self:
        """Return an encoder that knows these workers too."""
        if not len(ids):
            return self
        keys = self._keys(ids)
        new = pd.unique(keys[lookup(keys, self.ids) == MISSING])
        known = self.ids
        if len(new):
            alike = known if known.dtype == new.dtype else known.astype(object)
            known = np.concatenate([alike, new]) if len(known) else new
        group = np.pad(self.group, (0, len(new)), constant_values=MISSING)
        grouped = pd.notna(groups)
        names = tuple(dict.fromkeys([*self.group_names, *groups[grouped]]))
        group[lookup(keys[grouped], known) + 1] = [names.index(name) for name in groups[grouped]]
        return replace(self, ids=known, group=group, group_names=names)

    def grouped(self, voters: Array) -> Self:
        """Return an encoder in which these voters form a group, which is named by their ids."""
        group = self.group.copy()
        group[voters] = len(self.group_names)
        name = tuple(self.ids[voters - 1].tolist())
        return replace(self, group=group, group_names=(*self.group_names, name))

    def _keys(self, ids: Array) -> Array:
        if self.n_buckets is None:
            return ids
        hashes = pd.util.hash_array(ids.astype(str).astype(object), categorize=False)
        return (hashes % np.uint64(self.n_buckets)).astype(np.int64)


@dataclass(frozen=True)
class Design:
    """What is known of some items. Arrays have the classes first, and the items last."""

    # A row per item, and an entry per vote in column ``label * n_voters + voter``. Its value is the
    # vote's weight: 1, less in a group or with a hesitant score, and 0 for a stated accuracy.
    matrix: Matrix
    n_classes: int
    trusted: Array  # the gold label, or that of a worker of accuracy 1, or MISSING
    direct: Array | None  # the log-likelihood of any evidence that is independent of the workers
    scores: Array | None  # by how much the voters' own log-odds of class 1 exceed their usual ones

    def __len__(self) -> int:
        return len(self.trusted)

    def __getitem__(self, rows: slice | Array) -> Self:
        direct = None if self.direct is None else self.direct[:, rows]
        scores = None if self.scores is None else self.scores[rows]
        return type(self)(self.matrix[rows], self.n_classes, self.trusted[rows], direct, scores)

    @property
    def n_voters(self) -> int:
        """The number of voters that the columns allow for."""
        return self.matrix.shape[1] // self.n_classes

    @cached_property
    def n_votes(self) -> Array:
        """The number of votes on each item."""
        return np.diff(self.matrix.indptr)

    @property
    def is_fallible(self) -> bool:
        """Whether there is any evidence other than trusted labels."""
        return self.direct is not None or bool(self.matrix.data.any())

    @property
    def is_labelled(self) -> Array:
        """Whether each item has a vote or a trusted label."""
        return (self.n_votes > 0) | (self.trusted != MISSING)

    @cached_property
    def row(self) -> Array:
        """The item of each vote."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.n_votes)

    @cached_property
    def label(self) -> Array:
        """The label of each vote."""
        return self.matrix.indices // self.n_voters

    @cached_property
    def voter(self) -> Array:
        """The voter of each vote."""
        return self.matrix.indices % self.n_voters

    def counts(self, is_counted: Array) -> Array:
        """Count the votes of some voters, whatever their weights, by label and item."""
        return _totals(self.label, self.row, is_counted[self.voter], (self.n_classes, len(self)))

    def by_label(self, values: Array | None = None) -> Array:
        """Add up each item's votes for each label, each times ``values[label, voter]`` if given."""
        data = self.matrix.data * (1 if values is None else values.ravel()[self.matrix.indices])
        return _totals(self.label, self.row, data, (self.n_classes, len(self)))

    def by_column(self, values: Array) -> Array:
        """Add up each voter's votes for each label, each times ``values[label, item]``."""
        data = self.matrix.data * values[self.label, self.row]
        totals = np.bincount(self.matrix.indices, data, self.matrix.shape[1])
        return totals.reshape(self.n_classes, -1)

    def with_weights(self, weight: Array) -> Self:
        """Return the same votes with other weights."""
        matrix = self.matrix
        weighted = weight.astype(np.float32), matrix.indices, matrix.indptr
        return replace(self, matrix=sp.csr_array(weighted, matrix.shape))

    def anonymous(self) -> Self:
        """Return the votes alone, as if nobody had signed them."""
        matrix = self.matrix.copy()
        matrix.indices -= self.voter
        return type(self)(matrix, self.n_classes, np.full(len(self), MISSING), None, None)


@dataclass(frozen=True)
class Voters:
    """What is known of the voters on one question, apart from the model's parameters."""

    encoder: WorkerEncoder
    accuracy: float = np.nan  # of everybody not in `stated`; NaN to learn it
    stated: Mapping[Any, float] = field(default_factory=dict)  # accuracies, by worker id
    correlation: Mapping[int, float] = field(default_factory=dict)  # of errors, by group
    # The total and the number of the log-odds that each voter has given with each label.
    score_totals: Array = field(default_factory=lambda: np.zeros((2, 2, 1)))

    def __len__(self) -> int:
        return len(self.encoder)

    @cached_property
    def stated_accuracy(self) -> Array:
        """The accuracy of each voter, or NaN if it is learned."""
        return self.by_voter(self.stated, self.accuracy)

    @cached_property
    def group_correlation(self) -> Array:
        """The correlation in each group. Until it is known, a group counts as one voter."""
        return np.array(
            [self.correlation.get(g, 1.0) for g in range(len(self.encoder.group_names))]
        )

    def by_voter(self, values: Mapping[Any, float], default: float) -> Array:
        """Lay out values that are given by worker id."""
        result = np.full(len(self), default)
        if values:
            ids = np.fromiter(values, dtype=object, count=len(values))
            result[self.encoder.numbers(ids)] = list(values.values())
            result[0] = default
        return result

    def enrolled(self, votes: Votes) -> Self:
        """Return the voters with everybody among them who gave one of these votes."""
        if votes.scores is not None and len(votes.classes) != 2:
            raise ValueError(
                f"A score is a probability of yes, and needs two classes; got {votes.classes}. "
                "Build these votes without score=."
            )
        is_active = np.zeros(len(votes.workers) + 1, dtype=bool)
        is_active[votes.worker_codes] = True
        groups = groups_of(votes)[is_active[:-1]]
        encoder = self.encoder.extended(votes.workers[is_active[:-1]], groups)
        totals = grown(self.score_totals, np.zeros((2, 2, len(encoder)))).copy()
        if votes.scores is not None:
            is_scored, log_odds = _own_log_odds(votes)
            cell = votes.label_codes[is_scored], encoder.voters(votes)[is_scored]
            np.add.at(totals[0], cell, log_odds)
            np.add.at(totals[1], cell, 1)
        return replace(self, encoder=encoder, score_totals=totals)

    def design(self, votes: Votes, other: Array | None = None) -> Design:
        """Lay out one question's votes, and the log-likelihood of any `other` evidence.

        Workers who are not enrolled are taken as anonymous.
        """
        voter, n_classes = self.encoder.voters(votes), len(votes.classes)
        weight, trusted, direct = np.ones(len(voter), np.float32), votes.gold_codes[:, 0], None
        if not np.isnan(self.stated_accuracy).all():
            accuracy = self.stated_accuracy[voter]
            weight[~np.isnan(accuracy)] = 0
            plurality, direct = _stated_evidence(votes, accuracy)
            trusted = np.where(trusted == MISSING, plurality, trusted)
        if other is not None:
            direct = other if direct is None else other + direct
        if self.encoder.group_names:
            group = np.where(weight > 0, self.encoder.group[voter], MISSING)
            weight *= design_weights(votes.rows, group, self.group_correlation)
        scores = None
        if votes.scores is not None and n_classes == 2:
            is_scored, log_odds, usual = self._scores(votes, voter)
            row = votes.rows[is_scored]
            n_scores = np.bincount(row, minlength=len(votes)).clip(1)
            scores = np.bincount(row, log_odds - usual, len(votes)) / n_scores
            # The scored votes on an item count for less if, together, they are unusually hesitant.
            together, at_most = (np.bincount(row, each) for each in (log_odds, np.abs(usual)))
            sureness = (np.abs(together) + 1e-9) / (at_most + 1e-9)
            weight[is_scored] *= sureness.clip(LEAST_SURENESS, 1)[row]
        column = votes.label_codes.astype(np.int32) * len(self) + voter
        matrix = sp.csr_array((weight, column, votes.indptr), (len(votes), n_classes * len(self)))
        return Design(matrix, n_classes, trusted, direct, scores)

    def _scores(self, votes: Votes, voter: Array) -> tuple[Array, Array, Array]:
        """Return which votes have a score, its log-odds, and the voter's mean for that label."""
        is_scored, log_odds = _own_log_odds(votes)
        totals = grown(self.score_totals, np.zeros((2, 2, len(self))))
        total, count = totals[:, votes.label_codes[is_scored], voter[is_scored]]
        return is_scored, log_odds, np.where(count > 0, total / count.clip(1), log_odds)


def groups_of(votes: Votes) -> Array:
    """Return each worker's group. Those who give scores are `MODELS`, unless they have another."""
    groups = votes.worker_groups.copy()
    if votes.scores is not None:
        scorers = np.unique(votes.worker_codes[~np.isnan(votes.scores)])
        groups[[k for k in scorers if k != MISSING and groups[k] is None]] = MODELS
    return groups


def _own_log_odds(votes: Votes) -> tuple[Array, Array]:
    """Return which votes have a score, and those scores as log-odds of the second class."""
    assert votes.scores is not None
    is_scored = ~np.isnan(votes.scores)
    log_odds = logit(votes.scores[is_scored].clip(LEAST_SCORE, 1 - LEAST_SCORE))
    return is_scored, -log_odds if answer_codes(votes.classes)[0] == 1 else log_odds


def _totals(label: Array, row: Array, values: Array, shape: tuple[int, int]) -> Array:
    """Add up a value for each vote, by label and item."""
    cell = label.astype(np.intp) * shape[1] + row
    return np.bincount(cell, values, np.prod(shape)).reshape(shape)


def _stated_evidence(votes: Votes, accuracy: Array) -> tuple[Array, Array | None]:
    """Weigh the votes whose `accuracy` is stated, which is NaN for the others.

    Returns the label that those of accuracy 1 give most often, unless there is a tie, and the
    log-likelihood of the rest, if there are any.
    """
    shape, label, row = (len(votes.classes), len(votes)), votes.label_codes, votes.rows
    counts = _totals(label, row, accuracy == 1, shape)
    is_top = (counts == counts.max(axis=0)) & (counts > 0)
    plurality = np.where(is_top.sum(axis=0) == 1, is_top.argmax(axis=0), MISSING)
    if not (is_fallible := accuracy < 1).any():
        return plurality, None
    label, row, accuracy = label[is_fallible], row[is_fallible], accuracy[is_fallible]
    wrong = np.log((1 - accuracy) / (len(votes.classes) - 1))
    if_all_wrong = np.bincount(row, wrong, len(votes))
    return plurality, if_all_wrong + _totals(label, row, np.log(accuracy) - wrong, shape)
