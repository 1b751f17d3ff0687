"""The same job through the command line, the Python API and Blender. Arguments are the API's."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from measuring import Result, as_command, in_new_process, timing

ADDON = "bl_ext.user_default.bodycast"
_CHECKOUT = Path(__file__).resolve().parents[3]


def program(name: str) -> Path:
    return Path(sys.executable).with_name(name)


def _fresh(case: Result, way: str) -> Result:
    """A copy to measure, with the keypoint cache emptied unless the case is about the cache."""
    if "cached" not in case.case:
        shutil.rmtree(os.environ["BODYCAST_CACHE"], ignore_errors=True)
    return replace(case, way=way, figures={})


def through_command(function: str, case: Result) -> Result:
    (_, inputs), *options = case.arguments.items()
    words = inputs[:] if isinstance(inputs, list) else [inputs]
    for name, value in options:
        words.append(f"--{'no-' * (value is False)}{name.replace('_', '-')}")
        if not isinstance(value, bool):
            words.append("x".join(map(str, value)) if isinstance(value, tuple) else value)
    as_command(result := _fresh(case, "command"), [program("bodycast"), function, *words])
    return result


def through_api(function: str, cases: list[Result]) -> list[Result]:
    """In one process, so the first case is cold."""
    return in_new_process(_api_session, function, cases)


def _api_session(function: str, cases: list[Result]) -> list[Result]:
    results = []
    for case in cases:
        results.append(_fresh(case, "API"))
        with timing(results[-1]) as progress:
            import bodycast

            made = getattr(bodycast, function)(**case.arguments, progress=progress)
        if function == "fit" and len(made.frames) < 0.9 * case.count:
            raise RuntimeError(f"{case.case}: only {len(made.frames)} of {case.count} frames were fitted.")
        del made
    return results


def through_blender(function: str, cases: list[Result]) -> list[Result]:
    """In one Blender with one backend process, so the first case is cold."""
    install_addon()
    return in_new_process(_blender_session, function, cases)


def _blender_session(function: str, cases: list[Result]) -> list[Result]:
    import bpy

    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or its reports would break up the table
    bpy.ops.preferences.addon_enable(module=ADDON)
    bpy.context.preferences.addons[ADDON].preferences.backend_python = sys.executable
    results = []
    for case in cases:
        results.append(result := _fresh(case, "Blender"))
        result.limits = {name: limit for name, limit in case.limits.items() if name != "peak"}
        own = time.process_time()
        with timing(result):
            getattr(bpy.ops.bodycast, function)(**_operator_arguments(case.arguments))
        own = (time.process_time() - own) / case.count
        result.stages = {"Backend": result.figures["cpu"] - own, "Blender": own}
    bpy.ops.preferences.addon_disable(module=ADDON)
    return results


def _operator_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    plain = {name: str(value) if isinstance(value, Path) else value for name, value in arguments.items()}
    del plain["output"], plain["device"]
    if "photo" in plain:
        return {"filepath": plain.pop("photo"), "faces": 0, "rig": False} | plain
    cameras = plain.pop("cameras")
    return {"directory": str(cameras[0].parent), "files": [{"name": str(path)} for path in cameras]} | plain


@cache
def install_addon() -> None:
    """Builds the zip, and unpacks it into the run's own Blender profile."""
    profile = Path(os.environ["BLENDER_USER_RESOURCES"])
    command = [sys.executable, _CHECKOUT / "blender_addon" / "build.py", "-o", profile]
    variables = os.environ | {"PIP_NO_BUILD_ISOLATION": "0"}  # Sic. It saves installing hatchling again.
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=variables)
    shutil.unpack_archive(next(profile.glob("*.zip")), profile / "extensions" / "user_default" / "bodycast")
