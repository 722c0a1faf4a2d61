"""How far one tensor is from eager's, and how far rounding alone takes it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

_CHUNK = 1 << 18
_SAMPLE = 1024
# Past this ratio of the largest element to a small one, as with a mask of -1e9, the large
# elements would hide what happens to the others.
_WIDE_RANGE = 1e4
_SLIGHT = 1e-4


class Distance(NamedTuple):
    norm: float = 0.0
    largest: float = 0.0
    slope: float = 0.0  # Along eager's tensor: an error of scale adds up, where noise cancels.
    relative: float = 0.0  # The norm of each element's difference over its own size.


def as_numbers(value: Any) -> torch.Tensor:
    """A tensor of any kind, or a Python number, as a plain real tensor."""
    if not isinstance(value, torch.Tensor):
        dtype = torch.complex128 if isinstance(value, complex) else torch.float64
        return as_numbers(torch.tensor(value, dtype=dtype, device="cpu"))
    value = value.detach()
    if value.is_nested:
        return torch.cat([as_numbers(part).reshape(-1) for part in value.unbind()])
    if hasattr(value, "to_local"):
        value = value.to_local()
    if value.is_meta:
        return torch.empty(0)
    if value.is_quantized or (type(value) is not torch.Tensor and hasattr(value, "qdata")):
        value = value.dequantize()
    if value.layout != torch.strided:
        value = value.to_dense()
    if value.is_complex():
        value = torch.view_as_real(value.resolve_conj())
    return value.float() if value.is_floating_point() and value.element_size() == 1 else value


def _norm(tensor: torch.Tensor) -> float:
    return float(torch.linalg.vector_norm(tensor))


class Spread:
    """One of eager's tensors, the compiled one, and what noisy runs have made of it."""

    def __init__(self, expected: Any, actual: Any) -> None:
        self.expected = as_numbers(expected)
        self.actual = as_numbers(actual)
        self.noise = Distance()
        # Where a noisy run overflowed, or read memory that nothing wrote.
        self.unstable: torch.Tensor | None = None
        self._small = self._small_size()
        self.size = Distance()  # Of eager's tensor itself.
        self.distance, self.non_finite = self.measure(self.actual, with_size=True)

    def _small_size(self) -> float:
        flat = self.expected.reshape(-1)
        sample = flat[:: max(1, len(flat) // _SAMPLE) | 1].cpu().double().abs()
        sample = sample[(sample > 0) & sample.isfinite()].sort().values
        small = float(sample[len(sample) // 4]) if len(sample) else 0.0
        return small if small and float(sample[-1]) > _WIDE_RANGE * small else 0.0

    def _chunks(self, other: torch.Tensor) -> Iterator[tuple[Any, Any, Any]]:
        """Eager's elements, the differences, and how many are non-finite on one side only."""
        expected, other = self.expected.reshape(-1), other.reshape(-1)
        for start in range(0, len(expected), _CHUNK):
            part = slice(start, start + _CHUNK)
            e, x = expected[part], other[part]
            if e.device.type == "mps" or e.device != x.device:
                e, x = e.cpu(), x.cpu()
            if e.is_floating_point() or x.is_floating_point():
                e = e.double()
                d = x.double() - e
            else:  # Integers past 2^53 may differ and be one double.
                d = x.double() - e.double()
                e, d = e.double(), torch.where((d == 0) & (x != e), 1.0, d)
            if self.unstable is not None:
                d = d.masked_fill(self.unstable[part].to(d.device), 0)
            lost = 0
            if not math.isfinite(d.sum() + e.sum()):
                lost = int((~d.isfinite() & (x != e) & ~(x.isnan() & e.isnan())).sum())
                e, d = e.nan_to_num(0, 0, 0), d.nan_to_num(0, 0, 0)
            yield e, d, lost

    def measure(self, other: torch.Tensor, with_size: bool = False) -> tuple[Distance, int]:
        norm = largest = slope = relative = size = peak = 0.0
        non_finite = 0
        for e, d, lost in self._chunks(other):
            non_finite += lost
            norm = math.hypot(norm, _norm(d))
            largest = max(largest, *map(abs, map(float, d.aminmax())))
            slope += float(d @ e)
            if self._small:
                relative = math.hypot(relative, _norm(d / e.abs().add_(self._small)))
            if with_size:
                size = math.hypot(size, _norm(e))
                peak = max(peak, *map(abs, map(float, e.aminmax())))
        if with_size:
            self.size = Distance(size, peak, size * size, math.sqrt(self.expected.numel()))
        return Distance(norm, largest, abs(slope), relative), non_finite

    def add_noise(self, value: Any) -> None:
        noisy = as_numbers(value)
        if noisy.shape != self.expected.shape:
            return
        distance, non_finite = self.measure(noisy)
        self.noise = Distance(*map(max, self.noise, distance))
        if non_finite:
            self.set_aside(noisy.isfinite() != self.expected.isfinite())

    def set_aside(self, elements: torch.Tensor) -> None:
        flat = elements.reshape(-1)
        self.unstable = flat if self.unstable is None else self.unstable | flat
        self.distance, self.non_finite = self.measure(self.actual)

    @property
    def score(self) -> float:
        """The difference, in units of the noise plus one rounding."""
        if self.non_finite:
            return math.inf
        is_float = self.expected.is_floating_point()
        rounding = torch.finfo(self.expected.dtype).eps / 2 if is_float else 0.0
        distance = self.distance
        if self.noise.norm > self.size.norm / 4:  # Eager's tensor has no direction to speak of.
            distance = distance._replace(slope=0.0)
        ratios = [0.0]
        for measured, noise, size in zip(distance, self.noise, self.size):
            unit = noise + rounding * size
            if measured:
                ratio = measured / unit if unit else math.inf
                ratios.append(math.inf if math.isnan(ratio) else ratio)
        return max(ratios)

    @property
    def share(self) -> float:
        """The difference as a share of eager's tensor."""
        if self.unstable is not None and bool(self.unstable.float().mean() > 0.5):
            return math.inf
        if not self.size.norm and bool(self.expected.isnan().all()):
            return math.inf
        return self.share_of(self.distance)

    @property
    def is_slight(self) -> bool:
        """Small enough for float32's rounding, had the kernel summed carelessly."""
        is_near = self.distance.largest <= _SLIGHT * self.size.largest and self.share <= _SLIGHT
        return is_near and not self.non_finite and self.expected.is_floating_point()

    def share_of(self, distance: Distance) -> float:
        if not distance.norm:
            return 0.0
        whole = distance.norm / self.size.norm if self.size.norm else math.inf
        return max(whole, distance.relative / self.size.relative) if self._is_masked() else whole

    def _is_masked(self) -> bool:
        return bool(self._small) and self.size.largest >= _WIDE_RANGE

    def worst_element(self) -> str:
        expected, actual = self.expected.cpu(), self.actual.cpu()
        same = (expected == actual) | ((expected != expected) & (actual != actual))
        gap = (actual.double() - expected.double()).abs().nan_to_num(math.inf) + 1e-300
        index = tuple(map(int, torch.unravel_index(gap.masked_fill(same, 0).argmax(), gap.shape)))
        spec = ".7g" if expected.is_floating_point() else ""
        place = f"at {list(index)} " if index else ""
        e, a = expected[index].item(), actual[index].item()
        return f"{place}eager has {e:{spec}}, compiled {a:{spec}}"
