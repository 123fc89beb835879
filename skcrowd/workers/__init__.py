"""How a worker turns a true label into a vote: the one model that every estimator shares."""

from skcrowd.workers._model import WorkerModel

__all__ = ["WorkerModel"]
