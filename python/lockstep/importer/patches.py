"""Replaces parts of PyTorch that no TorchFunctionMode sees whole, and puts them back."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

from .recorder import Recorder

Function = Callable[..., Any]


def _swap_in_modules(replacements: dict[int, Any]) -> None:
    for module in list(sys.modules.values()):
        namespace = getattr(module, "__dict__", {})
        for name in [name for name, value in namespace.items() if id(value) in replacements]:
            namespace[name] = replacements[id(namespace[name])]


class Patches:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._functions: list[tuple[Function, Function]] = []
        self._attributes: list[tuple[Any, str, Any]] = []

    def replace_function(
        self, module: str, name: str, wrap: Callable[[Function], Function]
    ) -> None:
        """Under every name that any module has for it. A PyTorch that lacks it is left alone."""
        try:
            original = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError):
            return
        self._functions.append((original, wrap(original)))

    def replace_attribute(self, owner: Any, name: str, wrap: Callable[[Any], Any]) -> None:
        if hasattr(owner, name):
            original = inspect.getattr_static(owner, name)
            self._attributes.append((owner, name, original if name in vars(owner) else None))
            setattr(owner, name, wrap(original))

    def while_recording(self, substitute: Function) -> Callable[[Function], Function]:
        """A wrapper that calls `substitute(recorder, original, ...)` for code being recorded."""

        def wrap(original: Function) -> Function:
            @functools.wraps(original)
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                if self._recorder.active:
                    return substitute(self._recorder, original, *args, **kwargs)
                return original(*args, **kwargs)

            return wrapper

        return wrap

    def substitute(self, module: str, name: str, substitute: Function) -> None:
        self.replace_function(module, name, self.while_recording(substitute))

    def substitute_transform(self, module: str, name: str, substitute: Function) -> None:
        """For a function that returns one: `substitute` makes the version that is recorded."""

        def wrap(original: Function) -> Function:
            def transform(*args: Any, **kwargs: Any) -> Function:
                real = original(*args, **kwargs)
                recorded = substitute(self._recorder, original, *args, **kwargs)
                return self.while_recording(lambda _, __, *a, **k: recorded(*a, **k))(real)

            return transform

        self.replace_function(module, name, wrap)

    def apply(self) -> None:
        _swap_in_modules({id(original): new for original, new in self._functions})

    def undo(self) -> None:
        _swap_in_modules({id(new): original for original, new in self._functions})
        for owner, name, original in reversed(self._attributes):
            if original is None:  # It was inherited.
                delattr(owner, name)
            else:
                setattr(owner, name, original)
        self._functions, self._attributes = [], []
