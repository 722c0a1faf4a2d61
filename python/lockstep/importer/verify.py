"""Checks that the program's Python source behaves as the user's file does, under PyTorch eager."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from . import trees
from .case import Case, load_module
from .errors import Refusal, describe
from .inputs import Slot, bytes_of
from .recorder import Recorder
from .tracing import Trace, widened
from .writer import is_literal

_CHUNK_ELEMENTS = 1 << 22


@dataclass
class _Outcome:
    outputs: list[Any] = field(default_factory=list)
    gradients: list[Tensor | None] = field(default_factory=list)
    contents: list[Tensor] = field(default_factory=list)
    aliases: list[int] = field(default_factory=list)
    failed_in: str = ""
    error: str = ""


def _dense(tensor: Tensor) -> Tensor:
    tensor = tensor.values() if tensor.is_nested else tensor
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _backward(outputs: Sequence[Any]) -> None:
    live = [_dense(output) for output in trees.tensors(outputs) if output.requires_grad]
    pattern = torch.tensor([1.0, -0.5, 2.0, 0.25, -1.5, 0.75, 1.25])
    cotangents = [pattern.to(x).repeat(x.numel() // 7 + 1)[: x.numel()].view(x.shape) for x in live]
    if live:
        torch.autograd.backward(live, cotangents)


def _whole_storage(tensor: Tensor) -> Tensor:
    raw = bytes_of(tensor)
    whole_elements = raw.numel() - raw.numel() % tensor.element_size()
    return raw[:whole_elements].view(tensor.dtype) if whole_elements else raw


def _observe(run: Callable[[], list[Any]], tensors: Sequence[Tensor]) -> _Outcome:
    """`tensors` are the call's inputs."""
    outcome = _Outcome()
    # Eager control flow compiles, and what one run teaches the compiler must not reach the other.
    if "torch._dynamo" in sys.modules:
        sys.modules["torch._dynamo"].reset()
    # A jagged input of the program is a view of its values, which get the gradient.
    leaves = [
        x._base if x.is_nested and not x.is_leaf and x._base is not None else x for x in tensors
    ]
    # The call may read them, as an optimizer's step does.
    earlier = [leaf.grad for leaf in leaves]
    try:
        outcome.failed_in = "forward"
        outcome.outputs = run()
        for leaf in leaves:
            leaf.grad = None
        outcome.failed_in = "backward"
        _backward(outcome.outputs)
        outcome.failed_in = ""
    except Exception as error:
        outcome.error = describe(error)
    outcome.gradients = [leaf.grad for leaf in leaves]
    for leaf, gradient in zip(leaves, earlier):
        leaf.grad = gradient
    outcome.contents = [_whole_storage(tensor) for tensor in tensors]
    addresses = [bytes_of(x).data_ptr() for x in (*tensors, *trees.tensors(outcome.outputs))]
    outcome.aliases = [addresses.index(address) if address else -1 for address in addresses]
    return outcome


def _run_original(case: Case, trace: Trace, slots: Sequence[Slot]) -> _Outcome:
    trace.inputs.restore()
    for namespace, values in trace.variables:
        namespace.update(values)
    # What lies behind an input that is no leaf is no part of the program.
    leaves: dict[int, Tensor] = {}
    for tensor in trees.tensors(trace.arguments):
        if not tensor.is_leaf and id(tensor) not in leaves:
            with_grad = any(
                slot.value is tensor and slot.view and slot.view.requires_grad for slot in slots
            )
            leaves[id(tensor)] = tensor.detach().requires_grad_(with_grad)
            for hook in (tensor._backward_hooks or {}).values():
                leaves[id(tensor)].register_hook(hook)
    passed = {**leaves, **{id(s.value): leaves[id(s.value)].clone() for s in slots if s.cloned}}
    args, kwargs = trees.map_tensors(lambda x: passed.get(id(x), x), trace.arguments)

    def run() -> list[Any]:
        result = trees.leaves(trees.map_tensors(widened, case.entry(*args, **kwargs)))
        return [result[index] for index in trace.kept_outputs]

    return _observe(run, [leaves.get(id(slot.value), slot.value) for slot in slots])


