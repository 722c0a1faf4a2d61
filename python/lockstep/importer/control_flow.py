"""Records cond, while_loop and scan.

PyTorch's own versions call the compiler, so these run as Python and record each region once.
"""

from __future__ import annotations

import importlib
from typing import Any

import torch
from torch import Tensor

from . import scalars, trees
from .errors import Refusal
from .functorch_state import is_batched
from .ir import Region
from .patches import Function, Patches
from .recorder import Recorder
from .special_calls import Call

_MAX_TRIPS = 1000


def _params(recorder: Recorder, args: Any) -> Any:
    """New objects, to tell a param from the same tensor read through a closure."""
    with recorder.paused():
        return trees.map_tensors(lambda x: x if x.is_nested else x[...], args)


def _trace(recorder: Recorder, function: Function, args: Any) -> tuple[Region, Any]:
    params = _params(recorder, args)
    return recorder.trace(trees.tensors(params), lambda: function(*params))


def _repeat(recorder: Recorder, function: Function, args: Any) -> Any:
    """A later trip. It is recorded and thrown away, so that control flow inside stays Python."""
    params = _params(recorder, args)
    with recorder.region(trees.tensors(params), discarded=True), recorder.recording():
        return _numbers_as_tensors(function(*params))


def _only_tensors(tree: Any, what: str) -> None:
    if any(not isinstance(leaf, Tensor) and leaf is not None for leaf in trees.leaves(tree)):
        raise Refusal(f"{what} must be tensors in a program")


def _cond(
    recorder: Recorder, _: Any, pred: Any, true_fn: Function, false_fn: Function, operands: Any = ()
) -> Any:
    if not isinstance(pred, (Tensor, scalars.Tracked)):
        pred = bool(pred)
    elif (
        not isinstance(pred, scalars.TrackedBool) and getattr(pred, "dtype", None) is not torch.bool
    ):
        pred = pred != 0
    regions, results = zip(*(_trace(recorder, branch, operands) for branch in (true_fn, false_fn)))
    _only_tensors(results, "the results of cond")
    with recorder.paused():
        if isinstance(pred, Tensor) and is_batched(pred):
            pairs = zip(*map(trees.tensors, results))
            result = trees.with_tensors(
                results[0], (torch.where(pred.reshape([]), *pair) for pair in pairs)
            )
        else:
            result = results[0 if pred else 1]
    return recorder.emit(
        "cond", {"pred": pred, "operands": trees.tensors(operands)}, result, regions
    )


def _while_loop(
    recorder: Recorder, _: Any, cond_fn: Function, body_fn: Function, carried_inputs: Any
) -> Any:
    if any(map(scalars.is_number, trees.leaves(carried_inputs))):
        recorder.note("the numbers that while_loop carries become 0-d tensors")
    start = _numbers_as_tensors(carried_inputs)
    condition, goes_on = _trace(recorder, cond_fn, start)
    _only_tensors(goes_on, "the results of while_loop's condition")
    body, carries = _trace(recorder, lambda *c: _numbers_as_tensors(body_fn(*c)), start)
    with recorder.paused():
        # With a batched condition only the shapes of the carries are right, which is enough.
        if not is_batched(goes_on):
            carries = _finish_loop(recorder, cond_fn, body_fn, start, carries) if goes_on else start
    result = tuple(trees.tensors(carries))
    return recorder.emit("while_loop", {"carries": trees.tensors(start)}, result, [condition, body])


def _numbers_as_tensors(tree: Any) -> Any:
    return trees.map_leaves(lambda x: torch.tensor(x) if scalars.is_number(x) else x, tree)


def _finish_loop(
    recorder: Recorder, cond_fn: Function, body_fn: Function, form: Any, carries: Any
) -> Any:
    for _ in range(_MAX_TRIPS):
        carries = trees.with_tensors(form, trees.tensors(carries))
        goes_on = _repeat(recorder, cond_fn, carries)
        if is_batched(goes_on) or not goes_on:
            return carries
        carries = _repeat(recorder, body_fn, carries)
    raise Refusal(f"the loop makes more than {_MAX_TRIPS} trips")


