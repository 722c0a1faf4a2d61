"""Records torch.func's transforms, and torch.autograd.grad, as ops with regions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import passes, trees
from .errors import Refusal
from .ir import Region
from .patches import Function, Patches
from .recorder import Recorder
from .special_calls import Call


class _Traced:
    """The user's function, as a real transform calls it: once, with its own wrapped tensors."""

    def __init__(self, recorder: Recorder, function: Function) -> None:
        self._recorder = recorder
        self._function = function
        self.region = Region()

    def __call__(self, *args: Any) -> Any:
        self.region, result = self._recorder.trace(
            trees.tensors(args), lambda: self._function(*args)
        )
        return result


def _of_chosen(
    func: Function, argnums: Any, args: Sequence[Any], kwargs: Any
) -> tuple[Function, Any]:
    """`func` as a function of the argument or arguments that `argnums` names, and their value."""
    single = isinstance(argnums, int)

    def partial(chosen: Any) -> Any:
        merged = list(args)
        for index, value in [(argnums, chosen)] if single else zip(argnums, chosen):
            merged[index] = value
        return func(*merged, **kwargs)

    return partial, args[argnums] if single else tuple(args[index] for index in argnums)


def _vmap(
    recorder: Recorder,
    real: Function,
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    *_: Any,
    **options: Any,
) -> Function:
    def mapped(*args: Any, **kwargs: Any) -> Any:
        if options.get("chunk_size"):
            recorder.note("vmap's chunk_size is left out")
        traced = _Traced(recorder, lambda *inner: func(*inner, **kwargs))
        # A program batches every output, so one that the caller wants unbatched is an entry.
        batched_dims = trees.map_leaves(lambda dim: dim or 0, out_dims)
        with recorder.paused():
            result = real(traced, in_dims, batched_dims, "same")(*args)
        op_args = {
            "inputs": trees.tensors(args),
            "in_dims": trees.spread(in_dims, args),
            "out_dims": trees.spread(batched_dims, result),
        }
        result = recorder.emit("vmap", op_args, result, [traced.region])
        pairs = zip(trees.tensors(result), trees.spread(out_dims, result))
        return trees.with_tensors(result, [x[0] if dim is None else x for x, dim in pairs])

    return mapped


def _grad(
    recorder: Recorder, real: Function, func: Function, argnums: Any = 0, has_aux: bool = False
) -> Function:
    def gradient(*args: Any, **kwargs: Any) -> Any:
        partial, chosen = _of_chosen(func, argnums, args, kwargs)
        traced = _Traced(recorder, partial)
        with recorder.paused():
            result = real(traced, has_aux=has_aux)(chosen)
        return recorder.emit("grad", {"inputs": trees.tensors(chosen)}, result, [traced.region])

    return gradient


def _grad_and_value(
    _: Recorder, __: Function, func: Function, argnums: Any = 0, has_aux: bool = False
) -> Function:
    def with_value(*args: Any, **kwargs: Any) -> Any:
        result = func(*args, **kwargs)
        return result[0] if has_aux else result, result

    gradient: Function = torch.func.grad(with_value, argnums, has_aux=True)
    return gradient


def _jvp(
    recorder: Recorder,
    real: Function,
    func: Function,
    primals: Any,
    tangents: Any,
    *,
    strict: bool = False,
    has_aux: bool = False,
) -> Any:
    traced = _Traced(recorder, func)
    with recorder.paused():
        result = real(traced, primals, tangents, strict=strict)
    args = {"primals": trees.tensors(primals), "tangents": trees.tensors(tangents)}
    value, tangent = recorder.emit("jvp", args, result, [traced.region])
    return (value[0], tangent[0], value[1]) if has_aux else (value, tangent)


def _jacfwd(
    recorder: Recorder,
    real: Function,
    func: Function,
    argnums: Any = 0,
    has_aux: bool = False,
    **_: Any,
) -> Function:
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        partial, chosen = _of_chosen(func, argnums, args, kwargs)
        inputs = trees.tensors(chosen)

        def for_input(index: int) -> Any:
            def of_input(x: Tensor) -> Any:
                result = partial(
                    trees.with_tensors(chosen, [*inputs[:index], x, *inputs[index + 1 :]])
                )
                return result[0] if has_aux else result

            traced = _Traced(recorder, of_input)
            with recorder.paused():
                result = real(traced)(inputs[index])
            return recorder.emit("jacfwd", {"input": inputs[index]}, result, [traced.region])

        columns = [for_input(index) for index in range(len(inputs))]
        rows = zip(*map(trees.tensors, columns))
        result = trees.with_tensors(columns[0], (trees.with_tensors(chosen, row) for row in rows))
        return (result, partial(chosen)[1]) if has_aux else result

    return jacobian


