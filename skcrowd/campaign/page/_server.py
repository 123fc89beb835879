"""Put the page together, and serve it."""

import logging
import re
import socket
import sys
from contextlib import closing
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any
from zlib import crc32

import waitress
from flask import Flask, Response, abort, g, render_template, request
from flask.typing import ResponseReturnValue
from jinja2 import ChoiceLoader, PackageLoader
from werkzeug.exceptions import HTTPException

from skcrowd.campaign import LEAD
from skcrowd.campaign.page import _access, _lead, _screener
from skcrowd.campaign.page._cards import highlight
from skcrowd.campaign.page._queues import PROBLEM, BackgroundProcess, Queues

MAX_FORM, MAX_UPLOAD = 2**20, 100 * 2**20  # bytes
N_THREADS = 16
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# A browser keeps up to six open, and the server closes one after two idle minutes.
MAX_CONNECTIONS = 1000
# Windows has no poll(), so waitress falls back on select(), which watches at most 512 sockets.
MAX_SELECTED = 500
SPARE_FILES = 100  # for the campaign in every thread, the templates and the pipes
OWN_SOCKETS = 2  # waitress counts its listener and its trigger among the connections


def create_app(path: Path, queues: Queues, reporter: BackgroundProcess) -> Flask:
    """Return the page of one campaign. The `reporter` answers the lead, whose pages fit models."""

    def hand_over() -> ResponseReturnValue | None:
        if request.blueprint != "lead" or g.name != LEAD:
            return None
        environ = {key: value for key, value in request.environ.items() if isinstance(value, str)}
        return reporter.call(
            _respond, path, environ | {PROBLEM: queues.problem}, request.get_data()
        )

    app = _new_app(path)
    app.config["QUEUES"] = queues
    app.before_request(hand_over)
    return app


def _respond(path: Path, environ: dict[str, Any], body: bytes) -> ResponseReturnValue:
    """Answer a request that another process has received."""
    environ |= {"wsgi.input": BytesIO(body), "wsgi.errors": sys.stderr}
    response = Response.from_app(_reporters_app(path), environ, buffered=True)
    return response.get_data(), response.status_code, list(response.headers)


def _new_app(path: Path) -> Flask:
    app = Flask(__package__)
    app.config.update(CAMPAIGN=path, FORM_HISTORIES={})
    app.context_processor(lambda: {"settings": g.get("settings")})
    app.add_template_filter(highlight)
    app.add_template_filter(without_terminal_advice)
    app.jinja_loader = ChoiceLoader(
        [PackageLoader(__package__), PackageLoader("skcrowd.campaign.reports")]
    )
    for part in (_access, _lead, _screener):
        app.register_blueprint(part.pages, url_prefix="/<link>")
    app.add_url_rule("/", "nobody", lambda: render_template("enter.html"))
    app.url_value_preprocessor(_access.identify)
    app.url_defaults(_access.add_link)
    app.url_defaults(_add_checksum)
    app.before_request(_check_size)
    app.after_request(_with_headers)
    for kind in (HTTPException, ImportError, OSError, ValueError):
        app.register_error_handler(kind, _explain)
    return app


_reporters_app = cache(_new_app)


def listen(host: str, port: int) -> socket.socket:
    """Open the socket. Port 0 is any that is free."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise OSError(
            f"Cannot listen on {host}, port {port}: {error}. See --host and --port."
        ) from None


def serve(path: Path, listener: socket.socket, patience: float) -> None:
    """Answer until Ctrl-C. What is asked of somebody goes back after `patience` seconds away."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short wait is no news
    with closing(BackgroundProcess()) as planner, closing(BackgroundProcess()) as reporter:
        queues = Queues(path, planner, patience)
        app = create_app(path, queues, reporter)
        options = {"threads": N_THREADS, "max_request_body_size": MAX_UPLOAD}
        options |= {
            "connection_limit": _connection_limit() + OWN_SOCKETS,
            "asyncore_use_poll": True,
        }
        with queues.running():
            waitress.create_server(app, sockets=[listener], **options).run()


def without_terminal_advice(message: str) -> str:
    """Leave out what a message says about a terminal: an option in brackets, or a whole sentence.

    >>> without_terminal_advice("Name its column (--id). Or try 'skcrowd add'. It has 5 rows.")
    'Name its column. It has 5 rows.'
    """
    first, *later = re.split(r"(?<=\.) (?=[A-Z])", re.sub(r" \(--[\w, -]+\)", "", message))
    return " ".join([first, *(each for each in later if not re.search(r" --\w|'skcrowd ", each))])


def _check_size() -> None:
    if (request.content_length or 0) > MAX_FORM and request.endpoint != "lead.add_search":
        abort(413, f"A form may have up to {MAX_FORM:,} bytes. Nothing was stored.")


def _add_checksum(endpoint: str, values: dict[str, Any]) -> None:
    """Give a script a new address whenever it changes, so that browsers may keep it."""
    if endpoint == "static":
        values["v"] = crc32((Path(__file__).parent / "static" / values["filename"]).read_bytes())


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    if request.endpoint == "static":
        response.headers["Cache-Control"] = "max-age=3600"
    return response


def _explain(error: Exception) -> tuple[str, int]:
    if isinstance(error, HTTPException):
        message, code = error.description, error.code or 500
    elif isinstance(error, PermissionError):
        message, code = str(error), 403
    else:
        message, code = str(error), 400 if isinstance(error, ValueError) else 503
    can_resend = code >= 500 and request.method == "POST" and request.blueprint == "screener"
    return render_template("error.html", message=message, can_resend=can_resend), code


def _connection_limit() -> int:
    """Raise this process's limit on open files, and return how many connections that allows."""
    if sys.platform == "win32":
        return MAX_SELECTED
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_CONNECTIONS + SPARE_FILES
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    limit = max(allowed - SPARE_FILES, 1)
    if allowed < wanted:
        message = "The limit on open files leaves room for %d connections, not %d; see ulimit -n."
        logging.getLogger("skcrowd").warning(message, limit, MAX_CONNECTIONS)
    return limit
