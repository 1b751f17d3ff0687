"""Runs Google's `.tflite` networks: LiteRT on the CPU, where it is the faster, and torch on a GPU."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from bodycast.tflite.graph import Graph
from bodycast.tflite.on_cpu import CpuNetwork

if TYPE_CHECKING:
    import torch

Network = Callable[[np.ndarray], list[np.ndarray]]
"""From (N, S, S, 3) float32 pictures to each output, with N rows. Several threads may call it at once."""


def network(graph: Graph, device: "str | torch.device" = "cpu") -> Network:
    """Torch is imported only for another device than the CPU."""
    if str(device) == "cpu":
        return CpuNetwork(graph)
    from bodycast.tflite.batching import BUSY, Batcher
    from bodycast.tflite.on_gpu import TorchNetwork

    with BUSY:
        return Batcher(TorchNetwork(graph, device))
