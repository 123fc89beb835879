"""Write tables, results as RIS, and batches of questions in the form that a voter's tool takes."""

import csv
import html
import json
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from skcrowd._utils import as_pandas, preview
from skcrowd.io._files import PathLike, escape, replacing, write_workbook
from skcrowd.io.citations._fields import (
    HEADINGS,
    TAGGED,
    bare_doi,
    bare_pmid,
    citation_fields,
    page_range,
    squeezed,
    year_in,
)
from skcrowd.io.citations._items import RIS, Tags

Files: TypeAlias = dict[Path, pd.DataFrame | str]

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
# The formats of a batch, with the suffixes that each may have.
WRITERS = {
    "table": TABLE_SUFFIXES,
    "sheets": TABLE_SUFFIXES,
    "label_studio": (".json",),
    "mturk": (".csv",),
}
# Nothing else is passed on, so that no voter sees a probability or another voter's answer.
SHOWN = ["item", "predicate", "request", "worker", "question", "text"]

# The wording is in the tasks, so one project serves every batch and no text is read as markup.
LABELLING_CONFIG = """\
<View>
  <Header value="$question"/>
  <Text name="text" value="$text"/>
  <Choices name="label" toName="text" choice="single-radio" required="true" showInline="true">
{choices}  </Choices>
{reason}</View>
"""
REASON_BOX = '  <TextArea name="reason" toName="text" placeholder="If no, what fails?"/>\n'

_TAGS = {field: tags[0] for field, tags in RIS.items()} | {
    "article_number": "C7",
    "database": "DB",
    "publisher": "PB",
    "place": "CY",
    "issn": "SN",
    "language": "LA",
}
_RIS_TYPES = """ABST ADVS AGGR ANCIENT ART BILL BLOG BOOK CASE CHAP CHART CLSWK COMP CONF CPAPER
    CTLG DATA DBASE DICT EBOOK ECHAP EDBOOK EJOUR ELEC ENCYC EQUA FIGURE GEN GOVDOC GRANT HEAR
    ICOMM INPR JFULL JOUR LEGAL MANSCPT MAP MGZN MPCT MULTI MUSIC NEWS PAMP PAT PCOMM RPRT SER
    SLIDE SOUND STAND STAT THES UNPB VIDEO""".split()  # noqa: SIM905
