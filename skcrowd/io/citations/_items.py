"""Read a pool of items: a table, RIS, BibTeX, or the text of PubMed or Web of Science."""

import logging
import re
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from skcrowd._utils.optional import require
from skcrowd.io._files import ROUNDED, WAS_ROUNDED, PathLike, kind_of, warn, where
from skcrowd.io._sheet import JSON_LINES, Sheet, Source, beside, check_file_options, records_frame
from skcrowd.io.citations._duplicates import find_duplicates
from skcrowd.io.citations._fields import REGISTRATION, TAGGED, spellings, unless_absent
from skcrowd.votes import fold

IDS = ("item", "id", "item_id", "key", "pmid", "record_id", "accession")
# The fields that get the same heading in every pool.
FIELDS = {field: spellings(field) for field in ("title", "abstract", "doi")}

Tags: TypeAlias = dict[str, list[str]]

# The tags that may hold each column, in order of preference: in RIS, MEDLINE and Web of Science.
_TAGS = {
    "type": ("TY", "", "DT"),
    "id": ("ID", "", ""),
    "accession": ("AN", "", "UT"),
    "pmid": ("", "PMID", ""),
    "pubmed_id": ("", "", "PM"),  # which not every record has, so it is not taken for the id
    "title": ("TI T1 TT", "TI TT BTI", "TI"),
    "abstract": ("AB N2", "AB OAB", "AB"),
    "authors": ("AU A1", "FAU AU", "AF AU"),
    "year": ("PY Y1", "DP", "PY"),
    "journal": ("T2 JF JO", "JT TA", "SO"),
    "volume": ("VL", "VI", "VL"),
    "issue": ("IS", "IP", "IS"),
    "pages": ("SP", "PG", "BP"),
    "last_page": ("EP", "", "EP"),
    "doi": ("DO DI L3", "AID LID", "DI"),
    "url": ("UR", "", ""),
    "keywords": ("KW", "MH OT", "DE"),
    "notes": ("N1", "", ""),
    "publisher": ("", "", "PU"),
    "issn": ("", "", "SN"),
    "language": ("", "LA", "LA"),
}
RIS, _MEDLINE, _WEB_OF_SCIENCE = (
    {column: tags[i].split() for column, tags in _TAGS.items() if tags[i]} for i in range(3)
)
_LISTS = ("authors", "keywords", "url")
_NOTICE = re.compile(r"Copyright\sof\s.*\sis\sthe\sproperty\sof\s")  # EBSCO's second abstract

# The fields that may hold each column, in order of preference.
_BIBTEX = {name: [name] for name in ("type", "key", "title", "abstract", "volume", "pages")} | {
    "authors": ["author"],
    "year": ["year", "date"],
    "journal": ["journal", "journaltitle", "booktitle"],
    "issue": ["number", "issue"],
    "pubmed_id": ["pmid", "pubmed_id", "pubmed-id"],
    **{name: [name] for name in ("doi", "url", "keywords", "publisher", "issn", "language")},
}
_QUIET = logging.NullHandler()
_MEND_BIBTEX = "Mend it, or export the references as RIS."
# Commands that change the look of a text and not its characters.
_STYLES = (
    "it em bf rm sc sf sl tt itshape bfseries upshape scshape normalfont small relax protect "
    "textup textmd textnormal textsf texttt textsubscript mbox hbox mkbibemph mkbibquote"
)
_SIGNS = {"textless": "<", "textgreater": ">", "lt": "<", "gt": ">", "textsuperscript": "^"}
_COMMAND = re.compile(r"(?:\\ensuremath\{)?\\([a-zA-Z]+)\}?")
# Dollar signs around a formula, or else a single one. An amount such as "$5 to $9" is no formula.
_DOLLARS = re.compile(
    r"""(?<!\\)\$(
        \s*(?:\\[a-zA-Z]|[<>=^_])[^$]*          # starts with a command or a sign
        | [^\s\d$](?:[^$]*[^\s$])?              # or with a letter, and touches both dollars
        | \d(?>[^$]*(?:\\(?!text)[a-zA-Z]|[\^_]))[^$]*(?<!\s)(?!\$\d)  # or a number with a command
        | [\d.]+
    )(?<!\\)\$|(?<!\\)\$""",
    re.VERBOSE,
)


