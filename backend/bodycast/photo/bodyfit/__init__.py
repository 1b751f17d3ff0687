"""The open body, fitted to one photo's keypoints, outline and depth."""

from bodycast.photo.bodyfit.fitting import BodyFitter

__all__ = ["BodyFitter"]
