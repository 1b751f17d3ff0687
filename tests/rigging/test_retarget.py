import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bodycast.body.kinematics import UPRIGHT, forward, skin, to_matrices, to_poses, to_rotvecs
from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.formats.takes.reading import MOST_FRAMES, read_motion
from bodycast.rigging.legs import LEG_JOINTS, reach
from bodycast.rigging.retarget import retarget

FPS, STEP, JUMP = 60, 36, 30
BODY = read_body()
ANKLES = LEG_JOINTS[:, 2]


@pytest.fixture(scope="module")
def amass():
    """Four steps on flat feet, a pause, a jump 30 cm high and a pause, on a floor at 0.4."""
    phase = np.r_[np.arange(4 * STEP) / STEP, np.full(3 * JUMP, 4.0)]
    poses = np.zeros((len(phase), 24, 3))
    poses[:, 0] = np.pi / 2, 0, 0
    for side, (hip, knee, ankle, _) in enumerate(LEG_JOINTS):
        lift = np.sin(np.pi * (phase + side + 1)).clip(0)
        poses[:, hip, 0] = -0.3 * np.cos(np.pi * (phase + side)) - 0.5 * lift
        poses[:, knee, 0] = lift
        poses[:, ankle, 0] = -poses[:, hip, 0] - lift
    ankles = forward(BODY.joint_template, poses, np.zeros((len(poses), 3)))[1][:, ANKLES]
    steps = np.diff(ankles, axis=0, prepend=ankles[:1])[
        np.arange(len(phase)), (np.ceil(phase).astype(int) + 1) % 2
    ]
    trans = -steps.cumsum(0) + (3, 2, 0.4 - BODY.template[:, 1].min())
    trans[-2 * JUMP : -JUMP, 2] += 0.3 * (1 - np.linspace(-1, 1, JUMP) ** 2)
    return {"poses": poses.reshape(-1, 72), "trans": trans, "mocap_framerate": FPS}


@pytest.fixture
def read(tmp_path):
    def read(arrays, **changes):
        arrays = {key: value for key, value in (arrays | changes).items() if value is not None}
        np.savez(tmp_path / "motion.npz", **arrays)
        return read_motion(tmp_path / "motion.npz")

    return read


@pytest.mark.parametrize("size", [0.55, 110])
def test_other_legs_keep_their_footing_and_their_jump(amass, read, size):
    """The character has long shins, and the left one longer."""
    joints, on_feet = BODY.joint_template.copy(), BODY.weights[:, LEG_JOINTS[:, 2:]].sum(2) > 0.5
    shoes = BODY.template.copy()
    for side, longer in enumerate((0.11, 0.1)):
        joints[LEG_JOINTS[side, 2:], 1] -= longer
        shoes[on_feet[:, side], 1] -= longer
    poses, pelvis = retarget(read(amass), size * joints, size * shoes[on_feet.any(1)])
    bones = forward(joints, poses, pelvis / size - joints[0])
    feet = [
        skin(shoes[own], np.eye(24)[[ankle]].repeat(own.sum(), 0), joints, *bones)
        for own, ankle in zip(on_feet.T, ANKLES, strict=True)
    ]

    for step in range(4):
        planted = feet[step % 2][step * STEP + 2 : (step + 1) * STEP - 2]
        assert np.ptp(planted, axis=0).max() < 0.004
        assert planted[..., 2].min() == pytest.approx(0, abs=0.002)
    lows = np.hstack(feet)[..., 2].min(1)
    assert lows.min() > -0.002
    assert lows.max() == pytest.approx(0.3 * 1.13, abs=0.03)
    travel = np.linalg.norm(amass["trans"][-1, :2] - amass["trans"][0, :2])
    assert np.linalg.norm(pelvis[-1, :2]) / size == pytest.approx(1.13 * travel, rel=0.03)
    np.testing.assert_allclose(poses[:, 12:], 0, atol=1e-9)


