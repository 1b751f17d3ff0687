"""A network's wide 1x1 convolutions in 8-bit arithmetic, which a CPU does much sooner."""

from dataclasses import replace

import numpy as np
from ai_edge_litert.schema_py_generated import AddOptionsT

from bodycast.tflite.graph import Graph, Step, Tensor
from bodycast.tflite.on_cpu import CpuNetwork

_WIDE = 200
"""Channels, on the wide side of a bottleneck. Rounding other layers adds error and saves no time."""


def quantised(graph: Graph) -> Graph:
    """Weights are rounded here. LiteRT rounds each pixel's channels as it runs, and torch leaves them.

    A layer without an activation drifts to values of several hundred, of which the picture changes only a
    hundredth. So its mean for a grey picture is taken off first, and goes into the bias. For other layers,
    the bias makes up for what the rounding does to that mean.
    """
    chosen = [step for step in graph.steps if _worth_it(step, graph)]
    layers = sorted({step.inputs[0] for step in chosen})
    grey = np.full(graph.tensors[graph.input].shape, 0.5, np.float32)
    probed = CpuNetwork(graph.only(layers))(grey)
    means = {index: layer.mean(axis=(0, 1, 2)) for index, layer in zip(layers, probed, strict=True)}
    tensors, steps = list(graph.tensors), []

    def added(tensor: Tensor) -> int:
        tensors.append(tensor)
        return len(tensors) - 1

    for step in graph.steps:
        if step in chosen:
            layer, weights, bias = step.inputs[0], *(tensors[index].floats() for index in step.inputs[1:])
            scales = abs(weights).max(axis=(1, 2, 3)).clip(1e-9) / 127
            rounded = Tensor.of(np.rint(weights / scales[:, None, None, None]).astype(np.int8), scales)
            mean = means[layer]
            if mean.min() < 0:
                centred = added(tensors[layer])
                steps.append(Step("ADD", (layer, added(Tensor.of(-mean))), centred, AddOptionsT()))
                layer, bias = centred, bias + weights[:, 0, 0] @ mean
            else:
                bias = bias + (weights - rounded.floats())[:, 0, 0] @ mean
            step = replace(step, inputs=(layer, added(rounded), added(Tensor.of(bias))))
        steps.append(step)
    used = {index for step in steps for index in step.inputs}
    kept = [tensor if index in used else Tensor(tensor.shape) for index, tensor in enumerate(tensors)]
    return replace(graph, tensors=kept, steps=steps)


def _worth_it(step: Step, graph: Graph) -> bool:
    if step.kind != "CONV_2D":
        return False
    outputs, height, width, inputs = graph.tensors[step.inputs[1]].shape
    return height == width == 1 and max(inputs, outputs) >= max(_WIDE, 1.6 * min(inputs, outputs))