def _scan(
    recorder: Recorder,
    _: Any,
    combine_fn: Function,
    init: Any,
    xs: Any,
    *,
    dim: int = 0,
    reverse: bool = False,
    length: int | None = None,
) -> Any:
    if not trees.tensors(xs):
        counter = torch.zeros(length or 0, dtype=torch.int64)
        return _scan(recorder, None, lambda carry, _: combine_fn(carry, None), init, counter)
    with recorder.paused():
        dim = scalars.plain_number(dim) % trees.tensors(xs)[0].dim()
        steps = [
            trees.with_tensors(xs, row) for row in zip(*(x.unbind(dim) for x in trees.tensors(xs)))
        ]
    if not steps:
        raise Refusal("a scan needs at least one step to be recorded")
    order = -1 if reverse else 1
    region, (carry, y) = _trace(recorder, combine_fn, (init, steps[::order][0]))
    with recorder.paused():
        ys = [trees.tensors(y)]
        for step in steps[::order][1:]:
            carry, y = _repeat(recorder, combine_fn, (carry, step))
            ys.append(trees.tensors(y))
        stacked = trees.with_tensors(y, (torch.stack(column) for column in zip(*ys[::order])))
    args = {"init": trees.tensors(init), "xs": trees.tensors(xs), "dim": dim, "reverse": reverse}
    carry, stacked = recorder.emit("scan", args, (carry, stacked), [region])
    if dim != 0 and _scan_keeps_dim():
        stacked = trees.map_tensors(lambda t: t.movedim(0, dim) if dim < t.dim() else t, stacked)
    return carry, stacked


def _scan_keeps_dim() -> bool:
    """Whether this PyTorch stacks a scan's outputs along its `dim`; older ones use dimension 0."""
    module = importlib.import_module("torch._higher_order_ops.scan")
    with open(str(module.__file__), encoding="utf-8") as source:
        return "movedim(elem, 0, dim)" in source.read()


def _map(recorder: Recorder, _: Any, f: Function, xs: Any, *args: Any) -> Any:
    recorder.note("map is written as a scan")
    return _scan(
        recorder, None, lambda unused, x: (unused.clone(), f(x, *args)), torch.zeros([]), xs
    )[1]


def _associative_scan(
    recorder: Recorder,
    _: Any,
    combine_fn: Function,
    xs: Any,
    dim: int,
    reverse: bool = False,
    combine_mode: str = "",
) -> Any:
    recorder.note("associative_scan is written as a scan")

    def step(carry: Any, x: Any) -> Any:
        combined = combine_fn(carry, x)
        return combined, trees.map_tensors(torch.clone, combined)

    rows = trees.map_tensors(lambda x: (x.flip(dim) if reverse else x).movedim(dim, 0), xs)
    first = trees.map_tensors(lambda x: x[0].clone().contiguous(), rows)
    rest = _scan(recorder, None, step, first, trees.map_tensors(lambda x: x[1:], rows))[1]
    pairs = zip(trees.tensors(first), trees.tensors(rest))
    joined = [torch.cat([head[None], tail]).movedim(0, dim) for head, tail in pairs]
    return trees.with_tensors(xs, [x.flip(dim) if reverse else x for x in joined])


def call_higher_order_op(call: Call) -> Any:
    """For code that calls torch.ops.higher_order directly."""
    name = call.func.name()
    with call.recorder.recording():
        if name == "cond":
            return _cond(call.recorder, None, *call.args)
        if name == "while_loop":
            cond_fn, body_fn, carries, extra = call.args
            return _while_loop(
                call.recorder,
                None,
                lambda *c: cond_fn(*c, *extra),
                lambda *c: body_fn(*c, *extra),
                carries,
            )
    raise Refusal(f"a program cannot hold the higher-order op {name}")


def install(patches: Patches) -> None:
    substitutes: dict[str, Function] = {
        "cond": _cond,
        "while_loop": _while_loop,
        "scan": _scan,
        "map": _map,
        "associative_scan": _associative_scan,
    }
    for name, substitute in substitutes.items():
        patches.substitute(f"torch._higher_order_ops.{name}", name, substitute)
