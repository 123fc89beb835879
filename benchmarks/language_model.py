"""Time `skcrowd vote` against a mock on loopback, and count what kills cost."""

import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd

from skcrowd import Campaign

N_ITEMS, DELAY, N_KILLS, CONCURRENCY = 1000, 0.2, 20, 20
REPLY = {
    "choices": [{"message": {"content": '{"label": "yes", "confidence": 0.9, "reason": "So."}'}}],
    "usage": {"prompt_tokens": 200, "completion_tokens": 20},
}


class Mock(ThreadingHTTPServer):
    """Says yes after a delay, and lists the texts that it was sent."""

    request_queue_size = 4 * CONCURRENCY

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.texts = []


class Handler(BaseHTTPRequestHandler):
    """One request to the mock."""

    def do_POST(self):
        """Answer, unless the client was killed meanwhile."""
        with suppress(ConnectionError, ValueError):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.texts.append(request["messages"][1]["content"])
            time.sleep(DELAY)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(REPLY).encode())

    def log_message(self, *_):
        """Print nothing."""


def prepare(kind, folder, server):
    """Return a function that starts the command, and the file that keeps its replies."""
    items = pd.DataFrame({"item": range(N_ITEMS), "text": [f"Text {n}" for n in range(N_ITEMS)]})
    if kind == "campaign":
        Campaign.create(folder / "r.db", items, budget=10, price=0.01, keep_duplicates=True)
        words = ["r.db"]
    else:
        items.to_csv(folder / "pool.csv", index=False)
        words = ["pool.csv", "--replies", "r.db"]
    words += ["--endpoint", f"http://127.0.0.1:{server.server_port}/v1", "--model", "mock"]
    words += ["--question", "Is it?", "--token-prices", "1", "2", "-o", "votes.csv"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = [sys.executable, "-m", "skcrowd", "vote", *words]
    return lambda: subprocess.Popen(command, cwd=folder, **quiet), folder / "r.db"


def answered(path):
    """Return the requests whose replies are stored."""
    with closing(sqlite3.connect(path)) as db:
        return set(db.execute("SELECT digest FROM replies WHERE outcome = 'answered'"))


def speed(start, path, server):
    """Time the whole command."""
    began = time.perf_counter()
    assert start().wait() == 0
    return {"seconds": f"{time.perf_counter() - began:.1f}", "stored": len(answered(path))}


def kills(start, path, server):
    """Kill the command at random moments in its work, and then let it finish."""
    rng, stored, n_lost, in_flight = random.Random(0), set(), 0, []
    for _ in range(N_KILLS):
        n_sent, process = len(server.texts), start()
        n_more = rng.randint(5, 40)
        while len(server.texts) < n_sent + n_more:
            assert process.poll() is None
            time.sleep(0.005)
        time.sleep(rng.uniform(0, DELAY))
        process.kill()
        process.wait()
        time.sleep(DELAY)
        before, stored = stored, answered(path)
        n_lost += len(before - stored)
        in_flight.append(len(server.texts) - n_sent - len(stored - before))
    assert start().wait() == 0
    return {
        "votes": pd.read_csv(path.with_name("votes.csv"))["label"].count(),
        "stored, then lost": n_lost + len(stored - answered(path)),
        "in flight at kills": sum(in_flight),
        "most at one kill": max(in_flight),
        "bought again": len(server.texts) - len(set(server.texts)),
    }


def against_mock(kind, case):
    """Run one case against a mock of its own."""
    with Mock() as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        figures = case(*prepare(kind, Path(folder), server), server)
        server.shutdown()
    return figures


def language_model(bench):
    """Time `skcrowd vote`, and count what is lost when it is killed."""
    for title, case in {"One whole run": speed, "Killed 20 times": kills}.items():
        runs = bench.run(against_mock, kind=["file", "campaign"], case=[case])
        yield title, runs.drop(columns="case").set_index("kind")