def _run_printed(entry: Any, args: Any, trace: Trace, slots: Sequence[Slot]) -> _Outcome:
    is_module = isinstance(entry, torch.nn.Module)
    state = {"PARAMETER": entry.parameters(), "BUFFER": entry.buffers()} if is_module else {}
    arguments = iter(trees.tensors(args))
    tensors = [next(state.get(slot.kind, arguments)) for slot in slots]
    for slot, tensor in zip(slots, tensors):
        # The source has only a placeholder for large data.
        if slot.view and not is_literal(slot.view.memory):
            bytes_of(tensor).copy_(slot.view.memory.saved[: bytes_of(tensor).numel()])
    return _observe(lambda: trees.leaves(entry(*args))[: len(trace.body.outputs)], tensors)


def _close(a: Any, b: Any) -> bool:
    """Composite ops are recorded as their parts, which may round differently."""
    a, b = (_dense(torch.as_tensor(x)).detach().cpu() for x in (a, b))
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if torch.equal(a, b) or not a.is_floating_point():
        return bool(torch.equal(a, b))
    tolerance = {2: 4e-2, 4: 1e-4, 8: 1e-9}[a.element_size()]
    for x, y in zip(*(t.reshape(-1).split(_CHUNK_ELEMENTS) for t in (a, b))):
        scale = max(float(x.nan_to_num(0, 0, 0).abs().max()), 1.0)
        if not torch.allclose(x.double(), y.double(), tolerance, tolerance * scale, equal_nan=True):
            return False
    return True


def _differences(slots: Sequence[Slot], expected: _Outcome, actual: _Outcome) -> Iterator[str]:
    if expected.failed_in != actual.failed_in:
        for who, outcome in (("the file", expected), ("the program", actual)):
            if outcome.failed_in:
                yield f"only {who} raises in {outcome.failed_in}: {outcome.error}"
    if expected.failed_in:
        return
    for index, (a, b) in enumerate(zip(expected.outputs, actual.outputs)):
        if not _close(a, b):
            yield f"output {index} differs"
    for index, slot in enumerate(slots):
        if not _close(expected.contents[index], actual.contents[index]):
            yield f"{slot.name} differs after the call"
        # A tensor passed twice is two inputs, each with a part of its gradient.
        parts = [
            g
            for other, g in zip(slots, actual.gradients)
            if other.value is slot.value and g is not None
        ]
        pair = [expected.gradients[index], functools.reduce(torch.add, parts) if parts else None]
        present = [gradient for gradient in pair if gradient is not None]
        if present and not _close(
            present[0], present[1] if len(present) == 2 else torch.zeros_like(present[0])
        ):
            yield f"the gradient of {slot.name} differs"


def _layouts(outcome: _Outcome) -> Any:
    outputs = [x for x in trees.tensors(outcome.outputs) if not x.is_nested]
    return outcome.aliases, [[s for s, n in zip(x.stride(), x.shape) if n > 1] for x in outputs]


def verify(recorder: Recorder, case: Case, traces: Sequence[Trace], source: str) -> None:
    """Refuses a program that differs in what a replay compares, bar aliasing and strides."""
    grad_enabled, default_dtype = torch.is_grad_enabled(), torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        printed = load_module("lockstep_printed", "<printed program>", source)
    except (AttributeError, ImportError) as error:
        raise Refusal(f"the program needs a newer PyTorch: {describe(error)}", "") from error
    torch.set_grad_enabled(grad_enabled)
    for number, (trace, args) in enumerate(zip(traces, printed["calls"]()), 1):
        slots = [slot for slot in trace.inputs.slots if slot.view]
        torch.set_default_dtype(default_dtype)
        expected = _run_original(case, trace, slots)
        torch.set_default_dtype(torch.float32)
        actual = _run_printed(printed["f"], args, trace, slots)
        if difference := next(_differences(slots, expected, actual), None):
            reason = f"the program does not behave as the file does: in call {number}, {difference}"
            causes = [f"\n  perhaps because {note}" for note in recorder.notes]
            raise Refusal(reason + "".join(causes), "")
        if expected.failed_in:
            alike = f"PyTorch eager raises in {expected.failed_in}, for file and program alike"
            recorder.notes[f"{alike}: {expected.error}"] = ""
            return
        if _layouts(expected) != _layouts(actual):
            recorder.notes[
                "the program's outputs differ from the file's in aliasing or strides"
            ] = ""
