"""The container for votes, and its validation."""

from skcrowd.votes._container import Votes

__all__ = ["Votes"]
