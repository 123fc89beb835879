"""Run the snippets of the README and the manual, as a reader who follows a page would."""

import importlib
import math
import os
import pkgutil
import re
import shlex
import subprocess
import sysconfig
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from scipy.special import logit

import skcrowd
from skcrowd._model import PRIORS
from skcrowd.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *(`{3,}|~{3,})([^\n]*)\n(.*?)^ *\1$", re.MULTILINE | re.DOTALL)
# These commands of the README create an environment, so .ci/run runs them.
SET_UP = re.compile(r"python[\d.]* -m venv .*\n")
# A call of skcrowd that needs no shell runs in this process, which has done its imports.
PLAIN_CALL = re.compile(r"^(skcrowd (?:\\\n|[^\n|<>$&;#])*)$", re.MULTILINE)
# A mock takes the place of this server.
OLLAMA = "http://localhost:11434/v1"


def snippets(page):
    """Yield the language and code of each block, padded so that errors name the page's lines."""
    text = page.read_text(encoding="utf-8")
    for match in FENCE.finditer(text):
        language, code = match[2].strip(), textwrap.dedent(match[3])
        if language in ("text", "{toctree}", "{eval-rst}"):
            continue
        if page.name == "README.md" and SET_UP.fullmatch(code):
            continue
        yield language, "\n" * text.count("\n", 0, match.start(3)) + code


def run_shell(code):
    for part in filter(str.strip, PLAIN_CALL.split(code)):
        if PLAIN_CALL.fullmatch(part):
            assert main(shlex.split(part.replace("\\\n", ""))[1:]) == 0, part
        else:
            command = ["bash", "-e", "-o", "pipefail", "-c", part]
            subprocess.run(command, stdin=subprocess.DEVNULL, check=True)


def follow(page, endpoint=OLLAMA):
    namespace = {"__name__": "__main__"}
    for language, code in snippets(page):
        code = code.replace(OLLAMA, endpoint)
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
        elif language == "sh":
            run_shell(code)
        else:
            raise ValueError(f"{page.name} has a {language!r} block; mark it python, sh or text.")


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    plt.switch_backend("agg")
    yield tmp_path
    plt.close("all")


@pytest.mark.usefixtures("empty_folder")
@pytest.mark.parametrize("page", [p for p in PAGES if any(snippets(p))], ids=lambda p: p.name)
def test_snippets_run(page, chat):
    follow(page, chat.endpoint)


def test_blocks_run_in_order_and_share_their_state(empty_folder):
    page = empty_folder / "page.md"
    page.write_text(
        "```sh\necho 6 > in\n```\n"
        "```python\nn = int(open('in').read())\n```\n"
        "```text\nnot code\n```\n"
        "- In a list:\n  ```python\n  open(str(n * 7), 'w').close()\n  ```\n"
    )
    follow(page)
    assert (empty_folder / "42").exists()


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("python\n1 / 0", ZeroDivisionError),
        ("sh\nfalse | cat\ntrue", subprocess.CalledProcessError),
        ("sh\nskcrowd status \\\n  absent.db", AssertionError),
        ("bash\ntrue", ValueError),
        ("\ntrue", ValueError),
    ],
)
def test_a_broken_or_unmarked_block_fails(empty_folder, block, error):
    page = empty_folder / "page.md"
    page.write_text(f"```{block}\n```\n")
    with pytest.raises(error):
        follow(page)


def test_the_reference_covers_every_public_name():
    listed = re.findall(r"^ +(skcrowd\S*)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    elsewhere = set()
    for module in pkgutil.iter_modules(skcrowd.__path__):
        name = f"skcrowd.{module.name}"
        if not module.name.startswith("_") and name not in [*listed, "skcrowd.cli"]:
            elsewhere |= set(getattr(importlib.import_module(name), "__all__", []))
    assert "skcrowd" in listed
    assert elsewhere <= set(skcrowd.__all__)


def number(cell):
    """Read a cell such as "0.5", "log 0.5" or "logit 0.5"."""
    function, _, value = cell.replace("\N{MINUS SIGN}", "-").rpartition(" ")
    return {"": float, "log": math.log, "logit": logit}[function](float(value))


def test_the_table_of_priors_is_the_models():
    text = (ROOT / "docs/models.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)`\S* \| ([^|]+) \| ([\d.]+) \|", text, re.MULTILINE)
    stated = {name: pytest.approx((number(mean), number(std))) for name, mean, std in rows}
    assert stated == PRIORS
