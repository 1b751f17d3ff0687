"""A network without the channels that died in training. They are nearly half of BlazePose's widest layers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from bodycast.tflite.graph import Graph, Step, Tensor
from bodycast.tflite.on_cpu import CpuNetwork

_FEWEST = 300
"""Channels. Narrower layers have lost few."""
_WITHERED = 0.1
"""Of the weights into and out of a strong channel, multiplied. A live one has 0.7, a dead one 0.02."""
_PATTERNS = 12, 32
"""Blots across each of the pictures that a channel must ignore."""


def thinned(graph: Graph) -> Graph:
    """A channel is dead if its weights have withered, and it has one value all over some gaudy pictures.

    That value goes into the next bias.
    """
    blocks = list(_blocks(graph))
    probed = CpuNetwork(graph.only([block[-1].inputs[0] for block in blocks]))(_pictures(graph))
    tensors = list(graph.tensors)
    for (*widening, narrowing), layer in zip(blocks, probed, strict=True):
        into, out_of = (tensors[step.inputs[1]].floats()[:, 0, 0] for step in (widening[0], narrowing))
        strength, usual = np.linalg.norm(into, axis=1) * np.linalg.norm(out_of, axis=0), layer[0, 0, 0]
        live = (strength > _WITHERED * np.quantile(strength, 0.85)) | (layer != usual).any(axis=(0, 1, 2))
        for step in widening:
            tensors[step.output] = Tensor((*tensors[step.output].shape[:3], int(live.sum())))
            if step.kind != "PAD":
                weights, bias = step.inputs[1:]
                tensors[weights] = Tensor.of(
                    tensors[weights].floats().compress(live, 0 if step.kind == "CONV_2D" else 3)
                )
                tensors[bias] = Tensor.of(tensors[bias].floats()[live])
        weights, bias = narrowing.inputs[1:]
        tensors[bias] = Tensor.of(tensors[bias].floats() + out_of @ (usual * ~live))
        tensors[weights] = Tensor.of(tensors[weights].floats().compress(live, 3))
    return replace(graph, tensors=tensors)


def _blocks(graph: Graph) -> Iterator[list[Step]]:
    """Runs of steps that widen a layer, filter each channel by itself, and narrow it again."""
    makers = {step.output: step for step in graph.steps}
    uses = Counter([*graph.outputs, *(index for step in graph.steps for index in step.inputs)])
    for last in graph.steps:
        if last.kind == "CONV_2D" and graph.tensors[last.inputs[1]].shape[3] >= _FEWEST:
            block = [last]
            while uses[block[0].inputs[0]] == 1 and (step := makers[block[0].inputs[0]]).kind != "ADD":
                block.insert(0, step)
                if step.kind == "CONV_2D":
                    yield block
                    break


def _pictures(graph: Graph) -> np.ndarray:
    random, size = np.random.RandomState(0), graph.tensors[graph.input].shape[2:0:-1]
    blots = (random.uniform(-0.3, 1.3, (count, count, 3)).astype(np.float32) for count in _PATTERNS)
    return np.array([cv2.resize(each, size, interpolation=cv2.INTER_CUBIC) for each in blots]).clip(0, 1)
