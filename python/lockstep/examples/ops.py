"""The samples of OpInfo, PyTorch's own tests of its ops."""

import functools
import importlib.util
import itertools
import random
import re
import sys
import types
import unittest
from typing import Any, Optional

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from .example import MOST_ELEMENTS, Example, Missing, in_turn

MOST_SAMPLES = 60
# Inductor leaves these to ATen whole, or no program can hold them.
NOT_COMPILED = re.compile(
    r"(linalg\.(?!vector_norm|cross|vecdot|norm|matrix_norm|diagonal|vander|multi_dot|matrix_power)"
    r"|fft\.(?!.*shift)|sparse|jiterator|signal|cholesky|lu|svd|pca|torch\.ops|to_sparse"
    r"|.*(rand|dropout|empty))"
)
# They need sorted, normalised or in-range elements, and do not check.
NEEDS_ITS_DATA = re.compile(
    r"searchsorted|bucketize|unpool|ctc_loss|fractional|hist|multi.*margin|grid_sampl|embedding"
    r"|repeat_interleave|kl_div|quantile"
)


@functools.cache
def infos() -> list[Any]:
    if importlib.util.find_spec("numpy") is None:
        raise Missing("OpInfo's samples are not drawn, since they need NumPy: pip install numpy")
    if importlib.util.find_spec("expecttest") is None:  # Only a base class of tests comes from it.
        stand_in = sys.modules["expecttest"] = types.ModuleType("expecttest")
        vars(stand_in)["TestCase"] = unittest.TestCase
    try:
        from torch.testing._internal import common_methods_invocations as database
    except ImportError as error:
        raise Missing(f"OpInfo's samples are not drawn: {error}") from error
    lists = [each for name, each in vars(database).items() if name.endswith("op_db")]
    by_name = {info.full_name: info for info in itertools.chain(*lists)}
    return [by_name[name] for name in sorted(by_name) if not NOT_COMPILED.match(name)]


def is_small(sample: Any) -> bool:
    leaves, _ = tree_flatten((sample.input, sample.args, sample.kwargs))
    sizes = [leaf.numel() for leaf in leaves if torch.is_tensor(leaf)]
    return bool(sizes) and sum(sizes) <= MOST_ELEMENTS


def example(seed: int, number: int, dtype: torch.dtype, draw: random.Random) -> Optional[Example]:
    info = in_turn(infos(), seed, number)
    dtype = next((d for d in (dtype, torch.float32, torch.int64) if d in info.dtypes), dtype)
    differentiable = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    trains = dtype.is_floating_point and differentiable and draw.random() < 0.6
    # With its own seed, OpInfo would give the same elements every time.
    samples = info.sample_inputs_func(info, "cpu", dtype, trains)
    small = list(filter(is_small, itertools.islice(samples, MOST_SAMPLES)))
    if not small:
        return None
    sample = draw.choice(small)
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    # Some of its tensors are views that are no leaves.
    tensors = [x.detach().requires_grad_(x.requires_grad) for x in leaves if torch.is_tensor(x)]
    function = getattr(torch, info.name) if info.name.startswith("_foreach") else info.op

    def call(*given: torch.Tensor) -> Any:
        rest = iter(given)
        first, args, kwargs = tree_unflatten(
            [next(rest) if torch.is_tensor(x) else x for x in leaves], structure
        )
        return function(first, *args, **kwargs)

    return Example(info.full_name, call, tensors, bool(NEEDS_ITS_DATA.search(info.name)))
