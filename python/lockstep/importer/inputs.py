"""The inputs of one call: its arguments, and the tensors it finds in modules and globals."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nested._internal.nested_tensor import NestedTensor

from . import scalars, trees
from .errors import Refusal
from .functorch_state import is_wrapped, outside_transforms
from .ir import DTYPES, Hook
from .recorder import Recorder

_MAX_STORED_ELEMENTS = 2**28
_SCALAR_KINDS = {bool: "BOOL", int: "INT", float: "FLOAT", type(None): "NONE"}


def bytes_of(tensor: Tensor) -> Tensor:
    """The whole storage, as a view that autograd knows nothing of."""
    dense = tensor._values if isinstance(tensor, NestedTensor) else tensor
    return torch.empty(0, dtype=torch.uint8, device=dense.device).set_(dense.untyped_storage())


@dataclass(eq=False)
class Memory:
    name: str
    dtype: torch.dtype
    live: Tensor
    saved: Tensor  # The bytes before the call, on the CPU.
    holds_offsets: bool = False

    @property
    def size(self) -> int:
        return int(self.saved.numel() // self.dtype.itemsize)


@dataclass
class View:
    memory: Memory
    sizes: list[int]
    strides: list[int]
    offset: int
    requires_grad: bool
    offsets: Memory | None = None
    lengths: Memory | None = None


@dataclass(eq=False)
class Slot:
    """What one call has for one input."""

    name: str
    kind: str
    value: Any
    view: View | None = None
    list_name: str = ""
    hooks: list[Hook] = field(default_factory=list)
    dynamic_dims: list[int] = field(default_factory=list)
    cloned: bool = False  # It is no leaf and the call writes to it, so the body works on a clone.


def _check_dense(tensor: Tensor, name: str) -> None:
    if (
        type(tensor) not in (Tensor, torch.nn.Parameter)
        or tensor.layout is not torch.strided
        or tensor.is_nested
    ):
        raise Refusal(
            f"{name} must be a strided or jagged tensor, "
            f"not {type(tensor).__name__} with {tensor.layout}"
        )
    if tensor.dtype not in DTYPES or tensor.is_complex():
        raise Refusal(f"{name} is {tensor.dtype}, which an input of a program cannot be")
    if tensor.is_meta or tensor.is_neg():
        raise Refusal(f"{name} has no plain data")
    if tensor.untyped_storage().nbytes() > _MAX_STORED_ELEMENTS * tensor.element_size():
        raise Refusal(f"{name} has more than {_MAX_STORED_ELEMENTS} elements")


def _argument_names(entry: Any, count: int) -> list[str]:
    try:
        parameters = inspect.signature(getattr(entry, "forward", entry)).parameters.values()
    except (TypeError, ValueError):
        return [f"arg{index}" for index in range(count)]
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return names[:count] + [f"arg{index}" for index in range(len(names), count)]


class Inputs:
    def __init__(self, recorder: Recorder, known_names: dict[int, str]) -> None:
        """`known_names` has the names of module state and globals, by id."""
        self._recorder = recorder
        self._known_names = known_names
        self._memories: dict[Any, Memory] = {}
        self._offsets: dict[int, Memory] = {}
        self.slots: list[Slot] = []

    @property
    def memories(self) -> list[Memory]:
        return list(self._memories.values())

    def _memory(self, tensor: Tensor) -> Memory:
        storage = tensor.untyped_storage()._cdata
        if (storage, tensor.dtype) not in self._memories:
            if any(other == storage for other, _ in self._memories):
                self._recorder.note(
                    "inputs of different dtypes share memory; the program keeps them apart"
                )
            live = bytes_of(tensor)
            saved = live.to("cpu", copy=True)
            self._memories[storage, tensor.dtype] = Memory(
                f"s{len(self._memories)}", tensor.dtype, live, saved
            )
        return self._memories[storage, tensor.dtype]

    def _offsets_memory(self, offsets: Tensor | None) -> Memory | None:
        """A program's offsets fill an int64 storage."""
        if offsets is None:
            return None
        if id(offsets) not in self._offsets:
            fills = offsets.dtype is torch.int64 and bytes_of(offsets).numel() == 8 * len(offsets)
            memory = self._memory(offsets if fills else offsets.long().clone())
            memory.holds_offsets = True
            self._offsets[id(offsets)] = memory
        return self._offsets[id(offsets)]

    def _add_tensor(self, name: str, kind: str, tensor: Any, list_name: str = "") -> None:
        is_jagged = isinstance(tensor, NestedTensor)
        dense = tensor._values if is_jagged else tensor
        _check_dense(dense, name)
        with outside_transforms():
            view = View(
                self._memory(dense),
                list(dense.shape),
                list(dense.stride()),
                dense.storage_offset(),
                tensor.requires_grad,
            )
            if is_jagged:
                if tensor._ragged_idx != 1:
                    raise Refusal(f"{name} must be ragged in dimension 1")
                view.offsets = self._offsets_memory(tensor._offsets)
                view.lengths = self._offsets_memory(tensor._lengths)
        marks = ("_dynamo_dynamic_indices", "_dynamo_weak_dynamic_indices")
        dims = (
            []
            if is_jagged
            else sorted({dim % dense.dim() for mark in marks for dim in getattr(tensor, mark, ())})
        )
        self.slots.append(
            Slot(name, "JAGGED" if is_jagged else kind, tensor, view, list_name, dynamic_dims=dims)
        )

    def _add_argument(self, wish: str, value: Any, list_name: str, varies: bool) -> Any:
        body = self._recorder.body
        if isinstance(value, Tensor):
            is_state = isinstance(value, torch.nn.Parameter) and not list_name
            name = body.names.like(wish)
            self._add_tensor(name, "PARAMETER" if is_state else "TENSOR", value, list_name)
            if body.find(value) is not None and not value.is_nested:
                value = value[...]  # One object has one name.
            body.bind(value, name)
            return value
        number = scalars.plain_number(value)
        if type(number) not in _SCALAR_KINDS:
            return value
        name = body.names.like(wish)
        self.slots.append(Slot(name, _SCALAR_KINDS[type(number)], number, list_name=list_name))
        return scalars.track(number, scalars.Origin(self._recorder, body, "", {}, varies, name))

    def add_arguments(
        self, entry: Any, args: tuple[Any, ...], kwargs: dict[str, Any], constant: set[int]
    ) -> tuple[Any, Any]:
        """The arguments to trace with. `constant` has the leaves that no call changes."""
        position = 0

        def add(name: str, value: Any) -> Any:
            is_list = isinstance(value, (list, tuple)) and all(
                trees.children(x) is None for x in value
            )
            list_name = self._recorder.body.names.like(name) if is_list else ""
            first = position

            def add_leaf(leaf: Any) -> Any:
                nonlocal position
                wish = name if leaf is value else f"{name}_{position - first}"
                position += 1
                return self._add_argument(wish, leaf, list_name, position - 1 not in constant)

            return trees.map_leaves(add_leaf, value)

        traced_args = tuple(map(add, _argument_names(entry, len(args)), args))
        return traced_args, {name: add(name, value) for name, value in kwargs.items()}

    def capture(self, tensor: Tensor) -> str:
        body = self._recorder.body
        if id(tensor) not in self._known_names and self._is_computed(tensor):
            raise Refusal(
                "this tensor was computed during the call, in a way that cannot be recorded"
            )
        name = body.names.like(self._known_names.get(id(tensor), "constant"))
        is_parameter = isinstance(tensor, torch.nn.Parameter) or tensor.requires_grad
        self._add_tensor(name, "PARAMETER" if is_parameter else "BUFFER", tensor)
        return body.bind(tensor, name)

    def _is_computed(self, tensor: Tensor) -> bool:
        if is_wrapped(tensor):
            return True
        if tensor.is_nested or any(
            key[0] == tensor.untyped_storage()._cdata for key in self._memories
        ):
            return False
        others = (other for _, other in self._recorder.body.tensors() if not other.is_nested)
        return any(torch._C._is_alias_of(tensor, other) for other in others)

    def restore(self) -> None:
        """Puts the tensors back as they were before the call."""
        with torch.no_grad():
            for memory in self.memories:
                memory.live.copy_(memory.saved)
            for slot in self.slots:
                view, tensor = slot.view, slot.value
                if view is None or slot.kind == "JAGGED":
                    continue
                # A write may have given it a gradient history.
                if tensor.requires_grad and not view.requires_grad and not tensor._is_view():
                    tensor.detach_()
                storage = view.memory.live.untyped_storage()
                layout = (tensor.storage_offset(), list(tensor.shape), list(tensor.stride()))
                has_moved = tensor.untyped_storage()._cdata != storage._cdata
                if has_moved or layout != (view.offset, view.sizes, view.strides):
                    tensor.set_(storage, view.offset, view.sizes, view.strides)

    def shares_memory(self, slot: Slot) -> bool:
        views = [other.view for other in self.slots if other.view and other is not slot]
        used = [part for view in views for part in (view.memory, view.offsets, view.lengths)]
        return slot.view is not None and slot.view.memory in used
