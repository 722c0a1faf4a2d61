"""Tells whether the compiler under test really ran.

A backend that gives up tends to return Dynamo's graph, to run parts of it eagerly, or to hand it to
Inductor. Some do those things by design, so each is a fall-back only if the canary did without it.
"""

import contextlib
import functools
import operator
import re
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any
from unittest import mock

import torch

FALLBACKS = {
    "inductor": "the backend fell back to Inductor",
    "dynamo_graph": "the backend fell back to eager",
    "fx_graph": "the backend fell back to eager for some ops",
}


def dynamo_fallback() -> str:
    """Why the run that just ended says nothing about any backend, if that is so."""
    counters = torch._dynamo.utils.counters
    if any(re.search("recompile.limit|cache_size_limit", why) for why in counters["unimplemented"]):
        return "Dynamo reached its recompile limit and ran eagerly"
    if counters["stats"]["unique_graphs"] == 0:
        return "no graph was compiled"
    return ""


def backend_fallback(machinery: set[str], usual: frozenset[str]) -> str:
    return next((text for word, text in FALLBACKS.items() if word in machinery - usual), "")


def computes(graph_module: Any) -> bool:
    return any(
        node.op in ("call_function", "call_method") and node.target is not operator.getitem
        for node in graph_module.graph.nodes
    )


def watching(function: Any, given: Any, machinery: set[str]) -> Any:
    """What a backend made of the graph `given`, noting the FX graphs that it runs on real data."""

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        if not frame.f_code.co_filename.startswith("<eval_with_key>"):
            return
        module = frame.f_locals.get("self")
        is_traced = torch._guards.detect_fake_mode() is not None or any(
            isinstance(value, torch.fx.Proxy) for value in frame.f_locals.values()
        )
        if isinstance(module, torch.fx.GraphModule) and not is_traced and computes(module):
            machinery.update(["fx_graph", "dynamo_graph"] if module is given else ["fx_graph"])

    torch._dynamo.eval_frame.skip_code(on_call.__code__)

    @functools.wraps(function, updated=())
    def call(*args: Any) -> Any:
        before = sys.gettrace()
        sys.settrace(on_call)
        try:
            return function(*args)
        finally:
            sys.settrace(before)

    return call


@contextlib.contextmanager
def witness(machinery: set[str]) -> Iterator[None]:
    """Adds the words of FALLBACKS, and "aot_autograd", for what runs meanwhile."""
    from torch._dynamo.output_graph import OutputGraph
    from torch._functorch.aot_autograd import AOT_COUNTER

    call_backend = OutputGraph.call_user_compiler

    def call_and_watch(self: Any, graph: Any, *args: Any) -> Any:
        return watching(call_backend(self, graph, *args), graph, machinery)

    graphs_before = next(AOT_COUNTER)
    with mock.patch.object(OutputGraph, "call_user_compiler", call_and_watch):
        yield
    if next(AOT_COUNTER) > graphs_before + 1:
        machinery.add("aot_autograd")
    if any(key.startswith("fxgraph_cache") for key in torch._dynamo.utils.counters["inductor"]):
        machinery.add("inductor")