def _weighted_sum(values: Any, weights: Sequence[Tensor | None]) -> Tensor:
    pairs = zip(trees.tensors(values), weights)
    products = [value if weight is None else value * weight for value, weight in pairs]
    terms = [product.sum() if product.dim() else product for product in products]
    return sum(terms[1:], terms[0])


def _vjp(
    recorder: Recorder, _: Function, func: Function, *primals: Any, has_aux: bool = False
) -> Any:
    recorder.note("vjp is written with grad")

    def pullback(cotangents: Any, **_: Any) -> Any:
        def loss(inputs: Any) -> Tensor:
            result = func(*inputs)
            return _weighted_sum(result[0] if has_aux else result, trees.tensors(cotangents))

        return torch.func.grad(loss)(primals)

    result = func(*primals)
    return (result[0], pullback, result[1]) if has_aux else (result, pullback)


def _jacrev(
    recorder: Recorder,
    _: Function,
    func: Function,
    argnums: Any = 0,
    *,
    has_aux: bool = False,
    **__: Any,
) -> Function:
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        recorder.note("jacrev is written with vmap and grad")
        partial, chosen = _of_chosen(func, argnums, args, kwargs)
        result = partial(chosen)
        value = result[0] if has_aux else result

        def of_output(index: int, output: Tensor) -> Any:
            def loss(inputs: Any, cotangent: Tensor) -> Tensor:
                return _weighted_sum(trees.tensors(partial(inputs))[index], [cotangent])

            size = output.numel()
            basis = torch.eye(size, size, dtype=output.dtype, device=output.device)
            rows = torch.vmap(lambda row: torch.func.grad(loss)(chosen, row.view(output.shape)))(
                basis
            )
            return trees.map_tensors(lambda t: t.reshape(output.shape + t.shape[1:]), rows)

        blocks = [of_output(index, output) for index, output in enumerate(trees.tensors(value))]
        matrix = trees.with_tensors(value, blocks)
        return (matrix, result[1]) if has_aux else matrix

    return jacobian


def _inline(recorder: Recorder, _: Function, function: Function, *args: Any, **kwargs: Any) -> Any:
    recorder.note("checkpointing is left out")
    own = ("use_reentrant", "context_fn", "determinism_check", "debug", "preserve_rng_state")
    return function(*args, **{key: value for key, value in kwargs.items() if key not in own})


def autograd_grad(call: Call) -> Any:
    """A `grad` op whose region repeats the ops between the inputs and the outputs."""
    if call.func is not torch.autograd.grad:
        return NotImplemented
    recorder, scope = call.recorder, call.recorder.scope
    outputs, inputs = trees.tensors(call.args[0]), trees.tensors(call.args[1])
    weights = call.kwargs.get("grad_outputs")
    with recorder.recording(), torch.enable_grad():
        loss = _weighted_sum(outputs, trees.leaves(weights) + [None] * len(outputs))
    result = call.run()

    region = Region([recorder.ref(x) for x in inputs], [], [recorder.ref(loss)])
    dependent = set(region.params)
    for op in passes.needed_for(region.outputs, scope.region.ops):
        if dependent & passes.uses([op]) and not dependent.intersection(op.results):
            region.ops.append(op)
            dependent.update(op.results)
    if any(not op.results for op in region.ops) or len(trees.tensors(result)) < len(inputs):
        raise Refusal("torch.autograd.grad is kept only for used inputs and without in-place ops")
    defined = list(region.params)
    for op in region.walk():
        defined += op.results + [name for inner in op.regions for name in inner.params]
    region = passes.renamed(region, {name: scope.names.fresh() for name in defined})

    recorder.note("torch.autograd.grad is written with torch.func.grad")
    result = recorder.emit("grad", {"inputs": inputs}, result, [region])
    with recorder.recording():
        return (
            result if call.kwargs.get("create_graph") else trees.map_tensors(Tensor.detach, result)
        )


def install(patches: Patches) -> None:
    transforms: dict[str, Function] = {
        "vmap": _vmap,
        "grad": _grad,
        "grad_and_value": _grad_and_value,
        "jacfwd": _jacfwd,
        "jacrev": _jacrev,
    }
    for name, substitute in transforms.items():
        patches.substitute_transform("torch.func", name, substitute)
    patches.substitute("torch.func", "jvp", _jvp)
    patches.substitute("torch.func", "vjp", _vjp)
    patches.substitute("torch.utils.checkpoint", "checkpoint", _inline)
