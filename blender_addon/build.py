# SPDX-License-Identifier: GPL-3.0-or-later
"""Build the extension zip, with the backend's wheel inside, and have Blender validate it."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

ADDON = Path(__file__).resolve().parent
MANIFEST = ADDON.parent / "blender_manifest.toml"
PIP = "pip==26.3.1"
"""What Install Backend installs with, since not every Blender has a pip."""


def build(folder: Path) -> Path:
    manifest = tomllib.loads(MANIFEST.read_text("utf-8"))
    archive = folder / f"{manifest['id']}-{manifest['version']}.zip"
    modules = [path for path in sorted(ADDON.rglob("*.py")) if path.name != "build.py"]
    with tempfile.TemporaryDirectory() as wheels:
        command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", wheels]
        if subprocess.run([*command, str(ADDON.parent), PIP]).returncode:
            sys.exit("The backend's wheel could not be built. That needs pip and a package index.")
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as file:
            file.write(MANIFEST, MANIFEST.name)
            for path in (ADDON / "LICENSE", *modules):
                file.write(path, path.relative_to(ADDON))
            for path in sorted(Path(wheels).iterdir()):
                file.write(path, f"packages/{path.name}", zipfile.ZIP_STORED)
    return archive


def extension_command() -> list[str] | None:
    """Blender's extension tool, from the `bpy` module or from the application."""
    try:
        import bpy
    except ImportError:
        blender = shutil.which("blender")
        return [blender, "--command", "extension"] if blender else None
    scripts = Path(bpy.utils.system_resource("SCRIPTS"))  # type: ignore[attr-defined]
    return [sys.executable, str(scripts / "addons_core/bl_pkg/cli/blender_ext.py")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ADDON.parent / "dist", metavar="FOLDER")
    archive = build(parser.parse_args().output.resolve())
    if (command := extension_command()) is None:
        print("Not validated: that needs the bpy module, or blender on PATH.", file=sys.stderr)
    elif subprocess.run([*command, "validate", str(archive)]).returncode:
        archive.unlink()
        sys.exit("Blender's validator rejected the extension.")
    print(archive)


if __name__ == "__main__":
    main()
