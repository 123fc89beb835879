"""Crowds to rehearse with: simulated voters, or recorded votes played back.

Only the classes here ever read an answer key.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state, check_scalar

from skcrowd._decision.allocation import Requests
from skcrowd._decision.rule import Rule
from skcrowd._decision.team import Team
from skcrowd._utils import Array, Seed, per_predicate, preview
from skcrowd.votes import MISSING, READING, Votes, decode, lookup
from skcrowd.votes.targets import binary_target, training_votes

__all__ = ["SimulatedCrowd"]


class SimulatedCrowd(BaseEstimator):
    """Voters who answer from an answer key, with errors that are spread evenly over the classes.

    The crowd holds no data: the key is the ``y`` of ``ActiveHybridClassifier.fit``, so it follows
    the rows wherever scikit-learn shuffles them. For one seed, an answer depends on the item, the
    predicate, the worker and how often they were asked that, and not on the order of the requests.

    Parameters
    ----------
    accuracy : float, or a list or dict with one per predicate, default=0.9
        How often a vote is right.
    accuracy_range : (float, float), optional
        Instead, draw the accuracy uniformly: once per named worker, or per anonymous vote.
    sensitivity, specificity : float, or a list or dict with one per predicate, optional
        Replace the accuracy where the truth is yes, and where it is no. For two classes only.
    n_workers : int, optional
        Name the workers 0, 1, ... Each answers a pair at most once. By default votes are anonymous.
    spammer_share : float, default=0.0
        The share of workers, the lowest-numbered, or of anonymous votes that answer at random.
    hard_share : float, default=0.0
        The share of (item, predicate) pairs that are hard for everybody.
    hard_accuracy : float, default=0.5
        The accuracy on those. Below 0.5, voters err together.

    Examples
    --------
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> votes = SimulatedCrowd(0.8, n_workers=10).sample([0, 1] * 500, n_votes=3, random_state=0)
    >>> votes
    Votes(1000 items, 3000 votes, 10 workers, 1 predicates, 2 classes)
    >>> round(float(votes[1::2].to_long()["label"].mean()), 1)
    0.8
    """

    def __init__(
        self,
        accuracy: Any = 0.9,
        *,
        accuracy_range: tuple[float, float] | None = None,
        sensitivity: Any = None,
        specificity: Any = None,
        n_workers: int | None = None,
        spammer_share: float = 0.0,
        hard_share: float = 0.0,
        hard_accuracy: float = 0.5,
    ) -> None:
        self.accuracy = accuracy
        self.accuracy_range = accuracy_range
        self.sensitivity = sensitivity
        self.specificity = specificity
        self.n_workers = n_workers
        self.spammer_share = spammer_share
        self.hard_share = hard_share
        self.hard_accuracy = hard_accuracy

    def sample(self, y: Any, n_votes: int = 3, random_state: Seed = None) -> Votes:
        """Collect the same number of votes on every item and predicate.

        Parameters
        ----------
        y : array-like of shape (n_items,) or (n_items, n_predicates)
            The truth.
        n_votes : int, default=3
            On each pair of item and predicate, but no more than `n_workers`.
        random_state : int, RandomState or None, default=None
            Seeds the workers and their answers.

        Returns
        -------
        Votes
        """
        check_scalar(n_votes, "n_votes", Integral, min_val=1)
        key = training_votes(y, None, len(y))
        if len(key.classes) <= 2:
            key, _ = binary_target(y, None, len(y))
        item, predicate, _ = np.indices((*key.gold_codes.shape, n_votes)).reshape(3, -1)
        voters = Simulation(self, key, check_random_state(random_state))
        unused = np.zeros_like(item)
        answers = voters.answer(Requests(item, predicate, worker=unused, score=unused))
        return Votes.from_long(
            answers, items=key.items, predicates=key.predicates, classes=key.classes
        )


class Voters(ABC):
    """Voters at work on one pool."""

    def __init__(self, key: Votes, rng: np.random.RandomState) -> None:
        self.predicates, self.classes, self.rng = key.predicates, key.classes, rng
        self.n_items = len(key)
        self.groups: dict[Any, Any] = {}

    def add(self, key: Votes) -> None:
        """Take the answer key of more items, which get the next row numbers."""
        self.n_items += len(key)

    def answer(self, requests: Requests) -> pd.DataFrame:
        """Return a long table with a row per request, and no label where votes have run out."""
        columns = self.vote(requests)
        names = np.append(self.predicates.astype(object), READING)
        predicate = pd.Series(names[requests.question]).infer_objects()
        columns["worker"] = pd.Series(columns["worker"], dtype=columns["worker"].dtype)
        columns["label"] = decode(columns["label"], self.classes)
        return pd.DataFrame({"item": requests.item, "predicate": predicate, **columns})

    @abstractmethod
    def vote(self, requests: Requests) -> dict[str, Any]:
        """Return the `worker`, the code of the `label`, and any further columns."""


class Simulation(Voters):
    """A `SimulatedCrowd` answering from the gold labels of `key`."""

    def __init__(self, crowd: SimulatedCrowd, key: Votes, rng: np.random.RandomState) -> None:
        super().__init__(key, rng)
        self.truth = _truth_of(key)
        self.n_asked: Array = np.zeros(self.truth.shape, dtype=np.int64)
        for name in ("spammer_share", "hard_share", "hard_accuracy"):
            if not 0 <= (share := getattr(crowd, name)) <= 1:
                raise ValueError(f"{name} must be between 0 and 1; got {share}.")
        if crowd.accuracy_range is not None and np.shape(crowd.accuracy_range) != (2,):
            raise ValueError(f"accuracy_range must be a pair; got {crowd.accuracy_range!r}.")
        rates = np.array(
            [
                per_predicate(getattr(crowd, name), key.predicates, name)
                for name in ("specificity", "sensitivity", "accuracy")
            ],
            dtype=float,
        )
        stated = np.append(rates, () if crowd.accuracy_range is None else crowd.accuracy_range)
        if ((stated < 0) | (stated > 1)).any() or np.isnan(rates[2]).any():
            raise ValueError(f"Accuracies must lie between 0 and 1; got {crowd!r}.")
        if len(key.classes) > 2 and not np.isnan(rates[:2]).all():
            raise ValueError("sensitivity and specificity are for two classes; give an accuracy.")
        self.crowd, self.seed = crowd, rng.randint(2**31 - 1)
        self.by_truth, self.accuracy = rates[:2], rates[2]
        self.hard = rng.random_sample(self.n_asked.shape) < crowd.hard_share
        if crowd.n_workers is not None:
            n = check_scalar(crowd.n_workers, "n_workers", Integral, min_val=1)
            self.talent = rng.random_sample(n)
            self.rota = self._draw_rota(n, self.hard.shape)

    def add(self, key: Votes) -> None:
        """Take the truth of more items. The workers stay as they are."""
        self.truth, shape = np.vstack([self.truth, _truth_of(key)]), key.gold_codes.shape
        super().add(key)
        self.n_asked = np.pad(self.n_asked, [(0, len(key)), (0, 0)])
        self.hard = np.vstack([self.hard, self.rng.random_sample(shape) < self.crowd.hard_share])
        if self.crowd.n_workers is not None:
            self.rota = np.hstack([self.rota, self._draw_rota(self.crowd.n_workers, shape)])

    def _draw_rota(self, n_workers: int, shape: tuple[int, ...]) -> Array:
        """Draw each pair's first worker, and the stride from one to the next."""
        # A stride coprime to their number visits every worker once before any comes back.
        strides = np.flatnonzero(np.gcd(np.arange(n_workers), n_workers) == 1)
        return np.array([self.rng.randint(n_workers, size=shape), self.rng.choice(strides, shape)])

    def vote(self, requests: Requests) -> dict[str, Any]:
        """Draw a worker and a label for each request."""
        return self.judge(requests.item, requests.question)

    def judge(self, item: Array, predicate: Array) -> dict[str, Any]:
        """Draw a worker and a label for each pair of item and predicate."""
        n_classes = len(self.classes)
        crowd, truth = self.crowd, self.truth[item, predicate].astype(int)
        turn = self._turns(item, predicate)
        talent, spam, luck, slip = _uniforms(self.seed, item, predicate, turn, n_draws=4)
        if crowd.n_workers is None:
            worker, available = np.full(len(item), None), np.ones(len(item), dtype=bool)
        else:
            first, stride = self.rota[:, item, predicate]
            worker = (first + turn * stride) % crowd.n_workers
            available = turn < crowd.n_workers
            talent, spam = self.talent[worker], (worker + 0.5) / crowd.n_workers
        accuracy = self.accuracy[predicate]
        if crowd.accuracy_range is not None:
            accuracy = np.interp(talent, (0, 1), crowd.accuracy_range)
        by_truth = self.by_truth[truth.clip(max=1), predicate]
        accuracy = np.where(np.isnan(by_truth), accuracy, by_truth)
        accuracy[self.hard[item, predicate]] = crowd.hard_accuracy
        accuracy[spam < crowd.spammer_share] = 1 / n_classes
        wrong = (truth + 1 + (slip * (n_classes - 1)).astype(int)) % n_classes
        label = np.where(luck < accuracy, truth, wrong)
        return {"worker": worker, "label": np.where(available, label, MISSING)}

    def _turns(self, item: Array, predicate: Array) -> Array:
        """Count the earlier requests for each pair, and remember these."""
        pair = item * self.n_asked.shape[1] + predicate
        turn = self.n_asked[item, predicate] + pd.Series(pair).groupby(pair).cumcount().to_numpy()
        np.add.at(self.n_asked, (item, predicate), 1)
        return turn


