"""How many connections the server keeps open at once."""

import logging
import select
import sys

# A browser keeps up to six open, and the server closes one after two idle minutes.
MAX_CONNECTIONS = 1000
# Without poll(), as on Windows, select() watches at most 512 sockets.
MAX_SELECTED = 500
SPARE_FILES = 100  # for the campaign in every thread, the templates and the pipes
OWN_SOCKETS = 2  # waitress counts its listener and its trigger among the connections


def connection_options() -> dict[str, int]:
    """Return waitress's options for as many connections as this process can have."""
    has_poll = hasattr(select, "poll")
    wanted = MAX_CONNECTIONS if has_poll else MAX_SELECTED
    n_files = _allow_open_files(wanted + SPARE_FILES)
    limit = max(n_files - SPARE_FILES, 1)
    if limit < wanted:
        message = "The limit on open files leaves room for %d connections, not %d; see ulimit -n."
        logging.getLogger("skcrowd").warning(message, limit, wanted)
    return {"connection_limit": limit + OWN_SOCKETS, "asyncore_use_poll": has_poll}


def _allow_open_files(wanted: int) -> int:
    """Raise this process's limit on open files, and return how many of those wanted it allows."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed
