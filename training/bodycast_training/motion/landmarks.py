"""Learns where the detector's keypoints sit on a body, and how to read its errors."""

from dataclasses import dataclass

import numpy as np
import torch

from bodycast.body.kinematics import JOINT
from bodycast.body.landmarks import anchor
from bodycast.body.model import Body
from bodycast.detect.crops import Region
from bodycast.detect.reading import HALF_SURE, SHIFT_UNIT, describe, relative, respond
from bodycast.detect.skeletons import SKELETONS, mirrored
from bodycast_training.motion.looks import nose_tip
from bodycast_training.motion.retarget import BONES, world_rotations

NAMES, TWINS = SKELETONS["blazepose"], mirrored("blazepose")
USED = [index for index, name in enumerate(NAMES) if anchor(name)]
_JOINTS, _BONES = np.array([anchor(name) or (0, 0) for name in NAMES]).T
_GROWN = 1.7
WIDTH, OWN, DECAY, NOISE = 192, 24, 0.15, 0.03

Looks = dict[str, np.ndarray]


def _placement(looks: Looks, body: Body) -> tuple[np.ndarray, np.ndarray]:
    """Each keypoint's (N, K, 3) anchor, and the (N, K, 3, 3) axes of its offset at that person's size."""
    axes = world_rotations(looks["rotations"], body.joint_template)[:, _BONES]
    return looks["joints"][:, BONES][:, _JOINTS], axes * (looks["height"] / _GROWN)[:, None, None, None]


def _rays(looks: Looks) -> np.ndarray:
    return (looks["keypoints"] - looks["matrix"][:, None, :2, 2]) / looks["matrix"][:, :1, :1]


def find_offsets(looks: Looks, body: Body) -> np.ndarray:
    """(K, 3) from each keypoint's anchor (the nose's tip on the head), alike on both sides."""
    anchors, axes = _placement(looks, body)
    rays = _rays(looks)
    across = np.concatenate([np.broadcast_to(np.eye(2), (*rays.shape, 2)), -rays[..., None]], -1)
    design, wanted = across @ axes, -across @ anchors[..., None]
    weights = clear = (looks["inside"] * looks["visibility"] * looks["confidence"])[..., None, None]
    for _ in range(10):
        weighted = (weights * design).swapaxes(2, 3)
        offsets = np.linalg.solve((weighted @ design).sum(0) + 1e-3 * np.eye(3), (weighted @ wanted).sum(0))
        weights = clear / (1 + ((design @ offsets - wanted) ** 2).sum(2, keepdims=True) / 0.025**2)
    return (offsets[..., 0] + offsets[TWINS, :, 0] * [-1, 1, 1]) / 2


def name_offsets(offsets: np.ndarray, body: Body) -> dict[str, np.ndarray]:
    """From the body's joints, for every skeleton. Points that our detector lacks are taken from the mesh."""
    owners, joints = body.weights.argmax(1), body.joint_template
    nose = nose_tip(body.template, owners == JOINT["head"]) - joints[JOINT["head"]]
    named = {NAMES[k]: offsets[k] + nose * (_JOINTS[k] == JOINT["head"]) for k in USED}
    named["head_top"] = (body.template[body.template[:, 1].argmax()] - joints[JOINT["head"]]) * [0, 1, 1]
    for side, sign in ("left", 1), ("right", -1):
        named[f"{side}_big_toe"] = named[f"{side}_toe"] + [-0.015 * sign, 0, 0]
        named[f"{side}_small_toe"] = named[f"{side}_toe"] + [0.04 * sign, 0, -0.03]
    return named


@dataclass(frozen=True)
class Lessons:
    inputs: torch.Tensor
    shifts: torch.Tensor
    """(N, K, 2) to the true landmarks, in `SHIFT_UNIT`."""
    metres: torch.Tensor
    """(N, 1, 1) in one such unit, on a grown person."""

    @staticmethod
    def of(looks: Looks, offsets: np.ndarray, body: Body) -> "Lessons":
        """Every look, then its mirror image."""
        anchors, axes = _placement(looks, body)
        points = anchors + (axes @ offsets[..., None])[..., 0]
        focal = looks["matrix"][:, :1, :1]
        truth = points[..., :2] / points[..., 2:] * focal + looks["matrix"][:, None, :2, 2]
        spots, wanted = (
            np.array(
                [relative(row, Region(*region)) for row, region in zip(rows, looks["region"], strict=True)]
            )
            for rows in (looks["keypoints"], truth)
        )
        shifts = (wanted - spots) / SHIFT_UNIT
        plain = [looks[name] for name in ("visibility", "confidence", "inside")]
        flipped = [spots * [-1, 1] + [1, 0], looks["guesses"] * [-1, 1, 1] + [1, 0, 0], *plain]
        inputs = describe(spots, looks["guesses"], *plain), describe(*flipped)[:, TWINS]
        size = looks["region"][:, 2] * looks["joints"][:, 0, 2] / focal[:, 0, 0] * _GROWN / looks["height"]
        pairs = inputs, (shifts, shifts[:, TWINS] * [-1, 1]), [SHIFT_UNIT * size[:, None, None]] * 2
        return Lessons(*(torch.tensor(np.concatenate(pair), dtype=torch.float32) for pair in pairs))

    def errors(self, answers: torch.Tensor, rows: torch.Tensor | slice) -> torch.Tensor:
        """(N, K) metres."""
        return ((answers[..., :2] - self.shifts[rows]) * self.metres[rows]).norm(dim=-1)


def train_reader(lessons: Lessons, steps: int, seed: int) -> dict[str, np.ndarray]:
    """By the likelihood of a Student's t distribution, as the fit assumes."""
    torch.manual_seed(seed)
    count, keypoints, features = lessons.inputs.shape
    shapes = {
        "first": (keypoints * features, WIDTH),
        "second": (WIDTH, WIDTH),
        "own": (keypoints, features, OWN),
        "context": (keypoints, WIDTH, OWN),
        "last": (keypoints, OWN, 3),
    }
    layers = {name: torch.randn(shape) * 0.7 / shape[-2] ** 0.5 for name, shape in shapes.items()}
    layers |= {f"{n}_bias": torch.zeros(*s[:-2], 1, s[-1]) for n, s in shapes.items() if n != "context"}
    optimiser = torch.optim.AdamW([layer.requires_grad_() for layer in layers.values()], weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        rows = torch.randint(count, (192,))
        inputs = lessons.inputs[rows]
        answers = respond(layers, inputs + NOISE * torch.randn_like(inputs))
        squares = (lessons.errors(answers, rows) / HALF_SURE) ** 2 * torch.exp(-2 * answers[..., 2])
        losses = (2 * answers[..., 2] + 3 * torch.log1p(squares / 4)) * inputs[..., -1]
        optimiser.zero_grad()
        losses[:, USED].mean().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        unused = [index for index in range(keypoints) if index not in USED]
        layers["last"][unused], layers["last_bias"][unused] = 0, 0
    return {name: layer.detach().numpy() for name, layer in layers.items()}
