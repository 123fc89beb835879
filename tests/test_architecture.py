"""The shape of the package: its layers, its public names, and what importing it costs."""

import ast
import importlib
import re
import subprocess
import sys
import tomllib
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pandas as pd
import pytest

import skcrowd
from skcrowd.cli.train._command import TRAINING

PACKAGE = Path(skcrowd.__file__).parent
PROJECT = Path(__file__).parents[1]

# A module may import from the rows above its own, and from nowhere else in skcrowd.
LAYERS = [
    ["_utils"],
    ["votes"],
    ["_machine"],
    ["_model"],
    ["_decision"],
    ["workers", "llm"],
    ["_base"],
    ["aggregation", "linear_model", "meta"],
    ["hybrid", "policies", "crowds"],
    ["active"],
    ["metrics", "sampling", "modal", "datasets", "io", "audit"],
    ["cleaning", "model_selection", "paper"],
    ["plotting"],
    ["campaign"],
    ["__init__"],
    ["cli"],
    ["__main__"],
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}

PUBLIC = {
    "skcrowd": """ActiveCrowdClassifier ActiveHybridClassifier Campaign CrowdClassifier
        CrowdLogisticRegression HybridShortestRun HybridValueOfInformation VoteAggregator Votes""",
    "skcrowd.active": "ActiveCrowdClassifier ActiveHybridClassifier",
    "skcrowd.aggregation": "VoteAggregator",
    "skcrowd.audit": "AuditSize RecallBound audit_size draw_audit recall_bound",
    "skcrowd.campaign": "Campaign",
    "skcrowd.cleaning": "find_label_errors",
    "skcrowd.cli": "main",
    "skcrowd.crowds": "SimulatedCrowd",
    "skcrowd.datasets": "fetch_review fetch_screening load_digits_screening make_screening",
    "skcrowd.hybrid": "HybridShortestRun HybridValueOfInformation",
    "skcrowd.io": """read_appen read_items read_label_studio read_mturk read_rayyan read_table
        read_toloka read_votes write_batch write_results write_table""",
    "skcrowd.linear_model": "CrowdLogisticRegression",
    "skcrowd.llm": "LanguageModel",
    "skcrowd.meta": "CrowdClassifier",
    "skcrowd.metrics": """class_shares cohen_kappa corrected_outcomes evaluate fleiss_kappa
        gold_size krippendorff_alpha make_vote_scorer mean_grade pool_accuracy pool_fbeta
        pool_precision pool_recall pool_votes_per_item vote_log_likelihood""",
    "skcrowd.modal": "ActiveLearner",
    "skcrowd.model_selection": "PoolRepeats WithVotes cheapest_within",
    "skcrowd.paper": "paper_classifier",
    "skcrowd.plotting": """CostQualityDisplay ProgressDisplay ReliabilityDisplay SwitchPointDisplay
        WorkerConfusionDisplay WorkerQualityDisplay""",
    "skcrowd.policies": """Adaptive AlwaysExploit AlwaysLearn Context Exp3 FixedSwitch Policy Round
        Stochastic""",
    "skcrowd.sampling": "VotesSampler",
    "skcrowd.votes": "Votes",
    "skcrowd.workers": "Worker WorkerModel",
}

OPTIONAL = [
    "bibtexparser",
    "dask",
    "defusedxml",
    "distributed",
    "flask",
    "imblearn",
    "matplotlib",
    "modAL",
    "openai",
    "openpyxl",
    "sentence_transformers",
    "waitress",
]

SOURCES = {path.relative_to(PACKAGE): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}


def part_of(path):
    return path.parts[0].removesuffix(".py")


@cache
def nodes_of(source):
    return list(ast.walk(ast.parse(source)))


def imported_names(source):
    """Yield the dotted name of everything imported, inside functions too."""
    for node in nodes_of(source):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "relative imports would hide from these tests"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports_against_the_layers(part, source):
    names = [name.split(".") for name in imported_names(source) if name != "skcrowd.__version__"]
    targets = {[*name, ""][1] for name in names if name[0] == "skcrowd"}
    targets = {target if target in DEPTH else "__init__" for target in targets}
    return {target for target in targets - {part} if DEPTH[target] >= DEPTH[part]}


def run_python(code, folder):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_every_module_has_a_layer():
    assert set(map(part_of, SOURCES)) == set(DEPTH)


def test_imports_run_one_way():
    found = {str(path): imports_against_the_layers(part_of(path), s) for path, s in SOURCES.items()}
    assert not {path: targets for path, targets in found.items() if targets}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from skcrowd.votes import Votes", set()),
        ("def f():\n    import skcrowd.active._state", {"active"}),
        ("from skcrowd import linear_model", {"linear_model"}),
        ("from skcrowd import Votes", {"__init__"}),
        ("import skcrowd", {"__init__"}),
    ],
)
def test_the_layer_check_sees_every_form_of_import(source, expected):
    assert imports_against_the_layers("aggregation", source) == expected


def module_of(path):
    return ".".join(["skcrowd", *path.with_suffix("").parts]).removesuffix(".__init__")


def circle_in(sources):
    """Return modules that import one another, even inside functions or only for annotations."""
    graph = {}
    for module, source in sources.items():
        names = set(imported_names(source)) - {"skcrowd.__version__"}
        targets = {name if name in sources else name.rpartition(".")[0] for name in names}
        graph[module] = targets & set(sources) - {module}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()


def test_no_modules_import_in_a_circle():
    assert not circle_in({module_of(path): source for path, source in SOURCES.items()})
    knot = {"p.a": "from p.b import f", "p.b": "def f():\n    from p import a", "p.c": "import p.a"}
    assert circle_in(knot) == {"p.a", "p.b"}


