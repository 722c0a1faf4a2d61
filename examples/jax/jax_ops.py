"""The ops that have the same meaning in JAX as in PyTorch, with the parameter names of the specs.

jax_worker.py passes only operands of one floating dtype, so no promotion rule is needed.
"""

import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

Op = Callable[..., Any]


def unary(function: Op) -> Op:
    return lambda input: function(input)


def binary(function: Op) -> Op:
    return lambda input, other: function(input, other)


def reduction(function: Op) -> Op:
    def reduce(input: Any, dim: Any, keepdim: bool, dtype: Any = None) -> Any:
        # A 0-d tensor takes dim 0, and an empty list means every dimension.
        axis = tuple(dim) if dim and input.ndim else None
        return function(input if dtype is None else input.astype(dtype), axis, keepdims=keepdim)

    return reduce


def along(function: Op) -> Op:
    return lambda input, dim: function(jnp.atleast_1d(input), axis=dim).reshape(input.shape)


def expand(input: Any, size: list[int]) -> Any:
    old = (1,) * (len(size) - input.ndim) + input.shape
    return jnp.broadcast_to(input, [old[i] if n == -1 else n for i, n in enumerate(size)])


def linear(input: Any, weight: Any, bias: Any) -> Any:
    return input @ weight.T if bias is None else input @ weight.T + bias


SAME_NAME = "exp expm1 log log1p sqrt sin cos tan tanh atan floor ceil square reciprocal"
COMPARISONS = "eq ne lt le gt ge"

OPS: dict[str, Op] = {
    **{name: unary(getattr(jnp, name)) for name in SAME_NAME.split()},
    **{name: binary(getattr(operator, name)) for name in COMPARISONS.split()},
    "neg": unary(jnp.negative),
    "rsqrt": unary(jax.lax.rsqrt),
    "relu": unary(jax.nn.relu),
    "sigmoid": unary(jax.nn.sigmoid),
    "silu": unary(jax.nn.silu),
    "clone": unary(jnp.copy),
    "contiguous": unary(jnp.copy),
    "t": unary(jnp.transpose),
    "add": lambda input, other, alpha: input + alpha * other,
    "sub": lambda input, other, alpha: input - alpha * other,
    "rsub": lambda input, other: other - input,
    "mul": binary(operator.mul),
    "maximum": binary(jnp.maximum),
    "minimum": binary(jnp.minimum),
    "where": lambda condition, input, other: jnp.where(condition, input, other),
    "sum": reduction(jnp.sum),
    "mean": reduction(jnp.mean),
    "amax": reduction(jnp.max),
    "amin": reduction(jnp.min),
    "softmax": along(jax.nn.softmax),
    "log_softmax": along(jax.nn.log_softmax),
    "cumsum": along(jnp.cumsum),
    "matmul": binary(jnp.matmul),
    "mm": lambda input, mat2: input @ mat2,
    "bmm": lambda input, mat2: input @ mat2,
    "linear": linear,
    "permute": lambda input, dims: jnp.transpose(input, dims),
    "transpose": lambda input, dim0, dim1: input.swapaxes(dim0, dim1) if input.ndim else input,
    "reshape": lambda input, shape: input.reshape(shape),
    "view": lambda input, size: input.reshape(size),
    "unsqueeze": lambda input, dim: jnp.expand_dims(input, dim),
    "expand": expand,
    "select": lambda input, dim, index: jnp.take(input, index, axis=dim),
    "flip": lambda input, dims: jnp.flip(input, dims) if input.ndim else input,
    "cat": lambda tensors, dim: jnp.concatenate(tensors, dim),
    "stack": lambda tensors, dim: jnp.stack(tensors, dim),
}
