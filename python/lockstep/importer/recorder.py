"""Names the tensors and numbers of a running call, and appends its ops to nested regions."""

from __future__ import annotations

import contextlib
import itertools
import re
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from . import scalars, trees
from .errors import Refusal, user_line
from .ir import DTYPES, CustomOp, Keyword, Op, Ref, Region

MAX_LITERAL_ELEMENTS = 1024


class Names:
    """The names of one top-level region."""

    def __init__(self) -> None:
        self._taken = {"None"}
        self._counter = itertools.count()

    def like(self, wish: str) -> str:
        stem = re.sub(r"\W+", "_", wish, flags=re.ASCII).strip("_")[:100]
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        candidates = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        return name

    def fresh(self) -> str:
        return self.like(f"v{next(self._counter)}")


class Scope:
    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self.names: Names = parent.names if parent else Names()
        self.region = Region()
        self.grad_enabled = torch.is_grad_enabled()
        self.numbers: dict[str, str] = {}  # The name of each scalar expression recorded here.
        # Weak, or a call on large tensors would keep all its intermediates.
        self._tensors: dict[int, tuple[weakref.ref[torch.Tensor], str]] = {}

    def chain(self) -> list[Scope]:
        return [self, *self.parent.chain()] if self.parent else [self]

    def bind(self, tensor: torch.Tensor, name: str = "") -> str:
        name = name or self.names.fresh()
        self._tensors[id(tensor)] = (weakref.ref(tensor), name)
        return name

    def add_params(self, tensors: Sequence[torch.Tensor]) -> None:
        self.region.params += [self.bind(tensor) for tensor in tensors]

    def find(self, tensor: torch.Tensor) -> str | None:
        known, name = self._tensors.get(id(tensor), (None, ""))
        if known is not None and known() is tensor:
            return name
        return self.parent.find(tensor) if self.parent else None

    def tensors(self) -> list[tuple[str, torch.Tensor]]:
        pairs = ((name, known()) for known, name in self._tensors.values())
        return [(name, tensor) for name, tensor in pairs if tensor is not None]


