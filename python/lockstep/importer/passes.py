"""Edits of recorded regions."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

from . import trees
from .ir import Op, Ref, Region


def uses(ops: Iterable[Op]) -> set[str]:
    """Every name that the ops read, in their regions too."""
    names: set[str] = set()
    for op in ops:
        names.update(leaf for leaf in trees.leaves(op.args) if isinstance(leaf, Ref))
        for region in op.regions:
            names.update(region.outputs, uses(region.ops))
    return names


def renamed(region: Region, names: dict[str, str]) -> Region:
    """A copy in which definitions and uses alike have their new names."""

    def rename_all(old: list[str]) -> list[str]:
        return [type(name)(names.get(name, name)) for name in old]

    def rename_ref(leaf: Any) -> Any:
        return Ref(names.get(leaf, leaf)) if isinstance(leaf, Ref) else leaf

    ops = [
        dataclasses.replace(
            op,
            args=trees.map_leaves(rename_ref, op.args),
            results=rename_all(op.results),
            regions=[renamed(inner, names) for inner in op.regions],
        )
        for op in region.ops
    ]
    return Region(rename_all(region.params), ops, rename_all(region.outputs))


def writes(op: Op) -> bool:
    """Whether the op may write to a tensor."""
    if not op.results or op.args.get("mutates") or op.name in ("call", "batch_norm"):
        return True
    return any(writes(inner) for region in op.regions for inner in region.ops)


def needed_for(names: Iterable[str], ops: list[Op]) -> list[Op]:
    """The ops that the names may depend on. Any write counts, since aliases are not tracked."""
    needed = set(names)
    if not any(needed.intersection(op.results) for op in ops):
        return []
    kept: list[Op] = []
    for op in reversed(ops):
        if writes(op) or needed.intersection(op.results):
            kept.append(op)
            needed |= uses([op])
    return kept[::-1]


def _drop_unused_scalars(region: Region) -> None:
    used = set(region.outputs)
    kept: list[Op] = []
    for op in reversed(region.ops):
        if not op.makes_scalar() or used.intersection(op.results):
            kept.append(op)
            used |= uses([op])
    region.ops = kept[::-1]


def _group_no_grad(region: Region) -> None:
    """Puts each run of ops that ran without gradients into one `no_grad` op."""
    runs = [list(run) for _, run in itertools.groupby(region.ops, lambda op: op.without_grad)]
    region.ops = []
    for index, run in enumerate(runs):
        if not run[0].without_grad:
            region.ops += run
            continue
        later = uses(itertools.chain(*runs[index + 1 :])).union(region.outputs)
        results = [name for op in run for name in op.results if name in later]
        inner = renamed(Region([], run, results), {name: f"{name}_inner" for name in results})
        for op in inner.ops:
            op.without_grad = False
        region.ops.append(Op("no_grad", {}, results, [inner], line=run[0].line))


def tidy(region: Region) -> Region:
    """Brings a region, as recorded, into the form of the program format."""
    for op in region.ops:
        for inner in op.regions:
            tidy(inner)
    _drop_unused_scalars(region)
    _group_no_grad(region)
    return region
