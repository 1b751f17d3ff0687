"""Third-party models: fetched once into the user's cache, or read from a folder the user names.

The cache is Hugging Face's, so `HF_HOME` moves all of it. `BODYCAST_OFFLINE=1` forbids downloads.
`BODYCAST_MODELS` names a folder that replaces both the cache and the network:

    dinov2-small/        config.json, model.safetensors
    sam2.1-hiera-tiny/   config.json, model.safetensors
    blazepose/           pose_detection.tflite, pose_landmark_heavy.tflite
"""

import hashlib
import http.client
import os
import shutil
import subprocess
import tarfile
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub import try_to_load_from_cache as cached_file
from huggingface_hub.utils import tqdm

from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing
from bodycast.progress import Progress, silent


@dataclass(frozen=True)
class HubModel:
    revision: str
    file_sizes: dict[str, int]


@dataclass(frozen=True)
class PoseFile:
    npm_name: str
    generation: int
    """The version of the file in Google's bucket."""
    sha256: str


HUB_MODELS = {
    "facebook/dinov2-small": HubModel(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056", {"config.json": 547, "model.safetensors": 88_249_960}
    ),
    "facebook/sam2.1-hiera-tiny": HubModel(
        "de431c4043854a71d8101e17995dfe596bf101a5", {"config.json": 5695, "model.safetensors": 155_908_064}
    ),
}
POSE_FILES = {
    "pose_detection.tflite": PoseFile(
        "pose_solution_packed_assets.data",
        1661875889147923,
        "a63c614bef30d35947f13be361820b1e4e3bec9cfeebf4d11216a18373108e85",
    ),
    "pose_landmark_heavy.tflite": PoseFile(
        "pose_landmark_heavy.tflite",
        1661875897944151,
        "59e42d71bcd44cbdbabc419f0ff76686595fd265419566bd4009ef703ea8e1fe",
    ),
}
POSE_NPM_PACKAGE = "@mediapipe/pose@0.5.1675469404"
POSE_BUCKET = "https://storage.googleapis.com/mediapipe-assets"
TIMEOUT_SECONDS = 15


def hub_folder(repo_id: str, progress: Progress = silent) -> Path:
    """The folder to give `from_pretrained` for one of `HUB_MODELS`."""
    model, name = HUB_MODELS[repo_id], repo_id.split("/")[1]
    if named := _users_folder(name, list(model.file_sizes)):
        return named
    for filename, size in model.file_sizes.items():
        path = cached_file(repo_id, filename, revision=model.revision)
        if not isinstance(path, str) or Path(path).stat().st_size != size:
            _require_online(name)
            path = _from_hub(repo_id, filename, progress)
        folder = Path(path).parent
    return folder


def blazepose_folder(progress: Progress = silent) -> Path:
    """The folder that holds `POSE_FILES`. A damaged copy in the cache is fetched again."""
    if folder := _users_folder("blazepose", list(POSE_FILES)):
        for name in POSE_FILES:
            if not _intact(name, (folder / name).read_bytes()):
                raise BodycastError(f"{folder / name} is damaged, or another version of the model.")
        return folder
    folder = Path(constants.HF_ASSETS_CACHE, "bodycast", "blazepose")
    if all((folder / name).is_file() and _intact(name, (folder / name).read_bytes()) for name in POSE_FILES):
        return folder
    _require_online("BlazePose")
    progress("Downloading BlazePose", 0.0)
    npm = shutil.which("npm")
    try:
        contents = _from_npm(npm) if npm else {name: _from_google(name, progress) for name in POSE_FILES}
    except (OSError, http.client.HTTPException, subprocess.SubprocessError) as error:
        raise _failure("BlazePose", "npm could not fetch it" if npm else str(error)) from error
    for name, content in contents.items():
        if not _intact(name, content):
            raise _failure("BlazePose", f"{name} arrived damaged")
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    progress("Downloading BlazePose", 1.0)
    return folder


def _users_folder(name: str, filenames: list[str]) -> Path | None:
    if not (root := os.environ.get("BODYCAST_MODELS")):
        return None
    folder = Path(root).expanduser() / name
    for filename in filenames:
        if not (folder / filename).is_file():
            raise BodycastError(f"BODYCAST_MODELS is set, but {folder / filename} does not exist.")
    return folder


def _require_online(name: str) -> None:
    if os.environ.get("BODYCAST_OFFLINE", "") not in ("", "0"):
        raise BodycastError(
            f"The {name} model is not downloaded yet and online access is off: "
            "allow it once, or set BODYCAST_MODELS to a folder that holds the models."
        )


def _failure(name: str, cause: str) -> BodycastError:
    return BodycastError(
        f"Could not download the {name} model ({cause}): "
        "check the connection, or set BODYCAST_MODELS to a folder that holds the models."
    )


def _intact(name: str, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == POSE_FILES[name].sha256


def _from_hub(repo_id: str, filename: str, progress: Progress) -> str:
    model, name = HUB_MODELS[repo_id], repo_id.split("/")[1]
    total = sum(model.file_sizes.values())

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(f"Downloading {name}", min(self.n / total, 1.0))

    try:
        # The download retries for half a minute when there is no network; this request does not.
        get_hf_file_metadata(hf_hub_url(repo_id, filename, revision=model.revision), timeout=TIMEOUT_SECONDS)
        return hf_hub_download(
            repo_id, filename, revision=model.revision, force_download=True, tqdm_class=Bar
        )
    except Exception as error:  # The hub's transports share no base class.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise _failure(name, cause) from error


def _from_npm(npm: str) -> dict[str, bytes]:
    options = ["--ignore-scripts", "--fetch-retries=0", "--no-update-notifier"]
    with tempfile.TemporaryDirectory() as folder:
        command = [npm, "pack", POSE_NPM_PACKAGE, *options]
        subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        names = {f"package/{file.npm_name}": name for name, file in POSE_FILES.items()}
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            return {
                names[member.name]: stream.read()
                for member in archive
                if member.name in names and (stream := archive.extractfile(member))
            }


def _from_google(name: str, progress: Progress) -> bytes:
    url = f"{POSE_BUCKET}/{name}?generation={POSE_FILES[name].generation}"
    share = 1 / len(POSE_FILES)
    done = list(POSE_FILES).index(name) * share
    content = bytearray()
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        size = int(response.headers.get("Content-Length", 0))
        while chunk := response.read(1 << 20):
            content += chunk
            progress("Downloading BlazePose", done + share * len(content) / max(size, len(content)))
    return bytes(content)
