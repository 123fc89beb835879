import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_limits

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PATIENCE = 120_000  # milliseconds, since a busy machine is no fault


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """The matrices are small, and parallel test processes would fight over the cores."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def program():
    """Find a program by one of its names. Without it a test is skipped, but in CI it fails."""

    def find(*names):
        for path in filter(None, map(shutil.which, names)):
            return path
        give_up = pytest.fail if os.environ.get("SKCROWD_NEEDS_BROWSER") else pytest.skip
        give_up(f"needs {names[0]}")

    return find


@pytest.fixture
def chromium(program):
    """Launch Chromium: a browser, or with a folder for its profile, a context that outlives it."""
    from playwright.sync_api import expect, sync_playwright

    options = {"executable_path": program("chromium", "chromium-browser"), "args": OFFLINE}
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:

        def launch(profile=None, **more):
            if profile is None:
                return playwright.chromium.launch(**options)
            return playwright.chromium.launch_persistent_context(profile, **options, **more)

        yield launch


@pytest.fixture
def browser(chromium):
    return chromium()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Start servers of r.db, which write what they log to one file."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "log").open("w"))

        def start(port="0", prefix=()):
            command = [*prefix, sys.executable, "-m", "skcrowd", "serve", "r.db", "--port", port]
            server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
            stack.enter_context(server)
            stack.callback(server.kill)
            return server, re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]

        yield start
