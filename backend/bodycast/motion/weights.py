"""What the body fit has learned, as half-precision safetensors files in a weights folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from bodycast.body.prior import PosePrior
from bodycast.detect.reading import Reader
from bodycast.errors import BodycastError
from bodycast.formats.atomic import replacing
from bodycast.motion.regressor import Regressor

SHIPPED = Path(__file__).parents[1] / "weights"
NAME, REGRESSOR, FORMAT_VERSION = "motion.safetensors", "regressor.safetensors", "1"


@dataclass(frozen=True, eq=False)
class Learned:
    prior: PosePrior
    offsets: dict[str, np.ndarray]
    """Of each keypoint, as `bodycast.body.landmarks.bind` takes them."""
    reader: Reader
    regressor: Regressor | None = None
    """Without it, a fit needs two cameras."""


def save_learned(learned: Learned, folder: Path) -> None:
    """All but the regressor, which a later stage learns."""
    prior = asdict(learned.prior)
    groups = {"prior": prior, "offsets": learned.offsets, "reader": learned.reader.layers}
    _save({f"{group}.{name}": v for group, each in groups.items() for name, v in each.items()}, folder / NAME)


def save_regressor(regressor: Regressor, folder: Path) -> None:
    _save(regressor.layers, folder / REGRESSOR, body=regressor.body)


def load_learned(folder: str | Path | None = None) -> Learned:
    folder, regressor = Path(folder or SHIPPED), None
    if (folder / REGRESSOR).exists():
        with _opened(folder / REGRESSOR) as (arrays, notes):
            regressor = Regressor({name: a.astype(np.float32) for name, a in arrays.items()}, notes["body"])
    with _opened(folder / NAME) as (arrays, _):
        prior, offsets, reader = (
            {key.removeprefix(group): a.astype(kind) for key, a in arrays.items() if key.startswith(group)}
            for group, kind in (("prior.", float), ("offsets.", float), ("reader.", np.float32))
        )
        return Learned(PosePrior(**prior), offsets, Reader(reader), regressor)


def _save(arrays: dict[str, np.ndarray], path: Path, **notes: str) -> None:
    halves = {name: np.ascontiguousarray(value, np.float16) for name, value in arrays.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(halves, notes | {"format_version": FORMAT_VERSION}))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    try:
        with safe_open(path, "np") as file:
            if file.metadata()["format_version"] != FORMAT_VERSION:
                raise BodycastError(f"The weights in {path.parent} need a newer Bodycast.")
            yield {key: file.get_tensor(key) for key in file.keys()}, file.metadata()  # noqa: SIM118
    except FileNotFoundError as error:
        raise BodycastError(f"The weights file {path} does not exist.") from error
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise BodycastError(f"{path} is damaged, or does not hold Bodycast's weights.") from error
