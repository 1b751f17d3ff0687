import cv2
import numpy as np
import pytest
import torch
from skimage import data

from bodycast.detect.masks.outline import overlap
from bodycast.detect.masks.people import person_mask
from bodycast.downloads import blazepose_folder
from bodycast.errors import BodycastError
from bodycast.formats.pictures import Photo, read_mask, read_photo

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def street(shared_data):
    def street(number):
        rgb = read_photo(shared_data / f"photos/street/{number}.jpg").rgb
        return rgb, read_mask(shared_data / f"photos/street/{number}_mask.png", rgb.shape)

    return street


def alpha(mask):
    return mask * np.uint8(255)


def test_a_portrait_is_masked_with_rising_progress():
    fractions = []
    mask = person_mask(Photo(data.astronaut()), 1, CPU, lambda _, fraction: fractions.append(fraction))
    face, suit, flag, shuttle = mask[120, 225], mask[330, 170], mask[60, 40], mask[120, 420]
    assert face and suit and not flag and not shuttle
    assert fractions == sorted(fractions) and fractions[-1] == 1


def test_a_bystander_is_left_out_and_the_mask_is_one_piece(street):
    rgb, truth = street("0001")
    mask = person_mask(Photo(rgb), 1, CPU)
    assert mask.dtype == bool
    assert overlap(mask, truth) > 0.94
    assert cv2.connectedComponents(alpha(mask))[0] == 2


def test_people_are_numbered_by_size_from_behind_too(shared_data):
    video = cv2.VideoCapture(str(shared_data / "footage/two_people/videos/cam03.mp4"))
    photo = Photo(video.read()[1][..., ::-1])
    back, woman = (person_mask(photo, number, CPU) for number in (1, 2))
    assert back[700, 620] and woman[700, 270]
    assert back.sum() > woman.sum() and not (back & woman).any()


def test_rounded_corners_are_no_cut_out(street):
    rgb, truth = street("0087")
    frame = np.zeros_like(truth)
    frame[30:-30, 30:-30] = True
    frame = cv2.dilate(alpha(frame), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (61, 61)))
    assert overlap(person_mask(Photo(rgb, frame), 1, CPU), truth) > 0.9


def test_a_grey_cut_out_keeps_its_alpha(street):
    rgb, truth = street("0191")
    assert overlap(person_mask(Photo(np.full_like(rgb, 128), alpha(truth)), 1, CPU), truth) > 0.999


def test_figures_in_a_cut_out_are_numbered_and_counted(street):
    rgb, large = street("0191")
    small_rgb, small = np.zeros_like(rgb), np.zeros_like(large)
    height, width = large[::2, ::2].shape
    small_rgb[:height, :width], small[:height, :width] = rgb[::2, ::2], large[::2, ::2]
    photo = Photo(np.hstack([small_rgb, rgb]), alpha(np.hstack([small, large])))
    assert overlap(person_mask(photo, 2, CPU), np.hstack([small, large & False])) > 0.99
    with pytest.raises(BodycastError, match="no person 3: only 2 people were found"):
        person_mask(photo, 3, CPU)


def test_without_sam_the_pose_model_masks_and_says_so(street, tmp_path, monkeypatch, caplog):
    (tmp_path / "blazepose").symlink_to(blazepose_folder())
    monkeypatch.setenv("BODYCAST_MODELS", str(tmp_path))
    rgb, truth = street("0191")
    assert overlap(person_mask(Photo(rgb), 1, CPU), truth) > 0.9
    assert [record.name for record in caplog.records if "SAM" in record.message] == ["bodycast"]


CROSS = np.pad(np.ones((200, 30), bool), ((28, 28), (113, 113)))


@pytest.mark.parametrize(
    "photo",
    [
        Photo(data.coffee()),
        Photo(np.full((256, 256, 3), 128, np.uint8), alpha(CROSS | CROSS.T)),
        Photo(data.astronaut(), np.zeros((512, 512), np.uint8)),
        Photo(np.zeros((1, 1, 3), np.uint8)),
    ],
    ids=["still life", "cut-out object", "transparent", "one pixel"],
)
def test_nobody_there(photo):
    with pytest.raises(BodycastError, match="No person was found"):
        person_mask(photo, 1, CPU)


def test_there_is_no_person_zero():
    with pytest.raises(BodycastError, match="numbered from 1"):
        person_mask(Photo(data.astronaut()), 0, CPU)
