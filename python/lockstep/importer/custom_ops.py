"""Turns a custom op's Python functions into a definition: a body and its rules."""

from __future__ import annotations

import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from . import passes, scalars, trees
from .errors import Refusal, describe, user_line
from .functorch_state import example, is_batched, outside_transforms
from .ir import NO_GRADIENT, CustomOp, Region
from .patches import Function
from .recorder import Names, Recorder

_EXAMPLE_BATCH = 2


class Context:
    """The `ctx` of the user's functions while they are recorded."""

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.needs_input_grad = tuple(
            any(t.is_floating_point() for t in trees.tensors(a)) for a in args
        )
        self.saved_tensors: tuple[Any, ...] = ()
        self.saved_for_forward: tuple[Any, ...] = ()
        self.dirty: tuple[Tensor, ...] = ()
        self.non_differentiable: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    def save_for_forward(self, *tensors: Any) -> None:
        self.saved_for_forward = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        self.dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self.non_differentiable = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """A program's rules always get zeros for what is missing."""


@dataclass
class Source:
    """A custom op as the user wrote it, with the signatures of an autograd.Function's methods."""

    identity: Any
    name: str
    kind: str
    forward: Function  # Takes a Context first.
    setup_context: Function | None = None
    rules: dict[str, Function] = field(default_factory=dict)
    mutated: list[int] = field(default_factory=list)  # Positions among the arguments.


@dataclass
class Definition:
    name: str
    dirty: list[int] = field(default_factory=list)  # Inputs that an autograd.Function overwrites.
    non_differentiable: list[int] = field(default_factory=list)  # Outputs.


def _positions(chosen: Any, tensors: list[Tensor]) -> list[int]:
    return [
        i for i, tensor in enumerate(tensors) if any(tensor is t for t in trees.tensors(chosen))
    ]


def _shares_memory(a: Tensor, b: Tensor) -> bool:
    return a is b or (not a.is_nested and not b.is_nested and torch._C._is_alias_of(a, b))


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _fit_gradient(gradient: Tensor, x: Tensor) -> Tensor:
    """What autograd does with a gradient that is broadcast, or of another dtype."""
    if gradient.dim() > x.dim():
        gradient = gradient.sum(list(range(gradient.dim() - x.dim())))
    sizes = enumerate(zip(scalars.plain(gradient.shape), scalars.plain(x.shape)))
    if stretched := [dim for dim, (has, wanted) in sizes if has != wanted]:
        gradient = gradient.sum(stretched, keepdim=True)
    return gradient if gradient.dtype == x.dtype else gradient.to(x.dtype)


