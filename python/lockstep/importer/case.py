"""Loads the user's file."""

from __future__ import annotations

import ast
import itertools
import os
import random
import sys
import types
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from . import builtin_calls, scalars, trees
from .errors import Refusal

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def seed() -> None:
    torch.manual_seed(0)
    random.seed(0)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(0)


def load_module(stem: str, path: str, source: str | ast.Module) -> dict[str, Any]:
    # Dynamo, which PyTorch's eager control flow calls, remembers modules by name.
    names = (f"{stem}_{number}" for number in itertools.count())
    name = next(name for name in names if name not in sys.modules)
    module = types.ModuleType(name)
    module.__file__ = path
    setattr(module, builtin_calls.HOOK, builtin_calls.unchanged)
    sys.modules[name] = module
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return vars(module)


class MixedCall(NamedTuple):
    args: Any
    kwargs: dict[str, Any]


def as_arguments(call: Any) -> Arguments:
    if isinstance(call, MixedCall):
        return tuple(call.args), call.kwargs
    if isinstance(call, dict):
        return (), call
    return (tuple(call), {}) if isinstance(call, (tuple, list)) else ((call,), {})


class Case:
    def __init__(self, path: str, entry: str, calls: str) -> None:
        sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
        sys.argv = [path]
        seed()
        with open(path, "rb") as file:
            tree = builtin_calls.parse_with_hooks(file.read(), path)
        self.namespace = load_module("lockstep_case", path, tree)
        self.entry = self._lookup(entry, "--entry")
        if isinstance(self.entry, type) and issubclass(self.entry, torch.nn.Module):
            self.entry = self.entry()
        self._calls = self._lookup(calls, "--calls")
        if not callable(self.entry):
            raise Refusal(f"'{entry}' is neither a function nor a module", "")

    def _lookup(self, name: str, flag: str) -> Any:
        if name not in self.namespace:
            raise Refusal(f"the file does not define '{name}'; name another with {flag}", "")
        return self.namespace[name]

    def calls(self) -> Iterable[Any]:
        seed()
        calls = self._calls() if callable(self._calls) else self._calls
        if isinstance(calls, (torch.Tensor, dict)) or not isinstance(calls, Iterable):
            raise Refusal("calls() must return a list with a tuple of arguments for each call", "")
        return calls

    def _modules(self, arguments: Arguments) -> dict[str, torch.nn.Module]:
        cells = zip(
            getattr(getattr(self.entry, "__code__", None), "co_freevars", ()),
            getattr(self.entry, "__closure__", None) or (),
        )
        candidates = {"": getattr(self.entry, "__self__", self.entry), **self.namespace}
        candidates.update({name: cell.cell_contents for name, cell in cells})
        candidates.update({f"arg{i}": leaf for i, leaf in enumerate(trees.leaves(arguments))})
        return {name: x for name, x in candidates.items() if isinstance(x, torch.nn.Module)}

    def tensor_names(self, arguments: Arguments) -> dict[int, str]:
        """By id, the names of the tensors that a call can find outside its arguments."""
        names = {id(x): name for name, x in self.namespace.items() if isinstance(x, torch.Tensor)}
        for prefix, module in reversed(self._modules(arguments).items()):
            state = (*module.named_parameters(prefix), *module.named_buffers(prefix))
            names.update({id(tensor): name for name, tensor in state})
        return names

    def variables(self, arguments: Arguments) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Each namespace whose tensors and numbers a call may rebind, with their present values."""
        spaces = [self.namespace]
        for root in self._modules(arguments).values():
            for module in root.modules():
                spaces += [vars(module), module._buffers, module._parameters]

        def is_state(value: Any) -> bool:
            return value is None or isinstance(value, torch.Tensor) or scalars.is_number(value)

        return [
            (space, {k: scalars.plain_number(v) for k, v in space.items() if is_state(v)})
            for space in spaces
        ]
