"""Bibliographic records in RIS, BibTeX, PubMed's MEDLINE format and Web of Science's."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

from skcrowd._utils.optional import require
from skcrowd.io._files import kind_of
from skcrowd.io._sheet import JSON_LINES, Sheet, Source, records_frame
from skcrowd.io.citations._bibtex import parse_bibtex
from skcrowd.io.citations._fields import unless_absent
from skcrowd.io.citations._headings import TAGGED

Record: TypeAlias = dict[str, list[str]]

# Each column, with the tags that may hold it in order of preference. The first one is written.
RIS = {
    "type": ["TY"],
    "id": ["ID"],
    "accession": ["AN"],
    "title": ["TI", "T1", "TT"],
    "abstract": ["AB", "N2"],
    "authors": ["AU", "A1"],
    "year": ["PY", "Y1"],
    "journal": ["T2", "JF", "JO"],
    "volume": ["VL"],
    "issue": ["IS"],
    "pages": ["SP"],
    "last_page": ["EP"],
    "doi": ["DO", "DI", "L3"],
    "url": ["UR"],
    "keywords": ["KW"],
    "notes": ["N1"],
}
MEDLINE = {
    "pmid": ["PMID"],
    "title": ["TI", "TT", "BTI"],
    "abstract": ["AB", "OAB"],
    "authors": ["FAU", "AU"],
    "year": ["DP"],
    "journal": ["JT", "TA"],
    "volume": ["VI"],
    "issue": ["IP"],
    "pages": ["PG"],
    "doi": ["AID", "LID"],
    "keywords": ["MH", "OT"],
    "language": ["LA"],
}
WEB_OF_SCIENCE = {
    "type": ["DT"],
    "accession": ["UT"],
    "pubmed_id": ["PM"],
    "title": ["TI"],
    "abstract": ["AB"],
    "authors": ["AF", "AU"],
    "year": ["PY"],
    "journal": ["SO"],
    "volume": ["VL"],
    "issue": ["IS"],
    "pages": ["BP"],
    "last_page": ["EP"],
    "doi": ["DI"],
    "keywords": ["DE"],
    "publisher": ["PU"],
    "issn": ["SN"],
    "language": ["LA"],
}
BIBTEX = {name: [name] for name in ("type", "key", "title", "abstract", "volume", "pages")} | {
    "authors": ["author"],
    "year": ["year", "date"],
    "journal": ["journal", "journaltitle", "booktitle"],
    "issue": ["number", "issue"],
    "pubmed_id": ["pmid", "pubmed_id", "pubmed-id"],
    **{name: [name] for name in ("doi", "url", "keywords", "publisher", "issn", "language")},
}
LISTS = ("authors", "keywords", "url")
_TABLES = (".csv", ".tsv", *JSON_LINES)
_NOTICE = re.compile(r"Copyright\sof\s.*\sis\sthe\sproperty\sof\s")  # EBSCO's second abstract
_MEDLINE_FIELD = re.compile(r"(?!TY)(?=.{4}-)([A-Z]{2,4}) *-(.*)")  # TY would open a RIS record


def read_records(source: Source, headings: Iterable[str | None]) -> Sheet:
    """Read citations or a table. PubMed's files come under any name, so the content decides."""
    path = source.path
    if kind_of(path) not in _TABLES:
        text = source.text
        lines = [line.lstrip("\ufeff") for line in text.split("\n")]  # of files that were joined
        if kind_of(path) in (".bib", ".bibtex"):
            wanted = {name for names in BIBTEX.values() for name in names}
            return _sheet(path, parse_bibtex(path, text, wanted), BIBTEX)
        if start := re.search(r"^(?:(PMID-)|TY\s{1,3}-|(PT [A-Z] *$))", text, re.MULTILINE):
            if start[1]:
                return _sheet(path, parse_medline(path, _mended(lines, MEDLINE)), MEDLINE)
            if start[2]:
                return _sheet(path, _parse_web_of_science(path, lines), WEB_OF_SCIENCE)
            return _sheet(path, _parse_ris(path, lines), RIS)
        if kind_of(path) in (".ris", ".nbib"):
            raise ValueError(f"{path} has no records; expected lines starting 'TY  -' or 'PMID-'.")
    return source.table(headings)


