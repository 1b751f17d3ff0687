"""Fitting the body to one person's keypoints. `fitting.py` has the order."""
