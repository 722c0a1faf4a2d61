"""Saves the tensors that a call can reach, and makes stand-ins for them."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import torch

Widening = Mapping[torch.dtype, torch.dtype]
Edge = tuple[Any, int]  # An autograd node, and one of the tensors that it made.

# Of a larger storage, such as a data set, only the part that the call's views span is saved.
_WHOLE_STORAGE_BYTES = 1 << 24
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
HOOK_ATTRIBUTES = ("_backward_hooks", "_post_accumulate_grad_hooks")


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether a storage, sizes and strides say all about it."""
    return (
        type(tensor) in _PLAIN_TYPES
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.is_meta)
        and not (tensor.is_conj() or tensor.is_neg())
    )


def storage_key(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def grad_of(tensor: torch.Tensor) -> torch.Tensor | None:
    return tensor.grad if tensor.is_leaf else None


def _span(tensor: torch.Tensor) -> tuple[int, int]:
    first = tensor.storage_offset()
    reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    count = reach + 1 if tensor.numel() else 0
    return first * tensor.element_size(), (first + count) * tensor.element_size()


def _bytes_of(views: list[torch.Tensor]) -> tuple[int, torch.Tensor]:
    storage = views[0].untyped_storage()
    whole = torch.empty(0, dtype=torch.uint8, device=views[0].device).set_(storage)
    if len(whole) <= _WHOLE_STORAGE_BYTES:
        return 0, whole
    starts, ends = zip(*map(_span, views))
    start = min(starts) // 64 * 64
    return start, whole[start : max(ends)]


def _same_bytes(a: torch.Tensor, b: torch.Tensor) -> bool:
    if a.shape != b.shape or a.device != b.device:
        return False
    words = len(a) // 8 * 8
    return torch.equal(a[words:], b[words:]) and (
        not words or torch.equal(a[:words].view(torch.int64), b[:words].view(torch.int64))
    )


def _over(memory: torch.Tensor, like: torch.Tensor, offset: int, dtype: Any) -> torch.Tensor:
    empty = torch.empty(0, dtype=dtype, device=memory.device)
    return empty.set_(memory.untyped_storage(), offset, like.shape, like.stride())


class Vault:
    """Lets calls that wait for their backward pass share one copy of the same weights."""

    def __init__(self) -> None:
        self._copies: weakref.WeakValueDictionary[int, torch.Tensor] = weakref.WeakValueDictionary()

    def copy(self, key: int, data: torch.Tensor) -> torch.Tensor:
        earlier = self._copies.get(key)
        if earlier is None or not _same_bytes(earlier, data):
            earlier = self._copies[key] = data.clone()
        return earlier


class SavedTensor:
    def __init__(self, tensor: torch.Tensor, path: str) -> None:
        self.real = tensor
        self.path = path
        self.is_lazy = torch.nn.parameter.is_lazy(tensor)
        self.requires_grad = tensor.requires_grad
        self.is_leaf = self.is_lazy or tensor.is_leaf
        self.edge: Edge | None = None if self.is_leaf else (tensor.grad_fn, tensor.output_nr)
        self.grad = None if self.is_lazy else grad_of(tensor)
        self.attributes = dict(vars(tensor))
        self.hooks = {
            name: dict(getattr(tensor, name) or {})
            for name in (HOOK_ATTRIBUTES if self.is_leaf and not self.is_lazy else ())
        }
        self.value: Any = None  # Its data before the call.
        self.memory: torch.Tensor | None = None  # The bytes under `value`, if it is plain.

    def differs_from(self, tensor: torch.Tensor) -> bool:
        """Whether `tensor`, which is the real one or a stand-in, may have been written."""
        if self.is_lazy:
            return not torch.nn.parameter.is_lazy(tensor)
        if self.memory is None or not is_plain(tensor):
            return True
        if tensor.device != self.value.device or tensor.element_size() == 1:
            return bool(tensor.shape != self.value.shape or tensor.device != self.value.device) or (
                not torch.equal(tensor.view(torch.uint8), self.value.view(torch.uint8))
            )
        return not torch.equal(tensor.detach(), self.value.to(tensor.dtype))


def save_values(tensors: Iterable[SavedTensor], vault: Vault) -> int:
    """Returns the number of bytes."""
    by_storage: dict[int, list[SavedTensor]] = {}
    for saved in tensors:
        if is_plain(saved.real):
            by_storage.setdefault(storage_key(saved.real), []).append(saved)
        elif not saved.is_lazy:
            saved.value = saved.real.detach().clone()
    total = 0
    for key, group in by_storage.items():
        start, data = _bytes_of([saved.real for saved in group])
        memory = vault.copy(key, data)
        total += len(memory)
        for saved in group:
            real = saved.real
            saved.memory = memory
            offset = real.storage_offset() - start // real.element_size()
            saved.value = _over(memory, real, offset, real.dtype)
    return total


class StandIns:
    """Tensors with the saved data, layout and overlap, and an autograd history of their own."""

    def __init__(self, widening: Widening) -> None:
        self._widening = widening
        self._memories: dict[tuple[int, Any], torch.Tensor] = {}
        self.leaves: dict[str, torch.Tensor] = {}  # By path: where each one's gradient arrives.

    def make(self, saved: SavedTensor) -> torch.Tensor:
        real = saved.real
        if saved.is_lazy:
            lazy = torch.nn.parameter
            cls = lazy.UninitializedParameter if saved.requires_grad else lazy.UninitializedBuffer
            with torch._C.DisableTorchFunctionSubclass():
                tensor = cls(saved.requires_grad, device=real.device, dtype=real.dtype)
            if saved.requires_grad:
                self.leaves[saved.path] = tensor
            return tensor
        with torch.inference_mode(real.is_inference()), torch.enable_grad():
            tensor = self._data(saved)
            if issubclass(type(real), torch.nn.Parameter) and type(tensor) is torch.Tensor:
                tensor = torch.Tensor._make_subclass(type(real), tensor, saved.requires_grad)
            if not saved.requires_grad:
                return tensor
            if saved.is_leaf:
                self.leaves[saved.path] = tensor.requires_grad_()
                return tensor
            if saved.memory is None or 0 in tensor.stride():
                self.leaves[saved.path] = tensor.requires_grad_()
                return tensor.clone() if saved.memory is None else tensor.view_as(tensor)
            # Unlike a view of a leaf, this may be written to.
            self.leaves[saved.path] = tensor.clone().requires_grad_()
            return tensor.copy_(self.leaves[saved.path])

    def _data(self, saved: SavedTensor) -> torch.Tensor:
        value = saved.value
        dtype = self._widening.get(value.dtype, value.dtype)
        if saved.memory is None:
            return value.clone().to(dtype)
        key = (id(saved.memory), value.dtype if dtype != value.dtype else None)
        if key not in self._memories:
            whole = len(saved.memory) // value.element_size() * value.element_size()
            self._memories[key] = (
                saved.memory[:whole].view(value.dtype).to(dtype) if key[1] else saved.memory.clone()
            )
        return _over(self._memories[key], value, value.storage_offset(), dtype)
