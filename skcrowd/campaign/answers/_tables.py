"""Lay requests out as a table, read the answers back, and say where a bad cell is."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path, PurePath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skcrowd._decision.identity import Answer, spellings
from skcrowd._utils import Array, preview
from skcrowd._utils.text import gist, whose_text
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.storage._database import Database, read_texts
from skcrowd.campaign.storage._settings import MAYBE
from skcrowd.campaign.storage._state import PAIR, CampaignState, Pool
from skcrowd.io import where
from skcrowd.votes import MISSING, NO, READING, YES, lookup, read_scores

Columns: TypeAlias = dict[str, Any]  # an array for each field of `Answer`
BLANK, UNKNOWN = -2, -3
_SPELLINGS = {1: YES, 0: NO, MAYBE: ("maybe", "unsure", "?"), BLANK: ("",)}
LABELS = {word: code for code, words in _SPELLINGS.items() for word in words}
_DECIMALS = re.compile(r"(?<=\d)[.,]0+$")


def worksheet(db: Database, state: CampaignState, pairs: pd.DataFrame) -> pd.DataFrame:
    """Lay pairs out for someone to answer: ids, the text and an empty label."""
    settings, pool = state.settings, state.pool
    records = pairs["record"] if "record" in pairs else pool.standing[pairs["item"]]
    sheet = pairs.assign(item=pool.record_ids[records], text=read_texts(db, records), label=None)
    sheet = state.with_names(sheet)
    if settings.classes:
        sheet["question"] = "One of: " + ", ".join(map(str, settings.classes))
    elif (is_reading := sheet["predicate"] == READING).any():
        sheet["question"] = sheet["predicate"].mask(is_reading, settings.rule_text)
        sheet["reason"] = None
    sheet.attrs = {"classes": settings.classes, "reasons": settings.predicates}
    order = [*PAIR, "question", "text", "worker", "label", "reason", "request"]
    return sheet.filter([*order, "yes", "no", "maybe", "votes"])


def withdraw_batch(db: Database, number: int) -> None:
    """Forget a batch that reached nobody, so that its screeners can still be given those pairs."""
    db.execute("DELETE FROM requests WHERE batch = ? AND state = 'pending'", [number])
    db.execute(
        "DELETE FROM batches WHERE batch = ? AND batch NOT IN (SELECT batch FROM requests)",
        [number],
    )


def still_pending(state: CampaignState, requests: pd.DataFrame) -> pd.DataFrame:
    """Select the open requests among the rows of a user's table."""
    if "request" not in requests:
        raise ValueError("Expected rows with a 'request' column, as ask() gives them.")
    is_meant = as_text(state.pending["request"]).isin(as_text(requests["request"]))
    return state.pending[is_meant.to_numpy()]


def find_pending(state: CampaignState, batch: int | None, worker: str | None) -> pd.DataFrame:
    """Select the open requests of one batch, one screener, or both."""
    pending = state.pending
    if batch is not None:
        # Counted among the batches that exist, since a withdrawn one leaves a gap.
        numbers = state.requests["batch"].unique()
        if not 1 <= abs(batch) <= len(numbers):
            raise ValueError(f"There is no batch {batch}; the campaign has {len(numbers)}.")
        pending = pending[pending["batch"] == numbers[batch - (batch > 0)]]
    if worker is not None:
        known = sorted({*state.team, *state.settings.screeners, *state.requests["worker"]} - {""})
        worker = spellings([worker], known).get(worker, worker)
        if worker not in known:
            raise ValueError(
                f"No screener {worker!r}; the campaign has {preview(known) or 'none'}."
            )
        pending = pending[pending["worker"] == worker]
    return pending


