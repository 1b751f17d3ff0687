"""Faces, hands and folds: what is too fine for the networks that see the whole person."""

from bodycast.detail.detailer import Detail
from bodycast.detail.weights import load_close_up_network

__all__ = ["Detail", "load_close_up_network"]