def read_items(
    path: PathLike,
    *,
    id: str | None = None,
    text: str | Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    duplicates: bool = True,
) -> pd.DataFrame:
    r"""Read a pool from a table, RIS, BibTeX, or an export of PubMed or Web of Science.

    Parameters
    ----------
    path : path-like
        The file. Its suffix and its content say which format it has.
    id : str, optional
        The column of ids. By default the first of ``item``, ``id``, ``item_id``, ``key``,
        ``pmid``, ``record_id``, ``accession`` and a register's number, such as ``NCT Number``,
        that has a different value for every record; without one, the records are numbered from 1.
    text : str or list of str, optional
        The columns to show and to learn from. By default ``text``, or the title and the abstract.
    sheet : str, optional
        The worksheet, if several have such a table.
    encoding : str, default="utf-8"
        The encoding of a file that is text.
    duplicates : bool, default=True
        Whether to list the duplicates, which takes most of the time. A campaign needs no list.

    Returns
    -------
    DataFrame
        One row per record: `item`, `text` and the file's other columns, all as strings. In
        ``attrs``, ``"missing_abstracts"`` counts the records without one (without text, in a
        table that has no abstracts). ``"duplicates"`` maps each record that repeats a DOI, a
        PubMed id or a title to the first such record, unless another field contradicts that. A
        text that is no citation must repeat exactly. None is removed. ``"text_columns"`` lists
        where the text came from, and ``"source"`` is the file's name. ``"invented_ids"`` is there,
        and True, if the records were numbered.

    See Also
    --------
    read_votes : Read the votes on these items.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skcrowd.io import read_items
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pool.csv")
    ...     _ = path.write_text("ID,Title,Abstract\n007,On falls,A trial\n008,On Falls.,\n")
    ...     items = read_items(path)
    >>> items["text"].tolist()
    ['On falls\nA trial', 'On Falls.']
    >>> items.attrs["duplicates"], items.attrs["missing_abstracts"]
    ({'008': '007'}, 1)
    """
    check_file_options([path], sheet, encoding)
    texts = [text] if isinstance(text, str) else list(text or ())
    usual = ["text", *FIELDS["title"], *FIELDS["abstract"]]
    headings = [id, *IDS, *REGISTRATION, *(texts or usual)]
    source = read_records(Source(Path(path), encoding, sheet), headings)
    if source.doubtful and not texts:
        doubt = f"{where(path, source.doubtful)} may be the header, or a row under one."
        if source.cells.shape[1] > 1:
            raise ValueError(f"{doubt} Name the text column (--text).")
        warn(f"{doubt} Read it as the header.")
    fields = {name: found for name in FIELDS if (found := _find_field(source, name))}
    # The first line of a text is taken for its title.
    for name, tidy in (("title", _on_one_line), ("abstract", unless_absent)):
        if name in fields:
            tidied = source.cells[fields[name]].map(tidy).astype(object)
            source.cells = source.cells.assign(**{fields[name]: tidied})
    if not texts and not source.find("text"):
        texts = [fields[name] for name in ("title", "abstract") if name in fields]
    advice = "Name the text column (--text)."
    parts = [source.column(name, advice=advice) for name in texts or ["text"]]
    joined = ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)]
    ids = _ids(source, id)
    items = pd.DataFrame({"item": ids, "text": joined}, source.cells.index, dtype=object)

    copied = [("item", ids.name), ("text", parts[0].name if len(parts) == 1 else None)]
    rest = source.cells.drop(columns=[old for new, old in copied if old and old.lower() == new])
    items = beside(items, rest.rename(columns={old: new for new, old in fields.items()}))
    items = items.reset_index(drop=True)
    items.attrs = {
        "source": Path(path).name,
        "duplicates": _duplicates(items) if duplicates else None,
        "text_columns": [part.name for part in parts],
        "missing_abstracts": int((items.get("abstract", items["text"]) == "").sum()),
    }
    if ids.name is None:
        items.attrs["invented_ids"] = True
    return items


def _on_one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, re.split(r"[\r\n]", text))))


def _duplicates(items: pd.DataFrame) -> dict[str, str]:
    ids = items["item"].tolist()
    firsts, _ = find_duplicates(items, by_title_alone=True)
    return {ids[row]: ids[first] for row, first in enumerate(firsts) if row != first}