def _truth_of(key: Votes) -> Array:
    if (key.gold_codes == MISSING).any():
        raise ValueError(
            "A simulated crowd needs a true label for every pair of item and predicate; "
            f"{np.sum(key.gold_codes == MISSING)} have none. Give it the truth, not votes."
        )
    return key.gold_codes


def _uniforms(seed: int, *keys: Array, n_draws: int) -> Array:
    """Return rows of uniform numbers that depend on each request's keys, and on nothing else."""
    state = np.full(len(keys[0]), seed, dtype=np.uint64)
    for key in keys:
        state = pd.util.hash_array(state) + key.astype(np.uint64)
    state = pd.util.hash_array(state)
    return np.array([pd.util.hash_array(state + np.uint64(k)) for k in range(n_draws)]) / 2.0**64


class SimulatedTeam(Voters):
    """A simulation for each worker. A reader judges every predicate, and applies the rule."""

    def __init__(
        self, crowd: Any, key: Votes, team: Team, rule: Rule | None, rng: np.random.RandomState
    ) -> None:
        super().__init__(key, rng)
        given = crowd if isinstance(crowd, Mapping) else {}
        if unknown := set(given) - set(team.accuracy):
            raise ValueError(
                f"crowd names {preview(unknown)}; expected some of the workers, "
                f"[{preview(team.accuracy, 20)}]."
            )
        self.team, self.rule, self.simulations = team, rule, list[Simulation]()
        hardness = rng.random_sample(key.gold_codes.shape)  # the same items are hard for everybody
        for name, accuracy in team.accuracy.items():
            usual = SimulatedCrowd(accuracy or 1.0) if accuracy or given or crowd is None else crowd
            own = clone(check_crowd(given.get(name, usual)))
            if not team.many[len(self.simulations)] and own.accuracy_range is not None:
                own.set_params(accuracy=rng.uniform(*own.accuracy_range), accuracy_range=None)
            self.simulations.append(Simulation(own.set_params(n_workers=None), key, rng))
            self.simulations[-1].hard = hardness < own.hard_share

    def add(self, key: Votes) -> None:
        """Take the truth of more items, of which the same are hard for everybody."""
        hardness = self.rng.random_sample(key.gold_codes.shape)
        for each in self.simulations:
            each.add(key)
            each.hard[-len(key) :] = hardness < each.crowd.hard_share
        super().add(key)

    def vote(self, requests: Requests) -> dict[str, Any]:
        """Let each worker answer their own requests."""
        n_predicates = len(self.predicates)
        label, reason = np.zeros(len(requests), dtype=int), np.full(len(requests), None)
        for worker in np.unique(requests.worker):
            mine = requests.worker == worker
            item, question = requests.item[mine], requests.question[mine]
            judge = self.simulations[worker].judge
            if self.rule is None or question[0] < n_predicates:
                label[mine] = judge(item, question)["label"]
                continue
            every = np.tile(range(n_predicates), len(item))
            judged = judge(item.repeat(n_predicates), every)["label"].reshape(-1, n_predicates)
            label[mine] = self.rule.holds(judged)
            blamed = np.where(label[mine], MISSING, self.rule.blame(judged))
            reason[mine] = decode(blamed, self.predicates)
        return {"worker": self.team.names[requests.worker], "label": label, "reason": reason}


