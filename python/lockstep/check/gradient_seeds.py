"""A backward pass for a call whose caller runs none."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._pytree import tree_leaves


def _cotangent(output: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Not ones, under which the gradient of a softmax or a norm is zero."""
    cotangent = torch.ones_like(output.detach())
    values = cotangent.values() if output.is_nested else cotangent
    if values.layout == torch.strided:
        draws = torch.randn(values.shape, generator=generator, dtype=torch.float32, device="cpu")
        values.copy_(draws)
    return cotangent


def differentiate(result: Any, seed: int) -> None:
    outputs = [x for x in tree_leaves(result) if isinstance(x, torch.Tensor) and x.grad_fn]
    if outputs:
        generator = torch.Generator().manual_seed(seed)
        torch.autograd.backward(outputs, [_cotangent(output, generator) for output in outputs])
