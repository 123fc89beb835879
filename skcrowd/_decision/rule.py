"""`Rule`: which combinations of predicates make an item relevant."""

import re
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from skcrowd._utils import Array, preview

MAX_PREDICATES, MAX_LENGTH, MAX_NESTING = 20, 2000, 50
# Each node costs a pass over the pool. A rule that names each predicate once has one for each.
MAX_NODES = 500

_TOKEN = re.compile(r"""[()]|"[^"]*"|'[^']*'|[^\s()"'][^\s()]*|\S""")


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
        # The truth table has an axis for each predicate, with the entries no and yes.
        answers = np.indices([2] * n, dtype=bool, sparse=True)
        if text is None:
            table, named = reduce(np.logical_and, answers), []
        else:
            parser = _Parser(text, [str(name) for name in predicates], answers)
            table, named = parser.table(), parser.named
        table = np.broadcast_to(table, [2] * n)
        self.nodes = _diagram(table, order=list(dict.fromkeys([*named, *range(n)])))
        tested = {predicate for predicate, _, _ in self.nodes}
        if idle := [name for j, name in enumerate(predicates) if j not in tested]:
            raise ValueError(
                f"The rule does not depend on {preview(idle, 20)}, so votes there would be wasted. "
                "Mend the rule, or leave those predicates out."
            )
        self.wanted = np.array([_wanted(*np.moveaxis(table, j, 0)) for j in range(n)])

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


def _wanted(if_no: Array, if_yes: Array) -> int:
    return 1 if np.all(if_no <= if_yes) else 0 if np.all(if_yes <= if_no) else -1


def _diagram(table: Array, order: list[int]) -> list[tuple[int, int, int]]:
    """Split the truth table on one predicate after another, and share the equal parts."""
    nodes: list[tuple[int, int, int]] = []
    numbers = {np.False_.tobytes(): 0, np.True_.tobytes(): 1}

    def node(part: Array) -> int:
        if (key := part.tobytes()) not in numbers:
            if_no, if_yes = node(part[0]), node(part[1])
            if if_no != if_yes:
                nodes.append((order[-part.ndim], if_no, if_yes))
            if len(nodes) > MAX_NODES:
                raise ValueError(f"The rule has more than {MAX_NODES} distinct cases; simplify it.")
            numbers[key] = if_no if if_no == if_yes else len(nodes) + 1
        return numbers[key]

    node(np.ascontiguousarray(table.transpose(order)))
    return nodes


class _Parser:
    """Read a rule such as ``trial and (older or carers)``. It is never run as code."""

    def __init__(self, text: str, names: list[str], answers: tuple[Array, ...]) -> None:
        if not isinstance(text, str):
            raise TypeError(f"rule must be text, such as 'a and not b'; got {text!r}.")
        if len(text) > MAX_LENGTH:
            raise ValueError(f"The rule has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
        self.text, self.names, self.answers = text, names, answers
        tokens = [(match[0], match.start()) for match in _TOKEN.finditer(text)]
        self.tokens = [("", len(text)), *reversed(tokens)]
        self.named: list[int] = []  # the predicates, in the order of the text

    def table(self) -> Array:
        """Return the truth table of the whole text, or say where it goes wrong."""
        table = self.disjunction(depth=0)
        if self.tokens[-1][0]:
            self.fail("needs 'and' or 'or'")
        return table

    def disjunction(self, depth: int) -> Array:
        table = self.conjunction(depth)
        while self.take("or"):
            table = table | self.conjunction(depth)
        return table

    def conjunction(self, depth: int) -> Array:
        table = self.operand(depth)
        while self.take("and"):
            table = table & self.operand(depth)
        return table

    def operand(self, depth: int) -> Array:
        if depth > MAX_NESTING:
            self.fail(f"is nested more than {MAX_NESTING} deep")
        if self.take("not"):
            return ~self.operand(depth + 1)
        if self.take("("):
            inner = self.disjunction(depth + 1)
            if not self.take(")"):
                self.fail("needs 'and', 'or' or ')'")
            return inner
        token = self.tokens[-1][0]
        quoted = len(token) > 1 and token[0] in "\"'"
        name = token[1:-1] if quoted else token
        alike = [known for known in self.names if known.casefold() == name.casefold()]
        if token.lower() in ("and", "or") or (name not in self.names and len(alike) != 1):
            self.fail(f"needs one of {preview(self.names, 20)}, quoted if it has a space,")
        self.tokens.pop()
        self.named.append(self.names.index(name if name in self.names else alike[0]))
        return self.answers[self.named[-1]]

    def take(self, word: str) -> bool:
        found = self.tokens[-1][0].lower() == word
        if found:
            self.tokens.pop()
        return found

    def fail(self, problem: str) -> NoReturn:
        token, position = self.tokens[-1]
        place = f"at character {position + 1}, {token!r}" if token else "at its end"
        shown = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", self.text)
        raise ValueError(f"The rule {problem} {place}:\n    {shown}\n    {' ' * position}^")
