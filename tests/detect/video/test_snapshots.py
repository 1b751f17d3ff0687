"""Crops of a frame as it is stored, against crops of the whole converted frame."""

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from hypothesis import given
from hypothesis import strategies as st

from bodycast.detect.crops import Pyramid, Region
from bodycast.detect.video.snapshots import Snapshot
from bodycast.formats.frames import Display

BLOBS = cv2.resize(np.random.default_rng(0).integers(40, 215, (5, 7, 3), np.uint8), (202, 122))
STEPS = st.sampled_from([-1, 1])


@pytest.mark.parametrize("pixels", ["yuv420p", "yuvj422p", "yuv444p12le", "yuv420p10le", "gbrp", "gray"])
@given(st.booleans(), STEPS, STEPS, st.sampled_from([202, 270]), st.floats(-4, 4), st.integers(20, 80))
def test_a_crop_is_the_same_however_the_frame_is_stored(pixels, transposed, down, right, width, angle, side):
    frame = av.VideoFrame.from_ndarray(BLOBS).reformat(format=pixels)
    display, reformatter = Display((width, 122), transposed, (down, right)), VideoReformatter()
    whole, snapshot = Pyramid(display.rgb(frame, reformatter)), Snapshot.of_frame(frame, display, reformatter)
    region = Region(62, 58, side, angle)
    assert (snapshot.width, snapshot.height) == (whole.width, whole.height)
    for picture, levels in (snapshot, 2.5), (snapshot.within(snapshot.nbytes // 2), 4):
        assert 255 * abs(picture.crop(region, 64) - whole.crop(region, 64)).mean() < levels
    assert snapshot.within(snapshot.nbytes // 2).nbytes <= snapshot.nbytes // 2
    assert not snapshot.crop(Region(-100, 0, side, angle), 8).any()
