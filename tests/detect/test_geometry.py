import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bodycast.detect.blazepose import refine
from bodycast.detect.crops import Pyramid, Region
from bodycast.detect.masks.outline import consensus, tidy

COORDINATES = np.dstack([*np.mgrid[:256, :256][::-1], np.zeros((256, 256))]).astype(np.uint8)
regions = st.builds(Region, st.floats(110, 140), st.floats(110, 140), st.floats(10, 130), st.floats(-3, 3))


@given(regions, st.integers(0, 15), st.integers(0, 15))
def test_a_crop_shows_the_place_that_its_region_names(region, column, row):
    shown = Pyramid(COORDINATES).crop(region, 16)[row, column, :2] * 255
    np.testing.assert_allclose(shown, region.place((np.array([column, row]) + 0.5) / 16), atol=0.6)


@given(regions)
def test_a_region_is_recovered_from_its_centre_and_tip(region):
    found = Region.around(*region.place(np.array([[0.5, 0.5], [0.5, 0.1]])))
    assert vars(found) == pytest.approx(vars(region), abs=1e-6)


@given(st.integers(0, 63), st.integers(0, 63))
def test_points_move_to_clear_peaks_only(x, y):
    heat = np.full((64, 64, 2), -30.0)
    heat[y, x] = 5, -1
    start = np.clip(np.array([[x + 2.0, y - 2.0]] * 2), 0, 63) / 64
    points, peaks = refine(start, heat)
    np.testing.assert_allclose(points, [(x / 64, y / 64), start[1]], atol=1e-6)
    assert peaks[0] > 0.99 and peaks[1] < 0.5


@given(st.integers(22, 38), st.integers(22, 170))
def test_tidying_removes_specks_and_keeps_gaps_and_loose_feet(x, y):
    clean = np.zeros((220, 140), bool)
    clean[20:180, 20:100] = clean[185:200, 30:50] = True
    clean[60:100, 60:66] = False
    logits = np.where(clean, 8, -8).astype(np.float32)
    logits[y : y + 2, x : x + 2] = -8
    logits[y : y + 20, 110:130] = 8
    assert np.array_equal(tidy(logits, clean) > 0, clean)


def test_a_reading_of_only_the_coat_is_passed_over():
    rough, whole, coat = np.full((3, 100, 40), -5.0)
    rough[10:90, 10:30] = whole[8:90, 10:30] = coat[20:50, 10:30] = 5
    assert np.array_equal(consensus(np.stack([coat, whole]), rough), whole)
    assert np.array_equal(consensus(coat[None], rough), rough)
