"""Read votes from any number of files, each by the rules of the platform that exported it."""

import fnmatch
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import ROUNDED, WAS_ROUNDED, PathLike, kind_of, warn, where
from skcrowd.io._sheet import Sheet, check_file_options
from skcrowd.io.platforms._label_studio import label_studio
from skcrowd.io.platforms._labels import harmonise, in_order, map_reasons, meaning, with_times
from skcrowd.io.platforms._long import VoteFile, picked
from skcrowd.io.platforms._marketplaces import appen, mturk, toloka
from skcrowd.io.platforms._nested import argilla, prodigy, zooniverse
from skcrowd.io.platforms._screening import NOTE, asreview, covidence, label_columns, rayyan
from skcrowd.io.platforms._table import HEADINGS, own_table
from skcrowd.votes import EACH, fold

# Each format's name in a message, and its reader.
READERS = {
    "table": ("a table", own_table),
    "mturk": ("MTurk's export", mturk),
    "label_studio": ("Label Studio's export", label_studio),
    "toloka": ("Toloka's export", toloka),
    "appen": ("Appen's export", appen),
    "rayyan": ("Rayyan's export", rayyan),
    "prodigy": ("Prodigy's export", prodigy),
    "argilla": ("Argilla's export", argilla),
    "zooniverse": ("Zooniverse's export", zooniverse),
    "asreview": ("ASReview's export", asreview),
    "covidence": ("Covidence's export", covidence),
}
# Headings that together only one platform has, with a * for a question's name. A table that was
# made from an export and kept one of them is still the user's own. ASReview is first, as it keeps
# the columns that it was given.
_SIGNATURES = [
    ("asreview", ["asreview_label"]),
    ("asreview", ["asreview_ranking"]),
    ("asreview", ["asreview_prior", "included"]),
    ("covidence", ["Covidence #"]),
    ("rayyan", ["article_id", "key", "value", "created_at"]),
    ("rayyan", ["key", "notes", "pubmed_id", "pmc_id"]),
    ("prodigy", ["answer", "_input_hash"]),
    ("prodigy", ["answer", "_task_hash"]),
    ("prodigy", ["answer", "_view_id"]),
    ("prodigy", ["answer", "_annotator_id"]),
    ("prodigy", ["answer", "_session_id"]),
    ("argilla", ["fields", "responses"]),
    ("argilla", ["_server_id"]),
    ("argilla", ["annotation", "annotation_agent"]),
    ("zooniverse", ["classification_id", "annotations"]),
    ("zooniverse", ["subject_ids", "annotations"]),
    ("label_studio", ["id", "annotator", "annotation_id"]),
    ("label_studio", ["data", "annotations"]),
    ("label_studio", ["data", "completions"]),
    ("label_studio", ["task", "result", "completed_by"]),
    ("appen", ["_unit_id", "_worker_id"]),
    ("appen", ["_unit_id", "_trusted_judgments"]),
    ("argilla", ["*.responses.users"]),
    ("argilla", ["*.suggestion.agent"]),
    ("argilla", ["*-suggestion-metadata"]),
    ("argilla", ["external_id", "*-suggestion"]),
    ("mturk", ["HITId", "WorkerId", "Answer.*"]),
    ("toloka", ["ASSIGNMENT:worker_id", "OUTPUT:*"]),
]
# Two tools write their decisions into the records' notes.
_NOTES = {"asreview": NOTE, "rayyan": "RAYYAN-INCLUSION"}
_RIS = re.compile(r"^TY\s{1,3}-", re.MULTILINE)


