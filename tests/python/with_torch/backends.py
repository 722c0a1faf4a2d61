"""Backends that are wrong in one op, or that only round differently."""

import torch


def replacing(target, replacement):
    def backend(graph_module, _):
        for node in graph_module.graph.nodes:
            if node.target is target:
                node.target = replacement
        graph_module.recompile()
        return graph_module.forward

    return backend


def steeper(function, error):
    """The same values, and a gradient that is too large."""

    def wrong(*args):
        y = function(*args)
        return y + (y - y.detach()) * error

    return replacing(function, wrong)


def tanh_by_quotient(x):
    return x.sinh() / x.cosh()


ROUNDS_DIFFERENTLY = replacing(torch.tanh, tanh_by_quotient)
