"""Searches become one pool of records."""
