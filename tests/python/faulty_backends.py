"""Backends with faulty ops, named by $FAULTY_OPS."""

import os

import torch
from functorch.compile import make_boxed_func
from torch._dynamo import register_backend
from torch._dynamo.backends.common import aot_autograd

FAULTY = {getattr(torch.ops.aten, name).default for name in os.environ["FAULTY_OPS"].split()}


def raising(graph, _):
    if any(node.target in FAULTY for node in graph.graph.nodes):
        raise NotImplementedError("this backend cannot compile one of the graph's ops")
    return make_boxed_func(graph.forward)


def off_by_one(op):
    def wrong(x):
        return op(x) + 1

    return wrong


def wrong(graph, _):
    for node in graph.graph.nodes:
        if node.target in FAULTY:
            node.target = off_by_one(node.target)
    graph.recompile()
    return make_boxed_func(graph.forward)


for compiler in (raising, wrong):
    register_backend(aot_autograd(fw_compiler=compiler), name=compiler.__name__)
