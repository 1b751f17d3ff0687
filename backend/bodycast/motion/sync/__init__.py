"""When each camera started, from the sound and the motion."""

from bodycast.motion.sync.timing import Timing, synchronise

__all__ = ["Timing", "synchronise"]
