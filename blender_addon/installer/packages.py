# SPDX-License-Identifier: GPL-3.0-or-later
"""A new environment, and the packages that pip puts into it."""

import os
import re
import sys
import sysconfig
import threading
import venv
import zipfile
from pathlib import Path

from .hardware import ON_PYPI
from .record import python_in, size_text, wheel
from .sources import pip_variables, replaces_pypi, users_settings
from .steps import Failure, Steps, progress, say

_TORCH_INDEX = "https://download.pytorch.org/whl"
_DAMAGED = re.compile("DO NOT MATCH THE HASHES|Wheel .* is invalid|BadZipFile|zlib.error|incomplete-download")
_DOWNLOADED, INSTALLED = 0.55, 0.75
"""The share of the whole install that is done by then."""


def create(environment: Path) -> None:
    """Not every Blender has `ensurepip`, and pip's wheel only needs unpacking."""
    venv.create(environment, symlinks=sys.platform != "win32")
    with zipfile.ZipFile(wheel("pip")) as archive:
        archive.extractall(_site_packages(environment))


class Pip:
    def __init__(self, steps: Steps, environment: Path) -> None:
        self.steps, self.environment = steps, environment

    def install_from(self, folder: Path) -> None:
        self._fetch(["install", "--no-compile", "--no-index", "--find-links", folder.as_uri()], {}, folder)

    def install(self, build: str) -> None:
        self._fetch_online(["install", "--no-compile"], build)

    def save(self, build: str, folder: Path) -> None:
        self._fetch_online(["download", "--dest", str(folder)], build)

    def _fetch_online(self, arguments: list[str], build: str) -> None:
        progress("Looking for packages", 0.02)
        try:
            settings = users_settings(self._ask(["config", "list"], dict(os.environ)))
        except ValueError as error:
            raise Failure(str(error)) from error
        if page := self._torch_page(settings, build):
            arguments = [*arguments, "--find-links", page]
        self._fetch(arguments, settings, None)

    def _torch_page(self, settings: dict[str, str], build: str) -> str | None:
        """Where to get the build, unless the user's sources are enough. Pip prefers 2.13.0+cpu to 2.13.0."""
        mirror = os.environ.get("BODYCAST_TORCH_INDEX")
        if build == ON_PYPI.get(sys.platform) or (replaces_pypi(settings) and not mirror):
            return None
        if settings.keys() & {"find-links", "extra-index-url"}:
            versions = self._ask(["index", "versions", "torch"], pip_variables(settings))
            if f"+{build}" in versions:
                return None
        return f"{(mirror or _TORCH_INDEX).rstrip('/')}/{build}/torch/"

    def _ask(self, arguments: list[str], variables: dict[str, str]) -> str:
        """The answer stays out of the log, since an index's address may hold a password."""
        lines: list[str] = []
        self.steps.run(self._command(arguments), variables, lines.append)
        return "\n".join(lines)

    def _fetch(self, arguments: list[str], settings: dict[str, str], folder: Path | None) -> None:
        command = self._command(
            [*arguments, "--only-binary=:all:", "--progress-bar=raw", wheel("bodycast").as_uri()]
        )
        with _Listener(_site_packages(self.environment)) as listener:
            if self.steps.run(command, pip_variables(settings), listener.hear):
                return
        output = "\n".join(listener.lines)
        if _DAMAGED.search(output) and folder is None and "--no-cache-dir" not in arguments:
            # Pip may have cached the damaged file, and would then fail on it for ever.
            return self._fetch([*arguments, "--no-cache-dir"], settings, folder)
        raise Failure(explain(output, self.environment.parent, folder))

    def _command(self, arguments: list[str]) -> list[str]:
        python = str(python_in(self.environment))
        return [python, "-u", "-m", "pip", "--no-input", "--disable-pip-version-check", *arguments]


def explain(output: str, home: Path, folder: Path | None) -> str:
    """Why pip failed, from what it printed."""
    if re.search("Errno (28|122)|WinError 112", output):
        return f"The disk is full. Free some space, or choose another Location than {home.parent}."
    if re.search("Long Path|WinError 206", output):
        return f"Windows cannot handle paths as long as those in {home}. Choose a shorter Location."
    if _DAMAGED.search(output):
        if folder:
            return f"A package in {folder} is damaged. Copy the folder again."
        return "A package arrived damaged, twice. Check the connection and try again."
    missing = re.search(r"No matching distribution found for ([\w.-]+)", output)
    if missing and folder:
        return f"{folder} has no {missing[1]} for this computer. Fill it on the same system and Blender."
    if re.search("Retrying|Could not fetch URL|ConnectionError|connection-failed|timed out", output):
        return "Cannot reach the package index. Check the connection and try again."
    if missing:
        return f"The package index has no {missing[1]} for this computer and this version of Blender."
    return "The backend's packages could not be installed. The log has the reason."


class _Listener:
    """Turns what pip prints into progress. It is silent while it unpacks, so packages are counted."""

    def __init__(self, site_packages: Path) -> None:
        self.lines: list[str] = []
        self._site_packages, self._ended = site_packages, threading.Event()
        self._name = ""
        self._bytes: dict[str, int] = {}

    def __enter__(self) -> "_Listener":
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def hear(self, line: str) -> None:
        if part := re.fullmatch(r"Progress (\d+) of \d+", line):
            self._bytes[self._name] = int(part[1])
            self._report()
            return
        say(line)
        self.lines.append(line)
        if file := re.match(r"\s*(?:Downloading|Using cached|Processing) (?:.*[/\\])?(\w+)-\d", line):
            self._name = file[1]
            self._report()
        elif line.startswith("Installing collected packages:"):
            threading.Thread(target=self._count, args=(line.count(",") + 1,), daemon=True).start()

    def _report(self) -> None:
        """Pip learns the total only at the end, so the bar slows down as it goes."""
        fetched = sum(self._bytes.values())
        stage = f"Downloaded {size_text(fetched)} ({self._name})" if fetched else f"Fetching {self._name}"
        progress(stage, 0.03 + (_DOWNLOADED - 0.03) * fetched / (fetched + 3e8))

    def _count(self, total: int) -> None:
        while not self._ended.wait(0.3):
            done = min(total, len(list(self._site_packages.glob("*.dist-info"))))
            progress(f"Unpacking {done} of {total}", _DOWNLOADED + (INSTALLED - _DOWNLOADED) * done / total)


def _site_packages(environment: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))
