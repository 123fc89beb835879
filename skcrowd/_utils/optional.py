"""Import packages that only some features need."""

import importlib
from types import ModuleType

# Where the name to install differs from the name to import.
_DISTRIBUTIONS = {
    "imblearn": "imbalanced-learn",
    "modAL": "modAL-python",
    "sentence_transformers": "sentence-transformers",
}


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, which skcrowd's `extra` provides, or say how to install it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        name = _DISTRIBUTIONS.get(package, package)
        raise ImportError(
            f"This needs {name}, which is not installed. Run 'pip install {name}', "
            f"or \"pip install '.[{extra}]'\" in skcrowd's source folder."
        ) from error
