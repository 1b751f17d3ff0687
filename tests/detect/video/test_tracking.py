"""The person of the demo photo, moved about a plain room, so that the true keypoints are known."""

import logging
import shutil
import threading
from importlib.resources import files

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from bodycast.detect.blazepose import BlazePose
from bodycast.detect.crops import Box, Pyramid, Region
from bodycast.detect.reading import Reader
from bodycast.detect.skeletons import LIMBS, indices
from bodycast.detect.video import cache
from bodycast.detect.video import watch as watch_module
from bodycast.detect.video.changes import Changes
from bodycast.detect.video.following import Track
from bodycast.detect.video.snapshots import Snapshot
from bodycast.detect.video.tracking import Tracker
from bodycast.detect.video.watch import watch
from bodycast.downloads import blazepose_folder
from bodycast.errors import BodycastError
from bodycast.formats.footage import open_footage
from bodycast.formats.pictures import read_photo
from bodycast.motion.weights import load_learned

READER = load_learned().reader
SIZE = 640, 360
JOINTS = indices("blazepose", LIMBS)


def uncorrected(pose):
    """The actor's truth is the detector's own keypoints, which the reader moves when people overlap."""
    return pose.keypoints, pose.inside * 1.0


class Counting(BlazePose):
    looks = 0

    def poses(self, picture, regions, outline=True):
        self.looks += len(regions)
        return super().poses(picture, regions, outline)


def track(frames, model, reader, **options):
    return Tracker(model, reader, **options).follow(map(Snapshot.of, frames))


class Actor:
    """A place is the hips' x and y, a scale, and degrees anticlockwise."""

    def __init__(self, model):
        self.rgb = read_photo(files("bodycast") / "demo.png").rgb
        height, width = self.rgb.shape[:2]
        picture = Pyramid(self.rgb)
        self.pose = model.pose(picture, model.pose(picture, Region(width / 2, height / 2, 900)).next_region)
        self.mask = (self.pose.logits(Box(0, 0, width, height), (width, height)) > 0).astype(np.uint8)

    def matrix(self, x, y, scale, degrees=0):
        hips = self.pose.next_region.x, self.pose.next_region.y
        matrix = cv2.getRotationMatrix2D(hips, degrees, scale)
        matrix[:, 2] += np.subtract((x, y), hips)
        return matrix

    def frame(self, *places):
        room = np.full((*SIZE[::-1], 3), (190, 170, 150), np.uint8)
        for place in places:
            matrix = self.matrix(*place)
            sprite = cv2.warpAffine(cv2.blur(self.rgb, (3, 3)), matrix, SIZE)
            cv2.copyTo(sprite, cv2.warpAffine(self.mask, matrix, SIZE), room)
        return room

    def rows(self, sightings, frame, place):
        """Those of a frame whose limbs lie where the place puts them, within 3% of the person's height."""
        truth = cv2.transform(self.pose.keypoints[None, JOINTS], self.matrix(*place))[0]
        errors = np.linalg.norm(sightings.keypoints[:, JOINTS] - truth, axis=2).mean(axis=1)
        return np.flatnonzero((sightings.frame == frame) & (errors < 20 * place[2]))


@pytest.fixture(scope="module")
def model():
    return Counting(blazepose_folder())


@pytest.fixture(scope="module")
def actor(model):
    return Actor(model)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BODYCAST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def short_search(monkeypatch):
    """The first search spends its budget on the empty room, which these tests need not wait for."""
    monkeypatch.setattr("bodycast.detect.video.scouting._FIRST_LOOKS", 8)
    monkeypatch.setattr("bodycast.detect.video.scouting._TURNED_LOOKS", 0)


@pytest.fixture
def still(actor, tmp_path):
    Image.fromarray(actor.frame((320, 180, 0.4))).save(tmp_path / "still.png")
    return open_footage(tmp_path / "still.png")


