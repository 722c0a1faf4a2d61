"""The TorchFunctionMode that turns each PyTorch call into ops."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from . import scalars, signatures, trees
from .catalogue import Catalogue, Match
from .errors import Refusal
from .ir import Keyword
from .patches import Patches
from .recorder import Recorder
from .rewrites import ALIASES, REWRITES
from .special_calls import SPECIAL_CALLS, Call, indices_of

_COMPOSITE_MODULES = (
    "torch._jit_internal",
    "torch._tensor",
    "torch.functional",
    "torch.nn.functional",
    "torch.nn.init",
)
_FACTORIES = ("zeros", "ones", "full", "arange", "scalar_tensor", "eye")


@dataclass
class FailedOp:
    """An op of the body that raised."""

    error: Exception
    name: str
    args: dict[str, Any]
    results: int


def _name_of(func: Any) -> str:
    if isinstance(func, torch._ops.OpOverload):
        func = func.overloadpacket
    name = str(getattr(func, "__name__", func))
    if name not in ("__get__", "__set__"):
        return name
    attribute = getattr(func.__self__, "fget", func.__self__).__name__
    return f".{attribute}" if name == "__get__" else f".{attribute}="


def _random_state() -> list[torch.Tensor]:
    on_gpu = torch.cuda.is_initialized()
    return [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if on_gpu else [])]


def _opaque_value(parameter: signatures.Parameter, value: Any) -> Any:
    if (code := signatures.enum_code(value)) is not None:
        return code
    if isinstance(value, torch.device):
        return value.type
    if parameter.type.startswith("List[") and scalars.is_number(value) and parameter.length is None:
        return [value]
    if parameter.type == "bool" and value is not None:
        return bool(value)
    # The size of a ragged dimension is no number; views take -1 for it.
    return trees.map_leaves(lambda size: -1 if isinstance(size, torch.SymInt) else size, value)


def _opaque_arguments(binding: signatures.Binding) -> list[Any]:
    arguments: list[Any] = []
    by_position = True
    for parameter in binding.parameters:
        is_placement = parameter.name in signatures.PLACEMENT and parameter.keyword_only
        if parameter.name not in binding.given or is_placement:
            by_position = False
            continue
        value = _opaque_value(parameter, binding.given[parameter.name])
        by_position &= not parameter.keyword_only
        arguments.append(value if by_position else Keyword(parameter.name, value))
    return arguments


class Dispatcher(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recorder: Recorder, catalogue: Catalogue) -> None:
        super().__init__()
        self._recorder = recorder
        self._catalogue = catalogue
        self._entering_composite = False
        self._composites: list[Call] = []  # Those being traced through.
        self.failed: FailedOp | None = None
        self.special_calls = dict(
            SPECIAL_CALLS, __getitem__=self._getitem, __setitem__=self._setitem
        )
        self.foreign_op: Callable[[Call], Any] = Call.run  # For ops outside ATen.

    def install(self, patches: Patches) -> None:
        def hand_over(_: Recorder, method: Any, *args: Any, **kwargs: Any) -> Any:
            return self.__torch_function__(method, (), args, kwargs)

        # These methods bypass modes.
        indexing = ("__getitem__", "__setitem__") if torch.__version__ < "2.5" else ()
        for method in ("set_", *indexing):
            patches.replace_attribute(torch.Tensor, method, patches.while_recording(hand_over))

        # Lets `_trace_through` past the check with which a Python function hands itself over.
        def wrap(check: Callable[..., bool]) -> Callable[..., bool]:
            def has_torch_function(*args: Any) -> bool:
                entering, self._entering_composite = self._entering_composite, False
                return not entering and check(*args)

            return has_torch_function

        for module in (torch.nn.functional, torch.functional, torch._tensor, torch.overrides):
            for suffix in ("", "_unary", "_variadic"):
                patches.replace_attribute(module, f"has_torch_function{suffix}", wrap)

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if not self._recorder.active:
            return func(*args, **(kwargs or {}))
        with self._recorder.paused():
            return self._handle(Call(self._recorder, func, args, kwargs or {}))

    def _handle(self, call: Call) -> Any:
        func = call.func
        if isinstance(func, torch._ops.OperatorBase) and func.namespace != "aten":
            return self.foreign_op(call)
        if isinstance(func, torch._ops.OpOverloadPacket) and not str(func).startswith("aten."):
            return self.foreign_op(call)
        name = _name_of(func)
        if name in self.special_calls:
            result = self.special_calls[name](call)
            if result is not NotImplemented:
                return result
        if isinstance(func, types.FunctionType) and not self._is_own_builtin(call):
            bindings = signatures.python_bindings(func, call.args, call.kwargs)
            match = self._match(func, bindings)
            return self._record(call, match) if match else self._trace_through(call)
        return self._handle_builtin(call, ALIASES.get(name, name))

    def _match(self, key: Any, bindings: list[signatures.Binding]) -> Match | None:
        # The reference never runs a program with an opaque op, so its limits no longer matter.
        return self._catalogue.match(key, bindings, any_tensors=bool(self._recorder.opaque_ops))

    def _is_own_builtin(self, call: Call) -> bool:
        """A Python method that calls the built-in one of its name arrives again as itself."""
        if not self._composites or call.func.__globals__ is not vars(torch._tensor):
            return False
        outer = self._composites[-1]
        return outer.func is call.func and outer.args[0] is call.args[0]

    def _handle_builtin(self, call: Call, name: str) -> Any:
        bindings = signatures.aten_bindings(call.func, name, call.args, call.kwargs)
        for binding in bindings[:1]:
            self._read_numbers(binding)
        if match := self._match(name, bindings):
            return self._record(call, match)
        result = self._rewrite(call, name)
        if result is not NotImplemented:
            return result
        if name.startswith("."):
            return call.run()
        return self._record_opaque(call, name, bindings[0] if bindings else None)

    def _read_numbers(self, binding: signatures.Binding) -> None:
        """PyTorch takes a tensor of one element where a number is due."""
        for parameter in binding.parameters:
            value = binding.given.get(parameter.name)
            if signatures.takes_numbers(parameter) and trees.tensors(value):
                with self._recorder.recording():
                    binding.given[parameter.name] = trees.map_tensors(lambda t: t.item(), value)

    def _rewrite(self, call: Call, name: str) -> Any:
        if name not in REWRITES:
            return NotImplemented
        args, kwargs = call.args, dict(call.kwargs)
        if not args and "input" in kwargs:
            args = (kwargs.pop("input"),)
        try:
            inspect.signature(REWRITES[name]).bind(*args, **kwargs)
        except TypeError:
            return NotImplemented
        with self._recorder.recording():
            return REWRITES[name](*args, **kwargs)

    def _trace_through(self, call: Call) -> Any:
        if call.func.__globals__["__name__"] not in _COMPOSITE_MODULES:
            return self._record_opaque(call, _name_of(call.func), None)
        self._composites.append(call)
        with self._recorder.recording():
            self._entering_composite = True
            try:
                return call.func(*call.args, **call.kwargs)
            finally:
                self._entering_composite = False
                self._composites.pop()

    def _run(self, call: Call, name: str, args: dict[str, Any], results: int) -> Any:
        # Naming the arguments first saves a tensor from outside before the op can write to it.
        for tensor in trees.tensors(args):
            self._recorder.ref(tensor)
        try:
            return call.run()
        except Exception as error:
            if self._recorder.scope is self._recorder.body:
                self.failed = FailedOp(error, name, args, results)
            raise

    def _record(self, call: Call, match: Match) -> Any:
        spec, args = match.spec, match.args
        result = self._run(call, spec["name"], args, spec["results"])
        if spec["data_dependent"]:
            self._recorder.sizes_vary = True
        if spec["results"] == 0:
            self._recorder.append(spec["name"], args)
            return result
        if spec["results"] not in (-1, len(trees.tensors(result))):
            raise Refusal(f"this form of {spec['name']} returns more than the catalogue's op does")
        if spec["name"] in _FACTORIES and torch.get_default_dtype() is not torch.float32:
            args["dtype"] = result.dtype
        if torch._C._is_any_autocast_enabled() and "dtype" not in args:
            args = self._cast_as_autocast_did(args, trees.tensors(result))
        return self._recorder.emit(spec["name"], args, result)

    def _cast_as_autocast_did(self, args: dict[str, Any], results: list[torch.Tensor]) -> Any:
        if not results or not results[0].is_floating_point():
            return args
        self._recorder.note("autocast is written out as casts")
        dtype = results[0].dtype

        def cast(tensor: torch.Tensor) -> torch.Tensor:
            was_cast = tensor.is_floating_point() and tensor.dtype != dtype and tensor.dim() > 0
            return tensor.to(dtype) if was_cast else tensor

        with self._recorder.recording():
            return trees.map_tensors(cast, args)

    def _record_opaque(self, call: Call, name: str, binding: signatures.Binding | None) -> Any:
        if binding is None:
            result = call.run()
            if trees.tensors(result):
                raise Refusal(
                    f"{name} is neither in the catalogue nor an ATen op with these arguments"
                )
            return result
        mutates = any(parameter.written for parameter in binding.parameters)
        if not mutates and not signatures.returns_tensors(name, binding.overload):
            return call.run()
        overload = "" if binding.overload == "default" else f".{binding.overload}"
        args = {"name": name + overload, "args": _opaque_arguments(binding), "mutates": mutates}
        state = _random_state()
        result = self._run(call, "opaque", args, 0 if mutates else 1)
        if not all(map(torch.equal, state, _random_state())) or binding.given.get("generator"):
            raise Refusal(f"{name} is random; make the tensor in calls() and pass it in")
        tensors = trees.tensors(result)
        op = self._recorder.append("opaque", args)
        given = trees.tensors(binding.given)
        if mutates and all(any(tensor is other for other in given) for tensor in tensors):
            return result
        return self._recorder.bind_results(op, result)

    def _getitem(self, call: Call) -> Any:
        x, indices = call.args[0], indices_of(call)
        if x.is_nested and len(indices) == 1 and scalars.is_int(indices[0]):
            with self._recorder.recording():
                return x.select(0, indices[0])
        args = {"input": x, "indices": indices}
        self._recorder.sizes_vary |= any(t.dtype is torch.bool for t in trees.tensors(indices))
        return self._recorder.emit("getitem", args, self._run(call, "getitem", args, 1))

    def _setitem(self, call: Call) -> None:
        args = {"input": call.args[0], "indices": indices_of(call), "value": call.args[2]}
        self._run(call, "setitem", args, 0)
        self._recorder.append("setitem", args)
