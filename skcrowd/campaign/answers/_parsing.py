"""Validate a user's table of answers, and put its rows in the ledger's terms."""

import os
import warnings
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from skcrowd._decision.identity import Answer, spellings
from skcrowd._utils import Array, preview
from skcrowd.campaign.answers._cells import BLANK, as_text, column, labels_of, refuse, rows_of
from skcrowd.campaign.answers._texts import check_texts
from skcrowd.campaign.storage._books import PAIR, Books
from skcrowd.campaign.storage._database import Database
from skcrowd.votes import READING, read_scores


def parse(
    db: Database, books: Books, table: pd.DataFrame, folder: Path, gold: bool, score: str | None
) -> list[Answer]:
    """Return an answer for each label and gold label. Its `row` is its position in the table."""
    settings = books.settings
    scores = _scores(table, books, score)
    labels = labels_of(table, "label", settings.classes, required=score is None)
    labels = np.where((labels == BLANK) & ~np.isnan(scores), scores >= 0.5, labels)
    trusted = labels_of(table, "gold", settings.classes, required=False)
    filled = np.flatnonzero((labels != BLANK) | (trusted != BLANK))
    table, labels, trusted = table.iloc[filled], labels[filled], trusted[filled]

    quoted = column(table, "request").str.replace(r"[.,]0+$", "", regex=True)
    requests = books.requests.set_index(books.requests["request"].astype(str)).reindex(quoted)
    requests = requests.reset_index(drop=True)
    rows = pd.DataFrame({"item": _items(table, books, requests)})
    rows["source"] = _sources(table, folder)
    rows["worker"] = _workers(table, books)
    rows["predicate"] = _questions(table, books, rows, requests)
    refuse(
        table,
        (quoted != "") & (requests[PAIR] != rows[PAIR]).any(axis=1),
        lambda i: (
            f"quotes request {quoted[i]!r}, which this campaign did not make for that item and "
            "predicate; check that whole rows were sorted, or clear the cell."
        ),
    )
    check_texts(db, table, rows["item"].to_numpy(), (quoted != "").to_numpy())
    rows = rows.assign(
        pair=books.pairs(rows),
        label=labels,
        score=scores[filled],
        reason=_reasons(table, books, rows["predicate"].to_numpy(), labels),
        gold=gold,
        request=requests["request"].fillna(0).astype(int),
        time=_times(table),
        delivery=0,
        row=filled,
    )
    _warn_of_undeclared_models(rows, books)
    rows["answer"] = _answer_ids(table, rows)
    if not gold:
        rows["worker"] = rows["worker"].mask(rows["worker"] == "", requests["worker"].fillna(""))
        rows["worker"] = _signed_by_file(rows, books)
        _refuse_contradictions(table, rows, books)
    from_column = rows.assign(worker="", label=trusted, gold=True, request=0, score=np.nan)
    from_column = from_column.assign(reason="", answer="", time="")
    return as_answers(pd.concat([rows[labels != BLANK], from_column[trusted != BLANK]]))


def as_answers(rows: pd.DataFrame) -> list[Answer]:
    """Turn a frame with the fields of `Answer` into a list, with None for what is blank."""
    names = "pair worker label score reason gold request answer time source delivery row".split()  # noqa: SIM905
    cells = rows[names].to_numpy(dtype=object, copy=True)
    cells[pd.isna(cells)] = None
    cells[cells == ""] = None
    return [Answer(*row) for row in cells.tolist()]


def _items(table: pd.DataFrame, books: Books, requests: pd.DataFrame) -> Array:
    # A spreadsheet saves 007 as 7. The request shows which item was meant.
    typed = column(table, "item", required=True)
    meant = requests["item"].map(as_text(books.ids)).fillna("").astype(str)
    shortened = meant.str.replace(r"^0+(?=\d)", "", regex=True)
    lost_zeros = (typed != "") & (shortened == typed.str.replace(r"[.,]0+$", "", regex=True))
    table = table.assign(item=typed.mask(lost_zeros, meant).to_numpy())
    return rows_of(table, books.ids)


def _sources(table: pd.DataFrame, folder: Path) -> pd.Series:
    """Name each row's file as seen from the campaign, so that the two can be moved together."""

    def seen_from_folder(file: str) -> str:
        try:
            return PurePath(os.path.relpath(Path(file).resolve(), folder.resolve())).as_posix()
        except ValueError:  # on another drive
            return file

    files = column(table, "file" if "line" in table else "")
    return files.map({file: file and seen_from_folder(file) for file in files.unique()})


def _workers(table: pd.DataFrame, books: Books) -> pd.Series:
    typed = column(table, "worker")
    spelled = spellings(typed.unique(), books.names)
    return typed.map(lambda name: spelled.get(name, name)).astype(object)


