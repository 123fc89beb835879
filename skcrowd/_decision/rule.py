"""`Rule`: which combinations of predicates make an item relevant."""

from functools import reduce
from typing import Any

import numpy as np

from skcrowd._decision._rule_syntax import Tree, parse
from skcrowd._utils import Array, preview

MAX_PREDICATES = 20
# Each node costs a pass over the pool. A rule that names each predicate once has one for each.
MAX_NODES = 500


class Rule:
    """A Boolean function of the predicates, as a binary decision diagram.

    Each path through the diagram tests a predicate at most once, so probabilities are exact however
    often the rule names it.

    Attributes
    ----------
    nodes : list of (predicate, node if no, node if yes)
        Numbered from 2, with the root last. Nodes 0 and 1 are false and true.
    wanted : ndarray of shape (n_predicates,)
        The answer to each predicate that favours inclusion, or -1 if that depends on the others.
    """

    def __init__(self, text: str | None, predicates: list[Any]) -> None:
        self.n_predicates = n = len(predicates)
        if not 1 <= n <= MAX_PREDICATES:
            raise ValueError(f"Expected 1 to {MAX_PREDICATES} predicates, got {n}.")
        tree = ("and", *range(n)) if text is None else parse(text, [str(p) for p in predicates])
        order = list(dict.fromkeys([*_leaves(tree), *range(n)]))
        columns = _columns(order)
        table = _truth_table(tree, columns, everywhere=(1 << 2**n) - 1)
        self.nodes = _diagram(table, order)
        tested = {predicate for predicate, _, _ in self.nodes}
        if idle := [name for j, name in enumerate(predicates) if j not in tested]:
            raise ValueError(
                f"The rule does not depend on {preview(idle, 20)}, so votes there would be wasted. "
                "Mend the rule, or leave those predicates out."
            )
        self.wanted = np.empty(n, dtype=int)
        for place, (predicate, holds) in enumerate(columns.items()):
            if_no, if_yes = table & ~holds, (table & holds) >> 2 ** (n - 1 - place)
            self.wanted[predicate] = 1 if not if_no & ~if_yes else 0 if not if_yes & ~if_no else -1

    @property
    def is_plain(self) -> bool:
        """Whether the rule is its one predicate."""
        return self.nodes == [(0, 0, 1)]

    def proba(self, beliefs: list[Any]) -> Array:
        """Return the chances that the rule fails and holds, in an array of shape (2, n_items).

        `beliefs` has the chances of no and yes for each predicate, which are independent.
        """
        values = [np.array([[1.0], [0.0]]), np.array([[0.0], [1.0]])]
        for predicate, if_no, if_yes in self.nodes:
            no, yes = beliefs[predicate]
            values.append(no * values[if_no] + yes * values[if_yes])
        return values[-1]

    def proba_given(self, beliefs: list[Any], predicate: int) -> Array:
        """Return `proba` if a predicate is false and if it is true, along a new first axis."""
        certain = [[*beliefs[:predicate], z, *beliefs[predicate + 1 :]] for z in ((1, 0), (0, 1))]
        result = np.empty((2, 2, len(beliefs[predicate][0])))
        result[0], result[1] = map(self.proba, certain)
        return result

    def holds(self, truth: Array) -> Array:
        """Apply the rule to 0/1 answers of shape (n_items, n_predicates)."""
        return self.proba([(1 - column, column) for column in truth.T.astype(float)])[1] > 0.5

    def blame(self, holds: Array) -> Array:
        """Return the predicate that does most to exclude each item, from each one's probability.

        That is the likeliest to have the unwanted answer, among those where the other answer would
        help. It is the first of equals.
        """
        return np.argmax(np.round(self.blame_shares(holds), 9), axis=1)

    def blame_shares(self, holds: Array) -> Array:
        """Return the share of each item's chance of inclusion that each predicate takes away."""
        beliefs = [(1 - column, column) for column in holds.clip(1e-6, 1 - 1e-6).T]
        shares = []
        for predicate, (no, yes) in enumerate(beliefs):
            if_no, if_yes = self.proba_given(beliefs, predicate)[:, 1]
            shares.append(1 - (no * if_no + yes * if_yes) / np.maximum(if_no, if_yes))
        return np.transpose(shares)

    def cheapest(self, costs: Array, outcome: int) -> Array:
        """Return the least cost of answers that settle the rule, by ``costs[answer, item, j]``."""
        values: list[Any] = [np.inf, np.inf]
        values[outcome] = 0.0
        for predicate, *branches in self.nodes:
            either = np.maximum(*(values[branch] for branch in branches))
            asked = (costs[z, :, predicate] + values[branch] for z, branch in enumerate(branches))
            values.append(reduce(np.minimum, asked, either))
        return values[-1]


def _leaves(tree: Tree) -> list[int]:
    return [tree] if isinstance(tree, int) else [j for branch in tree[1:] for j in _leaves(branch)]


def _columns(order: list[int]) -> dict[int, int]:
    """Return each predicate's truth table, as an integer with a bit for each combination."""
    combinations = np.arange(2 ** len(order), dtype=np.int32)
    bits = ((combinations >> shift) & 1 == 1 for shift in reversed(range(len(order))))
    packed = (np.packbits(column, bitorder="little").tobytes() for column in bits)
    return {j: int.from_bytes(each, "little") for j, each in zip(order, packed, strict=True)}


def _truth_table(tree: Tree, columns: dict[int, int], everywhere: int) -> int:
    if isinstance(tree, int):
        return columns[tree]
    operands = (_truth_table(branch, columns, everywhere) for branch in tree[1:])
    if tree[0] == "not":
        return everywhere ^ next(operands)
    return reduce(int.__and__ if tree[0] == "and" else int.__or__, operands)


def _diagram(table: int, order: list[int]) -> list[tuple[int, int, int]]:
    """Split the truth table on one predicate after another, and share the equal parts."""
    nodes: list[tuple[int, int, int]] = []
    numbers: dict[tuple[int, int], int] = {(len(order), 0): 0, (len(order), 1): 1}

    def node(place: int, bits: int) -> int:
        if (place, bits) not in numbers:
            half = 2 ** (len(order) - 1 - place)
            if_no, if_yes = node(place + 1, bits & ((1 << half) - 1)), node(place + 1, bits >> half)
            if if_no != if_yes:
                nodes.append((order[place], if_no, if_yes))
            if len(nodes) > MAX_NODES:
                raise ValueError(f"The rule has more than {MAX_NODES} distinct cases; simplify it.")
            numbers[place, bits] = if_no if if_no == if_yes else len(nodes) + 1
        return numbers[place, bits]

    node(0, table)
    return nodes
