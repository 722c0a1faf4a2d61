"""The ATen ops that a backend gets from AOTAutograd, as switches."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from .switchboard import Rank, Switch, Switchboard, op_name, source_of

COMPILERS = ("fw_compiler", "bw_compiler", "inference_compiler")


def disguised(op: Any) -> Callable[..., Any]:
    """The op as a plain function, which no rule of the backend's knows."""

    def run_by_pytorch(*args: Any, **kwargs: Any) -> Any:
        return op(*args, **kwargs)

    return run_by_pytorch


def watched(compiler: Callable[..., Any], source: str, board: Switchboard) -> Callable[..., Any]:
    def compile_the_rest(graph: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
        for node in graph.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload):
                name = f"op {op_name(node.target)}"
                if name in board.off:
                    node.target = disguised(node.target)
                else:
                    board.note(Switch(name, source, Rank.LOWERING))
        graph.recompile()
        return compiler(graph, *args, **kwargs)

    return compile_the_rest


@contextlib.contextmanager
def wired(board: Switchboard) -> Iterator[None]:
    from torch._dynamo.backends import common

    original = common.aot_module_simplified

    def with_watched_compilers(*args: Any, **kwargs: Any) -> Any:
        # Inductor's compilers are objects, and have switches of their own.
        if source := source_of(kwargs.get("fw_compiler")):
            kwargs.update(
                {k: watched(kwargs[k], source, board) for k in COMPILERS if kwargs.get(k)}
            )
        return original(*args, **kwargs)

    with mock.patch.object(common, "aot_module_simplified", with_watched_compilers):
        yield
