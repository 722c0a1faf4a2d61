"""Finds the first module that goes wrong, by watching what enters and leaves each."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import torch

from . import recompile, user_code
from .call import Function, Trial
from .comparison import ROUNDING_SCORE, Comparison
from .noise import Noise
from .snapshot import Snapshot
from .tensor_copies import is_plain

_NOISY_RUNS = 3
_MAX_THRESHOLD = 256


@dataclass
class Visit:
    """One call of a module."""

    module: torch.nn.Module
    name: str
    source: str


@dataclass
class _Event:
    key: tuple[int, bool, int]  # The module's index, whether it is entered, and which time.
    culprit: Visit | None  # If the value is the first to be wrong.
    backward_culprit: Visit | None
    like: tuple[Any, ...]


def _value_path(key: tuple[int, bool, int]) -> str:
    return f"probe {key}"


def _gradient_path(key: tuple[int, bool, int]) -> str:
    return f"probe {key}.grad"


def _first_float(value: Any) -> Any:
    first = value[0] if type(value) is tuple and value else value
    is_float = isinstance(first, torch.Tensor) and first.is_floating_point()
    return first if is_float else None


def _watch(seen: list[Any], zeros: list[Any], value: Any) -> Any:
    """Dynamo traces this. A zero's gradient is that of the tensor to which it is added."""
    first = _first_float(value)
    if first is None:
        return value
    index = len(seen)
    seen.append(first.detach().clone())
    if index >= len(zeros):
        return value
    return (first + zeros[index], *value[1:]) if type(value) is tuple else first + zeros[index]


class Probes:
    """The first run that they are attached to is eager's, and fixes the order of events."""

    def __init__(self, with_gradients: bool) -> None:
        self._with_gradients = with_gradients
        self.events: list[_Event] = []
        self.leaves: list[torch.Tensor] = []
        self.visits: dict[int, Visit] = {}
        self._is_first = True
        self._seen: dict[tuple[int, bool], list[Any]] = {}
        self._zeros: dict[tuple[int, bool], list[Any]] = {}

    def attach(self, snapshot: Snapshot) -> Probes:
        """While it is rewound, which also takes the hooks off again."""
        self._seen, self._zeros, self.leaves = {}, {}, []
        for event in self.events if self._with_gradients else ():
            shape, dtype, device = event.like
            self.leaves.append(torch.zeros(shape, dtype=dtype, device=device, requires_grad=True))
            self._zeros.setdefault(event.key[:2], []).append(self.leaves[-1])
        active: list[Visit | None] = [None]
        for index, module in enumerate(snapshot.modules):
            if hasattr(module, "_orig_mod"):
                continue
            if self._is_first:
                log = functools.partial(self._log, active, index, snapshot.paths[id(module)])
                module.register_forward_pre_hook(log)
                module.register_forward_hook(log)
            self._hook(index, module)
        self._is_first = False
        return self

    def _hook(self, index: int, module: torch.nn.Module) -> None:
        seen_in, seen_out = (self._seen.setdefault((index, x), []) for x in (True, False))
        zeros_in, zeros_out = (self._zeros.setdefault((index, x), []) for x in (True, False))
        module.register_forward_pre_hook(lambda _, args: _watch(seen_in, zeros_in, args))
        module.register_forward_hook(lambda _, __, out: _watch(seen_out, zeros_out, out))

    def _log(self, active: list[Any], index: int, path: str, module: Any, *values: Any) -> None:
        enters = len(values) == 1
        if enters:
            source = user_code.definition(module) or user_code.innermost(user_code.stack())
            active.append(self.visits.setdefault(id(module), Visit(module, path, source)))
        inner, outer = active[-1], active[-2]
        if not enters:
            active.pop()
        first = _first_float(values[-1])
        if first is not None and is_plain(first.detach()):
            key = (index, enters, len(self._seen[index, enters]))
            culprits = (outer, inner) if enters else (inner, outer)
            self.events.append(_Event(key, *culprits, (first.shape, first.dtype, first.device)))

    def seeds(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        return []

    def values(self) -> dict[str, Any]:
        found = {}
        for key, tensors in self._seen.items():
            found.update({_value_path((*key, time)): x for time, x in enumerate(tensors)})
        for key, zeros in self._zeros.items():
            found.update({_gradient_path((*key, time)): x.grad for time, x in enumerate(zeros)})
        return found


def first_wrong_module(
    trial: Trial, backend: Function, wrong_path: str, with_gradients: bool
) -> Visit | None:
    """None also if the difference goes away once the modules are watched."""
    probes = Probes(with_gradients)
    trial = trial.but(probes=probes)
    expected = trial.but(backward=None).eager()
    if with_gradients:
        expected = trial.eager()
    if expected.error or not probes.events:
        return None
    actual = recompile.run_compiled(trial, recompile.compile_again(trial, backend))
    if actual is None or actual.error:
        return None
    comparison = Comparison(trial.call, expected, actual)
    for seed in range(_NOISY_RUNS):
        noisy = trial.eager(Noise(seed, loud=False))
        if not noisy.error:
            comparison.add_noise(noisy)
    scores = {path: spread.score for path, spread in comparison.spreads.items()}
    if wrong_path not in comparison.suspects():
        return None
    # An error grows or fades on its way, so the bar lies between the noise and the worst.
    threshold = min(_MAX_THRESHOLD, max(ROUNDING_SCORE, math.sqrt(max(scores.values(), default=0))))

    for event in probes.events:
        if scores.get(_value_path(event.key), 0) > threshold:
            return event.culprit
    for event in reversed(probes.events):
        if scores.get(_gradient_path(event.key), 0) > threshold:
            return event.backward_culprit
    # Only a parameter's gradient or a buffer is wrong.
    holders = [v for v in probes.visits.values() if wrong_path.startswith(f"{v.name}.")]
    return max(holders, key=lambda visit: len(visit.name), default=None)
