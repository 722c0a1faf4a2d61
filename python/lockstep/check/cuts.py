"""Compares a model module by module, each on the inputs that eager gave it.

One flipped ReLU can move a deep network's gradients by more than a bug would. Cut after each
innermost module, the network has no depth over which rounding can grow.
"""

from __future__ import annotations

import functools
from typing import Any

import torch

from .snapshot import Snapshot
from .tensor_copies import is_plain

# Dynamo guards on the keys of hooks, and a handle's would be new for each run.
_HOOK_KEY = -1


def _cutting(made: list[Any], fresh: list[Any]) -> Any:
    """Dynamo traces the hook."""

    def hook(_: Any, __: Any, output: Any) -> Any:
        if len(made) >= len(fresh):
            return output
        made.append(output)
        return fresh[len(made) - 1].clone()

    return hook


class Cuts:
    """The first run that they are attached to is eager's, and is not cut."""

    def __init__(self) -> None:
        self.leaves: list[torch.Tensor] = []
        self._is_first = True
        self._values: dict[str, list[torch.Tensor]] = {}  # By module, for each of its calls.
        self._gradients: dict[tuple[str, int], torch.Tensor] = {}
        self._made: dict[str, list[torch.Tensor]] = {}
        self._fresh: dict[str, list[torch.Tensor]] = {}

    def attach(self, snapshot: Snapshot) -> Cuts:
        self.leaves, self._made, self._fresh = [], {}, {}
        for module in snapshot.modules:
            name = snapshot.paths[id(module)]
            if self._is_first and not module._modules:
                module._forward_hooks[_HOOK_KEY] = functools.partial(self._record, name)
            elif name in self._values and not module._modules:
                fresh = [x.detach().clone().requires_grad_() for x in self._values[name]]
                self._made[name], self._fresh[name] = [], fresh
                self.leaves += fresh
                module._forward_hooks[_HOOK_KEY] = _cutting(self._made[name], fresh)
        self._is_first = False
        return self

    def _record(self, name: str, _: Any, __: Any, output: Any) -> None:
        if isinstance(output, torch.Tensor) and output.is_floating_point() and is_plain(output):
            values = self._values.setdefault(name, [])
            key = (name, len(values))
            values.append(output.detach().clone())
            if output.requires_grad:
                output.register_hook(lambda x: self._gradients.__setitem__(key, x.clone()))

    def seeds(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Each piece's result, with the gradient that eager gave it."""
        return [
            (output, self._gradients[name, time])
            for name, made in self._made.items()
            for time, output in enumerate(made)
            if (name, time) in self._gradients and output.requires_grad
        ]

    def values(self) -> dict[str, Any]:
        found = {}
        for name, made in self._made.items():
            for time, (output, fresh) in enumerate(zip(made, self._fresh[name])):
                path = f"the output of {name}" + "'" * time
                found.update({path: output, f"{path}.grad": fresh.grad})
        return found
