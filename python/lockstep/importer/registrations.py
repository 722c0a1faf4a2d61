"""Finds the Python functions behind torch.library ops and autograd.Functions."""

from __future__ import annotations

import inspect
import sys
from collections import defaultdict
from typing import Any

import torch

from . import scalars, signatures
from .custom_ops import CustomOps, Source
from .errors import Refusal
from .patches import Function, Patches
from .recorder import Recorder
from .special_calls import Call

_KERNEL_KEYS = (
    "CPU",
    "CUDA",
    "CompositeExplicitAutograd",
    "CompositeExplicitAutogradNonFunctional",
)


def _full_name(op: Any) -> str:
    return str(op.name())


def _overrides(function_class: Any, name: str) -> bool:
    return getattr(function_class, name) is not getattr(torch.autograd.Function, name)


def _function_source(function_class: Any) -> Source:
    source = Source(
        function_class, function_class.__name__, "AUTOGRAD_FUNCTION", function_class.forward
    )
    if _overrides(function_class, "setup_context"):
        source.forward = lambda _, *args: function_class.forward(*args)
        source.setup_context = function_class.setup_context
    for method, rule in (
        ("vjp", "backward"),
        ("backward", "backward"),
        ("jvp", "jvp"),
        ("vmap", "vmap"),
    ):
        if _overrides(function_class, method):
            source.rules[rule] = getattr(function_class, method)
    return source


