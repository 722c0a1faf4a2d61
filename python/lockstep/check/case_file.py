"""Drives a file that defines `f` and `calls`, as a script written for it would."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterable
from typing import Any

import torch

from ..importer.case import as_arguments, seed
from . import backends
from .call import Function, Site
from .gradient_seeds import differentiate
from .interception import Interception
from .recompile import real_compile

_EXPORTS = {
    "export": {},
    "export-strict": {"strict": True},
    "export-strict-decall": {"strict": True},
    "export-nostrict": {"strict": False},
    "export-nostrict-decall": {"strict": False},
    "aoti": {"strict": False},
}


class BadCase(Exception):
    """The file is not of the form that `replay` takes."""


def _lookup(namespace: dict[str, Any], name: str, flag: str) -> Any:
    if name not in namespace:
        raise BadCase(
            f"the file does not define '{name}'; name another with {flag}, "
            "or give a plain script to `lockstep check`"
        )
    return namespace[name]


def _exporting(f: Any, mode: str) -> Function:
    """Exports for each call, since sizes and numbers become part of the program."""

    def call(*args: Any, **kwargs: Any) -> Any:
        module = f
        if not isinstance(f, torch.nn.Module):
            forward = {"forward": lambda _, *args, **kwargs: f(*args, **kwargs)}
            module = type(getattr(f, "__name__", "f"), (torch.nn.Module,), forward)()
        program = torch.export.export(module, args, kwargs, **_EXPORTS[mode])
        if mode == "aoti":
            inductor = importlib.import_module("torch._inductor")
            return inductor.aoti_load_package(inductor.aoti_compile_and_package(program))(
                *args, **kwargs
            )
        if mode == "export" or mode.endswith("-decall"):
            program = program.run_decompositions()
        return program.module()(*args, **kwargs)

    return call


def _compiled_autograd(options: dict[str, Any]) -> Any:
    module = importlib.import_module("torch._dynamo.compiled_autograd")
    enable = getattr(module, "_enable", None) or module.enable
    return enable(real_compile()(**{**options, "backend": "aot_eager"}))


def _is_compiled(f: Any) -> bool:
    return hasattr(f, "_torchdynamo_orig_callable") or bool(getattr(f, "_compiled_call_impl", None))


def run_case(
    interception: Interception, namespace: dict[str, Any], entry: str, calls: str, target: str
) -> str:
    """Returns the target that it ran on, if the backends that were seen do not tell."""
    f = _lookup(namespace, entry, "--entry")
    if isinstance(f, type) and issubclass(f, torch.nn.Module):
        f = f()
    if not callable(f):
        raise BadCase(f"'{entry}' is neither a function nor a module")
    options = dict(namespace.get("OPTIONS", {}))
    if not target and "MODE" in namespace:
        target = f"torch:{namespace['MODE']}"
    mode = target.removeprefix("torch:")
    reference = namespace.get("reference") if callable(namespace.get("reference")) else None

    if mode in _EXPORTS:
        run = _exporting(f, mode)
    elif mode == "compiled_autograd" or (mode == "eager" and reference is None):
        run = f
    elif mode == "eager":
        interception.watch_dynamo()
        run = interception.paired(Site(f, f, stage="reference", reference=reference))
    elif target and not backends.is_backend(target):
        raise BadCase(f"its MODE is {mode}, which can only be imported: give --target {target}")
    elif _is_compiled(f) and not options:
        run = f
    else:
        interception.watch_dynamo()
        options = backends.overridden(options, backends.options_for(target) if target else {})
        compiled = real_compile()(f, **options)
        run = interception.paired(Site(f, compiled, options, reference=reference))

    seed()
    given = _lookup(namespace, calls, "--calls")
    given = given() if callable(given) else given
    if isinstance(given, (torch.Tensor, dict)) or not isinstance(given, Iterable):
        raise BadCase("calls() must return a list with a tuple of arguments for each call")
    for number, call in enumerate(given):
        args, kwargs = as_arguments(call)
        result = run(*args, **kwargs)
        if mode not in _EXPORTS:
            is_compiled = mode == "compiled_autograd"
            with _compiled_autograd(options) if is_compiled else contextlib.nullcontext():
                differentiate(result, number)
    return target
