"""Users' files of named arrays."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bodycast.errors import BodycastError


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Whatever goes wrong with the file, or with reading it, becomes a sentence."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise BodycastError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        with file:
            yield file
    except BodycastError:
        raise
    except Exception as error:  # a damaged pickle or zip can raise nearly anything
        raise BodycastError(
            f"Cannot read {path}: it is damaged, cut short or not made of plain arrays."
        ) from error


def read_npz(file: BinaryIO, keys: Iterable[str]) -> dict[str, np.ndarray]:
    """Those of the `keys` that it has. Pickled entries are never loaded."""
    archive = np.load(file, allow_pickle=False)
    return {key: archive[key] for key in keys if key in archive}
