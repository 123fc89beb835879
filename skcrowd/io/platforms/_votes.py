"""Votes from any number of files in any of the formats."""

import inspect
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import PathLike
from skcrowd.io._sheet import check_file_options, file_options
from skcrowd.io.platforms._exports import PLATFORMS
from skcrowd.io.platforms._long import Answers, Labels, harmonise, named
from skcrowd.io.platforms._order import in_order, with_own_ids
from skcrowd.io.platforms._reasons import Reasons, map_reasons
from skcrowd.io.platforms._table import read_table
from skcrowd.votes import EACH, fold

READERS: dict[str, Callable[..., pd.DataFrame]] = {
    "table": read_table,
    **{format: platform.read for format, platform in PLATFORMS.items()},
}


def read_votes(
    paths: PathLike | Iterable[PathLike],
    *,
    format: str = "table",
    item: str | None = None,
    answers: Answers = None,
    labels: Labels = None,
    reasons: Reasons = None,
    worker_per_file: bool | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> pd.DataFrame:
    r"""Read the votes of one or more files into a long table.

    Parameters
    ----------
    paths : path-like or list of path-like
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
        Further arguments of :func:`read_table`, such as `score`.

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
    reader = READERS[format]
    if unknown := options.keys() - inspect.signature(reader).parameters.keys():
        raise ValueError(
            f"The {format} format has no option {preview(sorted(unknown))}; leave it out."
        )
    files = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not files or len({file.resolve() for file in files}) < len(files):
        raise ValueError(f"Expected one or more different files, got {[*map(str, files)]}.")
    check_file_options(files, sheet, encoding)
    options |= {"item": item, "answers": answers, "labels": labels}
    tables = [reader(file, **options, **file_options([file], sheet, encoding)) for file in files]
    if len({"predicate" in table for table in tables}) > 1:
        lacking = [str(f) for f, t in zip(files, tables, strict=True) if "predicate" not in t]
        raise ValueError(f"{preview(lacking)} has no predicate column but the others do; add one.")
    formats = {table.attrs.pop("format", format) for table in tables}
    if formats == {"label_studio"} and len(files) > 1:
        _check_installations(tables, item, worker_per_file)
    if any(name.endswith(f".{EACH}") for name in named(answers)):
        _check_choices(files, tables)

    distinct = len({file.stem.casefold() for file in files}) == len(files)
    for i, (file, table) in enumerate(zip(files, tables, strict=True)):
        if worker_per_file or (worker_per_file is None and len(files) > 1 and _one_person(table)):
            table["worker"] = pd.Series(file.stem if distinct else str(file), table.index, object)
            tables[i] = with_own_ids(table)
    if len(tables) == 1:
        return map_reasons(tables[0], reasons)
    results = None if labels is None else {label: label for label in labels.values()}
    merged = harmonise(pd.concat(tables, ignore_index=True), results)
    dropped = sum((Counter(table.attrs["dropped"]) for table in tables), Counter())
    merged.attrs = tables[0].attrs | {"dropped": dict(dropped)}
    return map_reasons(in_order(merged), reasons)


def _check_choices(files: list[Path], tables: list[pd.DataFrame]) -> None:
    """Warn where a file has no question for a choice, because nobody in it made that choice."""
    every = {fold(name): name for table in tables for name in table["predicate"].unique()}
    for file, table in zip(files, tables, strict=True):
        if lacking := every.keys() - set(map(fold, table["predicate"].unique())):
            names = sorted(every[key] for key in lacking)
            warnings.warn(
                f"{file} has no votes on {preview(names)}, as nobody in it chose that. To count "
                "its answers as 'false' there, join the files into one.",
                stacklevel=3,
            )


def _one_person(table: pd.DataFrame) -> bool:
    repeats = table.filter(["item", "predicate"]).duplicated().any()
    return table["worker"].isna().all() and not repeats and "request" not in table


def _check_installations(
    tables: list[pd.DataFrame], item: str | None, worker_per_file: bool | None
) -> None:
    """Refuse to guess whether each annotator ran Label Studio, where the first user is always 1."""
    if worker_per_file is None and sum(set(table["worker"]) == {"1"} for table in tables) > 1:
        raise ValueError(
            "Several files have only annotator 1. Say whether they are different people, with "
            "worker_per_file=True or False (--worker-per-file or --no-worker-per-file)."
        )
    if worker_per_file and item is None and tables[0].attrs["item_column"] == "id":
        raise ValueError(
            "Task ids differ between installations of Label Studio; name the item column "
            "(--item-column)."
        )
