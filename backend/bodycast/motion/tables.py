"""Joins and selections on whole columns, in place of loops over frames."""

from typing import Self

import numpy as np


class Table:
    """A dataclass whose fields are arrays with one row for each item."""

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype != bool:  # quicker than indexing
            return type(self)(*[column.take(rows, 0) for column in self._columns()])
        return type(self)(*[column[rows] for column in self._columns()])

    def __len__(self) -> int:
        return len(self._columns()[0])

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(part._columns() for part in parts), strict=True)))

    def _columns(self) -> list[np.ndarray]:
        return list(vars(self).values())


def within(low: np.ndarray, high: np.ndarray, rising: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every i and j with `low[i] <= rising[j] <= high[i]`."""
    start = np.searchsorted(rising, low)
    counts = np.searchsorted(rising, high, "right") - start
    first = np.repeat(np.arange(len(low)), counts)
    return first, np.arange(len(first)) + (start - np.cumsum(counts) + counts)[first]


def equal(keys: np.ndarray, rising: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return within(keys, keys, rising)


def sharing(rising: np.ndarray) -> np.ndarray:
    """For each value, how often it occurs."""
    return np.searchsorted(rising, rising, "right") - np.searchsorted(rising, rising)


def best(keys: np.ndarray, merit: np.ndarray, count: int = 1) -> np.ndarray:
    """The `count` rows of most merit for each key, in the order of the keys."""
    order = np.lexsort((-merit, keys))
    ranked = keys[order]
    return order[np.arange(len(order)) - np.searchsorted(ranked, ranked) < count]


def blocks(count: int, size: int) -> list[slice]:
    """Slices that cover `count` rows, so that intermediate arrays stay small. There is at least one."""
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]