def parse_medline(path: Path, lines: Iterable[str]) -> dict[int, Record]:
    """Return each record under the number of its first line."""
    records: dict[int, Record] = {}
    record: Record = {}
    values: list[list[str]] = []
    fields = []
    for number, line in enumerate(lines, 1):
        if line.startswith("PMID-"):
            record = records[number] = {}
        field = _MEDLINE_FIELD.match(line)
        if field and not records:
            raise ValueError(
                f"{path}, line {number}: this record does not start with 'PMID-'. "
                "Export the records again."
            )
        if not line.strip() or not records:
            continue
        if field:
            values.append([field[2].strip()])
            fields.append((record, field[1]))
        elif line[0].isspace():
            values[-1].append(line.strip())
        else:
            raise ValueError(
                f"{path}, line {number}: got {line[:40]!r}; expected a MEDLINE tag such as "
                "'TI  - ', or an indented line. Mend it, or export the records again."
            )
    for (record, tag), parts in zip(fields, values, strict=True):
        record.setdefault(tag, []).append(" ".join(parts).strip())
    return records


def _mended(lines: list[str], columns: dict[str, list[str]]) -> list[str]:
    """Restore the spaces and the dash after a tag, which a web page or an editor alters."""
    tags = "|".join(tag for tags in columns.values() for tag in tags)
    altered = re.compile(rf"^({tags}|ER)(?:\s{{1,3}}|(?<=PMID))[-\u2010-\u2014](?:\s|$)")
    return [altered.sub(lambda found: f"{found[1]:4}- ", line) for line in lines]


def _parse_ris(path: Path, lines: list[str]) -> dict[int, Record]:
    lines = _mended(lines, RIS)
    for number, (line, following) in enumerate(pairwise(lines), 2):
        if line.startswith("TY  -") and following.strip() and following[2:5] != "  -":
            raise ValueError(
                f"{path}, line {number}: got {following[:40]!r}; expected a RIS tag such as "
                "'TI  - '. Mend it, or export the records again."
            )
    return _parse_tagged(path, lines, "RisParser", "TY  -", "ER  -", ("TI  -", "T1  -", "PMID-"))


def _parse_web_of_science(path: Path, lines: list[str]) -> dict[int, Record]:
    lines = [f"{line} ".replace("\xa0", " ") for line in lines]
    for number, line in enumerate(lines, 1):
        if line.strip() and not re.match(r"(  |[A-Z][A-Z\d]) ", line):
            raise ValueError(
                f"{path}, line {number}: got {line[:40]!r}; expected a tag of Web of Science such "
                "as 'TI', or an indented line. Mend it, or export the records again."
            )
    return _parse_tagged(path, lines, "WokParser", "PT ", "ER ", ("TI ", "TY  -", "PMID-"))


def _parse_tagged(
    path: Path, lines: list[str], parser: str, first: str, last: str, inner: tuple[str, ...]
) -> dict[int, Record]:
    # rispy passes over a record that lacks its first or last line, so those are checked here.
    starts, is_open = [], False
    for number, line in enumerate(lines, 1):
        if line.startswith(first):
            if is_open:
                break
            starts.append(number)
            is_open = True
        elif not is_open and line.startswith((last, *inner)):
            raise ValueError(
                f"{path}, line {number}: this record does not start with {first!r}. "
                "Add that line, or export the records again."
            )
        elif line.startswith(last):
            is_open = False
        elif not is_open:
            lines[number - 1] = ""
    if is_open:
        raise ValueError(
            f"{path}, line {starts[-1]}: this record does not end with {last!r}. "
            "If the file was cut short, export it again."
        )
    if not starts:
        raise ValueError(f"{path} has no records; expected lines starting {first!r}.")
    rispy, tags = require("rispy", "formats"), {line[:2] for line in lines}
    records = rispy.loads(
        "\n".join(filter(str.strip, lines)),
        implementation=getattr(rispy, parser),
        mapping={tag: tag for tag in tags},
        list_tags=tags,
        delimiter_tags_mapping={},
        skip_unknown_tags=True,
    )
    return dict(zip(starts, records, strict=True))


def _sheet(path: Path, records: dict[int, Record], columns: dict[str, list[str]]) -> Sheet:
    return Sheet(path, records_frame((_unify(r, columns) for r in records.values()), records))


def _unify(record: Mapping[str, Any], columns: dict[str, list[str]]) -> dict[str, str]:
    rest = {tag: [v] if isinstance(v, str) else v for tag, v in record.items()}
    row = dict.fromkeys(columns, "")
    for name, tags in columns.items():
        for tag in tags:
            if values := _usable(name, rest.get(tag, [])):
                row[name] = ("; " if name in LISTS else " ").join(values)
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
