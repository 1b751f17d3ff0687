import numpy as np
import pytest
from PIL import Image

from bodycast.detect.masks.overview import overview
from bodycast.errors import BodycastError
from bodycast.formats.pictures import read_mask, read_photo


def mask_in(result, folder, shape):
    result.mask.tofile(folder / "result.png")
    return read_mask(folder / "result.png", shape)


def test_a_photo_of_nobody_can_still_be_painted(tmp_path):
    Image.linear_gradient("L").resize((40, 60)).save(photo := tmp_path / "wall.png")
    with pytest.raises(BodycastError, match="No person was found"):
        overview(str(photo))
    assert mask_in(overview(str(photo), paintable=True), tmp_path, (60, 40)).sum() == 1


def test_cut_outs_are_numbered_and_choosing_another_does_not_search_again(shared_data, tmp_path):
    rgb = read_photo(shared_data / "photos/street/0191.jpg").rgb
    mask = read_mask(shared_data / "photos/street/0191_mask.png", rgb.shape)
    large = np.dstack([rgb, mask * np.uint8(255)])[::2, ::2]
    small = np.zeros_like(large)
    small[: len(large[::2]), : large[:, ::2].shape[1]] = large[::2, ::2]
    Image.fromarray(np.hstack([small, large])).save(photo := tmp_path / "pair.png")

    stages = []
    first = overview(str(photo))
    second = overview(str(photo), 2, progress=lambda stage, _: stages.append(stage))

    assert first.people == second.people == 2 and "Finding people" not in stages
    truth = np.hstack([small, 0 * large])[..., 3] > 0
    assert (mask_in(second, tmp_path, truth.shape) != truth).sum() < 0.01 * truth.sum()
    for result, on_the_right in (first, True), (second, False):
        columns = np.nonzero((result.picture == (255, 160, 40)).all(axis=2))[1]
        assert (columns.mean() > result.picture.shape[1] / 2) == on_the_right
