"""The wheel works away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(*arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, text=True, **options
    ).stdout


def test_the_wheel_holds_everything_that_a_reconstruction_needs(tmp_path):
    run("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert {"LICENSE", "NOTICE"} <= {Path(name).name for name in wheel.namelist()}
    script = (
        "import bodycast.demo as d, bodycast_training.cli as t, sys;"
        "d.reconstruct(d.PHOTO, 'a.ply', resolution=64);"
        "print(d.__file__, t.__file__, sep='\\n'); assert not {'numba', 'bpy'} & set(sys.modules)"
    )
    loaded = run("-c", script, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")})
    assert [Path(line).parents[1] for line in loaded.splitlines()] == [tmp_path / "site"] * 2
    assert (tmp_path / "a.ply").stat().st_size > 10_000
