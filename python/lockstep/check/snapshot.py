"""Everything that a call can reach, as it was before the call.

A rehearsal runs inside `rewound`. The user's own objects then hold what they held at that time,
with a stand-in for each tensor, and afterwards get back what they hold now. So closures, globals
and modules are written once, by the script's own call, and its tensors are never touched.
"""

from __future__ import annotations

import collections
import contextlib
import copy
import gc
import io
import itertools
import sys
import threading
import types
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from . import holders, user_code
from .errors import Unrepeatable
from .holders import Holder, Items
from .tensor_copies import SavedTensor, StandIns, Vault, Widening, save_values

ATOMS = (type(None), bool, int, float, complex, str, bytes, range, torch.dtype, torch.device)
_MAX_OBJECTS = 2_000_000
# Their objects are machinery, not the program's state.
_MACHINERY = (
    "_pytest", "_thread", "IPython", "abc", "asyncio", "enum", "importlib", "ipykernel", "lockstep",
    "logging", "pathlib", "pluggy", "re", "sympy", "threading", "typing", "unittest.result",
    "torch._dynamo", "torch._inductor", "torch._ops", "torch._library", "torch._subclasses",
    "torch.fx.graph", "torch.fx.node", "torch.utils._config_module",
)  # fmt: skip
# Using one of theirs has an effect that cannot be taken back.
_OUTSIDE_WORLD = (
    "_queue", "concurrent", "multiprocessing", "queue", "socket", "sqlite3", "ssl", "subprocess",
    "torch.jit._script", "torch.jit._trace",
)  # fmt: skip
_MODULE_TABLES = ("_modules", "_parameters", "_buffers")
_MODULE_MACHINERY = set(vars(torch.nn.Module())) - {"training", *_MODULE_TABLES}


def _belongs(cls: type, packages: tuple[str, ...]) -> bool:
    name = f"{cls.__module__}."
    return any(name.startswith(f"{package}.") for package in packages)


def is_machinery(value: Any) -> bool:
    return _belongs(type(value), _MACHINERY) and not isinstance(value, torch.nn.Module)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str) and constant.isidentifier():  # As in globals()["name"].
            yield constant


def attributes_are_users(value: Any) -> bool:
    cls = type(value)
    return user_code.is_user_class(cls) or cls.__name__ in ("SimpleNamespace", "Namespace")


class Tripwire:
    """Stands in for an object whose use cannot be undone."""

    def __init__(self, real: Any, path: str) -> None:
        vars(self).update(_real=real, _path=path, _thread=threading.get_ident())

    def _trip(self, *_: Any, **__: Any) -> Any:
        raise Unrepeatable(
            f"it uses `{self._path}`, a {type(self._real).__name__}, which cannot be rewound; "
            "use it outside the compiled function"
        )

    def __getattr__(self, name: str) -> Any:
        if threading.get_ident() == self._thread and not name.startswith("__"):
            self._trip()
        return getattr(self._real, name)

    __call__ = __iter__ = __next__ = __enter__ = _trip


@dataclass
class Place:
    """A holder, and what it held."""

    holder: Holder
    path: str
    is_users: bool  # If not, a library may keep other books there when it is compiled.
    items: Items = field(default_factory=list)
    label: str = ""  # The name of its only item.