class _Site:
    """One call of a custom op. A program passes tensors only, so other arguments are built in."""

    def __init__(self, recorder: Recorder, source: Source, args: tuple[Any, ...]) -> None:
        self._recorder = recorder
        self._source = source
        self._args = args
        self._carried = [
            x for x in trees.leaves(args) if isinstance(x, Tensor) or scalars.varies(x)
        ]
        with recorder.recording():
            self.inputs = [self._as_tensor(x) for x in self._carried]

    def _as_tensor(self, value: Any) -> Tensor:
        if isinstance(value, Tensor):
            return value
        self._recorder.note(f"{self._source.name} gets its changing numbers as 0-d tensors")
        kinds = {bool: torch.bool, int: torch.int64, float: torch.float64}
        return torch.scalar_tensor(value, dtype=kinds[type(scalars.plain_number(value))])

    def key(self, with_shapes: bool) -> tuple[Any, str]:
        def summary(x: Any) -> Any:
            if isinstance(x, Tensor):
                return (x.dtype, x.shape) if with_shapes else x.dtype
            return type(x) if scalars.varies(x) else scalars.plain_number(x)

        return self._source.identity, repr([summary(x) for x in trees.leaves(self._args)])

    def _examples(self) -> list[Tensor]:
        return [example(x) for x in self.inputs]

    def _arguments(self, params: list[Tensor], index: Any = ()) -> tuple[Any, ...]:
        """The call's arguments, made from a region's params. Runs while recording."""
        remaining = iter(params)

        def argument(x: Any) -> Any:
            if isinstance(x, Tensor):
                return next(remaining)
            if not scalars.varies(x):
                return scalars.plain_number(x)
            return (next(remaining) if index == () else next(remaining)[index]).item()

        return tuple(trees.map_leaves(argument, self._args))

    def _own(self, values: list[Any]) -> list[Any]:
        """Of one value for each input, those for the call's own tensors."""
        return [value for value, x in zip(values, self._carried) if isinstance(x, Tensor)]

    def _spread(self, values: list[Any], filler: Any) -> list[Any]:
        """The reverse of `_own`."""
        remaining = iter(values)
        return [next(remaining) if isinstance(x, Tensor) else filler for x in self._carried]

    def _forward(self, params: list[Tensor], dirty: list[int]) -> tuple[Context, Any, Any]:
        """Runs the body while recording. Its outputs are made fresh, as a program's must be."""
        args = self._arguments([x.clone() if i in dirty else x for i, x in enumerate(params)])
        context = Context(args)
        result = self._source.forward(context, *args)
        seen = list(params)

        def fresh(output: Tensor) -> Tensor:
            with self._recorder.paused():
                is_shared = any(_shares_memory(output, other) for other in seen)
            seen.append(output.clone() if is_shared else output)
            return seen[-1]

        return context, args, trees.map_tensors(fresh, result)

    def probe(self, definition: Definition) -> None:
        """Runs the op once, unrecorded, to see what it marks on its context."""
        if self._source.kind != "AUTOGRAD_FUNCTION":
            return
        params = self._examples()
        args = self._arguments(params)
        context = Context(args)
        result = self._source.forward(context, *args)
        if self._source.setup_context:
            self._source.setup_context(context, args, result)
        definition.dirty = _positions(context.dirty, params)
        definition.non_differentiable = _positions(
            context.non_differentiable, trees.tensors(result)
        )

    def body(self, definition: Definition) -> CustomOp:
        params = self._examples()
        region, _ = self._recorder.trace(
            params, lambda: self._forward(params, definition.dirty)[2], isolated=True
        )
        written = _positions([self._args[i] for i in self._source.mutated], self.inputs)
        mutates = [region.params[i] for i in written]
        return CustomOp(
            definition.name, self._source.kind, passes.tidy(region), mutates, line=user_line()
        )

    def _derivative(
        self, definition: Definition, rule: Callable[[Context, list[Tensor], Any], list[Any]]
    ) -> Region:
        """A rule sees only inputs and outputs, so it recomputes whatever else the body saved."""
        recorder, params = self._recorder, self._examples()
        with recorder.region(params, isolated=True) as scope:
            with recorder.recording():
                context, args, result = self._forward(params, definition.dirty)
            scope.add_params(trees.tensors(result))
            recomputed, scope.region.ops = scope.region.ops, []
            with recorder.recording():
                if self._source.setup_context:
                    self._source.setup_context(context, args, result)
                outputs = rule(context, params, result)
            region = scope.region
            region.outputs = [NO_GRADIENT if x is None else recorder.ref(x) for x in outputs]
        region.ops[:0] = passes.needed_for(
            passes.uses(region.ops).union(region.outputs), recomputed
        )
        return region

    def _new_params(self, like: Any) -> Any:
        with self._recorder.paused():
            params = trees.map_tensors(torch.ones_like, like)
        self._recorder.scope.add_params(trees.tensors(params))
        return trees.map_leaves(lambda x: x if isinstance(x, Tensor) else None, params)

    def backward(self, definition: Definition) -> Region:
        def rule(context: Context, params: list[Tensor], result: Any) -> list[Any]:
            returned = self._source.rules["backward"](context, *_as_tuple(self._new_params(result)))
            padded = (*_as_tuple(returned), *[None] * len(self._args))[: len(self._args)]
            pairs = zip(self._spread(trees.spread(padded, self._args), None), params)
            return [
                None if g is None or not x.is_floating_point() else _fit_gradient(g, x)
                for g, x in pairs
            ]

        return self._derivative(definition, rule)

    def jvp(self, definition: Definition) -> Region:
        def rule(context: Context, params: list[Tensor], result: Any) -> list[Any]:
            form = trees.map_leaves(lambda x: x if isinstance(x, Tensor) else None, self._args)
            tangents = trees.with_tensors(form, self._own(self._new_params(params)))
            context.saved_tensors = context.saved_for_forward
            returned = self._source.rules["jvp"](context, *tangents)
            pairs = zip(trees.spread(_as_tuple(returned), _as_tuple(result)), trees.tensors(result))
            return [torch.zeros_like(output) if t is None else t for t, output in pairs]

        return self._derivative(definition, rule)

    def vmap(self, _: Definition) -> Region:
        """A program batches every input; the user's rule sees only those that this call does."""
        params = [torch.stack([x] * _EXAMPLE_BATCH) for x in self._examples()]
        batched = [is_batched(x) for x in self.inputs]
        if not any(batched):
            batched = [True] * len(params)

        def rule() -> Any:
            pairs = zip(params, batched, self._carried)
            seen = [p if b or not isinstance(x, Tensor) else p[0] for p, b, x in pairs]
            form = trees.map_leaves(lambda x: x if isinstance(x, Tensor) else None, self._args)
            in_dims = trees.with_tensors(form, (0 if b else None for b in self._own(batched)))
            info = types.SimpleNamespace(batch_size=params[0].size(0), randomness="error")
            result, out_dims = self._source.rules["vmap"](info, in_dims, *self._arguments(seen, 0))

            def batch_first(output: Tensor, dim: int | None) -> Tensor:
                if dim is None:
                    return output.expand(info.batch_size, *output.shape).contiguous()
                return output if dim == 0 else output.movedim(dim, 0)

            return list(map(batch_first, trees.tensors(result), trees.spread(out_dims, result)))

        return self._recorder.trace(params, rule, isolated=True)[0]


