"""`Votes`: who said what about which item."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array, as_frame, last_sum, preview
from skcrowd.votes._choices import read_choices
from skcrowd.votes._encoding import (
    MISSING,
    as_index,
    as_series,
    by_item,
    code_dtype,
    decode,
    distinct,
    encode,
    labels_from_scores,
    lookup,
    melt,
    read_reasons,
    read_scores,
    warn_of_missing_as_text,
)
from skcrowd.votes._ids import are_row_numbers, gold_table, is_default
from skcrowd.votes._rows import VoteRow

UNNAMED = "label"  # the name of the one predicate of a table that names none
READING = "*"  # the predicate of an answer to the whole rule
# The arrays with an entry per vote. The last two are None unless some vote has one.
_PER_VOTE = ("predicate_codes", "worker_codes", "label_codes", "scores", "reasons")


@dataclass(frozen=True, eq=False, repr=False)
class Votes:
    """An immutable collection of votes with one row per item, usable as scikit-learn's ``y``.

    Build one with :meth:`from_long`, :meth:`from_wide` or :meth:`from_multilabel`. Indexing selects
    rows, as for an array.

    Attributes
    ----------
    items : ndarray of shape (n_items,)
        The id of each row.
    predicates, workers, classes : ndarray
        The distinct questions, named workers and labels.
    indptr : ndarray of shape (n_items + 1,)
        The votes of row ``i`` are at ``indptr[i]:indptr[i + 1]`` in the arrays below.
    predicate_codes, worker_codes, label_codes : ndarray of shape (n_votes,)
        Positions in `predicates`, `workers` and `classes`. An anonymous worker is -1.
    gold_codes : ndarray of shape (n_items, n_predicates)
        Positions in `classes` of the trusted labels, or -1.
    worker_groups : ndarray of shape (n_workers,)
        Each worker's group of dependent voters, or None.
    worker_is_crowd : ndarray of shape (n_workers,)
        Whether a name stands for many people, so that its repeated votes all count.
    scores, reasons : ndarray of shape (n_votes,), or None
        The voter's own probability of yes, or NaN; the predicate that made a reader say no.
    classes_given : bool
        Whether the order of `classes` was given, and is not just sorted.
    items_given, items_numbered : bool
        The same for `items`, and whether they were 0, 1, 2 and so on. With neither, the votes can
        only be matched by id, and an array of features or predictions is refused.

    See Also
    --------
    skcrowd.VoteAggregator : Infers the true labels from votes.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcrowd import Votes
    >>> table = pd.DataFrame(
    ...     {"item": ["a", "a", "b"], "worker": ["ann", "bo", "ann"], "label": [1, 1, 0]}
    ... )
    >>> votes = Votes.from_long(table, items=["a", "b", "c"])
    >>> votes
    Votes(3 items, 3 votes, 2 workers, 1 predicates, 2 classes)
    >>> votes.counts()[:, 0].tolist()
    [[0, 2], [1, 0], [0, 0]]
    """

    items: Array
    predicates: Array
    workers: Array
    classes: Array
    indptr: Array
    predicate_codes: Array
    worker_codes: Array
    label_codes: Array
    gold_codes: Array
    worker_groups: Array
    worker_is_crowd: Array
    scores: Array | None = None
    reasons: Array | None = None
    classes_given: np.bool_ = np.False_
    items_given: np.bool_ = np.True_
    items_numbered: np.bool_ = np.True_

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(getattr(self, field.name), np.ndarray):
                getattr(self, field.name).setflags(write=False)

    def __reduce__(self) -> tuple[type[Votes], tuple[Array, ...]]:
        # Copies go through the constructor, or their arrays would be writable.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def from_long(
        cls,
        table: pd.DataFrame,
        *,
        items: Any = None,
        predicates: Any = None,
        classes: Any = None,
        gold: Any = None,
        groups: Any = None,
        crowds: Any = (),
        score: str | None = None,
        item: str = "item",
        predicate: str = "predicate",
        worker: str = "worker",
        label: str = "label",
    ) -> Votes:
        """Read a table with one row per vote.

        A missing worker is an anonymous voter, and all such votes count. A missing label is an
        abstention, which adds no vote and removes none. A named worker's later vote on the same
        item and predicate replaces the earlier one.

        Parameters
        ----------
        table : DataFrame of pandas, polars or Arrow
            Columns for the item and the label, and optionally the predicate and the worker. The
            predicate ``"*"`` marks a reading, which answers a whole rule, and a column `reason` may
            name the predicate that made it a no.
        items, predicates, classes : array-like, optional
            Fix which exist, and their order. By default they are those found, sorted, but labels
            that are an ordered categorical have its categories. Give `items` in the order of the
            rows of your features, unless those are indexed by item id.
        gold : str, mapping, Series, DataFrame or array-like, optional
            Trusted labels: a column of `table`; labels by item id; a frame indexed by item id with
            a column per predicate; a long table; or an array with one row per item.
        groups : str or mapping, optional
            The group of each dependent voter, such as repeated runs of one language model: a
            column of `table`, or groups by worker id.
        crowds : list or str, optional
            Worker ids that each stand for many people, and whose repeated votes all count; or a
            column of `table` that is true for those.
        score : str, optional
            A column with the voter's own probability of yes, from 0 to 1. Where the label is
            missing, a score of at least one half says yes.
        item, predicate, worker, label : str
            The names of the columns.

        Returns
        -------
        Votes
        """
        table = as_frame(table)
        items_given = np.bool_(items is not None)
        optional = {name for name in (predicate, worker) if name in ("predicate", "worker")}
        named = [name for name in (gold, groups, crowds, score) if isinstance(name, str)]
        if classes is None and label in table and getattr(table[label].dtype, "ordered", False):
            classes = table[label].cat.categories
        scores = _scores(table[score]) if score in table else None
        if scores is not None:
            table = table.assign(**{label: labels_from_scores(table.get(label), scores)})
        _require(table, [n for n in (item, label, predicate, worker, *named) if n not in optional])

        if isinstance(gold, str):
            names = {item: "item", predicate: "predicate", gold: "label"}
            gold = table[[name for name in names if name in table]].rename(columns=names)
        row, items = _complete(table[item], "item", items)
        asked, predicates = _predicates(table, predicate, predicates)
        voter, workers = np.full(len(table), MISSING, dtype=np.int8), np.array([], dtype=object)
        if worker in table:
            voter, workers = encode(table[worker], "worker")
        if isinstance(groups, str):
            group, group_names = encode(table[groups], "group")
            is_member = (voter != MISSING) & (group != MISSING)
            members = workers[voter[is_member]].tolist()
            groups = dict(zip(members, group_names[group[is_member]].tolist(), strict=True))
        if isinstance(crowds, str):
            crowds = workers[voter[(voter != MISSING) & table[crowds].isin([True])]]

        classes_given = np.bool_(classes is not None)
        gold_codes = np.full((len(items), len(predicates)), MISSING, dtype=np.int8)
        said, classes = encode(table[label], "label", classes)
        if gold is not None:
            gold = gold_table(gold, items, predicates, bool(items_given))
            right, gold_classes = encode(gold["label"], "label", classes if classes_given else None)
            (recode, recode_gold), classes = _union([classes, gold_classes], "label")
            said = recode[said]
            gold_codes = _gold_codes(gold.assign(label=recode_gold[right]), items, predicates)

        warn_of_missing_as_text(workers, "worker")
        if not classes_given:
            warn_of_missing_as_text(classes, "label")
        groups = {} if groups is None else dict(groups)
        worker_groups = as_series(groups.get(name) for name in workers.tolist()).to_numpy()
        return _arranged(
            row,
            items=items,
            predicates=predicates,
            workers=workers,
            classes=classes,
            predicate_codes=asked,
            worker_codes=voter,
            label_codes=said,
            gold_codes=gold_codes.astype(code_dtype(len(classes)), copy=False),
            worker_groups=worker_groups,
            worker_is_crowd=pd.Series(workers).isin(list(crowds)).to_numpy(),
            scores=scores,
            reasons=read_reasons(table["reason"]) if "reason" in table else None,
            classes_given=classes_given,
            items_given=items_given,
            items_numbered=np.bool_(are_row_numbers(items)),
        )

    @classmethod
    def from_wide(
        cls, table: Any, *, classes: Any = None, gold: Any = None, groups: Any = None
    ) -> Votes:
        """Read a table with one row per item and one column per worker.

        Parameters
        ----------
        table : DataFrame or array-like of shape (n_items, n_workers)
            Its index holds the item ids, or else a column "item". A blank, None, NaN or NA is no
            vote.
        classes : array-like, optional
            Fix which labels exist, and their order. By default they are those found, sorted.
        gold : str, mapping, Series or array-like, optional
            Trusted labels: a column of `table`, labels by item id, or one for each row.
        groups : mapping, optional
            By column, the group of each worker who errs together with others.

        Returns
        -------
        Votes
        """
        is_text = isinstance(table, np.ndarray) and table.dtype.kind == "U"
        if is_text and (classes is None or "nan" not in list(classes)):
            table = np.where(table == "nan", "", table)  # NumPy has made a text of NaN
        table = as_frame(table)
        if is_default(table.index) and "item" in table:
            table = table.set_index("item")
        if isinstance(gold, str):
            table, gold = table.drop(columns=gold), table[gold]
        distinct(table.columns, "worker")
        orders = {dtype for dtype in table.dtypes if getattr(dtype, "ordered", False)}
        if classes is None and len(orders) == 1:
            classes = orders.pop().categories
        return cls.from_long(
            melt(table, "worker"), items=table.index, classes=classes, gold=gold, groups=groups
        )

    @classmethod
    def from_multilabel(
        cls,
        table: pd.DataFrame,
        *,
        items: Any = None,
        choices: Any = None,
        separator: str | None = None,
        gold: Any = None,
        groups: Any = None,
        crowds: Any = (),
        item: str = "item",
        worker: str = "worker",
        label: str = "label",
    ) -> Votes:
        """Read a table with one row per answer, where an answer ticks any number of choices.

        Each choice becomes a predicate, on which an answer is a vote of 1 if it has that choice and
        of 0 if not. So an empty list says no to all, whereas a missing or blank cell abstains. A
        named worker's later answer on an item replaces the whole of the earlier one.

        Parameters
        ----------
        table : DataFrame
            Columns for the item and the label, and optionally the worker. A label is a list, set,
            tuple or array of choices, or a text such as ``"a|b"`` or ``"['a', 'b']"``. Choices
            that differ only in case, spaces or underscores are one.
        items, choices : array-like, optional
            Fix which exist, and their order. By default they are those found, sorted.
        separator : str, optional
            What stands between the choices in a text. By default a bar, or any other mark that
            :doc:`the other answers bear out </formats>`.
        gold : str, mapping, Series or DataFrame, optional
            Trusted answers, written as the labels are: a column of `table`, or answers by item id.
            Or else a frame indexed by item id, with a column of 1, 0 or NaN for some choices.
        groups : str or mapping, optional
            The group of each worker who errs together with others: a column, or groups by worker.
        crowds : list or str, optional
            Worker ids that each stand for many people, or a column that is true for those.
        item, worker, label : str
            The names of the columns.

        Returns
        -------
        Votes

        Examples
        --------
        >>> import pandas as pd
        >>> from skcrowd import Votes
        >>> table = pd.DataFrame({"item": [7, 7, 7], "label": [["cat", "dog"], ["dog"], []]})
        >>> votes = Votes.from_multilabel(table)
        >>> votes.predicates.tolist()
        ['cat', 'dog']
        >>> votes.counts()[0].tolist()  # the noes and the yeses of each
        [[2, 1], [1, 2]]
        """
        table = as_frame(table)
        _require(table, [item, label])
        if "predicate" in table and table["predicate"].nunique() > 1:
            raise ValueError(
                f"The table has the predicates {preview(table['predicate'].dropna().unique())}, "
                "but choices answer one question; give the rows of one."
            )
        trusted = _trusted_answers(gold, table, item)
        codes, ticks, choices = read_choices([*table[label], *trusted], choices, separator)
        said, right = np.split(codes, [len(table)])
        if not isinstance(gold, pd.DataFrame):
            is_known = right != MISSING
            gold = pd.DataFrame(ticks[right[is_known]], trusted.index[is_known], choices, int)

        # Every answer is a vote on every choice, so it replaces an earlier one, or abstains, whole.
        columns = {item, worker, *(name for name in (groups, crowds) if isinstance(name, str))}
        long = table.filter(columns).take(np.arange(len(table)).repeat(len(choices)))
        asked = pd.Categorical.from_codes(np.tile(np.arange(len(choices)), len(table)), choices)
        labels = np.vstack([ticks, np.full(len(choices), np.nan)])[said]
        return cls.from_long(
            long.assign(predicate=asked, label=labels.ravel()),
            items=items,
            predicates=choices,
            classes=[0, 1],
            gold=gold,
            groups=groups,
            crowds=crowds,
            item=item,
            worker=worker,
        )

    @classmethod
    def concat(cls, parts: Sequence[Votes]) -> Votes:
        """Stack the rows of several collections.

        Parameters
        ----------
        parts : sequence of Votes
            Their predicates, workers and classes are matched by name.

        Returns
        -------
        Votes
        """
        items = np.concatenate([part.items for part in parts])
        return combine(parts, np.arange(len(items)), items)

    def add(self, later: Votes) -> Votes:
        """Return these votes together with later ones on the same items.

        Parameters
        ----------
        later : Votes
            On some or all of these items, matched by id; or on as many rows, numbered from 0. Its
            named workers' votes and its gold labels take precedence.

        Returns
        -------
        Votes
        """
        rows = np.arange(len(self))
        places = rows if np.array_equal(later.items, self.items) else _places(later, self.items)
        return combine([self, later], np.append(rows, places), self.items)

    def to_long(self, *, full: bool = False) -> pd.DataFrame:
        """Return one row per vote: item, predicate (unless there is no name), worker and label.

        The columns `score` and `reason` follow if any vote has one.

        Parameters
        ----------
        full : bool, default=False
            Leave nothing out, so that the table can be :doc:`saved and read back </saving>`. It
            then always has `score`, `gold`, `group` and `crowd`, and a row without a label wherever
            an item has no vote on a predicate. If `classes` were given, the labels are an ordered
            categorical, unless they are booleans.

        Returns
        -------
        DataFrame
        """
        cell = self.rows * len(self.predicates) + self.predicate_codes
        if full:
            cell = np.append(cell, np.setdiff1d(np.arange(self.gold_codes.size), cell))
        order = np.argsort(cell, kind="stable") if full else np.arange(self.n_votes)
        row, predicate = np.divmod(cell[order], len(self.predicates))
        vote = np.where(order < self.n_votes, order, MISSING)
        worker = np.append(self.worker_codes, MISSING)[vote]
        label = np.append(self.label_codes, MISSING)[vote]
        columns: dict[str, Any] = {
            "item": self.items[row],
            "predicate": self.predicates[predicate],
            "worker": decode(worker, self.workers),
            "label": decode(label, self.classes),
        }
        if self.predicates.tolist() == [UNNAMED]:
            del columns["predicate"]
        if self.scores is not None:
            columns["score"] = np.append(self.scores, np.nan)[vote]
        if self.reasons is not None:
            columns["reason"] = decode(vote, self.reasons)
        if full:
            columns.setdefault("score", np.nan)
            columns["gold"] = decode(self.gold_codes[row, predicate], self.classes)
            columns["group"] = decode(worker, self.worker_groups)
            columns["crowd"] = np.append(self.worker_is_crowd, False)[worker]
        # From JSON, pandas reads a missing value among categorical booleans as False.
        if full and self.classes_given and self.classes.dtype != bool:
            columns["label"] = pd.Categorical.from_codes(label, self.classes, ordered=True)
        return pd.DataFrame(columns)

    def counts(self) -> Array:
        """Count the votes, in an array of shape (n_items, n_predicates, n_classes)."""
        shape = (len(self), len(self.predicates), len(self.classes))
        cell = (self.rows * shape[1] + self.predicate_codes) * shape[2] + self.label_codes
        return np.bincount(cell, minlength=np.prod(shape)).reshape(shape)

    def select(self, predicate: Any) -> Votes:
        """Keep the votes and gold labels of one predicate, and every row.

        Parameters
        ----------
        predicate : hashable
            One of `predicates`.

        Returns
        -------
        Votes
        """
        names = self.predicates.tolist()
        if predicate not in names:
            raise ValueError(f"Unknown predicate {predicate!r}; expected one of {preview(names)}.")
        if len(names) == 1:
            return self
        code = names.index(predicate)
        keep = self.predicate_codes == code
        kept = _take(vars(self), keep)
        kept["predicate_codes"] = np.zeros(keep.sum(), dtype=np.int8)
        return replace(
            self,
            predicates=self.predicates[[code]],
            indptr=np.append(0, np.cumsum(keep))[self.indptr],
            gold_codes=self.gold_codes[:, [code]],
            **kept,
        )

    @property
    def rows(self) -> Array:
        """The row number of each vote."""
        return np.repeat(np.arange(len(self)), np.diff(self.indptr))

    @property
    def n_labels(self) -> Array:
        """The number of votes and gold labels on each row."""
        return np.diff(self.indptr) + last_sum((self.gold_codes != MISSING).astype(np.intp))[:, 0]

    @property
    def labelled(self) -> Array:
        """Whether each row has a vote or a gold label."""
        return self.n_labels > 0

    @property
    def n_votes(self) -> int:
        """The number of votes."""
        return len(self.label_codes)

    @property
    def shape(self) -> tuple[int]:
        """``(n_items,)``, so that scikit-learn splits votes like any other target."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, key: Any) -> Votes:
        if isinstance(key, tuple) and key[1:] in ((), (...,)):  # scikit-learn's y[rows, ...]
            key = key[0]
        if isinstance(key, tuple) or np.ndim(key) > 1:
            raise IndexError("Votes are indexed by row alone; use select() for one predicate.")
        if not isinstance(key, slice):
            key = np.atleast_1d(key) if np.size(key) else np.array([], dtype=int)
        starts, stops = self.indptr[:-1][key], self.indptr[1:][key]
        indptr = np.append(0, np.cumsum(stops - starts))
        take = np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], stops - starts)
        return replace(
            self,
            items=self.items[key],
            indptr=indptr,
            gold_codes=self.gold_codes[key],
            **_take(vars(self), take),
        )

    def __iter__(self) -> Iterator[VoteRow]:
        return (VoteRow(self, row) for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        # Opaque rows, never majority labels: a tool that needs real labels must fail loudly.
        return np.fromiter(self, dtype=object, count=len(self))

    def __repr__(self) -> str:
        return (
            f"Votes({len(self)} items, {self.n_votes} votes, {len(self.workers)} workers, "
            f"{len(self.predicates)} predicates, {len(self.classes)} classes)"
        )


def join_by_item(parts: Sequence[Votes]) -> tuple[Votes, Array]:
    """Make one row of all rows that have the same id, in the order of the last of each.

    Also returns the position of that last row, among those of all the parts. Workers who have no
    vote are dropped.
    """
    are_alike = len({part.items.dtype.kind for part in parts}) == 1
    ids = [part.items if are_alike else part.items.astype(object) for part in parts]
    item, items = encode(np.concatenate(ids), "item")
    last = np.flatnonzero(~pd.Series(item).duplicated(keep="last"))
    rows = np.argsort(item[last])[item]
    return combine(list(map(_without_idle_workers, parts)), rows, items[item[last]]), last


def _places(later: Votes, items: Array) -> Array:
    """Return each later row's place among `items`: by id, or by position if it has no real id."""
    is_known = as_index(later.items).isin(items)
    if are_row_numbers(later.items) and len(later) == len(items):
        if not is_known.all():
            return np.arange(len(items))
        if later.items_given:
            raise ValueError(
                "The later votes' items are 0, 1, 2 and so on, and the earlier ones' are those "
                "numbers in another order. Build both with the same items=."
            )
    if not is_known.all():
        raise ValueError(
            f"Cannot add votes on the unknown item {preview(later.items[~is_known])}. "
            "Build both with the same items=, or use Votes.concat to append other items."
        )
    return lookup(later.items, distinct(items, "item"))


def _without_idle_workers(votes: Votes) -> Votes:
    active = np.setdiff1d(votes.worker_codes, [MISSING])
    recode = np.full(len(votes.workers) + 1, MISSING, dtype=votes.worker_codes.dtype)
    recode[active] = np.arange(len(active))
    return replace(
        votes,
        workers=votes.workers[active],
        worker_codes=recode[votes.worker_codes],
        worker_groups=votes.worker_groups[active],
        worker_is_crowd=votes.worker_is_crowd[active],
    )


def _require(table: pd.DataFrame, columns: list[str]) -> None:
    for name in columns:
        if name not in table:
            raise ValueError(f"No column {name!r} among {preview(table.columns, 20)}.")


def _trusted_answers(gold: Any, table: pd.DataFrame, item: str) -> pd.Series:
    """Return the gold that lists choices, by item id."""
    if isinstance(gold, str):
        _require(table, [gold])
        return table[gold].set_axis(table[item])
    if isinstance(gold, Mapping | pd.Series):
        return gold if isinstance(gold, pd.Series) else by_item(gold)
    if gold is not None and not isinstance(gold, pd.DataFrame):
        raise TypeError(
            "gold must be a column's name, answers by item id, or a frame with a column per "
            f"choice; got {type(gold).__name__}."
        )
    return as_series([])


def _complete(values: pd.Series, what: str, known: Any) -> tuple[Array, Array]:
    codes, vocabulary = encode(values, what, known)
    if (codes == MISSING).any():
        raise ValueError(
            f"Row {preview(values.index[codes == MISSING], 1)} names no {what}; "
            "fill it in, or drop the row."
        )
    return codes, vocabulary


def _predicates(table: pd.DataFrame, column: str, known: Any) -> tuple[Array, Array]:
    if known is not None and READING in list(known):
        codes, predicates = encode(table.get(column, [None] * len(table)), "predicate", known)
        return np.where(codes == MISSING, list(known).index(READING), codes), predicates
    if column in table and len(table) and (known is not None or table[column].notna().any()):
        return _complete(table[column], "predicate", known)
    predicates = distinct([UNNAMED] if known is None else known, "predicate")
    if len(predicates) > 1 and len(table):
        raise ValueError(f"A {column!r} column must say which of {preview(predicates)} is meant.")
    return np.zeros(len(table), dtype=np.int8), predicates


def _gold_codes(gold: pd.DataFrame, items: Array, predicates: Array) -> Array:
    """Spread a long table of the codes of gold labels over items (rows) and predicates."""
    gold = gold[gold["label"] != MISSING]
    row, _ = _complete(gold["item"], "item", items)
    column, _ = _predicates(gold, "predicate", predicates)
    codes = np.full((len(items), len(predicates)), MISSING, dtype=gold["label"].dtype)
    codes[row, column] = gold["label"]
    if len(clashes := gold["item"][codes[row, column] != gold["label"]]):
        raise ValueError(
            f"Item {preview(clashes, 1)} has two gold labels that differ; keep the right one."
        )
    return codes


def _scores(cells: pd.Series) -> Array | None:
    scores, is_bad = read_scores(cells)
    if is_bad.any():
        raise ValueError(
            f"A score is a probability of yes, from 0 to 1; got {preview(cells[is_bad], 3)}."
        )
    return None if np.isnan(scores).all() else scores


def _take(arrays: dict[str, Any], which: Array) -> dict[str, Any]:
    """Select from each of the arrays that have an entry per vote."""
    return {name: None if arrays[name] is None else arrays[name][which] for name in _PER_VOTE}


def _arranged(row: Array, **arrays: Any) -> Votes:
    """Sort votes into one canonical order, without abstentions and replaced votes."""
    worker, label = arrays["worker_codes"], arrays["label_codes"]
    repeats = np.append(arrays["worker_is_crowd"], True)[worker]
    # One number orders the votes by row, predicate and worker. It holds the label only for workers
    # whose repeats all count, so that anybody else's votes stay in their order of arrival.
    key = row.astype(np.int64)
    for size, codes in [
        (len(arrays["predicates"]), arrays["predicate_codes"]),
        (len(arrays["workers"]) + 1, worker),
        (len(arrays["classes"]), label * repeats),
    ]:
        key *= size
        key += codes
    order = np.argsort(key, kind="stable")
    if (label == MISSING).any():
        order = order[label[order] != MISSING]
    key = key[order]
    is_replaced = key[:-1] == key[1:]
    del key  # eight bytes a vote
    if is_replaced.any():
        order = order[np.append(~is_replaced, True) | repeats[order]]
    indptr = np.searchsorted(row[order], np.arange(len(arrays["items"]) + 1, dtype=row.dtype))
    indptr = indptr.astype(code_dtype(max(len(order), 2**16)))
    return Votes(indptr=indptr, **arrays | _take(arrays, order))


def _joined(parts: Sequence[Votes], name: str, blank: Any) -> Array | None:
    """Concatenate the scores or the reasons, if any part has them."""
    found = [getattr(part, name) for part in parts]
    if all(values is None for values in found):
        return None
    pairs = zip(parts, found, strict=True)
    return np.concatenate([np.full(p.n_votes, blank) if v is None else v for p, v in pairs])


def _union(vocabularies: list[Array], what: str) -> tuple[list[Array], Array]:
    """Merge vocabularies, and return for each the new code of every old one, `MISSING` last."""
    first = vocabularies[0]
    if all(np.array_equal(other, first) for other in vocabularies[1:]):
        codes = np.append(np.arange(len(first)), MISSING).astype(code_dtype(len(first)))
        return [codes] * len(vocabularies), first
    codes, merged = encode(np.concatenate([v.astype(object) for v in vocabularies]), what)
    pieces = np.split(codes, np.cumsum([len(vocabulary) for vocabulary in vocabularies])[:-1])
    return [np.append(piece, MISSING).astype(codes.dtype) for piece in pieces], merged


def combine(parts: Sequence[Votes], rows: Array, items: Array) -> Votes:
    """Merge collections. `rows` has the place in the result of each of their rows in turn."""
    places = np.split(rows, np.cumsum([len(part) for part in parts])[:-1])
    asked, predicates = _union([part.predicates for part in parts], "predicate")
    voter, workers = _union([part.workers for part in parts], "worker")
    said, classes = _union([part.classes for part in parts], "label")
    gold = np.full((len(items), len(predicates)), MISSING, dtype=code_dtype(len(classes)))
    groups = np.full(len(workers), None)
    is_crowd = np.zeros(len(workers), dtype=bool)
    columns = []
    for part, place, p, w, c in zip(parts, places, asked, voter, said, strict=True):
        columns.append(
            (place[part.rows], p[part.predicate_codes], w[part.worker_codes], c[part.label_codes])
        )
        row, column = np.nonzero(part.gold_codes != MISSING)
        gold[place[row], p[column]] = c[part.gold_codes[row, column]]
        grouped = pd.notna(part.worker_groups)
        groups[w[:-1][grouped]] = part.worker_groups[grouped]
        is_crowd[w[:-1]] |= part.worker_is_crowd
    row, predicate, worker, label = map(np.concatenate, zip(*columns, strict=True))
    return _arranged(
        row,
        items=items,
        predicates=predicates,
        workers=workers,
        classes=classes,
        predicate_codes=predicate,
        worker_codes=worker,
        label_codes=label,
        gold_codes=gold,
        worker_groups=groups,
        worker_is_crowd=is_crowd,
        scores=_joined(parts, "scores", np.nan),
        reasons=_joined(parts, "reasons", None),
        classes_given=parts[0].classes_given & (classes is parts[0].classes),
        items_given=np.all([part.items_given for part in parts]),
        items_numbered=np.all([part.items_numbered for part in parts]) | are_row_numbers(items),
    )
