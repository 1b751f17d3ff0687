"""Official body models, as small random files in their layouts. `smplx` is the reference."""

import copyreg
import io
import pickle
import struct
import sys
import types
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from smplx.lbs import lbs

from bodycast.errors import BodycastError
from bodycast.formats.bodies import read_body
from bodycast.formats.pickles import read_arrays

TRUNK = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19]
# fmt: off
PARENTS = {
    "smpl": [*TRUNK, 20, 21],
    "smplh": [*TRUNK, 20, 22, 23, 20, 25, 26, 20, 28, 29, 20, 31, 32, 20, 34, 35,
              21, 37, 38, 21, 40, 41, 21, 43, 44, 21, 46, 47, 21, 49, 50],
    "smplx": [*TRUNK, 15, 15, 15, 20, 25, 26, 20, 28, 29, 20, 31, 32, 20, 34, 35, 20, 37, 38,
              21, 40, 41, 21, 43, 44, 21, 46, 47, 21, 49, 50, 21, 52, 53],
    "mano": [-1, 0, 1, 2, 0, 4, 5, 0, 7, 8, 0, 10, 11, 0, 13, 14],
}
# fmt: on
VERTICES = 120


def model(name, components=10, hands=False):
    """As in the real models, no vertex follows both a finger and a joint above the wrist."""
    rng = np.random.default_rng(0)
    parents = PARENTS[name]
    count = len(parents)
    weights = rng.random((VERTICES, count)) ** 4
    if count > 24:
        weights[:60, -30:] = weights[60:, :20] = weights[60:, 22:-30] = 0
        weights[60:90, 21] = weights[60:90, -15:] = weights[90:, 20] = weights[90:, -30:-15] = 0
    regressor = rng.random((count, VERTICES)) * (rng.random((count, VERTICES)) < 0.2)
    arrays = {
        "v_template": rng.normal(0, 0.4, (VERTICES, 3)),
        "f": rng.integers(0, VERTICES, (200, 3)).astype(np.uint32),
        "shapedirs": rng.normal(0, 0.02, (VERTICES, 3, components)),
        "posedirs": rng.normal(0, 0.01, (VERTICES, 3, 9 * (count - 1))),
        "J_regressor": regressor / regressor.sum(1, keepdims=True),
        "weights": np.asfortranarray(weights / weights.sum(1, keepdims=True)),
        "kintree_table": np.array([parents, range(count)]).astype(np.uint32),
    }
    return arrays | ({f"hands_mean{side}": rng.normal(0, 0.3, 45) for side in "lr"} if hands else {})


def assert_moves_like(body, arrays):
    rng = np.random.default_rng(1)
    shape, poses = rng.normal(size=body.shape_dirs.shape[2]), rng.normal(0, 0.5, (3, 24, 3))
    parents = arrays["kintree_table"][0].astype(np.int32)
    full = poses
    if len(parents) > 24:
        poses[:, 22:] = 0
        full = np.zeros((3, len(parents), 3))
        full[:, :22] = poses[:, :22]
        if "hands_meanl" in arrays:
            full[:, -30:] = np.reshape([arrays["hands_meanl"], arrays["hands_meanr"]], (30, 3))
        np.testing.assert_array_equal(body.finger_poses, full[0, -30:])
    inputs = (
        np.tile(shape, (3, 1)),
        full.reshape(3, -1),
        arrays["v_template"],
        arrays["shapedirs"][..., : len(shape)],
        arrays["posedirs"].reshape(3 * VERTICES, -1).T,
        arrays["J_regressor"],
        parents.astype(np.int64),
        arrays["weights"],
    )
    expected = lbs(*map(torch.tensor, inputs))[0]
    np.testing.assert_allclose(body.vertices(shape, poses, np.zeros((3, 3))), expected, atol=1e-6)
    np.testing.assert_array_equal(body.faces, arrays["f"])


class Python2Pickler(pickle._Pickler):
    """Writes text and bytes as Python 2's `str`, and classes under the names they had then."""

    dispatch = pickle._Pickler.dispatch.copy()

    def save_string(self, value):
        data = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + struct.pack("<i", len(data)) + data)

    dispatch[str] = dispatch[bytes] = save_string

    def save_global(self, value, name=None):
        module = value.__module__.replace("._core", ".core").replace("._csc", ".csc")
        module = {"builtins": "__builtin__", "copyreg": "copy_reg"}.get(module, module)
        self.write(pickle.GLOBAL + f"{module}\n{value.__name__}\n".encode())

    dispatch[type(copyreg._reconstructor)] = save_global


