"""The state of one compile: what is switched off, and what has acted."""

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple


class Rank(IntEnum):
    """The order of trial. What comes late also cures bugs that are not its own."""

    PATTERN = 0
    PASS = 1
    DECOMPOSITION = 2
    LOWERING = 3
    SETTING = 4
    FUSED_LOWERING = 5  # Its fallback also splits the kernel that it was part of.


class Switch(NamedTuple):
    """As in compiled/target.h."""

    name: str
    source: str
    rank: Rank
    workaround: str = ""

    def message(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "source": self.source,
            "workaround": self.workaround,
            "is_narrow": self.rank != Rank.SETTING,
        }


def source_of(function: Any) -> str:
    """FILE:LINE of its definition, from its package's folder on."""
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    code = getattr(function, "__code__", None)
    if code is None:
        return ""
    depth = str(function.__globals__.get("__name__")).count(".") + 1
    depth += code.co_filename.endswith("__init__.py")
    return f"{'/'.join(code.co_filename.split(os.sep)[-depth:])}:{code.co_firstlineno}"


def op_name(target: Any) -> str:
    """Such as "aten.sum", for every overload."""
    packet = getattr(target, "overloadpacket", None)
    return str(packet) if packet else str(getattr(target, "__name__", target))


class Switchboard:
    def __init__(self, off: Collection[str] = ()) -> None:
        self.off = off
        self._acted: dict[str, Switch] = {}

    def note(self, switch: Switch) -> None:
        self._acted.setdefault(switch.name, switch)

    def has_acted(self, name: str) -> bool:
        return name in self._acted

    def acted(self) -> list[Switch]:
        """The likeliest culprit first."""
        return sorted(self._acted.values(), key=lambda switch: switch.rank)

    @contextlib.contextmanager
    def wired_by(self, wiring: Iterable[Callable[..., Any]]) -> Iterator[None]:
        """Inside, those parts of the compiler obey this board and report to it."""
        with contextlib.ExitStack() as parts:
            for wired in wiring:
                parts.enter_context(wired(self))
            yield