def _find_field(source: Sheet, field: str) -> str | None:
    """Return a usual heading, or else the only one like ``Abstract (English)``."""
    if (found := source.find(*FIELDS[field])) or field == "doi":
        return found
    pattern = rf"{field}s?(\W*(text|en|english)\W*| ?\(.*\))?"
    similar = [name for name in source.cells if re.fullmatch(pattern, fold(name))]
    return similar[0] if len(similar) == 1 else None


def _ids(source: Sheet, name: str | None) -> pd.Series:
    # A table's own item or id column is meant as the id, so its faults are errors.
    if name is None and kind_of(source.path) in (".csv", ".tsv", ".xlsx"):
        name = source.find("item", "id")
    if name is not None:
        ids = source.column(name)
        advice = "Give each item an id of its own, or name another id column (--id)."
        source.refuse(ids == "", f"{ids.name!r} is blank. {advice}")
        source.refuse_like(ROUNDED, WAS_ROUNDED, ids)
        source.refuse(ids.duplicated(), f"the id {{}} is repeated. {advice}", ids)
        return ids
    for ids in map(source.get, IDS + REGISTRATION):
        if all(ids) and ids.is_unique:
            return ids
    return pd.Series(map(str, range(1, len(source.cells) + 1)), source.cells.index, dtype=object)


class Dialect(NamedTuple):
    """A format in which a line starts with a tag, or goes on with the value above it."""

    columns: dict[str, list[str]]
    field: re.Pattern[str]  # finds the tag and the value
    first: str  # how a record's first line starts
    last: str = ""  # and its last one, if it has any


def _dashed(tag: str, columns: dict[str, list[str]]) -> re.Pattern[str]:
    """Match a field. After a known tag, a web page or an editor may have altered the dash."""
    known = "|".join(name for names in columns.values() for name in names)
    altered = rf"(?:{known}|ER)(?=(?:\s{{1,3}}|(?<=PMID))[-\u2010-\u2014](?:\s|$))"
    return re.compile(rf"({tag}|{altered})\s*.(.*)")


_OPENING = re.compile(r"^(TY\s{1,3}-|PMID-|PT [A-Z] *$)", re.MULTILINE)
# By how a record opens. In MEDLINE, the tag TY would be the start of a record in RIS.
DIALECTS = {
    "TY": Dialect(RIS, _dashed(r"[A-Z][A-Z\d](?=  -)", RIS), "TY  -", "ER  -"),
    "PM": Dialect(_MEDLINE, _dashed("(?!TY)(?=.{4}-)[A-Z]{2,4}(?= *-)", _MEDLINE), "PMID-"),
    "PT": Dialect(_WEB_OF_SCIENCE, re.compile(r"([A-Z][A-Z\d])(\s.*|$)"), "PT", "ER"),
}


def read_records(source: Source, headings: Iterable[str | None]) -> Sheet:
    """Read citations or a table. PubMed's files come under any name, so the content decides."""
    path, kind = source.path, kind_of(source.path)
    text = "" if kind in (".csv", ".tsv", *JSON_LINES) else source.text
    if kind in (".bib", ".bibtex"):
        records, columns = _parse_bibtex(path, text), _BIBTEX
    elif start := _OPENING.search(text):
        dialect = DIALECTS[start[0][:2]]
        records, columns = parse_tagged(path, text, dialect), dialect.columns
    elif kind in (".ris", ".nbib"):
        raise ValueError(f"{path} has no records; expected lines starting 'TY  -' or 'PMID-'.")
    else:
        return source.table(headings)
    rows = (_unify(record, columns) for record in records.values())
    return Sheet(path, records_frame(rows, records, str))


