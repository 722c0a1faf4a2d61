"""Finds the op of the catalogue that a PyTorch call is, from the specs alone."""

from __future__ import annotations

import functools
import types
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from . import scalars, trees
from .ir import DTYPES, Json
from .signatures import PLACEMENT, REQUIRED, Binding, is_default


@dataclass
class Match:
    spec: Json
    args: dict[str, Any]


def _is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor)


def _list_of(fits: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, (list, tuple)) and all(map(fits, value))


_FITS: dict[str, Callable[[Any], bool]] = {
    "tensor": _is_tensor,
    "tensors": _list_of(_is_tensor),
    "operand": lambda value: _is_tensor(value) or scalars.is_number(value),
    "scalar": scalars.is_number,
    "int": scalars.is_int,
    "ints": _list_of(scalars.is_int),
    "floats": _list_of(scalars.is_number),
    "bool": lambda value: isinstance(value, bool),
    "string": lambda value: isinstance(value, str),
    "dtype": lambda value: isinstance(value, torch.dtype) and value in DTYPES,
    "any": lambda value: scalars.is_number(value) or _list_of(_is_tensor)(value),
}


def _converted(param: Json, value: Any) -> Any:
    """The value in the form that the parameter has, or REQUIRED if there is none."""
    if value is None:
        return None if param["nullable"] else REQUIRED
    if param["type"] in ("ints", "floats") and scalars.is_number(value):
        value = [value]
    if param["type"] == "bool" and scalars.is_number(value):
        value = bool(value)
    fits = param["type"] in _FITS and _FITS[param["type"]](value)
    return value if fits and (not param["choices"] or value in param["choices"]) else REQUIRED


def _arguments(spec: Json, binding: Binding) -> dict[str, Any] | None:
    params = {param["name"]: param for param in spec["params"]}
    named: dict[str, Any] = {}
    unnamed = []
    for parameter in binding.parameters:
        value = binding.given.get(parameter.name, parameter.default)
        is_set = parameter.name in binding.given and not is_default(parameter, value)
        if parameter.name in params:
            if is_set or not params[parameter.name]["has_default"]:
                named[parameter.name] = value
        elif is_set and parameter.name not in PLACEMENT:
            unnamed.append((parameter, value))

    # PyTorch has several names for one parameter, but required ones keep their order.
    missing = [name for name in params if name not in named and not params[name]["has_default"]]
    if len(missing) != len(unnamed) or any(parameter.keyword_only for parameter, _ in unnamed):
        return None
    named.update(zip(missing, (value for _, value in unnamed)))
    args = {name: _converted(params[name], named[name]) for name in params if name in named}
    return None if any(value is REQUIRED for value in args.values()) else args


def _accepts(spec: Json, args: dict[str, Any]) -> bool:
    tensors = trees.tensors(args)
    if any(tensor.is_nested for tensor in tensors) and not spec["jagged"]:
        return False
    dtypes = [DTYPES[tensor.dtype].lower() for tensor in tensors if tensor.dtype in DTYPES]
    return all(
        dtype in spec["dtypes"] for dtype in dtypes[:1] + [d for d in dtypes if d == "complex64"]
    )


def _resolve(python: str) -> Any:
    path = f"torch.Tensor{python}" if python.startswith(".") else python
    return functools.reduce(
        lambda owner, name: getattr(owner, name, None), path.split(".")[1:], torch
    )


class Catalogue:
    def __init__(self, specs: Sequence[Json]) -> None:
        # By ATen name, and by the function itself where PyTorch writes it in Python.
        self._specs: dict[Any, list[Json]] = defaultdict(list)
        for spec in specs:
            if not spec["python"].startswith((".", "torch.")):
                continue
            self._specs[spec["name"]].append(spec)
            function = _resolve(spec["python"])
            key = getattr(function, "__name__", spec["name"])
            key = function if isinstance(function, types.FunctionType) else key
            if key != spec["name"]:
                self._specs[key].append(spec)

    def match(self, key: Any, bindings: Sequence[Binding], any_tensors: bool) -> Match | None:
        """Without `any_tensors`, the spec must also allow their dtypes and layouts."""
        for binding in bindings:
            for spec in self._specs.get(key, ()):
                args = _arguments(spec, binding)
                if args is not None and (any_tensors or _accepts(spec, args)):
                    return Match(spec, args)
        return None
