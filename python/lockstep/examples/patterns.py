"""The examples from which Inductor's traced patterns were made."""

import functools
import inspect
import random
from typing import Any

import torch

from ..coverage.parts import load_patterns
from .example import Example, Missing, in_turn


@functools.cache
def variants() -> list[list[Any]]:
    """Of each pattern: by dtype and batch size, for training and for inference."""
    from torch._inductor import pattern_matcher

    if not hasattr(pattern_matcher, "_known_precompiled_patterns"):
        raise Missing("this PyTorch keeps no examples of its patterns, so none are drawn")
    load_patterns("cpu")
    by_name: dict[str, list[Any]] = {}
    for pattern in pattern_matcher._known_precompiled_patterns:
        by_name.setdefault(pattern.search_fn.__name__, []).append(pattern)
    return [by_name[name] for name in sorted(by_name)]


def filled(fake: torch.Tensor, dtype: torch.dtype, trains: bool) -> torch.Tensor:
    tensor = torch.empty_strided(
        fake.shape, fake.stride(), dtype=dtype if fake.is_floating_point() else fake.dtype
    )
    if fake.dim() == 0:
        return tensor.fill_(2)
    if not fake.requires_grad:  # A mask, which may be added or compared with zero.
        return tensor.copy_(torch.rand(fake.shape) < 0.75)
    return tensor.copy_(torch.randn(fake.shape) / 2).requires_grad_(trains)


def example(seed: int, number: int, dtype: torch.dtype, draw: random.Random) -> Example:
    pattern = draw.choice(in_turn(variants(), seed, number))
    trains = pattern.trace_fn.__name__ != "fwd_only"
    # Half precision is drawn seldom, since the bounds on it are wide.
    own = pattern.example_inputs[0].dtype if draw.random() < 0.3 else dtype
    tensors = [filled(x, own, trains) for x in pattern.example_inputs if torch.is_tensor(x)]
    # A program draws no random numbers, so nothing drops out.
    numbers = {
        name: 0.0 if "dropout" in name else value
        for name, value in (pattern.scalar_workaround or {}).items()
        if name in inspect.signature(pattern.search_fn).parameters
    }
    name = pattern.search_fn.__name__
    return Example(name, lambda *x: pattern.search_fn(*x, **numbers), tensors)
