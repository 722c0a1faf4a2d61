"""The recorded program, and its proto3 JSON. program/proto/program.proto gives the meaning."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

Json = dict[str, Any]

DTYPES = {
    getattr(torch, name): name.upper()
    for name in [
        "bool",
        "uint8",
        "int8",
        "int32",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "complex64",
    ]
}
NO_GRADIENT = "None"


class Ref(str):
    """The name of a value, as opposed to a string argument."""

    def __repr__(self) -> str:
        return f"%{self}"


@dataclass
class Keyword:
    """A keyword argument of an opaque call."""

    name: str
    value: Any


@dataclass
class Op:
    name: str
    args: dict[str, Any]  # Literals, Refs, and lists, slices and Keywords of those.
    results: list[str] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    without_grad: bool = False  # It ran with gradients disabled, in a region that has them enabled.
    line: str = field(default="", repr=False)

    def makes_scalar(self) -> bool:
        return self.name in ("size", "numel", "item") or self.name.startswith("py_")


@dataclass
class Region:
    params: list[str] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)

    def walk(self) -> Iterator[Op]:
        for op in self.ops:
            yield op
            for region in op.regions:
                yield from region.walk()


@dataclass
class CustomOp:
    name: str
    kind: str
    body: Region
    mutates: list[str] = field(default_factory=list)
    rules: dict[str, Region] = field(default_factory=dict)
    line: str = field(default="", repr=False)


@dataclass
class Hook:
    after_accumulation: bool
    body: Region


def float_json(value: float) -> float | str:
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def arg_json(value: Any) -> Json:
    if value is None:
        return {"none": True}
    if value is Ellipsis:
        return {"ellipsis": True}
    if isinstance(value, Keyword):
        return {"name": value.name, **arg_json(value.value)}
    if isinstance(value, str):
        return {"ref" if isinstance(value, Ref) else "str": value}
    if isinstance(value, int):
        return {"bool": value} if isinstance(value, bool) else {"int": str(value)}
    if isinstance(value, float):
        return {"float": float_json(value)}
    if isinstance(value, torch.dtype):
        return {"dtype": DTYPES[value]}
    if isinstance(value, slice):
        return {"slice": {end: arg_json(getattr(value, end)) for end in ("start", "stop", "step")}}
    return {"list": {"items": [arg_json(item) for item in value]}}


def op_json(op: Op) -> Json:
    return {
        "out": op.results,
        "op": op.name,
        "args": [arg_json(Keyword(name, value)) for name, value in op.args.items()],
        "regions": [region_json(region) for region in op.regions],
    }


def region_json(region: Region) -> Json:
    ops = [op_json(op) for op in region.ops]
    return {"params": region.params, "ops": ops, "outputs": region.outputs}


def custom_op_json(op: CustomOp) -> Json:
    regions = {name: region_json(region) for name, region in {"body": op.body, **op.rules}.items()}
    return {"name": op.name, "kind": op.kind, "mutates": op.mutates, **regions}


def hook_json(hook: Hook) -> Json:
    return {"after_accumulation": hook.after_accumulation, "body": region_json(hook.body)}
