"""Names the arguments of a PyTorch call, from its Python signature or its ATen schemas."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from . import scalars

REQUIRED = inspect.Parameter.empty

# ATen takes these as numbers too, which is how a program can name those that its format lacks.
_ENUM_CODES = {
    "int16": 2,
    "complex32": 8,
    "complex128": 10,
    "float8_e5m2": 23,
    "float8_e4m3fn": 24,
    "float8_e5m2fnuz": 25,
    "float8_e4m3fnuz": 26,
    "uint16": 27,
    "uint32": 28,
    "uint64": 29,
    "contiguous_format": 0,
    "preserve_format": 1,
    "channels_last": 2,
    "channels_last_3d": 3,
}
_KEYWORD_ALIASES = {"input": "self", "axis": "dim", "keepdims": "keepdim"}
_PYTHON_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}

# They say where or how fast to compute, not what.
PLACEMENT = frozenset(
    [
        "device",
        "layout",
        "pin_memory",
        "requires_grad",
        "non_blocking",
        "cudnn_enable",
        "cudnn_enabled",
    ]
)


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any = REQUIRED
    type: str = ""  # As ATen prints it, without Optional.
    optional: bool = False
    keyword_only: bool = False
    written: bool = False
    length: int | None = None  # Of a list that one number may fill.


@dataclass
class Binding:
    parameters: Sequence[Parameter]
    given: dict[str, Any]  # In the order of the parameters.
    overload: str = ""


def enum_code(value: Any) -> int | None:
    if not isinstance(value, (torch.dtype, torch.memory_format)):
        return None
    return _ENUM_CODES.get(str(value).rpartition(".")[2])


def is_default(parameter: Parameter, value: Any) -> bool:
    if isinstance(value, (torch.Tensor, scalars.Tracked)) or parameter.default is REQUIRED:
        return False
    if value is torch.preserve_format:
        return True
    if isinstance(value, torch.memory_format):
        return bool(enum_code(value) == parameter.default)
    if isinstance(value, (list, tuple)):
        return not value and parameter.default == []
    return bool(value == parameter.default)


def _is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor)


def _instance_of(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kinds)


def _is_size(value: Any) -> bool:
    return scalars.is_int(value) or isinstance(value, torch.SymInt)


_FITS: dict[str, Callable[[Any], bool]] = {
    "Tensor": _is_tensor,
    "int": _is_size,
    "SymInt": _is_size,
    "float": scalars.is_number,
    "number": lambda value: scalars.is_number(value) or isinstance(value, complex),
    "bool": _instance_of(bool, scalars.TrackedBool),
    "str": _instance_of(str),
    "ScalarType": _instance_of(torch.dtype),
    "Layout": lambda value: value is torch.strided,
    "Device": _instance_of(torch.device, str),
    "MemoryFormat": _instance_of(torch.memory_format),
    "Generator": _instance_of(torch.Generator),
}
_NUMBER_TYPES = ("int", "SymInt", "float", "number")


def _inside(wrapper: str, kind: str) -> str | None:
    return kind[len(wrapper) + 1 : -1] if kind.startswith(f"{wrapper}[") else None


def _fits(kind: str, value: Any, lenient: bool) -> bool:
    if inner := _inside("Optional", kind):
        return value is None or _fits(inner, value, lenient)
    if inner := _inside("List", kind):
        if isinstance(value, (list, tuple)):
            return all(_fits(inner, item, lenient) for item in value)
        return inner in _NUMBER_TYPES and _fits(inner, value, lenient)
    if lenient and kind in _NUMBER_TYPES and _is_tensor(value):
        return bool(value.numel() == 1)
    if lenient and kind in ("Tensor", "bool") and scalars.is_number(value):
        return True
    return kind in _FITS and _FITS[kind](value)


def takes_numbers(parameter: Parameter) -> bool:
    return (_inside("List", parameter.type) or parameter.type) in _NUMBER_TYPES


def schema_parameters(schema: Any) -> list[Parameter]:
    return [
        Parameter(
            argument.name,
            argument.default_value if argument.has_default_value() else REQUIRED,
            _inside("Optional", str(argument.real_type)) or str(argument.real_type),
            str(argument.real_type).startswith("Optional["),
            argument.kwarg_only,
            argument.alias_info is not None and argument.alias_info.is_write,
            argument.N,
        )
        for argument in schema.arguments
    ]


@functools.cache
def _overloads(name: str) -> dict[str, list[Parameter]]:
    packet = getattr(torch.ops.aten, name, None)
    if not isinstance(packet, torch._ops.OpOverloadPacket):
        return {}
    overloads = {overload: getattr(packet, overload) for overload in packet.overloads()}
    # The others are TorchScript's, for its lists, strings and numbers.
    return {
        overload: schema_parameters(op._schema)
        for overload, op in overloads.items()
        if torch._C._dispatch_has_kernel(op.name())
    }


def bind(
    parameters: Sequence[Parameter],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    lenient: bool = False,
    is_method: bool = False,
) -> dict[str, Any] | None:
    """The arguments by name, if they fit a schema's parameters."""
    by_name = {parameter.name: parameter for parameter in parameters}
    positional = [parameter for parameter in parameters if not parameter.keyword_only]
    given: dict[str, Any] = {}
    if args and "self" in by_name and (is_method or positional[0].name == "self"):
        given["self"], args = args[0], args[1:]
        positional.remove(by_name["self"])
    takes_varargs = len(positional) == 1 and positional[0].type in ("List[int]", "List[SymInt]")
    if takes_varargs and len(args) > 1:
        args = [list(args)]
    if len(args) > len(positional):
        return None
    given.update(zip((parameter.name for parameter in positional), args))
    if isinstance(kwargs.get("out"), (tuple, list)) and "out" not in by_name:
        outs = [p.name for p in parameters if p.keyword_only and p.written]
        if not outs:
            return None
        kwargs = {**kwargs, **dict(zip(outs, kwargs["out"])), "out": None}
    for key, value in kwargs.items():
        name = key if key in by_name else _KEYWORD_ALIASES.get(key, key)
        if name in by_name and name not in given:
            given[name] = value
        elif name not in PLACEMENT and value is not None:
            return None

    ordered = {}
    for parameter in parameters:
        value = given.get(parameter.name, REQUIRED)
        if value is REQUIRED or (value is None and not parameter.optional):
            if parameter.default is REQUIRED:
                return None
            continue
        if parameter.type == "ScalarType" and isinstance(value, type):
            value = _PYTHON_DTYPES.get(value, value)
        if value is not None and not _fits(parameter.type, value, lenient):
            return None
        ordered[parameter.name] = value
    return ordered


def aten_bindings(
    func: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]
) -> list[Binding]:
    """One for each overload of aten::`name` that takes the arguments."""
    overloads = _overloads(name)
    if isinstance(func, torch._ops.OpOverload) and func._overloadname in overloads:
        overloads = {func._overloadname: overloads[func._overloadname]}
    is_method = isinstance(func, types.MethodDescriptorType)
    for lenient in (False, True):
        found = [
            Binding(parameters, given, overload)
            for overload, parameters in overloads.items()
            if (given := bind(parameters, args, kwargs, lenient, is_method)) is not None
        ]
        if found:
            return found
    return []


def returns_tensors(name: str, overload: str) -> bool:
    schema = getattr(getattr(torch.ops.aten, name), overload)._schema
    return any("Tensor" in str(result.type) for result in schema.returns)


def python_bindings(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Binding]:
    signature = inspect.signature(func, follow_wrapped=False)
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in signature.parameters.values()):
        return []
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return []
    return [Binding([Parameter(p.name, p.default) for p in signature.parameters.values()], given)]
