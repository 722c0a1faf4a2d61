"""Steps outside the vmap, grad and jvp that are running."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

_functorch: Any = torch._C._functorch


@contextlib.contextmanager
def outside_transforms() -> Iterator[None]:
    layers = []
    while _functorch.peek_interpreter_stack() is not None:
        layers.append(_functorch.pop_dynamic_layer_stack())
    try:
        with torch.no_grad():
            yield
    finally:
        for layer in reversed(layers):
            _functorch.push_dynamic_layer_stack(layer)


def is_wrapped(tensor: torch.Tensor) -> bool:
    return bool(_functorch.is_functorch_wrapped_tensor(tensor))


def is_batched(tensor: torch.Tensor) -> bool:
    while is_wrapped(tensor):
        if _functorch.is_batchedtensor(tensor):
            return True
        tensor = _functorch.get_unwrapped(tensor)
    return False


def example(tensor: torch.Tensor) -> torch.Tensor:
    """A plain copy of the tensor, or of its first batch entry. Call it outside the transforms."""
    if not is_wrapped(tensor):
        return tensor.detach().clone()
    inner = example(_functorch.get_unwrapped(tensor))
    if _functorch.is_batchedtensor(tensor):
        return inner.select(_functorch.maybe_get_bdim(tensor), 0)
    return inner
