# SPDX-License-Identifier: GPL-3.0-or-later
"""What is installed, and what the zip carries.

A home folder holds `installed.json` and the environment that it names. A new environment is built beside the
old one and the record is replaced last, so an install that stops anywhere changes nothing.
"""

import json
import sys
import zipfile
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

_PACKAGES = Path(__file__).parents[1] / "packages"
_RECORD = "installed.json"


def wheel(name: str) -> Path:
    """The zip has two: "bodycast" and "pip"."""
    return next(_PACKAGES.glob(f"{name}-*.whl"))


def bundled_version() -> str:
    return wheel("bodycast").name.split("-")[1]


@cache
def bundled_fingerprint() -> int:
    """Tells two builds of one version apart: a wheel's RECORD has the hash of each of its files."""
    with zipfile.ZipFile(wheel("bodycast")) as archive:
        return archive.getinfo(f"bodycast-{bundled_version()}.dist-info/RECORD").CRC


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def models_in(environment: Path) -> dict[str, str]:
    """The variables that lead a backend to the models that were installed with it from a folder."""
    return {"BODYCAST_MODELS": str(models)} if (models := environment / "models").is_dir() else {}


@dataclass(frozen=True)
class Record:
    environment: str
    """The name of a folder in the home."""
    base: str
    """Blender's Python, whose standard library the environment uses."""
    version: str
    fingerprint: int
    device: str
    size: int

    @property
    def current(self) -> bool:
        return self.fingerprint == bundled_fingerprint()

    @staticmethod
    def read(home: Path) -> "Record | None":
        """None unless there is an environment that can start."""
        try:
            record = Record(**json.loads((home / _RECORD).read_bytes()))
            return (
                record
                if python_in(home / record.environment).exists() and Path(record.base).exists()
                else None
            )
        except (OSError, ValueError, TypeError):
            return None

    def write(self, home: Path) -> None:
        scratch = home / f"{_RECORD}.new"
        scratch.write_text(json.dumps(asdict(self)))
        scratch.replace(home / _RECORD)


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