# The words that other formats have for the commonest of them.
_TYPES = {
    "CHAP": "chapter|section|incollection|inbook",
    "CPAPER": "conference|proceedings",
    "THES": "thesis|dissertation",
    "RPRT": "report",
    "BOOK": "^book$",
    "JOUR": "article|^review$",
}
_INITIALS = r"[ .-][A-Z]{1,3}\.?"


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table as CSV, TSV or .xlsx, completely or not at all.

    Text stays text in a spreadsheet. In CSV and TSV, a cell that could start a formula gets an
    apostrophe before it, which skcrowd's readers remove.

    Parameters
    ----------
    table : DataFrame
        Its index is not written.
    path : path-like
        Its suffix chooses the format.

    See Also
    --------
    write_results : Also writes RIS.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> from skcrowd.io import write_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "table.csv")
    ...     write_table(pd.DataFrame({"item": ["007", "-5", "=SUM(A1)"]}), path)
    ...     path.read_text().split()
    ['item', '007', '-5', "'=SUM(A1)"]
    """
    check_suffix(Path(path), *TABLE_SUFFIXES)
    _write({Path(path): as_pandas(table)}, {})


def write_results(results: pd.DataFrame, path: PathLike) -> None:
    """Write a screening's results as CSV, TSV, .xlsx or RIS.

    Parameters
    ----------
    results : DataFrame
        One row per item. RIS needs `item`, and `title` or `text`. It takes the bibliographic
        columns of :func:`read_items` as fields, and puts the other columns in a note.
    path : path-like
        Its suffix chooses the format.

    See Also
    --------
    read_items : Read the records that the results are about.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> from skcrowd.io import write_results
    >>> results = pd.DataFrame({"item": ["007"], "title": ["On falls"], "included": [True]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "results.ris")
    ...     write_results(results, path)
    ...     print(path.read_text())
    TY  - JOUR
    ID  - 007
    TI  - On falls
    N1  - included: True
    ER  -
    """
    path, results = Path(path), as_pandas(results)
    if check_suffix(path, *TABLE_SUFFIXES, ".ris") != ".ris":
        return write_table(results, path)
    if "item" not in results or not {"title", "text"} & set(results.columns):
        raise ValueError(
            f"RIS needs the columns 'item' and 'title' or 'text'; got {preview(results, 20)}. "
            "Merge the results with the items."
        )
    _write({path: _format_ris(_as_text(results))}, {})


def write_batch(batch: pd.DataFrame, path: PathLike, *, format: str = "table") -> list[Path]:
    """Write the votes that are wanted, for people to fill in or for a platform to import.

    The matching reader, with no options, brings back the items, predicates and requests.

    Parameters
    ----------
    batch : DataFrame
        `item`, `predicate` and `text`, and optionally `worker`, `request` and the wording of the
        `question`. A column `reason` is written empty, to be filled in. Others are left out. The
        labels on offer are yes and no, or ``attrs["classes"]``, and maybe. In .xlsx they are a
        dropdown, as are any ``attrs["reasons"]``.
    path : path-like
        The file to write. Its suffix must fit the format.
    format : {"table", "sheets", "label_studio", "mturk"}, default="table"
        ``"table"`` is CSV, TSV or .xlsx with an empty `label` column. ``"sheets"`` is one such
        file per worker: ``batch.xlsx`` gives ``batch-ann.xlsx``. ``"label_studio"`` is a JSON
        file of tasks, with the labelling config beside it as ``.xml``. ``"mturk"`` is an input
        CSV whose `question` and `text` are escaped for an HTML template.

    Returns
    -------
    list of Path
        The files that were written.

    See Also
    --------
    read_votes : Read the answered files.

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
    path, batch = Path(path), as_pandas(batch)
    if missing := [name for name in ("item", "predicate", "text") if name not in batch]:
        raise ValueError(f"The batch needs {preview(missing)}; it has {preview(batch, 20)}.")
    check_suffix(path, *WRITERS[format])
    choices = {"label": [*map(str, batch.attrs.get("classes") or ["yes", "no"]), "maybe"]}
    if reasons := batch.attrs.get("reasons"):
        choices["reason"] = list(reasons)
    shown = _as_text(batch.filter(SHOWN))
    blanks = {"reason": ""} if "reason" in batch else {}
    files: Files
    if format == "label_studio":
        files = _label_studio(_tasks(shown.assign(**blanks)), path, choices["label"])
    elif format == "mturk":
        files = {path: _mturk(_tasks(shown.assign(**blanks)))}
    else:
        form = shown.assign(**dict.fromkeys(["label", *blanks]))
        files = _sheets(form, path) if format == "sheets" else {path: form}
    _write(files, choices)
    return list(files)


def check_suffix(path: Path, *suffixes: str) -> str:
    """Return the suffix of a file to write, which must be one of these."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    return path.suffix.lower()


def _write(files: Files, choices: dict[str, list[str]]) -> None:
    """Put no file in place until all are written. A workbook offers each column's `choices`."""
    with ExitStack() as stack:
        for file, content in files.items():
            scratch = stack.enter_context(replacing(file))
            if isinstance(content, str):
                scratch.write_text(content, encoding="utf-8")
                continue
            cells = content.astype(object).where(content.notna(), None)
            rows = [list(cells.columns), *cells.to_numpy()]
            if file.suffix.lower() == ".xlsx":
                write_workbook(rows, scratch, choices)
                continue
            separator = "\t" if file.suffix.lower() == ".tsv" else ","
            with scratch.open("w", encoding="utf-8", newline="") as stream:
                writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
                writer.writerows(map(_safe, row) for row in rows)


def _safe(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # The csv module would leave a lone CR unquoted, and it would end the row.
    return escape(cell.replace("\r\n", "\n").replace("\r", "\n").replace("\0", " "))


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).where(table.notna(), "").map(str)


def _sheets(form: pd.DataFrame, path: Path) -> Files:
    """Give each worker's rows a file whose name differs from the others in more than its case."""
    if "worker" not in form or not all(form["worker"]):
        raise ValueError(
            "Sheets need a worker for every row; name the screeners (--screener), or write one "
            "table (--format table)."
        )
    files: Files = {}
    for worker, rows in form.groupby("worker"):
        stem = path.stem + "-" + re.sub(r"[^\w.@-]+", "_", worker)[:60]
        while stem.casefold() in {file.stem.casefold() for file in files}:
            stem += "_"
        files[path.with_stem(stem)] = rows
    return files


def _tasks(batch: pd.DataFrame) -> pd.DataFrame:
    """Give each row a question. A platform picks its own workers, so ours are only a hint."""
    question = batch.get("question", batch["predicate"])
    tasks = batch.assign(question=question.mask(question == "", batch["predicate"]))
    return tasks.rename(columns={"worker": "assigned_to"})


def _label_studio(tasks: pd.DataFrame, path: Path, labels: list[str]) -> Files:
    listed = json.dumps([{"data": data} for data in tasks.to_dict("records")], indent=1)
    choices = "".join(f'    <Choice value="{html.escape(label)}"/>\n' for label in labels)
    reason = REASON_BOX if "reason" in tasks else ""
    config = LABELLING_CONFIG.format(choices=choices, reason=reason)
    return {path: listed + "\n", path.with_suffix(".xml"): config}


def _mturk(tasks: pd.DataFrame) -> pd.DataFrame:
    tasks = tasks.drop(columns="assigned_to", errors="ignore")
    return tasks.assign(question=tasks["question"].map(_html), text=tasks["text"].map(_html))


def _html(text: str) -> str:
    """Escape text that MTurk pastes into a page as it is. It refuses emoji, so only use ASCII."""
    text = "<br>".join(html.escape(text).strip().splitlines())
    # A leading sign would otherwise get the apostrophe for spreadsheets, which workers would see.
    return re.sub(r"^[-+=@]|[^\x00-\x7f]", lambda found: f"&#{ord(found[0])};", text)


def _format_ris(table: pd.DataFrame) -> str:
    """Write cells that are text. Those that RIS has no tag for go into a note."""
    table = table.rename(columns=str)
    fields = _fields(list(table.columns))
    rows = zip(table.to_dict("records"), citation_fields(table).to_dict("records"), strict=True)
    return "\n".join(_as_lines(_record(row, cited, fields)) for row, cited in rows)


def _fields(columns: list[str]) -> dict[str, str]:
    """Return the field of each column that has one, the most trusted columns first."""
    fields = {}
    for field, headings in HEADINGS.items():
        for heading in headings:
            for column in columns:
                if squeezed(column) == squeezed(heading) and not _own_tag(column):
                    fields[column] = field
    return fields


def _own_tag(column: str) -> str:
    """Return the tag that a column came in under, if it has no other name."""
    found = re.fullmatch(rf"{TAGGED}(?!ER|TY)([A-Z][A-Z\d])", column)
    return found[1] if found else ""


def _record(row: dict[str, str], cited: dict[str, str], fields: dict[str, str]) -> Tags:
    """Return the lines under each tag. Every filled cell ends up in a tag or in the note."""
    row = {column: cell.strip() for column, cell in row.items() if cell.strip()}
    tags = {"ID": [row.pop("item", "")]}
    text = row.pop("text", "")
    if row.get("id") == tags["ID"][0]:
        del row["id"]
    for column, field in fields.items():
        if column not in row:
            continue
        if field == "pmid":
            is_kept = bool(cited["pmid"]) and bare_pmid(row[column]) == cited["pmid"]
        else:
            is_kept = _put(tags, _as_tags(field, row[column]))
        if is_kept:
            del row[column]
    for column in list(filter(_own_tag, row)):
        if _put(tags, {_own_tag(column): row[column].split("\n")}):
            del row[column]

    if "TI" not in tags and "AB" not in tags:
        title, _, abstract = text.partition("\n")
        tags |= {"TI": [title], "AB": [abstract]}
    tags.setdefault("TY", ["JOUR"])
    tags.setdefault("T2", [cited["journal"]])
    tags.setdefault("DO", [cited["doi"]])
    if cited["pmid"]:
        _add_pmid(tags, cited["pmid"])
    notes = [f"{column}: {cell}" for column, cell in row.items()]
    tags["N1"] = [" | ".join(notes + tags.get("N1", []))]
    return tags


def _put(tags: Tags, new: Tags) -> bool:
    """Add tags, unless one is taken by another value. Return whether the record now has them."""
    if not new or any(tags.get(tag, values) != values for tag, values in new.items()):
        return False
    tags.update(new)
    return True


def _as_tags(field: str, cell: str) -> Tags:
    """Return the tags that say what a cell says, or none if it does not fit them."""
    values = [cell]
    if field == "pages":
        ends = re.fullmatch(r"([^\W\d]*\d\w*)-([^\W\d]*\d\w*)", page_range(cell))
        if ends:
            return {"SP": [ends[1]], "EP": [ends[2]]}
    elif field == "type" and cell not in _RIS_TYPES:
        values = [kind for kind, words in _TYPES.items() if re.search(words, cell, re.I)][:1]
    elif field == "year":
        values = [year_in(cell)]
    elif field == "doi":
        values = [bare_doi(cell)]
    elif field == "authors":
        values = _split_authors(cell)
    elif field in ("keywords", "url"):
        values = cell.split("; ")
    return {_TAGS[field]: values} if any(values) else {}


def _split_authors(cell: str) -> list[str]:
    """Split at semicolons, else at BibTeX's "and", else at the commas that follow initials."""
    if ";" in cell:
        return cell.split(";")
    names = cell.split(" and ")
    # A single "and" may be part of one name, such as the Food and Drug Administration's.
    are_people = all(re.search(rf",|{_INITIALS}$", name) for name in names)
    if len(names) > 2 or (len(names) == 2 and are_people):
        return names
    return re.sub(rf"({_INITIALS}), (?![JS]r\b)", r"\1;", cell).split(";")


def _add_pmid(tags: Tags, pmid: str) -> None:
    """Give a PubMed id as a link, because RIS has no tag for it and `AN` may be taken."""
    tags.setdefault("AN", [pmid])
    links = tags.get("UR", [])
    if bare_pmid(" ".join(links)) != pmid:
        tags["UR"] = [f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/", *links]


def _as_lines(tags: Tags) -> str:
    """Put the usual tags first, and each value on one line, lest a break in it start a tag."""
    usual = [names[0] for names in RIS.values()]
    lines = [
        f"{tag}  - {' '.join(value.split())}\n"
        for tag in dict.fromkeys([*usual, *tags])
        for value in tags.get(tag, [])
        if value.strip()
    ]
    return "".join(lines) + "ER  - \n"
