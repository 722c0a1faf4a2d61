"""Nested arguments and results. Unlike PyTorch's pytree, this enters slices and dataclasses."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import torch


def children(tree: Any) -> list[Any] | None:
    """None for a leaf."""
    if isinstance(tree, (list, tuple)):
        return list(tree)
    if isinstance(tree, dict):
        return list(tree.values())
    if isinstance(tree, slice):
        return [tree.start, tree.stop, tree.step]
    if dataclasses.is_dataclass(tree) and not isinstance(tree, (type, torch.nn.Module)):
        return [getattr(tree, field.name) for field in dataclasses.fields(tree)]
    return None


def _with_children(tree: Any, items: list[Any]) -> Any:
    if isinstance(tree, (list, tuple)):
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    if isinstance(tree, slice):
        return slice(*items)
    rebuilt = copy.copy(tree)
    if isinstance(tree, dict):
        rebuilt.update(zip(tree, items))
    else:
        for field, item in zip(dataclasses.fields(tree), items):
            object.__setattr__(rebuilt, field.name, item)
    return rebuilt


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """A container in which nothing changes keeps its identity."""
    old = children(tree)
    if old is None:
        return function(tree)
    new = [map_leaves(function, item) for item in old]
    return tree if all(a is b for a, b in zip(old, new)) else _with_children(tree, new)


def leaves(tree: Any) -> list[Any]:
    items = children(tree)
    return [tree] if items is None else [leaf for item in items for leaf in leaves(item)]


def tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, torch.Tensor)]


def map_tensors(function: Callable[[torch.Tensor], Any], tree: Any) -> Any:
    return map_leaves(lambda x: function(x) if isinstance(x, torch.Tensor) else x, tree)


def with_tensors(tree: Any, replacements: Iterable[Any]) -> Any:
    remaining = iter(replacements)
    return map_tensors(lambda _: next(remaining), tree)


def spread(prefix: Any, tree: Any) -> list[Any]:
    """For each tensor of `tree`, the leaf of `prefix` above it, as vmap reads its `in_dims`."""
    parts = [prefix[key] for key in tree] if isinstance(prefix, dict) else children(prefix)
    if parts is None:
        return [prefix] * len(tensors(tree))
    items = children(tree) or [tree]
    return [leaf for part, item in zip(parts, items) for leaf in spread(part, item)]
