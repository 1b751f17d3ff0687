"""The photo networks and their weights."""
