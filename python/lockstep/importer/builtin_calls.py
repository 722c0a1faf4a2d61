"""Keeps track of numbers through `len`, `int`, `float`, `min` and `max` in the user's file.

Python strips a subclass in these, so the file is compiled with `len(x)` as `HOOK(len)(x)`.
"""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

from torch import Tensor

from . import scalars

HOOK = "__lockstep_builtin__"


def _convert(kind: type, *args: Any, **kwargs: Any) -> Any:
    value = args[0] if len(args) == 1 and not kwargs else None
    if isinstance(value, Tensor):
        value = (value.long() if kind is int and value.is_floating_point() else value).item()
    if not isinstance(value, scalars.Tracked):
        return kind(*args, **kwargs)
    if type(scalars.plain_number(value)) is kind:
        return value
    if isinstance(value, float):
        return int(value)
    return scalars.compute("py_mul", operator.mul, value, kind(1))


def _extreme(builtin: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if len(args) == 2 and not kwargs and all(map(scalars.is_number, args)):
        return scalars.compute(f"py_{builtin.__name__}", builtin, *args)
    return builtin(*args, **kwargs)


def _length(value: Any) -> Any:
    length = len(value)
    return value.size(0) if isinstance(value, Tensor) else length


_TRACKING: dict[Any, Callable[..., Any]] = {
    len: _length,
    **{kind: functools.partial(_convert, kind) for kind in (int, float)},
    **{builtin: functools.partial(_extreme, builtin) for builtin in (min, max)},
}


def tracking(function: Any) -> Any:
    """The hook while a call is recorded. The name may mean something else in the file."""
    return next((new for builtin, new in _TRACKING.items() if builtin is function), function)


def unchanged(function: Any) -> Any:
    """The hook at other times."""
    return function


def parse_with_hooks(source: bytes, path: str) -> ast.Module:
    tree = ast.parse(source, path)
    names = {builtin.__name__ for builtin in _TRACKING}
    for node in [node for node in ast.walk(tree) if isinstance(node, ast.Call)]:
        if isinstance(node.func, ast.Name) and node.func.id in names:
            hooked = ast.Call(ast.Name(HOOK, ast.Load()), [node.func], [])
            node.func = ast.copy_location(hooked, node.func)
    return ast.fix_missing_locations(tree)