def parse(
    db: Database,
    state: CampaignState,
    table: pd.DataFrame,
    folder: Path,
    gold: bool,
    score: str | None,
) -> list[Answer]:
    """Return an answer for each label and gold label. Its `row` is its position in the table."""
    settings, scores = state.settings, _scores(table, state, score)
    labels = labels_of(table, "label", settings.classes, required=score is None)
    labels = np.where((labels == BLANK) & ~np.isnan(scores), scores >= 0.5, labels)
    trusted = labels_of(table, "gold", settings.classes, required=False)
    filled = np.flatnonzero((labels != BLANK) | (trusted != BLANK))
    table, labels, trusted = table.iloc[filled], labels[filled], trusted[filled]

    quoted = without_decimals(column(table, "request"))
    found = lookup(quoted, as_text(state.requests["request"]).to_numpy())
    no_request: Columns = {"request": 0, "item": MISSING, "predicate": MISSING, "worker": ""}
    asked = {name: np.append(state.requests[name], no_request[name])[found] for name in no_request}
    items, sources = rows_of(table, state.ids, asked["item"]), _sources(table, folder)
    workers = column(table, "worker")
    spelled = spellings(dict.fromkeys(workers), state.names)
    workers = np.array([spelled.get(name, name) for name in workers], dtype=object)
    questions = _questions(table, state, items, workers, asked["predicate"])
    is_misquoted = (quoted != "") & ((asked["item"] != items) | (asked["predicate"] != questions))
    problem = (
        "quotes request {!r}, which this campaign did not make for that item and predicate; "
        "check that whole rows were sorted, or clear the cell."
    )
    refuse(table, is_misquoted, problem, quoted)
    check_texts(db, table, items, quoted != "")
    shared = {"pair": items * state.shape[1] + questions, "source": sources, "row": filled}
    rows: Columns = shared | {
        "worker": workers,
        "label": labels,
        "score": scores[filled],
        "reason": _reasons(table, state, questions, labels),
        "gold": gold,
        "request": asked["request"],
        "time": _times(table),
    }
    _warn_of_undeclared_models(workers[~np.isnan(rows["score"])], state)
    rows["answer"] = _answer_ids(table, rows)
    if not gold:
        rows["worker"] = np.where(workers == "", asked["worker"], workers)
        _sign_by_file(rows, state)
        _refuse_contradictions(table, rows, state)
    from_column = shared | {"label": trusted, "gold": True}
    return as_answers(rows, labels != BLANK) + as_answers(from_column, trusted != BLANK)


def as_answers(columns: Mapping[str, Any], which: Array) -> list[Answer]:
    """Make answers of some rows of columns that are named after its fields. Blanks become None."""
    names = [field.name for field in fields(Answer) if field.name in columns]
    cells = np.array([np.broadcast_to(columns[name], len(which))[which] for name in names], object)
    cells[pd.isna(cells) | (cells == "")] = None
    return [Answer(**dict(zip(names, row, strict=True))) for row in cells.T.tolist()]


def _sources(table: pd.DataFrame, folder: Path) -> Array:
    """Name each row's file as seen from the campaign, so that the two can be moved together."""

    def seen_from_folder(file: str) -> str:
        try:
            return PurePath(os.path.relpath(Path(file).resolve(), folder.resolve())).as_posix()
        except ValueError:  # on another drive
            return file

    files = column(table, "file" if "line" in table else "")
    seen = {file: file and seen_from_folder(file) for file in set(files)}
    return np.array([seen[file] for file in files], dtype=object)


def _sign_by_file(rows: Columns, state: CampaignState) -> None:
    """Take a file that names nobody for the work of the known worker whose name it bears."""
    known = {name.casefold(): name for name in state.names}
    for source in sorted(set(rows["source"])):
        name, part = known.get(PurePath(source).stem.casefold()), rows["source"] == source
        if name and not any(rows["worker"][part]) and len(set(rows["pair"][part])) == part.sum():
            warnings.warn(f"Read {source} as the answers of {name!r}.", stacklevel=2)
            rows["worker"][part] = name


def _questions(
    table: pd.DataFrame, state: CampaignState, items: Array, workers: Array, asked: Array
) -> Array:
    """Return the number of each row's question. Without one, it is that `asked`, or a reading."""
    typed, questions = column(table, "predicate"), state.settings.questions
    numbers = {name.casefold(): number for number, name in enumerate(questions)}
    whole = len(questions) - 1
    known = {READING: whole, "": whole} | numbers
    found = codes_of(table, "predicate", typed, known, f"one of {preview(questions, 21)}")
    readers = [name for name, worker in state.settings.workers.items() if worker.reads]
    could_owe = ~np.isin(workers, [*readers, *state.settings.model_voters])
    is_asked_in_parts = state.count(state.pending)[items, :whole].any(axis=1)
    problem = (
        "names no predicate, although one was asked about that item; give a column "
        f"'predicate', with {READING!r} for an answer to the whole rule."
    )
    refuse(table, (typed == "") & (asked == MISSING) & could_owe & is_asked_in_parts, problem)
    return np.where((typed == "") & (asked != MISSING), asked, found)


def _scores(table: pd.DataFrame, state: CampaignState, name: str | None) -> Array:
    if name is None:
        return np.full(len(table), np.nan)
    if state.settings.classes:
        raise ValueError(
            "A score is a probability of yes, so a campaign of classes takes none. "
            "Leave --score-column or score= out."
        )
    typed = column(table, name, required=True)
    scores, is_bad = read_scores(pd.Series(typed, dtype=object))
    refuse(table, is_bad, "has the score {!r}; expected a probability of yes, from 0 to 1.", typed)
    return scores


