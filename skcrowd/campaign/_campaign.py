"""`Campaign`: a screening that lasts for weeks and loses no vote."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from math import inf
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from skcrowd._decision.identity import Claim
from skcrowd._decision.team import Worker
from skcrowd._utils import as_frame, as_pandas, check_whole
from skcrowd.campaign import _steering
from skcrowd.campaign.answers import _delivery
from skcrowd.campaign.answers._tables import (
    as_text,
    find_pending,
    read_verdicts,
    still_pending,
    withdraw_batch,
    worksheet,
)
from skcrowd.campaign.asking._language_models import Poll
from skcrowd.campaign.decisions import _auditing
from skcrowd.campaign.records import _merging
from skcrowd.campaign.storage import _database
from skcrowd.campaign.storage._database import is_finished, note, transaction
from skcrowd.campaign.storage._settings import DECISIVE, Settings
from skcrowd.campaign.storage._state import CampaignState, Pool, as_given
from skcrowd.llm import LanguageModel
from skcrowd.votes import UNNAMED

# Whatever loads scikit-learn is imported where it is used, so that the rest starts at once.
if TYPE_CHECKING:
    from skcrowd.audit import AuditSize, RecallBound
    from skcrowd.campaign.asking._model import Classifier
    from skcrowd.campaign.reports._assessment import Assessment
    from skcrowd.campaign.reports._prisma import Flow
    from skcrowd.campaign.reports._status import Status


class Campaign:
    """A live screening or labelling in one SQLite file: the pool, and every request and vote.

    Start one with :meth:`create`; the constructor opens it again. Each call takes effect in full
    or not at all, and nothing stays open between calls, so several processes may share the file.
    Keep it on a local disk: network and synced folders do not honour its locks.

    Parameters
    ----------
    path : path-like
        A file that :meth:`create` or ``skcrowd start`` has written.
    model : ActiveHybridClassifier or ActiveCrowdClassifier, optional
        The one given to :meth:`create`, if any. The file holds no code, so it cannot remember it.

    See Also
    --------
    ActiveHybridClassifier : The same screening in memory, as an estimator.
    ActiveCrowdClassifier : The same labelling in memory, as an estimator.

    Examples
    --------
    >>> import pandas as pd, tempfile
    >>> from skcrowd import Campaign
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = f"{folder.name}/review.db"
    >>> items = pd.DataFrame({"item": range(200), "text": ["a trial", "a letter"] * 100})
    >>> campaign = Campaign.create(path, items, ["trial"], budget=300, screeners=["ann", "bo"])
    >>> batch = campaign.ask(20)
    >>> batch.columns.tolist()
    ['item', 'predicate', 'text', 'worker', 'label', 'request']
    >>> answers = batch.assign(label=batch["text"] == "a trial")
    >>> Campaign(path).tell(answers[:15]).new
    15
    >>> Campaign(path).tell(answers)
    Receipt(new=5, changed=0, maybe=0, repeated=15, blank=0, overspent=0)
    >>> campaign.status().spent
    20
    >>> folder.cleanup()
    """

    def __init__(self, path: str | PathLike[str], *, model: Classifier | None = None) -> None:
        self.path, self.model = Path(path).absolute(), model
        _check_model(model, Settings.load(self.path))

    def __repr__(self) -> str:
        return f"Campaign({str(self.path)!r})"

    @classmethod
    def create(
        cls,
        path: str | PathLike[str],
        items: pd.DataFrame | Sequence[pd.DataFrame],
        predicates: Sequence[str] = ("include",),
        *,
        budget: float | None = None,
        rule: str | None = None,
        criteria: str = "",
        keywords: Sequence[str] = (),
        known: Sequence[Any] = (),
        classes: Sequence[Any] | None = None,
        workers: Mapping[str, Worker] | None = None,
        price: float | None = None,
        beta: float = 3.0,
        target_recall: float | None = None,
        confidence: float | None = None,
        screeners: Sequence[str] = (),
        model_voters: Sequence[str] | Mapping[str, str] = (),
        require_human: bool = False,
        min_readers: int = 1,
        keep_duplicates: bool = False,
        features: Any = None,
        model: Classifier | None = None,
        verbose: bool = False,
        random_state: int = 0,
    ) -> Self:
        """Start a campaign in a new file. An existing file is never overwritten.

        Parameters
        ----------
        path : path-like
        items : DataFrame, or a list of them
            A column `item` of unique ids, and a column `text` unless `features` is a matrix. Other
            columns are kept, and shown to no model and no voter. Tables from
            :func:`~skcrowd.io.read_items` are searches: each has a source, which is
            ``attrs["source"]``, and records that describe one work are merged. For PRISMA,
            ``attrs["kind"]`` is "database" (the default), "register" or "other".
        predicates : list of str, default=("include",)
            The yes/no questions that a relevant item passes.
        budget : float, optional
            In votes or, with a `price` or `workers`, in money. An unpaid team needs none if the
            protocol ends the work: with `min_readers`, `require_human` or a `confidence`.
        rule : str, optional
            When an item is relevant, as predicates joined by ``and``, ``or`` and ``not``, such as
            ``"trial and not animal"``. By default when all predicates hold.
        criteria : str, optional
            Instructions, which the page shows beside every record.
        keywords : list of str, optional
            Words or phrases that the page highlights. ``random*`` stands for any ending, and a
            leading minus marks one that speaks against a record.
        known : list, optional
            Items that are known to be relevant, each by its id, DOI, PubMed id or title. A table
            in the list is one more source, all of whose records are relevant.
        classes : list, optional
            Instead of screening, give each item one of these labels.
        workers : dict of Worker, optional
            Who can be asked and on what terms, in place of `screeners` and `price`. Each request
            goes to the one whose answer is worth most for its price. A language model among them
            answers its requests in :meth:`vote`.
        price : float, optional
            What one vote costs.
        beta : float, default=3.0
            The F-beta to aim for. A miss costs about ``beta**2`` wrong inclusions.
        target_recall : float, optional
            Aim instead for the fewest inclusions that are expected to reach this recall.
        confidence : float, optional
            Stop once `target_recall` is reached with this confidence.
        screeners : list of str, optional
            The team that :meth:`ask` shares the work among. What they say stands, as does the word
            of `workers` who are one person each. By default anyone may answer, and the model weighs
            the answers.
        model_voters : list of str, or dict, optional
            Workers that are not human. A dict gives each one's group of dependent voters.
        require_human : bool, default=False
            Exclude an item only once a person has said no to one of its predicates.
        min_readers : int, default=1
            How many of the team must read a record, independently, before their word decides it.
            With 2 and `require_human`, two people read every record. With 2 and a `confidence`,
            they read in the model's order until the recall target is met.
        keep_duplicates : bool, default=False
            Merge no records. None are merged either if `features` is a matrix.
        features : transformer, {array-like, sparse matrix} or str, optional
            A pipeline to fit on the texts, a row per item, or the name of a sentence encoder to use
            beside TF-IDF. By default TF-IDF. The matrix is stored, so it need not be given again.
        model : ActiveHybridClassifier or ActiveCrowdClassifier, optional
            Sets the hybrid, the policy, the query strategy and the votes per pair. With `classes`,
            it sets the estimator, the worker model and the costs.
        verbose : bool, default=False
            Show progress while the texts are read.
        random_state : int, default=0
            Seeds the choice of requests and the samples of audits.

        Returns
        -------
        Campaign
        """
        from skcrowd.campaign.records import _importing

        _database.refuse_to_overwrite(Path(path))
        if classes is not None and predicates == ("include",):
            predicates = [UNNAMED]
        given: dict[str, Any] = {
            "predicates": predicates,
            "budget": budget,
            "rule": getattr(model, "rule", None) if rule is None else rule,
            "classes": [] if classes is None else classes,
            "workers": getattr(model, "workers", None) if workers is None else workers,
            "criteria": criteria,
            "keywords": keywords,
            "price": price,
            "beta": beta,
            "target_recall": target_recall,
            "confidence": confidence,
            "screeners": screeners,
            "model_voters": model_voters,
            "require_human": require_human,
            "min_readers": min_readers,
            "random_state": random_state,
            "custom_features": features is not None,
            "encoder": features if isinstance(features, str) else None,
            "custom_model": None if model is None else " ".join(repr(model).split()),
        }
        settings = Settings(**given)
        _check_model(model, settings)
        _importing.start(Path(path), settings, items, known, features, keep_duplicates, verbose)
        return cls(path, model=model)

    def add(
        self,
        items: pd.DataFrame | Sequence[pd.DataFrame],
        *,
        keep_duplicates: bool = False,
        features: Any = None,
        verbose: bool = False,
    ) -> None:
        """Add new items to the pool, and merge those that it has. The budget stays as it is.

        They are a search of their own, whose name gets a number if it is taken.

        Parameters
        ----------
        items : DataFrame, or a list of them
            Columns `item` and `text`, or tables from :func:`~skcrowd.io.read_items`.
        keep_duplicates : bool, default=False
            Merge none of the new records.
        features : transformer or {array-like, sparse matrix}, optional
            Needed if the campaign has features of your own: rows for the new items, or a pipeline
            to fit afresh on all texts. An encoder is remembered.
        verbose : bool, default=False
            Show progress while the texts are read.
        """
        from skcrowd.campaign.records import _importing

        _importing.add(self.path, items, features, keep_duplicates, verbose)

    def duplicates(self) -> pd.DataFrame:
        """List the pairs of records that were merged, and those that may be one work.

        Returns
        -------
        DataFrame
            The ids `item` and `other`, and whether the first was `merged` into the second. If not,
            both are screened, and `doubt` says why. The source and the text of each follow.
        """
        return _merging.list_duplicates(self.path)

    def merge(self, item: Any, other: Any) -> None:
        """Merge two records that describe one work. The votes on both then count for it.

        Parameters
        ----------
        item, other
            The ids of the duplicate, which takes its own duplicates along, and of the other record.
        """
        with transaction(self.path, write=True) as db:
            _merging.store_merges(db, _merging.joined(Pool.read(db), item, other))

    def unmerge(self, items: Sequence[Any], *, features: Any = None) -> None:
        """Undo merges, so that these records stand on their own, with the votes cast on them.

        Parameters
        ----------
        items : list
            The ids of records that were merged into others.
        features : transformer, optional
            Your own pipeline, if it should be fitted afresh.
        """
        from skcrowd.campaign.records import _importing

        _importing.unmerge(self.path, [items] if isinstance(items, str) else items, features)

    def searches(self) -> pd.DataFrame:
        """List each search: its `source`, `kind` and `n_records`, and whether it is `removed`."""
        by_source = (
            Pool.load(self.path).records.sort_values("position").groupby("source", sort=False)
        )
        return by_source.agg(
            kind=("kind", "first"), n_records=("id", "size"), removed=("removed", "first")
        ).reset_index()

    def change_search(
        self,
        source: str,
        *,
        kind: str | None = None,
        removed: bool | None = None,
        name: str | None = None,
    ) -> None:
        """Take a search out of the review, put it back, say what kind it is, or rename it.

        Parameters
        ----------
        source : str
        kind : {"database", "register", "other"}, optional
            Where PRISMA counts it.
        removed : bool, optional
            Its records and their votes stay in the file. A vote on one of them still counts if
            another search has found the same work. The known papers among them stay in the review,
            and open requests about the others are cancelled.
        name : str, optional
            What to call it from now on.
        """
        with transaction(self.path, write=True) as db:
            _merging.change_search(db, source, kind, removed, name)

    def backup(self, path: str | PathLike[str]) -> None:
        """Write a whole copy of the campaign, also while it is in use. No file is overwritten.

        Parameters
        ----------
        path : path-like
        """
        _database.back_up(self.path, Path(path))

    def configure(self, **settings: Any) -> None:
        """Change settings, such as to raise the budget or to change the team.

        If that changes which items are included, a warning says by how much, before anything is
        stored.

        Parameters
        ----------
        **settings
            Any of `budget`, `beta`, `target_recall`, `confidence`, `screeners`, `workers`,
            `model_voters`, `require_human`, `min_readers`, `criteria` and `keywords`, which
            :meth:`create` describes. Each replaces the earlier value, and `workers` also replace
            the screeners and the price. Votes keep their cost, and the open requests of those who
            leave are cancelled.
        """
        if effect := foresee(self, settings):
            warnings.warn(effect, stacklevel=2)
        _steering.store_settings(self.path, settings)

    def finish(self) -> None:
        """End the screening early. Open requests are cancelled, and no more are made.

        Conflicts can still be settled and audits drawn, and answers that are told still count.
        """
        _note_ending(self, CampaignState.load(self.path))  # it may have ended already
        with transaction(self.path, write=True) as db:
            if is_finished(db):
                raise ValueError("The lead has finished the screening already.")
            _steering.withdraw(db, CampaignState.read(db).pending)
            note(db, "finished", "the lead finished the screening", "screening")

    def reopen(self) -> None:
        """Go on with a screening that :meth:`finish` has ended."""
        with transaction(self.path, write=True) as db:
            if not is_finished(db):
                raise ValueError(
                    "The lead has not finished the screening, so there is nothing to reopen. If it "
                    "has ended by itself, raise the budget or choose a stricter protocol."
                )
            note(db, "reopened", "the lead reopened the screening", "screening")

    def ask(
        self,
        n: int | None = None,
        *,
        at_least: int = 1,
        deliver: Callable[[pd.DataFrame], Any] | None = None,
    ) -> pd.DataFrame:
        """Choose the next votes to buy, and hold budget for them.

        Parameters
        ----------
        n : int, optional
            The most votes to ask for. By default about a fiftieth of the budget or, with
            `min_readers`, a hundredth of it or of a full screening.
        at_least : int, default=1
            Ask nothing if fewer votes than this are worth buying.
        deliver : callable, optional
            Called with the batch, to write or send it. If it fails, the batch is withdrawn.

        Returns
        -------
        DataFrame
            A row per vote: `item`, `predicate`, `text`, the `worker` it is assigned to if there are
            screeners or workers, an empty `label`, and a `request` number. A reader's predicate is
            ``"*"``; the rule is then the `question`, and there is an empty `reason`. Empty if there
            is nothing to ask.
        """
        from skcrowd.campaign.asking._planning import new_batch

        if n is not None:
            check_whole(n, "n", 1)
        check_whole(at_least, "at_least", 1, n or inf)
        number = new_batch(self.path, self.model, n, at_least)
        with transaction(self.path) as db:
            state = CampaignState.read(db)
            batch = worksheet(db, state, state.pending[state.pending["batch"] == number])
        if not number:
            _note_ending(self, state)
        # Only after the commit: a batch that is out in the world must be in the file.
        if deliver is not None and len(batch):
            try:
                deliver(batch)
            except Exception:
                with transaction(self.path, write=True) as db:
                    withdraw_batch(db, number)
                raise
        return batch

    def pending(self, *, batch: int | None = None, worker: str | None = None) -> pd.DataFrame:
        """List the open requests, such as to write a lost batch out again.

        Parameters
        ----------
        batch : int, optional
            Only this batch. They are numbered from 1, and -1 is the latest.
        worker : str, optional
            Only those assigned to this screener or worker.

        Returns
        -------
        DataFrame
            A row per open request, with the columns of a batch from :meth:`ask`.
        """
        with transaction(self.path) as db:
            state = CampaignState.read(db)
            return worksheet(db, state, find_pending(state, batch, worker))

    def tell(
        self,
        answers: pd.DataFrame,
        *,
        gold: bool = False,
        again: bool = False,
        update: bool = False,
        score: str | None = None,
    ) -> _delivery.Receipt:
        """Store answers: any part of any batch, in any order, asked for or not.

        One bad row refuses them all, and telling the same answers twice changes nothing. A
        worker's later answer on a pair replaces the earlier one at no cost. Anonymous answers that
        may or may not be earlier ones are refused, until `again` or `update` says which.

        Parameters
        ----------
        answers : DataFrame
            A long table under the pool's ids, with the `request` numbers if they were kept. A label
            is yes or no, or a class, or "maybe", which passes the pair on. A blank one is not yet
            answered. The predicate ``"*"``, or none, marks a reading, whose `reason` may name a
            predicate. Optional columns: `gold` for trusted labels, `answer` for a platform's id of
            each answer, `time` for its timestamp, and `text`, which must be the item's.
        gold : bool, default=False
            These are an adjudicator's answers: final, and not charged to the budget.
        again : bool, default=False
            These are new answers, although they look just like some that were told before.
        update : bool, default=False
            Where these overlap earlier answers, they are the same ones, perhaps corrected.
        score : str, optional
            A column with the voter's own probability of yes.

        Returns
        -------
        namedtuple
            How many rows were `new` votes, `changed` answers, `maybe`, `repeated` and `blank`; and
            by how much the campaign is now `overspent`, in votes or, with `workers`, in money.
        """
        if again and update:
            raise ValueError("Answers are new (again) or earlier ones (update); give only one.")
        claim: Claim = "new" if again else "same" if update else None
        with transaction(self.path, write=True) as db:
            return _delivery.deliver(db, as_frame(answers), self.path.parent, gold, claim, score)

    def vote(
        self,
        llm: LanguageModel,
        requests: pd.DataFrame | None = None,
        *,
        budget: float | None = None,
        verbose: bool = True,
    ) -> pd.DataFrame:
        """Have a language model vote, and store its replies, its name and its prompt.

        Its tokens are charged to a budget that is money, which they never exceed. An abstention is
        stored as "maybe". After an error, Ctrl-C or a kill, call this again to go on.

        Parameters
        ----------
        llm : LanguageModel
            Unless it has its own, it gets the campaign's classes and criteria.
        requests : DataFrame, optional
            Rows from :meth:`ask` or :meth:`pending`, of which it answers its own. By default it
            votes on every item.
        budget : float, optional
            A further limit on what these replies may cost.
        verbose : bool, default=True
            Show a progress bar.

        Returns
        -------
        DataFrame
            A row per question: `item`, `predicate`, `worker`, `label` and the reply's `outcome`.
        """
        return Poll(self.path, llm, as_pandas(requests)).complete(budget, verbose)

    def cancel(self, requests: pd.DataFrame | None = None, *, retry: bool = True) -> int:
        """Withdraw requests and free their budget. An answer that comes anyway is kept.

        Parameters
        ----------
        requests : DataFrame, optional
            Rows from :meth:`ask` or :meth:`pending`. By default all that are pending.
        retry : bool, default=True
            False says that no more votes exist for these pairs.

        Returns
        -------
        int
            How many were still pending.
        """
        with transaction(self.path, write=True) as db:
            state = CampaignState.read(db)
            pending = state.pending
            if requests is not None:
                pending = still_pending(state, as_frame(requests))
            _steering.withdraw(db, pending, "cancelled" if retry else "closed")
        return len(pending)

    def retract(self, worker: str, *, refund: bool = False, undo: bool = False) -> int:
        """Stop counting a worker's votes, so that the items that rested on them reopen.

        The votes stay in the file, and the worker's open requests are cancelled.

        Parameters
        ----------
        worker : str
        refund : bool, default=False
            The votes were not paid for, so their cost returns to the budget.
        undo : bool, default=False
            Count them again.

        Returns
        -------
        int
            The number of items that the worker answered about.
        """
        (name,) = as_text([worker])
        return _steering.retract(self.path, name, bool(refund), undo)

    def conflicts(self) -> pd.DataFrame:
        """List the pairs that the lead has to settle, by ``tell(answers, gold=True)``.

        Returns
        -------
        DataFrame
            `item`, `predicate`, `text`, an empty `label`, and how many said `yes`, `no`, `maybe`.
            With classes, the column `votes` says that in words.
        """
        return assess(self).conflict_sheet()

    def items(self) -> pd.DataFrame:
        """Return the pool, with all the columns that it came with."""
        with transaction(self.path) as db:
            records = Pool.read(db, whole=True).listed
            with _database.decoding("items"):
                return as_given(records)

    def votes(self) -> pd.DataFrame:
        """Return a long table of the answers that stand, for ``Votes.from_long(..., gold="gold")``.

        A "maybe" has no label, and an adjudicator's answer is in the column `gold`. Replaced and
        retracted answers are left out. `score` and `reason` follow if any answer has one, and the
        `record` that each was given on if any was on a duplicate.
        """
        state = CampaignState.load(self.path)
        more = [name for name in ("score", "reason") if state.standing[name].notna().any()]
        votes = state.standing[["item", "predicate", "worker", "label", "gold", *more]]
        if not state.standing["record"].isin(state.pool.standing).all():
            votes = votes.assign(record=state.pool.record_ids[state.standing["record"]])
        votes = state.with_names(votes.assign(item=state.ids[votes["item"]]))
        labels = state.settings.labels
        label = pd.Series(labels, dtype=object if isinstance(labels[0], str) else "Int64")
        label = label.reindex(votes["label"]).reset_index(drop=True)
        return votes.assign(
            label=label.mask(votes["gold"] == 1), gold=label.mask(votes["gold"] == 0)
        )

    def results(self, *, included: bool = False) -> pd.DataFrame:
        """Return the decision of record on each item, were the campaign to stop now.

        The lead's latest answer decides, or else what the screeners agree on, or else the majority
        of three or more. Other disagreements are conflicts, and included. The model decides the
        rest, and weighs the votes of crowds and of language models.

        Parameters
        ----------
        included : bool, default=False
            Only the included items, without duplicates, and with the columns that they came with.

        Returns
        -------
        DataFrame
            `item`, `included`, the model's `probability`, `n_votes` and the `reason` in words. Its
            two parts follow: the predicate that `failed`, and `decided_by`, which is "votes",
            "machine", "adjudicator", "audit", "conflict" or "open"; "votes" are people's.
            `screened_by` says who answered about the item: "people", or else only the "auditor", a
            "model" or the "machine". `who` names those whose word it is. With classes: `item`,
            `label`, its `probability`, `n_votes`, `decided_by` and `who`. If the pool has
            duplicates, each shares the decision on the item that it is a `duplicate_of`. Last come
            `title`, `year`, `doi` and `pmid`, where the records have them.
        """
        assessment = assess(self)
        return assessment.included_records() if included else assessment.results

    def status(self) -> Status:
        """Say where the campaign stands. Print the answer, or read its attributes.

        Returns
        -------
        object
            `budget`, `spent` and `overspent` count votes, unless there are workers, when they are
            `in_money`. `pending` counts requests, and `dual_screening` two votes for every item.
            Also `price`, `classes`, `n_items`, `n_duplicates`, `n_known`, `n_conflicts`,
            `n_adjudicated` and `n_audited`. Tables: `reasons` by who decided, `expected_quality`,
            `workers`, `spending` by worker, the `usage` of language models, and people's
            `agreement` by predicate. The `protocol` is in words, and needs about
            `n_readings_left`, if it sets an end. The `log` has each `event`, with its `time` and
            the `n_answers` before it. The `phase` is "screening", "conflicts" or "finished", and
            the `stage` says why: "open", "useful" or "invite"; "conflicts";
            "target", "budget", "team", "done" or "lead". The `advice` names the next step, beside
            any `warnings` and whether the recall target is `reached`, relative to which
            `reference`. Then the latest `audit`, as a :class:`~skcrowd.audit.RecallBound` or None,
            with `n_audits` and `n_changed_since_audit`.
        """
        return assess(self).status

    def prisma(self) -> Flow:
        """Count the records as PRISMA 2020 asks for the screening of titles and abstracts.

        Returns
        -------
        object
            Print it, or take its ``table()``, its ``diagram()`` as SVG and its `methods` paragraph.
            Of the records `identified` in databases and registers, by `sources`, some are
            `duplicates`. The rest are `screened`: `excluded`, or `sought`. People have `read` some,
            if `audited_only`, and some were `known`. The exclusions are `excluded_by_people`, for
            `reasons`, or by automation: `excluded_after_reading`, or unread and `excluded_by_model`
            or `excluded_by_machine`. Some are `included_unread`, or for want of a reader
            `kept_unread`. What only `other_sources` found is `other_excluded` or
            `other_sought`, and both branches make up the `included`.
        """
        return assess(self).flow

    def report(self) -> str:
        """Return a self-contained HTML page with the status, the PRISMA flow and the workers."""
        return assess(self).html()

    def audit_size(
        self, target_recall: float = 0.9, *, n_misses: int = 0, confidence: float = 0.95
    ) -> AuditSize:
        """Say how many items an expert must read to show a recall.

        Parameters
        ----------
        target_recall : float, default=0.9
            The recall that the lower bound should reach.
        n_misses : int, default=0
            How many relevant exclusions the sample may turn up and still reach the target.
        confidence : float, default=0.95
            The level of the bound.

        Returns
        -------
        AuditSize
            How many of the `excluded` and of the `included` items to sample.
        """
        return assess(self).audit_size(target_recall, n_misses, confidence)

    def ask_audit(
        self, size: tuple[int, int] | None = None, *, confidence: float = 0.95
    ) -> pd.DataFrame:
        """Freeze the decisions and draw a random sample of them for an expert.

        Parameters
        ----------
        size : AuditSize or (int, int), optional
            How many exclusions and inclusions, which :meth:`audit_size` suggests. Without it
            nothing is drawn, and the unanswered part of the latest sample is returned.
        confidence : float, default=0.95
            The level of the bound, fixed before any answer is seen.

        Returns
        -------
        DataFrame
            `item`, `predicate`, `text` and an empty `label`: does the item meet the rule?
        """
        if size is not None:
            assessment = assess(self)
            assessment.note_course()
            pool, included = assessment.state.pool, assessment.included.to_numpy()
            with transaction(self.path, write=True) as db:
                _auditing.start_audit(db, pool, included, size, confidence)
        with transaction(self.path) as db:
            return _auditing.audit_sheet(db)

    def cancel_audit(self) -> None:
        """Give up the latest audit, if unfinished. It is still reported, and its answers stand."""
        with transaction(self.path, write=True) as db:
            _auditing.cancel_audit(db)

    def tell_audit(self, answers: pd.DataFrame) -> RecallBound:
        """Store the expert's answers, and bound the recall.

        They decide the sampled items, until the lead answers again, and train no model.

        Parameters
        ----------
        answers : DataFrame
            `item` and `label`, for any part of the latest sample.

        Returns
        -------
        RecallBound
            Recall is at least its `lower`. Unanswered items count as errors.
        """
        with transaction(self.path, write=True) as db:
            return _auditing.record_verdicts(db, read_verdicts(db, as_frame(answers)))


def assess(campaign: Campaign) -> Assessment:
    """Fit the models once, for all that is to be reported."""
    from skcrowd.campaign.reports._assessment import Assessment

    return Assessment(campaign.path, campaign.model)


def foresee(campaign: Campaign, changes: dict[str, Any]) -> str:
    """Say how other settings would change the included items, if at all."""
    _steering.check_adjustable(changes)
    state = CampaignState.load(campaign.path)
    settings = state.settings
    altered = [name for name in changes if changes[name] != getattr(settings, name)]
    has_inclusions = len(state.votes) and not settings.classes
    if not (set(altered) & set(DECISIVE) and has_inclusions and _has_model(campaign, settings)):
        return ""
    from skcrowd.campaign.reports._course import Course

    after, before = Course(campaign.path, campaign.model, changes), assess(campaign)
    before.note_course()  # why screening has ended, if it has, since the change would hide that
    then, now = before.included, after.included
    if then.equals(now):
        return ""
    return (
        f"This changes the included records from {then.sum():,} to {now.sum():,}: "
        f"{(now & ~then).sum():,} come in, and {(then & ~now).sum():,} go out."
    )


def top_up(path: Path, quota: Mapping[str, int]) -> dict[str, str]:
    """Fit the models, and give each person up to so many requests.

    If there were none, return why for each: "waiting" for answers that others are giving, "ahead"
    of the others, or the review's phase, which is "conflicts" or "finished".
    """
    from skcrowd.campaign.asking._planning import new_batch

    if new_batch(path, None, sum(quota.values()), quota=quota):
        return {}
    state = CampaignState.load(path)
    if len(state.pending):
        log, is_leads = state.log, state.log["gold"] == 1
        n_had = {name: log["item"][is_leads | (log["worker"] == name)].nunique() for name in quota}
        return {name: "ahead" if n_had[name] == len(state.ids) else "waiting" for name in quota}
    course = assess(Campaign(path))
    course.note_course()
    return dict.fromkeys(quota, "ahead" if course.phase == "screening" else course.phase)


def _note_ending(campaign: Campaign, state: CampaignState) -> None:
    """Log why screening has ended, if it has. That takes a fit, unless the log ends with it."""
    is_logged = state.since_last_answer["kind"].tolist()[-1:] in (["ended"], ["finished"])
    if state.pending.empty and not is_logged and _has_model(campaign, state.settings):
        assess(campaign).note_course()


def _check_model(model: Classifier | None, settings: Settings) -> None:
    if model is not None:
        from skcrowd.campaign.asking._model import template_for

        template_for(model, settings)


def _has_model(campaign: Campaign, settings: Settings) -> bool:
    """Return False for a campaign that was created with a model, and opened without it."""
    return settings.custom_model is None or campaign.model is not None
