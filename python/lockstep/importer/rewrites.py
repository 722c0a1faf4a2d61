"""Other spellings of the catalogue's ops, each written with calls that are recorded in its place.

A rewrite is tried when a call is no op of the catalogue as it stands. If its signature does not
fit, or it returns NotImplemented, the call is kept as an opaque op.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from . import scalars
from .errors import Refusal

Rewrite = Callable[..., Any]

_SYNONYMS = {
    "absolute": "abs",
    "arccos": "acos",
    "arccosh": "acosh",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "arctanh": "atanh",
    "broadcast_to": "expand",
    "clip": "clamp",
    "concat": "cat",
    "concatenate": "cat",
    "divide": "div",
    "empty": "zeros",
    "empty_like": "zeros_like",
    "fix": "trunc",
    "ger": "outer",
    "greater": "gt",
    "greater_equal": "ge",
    "less": "lt",
    "less_equal": "le",
    "linalg_matmul": "matmul",
    "moveaxis": "movedim",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "special_erf": "erf",
    "special_erfc": "erfc",
    "special_exp2": "exp2",
    "special_expit": "sigmoid",
    "special_expm1": "expm1",
    "special_log1p": "log1p",
    "special_log_softmax": "log_softmax",
    "special_logsumexp": "logsumexp",
    "special_softmax": "softmax",
    "subtract": "sub",
    "swapaxes": "transpose",
    "swapdims": "transpose",
    "true_divide": "div",
    "_nested_get_values": "values",
    "_unsafe_view": "view",
}
_OPERATORS = {
    **{
        name: name
        for name in [
            "add",
            "sub",
            "mul",
            "div",
            "pow",
            "matmul",
            "eq",
            "ne",
            "lt",
            "le",
            "gt",
            "ge",
            "neg",
            "abs",
        ]
    },
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
    "floordiv": "floor_divide",
    "invert": "bitwise_not",
    "lshift": "bitwise_left_shift",
    "mod": "remainder",
    "rshift": "bitwise_right_shift",
    "truediv": "div",
}
# The ATen op that a name stands for, with the same arguments.
ALIASES = {
    **_SYNONYMS,
    **{f"{name}_": f"{op}_" for name, op in _SYNONYMS.items()},
    **{f"__{name}__": op for name, op in _OPERATORS.items()},
    **{f"__i{name}__": f"{op}_" for name, op in _OPERATORS.items()},
    **{f"__r{name}__": _OPERATORS[name] for name in ("add", "mul", "and", "or", "xor")},
}


def _sizes(sizes: Sequence[Any], size: Any = None) -> list[Any]:
    if size is not None:
        return list(size)
    return list(sizes[0] if len(sizes) == 1 and isinstance(sizes[0], (list, tuple)) else sizes)


def _to(x: Tensor, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
    dtype, device = x.dtype, x.device
    for value in (*args, *kwargs.values()):
        if isinstance(value, Tensor):
            dtype, device = value.dtype, value.device
        elif isinstance(value, torch.dtype):
            dtype = value
        elif isinstance(value, (str, torch.device)):
            device = torch.device(value)
        elif isinstance(value, torch.memory_format) and value is not torch.preserve_format:
            return NotImplemented
    if len(args) == 2 and args[1] is dtype and not copy:
        return NotImplemented
    return x.clone() if copy and dtype == x.dtype else x.to(device, dtype)


def _clone(x: Tensor, memory_format: Any) -> Any:
    return x.clone().contiguous() if memory_format is torch.contiguous_format else NotImplemented


def _type(x: Tensor, dtype: Any, non_blocking: bool = False) -> Any:
    return x.to(getattr(dtype, "dtype", dtype))


def _cast(dtype: torch.dtype) -> Rewrite:
    return lambda x: x.to(dtype)


def _new(fill: Callable[..., Tensor]) -> Rewrite:
    def new(x: Tensor, *sizes: Any, size: Any = None, dtype: Any = None, **placement: Any) -> Any:
        return fill(_sizes(sizes, size), dtype=dtype or x.dtype, device=x.device)

    return new


def _new_full(x: Tensor, size: Any, fill_value: Any, dtype: Any = None, **placement: Any) -> Any:
    return torch.full(size, fill_value, dtype=dtype or x.dtype, device=x.device)


def _arange(end: Any, **options: Any) -> Any:
    return torch.arange(0, end, **options)


def _number_first(name: str) -> Rewrite:
    def rewrite(number: Any, x: Any, **options: Any) -> Any:
        if not scalars.is_number(number) or not isinstance(x, Tensor):
            return NotImplemented
        if name in ("add", "mul") and not options:
            return getattr(x, name)(number)
        dtype = torch.result_type(x, number)
        return getattr(torch.scalar_tensor(number, dtype=dtype, device=x.device), name)(
            x, **options
        )

    return rewrite


def _of_two(function: Callable[[Tensor, Tensor], Tensor]) -> Rewrite:
    return lambda x, other: function(x, other) if isinstance(other, Tensor) else NotImplemented


def _with_unbiased(function: Callable[..., Tensor]) -> Rewrite:
    def rewrite(x: Tensor, dim: Any = None, unbiased: Any = None, keepdim: bool = False) -> Any:
        if isinstance(dim, bool):
            dim, unbiased = None, dim
        if unbiased is None:
            return NotImplemented
        return function(x, dim, correction=int(unbiased), keepdim=keepdim)

    return rewrite


def _with_dtype(function: Callable[..., Tensor]) -> Rewrite:
    def rewrite(x: Tensor, dim: int, dtype: Any = None) -> Any:
        # Integers accumulate in int64 whatever they were cast to.
        if dtype is None or not (dtype.is_floating_point or dtype is torch.int64):
            return NotImplemented
        return function(x.to(dtype), dim)

    return rewrite


def _dropout(x: Tensor, p: float, train: bool) -> Tensor:
    if train and p > 0:
        raise Refusal("dropout is random; call .eval() on the module, or set p to 0")
    return x


def _activation_in_place(function: Callable[..., Tensor]) -> Rewrite:
    # The clone keeps what backward needs from being overwritten.
    return lambda x, *args, **kwargs: x.copy_(function(x.clone(), *args, **kwargs))


def _named_padding(function: Callable[..., Tensor]) -> Rewrite:
    def rewrite(
        x: Tensor,
        weight: Tensor,
        bias: Any = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Any:
        if not isinstance(padding, str):
            return NotImplemented
        kernel = scalars.plain(weight.shape[2:])
        steps = [dilation] * len(kernel) if isinstance(dilation, int) else dilation
        totals = [(k - 1) * step if padding == "same" else 0 for k, step in zip(kernel, steps)]
        if any(total % 2 for total in totals):
            return NotImplemented
        return function(x, weight, bias, stride, [total // 2 for total in totals], dilation, groups)

    return rewrite


def _tile(x: Tensor, *dims: Any) -> Tensor:
    repeats = _sizes(dims)
    return x.repeat([1] * (x.dim() - len(repeats)) + repeats)


def _reversed_dims(x: Tensor) -> Tensor:
    return x.permute(list(reversed(range(x.dim()))))


def _stack_along(dim: int, rank: int) -> Rewrite:
    def rewrite(parts: Sequence[Tensor]) -> Any:
        return torch.cat(list(parts), dim) if parts[0].dim() >= rank else NotImplemented

    return rewrite


def _copy_of(name: str) -> Rewrite:
    return lambda x, *args, **kwargs: getattr(x, name)(*args, **kwargs).clone().contiguous()


_CASTS = [
    "bool",
    "byte:uint8",
    "char:int8",
    "short:int16",
    "int",
    "long",
    "half",
    "bfloat16",
    "float",
    "double",
    "cfloat",
]
_DROPOUTS = ("dropout", "alpha_dropout", "feature_dropout", "feature_alpha_dropout")
_IN_PLACE_ACTIVATIONS = [
    "silu",
    "elu",
    "leaky_relu",
    "hardtanh",
    "hardsigmoid",
    "hardswish",
    "mish",
    "relu6",
]

# By ATen name, or ".NAME" for reading an attribute of a tensor.
REWRITES: dict[str, Rewrite] = {
    ".T": _reversed_dims,
    ".H": lambda x: _reversed_dims(x.conj()),
    ".mT": lambda x: x.transpose(-2, -1),
    ".mH": lambda x: x.conj().transpose(-2, -1),
    ".data": lambda x: x.detach(),
    ".real": lambda x: torch.real(x) if x.is_complex() else x,
    ".imag": lambda x: torch.imag(x),
    "conj": lambda x: NotImplemented if x.is_complex() else x,
    "positive": lambda x: x,
    "to": _to,
    "_to_copy": lambda x, **options: _to(x, copy=True, **options),
    "clone": _clone,
    "type": _type,
    "type_as": lambda x, other: x.to(other.dtype),
    "cpu": lambda x: x.to("cpu", x.dtype),
    "cuda": lambda x, *_, **__: x.to("cuda", x.dtype),
    **{cast.split(":")[0]: _cast(getattr(torch, cast.split(":")[-1])) for cast in _CASTS},
    "view_as": lambda x, other: x.view(other.shape),
    "reshape_as": lambda x, other: x.reshape(other.shape),
    "expand_as": lambda x, other: NotImplemented if other.is_nested else x.expand(other.shape),
    "ravel": lambda x: x.contiguous().view(-1),
    "tile": _tile,
    "fliplr": lambda x: x.flip(1),
    "flipud": lambda x: x.flip(0),
    "hstack": lambda parts: torch.cat(list(parts), min(parts[0].dim() - 1, 1)),
    "vstack": _stack_along(0, 2),
    "dstack": _stack_along(2, 3),
    "narrow_copy": _copy_of("narrow"),
    "index": lambda x, indices: x[tuple(slice(None) if i is None else i for i in indices)],
    "new_zeros": _new(torch.zeros),
    "new_empty": _new(torch.zeros),
    "new_ones": _new(torch.ones),
    "new_full": _new_full,
    "arange": _arange,
    "eye": lambda n, **options: torch.eye(n, n, **options),
    **{
        name: _number_first(name)
        for name in ["add", "sub", "mul", "div", "pow", "remainder", "floor_divide"]
    },
    "max": _of_two(torch.maximum),
    "min": _of_two(torch.minimum),
    "var": _with_unbiased(torch.var),
    "std": _with_unbiased(torch.std),
    "softmax": _with_dtype(torch.softmax),
    "log_softmax": _with_dtype(torch.log_softmax),
    "cumsum": _with_dtype(torch.cumsum),
    "cumprod": _with_dtype(torch.cumprod),
    "_softmax": lambda x, dim, half_to_float: torch.softmax(x, dim),
    "_log_softmax": lambda x, dim, half_to_float: torch.log_softmax(x, dim),
    "conv1d": _named_padding(torch.conv1d),
    "conv2d": _named_padding(torch.conv2d),
    "conv3d": _named_padding(torch.conv3d),
    **{name + suffix: _dropout for name in _DROPOUTS for suffix in ("", "_")},
    **{f"{n}_": _activation_in_place(getattr(functional, n)) for n in _IN_PLACE_ACTIVATIONS},
}