def chumpy(module, name, **state):
    value = type(name, (), {"__module__": f"chumpy.{module}"})()
    vars(value).update(state, _dirty_vars=set(), _itr=None, _depends_on_deps=False)
    return value


@pytest.mark.parametrize("protocol", [0, 2])
def test_smpl_as_downloaded(tmp_path, protocol):
    arrays = model("smpl", 300)
    padded = chumpy("ch", "Ch", x=np.append(arrays["posedirs"], 7.0))
    content = arrays | {
        "shapedirs": chumpy("ch", "Ch", x=arrays["shapedirs"]),
        "posedirs": chumpy(
            "reordering",
            "Select",
            a=padded,
            idxs=np.arange(arrays["posedirs"].size),
            preferred_shape=arrays["posedirs"].shape,
        ),
        "J_regressor": sparse.csc_matrix(arrays["J_regressor"]),
        "bs_style": "lbs",
        "pose_training_info": {"gender": "x", "weight": np.float64(3)},
    }
    path = tmp_path / "basicModel_f_lbs_10_207_0_v1.0.0.pkl"
    with path.open("wb") as file:
        Python2Pickler(file, protocol).dump(content)
    assert b"scipy.sparse.csc\ncsc_matrix" in path.read_bytes()

    body = read_body(path)
    assert (body.name, body.gender, body.shape_dirs.shape[2]) == ("smpl", "female", 10)
    assert "chumpy" not in sys.modules
    assert_moves_like(body, arrays)


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("layout", [np.array, sparse.csc_matrix, sparse.csr_array, sparse.coo_matrix])
def test_smpl_saved_again_without_chumpy(tmp_path, protocol, layout):
    arrays = model("smpl")
    path = tmp_path / "тело.PKL"
    path.write_bytes(pickle.dumps(arrays | {"J_regressor": layout(arrays["J_regressor"])}, protocol))
    assert_moves_like(read_body(str(path)), arrays)


@given(
    st.sampled_from(["<f8", ">f4", "<u4", "i1"]), st.permutations(range(3)), st.integers(0, 5), st.booleans()
)
def test_pickled_arrays_come_back_in_any_memory_order(dtype, axes, protocol, strided):
    array = np.arange(48).astype(dtype).reshape(2, 4, 6).transpose(axes)[:: 1 + strided]
    read = read_arrays(io.BytesIO(pickle.dumps({"a": array}, protocol)), ["a", "b"])
    assert list(read) == ["a"]
    np.testing.assert_array_equal(read["a"], array)


@pytest.mark.parametrize(
    ("name", "stored", "hands", "kept"),
    [("smplh", 16, False, 16), ("smplh", 10, True, 10), ("smplx", 400, True, 16), ("smplx", 20, True, 10)],
)
def test_smplh_and_smplx_reduce_to_24_joints(tmp_path, name, stored, hands, kept):
    arrays = model(name, stored, hands)
    np.savez(tmp_path / "model.npz", **arrays, joint2num=np.array({"Pelvis": 0}), bs_style="lbs")
    body = read_body(tmp_path / "model.npz")
    assert (body.name, body.shape_dirs.shape[2], body.joint_dirs.shape) == (name, kept, (24, 3, kept))
    assert_moves_like(body, arrays)
    joints = arrays["J_regressor"] @ arrays["v_template"]
    knuckles = [joints[first : first + 12 : 3].mean(0) for first in (-30, -15)]
    np.testing.assert_allclose(body.joint_template, [*joints[:22], *knuckles])


def test_smplx_as_a_pickle(tmp_path):
    arrays = model("smplx", 20, hands=True)
    (tmp_path / "SMPLX_MALE.pkl").write_bytes(pickle.dumps(arrays | {"joint2num": np.array({"a": 1})}, 2))
    assert_moves_like(read_body(tmp_path / "SMPLX_MALE.pkl"), arrays)


