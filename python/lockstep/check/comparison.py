"""Holds one observation against eager's, path by path."""

from __future__ import annotations

import reprlib
from dataclasses import dataclass
from typing import Any

import torch

from .call import Call
from .measures import Spread, as_numbers
from .observation import RESULT, UNSET, Observation
from .tensor_copies import SavedTensor, is_plain

# Clean runs of whole models stay under 2.
ROUNDING_SCORE = 4


@dataclass
class Difference:
    path: str
    kind: str
    message: str
    in_backward: bool = False


def _is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor)


def _is_real(value: Any) -> bool:
    return type(value) in (float, complex)


def _shape(tensor: torch.Tensor) -> Any:
    return [list(t.shape) for t in tensor.unbind()] if tensor.is_nested else list(tensor.shape)


def _outline(value: Any) -> Any:
    """What must be exactly the same on both sides."""
    if _is_tensor(value):
        return value.dtype, _shape(value), value.device.type
    return type(value) if _is_real(value) else value


def _same_outline(a: Any, b: Any) -> bool:
    if (_is_real(a) or _is_real(b)) and not (_is_tensor(a) or _is_tensor(b)) and a == b:
        return True  # Such as 0 and 0.0.
    return bool(_outline(a) == _outline(b))


def _spell(value: Any) -> str:
    if _is_tensor(value):
        return f"a {str(value.dtype).removeprefix('torch.')} tensor of shape {_shape(value)}"
    return reprlib.repr(value) if isinstance(value, (str, bytes)) else repr(value)


def _strides(tensor: torch.Tensor) -> list[int]:
    return [stride for stride, size in zip(tensor.stride(), tensor.shape) if size > 1]


