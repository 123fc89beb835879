"""Servers of the page, and a browser to visit them with."""

import os
import pickle
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from flask import Flask
from jinja2 import FileSystemBytecodeCache
from werkzeug.serving import make_server

from skcrowd.campaign.page._queues import Queues
from skcrowd.campaign.page._server import create_app

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# Chromium would emulate a graphics card, and start processes for a toolbar and for the next tab.
FRUGAL = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-features=InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton,"
    "SpareRendererForSitePerProcess,RenderDocument,PaintHolding,MediaRouter,OptimizationHints",
]
PATIENCE = 120_000  # milliseconds, since a busy machine is no fault
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
# The page's clock moves only when a test says that she has read, however busy the machine is.
# Its pauses before it asks the server again are shortened.
CLOCK = """{
  window.clock = 0;
  performance.now = () => window.clock;
  const wait = window.setTimeout;
  window.setTimeout = (action, delay) => wait(action, delay / 5);
}"""
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid;
events {{}}
http {{
    access_log {folder}/access.log;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {folder}/cert.pem; ssl_certificate_key {folder}/key.pem;
        client_max_body_size 100m;
        location / {{ proxy_pass {upstream}; }}
    }}
}}
"""


@pytest.fixture(autouse=True)
def templates_are_compiled_once(monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "templates"
    folder.mkdir(exist_ok=True)
    monkeypatch.setattr(Flask, "jinja_options", {"bytecode_cache": FileSystemBytecodeCache(folder)})


@pytest.fixture(scope="session")
def program():
    """Find a program by one of its names. Without it a test is skipped, but in CI it fails."""

    def find(*names):
        for path in filter(None, map(shutil.which, names)):
            return path
        give_up = pytest.fail if os.environ.get("SKCROWD_NEEDS_BROWSER") else pytest.skip
        give_up(f"needs {' or '.join(names)}")

    return find


@pytest.fixture(scope="module")
def chromium(program):
    """Launch Chromium: a browser, or with a folder for its profile, a context that outlives it."""
    from playwright.sync_api import expect, sync_playwright

    # The shell is the same engine without a window, and needs a third less processor time.
    executable = program("chromium-headless-shell", "chromium", "chromium-browser")
    options = {"executable_path": executable, "args": OFFLINE + FRUGAL}
    expect.set_options(timeout=PATIENCE)
    # Playwright keeps an event loop running, so it must end before other modules' tests begin.
    with sync_playwright() as playwright:

        def launch(profile=None, **more):
            if profile is None:
                return playwright.chromium.launch(**options)
            return playwright.chromium.launch_persistent_context(profile, **options, **more)

        yield launch


@pytest.fixture(scope="module")
def browser(chromium):
    return chromium()


@pytest.fixture(scope="module")
def idle_tabs():
    """The tab that is kept for each kind of device, since a new one starts a process."""
    return {}


@pytest.fixture
def visit(browser, idle_tabs):
    """Open a link in a tab: of a context that is given, or else of a device without cookies."""
    used, further = {}, []

    def new_tab(context):
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.add_init_script(CLOCK)
        return page

    def open_tab(link, context=None, phone=False, **device):
        device = {"ignore_https_errors": True} | (PHONE if phone else {}) | device
        if context is None:
            kind = repr(device)
            page = used[kind] = idle_tabs.pop(kind, None) or new_tab(browser.new_context(**device))
        else:
            further.append(page := new_tab(context))
        page.goto(link)
        return page

    yield open_tab
    for page in further:
        page.close()
    for kind, page in used.items():
        page.unroute_all(behavior="ignoreErrors")
        page.goto("about:blank")
        page.context.set_offline(False)
        page.context.clear_cookies()
        idle_tabs[kind] = page


class Here:
    """Stands in for a background process. Jobs and their results must still survive pickling."""

    def call(self, function, *args):
        function, args = pickle.loads(pickle.dumps((function, args)))
        return pickle.loads(pickle.dumps(function(*args)))


@pytest.fixture(scope="session")
def here():
    return Here()


class ServerHere:
    """Serves r.db from this process, which saves three others importing it all."""

    def __init__(self):
        self.port, self.running = 0, ExitStack()

    def __call__(self):
        """Start, on the same port as before if it has run, and return the URL."""
        path = Path("r.db").absolute()
        queues = Queues(path, Here(), patience=600)
        app = create_app(path, queues, Here())
        server = make_server("127.0.0.1", self.port, app, threaded=True)
        self.running.enter_context(queues.running())
        thread = threading.Thread(target=server.serve_forever, args=[0.05], daemon=True)
        thread.start()
        self.running.callback(thread.join)
        self.running.callback(server.shutdown)
        self.port = server.port
        return f"http://127.0.0.1:{self.port}"

    def stop(self):
        self.running.close()


@pytest.fixture
def serve_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = ServerHere()
    yield server
    server.stop()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Run ``skcrowd serve r.db`` in processes, which write what they log to one file."""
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


@pytest.fixture
def proxy(program, tmp_path):
    """Put nginx with HTTPS in front of an address on loopback, with no header set for us."""
    nginx, openssl = program("nginx", "/usr/sbin/nginx"), program("openssl")
    folder, started = tmp_path / "nginx", []
    folder.mkdir()
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    options += " -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run([openssl, *options.split()], cwd=folder, check=True, capture_output=True)

    def start(upstream):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (folder / "conf").write_text(NGINX.format(folder=folder, port=port, upstream=upstream))
        command = [nginx, "-p", folder, "-c", folder / "conf", "-e", folder / "error.log"]
        started.append(subprocess.Popen(command))
        while not (folder / "nginx.pid").exists():  # which is written once it listens
            assert started[-1].poll() is None, (folder / "error.log").read_text()
            time.sleep(0.02)
        return f"https://127.0.0.1:{port}"

    yield start
    for process in started:
        process.kill()
        process.wait()
