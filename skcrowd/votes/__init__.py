"""The container for votes. Names beside `Votes` are for skcrowd's own use."""

from skcrowd.votes._choices import EACH, fold, json_cell, spell_choices, split_choices, unpack
from skcrowd.votes._container import READING, UNNAMED, Votes, combine, join_by_item
from skcrowd.votes._encoding import (
    MISSING,
    NO,
    YES,
    answer_codes,
    by_item,
    code_dtype,
    decode,
    distinct,
    encode,
    is_long,
    labels_from_scores,
    lookup,
    no_and_yes,
    read_scores,
)
from skcrowd.votes._ids import has_ids
from skcrowd.votes._matching import check_positional, in_class_order, in_order_of, places_among
from skcrowd.votes._rows import VoteRow, is_called_by

__all__ = ["Votes"]
