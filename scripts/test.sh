#!/bin/sh
# Sets up .venv, then runs the linter, the type checker and the tests, one thread to a process.
# The add-on is also tested on Blender 4.5 and, if there is a Python 3.13, on the newest Blender 5.
# NEWEST_BPY_PYTHON names that Python. Arguments go to pytest, and leave out the other Blenders.
set -eu
cd "$(dirname "$0")/.."
export OMP_NUM_THREADS=1
unset PYTHONDONTWRITEBYTECODE  # pip compiles nothing here, so Python must keep what it compiles
running=
trap 'for job in $running; do kill "${job%%:*}" 2>/dev/null || :; done' EXIT
trap 'exit 130' INT TERM

start() {  # A name, and a command to run alongside.
    name=$1
    shift
    "$@" >".venv/$name.log" 2>&1 &
    running="$running $!:$name"
}

finish() {
    status=0
    for job in $running; do
        wait "${job%%:*}" || status=1
        [ ! -s ".venv/${job#*:}.log" ] || { echo "${job#*:}:" && cat ".venv/${job#*:}.log"; }
    done
    running=
    return $status
}

add_blender() {  # A name, a Python and a requirement. Without the networks' libraries: .venv is the backend.
    [ -d ".venv/$1" ] || "$2" -m venv --without-pip ".venv/$1"
    start "$1" .venv/bin/python -m pip --python ".venv/$1/bin/python" install --quiet --no-compile --upgrade \
        "$3" hypothesis pytest --requirement .venv/light.txt
    blenders="$blenders $1"
}

[ -d .venv ] || python3.11 -m venv .venv  # the only Python that Blender 4's module is built for
blenders=
if [ $# = 0 ]; then
    .venv/bin/python -c "import tomllib
print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" |
        grep -Ev '^(torch|ai-edge-litert)' >.venv/light.txt
    add_blender blender-4.5 .venv/bin/python 'bpy>=4.5,<4.6'
    if [ -n "${NEWEST_BPY_PYTHON:-}" ] || python3.13 -V >/dev/null 2>&1; then
        add_blender blender-5 "${NEWEST_BPY_PYTHON:-python3.13}" 'bpy>=5.1,<6'
    else
        echo "Blender 5 is left out, because it needs Python 3.13."
    fi
fi
.venv/bin/python -m pip install --quiet --no-compile --editable '.[test]'
finish

if ! .venv/bin/python -c 'import bpy' 2>/dev/null && command -v apt-get >/dev/null; then
    echo "Installing the system libraries that Blender links against."
    [ "$(id -u)" = 0 ] && sudo= || sudo=sudo
    $sudo apt-get update -qq
    $sudo apt-get install -qq --no-install-recommends \
        libgl1 libgomp1 libsm6 libx11-6 libxfixes3 libxi6 libxkbcommon0 libxrender1 libxxf86vm1
fi

.venv/bin/ruff check
.venv/bin/ruff format --check
start mypy .venv/bin/mypy
for blender in $blenders; do
    start "$blender" env PYTHONPATH="$PWD/backend" BODYCAST_TEST_BACKEND="$PWD/.venv/bin/python" \
        ".venv/$blender/bin/python" -m pytest -q -p no:cacheprovider -m 'not any_blender' tests/blender_addon
done
failed=0
.venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder "$@" || failed=1
finish && exit $failed
