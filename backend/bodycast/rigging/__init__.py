"""A reconstruction on SMPL's skeleton: its weights and rest pose, and motion for it."""

from bodycast.rigging.binding import bind
from bodycast.rigging.statue import Statue

__all__ = ["Statue", "bind"]
