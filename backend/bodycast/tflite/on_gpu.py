"""A graph in torch, for any number of pictures at once.

Layers keep LiteRT's order of axes, with the channels last. That makes a 1x1 convolution a matrix product,
which CUDA does in full precision, unlike its convolutions.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from ai_edge_litert.schema_py_generated import ActivationFunctionType, Padding
from torch.nn import functional

from bodycast.tflite.graph import Graph, Step

_Operation = Callable[..., torch.Tensor]
"""Of a step's inputs that are not constant."""
_ACTIVATIONS: dict[int, _Operation] = {
    ActivationFunctionType.NONE: lambda layer: layer,
    ActivationFunctionType.RELU6: lambda layer: layer.clamp_(0, 6),
}


class TorchNetwork:
    """Each call is one upload and one download."""

    def __init__(self, graph: Graph, device: str | torch.device) -> None:
        self._graph, self._device = graph, device
        last_use = {index: step for step in graph.steps for index in step.inputs}
        self._program = []
        for step in graph.steps:
            layers = [index for index in step.inputs if graph.tensors[index].values is None]
            done = {index for index in layers if last_use[index] is step} - set(graph.outputs)
            activation = _ACTIVATIONS[getattr(step.options, "fusedActivationFunction", 0)]
            self._program.append((step.output, self._operation(step), activation, layers, done))

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> list[np.ndarray]:
        layers = {self._graph.input: torch.from_numpy(pictures).to(self._device)}
        for output, operation, activation, inputs, done in self._program:
            layers[output] = activation(operation(*(layers[index] for index in inputs)))
            for index in done:
                del layers[index]
        outputs = [layers[index] for index in self._graph.outputs]
        together = torch.cat([output.flatten() for output in outputs]).cpu()
        parts = together.split([output.numel() for output in outputs])
        return [part.numpy().reshape(output.shape) for part, output in zip(parts, outputs, strict=True)]

    def _operation(self, step: Step) -> _Operation:
        tensors, options = self._graph.tensors, step.options
        constants = [tensors[index].floats() for index in step.inputs if tensors[index].values is not None]
        shape = tensors[step.output].shape[1:]
        match step.kind:
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                return self._convolution(step, *constants)
            case "FULLY_CONNECTED":
                return self._linear(*constants)
            case "PRELU":
                return _channels_first(functional.prelu, self._upload(constants[0].ravel()))
            case "MEAN":
                return lambda layer: layer.mean(constants[0].tolist(), options.keepDims)
            case "ADD" if constants:
                return self._upload(constants[0]).add
            case "ADD":
                return torch.add
            case "PAD":
                widths = constants[0][:0:-1].ravel().tolist()
                return lambda layer: functional.pad(layer, widths)
            case "MAX_POOL_2D":
                window = options.filterHeight, options.filterWidth
                return _channels_first(functional.max_pool2d, window, (options.strideH, options.strideW))
            case "RESIZE_BILINEAR" if options.halfPixelCenters:
                return _channels_first(functional.interpolate, shape[:2], mode="bilinear")
            case "DEPTH_TO_SPACE":
                block = options.blockSize, options.blockSize, -1
                return lambda layer: layer.unflatten(3, block).transpose(2, 3).reshape(-1, *shape)
            case "RESHAPE":
                return lambda layer: layer.reshape(-1, *shape)
            case "CONCATENATION":
                return lambda *layers: torch.cat(layers, options.axis)
            case "LOGISTIC":
                return torch.sigmoid
        raise NotImplementedError(step.kind)

    def _convolution(self, step: Step, weights: np.ndarray, biases: np.ndarray) -> _Operation:
        depthwise, stride = step.kind == "DEPTHWISE_CONV_2D", (step.options.strideH, step.options.strideW)
        kernel = weights.shape[1:3]
        if not depthwise and kernel == stride == (1, 1):
            return self._linear(weights[:, 0, 0], biases)
        filters = self._upload(weights.swapaxes(0, 3) if depthwise else weights).permute(0, 3, 1, 2)
        before, after = (self._graph.tensors[index].shape[1:3] for index in (step.inputs[0], step.output))
        missing = ((np.array(after) - 1) * stride + kernel - before).clip(0)
        half, odd = divmod(missing * (step.options.padding == Padding.SAME), 2)
        bias, groups = self._upload(biases), len(filters) if depthwise else 1
        convolve = _channels_first(functional.conv2d, filters, bias, stride, half.tolist(), groups=groups)
        widths = [0, 0, 0, int(odd[1]), 0, int(odd[0])]
        return (lambda layer: convolve(functional.pad(layer, widths))) if odd.any() else convolve

    def _linear(self, weights: np.ndarray, biases: np.ndarray) -> _Operation:
        return partial(functional.linear, weight=self._upload(weights), bias=self._upload(biases))

    def _upload(self, values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(values)).to(self._device)


def _channels_first(function: _Operation, *arguments: Any, **named: Any) -> _Operation:
    """Both permutations are views: torch keeps the channels last in memory."""
    return lambda layer: function(layer.permute(0, 3, 1, 2), *arguments, **named).permute(0, 2, 3, 1)
