#!/bin/sh
# Sets up .venv, then runs the linter, the type checker and the tests. Arguments go to pytest.
# With NEWEST_BPY_PYTHON naming a Python 3.13, the add-on's scene tests also run on the newest bpy.
set -eu
cd "$(dirname "$0")/.."

[ -d .venv ] || python3.11 -m venv .venv  # the only Python that Blender 4.2's module is built for
.venv/bin/python -m pip install --quiet --editable '.[test]'

if ! .venv/bin/python -c 'import bpy' 2>/dev/null && command -v apt-get >/dev/null; then
    echo "Installing the system libraries that Blender links against."
    [ "$(id -u)" = 0 ] && sudo= || sudo=sudo
    $sudo apt-get update -qq
    $sudo apt-get install -qq --no-install-recommends \
        libgl1 libgomp1 libsm6 libx11-6 libxfixes3 libxi6 libxkbcommon0 libxrender1 libxxf86vm1
fi

.venv/bin/ruff check
.venv/bin/ruff format --check
.venv/bin/mypy
.venv/bin/pytest "$@"

if [ -n "${NEWEST_BPY_PYTHON:-}" ]; then
    newest=.venv/newest-bpy
    [ -d $newest ] || "$NEWEST_BPY_PYTHON" -m venv $newest
    # Enough to make takes, without torch: the add-on's backend stays in .venv.
    $newest/bin/python -m pip install --quiet --upgrade --no-compile \
        bpy av hypothesis opencv-python-headless openexr pillow pytest scipy
    PYTHONPATH=backend BODYCAST_TEST_BACKEND="$PWD/.venv/bin/python" $newest/bin/pytest \
        tests/blender_addon/test_cameras.py tests/blender_addon/test_fit.py tests/blender_addon/test_rig.py \
        tests/blender_addon/test_scene.py tests/blender_addon/test_take_files.py
fi
