"""Calls that the specs cannot describe: indexing, literals, and reading numbers from tensors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from . import scalars, trees
from .errors import Refusal
from .ir import DTYPES
from .recorder import MAX_LITERAL_ELEMENTS, Recorder


@dataclass
class Call:
    """A call of the user's that has not run yet."""

    recorder: Recorder
    func: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def run(self) -> Any:
        return self.func(*scalars.plain(self.args), **scalars.plain(self.kwargs))

    def argument(self, index: int, name: str) -> Any:
        return self.args[index] if index < len(self.args) else self.kwargs.get(name)


def _measure(recorder: Recorder, value: Any, op: str, **args: Any) -> Any:
    if args["input"].is_nested:
        return value
    origin = scalars.Origin(recorder, recorder.scope, op, args, recorder.sizes_vary)
    return scalars.track(value, origin)


def _size(call: Call) -> Any:
    size, x, dim = call.run(), call.args[0], call.argument(1, "dim")
    if dim is not None:
        return _measure(call.recorder, size, "size", input=x, dim=scalars.plain_number(dim))
    sizes = [_measure(call.recorder, n, "size", input=x, dim=d) for d, n in enumerate(size)]
    return size if x.is_nested else torch.Size(sizes)


def _numel(call: Call) -> Any:
    return _measure(call.recorder, call.run(), "numel", input=call.argument(0, "input"))


def _item(call: Call) -> Any:
    value, recorder = call.run(), call.recorder
    op = recorder.append("item", {"input": call.args[0]})
    op.results = [recorder.scope.names.fresh()]
    recorder.sizes_vary = True
    origin = scalars.Origin(recorder, recorder.scope, "item", {}, True, op.results[0])
    return scalars.track(value, origin)


def _tolist(call: Call) -> Any:
    x = call.args[0]
    if x.numel() > MAX_LITERAL_ELEMENTS:
        return _read_in_python(call)
    with call.recorder.recording():
        return [x[i].tolist() for i in range(len(x))] if x.dim() else x.item()


def _read_in_python(call: Call) -> Any:
    call.recorder.note_branch()
    return call.run()


def _assign_data(call: Call) -> None:
    with call.recorder.recording(), torch.no_grad():
        call.args[0].set_(call.args[1])


def _refuse(reason: str) -> Callable[[Call], Any]:
    def refuse(call: Call) -> Any:
        raise Refusal(reason)

    return refuse


def _index(item: Any, x: Tensor) -> Any:
    """One item between brackets, in a form that the program format has. Runs while recording."""
    if isinstance(item, slice):
        return trees.map_tensors(lambda bound: bound.item(), item)
    if isinstance(item, Tensor) or item is None or item is Ellipsis or scalars.is_int(item):
        return item
    index = torch.tensor(list(item) if isinstance(item, range) else item, device=x.device)
    return index if index.numel() else index.long()


def indices_of(call: Call) -> list[Any]:
    x, index = call.args[:2]
    # PyTorch reads a list that holds more than numbers as a tuple.
    is_tuple = isinstance(index, tuple) or (
        isinstance(index, list) and not all(map(scalars.is_number, index))
    )
    with call.recorder.recording():
        return [_index(item, x) for item in (index if is_tuple else [index])]


def _stacked(data: Any, like: Tensor) -> Tensor:
    if isinstance(data, (list, tuple)):
        return torch.stack([_stacked(item, like) for item in data])
    if isinstance(data, Tensor):
        return data.detach().reshape([]).to(like.dtype, copy=True)
    return torch.scalar_tensor(data, dtype=like.dtype, device=like.device)


def _literal(data_index: int, copies: bool) -> Callable[[Call], Any]:
    def literal(call: Call) -> Any:
        recorder, result = call.recorder, call.run()
        data = call.argument(data_index, "data")
        with recorder.recording():
            if isinstance(data, Tensor):
                return (
                    data.detach().to(result.dtype, copy=True) if copies else data.to(result.dtype)
                )
            if any(isinstance(x, Tensor) or scalars.varies(x) for x in trees.leaves(data)):
                return _stacked(data, result)
            # It becomes an input, or a constant of the custom op or hook that is being traced.
            if result.numel() > MAX_LITERAL_ELEMENTS or result.is_complex():
                return result.clone()
            if result.numel() == 0:
                return torch.zeros(result.shape, dtype=result.dtype, device=result.device)
            if result.dtype not in DTYPES:
                wide = torch.float64 if result.is_floating_point() else torch.int64
                return torch.tensor(data, dtype=wide, device=result.device).to(result.dtype)
        is_written_out = all(map(scalars.is_number, trees.leaves(data)))
        args = {"data": scalars.plain(data) if is_written_out else result.tolist()}
        return recorder.emit("tensor", {**args, "dtype": result.dtype}, result)

    return literal


_LEAVES_TORCH = _refuse("the tensor's data leaves PyTorch here, where it cannot be followed")
_UNRECORDED = (
    "__repr__ __format__ __len__ __hash__ requires_grad_ retain_grad share_memory_ "
    "_assert _assert_async .requires_grad= .grad="
)

# By the function's name; ".NAME" reads an attribute of a tensor, and ".NAME=" sets it.
SPECIAL_CALLS: dict[str, Callable[[Call], Any]] = {
    "size": _size,
    ".shape": _size,
    "numel": _numel,
    "nelement": _numel,
    "item": _item,
    "_local_scalar_dense": _item,
    "tolist": _tolist,
    "tensor": _literal(0, copies=True),
    "as_tensor": _literal(0, copies=False),
    "new_tensor": _literal(1, copies=True),
    **dict.fromkeys(
        ["__bool__", "__int__", "__float__", "__index__", "is_nonzero", "equal", "allclose"],
        _read_in_python,
    ),
    **dict.fromkeys(_UNRECORDED.split(), Call.run),
    **dict.fromkeys(("numpy", "__array__", "__dlpack__", "apply_", "map_"), _LEAVES_TORCH),
    ".data=": _assign_data,
    "backward": _refuse(
        "return the loss instead of calling backward(); a replay differentiates it"
    ),
}
