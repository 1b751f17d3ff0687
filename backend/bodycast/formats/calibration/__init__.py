"""Camera calibrations from other programs, and which camera filmed which footage."""

from bodycast.formats.calibration.anipose import write_calibration
from bodycast.formats.calibration.finding import read_calibration
from bodycast.formats.calibration.matching import camera_names, match_cameras
from bodycast.formats.calibration.rig import Calibration
from bodycast.formats.calibration.sizes import turned

__all__ = ["Calibration", "camera_names", "match_cameras", "read_calibration", "turned", "write_calibration"]