@pytest.mark.parametrize(
    ("name", "stated", "gender"),
    [
        ("SMPLX_FEMALE.npz", {}, "female"),
        ("female/SMPLH_male.npz", {}, "male"),
        ("basicmodel_m_lbs_10_207_0_v1.1.0.npz", {}, "male"),
        ("male/basicmodel_neutral_lbs_10_207_0_v1.1.0.npz", {}, "neutral"),
        ("Female/model.npz", {}, "female"),
        ("tamales/model.npz", {}, "neutral"),
        ("SMPL_MALE.npz", {"gender": b"female"}, "female"),
    ],
)
def test_gender(tmp_path, name, stated, gender):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    np.savez(tmp_path / name, **model("smpl"), **stated)
    assert read_body(tmp_path / name).gender == gender


class Touch:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_file_runs_no_code(tmp_path):
    arrays, marker = model("smpl"), tmp_path / "marker"
    (tmp_path / "body.pkl").write_bytes(pickle.dumps(arrays | {"note": Touch(marker)}))
    with pytest.raises(BodycastError, match=r"body\.pkl is refused: it asks to run _?io\.open"):
        read_body(tmp_path / "body.pkl")
    np.savez(tmp_path / "unused.npz", **arrays, part2num=np.array(Touch(marker)))
    assert_moves_like(read_body(tmp_path / "unused.npz"), arrays)
    np.savez(tmp_path / "needed.npz", **arrays | {"weights": np.array(Touch(marker))})
    with pytest.raises(BodycastError, match="plain arrays"):
        read_body(tmp_path / "needed.npz")
    assert not marker.exists()


def test_allowed_names_are_not_called_either(monkeypatch):
    calls = []
    monkeypatch.setitem(sys.modules, "chumpy", types.SimpleNamespace(record=calls.append))
    assert read_arrays(io.BytesIO(b"cchumpy\nrecord\n(I1\ntR."), ["a"]) == {}
    assert not calls


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (model("mano"), "is MANO, a hand"),
        ({"poses": np.zeros((5, 156)), "trans": np.zeros((5, 3))}, "holds a motion"),
        ({"mean": np.zeros(3)}, "has no v_template"),
        (model("smpl") | {"kintree_table": np.zeros((2, 24))}, "24 joints that are not SMPL's"),
        (model("smpl") | {"posedirs": np.zeros((VERTICES, 3, 93))}, r"posedirs is \(120, 3, 93\)"),
        (model("smpl") | {"v_template": np.full((VERTICES, 3), np.nan)}, "v_template does not hold finite"),
        (model("smpl") | {"f": np.array([[0, 1, VERTICES]])}, "its faces name vertices"),
        (model("smpl") | {"body_model": "bodycast-open", "format_version": 2}, "another version"),
    ],
)
@pytest.mark.parametrize("suffix", [".npz", ".pkl"])
def test_other_content_is_named(tmp_path, arrays, message, suffix):
    path = tmp_path / f"wrong{suffix}"
    np.savez(path, **arrays) if suffix == ".npz" else path.write_bytes(pickle.dumps(arrays))
    with pytest.raises(BodycastError, match=rf"wrong\{suffix} .*{message}"):
        read_body(path)


def test_other_files_are_named(tmp_path):
    np.savez(tmp_path / "whole.npz", **model("smpl"))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:-999])
    (tmp_path / "cut.pkl").write_bytes(pickle.dumps(model("smpl"))[:-999])
    (tmp_path / "empty.pkl").touch()
    (tmp_path / "login.npz").write_text("<html>Please sign in</html>")
    with zipfile.ZipFile(tmp_path / "SMPL_python_v.1.1.0.zip", "w") as archive:
        archive.write(tmp_path / "whole.npz", "models/model.npz")
    messages = dict.fromkeys(["cut.npz", "cut.pkl", "empty.pkl", "login.npz"], "damaged, cut short") | {
        "SMPL_python_v.1.1.0.zip": "unpack it",
        "absent.pkl": "No such file",
        "body.fbx": r"a \.pkl or \.npz file",
        "": "is a folder",
    }
    for name, message in messages.items():
        with pytest.raises(BodycastError, match=f"{name}.*{message}"):
            read_body(tmp_path / name)