class Registrations:
    def __init__(self, recorder: Recorder) -> None:
        self.custom_ops = CustomOps(recorder)
        # By op name, then by dispatch key, or "backward", "setup_context" or "vmap".
        self._functions: dict[str, dict[str, Any]] = defaultdict(dict)
        self._below_autograd: set[str] = set()

    def install(self, patches: Patches) -> None:
        patches.replace_attribute(torch.library.Library, "impl", self._watch_impl)
        patches.replace_function("torch.library", "register_autograd", self._watch_autograd)
        patches.replace_function("torch.library", "register_vmap", self._watch_vmap)
        recorded = patches.while_recording(self._apply)

        def wrap_apply(real: Any) -> Any:
            def apply(function_class: Any, *args: Any, **kwargs: Any) -> Any:
                return real.__get__(None, function_class)(*args, **kwargs)

            return classmethod(recorded(apply))

        patches.replace_attribute(torch.autograd.Function, "apply", wrap_apply)

    def _functions_of(self, op: Any) -> dict[str, Any]:
        op = getattr(op, "_opoverload", op)
        return self._functions[op if isinstance(op, str) else _full_name(op)]

    def _watch_impl(self, real: Function) -> Function:
        def impl(
            library: Any, op_name: Any, fn: Function, dispatch_key: str = "", **options: Any
        ) -> Any:
            if isinstance(op_name, str):
                op_name = op_name if "::" in op_name else f"{library.ns}::{op_name}"
            key = dispatch_key or library.dispatch_key or "CompositeImplicitAutograd"
            if not options.get("with_keyset"):
                self._functions_of(op_name)[key] = fn
            return real(library, op_name, fn, dispatch_key, **options)

        return impl

    def _watch_autograd(self, real: Function) -> Function:
        def register_autograd(op: Any, backward: Function, **options: Any) -> Any:
            self._functions_of(op).update(
                backward=backward, setup_context=options.get("setup_context")
            )
            return real(op, backward, **options)

        return register_autograd

    def _watch_vmap(self, real: Function) -> Function:
        def register_vmap(op: Any, func: Function | None = None, **options: Any) -> Any:
            if func is None:
                return lambda rule: register_vmap(op, rule, **options)
            self._functions_of(op)["vmap"] = func
            return real(op, func, **options)

        return register_vmap

    def _apply(
        self, recorder: Recorder, real: Function, function_class: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if function_class.__name__ == "BackwardHookFunction":
            raise Refusal("a program has hooks on tensors, but no backward hooks on modules")
        with recorder.paused():
            if _overrides(function_class, "setup_context"):
                bound = inspect.signature(function_class.forward).bind(*args, **kwargs)
                bound.apply_defaults()
                args, kwargs = bound.args, {}
            source = _function_source(function_class)
            return self.custom_ops.call(
                source, args, lambda: real(function_class, *scalars.plain(args), **kwargs)
            )

    def call_library_op(self, call: Call) -> Any:
        op, parameters, given = self._resolve(call)
        name = _full_name(op)
        functions = dict(self._functions[name])
        decorated = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}).get(name)
        if decorated is not None:
            kernels = decorated._backend_fns
            functions = {
                "CPU": inspect.unwrap(
                    kernels.get("cpu") or kernels.get(None) or decorated._init_fn
                ),
                "backward": decorated._backward_fn,
                "setup_context": decorated._setup_context_fn,
                "vmap": getattr(decorated, "_vmap_fn", None),
            }
        kernel = next((functions[key] for key in _KERNEL_KEYS if key in functions), None)
        through = functions.get("Autograd") or functions.get("AutogradCPU")
        through = None if name in self._below_autograd else through
        if through or (kernel is None and "CompositeImplicitAutograd" in functions):
            return self._inline(call, name, through or functions["CompositeImplicitAutograd"])
        if kernel is None:
            if name.startswith("profiler::"):
                return call.run()
            raise Refusal(f"{name} has no Python kernel to record")
        args = tuple(given.get(parameter.name, parameter.default) for parameter in parameters)
        return self.custom_ops.call(
            _library_source(name, parameters, kernel, functions), args, call.run
        )

    def _inline(self, call: Call, name: str, kernel: Function) -> Any:
        """A kernel that is itself made of recorded calls, such as an autograd.Function's apply."""
        self._below_autograd.add(name)
        try:
            with call.recorder.recording():
                return kernel(*call.args, **call.kwargs)
        finally:
            self._below_autograd.discard(name)

    @staticmethod
    def _resolve(call: Call) -> tuple[Any, list[signatures.Parameter], dict[str, Any]]:
        func = call.func
        is_packet = isinstance(func, torch._ops.OpOverloadPacket)
        for op in [getattr(func, name) for name in func.overloads()] if is_packet else [func]:
            parameters = signatures.schema_parameters(op._schema)
            given = signatures.bind(parameters, call.args, call.kwargs, lenient=True)
            if given is not None or _full_name(op).startswith("profiler::"):
                return op, parameters, given or {}
        raise Refusal(f"a program cannot hold the arguments of {func}")


def _library_source(
    name: str, parameters: list[signatures.Parameter], kernel: Function, functions: dict[str, Any]
) -> Source:
    """The source's arguments are all of the schema's, the keyword-only ones last."""
    keywords = [parameter.name for parameter in parameters if parameter.keyword_only]
    count = len(parameters) - len(keywords)

    def named(args: tuple[Any, ...]) -> dict[str, Any]:
        return dict(zip(keywords, args[count:]))

    def setup_context(context: Any, args: tuple[Any, ...], output: Any) -> None:
        extra = {"keyword_only_inputs": named(args)} if keywords else {}
        context.needs_input_grad = context.needs_input_grad[:count]
        functions["setup_context"](ctx=context, inputs=args[:count], output=output, **extra)

    def vmap(info: Any, in_dims: tuple[Any, ...], *args: Any) -> Any:
        return functions["vmap"](info, in_dims[:count], *args[:count], **named(args))

    source = Source(
        name,
        name.partition("::")[2],
        "LIBRARY",
        lambda _, *args: kernel(*args[:count], **named(args)),
    )
    source.mutated = [index for index, parameter in enumerate(parameters) if parameter.written]
    if functions.get("setup_context"):
        source.setup_context = setup_context
    if functions.get("backward"):
        source.rules["backward"] = functions["backward"]
    if functions.get("vmap"):
        source.rules["vmap"] = vmap
    return source
