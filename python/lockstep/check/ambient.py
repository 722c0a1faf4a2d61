"""The settings and random generators that a call sees without being given them."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import torch

_AUTOCAST_DEVICES = ("cpu", "cuda", "xpu", "mps")


def _autocast_dtypes() -> dict[str, torch.dtype]:
    if hasattr(torch, "get_autocast_dtype"):
        known = filter(torch.amp.is_autocast_available, _AUTOCAST_DEVICES)
        return {d: torch.get_autocast_dtype(d) for d in known if torch.is_autocast_enabled(d)}
    # PyTorch 2.3.
    cpu = {"cpu": torch.get_autocast_cpu_dtype()} if torch.is_autocast_cpu_enabled() else {}
    return {
        **cpu,
        **({"cuda": torch.get_autocast_gpu_dtype()} if torch.is_autocast_enabled() else {}),
    }


def _accelerators() -> list[Any]:
    modules = (getattr(torch, name, None) for name in ("cuda", "xpu"))
    return [module for module in modules if module and module.is_initialized()]


def same_state(a: Any, b: Any) -> bool:
    """For the states of random generators, which nest tensors and arrays."""
    if isinstance(a, dict):
        return same_state(list(a.values()), list(b.values()))
    if isinstance(a, (list, tuple)) and not (a and isinstance(a[0], int) and len(a) > 8):
        return len(a) == len(b) and all(map(same_state, a, b))
    equal = a == b
    return bool(equal.all() if hasattr(equal, "all") else equal)


class RandomState:
    def __init__(self) -> None:
        numpy = sys.modules.get("numpy.random")
        pairs = [(torch.get_rng_state, torch.set_rng_state), (random.getstate, random.setstate)]
        pairs += [(numpy.get_state, numpy.set_state)] if numpy else []
        pairs += [(gpu.get_rng_state_all, gpu.set_rng_state_all) for gpu in _accelerators()]
        self._saved = [(get, set_state, get()) for get, set_state in pairs]

    def restore(self) -> None:
        for _, set_state, state in self._saved:
            set_state(state)

    def matches(self, other: RandomState) -> bool:
        return all(same_state(a[2], b[2]) for a, b in zip(self._saved, other._saved))


def reseed(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)
    for gpu in _accelerators():
        gpu.manual_seed_all(seed)


@contextlib.contextmanager
def autocast_as(dtypes: dict[str, torch.dtype]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for device in _autocast_dtypes().keys() - dtypes.keys():
            stack.enter_context(torch.autocast(device, enabled=False))
        for device, dtype in dtypes.items():
            stack.enter_context(torch.autocast(device, dtype))
        stack.callback(torch.clear_autocast_cache)
        yield


def has_saved_tensor_hooks() -> bool:
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("hooks are set"):
            return False
    except RuntimeError:
        return True


class Ambient:
    def __init__(self) -> None:
        self.grad = torch.is_grad_enabled()
        self.inference = torch.is_inference_mode_enabled()
        self.autocast = _autocast_dtypes()
        self.dtype = torch.get_default_dtype()
        self.random = RandomState()

    @contextlib.contextmanager
    def again(self, dtype: torch.dtype, autocast: bool) -> Iterator[None]:
        present = Ambient()
        with contextlib.ExitStack() as stack:
            stack.callback(present.random.restore)
            stack.callback(torch.set_default_dtype, present.dtype)
            self.random.restore()
            torch.set_default_dtype(dtype)
            stack.enter_context(torch.inference_mode(self.inference))
            stack.enter_context(torch.set_grad_enabled(self.grad))
            stack.enter_context(autocast_as(self.autocast if autocast else {}))
            if has_saved_tensor_hooks():  # Those of a `checkpoint` count what is saved.
                hooks = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda x: x)
                stack.enter_context(hooks)
            yield
