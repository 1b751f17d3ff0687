"""Closed triangle surfaces: their connections, and lighter ones that stand in for them."""
