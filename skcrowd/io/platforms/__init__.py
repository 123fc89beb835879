"""Votes, from platforms' exports and from people's own tables."""
