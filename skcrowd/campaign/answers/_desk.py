"""The names under which the page imports a worker's queue."""

from skcrowd.campaign.answers._queue import RefusedError, Undone, WorkerQueue

Desk = WorkerQueue

__all__ = ["Desk", "RefusedError", "Undone"]
