"""glTF's binary container."""

import json
import struct
from typing import Any

import numpy as np

VERTEX_DATA, INDEX_DATA = 34962, 34963
_COMPONENTS = {"|u1": 5121, "<u2": 5123, "<u4": 5125, "<f4": 5126}
_TYPES = {(): "SCALAR", (2,): "VEC2", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}


class Container:
    def __init__(self) -> None:
        self._binary = bytearray()
        self._views: list[dict[str, Any]] = []
        self._accessors: list[dict[str, Any]] = []

    def add(
        self,
        values: np.ndarray,
        kind: str = "<f4",
        target: int | None = None,
        bounds: bool = False,
        normalized: bool = False,
    ) -> int:
        """Store an array, one element a row, and return the number of its accessor."""
        array = np.asarray(values, kind)
        accessor = {
            "bufferView": self.add_bytes(array.tobytes(), target),
            "count": len(array),
            "componentType": _COMPONENTS[array.dtype.str],
            "type": _TYPES[array.shape[1:]],
        }
        if normalized:
            accessor["normalized"] = True
        if bounds:
            accessor |= {"min": array.min(0).ravel().tolist(), "max": array.max(0).ravel().tolist()}
        self._accessors.append(accessor)
        return len(self._accessors) - 1

    def add_bytes(self, data: bytes, target: int | None = None) -> int:
        """Store a picture's file or an array's bytes, and return the number of its buffer view."""
        view = {"buffer": 0, "byteOffset": len(self._binary), "byteLength": len(data)}
        self._views.append(view | ({"target": target} if target else {}))
        self._binary += data + bytes(-len(data) % 4)
        return len(self._views) - 1

    def pack(self, document: dict[str, Any]) -> bytes:
        """The whole file, given the parts of the document that refer to the accessors."""
        storage = {
            "asset": {"version": "2.0", "generator": "Bodycast"},
            "accessors": self._accessors,
            "bufferViews": self._views,
            "buffers": [{"byteLength": len(self._binary)}],
        }
        text = json.dumps(storage | document).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self._binary), b"BIN") + self._binary
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