class Recorder:
    """Serves one file. `start` begins each of its calls."""

    def __init__(self) -> None:
        self.active = False  # User code is running, and its ops are to be recorded.
        self.mode: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        self.notes: dict[str, str] = {}  # Each with the line where it first arose.
        self.opaque_ops: dict[str, str] = {}  # Of the present call, with their lines.
        self.sizes_vary = False
        self.body = self.scope = Scope()
        self.custom_ops: list[CustomOp] = []
        self._suspended: list[Scope] = []
        self._capture: Callable[[torch.Tensor], str] = self.body.bind

    def start(self, capture: Callable[[torch.Tensor], str]) -> None:
        """`capture` makes an input of a tensor that the call finds outside its arguments."""
        self.body = self.scope = Scope()
        self.custom_ops = []
        self.opaque_ops = {}
        self._capture = capture

    def note(self, text: str) -> None:
        self.notes.setdefault(text, user_line())

    def note_branch(self) -> None:
        self.note("Python reads a value here; the program keeps only the path that the calls took")

    @contextlib.contextmanager
    def _with_active(self, active: bool) -> Iterator[None]:
        before, self.active = self.active, active
        try:
            yield
        finally:
            self.active = before

    def paused(self) -> contextlib.AbstractContextManager[None]:
        return self._with_active(False)

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        # PyTorch takes a mode off its stack while the mode handles a call.
        with self.mode, self._with_active(True):
            yield

    @contextlib.contextmanager
    def region(
        self, params: Sequence[torch.Tensor], isolated: bool = False, discarded: bool = False
    ) -> Iterator[Scope]:
        """An isolated region captures nothing: it belongs to a custom op or a hook.

        A discarded one uses up no names, which must not depend on the number of trips.
        """
        self._suspended.append(self.scope)
        self.scope = Scope(None if isolated else self.scope)
        if discarded:
            self.scope.names = Names()
        self.scope.add_params(params)
        try:
            yield self.scope
        finally:
            self.scope = self._suspended.pop()

    def trace(
        self, params: Sequence[torch.Tensor], run: Callable[[], Any], isolated: bool = False
    ) -> tuple[Region, Any]:
        """The region that `run` makes, and its result, whose tensors are the region's outputs."""
        with self.region(params, isolated) as scope:
            with self.recording():
                result = run()
            scope.region.outputs = [self.ref(tensor) for tensor in trees.tensors(result)]
        return scope.region, result

    def ref(self, tensor: torch.Tensor) -> Ref:
        name = self.scope.find(tensor)
        if name is not None:
            return Ref(name)
        with self.paused():
            if self.scope.chain()[-1] is self.body:
                return Ref(self._capture(tensor))
            return Ref(self._literal(tensor))

    def _literal(self, tensor: torch.Tensor) -> str:
        computed = {
            name for scope in self._suspended for op in scope.region.ops for name in op.results
        }
        is_computed = any(scope.find(tensor) in computed for scope in self._suspended)
        if is_computed or tensor.requires_grad or tensor.numel() > MAX_LITERAL_ELEMENTS:
            raise Refusal(
                "a custom op or a hook reads a tensor that is neither its argument nor a constant "
                f"of at most {MAX_LITERAL_ELEMENTS} elements"
            )
        top = self.scope.chain()[-1]
        args = self.encode({"data": tensor.tolist(), "dtype": tensor.dtype})
        top.region.ops.append(Op("tensor", args, [top.bind(tensor)], line=user_line()))
        return top.region.ops[-1].results[0]

    def _number(self, value: Any, scope: Scope) -> Any:
        """A Ref to a tracked number, or its literal where `scope` cannot compute it."""
        literal = scalars.plain_number(value)
        if not isinstance(value, scalars.Tracked):
            return literal
        origin = value.origin
        at_home = origin.scope in scope.chain()
        if origin.name and at_home:
            return Ref(origin.name)
        scope = origin.scope if at_home else scope
        args = {key: self._operand(arg, scope) for key, arg in origin.args.items()}
        if not any(isinstance(arg, Ref) for arg in args.values()):
            return literal
        # An op such as t_ may have changed the tensor's shape since.
        if origin.op == "size" and origin.args["input"].size(origin.args["dim"]) != literal:
            return literal
        key = repr((origin.op, args, literal))
        if key not in scope.numbers:
            scope.numbers[key] = scope.names.fresh()
            scope.region.ops.append(Op(origin.op, args, [scope.numbers[key]], line=user_line()))
        if at_home:
            origin.name = scope.numbers[key]
        return Ref(scope.numbers[key])

    def _operand(self, value: Any, scope: Scope) -> Any:
        if not isinstance(value, torch.Tensor):
            return self._number(value, scope)
        name = scope.find(value)
        return None if name is None else Ref(name)

    def encode(self, value: Any) -> Any:
        """An argument as the program holds it."""
        if isinstance(value, torch.Tensor):
            return self.ref(value)
        if scalars.is_number(value):
            number = self._number(value, self.scope)
            if isinstance(number, int) and not -(2**63) <= number < 2**63:
                raise Refusal(f"{number} does not fit in 64 bits")
            return number
        if isinstance(value, (list, tuple)):
            return [self.encode(item) for item in value]
        if isinstance(value, (dict, slice, Keyword)):
            return self._encode_parts(value)
        is_dtype = isinstance(value, torch.dtype) and value in DTYPES
        if value is None or value is Ellipsis or isinstance(value, str) or is_dtype:
            return value
        raise Refusal(f"a program cannot hold the argument {value!r}")

    def _encode_parts(self, value: dict[str, Any] | slice | Keyword) -> Any:
        if isinstance(value, dict):
            return {key: self.encode(item) for key, item in value.items()}
        if isinstance(value, slice):
            return slice(*self.encode([value.start, value.stop, value.step]))
        return Keyword(value.name, self.encode(value.value))

    def append(self, name: str, args: dict[str, Any], regions: Sequence[Region] = ()) -> Op:
        with self.paused():
            op = Op(name, self.encode(args), [], list(regions), line=user_line())
        if name == "opaque":
            self.opaque_ops.setdefault(args["name"], op.line)
        op.without_grad = self.scope.grad_enabled and not torch.is_grad_enabled()
        op.without_grad &= not op.makes_scalar()
        self.scope.region.ops.append(op)
        return op

    def bind_results(self, op: Op, result: Any) -> Any:
        """Names the tensors of `result`, and returns what the caller is to see in its place."""

        def bind(tensor: torch.Tensor) -> torch.Tensor:
            # An op may return its argument, as `contiguous` does, but an object has one name.
            if self.scope.find(tensor) is not None and not tensor.is_nested:
                tensor = tensor[...]
            op.results.append(self.scope.bind(tensor))
            return tensor

        with self.paused():
            return trees.map_tensors(bind, result)

    def emit(
        self, name: str, args: dict[str, Any], result: Any, regions: Sequence[Region] = ()
    ) -> Any:
        return self.bind_results(self.append(name, args, regions), result)
