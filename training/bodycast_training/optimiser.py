"""Muon for the hidden weight matrices and AdamW for the rest.

Muon replaces each matrix's momentum by the nearest orthogonal matrix, so rare directions learn as fast as
common ones. Torch's own takes no convolutions, and launches kernels for one matrix at a time.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn


def orthogonalise(matrices: Tensor) -> Tensor:
    """(B, M, N) with the same singular vectors, and singular values near one, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


class Optimiser:
    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        alike: dict[torch.Size, list[nn.Parameter]] = defaultdict(list)
        others: list[nn.Parameter] = []
        for parameter in parameters:
            is_hidden = parameter.ndim > 1 and min(parameter.shape[:2]) >= 16
            (alike[parameter.shape] if is_hidden else others).append(parameter)
        self.groups = list(alike.values())
        self.momenta = [torch.stack([p.new_zeros(p.shape) for p in group]) for group in self.groups]
        self.adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=others[0].is_cuda)

    @torch.no_grad()
    def step(self, rate: float, decay: float = 0.05) -> None:
        """Applies and clears the gradients."""
        for group, momentum in zip(self.groups, self.momenta, strict=True):
            gradients = torch.stack([p.grad for p in group if p.grad is not None])
            ahead = gradients.lerp(momentum.lerp_(gradients, 0.05), 0.95).flatten(2)
            # This size matches Adam's typical step, so one learning rate serves both.
            updates = orthogonalise(ahead).reshape(momentum.shape) * (0.2 * max(ahead.shape[1:]) ** 0.5)
            for parameter, update in zip(group, updates, strict=True):
                parameter.mul_(1 - rate * decay).sub_(update, alpha=rate)
                parameter.grad = None
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        self.adam.zero_grad()

    def state_dict(self) -> dict:
        return {"momenta": self.momenta, "adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict) -> None:
        self.momenta = state["momenta"]
        self.adam.load_state_dict(state["adam"])
