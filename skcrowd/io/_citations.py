"""Bibliographic records in RIS and in PubMed's MEDLINE format."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from skcrowd._optional import require
from skcrowd.io._files import kind_of, read_text
from skcrowd.io._sheet import Sheet, read_sheet

Record: TypeAlias = dict[str, list[str]]

# Each column, with the tags that may hold it in order of preference. The first one is written.
RIS = {
    "type": ["TY"],
    "id": ["ID"],
    "accession": ["AN"],
    "title": ["TI", "T1"],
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
    "title": ["TI", "BTI"],
    "abstract": ["AB", "OAB"],
    "authors": ["FAU", "AU"],
    "year": ["DP"],
    "journal": ["JT", "TA"],
    "volume": ["VI"],
    "issue": ["IP"],
    "pages": ["PG"],
    "doi": ["AID", "LID"],
    "keywords": ["MH", "OT"],
}
_LISTS = ("authors", "keywords", "url")
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".numbers", ".zip")
_NOTICE = re.compile(r"Copyright\sof\s.*\sis\sthe\sproperty\sof\s")  # EBSCO's second abstract
_MEDLINE_FIELD = re.compile(r"(?!TY)(?=.{4}-)([A-Z]{2,4}) *-(.*)")  # TY would open a RIS record


def read_records(
    path: Path, headings: Iterable[str | None], *, encoding: str, sheet: str | None = None
) -> Sheet:
    """Read citations or a table. PubMed's files come under any name, so the content decides."""
    if kind_of(path) not in _TABLES and path.is_file():
        text = read_text(path, encoding)
        if start := re.search(r"^(?:(PMID-)|TY\s{1,3}-)", text, re.MULTILINE):
            lines = [
                line.lstrip("\ufeff") for line in text.split("\n")
            ]  # of files that were joined
            records = parse_medline(path, lines) if start[1] else _parse_ris(path, lines)
            rows = [_unify(record, MEDLINE if start[1] else RIS) for record in records.values()]
            return Sheet(path, pd.DataFrame(rows, list(records), dtype=object))
        if kind_of(path) in (".ris", ".nbib"):
            raise ValueError(f"{path} has no records; expected lines starting 'TY  -' or 'PMID-'.")
    return read_sheet(path, headings, encoding=encoding, sheet=sheet)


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
            raise ValueError(f"{path}, line {number}: this record does not start with 'PMID-'.")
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


def _parse_ris(path: Path, lines: list[str]) -> dict[int, Record]:
    tags = [tag for tags in RIS.values() for tag in tags]
    # Copying through a web page or an editor alters the spaces and the dash after a tag.
    altered = re.compile(rf"^({'|'.join(tags)}|ER)\s{{1,3}}[-\u2010-\u2014](?:\s|$)")
    lines = [altered.sub(r"\1  - ", line) for line in lines]
    # rispy passes over a record that lacks its first or last line, so those are checked here.
    starts, is_open = [], False
    for number, line in enumerate(lines, 1):
        if line.startswith("TY  -"):
            if is_open:
                break
            starts.append(number)
            is_open = True
        elif not is_open and line.startswith(("ER  -", "TI  -", "T1  -", "PMID-")):
            raise ValueError(f"{path}, line {number}: this record does not start with 'TY  -'.")
        elif line.startswith("ER  -"):
            is_open = False
        elif not is_open:
            lines[number - 1] = ""
    if is_open:
        raise ValueError(
            f"{path}, line {starts[-1]}: this record does not end with 'ER  -'. "
            "If the file was cut short, export it again."
        )
    records = require("rispy", "formats").loads(
        "\n".join(filter(str.strip, lines)),
        mapping={tag: tag for tag in tags},
        list_tags=tags,
        delimiter_tags_mapping={},
        skip_unknown_tags=True,
    )
    return dict(zip(starts, records, strict=True))


def _unify(record: Mapping[str, Any], columns: dict[str, list[str]]) -> dict[str, str]:
    row = {}
    for name, tags in columns.items():
        found = ([v] if isinstance(v := record.get(tag, []), str) else v for tag in tags)
        values = next(filter(None, (_usable(name, values) for values in found)), [])
        row[name] = ("; " if name in _LISTS else " ").join(values)
    return row


def _usable(name: str, values: list[str]) -> list[str]:
    if name == "abstract":
        return [value for value in values if value and not _NOTICE.match(value)]
    if name in ("doi", "year"):
        pattern = r"\d{4}" if name == "year" else r"^(?!.*\[pii\]).*?\b(10\.\d+/\S+)"
        return re.findall(pattern, "\n".join(values), re.MULTILINE)[:1]
    return [value for value in values if value]


def format_ris(rows: Iterable[Mapping[str, str]]) -> str:
    """Write rows that have the columns of `RIS`."""
    records = []
    for row in rows:
        # A line break inside a value could start a tag of its own.
        values = {name: " ".join(row.get(name, "").split()) for name in RIS}
        records.append({n: v.split("; ") if n in _LISTS else v for n, v in values.items() if v})
    rispy = require("rispy", "formats")

    class Writer(rispy.RisWriter):  # type: ignore[name-defined]
        REFERENCE_TYPE_KEY = "type"

        def set_header(self, count: int) -> str:
            return ""  # rispy numbers the records, which not every reference manager accepts

    return rispy.dumps(
        records,
        implementation=Writer,
        mapping={tags[0]: name for name, tags in RIS.items()},
        list_tags=[RIS[name][0] for name in _LISTS],
        delimiter_tags_mapping={},
    )
