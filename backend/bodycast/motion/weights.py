"""What the body fit has learned, as one half-precision safetensors file in a weights folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from bodycast.body.prior import PosePrior
from bodycast.detect.reading import Reader
from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing

SHIPPED = Path(__file__).parents[1] / "weights"
NAME, FORMAT_VERSION = "motion.safetensors", "1"


@dataclass(frozen=True, eq=False)
class Learned:
    prior: PosePrior
    offsets: dict[str, np.ndarray]
    """Of each keypoint, as `bodycast.body.landmarks.bind` takes them."""
    reader: Reader


def save_learned(learned: Learned, folder: Path) -> None:
    groups = {"prior": vars(learned.prior), "offsets": learned.offsets, "reader": learned.reader.layers}
    arrays = {
        f"{group}.{name}": np.ascontiguousarray(value, np.float16)
        for group, values in groups.items()
        for name, value in values.items()
    }
    with replacing(folder / NAME) as scratch:
        scratch.write_bytes(save(arrays, {"format_version": FORMAT_VERSION}))


def load_learned(folder: str | Path | None = None) -> Learned:
    path = Path(folder or SHIPPED) / NAME
    try:
        with safe_open(path, "np") as file:
            if file.metadata()["format_version"] != FORMAT_VERSION:
                raise BodycastError(f"The weights in {folder} need a newer Bodycast.")
            arrays = {tuple(key.split(".")): file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        prior, offsets, reader = (
            {name: value.astype(kind) for (owner, name), value in arrays.items() if owner == group}
            for group, kind in (("prior", float), ("offsets", float), ("reader", np.float32))
        )
        return Learned(PosePrior(**prior), offsets, Reader(reader))
    except FileNotFoundError as error:
        raise BodycastError(f"The weights file {path} does not exist.") from error
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise BodycastError(f"{path} is damaged, or does not hold Bodycast's weights.") from error
