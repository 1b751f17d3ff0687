"""What the training loop needs to know about a stage."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.utils.data import Dataset


@dataclass(frozen=True)
class Validation:
    errors: dict[str, float] = field(default_factory=dict)
    picture: np.ndarray | None = None
    """(H, W, 3) uint8."""


class Task(ABC):
    name: str
    """Of the checkpoint, the pictures and the curves."""
    model: nn.ModuleDict
    """The networks being trained, on their device. Each one's gradient is clipped by itself."""
    batches: Dataset[Any]
    """Item n is this process's `processes.share` of step n's examples. It depends on no earlier step."""

    @abstractmethod
    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Means over the examples, by name. Their sum must reach every parameter of `model`.

        Torch's generator is seeded by the step, alike in all processes.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes the weights as the product loads them."""

    def validate(self) -> Validation:
        """Runs in the first process only, without gradients."""
        return Validation()

    def state(self) -> dict[str, Tensor]:
        """What else a resumed run needs. The first process's is kept, so all must have the same."""
        return {}

    def restore(self, state: dict[str, Tensor]) -> None:  # noqa: B027
        """Takes back what `state` returned."""
