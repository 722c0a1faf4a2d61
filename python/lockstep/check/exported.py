"""Pairs what `torch.export` and AOTInductor make with the module that they were given."""

from __future__ import annotations

import importlib
import os
import sys
import weakref
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import torch

from . import user_code
from .ambient import RandomState
from .call import Function, Site
from .isolation import isolated
from .snapshot import Snapshot
from .tensor_copies import Vault

if TYPE_CHECKING:
    from .interception import Interception


@dataclass
class _Origin:
    module: torch.nn.Module
    example: list[Any]  # Its arguments and keywords.
    frozen: Snapshot  # Of those, as they were exported: the program does not follow changes.
    stage: str = "export"

    def site(self, compiled: Function, holder: torch.nn.Module | None) -> Site:
        """`holder` has the parameters and buffers that the compiled side uses."""

        def eager(*args: Any, **kwargs: Any) -> Any:
            state = [*holder.named_parameters(), *holder.named_buffers()] if holder else []
            with self.frozen.rewound({}):
                own = {**dict(self.module.named_parameters()), **dict(self.module.named_buffers())}
                shared = {name: tensor for name, tensor in state if name in own}
                return torch.func.functional_call(self.module, shared, args, kwargs)

        name, source = type(self.module).__name__, user_code.definition(self.module)
        return Site(
            eager, compiled, None, self.stage, eager, state=holder, name=name, source=source
        )


class _Exports:
    def __init__(self, interception: Interception) -> None:
        self._interception = interception
        self._checker = interception.checker
        self._origins: weakref.WeakKeyDictionary[Any, _Origin] = weakref.WeakKeyDictionary()
        self._packages: dict[str, _Origin] = {}
        self._real_module = torch.export.ExportedProgram.module
        self._is_aoti_patched = False

    def _for_users(self, real: Function, checked: Function) -> Function:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1).f_code.co_filename
            is_ours = caller.endswith("case_file.py")
            if self._checker.gate.thread or (user_code.is_framework_file(caller) and not is_ours):
                return real(*args, **kwargs)
            return checked(real, *args, **kwargs)

        return wrapper

    def patch(self, owner: Any, name: str, checked: Function) -> None:
        if hasattr(owner, name):
            self._interception.patch(owner, name, lambda real: self._for_users(real, checked))

    def _try_example(self, origin: _Origin, compiled: Function, holder: Any) -> None:
        """The script may never call what it exports. Its state is left as it is."""
        random, example = RandomState(), list(origin.example)
        snapshot = Snapshot([example, holder], Vault())
        try:
            with snapshot.rewound({}):
                self._checker.call(origin.site(compiled, holder), *example)
        except Exception:
            pass  # The checker has recorded it.
        finally:
            random.restore()

    def _make(self, origin: _Origin, make: Function) -> Any:
        try:
            with self._checker.gate.held():
                return make()
        except Exception as error:
            failure = error

            def raises(*_: Any, **__: Any) -> None:
                raise failure

            self._try_example(origin, raises, None)
            raise

    def _program(self, origin: _Origin, make: Function) -> Any:
        program = self._make(origin, make)
        self._origins[program] = origin
        with isolated([]):
            module = self._real_module(program)
        self._try_example(origin, module, module)
        return program

    def export(
        self, real: Function, mod: Any, args: Any = (), kwargs: Any = None, *a: Any, **k: Any
    ) -> Any:
        def make() -> Any:
            return real(mod, args, kwargs, *a, **k)

        if not isinstance(mod, torch.nn.Module) or not isinstance(args, tuple):
            return make()
        self._interception.watch_dynamo()
        self._watch_aoti()
        return self._program(_Origin(mod, [args, kwargs or {}], Snapshot([mod], Vault())), make)

    def decompose(self, real: Function, program: Any, *args: Any, **kwargs: Any) -> Any:
        if program not in self._origins:
            return real(program, *args, **kwargs)
        origin = replace(self._origins[program], stage="decompositions")
        return self._program(origin, lambda: real(program, *args, **kwargs))

    def module(self, real: Function, program: Any, *args: Any, **kwargs: Any) -> Any:
        module = real(program, *args, **kwargs)
        if program not in self._origins:
            return module
        code = module.code

        def compiled(*args: Any, **kwargs: Any) -> Any:
            return type(module).forward(module, *args, **kwargs)

        site = self._origins[program].site(compiled, module)

        def checked(args: Any, kwargs: Any) -> Any:
            # A graph that has been edited, as by quantisation, is meant to differ.
            is_same = module.code == code
            return self._checker.call(site, args, kwargs) if is_same else compiled(*args, **kwargs)

        object.__setattr__(module, "forward", self._checker.gate.guard(compiled, compiled, checked))
        return module

    def _watch_aoti(self) -> None:
        if not self._is_aoti_patched:
            self._is_aoti_patched = True
            inductor = importlib.import_module("torch._inductor")
            self.patch(inductor, "aoti_compile_and_package", self._package)
            self.patch(inductor, "aoti_load_package", self._load)

    def _package(self, real: Function, program: Any, *args: Any, **kwargs: Any) -> Any:
        if program not in self._origins:
            return real(program, *args, **kwargs)
        origin = replace(self._origins[program], stage="aoti")
        path = self._make(origin, lambda: real(program, *args, **kwargs))
        if isinstance(path, (str, os.PathLike)):
            self._packages[os.path.abspath(path)] = origin
        return path

    def _load(self, real: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        model = real(path, *args, **kwargs)
        is_path = isinstance(path, (str, os.PathLike))
        origin = self._packages.get(os.path.abspath(path)) if is_path else None
        if origin is None:
            reason = "it was not exported by this script, so there is nothing to compare it with"
            self._checker.ledger.doubt(f"the package {path}", "", reason)
            return model
        cls = type(model)
        site = origin.site(lambda *args, **kwargs: cls.__call__(model, *args, **kwargs), None)
        paired = staticmethod(self._interception.paired(site))
        model.__class__ = type(cls.__name__, (cls,), {"__call__": paired})
        return model


def install(interception: Interception) -> None:
    exports = _Exports(interception)
    exports.patch(torch.export, "export", exports.export)
    exports.patch(torch.export.ExportedProgram, "run_decompositions", exports.decompose)
    exports.patch(torch.export.ExportedProgram, "module", exports.module)
