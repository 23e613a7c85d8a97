"""The saved form of results."""
