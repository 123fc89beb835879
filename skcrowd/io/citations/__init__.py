"""Bibliographic records: read, compared and written."""
