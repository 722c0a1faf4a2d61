# Exits 1 while this shows, else 0.
#
# the gradient of x1 is wrong in 1 of 1 elements: it is 0, expected 2
from typing import Any

import torch
from torch._higher_order_ops.while_loop import while_loop


def f(x0, x1, x2):
    x0.lerp_(x1, 2)

    def cond_fn(v0):
        v1 = v0 < 1.0
        return v1

    def body_fn(v2):
        v3 = x2.clone()
        return (v3,)

    (v4,) = while_loop(cond_fn, body_fn, (x0,))
    return v4


def calls():
    x0 = torch.tensor(1.0)
    x1 = torch.tensor(1.0).requires_grad_()
    x2 = torch.tensor(1.0)
    yield x0, x1, x2


def backward(outputs: Any, pattern: list[float]) -> None:
    """One backward pass, with cotangents cut from `pattern`."""
    roots, cotangents = [], []
    for k, output in enumerate(outputs if isinstance(outputs, tuple) else [outputs]):
        if torch.is_tensor(output) and output.requires_grad:
            root = output.values() if output.is_nested else output
            root = torch.view_as_real(root) if root.is_complex() else root
            index = (torch.arange(root.numel()) + 7 * k) % len(pattern)
            roots.append(root)
            cotangents.append(torch.tensor(pattern)[index].view(root.shape).to(root))
    if roots:
        torch.autograd.backward(roots, cotangents)


def assert_within(actual: torch.Tensor, expected: Any, radius: Any) -> None:
    """`radius` bounds the rounding error of any right implementation."""
    actual = actual.detach().cpu().double()
    expected = torch.tensor(expected, dtype=torch.float64)
    radius = torch.tensor(radius, dtype=torch.float64)
    same = (actual == expected) | (actual.isnan() & expected.isnan())
    right = same | ((actual - expected).abs() <= radius) | radius.isinf()
    assert right.all(), f"expected {expected.tolist()}, got {actual.tolist()}"


for args in calls():
    outputs = f(*args)
    backward(outputs, [1.0])
actual = args[1].grad
expected = 2.0
radius = 0
assert_within(actual, expected, radius)
