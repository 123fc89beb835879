import shutil

import pytest

from skcrowd import Campaign


@pytest.fixture(scope="session")
def built():
    return {}


@pytest.fixture
def copy_of(built, tmp_path, tmp_path_factory):
    """Return a copy of the campaign that ``build(path, *args)`` makes, which runs only once."""

    def copy(build, *args):
        if (build, args) not in built:
            path = tmp_path_factory.mktemp("built") / "r.db"
            build(path, *args)
            built[build, args] = path
        return Campaign(shutil.copy(built[build, args], tmp_path))

    return copy