def test_a_cartwheel_is_followed_from_a_sideways_start_in_few_looks(actor, model):
    places = [(200 + 20 * frame, 180, 0.4, 90 + 18 * frame) for frame in range(12)]
    spent = []

    def frames():
        for place in places:
            yield actor.frame(place)
            spent.append(model.looks)

    sightings = track(frames(), model, READER)
    assert (sightings.skeleton, sightings.size, sightings.count) == ("blazepose", SIZE, 12)
    assert sightings.frame.tolist() == list(range(12))
    assert all(len(actor.rows(sightings, frame, place)) for frame, place in enumerate(places))
    assert spent[-1] - spent[1] <= 20


def test_slow_motion_is_interpolated_and_a_sudden_turn_keeps_its_peak(actor, model, short_search):
    xs = 250 + np.arange(30.0)
    xs[14:23] += 5, 15, 30, 45, 54, 45, 30, 15, 5  # The peak lies half way between two beats.
    spent = []

    def frames():
        for x in xs:
            yield actor.frame((x, 180, 0.4))
            spent.append(model.looks)

    sightings = track(frames(), model, uncorrected, fps=60)
    assert sightings.frame.tolist() == list(range(30))
    found = sightings.keypoints[:, JOINTS, 0].mean(axis=1) - xs
    assert np.ptp(found) < 5
    assert spent[13] - spent[5] == 2


