"""Writes the program as proto3 JSON, with its large storages in the data file beside it."""

from __future__ import annotations

import ctypes
import hashlib
import json
from collections.abc import Sequence
from typing import IO

from . import ir
from .inputs import Memory, Slot
from .ir import Json, Region
from .recorder import MAX_LITERAL_ELEMENTS
from .tracing import Trace


def is_literal(memory: Memory) -> bool:
    return memory.size <= MAX_LITERAL_ELEMENTS or memory.holds_offsets


class _DataFile:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._ranges: dict[bytes, Json] = {}  # Calls mostly share their parameters' data.

    def storage(self, memory: Memory) -> Json:
        described = {"name": memory.name, "dtype": ir.DTYPES[memory.dtype], "size": memory.size}
        return {**described, "data": self._data(memory)}

    def _data(self, memory: Memory) -> Json:
        length = memory.size * memory.dtype.itemsize
        if length == 0:
            return {}
        if is_literal(memory):
            values = memory.saved[:length].view(memory.dtype).tolist()
            if memory.dtype.is_floating_point:
                return {"reals": [ir.float_json(value) for value in values]}
            return {"ints": [str(int(value)) for value in values]}
        raw = memoryview((ctypes.c_char * length).from_address(memory.saved.data_ptr()))
        digest = hashlib.sha256(raw).digest()
        if digest not in self._ranges:
            self._ranges[digest] = {"offset": self._file.tell(), "length": length}
            self._file.write(raw)
        return {"file": self._ranges[digest]}


def _input(column: Sequence[Slot]) -> Json:
    slot = column[0]
    rank = min(len(other.view.sizes) if other.view else 0 for other in column)
    return {
        "name": slot.name,
        "kind": slot.kind,
        "list": slot.list_name,
        "hooks": [ir.hook_json(hook) for hook in slot.hooks],
        "dynamic_dims": sorted({d for other in column for d in other.dynamic_dims if d < rank}),
    }


def _binding(slot: Slot) -> Json:
    view = slot.view
    if view is None:
        return {"input": slot.name, **({} if slot.value is None else ir.arg_json(slot.value))}
    return {
        "input": slot.name,
        "storage": view.memory.name,
        "sizes": view.sizes,
        "strides": view.strides,
        "offset": view.offset,
        "requires_grad": view.requires_grad,
        "offsets": view.offsets.name if view.offsets else "",
        "lengths": view.lengths.name if view.lengths else "",
    }


def write_program(path: str, body: Region, traces: Sequence[Trace], options: Json) -> None:
    with open(f"{path}.data", "wb") as file:
        data = _DataFile(file)
        calls = [
            {
                "storages": [data.storage(memory) for memory in trace.inputs.memories],
                "bindings": [_binding(slot) for slot in trace.inputs.slots],
                "cotangent": {"seed": number},
            }
            for number, trace in enumerate(traces, 1)
        ]
    program = {
        "format_version": 1,
        "inputs": [_input(column) for column in zip(*(trace.inputs.slots for trace in traces))],
        "custom_ops": [ir.custom_op_json(op) for op in traces[0].custom_ops],
        "ops": [ir.op_json(op) for op in body.ops],
        "outputs": body.outputs,
        "calls": calls,
        "options": options,
    }
    with open(path, "w", encoding="utf-8") as text:
        json.dump(program, text, separators=(",", ":"))
