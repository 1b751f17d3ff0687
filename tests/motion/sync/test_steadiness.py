from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from bodycast.detect.sightings import Sightings
from bodycast.detect.video.snapshots import Snapshot, snapshots
from bodycast.detect.video.steadiness import Glimpses
from bodycast.formats.footage import open_footage

FPS = 10
TIMES = np.arange(50) / FPS
STILL = np.zeros((len(TIMES), 2))
PAN = np.outer(TIMES, (6, 0))
SHAKE = np.random.default_rng(0).normal(0, 5, STILL.shape)


def clutter(seed):
    rng, picture = np.random.default_rng(seed), np.full((460, 800, 3), 128, np.uint8)
    for corner, size, colour in zip(
        *(rng.integers(0, top, (900, 3)).tolist() for top in (800, 40, 256)), strict=True
    ):
        cv2.rectangle(picture, (*corner[:2], *size[:2]), colour, -1)
    return picture


def filmed(scene, shifts):
    return np.array([cv2.getRectSubPix(scene, (640, 360), (400.0 + x, 230.0 + y)) for x, y in shifts])


def verdict(footage, corners=None):
    """`corners` are those of somebody's outline."""
    frames = np.arange(0 if corners is None else footage.count)
    keypoints = np.tile(corners or np.zeros((4, 2)), (len(frames), 1, 1))
    times = TIMES[: footage.count] if footage.video else None
    rows = frames, keypoints, np.ones(keypoints.shape[:2])
    glimpses = Glimpses()
    for seconds, picture in snapshots(footage):
        glimpses.add(seconds, picture)
    return glimpses.moving(Sightings(Path(), "coco17", footage.size, footage.count, times, *rows))


@pytest.mark.parametrize("shifts", [PAN, SHAKE, np.outer(TIMES > 2.2, (3, 7)), 3 * PAN[:15]])
def test_a_pan_a_hand_and_a_bump_are_noticed(record, shifts):
    pictures = filmed(clutter(0), shifts)
    pictures[:, :30, :200] = clutter(1)[:30, :200]  # A caption.
    assert verdict(record("a.mp4", pictures, FPS))


@pytest.mark.parametrize(("bumped", "noticed"), [(0.6, False), (2, True), (57, True), (59.4, False)])
def test_a_long_clip_is_judged_from_end_to_end(bumped, noticed):
    glimpses, pictures = Glimpses(), filmed(clutter(0), [(0, 0), (3, 7)])
    for seconds in np.arange(300) / 5:
        glimpses.add(seconds, Snapshot.of(pictures[int(seconds > bumped)]))
    nobody = np.zeros(0, int), np.zeros((0, 17, 2)), np.zeros((0, 17))
    assert glimpses.moving(Sightings(Path(), "coco17", (640, 360), 300, None, *nobody)) == noticed


def test_pressing_the_button_and_flicker_are_forgiven(record):
    pictures = filmed(clutter(0), SHAKE * (abs(TIMES - 2.45) > 1.45)[:, None])
    pictures[::2] //= 2
    assert not verdict(record("a.mp4", pictures, FPS))


@pytest.mark.parametrize("plain", [False, True])
def test_a_screen_is_not_the_background(record, plain):
    pictures = filmed(clutter(0) * (not plain), STILL)
    screen = np.s_[:, 100:280, 180:460] if plain else np.s_[:, 50:310, 70:570]
    pictures[screen] = filmed(clutter(1), PAN)[screen]
    assert not verdict(record("a.mp4", pictures, FPS))


def test_somebody_who_fills_the_picture_is_not_the_background(record):
    pictures = filmed(clutter(1), PAN)
    pictures[:, :, :60] = pictures[:, :, -60:] = 200
    footage = record("a.mp4", pictures, FPS)
    assert verdict(footage)
    assert not verdict(footage, [(90, 20), (550, 20), (550, 340), (90, 340)])


def test_plain_walls_and_stills_give_no_verdict(record, tmp_path):
    grain = np.random.default_rng(0).integers(120, 130, (20, 360, 640, 3), np.uint8)
    Image.fromarray(clutter(0)).save(tmp_path / "a.jpg")
    for footage in record("a.mp4", grain, FPS), record("b.mp4"), open_footage(tmp_path / "a.jpg"):
        assert not verdict(footage)


@pytest.mark.parametrize("moves", [False, True])
def test_a_folder_of_frames(tmp_path, moves):
    for number, picture in enumerate(filmed(clutter(0), 10 * PAN[:6] * moves)):
        Image.fromarray(picture).save(tmp_path / f"{number}.jpg")
    assert verdict(open_footage(tmp_path)) == moves
