"""A `.tflite` file as a list of steps, which can be changed and written again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from scipy.sparse import csr_array

_KINDS = {code: kind for kind, code in vars(schema.BuiltinOperator).items() if kind.isupper()}
_TYPES = {
    schema.TensorType.FLOAT32: "float32",
    schema.TensorType.FLOAT16: "float16",
    schema.TensorType.INT32: "int32",
    schema.TensorType.INT8: "int8",
}


@dataclass(frozen=True, eq=False)
class Tensor:
    shape: tuple[int, ...]
    """For one picture: (1, height, width, channels), if it is a layer."""
    values: np.ndarray | None = None
    """Of a constant."""
    scales: np.ndarray | None = None
    """What 1 stands for in each row of int8 `values`."""

    @staticmethod
    def of(values: np.ndarray, scales: np.ndarray | None = None) -> "Tensor":
        return Tensor(values.shape, values, scales)

    def floats(self) -> np.ndarray:
        assert self.values is not None
        return self.values if self.scales is None else (self.values.T * self.scales).T


@dataclass(frozen=True, eq=False)
class Step:
    kind: str
    """LiteRT's name for the operation, such as CONV_2D."""
    inputs: tuple[int, ...]
    output: int
    options: Any = None
    """One of the schema's classes, such as `Conv2DOptionsT`."""


@dataclass(frozen=True, eq=False)
class Graph:
    tensors: list[Tensor]
    steps: list[Step]
    input: int
    outputs: Sequence[int]

    def only(self, outputs: Sequence[int]) -> "Graph":
        """With any tensors as its outputs, and only the steps that they need."""
        needed, steps = set(outputs), []
        for step in reversed(self.steps):
            if step.output in needed:
                needed.update(step.inputs)
                steps.append(step)
        return replace(self, steps=steps[::-1], outputs=outputs)


def read_graph(path: Path) -> Graph:
    """Weights that are stored sparse or in half precision become plain constants."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    (stored,), steps = model.subgraphs, []
    tensors = [_tensor(each, model.buffers[each.buffer].data) for each in stored.tensors]
    for operator in stored.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        kind = _KINDS[max(code.builtinCode, code.deprecatedBuiltinCode)]
        inputs, (output,) = tuple(operator.inputs.tolist()), operator.outputs.tolist()
        if kind in ("DEQUANTIZE", "DENSIFY"):
            tensors[output] = tensors[inputs[0]]
        else:
            steps.append(Step(kind, inputs, output, operator.builtinOptions))
    return Graph(tensors, steps, int(stored.inputs[0]), stored.outputs.tolist())


def _tensor(stored: Any, data: np.ndarray | None) -> Tensor:
    shape = tuple(stored.shape.tolist())
    if data is None:
        return Tensor(shape)
    values = data.view(_TYPES[stored.type])
    values = values.astype(np.float32 if values.dtype == np.float16 else values.dtype)
    if stored.sparsity:  # The last axis is the compressed one.
        rows = stored.sparsity.dimMetadata[-1]
        compressed = values, rows.arrayIndices.values, rows.arraySegments.values
        values = csr_array(compressed, (np.prod(shape[:-1]), shape[-1])).toarray()
    return Tensor.of(values.reshape(shape))


def file_content(graph: Graph) -> bytes:
    used = {graph.input, *(index for step in graph.steps for index in (*step.inputs, step.output))}
    place = {index: new for new, index in enumerate(sorted(used))}
    kinds, buffers = sorted({step.kind for step in graph.steps}), [schema.BufferT()]
    types = {name: code for code, name in _TYPES.items()}

    def tensor(own: Tensor) -> Any:
        stored = _record(schema.TensorT, shape=np.array(own.shape, np.int32))
        if own.values is not None:
            stored.buffer, stored.type = len(buffers), types[own.values.dtype.name]
            buffers.append(_record(schema.BufferT, data=own.values.reshape(-1).view(np.uint8)))
        if own.scales is not None:
            zeros = np.zeros(len(own.scales), np.int64)
            stored.quantization = _record(schema.QuantizationParametersT, scale=own.scales, zeroPoint=zeros)
        return stored

    def operator(step: Step) -> Any:
        options = type(step.options).__name__.removesuffix("T") if step.options else "NONE"
        return _record(
            schema.OperatorT,
            opcodeIndex=kinds.index(step.kind),
            inputs=[place[index] for index in step.inputs],
            outputs=[place[step.output]],
            builtinOptionsType=getattr(schema.BuiltinOptions, options),
            builtinOptions=step.options,
        )

    subgraph = _record(
        schema.SubGraphT,
        tensors=[tensor(graph.tensors[index]) for index in place],
        inputs=[place[graph.input]],
        outputs=[place[index] for index in graph.outputs],
        operators=[*map(operator, graph.steps)],
    )
    codes = [
        _record(schema.OperatorCodeT, builtinCode=getattr(schema.BuiltinOperator, kind)) for kind in kinds
    ]
    model = _record(schema.ModelT, version=3, operatorCodes=codes, subgraphs=[subgraph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _record(kind: type, **fields: Any) -> Any:
    record = kind()
    vars(record).update(fields)
    return record
