"""Google's real networks on both runtimes, against LiteRT's own reading of the untouched files."""

import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from bodycast.detect.blazepose import BlazePose, load_blazepose, refine
from bodycast.detect.crops import Pyramid, Region
from bodycast.downloads import blazepose_folder, google_folder
from bodycast.formats.pictures import read_photo
from bodycast.tflite import network
from bodycast.tflite.batching import Batcher
from bodycast.tflite.graph import read_graph
from bodycast.tflite.on_gpu import TorchNetwork
from bodycast.tflite.thinning import thinned

PICTURE = Pyramid(read_photo(files("bodycast") / "demo.png").rgb)
REGIONS = [Region(PICTURE.width / 2, PICTURE.height / 2, side, side / 9000) for side in (900, 1000)]


def untouched(path, crop):
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], crop[None])
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"])[0] for output in interpreter.get_output_details()]


@pytest.mark.parametrize(
    "name",
    [
        "blazepose/pose_landmark_heavy",
        "blazepose/pose_detection",
        "hands/hand_landmark_full",
        "face/face_landmark",
    ],
)
def test_both_runtimes_give_every_output_of_the_file(name):
    folder, stem = name.split("/")
    graph = read_graph(path := google_folder(folder) / f"{stem}.tflite")
    crops = np.array([PICTURE.crop(region, graph.tensors[graph.input].shape[1]) for region in REGIONS])
    expected = [np.array(rows) for rows in zip(*(untouched(path, crop) for crop in crops), strict=True)]
    for run in network(graph), TorchNetwork(graph, "cpu"):
        for found, wanted in zip(run(crops), expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=2e-4 * max(abs(wanted).max(), 1), strict=True)


def test_thinning_drops_a_third_of_the_weights_and_changes_no_keypoint():
    graph = read_graph(blazepose_folder() / "pose_landmark_heavy.tflite")
    thin, crops = thinned(graph), np.array([PICTURE.crop(region, 256) for region in REGIONS])
    before, after = (
        sum(each.tensors[step.inputs[1]].values.size for step in each.steps if step.kind == "CONV_2D")
        for each in (graph, thin)
    )
    assert after < 0.7 * before
    ours, theirs = (network(each)(crops)[0].reshape(-1, 5)[:, :2] for each in (thin, graph))
    assert abs(ours - theirs).max() < 0.1


def test_eight_bits_move_keypoints_by_a_fraction_of_a_pixel():
    for pose in load_blazepose(blazepose_folder()).poses(PICTURE, REGIONS):
        crop = PICTURE.crop(pose.region, 256)
        landmarks, _, mask, heat, _ = untouched(blazepose_folder() / "pose_landmark_heavy.tflite", crop)
        exact = pose.region.place(refine(landmarks.reshape(-1, 5)[:, :2] / 256, heat)[0])[:33]
        assert np.linalg.norm(pose.keypoints - exact, axis=1).mean() < 0.15 * pose.region.side / 256
        assert ((pose.mask_logits > 0) != (mask[..., 0] > 0)).sum() < 0.005 * (mask > 0).sum()


def test_a_batch_on_a_gpu_is_one_transfer_each_way_and_gives_the_cpus_poses(gpu):
    ours, theirs = load_blazepose(blazepose_folder()), BlazePose(blazepose_folder(), gpu.name)
    uploads = gpu.uploads
    poses = theirs.poses(PICTURE, REGIONS)
    assert (gpu.uploads - uploads, gpu.downloads) == (1, 1)
    for pose, plain in zip(poses, ours.poses(PICTURE, REGIONS, outline=False), strict=True):
        assert np.linalg.norm(pose.keypoints - plain.keypoints, axis=1).mean() < 0.1 * pose.region.side / 256
        assert pose.mask_logits.shape == (256, 256) and not plain.mask_logits.size


@pytest.mark.parametrize("fails", [False, True])
def test_calls_that_arrive_meanwhile_share_a_batch_and_its_fate(fails):
    sizes, busy, free = [], threading.Event(), threading.Event()

    def double(rows):
        sizes.append(len(rows))
        busy.set()
        free.wait()
        if fails and len(rows) > 1:
            raise MemoryError
        return [2 * rows]

    batcher, asked = Batcher(double), [np.array([1]), np.array([2, 3]), np.array([4]), np.array([5])]
    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(batcher, asked[0])]
        busy.wait()
        answers += [pool.submit(batcher, rows) for rows in asked[1:]]
        while len(batcher._waiting) < 3:
            free.wait(0.001)
        free.set()
    assert sizes == [1, 4]
    for rows, answer in zip(asked, answers, strict=True):
        if fails and rows is not asked[0]:
            assert isinstance(answer.exception(), MemoryError)
        else:
            assert answer.result()[0].tolist() == (2 * rows).tolist()