class CustomOps:
    """The definitions of one call."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._names = Names()
        self._defined: dict[Any, Definition] = {}
        self._open: list[tuple[Any, Definition]] = []  # Those being recorded, innermost last.

    def call(self, source: Source, args: tuple[Any, ...], run: Callable[[], Any]) -> Any:
        """Records a call of the op; `run` makes the real one."""
        recorder = self._recorder
        site = _Site(recorder, source, args)
        for tensor in site.inputs:
            recorder.ref(tensor)
        with outside_transforms():
            definition = self._definition(source, site)
        inputs = list(site.inputs)
        with recorder.recording():
            for index in definition.dirty:
                recorder.note(f"{source.name} works on a copy, which is then written back")
                inputs[index] = inputs[index].clone()
        op = recorder.append("call", {"name": definition.name, "inputs": inputs})
        real = run()
        overwritten = [site.inputs[index] for index in definition.dirty]
        result = recorder.bind_results(op, real)

        def finish(index: int, output: Tensor, original: Tensor) -> Tensor:
            if any(original is x for x in overwritten):
                recorder.append("copy_", {"input": original, "src": output})
                return original
            with recorder.recording():
                return output.detach() if index in definition.non_differentiable else output

        outputs = trees.tensors(result)
        return trees.with_tensors(
            result, map(finish, range(len(outputs)), outputs, trees.tensors(real))
        )

    def _definition(self, source: Source, site: _Site) -> Definition:
        if self._open and self._open[-1][0] == site.key(with_shapes=False):
            return self._open[-1][1]
        # Definitions cannot be mutually recursive: a rule that calls its op with other constants
        # gets a version without rules.
        with_rules = all(key[0] != source.identity for key, _ in self._open)
        key = (site.key(with_shapes=True), with_rules, tuple(map(is_batched, site.inputs)))
        if key not in self._defined:
            self._defined[key] = self._define(source, site, with_rules)
        return self._defined[key]

    def _define(self, source: Source, site: _Site, with_rules: bool) -> Definition:
        definition = Definition(self._names.like(source.name))
        site.probe(definition)
        self._open.append(((source.identity, None), definition))
        try:
            op = site.body(definition)
            self._open[-1] = (site.key(with_shapes=False), definition)
            for rule in source.rules if with_rules and not op.mutates else ():
                self._add_rule(op, rule, site, definition)
        finally:
            self._open.pop()
        for other in self._recorder.custom_ops:
            if repr(other).replace(repr(other.name), "") == repr(op).replace(repr(op.name), ""):
                definition.name = other.name
                return definition
        self._recorder.custom_ops.append(op)
        return definition

    def _add_rule(self, op: CustomOp, rule: str, site: _Site, definition: Definition) -> None:
        """A rule that cannot be kept costs the import only if this call needs it."""
        try:
            op.rules[rule] = passes.tidy(getattr(site, rule)(definition))
        except (Exception, Refusal) as error:
            needs = {"backward": lambda x: x.requires_grad, "vmap": is_batched}.get(rule)
            if needs and any(map(needs, site.inputs)):
                raise
            reason = error.reason if isinstance(error, Refusal) else describe(error)
            self._recorder.note(f"the {rule} rule of {op.name} is left out: {reason}")
