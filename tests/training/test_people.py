import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bodycast.errors import BodycastError
from bodycast.vectors import unit
from bodycast_training.people import stances
from bodycast_training.people.files import load_person
from bodycast_training.people.library import Library, split
from bodycast_training.people.limbs import middle_joint
from bodycast_training.people.mocap import Clip
from bodycast_training.people.posing import strike_pose
from bodycast_training.people.skeleton import BONE, PARENTS, t_pose
from bodycast_training.people.wardrobe import HELD_OUT, _outfit

seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def mannequin(assets):
    return load_person(min(assets.glob("mannequin*")))


@pytest.mark.parametrize(("scale", "prefix"), [(100, "mixamorig:"), (0.01, "")])
def test_units_and_name_prefixes_change_nothing(mannequin, make_glb, tmp_path, scale, prefix):
    (tmp_path / "a.glb").write_bytes(make_glb(scale, prefix))
    other = load_person(tmp_path / "a.glb")
    np.testing.assert_allclose(other.vertices, mannequin.vertices, atol=1e-5)
    np.testing.assert_allclose(other.skeleton.joints, mannequin.skeleton.joints, atol=1e-5)


def test_a_scan_keeps_its_colour_and_pose(assets):
    scan = load_person(assets / "scan.ply")
    assert scan.height == pytest.approx(1.76, abs=0.01)
    np.testing.assert_allclose(scan.tint[0] * 255, [200, 30, 30], atol=0.01)
    assert strike_pose(scan, [], np.random.default_rng(0), everyday=False) is scan


@given(st.floats(0, 0.99))
def test_a_truncated_avatar_is_named(make_glb, tmp_path_factory, share):
    path, whole = tmp_path_factory.mktemp("cut") / "cut.glb", make_glb()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(BodycastError, match=r"cut\.glb"):
        load_person(path)


def test_the_t_pose_has_level_arms(mannequin):
    joints = mannequin.skeleton.posed_joints(t_pose())
    arm = unit(joints[BONE["hand.L"]] - joints[BONE["upperarm.L"]])
    np.testing.assert_allclose(arm, [1, 0, 0], atol=1e-6)


@given(seeds)
def test_any_pose_keeps_bone_lengths_and_turns_as_a_whole(mannequin, seed):
    skeleton = mannequin.skeleton
    *pose, turn = Rotation.random(len(BONE) + 1, seed).as_matrix()
    before, after = skeleton.joints, skeleton.posed_joints(np.array(pose))
    lengths = [np.linalg.norm(joints - joints[PARENTS], axis=1) for joints in (before, after)]
    np.testing.assert_allclose(*lengths, atol=1e-9)
    plain, turned = (
        skeleton.skin(mannequin.vertices, mannequin.weights, p) - before[0]
        for p in (np.array(pose), turn @ pose)
    )
    np.testing.assert_allclose(plain @ turn.T, turned, atol=1e-5)


@given(seeds, st.floats(0.12, 0.69))
def test_a_limb_reaches_a_target_within_range(seed, reach):
    root, way, pole = np.random.default_rng(seed).normal(size=(3, 3))
    target = root + reach * unit(way)
    middle = middle_joint(root, target, 0.4, 0.3, pole)
    assert np.linalg.norm([middle - root, middle - target], axis=1) == pytest.approx([0.4, 0.3])


@given(seeds)
def test_a_standing_person_has_a_nearly_straight_leg_under_them(mannequin, seed):
    joints = mannequin.skeleton.posed_joints(
        stances.standing(mannequin.skeleton, np.random.default_rng(seed))
    )
    legs = np.array([joints[BONE[f"thigh.{side}"]] - joints[BONE[f"foot.{side}"]] for side in "LR"])
    assert np.linalg.norm(legs, axis=1).max() > 0.78
    assert (legs[:, 1] > 0.6).all()


@given(st.floats(-80, 80), st.floats(-170, 170))
def test_a_clip_moves_the_same_limb_whichever_way_it_faces(mannequin, make_bvh, tmp_path_factory, kick, yaw):
    path = tmp_path_factory.mktemp("clip") / "kick.bvh"
    path.write_text(make_bvh([{"Hips": (0, yaw, 0), "LeftUpLeg": (0, 0, -kick)}]))
    joints = mannequin.skeleton.posed_joints(Clip(path).pose(0))
    left, right = (joints[BONE[f"calf.{s}"]] - joints[BONE[f"thigh.{s}"]] for s in "LR")
    raised = np.arctan2(left[2], -left[1]) - np.arctan2(right[2], -right[1])
    assert np.degrees(raised) == pytest.approx(kick, abs=0.01)


def test_a_broken_clip_is_named(make_bvh, tmp_path):
    (tmp_path / "short.bvh").write_text(make_bvh([{}])[:-9])
    with pytest.raises(BodycastError, match=r"short\.bvh"):
        Clip(tmp_path / "short.bvh")


def test_no_face_or_outfit_is_on_both_sides_of_the_split():
    names = "A_F_1_Casual", "A_F_1_Medi", "B_M_2_Casual", "B_M_2_Busi"
    training, held_out = split([Path(f"{name}.glb") for name in names])
    assert [path.stem for path in training] == ["B_M_2_Casual", "B_M_2_Busi"]
    assert [path.stem for path in held_out] == ["A_F_1_Medi"]


@given(seeds, st.booleans(), st.booleans(), st.booleans())
def test_held_out_outfits_are_worn_only_for_evaluation(seed, woman, child, held_out):
    assert {item in HELD_OUT for item in _outfit(np.random.default_rng(seed), woman, child, held_out)} == {
        held_out
    }


def test_makehuman_people_are_dressed_and_can_be_posed(shared_data, tmp_path):
    with tarfile.open(shared_data / "makehuman.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    library, rng = Library([tmp_path]), np.random.default_rng(0)
    for _ in range(4):
        figure, _ = library.draw(rng, held_out=False)
        assert figure.made_of("cloth").any()
        assert 1.4 < strike_pose(figure, [], rng, everyday=True).height < 2.3