def parse_tagged(path: Path, text: str, dialect: Dialect) -> dict[int, Tags]:
    """Return each record under the number of its first line, with the values of each tag."""
    first, last = dialect.first.strip(" -"), dialect.last.strip(" -")
    fields: list[tuple[int, str, list[str]]] = []  # a record's line, a tag, and its lines
    start = 0  # the first line of the open record, if there is one
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        tag, value = found.groups() if (found := dialect.field.match(line)) else (None, line)
        if tag == first:
            if start and last:
                break
            start = number
        if not start:  # databases put notes between records, but a field there would be lost
            is_field = tag in (last, "TI", "T1") or (tag and not last)
            if is_field or line.startswith(("TY  -", "PMID-")):
                raise ValueError(
                    f"{path}, line {number}: this record does not start with {dialect.first!r}. "
                    "Add that line, or export the records again."
                )
        elif tag == last:
            start = 0
        elif tag:
            fields.append((start, tag, [value.strip()]))
        elif line[0].isspace() or (dialect.columns is RIS and fields[-1][1] != first):
            fields[-1][2].append(value.strip())
        else:
            raise ValueError(
                f"{path}, line {number}: got {line[:40]!r}; expected a tag such as 'TI', or the "
                "rest of the value above. Mend it, or export the records again."
            )
    if start and last:
        raise ValueError(
            f"{path}, line {start}: this record does not end with {dialect.last!r}. "
            "If the file was cut short, export it again."
        )
    if not fields:
        raise ValueError(f"{path} has no records; expected lines starting {dialect.first!r}.")
    records: dict[int, Tags] = {}
    for start, tag, lines in fields:
        # MEDLINE wraps its values. Elsewhere, a further line may be another author or keyword.
        values = [" ".join(lines).strip()] if dialect.columns is _MEDLINE else lines
        records.setdefault(start, {}).setdefault(tag, []).extend(values)
    return records


def _unify(record: Tags, columns: dict[str, list[str]]) -> dict[str, str]:
    rest = dict(record)
    row = dict.fromkeys(columns, "")
    for name, tags in columns.items():
        for tag in tags:
            if tag in rest and (values := _usable(name, rest[tag])):
                row[name] = ("; " if name in _LISTS else " ").join(values)
                del rest[tag]
                if tag != tags[0] and name in ("year", "journal", "doi"):  # it may say more
                    rest[tag] = record[tag]
                break
    if columns is RIS:
        # What is left of a title or an abstract is a placeholder or a notice.
        kept = {tag: v for tag, v in rest.items() if any(v) and tag not in ("TI", "AB")}
        row |= {TAGGED + tag: "\n".join(values) for tag, values in kept.items()}
    return row


def _usable(name: str, values: list[str]) -> list[str]:
    if name in ("title", "abstract"):
        return [v for v in values if unless_absent(v) and not _NOTICE.match(v)]
    if name in ("doi", "year"):
        pattern = r"\d{4}" if name == "year" else r"^(?!.*\[pii\]).*?\b(10\.\d+/\S+)"
        return re.findall(pattern, "\n".join(values), re.MULTILINE)[:1]
    return [value for value in values if value]


def _parse_bibtex(path: Path, text: str) -> dict[int, Tags]:
    """Return each entry's type, key and known fields, under the number of its first line."""
    bibtexparser = require("bibtexparser", "formats")
    model = bibtexparser.model
    logging.getLogger("bibtexparser").addHandler(_QUIET)  # what it logs is raised below
    strings: dict[str, str] = {}
    records: dict[int, Tags] = {}
    wanted = {name for names in _BIBTEX.values() for name in names}
    line = 0
    for block in bibtexparser.parse_string(text, parse_stack=[]).blocks:  # as they were typed
        # Databases make keys from the author and the year, so they repeat.
        if isinstance(block, model.DuplicateBlockKeyBlock):
            block = block.ignore_error_block
        elif isinstance(block, model.ParsingFailedBlock):
            raise ValueError(
                f"{path}, line {block.start_line + 1}: this BibTeX entry is cut short or repeats "
                f"a field. {_MEND_BIBTEX}"
            )
        if isinstance(block, model.String):
            strings[block.key.lower()] = _evaluate(block.value, strings)
        if not isinstance(block, model.Entry):
            continue
        line = max(block.start_line, line) + 1  # entries may share a line
        record = {"type": [block.entry_type], "key": [block.key]}
        for field in block.fields:
            name = re.sub(r"%.*\s*", "", field.key).lower()  # without the comments above it
            value = str(field.value)
            # Where a comma is missing, the parser takes what follows for part of a name or a value.
            if "\n" in name or len(_split(value, "=", heeds_quotes=True)) > 1:
                raise ValueError(
                    f"{path}, line {line}: this entry lacks a comma, or has stray text, near "
                    f"{name[:40]!r}. {_MEND_BIBTEX}"
                )
            if name not in wanted or name in record:
                continue
            try:
                record[name] = _values(name, _evaluate(value, strings))
            except Exception as error:  # a command without arguments trips pylatexenc in many ways
                raise ValueError(
                    f"{path}, line {line}: this entry has LaTeX that cannot be read. {_MEND_BIBTEX}"
                ) from error
        records[line] = record
    if not records:
        raise ValueError(f"{path} has no records; expected entries such as '@article{{'.")
    return records


