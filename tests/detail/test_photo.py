"""The detail of the demo photo, with the real models."""

import shutil
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from bodycast.demo import PHOTO
from bodycast.detail import Detail, load_close_up_network
from bodycast.detail.weights import save_close_up_network
from bodycast.devices import visiting
from bodycast.errors import BodycastError
from bodycast.formats.pictures import read_photo
from bodycast.photo.networks.weights import SHIPPED
from bodycast.photo.pipeline import Pipeline, Shot
from bodycast.photo.solid.field import field_of
from bodycast.photo.solid.surface import extract, is_closed
from bodycast.photo.solid.volume import signed_distances

NOSE, CHEEKS = (259, 102), [(246, 102), (276, 103)]


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(None, torch.device("cpu"))


@pytest.fixture(scope="module")
def study(pipeline):
    rgb = read_photo(PHOTO).rgb
    backdrop = np.abs(rgb.astype(int) - rgb[:, :1]).max(2) < 12
    labels, sizes = cv2.connectedComponentsWithStats((~backdrop).view(np.uint8))[1:3]
    return pipeline.look(Shot(rgb, labels == 1 + sizes[1:, -1].argmax()))


@pytest.fixture(scope="module")
def solid(pipeline, study):
    with torch.no_grad():
        return signed_distances(field_of(pipeline.networks.sdf, study.estimate), study.estimate, 288)


@pytest.fixture
def volume(solid):
    return deepcopy(solid)


def detail_of(study, photo=None):
    return Detail(study.photo if photo is None else photo, study.mask, study.crop, study.estimate, study.body)


def test_the_mesh_gains_a_nose_and_fingers_and_stays_closed(pipeline, study, volume):
    detail = detail_of(study)
    coarse, faces = extract(detail.reshape(volume))
    assert len(detail.hands) == 2
    points, faces = detail.add_relief(coarse, faces, volume.cell, pipeline.backbone, pipeline.close_up)
    assert is_closed(faces)
    assert not KDTree(points).query_pairs(1e-6)
    assert np.array_equal(points[: len(coarse), :2], coarse[:, :2])
    assert 0.2 < 1000 * np.abs(points[: len(coarse), 2] - coarse[:, 2]).mean() / detail.metre < 3

    def depth(column, row):
        near = np.linalg.norm(points[:, :2] * study.crop.unit + study.crop.centre - [column, row], axis=1) < 2
        return 1000 * points[near, 2].min() / detail.metre

    assert 25 < (depth(*CHEEKS[0]) + depth(*CHEEKS[1])) / 2 - depth(*NOSE) < 45


def test_on_a_graphics_card_the_close_ups_are_one_batch_and_the_same(
    pipeline, study, solid, gpu, monkeypatch
):
    monkeypatch.setattr("bodycast.detail.close_ups.fast", lambda _: nullcontext())
    there = replace(study, estimate=replace(study.estimate, mask=study.estimate.mask.to(gpu.device)))
    here, detail = detail_of(study), detail_of(there)
    mesh = extract(here.reshape(deepcopy(solid)))
    detail.reshape(deepcopy(solid))
    assert gpu.operations["convolution"] > 0
    assert np.allclose(
        [hand.joints for hand in detail.hands], [hand.joints for hand in here.hands], atol=2e-3
    )

    networks = pipeline.backbone, pipeline.close_up
    expected, before = here.add_relief(*mesh, solid.cell, *networks)[0], gpu.downloads
    with visiting(gpu.device, *networks):
        found = here.add_relief(*mesh, solid.cell, *networks)[0]
        assert gpu.downloads == before + 1
    assert np.abs(found - expected).max() < 1e-4


def test_nothing_is_invented_where_no_face_or_hand_is_seen(study, solid, volume):
    detail = detail_of(study, np.where(study.mask[..., None], np.uint8([60, 70, 120]), study.photo))
    assert np.array_equal(detail.reshape(volume).distances, solid.distances)
    assert (detail.face, detail.hands) == (None, [])


def test_a_folder_of_models_without_the_landmark_models_only_warns(
    study, solid, volume, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("BODYCAST_MODELS", str(tmp_path))
    assert np.array_equal(detail_of(study).reshape(volume).distances, solid.distances)
    assert "face_landmark.tflite" in caplog.text
    assert "hand_landmark_full.tflite" in caplog.text


def test_the_close_up_weights_are_optional_and_checked(pipeline, tmp_path):
    normals = pipeline.networks.normals
    assert load_close_up_network(tmp_path, normals) is normals
    save_close_up_network(pipeline.close_up, tmp_path)
    loaded = load_close_up_network(tmp_path, normals)
    assert all(map(torch.equal, loaded.parameters(), pipeline.close_up.parameters()))
    shutil.copy(SHIPPED / "sdf.safetensors", tmp_path / "detail.safetensors")
    with pytest.raises(BodycastError, match=r"detail\.safetensors is damaged"):
        load_close_up_network(tmp_path, normals)
