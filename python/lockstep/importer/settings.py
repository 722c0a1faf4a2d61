"""How the file wants to be compiled: OPTIONS, MODE, torch.compile calls and config changes."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import torch

from .errors import is_user_code
from .ir import Json, Keyword, arg_json
from .patches import Function, Patches
from .recorder import Recorder

_MODE_OF_BACKEND = {"inductor": "inductor", "aot_eager": "aot_eager", "eager": "dynamo"}
_SHAPES = {None: "AUTOMATIC", False: "STATIC", True: "DYNAMIC"}


def _called_by_user() -> bool:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.endswith("_config_module.py"):
        frame = frame.f_back
    return is_user_code(frame)


class Settings:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._options: dict[str, Any] = {}  # The keywords of torch.compile.
        self._config: dict[str, Any] = {}
        self.mode = "inductor"
        self.no_grad = False

    def install(self, patches: Patches) -> None:
        patches.replace_function("torch", "compile", self._skip_compile)
        patches.replace_attribute(
            torch.nn.Module,
            "compile",
            lambda _: lambda module, **options: self._options.update(options),
        )
        config_class = importlib.import_module("torch.utils._config_module").ConfigModule
        patches.replace_attribute(config_class, "__setattr__", self._watch_setattr)
        patches.replace_attribute(config_class, "patch", self._watch_patch)
        for name in ("_check", "_check_is_size"):
            patches.substitute("torch", name, _skip_check)

    def _skip_compile(self, real: Function) -> Function:
        def compile_(model: Any = None, **options: Any) -> Any:
            if not is_user_code(sys._getframe(1)):
                return real(model, **options)
            self._options.update(options)
            return (lambda function: function) if model is None else model

        return compile_

    def remember(self, config: dict[str, Any]) -> None:
        """Changes from before the recording, by names such as "inductor.freezing"."""
        self._config.update(config)

    def _remember(self, config: Any, changes: dict[str, Any]) -> None:
        owner = config.__name__.removeprefix("torch.").removesuffix(".config").lstrip("_")
        self._config.update({f"{owner}.{key}": value for key, value in changes.items()})

    def _watch_setattr(self, real: Function) -> Function:
        def set_entry(config: Any, name: str, value: Any) -> None:
            real(config, name, value)
            if _called_by_user():
                self._remember(config, {name: value})

        return set_entry

    def _watch_patch(self, real: Function) -> Function:
        def patch(config: Any, *args: Any, **changes: Any) -> Any:
            if _called_by_user():
                self._remember(config, dict([args]) if len(args) == 2 else dict(*args, **changes))
            return real(config, *args, **changes)

        return patch

    def read(self, namespace: dict[str, Any]) -> None:
        """Call it once the file has loaded."""
        self._options.update(namespace.get("OPTIONS", {}))
        self.no_grad = not torch.is_grad_enabled()
        backend = self._options.get("backend", "inductor")
        if backend not in _MODE_OF_BACKEND:
            self._recorder.note(f"the backend {backend!r} is left out")
        self.mode = str(namespace.get("MODE", _MODE_OF_BACKEND.get(backend, "inductor")))

    @property
    def dynamic(self) -> bool:
        return bool(self._options.get("dynamic"))

    def json(self) -> Json:
        inductor = dict(self._options.get("options") or {})
        if self._options.get("mode"):
            inductor.update(
                importlib.import_module("torch._inductor").list_mode_options(self._options["mode"])
            )
        config = {**self._config, **{f"inductor.{key}": value for key, value in inductor.items()}}
        entries = []
        for key, value in config.items():
            if value is None or isinstance(value, (bool, int, float, str)):
                entries.append(arg_json(Keyword(key, value)))
            else:
                self._recorder.note(f"the config entry {key} is left out")
        return {
            "allow_graph_breaks": not self._options.get("fullgraph", False),
            "no_grad": self.no_grad,
            "shapes": _SHAPES[self._options.get("dynamic")],
            "config": entries,
        }


def _skip_check(recorder: Recorder, _: Function, *args: Any, **kwargs: Any) -> None:
    recorder.note("torch._check is left out")
