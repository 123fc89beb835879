import gc
import json
import math
import re
import sqlite3
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from threadpoolctl import threadpool_limits


def pytest_collection_finish():
    """Spare the garbage collector every later search through all the modules that are loaded."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """The matrices are small, and parallel test processes would fight over the cores."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True, scope="session")
def no_waiting_for_the_disk():
    """SQLite waits for the disk at every commit. That guards against a power cut, not a kill."""
    connect = sqlite3.connect

    def without_waiting(*args, **kwargs):
        db = connect(*args, **kwargs)
        with suppress(sqlite3.DatabaseError):  # a locked or damaged file is the product's to report
            db.execute("PRAGMA synchronous = OFF")
        return db

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sqlite3, "connect", without_waiting)
        yield


class ChatServer(ThreadingHTTPServer):
    """A stand-in on loopback for a language model's server.

    `respond` gets each request's body, and returns a reply, or a status with a body and headers.
    None hangs up.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ChatHandler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.models = [], [], []
        self.respond = self.by_keyword

    @property
    def texts(self):
        return [self.text_of(request) for request in self.requests]

    @staticmethod
    def text_of(request):
        return json.loads(request["messages"][1]["content"])["text"]

    def by_keyword(self, request):
        """Give the first label that the text names, and else yes to a trial."""
        text = self.text_of(request)
        labels = re.findall(r'^- "(.*?)"', request["messages"][0]["content"], re.MULTILINE)
        label = next(
            (label for label in labels if label in text.split()), labels["trial" not in text]
        )
        rival = next(each for each in labels if each != label)
        pieces = ['{"label": "', label, '", "confidence": 0.7, "reason": "It says so."}']
        tokens = [{"token": piece, "logprob": 0, "top_logprobs": []} for piece in pieces]
        top = [{"token": t, "logprob": math.log(p)} for t, p in [(label, 0.9), (rival, 0.1)]]
        tokens[1] = top[0] | {"top_logprobs": top}
        logprobs = {"content": tokens} if request.get("logprobs") else None
        return self.reply("".join(pieces), logprobs=logprobs)

    @staticmethod
    def reply(content, refusal=None, **choice):
        choice = {
            "message": {"content": content, "refusal": refusal},
            "finish_reason": "stop",
        } | choice
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        return {"model": "tiny-2026", "choices": [choice], "usage": usage}


class ChatHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.headers.append(self.headers)
        self.send(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        if (response := self.server.respond(request)) is not None:
            self.send(*(response if isinstance(response, tuple) else (200, response)))

    def send(self, status, body, headers=()):
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        with suppress(ConnectionError):  # the client was killed
            self.send_response(status)
            for header in {"Content-Length": len(content), **dict(headers)}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def chat_servers(tmp_path, monkeypatch):
    """Start mock servers. The home folder, which keeps the replies, is the test's own."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.delenv("SKCROWD_API_KEY", raising=False)
    with ExitStack() as stack:

        def start():
            server = stack.enter_context(ChatServer())
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def chat(chat_servers):
    return chat_servers()
