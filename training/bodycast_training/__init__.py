"""Synthetic people, training stages and evaluation for Bodycast's networks."""
