"""The parts of the campaign package import one another in one direction only."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import skcrowd.campaign

PACKAGE = Path(skcrowd.campaign.__file__).parent
# Each may import only those before it.
PARTS = ["storage", "_steering", "decisions", "answers", "asking", "records", "reports"]
PARTS += ["_campaign", "__init__", "page"]
FILES = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}


def imports_of(path):
    """Yield each module of the package that a file imports, in functions and for types too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("skcrowd.campaign"):
            source = tuple(node.module.split(".")[2:])
            for alias in node.names:
                named = (*source, alias.name)
                candidates = [named, (*named, "__init__"), source, (*source, "__init__")]
                yield next(module for module in candidates if module in FILES)


def test_imports_run_one_way():
    graph = {module: set(imports_of(path)) for module, path in FILES.items()}
    TopologicalSorter(graph).prepare()  # which raises at a circle
    upward = [
        (module, other)
        for module in graph
        for other in graph[module]
        if PARTS.index(other[0]) > PARTS.index(module[0])
    ]
    assert not upward
