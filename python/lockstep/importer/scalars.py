"""Python numbers that remember how they were computed, so that one program serves many calls."""

from __future__ import annotations

import numbers
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import trees
from .errors import is_user_code

if TYPE_CHECKING:
    from .recorder import Recorder, Scope


@dataclass(eq=False)
class Origin:
    """The op that gives a number. It is recorded only once a tensor op uses the number."""

    recorder: Recorder
    scope: Scope
    op: str
    args: dict[str, Any]
    varies: bool  # It may differ between calls.
    name: str = ""  # Its name in `scope`, once recorded.


class Tracked:
    origin: Origin

    def __deepcopy__(self, memo: object) -> Tracked:
        return self


class TrackedInt(Tracked, int):
    pass


class TrackedFloat(Tracked, float):
    pass


class TrackedBool(Tracked, int):
    """An int, since bool cannot be subclassed."""

    def __bool__(self) -> bool:
        if is_user_code(sys._getframe(1)):
            self.origin.recorder.note_branch()
        return int.__bool__(self)


def track(value: Any, origin: Origin) -> Any:
    # Too much code asks for a true bool to track one that never changes.
    if isinstance(value, bool) and not origin.varies:
        return value
    kinds: dict[type, Any] = {bool: TrackedBool, int: TrackedInt, float: TrackedFloat}
    if type(value) not in kinds:
        return value
    tracked = kinds[type(value)](value)
    tracked.origin = origin
    return tracked


def varies(value: Any) -> bool:
    return isinstance(value, Tracked) and value.origin.varies


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real)


def is_int(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, (bool, TrackedBool))


def plain_number(value: Any) -> Any:
    """The built-in number of a tracked or NumPy one. Anything else stays."""
    if type(value) in (bool, int, float) or not is_number(value):
        return value
    if isinstance(value, TrackedBool):
        return int.__bool__(value)
    return int(value) if is_int(value) else float(value)


def plain(tree: Any) -> Any:
    return trees.map_leaves(plain_number, tree)


def compute(op: str, function: Callable[..., Any], *operands: Any) -> Any:
    if not all(map(is_number, operands)):
        return NotImplemented
    value = function(*map(plain_number, operands))
    origins = [operand.origin for operand in operands if isinstance(operand, Tracked)]
    if not origins or not origins[0].recorder.active:
        return value
    recorder = origins[0].recorder
    args = dict(zip("ab", operands))
    return track(value, Origin(recorder, recorder.scope, op, args, any(map(varies, operands))))


def _method(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        ordered = operands[::-1] if reflected else operands
        return compute(f"py_{name}", getattr(operator, name), *ordered)

    return method


def _add_operators() -> None:
    arithmetic = ("add", "sub", "mul", "truediv", "floordiv", "mod")
    for name in (*arithmetic, "eq", "ne", "lt", "le", "gt", "ge", "neg"):
        setattr(Tracked, f"__{name}__", _method(name))
    for name in arithmetic:
        setattr(Tracked, f"__r{name}__", _method(name, reflected=True))
    for kind, base in ((TrackedInt, int), (TrackedBool, int), (TrackedFloat, float)):
        setattr(kind, "__hash__", base.__hash__)  # noqa: B010


_add_operators()
