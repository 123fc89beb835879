"""Answers come in, as tables or from the page."""