class Comparison:
    def __init__(self, call: Call, expected: Observation, actual: Observation) -> None:
        self._call = call
        self.expected = expected
        self.spreads: dict[str, Spread] = {}  # For numbers that are not all the same.
        self.mismatches: dict[str, Difference] = {}
        self.minor: list[Difference] = []
        self.unstable: set[str] = set()  # Mismatches that noise brings about as well.
        self.sizes: dict[str, int] = {}  # The elements of each tensor or number compared.
        for path in {**expected.values, **actual.values}:
            e, a = self.value(expected, path), self.value(actual, path)
            is_comparable = (_is_tensor(e) or _is_real(e)) and _outline(e) == _outline(a)
            if is_comparable or not (path in expected.lenient or path in actual.lenient):
                self._compare(path, e, a)
        if call.site.reference is None:
            self._compare_aliases(expected.aliases, actual.aliases)

    def value(self, observation: Observation, path: str) -> Any:
        if path in observation.values or observation.is_backward or path.startswith(RESULT):
            return observation.values.get(path, UNSET)
        value = self._call.initial_values.get(path, UNSET)
        return observation.written.get(value, value.value) if type(value) is SavedTensor else value

    def is_gradient(self, path: str) -> bool:
        return self.expected.is_backward or path.endswith(".grad")

    def _subject(self, path: str) -> str:
        if self.is_gradient(path):
            return f"the gradient of {path.removesuffix('.grad')}"
        if path.startswith(RESULT):
            return path if path == RESULT else f"result{path.removeprefix(RESULT)}"
        return f"{path}, after the call,"

    def _difference(self, path: str, words: str, kind: str = "") -> Difference:
        usual = "value" if path.startswith(RESULT) else "mutation"
        is_gradient = self.is_gradient(path)
        kind = kind or ("gradient" if is_gradient else usual)
        return Difference(path, kind, f"{self._subject(path)} {words}", is_gradient)

    def _compare(self, path: str, e: Any, a: Any) -> None:
        sides = f"is {_spell(e)} in eager, and {_spell(a)} when compiled" if e is not a else ""
        if (
            self.is_gradient(path)
            and (e is None) != (a is None)
            and _is_tensor(a if e is None else e)
        ):
            present = as_numbers(a if e is None else e)
            if not present.any():
                self.minor.append(self._difference(path, sides, "absent_gradient"))
                return
            if e is not None:  # It may be all noise.
                a = torch.zeros_like(e)
        if not _same_outline(e, a):
            kind = ""
            if _is_tensor(e) and _is_tensor(a):
                kind = "dtype" if e.dtype != a.dtype else "shape"
            self.mismatches[path] = self._difference(path, sides, kind)
        elif _is_tensor(e) or (_is_real(e) and _is_real(a)):
            x, y = as_numbers(e), as_numbers(a)
            self.sizes[path] = x.numel()
            if x.is_cuda and x.dtype in (torch.float32, torch.bfloat16):
                y = self._unflushed(path, x, y)
            if not torch.equal(x, y):
                self.spreads[path] = Spread(x, y)
            if _is_tensor(e) and path.startswith(RESULT):
                self._compare_properties(path, e, a)

    def _unflushed(self, path: str, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        """`y`, with eager's subnormals where Triton has flushed them to zero."""
        flushed = (y == 0) & (x != 0) & (x.abs() < torch.finfo(torch.float32).tiny)
        if not flushed.any():
            return y
        words = f"is 0 when compiled, where eager has the subnormal {float(x[flushed][0]):.3g}"
        self.minor.append(self._difference(path, words, "subnormal"))
        return torch.where(flushed, x, y)

    def _compare_properties(self, path: str, e: torch.Tensor, a: torch.Tensor) -> None:
        site = self._call.site
        if e.requires_grad and not a.requires_grad and site.stage != "aoti":
            words = "requires a gradient in eager, and not when compiled"
            self.minor.insert(0, self._difference(path, words, "gradient"))
        has_strides = site.reference is None and is_plain(e) and is_plain(a) and e.numel()
        if has_strides and _strides(e) != _strides(a):
            words = f"has strides {e.stride()} in eager, and {a.stride()} when compiled"
            self.minor.append(self._difference(path, words, "stride"))

    def _compare_aliases(self, expected: dict[str, str], actual: dict[str, str]) -> None:
        def spell(path: str, owner: str) -> str:
            return "has memory of its own" if owner == path else f"shares memory with {owner}"

        for path in expected:
            e, a = expected[path], actual.get(path, expected[path])
            if e != a:
                words = f"{spell(path, e)} in eager, and {spell(path, a)} when compiled"
                difference = self._difference(path, words, "alias")
                # An op that had nothing to do, such as `to` or idle dropout, may copy.
                is_copy = a == path and path in self.expected.passed_through
                if is_copy or (e.startswith(RESULT) and a.startswith(RESULT)):
                    self.minor.append(difference)
                else:
                    self.mismatches[f"{path} "] = difference

    def add_noise(self, noisy: Observation) -> None:
        for path, spread in self.spreads.items():
            value = self.value(noisy, path)
            if _is_tensor(value) or _is_real(value):
                spread.add_noise(value)
        for path in self.varying(noisy):
            self.unstable.add(path)
            del self.mismatches[path]

    def varying(self, other: Observation) -> list[str]:
        """The mismatches at which another eager run differs from eager too."""
        return [
            path
            for path in self.mismatches
            if not _same_outline(self.value(self.expected, path), self.value(other, path))
        ]

    def drop_unrepeatable(self, again: Observation) -> list[str]:
        """Forgets the Python values that two plain eager runs disagree on, such as the time."""
        paths = self.varying(again) + [
            path
            for path in self.spreads
            if _is_real(first := self.value(self.expected, path))
            and repr(first) != repr(self.value(again, path))
        ]
        for path in paths:
            self.forget(path)
        return paths

    def forget(self, path: str) -> None:
        self.mismatches.pop(path, None)
        self.spreads.pop(path, None)

    def suspects(self, score: float = ROUNDING_SCORE) -> list[str]:
        """The worst first, but what was returned before all else."""
        scores = {path: spread.score for path, spread in self.spreads.items()}
        over = sorted((p for p in scores if scores[p] > score), key=lambda p: -scores[p])
        return sorted([*self.mismatches, *over], key=lambda path: not path.startswith(RESULT))

    def difference(self, path: str) -> Difference:
        if path in self.mismatches:
            return self.mismatches[path]
        spread = self.spreads[path]
        if spread.non_finite or not spread.expected.is_floating_point() or not spread.size.norm:
            return self._difference(path, f"differs: {spread.worst_element()}")
        percent = f"{100 * spread.distance.norm / spread.size.norm:.2g}"
        percent = f"{float(percent):g}"
        return self._difference(
            path, f"is off by {percent}%, more than rounding explains: {spread.worst_element()}"
        )
