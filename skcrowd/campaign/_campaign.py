"""`Campaign`: a screening that lasts for weeks and loses no vote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from skcrowd._utils import preview
from skcrowd.active import ActiveHybridClassifier
from skcrowd.audit import AuditSize, RecallBound, audit_size, draw_audit
from skcrowd.campaign import _pool, _storage
from skcrowd.campaign._assignment import find_conflicts, worksheet
from skcrowd.campaign._auditing import Audits, audit_sheet, record_verdicts, start_audit
from skcrowd.campaign._books import Books
from skcrowd.campaign._cells import MAYBE, as_text
from skcrowd.campaign._delivery import Receipt, receive
from skcrowd.campaign._model import read_batches, rebuild
from skcrowd.campaign._report import close_calls, render
from skcrowd.campaign._requests import find_pending, open_batch, withdraw_batch
from skcrowd.campaign._results import decide
from skcrowd.campaign._settings import ADJUSTABLE, Settings
from skcrowd.campaign._status import Status, take_stock
from skcrowd.campaign._storage import Database, transaction


class Campaign:
    """A live screening in one SQLite file: the pool, the settings, and every request and vote.

    Start one with :meth:`create`; the constructor opens it again. Each call takes effect in full
    or not at all, and nothing stays open between calls, so several processes may share the file.

    Parameters
    ----------
    path : path-like
    model : ActiveHybridClassifier, optional
        The one given to :meth:`create`, if any. The file holds no code, so it cannot remember it.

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

    def __init__(
        self, path: str | PathLike[str], *, model: ActiveHybridClassifier | None = None
    ) -> None:
        self.path, self.model = Path(path).absolute(), _check_model(model)
        with transaction(self.path) as db:
            Settings.read(db)

    def __repr__(self) -> str:
        return f"Campaign({str(self.path)!r})"

    @classmethod
    def create(
        cls,
        path: str | PathLike[str],
        items: pd.DataFrame,
        predicates: Sequence[str] = ("include",),
        *,
        budget: float,
        price: float | None = None,
        beta: float = 3.0,
        target_recall: float | None = None,
        screeners: Sequence[str] = (),
        model_voters: Sequence[str] | Mapping[str, str] = (),
        require_human: bool = False,
        features: Any = None,
        model: ActiveHybridClassifier | None = None,
        verbose: bool = False,
        random_state: int = 0,
    ) -> Self:
        """Start a campaign in a new file. An existing file is never overwritten.

        Parameters
        ----------
        path : path-like
        items : DataFrame
            A column `item` of unique ids, and a column `text` unless `features` is a matrix. Other
            columns are kept, and shown to no model and no voter.
        predicates : list of str, default=("include",)
            The yes/no questions that a relevant item passes.
        budget : float
            In votes or, if there is a `price`, in money.
        price : float, optional
            What one vote costs.
        beta, target_recall
            The goal, as for :class:`ActiveHybridClassifier`.
        screeners : list of str, optional
            The team that :meth:`ask` shares the work among. By default, anyone may answer.
        model_voters : list of str, or dict, optional
            Workers that are not human. A dict gives each one's group of dependent voters.
        require_human : bool, default=False
            Exclude an item only once a person has said no to one of its predicates.
        features : transformer or {array-like, sparse matrix}, optional
            A pipeline to fit on the texts, or a row per item. By default TF-IDF. The matrix is
            stored, so it need not be given again.
        model : ActiveHybridClassifier, optional
            Sets the hybrid, the policy, the query strategy and the votes per pair.
        verbose : bool, default=False
            Show progress while the texts are read.
        random_state : int, default=0

        Returns
        -------
        Campaign
        """
        _storage.refuse_to_overwrite(Path(path))
        settings: dict[str, Any] = {
            "predicates": predicates,
            "budget": budget,
            "price": price,
            "beta": beta,
            "target_recall": target_recall,
            "screeners": screeners,
            "model_voters": model_voters,
            "require_human": require_human,
            "random_state": random_state,
            "custom_features": features is not None,
            "custom_model": None if _check_model(model) is None else " ".join(repr(model).split()),
        }
        settings = asdict(Settings(**settings))
        needs_text = features is None or _pool.is_transformer(features)
        rows = _pool.check_items(items, np.array([]), needs_text)
        X = _pool.featurize(features, rows["text"].tolist(), verbose)
        with _storage.new_file(Path(path)) as db:
            _storage.write_settings(db, settings)
            _pool.add_items(db, rows, X)
        return cls(path, model=model)

    def add(self, items: pd.DataFrame, *, features: Any = None, verbose: bool = False) -> None:
        """Add new items to the pool. The budget stays as it is.

        Parameters
        ----------
        items, verbose
            As for :meth:`create`.
        features : transformer or {array-like, sparse matrix}, optional
            Needed if the campaign has features of your own: rows for the new items, or a pipeline
            to fit afresh on all texts.
        """
        with transaction(self.path, write=True) as db:
            if Settings.read(db).custom_features != (features is not None):
                raise ValueError(
                    "New items need features= exactly when the campaign was created with it."
                )
            refit, known = features is None or _pool.is_transformer(features), _pool.read_ids(db)
            rows = _pool.check_items(items, known, needs_text=refit)
            earlier = _pool.read_texts(db, range(len(known))) if refit else []
            X = _pool.featurize(features, earlier + rows["text"].tolist(), verbose)
            _pool.add_items(db, rows, X if refit else _pool.stack([_pool.read_features(db), X]))

    def configure(self, **settings: Any) -> None:
        """Change settings, such as to raise the budget or to change the team.

        Parameters
        ----------
        **settings
            Any of `budget`, `beta`, `target_recall`, `screeners`, `model_voters` and
            `require_human`, as for :meth:`create`. Each replaces the earlier value.
        """
        if fixed := sorted(set(settings) - set(ADJUSTABLE)):
            raise ValueError(f"Cannot change {preview(fixed)}; expected {preview(ADJUSTABLE, 9)}.")
        with transaction(self.path, write=True) as db:
            _storage.write_settings(db, asdict(replace(Settings.read(db), **settings)))

    def ask(
        self, n: int | None = None, *, deliver: Callable[[pd.DataFrame], Any] | None = None
    ) -> pd.DataFrame:
        """Choose the next votes to buy, and hold budget for them.

        Parameters
        ----------
        n : int, optional
            The most votes to ask for. By default about a fiftieth of the budget.
        deliver : callable, optional
            Called with the batch, to write or send it. If it fails, the batch is withdrawn.

        Returns
        -------
        DataFrame
            A row per vote: `item`, `predicate`, `text`, the `worker` it is assigned to if there are
            screeners, an empty `label`, and a `request` number. Empty if there is nothing to ask.
        """
        if n is not None:
            check_scalar(n, "n", Integral, min_val=1)
        with transaction(self.path, write=True) as db:
            number = open_batch(db, self._template(Settings.read(db)), n)
            books = Books.read(db)
            batch = worksheet(db, books, books.pending[books.pending["batch"] == number])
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
            Only those assigned to this screener.

        Returns
        -------
        DataFrame
            As from :meth:`ask`.
        """
        with transaction(self.path) as db:
            books = Books.read(db)
            return worksheet(db, books, find_pending(books, batch, worker))

    def tell(self, answers: pd.DataFrame, *, gold: bool = False, again: bool = False) -> Receipt:
        """Store answers: any part of any batch, in any order, asked for or not.

        One bad row refuses them all, and telling the same answers twice changes nothing. A
        worker's later answer on a pair replaces the earlier one at no cost.

        Parameters
        ----------
        answers : DataFrame
            A long table under the pool's ids, with the `request` numbers if they were kept. A label
            is yes, no or "maybe", which passes the pair on. A blank one is not yet answered. A
            column `gold` may hold trusted labels.
        gold : bool, default=False
            These are an adjudicator's answers: final, and not charged to the budget.
        again : bool, default=False
            These are new answers, although they look just like some that were told before.

        Returns
        -------
        namedtuple
            How many rows were `new` votes, `changed` answers, `maybe`, `repeated` and `blank`; and
            by how many votes the campaign is now `overspent`.
        """
        with transaction(self.path, write=True) as db:
            return receive(db, pd.DataFrame(answers), gold, again)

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
        if requests is not None and "request" not in requests:
            raise ValueError("Expected rows with a 'request' column, as ask() gives them.")
        with transaction(self.path, write=True) as db:
            numbers = Books.read(db).pending["request"]
            if requests is not None:
                numbers = numbers[as_text(numbers).isin(as_text(requests["request"])).to_numpy()]
            _storage.set_state(db, numbers, "cancelled" if retry else "closed")
        return len(numbers)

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
        with transaction(self.path, write=True) as db:
            books = Books.read(db)
            known = sorted({*books.log["worker"], *books.settings.screeners} - {""})
            if name not in known:
                raise ValueError(f"No worker {name!r} among those known: {preview(known, 20)}.")
            if undo:
                db.execute("DELETE FROM retractions WHERE worker = ?", [name])
            else:
                db.execute("INSERT OR REPLACE INTO retractions VALUES (?, ?)", [name, bool(refund)])
                assigned = books.pending.loc[books.pending["worker"] == name, "request"]
                _storage.set_state(db, assigned, "cancelled")
        return books.log.loc[books.log["worker"] == name, "item"].nunique()

    def conflicts(self) -> pd.DataFrame:
        """List the pairs that only an adjudicator can settle, by ``tell(answers, gold=True)``.

        Returns
        -------
        DataFrame
            `item`, `predicate`, `text`, an empty `label`, and how many said `yes`, `no`, `maybe`.
        """
        with transaction(self.path) as db:
            model, books = self._rebuild(db)
            return worksheet(db, books, find_conflicts(model, books))

    def items(self) -> pd.DataFrame:
        """Return the pool, with all the columns that it came with."""
        with transaction(self.path) as db:
            return _pool.read_pool(db)

    def votes(self) -> pd.DataFrame:
        """Return a long table of the answers that stand, for ``Votes.from_long(..., gold="gold")``.

        A "maybe" has no label, and an adjudicator's answer is in the column `gold`. Replaced and
        retracted answers are left out.
        """
        with transaction(self.path) as db:
            books = Books.read(db)
        votes = books.with_ids(books.standing[["item", "predicate", "worker", "label", "gold"]])
        label = votes["label"].astype("Int64").mask(votes["label"] == MAYBE)
        return votes.assign(
            label=label.mask(votes["gold"] == 1), gold=label.mask(votes["gold"] == 0)
        )

    def results(self) -> pd.DataFrame:
        """Return the decision on each item, were the campaign to stop now.

        Returns
        -------
        DataFrame
            `item`, `included`, `probability`, `n_votes` and the `reason` in words. Its two parts
            follow: the predicate that `failed`, and `decided_by`, which is "votes", "machine",
            "adjudicator", "audit" or "open".
        """
        with transaction(self.path) as db:
            return decide(*self._rebuild(db), Audits(db).verdicts())

    def status(self) -> Status:
        """Say where the campaign stands. Print the answer, or read its attributes.

        Returns
        -------
        object
            Counts of votes: `budget`, `spent`, `pending`, `overspent`, and `dual_screening` for two
            readings of every item. Also `price`, `n_items`, `n_conflicts` and `n_adjudicated`.
            Tables: `reasons`, with the counts for a PRISMA diagram, `expected_quality` and
            `workers`. The latest `audit`, as a :class:`~skcrowd.audit.RecallBound` or None, with
            `n_audits` and `n_changed_since_audit`.
        """
        with transaction(self.path) as db:
            (model, books), audits = self._rebuild(db), Audits(db)
        return take_stock(model, books, decide(model, books, audits.verdicts()), audits)

    def report(self) -> str:
        """Return a self-contained HTML page with the status, plots and the table of workers."""
        with transaction(self.path) as db:
            (model, books), audits = self._rebuild(db), Audits(db)
            results = decide(model, books, audits.verdicts())
            calls = close_calls(results)
            calls, batches = calls.assign(text=_pool.read_texts(db, calls.index)), read_batches(db)
        status = take_stock(model, books, results, audits)
        return render(self.path.name, books, status, results, batches, calls)

    def audit_size(
        self, target_recall: float = 0.9, *, n_misses: int = 0, confidence: float = 0.95
    ) -> AuditSize:
        """Say how many items an expert must read to show a recall.

        Parameters
        ----------
        target_recall, n_misses, confidence
            As for :func:`skcrowd.audit.audit_size`.

        Returns
        -------
        AuditSize
        """
        results = self.results()
        included = results["included"]
        precision = results.loc[included, "probability"].sum() / max(included.sum(), 1)
        return audit_size(
            included, target_recall, precision=precision, n_misses=n_misses, confidence=confidence
        )

    def ask_audit(
        self, size: tuple[int, int] | None = None, *, confidence: float = 0.95
    ) -> pd.DataFrame:
        """Freeze the decisions and draw a random sample of them for an expert.

        Parameters
        ----------
        size : AuditSize or (int, int), optional
            How many exclusions and inclusions, as from :meth:`audit_size`. Without it nothing is
            drawn, and the unanswered part of the latest sample is returned.
        confidence : float, default=0.95
            The level of the bound, fixed before any answer is seen.

        Returns
        -------
        DataFrame
            `item`, `predicate`, `text` and an empty `label`: does the item pass every predicate?
        """
        with transaction(self.path, write=True) as db:
            audits = Audits(db)
            if size is not None:
                model, books = self._rebuild(db)
                included = decide(model, books, audits.verdicts())["included"].to_numpy()
                # A stream of its own, so that the sample is unrelated to the items asked about.
                rng = np.random.RandomState([books.settings.random_state, audits.number])
                start_audit(db, included, draw_audit(included, size, rng), confidence)
            elif not audits.number:
                raise ValueError("No audit has been drawn; give a size, as from audit_size().")
            return audit_sheet(db, Books.read(db))

    def tell_audit(self, answers: pd.DataFrame) -> RecallBound:
        """Store the expert's answers, and bound the recall.

        They overrule the decisions on the sampled items, and train no model.

        Parameters
        ----------
        answers : DataFrame
            `item` and `label`, for any part of the latest sample.

        Returns
        -------
        RecallBound
        """
        with transaction(self.path, write=True) as db:
            return record_verdicts(db, Books.read(db), pd.DataFrame(answers))

    def _template(self, settings: Settings) -> ActiveHybridClassifier:
        if self.model is None and settings.custom_model is not None:
            raise ValueError(
                f"This campaign was created with model={settings.custom_model}; "
                "open it from Python with Campaign(path, model=...)."
            )
        return ActiveHybridClassifier() if self.model is None else self.model

    def _rebuild(self, db: Database) -> tuple[ActiveHybridClassifier, Books]:
        books = Books.read(db)
        return rebuild(self._template(books.settings), _pool.read_features(db), books), books


def _check_model(model: Any) -> ActiveHybridClassifier | None:
    if model is not None and not isinstance(model, ActiveHybridClassifier):
        raise TypeError(
            f"model must be an ActiveHybridClassifier; got {type(model).__name__}. Give the steps "
            "of a pipeline as features=, and a classifier as the estimator of its hybrid."
        )
    return model
