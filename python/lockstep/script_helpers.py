"""Functions that scripts for the worker, and reproducers, include as they need them.

Each is copied alone, so it imports for itself whatever it needs beyond `torch` and `Any`.
"""

from typing import Any

import torch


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


def compile_in_another_process(compiled: Any, calls: Any) -> None:
    """This process then finds the compiled code in PyTorch's caches."""
    import os

    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        for args in calls:
            outputs = compiled(*args)
            for output in outputs if isinstance(outputs, tuple) else [outputs]:
                if getattr(output, "grad_fn", None):
                    output.backward(torch.ones_like(output))
                    break
    finally:
        os._exit(0)


def load_sleef() -> None:
    """Vectorised kernels call SLEEF, which some builds keep in a library of its own."""
    import ctypes
    import glob
    import sys

    for path in glob.glob(f"{sys.prefix}/lib/libsleef.so*"):
        ctypes.CDLL(path, ctypes.RTLD_GLOBAL)


def read_outputs(outputs: Any) -> None:
    """Raises unless each output is a number, None, or a tensor that has data."""
    for output in outputs if isinstance(outputs, tuple) else [outputs]:
        if output is not None and type(output) not in (bool, int, float):
            dense = output.values() if output.is_nested else output
            dense.untyped_storage()
            torch.empty(dense.shape, dtype=dense.dtype).copy_(dense.detach())


def whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.new_empty(0).set_(tensor.untyped_storage())


def all_results(outputs: Any, inputs: list[Any]) -> list[torch.Tensor]:
    """Copies of the outputs, the inputs and their gradients."""
    values = [*(outputs if isinstance(outputs, tuple) else [outputs]), *inputs]
    values += [x.grad for x in inputs if torch.is_tensor(x) and x.is_leaf]
    tensors = [x.detach() for x in values if torch.is_tensor(x)]
    return [(x.values() if x.is_nested else x).clone() for x in tensors]


def aliases(tensor: Any, others: dict[str, Any]) -> list[str]:
    """The names of those `others` that share a storage with `tensor`."""

    def address(t: Any) -> Any:
        return (t.values() if t.is_nested else t).untyped_storage().data_ptr()

    return [name for name, other in others.items() if address(other) == address(tensor)]


def assert_within(actual: torch.Tensor, expected: Any, radius: Any) -> None:
    """`radius` bounds the rounding error of any right implementation."""
    actual = actual.detach().cpu().double()
    expected = torch.tensor(expected, dtype=torch.float64)
    radius = torch.tensor(radius, dtype=torch.float64)
    same = (actual == expected) | (actual.isnan() & expected.isnan())
    right = same | ((actual - expected).abs() <= radius) | radius.isinf()
    assert right.all(), f"expected {expected.tolist()}, got {actual.tolist()}"


def exit_1_unless_it_ends(function: Any, seconds: float) -> None:
    """Runs `function` in a process of its own, since it crashes or hangs."""
    import multiprocessing

    process = multiprocessing.get_context("spawn").Process(target=function)
    process.start()
    process.join(seconds)
    code = process.exitcode
    process.kill()
    if code != 0:
        raise SystemExit("hangs" if code is None else f"crashes with exit code {code}")


def pin_autotuner(candidate: int, splits: int = 0) -> None:
    """Inductor takes one candidate where it would time them all: the first only for 0.

    With `splits`, it cuts reductions into so many parts, however short they are for a GPU.
    """
    import inspect

    from torch._inductor import choices, codecache, select_algorithm
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    def pick(options: Any) -> Any:
        others = options[1:] if candidate else []
        return [others[candidate % len(others)]] if others else options[:1]

    def replace(owner: Any, name: str, function: Any) -> None:
        real = inspect.unwrap(getattr(owner, name))

        def method(*args: Any, **kwargs: Any) -> Any:
            return function(real, *args, **kwargs)

        vars(method)["__wrapped__"] = real
        is_static = isinstance(vars(owner)[name], staticmethod)
        setattr(owner, name, staticmethod(method) if is_static else method)

    def tune(real: Any, *args: Any, configs: Any, inductor_meta: Any, **kwargs: Any) -> None:
        meta = {**inductor_meta, "coordinate_descent_tuning": False, "dynamic_scale_rblock": False}
        real(*args, configs=pick(configs), inductor_meta=meta, **kwargs)

    def select(real: Any, self: Any, name: str, options: Any, *args: Any, **kwargs: Any) -> Any:
        templates = [o for o in options if isinstance(o, select_algorithm.TritonTemplateCaller)]
        return real(self, name, pick(templates or options), *args, **kwargs)

    def split(real: Any, *args: Any, **kwargs: Any) -> Any:
        parts = min(splits, args[-2] // 32)  # Inductor itself makes no shorter part.
        return parts if parts > 1 else real(*args, **kwargs)

    replace(CachingAutotuner, "__init__", tune)
    replace(select_algorithm.AlgorithmSelectorCache, "__call__", select)
    replace(choices.InductorChoices, "reduction_split_factor", split)
    # What was compiled under other choices must not come back from a cache.
    torch.compiler.config.cache_key_tag = f"candidate {candidate}, splits {splits}"
    codecache.PyCodeCache.cache_clear()
