"""The simulated GPU's tensors as CPU tensors, and back. Both lie in the host's memory."""

from __future__ import annotations

import ctypes
from typing import Any

import torch

from .errors import Unsupported

CPU = torch.device("cpu")


def host_storage(storage: Any) -> Any:
    """Shares its memory, and cannot grow."""
    return torch._C._construct_storage_from_data_pointer(storage.data_ptr(), CPU, storage.nbytes())


def view_in(storage: Any, like: Any) -> Any:
    view = torch.empty(0, dtype=like.dtype, device=storage.device)
    view.set_(storage, like.storage_offset(), like.shape, like.stride())
    torch._C._set_conj(view, like.is_conj())
    torch._C._set_neg(view, like.is_neg())
    return view


def to_gpu(tensor: Any, strides: tuple[int, ...] | None = None) -> Any:
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
        raise Unsupported("sim has no stand-in for sparse, nested or quantized tensors")
    result = torch.empty_strided(
        tensor.shape, strides or tensor.stride(), dtype=tensor.dtype, device="cuda"
    )
    storage = result.untyped_storage()
    if result.stride() != tensor.stride() or tensor.is_conj() or tensor.is_neg():
        view_in(host_storage(storage), result).copy_(tensor)
    else:
        ctypes.memmove(storage.data_ptr(), tensor.data_ptr(), storage.nbytes())
    return result


class HostArguments:
    """CPU twins of one call's tensors, which alias each other as the originals do."""

    def __init__(self, written: list[Any]) -> None:
        self.written = written
        self.twins: dict[int, Any] = {}
        self.originals: dict[int, Any] = {}
        # A kernel may resize what it writes, so that is a copy.
        self.storages = {
            tensor.untyped_storage()._cdata: host_storage(tensor.untyped_storage()).clone()
            for tensor in written
        }

    def twin(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [self.twin(item) for item in value]
        if isinstance(value, torch.device):
            return CPU
        if not isinstance(value, torch.Tensor) or not value.is_cuda:
            return value
        if id(value) not in self.twins:
            storage = value.untyped_storage()
            if storage._cdata not in self.storages:
                self.storages[storage._cdata] = host_storage(storage)
            twin = self.twins[id(value)] = view_in(self.storages[storage._cdata], value)
            self.originals[id(twin)] = value
        return self.twins[id(value)]

    def write_back(self) -> None:
        for tensor in self.written:
            twin = self.twins[id(tensor)]
            source, storage = twin.untyped_storage(), tensor.untyped_storage()
            if storage.nbytes() < source.nbytes():
                storage.resize_(source.nbytes())
            ctypes.memmove(storage.data_ptr(), source.data_ptr(), source.nbytes())
            if (twin.shape, twin.stride()) != (tensor.shape, tensor.stride()):
                tensor.set_(storage, twin.storage_offset(), twin.shape, twin.stride())
