"""The examples from which Inductor's traced patterns were made."""

import functools
import inspect
import random
from typing import Any

import torch

from ..coverage.parts import load_patterns
from .example import MOST_ELEMENTS, Example, Missing, in_turn


@functools.cache
def variants() -> list[list[Any]]:
    """Of each pattern: by dtype and batch size, for training and for inference."""
    from torch._inductor import pattern_matcher

    if not hasattr(pattern_matcher, "_known_precompiled_patterns"):
        raise Missing("this PyTorch keeps no examples of its patterns, so none are drawn")
    load_patterns("cpu")
    by_name: dict[str, list[Any]] = {}
    for pattern in pattern_matcher._known_precompiled_patterns:
        # One that was traced with dropout matches no program, since none draws random numbers.
        if "dropout_p" not in (pattern.scalar_workaround or {}):
            by_name.setdefault(pattern.search_fn.__name__, []).append(pattern)
    return [by_name[name] for name in sorted(by_name)]


def filled(fake: torch.Tensor, dtype: torch.dtype, trains: bool) -> torch.Tensor:
    dtype = dtype if fake.is_floating_point() else fake.dtype
    if fake.numel() > MOST_ELEMENTS:
        tensor = torch.empty([min(size, 8) for size in fake.shape], dtype=dtype)
    else:
        tensor = torch.empty_strided(fake.shape, fake.stride(), dtype=dtype)
    if not fake.requires_grad:  # A mask, which may be added or compared with zero.
        return tensor.copy_(torch.rand(tensor.shape) < 0.75)
    return tensor.copy_(torch.randn(tensor.shape) / 2).requires_grad_(trains)


def example(seed: int, number: int, dtype: torch.dtype, draw: random.Random) -> Example:
    choices = in_turn(variants(), seed, number)
    pattern = choices[0] if number < len(variants()) else draw.choice(choices)
    trains = pattern.trace_fn.__name__ != "fwd_only"
    # Half precision is drawn seldom, since the bounds on it are wide.
    own = pattern.example_inputs[0].dtype if draw.random() < 0.3 else dtype
    fakes = list(filter(torch.is_tensor, pattern.example_inputs))
    tensors = [filled(x, own, trains) for x in fakes if x.dim() > 0]
    parameters = inspect.signature(pattern.search_fn).parameters
    numbers = {k: v for k, v in (pattern.scalar_workaround or {}).items() if k in parameters}

    def call(*given: torch.Tensor) -> Any:
        # A 0-d tensor stands for a scale, which the pattern accepts only as a number.
        rest = iter(given)
        return pattern.search_fn(*(next(rest) if x.dim() > 0 else 2.0 for x in fakes), **numbers)

    return Example(pattern.search_fn.__name__, call, tensors)
