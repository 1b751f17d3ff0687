"""Trains and measures the photo networks: samples, stages, self-supervision and evaluation."""
