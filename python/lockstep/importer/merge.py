"""Makes one program of the traces of all calls."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from . import trees
from .errors import Refusal
from .inputs import Slot
from .ir import Keyword, Op, Ref, Region
from .passes import renamed
from .recorder import Recorder
from .tracing import Trace

# Their numbers must be literals.
_STATIC_OPS = ("tensor", "vmap", "scan")


def _odd_call(items: Sequence[Any]) -> int:
    """The number of the first call whose item differs from call 1's, or 0."""
    return next((n for n, item in enumerate(items, 1) if repr(item) != repr(items[0])), 0)


def _differ(call: int, what: str, line: str) -> Refusal:
    return Refusal(
        f"calls 1 and {call} {what}, and a program serves all its calls; use torch.cond, or "
        "import the calls separately",
        line,
    )


class _Merger:
    def __init__(self, recorder: Recorder, traces: Sequence[Trace]) -> None:
        self._recorder = recorder
        self._traces = traces
        self._lifted: dict[str, Ref] = {}

    def region(self, regions: Sequence[Region], line: str) -> Region:
        ops = [self._op(column) for column in zip(*(region.ops for region in regions))]
        if call := _odd_call([(len(r.ops), r.params, r.outputs) for r in regions]):
            extra = [op for region in regions for op in region.ops[len(ops) :]]
            raise _differ(call, "run different ops", extra[0].line if extra else line)
        return Region(regions[0].params, ops, regions[0].outputs)

    def _op(self, ops: Sequence[Op]) -> Op:
        first = ops[0]
        if call := _odd_call([(op.name, list(op.args), op.results) for op in ops]):
            raise _differ(
                call, f"run different ops ({first.name}, {ops[call - 1].name})", first.line
            )
        args = {name: self._value([op.args[name] for op in ops], first) for name in first.args}
        regions = [self.region(column, first.line) for column in zip(*(op.regions for op in ops))]
        return dataclasses.replace(first, args=args, regions=regions)

    def _value(self, values: Sequence[Any], op: Op) -> Any:
        first, call = values[0], _odd_call(values)
        if not call:
            return first
        if all(type(value) is type(first) for value in values) and op.name not in _STATIC_OPS:
            if type(first) in (int, float) or (type(first) is bool and op.name == "cond"):
                return self._lift(values, op)
            if isinstance(first, list) and len(set(map(len, values))) == 1:
                return [self._value(column, op) for column in zip(*values)]
            if isinstance(first, slice):
                return slice(*self._value([[v.start, v.stop, v.step] for v in values], op))
            if isinstance(first, Keyword) and not _odd_call([v.name for v in values]):
                return Keyword(first.name, self._value([v.value for v in values], op))
        raise _differ(call, f"give {op.name} different arguments", op.line)

    def _lift(self, values: Sequence[Any], op: Op) -> Ref:
        """A number that Python computed where it could not be followed becomes an input."""
        key = repr(values)
        if key not in self._lifted:
            name = self._recorder.body.names.like("number")
            self._lifted[key] = Ref(name)
            for trace, value in zip(self._traces, values):
                trace.inputs.slots.append(Slot(name, type(value).__name__.upper(), value))
            note = (
                f"a number that Python computes differs between calls, and becomes the input {name}"
            )
            self._recorder.notes[note] = op.line
        return self._lifted[key]


def _can_be_state(column: Sequence[Slot], traces: Sequence[Trace]) -> bool:
    """Module state has a storage to itself and the same view in every call."""
    forms = []
    for slot, trace in zip(column, traces):
        view = slot.view
        if view is None or trace.inputs.shares_memory(slot) or slot.kind != column[0].kind:
            return False
        forms.append(
            (
                view.memory.dtype,
                view.memory.size,
                view.sizes,
                view.strides,
                view.offset,
                view.requires_grad,
            )
        )
    return not _odd_call(forms)


def _merge_inputs(traces: Sequence[Trace]) -> None:
    for column in zip(*(trace.inputs.slots for trace in traces)):
        is_state = [slot.kind in ("PARAMETER", "BUFFER") for slot in column]
        if any(is_state) and not _can_be_state(column, traces):
            for slot in (slot for slot, state in zip(column, is_state) if state):
                slot.kind = "TENSOR"
        name = column[0].name
        if call := _odd_call([(slot.kind, slot.list_name) for slot in column]):
            kinds = f"{column[0].kind.lower()}, {column[call - 1].kind.lower()}"
            raise _differ(call, f"pass different kinds of value for {name} ({kinds})", "")
        # Hooks matter only in the calls where the input requires a gradient.
        is_live = [bool(slot.view and slot.view.requires_grad) for slot in column]
        hooks = column[is_live.index(True)].hooks if any(is_live) else []
        for slot, live in zip(column, is_live):
            slot.hooks = slot.hooks if live else hooks
        if call := _odd_call([slot.hooks for slot in column]):
            raise _differ(call, f"have different hooks on {name}", "")
    if call := _odd_call([len(trace.inputs.slots) for trace in traces]):
        raise _differ(call, "have different numbers of inputs", "")


def _rename_inputs(traces: Sequence[Trace]) -> None:
    """Gives every call the names of the first: one buffer may be a new, unnamed tensor in each."""
    for trace in traces[1:]:
        pairs = list(zip(trace.inputs.slots, traces[0].inputs.slots))
        trace.body = renamed(trace.body, {slot.name: first.name for slot, first in pairs})
        for slot, first in pairs:
            slot.name = first.name


def merge(recorder: Recorder, traces: Sequence[Trace]) -> Region:
    """The body for all calls. Afterwards every trace has the same inputs."""
    if call := _odd_call([len(trees.leaves(trace.arguments)) for trace in traces]):
        raise _differ(call, "pass different numbers of arguments", "")
    _rename_inputs(traces)
    body = _Merger(recorder, traces).region([trace.body for trace in traces], "")
    _merge_inputs(traces)
    for column in zip(*(trace.custom_ops for trace in traces)):
        if call := _odd_call(column):
            raise _differ(call, f"run {column[0].name} differently", column[0].line)
    return body
