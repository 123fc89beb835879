"""The grammar of a line: ``worker:label,...,truth tag|namespace feature feature:value ...``."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from skcrowd._utils import preview

# Values are kept in single precision, so that their squares and reciprocals are finite doubles.
LARGEST_VALUE = float(np.finfo(np.float32).max)


def class_codes(classes: Sequence[str]) -> dict[str, int]:
    """Give a code to each class, whose name a line must be able to spell."""
    codes = {name: code for code, name in enumerate(classes)}
    if len(codes) < max(len(classes), 2) or not all(
        re.fullmatch(r"[^\s:,|'][^\s:,|]*", name) for name in classes
    ):
        raise ValueError(
            f"Got the classes {preview(classes, 20)}; expected two or more different names, "
            "without spaces, colons, bars or a leading quote, such as 0,1,2 or no,yes."
        )
    return codes


def split_line(line: str, classes: Mapping[str, int]) -> tuple[list[str], str, list[str]]:
    """Return the labels, the tag, and the words, of which those with a bar open a namespace."""
    head, bar, body = line.partition("|")
    fields, tag = head.split(), ""
    if fields and fields[-1][0] == "'":
        tag = fields.pop()[1:]
    elif len(fields) == 2 and bar and not head[-1].isspace():
        _, colon, ending = fields[1].rpartition(":")
        if not (colon and ending in classes):  # or a vote after a space would be lost as a tag
            tag = fields.pop()
    if len(fields) > 1:
        raise ValueError(
            f"got {_quote(head.strip())} before the features; expected labels and at most a tag. "
            "Join labels with commas and no spaces, start a tag with ', and features with |."
        )
    return fields[0].split(",") if fields else [], tag, (bar + body).replace("|", " |").split()


def parse_label(text: str, classes: Mapping[str, int]) -> tuple[str | None, int]:
    """Return the worker, who is "" if anonymous and None for the true label, and the class."""
    worker, colon, label = text.rpartition(":")
    if label not in classes:
        raise ValueError(
            f"got the label {_quote(label)}{f' in {_quote(text)}' if colon else ''}; expected one "
            f"of {preview(classes, 20)}. Write worker:label,worker:label and start a tag with '."
        )
    if ":" in worker:  # usually two votes that something other than a comma has joined
        raise ValueError(
            f"got {_quote(text)}; expected worker:label. "
            "Join votes with commas, and keep colons out of worker ids."
        )
    return worker if colon else None, classes[label]


def parse_word(text: str) -> tuple[bool, str, float]:
    """Return whether the word opens a namespace, its name, and its value."""
    opens = text[0] == "|"
    name, colon, number = text[opens:].partition(":")
    if not colon:
        return opens, name, 1.0
    try:
        value = float(number)
    except ValueError:
        value = np.nan
    if not (abs(value) <= LARGEST_VALUE and (name or opens)):
        raise ValueError(
            f"got {_quote(text)}; expected a name, a colon and a finite number such as 0.5, "
            f"up to {LARGEST_VALUE:.1e}. Replace any colon that is part of a name."
        )
    return opens, name, value


def _quote(text: str, limit: int = 60) -> str:
    return repr(text if len(text) <= limit else text[:limit] + "...")
