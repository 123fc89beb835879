"""The commands that take a campaign."""