def test_the_top_level_is_short():
    assert len([path for path in PACKAGE.iterdir() if path.name != "__pycache__"]) <= 30


def private_uses(part, source):
    """Find what a module takes from the private modules of another package, or calls on it."""
    names = [name.split(".") for name in imported_names(source)]
    foreign = [name for name in names if name[0] == "skcrowd" and name[1:2] != [part]]
    found = {".".join(name) for name in foreign if any(n.startswith("_") for n in name[2:])}
    own = "".join(text for path, text in SOURCES.items() if part_of(path) == part)
    for node in nodes_of(source):
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
            of_self = isinstance(node.value, ast.Name) and node.value.id == "self"
            if not of_self and not re.search(rf"(def |self\.|    ){node.attr}\b", own):
                found.add(node.attr)
    # These belong to os, to named tuples, and to modAL's learner, which ours extends.
    of_others = {"_exit", "_fields", "_replace", "_fit_to_known"}
    return found - of_others


def test_no_package_uses_the_private_parts_of_another():
    found = {str(path): private_uses(part_of(path), source) for path, source in SOURCES.items()}
    assert not {path: names for path, names in found.items() if names}
    assert private_uses("cli", "from skcrowd.io._files import where\nmodel._learn()") == {
        "skcrowd.io._files.where",
        "_learn",
    }


def test_only_the_public_api_of_scikit_learn_is_imported():
    names = {name for source in SOURCES.values() for name in imported_names(source)}
    private = {name for name in names if name.startswith("sklearn") and "._" in name}
    assert not private


def test_every_public_module_is_pinned():
    found = {f"skcrowd.{part}" for part in map(part_of, SOURCES) if not part.startswith("_")}
    assert found | {"skcrowd"} == set(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names(name):
    module = importlib.import_module(name)
    exported = getattr(module, "__all__", [])
    assert sorted(exported) == PUBLIC[name].split()
    assert all(getattr(module, public).__doc__ for public in exported)


def test_importing_loads_no_optional_package(tmp_path):
    modules = ", ".join(name for name in PUBLIC if name != "skcrowd.modal")
    code = f"import sys, {modules}; print([name for name in {OPTIONAL} if name in sys.modules])"
    result = run_python(code, tmp_path)
    assert result.stdout.strip() == "[]", result.stderr


def test_a_missing_extra_names_the_install_command(tmp_path):
    (tmp_path / "items.bib").write_text("@book{a, title={A title}}")
    uses = {
        "import skcrowd.campaign.page": ("flask", "serve"),
        "import skcrowd.modal": ("modAL-python", "modal"),
        "skcrowd.io.write_table(votes.to_long(), 'votes.xlsx')": ("openpyxl", "formats"),
        "skcrowd.llm.LanguageModel('m', 'http://localhost', 'Q?', replies='r').vote(['a'])": (
            "openai",
            "llm",
        ),
        "skcrowd.io.read_items('items.bib')": ("bibtexparser", "formats"),
        "skcrowd.plotting.CostQualityDisplay([[1]], [[1]]).plot()": ("matplotlib", "plot"),
        "skcrowd.plotting.WorkerQualityDisplay.from_estimator(model)": ("matplotlib", "plot"),
    }
    code = f"""
import sys
sys.modules.update(dict.fromkeys({OPTIONAL}))  # as if they were not installed
import skcrowd, skcrowd.io, skcrowd.plotting
votes = skcrowd.Votes.from_wide([[0, 0], [1, 1]])
model = skcrowd.VoteAggregator().fit(votes)
for use in {list(uses)}:
    try:
        exec(use)
    except ImportError as error:
        print(error)
"""
    result = run_python(code, tmp_path)
    messages = result.stdout.splitlines()
    assert len(messages) == len(uses), result.stderr
    for message, (distribution, extra) in zip(messages, uses.values(), strict=True):
        assert f"pip install {distribution}" in message
        assert f"pip install '.[{extra}]'" in message


def test_the_oldest_versions_tested_are_those_declared():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    tested = ["test", *re.search(r"skcrowd\[(.*?)\]", " ".join(extras["test"]))[1].split(",")]
    requirements = project["dependencies"] + [line for name in tested for line in extras[name]]
    floors = dict(re.findall(r"([\w-]+)(?:\[\w+\])?>=([\d.]+)", " ".join(requirements)))
    pins = dict(re.findall(r"(\S+)==(\S+)", (PROJECT / ".ci/oldest.txt").read_text("utf-8")))
    assert "scikit-learn" in floors
    for name, floor in floors.items():
        assert f"{pins[name]}.".startswith(f"{floor}."), name


def test_commands_that_need_no_model_load_no_scikit_learn(tmp_path):
    items = pd.DataFrame({"item": [1, 2], "text": ["a trial", "a letter"]})
    skcrowd.Campaign.create(tmp_path / "r.db", items, budget=5, screeners=["ann"]).ask()
    (tmp_path / "a.csv").write_text("item,worker,label\n1,ann,yes\n")
    code = """
import sys
from skcrowd.cli import main
for line in ["", "pending r.db -o p.csv", "tell r.db a.csv", "cancel r.db", "invite r.db"]:
    assert main(line.split()) == 0
assert not {"sklearn", "scipy"} & set(sys.modules)
import skcrowd
assert skcrowd.policies.FixedSwitch and not hasattr(skcrowd, "typo")
"""
    result = run_python(code, tmp_path)
    assert result.returncode == 0, result.stderr


def test_train_has_the_defaults_of_its_estimator():
    defaults = skcrowd.CrowdLogisticRegression().get_params()
    shared = {name: defaults[name] for name in TRAINING if name in defaults}
    assert len(shared) == 4
    assert shared.items() <= TRAINING.items()
