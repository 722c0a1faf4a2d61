"""Finds the op that goes wrong, by giving the backend only some of Dynamo's ops."""

from __future__ import annotations

import copy
import functools
import re
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.passes.split_module import split_module

from . import recompile
from .call import Function, Trial
from .observation import Observation

_CALLS = ("call_function", "call_method", "call_module")
_SECONDS = 90


def _words(path: str) -> list[str]:
    return [word for word in re.findall(r"\w+", path) if word != "_modules"]


def _is_in(node: Any, module_name: str) -> bool:
    """Dynamo spells the module's path from another root than we do."""
    ours = _words(module_name)[1:] or _words(module_name)
    paths = (_words(str(entry[0])) for entry in (node.meta.get("nn_module_stack") or {}).values())
    return any(path[-len(ours) :] == ours for path in paths) if ours else True


class _CompiledOnFirstCall(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, part: Any, backend: Function) -> None:
        super().__init__()
        self._compile = functools.partial(backend, copy.deepcopy(part))
        self._graph: list[Function] = []

    def forward(self, *inputs: Any) -> Any:
        if not self._graph:
            self._graph.append(self._compile(list(inputs)))
        return self._graph[0](*inputs)


def _returning_tuple(part: Any) -> bool:
    """Makes it return one, as backends expect, and says whether it did before."""
    output = next(node for node in part.graph.nodes if node.op == "output")
    was_tuple = isinstance(output.args[0], (tuple, list))
    if not was_tuple:
        output.args = (() if output.args[0] is None else (output.args[0],),)
        part.recompile()
    return was_tuple


class _Unpacking(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, inner: torch.nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, *inputs: Any) -> Any:
        return next(iter(self.inner(*inputs)), None)


class PartialBackend:
    """Runs each graph eagerly, but for the ops in `chosen`."""

    def __init__(self, backend: Function) -> None:
        self._backend = backend
        self.nodes: list[Any] = []  # Of every graph, in order.
        self.chosen: list[Any] = []

    def __call__(self, graph_module: Any, _: Any) -> Function:
        nodes = [node for node in graph_module.graph.nodes if node.op in _CALLS]
        self.nodes += nodes
        return lambda *inputs: self._split(graph_module, nodes)(*inputs)

    def _split(self, graph_module: Any, nodes: list[Any]) -> Any:
        chosen = set(self.chosen)
        inside = [index for index, node in enumerate(nodes) if node in chosen]
        if not inside:
            return graph_module
        parts = {node: (i >= inside[0]) + (i > inside[-1]) for i, node in enumerate(nodes)}
        whole = split_module(graph_module, graph_module, parts.get, keep_original_order=True)
        part = whole.submod_1
        was_tuple = _returning_tuple(part)
        compiled = _CompiledOnFirstCall(part, self._backend)
        whole.submod_1 = compiled if was_tuple else _Unpacking(compiled)
        return whole


def first_wrong_op(
    trial: Trial,
    backend: Function,
    module_name: str | None,
    shows: Callable[[Observation | None], bool],
) -> Any:
    """The node with which the compiled part first goes wrong, or None."""
    deadline = time.monotonic() + _SECONDS
    partial = PartialBackend(backend)
    compiled = recompile.compile_again(trial, partial, dynamic=False)

    def fails(nodes: list[Any]) -> bool:
        partial.chosen = nodes
        return shows(recompile.run_compiled(trial, compiled))

    if fails([]):
        return None
    nodes = [node for node in partial.nodes if module_name is None or _is_in(node, module_name)]
    if not nodes or not fails(nodes):
        return None
    good, bad = 0, len(nodes)
    while bad - good > 1:
        if time.monotonic() > deadline:
            return None
        middle = (good + bad) // 2
        good, bad = (good, middle) if fails(nodes[:middle]) else (middle, bad)
    return nodes[bad - 1]


def op_name(node: Any) -> str:
    if node.op == "call_module":
        return type(node.graph.owning_module.get_submodule(node.target)).__name__
    return str(getattr(node.target, "__name__", node.target))
