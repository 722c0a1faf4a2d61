"""Walks autograd's graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from .errors import Unrepeatable


def next_node_number() -> int:
    return int(torch.autograd._get_sequence_nr())


def leaf_of(node: Any) -> torch.Tensor | None:
    return node.variable if type(node).__name__ == "AccumulateGrad" else None


def node_of(value: Any) -> Any:
    """For a tensor or a GradientEdge."""
    if not isinstance(value, torch.Tensor):
        return value.node
    if value.grad_fn is not None or not value.requires_grad:
        return value.grad_fn
    with torch.enable_grad():
        return torch.autograd.graph.get_gradient_edge(value).node


def reachable(
    starts: Iterable[Any], stop: Callable[[Any], bool] = lambda _: False
) -> Iterator[Any]:
    """Each node once. It gives those at which it stops too."""
    stack = [node for node in starts if node is not None]
    seen = set(stack)
    stack = list(seen)
    while stack:
        node = stack.pop()
        yield node
        if not stop(node):
            for following, _ in node.next_functions:
                if following is not None and following not in seen:
                    seen.add(following)
                    stack.append(following)


def require_closed(
    outputs: list[torch.Tensor],
    leaves: Iterable[torch.Tensor],
    histories: Iterable[Any],
    first_node: int,
) -> None:
    """A rehearsal's backward pass must not get into the script's own graph."""
    own = {id(leaf) for leaf in leaves}
    entries = set(histories)
    for node in reachable((output.grad_fn for output in outputs), entries.__contains__):
        leaf = leaf_of(node)
        if leaf is not None and id(leaf) not in own and isinstance(leaf, torch.nn.Parameter):
            raise Unrepeatable("it uses a parameter that Lockstep cannot reach")
        if leaf is None and node not in entries and node._sequence_nr() < first_node:
            raise Unrepeatable("it uses a tensor with a history that Lockstep cannot reach")
