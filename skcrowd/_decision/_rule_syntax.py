"""Parse a rule such as ``trial and (older or carers) and not animal``. It is never run as code."""

import re
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

from skcrowd._utils import preview

MAX_LENGTH, MAX_NESTING = 2000, 50

# A predicate's number, or an operator followed by its operands.
Tree: TypeAlias = int | tuple[Any, ...]

_TOKEN = re.compile(r"""[()]|"[^"]*"|'[^']*'|[^\s()"'][^\s()]*|\S""")


@dataclass
class _Parser:
    text: str
    names: list[str]

    def __post_init__(self) -> None:
        self.tokens = [(match[0], match.start()) for match in _TOKEN.finditer(self.text)]
        self.tokens = [("", len(self.text)), *reversed(self.tokens)]

    def chain(self, operator: str, depth: int) -> Tree:
        """Read operands joined by `operator`. AND binds more tightly than OR."""
        operands: list[Tree] = []
        while not operands or self.take(operator):
            operands.append(self.chain("and", depth) if operator == "or" else self.operand(depth))
        return operands[0] if len(operands) == 1 else (operator, *operands)

    def operand(self, depth: int) -> Tree:
        if depth > MAX_NESTING:
            self.fail(f"is nested more than {MAX_NESTING} deep")
        if self.take("not"):
            return ("not", self.operand(depth + 1))
        if self.take("("):
            inner = self.chain("or", depth + 1)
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
        return self.names.index(name if name in self.names else alike[0])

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


def parse(text: str, names: list[str]) -> Tree:
    """Return the tree of a rule over these predicates, or say where it goes wrong."""
    if not isinstance(text, str):
        raise TypeError(f"rule must be text, such as 'a and not b'; got {text!r}.")
    if len(text) > MAX_LENGTH:
        raise ValueError(f"The rule has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    parser = _Parser(text, names)
    tree = parser.chain("or", depth=0)
    if parser.tokens[-1][0]:
        parser.fail("needs 'and' or 'or'")
    return tree
