"""A small torch.compile backend with a bug: its `tanh` is a short series, right only near zero."""

from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo import register_backend
from torch._dynamo.backends.common import aot_autograd


def fast_tanh(x: torch.Tensor) -> torch.Tensor:
    return (x - x * x * x / 3).clamp(-1, 1) if x.is_floating_point() else x.tanh()


def rewrite(graph: torch.fx.GraphModule, example_inputs: list[Any]) -> Any:
    for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.tanh.default):
        node.target = fast_tanh
    graph.recompile()
    return make_boxed_func(graph.forward)


register_backend(aot_autograd(fw_compiler=rewrite), name="fast_math")
