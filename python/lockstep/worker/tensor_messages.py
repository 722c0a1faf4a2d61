"""Tensors and other results as the messages of observation.proto."""

import base64
import ctypes
from typing import Any, Optional

import torch

Message = dict[str, Any]

DTYPES = "bool uint8 int8 int32 int64 float16 bfloat16 float32 float64 complex64"
DTYPE_NAMES = {getattr(torch, name): name.upper() for name in DTYPES.split()}
SCALAR_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


class StorageNumbers:
    """Numbers storages by identity: the call's own first, then fresh ones as they appear."""

    def __init__(self, storages: list[torch.Tensor]) -> None:
        self.known = [tensor.untyped_storage()._cdata for tensor in storages]
        self.first_in: dict[int, torch.Tensor] = {}

    def of(self, tensor: torch.Tensor) -> Optional[int]:
        """None for a result that only lies beside another: no write to one shows in the other."""
        identity = tensor.untyped_storage()._cdata
        if identity not in self.known:
            self.known.append(identity)
            self.first_in[identity] = tensor
        elif identity in self.first_in and not overlap(self.first_in[identity], tensor):
            return None
        return self.known.index(identity)


def overlap(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Of two tensors in one storage."""
    marks = torch.zeros(first.untyped_storage().nbytes(), dtype=torch.bool)

    def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
        width = tensor.element_size()
        strides = [width * stride for stride in tensor.stride()]
        return marks.as_strided(
            [*tensor.shape, width], [*strides, 1], width * tensor.storage_offset()
        )

    bytes_of(first).fill_(True)
    return bool(bytes_of(second).any())


def dense_part(tensor: Any) -> Any:
    return tensor._values if tensor.is_nested else tensor


def flat_storage(tensor: torch.Tensor) -> torch.Tensor:
    """All of the storage behind `tensor`, without copying it."""
    flat = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    return flat.set_(dense_part(tensor).untyped_storage())


def tensor_message(tensor: torch.Tensor) -> Message:
    if tensor.dtype not in DTYPE_NAMES:
        raise TypeError(f"a result has dtype {tensor.dtype}, which no program can have")
    copy = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    raw = ctypes.string_at(copy.data_ptr(), copy.nbytes) if copy.numel() else b""
    return {
        "dtype": DTYPE_NAMES[tensor.dtype],
        "sizes": list(tensor.shape),
        "strides": list(tensor.stride()),
        "raw": base64.b64encode(raw).decode(),
    }


def jagged_message(jagged: Any) -> Message:
    offsets = jagged.offsets().tolist()
    lengths = jagged.offsets().diff() if jagged.lengths() is None else jagged.lengths()
    row_lengths = lengths.tolist()
    values = dense_part(jagged).detach()
    rows = [values[offsets[i] : offsets[i] + length] for i, length in enumerate(row_lengths)]
    tensor = tensor_message(torch.cat([values[:0], *rows]))
    del tensor["strides"]
    return {"kind": "JAGGED", "tensor": tensor, "row_lengths": row_lengths}


def output_message(value: Any, numbers: StorageNumbers) -> Message:
    if value is None:
        return {"kind": "NONE"}
    if type(value) in SCALAR_DTYPES:
        scalar = torch.tensor(value, dtype=SCALAR_DTYPES[type(value)])
        return {"kind": "SCALAR", "tensor": tensor_message(scalar)}
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"an output is a {type(value).__name__}")
    message: Message = (
        jagged_message(value) if value.is_nested else {"tensor": tensor_message(value)}
    )
    # Nothing can be written through an empty tensor, so what it aliases makes no difference.
    if dense_part(value).numel() and (number := numbers.of(dense_part(value))) is not None:
        message["storage"] = number
    return message
