"""One training picture with its labels, and its file. Lengths are those of `bodycast.photo.frustum`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from bodycast.formats.atomic import replacing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Sample:
    """The per-pixel arrays list only the mask's pixels, in reading order, which saves three quarters."""

    mask: np.ndarray
    """(H, W) bool."""
    colors: np.ndarray
    """(N, 3) uint8 sRGB."""
    normals: np.ndarray
    """(N, 3) int8 in camera axes, times 127."""
    depths: np.ndarray
    """(N, 2) float16: the nearest and the farthest surface."""
    points: np.ndarray
    """(P, 4) float16: x, y, z and the signed distance, which is negative inside."""
    scene: np.ndarray
    """(6,) float32, as `bodycast.photo.scene.Scene.to_vector`."""
    hint: np.ndarray | None = None
    """float16, as `bodycast.photo.networks.hint.hint_maps`. Only estimates have one."""

    def save(self, path: Path) -> None:
        arrays = {
            name: np.ascontiguousarray(value) for name, value in vars(self).items() if value is not None
        }
        with replacing(path) as temporary:
            metadata = {"format_version": str(FORMAT_VERSION)}
            save_file(arrays | {"mask": np.packbits(self.mask, axis=1)}, temporary, metadata)

    @staticmethod
    def load(path: str | Path) -> "Sample":
        arrays = load_file(path)
        return Sample(**arrays | {"mask": np.unpackbits(arrays["mask"], axis=1).view(bool)})

    def dense(self, values: np.ndarray) -> np.ndarray:
        """One of the per-pixel arrays as an (H, W, C) picture, zero outside the mask."""
        picture = np.zeros((*self.mask.shape, values.shape[1]), values.dtype)
        picture[self.mask] = values
        return picture


def sample_files(folder: Path) -> list[str]:
    """Strings, which sort several times faster than paths."""
    return sorted(map(str, folder.glob("[0-9]*.safetensors")))


def spaced(files: list[str], count: int) -> list[str]:
    """At most `count`, evenly spread, since neighbours show the same person."""
    return [files[n * len(files) // count] for n in range(count)] if len(files) > count else files
