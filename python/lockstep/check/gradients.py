"""Reads what a backward pass gives to a compiled call, and what the call gives back.

The call's part of the autograd graph is its region. Nothing is added to the graph: hooks on the
region's nodes only listen, for the length of one backward pass.
"""

from __future__ import annotations

import collections
import functools
import weakref
from collections.abc import Iterable
from typing import Any

import torch

from .ambient import Ambient
from .autograd_graph import leaf_of, node_of, reachable
from .call import Backward, Call
from .observation import Observation

_MAX_WAITING_CALLS = 4096
_MAX_WAITING_BYTES = 4 << 30
_TRIM_BYTES = 1 << 28


class Region:
    def __init__(self, call: Call, key: object) -> None:
        self.call: Call | None = call
        self.key = key
        self.label = call.label
        self.site = call.site
        self.obstacle = ""  # Why its gradients cannot be compared.
        self.exits = 0

    def give_up(self, obstacle: str) -> None:
        self.call = None
        self.obstacle = obstacle


def _entries(call: Call) -> tuple[dict[int, str], dict[Any, str]]:
    """The paths of the leaves by id, and of the other tensors by edge."""
    saved = [s for s in call.snapshot.tensors.values() if s.requires_grad]
    return (
        {id(s.real): s.path for s in saved if s.is_leaf},
        {s.edge: s.path for s in reversed(saved) if s.edge},
    )


