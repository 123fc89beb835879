"""A live screening that is kept in one file."""

from skcrowd.campaign._campaign import Campaign

__all__ = ["Campaign"]
