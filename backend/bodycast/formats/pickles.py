"""Arrays from a pickle, without running what it names.

Every class and function in the file is replaced by a record of its arguments and state. The arrays
are then rebuilt from those records, so not even numpy's or scipy's own unpickling runs.
"""

import pickle
import re
from collections.abc import Iterable
from typing import IO, Any

import numpy as np

_ALLOWED = re.compile(
    r"numpy\.(ndarray|dtype|matrix|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))"
    r"|scipy\.sparse(\._?\w+)?\.(csc|csr|coo)_(matrix|array)"
    r"|chumpy\.[\w.]+"
    r"|copy_?reg\._reconstructor|_codecs\.encode|collections\.OrderedDict"
    r"|(__builtin__|builtins)\.(object|set|bytes|bytearray)"
)


class ForbiddenError(Exception):
    """The pickle names something other than arrays. The message is that name."""


class _Record:
    kind: str
    args: tuple
    state: Any = None

    def __new__(cls, *args: Any) -> "_Record":
        made = args[0] if cls.kind == "_reconstructor" else cls
        record = object.__new__(made)
        record.args = args
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if not _ALLOWED.fullmatch(f"{module}.{name}"):
            raise ForbiddenError(f"{module}.{name}")
        base = dict if name == "OrderedDict" else _Record
        return type("Record", (base,), {"kind": name})


def read_arrays(file: IO[bytes], keys: Iterable[str]) -> dict[str, np.ndarray]:
    """Those of `keys` that a pickled dictionary has, as dense arrays. Python 2's pickles are read too.

    Raises `ForbiddenError`, or for a damaged file whatever its bytes lead to, as `pickle` does.
    """
    content = _Unpickler(file, encoding="latin1").load()
    if not isinstance(content, dict):
        return {}
    return {key: _array(content[key]) for key in keys if key in content}


def _array(value: Any) -> np.ndarray:
    if not isinstance(value, _Record):
        return np.asarray(value)
    state = value.state
    match value.kind:
        case "_reconstruct":
            shape, dtype, fortran, data = state[-4:]
            return _buffer(data, dtype).reshape(shape, order="F" if fortran else "C")
        case "_frombuffer":
            data, dtype, shape, order, *axes = value.args
            if axes:
                return _buffer(data, dtype).reshape(shape).transpose(axes[0])
            return _buffer(data, dtype).reshape(shape, order=order)
        case "scalar":
            return _buffer(value.args[1], value.args[0]).reshape(())
        case "Ch":
            return _array(state["x"])
        case "Select":
            return _array(state["a"]).ravel()[_array(state["idxs"])].reshape(state["preferred_shape"])
    return _dense(value.kind[:3], state)


def _buffer(data: Any, dtype: _Record) -> np.ndarray:
    if isinstance(data, _Record):
        data = data.args[0]
    if isinstance(data, str):
        data = data.encode("latin1")
    return np.frombuffer(data, np.dtype(dtype.args[0]).newbyteorder(dtype.state[1]))


def _dense(layout: str, state: dict) -> np.ndarray:
    if layout == "coo":
        rows, columns = map(_array, state.get("coords") or (state["row"], state["col"]))
    else:
        counts = np.diff(_array(state["indptr"]))
        outer, inner = np.arange(len(counts)).repeat(counts), _array(state["indices"])
        rows, columns = (outer, inner) if layout == "csr" else (inner, outer)
    dense = np.zeros([int(_array(size)) for size in state.get("_shape") or state["shape"]])
    np.add.at(dense, (rows, columns), _array(state["data"]))
    return dense