@pytest.mark.parametrize(("fps", "lifts"), [(60, {5: 20, 6: 35, 7: 20}), (30, {3: 35})])
def test_a_kick_that_goes_out_and_back_between_two_beats_keeps_its_peak(
    actor, model, short_search, fps, lifts
):
    place, joints = (
        (320, 180, 0.45),
        indices("blazepose", ["left_hip", "left_knee", "left_ankle", "right_ankle"]),
    )
    hip, knee, ankle, other = cv2.transform(actor.pose.keypoints[None, joints], actor.matrix(*place))[0]
    standing, leg = actor.frame(place), np.zeros(SIZE[::-1], np.uint8)
    middle = (ankle[0] + other[0]) / 2
    leg[round(hip[1] + knee[1]) // 2 :, round(middle) :] = (standing != standing[0, 0]).any(2)[
        round(hip[1] + knee[1]) // 2 :, round(middle) :
    ]
    frames = [standing] * (fps // 5 + 1)
    for frame, degrees in lifts.items():
        turn = cv2.getRotationMatrix2D((hip + knee) / 2, degrees, 1)
        frames[frame] = np.where(leg[..., None], standing[0, 0], standing)
        cv2.copyTo(cv2.warpAffine(standing, turn, SIZE), cv2.warpAffine(leg, turn, SIZE), frames[frame])
    ankles = track(frames, model, uncorrected, fps=fps, wanted=1).keypoints[:, joints[2]]
    for frame, degrees in lifts.items():
        truth = cv2.getRotationMatrix2D((hip + knee) / 2, degrees, 1) @ [*ankle, 1]
        assert np.linalg.norm(ankles[frame] - truth) < 0.25 * np.linalg.norm(truth - ankle)


def test_the_background_gets_fewer_looks_unless_it_is_wanted(actor, model, short_search):
    places = [((200 + 3 * frame, 180, 0.45), (500 - 2 * frame, 200, 0.19)) for frame in range(13)]
    spent = {}
    for wanted in 1, 2:
        tracker, before = Tracker(model, uncorrected, wanted=wanted), []

        def pictures(before=before):
            for pair in places:
                before.append(model.looks)
                yield Snapshot.of(actor.frame(*pair))

        sightings = tracker.follow(pictures())
        spent[wanted] = before[-1] - before[4]
        assert all(len(actor.rows(sightings, frame, pair[0])) == 1 for frame, pair in enumerate(places))
        assert np.bincount(sightings.frame).tolist() == [2] * 13
    assert spent[1] < spent[2]


def test_whom_the_first_skim_misses_is_traced_back_to_the_start(actor, model, monkeypatch):
    monkeypatch.setattr("bodycast.detect.video.scouting._PUT_OFF", 2)
    monkeypatch.setattr("bodycast.detect.video.scouting._SKIM_GUESSES", 0)
    places = (120, 180, 0.45), (430, 250, 0.35, 90)
    for count in 2, 6, 1:  # Ending before the full search, going on after it, and a still.
        sightings = track([actor.frame(*places)] * count, model, READER, wanted=2)
        assert sightings.frame.tolist() == np.repeat(range(count), 2).tolist()


def test_a_small_latecomer_is_traced_back_past_a_still_bystander(actor, model, short_search):
    bystander = 120, 180, 0.45
    places = {frame: (600 - 8 * frame, 200, 0.2) for frame in range(1, 10)}
    frames = [actor.frame(bystander), *(actor.frame(bystander, place) for place in places.values())]
    sightings = track(frames, model, READER)
    assert sightings.frame.tolist() == [0, *np.repeat(range(1, 10), 2)]
    assert all(len(actor.rows(sightings, frame, place)) == 1 for frame, place in places.items())
    resting = sightings.keypoints[[actor.rows(sightings, frame, bystander)[0] for frame in range(10)]]
    assert (resting == resting[0]).all()

    assert sorted(sightings.frame[list(sightings.silhouettes)]) == [0, 8, 8]
    silhouette = sightings.silhouettes[actor.rows(sightings, 8, places[8])[0]]
    drawn = cv2.warpAffine(silhouette.mask.astype(np.uint8), silhouette.region.to_picture(256), SIZE)
    truth = cv2.warpAffine(actor.mask, actor.matrix(*places[8]), SIZE)
    assert (drawn & truth).sum() > 0.75 * (drawn | truth).sum()


def test_people_who_cross_are_reported_once_each_and_come_out_again(actor, model, short_search):
    pairs = [((240 + 20 * frame, 170, 0.35), (400 - 20 * frame, 180, 0.42)) for frame in range(10)]
    sightings = track((actor.frame(*pair) for pair in pairs), model, uncorrected)
    for frame, (far, near) in enumerate(pairs):
        assert len(actor.rows(sightings, frame, near)) == 1
        assert len(actor.rows(sightings, frame, far)) == 1 or 2 < frame < 6
    assert (sightings.frame == 4).sum() == 1


@pytest.mark.parametrize("largest", [0, 10_000])
def test_noise_is_rest_and_a_moving_hand_is_not(actor, model, largest):
    picture = Snapshot.of(actor.rgb)
    noisy = (actor.rgb + np.random.default_rng(0).normal(0, 4, actor.rgb.shape)).clip(0, 255).astype(np.uint8)
    assert Track(picture, actor.pose).rests(Snapshot.of(noisy), largest)
    for wrist in actor.pose.keypoints[indices("blazepose", ["left_wrist", "right_wrist"])].astype(int):
        hand, moved = Box(*(wrist - 25), 50, 50).slices, actor.rgb.copy()
        moved[hand] = np.roll(actor.rgb, 7, axis=1)[hand]
        assert not Track(picture, actor.pose).rests(Snapshot.of(moved), largest)


@pytest.mark.parametrize("shake", [0, 7])
def test_change_is_seen_where_it_is_however_the_camera_shakes(shake):
    room = np.random.default_rng(0).integers(0, 255, (30, 50, 3), np.uint8).repeat(10, 0).repeat(10, 1)
    later = room[shake : shake + 270, shake : shake + 480].copy()
    later[100:160, 200:230] = 255
    moved = Changes(Pyramid(room[:270, :480])).since_last(Pyramid(later), [])
    assert moved[49:81, 99:116].sum() > max(0.9 * moved.sum(), 200)


def test_silhouettes_thin_out_evenly_in_a_long_take(actor, model, short_search, monkeypatch):
    monkeypatch.setattr("bodycast.detect.video.ledger._MOST_SILHOUETTES", 3)
    sightings = track([actor.frame((320, 180, 0.4))] * 40, model, READER)
    assert sightings.frame[list(sightings.silhouettes)].tolist() == [0, 16, 32]


def test_a_second_watch_of_the_same_content_needs_no_model(actor, tmp_path, short_search, monkeypatch):
    folder = tmp_path / "take"
    folder.mkdir()
    places = [(300 + 10 * frame, 180, 0.4) for frame in range(3)]
    with av.open(folder / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=50)
        stream.codec_context.width, stream.codec_context.height = SIZE
        for place in places:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(actor.frame(place), "rgb24")))
        container.mux(stream.encode())
    Image.new("RGB", (3, 2)).save(folder / "b.png")
    reports = []
    first = watch(
        [open_footage(folder / name) for name in ("a.mp4", "b.png")],
        READER,
        lambda _, fraction: reports.append((fraction, threading.current_thread())),
    )
    fractions, threads = zip(*reports, strict=True)
    assert list(fractions) == sorted(fractions) and fractions[-1] == 1
    assert set(threads) == {threading.current_thread()}
    assert first[0].times == pytest.approx([0, 0.02, 0.04]) and first[1].times is None
    assert all(len(actor.rows(first[0], frame, place)) for frame, place in enumerate(places))
    assert first[1].keypoints.shape == (0, 33, 2) and first[1].count == 1
    assert sorted(file.name for file in folder.iterdir()) == ["a.mp4", "b.png"]

    copy = shutil.copytree(folder, tmp_path / "copy")
    monkeypatch.delattr(watch_module, "blazepose_folder")
    second = watch([open_footage(copy / name) for name in ("a.mp4", "b.png")], READER)
    for old, new in zip(first, second, strict=True):
        assert new.path == copy / old.path.name
        for name in ("skeleton", "size", "count", "times", "frame", "keypoints", "confidence"):
            np.testing.assert_equal(getattr(new, name), getattr(old, name))
        np.testing.assert_equal(*({row: vars(s) for row, s in it.silhouettes.items()} for it in (old, new)))


