"""Write a batch of questions in the form that its voters' tool takes."""

import html
import json
import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from skcrowd._utils import preview
from skcrowd.io._files import PathLike, replacing
from skcrowd.io._write import TABLE_SUFFIXES, as_text, check_suffix, dump_table

Files: TypeAlias = dict[Path, pd.DataFrame | str]

# Nothing else is passed on, so that no voter sees a probability or another voter's answer.
SHOWN = ["item", "predicate", "request", "worker", "question", "text"]

# The wording is in the tasks, so one project serves every batch and no text is read as markup.
LABELLING_CONFIG = """\
<View>
  <Header value="$question"/>
  <Text name="text" value="$text"/>
  <Choices name="label" toName="text" choice="single-radio" required="true" showInline="true">
    <Choice value="yes"/>
    <Choice value="no"/>
    <Choice value="maybe"/>
  </Choices>
</View>
"""


def write_batch(batch: pd.DataFrame, path: PathLike, *, format: str = "table") -> list[Path]:
    """Write the votes that are wanted, for people to fill in or for a platform to import.

    The matching reader, with no options, brings back the items, predicates and requests.

    Parameters
    ----------
    batch : DataFrame
        `item`, `predicate` and `text`, and optionally `worker`, `request` and the wording of the
        `question`. Other columns are left out.
    path : path-like
    format : {"table", "sheets", "label_studio", "mturk"}, default="table"
        ``"table"`` is CSV, TSV or .xlsx with an empty `label` column. ``"sheets"`` is one such
        file per worker: ``batch.xlsx`` gives ``batch-ann.xlsx``. ``"label_studio"`` is a JSON
        file of tasks, with the labelling config beside it as ``.xml``. ``"mturk"`` is an input
        CSV whose `question` and `text` are escaped for an HTML template.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> from skcrowd.io import write_batch
    >>> batch = pd.DataFrame(
    ...     {"item": "007", "predicate": "trial", "worker": ["ann", "bo"], "text": "On falls"}
    ... )
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     files = write_batch(batch, pathlib.Path(folder, "batch.csv"), format="sheets")
    >>> [file.name for file in files]
    ['batch-ann.csv', 'batch-bo.csv']
    """
    if format not in WRITERS:
        raise ValueError(f"Unknown format {format!r}; expected one of {preview(WRITERS)}.")
    if missing := [name for name in ("item", "predicate", "text") if name not in batch]:
        raise ValueError(f"The batch needs {preview(missing)}; it has {preview(batch, 20)}.")
    files = WRITERS[format](as_text(batch.filter(SHOWN)), Path(path))
    with ExitStack() as stack:  # no file is put in place until all are written
        for file, content in files.items():
            scratch = stack.enter_context(replacing(file))
            if isinstance(content, str):
                scratch.write_text(content, encoding="utf-8")
            else:
                dump_table(content, scratch, file.suffix.lower())
    return list(files)


def _table(batch: pd.DataFrame, path: Path) -> Files:
    check_suffix(path, *TABLE_SUFFIXES)
    return {path: batch.assign(label=None)}


def _sheets(batch: pd.DataFrame, path: Path) -> Files:
    check_suffix(path, *TABLE_SUFFIXES)
    if "worker" not in batch or not all(batch["worker"]):
        raise ValueError("Sheets need a worker for every row; name the screeners, or use a table.")
    files: Files = {}
    for worker, rows in batch.groupby("worker"):
        stem = path.stem + "-" + re.sub(r"[^\w.@-]+", "_", worker)[:60]
        while stem.casefold() in {file.stem.casefold() for file in files}:
            stem += "_"
        files[path.with_stem(stem)] = rows.assign(label=None)
    return files


def _tasks(batch: pd.DataFrame) -> pd.DataFrame:
    """Give each row a question. A platform picks its own workers, so ours are only a hint."""
    question = batch.get("question", batch["predicate"])
    tasks = batch.assign(question=question.mask(question == "", batch["predicate"]))
    return tasks.rename(columns={"worker": "assigned_to"})


def _label_studio(batch: pd.DataFrame, path: Path) -> Files:
    check_suffix(path, ".json")
    tasks = [{"data": data} for data in _tasks(batch).to_dict("records")]
    return {path: json.dumps(tasks, indent=1) + "\n", path.with_suffix(".xml"): LABELLING_CONFIG}


def _mturk(batch: pd.DataFrame, path: Path) -> Files:
    check_suffix(path, ".csv")
    tasks = _tasks(batch).drop(columns="assigned_to", errors="ignore")
    return {path: tasks.assign(**{name: tasks[name].map(_html) for name in ("question", "text")})}


def _html(text: str) -> str:
    """Escape text that MTurk pastes into a page as it is. It refuses emoji, so only use ASCII."""
    text = "<br>".join(html.escape(text).strip().splitlines())
    # A leading sign would otherwise get the apostrophe for spreadsheets, which workers would see.
    return re.sub(r"^[-+=@]|[^\x00-\x7f]", lambda found: f"&#{ord(found[0])};", text)


WRITERS: dict[str, Callable[[pd.DataFrame, Path], Files]] = {
    "table": _table,
    "sheets": _sheets,
    "label_studio": _label_studio,
    "mturk": _mturk,
}
