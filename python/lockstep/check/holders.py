"""Reads and rewrites the places where Python objects keep other objects, and their other state."""

from __future__ import annotations

import collections
import contextlib
import functools
import io
import random
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

import torch

Items = list[tuple[Any, Any]]

# Iterators over a sequence, whose position pickle can set.
SEQUENCE_ITERATORS = (type(iter([0])), type(iter((0,))), type(iter(range(1))))


def same_items(a: Items, b: Items) -> bool:
    return len(a) == len(b) and all(
        x is y and (j is k or (type(j) is type(k) is int and j == k))
        for (j, x), (k, y) in zip(a, b)
    )


class Holder:
    has_names = False  # Whether its keys are attributes, not subscripts.

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def read(self) -> Items:
        raise NotImplementedError

    def write(self, items: Items) -> None:
        raise NotImplementedError

    def put(self, items: Items) -> None:
        if not same_items(self.read(), items):
            self.write(items)


class Entries(Holder):
    """A dict, past whatever its subclass overrides."""

    def __init__(self, owner: dict[Any, Any], has_names: bool = False) -> None:
        super().__init__(owner)
        self.has_names = has_names
        self._base: Any = (
            collections.OrderedDict if isinstance(owner, collections.OrderedDict) else dict
        )

    def read(self) -> Items:
        return list(self._base.items(self.owner))

    def write(self, items: Items) -> None:
        # Someone may be iterating over it, so it is emptied only if its keys differ.
        if list(map(id, self._base.keys(self.owner))) != [id(key) for key, _ in items]:
            self._base.clear(self.owner)
        for key, value in items:
            self._base.__setitem__(self.owner, key, value)


class Elements(Holder):
    """A list, a deque or a set."""

    def read(self) -> Items:
        return list(enumerate(self._base().__iter__(self.owner)))

    def write(self, items: Items) -> None:
        base = self._base()
        base.clear(self.owner)
        (base.update if base is set else base.extend)(self.owner, [value for _, value in items])

    def _base(self) -> Any:
        return next(cls for cls in (list, collections.deque, set) if isinstance(self.owner, cls))


class Globals(Holder):
    """Those of a module's variables that the code names."""

    has_names = True

    def __init__(self, owner: dict[str, Any]) -> None:
        super().__init__(owner)
        self.names: dict[str, None] = {}

    def read(self) -> Items:
        return [(name, self.owner[name]) for name in self.names if name in self.owner]

    def write(self, items: Items) -> None:
        for name in self.names.keys() - dict(items).keys():
            self.owner.pop(name, None)
        self.owner.update(items)


class Fields(Holder):
    """Attributes that are not in a `__dict__`: slots, a cell's contents, a function's defaults."""

    has_names = True

    def __init__(self, owner: Any, names: Iterable[str]) -> None:
        super().__init__(owner)
        self._names = list(names)

    def read(self) -> Items:
        items = []
        for name in self._names:
            with contextlib.suppress(AttributeError, ValueError):  # It is unset.
                items.append((name, object.__getattribute__(self.owner, name)))
        return items

    def write(self, items: Items) -> None:
        for name in dict(self.read()).keys() - dict(items).keys():
            object.__delattr__(self.owner, name)
        for name, value in items:
            object.__setattr__(self.owner, name, value)


class ClassAttributes(Holder):
    has_names = True

    def read(self) -> Items:
        return [
            (name, value)
            for name, value in vars(self.owner).items()
            if not name.startswith(("__", "_abc_"))
        ]

    def write(self, items: Items) -> None:
        present = dict(self.read())
        for name in present.keys() - dict(items).keys():
            type.__delattr__(self.owner, name)
        for name, value in items:
            if name not in present or present[name] is not value:
                type.__setattr__(self.owner, name, value)


class PartialArguments(Holder):
    has_names = True

    def read(self) -> Items:
        return [("func", self.owner.func), ("args", self.owner.args)]

    def write(self, items: Items) -> None:
        state = (*dict(items).values(), self.owner.keywords, vars(self.owner))
        self.owner.__setstate__(state)


def holders_of(value: Any) -> list[Holder]:
    """For any object but a tensor, a class, a function or a Python module."""
    cls = type(value)
    found: list[Holder] = []
    if issubclass(cls, dict):
        found.append(Entries(value))
    elif issubclass(cls, (list, collections.deque, set)):
        found.append(Elements(value))
    elif issubclass(cls, functools.partial):
        found.append(PartialArguments(value))
    if cls.__dictoffset__:
        found.append(Entries(object.__getattribute__(value, "__dict__"), has_names=True))
    slots = [
        name
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    ]
    if issubclass(cls, torch.nn.modules.lazy.LazyModuleMixin):
        slots.append("__class__")
    return [*found, Fields(value, slots)] if slots else found


def is_array(value: Any) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("numpy"), "ndarray", ()))


def inner_state(value: Any) -> tuple[Callable[[], Any], Callable[[Any], Any]] | None:
    """How to get and to set the state of an object that keeps it out of Python's sight."""
    cls = type(value)
    numpy_random = sys.modules.get("numpy.random")
    if issubclass(cls, torch.Generator):
        return value.get_state, value.set_state
    if issubclass(cls, random.Random) and not issubclass(cls, random.SystemRandom):
        return value.getstate, value.setstate
    if numpy_random and issubclass(cls, numpy_random.RandomState):
        return value.get_state, value.set_state
    if numpy_random and issubclass(cls, numpy_random.Generator):
        bits = value.bit_generator
        return (lambda: bits.state), functools.partial(setattr, bits, "state")
    if is_array(value) and value.flags.writeable and type(value).__name__ != "memmap":
        return value.copy, functools.partial(value.__setitem__, ...)
    if cls is bytearray:
        return value.copy, functools.partial(value.__setitem__, slice(None))
    if cls in (io.StringIO, io.BytesIO) and not value.closed:
        return value.__getstate__, value.__setstate__
    return None
