"""A function for each of the commonest formats of votes."""

from typing import Any

import pandas as pd

from skcrowd.io._files import PathLike
from skcrowd.io.platforms._votes import read_votes


def read_table(path: PathLike, *, item: str | None = None, **options: Any) -> pd.DataFrame:
    r"""Read votes from a CSV, TSV, .xlsx or JSON Lines table.

    The table has one row per vote, or a column per question (`answers`), per worker (`voters`) or
    per item (`votes_on`). Headings match in any letter case, and titles above them are skipped.
    A platform's export is recognised and read by that platform's rules, with a warning.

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

    Returns
    -------
    DataFrame
        A row per vote, with `item`, `worker`, `label`, `gold` and any `predicate`. A table with one
        row per vote also keeps its other columns, and its rows with a blank label.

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

    Returns
    -------
    DataFrame
        A row per vote, with `item`, `predicate`, `worker`, `label` and `gold`.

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
        by default ``label`` and the columns that differ between the annotations of a task.
    item : str, optional
        The key of the tasks' data that holds your id; by default the task's id. An uploaded file
        gets its original name back, if no other upload shares it. Where a task lists several items
        that are classified one by one, give the list's key; other ids get ``#0``, ``#1`` and so on.
    **options
        Passed to :func:`read_votes`, such as `answers` to choose the questions.

    Returns
    -------
    DataFrame
        A row per vote, with `item`, `predicate`, `worker`, `label` and `gold`. In JSON, `line` is
        the task's position in the file.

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

    Returns
    -------
    DataFrame
        A row per vote, with `item`, `predicate`, `worker`, `label` and `gold`.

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

    Returns
    -------
    DataFrame
        A row per vote, with `item`, `predicate`, `worker`, `label` and `gold`.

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
    r"""Read each reviewer's latest decision from Rayyan.

    Parameters
    ----------
    path : path-like
        The articles as CSV or RIS, or ``customizations_log.csv``.
    item : str, optional
        The column that holds your id, such as ``doi``; by default Rayyan's key.
    **options
        Passed to :func:`read_votes`, such as `reasons` to name each exclusion's criterion.

    Returns
    -------
    DataFrame
        A row per vote, with `item`, `worker`, `reason` and the `label` ``Included``, ``Excluded``
        or ``Maybe``. It has a `predicate` only if `answers` names the one question, ``decision``.
        The articles pool all reviewers' reasons, so from them only a sole exclusion gets one.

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
