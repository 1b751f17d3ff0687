"""A reconstruction on SMPL's skeleton: its weights and rest pose, and motion for it."""

from bodycast.rigging.binding import bind

__all__ = ["bind"]