def test_a_single_frame_is_stood_on_the_ground(amass, read):
    motion = read(amass, poses=amass["poses"][:1], trans=amass["trans"][:1])
    poses, pelvis = retarget(motion, BODY.joint_template, BODY.template[BODY.template[:, 1] < -1.08])
    vertices = BODY.vertices(np.zeros(16), poses, pelvis - BODY.joint_template[0])
    assert vertices[..., 2].min() == pytest.approx(0, abs=0.005)


@given(st.integers(0, 999))
def test_a_leg_reaches_any_goal_in_its_range_and_the_foot_does_not_turn(seed):
    random = np.random.default_rng(seed)
    poses = random.normal(0, 0.2, (1, 24, 3))
    poses[:, LEG_JOINTS[:, 1], 0] = random.uniform(0.9, 2)
    rotations, joints = forward(BODY.joint_template, poses, np.zeros((1, 3)))
    goals = joints[:, ANKLES] + random.uniform(-0.025, 0.025, (2, 3))
    turned, moved = forward(BODY.joint_template, to_poses(reach(rotations, joints, goals)), np.zeros((1, 3)))
    np.testing.assert_allclose(moved[:, ANKLES], goals, atol=1e-6)
    np.testing.assert_allclose(turned[:, ANKLES], rotations[:, ANKLES], atol=1e-6)


def test_every_layout_reads_alike(amass, read, caplog):
    clean, body = read(amass), amass["poses"][:, :66]
    roots = to_rotvecs(UPRIGHT.T @ to_matrices(body[:, :3]))
    pelvis = BODY.joint_template[0]
    for changes in (
        {"poses": np.pad(body, ((0, 0), (0, 90)), constant_values=1), "gender": np.array(None)},
        {"poses": np.pad(body, ((0, 0), (0, 99)), constant_values=1).reshape(-1, 55, 3).astype("f4")},
        {"poses": None, "root_orient": body[:, :3], "pose_body": body[:, 3:]},
        {"mocap_framerate": None, "mocap_frame_rate": [60.0]},
        {"mocap_framerate": None, "fps": 60},
        {"poses": np.c_[roots, body[:, 3:]], "trans": (amass["trans"] + pelvis) @ UPRIGHT - pelvis},
    ):
        assert not caplog.messages
        motion = read(amass, **changes)
        np.testing.assert_allclose(motion.poses, clean.poses, atol=1e-5)
        np.testing.assert_allclose(motion.joints, clean.joints, atol=1e-5)
        assert motion.fps == FPS
    assert caplog.messages == ["motion.npz seems to have Y up, so it was stood upright."]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"poses": None}, "it has no poses"),
        ({"poses": np.zeros((5, 63))}, "63 numbers for each pose"),
        ({"poses": np.zeros((0, 72))}, "poses does not hold finite numbers"),
        ({"poses": np.float64(1)}, "not in AMASS's layout"),
        ({"poses": np.array([{}])}, "not made of plain arrays"),
        ({"poses": np.zeros((MOST_FRAMES + 1, 66), "i1")}, "too long"),
        ({"trans": np.zeros((2, 3))}, r"trans is \(2, 3\)"),
        ({"trans": np.full((2, 3), np.nan)}, "trans does not hold finite numbers"),
        ({"mocap_framerate": None}, "needs a mocap_frame_rate"),
        ({"mocap_framerate": 0}, "needs a mocap_frame_rate"),
        ({"format_version": 2}, "another version"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(amass, read, changes, message):
    with pytest.raises(BodycastError, match=message):
        read(amass, **changes)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.npz", "damaged"),
        ("a.bvh", "File > Import"),
        ("a.pkl", "are .npz files"),
        ("b/c.npz", "No such file"),
    ],
)
def test_other_files_are_refused(tmp_path, name, message):
    (tmp_path / name.replace("/", "")).write_text("text")
    with pytest.raises(BodycastError, match=message):
        read_motion(tmp_path / name)
