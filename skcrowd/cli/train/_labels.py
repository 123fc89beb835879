"""What a line says before its features: ``worker:label,worker:label,truth tag``."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd

from skcrowd._utils import preview
from skcrowd.votes import MISSING, Votes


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


def split_head(head: str, bar: str, classes: Mapping[str, int]) -> tuple[list[str], str]:
    """Return the labels and the tag in the text up to a line's first `bar`, if it has one."""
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
    return fields[0].split(",") if fields else [], tag


def as_votes(labels: list[str], n_labels: list[int], classes: Mapping[str, int]) -> Votes:
    """Read the `labels` of consecutive lines, of which each line has `n_labels`."""
    # Few of them differ, so each is numbered on first sight, and parsed once.
    place = defaultdict[str, int](count().__next__)
    places = np.fromiter(map(place.__getitem__, labels), int)
    parsed = pd.DataFrame([_parse(text, classes) for text in place], columns=["worker", "label"])
    table = parsed.astype({"worker": "category", "label": int}).take(places)
    rows = np.arange(len(n_labels))
    table["item"] = np.repeat(rows, n_labels)

    is_truth = table["worker"].isna()
    truths = table[is_truth].drop_duplicates()
    if not truths["item"].is_unique:
        raise ValueError(
            f"got the true labels {sorted(classes.keys() & labels)}; expected at most one. "
            "Write a vote as worker:label, or as :label if it is anonymous."
        )
    gold = np.full((len(rows), 1), MISSING)
    gold[truths["item"], 0] = truths["label"]
    votes = Votes.from_long(table[~is_truth], items=rows, classes=range(len(classes)))
    return replace(votes, classes=np.array(list(classes), dtype=object), gold_codes=gold)


def _parse(text: str, classes: Mapping[str, int]) -> tuple[str | None, int]:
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


def _quote(text: str, limit: int = 60) -> str:
    return repr(text if len(text) <= limit else text[:limit] + "...")
