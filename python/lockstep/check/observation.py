"""What one run of a call returned and changed, by a name that is the same for every run."""

from __future__ import annotations

import enum
import numbers
import types
from dataclasses import dataclass, field
from typing import Any

import torch

from . import holders
from .ambient import RandomState
from .snapshot import ATOMS, Snapshot, World, attributes_are_users, is_machinery
from .tensor_copies import SavedTensor, grad_of, is_plain, storage_key

RESULT = "the result"
_MAX_DEPTH = 32


@dataclass(frozen=True)
class Described:
    """A value that is compared by its description, such as "a list of 3"."""

    text: str

    def __repr__(self) -> str:
        return self.text


UNSET = Described("unset")


@dataclass
class Observation:
    values: dict[str, Any] = field(default_factory=dict)  # Tensors, numbers and descriptions.
    lenient: set[str] = field(default_factory=set)  # The paths in a library's own objects.
    aliases: dict[str, str] = field(default_factory=dict)  # What a returned tensor is a view of.
    passed_through: set[str] = field(default_factory=set)  # Those that are not new tensors.
    written: dict[SavedTensor, torch.Tensor] = field(default_factory=dict)
    error: Exception | None = None
    is_backward: bool = False
    random_state: RandomState | None = None  # Afterwards.


class _Describer:
    def __init__(self, snapshot: Snapshot, observation: Observation) -> None:
        self._snapshot = snapshot
        self._observation = observation
        self._open: set[int] = set()
        self.keys: dict[int, Any] = {}  # By a stand-in's id, the real tensor.

    def key(self, key: Any) -> Any:
        if type(key) is int and key in self.keys:
            return id(self.keys[key])
        return self.keys.get(id(key), key)

    def record(self, path: str, value: Any, is_users: bool) -> None:
        self._observation.values[path] = value
        if not is_users:
            self._observation.lenient.add(path)

    def describe(self, path: str, value: Any, is_users: bool, expand: bool = False) -> None:
        """An object that was there before the call is only named, unless `expand`."""
        cls = type(value)
        if issubclass(cls, torch.Tensor):
            if not torch.nn.parameter.is_lazy(value):
                self.record(path, value, is_users)
        elif cls in ATOMS or issubclass(cls, enum.Enum):
            self.record(path, value, is_users)
        elif holders.is_array(value) or issubclass(cls, numbers.Number):
            self.record(path, _from_numpy(value), is_users)
        elif issubclass(cls, (type, types.ModuleType, types.FunctionType, types.MethodType)):
            self.record(path, Described("some code"), False)
        elif id(value) in self._open or len(self._open) > _MAX_DEPTH or is_machinery(value):
            self.record(path, Described(f"a {cls.__name__}"), False)
        elif id(value) in self._snapshot.paths and not (expand or issubclass(cls, tuple)):
            self.record(path, Described(f"`{self._snapshot.paths[id(value)]}`"), is_users)
        else:
            self._open.add(id(value))
            self._describe_parts(path, value, is_users, expand)
            self._open.remove(id(value))

    def _describe_parts(self, path: str, value: Any, is_users: bool, expand: bool) -> None:
        expand = expand and not isinstance(value, torch.nn.Module)
        if isinstance(value, (set, frozenset)):
            self.record(path, self.members(value), is_users)
        elif isinstance(value, (tuple, list)):
            self.record(path, Described(f"{len(value)} long"), is_users)
            for index, item in enumerate(value):
                self.describe(f"{path}[{index}]", item, is_users, expand)
        else:
            self.record(path, Described(f"a {type(value).__name__}"), False)
            for holder in holders.holders_of(value):
                for key, item in holder.read():
                    if holder.has_names:
                        mine = attributes_are_users(value) and not str(key).startswith("_")
                        self.describe(f"{path}.{key}", item, mine)
                    else:
                        subscript = self._snapshot.subscript(self.key(key))
                        self.describe(f"{path}[{subscript}]", item, is_users, expand)

    def members(self, items: Any) -> Described:
        names = sorted(self._snapshot.subscript(self.key(item)) for item in items)
        return Described("{" + ", ".join(names) + "}")

    def describe_places(self, before: list[holders.Items], now: list[holders.Items]) -> None:
        snapshot = self._snapshot
        for place, old, new in zip(snapshot.places, before, now):
            if holders.same_items(old, new):
                continue
            if isinstance(place.holder.owner, set):
                self.record(place.path, self.members(x for _, x in new), place.is_users)
                continue
            if isinstance(place.holder, holders.Elements):
                self.record(f"len({place.path})", len(new), place.is_users)
            gone = {snapshot.path_in(place, self.key(key)): (key, x) for key, x in old}
            for key, value in new:
                path = snapshot.path_in(place, self.key(key))
                if gone.pop(path, (key, UNSET))[1] is not value:
                    self.describe(path, value, snapshot.is_users(place, key))
            for path, (key, _) in gone.items():
                self.record(path, UNSET, snapshot.is_users(place, key))


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "dtype"):
        return value
    if value.dtype.kind not in "bifc":
        return Described(repr(value.tolist()))
    return torch.tensor(value.copy()) if value.ndim else value.item()


def observe(snapshot: Snapshot, world: World, result: Any) -> Observation:
    """Call it right after the run that started from `world`."""
    observation = Observation(random_state=RandomState())
    describer = _Describer(snapshot, observation)
    saved_tensors = list(snapshot.tensors.values())
    describer.keys = {id(t): saved.real for saved, t in zip(saved_tensors, world.tensors)}
    describer.describe(RESULT, result, True, expand=True)
    returned = {p: t for p, t in observation.values.items() if isinstance(t, torch.Tensor)}

    owners: dict[int, str] = {}
    for saved, tensor, grad in zip(saved_tensors, world.tensors, world.grads):
        if torch.nn.parameter.is_lazy(tensor):
            continue
        if is_plain(tensor):
            owners.setdefault(storage_key(tensor), saved.path)
        has_new_history = tensor.grad_fn is not world.histories[id(tensor)]
        if has_new_history or saved.differs_from(tensor):
            describer.record(saved.path, tensor, True)
            observation.written[saved] = tensor
        if grad_of(tensor) is not grad:
            describer.record(f"{saved.path}.grad", grad_of(tensor), True)
    for path, tensor in returned.items():
        if id(tensor) in describer.keys:
            observation.passed_through.add(path)
        if is_plain(tensor) and tensor.numel():
            observation.aliases[path] = owners.setdefault(storage_key(tensor), path)

    describer.describe_places(world.items, [place.holder.read() for place in snapshot.places])
    for value, get, _, state in snapshot.states:
        if holders.is_array(value) and value.tobytes() != state.tobytes():
            describer.describe(snapshot.paths[id(value)], get(), True)
    return observation


def initial_values(snapshot: Snapshot) -> dict[str, Any]:
    """What a path holds in a run that leaves it alone. A tensor is given as its SavedTensor."""
    observation = Observation()
    describer = _Describer(snapshot, observation)
    describer.describe_places(
        [[(UNSET, UNSET)]] * len(snapshot.places), snapshot.real_world().items
    )
    values = {path: snapshot.tensors.get(id(x), x) for path, x in observation.values.items()}
    for saved in snapshot.tensors.values():
        values[saved.path] = saved
        values[f"{saved.path}.grad"] = snapshot.tensors.get(id(saved.grad))
    for value, _, _, state in snapshot.states:
        if holders.is_array(value):
            values[snapshot.paths[id(value)]] = _from_numpy(state)
    return values
