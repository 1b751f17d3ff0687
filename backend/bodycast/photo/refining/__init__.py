"""Fitting the signed distance to a photo's estimated depth, for `--refine` and for training."""
