"""Read the files that people and platforms produce, and write the ones they take."""

from skcrowd.io._files import replacing, where
from skcrowd.io._sheet import NoRowsError, Sheet, Source, check_file_options, file_options, match
from skcrowd.io._write import TABLE_SUFFIXES, check_suffix, write_batch, write_results, write_table
from skcrowd.io.citations._duplicates import find_duplicates, find_records
from skcrowd.io.citations._fields import bare_doi, bare_pmid, citation_fields, plain_text
from skcrowd.io.citations._items import read_items
from skcrowd.io.citations._records import without_accents
from skcrowd.io.platforms._labels import combined_choices
from skcrowd.io.platforms._votes import (
    READERS,
    read_appen,
    read_label_studio,
    read_mturk,
    read_rayyan,
    read_table,
    read_toloka,
    read_votes,
)

__all__ = [
    "read_appen",
    "read_items",
    "read_label_studio",
    "read_mturk",
    "read_rayyan",
    "read_table",
    "read_toloka",
    "read_votes",
    "write_batch",
    "write_results",
    "write_table",
]
