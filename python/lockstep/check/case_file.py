"""Drives a file that defines `f` and `calls`, as a script written for it would."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

import torch

from ..importer.case import as_arguments, seed
from . import backends
from .call import Function, Site
from .errors import BadCase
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


def _runs(interception: Interception, namespace: dict[str, Any], f: Any, target: str) -> list[Any]:
    """The ways in which to call `f`."""
    options = dict(namespace.get("OPTIONS", {}))
    mode = target.removeprefix("torch:")
    reference = namespace.get("reference") if callable(namespace.get("reference")) else None
    interception.watch_dynamo()
    if mode in _EXPORTS:
        return [_exporting(f, mode)]
    if mode == "compiled_autograd" or (mode == "eager" and reference is None):
        return [f]
    if mode == "eager":
        return [interception.paired(Site(f, f, stage="reference", reference=reference))]
    if target and not backends.is_backend(target):
        raise BadCase(f"its MODE is {mode}, which can only be imported: give --target {target}")
    if _is_compiled(f) and not options:
        return [f]
    variants = [backends.overridden(options, backends.options_for(target) if target else {})]
    # Whatever else is named, the file is about its own backend too.
    if not backends.is_pytorchs(options.get("backend")) and variants != [options]:
        variants.insert(0, options)
    sites = [Site(f, real_compile()(f, **own), own, reference=reference) for own in variants]
    return [interception.paired(site) for site in sites]


def run_case(
    interception: Interception, namespace: dict[str, Any], entry: str, calls: str, target: str
) -> None:
    f = _lookup(namespace, entry, "--entry")
    if isinstance(f, type) and issubclass(f, torch.nn.Module):
        f = f()
    if not callable(f):
        raise BadCase(f"'{entry}' is neither a function nor a module")
    for run in _runs(interception, namespace, f, target):
        seed()
        given = _lookup(namespace, calls, "--calls")
        given = given() if callable(given) else given
        if isinstance(given, (torch.Tensor, dict)) or not isinstance(given, Iterable):
            raise BadCase("calls() must return a list with a tuple of arguments for each call")
        for number, call in enumerate(given):
            args, kwargs = as_arguments(call)
            result = run(*args, **kwargs)
            if target == "torch:compiled_autograd":
                with _compiled_autograd(namespace.get("OPTIONS", {})):
                    differentiate(result, number)
            elif target.removeprefix("torch:") not in _EXPORTS:
                differentiate(result, number)
