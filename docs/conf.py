"""Build the manual with ``sphinx-build -W -b html docs build/html``. It needs no network."""

from typing import Any

import skcrowd

project = "skcrowd"
release = skcrowd.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]
default_role = "py:obj"

html_theme = "furo"
html_show_copyright = False

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autosummary_ignore_module_all = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give types and shapes
numpydoc_show_class_members = False

# Only the scripts named plot_* are run.
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
}


def skip_foreign(app: Any, what: str, name: str, member: Any, *_: Any) -> bool | None:
    """Leave out inherited members, whose docstrings link into other projects' manuals."""
    origin = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return True if origin.startswith(("sklearn", "modAL")) else None


def setup(app: Any) -> None:
    """Register the hook."""
    app.connect("autodoc-skip-member", skip_foreign)
