"""Checks a backward pass that compiled autograd runs, as a compiled call of its own."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import torch

from . import distributed, user_code
from .autograd_graph import leaf_of, node_of, reachable
from .call import Function, Site
from .checker import Checker


def _module() -> Any:
    return sys.modules.get("torch._dynamo.compiled_autograd")


def is_on() -> bool:
    return bool(getattr(_module(), "compiled_autograd_enabled", False))


@contextlib.contextmanager
def _off() -> Iterator[None]:
    with (getattr(_module(), "_disable", None) or _module().disable)():
        yield


def backward(checker: Checker, engine: Function, args: Any, kwargs: Any) -> Any:
    roots, cotangents, _, creates_graph, inputs = args[:5]
    accumulates = kwargs.get("accumulate_grad", True)
    nodes = reachable(map(node_of, roots))
    leaves = list(inputs) or [leaf for leaf in map(leaf_of, nodes) if leaf is not None]
    plain_arguments = (roots, cotangents, True, False, tuple(leaves))
    plain_keywords = {**kwargs, "allow_unreachable": True, "accumulate_grad": False}
    if creates_graph or not all(isinstance(leaf, torch.Tensor) for leaf in leaves):
        checker.ledger.doubt(
            "a backward pass", "", "not compared, since compiled autograd records it"
        )
        return engine(*args, **kwargs)

    # It walks the script's own graph, and keeps it. So it also checks the calls on the way.
    with _off():
        checker.backward(engine, plain_arguments, plain_keywords)
    has_reducer = distributed.has_peers() and any(x._post_accumulate_grad_hooks for x in leaves)

    def eager(leaves: list[torch.Tensor]) -> Any:
        with _off():
            gradients = engine(*plain_arguments, **plain_keywords)
            if not accumulates or has_reducer:
                return gradients
            for leaf, gradient in zip(leaves, gradients):
                if gradient is not None:
                    (leaf._backward_hooks or {}).clear()  # Those have run.
                    leaf.backward(gradient)
        return None

    def compiled(leaves: list[torch.Tensor]) -> Any:
        result = engine(*args, **kwargs)
        return None if accumulates else result

    line = user_code.innermost(user_code.stack())
    site = Site(eager, compiled, stage="compiled_autograd", name="backward()", source=line)
    site.is_backward = True
    if has_reducer:
        site.obstacle = "its hooks exchange gradients with other ranks"
    result = checker.call(site, (leaves,), {})
    return () if accumulates else result
