#!/bin/sh
# Sets up .venv, then runs the linter, the type checker and the tests. Arguments go to pytest.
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