def _evaluate(value: str, strings: dict[str, str]) -> str:
    """Join the parts of a value: texts in braces or quotes, numbers, and the names of strings."""
    texts = []
    for part in _split(value, "#", heeds_quotes=True):
        if part[:1] + part[-1:] in ("{}", '""'):
            texts.append(part[1:-1])
        else:
            texts.append(strings.get(part.lower(), part))
    return "".join(texts)


def _values(name: str, latex: str) -> list[str]:
    latex = " ".join(latex.split())
    if name in ("doi", "url"):
        return [re.sub(r"[{}\\]", "", latex)]
    if name == "author":
        return [latex_to_text(author) for author in _split(latex, " and ")]
    return [latex_to_text(latex)]


def _split(text: str, separator: str, heeds_quotes: bool = False) -> list[str]:
    """Split at a separator, in any case, except where braces or quotes protect it."""
    parts = []
    start = 0
    depth = 0
    is_quoted = False
    for token in re.finditer(rf'\\[{{}}"]|[{{}}"]|{separator}', text, re.IGNORECASE):
        if token[0] == "{":
            depth += 1
        elif token[0] == "}":
            depth -= 1
        elif token[0] == '"' and heeds_quotes and depth == 0:
            is_quoted = not is_quoted
        elif token[0].lower() == separator and depth == 0 and not is_quoted:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


def latex_to_text(latex: str) -> str:
    r"""Return a field's text. A command that is not known stays as it is.

    Examples
    --------
    >>> latex_to_text(r"{\textgreater}5% of $\alpha$-cells, for $5 to $9")
    '>5% of α-cells, for $5 to $9'
    """  # noqa: RUF002
    # Exports leave these signs unescaped, and LaTeX would drop the text after a per cent sign.
    latex = re.sub(r"(?<!\\)([%&#])", r"\\\1", latex)
    latex = _DOLLARS.sub(lambda found: found[0] if found[1] else r"\$", latex)
    latex = re.sub(r"(?<![^\s(])~(?=\d)", r"{\\textasciitilde}", latex)  # "about", not a space
    return " ".join(_converter().latex_to_text(latex).split())


@cache
def _converter() -> Any:
    """Teach pylatexenc to read every command that it can write, which covers most signs."""
    reader = require("pylatexenc.latex2text", "formats")
    writer = require("pylatexenc.latexencode", "formats")
    context = reader.get_default_latex_context_db()
    texts: dict[str, str] = {}
    for code, latex in writer.get_builtin_uni2latex_dict().items():
        command = _COMMAND.fullmatch(latex)
        if command and context.get_macro_spec(command[1]) is None:
            texts.setdefault(command[1], chr(code))
    texts |= dict.fromkeys(_STYLES.split(), "") | _SIGNS | {"textasciitilde": "~"}
    # Given as functions, because pylatexenc takes a per cent sign in a string for a placeholder.
    macros = [reader.MacroTextSpec(name, partial(_written, text)) for name, text in texts.items()]
    context.add_context_category("signs", macros=macros, prepend=True)
    context.set_unknown_macro_spec(reader.MacroTextSpec("", _as_typed))
    return reader.LatexNodes2Text(context, math_mode="text")


def _written(text: str, node: Any, l2tobj: Any) -> str:
    """Write a command as `text`, followed by its arguments, which pylatexenc would drop."""
    arguments = node.nodeargd.argnlist if node.nodeargd else []
    return text + l2tobj.nodelist_to_text([argument for argument in arguments if argument])


def _as_typed(node: Any, l2tobj: Any) -> str:
    return _written(f"\\{node.macroname} " if node.macroname.isalpha() else "", node, l2tobj)