class Regions:
    """Those that wait for a backward pass."""

    def __init__(self) -> None:
        self._waiting: collections.deque[weakref.ref[Region]] = collections.deque()
        self._untrimmed_bytes = 0
        self.any_marked = False
        # Of a node's metadata, apart from any other checker's. A node keeps its regions alive, and
        # they hold no node of their own: both go with the graph.
        self._key = object()

    def mark(self, call: Call, actual: Observation, first_node: int) -> None:
        _, edges = _entries(call)
        before = {node for node, _ in edges}

        def is_outside(node: Any) -> bool:
            return node in before or leaf_of(node) is not None or node._sequence_nr() < first_node

        made = {
            path: value
            for path, value in actual.values.items()
            if isinstance(value, torch.Tensor) and value.grad_fn and not is_outside(value.grad_fn)
        }
        if not made:
            return
        region, obstacle = Region(call, self._key), ""
        for node in reachable((value.grad_fn for value in made.values()), is_outside):
            if not is_outside(node):
                node.metadata.setdefault(self._key, {})[region] = {}
            elif node not in before and leaf_of(node) is None:
                obstacle = "it writes to a view, or uses a tensor that Lockstep cannot reach"
        for path, value in made.items():
            exits = value.grad_fn.metadata[self._key][region]
            region.exits += value.output_nr not in exits
            exits.setdefault(value.output_nr, path)
            if value._backward_hooks:
                obstacle = "it puts a hook on a tensor that it returns"
        if obstacle:
            region.give_up(obstacle)
        self.any_marked = True
        self._waiting.append(weakref.ref(region))
        self._untrimmed_bytes += max(call.snapshot.bytes, _TRIM_BYTES // 64)
        if self._untrimmed_bytes >= _TRIM_BYTES:
            self._trim()

    def _trim(self) -> None:
        self._untrimmed_bytes = 0
        live = [r for r in (ref() for ref in self._waiting) if r and r.call]
        total, counted = 0, set()
        for age, region in enumerate(reversed(live)):
            assert region.call
            for saved in region.call.snapshot.tensors.values():
                if saved.memory is not None and id(saved.memory) not in counted:
                    counted.add(id(saved.memory))
                    total += len(saved.memory)
            if age >= _MAX_WAITING_CALLS or (age and total > _MAX_WAITING_BYTES):
                region.give_up("too many later calls were waiting for a backward pass")
        self._waiting = collections.deque(weakref.ref(r) for r in live if r.call)

    def taps(self, roots: Iterable[Any], inputs: Iterable[Any]) -> list[Tap]:
        """For the backward pass from `roots` to `inputs`, or with none of those to every leaf."""
        nodes = list(reachable(map(node_of, roots)))
        members: dict[Region, list[Any]] = {}
        strays = set()
        for node in nodes:
            own = node.metadata.get(self._key, {})
            for region in own:
                members.setdefault(region, []).append(node)
            for following, number in node.next_functions:
                for region, exits in (
                    following.metadata.get(self._key, {}).items() if following else ()
                ):
                    if region not in own and number not in exits:
                        strays.add(region)
        for region in strays:
            if region.call:
                region.give_up("the backward pass enters it by a tensor that it did not return")
        needed = _leading_to(nodes, [node_of(x) for x in inputs]) if inputs else None
        return [Tap(region, inside, needed) for region, inside in members.items()]


def _leading_to(nodes: list[Any], targets: list[Any]) -> set[Any]:
    users = collections.defaultdict(list)
    for node in nodes:
        for following, _ in node.next_functions:
            users[following].append(node)
    found = set(targets)
    while targets:
        fresh = [user for user in users[targets.pop()] if user not in found]
        found.update(fresh)
        targets += fresh
    return found


def _add(sums: dict[str, torch.Tensor], path: str, gradient: torch.Tensor | None) -> None:
    if gradient is not None:
        gradient = gradient.detach()
        sums[path] = sums[path] + gradient if path in sums else gradient.clone()


class Tap:
    """Listens to one region during one backward pass."""

    def __init__(self, region: Region, nodes: list[Any], needed: set[Any] | None) -> None:
        self.region = region
        self.running = 0  # Nodes that have started and not finished.
        self._nodes = nodes
        self._needed = needed
        self._ambient = Ambient()
        self._totals: dict[str, torch.Tensor] = {}  # What reached each exit.
        self._inner: dict[str, torch.Tensor] = {}  # The part of that from the region itself.
        self._gradients: dict[str, torch.Tensor] = {}
        self._handles: list[Any] = []
        self._unneeded: set[str] = set()
        self.was_entered = False
        self._listen()

    def _listen(self) -> None:
        region = self.region
        leaves, edges = _entries(region.call) if region.call else ({}, {})
        for node in self._nodes:
            targets = []
            for following, number in node.next_functions:
                leaf = leaf_of(following)
                exits = following.metadata.get(region.key, {}).get(region) if following else None
                if exits is not None:
                    targets.append((self._inner, exits.get(number)))
                    continue
                path = edges.get((following, number)) if leaf is None else leaves.get(id(leaf))
                targets.append((self._gradients, path))
                if path is not None and self._needed is not None and following not in self._needed:
                    self._unneeded.add(path)
            before = functools.partial(self._before, node.metadata[region.key][region])
            after = functools.partial(self._after, targets)
            self._handles += [node.register_prehook(before), node.register_hook(after)]

    def _before(self, exits: dict[int, str], received: Any) -> None:
        self.running += 1
        self.was_entered = True
        for number, path in exits.items() if self.region.call else ():
            _add(self._totals, path, received[number])

    def _after(self, targets: list[Any], given: Any, _: Any) -> None:
        self.running -= 1
        for (sums, path), gradient in zip(targets, given) if self.region.call else ():
            if path is not None:
                _add(sums, path, gradient)

    def close(self) -> None:
        for handle in self._handles:
            handle.remove()

    @property
    def used_every_exit(self) -> bool:
        return len(self._totals) == self.region.exits

    def backward(self) -> Backward:
        assert self.region.call
        cotangents = {
            path: total - self._inner[path] if path in self._inner else total
            for path, total in self._totals.items()
        }
        leaves, edges = _entries(self.region.call)
        wanted = {*leaves.values(), *edges.values()}
        if self._needed is not None:
            wanted = self._gradients.keys() - self._unneeded
        return Backward(cotangents, wanted, self._ambient)

    def observation(self, backward: Backward) -> Observation:
        gradients = {path: self._gradients.get(path) for path in sorted(backward.wanted)}
        return Observation(gradients, is_backward=True)
