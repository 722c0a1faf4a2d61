"""Runs the file's calls and records each one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from . import builtin_calls, control_flow, hooks, jagged, passes, scalars, transforms, trees
from .case import Arguments, Case, as_arguments
from .catalogue import Catalogue
from .custom_ops import CustomOps
from .dispatch import Dispatcher
from .errors import Refusal, describe, is_own_fault, raising_line
from .inputs import Inputs
from .ir import DTYPES, CustomOp, Op, Ref, Region
from .patches import Patches
from .recorder import Recorder
from .registrations import Registrations
from .settings import Settings
from .special_calls import Call

_MAX_CALLS = 64


@dataclass
class Trace:
    arguments: Arguments
    variables: list[tuple[dict[str, Any], dict[str, Any]]]
    inputs: Inputs
    body: Region
    custom_ops: list[CustomOp]
    kept_outputs: list[int]  # Positions among the leaves of the result.


def _constant_leaves(calls: Sequence[Arguments]) -> set[int]:
    """The positions of the leaves whose value, or for a tensor whose shape, no call changes."""

    def summary(leaf: Any) -> str:
        if isinstance(leaf, torch.Tensor):
            return "nested" if leaf.is_nested else repr(leaf.shape)
        return repr(leaf) if scalars.is_number(leaf) else ""

    columns = zip(*(map(summary, trees.leaves(call)) for call in calls))
    return {index for index, column in enumerate(columns) if len(set(column)) == 1}


class Tracer:
    def __init__(self, catalogue: Catalogue) -> None:
        self.recorder = Recorder()
        self.settings = Settings(self.recorder)
        self._registrations = Registrations(self.recorder)
        self._dispatcher = Dispatcher(self.recorder, catalogue)
        self._dispatcher.foreign_op = self._call_foreign_op
        self._dispatcher.special_calls.update(
            grad=transforms.autograd_grad,
            to_padded_tensor=jagged.to_padded,
            nested_to_padded_tensor=jagged.to_padded,
            register_hook=lambda call: hooks.register_in_body(self._registrations.custom_ops, call),
        )
        self.recorder.mode = self._dispatcher

    def _call_foreign_op(self, call: Call) -> Any:
        if isinstance(call.func, torch._ops.HigherOrderOperator):
            return control_flow.call_higher_order_op(call)
        return self._registrations.call_library_op(call)

    def trace(self, load: Callable[[], Case]) -> tuple[Case, list[Trace]]:
        patches = Patches(self.recorder)
        for part in (
            transforms,
            control_flow,
            jagged,
            self._registrations,
            self.settings,
            self._dispatcher,
        ):
            part.install(patches)
        patches.apply()
        try:
            case = load()
            return case, self._trace_calls(case)
        except (Exception, SystemExit) as error:
            if is_own_fault(error):
                raise
            raise Refusal(f"raises {describe(error)}", raising_line(error)) from error
        finally:
            patches.undo()

    def _trace_calls(self, case: Case) -> list[Trace]:
        calls = case.calls()
        self.settings.read(case.namespace)
        # A generator may set state up for each call, so nothing is known of the later ones.
        known = [as_arguments(call) for call in calls] if isinstance(calls, Sequence) else []
        constant = _constant_leaves(known)
        shapes = [i for i, leaf in enumerate(trees.leaves(known[:1])) if leaf is not None]
        sizes_vary = self.settings.dynamic or not known or not constant.issuperset(shapes)

        traces = []
        for call in itertools.islice(calls, _MAX_CALLS + 1):
            self.recorder.sizes_vary = sizes_vary
            traces.append(self._trace_call(case, as_arguments(call), constant))
        if not 0 < len(traces) <= _MAX_CALLS:
            raise Refusal(f"calls() must give 1 to {_MAX_CALLS} calls", "")
        return traces

    def _trace_call(self, case: Case, arguments: Arguments, constant: set[int]) -> Trace:
        recorder = self.recorder
        variables = case.variables(arguments)
        inputs = Inputs(recorder, case.tensor_names(arguments))
        recorder.start(inputs.capture)
        self._registrations.custom_ops = CustomOps(recorder)
        args, kwargs = inputs.add_arguments(case.entry, *arguments, constant)
        inner = [s for s in inputs.slots if s.view and s.view.requires_grad and not s.value.is_leaf]
        versions = [slot.value._version for slot in inner]

        kept = self._record_body(case, args, kwargs)
        body = recorder.body.region
        for slot, version in zip(inner, versions):
            if slot.value._version != version:
                if inputs.shares_memory(slot):
                    reason = "requires a gradient, overlaps another input and is written to"
                    raise Refusal(f"{slot.name} {reason}; take the views inside the function", "")
                recorder.note(
                    f"{slot.name} is no leaf and is written to, so the body clones it first"
                )
                leaf = recorder.body.names.like(f"{slot.name}_leaf")
                body.ops.insert(0, Op("clone", {"input": Ref(leaf)}, [slot.name]))
                slot.name, slot.cloned = leaf, True
        for slot in inputs.slots:
            # A write gave it a gradient history, which a program's module state may not have.
            if slot.kind == "BUFFER" and slot.value.requires_grad:
                slot.kind = "TENSOR"
            if slot.view and slot.view.requires_grad:
                slot.hooks = hooks.hooks_of(recorder, slot.value)
        return Trace(arguments, variables, inputs, passes.tidy(body), recorder.custom_ops, kept)

    def _record_body(self, case: Case, args: Any, kwargs: Any) -> list[int]:
        recorder = self.recorder
        case.namespace[builtin_calls.HOOK] = builtin_calls.tracking
        try:
            with recorder.recording(), torch.set_grad_enabled(not self.settings.no_grad):
                result = trees.leaves(
                    trees.map_tensors(self._observable, case.entry(*args, **kwargs))
                )
        except Exception as error:
            if not self._end_at_failed_op(error):
                raise
            return []
        finally:
            case.namespace[builtin_calls.HOOK] = builtin_calls.unchanged
        values = [
            recorder.encode(x) if isinstance(x, (torch.Tensor, scalars.Tracked)) else None
            for x in result
        ]
        if any(scalars.is_number(x) and not isinstance(v, Ref) for x, v in zip(result, values)):
            recorder.note("outputs that are Python constants are left out")
        kept = {index: value for index, value in enumerate(values) if isinstance(value, Ref)}
        recorder.body.region.outputs = list(kept.values())
        return list(kept)

    def _observable(self, output: torch.Tensor) -> torch.Tensor:
        if output.dtype in DTYPES:
            return output
        self.recorder.note(
            f"an output of {output.dtype} is converted, since a program cannot return it"
        )
        return widened(output)

    def _end_at_failed_op(self, error: Exception) -> bool:
        """In a file about a fault of eager itself, the op that raises is the program's last."""
        failed = self._dispatcher.failed
        if self.settings.mode != "eager" or failed is None or failed.error is not error:
            return False
        body = self.recorder.body
        op = self.recorder.append(failed.name, failed.args)
        op.results = [body.names.fresh() for _ in range(abs(failed.results))]
        body.region.outputs = list(op.results)
        self.recorder.notes["the program ends with this op, which raises"] = raising_line(error)
        return True


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor in a dtype that the program format has."""
    if tensor.dtype in DTYPES:
        return tensor
    if tensor.is_complex():
        return torch.view_as_real(tensor)
    return tensor.to(torch.float32 if tensor.is_floating_point() else torch.int64)
