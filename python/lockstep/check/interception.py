"""Puts a checker between the script and `torch.compile`, `torch.export` and autograd."""

from __future__ import annotations

import copy
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import torch

from . import backends, compiled_autograd, exported, user_code
from .call import Function, Site
from .checker import Checker
from .on_import import when_imported

Options = dict[str, Any]


class Interception:
    """Dynamo is left unimported until the script compiles, as it reads the environment."""

    def __init__(self, checker: Checker) -> None:
        self.checker = checker
        self.override: Options = {}  # From --target.
        self.keeps_own_backends = False
        self._is_dynamo_patched = False
        self._options_by_class: dict[type, Options] = {}

    def patch(self, owner: Any, name: str, wrap: Callable[[Any], Any]) -> None:
        real = getattr(owner, name)
        wrapper = functools.wraps(real)(wrap(real))
        wrapper.is_lockstep = True  # type: ignore[attr-defined]
        setattr(owner, name, wrapper)
        self.checker.undo.callback(setattr, owner, name, real)

    def install(self) -> None:
        self.watch_backward()
        self.patch(torch, "compile", self._wrap_compile)
        exported.install(self)
        when_imported(
            "torch._dynamo",
            lambda: self.patch(sys.modules["torch._dynamo"], "optimize", self._wrap_optimize),
        )

    def watch_backward(self) -> None:
        def wrap(engine: Function) -> Function:
            def checked(args: Any, kwargs: Any) -> Any:
                if compiled_autograd.is_on():
                    self.watch_dynamo()
                    return compiled_autograd.backward(self.checker, engine, args, kwargs)
                return self.checker.backward(engine, args, kwargs)

            return self.checker.gate.guard(engine, engine, checked)

        self.patch(torch.autograd, "_engine_run_backward", wrap)

    def watch_dynamo(self) -> None:
        if self._is_dynamo_patched:
            return
        self._is_dynamo_patched = True
        frames = importlib.import_module("torch._dynamo.eval_frame")
        graphs = importlib.import_module("torch._dynamo.output_graph")
        gate = self.checker.gate
        self.patch(graphs.OutputGraph, "call_user_compiler", gate.watch_graphs)
        self.patch(frames.OptimizedModule, "_initialize", self._wrap_initialize)
        frames.skip_code(gate.guard(None, None, None).__code__)

    def paired(self, site: Site) -> Function:
        """Stands for the site's compiled function."""
        checked = torch._disable_dynamo(functools.partial(self.checker.call, site))
        wrapper = self.checker.gate.guard(site.compiled, site.original, checked)
        functools.update_wrapper(wrapper, site.compiled)
        # Dynamo sees through a function that has these, and so does a snapshot.
        vars(wrapper).update(__wrapped__=site.original, _torchdynamo_wrapper_id=id(wrapper))
        return wrapper

    def _wrap_compile(self, real: Function) -> Function:
        def compile_(model: Any = None, **options: Any) -> Any:
            if torch.compiler.is_dynamo_compiling():
                return real(model, **options)
            caller = sys._getframe(1).f_code
            # PyTorch compiles for its own ends too, as in an eager `torch.cond`.
            if user_code.is_framework_file(caller.co_filename) and caller.co_name != "compile":
                return real(model, **options)
            if model is None:
                return lambda function: self.compile(real, function, options)
            return self.compile(real, model, options)

        return compile_

    def _wrap_optimize(self, real: Function) -> Function:
        def optimize(backend: Any = "inductor", **options: Any) -> Any:
            context = real(backend, **options)
            if user_code.is_framework_file(sys._getframe(1).f_code.co_filename):
                return context

            def compile_(model: Any, backend: Any, dynamic: Any, **_: Any) -> Any:
                return real(backend, **{**options, "dynamic": dynamic})(model)

            own = {"backend": backend, "dynamic": options.get("dynamic")}
            return lambda model: self.compile(compile_, model, own)

        return optimize

    def compile(self, real: Function, model: Any, options: Options) -> Any:
        self.watch_dynamo()
        if self.override and not backends.is_pytorchs(options.get("backend")):
            if self.keeps_own_backends:
                return self._pair(real, model, options)
            self.checker.ledger.note(
                "", "--target has replaced the script's own backend, which did not run."
            )
        return self._pair(real, model, backends.overridden(options, self.override))

    def _pair(self, real: Function, model: Any, options: Options) -> Any:
        compiled = real(model, **options)
        if isinstance(model, type):
            reason = "a class was compiled, and its calls are not seen; compile an instance"
            self.checker.ledger.doubt(model.__name__, model.__name__, reason)
            return compiled
        if not isinstance(compiled, torch.nn.Module):
            return self.paired(Site(model, compiled, options))
        if compiled is model:  # `disable=True`.
            return compiled
        self._options_by_class[type(compiled._orig_mod)] = options
        self._pair_module(compiled)
        return compiled

    def _pair_module(self, module: Any) -> None:
        site = Site(
            module._orig_mod, module.forward, self._options_by_class[type(module._orig_mod)]
        )
        vars(module)["forward"] = self.paired(site)

    def _wrap_initialize(self, real: Function) -> Function:
        """A copy of a compiled module makes its `forward` anew."""

        def initialize(module: Any) -> None:
            real(module)
            is_copy = any(path == copy.__file__ for path, _ in user_code.stack())
            if is_copy and type(module._orig_mod) in self._options_by_class:
                self._pair_module(module)

        return initialize
