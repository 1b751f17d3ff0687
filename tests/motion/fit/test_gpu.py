"""The solver on a simulated graphics card, against the CPU."""

import runpy
import sys

import numpy as np
import pytest
import torch

import bodycast
from bodycast import devices
from bodycast.motion.smplify import solver
from bodycast.motion.smplify.solver import Solving
from bodycast.motion.world import moved


@pytest.mark.parametrize("views", [4, 1])
def test_a_card_gives_the_take_that_the_cpu_gives(act, gpu, tmp_path, monkeypatch, views):
    monkeypatch.setattr(solver, "_WINDOW", 20)
    folders, rig = act(36, stride=0.1).write(tmp_path)
    cpu, card = (
        bodycast.fit(folders[:views], calibration=rig, fps=30, device=on) for on in ("cpu", gpu.name)
    )
    np.testing.assert_allclose(card.joints, cpu.joints, rtol=0, atol=1e-8)
    # Two windows take six steps each, and only a step's gradient and curvature come back.
    assert gpu.operations["bmm"] and gpu.downloads == 2 * 6 * 2


def test_a_card_without_doubles_is_as_good_even_far_from_the_origin(act, gpu):
    gpu.float64, known = False, act(20, stride=0.1)
    cameras = moved(known.cameras, 1, np.eye(3), np.array([4e5, 5e6, 0]))
    cpu, card = (known.fit(cameras=cameras, solving=Solving(device=on)) for on in ("cpu", gpu.name))
    assert gpu.operations["bmm"]
    np.testing.assert_allclose(card.joints, cpu.joints, rtol=0, atol=1e-4)


def test_a_full_card_leaves_the_take_to_the_cpu(act, gpu, monkeypatch, caplog):
    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    known = act(8)
    monkeypatch.setattr(torch, "einsum", full)
    np.testing.assert_array_equal(known.fit(solving=Solving(device=gpu.name)).poses, known.fit().poses)
    assert "ran on the CPU" in caplog.text


def test_by_default_only_long_takes_go_to_the_card(act, gpu, monkeypatch):
    monkeypatch.setattr(devices, "_may_have_gpu", lambda: True)
    monkeypatch.setattr(devices, "choose_device", lambda _: gpu.device)
    monkeypatch.setattr(solver, "WORTH_A_GPU", 8)
    act(7).fit()
    assert not gpu.operations
    act(8).fit()
    assert gpu.operations["bmm"]


@pytest.mark.parametrize(
    ("platform", "cuda", "hip", "driver", "asked"),
    [
        ("linux", None, None, True, False),
        ("linux", "12.8", None, False, False),
        ("win32", "12.8", None, True, True),
        ("linux", None, "6.4", False, True),
        ("darwin", None, None, False, True),
    ],
)
def test_torch_is_asked_only_where_there_can_be_a_card(monkeypatch, platform, cuda, hip, driver, asked):
    def load(name):
        if not driver:
            raise OSError(name)
        return name

    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(runpy, "run_path", lambda _: {"cuda": cuda, "hip": hip})
    monkeypatch.setattr(devices.ctypes, "CDLL", load)
    monkeypatch.setattr(devices, "run_on", lambda *_: "asked")
    assert devices.run_with_gpu(None, repr) == ("asked" if asked else "None")
