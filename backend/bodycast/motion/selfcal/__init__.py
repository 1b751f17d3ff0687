"""Fixed cameras' poses and focal lengths, from the people that they filmed."""

from bodycast.motion.selfcal.calibrating import calibrate

__all__ = ["calibrate"]