@dataclass
class World:
    """The snapshot's objects at the start of one run: the real ones, or with stand-ins."""

    items: list[Items]  # For each place.
    tensors: list[torch.Tensor]  # For each saved tensor.
    grads: list[torch.Tensor | None]
    leaves: dict[str, torch.Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        is_lazy = torch.nn.parameter.is_lazy
        self.histories = {id(t): None if is_lazy(t) else t.grad_fn for t in self.tensors}


class Snapshot:
    def __init__(self, roots: list[Any], vault: Vault) -> None:
        self.places: list[Place] = []
        self.tensors: dict[int, SavedTensor] = {}
        self.paths: dict[int, str] = {}  # By id, of every object that was met.
        self.modules: list[torch.nn.Module] = []
        self.files: list[Any] = []
        self.states: list[tuple[Any, Any, Any, Any]] = []  # An object, get, set, and its state.
        self._met: list[Any] = []  # Keeps those ids from being reused.
        self._substitutes: dict[int, Any] = {}
        self._globals: dict[int, holders.Globals] = {}
        self._taken: collections.Counter[str] = collections.Counter()
        self._queue = collections.deque((value, "", True) for value in roots)
        while self._queue:
            self._visit(*self._queue.popleft())
        for place in self.places:
            if isinstance(place.holder, holders.Globals):
                place.items = place.holder.read()
        self.bytes = save_values(self.tensors.values(), vault)

    def path_in(self, place: Place, key: Any) -> str:
        if place.label:
            return place.label
        if key in _MODULE_TABLES if place.holder.has_names else False:
            return place.path
        if place.holder.has_names:
            return f"{place.path}.{key}" if place.path else str(key)
        return f"{place.path}[{self.subscript(key)}]"

    def subscript(self, key: Any) -> str:
        if type(key) is int and key in self.tensors:
            return f"id({self.paths[key]})"
        if isinstance(key, tuple):
            return ", ".join(map(self.subscript, key))
        return repr(key) if isinstance(key, ATOMS) else self.paths.get(id(key), type(key).__name__)

    def is_users(self, place: Place, key: Any) -> bool:
        is_private = isinstance(key, str) and (key in _MODULE_MACHINERY or "_dynamo" in key)
        return place.is_users and not (place.holder.has_names and is_private)

    def _add(self, holder: Holder, path: str, is_users: bool, label: str = "") -> None:
        place = Place(holder, path, is_users, holder.read(), label)
        self.places.append(place)
        for index, (key, value) in enumerate(place.items):
            if type(key) not in ATOMS:
                self._visit(key, f"{path}.keys()[{index}]", is_users)
            if type(value) in ATOMS:
                continue
            if holder.has_names and key in _MODULE_TABLES and isinstance(value, dict):
                self._add_table(value, path, is_users)
            else:
                self._queue.append((value, self.path_in(place, key), self.is_users(place, key)))

    def _add_table(self, table: dict[str, Any], path: str, is_users: bool) -> None:
        """Ahead of the queue, so that a parameter gets the name that its module gives it."""
        if id(table) in self.paths:
            return
        self._meet(table, path)
        place = Place(holders.Entries(table, has_names=True), path, is_users, list(table.items()))
        self.places.append(place)
        for name, value in place.items:
            self._visit(value, path if name == "_orig_mod" else self.path_in(place, name), True)

    def _meet(self, value: Any, path: str) -> None:
        self.paths[id(value)] = path
        self._met.append(value)
        if len(self._met) > _MAX_OBJECTS:
            raise Unrepeatable(f"it can reach over {_MAX_OBJECTS:,} Python objects")

    def _visit(self, value: Any, path: str, is_users: bool) -> None:
        cls = type(value)
        if cls in ATOMS or id(value) in self.paths:
            return
        if issubclass(cls, torch.Tensor):
            self._taken[path] += 1
            path += "'" * (self._taken[path] - 1)
        self._meet(value, path)
        if issubclass(cls, torch.Tensor):
            self._visit_tensor(value, path)
        elif issubclass(cls, type):
            self._visit_class(value)
        elif cls is types.FunctionType:
            self._visit_function(value, path)
        elif cls is types.MethodType:
            self._queue += [(value.__self__, path, True), (value.__func__, path, True)]
        elif issubclass(cls, types.ModuleType):
            if user_code.is_user_module(value):
                names = [name for name in vars(value) if not name.startswith("__")]
                self._visit_globals(vars(value), names)
        elif issubclass(cls, io.IOBase) and cls not in (io.StringIO, io.BytesIO):
            self.files.append(value)
        elif not is_machinery(value):
            self._visit_object(value, path, is_users)

    def _visit_tensor(self, tensor: torch.Tensor, path: str) -> None:
        # A jagged tensor's shape is tied to the identity of its offsets.
        jagged = sys.modules.get("torch.nested._internal.nested_tensor")
        if tensor in getattr(jagged, "_tensor_symint_registry", ()) or is_machinery(tensor):
            return
        saved = self.tensors[id(tensor)] = SavedTensor(tensor, path)
        self._queue.append((saved.grad, f"{path}.grad", True))
        for hooks in saved.hooks.values():
            self._queue += [(hook, f"{path}.hook", True) for hook in hooks.values()]
        if type(tensor) in (torch.Tensor, torch.nn.Parameter):
            self._queue += [(x, f"{path}.{name}", False) for name, x in saved.attributes.items()]

    def _visit_class(self, cls: type) -> None:
        if user_code.is_user_class(cls):
            self._add(holders.ClassAttributes(cls), cls.__name__, True)
            inherited = (*cls.__bases__, *vars(cls).values())
            self._queue += [(value, cls.__name__, False) for value in inherited]

    def _visit_function(self, function: types.FunctionType, path: str) -> None:
        code = function.__code__
        is_users = user_code.is_user_file(code.co_filename)
        if str(function.__globals__.get("__name__")).startswith(("lockstep.", "torch._dynamo.")):
            self._queue.append((getattr(function, "__wrapped__", None), path, True))
            return
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            if id(cell) not in self.paths:
                self._meet(cell, name)
                self._add(holders.Fields(cell, ["cell_contents"]), name, is_users, label=name)
        if not is_users:
            return
        name = function.__name__
        self._add(holders.Fields(function, ["__defaults__", "__kwdefaults__"]), name, True)
        self._add(holders.Entries(vars(function), has_names=True), name, True)
        names = list(_names_in(code))
        self._visit_globals(function.__globals__, names)
        # It may import them itself.
        self._queue += [(sys.modules.get(name), name, True) for name in names]

    def _visit_globals(self, variables: dict[str, Any], names: list[str]) -> None:
        if id(variables) not in self._globals:
            self._globals[id(variables)] = holders.Globals(variables)
            is_first = len(self._globals) == 1
            path = "" if is_first else str(variables.get("__name__")).replace("__main__", "main")
            self.places.append(Place(self._globals[id(variables)], path, True))
        holder = self._globals[id(variables)]
        place = next(place for place in self.places if place.holder is holder)
        for name in names:
            if name not in holder.names and not name.startswith("__"):
                holder.names[name] = None
                self._queue.append((variables.get(name), self.path_in(place, name), True))

    def _visit_object(self, value: Any, path: str, is_users: bool) -> None:
        cls = type(value)
        state = holders.inner_state(value)
        if state:
            self.states.append((value, *state, state[0]()))
        elif cls in (*holders.SEQUENCE_ITERATORS, itertools.count):
            self._substitutes[id(value)] = copy.copy(value)
            self._queue += [(inner, path, is_users) for inner in gc.get_referents(value)]
        elif _belongs(cls, _OUTSIDE_WORLD) or (hasattr(cls, "__next__") and not cls.__dictoffset__):
            self._substitutes[id(value)] = Tripwire(value, path)
        elif issubclass(cls, (tuple, frozenset)):
            self._queue += [(x, f"{path}[{i}]", is_users) for i, x in enumerate(value)]
        elif issubclass(cls, weakref.ref):
            self._queue.append((value(), path, False))
        else:
            found = holders.holders_of(value)
            for holder in found:
                self._add(
                    holder, path, attributes_are_users(value) if holder.has_names else is_users
                )
            if issubclass(cls, torch.nn.Module):
                self.modules.append(value)
            self._queue.append((cls, "", True))
            if not found or cls.__module__ in ("builtins", "functools"):
                # Such as the file in a csv.writer, or the function in a property.
                self._queue += [(inner, path, False) for inner in gc.get_referents(value)]

    def real_world(self) -> World:
        saved = self.tensors.values()
        items = [place.items for place in self.places]
        return World(items, [s.real for s in saved], [s.grad for s in saved])

    @contextlib.contextmanager
    def rewound(self, widening: Widening) -> Iterator[World]:
        present = [place.holder.read() for place in self.places]
        present_states = [get() for _, get, _, _ in self.states]
        try:
            yield self._install(widening)
        finally:
            for place, items in zip(self.places, present):
                place.holder.put(items)
            for (_, _, set_state, _), state in zip(self.states, present_states):
                set_state(state)

    def _install(self, widening: Widening) -> World:
        stand_ins = StandIns(widening)
        made = {key: stand_ins.make(saved) for key, saved in self.tensors.items()}
        tensors = list(made.values())
        for key, substitute in self._substitutes.items():
            made[key] = substitute if isinstance(substitute, Tripwire) else copy.copy(substitute)

        def swap(value: Any) -> Any:
            cls = type(value)
            if cls is int and value in self.tensors:
                return id(made[value])
            if cls in ATOMS:
                return value
            if id(value) in made:
                return made[id(value)]
            if cls is types.BuiltinMethodType and id(value.__self__) in self.tensors:
                return getattr(swap(value.__self__), value.__name__)
            if issubclass(cls, tuple):
                items = [swap(item) for item in value]
                if any(new is not old for new, old in zip(items, value)):
                    return made.setdefault(id(value), getattr(cls, "_make", cls)(items))
            return value

        for saved, tensor in zip(self.tensors.values(), tensors):
            for name, value in saved.attributes.items():
                vars(tensor).setdefault(name, swap(value))
            if saved.grad is not None:
                tensor.grad = swap(saved.grad)
            for hook in saved.hooks.get("_backward_hooks", {}).values():
                tensor.register_hook(hook)
            for hook in saved.hooks.get("_post_accumulate_grad_hooks", {}).values():
                tensor.register_post_accumulate_grad_hook(hook)
        items = [[(swap(k), swap(v)) for k, v in place.items] for place in self.places]
        for place, held in zip(self.places, items):
            place.holder.put(held)
        for _, _, set_state, state in self.states:
            set_state(state)
        grads = [swap(saved.grad) for saved in self.tensors.values()]
        return World(items, tensors, grads, stand_ins.leaves)
