"""Bibliographic records in RIS, BibTeX, PubMed's MEDLINE format and Web of Science's."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

from skcrowd.io._files import kind_of
from skcrowd.io._sheet import JSON_LINES, Sheet, Source, records_frame
from skcrowd.io.citations._bibtex import BIBTEX, parse_bibtex
from skcrowd.io.citations._fields import TAGGED, unless_absent

Record: TypeAlias = dict[str, list[str]]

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
        records, columns = parse_bibtex(path, text), BIBTEX
    elif start := _OPENING.search(text):
        dialect = DIALECTS[start[0][:2]]
        records, columns = parse_tagged(path, text, dialect), dialect.columns
    elif kind in (".ris", ".nbib"):
        raise ValueError(f"{path} has no records; expected lines starting 'TY  -' or 'PMID-'.")
    else:
        return source.table(headings)
    rows = (_unify(record, columns) for record in records.values())
    return Sheet(path, records_frame(rows, records, str))


def parse_tagged(path: Path, text: str, dialect: Dialect) -> dict[int, Record]:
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
    records: dict[int, Record] = {}
    for start, tag, lines in fields:
        # MEDLINE wraps its values. Elsewhere, a further line may be another author or keyword.
        values = [" ".join(lines).strip()] if dialect.columns is _MEDLINE else lines
        records.setdefault(start, {}).setdefault(tag, []).extend(values)
    return records


def _unify(record: Record, columns: dict[str, list[str]]) -> dict[str, str]:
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
