"""Records the constructors of jagged tensors, which are Python that calls private ops."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch import Tensor
from torch.nested._internal.nested_tensor import NestedTensor

from . import scalars
from .errors import Refusal
from .patches import Function, Patches
from .recorder import Recorder
from .special_calls import Call

_INTERNAL = "torch.nested._internal.nested_tensor"


def _from_jagged(
    recorder: Recorder,
    real: Function,
    values: Tensor,
    offsets: Tensor | None = None,
    lengths: Tensor | None = None,
    jagged_dim: int | None = None,
    min_seqlen: int | None = None,
    max_seqlen: int | None = None,
) -> Any:
    if jagged_dim not in (None, 1):
        raise Refusal("a program's jagged values are ragged in dimension 1")
    if min_seqlen is not None or max_seqlen is not None:
        recorder.note("min_seqlen and max_seqlen are left out")
    if offsets is None and lengths is not None:
        offsets, lengths = torch.nn.functional.pad(lengths.cumsum(0), (1, 0)), None
    # The hints decide how far to_padded_tensor pads.
    hints = {"min_seqlen": min_seqlen, "max_seqlen": max_seqlen} if min_seqlen or max_seqlen else {}
    with recorder.paused():
        result = real(values, offsets, lengths, **scalars.plain(hints))
    args = {"values": values, "offsets": offsets, "lengths": lengths}
    return recorder.emit("nested_tensor_from_jagged", args, result)


def _view_from_offsets(
    _: Recorder,
    __: Function,
    values: Tensor,
    offsets: Tensor,
    *args: Any,
    ragged_idx: int = 1,
    **kwargs: Any,
) -> Any:
    lengths = args[0] if args and isinstance(args[0], Tensor) else kwargs.get("lengths")
    return torch.nested.nested_tensor_from_jagged(values, offsets, lengths, ragged_idx)


def _from_rows(detaches: bool) -> Function:
    def from_rows(
        recorder: Recorder,
        real: Function,
        rows: Any,
        dtype: Any = None,
        device: Any = None,
        layout: Any = None,
        **options: Any,
    ) -> Any:
        if layout is not torch.jagged:
            raise Refusal("a program's nested tensors have layout=torch.jagged")
        rows = [row if isinstance(row, Tensor) else torch.as_tensor(row) for row in rows]
        values = torch.cat(rows).detach() if detaches else torch.cat(rows)
        ends = itertools.accumulate(row.size(0) for row in rows)
        offsets = torch.tensor([0, *ends], device=values.device)
        args = {"values": values.to(dtype) if dtype else values, "offsets": offsets}
        with recorder.paused():
            result = real(rows, dtype=dtype, device=device, layout=layout, **options)
        return recorder.emit("nested_tensor_from_jagged", args, result)

    return from_rows


def _narrow(
    _: Recorder, __: Function, tensor: Tensor, dim: int, start: Any, length: Any, layout: Any = None
) -> Any:
    if layout is not torch.jagged or dim != 1:
        raise Refusal("a program's nested tensors have layout=torch.jagged, ragged in dimension 1")
    rows, width = tensor.shape[:2]
    starts, lengths = (
        torch.as_tensor(x, device=tensor.device).expand(rows) for x in (start, length)
    )
    starts = starts + torch.arange(0, rows, device=tensor.device) * width
    offsets = torch.cat([starts, starts[-1:] + lengths[-1:]])
    return torch.nested.nested_tensor_from_jagged(tensor.flatten(0, 1), offsets, lengths.clone())


def _from_padded(
    recorder: Recorder, real: Function, padded: Tensor, offsets: Tensor, *args: Any, **kwargs: Any
) -> Any:
    with recorder.paused():
        result = real(padded, offsets, *scalars.plain(args), **scalars.plain(kwargs))
        total = kwargs.get("sum_S") or result._values.size(0)
    return recorder.emit(
        "nested_from_padded", {"padded": padded, "offsets": offsets, "total_length": total}, result
    )


def _offsets(recorder: Recorder, real: Function, nested: Tensor) -> Any:
    offsets = real(nested)
    if recorder.scope.find(offsets) is not None:
        return offsets
    return recorder.emit("offsets", {"input": nested}, offsets)


def to_padded(call: Call) -> Any:
    """Gives the op the size of its result, which a program always states."""
    nested, padding = call.argument(0, "input"), call.argument(1, "padding")
    result = call.run()
    args = {
        "input": nested,
        "padding": padding,
        "output_size": call.argument(2, "output_size") or result.shape,
    }
    return call.recorder.emit("to_padded_tensor", args, result)


def install(patches: Patches) -> None:
    patches.substitute("torch.nested", "nested_tensor_from_jagged", _from_jagged)
    patches.substitute("torch.nested", "nested_tensor", _from_rows(detaches=True))
    patches.substitute("torch.nested", "as_nested_tensor", _from_rows(detaches=False))
    patches.substitute("torch.nested", "narrow", _narrow)
    patches.substitute(_INTERNAL, "nested_view_from_values_offsets", _view_from_offsets)
    patches.substitute(_INTERNAL, "nested_view_from_values_offsets_lengths", _view_from_offsets)
    patches.substitute(_INTERNAL, "nested_from_padded", _from_padded)
    patches.replace_attribute(NestedTensor, "offsets", patches.while_recording(_offsets))