def _warn_of_undeclared_models(scorers: Array, state: CampaignState) -> None:
    declared = {*state.settings.screeners, *state.settings.workers, *state.settings.model_voters}
    if names := [name or "no name" for name in dict.fromkeys(scorers) if name not in declared]:
        warnings.warn(
            f"The scores of {preview(names)} are reported as a person's. If they are a model's, "
            "name it as the worker and as a --model-voter.",
            stacklevel=2,
        )


def _reasons(table: pd.DataFrame, state: CampaignState, questions: Array, labels: Array) -> Array:
    """Return the predicate that each reading of no names. Other answers have no use for one."""
    predicates = state.settings.predicates
    typed = np.where((questions == len(predicates)) & (labels == 0), column(table, "reason"), "")
    names = np.array(["", *predicates], dtype=object)
    known = {name.casefold(): number for number, name in enumerate(names)}
    expected = f"one of {preview(predicates, 20)}, or a blank"
    advice = "--reason TEXT=PREDICATE says what it means"
    return names[codes_of(table, "reason", typed, known, f"{expected}. {advice}")]


def _times(table: pd.DataFrame) -> Array:
    """Return the times in UTC. A column of that name that holds anything else is the user's own."""
    if "time" not in table or not pd.api.types.infer_dtype(table["time"]).startswith("datetime"):
        return column(table, "")
    times = pd.to_datetime(table["time"], utc=True).dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return as_text(times).to_numpy()


def _answer_ids(table: pd.DataFrame, rows: Columns) -> Array:
    """Return the platform's ids, unless the column plainly holds the answers and not their ids."""
    ids = column(table, "answer")
    keys = zip(ids, rows["pair"], rows["source"], rows["time"], strict=True)
    named = [key for key in keys if key[0]]
    are_labels = all(cell.casefold() in LABELS for cell in ids)
    return column(table, "") if are_labels or len(set(named)) < len(named) else ids


def _refuse_contradictions(table: pd.DataFrame, rows: Columns, state: CampaignState) -> None:
    crowds = [name for name, worker in state.settings.workers.items() if worker.many]
    unsigned = np.isin(rows["worker"], ["", *crowds]) & (rows["request"] > 0)
    unsigned &= (rows["answer"] == "") & (rows["time"] == "") & (rows["label"] != BLANK)
    said: dict[Any, int] = {}
    keys = zip(unsigned, rows["source"], rows["request"], strict=True)
    first = list(map(said.setdefault, keys, rows["label"]))
    problem = "contradicts another anonymous answer to request {}; name the workers."
    refuse(table, unsigned & (rows["label"] != first), problem, rows["request"])


def check_texts(db: Database, table: pd.DataFrame, records: Array, asked: Array) -> None:
    """Refuse answers whose text is another item's or, unless a request vouches for it, nobody's.

    Two systems may number their items differently, so a join by id is checked against the texts.
    """
    if "text" not in table:
        return
    shown, own = column(table, "text").tolist(), read_texts(db, records)
    differ = [i for i in range(len(shown)) if shown[i] != own[i].strip()]
    if not differ:
        return
    pool = Pool.read(db, whole=True)
    ids, texts, works = (
        pool.record_ids.astype(object),
        pool.records["text"],
        pd.Series(pool.work_of),
    )
    owners = {gist(text): record for record, text in texts.items()}
    twins = works.groupby(works).indices
    whose = np.full(len(table), "", dtype=object)
    for i in differ:
        owner = whose_text(shown[i], records[i], texts.iloc[twins[works[records[i]]]], owners)
        if owner is None and not asked[i]:
            whose[i] = f"{shown[i][:60]!r} is not its own, {own[i][:60]!r}"
        elif owner is not None and owner != records[i]:
            whose[i] = f"{shown[i][:60]!r} is that of the item {ids[owner]!r}"
    problem = (
        "has the item {!r}, but its text {}. Name the column that holds the pool's ids with "
        "--item-column or, if the ids are right, give --ignore-text (in Python, drop the column "
        "'text')."
    )
    refuse(table, whose != "", problem, ids[records], whose)


def read_verdicts(db: Database, table: pd.DataFrame) -> dict[int, int | None]:
    """Validate the expert's answers, and return those that are news, by the sample's number.

    A "maybe" leaves its item unanswered.
    """
    pool = Pool.read(db)
    sample = Audits(db, pool).current.sample.set_index("record")
    labels = labels_of(table)
    table, labels = table[labels != BLANK], labels[labels != BLANK]
    records = rows_of(table, pool.record_ids)
    check_texts(db, table, records, np.zeros(len(records), dtype=bool))
    work = pool.work_of
    sampled = dict(zip(work[sample.index], sample.index, strict=True))
    records = np.array([r if r in sample.index else sampled.get(work[r], MISSING) for r in records])
    problem = (
        "has an item outside the audit's sample, and only random items can bound recall. "
        "Delete the row, or hand it in as the lead's answer, with --gold."
    )
    refuse(table, records == MISSING, problem)
    problem = "contradicts an earlier row; expected one answer per item, on all predicates."
    refuse(table, labels != pd.Series(labels).groupby(records).transform("first"), problem)
    sample = sample.loc[records].fillna(MAYBE)
    told = zip(sample["sample"].tolist(), sample["label"], labels.tolist(), strict=True)
    return {number: None if new == MAYBE else new for number, old, new in told if old != new}