def read_votes(
    paths: PathLike | Iterable[PathLike],
    *,
    format: str = "table",
    item: str | None = None,
    answers: str | Sequence[str] | Mapping[str, str] | None = None,
    labels: Mapping[Any, Any] | None = None,
    reasons: Mapping[str, str | None] | None = None,
    worker_per_file: bool | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> pd.DataFrame:
    r"""Read the votes of one or more files into a long table.

    Parameters
    ----------
    paths : path-like or list of path-like
        The files, each of which may be packed as ``.gz`` if it is text.
    format : str, default="table"
        Or ``"mturk"``, ``"label_studio"``, ``"toloka"``, ``"appen"``, ``"rayyan"``, ``"prodigy"``,
        ``"argilla"``, ``"zooniverse"``, ``"asreview"`` or ``"covidence"``. An export that is given
        as a table is recognised, with a warning.
    item : str, optional
        The column that holds your own ids. A batch from :func:`write_batch` needs none.
    answers : str, list or dict, optional
        The questions to read, by the names you gave them; by default all. A dict also renames
        them. Several choices in one answer make one label, ``"a | b"``; ask for
        ``"question.a"`` to get ``"true"`` or ``"false"`` for one of them, or for
        ``"question.*"`` to get such a question for each. A table's labels are ``"label"``.
    labels : dict, optional
        What each label means, such as ``{"Ja": 1, "Nein": 0, "?": None}``, in any letter case.
        None is an abstention, and a label that is left out is an error. Without it, labels stay
        as typed, except that those which differ only in case get their commonest spelling.
    reasons : dict, optional
        The predicate that each reason for an exclusion names, such as
        ``{"wrong population": "older", "duplicate": None}``. A reason that is left out is an error.
        A vote with several gets the predicate that comes first here.
    worker_per_file : bool, optional
        Whether each file is one worker, named after it. By default this holds when several files
        are read, for each that names no worker, answers nothing twice and has no request ids.
    sheet : str, optional
        The worksheet of each workbook, if several have such a table.
    encoding : str, default="utf-8"
        The encoding of the files that are text.
    **options
        The other columns of a table, as :func:`read_table` lists them: `predicate`, `worker`,
        `label`, `gold`, `reason`, `score`, `voters` and `votes_on`.

    Returns
    -------
    DataFrame
        `item`, `predicate` (unless no question is named), `worker`, `label` and `gold`, as strings
        or None, and the `file` and `line` that each vote came from. Pass it to
        ``Votes.from_long(table, gold="gold")``. ``attrs["dropped"]`` counts what was left out, by
        reason, and ``attrs["item_column"]`` says where the ids came from.

        Where the file has them, there are also `answer` (the platform's id for it, unique within an
        item and a predicate), `time` (in UTC; the oldest row then comes first), `text` (the item as
        the voter saw it), `reason`, and `score` if its column was named.

    See Also
    --------
    read_table : The layouts that a table of votes may have.
    read_items : Read the items that the votes are about.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_votes
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ann, bo = pathlib.Path(folder, "ann.csv"), pathlib.Path(folder, "bo.csv")
    ...     _ = ann.write_text("item,label\n007,Ja\n"), bo.write_text("item,label\n007,nein\n")
    ...     read_votes([ann, bo], labels={"ja": 1, "nein": 0})[["item", "worker", "label"]]
      item worker label
    0  007    ann     1
    1  007     bo     0
    """
    if format not in READERS:
        raise ValueError(f"Unknown format {format!r}; expected one of {preview(READERS, 20)}.")
    files = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not files or len({file.resolve() for file in files}) < len(files):
        raise ValueError(f"Expected one or more different files, got {[*map(str, files)]}.")
    check_file_options(files, sheet, encoding)
    if unknown := options.keys() - {*HEADINGS, "voters", "votes_on"}:
        raise ValueError(f"There is no option {preview(sorted(unknown))}; leave it out.")
    options |= {name: list(_named(options.get(name))) for name in ("voters", "votes_on")}
    options = {name: value for name, value in (options | {"item": item}).items() if value}
    sources = [
        VoteFile(path, encoding, sheet, dict(options), _named(answers), labels is not None, format)
        for path in files
    ]
    tables = [_checked(source, _read_file(source)) for source in sources]
    if len({"predicate" in table for table in tables}) > 1:
        lacking = [str(f) for f, t in zip(files, tables, strict=True) if "predicate" not in t]
        raise ValueError(f"{preview(lacking)} has no predicate column but the others do; add one.")
    if len(files) > 1 and all(source.format == "label_studio" for source in sources):
        _check_installations(tables, not item and sources[0].item_column == "id", worker_per_file)
    if any(name.endswith(f".{EACH}") for name in _named(answers)):
        _check_choices(files, tables)

    distinct = len({file.stem.casefold() for file in files}) == len(files)
    for file, table in zip(files, tables, strict=True):
        if worker_per_file or (worker_per_file is None and len(files) > 1 and _one_person(table)):
            table["worker"] = name = file.stem if distinct else str(file)
            if "answer" in table:  # whose ids are unique only within the file
                table["answer"] = [id_ and f"{name}:{id_}" for id_ in table["answer"]]
    dropped = sum((source.dropped for source in sources), Counter[str]())
    table = in_order(harmonise(pd.concat(tables, ignore_index=True), labels), dropped)
    counts = {reason: int(count) for reason, count in dropped.items() if count}
    table.attrs = {"dropped": counts, "item_column": sources[0].item_column}
    return map_reasons(table, reasons) if reasons else table


def _named(names: Any) -> dict[str, str | None]:
    """Return one name, a list or a dict of them, each with its new name if it has one."""
    if isinstance(names, Mapping):
        return dict(names)
    return dict.fromkeys([names] if isinstance(names, str) else names or ())


def _read_file(file: VoteFile) -> pd.DataFrame:
    """Read a file in its format. One that is given as a table may turn out to be an export."""
    given = file.format
    if given == "table":
        file.format = _recognise(file)
    name, read = READERS[file.format]
    try:
        table = read(file)
    except ValueError as error:
        if file.format == given or name.partition("'")[0] in str(error):
            raise
        raise ValueError(f"{error} It was read as {name}.") from None
    if file.options:
        raise ValueError(
            f"{file.path} is {name}, whose reader finds the votes itself and has no use for "
            f"{preview(file.options)}. Leave that out, and choose questions with --answer, not "
            "with --label-column."
        )
    if file.format != given:
        warn(
            f"Read {file.path} as {name} (format {file.format!r}), with the items in "
            f"{file.item_column!r}."
        )
    return table


def _recognise(file: VoteFile) -> str:
    """Return a file's format, and take up the columns in it that have a table's headings."""
    text, options = file.text, file.options
    if not file.is_json and kind_of(file.path) not in (".csv", ".tsv") and _RIS.search(text):
        if format := _by_notes(file):
            return format
        raise ValueError(
            f"{file.path} is RIS without decisions from ASReview or Rayyan; expected votes. If it "
            "is a list from Covidence, export that as CSV."
        )
    expected = [name for _, names in _SIGNATURES for name in names if "*" not in name]
    for value in ["item", "worker", "label", *file.answers, *options.values()]:
        expected += value if isinstance(value, list) else [value]
    try:
        headings = list(map(fold, file.header(expected)))
    except ValueError:  # the reader of tables says what is wrong
        return "table"
    fitting = (
        format
        for format, names in _SIGNATURES
        if all(fnmatch.filter(headings, fold(name)) for name in names)
    )
    format = next(fitting, "") or (_by_notes(file) if "notes" in headings else "")
    if not format:
        return "table"
    if _has_own_votes(file, format, headings):
        warn(
            f"{file.path} is {READERS[format][0]}, but was read as a table: its labels come from "
            "columns in which that tool keeps no decision."
        )
        return "table"
    roles = ["item"]
    # These have a column for each answer, so one may hold the labels as in a table.
    is_flat = format in ("mturk", "label_studio", "toloka", "appen", "asreview")
    if is_flat and ("label" in options or "label" in headings):
        roles += ["predicate", "worker", "gold", "reason"]
        is_table = options or set(roles).intersection(headings)
        roles += ["label"] if is_table and not file.answers and format != "asreview" else []
    file.options = {role: role for role in roles if role in headings} | options
    return format


def _by_notes(file: VoteFile) -> str:
    formats = [format for format, note in _NOTES.items() if re.search(note, file.text)]
    if len(formats) > 1:  # each tool keeps the notes that it was given
        raise ValueError(
            f"{file.path} has decisions from both ASReview and Rayyan in its notes. Say which to "
            "read, with the format 'asreview' or 'rayyan' (--format)."
        )
    return "".join(formats)


def _has_own_votes(file: VoteFile, format: str, headings: list[str]) -> bool:
    """Say whether the votes to read are in columns that somebody added to a list of records."""
    labelled = label_columns(headings)[-1:] if format == "asreview" else []
    decisions = {"asreview": labelled or ["notes"], "rayyan": ["notes", "value"], "covidence": []}
    if format not in decisions:
        return False
    columns = [*file.options.get("voters", ()), *file.answers]
    columns += [file.options[role] for role in ("label", "score") if role in file.options]
    if not columns:  # beside ASReview's own labels, such a column came with the imported records
        return "label" in headings and not labelled
    return any(name in headings and name not in decisions[format] for name in map(fold, columns))


def _checked(file: VoteFile, table: pd.DataFrame) -> pd.DataFrame:
    """Pick and check the votes that a reader found, and say where each came from."""
    table = picked(file, table).sort_index(kind="stable")
    if file.format != "table":
        is_blank = (table["label"] == "") & (table["gold"] == "")
        table = file.without(table, is_blank.map({True: "blank", False: ""}))
    if table.empty and not +file.dropped:
        raise ValueError(f"{file.path} has no votes in it; expected at least one.")
    if len(table) and meaning(last := table["item"].iloc[-1]) in ("total", "totals", "sum"):
        place = where(file.path, table.index[-1])
        warn(f"{place}: read {last!r} as an item. If it is not, delete it.")
    sheet = Sheet(file.path, table)
    first = [name for name in ("item", "predicate", "worker", "label", "gold") if name in table]
    for name in ("item", "predicate"):
        if name in table:
            sheet.refuse(table[name] == "", f"the {name} is blank. Fill it in, or delete the row.")
    if "request" not in table:
        sheet.refuse_like(ROUNDED, WAS_ROUNDED, table["item"])
    table = table.assign(file=str(file.path), line=table.index)
    unused = [name for name in ("answer", "time", "text") if not any(table.get(name, ()))]
    table = table[first + [name for name in table if name not in first + unused]]
    if "answer" in table:
        # A file that was saved again has 12.0 for 12, and may have lost a long number's digits.
        resaved = re.compile(rf"^(\d+)\.0$|^{ROUNDED}")
        table = table.assign(answer=[resaved.sub(r"\1", id_) for id_ in table["answer"]])
    return with_times(table, file.time_format) if "time" in table else table.copy()


def _check_choices(files: list[Path], tables: list[pd.DataFrame]) -> None:
    """Warn where a file has no question for a choice, because nobody in it made that choice."""
    every = {fold(name): name for table in tables for name in table["predicate"].unique()}
    for file, table in zip(files, tables, strict=True):
        if lacking := every.keys() - set(map(fold, table["predicate"].unique())):
            names = sorted(every[key] for key in lacking)
            warn(
                f"{file} has no votes on {preview(names)}, as nobody in it chose that. To count "
                "its answers as 'false' there, join the files into one."
            )


def _one_person(table: pd.DataFrame) -> bool:
    repeats = table.filter(["item", "predicate"]).duplicated().any()
    return not any(table["worker"]) and not repeats and "request" not in table


def _check_installations(
    tables: list[pd.DataFrame], has_task_ids: bool, worker_per_file: bool | None
) -> None:
    """Refuse to guess whether each annotator ran Label Studio, where the first user is always 1."""
    if worker_per_file is None and sum(set(table["worker"]) == {"1"} for table in tables) > 1:
        raise ValueError(
            "Several files have only annotator 1. Say whether they are different people, with "
            "worker_per_file=True or False (--worker-per-file or --no-worker-per-file)."
        )
    if worker_per_file and has_task_ids:
        raise ValueError(
            "Task ids differ between installations of Label Studio; name the item column "
            "(--item-column)."
        )


def read_table(path: PathLike, *, item: str | None = None, **options: Any) -> pd.DataFrame:
    r"""Read votes from a CSV, TSV, .xlsx or JSON Lines table.

    The table has one row per vote, or a column per question (`answers`), per worker (`voters`) or
    per item (`votes_on`). Headings match in any letter case, and titles above them are skipped.
    One with a row per vote keeps its other columns, and its rows with a blank label. A platform's
    export is recognised and read by that platform's rules, with a warning.

    Parameters
    ----------
    path : path-like
        The file.
    item : str, optional
        The column of ids; by default ``item`` or ``task``. With `voters` and no such column, the
        items are numbered from 1.
    **options
        Any option of :func:`read_votes`, and these:

        predicate, worker, label, gold, reason : str
            The headings of these columns, where they differ. Only the label must exist.
        score : str
            The column with the voter's own probability of yes. The label may then be missing.
        answers : str, list or dict
            The questions to read: values of the predicate column or, if there is none, the
            columns that hold the answers. A dict also renames them.
        voters : list of str
            The columns that each hold one worker's votes.
        votes_on : str or list of str
            The columns that each hold the votes on one item, where a row is one worker's. The
            heading is the item's id. A ``*`` stands for the id in several headings, as in
            ``"An owl? [*]"``; several such names are several questions.

    See Also
    --------
    read_votes : Reads several files, and describes the table that is returned.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "votes.csv")
    ...     _ = path.write_text("Round one\nID;Ann;Bo\n007;yes;no\n008;;no\n")
    ...     read_table(path, voters=["Ann", "Bo"])[["item", "worker", "label", "line"]]
      item worker label  line
    0  007    Ann   yes     3
    1  007     Bo    no     3
    2  008     Bo    no     4
    """
    return read_votes(path, format="table", item=item, **options)


def read_mturk(path: PathLike, *, item: str | None = None, **options: Any) -> pd.DataFrame:
    r"""Read the batch results of Amazon Mechanical Turk, without rejected assignments.

    Parameters
    ----------
    path : path-like
        The CSV file. Its radio buttons ``Answer.q.yes`` and ``Answer.q.no`` are the question ``q``.
    item : str, optional
        The input that holds your id, with or without ``Input.``; by default the ``HITId``. If a
        HIT shows several items, as ``image1`` and ``image2``, give ``"image"``: each is paired
        with the answers that have its number, and other answers are counted as left out.
    **options
        Passed to :func:`read_votes`, such as `answers` to choose the questions.

    See Also
    --------
    read_votes : Reads several files, and describes the table that is returned.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_mturk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "batch.csv")
    ...     _ = path.write_text(
    ...         "HITId,WorkerId,AssignmentStatus,Answer.q.yes,Answer.q.no\n"
    ...         "H1,W1,Submitted,true,false\nH1,W2,Rejected,false,true\n"
    ...     )
    ...     table = read_mturk(path)
    >>> table["label"].tolist(), table.attrs["dropped"]
    (['yes'], {'rejected': 1})
    """
    return read_votes(path, format="mturk", item=item, **options)


def read_label_studio(path: PathLike, *, item: str | None = None, **options: Any) -> pd.DataFrame:
    r"""Read Label Studio's annotations, without cancelled or rejected ones, drafts or predictions.

    Parameters
    ----------
    path : path-like
        A JSON, JSON-MIN, CSV or TSV export, or one annotation from a target storage. Only JSON
        marks ground truth, rejections and which fields are answers. In the others, the answers are
        by default ``label`` and the columns that differ between the annotations of a task. In
        JSON, a vote's `line` is its task's position in the file.
    item : str, optional
        The key of the tasks' data that holds your id; by default the task's id. An uploaded file
        gets its original name back, if no other upload shares it. Where a task lists several items
        that are classified one by one, give the list's key; other ids get ``#0``, ``#1`` and so on.
    **options
        Passed to :func:`read_votes`, such as `answers` to choose the questions.

    See Also
    --------
    read_votes : Reads several files, and describes the table that is returned.

    Examples
    --------
    >>> import json, pathlib, tempfile
    >>> from skcrowd.io import read_label_studio
    >>> result = {"from_name": "pet", "type": "choices", "value": {"choices": ["cat"]}}
    >>> task = {"id": 1, "data": {}, "annotations": [{"completed_by": 4, "result": [result]}]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "export.json")
    ...     _ = path.write_text(json.dumps([task]))
    ...     read_label_studio(path).iloc[0, :4].tolist()
    ['1', 'pet', '4', 'cat']
    """
    return read_votes(path, format="label_studio", item=item, **options)


def read_toloka(path: PathLike, *, item: str | None = None, **options: Any) -> pd.DataFrame:
    r"""Read Toloka's assignments, without rejected, expired and skipped ones.

    Parameters
    ----------
    path : path-like
        The TSV file. Its ``OUTPUT:`` fields are the questions, and ``GOLDEN:`` gives their gold.
    item : str, optional
        The input that holds your id, with or without ``INPUT:``. By default the task's id or, in
        a file without it, the only input.
    **options
        Passed to :func:`read_votes`, such as `answers` to choose the questions.

    See Also
    --------
    read_votes : Reads several files, and describes the table that is returned.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_toloka
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "assignments.tsv")
    ...     _ = path.write_text(
    ...         "INPUT:url\tOUTPUT:pet\tGOLDEN:pet\tASSIGNMENT:worker_id\na.png\tcat\tdog\tw1\n"
    ...     )
    ...     read_toloka(path).iloc[0, :5].tolist()
    ['a.png', 'pet', 'w1', 'cat', 'dog']
    """
    return read_votes(path, format="toloka", item=item, **options)


def read_appen(path: PathLike, *, item: str | None = None, **options: Any) -> pd.DataFrame:
    r"""Read Appen's full report, without tainted judgments.

    Parameters
    ----------
    path : path-like
        The report. It does not mark its answers, so by default they are the columns that have a
        ``_gold`` twin or differ between the judgments of a unit. A lone checkbox that was left
        blank is ``"false"``.
    item : str, optional
        The column that holds your id; by default ``_unit_id``.
    **options
        Passed to :func:`read_votes`, such as `answers` to choose the questions.

    See Also
    --------
    read_votes : Reads several files, and describes the table that is returned.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_appen
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "report.csv")
    ...     _ = path.write_text("_unit_id,_worker_id,spam,text\n1,7,true,Buy\n1,8,,Buy\n")
    ...     read_appen(path, answers="spam")["label"].tolist()
    ['true', 'false']
    """
    return read_votes(path, format="appen", item=item, **options)


def read_rayyan(path: PathLike, *, item: str | None = None, **options: Any) -> pd.DataFrame:
    r"""Read each reviewer's latest decision from Rayyan: Included, Excluded or Maybe.

    The votes have a `reason`, and a `predicate` only if `answers` names the question ``decision``.

    Parameters
    ----------
    path : path-like
        The articles as CSV or RIS, or ``customizations_log.csv``. The articles pool all reviewers'
        reasons, so from them only a sole exclusion gets one.
    item : str, optional
        The column that holds your id, such as ``doi``; by default Rayyan's key.
    **options
        Passed to :func:`read_votes`, such as `reasons` to name each exclusion's criterion.

    See Also
    --------
    read_votes : Reads several files, and describes the table that is returned.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_rayyan
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "articles.csv")
    ...     _ = path.write_text('key,notes\nrayyan-1,RAYYAN-INCLUSION: {"Ann "=>"Maybe"}\n')
    ...     read_rayyan(path).iloc[0, :3].tolist()
    ['rayyan-1', 'Ann', 'Maybe']
    """
    return read_votes(path, format="rayyan", item=item, **options)
