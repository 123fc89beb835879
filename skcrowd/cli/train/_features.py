"""Hash the features of many lines at once: ``|namespace feature feature:value ...``.

A *word* is ``name`` or ``name:value``, and opens a namespace if a bar comes first. Words are found
by masks over the bytes of all lines, since a loop over them would take longer than the training.
"""

import re
from itertools import chain

import numpy as np
import scipy.sparse as sp
from sklearn.utils import murmurhash3_32

from skcrowd._utils import Array, Matrix

# An odd multiplier tells feature a in namespace b from feature b in namespace a.
NAMESPACE_MULTIPLIER = 1_000_003
# Values are kept in single precision, so that their squares and reciprocals are finite doubles.
LARGEST_VALUE = float(np.finfo(np.float32).max)
_OTHER_SPACES = set(filter(str.isspace, map(chr, range(0x3001)))) - {" ", "\n"}
_VALUE = re.compile(r":([^\s|]*)")
BAR, COLON, SPACE, NEWLINE = b"|: \n"


def hash_features(text: str, bits: int) -> Matrix:
    """Return a row for each line, which is empty or starts with a bar, and ends in a newline.

    A feature's column is ``(1000003 * h(namespace) + h(name)) % 2**bits``, where ``h`` is the
    32-bit MurmurHash3 of the UTF-8 bytes. Saved models depend on this rule.
    """
    opens, hashes, values, line_ends = _words(text)
    namespaces = np.flatnonzero(opens)
    sizes = np.diff(namespaces, append=len(opens)) - 1
    # These wrap around at 2**32, which leaves the lower bits as they are.
    columns = np.repeat(NAMESPACE_MULTIPLIER * hashes[namespaces], sizes) + hashes[~opens]
    scaled = np.repeat(values[namespaces].astype(float), sizes) * values[~opens]
    row_ends = line_ends - np.searchsorted(namespaces, line_ends)
    X = sp.csr_array(
        (scaled, columns & (2**bits - 1), np.append(0, row_ends).astype(np.int32)),
        shape=(len(line_ends), 2**bits),
    )
    X.sum_duplicates()
    return X


def _words(text: str) -> tuple[Array, Array, Array, Array]:
    """Return whether each word opens a namespace, its hash, its value, and where the lines end."""
    for space in _OTHER_SPACES:
        text = text.replace(space, " ")
    pieces = _VALUE.split(text)  # the text before a value, that value, and so on
    given = list(map(_value, pieces[::2], pieces[1::2]))
    bare = ":".join(pieces[::2]).encode()
    byte = np.frombuffer(bare, np.uint8)

    is_start = byte == BAR
    in_name = ~is_start & (byte != COLON) & (byte != SPACE) & (byte != NEWLINE)
    is_start[1:] |= in_name[1:] & (byte[:-1] == SPACE)
    starts = np.flatnonzero(is_start)
    opens = byte[starts] == BAR

    lines = bare.translate(bytes.maketrans(b"|:", b"  ")).splitlines()
    names = chain.from_iterable(map(bytes.split, lines))
    hashes = np.zeros(len(starts), np.int32)  # the hash of a namespace without a name
    hashes[in_name[starts + opens]] = np.fromiter(map(murmurhash3_32, names), np.int32)
    values = np.ones(len(starts), np.float32)
    values[np.searchsorted(starts, np.flatnonzero(byte == COLON)) - 1] = given
    return opens, hashes, values, np.searchsorted(starts, np.flatnonzero(byte == NEWLINE))


def _value(before: str, number: str) -> float:
    """Read the `number` after a colon, given the text up to that colon."""
    try:
        value = float(number)
    except ValueError:
        value = np.nan
    if not abs(value) <= LARGEST_VALUE or before[-1] == " ":
        name = re.split(r"\s|(?=\|)", before)[-1]
        raise ValueError(
            f"got {f'{name}:{number}'[-60:]!r}; expected a name, a colon and a finite number such "
            f"as 0.5, up to {LARGEST_VALUE:.1e}. Replace any colon that is part of a name."
        )
    return value