def as_text(values: Any) -> pd.Series:
    """Spell cells alike whatever their type: 7, 7.0 and " 7" are "7", and a missing one is ""."""

    def spell(value: Any) -> str:
        return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()

    codes, distinct = pd.factorize(pd.Series(values))
    return pd.Series(np.array([*map(spell, distinct), ""], dtype=object)[codes], dtype=object)


def column(table: pd.DataFrame, name: str, required: bool = False) -> Array:
    """Return a column as text. An optional one that is absent is blank."""
    if name in table:
        return as_text(table[name]).to_numpy(copy=True)
    if required:
        raise ValueError(f"Expected a column {name!r}; got {preview(table.columns, 20)}.")
    return np.full(len(table), "", dtype=object)


def codes_of(
    table: pd.DataFrame, name: str, typed: Array, known: Mapping[str, int], expected: str
) -> Array:
    """Look up what was `typed` in a column, whatever its case, and refuse an unknown word."""
    codes = np.array([known.get(cell.casefold(), UNKNOWN) for cell in typed], dtype=int)
    refuse(table, codes == UNKNOWN, "has the {} {!r}; expected {}.", name, typed, expected)
    return codes


def without_decimals(cells: Array) -> Array:
    """Turn "7.0" into "7". A column with a gap in it is often saved as decimals."""
    return np.array([_DECIMALS.sub("", cell) for cell in cells], dtype=object)


def refuse(table: pd.DataFrame, bad: Any, problem: str, *parts: Array | str) -> None:
    """Refuse the whole table for its first bad row. Texts, or its cells, fill in the `problem`."""
    if not len(positions := np.flatnonzero(bad)):
        return
    first = positions[0]
    place = f"Row {table.index[first]}"
    if {"file", "line"} <= set(table.columns):
        place = where(table["file"].iloc[first], table["line"].iloc[first])
    others = f" {len(positions)} rows have this fault." if len(positions) > 1 else ""
    problem = problem.format(*(part if isinstance(part, str) else part[first] for part in parts))
    raise ValueError(f"{place} {problem}{others} Nothing was stored.")


def labels_of(
    table: pd.DataFrame, name: str = "label", classes: Sequence[Any] = (), required: bool = True
) -> Array:
    """Return the number of each class, or else 1 for yes and 0 for no; or `MAYBE` or `BLANK`."""
    typed, known = column(table, name, required), LABELS
    if classes:
        known = {word: code for word, code in LABELS.items() if code < 0}
        known |= {f"{label}.0": code for code, label in enumerate(classes)}
        known |= {str(label).casefold(): code for code, label in enumerate(classes)}
    expected = preview(classes, 20) if classes else "yes, no"
    return codes_of(table, name, typed, known, f"{expected}, maybe or a blank")


def word_for_maybe(classes: Sequence[Any]) -> str:
    """Return a way to say "maybe" that is no class, or else a blank."""
    taken = {str(label).casefold() for label in classes}
    return next((word for word in _SPELLINGS[MAYBE] if word not in taken), "")


def rows_of(table: pd.DataFrame, ids: Array, meant: Any = MISSING) -> Array:
    """Return the position among the ids of each row's item.

    A spreadsheet saves 007 as 7. That is mended where a request shows which item was `meant`.
    """
    typed, known = column(table, "item", required=True), as_text(ids).to_numpy()
    rows, whole = lookup(typed, known), without_decimals(typed)
    rows[rows == MISSING] = lookup(whole[rows == MISSING], known)
    for i in np.flatnonzero((meant != MISSING) & (meant != rows)):
        if re.sub(r"^0+(?=\d)", "", known[meant[i]]) == whole[i]:
            rows[i] = meant[i]
    if (is_unknown := rows == MISSING).any():
        first = typed[is_unknown][0]
        advice = f"expected an id of the pool, such as {known[0]!r}"
        if alike := [each for each in known if first and each.lstrip("0") == first.lstrip("0")]:
            advice = f"if that is {alike[0]!r}, format the column as text, or use .xlsx"
        refuse(table, is_unknown, "has the item {!r}; {}.", first, advice)
    return rows