@pytest.mark.parametrize("name", ["a.mp4", "frames"])
def test_only_the_wanted_frames_are_searched(actor, tmp_path, short_search, monkeypatch, name):
    monkeypatch.setattr("bodycast.detect.video.excerpts._MARGIN", 1)
    places = [(200 + 10 * frame, 180, 0.4) for frame in range(20)]
    (tmp_path / "frames").mkdir()
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=50, options={"g": "5", "preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        for frame, rgb in enumerate(map(actor.frame, places)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
            Image.fromarray(rgb).save(tmp_path / f"frames/{frame}.bmp")
        container.mux(stream.encode())
    footage = open_footage(tmp_path / name)
    (seen,) = watch([footage], READER, frames=(13, 13))
    assert seen.frame.tolist() == [12, 13, 14] and seen.count == 20 and not seen.camera_moves
    assert all(len(actor.rows(seen, frame, places[frame])) for frame in seen.frame)
    assert seen.times is None if name == "frames" else seen.times == pytest.approx(np.arange(20) / 50)

    monkeypatch.delattr(watch_module, "blazepose_folder")
    assert watch([footage], READER, frames=(13, 13))[0].frame.tolist() == [12, 13, 14]
    with pytest.raises(NameError, match="blazepose_folder"):
        watch([footage], READER)


def test_a_search_for_fewer_people_does_not_answer_for_more(actor, tmp_path, short_search, monkeypatch):
    for frame in range(2):
        Image.fromarray(actor.frame((320, 180, 0.4))).save(tmp_path / f"{frame}.bmp")
    footage = [open_footage(tmp_path)]
    watch(footage, READER, people=1)
    with monkeypatch.context() as patch:
        patch.delattr(watch_module, "blazepose_folder")
        assert len(watch(footage, READER, people=1)[0].frame) == 2
        with pytest.raises(NameError, match="blazepose_folder"):
            watch(footage, READER)


def test_a_gpu_finds_what_the_cpu_does_and_may_run_out_of_memory(actor, tmp_path, gpu, monkeypatch, caplog):
    monkeypatch.setattr("bodycast.detect.video.scouting.Scout._skim", lambda *_: [actor.pose])
    footage = []
    for camera in 1, 2:
        (folder := tmp_path / str(camera)).mkdir()
        for frame in range(2):
            Image.fromarray(np.roll(actor.rgb, 4 * camera * frame, 1)).save(folder / f"{frame}.bmp")
        footage.append(open_footage(folder))
    monkeypatch.setattr("bodycast.detect.video.scouting.Scout.last_call", lambda *_: [])
    on_gpu = watch(footage, READER, device=gpu.name)
    assert gpu.operations["convolution"] and gpu.downloads <= 2

    def exhausted(*_):
        raise RuntimeError("CUDA out of memory")

    shutil.rmtree(tmp_path / "cache")
    monkeypatch.setattr("bodycast.tflite.on_gpu.TorchNetwork.__call__", exhausted)
    for ours, theirs in zip(watch(footage, READER, device=gpu.name), on_gpu, strict=True):
        assert ours.frame.tolist() == theirs.frame.tolist() == [0, 1]
        assert 0 < np.linalg.norm(ours.keypoints - theirs.keypoints, axis=2)[1].mean() < 0.5
    assert "ran out of memory" in caplog.text


def test_any_change_of_frames_or_reading_gives_another_entry(tmp_path):
    def entry(*levels, reader=READER):
        for number, level in enumerate(levels):
            Image.new("L", (4, 4), level).save(tmp_path / f"{number}.bmp")
        return cache.entry_for(cache.contents(open_footage(tmp_path)), reader)

    assert entry(1, 2) == entry(1, 2)
    entries = {entry(1, 2), entry(1, 3), entry(2, 1), entry(1, 2, 2)}
    other = Reader({name: 2 * layer for name, layer in READER.layers.items()})
    assert len(entries | {entry(1, 2, 2, reader=other)}) == 5


def test_a_damaged_entry_is_redone(still, cache_folder, short_search):
    entry = cache.entry_for(cache.contents(still), READER)
    entry.parent.mkdir(parents=True)
    entry.write_bytes(b"PK\x03\x04")
    assert len(watch([still], READER)[0].frame) == 1
    assert entry.is_relative_to(cache_folder) and cache.load(entry, still)
    good = entry.read_bytes()
    for damaged in (b"", good[:-30], good[:700] + bytes(9) + good[709:]):
        entry.write_bytes(damaged)
        assert cache.load(entry, still) is None


def test_an_unwritable_cache_only_warns(still, cache_folder, short_search, caplog):
    cache_folder.write_text("a file in the way")
    with caplog.at_level(logging.WARNING, "bodycast"):
        assert len(watch([still], READER)[0].frame) == 1
    assert "not kept for the next fit" in caplog.text


def test_an_interrupt_stops_every_camera_in_the_middle_of_a_frame(still, cache_folder):
    def interrupt(stage, _):
        if stage == "Finding keypoints":
            raise KeyboardInterrupt

    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        watch([still] * 3, READER, interrupt)
    assert set(threading.enumerate()) <= threads and not cache_folder.exists()


def test_a_damaged_frame_is_named_and_nothing_is_cached(tmp_path, cache_folder, short_search):
    Image.new("RGB", (3, 2)).save(tmp_path / "1.png")
    (tmp_path / "2.png").touch()
    with pytest.raises(BodycastError, match=r"2\.png: the file is empty"):
        watch([open_footage(tmp_path)], READER)
    assert not cache_folder.exists()