def _signed_by_file(rows: pd.DataFrame, books: Books) -> pd.Series:
    """Take a file that names nobody for the work of the known worker whose name it bears."""
    workers, known = rows["worker"].copy(), {name.casefold(): name for name in books.names}
    for source, part in rows.groupby("source"):
        name = known.get(PurePath(source).stem.casefold())
        if name and not any(part["worker"]) and part["pair"].is_unique:
            warnings.warn(f"Read {source} as the answers of {name!r}.", stacklevel=2)
            workers[part.index] = name
    return workers


def _questions(
    table: pd.DataFrame, books: Books, rows: pd.DataFrame, requests: pd.DataFrame
) -> Array:
    """Return the number of each row's question. Without one, it is its request's, or a reading."""
    typed, questions = column(table, "predicate"), books.settings.questions
    numbers = {name.casefold(): number for number, name in enumerate(questions)}
    whole = len(questions) - 1
    found = typed.str.casefold().map({READING: whole, "": whole} | numbers)
    refuse(
        table,
        found.isna(),
        lambda i: f"has the predicate {typed[i]!r}; expected one of {preview(questions, 21)}.",
    )
    unsaid = (typed == "") & requests["predicate"].isna()
    if whole and unsaid.any():
        parts = books.pending[books.pending["predicate"] < whole]
        readers = [name for name, worker in books.settings.workers.items() if worker.reads]
        could_owe = ~rows["worker"].isin([*readers, *books.settings.model_voters])
        refuse(
            table,
            unsaid & could_owe & rows["item"].isin(parts["item"]),
            lambda _: (
                "names no predicate, although one was asked about that item; give a column "
                f"'predicate', with {READING!r} for an answer to the whole rule."
            ),
        )
    return found.mask((typed == "") & ~unsaid, requests["predicate"]).to_numpy(dtype=int)


def _scores(table: pd.DataFrame, books: Books, name: str | None) -> Array:
    if name is None:
        return np.full(len(table), np.nan)
    if books.settings.classes:
        raise ValueError(
            "A score is a probability of yes, so a campaign of classes takes none. "
            "Leave --score-column or score= out."
        )
    typed = column(table, name, required=True)
    scores, is_bad = read_scores(typed)
    refuse(
        table,
        is_bad,
        lambda i: f"has the score {typed[i]!r}; expected a probability of yes, from 0 to 1.",
    )
    return scores


def _warn_of_undeclared_models(rows: pd.DataFrame, books: Books) -> None:
    declared = [*books.settings.screeners, *books.settings.workers, *books.settings.model_voters]
    scorers = rows.loc[rows["score"].notna() & ~rows["worker"].isin(declared), "worker"]
    if len(scorers):
        warnings.warn(
            f"The scores of {preview(scorers.replace('', 'no name').unique())} are reported as a "
            "person's. If they are a model's, name it as the worker and as a --model-voter.",
            stacklevel=2,
        )


def _reasons(table: pd.DataFrame, books: Books, questions: Array, labels: Array) -> pd.Series:
    """Return the predicate that each reading of no names. Other answers have no use for one."""
    predicates = books.settings.predicates
    typed = column(table, "reason").where((questions == len(predicates)) & (labels == 0), "")
    found = typed.str.casefold().map({name.casefold(): name for name in ["", *predicates]})
    refuse(
        table,
        found.isna(),
        lambda i: (
            f"has the reason {typed[i]!r}; expected one of {preview(predicates, 20)}, or a blank. "
            "--reason TEXT=PREDICATE says what it means."
        ),
    )
    return found


def _times(table: pd.DataFrame) -> pd.Series:
    """Return the times in UTC. A column of that name that holds anything else is the user's own."""
    if "time" not in table or not pd.api.types.infer_dtype(table["time"]).startswith("datetime"):
        return column(table, "")
    times = pd.to_datetime(table["time"], utc=True).dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return as_text(times)


def _answer_ids(table: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Return the platform's ids, unless the column plainly holds the answers and not their ids."""
    ids = column(table, "answer")
    named = rows[PAIR].assign(id=ids, file=rows["source"], time=rows["time"])[ids != ""]
    is_label = labels_of(named, "id", required=False, strict=False) > BLANK
    return column(table, "") if is_label.all() or named.duplicated().any() else ids


def _refuse_contradictions(table: pd.DataFrame, rows: pd.DataFrame, books: Books) -> None:
    crowds = [name for name, worker in books.settings.workers.items() if worker.many]
    unsigned = rows["worker"].isin(["", *crowds]) & (rows["request"] > 0) & (rows["label"] != BLANK)
    unsigned &= (rows["answer"] == "") & (rows["time"] == "")
    first = rows["label"].groupby([unsigned, rows["source"], rows["request"]]).transform("first")
    refuse(
        table,
        unsigned & (rows["label"] != first),
        lambda i: (
            f"contradicts another anonymous answer to request {rows['request'][i]}; "
            "name the workers."
        ),
    )
