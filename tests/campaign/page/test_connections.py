"""The server keeps as many connections open as the manual says."""

import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pandas as pd
import pytest

from skcrowd import Campaign

resource = pytest.importorskip("resource")
N_FILES = 1200  # for this end of the connections


@pytest.fixture
def many_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < N_FILES:
        pytest.skip("needs more open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, N_FILES), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.usefixtures("many_files")
@pytest.mark.parametrize(("ulimit", "limit"), [("-S -n 256", 1000), ("-n 256", 156)])
def test_the_last_connection_within_the_limit_is_answered(serve, tmp_path, ulimit, limit):
    items = pd.DataFrame({"item": [1, 2], "text": ["a trial", "a letter"]})
    Campaign.create("r.db", items, budget=2, screeners=["ann"])
    _, url = serve(prefix=["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh"])
    address = "127.0.0.1", int(url.rpartition(":")[2])
    with ExitStack() as idle:
        for _ in range(limit - 1):
            idle.enter_context(socket.create_connection(address))
        with closing(HTTPConnection(*address, timeout=100)) as last:
            last.request("GET", "/")
            assert last.getresponse().status == 200
    is_said = f"room for {limit} connections" in (tmp_path / "log").read_text()
    assert is_said == (limit < 1000)
