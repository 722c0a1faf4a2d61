"""Each rank is checked on its own, so a rehearsal must never wait for another."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .errors import Unrepeatable


def has_peers() -> bool:
    group = torch.distributed
    return bool(group.is_available() and group.is_initialized() and group.get_world_size() > 1)


def without_replicas(function: Any) -> Any:
    """DDP averages gradients after the point at which they are compared."""
    is_ddp = isinstance(function, torch.nn.parallel.DistributedDataParallel)
    return function.module if is_ddp else function


def share_buffers(function: Any) -> None:
    """As DDP is about to, so that eager starts from the same ones."""
    if without_replicas(function) is not function and function.will_sync_module_buffers():
        function._sync_buffers()


class _NoCollectives(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(cls not in (torch.Tensor, torch.nn.Parameter) for cls in types):
            return NotImplemented
        if "c10d" in func.namespace:
            raise Unrepeatable(f"it talks to other ranks, with {func}")
        return func(*args, **(kwargs or {}))


def alone(is_compiled: bool) -> Any:
    """A compiled run comes only after an eager one has passed."""
    return _NoCollectives() if has_peers() and not is_compiled else contextlib.nullcontext()