def check_crowd(crowd: Any) -> SimulatedCrowd:
    """Insist on simulated voters."""
    if not isinstance(crowd, SimulatedCrowd):
        raise TypeError(f"crowd must be a SimulatedCrowd, got {crowd!r}. Real votes go to tell().")
    return crowd


class Replay(Voters):
    """Hands out each recorded vote of `key` once, in random order.

    One of the workers gives their own votes. An open crowd gives those of everybody else.
    """

    def __init__(self, key: Votes, team: Team, rng: np.random.RandomState) -> None:
        super().__init__(key[:0], rng)
        self.team, self.left = team, defaultdict[tuple[int, int, int], list[int]](list)
        self.recorded: dict[str, Array] = {}
        self.add(key)

    def add(self, key: Votes) -> None:
        """Take the recorded votes on more items."""
        if not key.n_votes:
            raise ValueError("This rehearsal replays recorded votes, so y must be Votes again.")
        member = np.append(lookup(key.workers, self.team.names), MISSING)[key.worker_codes]
        member = np.where(member == MISSING, self.team.cheapest_crowd, member)
        offers = np.column_stack([self.n_items + key.rows, key.predicate_codes, member]).tolist()
        n_earlier = len(self.recorded.get("label", []))
        for vote in self.rng.permutation(key.n_votes).tolist():
            self.left[tuple(offers[vote])].append(n_earlier + vote)
        columns = {
            "worker": decode(key.worker_codes, key.workers),
            "label": key.label_codes,
            "score": np.full(key.n_votes, np.nan) if key.scores is None else key.scores,
            "reason": np.full(key.n_votes, None) if key.reasons is None else key.reasons,
        }
        self.recorded = {
            name: np.append(self.recorded.get(name, cells[:0]), cells)
            for name, cells in columns.items()
        }
        self.groups |= dict(zip(key.workers.tolist(), key.worker_groups, strict=True))
        super().add(key)

    def vote(self, requests: Requests) -> dict[str, Any]:
        """Take a recorded vote for each request, if one is left."""
        asked = np.column_stack([requests.item, requests.question, requests.worker])
        queues = (self.left[tuple(request)] for request in asked.tolist())
        vote = np.array([queue.pop() if queue else MISSING for queue in queues])
        columns = {name: cells[vote] for name, cells in self.recorded.items()}
        return columns | {"label": np.where(vote == MISSING, MISSING, columns["label"])}
